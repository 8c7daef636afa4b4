//! The 16-bit arithmetic in which both screens fold segments.
//!
//! Powers are rounded up and bars down, so a fold that reaches its bar is always noticed.

use crate::science::pulse::Folds;

/// Ten of these and a bias of up to 0x8000 fit 16 bits. No first fold's bar is higher, so a
/// power that is cut off here passes by itself.
pub const GREATEST_QUANTUM: u16 = 3276;

/// Two sums below this and a bias fit 16 bits.
pub const GREATEST_BAR: u16 = 0x4000;

/// The most halvings that add their two sums.
pub const BLOCK_DEPTH: usize = 3;

#[derive(Clone, Copy, Debug)]
pub struct Quanta {
    /// Quanta in a segment's mean power.
    pub scale: f32,
    /// So many halvings add their two sums; later ones take the average.
    pub block_depth: usize,
}

impl Quanta {
    pub fn new(folds: &Folds) -> Self {
        let block_depth = if folds.levels > BLOCK_DEPTH { BLOCK_DEPTH } else { 0 };
        let highest = |level| folds.thresholds.iter().skip(level).step_by(folds.levels).copied().fold(1.0, f32::max);
        let scale = (f32::from(GREATEST_QUANTUM) / highest(0)).min(f32::from(GREATEST_BAR) / highest(block_depth));
        Self { scale, block_depth }
    }

    /// `power` is over the segment's mean.
    #[inline(always)]
    pub fn round_up(self, power: f32) -> u16 {
        // Adding 2²³ leaves the nearest whole number in the low bits, which vectorises where
        // a saturating cast does not.
        let (above, most) = (power * self.scale + 0.5, f32::from(GREATEST_QUANTUM));
        (if above < most { above } else { most } + 8_388_608.0).to_bits() as u16
    }

    /// The value at which a fold of `terms` first-fold terms may reach `score`.
    pub fn bar(self, score: f32, terms: usize, level: usize, threshold: f32) -> u16 {
        let terms = (terms << level) as f32;
        let bar = ((terms + score * (threshold - terms)) * self.scale) as u32 >> level.saturating_sub(self.block_depth);
        bar.min(if level == 0 { GREATEST_QUANTUM } else { GREATEST_BAR }.into()) as u16
    }
}
