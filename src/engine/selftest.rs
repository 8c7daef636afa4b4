//! Makes the self-test, which a device must pass before it is trusted. It is a few seconds of noise with a planted
//! signal of every kind, at a high drift rate.

use std::sync::Arc;

use super::decide::{ALL_PERIODS, decide};
use super::prepare;
use super::probe::Probe;
use crate::cancel::CancelToken;
use crate::science::settings::{BadSetting, DriftRange};
use crate::science::synth;
use crate::science::synth::Injection;
use crate::science::{Kind, Place, Plan, ScoreFloors, Search, SearchSpec, Settings, UnitObservation};

/// The FFT length at which Gaussians, pulses and triplets are planted.
const SHORT_FFT: usize = 64;

// These two are as in most real units, so that the test builds and tries the programs that they use.
const LONG_FFT: usize = 131_072;
const ANGLE_RANGE: f64 = 0.44;

/// Each planted signal's bin at the short FFT length.
fn bin_of(kind: Kind) -> usize {
    10 + 12 * kind as usize
}

/// The pair in which a kind is planted: the highest drift rate at the longest length that has its search.
fn planted_pair(plan: &Plan, kind: Kind) -> Option<usize> {
    (0..plan.pairs.len())
        .filter(|&index| plan.searches(plan.pairs[index], kind))
        .max_by_key(|&index| plan.pairs[index].length)
}

pub fn spec() -> Result<Arc<SearchSpec>, BadSetting> {
    let settings = Settings {
        analysis_fft_lengths: SHORT_FFT | LONG_FFT,
        autocorr_fftlen: LONG_FFT,
        bsmooth_boxcar_length: Settings::default().bsmooth_chunk_size,
        pot_max_slew: 1.0,
        chirp_resolution: 4.0,
        gauss_chi_sq_thresh: 8.0,
        chirps: vec![
            DriftRange { limit_hz_per_s: 500.0, fft_lengths: SHORT_FFT },
            DriftRange { limit_hz_per_s: 50.0, fft_lengths: LONG_FFT },
        ],
        ..Settings::default()
    };
    SearchSpec::of_unit(&observation(), settings).map(Arc::new)
}

fn observation() -> UnitObservation {
    synth::observation(LONG_FFT, synth::SAMPLE_RATE, synth::CENTER_HZ, ANGLE_RANGE)
}

fn planted_search() -> Result<Arc<Search>, BadSetting> {
    let observation = observation();
    let spec = spec()?;
    let plan = &spec.plan;
    let drift_of = |kind| planted_pair(plan, kind).map_or(0.0, |index| plan.drift_hz_per_s(plan.pairs[index]));
    let spectrum_s = SHORT_FFT as f64 / observation.sample_rate;
    let plant = |kind, power, period_spectra: f64, width_spectra: f64| Injection {
        kind,
        hz: bin_of(kind) as f64 / spectrum_s,
        drift_hz_per_s: drift_of(kind),
        power,
        time_s: 1024.5 * spectrum_s,
        period_s: period_spectra * spectrum_s,
        width_s: width_spectra * spectrum_s,
    };
    let planted = [
        plant(Kind::Spike, 0.01, 0.0, 0.0),
        plant(Kind::Autocorr, 0.3, 40.0, 0.0),
        plant(Kind::Gaussian, 0.1, 0.0, 99.0),
        plant(Kind::Pulse, 0.16, 9.0, 1.0),
        plant(Kind::Triplet, 0.8, 11.0, 1.0),
    ];
    Ok(prepare(&spec, synth::unit_samples(&observation, &planted, 1)))
}

/// Decides the places around a planted signal, and makes the top one a probe.
fn probe(search: &Arc<Search>, kind: Kind) -> Option<Probe> {
    let pair_index = planted_pair(&search.spec.plan, kind)?;
    let bin = if kind.in_spectrum() { 0 } else { bin_of(kind) };
    let places = (0..16)
        .map(|index| Place::new(kind, bin, index))
        .filter(|&place| search.spec.has_place(search.spec.plan.pairs[pair_index], place))
        .map(|place| (place, ALL_PERIODS));
    let floors = ScoreFloors::reports_only(&search.spec.settings);
    let decided = decide(search, pair_index, places, floors, usize::MAX, &CancelToken::default());
    Some(Probe::new(search, decided.top()?, floors.high))
}

/// Makes one probe for each kind of signal. Call it within a thread pool.
pub fn probes() -> Vec<Probe> {
    planted_search().iter().flat_map(|search| Kind::ALL.into_iter().filter_map(|kind| probe(search, kind))).collect()
}
