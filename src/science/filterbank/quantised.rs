//! A filterbank's image for lines of one width, quantised to 16 bits so that SIMD can sum it along paths. The widths 1, 2,
//! 4 and so on are the *ladder*, and a *zone* is the paths that start in 16 neighbouring cells.
//!
//! A *cell* is the mean of `width` channels in one row. The cells are scaled so that the sum along a whole path just
//! fits 16 bits, and capped so that one bright cell does not lift every path through it. Such cells are listed apart.
//! A dead cell counts as the noise's mean.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u16x16};

use super::image::DriftLine;
use super::noise::{Noise, OUTLIER_MINUS_LN_P};
use super::paths::{LANES, PathChange};
use super::zone_maxima::{ZONE, zone_maxima};
use super::{Image, Paths};
use crate::science::statistics::{at_least, at_most, greatest_of, nearest};
use crate::science::tracking::{CellRows, RATIO_ENTRIES, RatioTable, TRACKED_ZONE, TrackModel, Tracker};

/// The measured variance of sums along time is believed once it is this many times what their rows explain.
const LEAST_EXCESS_VARIANCE: f64 = 1.25;

/// One cell must be this much rarer than a path, in −ln p, since the tail of real noise is never quite as modelled.
const BRIGHT_CELL_PENALTY: f64 = 5.0;

/// A cell is assumed to hold a tone if noise is so high with a probability under exp(−this).
const CROSSED_MINUS_LN_P: f64 = 7.0;

/// A clone shares the cells until one of the two is blanked.
#[derive(Clone)]
pub struct QuantisedImage {
    pub paths: Arc<Paths>,
    /// The noise of one cell.
    pub noise: Noise,
    /// The noise of the mean along a path.
    pub path_noise: Noise,
    /// The power for which a cell is 0.
    floor: f64,
    /// The power for which a cell is full.
    pub cap: f64,
    /// The least sum that is a tone.
    pub threshold: u16,
    /// The least power of one cell that is a tone by itself, and the cells that have it.
    pub bright_power: f64,
    pub bright_cells: Vec<DriftLine>,
    /// The number of cells in a row of the image.
    cell_count: usize,
    /// [row][position], with the mean of the noise beyond the image.
    pub values: Arc<Vec<u16>>,
    /// The number of positions in a row of `values`.
    pub pitch: usize,
}

impl QuantisedImage {
    /// `image` holds the cells' means. One path through noise passes with probability exp(−`minus_ln_p`).
    /// `channel_noise` is that of cells that are one channel wide. It is `None` at that width.
    pub fn new(image: &Image, paths: &Arc<Paths>, channel_noise: Option<Noise>, minus_ln_p: f64) -> Self {
        let cell_count = image.channels;
        let mut noise = Noise::of(&image.values);
        // Cells that are partly dead scatter less than the rest, but no mean is steadier than its channels allow.
        if let Some(channel_noise) = channel_noise {
            noise.shape = noise.shape.min(channel_noise.shape * paths.width as f64);
        }
        let path_noise = noise_along_time(&image.values, cell_count, noise);
        let needed = path_noise.exceeded(minus_ln_p);
        // The cap must leave room above what a tone needs, or a path with one row of mere noise could not pass.
        let cap = noise.exceeded(OUTLIER_MINUS_LN_P).max(noise.mean + 1.5 * (needed - noise.mean));
        let floor = (noise.mean - 6.0 * noise.deviation()).max(0.0);
        let pitch = cell_count.next_multiple_of(LANES * ZONE) + 2 * paths.margin;

        let cells_per_path = (paths.rows as f64 / paths.count() as f64).max(1.0);
        let bright_power = noise.exceeded(minus_ln_p + cells_per_path.ln() + BRIGHT_CELL_PENALTY);
        let bright_cells = cells_above(image, paths, bright_power as f32);

        let values = Arc::default();
        let mut quantised = Self {
            paths: Arc::clone(paths),
            noise,
            path_noise,
            floor,
            cap,
            threshold: 0,
            bright_power,
            bright_cells,
            cell_count,
            values,
            pitch,
        };
        quantised.threshold = ((needed - floor) * quantised.scale()).ceil() as u16;
        quantised.values = quantised.quantise(&image.values).into();
        quantised
    }

    fn quantise(&self, means: &[f32]) -> Vec<u16> {
        let floor = self.floor as f32;
        let cap = self.cap as f32;
        let noise_mean = self.noise.mean as f32;
        let gain = (self.scale() / self.paths.rows as f64) as f32;
        let mut values = Vec::with_capacity(self.paths.rows * self.pitch);
        dispatch!(Level::new(), _ => for row in means.chunks(self.cell_count) {
            let start = values.len();
            values.resize(start + self.pitch, self.noise_cell());
            quantise_row(row, &mut values[start + self.paths.margin..], floor..cap, gain, noise_mean);
        });
        values
    }

    /// The factor from a mean power along a path to its sum.
    fn scale(&self) -> f64 {
        let fullest_sum = usize::from(u16::MAX) / self.paths.rows * self.paths.rows;
        fullest_sum as f64 / (self.cap - self.floor)
    }

    /// The value of a cell that holds the mean of the noise.
    fn noise_cell(&self) -> u16 {
        ((self.noise.mean - self.floor) * self.scale() / self.paths.rows as f64) as u16
    }

    /// −ln of the probability that one path through noise reaches a sum.
    pub fn minus_ln_p(&self, sum: u16) -> f64 {
        self.path_noise.minus_ln_p(self.floor + f64::from(sum) / self.scale())
    }

    /// The cells as the tracker takes them.
    pub fn tracked_rows(&self) -> CellRows<'_> {
        let full_cell = u16::MAX / self.paths.rows as u16;
        let dropped_bits = (full_cell.ilog2() + 1).saturating_sub(RATIO_ENTRIES.ilog2());
        let zones = self.cell_count.div_ceil(TRACKED_ZONE);
        CellRows { values: &self.values[self.paths.margin..], pitch: self.pitch, zones, dropped_bits }
    }

    /// The tracker for these cells, if they have the rows for one. One zone of noise passes with probability
    /// exp(−`least_minus_ln_p`), once it has been [tempered](Self::temper).
    pub fn tracker(&self, least_minus_ln_p: f64) -> Option<Tracker> {
        let rows = self.paths.rows;
        let model = TrackModel::for_rows(rows)?;
        let CellRows { dropped_bits, .. } = self.tracked_rows();
        let unit = rows as f64 / self.scale() / self.noise.mean;
        // What makes sums along time scatter more must not make tracks either.
        let shape = self.noise.shape.min(self.path_noise.shape / rows as f64);
        let lowest = self.floor / self.noise.mean - unit / 2.0;
        let ratios =
            RatioTable::new(shape, rows, lowest, unit * f64::from(1 << dropped_bits), self.cap / self.noise.mean);
        Some(Tracker::new(model, rows, ratios, least_minus_ln_p))
    }

    /// Lowers a tracker's ratios if these cells have a heavier tail than their model. No score rises by this.
    pub fn temper(&self, tracker: &mut Tracker) {
        let rows = self.values.chunks(self.pitch).map(|row| &row[self.paths.margin..][..self.cell_count]);
        tracker.ratios.limit_mean(rows, self.tracked_rows().dropped_bits);
    }

    /// The greatest sum of each zone.
    pub fn zone_maxima(&self) -> Vec<u16> {
        zone_maxima(&self.values, &self.paths)
    }

    /// A zone's path with the greatest sum. The earliest wins a tie.
    pub fn best_path(&self, zone: usize) -> SummedLine {
        dispatch!(Level::new(), simd => self.best_path_with(simd, zone * ZONE))
    }

    #[inline(always)]
    fn best_path_with<S: Simd>(&self, simd: S, first_cell: usize) -> SummedLine {
        let cells = |row: usize, offset: usize| &self.values[first_cell + row * self.pitch + offset..][..ZONE];
        let mut sums = u16x16::splat(simd, 0);
        for (row, &offset) in self.paths.first_path.iter().enumerate() {
            sums += u16x16::from_slice(simd, cells(row, offset));
        }
        let mut best_sum = 0;
        let mut best_path = 0;
        let mut best_cell = 0;
        for (path, changes) in self.paths.changes.iter().enumerate() {
            for &PathChange { row, from, to } in changes {
                sums += u16x16::from_slice(simd, cells(row, to)) - u16x16::from_slice(simd, cells(row, from));
            }
            let greatest = sums.as_slice().iter().copied().fold(0, u16::max);
            if greatest > best_sum {
                best_sum = greatest;
                best_path = path;
                best_cell = sums.as_slice().iter().position(|&sum| sum == greatest).unwrap_or_default();
            }
        }
        SummedLine { sum: best_sum, line: self.paths.line(best_path, first_cell + best_cell) }
    }

    /// Lowers every cell that a line touches to the mean of the noise. No sum rises by this.
    pub fn blank(&mut self, line: DriftLine) {
        let noise_cell = self.noise_cell();
        let Paths { width, margin, .. } = *self.paths;
        let step = self.paths.step() as i64;
        let first_cell_from =
            |channel: i64| ((channel + step - 1).div_euclid(step).max(0) as usize).min(self.cell_count);
        let all_values = Arc::make_mut(&mut self.values);
        for row in line.rows() {
            let values = &mut all_values[row * self.pitch..];
            let channels = line.channels(row);
            let touched = first_cell_from(channels.start + 1 - width as i64)..first_cell_from(channels.end);
            values[margin..][touched].iter_mut().for_each(|value| *value = noise_cell.min(*value));
        }
    }
}

/// The line of a path, and the sum of its cells.
#[derive(Clone, Copy, PartialEq)]
pub struct SummedLine {
    pub sum: u16,
    pub line: DriftLine,
}

/// This takes its figures by value, which lets the loop compile to SIMD.
#[inline(always)]
fn quantise_row(means: &[f32], cells: &mut [u16], limits: Range<f32>, gain: f32, noise_mean: f32) {
    for (cell, &mean) in cells.iter_mut().zip(means) {
        let live = if mean.is_nan() { noise_mean } else { mean };
        *cell = nearest((at_most(at_least(live, limits.start), limits.end) - limits.start) * gain) as u16;
    }
}

/// Each cell with more than some power and no brighter neighbour, as a line of one row.
fn cells_above(image: &Image, paths: &Paths, power: f32) -> Vec<DriftLine> {
    const CELLS_AT_ONCE: usize = 256;
    let is_peak = |index: usize| {
        let neighbours = [index.wrapping_sub(1), index + 1].map(|neighbour| image.values.get(neighbour));
        !neighbours.into_iter().flatten().any(|&neighbour| neighbour > image.values[index])
    };
    let mut lines = Vec::new();
    dispatch!(Level::new(), _ => for (chunk_index, chunk) in image.values.chunks(CELLS_AT_ONCE).enumerate() {
        if greatest_of(chunk, |mean| mean) > power {
            for (index, _) in (chunk_index * CELLS_AT_ONCE..).zip(chunk).filter(|&(index, &mean)| mean > power && is_peak(index)) {
                let ends = [paths.middle_of(index % image.channels); 2];
                lines.push(DriftLine { ends, width: paths.width, first_row: index / image.channels, row_count: 1 });
            }
        }
    });
    lines
}

/// The noise of a mean over all the rows. What is left of the bandpass, and spectra that overlap, make such means
/// scatter more than the noise of one cell implies. A dead row adds no noise.
fn noise_along_time(means: &[f32], cell_count: usize, cell_noise: Noise) -> Noise {
    let noise_mean = cell_noise.mean as f32;
    // A cell that is dead, or that a tone crosses, counts as the mean.
    let limit = cell_noise.exceeded(CROSSED_MINUS_LN_P) as f32;
    let mut column_sums = vec![0.0; cell_count];
    let mut live_rows = 0;
    for row in means.chunks(cell_count) {
        let counted = move |mean: f32| if mean <= limit { mean } else { noise_mean };
        dispatch!(Level::new(), _ => add_to_sums(&mut column_sums, row, counted));
        live_rows += usize::from(row.iter().any(|mean| !mean.is_nan()));
    }
    let rows = (means.len() / cell_count) as f64;
    // The sum has the variance of the live rows, but is divided by the number of all.
    let expected = cell_noise.averaged(rows * rows / live_rows.max(1) as f64);
    let measured = Noise::roughly(&column_sums);
    if LEAST_EXCESS_VARIANCE * measured.shape < expected.shape {
        Noise { shape: measured.shape, ..expected }
    } else {
        expected
    }
}

#[inline(always)]
fn add_to_sums(sums: &mut [f32], values: &[f32], term: impl Fn(f32) -> f32) {
    sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum += term(value));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_zones_together_give_the_same_sums_as_each_alone() {
        let mut random = fastrand::Rng::with_seed(1);
        for (rows, width) in [(1, 1), (2, 1), (7, 1), (16, 1), (16, 2), (9, 8), (33, 4)] {
            let image = Image { values: Vec::from_iter((0..rows * 300).map(|_| 1.0 + random.f32())), channels: 300 };
            let paths = Arc::new(Paths::new(width, rows, 70.0));
            let quantised = QuantisedImage::new(&image, &paths, None, 20.0);
            for (zone, greatest) in quantised.zone_maxima().into_iter().enumerate() {
                assert_eq!(greatest, quantised.best_path(zone).sum, "{rows} {width}");
            }
        }
    }
}
