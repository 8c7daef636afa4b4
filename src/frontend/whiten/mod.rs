//! Whitens one of the tone search's subbands: its noise is made flat in frequency and in time, and whatever is strong
//! is limited. The result is the 8-bit samples that are searched.
//!
//! A strong line is limited rather than removed. It is then found, and told from its neighbours, like any other tone,
//! but it no longer leaks all over the band.

mod flattening;
mod gains;

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::bursts::Burst;
use super::noise::LOUD_RATIO;
use super::steady::{self, SubtractedSinusoid};
use super::stft::Frame;
use super::subband_frames::SubbandFrames;
use crate::science::statistics::{at_most, quantile, runs_of};
pub use flattening::{
    CLIPPED_POWER, CLIPPED_SHARE, EDGE_BINS, Flattening, PERHAPS_LOUD_SUM, POWER_LIMIT, SWITCHED_ON_MEAN,
};
use gains::QUIETEST_FRAME;
pub use gains::WhiteningGains;

/// A frame that is left with less than this share of the usual noise is dead.
const DEAD_FRAME: f32 = 0.1;

/// A rise in the noise that lasts for many more frames than this is a change of the gain.
const LONGEST_BURST_FRAMES: usize = 8;

/// In a subband of up to this many samples, a tone hardly gets away from a carrier that it crosses. Steady carriers are
/// therefore subtracted from it.
pub const LONGEST_STEADY: usize = 1 << 19;

/// A carrier is subtracted if it has this many times the noise's power in a frame's bin.
const SUBTRACTED_POWER_IN_BIN: f64 = 4.0;

/// Noise for a subband that has none, as in a simulation. Without it, rounding errors would be found as tones.
pub struct Filler {
    /// The filler is added if the noise power of a sample lies below this.
    pub below: f64,
    /// The filler's power in a sample.
    pub power: f64,
    pub seed: u64,
}

/// Each polarisation's gains, and the samples that they give, as [polarisation][sample].
pub struct Whitened {
    pub gains: Vec<WhiteningGains>,
    pub samples: Vec<[i8; 2]>,
}

/// One polarisation of one subband, with the estimate of its noise.
pub struct Whitener {
    pub frames: SubbandFrames,
    gains: WhiteningGains,
    /// Whether its noise is the filler's.
    pub is_filled: bool,
    /// The steady carriers that have been subtracted.
    pub carriers: Vec<SubtractedSinusoid>,
}

impl Whitener {
    /// The frames hold `sample_count` samples, and the gains are theirs.
    pub fn new(mut frames: SubbandFrames, mut gains: WhiteningGains, sample_count: usize, filler: Filler) -> Self {
        let is_filled = frames.sample_noise(gains.typical) < filler.below;
        if is_filled {
            frames.add_noise(filler.power, filler.seed);
            gains = WhiteningGains::of(&frames);
        }

        let mut carriers = Vec::new();
        let plain_frames = gains.is_plain.iter().filter(|&&is_plain| is_plain).count();
        if sample_count <= LONGEST_STEADY && plain_frames < frames.count() / 2 {
            let least_power = SUBTRACTED_POWER_IN_BIN / frames.stft.len() as f64;
            let mut edited = frames.clone();
            carriers = edited.edit_samples(sample_count, |samples| steady::subtract(samples, least_power));
            if !carriers.is_empty() {
                (gains, frames) = (WhiteningGains::of(&edited), edited);
            }
        }
        Self { frames, gains, is_filled, carriers }
    }

    /// Whether the frames and the gains are no longer those that it was given.
    pub fn has_edited(&self) -> bool {
        self.is_filled || !self.carriers.is_empty()
    }

    fn flattening(&self) -> Flattening<'_> {
        Flattening { frames: &self.frames, gains: &self.gains }
    }

    /// Each frame's noise power after whitening, which is 1 except in a gap.
    pub fn frame_noise(&self) -> impl ExactSizeIterator<Item = f32> {
        self.gains.frame_levels.iter().zip(&self.gains.frame_divisors).map(|(level, divisor)| level / divisor)
    }

    /// How many samples have noise, and so lie in no gap.
    pub fn noisy_samples(&self) -> f64 {
        self.frame_noise().map(f64::from).sum::<f64>() * self.frames.stft.hop() as f64
    }

    /// The frames that are loud beside those on both sides, as bursts. A lasting change of the gain is none.
    pub fn bursts(&self) -> Vec<Burst> {
        let hop = self.frames.stft.hop() as u64;
        let levels = &self.gains.frame_levels;
        let mut bursts = Vec::new();
        for (frame, neighbourhood) in (2..).zip(levels.windows(5)) {
            // A strong line leaks into every bin where the samples start or end, which is no burst.
            if levels[frame] <= LOUD_RATIO || neighbourhood.iter().any(|&level| level <= QUIETEST_FRAME) {
                continue;
            }
            let before = &levels[frame.saturating_sub(LONGEST_BURST_FRAMES)..frame];
            let after = &levels[frame + 1..levels.len().min(frame + 1 + LONGEST_BURST_FRAMES)];
            let usual = [before, after].map(|side| quantile(&mut side.to_vec(), 0.3)).into_iter().fold(1.0, f32::max);
            if levels[frame] > LOUD_RATIO * usual {
                let middle = frame as u64 * hop;
                bursts.push(Burst { samples: middle - hop / 2..middle + hop / 2, power: levels[frame] / usual });
            }
        }
        bursts
    }

    /// The samples of each time in which the subband has next to no noise.
    pub fn dead_samples(&self) -> impl Iterator<Item = Range<f64>> {
        let hop = self.frames.stft.hop() as f64;
        let runs = runs_of(self.frame_noise().map(|noise| noise < DEAD_FRAME));
        runs.into_iter().map(move |frames| (frames.start as f64 - 0.5) * hop..(frames.end as f64 - 0.5) * hop)
    }

    /// The power that a sample would have, in the recording's units, if all the subband's noise were as in one bin.
    pub fn sample_noise_at(&self, bin: usize) -> f64 {
        let gain = self.gains.smooth_gains[bin];
        if gain > 0.0 && !self.is_filled { self.frames.sample_noise(gain.powi(-2)) } else { 0.0 }
    }

    /// For each bin, the factor by which the noise was taken to be higher than it likely is.
    pub fn excesses(&self) -> &[f32] {
        &self.gains.excesses
    }

    /// The share of each bin's power that is left after steady lines have been attenuated.
    pub fn shares_left(&self) -> impl Iterator<Item = f32> {
        let gains = self.gains.exact_gains.iter().zip(&self.gains.smooth_gains);
        gains.map(|(exact, smooth)| at_most((exact / smooth).powi(2), 1.0))
    }

    /// A frame's spectrum for measuring tones. It has a noise power of 1 in each bin, and no line is limited.
    pub fn spectrum(&self, index: usize, frame: &mut Frame) {
        dispatch!(Level::new(), _ => self.flattening().whitened_spectrum(index, &self.gains.smooth_gains, frame));
    }

    /// Writes the samples that are searched.
    pub fn flatten(&self, out: &mut [[i8; 2]]) {
        self.flattening().flatten_from(0, out);
    }
}
