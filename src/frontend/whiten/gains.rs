//! Draws the gains that whiten a subband from the model of its noise.

use crate::frontend::noise::{BinNoise, NoiseModel};
use crate::frontend::subband_frames::SubbandFrames;

/// A steady line is attenuated until the means of its bins stand out by only this many standard deviations. It is
/// still certain to be found, but no longer lifts the paths that cross it.
const LINE_DEVIATIONS: f32 = 40.0;

/// Frames with less than this share of the usual noise are not amplified any further, so that a gap stays one.
pub const QUIETEST_FRAME: f32 = 0.5;

/// Quieter frames are amplified after all if this many beside them agree with them to within this ratio, and if they
/// have at least the last share of the usual noise.
const STEADY_FRAMES: usize = 3;
const STEADY_RATIO: f32 = 1.5;
const LOWEST_GAIN: f32 = 1e-4;

/// The gains that flatten one polarisation of a subband.
pub struct WhiteningGains {
    /// The noise power in most bins of most frames.
    pub typical: f32,
    /// For each bin, the amplitude gain that makes its noise power 1 and attenuates a steady line in it.
    pub exact_gains: Vec<f32>,
    /// Gains like those, but which leave narrow bumps and lines as they are.
    pub smooth_gains: Vec<f32>,
    /// For each bin, the factor by which the noise was taken to be higher than it likely is.
    pub excesses: Vec<f32>,
    /// Each frame's noise power, over the usual one.
    pub frame_levels: Vec<f32>,
    /// The level that each frame is divided by. It is the frame's own, except in and beside a gap.
    pub frame_divisors: Vec<f32>,
    /// For each frame, whether the band is flat and the frame has nothing strong or broad. All exact gains are then
    /// equal, so the frame can be whitened without a transform.
    pub is_plain: Vec<bool>,
}

impl WhiteningGains {
    pub fn of(frames: &SubbandFrames) -> Self {
        Self::from_noise(frames, frames.noise())
    }

    /// A subband without any power gets gains of 0.
    pub fn from_noise(frames: &SubbandFrames, noise: Option<NoiseModel>) -> Self {
        let Some(noise) = noise else {
            return Self {
                typical: 0.0,
                exact_gains: vec![0.0; frames.stft.len()],
                smooth_gains: vec![0.0; frames.stft.len()],
                excesses: vec![1.0; frames.stft.len()],
                frame_levels: vec![0.0; frames.count()],
                frame_divisors: vec![QUIETEST_FRAME; frames.count()],
                is_plain: vec![true; frames.count()],
            };
        };
        let loudest_line = 1.0 + LINE_DEVIATIONS / (noise.counted_frames as f32).sqrt();
        let exact_level = |bin: &BinNoise| match noise.flat_level {
            Some(level) => level,
            // A strong line's mean has been clipped, but its median has not.
            None if bin.clipped_mean > loudest_line * bin.level => bin.clipped_mean.max(bin.median) / loudest_line,
            None => bin.level,
        };
        Self {
            typical: noise.typical,
            exact_gains: noise.bandpass.iter().map(|bin| exact_level(bin).sqrt().recip()).collect(),
            smooth_gains: noise.bandpass.iter().map(|bin| bin.smooth_level.sqrt().recip()).collect(),
            excesses: noise
                .bandpass
                .iter()
                .map(|bin| if noise.flat_level.is_some() { 1.0 } else { bin.excess })
                .collect(),
            is_plain: noise.holds_only_noise.iter().map(|&is_noise| is_noise && noise.flat_level.is_some()).collect(),
            frame_divisors: frame_divisors(&noise.frame_levels),
            frame_levels: noise.frame_levels,
        }
    }
}

/// A quiet frame lies in or beside a gap, unless those on one side of it are just as quiet. Then the gain was lower.
fn frame_divisors(levels: &[f32]) -> Vec<f32> {
    let divisor_of = |(frame, &level): (usize, &f32)| {
        let sides = [frame.saturating_sub(STEADY_FRAMES)..frame, frame + 1..frame + 1 + STEADY_FRAMES];
        let is_alike = |other: &f32| other.max(level) <= STEADY_RATIO * other.min(level);
        let is_steady = |side: &[f32]| side.len() == STEADY_FRAMES && side.iter().all(is_alike);
        let has_lower_gain =
            level >= LOWEST_GAIN && sides.into_iter().filter_map(|side| levels.get(side)).any(is_steady);
        if has_lower_gain { level } else { level.max(QUIETEST_FRAME) }
    };
    levels.iter().enumerate().map(divisor_of).collect()
}
