//! The passes of the noise model that read every power of a spectrogram of voltages. `kernels/front_end/noise.cl` makes
//! the same sums, bit for bit.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use crate::science::elementary::exp;
use crate::science::statistics::{at_most, greatest_of, nearest, quantile, sum_of};

/// A power of this many times the noise is a signal's, since noise gives it once in 10¹³ cells.
pub const STRONG_POWER: f32 = 30.0;

/// A frame with this many times the usual noise holds a burst. If [`BROAD_BINS`] neighbouring bins are as loud, they
/// hold a broad signal.
pub const LOUD_RATIO: f32 = 2.5;
pub const BROAD_BINS: usize = 64;

/// A frame holds only noise if no power, and no sum of [`BROAD_BINS`], has these many times its level.
pub const NEARLY_STRONG: f32 = 0.8 * STRONG_POWER;
pub const NEARLY_LOUD_SUM: f32 = 0.8 * LOUD_RATIO * BROAD_BINS as f32;

/// The rough levels come from this many frames.
pub const SAMPLED_FRAMES: usize = 32;

/// Each bin's powers are summed over runs of this many frames, and then over the runs.
pub const RUN_FRAMES: usize = 64;

/// Powers are clipped at this many times the rough level before they are summed.
pub const CLIP_RATIO: f32 = 6.0;

/// Frames with less than this share of the rough level are left out of the sums.
pub const FAINTEST_COUNTED: f32 = 0.1;

/// A frame's level is the mean of its powers, clipped at some multiple of the estimate so far. They are summed as whole
/// numbers, with so many units to that estimate, and so in any order.
pub const LEVEL_CLIP: f32 = 4.0;
pub const LEVEL_UNITS: f32 = 4096.0;

/// The estimate is repeated until it changes by less than this share, which takes one round if the level is near 1.
pub const SETTLED_SHARE: f32 = 0.1;
pub const MOST_LEVEL_ROUNDS: usize = 24;

/// Fills a slice with a frame's powers.
pub type FramePowers<'a> = dyn FnMut(usize, &mut [f32]) + 'a;

/// For each bin, the median and the sum of its powers in a few frames.
#[derive(PartialEq)]
pub struct SampledBins(pub Vec<[f32; 2]>);

/// Of some consecutive frames, with each power over its bin's rough level.
#[derive(Default, PartialEq)]
pub struct FrameSums {
    /// For each frame, its level, and 1 if it has nothing strong and nothing broad or else 0.
    pub frames: Vec<[f32; 2]>,
    /// The sums of the clipped powers once the frames are brought to one level, as [run of frames][bin].
    pub runs: Vec<f32>,
}

impl SampledBins {
    pub fn of(frames: &[usize], bins: usize, powers_of: &mut FramePowers) -> Self {
        let mut by_frame = vec![0.0; frames.len() * bins];
        frames.iter().zip(by_frame.chunks_mut(bins)).for_each(|(&frame, powers)| powers_of(frame, powers));
        let mut powers = Vec::new();
        let of_bin = |bin: usize| {
            powers.clear();
            powers.extend(by_frame[bin..].iter().step_by(bins));
            let sum = powers.iter().sum();
            [quantile(&mut powers, 0.5), sum]
        };
        Self((0..bins).map(of_bin).collect())
    }
}

impl FrameSums {
    /// `frames` must start with a run, and `reciprocals` are those of the rough levels.
    pub fn of(
        frames: Range<usize>,
        reciprocals: &[f32],
        usable_bins: &Range<usize>,
        powers_of: &mut FramePowers,
    ) -> Self {
        let bins = reciprocals.len();
        let mut sums = Self { frames: Vec::new(), runs: vec![0.0; frames.len().div_ceil(RUN_FRAMES) * bins] };
        let mut ratios = vec![0.0; bins];
        dispatch!(Level::new(), _ => for (nth, frame) in frames.enumerate() {
            powers_of(frame, &mut ratios);
            ratios.iter_mut().zip(reciprocals).for_each(|(ratio, reciprocal)| *ratio *= reciprocal);
            let level = clipped_mean(&ratios[usable_bins.clone()]);
            sums.frames.push([level, holds_only_noise(&ratios, level).into()]);
            if level > FAINTEST_COUNTED {
                add_clipped(&mut sums.runs[nth / RUN_FRAMES * bins..], &ratios, level.recip());
            }
        });
        sums
    }
}

#[inline(always)]
fn add_clipped(sums: &mut [f32], ratios: &[f32], gain: f32) {
    sums.iter_mut().zip(ratios).for_each(|(sum, ratio)| *sum += at_most(ratio * gain, CLIP_RATIO));
}

#[inline(always)]
fn holds_only_noise(powers: &[f32], level: f32) -> bool {
    let mut is_noise = greatest_of(powers, |power| power) <= NEARLY_STRONG * level;
    for bins in powers.as_chunks::<BROAD_BINS>().0 {
        is_noise &= sum_of(bins, |power| power) <= NEARLY_LOUD_SUM * level;
    }
    is_noise
}

/// What the clipped powers of so many bins of noise sum to, if the estimate is right.
pub fn units_in_noise(bins: usize) -> f32 {
    bins as f32 * (1.0 - exp(-LEVEL_CLIP)) * LEVEL_UNITS
}

/// The mean of noise powers, in spite of lines among them.
#[inline(always)]
fn clipped_mean(powers: &[f32]) -> f32 {
    let mut level = 1.0;
    for _ in 0..MOST_LEVEL_ROUNDS {
        let previous = level;
        let gain = LEVEL_UNITS / previous;
        let mut units = 0u32;
        for power in powers {
            units += nearest(at_most(power * gain, LEVEL_CLIP * LEVEL_UNITS)) as u32;
        }
        level = units as f32 / units_in_noise(powers.len()) * previous;
        if (level / previous - 1.0).abs() < SETTLED_SHARE || level == 0.0 {
            break;
        }
    }
    level
}
