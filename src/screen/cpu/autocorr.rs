//! The cosine transform of a spectrum's powers, through a complex transform of half the length.
//! `kernels/transform/autocorr.cl` describes the method.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x8};
use num_complex::Complex32;

use super::fft::{COLUMNS, Cell, LongFft, SHORTEST, Vector, WIDTH, place_of_bin, root};
use super::lanes::{Peak, at_least, level};
use crate::science::autocorr::scores;
use crate::science::spectra::Transform;

pub enum CosineTransform {
    /// Too short for [`LongFft`], and so cheap that the exact transform will do.
    Short(Transform),
    Long(Box<Long>),
}

/// The even and odd parts of delay d turn by d / 4N and 5d / 4N: once for d's row, once for its column.
pub struct Long {
    fft: LongFft,
    row_turns: Vec<[Cell; 2]>,
    /// By position in a row.
    column_turns: Vec<[Complex32; 2]>,
}

impl CosineTransform {
    pub fn new(len: usize) -> Self {
        if len / 2 < SHORTEST {
            return Self::Short(Transform::new(len));
        }
        let fft = LongFft::new(len / 2);
        let of_rows = |first: usize| [1, 5].map(|times| Cell::from_fn(|lane| root(times * (first + lane), 4 * len)));
        let of_column = |&column: &u32| [1, 5].map(|times| root(times * column as usize * fft.rows(), 4 * len));
        let (row_turns, column_turns) =
            ((0..fft.rows()).step_by(WIDTH).map(of_rows).collect(), fft.positions().iter().map(of_column).collect());
        Self::Long(Box::new(Long { fft, row_turns, column_turns }))
    }

    /// The peak of the transform's squares, on any scale.
    pub fn peak(&self, powers: &[f32], cells: &mut Vec<Cell>) -> Peak {
        match self {
            Self::Short(transform) => {
                let place = |bin| if powers.len() < SHORTEST { bin } else { place_of_bin(bin, powers.len() / COLUMNS) };
                let in_order: Vec<f64> = (0..powers.len()).map(|bin| powers[place(bin)].into()).collect();
                Peak::of(&scores(&in_order, transform).into_iter().map(|square| square as f32).collect::<Vec<_>>())
            }
            Self::Long(long) => {
                let cells = at_least(cells, long.fft.scratch_len());
                dispatch!(level(), simd => long.transform(simd, powers, cells));
                dispatch!(level(), simd => long.untangle(simd, cells))
            }
        }
    }
}

impl Long {
    #[inline(always)]
    fn transform<S: Simd>(&self, simd: S, powers: &[f32], scratch: &mut [Cell]) {
        self.fft.transform(
            simd,
            scratch,
            |_| &[],
            #[inline(always)]
            |column, line| {
                let (rising, falling) = line.split_at_mut(line.len() / 2);
                for (j, cell) in rising.iter_mut().enumerate() {
                    cell.store(every_fourth(simd, powers, 4 * (column + j * COLUMNS), false));
                }
                for (j, cell) in falling.iter_mut().rev().enumerate() {
                    let odd = every_fourth(simd, powers, 4 * ((j + 1) * COLUMNS - WIDTH - column), true);
                    cell.store(Vector { re: odd.im.reverse(), im: odd.re.reverse() });
                }
            },
            |_, _| {},
        );
    }

    /// Output (row r, column c) has its mirror at (rows − r, 255 − c), and so at the mirrored
    /// position. Row 0 is the exception: its mirror is (0, 256 − c).
    #[inline(always)]
    fn untangle<S: Simd>(&self, simd: S, scratch: &[Cell]) -> Peak {
        let (groups, positions) = (self.row_turns.len(), self.fft.positions());
        let first_group = self.fft.row_group(scratch, 0);
        let next_column =
            |position: usize| first_group[positions[(positions[position] as usize + 1) % COLUMNS] as usize];
        let beyond_last: [Cell; COLUMNS] = std::array::from_fn(next_column);

        let (mut sums, mut tops, mut first_square) = (f32x8::splat(simd, 0.0), f32x8::splat(simd, 0.0), 0.0);
        for (group, row_turns) in self.row_turns.iter().enumerate() {
            let (even_turn, odd_turn) = (row_turns[0].load(simd), row_turns[1].load(simd));
            let upper = if group == 0 { &beyond_last } else { self.fft.row_group(scratch, groups - group) };
            let mirrors = self.fft.row_group(scratch, groups - 1 - group).iter().zip(upper).rev();
            let owns = self.fft.row_group(scratch, group).iter().zip(&self.column_turns);
            for (position, ((own, turns), (lower, upper))) in owns.zip(mirrors).enumerate() {
                let (own, lower, upper) = (own.load(simd), lower.load(simd), upper.load(simd));
                let (re, im) = (lower.re.slide::<1>(upper.re).reverse(), lower.im.slide::<1>(upper.im).reverse());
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
                (sums, tops) = (sums + square, tops.max(square));
            }
        }
        Peak { sum: first_square + sums.reduce_sum(), greatest: tops.reduce_max() }
    }
}

/// Of the 32 bins from `first` on, numbers 0, 4, 8… and 2, 6, 10…; or if `odd`, each one further on.
#[inline(always)]
fn every_fourth<S: Simd>(simd: S, powers: &[f32], first: usize, odd: bool) -> Vector<S> {
    let mut eights = [f32x8::splat(simd, 0.0); 4];
    for (i, eight) in eights.iter_mut().enumerate() {
        *eight = f32x8::load_array_ref(
            simd,
            &powers.as_chunks().0[place_of_bin(first + i * WIDTH, powers.len() / COLUMNS) / WIDTH],
        );
    }
    let (front, back) = (eights[0].deinterleave(eights[1]), eights[2].deinterleave(eights[3]));
    let (re, im) = if odd { front.1.deinterleave(back.1) } else { front.0.deinterleave(back.0) };
    Vector { re, im }
}
