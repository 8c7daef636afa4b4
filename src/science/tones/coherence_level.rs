//! A *coherence level* is one spectrum length of the tone search, with its drift rates, its paths, and the layout of
//! their cells. Long spectra suit the steadiest tones, and shorter ones suit tones that wander. A cell is half a bin.
//!
//! Coarse rate k undoes a drift of 4k cells a spectrum, and serves the paths that move by 4k − 2 to
//! 4k + 2. Each of its rows starts 4k − 2 cells above the row before, so within the rows every path
//! leans one way:
//!
//! ```text
//!            position 0                                width
//!   row 0       │      ╲  start                          │
//!               │       ╲                                │
//!   middle      │ lead ├─╲─ zone 0 ─┼─ zone 1 ─┼ ... ┤   │
//!               │         ╲                              │
//!   last row    │          ╲                             │
//! ```

use std::ops::Range;

use super::ToneMethod;
use super::tree::{RADIX, Tree};
use crate::science::spectra::Chirp;
use crate::science::tracking::TrackModel;

/// The width of a zone in cells. The paths of one coarse rate whose middles lie in a zone are decided together.
pub const ZONE: usize = 16;

/// The step from one coarse rate to the next, in cells a spectrum. The drift that is left smears a tone by at most a
/// bin.
const RATE_STEP: usize = 4;

/// The nominal operations for one of the tracker's states in one row, and for the second stage in each cell.
const STATE_COST: f64 = 2.0;
const SECOND_STAGE_COST: f64 = 12.0;

#[derive(Clone, Debug, PartialEq)]
pub struct CoherenceLevel {
    /// Samples in a spectrum. As many zeros follow them, so it has twice as many cells.
    pub fft_len: usize,
    pub tree: Tree,
    /// The numbers of the coarse drift rates. Rate 0 undoes no drift.
    pub rates: Range<i64>,
    /// The slopes that are searched, as [`Tree`] indices in the parts of the last sum.
    pub indices: Range<usize>,
}

impl CoherenceLevel {
    /// `max_drift` is in turns a sample squared.
    pub fn new(fft_len: usize, samples: usize, max_drift: f64) -> Self {
        let tree = Tree::new(samples.div_ceil(fft_len));
        let steepest_cells_per_row = 2.0 * max_drift * (fft_len as f64).powi(2);
        let half_step = RATE_STEP as f64 / 2.0;
        let fastest_rate = ((steepest_cells_per_row - half_step) / RATE_STEP as f64).ceil().max(0.0) as i64;

        // The path with this index drifts at just the coarse rate.
        let central_index = RATE_STEP / 2 * tree.part_rows();
        let half_width = ((steepest_cells_per_row * tree.part_rows() as f64).ceil() as usize).clamp(1, central_index);
        Self {
            fft_len,
            tree,
            rates: -fastest_rate..fastest_rate + 1,
            indices: central_index - half_width..central_index + half_width,
        }
    }

    pub fn rate_count(&self) -> usize {
        (self.rates.end - self.rates.start) as usize
    }

    /// How many paths pass through any one cell of the middle row.
    pub fn paths_per_cell(&self) -> usize {
        self.rate_count() * self.indices.len() * self.tree.parts()
    }

    /// The zones that cover some frequencies, given in turns a sample.
    pub fn zones(&self, band: &Range<f64>) -> Range<usize> {
        let per_turn = (2 * self.fft_len) as f64 / ZONE as f64;
        (band.start * per_turn) as usize..(band.end * per_turn).ceil() as usize
    }

    /// The chirp that undoes a coarse rate, for samples that are counted from each spectrum's start.
    pub fn chirp(&self, rate: i64) -> Chirp {
        Chirp((rate as u64).wrapping_mul(1 << (64 - 2 * self.fft_len.ilog2())))
    }

    /// The cells by which a rate's drift moves a tone within one spectrum.
    pub fn sweep(rate: i64) -> i64 {
        RATE_STEP as i64 * rate
    }

    /// The cells by which each of a rate's rows starts above the one before.
    pub fn skew(rate: i64) -> i64 {
        Self::sweep(rate) - RATE_STEP as i64 / 2
    }

    /// How far the middle of the paths with some index in the parts lies from their start.
    #[inline(always)]
    pub fn to_middle(&self, index: usize) -> usize {
        (2 * index + 1) * (self.tree.rows - 1) / (4 * self.tree.part_rows())
    }

    /// How many positions of a row come before the first zone.
    pub fn lead(&self) -> usize {
        self.to_middle(self.indices.end - 1)
    }

    /// The cell at position 0 of a row, if the zones start with `first_zone`. A dechirped tone lies
    /// at its frequency at the spectrum's start.
    pub fn first_cell(&self, rate: i64, row: usize, first_zone: usize) -> i64 {
        let half_rows_from_middle = 2 * row as i64 - (self.tree.rows as i64 - 1);
        let in_middle_row = (first_zone * ZONE) as i64 - self.lead() as i64 - Self::sweep(rate) / 2;
        in_middle_row + Self::skew(rate) / 2 * half_rows_from_middle
    }

    /// The position in a row at which the tracker's cells start. They move at just the coarse rate, and lie over the zones
    /// in the middle row. The position is even, so that a device can read pairs of cells.
    pub fn tracked_position(&self, row: usize) -> usize {
        (self.lead() + 1 - self.tree.rows) / 2 * 2 + RATE_STEP / 2 * row
    }

    /// The indices at a level of the tree that the searched paths are made of.
    pub fn indices_at(&self, level: u32) -> Range<usize> {
        let shrink = RADIX.pow(self.tree.levels - level);
        self.indices.start / shrink..self.indices.end.div_ceil(shrink)
    }

    /// How many positions the paths of `zones` zones need, at a level of the tree. Level 0 is the rows.
    pub fn width(&self, level: u32, zones: usize) -> usize {
        let greatest_offset = |level| {
            let parts = if level == self.tree.levels { self.tree.parts() } else { RADIX };
            self.indices_at(level).end * (parts - 1)
        };
        self.lead() + zones * ZONE + (level..=self.tree.levels).map(greatest_offset).sum::<usize>()
    }

    /// A nominal count of operations for one subband's transforms and tree, on the scale of `Plan::cost`.
    pub fn cost(&self, polarisations: usize, has_tree: bool) -> f64 {
        let transform_per_cell = polarisations as f64 * (10.0 + 5.0 * f64::from((2 * self.fft_len).ilog2()));
        let sums = (self.tree.levels as usize * RADIX + self.tree.parts()) * self.indices.len() * usize::from(has_tree);
        let per_cell = transform_per_cell + 0.6 * sums as f64 / self.tree.part_rows() as f64;
        per_cell * self.cell_count()
    }

    /// The same for some methods.
    pub fn cost_with(&self, polarisations: usize, uses: impl Fn(ToneMethod) -> bool) -> f64 {
        let slopes =
            TrackModel::for_rows(self.tree.rows).filter(|_| uses(ToneMethod::Tracker)).map_or(0, TrackModel::slopes);
        let second_stage = if uses(ToneMethod::SecondStage) { SECOND_STAGE_COST * polarisations as f64 } else { 0.0 };
        self.cost(polarisations, uses(ToneMethod::Tree))
            + (STATE_COST * slopes as f64 + second_stage) * self.cell_count()
    }

    fn cell_count(&self) -> f64 {
        (self.rate_count() * self.tree.rows * 2 * self.fft_len) as f64
    }
}
