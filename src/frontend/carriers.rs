//! Measures the strong carriers that conditioning takes out of a tile, so that they can still be reported.
//!
//! Each is a ridge in the tile's spectrogram. A straight line is fitted to the ridge where it is strongest, and that
//! line's frequency and drift rate are then refined in one long, dechirped spectrum. Times are in samples of the tile,
//! frequencies in turns per sample, and drift rates in turns per sample squared.

use std::ops::Range;
use std::sync::OnceLock;

use ndarray::Array2;
use num_complex::Complex32;

use super::ridges::{CROWD_OF_LINES, Ridge, WIDEST_LINE_BINS};
use super::tile_frames::{FRAMES_PER_SAMPLE, TileFrames};
use crate::science::Detection;
use crate::science::spectra::{Chirp, Transform};
use crate::science::tones::Track;

/// The drift rates that are tried differ by this many bins over a long spectrum. They extend to three standard errors
/// of the fit, but to no more than the given number of steps on each side.
const DRIFT_STEP_BINS: f64 = 0.7;
const MOST_DRIFT_STEPS: f64 = 24.0;

/// Another drift rate must give this many times the fitted one's power, so that it cannot win by merely centring the
/// line in a bin.
const CLEARLY_BETTER: f64 = 1.5;

/// A steady carrier that was subtracted from all of a tile's `samples`. `power` is over the noise of one sample.
pub fn steady_carrier(frequency: f64, power: f64, samples: usize, fft_len: usize) -> Detection {
    let len = fft_len as f64;
    Detection {
        time: samples as f64 / 2.0,
        duration: len,
        frequency,
        track: Some(Track(vec![(0.0, frequency), (samples as f64, frequency)])),
        minus_ln_p: power * len,
        bin_width: 1.0 / len,
        power: power * len,
        // If the carrier wanders, what subtraction leaves of it lies within a few bins.
        hidden_half_width: 4.0 / len,
        ..Detection::default()
    }
}

/// The top of a ridge in one frame.
struct RidgeTop {
    power: f64,
    /// The time from the middle of the long spectrum.
    time: f64,
    frequency: f64,
}

/// The least-squares line through a ridge's tops, each weighted by its power.
struct RidgeFit {
    /// The weighted mean of the tops' times, and the line's frequency then.
    time: f64,
    frequency: f64,
    slope: f64,
    slope_standard_error: f64,
    /// The root mean square of the tops' distances from the line, in frequency.
    scatter: f64,
}

impl RidgeFit {
    fn through(tops: &[RidgeTop]) -> Self {
        let total_power: f64 = tops.iter().map(|top| top.power).sum();
        let mean =
            |value: &dyn Fn(&RidgeTop) -> f64| tops.iter().map(|top| top.power * value(top)).sum::<f64>() / total_power;
        let time = mean(&|top| top.time);
        let frequency = mean(&|top| top.frequency);
        let time_variance = mean(&|top| (top.time - time).powi(2)).max(1.0);
        let slope = mean(&|top| (top.time - time) * (top.frequency - frequency)) / time_variance;
        let scatter = mean(&|top| (top.frequency - frequency - slope * (top.time - time)).powi(2)).sqrt();
        // Overlapping frames do not count as independent.
        let slope_standard_error = scatter / (time_variance * tops.len() as f64 / FRAMES_PER_SAMPLE as f64).sqrt();
        Self { time, frequency, slope, slope_standard_error, scatter }
    }
}

/// Measures the ridges of one tile.
pub(super) struct CarrierMeter<'a> {
    samples: &'a [Complex32],
    frames: &'a TileFrames,
    /// The spectrogram as [frame, bin], divided by the noise level of each bin.
    powers: &'a Array2<f32>,
    noise_levels: &'a [f32],
    /// The length of the long spectra, and their transform.
    fft_len: usize,
    transform: Transform,
    /// Long spectra without dechirping, which start half a length apart. In a crowd of lines the steady ones share
    /// these, and otherwise there are none.
    shared_spectra: Vec<OnceLock<Vec<f64>>>,
}

impl<'a> CarrierMeter<'a> {
    pub fn new(
        samples: &'a [Complex32],
        frames: &'a TileFrames,
        powers: &'a Array2<f32>,
        noise_levels: &'a [f32],
        fft_len: usize,
        ridge_count: usize,
    ) -> Self {
        let shared_count = if ridge_count > CROWD_OF_LINES { 2 * samples.len() / fft_len } else { 0 };
        let shared_spectra = vec![OnceLock::new(); shared_count];
        Self { samples, frames, powers, noise_levels, fft_len, transform: Transform::new(fft_len), shared_spectra }
    }

    /// A broad or erratic signal, such as a transmitter's burst, gets no track and a drift rate of 0.
    pub fn measure(&self, ridge: &Ridge) -> Detection {
        let bins = self.frames.stft.len() as f64;
        let start = self.strongest_spectrum_start(ridge);
        let middle = start as f64 + (self.fft_len - 1) as f64 / 2.0;
        let tops = self.tops(ridge, start, middle);
        let sections = ridge.range(self.frames_within(start));
        let widest_bins = sections.map(|(_, section)| section.width_bins).max().unwrap_or(0);

        let mut fit = RidgeFit::through(&tops);
        let is_line = fit.scatter * bins < 1.0 && widest_bins <= WIDEST_LINE_BINS;
        if !is_line {
            let strongest = tops.iter().max_by(|a, b| a.power.total_cmp(&b.power));
            fit.frequency = strongest.map_or(fit.frequency, |top| top.frequency);
            fit.slope = 0.0;
        }
        // A line that lasts too few frames for a track of its own goes straight on.
        let around_middle = || {
            Track(
                [-0.5, 0.5]
                    .map(|side| side * self.fft_len as f64)
                    .map(|time| (middle + time, fit.frequency + fit.slope * time))
                    .into(),
            )
        };
        let rough = Detection {
            time: middle,
            duration: self.fft_len as f64,
            frequency: fit.frequency,
            drift: fit.slope,
            track: is_line.then(|| self.track(ridge).unwrap_or_else(around_middle)),
            bin_width: 1.0 / self.fft_len as f64,
            hidden_half_width: (widest_bins as f64 / 2.0 + 2.0) / bins,
            ..Detection::default()
        };
        let carrier = self.refine(rough, &fit, start);
        Detection { minus_ln_p: carrier.power, ..carrier }
    }

    /// A ridge's track, with a few frames averaged into each point. If the ridge wraps around the band's edge, only
    /// its longest part counts.
    fn track(&self, ridge: &Ridge) -> Option<Track> {
        let bins = self.frames.stft.len() as f64;
        let points: Vec<(f64, f64)> = ridge
            .iter()
            .map(|(&frame, section)| (self.frames.middle(frame), section.strongest_bin as f64 / bins))
            .collect();
        let parts = points.chunk_by(|(_, frequency), (_, next_frequency)| (frequency - next_frequency).abs() < 0.5);
        let longest = parts.max_by_key(|part| part.len())?;
        let averaged: Vec<_> = longest.chunks_exact(longest.len().div_ceil(3).min(16)).map(mean_point).collect();
        (averaged.len() > 1).then_some(Track(averaged))
    }

    /// The frames that lie within the long spectrum that starts at a sample.
    fn frames_within(&self, start: usize) -> Range<usize> {
        let frame_len = self.frames.stft.len();
        let hop = self.frames.stft.hop();
        start / hop..(start + self.fft_len.max(2 * frame_len) - frame_len) / hop + 1
    }

    /// The first sample of the long spectrum that holds most of a ridge's power.
    fn strongest_spectrum_start(&self, ridge: &Ridge) -> usize {
        let energy = |start: usize| {
            let sections = ridge.range(self.frames_within(start));
            sections.map(|(&frame, section)| f64::from(self.powers[[frame, section.strongest_bin]])).sum::<f64>()
        };
        let starts = (0..=self.samples.len() - self.fft_len).step_by(self.fft_len / 2);
        starts.max_by(|&a, &b| energy(a).total_cmp(&energy(b))).unwrap_or(0)
    }

    /// Interpolates each frame's top between bins, with a parabola through the logarithms of three powers. The
    /// frequencies are unwrapped around the first, since a ridge can cross the band's edge.
    fn tops(&self, ridge: &Ridge, start: usize, middle: f64) -> Vec<RidgeTop> {
        let bins = self.frames.stft.len();
        let mut tops: Vec<RidgeTop> = Vec::new();
        for (&frame, section) in ridge.range(self.frames_within(start)) {
            let bin = section.strongest_bin;
            let ln_power = |step: usize| libm::log(f64::from(self.powers[[frame, (bin + step) % bins]]).max(1e-9));
            let [below, peak, above] = [bins - 1, 0, 1].map(ln_power);
            let offset_bins = (0.5 * (below - above) / (below - 2.0 * peak + above).min(-1e-9)).clamp(-0.5, 0.5);
            let frequency = (bin as f64 + offset_bins) / bins as f64;
            let wraps = tops.first().map_or(0.0, |first| (frequency - first.frequency).round());
            let time = self.frames.middle(frame) - middle;
            tops.push(RidgeTop { power: libm::exp(peak), time, frequency: frequency - wraps });
        }
        tops
    }

    /// Tries drift rates from the fitted one outward, and takes the strongest bin near the fitted line.
    fn refine(&self, mut best: Detection, fit: &RidgeFit, start: usize) -> Detection {
        let frame_bins = self.frames.stft.len();
        let len = self.fft_len as f64;
        let drift_step = DRIFT_STEP_BINS / len.powi(2);
        let drift_uncertainty = 3.0 * fit.slope_standard_error;
        let is_steady = fit.slope.abs() < drift_uncertainty + drift_step / 2.0;
        let shared = self.shared_spectra.get(start / (self.fft_len / 2)).filter(|_| is_steady);
        let first_drift = if shared.is_some() { 0.0 } else { fit.slope };
        let is_searched = best.track.is_some() && shared.is_none();
        let steps = if is_searched { (drift_uncertainty / drift_step).clamp(1.0, MOST_DRIFT_STEPS) as i32 } else { 0 };
        let frame_bin = (fit.frequency.rem_euclid(1.0) * frame_bins as f64) as usize % frame_bins;
        let noise = f64::from(self.noise_levels[frame_bin]) * len;
        // This is the width of two of a frame's bins.
        let half_width_bins = (2 * self.fft_len / frame_bins) as i64 + 1;

        for step in [0].into_iter().chain((1..=steps).flat_map(|step| [-step, step])) {
            let drift = first_drift + f64::from(step) * drift_step;
            let unshared = OnceLock::new();
            let spectrum = shared.unwrap_or(&unshared).get_or_init(|| self.dechirped_spectrum(start, drift));
            // Dechirping leaves a line at the frequency that it has at the spectrum's start.
            let expected_bin = ((fit.frequency - fit.slope * fit.time - drift * len / 2.0) * len).round() as i64;
            for bin in expected_bin - half_width_bins..=expected_bin + half_width_bins {
                let power = spectrum[bin.rem_euclid(self.fft_len as i64) as usize] / noise;
                let leaves_the_fit = best.drift == first_drift && drift != first_drift;
                let needed_ratio = if leaves_the_fit { CLEARLY_BETTER } else { 1.0 };
                if power > best.power * needed_ratio {
                    best.frequency = (bin as f64 / len + drift * len / 2.0).rem_euclid(1.0);
                    best.drift = drift;
                    best.power = power;
                }
            }
        }
        best
    }

    fn dechirped_spectrum(&self, start: usize, drift: f64) -> Vec<f64> {
        let mut spectrum = vec![0.0; self.fft_len];
        self.transform.powers(&self.samples[start..], Chirp::new(drift, 1.0), 0, &mut spectrum);
        spectrum
    }
}

/// The mean time and frequency of some points of a track.
fn mean_point(points: &[(f64, f64)]) -> (f64, f64) {
    let mut mean_time = 0.0;
    let mut mean_frequency = 0.0;
    for (time, frequency) in points {
        mean_time += time / points.len() as f64;
        mean_frequency += frequency / points.len() as f64;
    }
    (mean_time, mean_frequency)
}
