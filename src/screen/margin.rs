//! What a screen allows for its own rounding errors.

/// The relative error that is allowed for in powers and their sums.
pub const MARGIN: f32 = 1e-3;

/// A transform's rounding errors follow the whole spectrum's amplitude, so a faint series needs
/// this much more for each time that its amplitude goes into the pair's.
pub const FAINT_MARGIN: f32 = 1e-5;

/// How far the root of a spike's or autocorrelation's score may be off after 16-bit floats.
pub const HALF_SLACK: f32 = 0.05;

/// Below [`crate::science::SILENCE`] by more than rounding can bridge.
pub const SILENCE: f32 = (crate::science::SILENCE / 4.0) as f32;

/// How far powers around `mean` may be off, in a pair whose mean power is `level`.
#[inline(always)]
pub fn margin(mean: f32, level: f32) -> f32 {
    MARGIN + FAINT_MARGIN * (level / mean).sqrt()
}
