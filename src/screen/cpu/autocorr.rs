//! The cosine transform of a spectrum's powers, through a complex transform of half the length.
//! `kernels/transform/autocorr.cl` describes the method, and `envelopes.cl` its sine sums.

use fearless_simd::prelude::*;
use num_complex::Complex32;

use super::fft::{COLUMNS, LongFft, Order, root};
use super::lanes::Peak;
use super::vector::Vector;
use crate::science::autocorr::scores;
use crate::science::spectra::Transform;

pub enum CosineTransform<S: Simd> {
    /// Too short for [`LongFft`], and so cheap that the exact transform will do.
    Short(Transform),
    Long(Box<Long<S>>),
}

/// The even and odd parts of delay d turn by d / 4N and 5d / 4N: once for d's row, once for its column.
pub struct Long<S: Simd> {
    fft: LongFft<S>,
    row_turns: Vec<[Vector<S>; 2]>,
    /// By position in a row.
    column_turns: Vec<[Complex32; 2]>,
}

/// Which sums of the powers are wanted.
#[derive(Clone, Copy)]
pub struct Sums<'a> {
    pub powers: &'a [f32],
    pub order: Order,
    /// It is taken off each.
    pub mean: f32,
    pub are_sines: bool,
}

impl<S: Simd> CosineTransform<S> {
    pub fn new(simd: S, len: usize) -> Self {
        let Some(fft) = LongFft::new(simd, len / 2) else { return Self::Short(Transform::new(len)) };
        let of_rows = |first| [1, 5].map(|times| Vector::from_fn(simd, |lane| root(times * (first + lane), 4 * len)));
        let of_column = |&column: &u32| [1, 5].map(|times| root(times * column as usize * fft.rows(), 4 * len));
        let row_turns = (0..fft.rows()).step_by(Vector::<S>::WIDTH).map(of_rows).collect();
        Self::Long(Box::new(Long { row_turns, column_turns: fft.positions().iter().map(of_column).collect(), fft }))
    }

    /// The peak of the transform's squares, on any scale.
    pub fn peak(&self, powers: &[f32], order: Option<Order>, scratch: &mut Vec<Vector<S>>) -> Peak {
        match (self, order) {
            (Self::Long(long), Some(order)) => long.peak(Sums { powers, order, mean: 0.0, are_sines: false }, scratch),
            (Self::Short(transform), _) => {
                let power = |bin| powers[order.map_or(bin, |order| order.place_of(bin))].into();
                let in_order: Vec<f64> = (0..powers.len()).map(power).collect();
                Peak::of(&scores(&in_order, transform).into_iter().map(|square| square as f32).collect::<Vec<_>>())
            }
            (Self::Long(_), None) => unreachable!("a spectrum is long if its half is"),
        }
    }
}

impl<S: Simd> Long<S> {
    fn peak(&self, sums: Sums, scratch: &mut Vec<Vector<S>>) -> Peak {
        let zero = S::f32s::splat(self.fft.simd, 0.0);
        let (mut total, mut tops, mut first_square) = (zero, zero, 0.0);
        self.each_sum(
            sums,
            scratch,
            #[inline(always)]
            |at, twice, _| {
                let mut square = twice * twice;
                if at == 0 {
                    // Delay 0 outweighs all the rest, whose low bits it would push out of the sum.
                    (first_square, square) = (square[0], square.shift_elements_left::<1>(0.0));
                }
                (total, tops) = (total + square, tops.max(square));
            },
        );
        Peak { sum: first_square + total.reduce_sum(), greatest: tops.reduce_max() }
    }

    /// Shows `take` twice the sum of each delay d, in vectors that it counts, with a turn of d / 4N.
    #[inline(always)]
    pub fn each_sum(&self, sums: Sums, scratch: &mut Vec<Vector<S>>, take: impl FnMut(usize, S::f32s, Vector<S>)) {
        self.transform(sums, scratch);
        self.fft.simd.vectorize(
            #[inline(always)]
            || self.untangle(sums.are_sines, scratch, take),
        );
    }

    #[inline(never)]
    fn transform(&self, sums: Sums, scratch: &mut Vec<Vector<S>>) {
        let (simd, sign) = (self.fft.simd, if sums.are_sines { -1.0 } else { 1.0 });
        simd.vectorize(
            #[inline(always)]
            || {
                self.fft.transform(
                    scratch,
                    |_| &[],
                    #[inline(always)]
                    |column, line| {
                        let (rising, falling) = line.split_at_mut(line.len() / 2);
                        for (j, own) in rising.iter_mut().enumerate() {
                            *own = every_fourth(simd, sums, 4 * (column + j * COLUMNS), false);
                        }
                        for (j, own) in falling.iter_mut().rev().enumerate() {
                            let odd =
                                every_fourth(simd, sums, 4 * ((j + 1) * COLUMNS - Vector::<S>::WIDTH - column), true);
                            *own = Vector { re: odd.im.reverse() * sign, im: odd.re.reverse() * sign };
                        }
                    },
                    |_, _| {},
                );
            },
        );
    }

    /// Output (row r, column c) has its mirror at (rows − r, 255 − c), and so at the mirrored
    /// position. Row 0 is the exception: its mirror is (0, 256 − c).
    #[inline(always)]
    fn untangle(&self, are_sines: bool, scratch: &[Vector<S>], mut take: impl FnMut(usize, S::f32s, Vector<S>)) {
        let (simd, groups, positions) = (self.fft.simd, self.row_turns.len(), self.fft.positions());
        let first_group = self.fft.row_group(scratch, 0);
        let next_column =
            |position: usize| first_group[positions[(positions[position] as usize + 1) % COLUMNS] as usize];
        let beyond_last: [_; COLUMNS] = std::array::from_fn(next_column);
        let back = Vector::splat(simd, if are_sines { -Complex32::I } else { Complex32::ONE });

        for (group, row_turns) in self.row_turns.iter().enumerate() {
            let (even_turn, odd_turn) = (row_turns[0] * back, row_turns[1] * back);
            let upper = if group == 0 { &beyond_last } else { self.fft.row_group(scratch, groups - group) };
            let mirrors = self.fft.row_group(scratch, groups - 1 - group).iter().zip(upper).rev();
            let owns = self.fft.row_group(scratch, group).iter().zip(&self.column_turns);
            for (position, ((own, turns), (lower, upper))) in owns.zip(mirrors).enumerate() {
                let (re, im) = (lower.re.slide::<1>(upper.re).reverse(), lower.im.slide::<1>(upper.im).reverse());
                // Both conjugated, as `dot` wants them.
                let even = Vector { re: own.re + re, im: im - own.im };
                let odd = Vector { re: own.im + im, im: own.re - re };
                let twice = even.dot(even_turn * Vector::splat(simd, turns[0]))
                    + odd.dot(odd_turn * Vector::splat(simd, turns[1]));
                take(group * COLUMNS + position, twice, row_turns[0] * Vector::splat(simd, turns[0]));
            }
        }
    }
}

/// Of four vectors of bins from `first` on, numbers 0, 4, 8… and 2, 6, 10…; or if `odd`, each one further on.
#[inline(always)]
fn every_fourth<S: Simd>(simd: S, sums: Sums, first: usize, odd: bool) -> Vector<S> {
    let (mut four, width) = ([S::f32s::splat(simd, 0.0); 4], Vector::<S>::WIDTH);
    for (i, own) in four.iter_mut().enumerate() {
        *own = S::f32s::from_slice(simd, &sums.powers[sums.order.place_of(first + i * width)..][..width]);
    }
    let (front, back) = (four[0].deinterleave(four[1]), four[2].deinterleave(four[3]));
    let (re, im) = if odd { front.1.deinterleave(back.1) } else { front.0.deinterleave(back.0) };
    Vector { re: re - sums.mean, im: im - sums.mean }
}
