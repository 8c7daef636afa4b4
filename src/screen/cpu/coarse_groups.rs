//! Divides the rates of a coarse pass into groups that share a transform, and works out each member's weights.
//!
//! A group has five evenly spaced *members*, as in [`crate::screen::rate_groups`], and the middle one is transformed. The
//! taps reach only so far, so at a wide spacing only every other member is a coarse rate.

use num_complex::Complex32;

use crate::screen::coarse_pass::{CELLS_BESIDE, CoarsePass, POINTS_IN_CELL, share_at};
use crate::screen::rate_groups::{GROUP_RATES, GroupTaps, MIDDLE_MEMBER, REACH_CELLS, WIDEST_SPACING};

/// The points within a lead are made from the middle rate's cells up to this far to each side.
pub const CELLS_AROUND_LEAD: usize = CELLS_BESIDE + REACH_CELLS;

/// For each cell near a lead, from the lowest, its weights in the points within the lead.
pub type PointWeights = [CellWeights; 2 * CELLS_AROUND_LEAD + 1];

#[derive(Clone, Copy, Default)]
pub struct CellWeights {
    pub re: [f32; POINTS_IN_CELL],
    pub im: [f32; POINTS_IN_CELL],
}

/// For each member, the index of its rate among the pass's chirps. The middle member always has one.
pub type CoarseGroup = [Option<usize>; GROUP_RATES];

/// What all the groups of a coarse pass share.
pub struct Grouping {
    /// The number of members from one coarse rate to the next.
    members_per_rate: usize,
    pub taps: GroupTaps,
    /// The weights for each member.
    pub point_weights: [PointWeights; GROUP_RATES],
}

impl Grouping {
    pub fn new(coarse_pass: &CoarsePass) -> Self {
        let members_per_rate = (coarse_pass.spacing / WIDEST_SPACING).ceil() as usize;
        let taps = GroupTaps::fitted(coarse_pass.spacing / members_per_rate as f64);
        Self { members_per_rate, point_weights: std::array::from_fn(|member| point_weights(&taps, member)), taps }
    }

    /// Puts every rate of the pass into one group.
    pub fn groups(&self, coarse_pass: &CoarsePass) -> Vec<CoarseGroup> {
        let rates = &coarse_pass.rates;
        let mut rising = Vec::from_iter(0..rates.len());
        rising.sort_by_key(|&index| rates[index]);
        let most_rates = 1 + 2 * (MIDDLE_MEMBER / self.members_per_rate);
        let neighbours = rising.chunk_by(|&lower, &upper| rates[lower] + 1 == rates[upper]);
        let arrange = |indices: &[usize]| {
            let mut group = [None; GROUP_RATES];
            let first_member = MIDDLE_MEMBER - indices.len() / 2 * self.members_per_rate;
            for (member, &index) in (first_member..).step_by(self.members_per_rate).zip(indices) {
                group[member] = Some(index);
            }
            group
        };
        neighbours.flat_map(|indices| indices.chunks(most_rates)).map(arrange).collect()
    }
}

/// Joins two steps into one: the convolution that gives a member's cells, and the interpolation between those cells.
fn point_weights(taps: &GroupTaps, member: usize) -> PointWeights {
    let mut weights = [CellWeights::default(); 2 * CELLS_AROUND_LEAD + 1];
    for point in 0..POINTS_IN_CELL {
        let offset = (point as f32 + 0.5) / POINTS_IN_CELL as f32 - 0.5;
        for cell in 0..=2 * CELLS_BESIDE {
            // A quarter turn from each cell to the next puts time 0 in the spectrum's middle.
            let share = (-Complex32::I).powu(cell as u32) * share_at(offset + CELLS_BESIDE as f32 - cell as f32);
            for (weights, tap) in weights[cell..].iter_mut().zip(taps.of_member(member)) {
                weights.re[point] += (share * tap).re;
                weights.im[point] += (share * tap).im;
            }
        }
    }
    weights
}
