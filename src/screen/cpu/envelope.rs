//! The envelope of a surveyed spectrum's cosine transform, as `kernels/transform/envelopes.cl` defines it.
//!
//! The powers of the two shifts are taken as the real and the imaginary parts of one sequence. Its transform
//! gives the even delays, and the same half a bin higher gives the odd ones. An output and its mirror
//! then part into the sums of the two shifts.

use fearless_simd::prelude::*;
use num_complex::Complex32;

use super::fft::{COLUMNS, LongFft};
use super::lanes::prefetch;
use super::lines::root;
use super::vector::Vector;

pub struct Envelope<S: Simd> {
    /// Half a bin, for an input's group of columns and for its row.
    column_shifts: Vec<Vector<S>>,
    row_shifts: Vec<Complex32>,
    /// At delay d the second shift's sum turns by d / 4N, less a quarter. That is a turn for the output's group
    /// of rows, with even and with odd delays, times one for every fourth position.
    row_turns: Vec<[Vector<S>; 2]>,
    column_turns: Vec<Complex32>,
}

impl<S: Simd> Envelope<S> {
    pub fn new(fft: &LongFft<S>) -> Self {
        let (simd, rows, len, width) = (fft.simd, fft.rows(), fft.rows() * COLUMNS, Vector::<S>::WIDTH);
        let of_columns = |first| Vector::from_fn(simd, |lane| root(first + lane, 2 * len));
        let of_rows = |first| [0, 1].map(|odd| Vector::from_fn(simd, |lane| root(2 * (first + lane) + odd, 4 * len)));
        let of_column = |&column: &u32| root(column as usize, 2 * COLUMNS) * -Complex32::I;
        Self {
            column_shifts: (0..COLUMNS).step_by(width).map(of_columns).collect(),
            row_shifts: (0..rows).map(|row| root(row, 2 * rows)).collect(),
            row_turns: (0..rows).step_by(width).map(of_rows).collect(),
            column_turns: fft.positions().iter().step_by(4).map(of_column).collect(),
        }
    }

    /// The envelope and the spread. `powers` has one shift after the other.
    pub fn measure(&self, fft: &LongFft<S>, powers: &[f32], mean: f32, scratch: &mut Vec<Vector<S>>) -> (f32, f32) {
        let (len, mut greatest, mut squares) = ((powers.len() / 2) as f32, 0.0, 0.0);
        for is_odd in [false, true] {
            let (top, sum) = fft.simd.vectorize(
                #[inline(always)]
                || {
                    self.first_pass(fft, powers, mean, is_odd, scratch);
                    fft.finish(scratch);
                    self.untangle(fft, scratch, is_odd)
                },
            );
            (greatest, squares) = (top.max(greatest), squares + sum);
        }
        (greatest / (4.0 * len.sqrt()), squares / (8.0 * len * len))
    }

    #[inline(always)]
    fn first_pass(&self, fft: &LongFft<S>, powers: &[f32], mean: f32, is_odd: bool, scratch: &mut Vec<Vector<S>>) {
        let (simd, order, width, gain) = (fft.simd, fft.order(), Vector::<S>::WIDTH, 1.0 / mean);
        let (unshifted, shifted) = powers.split_at(powers.len() / 2);
        for (column, &shift) in (0..).step_by(width).zip(&self.column_shifts) {
            fft.first_pass(
                scratch,
                column,
                if is_odd { shift } else { Vector::splat(simd, Complex32::ONE) },
                None,
                #[inline(always)]
                |line| {
                    for (j, (own, &shift)) in line.iter_mut().zip(&self.row_shifts).enumerate() {
                        let place = order.place_of(column + j * COLUMNS);
                        let (re, im) = (&unshifted[place..][..width], &shifted[place..][..width]);
                        prefetch(re.as_ptr().wrapping_add(COLUMNS * width), 1);
                        prefetch(im.as_ptr().wrapping_add(COLUMNS * width), 1);
                        let (re, im) = (S::f32s::from_slice(simd, re), S::f32s::from_slice(simd, im));
                        let input = Vector { re: re.mul_sub(gain, 1.0), im: im.mul_sub(gain, 1.0) };
                        *own = if is_odd { input * Vector::splat(simd, shift) } else { input };
                    }
                },
            );
        }
    }

    /// The greatest envelope and the sum of the squares, before scaling. The delays that are sought lie in the first
    /// quarter of the outputs, at every fourth position.
    #[inline(always)]
    fn untangle(&self, fft: &LongFft<S>, scratch: &[Vector<S>], is_odd: bool) -> (f32, f32) {
        let (mut squares, mut tops) = (S::f32s::splat(fft.simd, 0.0), S::f32s::splat(fft.simd, 0.0));
        for (group, row_turns) in self.row_turns.iter().enumerate() {
            let (owns, opposite) = (fft.row_group(scratch, group), self.row_turns.len() - 1 - group);
            for (position, &column_turn) in (0..COLUMNS).step_by(4).zip(&self.column_turns) {
                let Vector { re, im } = if is_odd {
                    fft.row_group(scratch, opposite)[COLUMNS - 1 - position].reversed()
                } else {
                    fft.mirrors(scratch, group, position)
                };
                let (own, mirror) = (owns[position], Vector { re, im: -im });
                let turn = row_turns[usize::from(is_odd)] * Vector::splat(fft.simd, column_turn);
                let (unshifted, shifted) = (own + mirror, (own - mirror) * turn);
                let (straight, wrapped) = (unshifted + shifted, unshifted - shifted);
                let (straight, wrapped) = (straight.dot(straight), wrapped.dot(wrapped));
                (squares, tops) = (squares + (straight + wrapped), tops.max(straight.sqrt() + wrapped.sqrt()));
            }
        }
        (tops.reduce_max(), squares.reduce_sum())
    }
}
