//! Finds strong, lasting, narrow signals in a tile's spectrogram, and measures each one.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use num_complex::Complex32;
use rayon::prelude::*;

use super::spectrogram::{COVER, Framer};
use crate::science::spectra::{Chirp, Transform};

/// A carrier has cells of some power over the noise, in frames that span [`LASTING`] lengths. It
/// is the least in long tiles, where a fainter line already makes thousands of spikes.
const STRONG: RangeInclusive<f32> = 10.0..=30.0;
const STRONG_IN_SPECTRUM: f32 = 320.0;
const LASTING: usize = 3;

/// It reaches as far as cells whose mean over nearby frames is this high.
const SKIRT: f32 = 3.5;
const NEARBY: usize = 6;

/// In bins of a frame. The window's sidelobes are 140 dB down by then.
const WIDEST_LINE: usize = 40;

/// In a tile's own units: samples, and turns per sample.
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

/// A frame and a bin.
type Cell = (usize, usize);

/// `powers` are over the noise `level`. Returns the carriers, and which cells belong to any.
pub fn find(
    powers: &[Vec<f32>],
    framer: &Framer,
    samples: &[Complex32],
    level: &[f32],
    fft_len: usize,
) -> (Vec<Carrier>, Vec<Vec<bool>>) {
    let (frames, bins) = (framer.frames, framer.len);
    let strong = (STRONG_IN_SPECTRUM * bins as f32 / fft_len as f32).clamp(*STRONG.start(), *STRONG.end());
    let is_skirt = |(frame, bin): Cell| {
        let rows = &powers[frame.saturating_sub(NEARBY)..frames.min(frame + NEARBY + 1)];
        rows.iter().map(|row| row[bin]).sum::<f32>() > SKIRT * rows.len() as f32
    };
    let (mut is_seen, mut is_removed) = (vec![vec![false; bins]; frames], vec![vec![false; bins]; frames]);
    let mut ridges = Vec::new();
    for seed in (0..frames).flat_map(|frame| (0..bins).map(move |bin| (frame, bin))) {
        if powers[seed.0][seed.1] < strong
            || !is_lasting(powers, seed, strong / 2.0)
            || std::mem::replace(&mut is_seen[seed.0][seed.1], true)
        {
            continue;
        }
        // Each frame's strongest bin, and how many cells the carrier covers there.
        let (mut open, mut ridge) = (vec![seed], BTreeMap::<usize, (usize, usize)>::new());
        while let Some((frame, bin)) = open.pop() {
            let (top, width) = ridge.entry(frame).or_insert((bin, 0));
            *width += 1;
            if powers[frame][bin] > powers[frame][*top] {
                *top = bin;
            }
            for next_frame in frame.saturating_sub(1)..frames.min(frame + 2) {
                for next_bin in [bin + bins - 1, bin, bin + 1].map(|bin| bin % bins) {
                    is_removed[next_frame][next_bin] = true;
                    if !is_seen[next_frame][next_bin] && is_skirt((next_frame, next_bin)) {
                        is_seen[next_frame][next_bin] = true;
                        open.push((next_frame, next_bin));
                    }
                }
            }
        }
        ridges.push(ridge);
    }
    let transform = (!ridges.is_empty()).then(|| Transform::new(fft_len));
    let measure = |ridge| Some(measure(ridge, powers, framer, samples, level, transform.as_ref()?, fft_len));
    (ridges.par_iter().filter_map(measure).collect(), is_removed)
}

/// Whether a strong cell can be followed through [`LASTING`] frame lengths, which no pulse can.
fn is_lasting(powers: &[Vec<f32>], (frame, mut bin): Cell, least: f32) -> bool {
    let bins = powers[0].len();
    let follows = |row: &Vec<f32>| {
        bin = (0..=4)
            .map(|step| (bin + bins + step - 2) % bins)
            .max_by(|&a, &b| row[a].total_cmp(&row[b]))
            .unwrap_or(bin);
        row[bin] >= least
    };
    powers.get(frame..=frame + LASTING * COVER).is_some_and(|rows| rows.iter().all(follows))
}

/// Fits a line to the ridge where it is strongest, and sharpens that in one long spectrum.
fn measure(
    ridge: &BTreeMap<usize, (usize, usize)>,
    powers: &[Vec<f32>],
    framer: &Framer,
    samples: &[Complex32],
    level: &[f32],
    transform: &Transform,
    fft_len: usize,
) -> Carrier {
    let bins = framer.len;
    let frames_of = |start: usize| -> Range<usize> {
        start / framer.hop()..(start + fft_len.max(2 * bins) - bins) / framer.hop() + 1
    };
    let energy = |start: usize| {
        ridge.range(frames_of(start)).map(|(&frame, &(bin, _))| f64::from(powers[frame][bin])).sum::<f64>()
    };
    let starts = (0..=samples.len() - fft_len).step_by(fft_len / 2);
    let start = starts.max_by(|&a, &b| energy(a).total_cmp(&energy(b))).unwrap_or(0);
    let middle = start as f64 + (fft_len - 1) as f64 / 2.0;

    // (weight, samples from the middle, turns per sample), unwrapped around the first point.
    let mut points: Vec<(f64, f64, f64)> = Vec::new();
    let mut widest = 0;
    for (&frame, &(bin, width)) in ridge.range(frames_of(start)) {
        let [before, at, after] =
            [bins - 1, 0, 1].map(|step| f64::from(powers[frame][(bin + step) % bins]).max(1e-9).ln());
        let frequency = (bin as f64
            + (0.5 * (before - after) / (before - 2.0 * at + after).min(-1e-9)).clamp(-0.5, 0.5))
            / bins as f64;
        let wraps = points.first().map_or(0.0, |first| (frequency - first.2).round());
        points.push((at.exp(), framer.middle(frame) - middle, frequency - wraps));
        widest = widest.max(width);
    }
    let mean = |value: &dyn Fn(f64, f64) -> f64| {
        points.iter().map(|p| p.0 * value(p.1, p.2)).sum::<f64>() / points.iter().map(|p| p.0).sum::<f64>()
    };
    let (time, frequency) = (mean(&|time, _| time), mean(&|_, frequency| frequency));
    let spread = mean(&|t, _| (t - time).powi(2)).max(1.0);
    let slope = mean(&|t, f| (t - time) * (f - frequency)) / spread;

    let scatter = mean(&|t, f| (f - frequency - slope * (t - time)).powi(2)).sqrt() * bins as f64;
    let is_line = scatter < 1.0 && widest <= WIDEST_LINE;
    let strongest = points.iter().max_by(|a, b| a.0.total_cmp(&b.0)).map_or(frequency, |point| point.2);
    // Drift rates are tried out to three standard errors of the fit, from the middle outward.
    let step = 0.7 / (fft_len as f64).powi(2);
    let error = scatter / bins as f64 / (spread * points.len() as f64 / COVER as f64).sqrt();
    let steps = (3.0 * error / step).clamp(1.0, 24.0) as i32;
    let (frequency, slope, steps) = if is_line { (frequency, slope, steps) } else { (strongest, 0.0, 0) };

    let (len, mut spectrum) = (fft_len as f64, vec![0.0; fft_len]);
    let noise = f64::from(level[(frequency.rem_euclid(1.0) * bins as f64) as usize % bins]) * len;
    let reach = (widest as f64 / 2.0 + 2.0) / bins as f64;
    let mut best = Carrier { sample: middle, frequency, drift: slope, is_line, power: 0.0, reach };
    for drift in [0].into_iter().chain((1..=steps).flat_map(|i| [-i, i])).map(|i| slope + f64::from(i) * step) {
        transform.powers(&samples[start..], Chirp::new(drift, 1.0), 0, &mut spectrum);
        let expected = ((frequency - slope * time - drift * len / 2.0) * len).round() as i64;
        let span = (2 * fft_len / bins) as i64 + 1;
        for bin in expected - span..=expected + span {
            let power = spectrum[bin.rem_euclid(fft_len as i64) as usize] / noise;
            // Another drift rate must do clearly better than the fit, not just centre the line in a bin.
            if power > best.power * if drift == best.drift || best.drift != slope { 1.0 } else { 1.5 } {
                best =
                    Carrier { frequency: (bin as f64 / len + drift * len / 2.0).rem_euclid(1.0), drift, power, ..best };
            }
        }
    }
    best
}
