//! Tests each step of refining by itself, with planted signals and closed formulas.

use std::f64::consts::{PI, TAU};
use std::ops::Range;

use num_complex::{Complex32, Complex64};
use rayon::ThreadPoolBuilder;

use super::downconverter::Downconverter;
use super::measure::measure;
use super::rough_track::SearchedSamples;
use super::waterfall::Waterfall;
use super::zoom::{SearchWindow, Zoom, ZoomContent};
use crate::cancel::CancelToken;
use crate::input::Recording;
use crate::science::Detection;
use crate::science::spectra::narrow;
use crate::science::tones::{ToneMethod, ToneSignal, Track};
use crate::testing::{add_tone, noise, normals, whitener_of};

const SUBBAND_SAMPLES: usize = 1 << 17;

/// A tone in a subband's noise of power 1. Times are in samples, and frequencies in turns per sample.
struct SubbandTone {
    power: f64,
    start_frequency: f64,
    drift: f64,
    width: f64,
}

impl SubbandTone {
    fn frequency_at(&self, time: f64) -> f64 {
        self.start_frequency + self.drift * time
    }

    /// Measures it from a path whose ends are half a bin off, in spectra of `found_len` samples.
    fn measured(&self, found_len: usize) -> Detection {
        let mut samples = noise(SUBBAND_SAMPLES, 1);
        // A phase that does a random walk gives a Lorentzian line.
        let mut phase = 0.0;
        for (n, (sample, normal)) in samples.iter_mut().zip(normals(SUBBAND_SAMPLES, 2)).enumerate() {
            *sample += narrow(Complex64::from_polar(self.power.sqrt(), phase));
            phase += TAU * self.frequency_at(n as f64 + 0.5) + (TAU * self.width).sqrt() * normal;
        }
        let end = SUBBAND_SAMPLES as f64;
        let half_bin = 0.5 / found_len as f64;
        let path = Track(vec![(0.0, self.frequency_at(0.0) + half_bin), (end, self.frequency_at(end) - half_bin)]);
        let signal = ToneSignal {
            method: ToneMethod::Tree,
            track: path,
            fft_len: found_len,
            minus_ln_p: 0.0,
            least_minus_ln_p: 0.0,
        };
        let searched =
            SearchedSamples { count: SUBBAND_SAMPLES, rate_hz: found_len as f64 / 4.0, longest_len: found_len };
        measure(&mut Waterfall::new(&[whitener_of(&samples, 512)]), &signal, searched).unwrap().tone
    }
}

#[test]
fn a_pure_tone_is_measured_about_as_well_as_the_noise_allows() {
    let planted = SubbandTone { power: 0.005, start_frequency: 0.3, drift: 2e-7, width: 0.0 };
    let measured = planted.measured(2048);
    let len = SUBBAND_SAMPLES as f64;
    let (frequency, drift) = measured.track.unwrap().at(len / 2.0);

    // Each error is given in units of its Cramér-Rao bound.
    let snr = planted.power * len;
    let frequency_error = (frequency - planted.frequency_at(len / 2.0)) * len * TAU / (6.0 / snr).sqrt();
    let drift_error = (drift - planted.drift) * len * len * PI / (90.0 / snr).sqrt();
    let power_error = (measured.cn0 / planted.power - 1.0) / (2.0 / snr).sqrt();
    let errors = [frequency_error, drift_error, power_error];
    assert!(errors.iter().all(|error| error.abs() < 4.0), "{errors:?}");
    assert_eq!(measured.width, 0.0);
    assert!(measured.bin_width <= 1.0 / len, "{}", measured.bin_width);
}

#[test]
fn a_lorentzian_line_gives_its_width_and_its_whole_power() {
    let planted = SubbandTone { power: 0.01, start_frequency: 0.6, drift: -2e-7, width: 5e-4 };
    let measured = planted.measured(1024);
    // The line forgets its phase about 200 times, so one realisation shows its width to some 10%.
    let width_ratio = measured.width / planted.width;
    let power_ratio = measured.cn0 / planted.power;
    assert!((0.7..1.3).contains(&width_ratio), "{width_ratio}");
    assert!((0.8..1.2).contains(&power_ratio), "{power_ratio}");
}

const RATE_HZ: f64 = 8000.0;
const CENTER_HZ: f64 = 1.42e9;
const SECONDS: Range<f64> = 0.0..16.0;
const DRIFT_HZ_PER_S: f64 = 40.0;

/// The planted tone's frequency above the centre. It sweeps through several widths of the band that is cut out.
fn planted_hz(time_s: f64) -> f64 {
    -1234.5 + DRIFT_HZ_PER_S * time_s
}

/// Cuts out the band around a track that misses a planted tone by some frequency and drift rate.
fn zoom_on_tone(cn0_db_hz: f64, miss_hz: f64, miss_hz_per_s: f64) -> Zoom {
    let mut samples = noise((SECONDS.end * RATE_HZ) as usize, 4);
    add_tone(&mut samples, RATE_HZ, cn0_db_hz, |time_s| Some(planted_hz(time_s)));
    samples.iter_mut().for_each(|sample| *sample *= 37.0);
    let recording = Recording::from_samples("tone", samples, RATE_HZ, CENTER_HZ).unwrap();
    let guide_at = |time_s: f64| (time_s, CENTER_HZ + planted_hz(time_s) + miss_hz + miss_hz_per_s * time_s);
    let guide = Track(vec![guide_at(SECONDS.start), guide_at(SECONDS.end)]);
    let pool = ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    Downconverter::new(&recording, &pool, 1 << 28, &CancelToken::new()).one(&SECONDS, (guide, 50.0)).unwrap().unwrap()
}

#[test]
fn the_downconverter_holds_a_drifting_tone_at_zero_in_noise_of_power_one() {
    let ZoomContent::Voltages(voltages) = zoom_on_tone(30.0, 0.0, 0.0).content else { panic!("it has no voltages") };
    let samples = &voltages.samples[0];
    // The mean keeps the tone's whole power only if its phase is steady through all pieces.
    let mean = samples.iter().sum::<Complex32>() / samples.len() as f32;
    let cn0_db_hz = 10.0 * (f64::from(mean.norm_sqr()) * voltages.rate).log10();
    assert!((cn0_db_hz - 30.0).abs() < 0.5, "{cn0_db_hz}");
    // The filter's slopes take about a twentieth of the noise.
    let noise_power = samples.iter().map(|sample| (sample - mean).norm_sqr()).sum::<f32>() / samples.len() as f32;
    assert!((0.85..1.05).contains(&noise_power), "{noise_power}");
}

fn window_around(track: &Track) -> SearchWindow<'_> {
    SearchWindow { track, seconds: SECONDS, bin_hz: 1.0, within_hz: 10.0, within_drift: 1.0, others: &[] }
}

#[test]
fn the_best_line_near_a_track_is_the_planted_one() {
    let zoom = zoom_on_tone(12.0, 2.3, -0.7);
    let line = zoom.best_line(&window_around(&zoom.guide)).unwrap();
    assert!((line.hz - CENTER_HZ - planted_hz(line.time_s)).abs() < line.bin_hz / 4.0, "{line:?}");
    assert!((line.drift - DRIFT_HZ_PER_S).abs() < line.bin_hz / line.duration_s, "{line:?}");
}

#[test]
fn the_best_line_in_noise_is_not_significant_after_trials() {
    let zoom = zoom_on_tone(12.0, 1000.0, 0.0);
    let line = zoom.best_line(&window_around(&zoom.guide)).unwrap();
    // Of several hundred trials, the best is bound to be rare by itself.
    assert!(line.minus_ln_p > 3.0 && line.evidence < 100f64.ln(), "{line:?}");
}
