//! Prepares a tile, which is one subband over one stretch of time, for SETI@home's detectors. It whitens the noise,
//! evens it out in time, and replaces strong carriers and long bursts by artificial noise.
//!
//! If a strong carrier were left in, it would set every spectrum's mean, and be a spike at every drift rate. A plain
//! notch would be no better, because the pulse search takes a series with gaps for pulses.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView1};
use num_complex::Complex32;
use rayon::prelude::*;

use super::bursts::Burst;
use super::carriers::{CarrierMeter, steady_carrier};
use super::gain_control::even_out;
use super::noise::{NARROWEST_BUMP_BINS, NoiseModel, Spectrogram};
use super::ridges::{self, Ridge, Ridges};
use super::steady;
use super::stft::Window;
use super::tile_frames::TileFrames;
use crate::science::Detection;
use crate::science::elementary::ln;
use crate::science::spectra::narrow;
use crate::science::statistics::{DEEPEST_FLOOR, LEAKAGE, noise_level, quantile, running_median, runs_of};
use crate::science::synth;

/// A bump in the noise that is narrower than one part in this many of the tile is a signal, and not the bandpass.
const BUMPS_PER_TILE: usize = 128;

/// A frame whose noise is this many times the usual holds a burst.
const LOUD_FRAME_RATIO: f32 = 2.0;

/// A rise in the noise that lasts for more frames than this, and is by no more than this factor, is a change of the gain.
const LONGEST_BURST_FRAMES: usize = 8;
const GREATEST_GAIN_CHANGE: f32 = 16.0;

/// A frame whose noise differs from the usual by this share, and by more than chance explains, is evened out.
const UNEVEN_FRAME_SHARE: f32 = 0.1;

/// A tile that is ready to be searched, and what was taken out of it.
pub struct ConditionedSamples {
    /// Their noise has a power of 1.
    pub samples: Vec<Complex32>,
    pub carriers: Vec<Detection>,
    /// The noise power that a sample had before, in the middle of the band.
    pub noise_at_centre: f64,
    /// The bursts that were too long to be blanked before the band was cut up.
    pub bursts: Vec<Burst>,
}

/// A frame of the spectrogram that holds a burst.
struct LoudFrame {
    index: usize,
    /// Its noise level over the usual one.
    power: f32,
}

/// The noise that replaces what is taken out. It is the same for every tile, so that a search gives the same hits
/// every time.
pub fn filler_noise(samples: usize) -> Vec<Complex32> {
    (0..samples).map(|n| narrow(synth::noise(0, n as i64))).collect()
}

/// Conditions a tile, or returns `None` if it has no power at all.
///
/// `input_power` is the mean power of the stream that it was cut from. Carriers are measured in spectra of `fft_len`
/// samples. The search follows drift rates up to `max_drift`, in turns per sample squared. `filler` comes from
/// [`filler_noise`].
pub fn condition(
    mut samples: Vec<Complex32>,
    input_power: f64,
    fft_len: usize,
    max_drift: f64,
    filler: &[Complex32],
) -> Option<ConditionedSamples> {
    let scale = input_power.sqrt().recip() as f32;
    if !scale.is_finite() {
        return None;
    }
    samples.iter_mut().for_each(|sample| *sample *= scale);
    let frames = TileFrames::new(samples.len());
    let bins = frames.stft.len();
    let mut powers = frames.powers(&samples);
    let mut noise = TileNoise::of(&powers);

    // Steady carriers are subtracted, which leaves no hole.
    let mut subtracted = Vec::new();
    let ridge_power = ridges::strong_power(bins, fft_len);
    if has_steady_line(&powers, &noise.floor, ridge_power / 2.0) {
        // The window keeps 2/3 of a line in one bin. A line that falls a little short on average still makes a ridge.
        subtracted = steady::subtract(&mut samples, f64::from(ridge_power) / bins as f64);
        powers = frames.powers(&samples);
        noise = TileNoise::of(&powers);
    }

    // The spectrogram is whitened, but a very quiet part of the band is not amplified without limit.
    let TileNoise { floor, frame_levels } = noise;
    let lowest_level = (DEEPEST_FLOOR * quantile(&mut floor.clone(), 0.9)).max(LEAKAGE as f32);
    let levels: Vec<f32> = floor.iter().map(|floor| floor.max(lowest_level)).collect();
    powers *= &Array1::from_iter(levels.iter().map(|level| level.recip()));

    // Bursts and ridges mark the cells to replace. The bursts are cleared first, so that they seed no ridges.
    let broadband = broadband_levels(&powers, &frame_levels);
    let gains = lasting_gains(&broadband);
    powers.outer_iter_mut().zip(&gains).filter(|&(_, &gain)| gain != 1.0).for_each(|(mut row, &gain)| row /= gain);
    let loud_frames = loud_frames(&broadband, &gains, bins);
    loud_frames.iter().for_each(|frame| powers.row_mut(frame.index).fill(0.0));
    let max_bins_per_frame = max_drift * (bins * frames.stft.hop()) as f64;
    let Ridges { ridges, mut is_covered } = ridges::trace(&powers, fft_len, max_bins_per_frame);
    loud_frames.iter().for_each(|frame| is_covered.row_mut(frame.index).fill(true));

    let mut carriers = measure_ridges(&ridges, &samples, &frames, &powers, &levels, fft_len);
    for carrier in &subtracted {
        carriers.push(steady_carrier(carrier.frequency, carrier.power, samples.len(), fft_len));
    }
    drop(powers);

    let filler = &filler[..samples.len()];
    let mut samples = resynthesise(&samples, filler, &frames, &floor, &levels, &gains, &is_covered);
    even_out(&mut samples, &uneven_samples(&broadband, &frames), filler);
    Some(ConditionedSamples {
        samples,
        carriers,
        noise_at_centre: f64::from(levels[bins / 2]) * input_power,
        bursts: loud_frames.iter().map(|frame| burst_of(frame, &frames)).collect(),
    })
}

/// What the noise model says of a tile. All is 0 if the tile has no noise.
struct TileNoise {
    /// The mean noise power of each bin.
    floor: Vec<f32>,
    /// Each frame's noise power, over the usual one.
    frame_levels: Vec<f32>,
}

impl TileNoise {
    fn of(powers: &Array2<f32>) -> Self {
        let (frame_count, bins) = powers.dim();
        let spectrogram = Spectrogram {
            window: Window::SineFourth,
            bins,
            usable_bins: 0..bins,
            wraps: true,
            narrowest_bump_bins: NARROWEST_BUMP_BINS.max(bins / BUMPS_PER_TILE),
            frame_count,
        };
        let has_samples = |index| powers.row(index).iter().any(|&power| power > 0.0);
        let model = NoiseModel::of(&spectrogram, has_samples, &mut |index, out| powers.row(index).assign_to(out));
        match model {
            Some(NoiseModel { bandpass, frame_levels, .. }) => {
                Self { floor: bandpass.iter().map(|bin| bin.floor).collect(), frame_levels }
            }
            None => Self { floor: vec![0.0; bins], frame_levels: vec![0.0; frame_count] },
        }
    }
}

/// Whether any bin has `least_ratio` times the floor's power, on average over frames from all through the tile.
fn has_steady_line(powers: &Array2<f32>, floor: &[f32], least_ratio: f32) -> bool {
    let rows: Vec<ArrayView1<f32>> = powers.outer_iter().step_by(powers.nrows().div_ceil(16)).collect();
    let sum_in = |bin: usize| rows.iter().map(|row| row[bin]).sum::<f32>();
    (0..floor.len()).any(|bin| sum_in(bin) > least_ratio * floor[bin] * rows.len() as f32)
}

/// Each frame's noise across most of the band, over the usual one. It is 1 where the two hardly differ. A broad signal
/// raises the model's level of a frame too, but is left to become a ridge, so that the rest is still searched.
fn broadband_levels(whitened: &Array2<f32>, frame_levels: &[f32]) -> Vec<f32> {
    // With few bins, the level of plain noise strays further.
    let tolerance = UNEVEN_FRAME_SHARE + 10.0 / (whitened.ncols() as f32).sqrt();
    let differs = |level: &f32| !(-tolerance..=tolerance).contains(&ln(*level));
    let median_level = |index: usize| noise_level(&mut whitened.row(index).to_vec());
    // A quiet or empty part of the band makes all medians low.
    let mut sampled = Vec::from_iter((0..whitened.nrows()).step_by(whitened.nrows().div_ceil(16)));
    sampled.retain(|&index| !differs(&frame_levels[index]));
    let usual = if sampled.is_empty() {
        1.0
    } else {
        quantile(&mut Vec::from_iter(sampled.into_iter().map(median_level)), 0.5)
    };
    let level_of = |index: usize| Some(frame_levels[index]).filter(differs).map(|_| median_level(index) / usual);
    let is_known = |level: &f32| level.is_finite() && differs(level);
    (0..whitened.nrows()).map(|index| level_of(index).filter(is_known).unwrap_or(1.0)).collect()
}

/// The factor by which the receiver's gain lies above the usual one in each frame. A lower gain hides nothing, and is
/// left to `even_out`.
fn lasting_gains(broadband: &[f32]) -> Vec<f32> {
    let gain_of = |level: f32| if level > GREATEST_GAIN_CHANGE { 1.0 } else { level.max(1.0) };
    running_median(broadband, LONGEST_BURST_FRAMES).into_iter().map(gain_of).collect()
}

fn loud_frames(broadband: &[f32], gains: &[f32], bins: usize) -> Vec<LoudFrame> {
    let threshold = LOUD_FRAME_RATIO + 20.0 / (bins as f32).sqrt();
    let frames = (0..broadband.len()).map(|index| LoudFrame { index, power: broadband[index] / gains[index] });
    frames.filter(|frame| frame.power > threshold).collect()
}

/// The samples in and around the frames whose noise is not the usual one.
fn uneven_samples(broadband: &[f32], frames: &TileFrames) -> Vec<Range<usize>> {
    let is_near_change = |index: usize| {
        let around = index.saturating_sub(LONGEST_BURST_FRAMES)..broadband.len().min(index + LONGEST_BURST_FRAMES + 1);
        broadband[around].iter().any(|&level| level != 1.0)
    };
    let hop = frames.stft.hop();
    let runs = runs_of((0..broadband.len()).map(is_near_change));
    runs.into_iter().map(|run| run.start * hop..(run.end - 1) * hop + frames.stft.len()).collect()
}

fn burst_of(frame: &LoudFrame, frames: &TileFrames) -> Burst {
    let hop = frames.stft.hop() as u64;
    let start = frames.middle(frame.index) as u64 - hop / 2;
    Burst { samples: start..start + hop, power: frame.power }
}

fn measure_ridges(
    ridges: &[Ridge],
    samples: &[Complex32],
    frames: &TileFrames,
    powers: &Array2<f32>,
    levels: &[f32],
    fft_len: usize,
) -> Vec<Detection> {
    // Most tiles have no ridge, and planning the long transform is slow.
    if ridges.is_empty() {
        return Vec::new();
    }
    let meter = CarrierMeter::new(samples, frames, powers, levels, fft_len, ridges.len());
    ridges.par_iter().map(|ridge| meter.measure(ridge)).collect()
}

/// Builds the conditioned samples. They start as the filler, and in each cell that is not covered the whitened
/// samples displace it. Where a bin's floor lies under its level, enough filler stays to make the power up to 1.
fn resynthesise(
    samples: &[Complex32],
    filler: &[Complex32],
    frames: &TileFrames,
    floor: &[f32],
    levels: &[f32],
    frame_gains: &[f32],
    is_covered: &Array2<bool>,
) -> Vec<Complex32> {
    // Each of these stands twice, for I and for Q.
    let gains = Vec::from_iter(levels.iter().flat_map(|level| [level.sqrt().recip(); 2]));
    let displaced =
        Vec::from_iter(floor.iter().zip(levels).flat_map(|(floor, level)| [1.0 - (1.0 - floor / level).sqrt(); 2]));
    let is_all_displaced = displaced.iter().all(|&share| share == 1.0);
    let mut out = filler.to_vec();
    frames.add_up(&mut out, |index, frame, filler_frame| {
        let is_covered = is_covered.row(index);
        let frame_gain = frame_gains[index].sqrt().recip();
        frames.spectrum(samples, index, frame);
        let parts: &mut [f32] = bytemuck::cast_slice_mut(&mut frame.values);
        parts.iter_mut().zip(&gains).for_each(|(part, gain)| *part *= gain * frame_gain);

        // Where all of the filler goes, that takes no transform of it.
        if is_all_displaced && !is_covered.fold(false, |is_any, &is_covered| is_any | is_covered) {
            frames.stft.transform_back(frame);
            let len = frames.stft.len() as f32;
            let filler: &[f32] = bytemuck::cast_slice(&filler[index * frames.stft.hop()..]);
            let parts = bytemuck::cast_slice_mut::<_, f32>(&mut frame.values).iter_mut();
            return parts
                .zip(filler)
                .zip(frames.stft.weights())
                .for_each(|((part, filler), weight)| *part -= filler * weight * len);
        }
        frames.spectrum(filler, index, filler_frame);
        let filler: &[f32] = bytemuck::cast_slice(&filler_frame.values);
        parts.iter_mut().zip(filler).zip(&displaced).for_each(|((part, filler), share)| *part -= filler * share);
        frame
            .values
            .iter_mut()
            .zip(is_covered)
            .filter(|&(_, &is_covered)| is_covered)
            .for_each(|(value, _)| *value = Complex32::ZERO);
        frames.stft.transform_back(frame);
    });
    out
}
