//! An image at one width, in whole numbers, and the greatest sums along its paths.

use fearless_simd::{Level, dispatch};

use super::image::Line;
use super::noise::{Noise, OUTLYING};
use super::{Image, Paths};

/// So many rows of full cells fit 16 bits.
const FULL: u16 = 4095;
const ROWS_AT_ONCE: usize = 16;

/// The paths whose middles lie in so many cells compete as one.
pub const ZONE: usize = 16;

/// Cells that are summed side by side, and that share a turn in the cache.
const RUN: usize = 4 * ZONE;
const TURN: usize = 8 * RUN;

/// Sums along time scatter this much more than their rows explain before that is believed.
const SURELY_WIDER: f64 = 1.25;

pub struct Cells<'a> {
    pub paths: &'a Paths,
    /// Of one cell, and of the mean along a path.
    pub noise: Noise,
    pub path_noise: Noise,
    /// The powers for which a cell is 0 and full. The cap keeps one bright cell from making a tone.
    pub range: (f64, f64),
    /// The least sum that is a tone.
    pub threshold: u16,
    count: usize,
    /// [row][position], with plain noise beyond the image.
    values: Vec<u16>,
    pitch: usize,
}

impl<'a> Cells<'a> {
    /// One path through noise passes with probability exp(−`rarity`).
    pub fn new(image: &Image, paths: &'a Paths, rarity: f64) -> Self {
        let (width, rows) = (paths.width, paths.rows);
        let count = (image.channels - width) / paths.step() + 1;
        let mut means = Vec::with_capacity(rows * count);
        for row in image.each_row() {
            match width {
                1 => means.extend_from_slice(row),
                _ => means
                    .extend(row.windows(width).step_by(paths.step()).map(|own| own.iter().sum::<f32>() / width as f32)),
            }
        }
        let noise = Noise::of(&means);
        let path_noise = noise_along_time(&means, count, noise);
        let needed = path_noise.exceeded(rarity);
        let cap = noise.exceeded(OUTLYING).max(noise.mean + 1.5 * (needed - noise.mean));
        let range = ((noise.mean - 6.0 * noise.deviation()).max(0.0), cap);

        let pitch = count.next_multiple_of(RUN) + 2 * paths.reach;
        let mut cells = Self { paths, noise, path_noise, range, threshold: 0, count, values: Vec::new(), pitch };
        cells.threshold = ((needed - range.0) * cells.scale()).ceil() as u16;
        let (low, gain) = (range.0 as f32, f32::from(FULL) / (range.1 - range.0) as f32);
        cells.values = vec![cells.plain(); rows * pitch];
        for (out, own) in cells.values.chunks_mut(pitch).zip(means.chunks(count)) {
            let whole = |mean: f32| ((mean - low) * gain + 0.5).min(FULL.into()) as u16;
            out[paths.reach..].iter_mut().zip(own).for_each(|(out, &mean)| *out = whole(mean));
        }
        cells
    }

    /// The bits that are dropped from each sum of [`ROWS_AT_ONCE`], so that all of those fit.
    fn shift(&self) -> u32 {
        self.paths.rows.div_ceil(ROWS_AT_ONCE).next_power_of_two().ilog2()
    }

    /// From a mean power along a path to its sum.
    fn scale(&self) -> f64 {
        f64::from(FULL) / (self.range.1 - self.range.0) * self.paths.rows as f64 / f64::from(1 << self.shift())
    }

    fn plain(&self) -> u16 {
        (f64::from(FULL) * (self.noise.mean - self.range.0) / (self.range.1 - self.range.0)) as u16
    }

    pub fn rarity(&self, sum: u16) -> f64 {
        self.path_noise.rarity(self.range.0 + f64::from(sum) / self.scale())
    }

    /// Along one path, with its middle at each of some cells.
    #[inline(always)]
    fn sums<const LEN: usize>(&self, offsets: &[usize], first: usize, shift: u32) -> [u16; LEN] {
        let (mut sums, mut start) = ([0; LEN], first);
        for offsets in offsets.chunks(ROWS_AT_ONCE) {
            let mut own = [(1u16 << shift) >> 1; LEN];
            for offset in offsets {
                own.iter_mut().zip(&self.values[start + offset..][..LEN]).for_each(|(sum, cell)| *sum += cell);
                start += self.pitch;
            }
            sums.iter_mut().zip(own).for_each(|(sum, own)| *sum += own >> shift);
        }
        sums
    }

    /// The greatest sum of each zone.
    pub fn tops(&self) -> Vec<u16> {
        let (mut tops, shift) = (vec![0; self.count.next_multiple_of(RUN)], self.shift());
        dispatch!(Level::new(), _ => {
            for (turn, tops) in tops.chunks_mut(TURN).enumerate() {
                for offsets in self.paths.each() {
                    for (run, tops) in tops.as_chunks_mut::<RUN>().0.iter_mut().enumerate() {
                        let sums = self.sums::<RUN>(offsets, turn * TURN + run * RUN, shift);
                        tops.iter_mut().zip(sums).for_each(|(top, sum)| *top = sum.max(*top));
                    }
                }
            }
        });
        tops.chunks(ZONE).map(|zone| zone.iter().copied().fold(0, u16::max)).collect()
    }

    /// A zone's greatest sum, and its line.
    pub fn best(&self, zone: usize) -> (u16, Line) {
        let mut best = (0, 0, 0);
        for (path, offsets) in self.paths.each().enumerate() {
            let sums = self.sums::<ZONE>(offsets, zone * ZONE, self.shift());
            let top = sums.into_iter().fold(0, u16::max);
            if top > best.0 {
                best = (top, path, sums.iter().position(|&sum| sum == top).unwrap_or_default());
            }
        }
        (best.0, self.paths.line(best.1, zone * ZONE + best.2))
    }

    /// Lowers every cell that a line touches to plain noise. No sum rises by this.
    pub fn blank(&mut self, line: Line) {
        let (plain, Paths { width, rows, reach, .. }, step) = (self.plain(), self.paths, self.paths.step() as i64);
        for (row, values) in self.values.chunks_mut(self.pitch).enumerate() {
            let channels = line.channels(row, *rows);
            let cell = |channel: i64| ((channel + step - 1).div_euclid(step).max(0) as usize).min(self.count);
            let touched = cell(channels.start + 1 - *width as i64)..cell(channels.end);
            values[*reach..][touched].iter_mut().for_each(|value| *value = plain.min(*value));
        }
    }
}

/// What is left of the band's shape, and spectra that overlap, make sums scatter more than their rows tell.
fn noise_along_time(means: &[f32], count: usize, noise: Noise) -> Noise {
    let (mut steady, rows) = (vec![0.0; count], (means.len() / count) as f32);
    for row in means.chunks(count) {
        steady.iter_mut().zip(row).for_each(|(sum, mean)| *sum += mean / rows);
    }
    let (expected, seen) = (noise.averaged(rows.into()), Noise::roughly(&steady));
    if SURELY_WIDER * seen.shape < expected.shape { Noise { shape: seen.shape, ..expected } } else { expected }
}
