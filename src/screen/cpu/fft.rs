//! A transform for long spectra, with exp(+2πi·nk/N), that fuses with what comes before and after.
//!
//! As on a device, N points are seen as rows of [`COLUMNS`]: first the columns are transformed, then
//! the rows, one in each SIMD lane. A line fits the first-level cache, or nearly.

use fearless_simd::prelude::*;
use num_complex::Complex32;

use super::lanes::prefetch;
use super::lines::{Lines, last_stage, root};
use super::vector::{Vector, transpose};

pub const COLUMNS: usize = 256;

/// The spare vector after each row keeps the rows in different sets of the cache.
const PITCH: usize = COLUMNS + 1;

/// The order in which a long spectrum's bins come: [group of rows][column][lane].
#[derive(Clone, Copy)]
pub struct Order {
    rows: usize,
    width: usize,
}

impl Order {
    #[inline(always)]
    pub fn place_of(self, bin: usize) -> usize {
        let (row, column) = (bin & (self.rows - 1), bin >> self.rows.trailing_zeros());
        (row & !(self.width - 1)) * COLUMNS + column * self.width + (row & (self.width - 1))
    }

    #[inline(always)]
    pub fn bin_at(self, place: usize) -> usize {
        let Self { rows, width } = self;
        place / width / COLUMNS * width + place % width + place / width % COLUMNS * rows
    }
}

pub struct LongFft<S: Simd> {
    pub simd: S,
    columns: Lines,
    rows: Lines,
    /// Between the passes, row k of column c turns by k · c / N. The column's transform ends with fours of
    /// rows. So that is the product of three turns: [four] for the lane, [group][four] for the group of
    /// columns, and [group][place in the four].
    lane_turns: Vec<Vector<S>>,
    group_turns: Vec<Complex32>,
    quarter_turns: Vec<[Vector<S>; 4]>,
}

impl<S: Simd> LongFft<S> {
    const WIDTH: usize = Vector::<S>::WIDTH;

    /// `len` is a power of two. None if it is too short.
    pub fn new(simd: S, len: usize) -> Option<Self> {
        let rows = Some(len / COLUMNS).filter(|&rows| rows >= Self::WIDTH)?;
        let (columns, groups) = (Lines::new(rows), (0..COLUMNS).step_by(Self::WIDTH));
        let row_at = |position: usize| columns.positions[position] as usize;
        let of_row = |row: usize, column: usize| Vector::from_fn(simd, |lane| root(row * (column + lane), len));
        let fours = (0..rows).step_by(4).map(row_at);
        let of_group = |column: usize| fours.clone().map(move |row| root(row * column, len));
        Some(Self {
            simd,
            lane_turns: fours.clone().map(|row| of_row(row, 0)).collect(),
            group_turns: groups.clone().flat_map(of_group).collect(),
            quarter_turns: groups.map(|column| [0, 1, 2, 3].map(|place| of_row(row_at(place), column))).collect(),
            columns,
            rows: Lines::new(COLUMNS),
        })
    }

    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.columns.positions.len()
    }

    #[inline(always)]
    pub fn order(&self) -> Order {
        Order { rows: self.rows(), width: Self::WIDTH }
    }

    /// Where a row holds the output of column k, which is also the column that is held at position k.
    #[inline(always)]
    pub fn positions(&self) -> &[u32] {
        &self.rows.positions
    }

    /// The outputs that [`Self::second_pass`] kept: output `group · width + lane + k · rows` is at the position of k.
    #[inline(always)]
    pub fn row_group<'a>(&self, scratch: &'a [Vector<S>], group: usize) -> &'a [Vector<S>] {
        &scratch[self.rows() + group * PITCH..][..COLUMNS]
    }

    /// One of those.
    #[inline(always)]
    pub fn output(&self, scratch: &[Vector<S>], bin: usize) -> Complex32 {
        let (row, column) = (bin & (self.rows() - 1), bin >> self.rows().trailing_zeros());
        self.row_group(scratch, row / Self::WIDTH)[self.positions()[column] as usize].lane(row % Self::WIDTH)
    }

    /// The outputs whose numbers are the negatives of those at a position.
    ///
    /// Output (row r, column c) has its mirror at (rows − r, 255 − c), and so at the mirrored position.
    /// Row 0 is the exception: its mirror is (0, 256 − c).
    #[inline(always)]
    pub fn mirrors(&self, scratch: &[Vector<S>], group: usize, position: usize) -> Vector<S> {
        let (groups, mirrored) = (self.rows() / Self::WIDTH, COLUMNS - 1 - position);
        let next_column = || self.positions()[(self.positions()[mirrored] as usize + 1) % COLUMNS] as usize;
        let (above, at) = if group == 0 { (0, next_column()) } else { (groups - group, mirrored) };
        let (lower, upper) =
            (self.row_group(scratch, groups - 1 - group)[mirrored], self.row_group(scratch, above)[at]);
        Vector { re: lower.re.slide::<1>(upper.re), im: lower.im.slide::<1>(upper.im) }.reversed()
    }

    /// Transforms the group of columns from `column` on. `fill` gets a line, whose vector j must take the inputs
    /// from `column + j · COLUMNS` on, divided by `turn`. Meanwhile a line's worth is fetched from `ahead`.
    #[inline(always)]
    pub fn first_pass(
        &self,
        scratch: &mut Vec<Vector<S>>,
        column: usize,
        turn: Vector<S>,
        ahead: Option<&Vector<S>>,
        fill: impl FnOnce(&mut [Vector<S>]),
    ) {
        let (simd, width, rows, group) = (self.simd, Self::WIDTH, self.rows(), column / Self::WIDTH);
        let len = rows + rows / width * PITCH;
        if scratch.len() < len {
            scratch.resize(len, turn);
        }
        let (line, between) = scratch[..len].split_at_mut(rows);
        fill(line);
        self.columns.start(simd, line);

        let [a, b, c, d] = self.quarter_turns[group];
        let quarters = [a * turn, b * turn, c * turn, d * turn];
        let turns = self.lane_turns.iter().zip(&self.group_turns[group * rows / 4..]);
        for (nth, (four, (&lane_turn, &group_turn))) in line.as_chunks_mut().0.iter_mut().zip(turns).enumerate() {
            if let Some(ahead) = ahead {
                prefetch(std::ptr::from_ref(ahead).wrapping_add(4 * nth), 4);
            }
            let (out, turn) = (last_stage(*four), lane_turn * Vector::splat(simd, group_turn));
            for place in 0..4 {
                four[place] = out[place] * (turn * quarters[place]);
            }
        }
        // Neighbouring rows lie evenly over the line, with the bits of their lanes reversed.
        for (row, &first) in between.chunks_exact_mut(PITCH).zip(self.columns.positions.iter().step_by(width)) {
            prefetch(row.as_ptr().wrapping_add(column + width), width);
            transpose(simd, &line[first as usize..], rows / width, &mut row[column..]);
        }
    }

    /// The second pass over all the rows, whose outputs are kept.
    #[inline(never)]
    pub fn finish(&self, scratch: &mut [Vector<S>]) {
        self.simd.vectorize(
            #[inline(always)]
            || {
                for group in 0..self.rows() / Self::WIDTH {
                    self.second_pass::<true>(scratch, group, |_, _| {});
                }
            },
        );
    }

    /// Transforms a group of rows, and shows `take` each four outputs with their first position. They are
    /// also kept if it is to `KEEP` them.
    #[inline(always)]
    pub fn second_pass<const KEEP: bool>(
        &self,
        scratch: &mut [Vector<S>],
        group: usize,
        mut take: impl FnMut(usize, [Vector<S>; 4]),
    ) {
        let row = &mut scratch[self.rows() + group * PITCH..][..COLUMNS];
        self.rows.start(self.simd, row);
        for (nth, four) in row.as_chunks_mut().0.iter_mut().enumerate() {
            let out = last_stage(*four);
            if KEEP {
                *four = out;
            }
            take(4 * nth, out);
        }
    }
}

#[cfg(test)]
mod tests {
    use num_complex::Complex64;

    use super::*;
    use crate::science::spectra::{Transform, narrow};
    use crate::screen::cpu::lanes::all_levels;

    fn assert_exact<S: Simd>(simd: S, input: &[Complex32], exact: &[Complex64]) {
        let (fft, mut scratch) = (LongFft::new(simd, input.len()).unwrap(), Vec::new());
        let (width, one) = (Vector::<S>::WIDTH, Vector::splat(simd, Complex32::ONE));
        for column in (0..COLUMNS).step_by(width) {
            let input = |j: usize| Vector::from_fn(simd, |lane| input[column + lane + j * COLUMNS]);
            fft.first_pass(&mut scratch, column, one, None, |line| {
                (0..).zip(line).for_each(|(j, own)| *own = input(j))
            });
        }
        fft.finish(&mut scratch);
        let amplitude = (input.len() as f32 / 6.0).sqrt();
        assert!(
            (0..).zip(exact).all(|(bin, &own)| (fft.output(&scratch, bin) - narrow(own)).norm() < 2e-6 * amplitude)
        );
    }

    #[test]
    fn matches_the_exact_transform_at_every_length_and_width() {
        let mut random = fastrand::Rng::with_seed(4);
        for len in (12..=18).map(|power| 1 << power) {
            let input: Vec<_> = (0..len).map(|_| Complex32::new(random.f32() - 0.5, random.f32() - 0.5)).collect();
            let mut exact: Vec<_> = input.iter().map(|x| Complex64::new(x.re.into(), x.im.into())).collect();
            Transform::new(len).apply(&mut exact);
            all_levels().for_each(|level| fearless_simd::dispatch!(level, simd => assert_exact(simd, &input, &exact)));
        }
    }
}
