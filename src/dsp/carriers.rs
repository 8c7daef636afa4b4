//! Measures a ridge of a tile's spectrogram: a line is fitted where the ridge is strongest, and then
//! sharpened in one long spectrum.
//!
//! Everything is in a tile's own units: samples, and turns per sample.

use std::ops::Range;

use num_complex::Complex32;

use super::ridges::Ridge;
use super::spectrogram::{COVER, Framer};
use crate::science::spectra::{Chirp, Transform};

/// In bins of a frame. The window's sidelobes are 140 dB down by then.
const WIDEST_LINE: usize = 40;

/// Drift rates are tried so many bins a spectrum apart, out to three standard errors of the fit.
const DRIFT_STEP: f64 = 0.7;
const MOST_DRIFT_STEPS: f64 = 24.0;

/// Another drift rate must do this much better than the fit, not just centre the line in a bin.
const CLEARLY_BETTER: f64 = 1.5;

#[derive(Clone, Copy, Debug)]
pub struct Carrier {
    /// The middle of the spectrum that it was measured in.
    pub sample: f64,
    /// Above bin 0, at that moment.
    pub frequency: f64,
    pub drift: f64,
    /// False for a broad or erratic signal, such as a transmitter's burst. Its drift is given as 0.
    pub is_line: bool,
    /// In one bin of that spectrum, over the noise.
    pub power: f64,
    /// How far to each side of its track the samples were replaced.
    pub reach: f64,
}

/// A tile, and its spectrogram.
pub(super) struct Meter<'a> {
    pub samples: &'a [Complex32],
    pub framer: &'a Framer,
    /// [frame][bin], over the noise `level` of each bin.
    pub powers: &'a [Vec<f32>],
    pub level: &'a [f32],
    /// The long spectra.
    pub fft_len: usize,
    pub transform: Transform,
}

/// The top of a ridge in one frame.
struct Point {
    power: f64,
    /// From the middle of the long spectrum.
    time: f64,
    frequency: f64,
}

/// A straight line through some points, each weighted by its power.
struct Line {
    /// Of the points' middle.
    time: f64,
    frequency: f64,
    slope: f64,
    /// How far the points lie from it in frequency, and the standard error of the slope.
    scatter: f64,
    slope_error: f64,
}

impl Line {
    fn through(points: &[Point]) -> Self {
        let mean = |value: &dyn Fn(&Point) -> f64| {
            points.iter().map(|point| point.power * value(point)).sum::<f64>()
                / points.iter().map(|point| point.power).sum::<f64>()
        };
        let (time, frequency) = (mean(&|point| point.time), mean(&|point| point.frequency));
        let spread = mean(&|point| (point.time - time).powi(2)).max(1.0);
        let slope = mean(&|point| (point.time - time) * (point.frequency - frequency)) / spread;
        let scatter = mean(&|point| (point.frequency - frequency - slope * (point.time - time)).powi(2)).sqrt();
        // Overlapping frames do not count as independent.
        Self {
            time,
            frequency,
            slope,
            scatter,
            slope_error: scatter / (spread * points.len() as f64 / COVER as f64).sqrt(),
        }
    }
}

impl Meter<'_> {
    pub fn measure(&self, ridge: &Ridge) -> Carrier {
        let (start, bins) = (self.strongest_spectrum(ridge), self.framer.len as f64);
        let middle = start as f64 + (self.fft_len - 1) as f64 / 2.0;
        let points = self.points(ridge, start, middle);
        let widest = ridge.range(self.frames_within(start)).map(|(_, section)| section.cells).max().unwrap_or(0);

        let mut line = Line::through(&points);
        let is_line = line.scatter * bins < 1.0 && widest <= WIDEST_LINE;
        if !is_line {
            let strongest = points.iter().max_by(|a, b| a.power.total_cmp(&b.power));
            (line.frequency, line.slope) = (strongest.map_or(line.frequency, |point| point.frequency), 0.0);
        }
        let reach = (widest as f64 / 2.0 + 2.0) / bins;
        let rough =
            Carrier { sample: middle, frequency: line.frequency, drift: line.slope, is_line, power: 0.0, reach };
        self.sharpen(rough, &line, start)
    }

    /// The frames that lie within the long spectrum from sample `start` on.
    fn frames_within(&self, start: usize) -> Range<usize> {
        let (bins, hop) = (self.framer.len, self.framer.hop());
        start / hop..(start + self.fft_len.max(2 * bins) - bins) / hop + 1
    }

    /// Where the long spectrum starts that holds most of the ridge's power.
    fn strongest_spectrum(&self, ridge: &Ridge) -> usize {
        let energy = |start: usize| {
            let sections = ridge.range(self.frames_within(start));
            sections.map(|(&frame, section)| f64::from(self.powers[frame][section.strongest_bin])).sum::<f64>()
        };
        let starts = (0..=self.samples.len() - self.fft_len).step_by(self.fft_len / 2);
        starts.max_by(|&a, &b| energy(a).total_cmp(&energy(b))).unwrap_or(0)
    }

    /// A parabola through three logarithms finds each top between bins. Frequencies are unwrapped
    /// around the first, since a ridge can cross the band's edge.
    fn points(&self, ridge: &Ridge, start: usize, middle: f64) -> Vec<Point> {
        let (bins, mut points) = (self.framer.len, Vec::<Point>::new());
        for (&frame, section) in ridge.range(self.frames_within(start)) {
            let bin = section.strongest_bin;
            let [before, at, after] =
                [bins - 1, 0, 1].map(|step| f64::from(self.powers[frame][(bin + step) % bins]).max(1e-9).ln());
            let between = (0.5 * (before - after) / (before - 2.0 * at + after).min(-1e-9)).clamp(-0.5, 0.5);
            let frequency = (bin as f64 + between) / bins as f64;
            let wraps = points.first().map_or(0.0, |first| (frequency - first.frequency).round());
            points.push(Point {
                power: at.exp(),
                time: self.framer.middle(frame) - middle,
                frequency: frequency - wraps,
            });
        }
        points
    }

    /// Tries drift rates from the line's own outward, and takes the strongest bin near the line.
    fn sharpen(&self, mut best: Carrier, line: &Line, start: usize) -> Carrier {
        let (bins, len) = (self.framer.len, self.fft_len as f64);
        let step = DRIFT_STEP / len.powi(2);
        let steps = if best.is_line { (3.0 * line.slope_error / step).clamp(1.0, MOST_DRIFT_STEPS) as i32 } else { 0 };
        let noise = f64::from(self.level[(line.frequency.rem_euclid(1.0) * bins as f64) as usize % bins]) * len;
        let (two_frame_bins, mut spectrum) = ((2 * self.fft_len / bins) as i64 + 1, vec![0.0; self.fft_len]);

        for away in [0].into_iter().chain((1..=steps).flat_map(|away| [-away, away])) {
            let drift = line.slope + f64::from(away) * step;
            self.transform.powers(&self.samples[start..], Chirp::new(drift, 1.0), 0, &mut spectrum);
            // Dechirping leaves a line at its frequency at the spectrum's start.
            let expected = ((line.frequency - line.slope * line.time - drift * len / 2.0) * len).round() as i64;
            for bin in expected - two_frame_bins..=expected + two_frame_bins {
                let power = spectrum[bin.rem_euclid(self.fft_len as i64) as usize] / noise;
                let leaves_the_fit = best.drift == line.slope && drift != line.slope;
                if power > best.power * if leaves_the_fit { CLEARLY_BETTER } else { 1.0 } {
                    best = Carrier {
                        frequency: (bin as f64 / len + drift * len / 2.0).rem_euclid(1.0),
                        drift,
                        power,
                        ..best
                    };
                }
            }
        }
        best
    }
}
