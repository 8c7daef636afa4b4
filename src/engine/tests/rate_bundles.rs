//! Tests that the CPU's screen loses nothing where a bundle of drift rates shares one transform.

use std::sync::Arc;

use num_complex::Complex64;

use super::{engine, reference_signals, run};
use crate::cancel::CancelToken;
use crate::engine::Backend;
use crate::engine::decide::PlacedSignal;
use crate::science::settings::DriftRange;
use crate::science::spectra::{narrow, turn};
use crate::science::synth::{self, CENTER_HZ, SAMPLE_RATE, noise};
use crate::science::{Kind, PerKind, Place, ScoreFloors, Search, SearchSpec, Settings};
use crate::screen::cpu::CpuScreen;
use crate::screen::{Report, Screen, ScreenRequest, Stage};

const FFT_LEN: usize = 1024;

/// A drift scan with low thresholds and more drift rates than fit into one bundle.
fn finely_stepped(sample: impl Fn(usize) -> Complex64) -> Arc<Search> {
    let observation = synth::observation(128 * FFT_LEN, SAMPLE_RATE, CENTER_HZ, 0.1);
    let settings = Settings {
        analysis_fft_lengths: FFT_LEN,
        chirps: vec![DriftRange { limit_hz_per_s: 13.0, fft_lengths: FFT_LEN }],
        chirp_resolution: 0.6,
        spike_thresh: 11.0,
        gauss_null_chi_sq_thresh: 1.6,
        gauss_peak_power_thresh: 1.6,
        pulse_thresh: 7.0,
        triplet_thresh: 4.8,
        pot_max_slew: 1.0,
        max_signals: 100_000,
        ..Settings::default()
    };
    let spec = Arc::new(SearchSpec::of_unit(&observation, settings).unwrap());
    Arc::new(Search::new(spec, (0..observation.samples).map(sample).map(narrow).collect()))
}

/// Asserts that the transforms of every width of SIMD lead to all the signals of the reference. Returns the last report, and those signals.
fn assert_named_at_every_width(search: &Arc<Search>) -> (Report, Vec<PlacedSignal>) {
    let floors = ScoreFloors::reports_only(&search.spec.settings);
    let expected = reference_signals(search, floors);
    let request = ScreenRequest::new(search, (0..search.spec.plan.pairs.len()).collect(), floors);
    let mut report = Report::default();
    for mut screen in CpuScreen::of_every_width(engine(Backend::Reference).pool()) {
        report = screen.screen(&request, &CancelToken::new()).unwrap();
        for found @ PlacedSignal { position, signal } in &expected {
            let index = report.candidates.binary_search_by_key(position, |candidate| candidate.position);
            let named = &report.candidates[index.unwrap_or_else(|_| panic!("not named: {found:?}"))];
            assert!(named.score >= signal.score && named.may_report, "{named:?} for {found:?}");
        }
    }
    (report, expected)
}

fn has_interpolated(report: &Report) -> bool {
    report.profile.seconds.contains_key(&(Stage::Interpolation, FFT_LEN))
}

#[test]
fn interpolated_powers_name_every_signal_and_little_else() {
    let search = finely_stepped(|n| noise(5, n as i64));
    let (report, expected) = assert_named_at_every_width(&search);
    assert!(has_interpolated(&report));
    let counts = PerKind::from_fn(|kind| expected.iter().filter(|found| found.position.place.kind == kind).count());
    let kinds = [Kind::Spike, Kind::Gaussian, Kind::Pulse, Kind::Triplet];
    assert!(kinds.into_iter().all(|kind| counts[kind] >= 20), "too few signals to prove much: {counts:?}");
    assert!(report.candidates.len() < 2 * expected.len(), "{} for {counts:?}", report.candidates.len());
    assert!(run(&mut engine(Backend::Cpu), &search).0 == run(&mut engine(Backend::Reference), &search).0);
}

#[test]
fn only_a_strong_carrier_gives_each_rate_its_own_transform() {
    for (amplitude, is_interpolated) in [(0.5, true), (30.0, false)] {
        let (report, _) =
            assert_named_at_every_width(&finely_stepped(|n| noise(5, n as i64) + amplitude * turn(0.3 * n as f64)));
        assert_eq!(has_interpolated(&report), is_interpolated, "{amplitude}");
    }
}

#[test]
fn spikes_are_named_in_faint_spectra_among_blanked_and_loud_ones() {
    const FAINT_SPECTRA: [usize; 3] = [100, 120, 127];
    let search = finely_stepped(|n| match n / FFT_LEN {
        spectrum if FAINT_SPECTRA.contains(&spectrum) => 5e-6 * (noise(5, n as i64) + 0.12 * turn(0.3 * n as f64)),
        40..50 => Complex64::ZERO,
        _ => noise(5, n as i64),
    });
    let (report, expected) = assert_named_at_every_width(&search);
    let is_faint_spike = |place: Place| place.kind == Kind::Spike && FAINT_SPECTRA.contains(&(place.index as usize));
    assert!(
        has_interpolated(&report) && expected.iter().filter(|found| is_faint_spike(found.position.place)).count() >= 20
    );
}
