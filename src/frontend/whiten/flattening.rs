//! Applies a subband's gains to its frames, limits what is strong in them, and joins them into the samples that are
//! searched. `kernels/front_end/whiten.cl` is the twin of this file.

use fearless_simd::{Level, dispatch};
use num_complex::Complex32;

use super::gains::WhiteningGains;
use crate::frontend::aligned;
use crate::frontend::noise::{BROAD_BINS, LOUD_RATIO, STRONG_POWER};
use crate::frontend::stft::{Frame, Window};
use crate::frontend::subband_frames::SubbandFrames;
use crate::science::statistics::{at_least, at_most, greatest_of, nearest, noise_level, sum_of};
use crate::science::tones::NOISE_AMPLITUDE;

/// Every bin of every frame is limited to this many times the noise's power.
pub const POWER_LIMIT: f32 = STRONG_POWER;

/// The level of some bins is their mean with each power clipped at this. It is quick, and spares most of the band the
/// slow median, which is taken only if the sum of [`BROAD_BINS`] is over the second figure.
pub const CLIPPED_POWER: f32 = 4.0;
pub const PERHAPS_LOUD_SUM: f32 = 1.8 * BROAD_BINS as f32;

/// Bins that switch on and off together are turned down for the search once their clipped mean is this high, which
/// noise gives in under a hundredth of the frames.
pub const SWITCHED_ON_MEAN: f32 = 1.45;

/// Clipping hides about this share of their power, for each unit by which that mean exceeds 1.
pub const CLIPPED_SHARE: f32 = 0.2;

/// At the edge of such bins, they are tested in groups of this many.
pub const EDGE_BINS: usize = 8;

/// One polarisation's frames, and their gains.
#[derive(Clone, Copy)]
pub struct Flattening<'a> {
    pub frames: &'a SubbandFrames,
    pub gains: &'a WhiteningGains,
}

impl Flattening<'_> {
    /// Writes the samples that are searched from some hop on, by overlap-add of the flattened frames. If `out` reaches
    /// beyond the last piece, the rest is left as it is.
    pub fn flatten_from(self, first_hop: usize, out: &mut [[i8; 2]]) {
        let hop = self.frames.stft.hop();
        let end_frame = self.frames.count().min(first_hop + out.len().div_ceil(hop) + 1);
        let mut frame = self.frames.stft.new_frame();
        let mut previous = aligned::zeros(self.frames.stft.len());
        dispatch!(Level::new(), _ => for index in first_hop..end_frame {
            self.flatten_frame(index, &mut frame);
            if index > first_hop {
                let rising: &[f32] = bytemuck::cast_slice(&frame.values[..]);
                let falling: &[f32] = bytemuck::cast_slice(&previous[hop..]);
                let parts = out[(index - first_hop - 1) * hop..].as_flattened_mut();
                for (part, (rising, falling)) in parts.iter_mut().zip(rising.iter().zip(falling)) {
                    *part = nearest(at_most(at_least(rising + falling, -127.0), 127.0)) as i8;
                }
            }
            std::mem::swap(&mut previous, &mut frame.values);
        });
    }

    /// The factor that scales a whitened spectrum for 8 bits.
    pub fn scale(self) -> f32 {
        NOISE_AMPLITUDE * (Window::Hann.kept_power() as f32 / self.frames.stft.len() as f32).sqrt()
    }

    /// The amplitude gain that brings a frame to the usual level.
    pub fn frame_gain(self, index: usize) -> f32 {
        self.gains.frame_divisors[index].sqrt().recip()
    }

    /// The one gain that whitens and scales the samples of a plain frame.
    pub fn plain_gain(self, index: usize) -> f32 {
        self.scale() * self.frames.stft.len() as f32 * self.gains.exact_gains[0] * self.frame_gain(index)
    }

    /// Fills `frame` with windowed samples that are whitened, limited and scaled for 8 bits.
    #[inline(always)]
    fn flatten_frame(self, index: usize, frame: &mut Frame) {
        if self.gains.is_plain[index] {
            return self.frames.samples(index, self.plain_gain(index), &mut frame.values);
        }
        let scale = self.scale();
        self.whitened_spectrum(index, &self.gains.exact_gains, frame);
        turn_down_switched_noise(&mut frame.values);
        for bins in frame.values.chunks_mut(BROAD_BINS) {
            if greatest_of(bins, |value| value.norm_sqr()) > POWER_LIMIT {
                for value in bins.iter_mut() {
                    *value *= (POWER_LIMIT / at_least(value.norm_sqr(), POWER_LIMIT)).sqrt();
                }
            }
            bins.iter_mut().for_each(|value| *value *= scale);
        }
        self.frames.stft.transform_back(frame);
    }

    /// Applies the bins' and the frame's gains to a frame's spectrum, and turns broad signals down to the noise.
    #[inline(always)]
    pub fn whitened_spectrum(self, index: usize, bin_gains: &[f32], frame: &mut Frame) {
        self.frames.spectrum(index, frame);
        let frame_gain = self.frame_gain(index);
        frame.values.iter_mut().zip(bin_gains).for_each(|(value, gain)| *value *= gain * frame_gain);
        for bins in frame.values.as_chunks_mut::<BROAD_BINS>().0 {
            let may_be_loud = sum_of(bins, |value| at_most(value.norm_sqr(), CLIPPED_POWER)) > PERHAPS_LOUD_SUM;
            if may_be_loud {
                let level = noise_level(&mut bins.map(|value| value.norm_sqr()));
                let gain = if level > LOUD_RATIO { level.sqrt().recip() } else { 1.0 };
                bins.iter_mut().for_each(|value| *value *= gain);
            }
        }
    }
}

/// Noise that is keyed on and off lies above its own mean while it is on, though not by enough to count as a broad
/// signal. Its sums would scatter more than the thresholds allow. Its edges lie anywhere, so the bins beside a raised
/// block are tested in small groups.
#[inline(always)]
fn turn_down_switched_noise(spectrum: &mut [Complex32]) {
    // The second factor undoes what clipping has taken from the mean.
    let level_of = |bins: &[Complex32]| {
        let mean = sum_of(bins, |value| at_most(value.norm_sqr(), CLIPPED_POWER)) / bins.len() as f32;
        if mean > SWITCHED_ON_MEAN { mean * (1.0 + CLIPPED_SHARE * (mean - 1.0)) } else { 1.0 }
    };
    let turn_down = |bins: &mut [Complex32], level: f32| bins.iter_mut().for_each(|value| *value /= level.sqrt());
    let levels = Vec::from_iter(spectrum.chunks(BROAD_BINS).map(level_of));
    for (block, bins) in spectrum.chunks_mut(BROAD_BINS).enumerate() {
        let around = &levels[block.saturating_sub(1)..levels.len().min(block + 2)];
        if around.iter().all(|&level| level > 1.0) {
            turn_down(bins, levels[block]);
        } else if around.iter().any(|&level| level > 1.0) {
            bins.chunks_mut(EDGE_BINS).for_each(|group| turn_down(group, level_of(group)));
        }
    }
}
