//! The cosine transform of a spectrum's powers, through a complex transform of half the length.
//! `kernels/autocorr.cl` describes the method.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x8};
use num_complex::Complex32;

use super::fft::{COLUMNS, Cell, LongFft, SHORTEST, Vector, WIDTH};
use super::lanes::{Peak, level};
use super::spectra::at_least;
use crate::science::autocorr::scores;
use crate::science::spectra::{Transform, phasor};

pub enum CosineTransform {
    /// Too short for [`LongFft`], and so cheap that the exact transform will do.
    Short(Transform),
    Long(Box<Long>),
}

pub struct Long {
    fft: LongFft,
    /// What output d, and its mirror, add to delay d.
    weights: Vec<[Cell; 2]>,
}

impl CosineTransform {
    pub fn new(len: usize) -> Self {
        if len / 2 < SHORTEST {
            return Self::Short(Transform::new(len));
        }
        let weight = |delay: usize, sign: f64| {
            let phase = delay as u64 * ((1 << 62) / len as u64);
            let (even, odd) = (phasor(phase), phasor(phase.wrapping_mul(5)));
            Complex32::new((even.re + sign * odd.im) as f32, (odd.re - sign * even.im) as f32)
        };
        let weights = (0..len / 2)
            .step_by(WIDTH)
            .map(|first| [1.0, -1.0].map(|sign| Cell::from_fn(|lane| weight(first + lane, sign))));
        Self::Long(Box::new(Long { fft: LongFft::new(len / 2), weights: weights.collect() }))
    }

    /// The peak of the transform's squares, on any scale.
    pub fn peak(&self, powers: &[f32], cells: &mut Vec<Cell>, halves: &mut Vec<f32>) -> Peak {
        match self {
            Self::Short(transform) => {
                let squares = scores(&powers.iter().copied().map(f64::from).collect::<Vec<_>>(), transform);
                Peak::of(&squares.into_iter().map(|square| square as f32).collect::<Vec<_>>())
            }
            Self::Long(long) => {
                let (cells, halves) =
                    (at_least(cells, long.fft.scratch_len()), at_least(halves, powers.len() + 2 * WIDTH));
                dispatch!(level(), simd => long.peak(simd, powers, cells, halves))
            }
        }
    }
}

impl Long {
    #[inline(always)]
    fn peak<S: Simd>(&self, simd: S, powers: &[f32], scratch: &mut [Cell], halves: &mut [f32]) -> Peak {
        let len = powers.len() / 2;
        let (re, im) = halves.split_at_mut(len + WIDTH);
        self.fft.transform(
            simd,
            scratch,
            #[inline(always)]
            |column, line| {
                let (rising, falling) = line.split_at_mut(line.len() / 2);
                for (j, cell) in rising.iter_mut().enumerate() {
                    cell.store(every_fourth(simd, &powers[4 * (column + j * COLUMNS)..], false));
                }
                for (j, cell) in falling.iter_mut().rev().enumerate() {
                    let odd = every_fourth(simd, &powers[4 * ((j + 1) * COLUMNS - WIDTH - column)..], true);
                    cell.store(Vector { re: odd.im.reverse(), im: odd.re.reverse() });
                }
            },
            #[inline(always)]
            |index, value| {
                value.re.store_slice(&mut re[index..index + WIDTH]);
                value.im.store_slice(&mut im[index..index + WIDTH]);
            },
        );

        // Output 0 is its own mirror.
        (re[len], im[len]) = (re[0], im[0]);
        let (mut sums, mut tops, mut first_square) = (f32x8::splat(simd, 0.0), f32x8::splat(simd, 0.0), 0.0);
        for (delay, [own_weight, mirror_weight]) in (0..).step_by(WIDTH).zip(&self.weights) {
            let (own, mirror) = (delay..delay + WIDTH, len + 1 - WIDTH - delay..len + 1 - delay);
            let own = Vector { re: f32x8::from_slice(simd, &re[own.clone()]), im: f32x8::from_slice(simd, &im[own]) };
            let mirror = Vector {
                re: f32x8::from_slice(simd, &re[mirror.clone()]).reverse(),
                im: f32x8::from_slice(simd, &im[mirror]).reverse(),
            };
            let twice = own.dot(own_weight.load(simd)) + mirror.dot(mirror_weight.load(simd));
            let mut square = twice * twice;
            if delay == 0 {
                // It outweighs all the rest, whose low bits it would push out of the sum.
                (first_square, square) = (square[0], square.shift_elements_left::<1>(0.0));
            }
            (sums, tops) = (sums + square, tops.max(square));
        }
        Peak { sum: first_square + sums.reduce_sum(), greatest: tops.reduce_max() }
    }
}

/// Of 32 values, those at 0, 4, 8… and at 2, 6, 10…; or if `odd`, each one further on.
#[inline(always)]
fn every_fourth<S: Simd>(simd: S, values: &[f32], odd: bool) -> Vector<S> {
    let [a, b, c, d] = &values.as_chunks::<WIDTH>().0[..4] else { unreachable!() };
    let front = f32x8::load_array_ref(simd, a).deinterleave(f32x8::load_array_ref(simd, b));
    let back = f32x8::load_array_ref(simd, c).deinterleave(f32x8::load_array_ref(simd, d));
    let (re, im) = if odd { front.1.deinterleave(back.1) } else { front.0.deinterleave(back.0) };
    Vector { re, im }
}
