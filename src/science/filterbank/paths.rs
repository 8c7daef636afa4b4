//! The straight lines along which a filterbank's powers are summed, at one width of the ladder.
//!
//! A *cell* is the mean of `width` channels. Cells lie half a width apart, and lines a width apart in how far
//! they sweep from the first row to the last, so no tone lies more than a quarter of a width off at either end.

use super::image::DriftLine;

/// The number of SIMD lanes. Each sums its own part of the band.
pub const LANES: usize = 16;

/// Each path is stored as its differences from the one before, which is how the sums are updated.
#[derive(Debug)]
pub struct Paths {
    pub width: usize,
    pub rows: usize,
    /// The cells that are needed on each side of a row, which is more than any path lies from its middle. Twice this
    /// fills whole vectors.
    pub margin: usize,
    /// The first path's cell in each row, counted from `margin` below its middle.
    pub first_path: Vec<usize>,
    /// For each path, how it differs from the one before.
    pub changes: Vec<Vec<PathChange>>,
}

/// In one row, a path has moved from a cell to its neighbour.
#[derive(Debug)]
pub struct PathChange {
    pub row: usize,
    pub from: usize,
    pub to: usize,
}

impl Paths {
    /// The paths that sweep up to `sweep_channels` from the first row to the last, upwards or downwards.
    pub fn new(width: usize, rows: usize, sweep_channels: f64) -> Self {
        // A path's slope is the number of widths that it sweeps.
        let steepest = (sweep_channels / width as f64).ceil() as i64;
        let step_channels = width.div_ceil(2) as f64;
        let cells_from_middle = |slope: i64, row: usize| {
            let share = row as f64 / (rows - 1).max(1) as f64 - 0.5;
            ((slope * width as i64) as f64 * share / step_channels + 0.5).floor() as i64
        };
        let margin = (cells_from_middle(steepest, rows - 1).unsigned_abs() as usize + 1).next_multiple_of(LANES / 2);
        // The first path has no path before it, so it is compared with itself.
        let cell = |slope: i64, row: usize| (margin as i64 + cells_from_middle(slope.max(-steepest), row)) as usize;
        let changes_for = |slope: i64| {
            let in_each_row = (0..rows).map(|row| PathChange { row, from: cell(slope - 1, row), to: cell(slope, row) });
            in_each_row.filter(|change| change.from != change.to).collect()
        };
        let first_path = (0..rows).map(|row| cell(-steepest, row)).collect();
        Self { width, rows, margin, first_path, changes: (-steepest..=steepest).map(changes_for).collect() }
    }

    pub fn count(&self) -> usize {
        self.changes.len()
    }

    /// The memory that summing takes for the margins, where the parts of neighbouring lanes overlap.
    pub fn margin_bytes(&self) -> usize {
        self.rows * 2 * self.margin * size_of::<[u16; LANES]>()
    }

    /// The number of channels from one cell to the next.
    pub fn step(&self) -> usize {
        self.width.div_ceil(2)
    }

    /// The channel at the middle of a cell.
    pub fn middle_of(&self, cell: usize) -> f64 {
        self.channel_of(cell as f64)
    }

    /// The same for a place between cells.
    pub fn channel_of(&self, cell: f64) -> f64 {
        cell * self.step() as f64 + (self.width - 1) as f64 / 2.0
    }

    /// The line of a path whose middle is at a cell.
    pub fn line(&self, path: usize, cell: usize) -> DriftLine {
        let middle = self.middle_of(cell);
        let sweep = (path as f64 - (self.count() / 2) as f64) * self.width as f64;
        DriftLine {
            ends: [middle - sweep / 2.0, middle + sweep / 2.0],
            width: self.width,
            first_row: 0,
            row_count: self.rows,
        }
    }
}
