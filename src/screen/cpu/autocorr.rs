//! The cosine transform of a spectrum's powers, through a complex transform of half the length.
//! `kernels/transform/autocorr.cl` describes the method.

use fearless_simd::prelude::*;
use num_complex::Complex32;

use super::fft::{COLUMNS, LongFft, Order};
use super::lanes::Peak;
use super::lines::root;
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
            (Self::Long(long), Some(order)) => long.peak(powers, order, scratch),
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
    fn peak(&self, powers: &[f32], order: Order, scratch: &mut Vec<Vector<S>>) -> Peak {
        self.fft.simd.vectorize(
            #[inline(always)]
            || {
                self.first_pass(powers, order, scratch);
                self.fft.finish(scratch);
                self.untangle(scratch)
            },
        )
    }

    #[inline(always)]
    fn first_pass(&self, powers: &[f32], order: Order, scratch: &mut Vec<Vector<S>>) {
        let (simd, width) = (self.fft.simd, Vector::<S>::WIDTH);
        for column in (0..COLUMNS).step_by(width) {
            self.fft.first_pass(
                scratch,
                column,
                Vector::splat(simd, Complex32::ONE),
                None,
                #[inline(always)]
                |line| {
                    let (rising, falling) = line.split_at_mut(line.len() / 2);
                    for (j, own) in rising.iter_mut().enumerate() {
                        *own = every_fourth(simd, powers, order, 4 * (column + j * COLUMNS), false);
                    }
                    for (j, own) in falling.iter_mut().rev().enumerate() {
                        let odd = every_fourth(simd, powers, order, 4 * ((j + 1) * COLUMNS - width - column), true);
                        *own = Vector { re: odd.im, im: odd.re }.reversed();
                    }
                },
            );
        }
    }

    #[inline(always)]
    fn untangle(&self, scratch: &[Vector<S>]) -> Peak {
        let (simd, zero) = (self.fft.simd, S::f32s::splat(self.fft.simd, 0.0));
        let (mut total, mut tops, mut first_square) = (zero, zero, 0.0);
        for (group, &[even_turn, odd_turn]) in self.row_turns.iter().enumerate() {
            for (position, (own, turns)) in
                self.fft.row_group(scratch, group).iter().zip(&self.column_turns).enumerate()
            {
                let Vector { re, im } = self.fft.mirrors(scratch, group, position);
                // Both conjugated, as `dot` wants them.
                let even = Vector { re: own.re + re, im: im - own.im };
                let odd = Vector { re: own.im + im, im: own.re - re };
                let twice = even.dot(even_turn * Vector::splat(simd, turns[0]))
                    + odd.dot(odd_turn * Vector::splat(simd, turns[1]));
                let mut square = twice * twice;
                if group + position == 0 {
                    // Delay 0 outweighs all the rest, whose low bits it would push out of the sum.
                    (first_square, square) = (square[0], square.shift_elements_left::<1>(0.0));
                }
                (total, tops) = (total + square, tops.max(square));
            }
        }
        Peak { sum: first_square + total.reduce_sum(), greatest: tops.reduce_max() }
    }
}

/// Of four vectors of bins from `first` on, numbers 0, 4, 8… and 2, 6, 10…; or if `odd`, each one further on.
#[inline(always)]
fn every_fourth<S: Simd>(simd: S, powers: &[f32], order: Order, first: usize, odd: bool) -> Vector<S> {
    let (mut four, width) = ([S::f32s::splat(simd, 0.0); 4], Vector::<S>::WIDTH);
    for (i, own) in four.iter_mut().enumerate() {
        *own = S::f32s::from_slice(simd, &powers[order.place_of(first + i * width)..][..width]);
    }
    let (front, back) = (four[0].deinterleave(four[1]), four[2].deinterleave(four[3]));
    let (re, im) = if odd { front.1.deinterleave(back.1) } else { front.0.deinterleave(back.0) };
    Vector { re, im }
}
