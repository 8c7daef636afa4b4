//! The straight lines that are summed at one width.
//!
//! A *cell* is the mean of `width` channels. Cells lie half a width apart, and lines a width apart in how far
//! they sweep from the first row to the last, so no tone lies more than a quarter of a width off at either end.

use super::image::Line;

#[derive(Debug)]
pub struct Paths {
    pub width: usize,
    pub rows: usize,
    /// The most cells that a path lies from its middle.
    pub reach: usize,
    /// [path][row]: its cell, counted from `reach` below its middle.
    offsets: Vec<usize>,
}

impl Paths {
    /// Those that sweep up to so many channels, either way.
    pub fn new(width: usize, rows: usize, sweep: f64) -> Self {
        let (most, step) = (Self::count_for(width, sweep) as i64 / 2, width.div_ceil(2) as f64);
        let offset = |nth: i64, row: usize| {
            let share = row as f64 / (rows - 1).max(1) as f64 - 0.5;
            ((nth * width as i64) as f64 * share / step + 0.5).floor() as i64
        };
        let reach = offset(most, rows - 1).abs() + 1;
        let offsets = (-most..=most).flat_map(|nth| (0..rows).map(move |row| (reach + offset(nth, row)) as usize));
        Self { width, rows, reach: reach as usize, offsets: offsets.collect() }
    }

    pub fn count_for(width: usize, sweep: f64) -> usize {
        2 * (sweep / width as f64).ceil() as usize + 1
    }

    /// The channels from one cell to the next.
    pub fn step(&self) -> usize {
        self.width.div_ceil(2)
    }

    pub fn each(&self) -> impl ExactSizeIterator<Item = &[usize]> {
        self.offsets.chunks(self.rows)
    }

    /// The line of a path whose middle is at a cell.
    pub fn line(&self, path: usize, cell: usize) -> Line {
        let middle = (cell * self.step()) as f64 + (self.width - 1) as f64 / 2.0;
        let sweep = (path as f64 - (self.each().len() / 2) as f64) * self.width as f64;
        Line { ends: [middle - sweep / 2.0, middle + sweep / 2.0], width: self.width }
    }
}
