//! Turns one padded spectrum into a row of 12-bit cells for each rate of a group, by the convolution of `rate_groups`.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::group_convolution::convolve;
use super::vector::Vector;
use crate::science::tones::Detector;
use crate::screen::fixed_point::round_up;
use crate::screen::rate_groups::{GROUP_RATES, GroupTaps, MIDDLE_MEMBER, middle_of};
use crate::screen::tones::{GREATEST_CELL, gain};

/// The cells that are made at a time. Their points and powers stay in the first-level cache.
const CHUNK: usize = 512;

/// The points that are held beyond a chunk, on each side. They cover the taps, and fill whole vectors.
const APRON: usize = 16;

#[repr(align(64))]
pub struct CellMaker<'a> {
    re: [f32; CHUNK + 2 * APRON],
    im: [f32; CHUNK + 2 * APRON],
    powers: [[f32; CHUNK]; GROUP_RATES],
    detector: &'a Detector,
    polarisations: usize,
    rates: Range<i64>,
}

impl<'a> CellMaker<'a> {
    pub fn new(detector: &'a Detector, polarisations: usize, rates: Range<i64>) -> Self {
        let points = [0.0; CHUNK + 2 * APRON];
        Self { re: points, im: points, powers: [[0.0; CHUNK]; GROUP_RATES], detector, polarisations, rates }
    }

    /// Fills one row of each rate. `points_at` gives a polarisation's points from some cell on, which is a multiple of the
    /// vectors' width.
    #[inline(always)]
    pub fn make_row<S: Simd>(
        &mut self,
        simd: S,
        row: usize,
        rows: &mut [&mut [u16]],
        points_at: impl Fn(usize, usize) -> Vector<S>,
    ) {
        let detector = self.detector;
        let cell_count = 2 * detector.coherence_level.fft_len as i64;
        let gain = gain(detector);
        let middle_rate = self.rates.start + middle_of(&self.rates);

        // Each rate's row starts at some point of the middle rate's spectrum, and only some of it lies within the subband.
        let mut windows: [_; GROUP_RATES] = std::array::from_fn(|_| (0, 0..0));
        for ((rate, cells), window) in self.rates.clone().zip(&mut *rows).zip(&mut windows) {
            let first_cell = detector.first_cell(rate, row);
            let [start, end] = [0, cell_count].map(|cell| (cell - first_cell).clamp(0, cells.len() as i64));
            cells[..start as usize].fill(0);
            cells[end as usize..].fill(0);
            let first_point = first_cell + 2 * (rate - middle_rate);
            *window = (first_point, first_point + start..first_point + end);
        }
        let filled = windows.iter().map(|(_, points)| points.clone()).filter(|points| !points.is_empty());
        let Some(points) = filled.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)) else { return };

        for first in (points.start & -(APRON as i64)..points.end).step_by(CHUNK) {
            let len = CHUNK.min((points.end - first) as usize).next_multiple_of(APRON);
            for polarisation in 0..self.polarisations {
                let held = self.re[..len + 2 * APRON].chunks_exact_mut(Vector::<S>::WIDTH);
                let mut point = first - APRON as i64;
                for (re, im) in held.zip(self.im.chunks_exact_mut(Vector::<S>::WIDTH)) {
                    let vector = points_at(polarisation, (point & (cell_count - 1)) as usize);
                    vector.re.store_slice(re);
                    vector.im.store_slice(im);
                    point += Vector::<S>::WIDTH as i64;
                }
                match (rows.len(), polarisation) {
                    (1, 0) => self.take_powers::<S, false, false>(simd, len),
                    (1, _) => self.take_powers::<S, false, true>(simd, len),
                    (_, 0) => self.take_powers::<S, true, false>(simd, len),
                    (_, _) => self.take_powers::<S, true, true>(simd, len),
                }
            }
            let powers = &self.powers[MIDDLE_MEMBER - middle_of(&self.rates) as usize..];
            for ((cells, (first_point, points)), powers) in rows.iter_mut().zip(&windows).zip(powers) {
                let (start, end) = (points.start.max(first), points.end.min(first + len as i64));
                if start < end {
                    let cells = &mut cells[(start - first_point) as usize..(end - first_point) as usize];
                    for (cell, power) in cells.iter_mut().zip(&powers[(start - first) as usize..]) {
                        *cell = round_up(power * gain, GREATEST_CELL);
                    }
                }
            }
        }
    }

    /// Stores the powers of the first `len` held cells, or adds them to those of the polarisation before.
    #[inline(always)]
    fn take_powers<S: Simd, const HAS_NEIGHBOURS: bool, const ADDS: bool>(&mut self, simd: S, len: usize) {
        let width = Vector::<S>::WIDTH;
        for cell in (0..CHUNK.min(len) / width).map(|index| index * width) {
            let (re, im) = (&self.re[cell..][..2 * APRON + width], &self.im[cell..][..2 * APRON + width]);
            let cells = convolve(
                &GroupTaps::OF_TONES,
                #[inline(always)]
                |distance| {
                    let first = APRON.wrapping_add_signed(distance);
                    Vector::<S>::from_slices(simd, &re[first..], &im[first..])
                },
            );
            // Without neighbours, the compiler leaves out the convolution.
            for (member, (cells, powers)) in cells.into_iter().zip(&mut self.powers).enumerate() {
                if HAS_NEIGHBOURS || member == MIDDLE_MEMBER {
                    keep_power::<S, ADDS>(simd, cells, &mut powers[cell..]);
                }
            }
        }
    }
}

#[inline(always)]
fn keep_power<S: Simd, const ADDS: bool>(simd: S, points: Vector<S>, sums: &mut [f32]) {
    let sums = &mut sums[..Vector::<S>::WIDTH];
    let power = points.dot(points);
    (if ADDS { power + S::f32s::from_slice(simd, sums) } else { power }).store_slice(sums);
}
