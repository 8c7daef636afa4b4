//! The 16-bit arithmetic in which both screens fold segments.
//!
//! Powers are rounded up and floors down, so a fold that reaches its floor is always noticed.

use crate::science::folds::Folds;

/// Ten of these and a bias of up to 0x8000 fit 16 bits. No first fold's floor is higher, so a
/// power that is cut off here passes by itself.
pub const GREATEST_POWER: u16 = 3276;

/// Two sums below this and a bias fit 16 bits.
pub const GREATEST_FLOOR: u16 = 0x4000;

/// So many halvings add their two sums; later ones take the average.
pub const BLOCK_DEPTH: usize = 3;

/// Rows of 0 after a segment, for the extra elements and the siblings that reach past its end.
pub const PADDING: usize = 4;

#[derive(Clone, Copy, Debug)]
pub struct FixedPoint {
    /// A segment's mean power, in fixed point.
    pub scale: f32,
}

impl FixedPoint {
    pub fn new(folds: &Folds) -> Self {
        let deepest = BLOCK_DEPTH.min(folds.levels - 1);
        let highest = |level| folds.thresholds.iter().skip(level).step_by(folds.levels).copied().fold(1.0, f32::max);
        let scale = (f32::from(GREATEST_POWER) / highest(0)).min(f32::from(GREATEST_FLOOR) / highest(deepest));
        Self { scale }
    }

    /// `power` is over the segment's mean.
    #[inline(always)]
    pub fn round_up(self, power: f32) -> u16 {
        round_up(power * self.scale, GREATEST_POWER)
    }

    /// The value at which a fold of `terms` first-fold terms may reach `score`.
    pub fn floor(self, score: f32, terms: usize, level: usize, threshold: f32) -> u16 {
        let terms = (terms << level) as f32;
        let floor = ((terms + score * (threshold - terms)) * self.scale) as u32 >> level.saturating_sub(BLOCK_DEPTH);
        floor.min(if level == 0 { GREATEST_POWER } else { GREATEST_FLOOR }.into()) as u16
    }
}

/// A whole number that is no less than `value`, unless it is `most`.
#[inline(always)]
pub fn round_up(value: f32, most: u16) -> u16 {
    // Adding 2²³ leaves the nearest whole number in the low bits, which vectorises where
    // a saturating cast does not.
    let (above, most) = (value + 0.5, f32::from(most));
    (if above < most { above } else { most } + 8_388_608.0).to_bits() as u16
}
