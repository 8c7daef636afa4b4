//! Defines what both screens share in the search for tones: their arithmetic, and the form of their answer.
//!
//! Cells are rounded up to 12 bits, and each level of the Taylor tree keeps the mean of its parts, rounded
//! up. So the last sum, times the rows in a part, is never below the exact one. The tracker's score never falls as a
//! cell rises, so the same cells give a bound on that too.

use std::ops::RangeInclusive;

use super::Profile;
use crate::science::tones::{Detector, FULL_CELL, PerMethod, ToneMethod, UNTRACKED_BITS};

/// One unit of a screen's cell is this many of the exact detector's.
pub const COARSENESS: u16 = 16;

/// A screen's cells are cut off at this value, as the exact ones are at [`FULL_CELL`].
pub const GREATEST_CELL: u16 = FULL_CELL / COARSENESS;

/// The number of low bits of a screen's cell that the tracker ignores.
pub const UNTRACKED_SCREEN_BITS: u32 = UNTRACKED_BITS - COARSENESS.ilog2();

/// The relative error that is allowed for in a cell. It covers 16-bit floats between a transform's passes.
const MARGIN: f64 = 4e-3;

/// The tracker's and the second stage's scores may be this many steps too low, from the order of a device's arithmetic.
pub const SCORE_MARGIN: u64 = 16;

/// The errors of the transforms move two last sums apart by less than one part in this many.
pub const TOPS_PER_TOLERANCE: u16 = 400;

/// A screen confirms at most this many paths of a block. If more are close to the best, it answers `u16::MAX`.
pub const MOST_CLOSE_PATHS: usize = 32;

/// The factor that turns a transform's power into a screen's cell, before that is rounded up.
pub fn gain(detector: &Detector) -> f32 {
    (detector.gain() * (1.0 + MARGIN) / f64::from(COARSENESS)) as f32
}

/// No place scores more than this, if a screen answers `top` for it.
pub fn bound(detector: &Detector, method: ToneMethod, top: u16) -> u64 {
    let tree = detector.coherence_level.tree;
    let top = u64::from(top);
    match method {
        ToneMethod::Tree => (top * sum_per_top(detector)).min(tree.rows as u64 * u64::from(FULL_CELL)),
        _ if top == u64::from(u16::MAX) => u64::MAX,
        ToneMethod::Tracker => top + SCORE_MARGIN,
        ToneMethod::SecondStage => top + (top as f64 * MARGIN) as u64 + SCORE_MARGIN,
    }
}

/// The exact sum that one unit of the tree's last sum stands for.
pub fn sum_per_top(detector: &Detector) -> u64 {
    u64::from(COARSENESS) * detector.coherence_level.tree.part_rows() as u64
}

/// The greatest value, in the exact detector's units, that a sound screen gives for a cell.
pub fn loosest_cell(cell: u16) -> u16 {
    ((f64::from(cell) * (1.0 + 2.0 * MARGIN)) as u16).saturating_add(2 * COARSENESS).min(FULL_CELL)
}

/// Which of a block's paths a screen must confirm, in the units of the tree's last sums.
pub struct BlockLimits {
    /// A block whose greatest last sum lies outside these surely has no candidate.
    pub tops: RangeInclusive<u16>,
    /// How far the tree's rounding may move two sums apart.
    pub rounding: u16,
}

impl BlockLimits {
    pub fn of(detector: &Detector) -> Self {
        let tree = detector.coherence_level.tree;
        let top_of = |sum: u64| (sum / sum_per_top(detector)).min(u16::MAX.into()) as u16;
        let least_sum = detector.second_stage.as_ref().map_or(u64::MAX, |stage| stage.least_sum);
        Self {
            tops: top_of(least_sum)..=top_of(loosest_bound(detector, detector.threshold)),
            rounding: (tree.parts() * (tree.levels as usize + 1)).min(tree.parts() + 2) as u16,
        }
    }

    /// The exact best path's last sum lies no further than this below the greatest.
    pub fn tolerance(&self, top: u16) -> u16 {
        self.rounding + top / TOPS_PER_TOLERANCE
    }
}

/// The greatest [`bound`] that a sound screen gives for an exact sum of the tree.
pub fn loosest_bound(detector: &Detector, sum: u64) -> u64 {
    let tree = detector.coherence_level.tree;
    let roundings = (tree.parts() * tree.part_rows()) as u64 * u64::from(tree.levels + 2) * u64::from(COARSENESS);
    (sum as f64 * (1.0 + 2.0 * MARGIN)) as u64 + roundings
}

/// A screen's answers for one coherence level. Each method has a list, by rate and then by place, which is empty if the
/// level does not use it.
pub type LevelTops = PerMethod<Vec<u16>>;

/// A screen's answer for one subband.
#[derive(Debug, Default)]
pub struct ToneReport {
    /// There is one for each coherence level.
    pub tops: Vec<LevelTops>,
    /// The FFT lengths that a device could not hold, and left to the CPU.
    pub left_to_cpu: Vec<usize>,
    pub profile: Profile,
}
