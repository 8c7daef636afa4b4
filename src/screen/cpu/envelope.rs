//! Measures the envelope of a spectrum's autocorrelation for the coarse pass, as `kernels/transform/envelopes.cl` does.
//!
//! A delay's sum has two parts: one that wraps round the spectrum's end, and a straight one that does not. A shift of
//! the bins only turns each part, so their sizes add up to the *envelope*, which bounds the sum at any shift.
//!
//! The coarse pass has the powers at two shifts, half a bin apart. They are taken as the real and the imaginary parts
//! of one sequence. Its transform gives the even delays, and the same half a bin higher gives the odd ones. An output
//! and its mirror then part into the sums of the two shifts, whose sum and difference are the delay's two parts.

use fearless_simd::prelude::*;
use num_complex::Complex32;

use super::fft::{COLUMNS, LongFft};
use super::line_fft::root_of_unity;
use super::simd::prefetch;
use super::vector::Vector;

/// What is measured of a spectrum's autocorrelation, on the scale of a `CoarsePeak`.
pub struct EnvelopeMeasures {
    /// The greatest envelope of any delay.
    pub greatest: f32,
    /// The variance of the sums, over that of white noise.
    pub spread: f32,
}

/// The twiddle factors for the envelopes at one FFT length.
pub struct Envelope<S: Simd> {
    /// To move the outputs by half a bin, an input is multiplied by this factor for its group of columns.
    column_shifts: Vec<Vector<S>>,
    /// It is also multiplied by this one for its row.
    row_shifts: Vec<Complex32>,
    /// At delay d the second shift's sum turns by d / 4N, less a quarter. This is the factor for the output's
    /// group of rows, with even delays and with odd ones.
    row_twiddles: Vec<[Vector<S>; 2]>,
    /// The other factor of that turn, for every fourth position.
    column_twiddles: Vec<Complex32>,
}

impl<S: Simd> Envelope<S> {
    pub fn new(fft: &LongFft<S>) -> Self {
        let simd = fft.simd;
        let rows = fft.rows();
        let len = rows * COLUMNS;
        let width = Vector::<S>::WIDTH;
        let of_columns = |first| Vector::from_fn(simd, |lane| root_of_unity(first + lane, 2 * len));
        let of_rows =
            |first| [0, 1].map(|odd| Vector::from_fn(simd, |lane| root_of_unity(2 * (first + lane) + odd, 4 * len)));
        let of_column = |&column: &u32| root_of_unity(column as usize, 2 * COLUMNS) * -Complex32::I;
        Self {
            column_shifts: (0..COLUMNS).step_by(width).map(of_columns).collect(),
            row_shifts: (0..rows).map(|row| root_of_unity(row, 2 * rows)).collect(),
            row_twiddles: (0..rows).step_by(width).map(of_rows).collect(),
            column_twiddles: fft.positions().iter().step_by(4).map(of_column).collect(),
        }
    }

    /// `powers` has one shift after the other, each in the order of `fft`, and `mean` is their mean. The spectrum
    /// starts at `first_cell` and wraps round. The powers between that cell and cell 0 are overwritten.
    pub fn measure(
        &self,
        fft: &LongFft<S>,
        powers: &mut [f32],
        first_cell: isize,
        mean: f32,
        scratch: &mut Vec<Vector<S>>,
    ) -> EnvelopeMeasures {
        let fft_len = powers.len() / 2;
        let len = fft_len as f32;
        let mut greatest = 0.0;
        let mut squares = 0.0;
        for is_odd in [false, true] {
            if is_odd {
                // A cell that moves from one end of the spectrum to the other changes its sign at odd delays.
                for cell in
                    (first_cell.min(0)..first_cell.max(0)).map(|cell| cell.rem_euclid(2 * fft_len as isize) as usize)
                {
                    let power = &mut powers[cell % 2 * fft_len + fft.order().index_of(cell / 2)];
                    *power = 2.0 * mean - *power;
                }
            }
            let (top, sum) = fft.simd.vectorize(
                #[inline(always)]
                || {
                    self.first_pass(fft, powers, mean, is_odd, scratch);
                    self.untangle(fft, scratch, is_odd)
                },
            );
            greatest = top.max(greatest);
            squares += sum;
        }
        EnvelopeMeasures { greatest: greatest / (4.0 * len.sqrt()), spread: squares / (8.0 * len * len) }
    }

    /// Transforms the columns for the even delays or the odd ones. Each input is a power over the mean, less 1.
    #[inline(always)]
    fn first_pass(&self, fft: &LongFft<S>, powers: &[f32], mean: f32, is_odd: bool, scratch: &mut Vec<Vector<S>>) {
        let simd = fft.simd;
        let order = fft.order();
        let width = Vector::<S>::WIDTH;
        let gain = 1.0 / mean;
        let (unshifted, shifted) = powers.split_at(powers.len() / 2);
        for (column, &shift) in (0..).step_by(width).zip(&self.column_shifts) {
            fft.first_pass(
                scratch,
                column,
                if is_odd { shift } else { Vector::splat(simd, Complex32::ONE) },
                None,
                #[inline(always)]
                |line| {
                    for (j, (out, &shift)) in line.iter_mut().zip(&self.row_shifts).enumerate() {
                        let index = order.index_of(column + j * COLUMNS);
                        let re = &unshifted[index..][..width];
                        let im = &shifted[index..][..width];
                        prefetch(re.as_ptr().wrapping_add(COLUMNS * width), 1);
                        prefetch(im.as_ptr().wrapping_add(COLUMNS * width), 1);
                        let re = S::f32s::from_slice(simd, re);
                        let im = S::f32s::from_slice(simd, im);
                        let input = Vector { re: re.mul_sub(gain, 1.0), im: im.mul_sub(gain, 1.0) };
                        *out = if is_odd { input * Vector::splat(simd, shift) } else { input };
                    }
                },
            );
        }
    }

    /// Transforms the rows, and returns the greatest envelope and the sum of the squares, before scaling. The delays that
    /// are sought lie in the first quarter of the outputs, at every fourth position.
    #[inline(always)]
    fn untangle(&self, fft: &LongFft<S>, scratch: &mut [Vector<S>], is_odd: bool) -> (f32, f32) {
        let mut squares = S::f32s::splat(fft.simd, 0.0);
        let mut maxima = S::f32s::splat(fft.simd, 0.0);
        let groups = self.row_twiddles.len();
        let mut is_finished = vec![false; groups];
        // The groups are taken from both ends in turn, so that their mirrors are still in the cache.
        for group in (0..groups).flat_map(|group| [group, groups - 1 - group]).take(groups) {
            let opposite_group = groups - 1 - group;
            for needed in [group, opposite_group, (opposite_group + 1) % groups] {
                if !std::mem::replace(&mut is_finished[needed], true) {
                    fft.finish_group(scratch, needed);
                }
            }
            let outputs = fft.row_group(scratch, group);
            let row_twiddles = &self.row_twiddles[group];
            for (position, &column_twiddle) in (0..COLUMNS).step_by(4).zip(&self.column_twiddles) {
                let Vector { re, im } = if is_odd {
                    fft.row_group(scratch, opposite_group)[COLUMNS - 1 - position].reversed()
                } else {
                    fft.mirrors(scratch, group, position)
                };
                let output = outputs[position];
                let mirror = Vector { re, im: -im };
                let twiddle = row_twiddles[usize::from(is_odd)] * Vector::splat(fft.simd, column_twiddle);
                let unshifted = output + mirror;
                let shifted = (output - mirror) * twiddle;
                let straight = unshifted + shifted;
                let wrapped = unshifted - shifted;
                let straight_power = straight.dot(straight);
                let wrapped_power = wrapped.dot(wrapped);
                squares += straight_power + wrapped_power;
                maxima = maxima.max(straight_power.sqrt() + wrapped_power.sqrt());
            }
        }
        (maxima.reduce_max(), squares.reduce_sum())
    }
}
