//! An image at one width, in whole numbers, and the greatest sums along its paths.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u16x16};

use super::image::Line;
use super::noise::{Noise, OUTLYING};
use super::paths::Change;
use super::{Image, Paths};
use crate::dsp::statistics::{at_least, at_most, nearest};

/// The paths whose middles lie in so many cells compete as one.
pub const ZONE: usize = 16;

/// Cells that are summed side by side, in registers.
const RUN: usize = 8 * ZONE;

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

/// What a sum gains as its path moves between a cell and the next: down in the earlier rows, and up in the later.
struct Slopes {
    values: Vec<u16>,
    /// For each path, those that make it from the one before.
    places: Vec<Vec<usize>>,
}

impl<'a> Cells<'a> {
    /// `image` holds the cells' means. One path through noise passes with probability exp(−`rarity`).
    pub fn new(image: &Image, paths: &'a Paths, rarity: f64) -> Self {
        let (rows, count, means) = (paths.rows, image.channels, &image.values[..]);
        let noise = Noise::of(means);
        let path_noise = noise_along_time(means, count, noise);
        let needed = path_noise.exceeded(rarity);
        let cap = noise.exceeded(OUTLYING).max(noise.mean + 1.5 * (needed - noise.mean));
        let range = ((noise.mean - 6.0 * noise.deviation()).max(0.0), cap);

        let pitch = count.next_multiple_of(RUN) + 2 * paths.reach;
        let mut cells = Self { paths, noise, path_noise, range, threshold: 0, count, values: Vec::new(), pitch };
        cells.threshold = ((needed - range.0) * cells.scale()).ceil() as u16;
        let (low, gain) = (range.0 as f32, (cells.scale() / rows as f64) as f32);
        cells.values = vec![cells.plain(); rows * pitch];
        dispatch!(Level::new(), _ => for (out, own) in cells.values.chunks_mut(pitch).zip(means.chunks(count)) {
            let whole = |mean: f32| nearest((at_most(at_least(mean, low), cap as f32) - low) * gain) as u16;
            out[paths.reach..].iter_mut().zip(own).for_each(|(out, &mean)| *out = whole(mean));
        });
        cells
    }

    /// From a mean power along a path to its sum, which just fits 16 bits.
    fn scale(&self) -> f64 {
        (usize::from(u16::MAX) / self.paths.rows * self.paths.rows) as f64 / (self.range.1 - self.range.0)
    }

    fn plain(&self) -> u16 {
        ((self.noise.mean - self.range.0) * self.scale() / self.paths.rows as f64) as u16
    }

    pub fn rarity(&self, sum: u16) -> f64 {
        self.path_noise.rarity(self.range.0 + f64::from(sum) / self.scale())
    }

    /// Shows `visit` each path's sums, with its middle at each cell of some zones. A path differs from the one
    /// before in about a quarter of its rows, so only those are added, as `slopes` if there are any.
    #[inline(always)]
    fn sum_paths<S: Simd, const ZONES: usize>(
        &self,
        simd: S,
        first: usize,
        slopes: Option<&Slopes>,
        mut visit: impl FnMut(&[u16x16<S>; ZONES]),
    ) {
        let place = |row: usize, offset: usize| first + row * self.pitch + offset;
        let mut sums = [u16x16::splat(simd, 0); ZONES];
        for (row, &offset) in self.paths.first.iter().enumerate() {
            add(simd, &mut sums, &self.values[place(row, offset)..], |sum, own| sum + own);
        }
        for (path, changes) in self.paths.changes.iter().enumerate() {
            if let Some(Slopes { values, places }) = slopes {
                for &place in &places[path] {
                    add(simd, &mut sums, &values[first + place..], |sum, own| sum + own);
                }
            } else {
                for &Change { row, from, to } in changes {
                    add(simd, &mut sums, &self.values[place(row, from)..], |sum, own| sum - own);
                    add(simd, &mut sums, &self.values[place(row, to)..], |sum, own| sum + own);
                }
            }
            visit(&sums);
        }
    }

    fn slopes(&self) -> Slopes {
        let mut values = Vec::with_capacity(self.values.len());
        for (row, own) in self.values.chunks(self.pitch).enumerate() {
            let (from, to) = if 2 * row < self.paths.rows { (&own[1..], own) } else { (own, &own[1..]) };
            values.extend(from.iter().zip(to).map(|(&from, to)| to.wrapping_sub(from)));
            values.push(0);
        }
        let place = |change: &Change| change.row * self.pitch + change.from.min(change.to);
        Slopes { values, places: self.paths.changes.iter().map(|own| own.iter().map(place).collect()).collect() }
    }

    /// The greatest sum of each zone.
    pub fn tops(&self) -> Vec<u16> {
        dispatch!(Level::new(), simd => self.tops_with(simd))
    }

    #[inline(always)]
    fn tops_with<S: Simd>(&self, simd: S) -> Vec<u16> {
        let (mut all, slopes) = (Vec::new(), self.slopes());
        for first in (0..self.count).step_by(RUN) {
            let mut tops = [u16x16::splat(simd, 0); RUN / ZONE];
            self.sum_paths::<S, { RUN / ZONE }>(
                simd,
                first,
                Some(&slopes),
                #[inline(always)]
                |sums| {
                    tops.iter_mut().zip(sums).for_each(|(top, &sum)| *top = sum.max(*top));
                },
            );
            all.extend(tops.iter().map(|top| top.as_slice().iter().copied().fold(0, u16::max)));
        }
        all
    }

    /// A zone's greatest sum, and its line. The earliest wins a tie.
    pub fn best(&self, zone: usize) -> (u16, Line) {
        let (mut best, mut path) = ((0, 0, 0), 0);
        dispatch!(Level::new(), simd => self.sum_paths(simd, zone * ZONE, None, #[inline(always)] |[sums]: &[_; 1]| {
            let top = sums.as_slice().iter().copied().fold(0, u16::max);
            if top > best.0 {
                best = (top, path, sums.as_slice().iter().position(|&sum| sum == top).unwrap_or_default());
            }
            path += 1;
        }));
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

#[inline(always)]
fn add<S: Simd, const ZONES: usize>(
    simd: S,
    sums: &mut [u16x16<S>; ZONES],
    values: &[u16],
    join: impl Fn(u16x16<S>, u16x16<S>) -> u16x16<S>,
) {
    for (sum, own) in sums.iter_mut().zip(values[..ZONES * ZONE].as_chunks().0) {
        *sum = join(*sum, u16x16::load_array_ref(simd, own));
    }
}

/// What is left of the band's shape, and spectra that overlap, make sums scatter more than their rows tell.
fn noise_along_time(means: &[f32], count: usize, noise: Noise) -> Noise {
    let (mut steady, rows) = (vec![0.0; count], (means.len() / count) as f64);
    for row in means.chunks(count) {
        steady.iter_mut().zip(row).for_each(|(sum, mean)| *sum += mean);
    }
    let (expected, seen) = (noise.averaged(rows), Noise::roughly(&steady));
    if SURELY_WIDER * seen.shape < expected.shape { Noise { shape: seen.shape, ..expected } } else { expected }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slopes_give_the_same_sums_as_values() {
        let mut random = fastrand::Rng::with_seed(1);
        for (rows, width) in [(1, 1), (2, 1), (7, 1), (16, 1), (16, 2), (9, 8), (33, 4)] {
            let image = Image { values: Vec::from_iter((0..rows * 300).map(|_| 1.0 + random.f32())), channels: 300 };
            let paths = Paths::new(width, rows, 70.0);
            let cells = Cells::new(&image, &paths, 20.0);
            assert!(
                cells.tops().into_iter().enumerate().all(|(zone, top)| top == cells.best(zone).0),
                "{rows} {width}"
            );
        }
    }
}
