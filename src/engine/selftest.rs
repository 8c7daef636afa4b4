//! The self-test: a small unit with a planted signal of every kind, at a high drift rate.

use std::sync::Arc;

use super::decide::{ALL_PERIODS, decide};
use super::probe::Probe;
use super::{Engine, EngineError, prepare};
use crate::format::samples::Depth;
use crate::format::unit::{UnitError, WorkUnit};
use crate::recording::synth::{self, Injection};
use crate::science::settings::DriftRange;
use crate::science::{Bars, Kind, Place, Search, Settings};
use crate::screen::{Fault, Gate};

/// Whether the signal of one kind was found.
pub type Outcome = (Kind, Result<(), Fault>);

const SAMPLES: usize = 1 << 16;
const SHORT: usize = 128;
const LONG: usize = 16_384;

/// Each planted signal's bin at the short FFT length.
fn bin_of(kind: Kind) -> usize {
    10 + 12 * kind as usize
}

fn unit() -> Result<WorkUnit, UnitError> {
    let observation = synth::observation(SAMPLES, synth::SAMPLE_RATE, synth::CENTER_HZ, 0.2);
    let settings = Settings {
        analysis_fft_lengths: SHORT | LONG,
        autocorr_fftlen: LONG,
        bsmooth_chunk_size: LONG,
        bsmooth_boxcar_length: LONG,
        pot_max_slew: 1.0,
        chirp_resolution: 4.0,
        gauss_chi_sq_thresh: 8.0,
        chirps: vec![DriftRange { limit_hz_per_s: 200.0, fft_lengths: SHORT | LONG }],
        ..Settings::default()
    };
    let plan = crate::science::Plan::new(&observation, &settings)?;
    let fastest = |kind| {
        plan.pairs.iter().rfind(|&&pair| plan.searches(pair, kind)).map_or(0.0, |&pair| plan.drift_hz_per_s(pair))
    };
    let spectrum_s = SHORT as f64 / observation.sample_rate;
    let plant = |kind, power, period: f64, width: f64| Injection {
        kind,
        hz: bin_of(kind) as f64 / spectrum_s,
        drift_hz_per_s: fastest(kind),
        power,
        time_s: 256.5 * spectrum_s,
        period_s: period * spectrum_s,
        width_s: width * spectrum_s,
    };
    let planted = [
        plant(Kind::Spike, 0.01, 0.0, 0.0),
        plant(Kind::Autocorr, 0.3, 20.0, 0.0),
        plant(Kind::Gaussian, 0.1, 0.0, 54.0),
        plant(Kind::Pulse, 0.08, 9.0, 1.0),
        plant(Kind::Triplet, 0.4, 11.0, 1.0),
    ];
    synth::unit("selftest", &observation, &settings, Depth::Sixteen, &planted, 1)
}

fn probe(search: &Arc<Search>, kind: Kind) -> Option<Probe> {
    let index = search.plan.pairs.iter().rposition(|&pair| search.plan.searches(pair, kind))?;
    let bin = if kind.in_spectrum() { 0 } else { bin_of(kind) };
    let places = (0..16)
        .map(|index| Place::new(kind, bin, index))
        .filter(|&place| search.has_place(search.plan.pairs[index], place));
    let bars = Bars::reports_only(&search.settings);
    let decided = decide(search, index, places.map(|place| (place, ALL_PERIODS)), bars, usize::MAX, &Gate::default());
    let top = decided.found.iter().max_by(|a, b| a.finding.score.total_cmp(&b.finding.score))?;
    Some(Probe::new(search, top, bars.high))
}

/// One probe for each kind of signal.
pub(super) fn probes() -> Vec<Probe> {
    let search = unit().map(|unit| prepare(&unit));
    search.iter().flat_map(|search| Kind::ALL.into_iter().filter_map(|kind| probe(search, kind))).collect()
}

impl Engine {
    /// Has the screen look for each planted signal, with no recovery.
    pub fn selftest(&mut self) -> Result<Vec<Outcome>, EngineError> {
        let Some(device) = &mut self.device else { return Ok(Vec::new()) };
        device.open_untested()?;
        let test = |probe: &Probe| {
            let reports = device.station().submit(vec![probe.job.clone()]).wait();
            (probe.kind(), reports.and_then(|(reports, _)| reports.iter().try_for_each(|report| probe.judge(report))))
        };
        Ok(self.pool.install(probes).iter().map(test).collect())
    }
}
