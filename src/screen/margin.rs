//! Defines what a screen allows for its own rounding errors. `docs/screens.md` justifies the values, under "Rounding".

/// The relative error that is allowed for in powers and their sums.
pub const MARGIN: f32 = 1e-3;

/// A transform's rounding errors follow the whole spectrum's amplitude, so a faint series needs
/// this much more for each time that its amplitude goes into the pair's.
pub const FAINT_MARGIN: f32 = 1e-5;

/// How far the square root of a spike's or autocorrelation's score may be off, if the transform kept its
/// values as 16-bit floats between its passes.
pub const HALF_SLACK: f32 = 0.05;

/// A screen skips what has less than this share of the pair's mean power. It lies so far below the exact detectors'
/// [`crate::science::SILENCE`] that rounding cannot bridge the gap.
pub const SILENCE: f32 = (crate::science::SILENCE / 4.0) as f32;

/// The relative error to allow for in powers around `mean`. For a transform's powers, `level` is the pair's mean power.
#[inline(always)]
pub fn margin(mean: f32, level: f32) -> f32 {
    MARGIN + FAINT_MARGIN * (level / mean).sqrt()
}

/// The `level` for the margin of powers that are interpolated from a padded spectrum. Their errors follow its strongest
/// cell, and are ten times as large as a transform's rounding errors.
pub fn interpolated_level(greatest_power: f32) -> f32 {
    100.0 * greatest_power
}
