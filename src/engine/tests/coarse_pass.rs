//! Tests that the coarse bounds rule out no spectrum that has a signal, and that they are not needlessly high.
//! `PLANTS=4000` plants that many signals of each kind.

use std::ops::Range;
use std::sync::Arc;

use num_complex::{Complex32, Complex64};
use rayon::prelude::*;

use super::{engine, run, screen};
use crate::cancel::CancelToken;
use crate::engine::coarse_bounds::CoarseBounds;
use crate::engine::coarse_pass::PendingCoarsePasses;
use crate::engine::{Backend, Engine, Statistics};
use crate::science::spectra::{narrow, phasor, turn};
use crate::science::synth;
use crate::science::synth::noise;
use crate::science::{Kind, Pair, PerKind, ScoreFloors, Search, SearchSpec, Settings, Transit};
use crate::science::{autocorr_scores, greatest, mean};
use crate::screen::cpu::CpuScreen;
use crate::screen::{Screen, ScreenRequest};
use crate::testing::one_at_a_time;

const FFT_LEN: usize = 1 << 15;

/// The pairs from one coarse rate to the next, at the spacing of a work unit.
const UNIT_STRIDE: i64 = 8;

/// The same at the wider spacing of a recording.
const RECORDING_STRIDE: i64 = 12;

/// A search of one FFT length, whose drift rates span some 32 coarse rates.
fn spec(spectra: usize, stride: i64) -> Arc<SearchSpec> {
    let observation = synth::observation(spectra * FFT_LEN, synth::SAMPLE_RATE, synth::CENTER_HZ, 0.0);
    let mut settings = Settings {
        analysis_fft_lengths: FFT_LEN,
        autocorr_fftlen: FFT_LEN,
        chirp_resolution: 0.25,
        max_signals: 9999,
        ..Settings::default()
    };
    settings.chirps.truncate(1);
    settings.chirps[0].limit_hz_per_s = 0.363 * stride as f64;
    if stride == RECORDING_STRIDE {
        settings.spike_thresh = 26.0;
        settings.autocorr_thresh = 20.5;
    }
    let transit = Transit::of_unit(&observation, &settings);
    let kinds = PerKind::from_fn(Kind::in_spectrum);
    Arc::new(SearchSpec::new(observation.samples, observation.sample_rate, settings, transit, kinds).unwrap())
}

/// Has an engine's screen make the coarse pass for some pairs.
fn coarse_bounds(engine: &mut Engine, search: &Arc<Search>, stride: i64, pairs: Range<usize>) -> CoarseBounds {
    let device = engine.first_worker().device.as_mut().unwrap();
    let cancel = &CancelToken::new();
    let mut bounds = CoarseBounds::new(search, stride == UNIT_STRIDE);
    let mut statistics = Statistics::default();
    device.make_ready(cancel).unwrap();
    let is_whole_plan = pairs.len() == search.spec.plan.pairs.len();
    let passes = PendingCoarsePasses::submit(device, &mut bounds, pairs, cancel);
    passes.finish(device, &mut bounds, &mut statistics, cancel).unwrap();
    // These are the coarse rates within the range, and those beyond both its ends.
    let rates = statistics.coarse_spectra[&FFT_LEN] / search.spec.plan.lengths[0].spectra;
    assert!(!is_whole_plan || (55..=59).contains(&rates), "{rates}");
    bounds
}

/// The bound on a spike or an autocorrelation in each of a pair's spectra.
fn bounds_of_kind(bounds: &CoarseBounds, pair: Pair, kind: Kind) -> Vec<f32> {
    let by_spectrum = bounds.of_pair(pair).unwrap().into_iter();
    by_spectrum.map(|bounds| if kind == Kind::Spike { bounds.spike } else { bounds.autocorr }).collect()
}

/// The dechirped samples of one spectrum, with a signal that scores up to 1% over the threshold.
///
/// Every other tone is the worst that there is: it is on only in the middle and at both ends, where a
/// wrong rate turns it most and in opposite ways.
fn plant(spec: &SearchSpec, pair: Pair, kind: Kind, seed: u64) -> Vec<Complex64> {
    let mut random = fastrand::Rng::with_seed(seed);
    let bin = random.usize(1..FFT_LEN);
    let delay = random.usize(FFT_LEN / 4 - 999..FFT_LEN / 4) as i64;
    let is_steady = seed.is_multiple_of(2);
    let is_on = |n: usize| {
        is_steady || !(FFT_LEN / 64..FFT_LEN * 63 / 64).contains(&n) || n.abs_diff(FFT_LEN / 2) < FFT_LEN / 64
    };
    let signal = |n: usize| match kind {
        Kind::Spike => turn(-((n * bin) as f64) / FFT_LEN as f64) * f64::from(is_on(n)),
        _ => noise(seed, n as i64 - delay) * turn(delay as f64 / (2 * FFT_LEN) as f64),
    };
    let parts = Vec::from_iter((0..FFT_LEN).map(|n| (noise(seed, n as i64), signal(n))));
    let samples_at = |amplitude: f64| Vec::from_iter(parts.iter().map(|(noise, signal)| noise + signal * amplitude));

    // The amplitude is found by bisection.
    let wanted_scores = spec.report_score(kind) * 1.001..spec.report_score(kind) * 1.01;
    let mut too_weak = 0.0;
    let mut too_strong = if kind == Kind::Spike && !is_steady { 0.8 } else { 0.1 };
    loop {
        let amplitude = (too_weak + too_strong) / 2.0;
        let mut values = samples_at(amplitude);
        spec.transform(pair).apply(&mut values);
        let powers = Vec::from_iter(values.iter().map(Complex64::norm_sqr));
        let score = match kind {
            Kind::Spike => powers[bin] / mean(&powers),
            _ => greatest(&autocorr_scores(&powers, spec.transform(pair))[1..]),
        };
        match score {
            _ if wanted_scores.contains(&score) => return samples_at(amplitude),
            _ if score < wanted_scores.start => too_weak = amplitude,
            _ => too_strong = amplitude,
        }
    }
}

#[test]
fn signals_at_the_threshold_are_kept_wherever_they_lie_between_the_coarse_rates() {
    let _turn = one_at_a_time();
    let mut engines = [Backend::Cpu, Backend::OpenCl].map(engine);
    let rounds = std::env::var("PLANTS").map_or(4, |count| count.parse::<u64>().unwrap() / 16);
    // Each case has a limit on its lowest bound, as a multiple of the threshold.
    let cases = [
        // This one measures 1.135. Even for the worst tone without noise, the bound is 1.12 times the score: the
        // weights give 5%, the allowance for their error 3.5%, and the margins on crests and on rounded rates 3%.
        // The planted scores lie up to 1% over the threshold besides.
        (Kind::Spike, UNIT_STRIDE, 1.15),
        (Kind::Autocorr, UNIT_STRIDE, 1.3),
        (Kind::Spike, RECORDING_STRIDE, 1.5),
        (Kind::Autocorr, RECORDING_STRIDE, 1.7),
    ];
    for (kind, stride, limit) in cases {
        let spec = spec(16, stride);
        let mut closest = f32::INFINITY;
        for round in 0..rounds {
            // Most signals lie halfway between two coarse rates.
            let offset = if round % 4 == 3 { 1 + round as i64 / 4 % (stride - 1) } else { stride / 2 };
            let index = spec.plan.index_of([3, -4][round as usize % 2] * stride + offset, 0).unwrap();
            let pair = spec.plan.pairs[index];
            let planted = |spectrum| plant(&spec, pair, kind, 16 * round + spectrum);
            let spectra: Vec<_> = (0..16).into_par_iter().map(planted).collect();
            let chirp = spec.chirp(pair);
            let chirped =
                spectra.concat().into_iter().zip(0..).map(|(sample, n)| sample * phasor(chirp.phase(n)).conj());
            let search = Arc::new(Search::new(Arc::clone(&spec), chirped.map(narrow).collect()));

            let bounds = coarse_bounds(&mut engines[round as usize / 2 % 2], &search, stride, index..index + 1);
            let mut request = ScreenRequest::new(&search, vec![index], ScoreFloors::reports_only(&spec.settings));
            bounds.narrow(&mut request, &mut Statistics::default());
            assert_eq!(request.pairs, [index]);
            let lowest_bound = bounds_of_kind(&bounds, pair, kind).into_iter().fold(f32::INFINITY, f32::min);
            closest = closest.min(lowest_bound / spec.report_score(kind) as f32);
        }
        println!(
            "{} {}s, stride {stride}: the closest lay a factor of {closest} under its bound",
            16 * rounds,
            kind.name()
        );
        // The upper limit shows that the test has teeth: bounds that were lower by that factor would lose a signal.
        assert!((1.01..limit).contains(&closest), "{closest}");
    }
}

/// A search whose spectra each have noise and one kind of RFI. The last but one is silent, and the last is plain noise.
fn search_with_rfi(stride: i64) -> Arc<Search> {
    let sample = |n: usize| {
        let seconds = n as f64 / synth::SAMPLE_RATE;
        let within = n % FFT_LEN;
        let chirp = |hz: f64, drift_hz_per_s: f64| turn(hz * seconds + drift_hz_per_s * seconds * seconds / 2.0);
        let rfi = match n / FFT_LEN {
            0 => 30.0 * chirp(1234.5, 0.0),
            1 => 0.2 * chirp(-77.0, 1.01) + 3.0 * chirp(10.0, 400.0),
            2 => Complex64::from(if [3, 9000, FFT_LEN - 2].contains(&within) { 300.0 } else { 0.0 }),
            3 => (1..40).map(|tooth| 0.03 * chirp(100.0 * f64::from(tooth), -0.7)).sum(),
            4 => 0.025 * chirp(0.0, 0.0),
            5 => 1.5 * noise(2, n as i64) * f64::from(!(FFT_LEN / 16..FFT_LEN * 15 / 16).contains(&within)),
            6 => -noise(1, n as i64),
            _ => Complex64::ZERO,
        };
        narrow(noise(1, n as i64) + rfi)
    };
    Arc::new(Search::new(spec(8, stride), (0..8 * FFT_LEN).map(sample).collect::<Vec<Complex32>>()))
}

#[test]
fn no_score_exceeds_its_bound_beside_carriers_chirps_impulses_and_combs() {
    let _turn = one_at_a_time();
    for backend in [Backend::Cpu, Backend::OpenCl] {
        for stride in [UNIT_STRIDE, RECORDING_STRIDE] {
            let search = search_with_rfi(stride);
            let pairs = &search.spec.plan.pairs;
            let floors = ScoreFloors { score: PerKind([0.0; 5]), ..ScoreFloors::reports_only(&search.spec.settings) };
            let candidates = screen(&mut engine(Backend::Cpu), &search, floors).candidates;
            assert_eq!(candidates.len(), 2 * 7 * pairs.len());
            let bounds = coarse_bounds(&mut engine(backend), &search, stride, 0..pairs.len());
            for candidate in &candidates {
                let by_spectrum = bounds_of_kind(&bounds, pairs[candidate.position.pair], candidate.kind());
                let bound = f64::from(by_spectrum[candidate.position.place.index as usize]);
                assert!(bound >= candidate.score, "{bound} for {candidate:?}");
            }
        }
    }
}

#[test]
fn rates_that_share_a_transform_have_the_peaks_that_their_own_would_give() {
    let engine = engine(Backend::Reference);
    for stride in [UNIT_STRIDE, RECORDING_STRIDE] {
        let search = search_with_rfi(stride);
        let spectra = search.spec.plan.lengths[0].spectra;
        // These pairs need a stretch of rising rates and one of falling rates, neither of which fills its last group.
        let last_pair = search.spec.plan.pairs.len() - 1;
        let pass = CoarseBounds::new(&search, stride == UNIT_STRIDE).advance_to(last_pair - 40..last_pair).remove(0);
        for mut screen in CpuScreen::of_every_width(engine.pool()) {
            let peaks = screen.coarse_pass(&pass, &CancelToken::new()).unwrap().coarse_peaks;
            // Only the silent spectrum has no peak.
            assert_eq!(peaks.iter().filter(|peak| !peak.crest.is_finite()).count(), pass.rates.len());
            for (index, shared) in peaks.into_iter().enumerate().step_by(3) {
                let own = screen.coarse_peak(&pass, index / spectra, index % spectra);
                let is_within = |shared: f32, own: f32, least: f32| (least * own..=1.003 * own).contains(&shared);
                assert!(
                    is_within(shared.crest, own.crest, 1.0)
                        && is_within(shared.envelope, own.envelope, 0.9998)
                        && is_within(shared.spread, own.spread, 0.999),
                    "peak {index} at stride {stride}: {shared:?} for {own:?}"
                );
            }
        }
    }
}

#[test]
fn a_search_with_a_coarse_pass_has_the_signals_of_the_reference() {
    let _turn = one_at_a_time();
    let search = search_with_rfi(UNIT_STRIDE);
    let (expected, _) = run(&mut engine(Backend::Reference), &search);
    for backend in [Backend::Cpu, Backend::OpenCl] {
        let (ledger, statistics) = run(&mut engine(backend), &search);
        let spared: usize = statistics.spared_spectra.values().sum();
        assert!(ledger == expected && spared > search.spec.plan.pairs.len(), "{spared}");
    }
}
