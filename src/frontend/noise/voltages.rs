//! Estimates the noise in a spectrogram of voltages, in spite of the signals in it: a level for each bin, and a gain for
//! each frame.
//!
//! There are two passes. Medians over a few frames give rough levels. Then all frames are averaged, with outliers
//! clipped against the rough levels, which is precise enough for the sums of thousands of powers that the search makes.
//! `frame_sums` makes both passes, or a device does, and this file draws the levels from their sums.

use std::f32::consts::LN_2;
use std::ops::Range;

use super::frame_sums::{
    CLIP_RATIO, FAINTEST_COUNTED, FramePowers, FrameSums, LOUD_RATIO, SAMPLED_FRAMES, SampledBins,
};
use super::levels::{Levels, MeanPowers};
use crate::frontend::stft::Window;
use crate::science::elementary::{exp, ln};
use crate::science::statistics::{DEEPEST_FLOOR, quantile, running_median, sum_of};

/// The narrowest bump in the noise that can be told from a line.
pub const NARROWEST_BUMP_BINS: usize = 8;

/// The level without bumps is a median over this many powers.
const SMOOTHED_POWERS: usize = 350_000;

/// A part of the band with this share of the whole band's power holds only rounding errors.
const ROUNDING_SHARE: f32 = 1e-9;

/// A band is flat if its halves, quarters and so on, down to the width of a bump, all lie near its mean. Plain noise
/// fails the test at each width about once in this many times.
const FLAT_ODDS: f32 = 50.0;

/// The shape of the powers whose noise is sought.
pub struct Spectrogram {
    pub window: Window,
    pub bins: usize,
    /// The bins that the channeliser has passed in full.
    pub usable_bins: Range<usize>,
    /// Whether the noise goes on from the last bin to the first.
    pub wraps: bool,
    /// A bump in the noise is followed if it is wider than this. Anything narrower is a line.
    pub narrowest_bump_bins: usize,
    pub frame_count: usize,
}

impl Spectrogram {
    /// The frames that give the rough levels. `has_samples` says whether a frame lies among recorded samples.
    pub fn sampled_frames(&self, has_samples: impl Fn(usize) -> bool) -> Vec<usize> {
        let filled = Vec::from_iter((0..self.frame_count).filter(|&index| has_samples(index)));
        let count = filled.len().min(SAMPLED_FRAMES);
        (0..count).map(|sampled| filled[(2 * sampled + 1) * filled.len() / (2 * count)]).collect()
    }

    /// The median of some values, one for each bin, within `half_width` bins of each.
    fn smoothed(&self, values: &[f32], half_width: usize) -> Vec<f32> {
        if !self.wraps {
            return running_median(values, half_width);
        }
        let margin = half_width.min(values.len() / 2);
        let padded = [&values[values.len() - margin..], values, &values[..margin]].concat();
        running_median(&padded, margin)[margin..][..values.len()].to_vec()
    }
}

/// What is known of the noise in one bin, at the usual level of a frame.
#[derive(Clone, Copy)]
pub struct BinNoise {
    /// The noise's power, with any bump that it has here. A very quiet bin gets a level at which it is safe to divide.
    pub level: f32,
    /// The factor by which that level lies above the likeliest one, to be safe where the band is steep, uneven or quiet.
    pub excess: f32,
    /// The same without narrow bumps, which may be the skirts of signals.
    pub smooth_level: f32,
    /// As `smooth_level`, but true however quiet the bin is.
    pub floor: f32,
    /// The bin's mean power with any line in it, with strong powers clipped.
    pub clipped_mean: f32,
    /// The median of its power with any line in it, which is rough but not clipped.
    pub median: f32,
}

pub struct NoiseModel {
    pub bandpass: Vec<BinNoise>,
    /// The power in most bins of most frames.
    pub typical: f32,
    /// The level of all the usable bins, if they differ only as much as noise makes them.
    pub flat_level: Option<f32>,
    /// Each frame's noise power, over the usual one.
    pub frame_levels: Vec<f32>,
    /// For each frame, whether it has nothing strong and nothing broad.
    pub holds_only_noise: Vec<bool>,
    /// The number of frames that the bandpass was measured in.
    pub counted_frames: usize,
}

impl NoiseModel {
    /// Returns `None` if the frames have no noise. Their powers are asked for one by one, so they need not all be in memory.
    pub fn of(
        spectrogram: &Spectrogram,
        has_samples: impl Fn(usize) -> bool,
        powers_of: &mut FramePowers,
    ) -> Option<Self> {
        let frames = Some(spectrogram.sampled_frames(has_samples)).filter(|frames| !frames.is_empty())?;
        let rough =
            RoughLevels::new(spectrogram, &SampledBins::of(&frames, spectrogram.bins, powers_of), frames.len())?;
        let sums = FrameSums::of(0..spectrogram.frame_count, &rough.reciprocals(), &spectrogram.usable_bins, powers_of);
        Self::from_sums(spectrogram, &rough, &sums)
    }

    /// `sums` are of all the frames.
    pub fn from_sums(spectrogram: &Spectrogram, rough: &RoughLevels, sums: &FrameSums) -> Option<Self> {
        let usable_bins = spectrogram.usable_bins.clone();
        let mut frame_levels = Vec::from_iter(sums.frames.iter().map(|&[level, _]| level));
        let counted_frames = frame_levels.iter().filter(|&&level| level > FAINTEST_COUNTED).count();
        if counted_frames == 0 {
            return None;
        }

        let mut counted: Vec<f32> = frame_levels.iter().copied().filter(|&level| level > FAINTEST_COUNTED).collect();
        let usual = quantile(&mut counted, 0.5);
        frame_levels.iter_mut().for_each(|level| *level /= usual);
        // Clipping lowers the mean of exponentially distributed powers to this share.
        let kept_share = 1.0 - exp(-CLIP_RATIO * usual);
        let mut means = vec![0.0; spectrogram.bins];
        for run in sums.runs.chunks(spectrogram.bins) {
            means.iter_mut().zip(run).for_each(|(mean, sum)| *mean += sum);
        }
        for (mean, level) in means.iter_mut().zip(&rough.with_bumps) {
            *mean *= level * usual / (counted_frames as f32 * kept_share);
        }
        Some(Self {
            bandpass: fit_bandpass(spectrogram, &means, counted_frames, rough),
            typical: quantile(&mut rough.smooth[usable_bins.clone()].to_vec(), 0.5),
            flat_level: flat_level(&means[usable_bins], counted_frames),
            frame_levels,
            holds_only_noise: sums.frames.iter().map(|&[_, is_noise]| is_noise > 0.0).collect(),
            counted_frames,
        })
    }
}

/// Each bin's noise power, from the medians of a few frames.
pub struct RoughLevels {
    /// Each bin by itself, with any line that it holds.
    unsmoothed: Vec<f32>,
    /// Smoothed so as to follow high bumps, but no lines.
    with_bumps: Vec<f32>,
    /// Smoothed so as to follow neither, and raised to at least `lowest`.
    smooth: Vec<f32>,
    lowest: f32,
}

impl RoughLevels {
    /// Returns `None` if the frames that were sampled, of which there were `frame_count`, have no power.
    pub fn new(spectrogram: &Spectrogram, SampledBins(bins): &SampledBins, frame_count: usize) -> Option<Self> {
        let mean = sum_of(bins, |[_, sum]| sum) / (bins.len() * frame_count) as f32;
        if !mean.is_normal() {
            return None;
        }

        let unsmoothed = Vec::from_iter(bins.iter().map(|[median, _]| median / LN_2));
        let mut smooth = spectrogram.smoothed(&unsmoothed, 4 * spectrogram.narrowest_bump_bins);
        let lowest = (DEEPEST_FLOOR * quantile(&mut smooth.clone(), 0.9)).max(ROUNDING_SHARE * mean);
        smooth.iter_mut().for_each(|level| *level = level.max(lowest));
        let bump_if_high = |(&smooth, bump): (&f32, f32)| if bump > LOUD_RATIO * smooth { bump } else { smooth };
        let bumps = spectrogram.smoothed(&unsmoothed, spectrogram.narrowest_bump_bins);
        let with_bumps = smooth.iter().zip(bumps).map(bump_if_high).collect();
        Some(Self { unsmoothed, with_bumps, smooth, lowest })
    }

    /// The rough levels are too noisy to divide by for good, so they only set where powers are clipped.
    pub fn reciprocals(&self) -> Vec<f32> {
        self.with_bumps.iter().map(|level| level.recip()).collect()
    }
}

/// Smooths each bin's mean power over `frame_count` frames into the bandpass.
fn fit_bandpass(spectrogram: &Spectrogram, means: &[f32], frame_count: usize, rough: &RoughLevels) -> Vec<BinNoise> {
    let bump_bins = spectrogram.narrowest_bump_bins;
    let wide_half_width = (SMOOTHED_POWERS / frame_count / 2).min(means.len() / 16).max(bump_bins);
    let wide_medians = spectrogram.smoothed(means, wide_half_width);
    let window = spectrogram.window;
    let shape = frame_count as f32 / window.frame_correlation();
    let mean_powers =
        MeanPowers { values: means, shape, correlation: window.bin_correlation(), narrowest_bump: bump_bins };
    let levels = if spectrogram.wraps { Levels::around_circle(mean_powers) } else { Levels::of(mean_powers) };
    // The means have a gamma distribution, whose median lies this much below its mean.
    let median_bias = 1.0 - 1.0 / (3.0 * frame_count as f32);

    let noise_in = |bin: usize| {
        let wide = wide_medians[bin];
        let rough_level = rough.smooth[bin];
        // A bin without any power has no level, and `max` then takes the other one.
        let level = levels.safe_level(bin).max(rough_level / 2.0);
        let likeliest = exp(levels.ln_levels[bin]).max(f32::MIN_POSITIVE);
        // Beside a step in the bandpass, the wide median lags.
        let without_bumps = if rough_level > 1.5 * wide { rough_level } else { wide } / median_bias;
        let smooth_level = likeliest.min(without_bumps).max(rough.lowest / 2.0);
        BinNoise {
            level,
            excess: level / likeliest,
            smooth_level,
            floor: if rough_level > rough.lowest { smooth_level } else { wide / median_bias },
            clipped_mean: means[bin],
            median: LN_2 * rough.unsmoothed[bin],
        }
    };
    (0..means.len()).map(noise_in).collect()
}

/// The common level of a band, if the means of its bins differ only as much as noise makes them.
fn flat_level(means: &[f32], frame_count: usize) -> Option<f32> {
    let mean_of = |bins: &[f32]| sum_of(bins, |mean| mean) / bins.len() as f32;
    let level = mean_of(means);
    let is_at_level = |bins: &[f32]| {
        // The window correlates neighbouring powers, so two count as about one independent one.
        let variance = 2.0 / (bins.len() * frame_count) as f32;
        let parts = (means.len() / bins.len()) as f32;
        (mean_of(bins) / level - 1.0).powi(2) < 2.0 * variance * ln(FLAT_ODDS * parts)
    };
    let halvings = std::iter::successors(Some(means.len().div_ceil(2)), |width| Some(width.div_ceil(2)));
    let mut widths = halvings.take_while(|&width| width >= NARROWEST_BUMP_BINS);
    widths.all(|width| means.chunks(width).all(is_at_level)).then_some(level)
}
