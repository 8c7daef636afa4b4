//! An FFT for long spectra, with exp(+2πi·nk/N), that a caller can fuse with the work before and after it.
//!
//! It is the four-step method, as on a device. The N points are seen as rows of [`COLUMNS`]. The first pass transforms
//! the columns, and the second the rows, so that output `row + column · rows` ends in that row and column. Each pass
//! takes a *group* of neighbouring lines at once, one in each SIMD lane, which fits the first-level cache, or nearly. A
//! *quad* is the four neighbouring vectors of a line's last butterfly.
//!
//! ```text
//! scratch   [rows vectors]                   the group of columns in hand
//!           [group of rows][PITCH vectors]   between the passes, and after them
//! ```

use fearless_simd::prelude::*;
use num_complex::Complex32;

use super::line_fft::{LineFft, last_stage, root_of_unity};
use super::simd::prefetch;
use super::vector::{Vector, transpose};

/// The number of points in a row, at every length.
pub const COLUMNS: usize = 256;

/// The vectors from one group of rows to the next. The spare one keeps the groups in different sets of the cache.
const PITCH: usize = COLUMNS + 1;

/// The order in which a long spectrum's powers are stored: by group of rows, then by column, then by lane.
#[derive(Clone, Copy)]
pub struct BinOrder {
    rows: usize,
    /// The number of SIMD lanes.
    width: usize,
}

impl BinOrder {
    /// The index at which a bin is stored.
    #[inline(always)]
    pub fn index_of(self, bin: usize) -> usize {
        let row = bin & (self.rows - 1);
        let column = bin >> self.rows.trailing_zeros();
        (row & !(self.width - 1)) * COLUMNS + column * self.width + (row & (self.width - 1))
    }

    /// The bin that is stored at an index.
    #[inline(always)]
    pub fn bin_at(self, index: usize) -> usize {
        let Self { rows, width } = self;
        index / width / COLUMNS * width + index % width + index / width % COLUMNS * rows
    }
}

pub struct LongFft<S: Simd> {
    pub simd: S,
    column_fft: LineFft,
    row_fft: LineFft,
    /// Between the passes, row k of column c is multiplied by exp(2πi · k · c / N). To keep the tables small, that is
    /// the product of three factors. This one is for a quad's first row and the lane, and is indexed by quad.
    lane_twiddles: Vec<Vector<S>>,
    /// The factor for a quad's first row and a group's first column, by group and then by quad.
    group_twiddles: Vec<Complex32>,
    /// The factor for a row's place within its quad, by group.
    quad_twiddles: Vec<[Vector<S>; 4]>,
}

impl<S: Simd> LongFft<S> {
    const WIDTH: usize = Vector::<S>::WIDTH;

    /// `len` is a power of two. Returns `None` if it has fewer rows than a vector has lanes.
    pub fn new(simd: S, len: usize) -> Option<Self> {
        let rows = Some(len / COLUMNS).filter(|&rows| rows >= Self::WIDTH)?;
        let column_fft = LineFft::new(rows);
        let groups = (0..COLUMNS).step_by(Self::WIDTH);
        let row_at = |position: usize| column_fft.positions[position] as usize;
        let of_row =
            |row: usize, column: usize| Vector::from_fn(simd, |lane| root_of_unity(row * (column + lane), len));
        let quad_rows = (0..rows).step_by(4).map(row_at);
        let of_group = |column: usize| quad_rows.clone().map(move |row| root_of_unity(row * column, len));
        Some(Self {
            simd,
            lane_twiddles: quad_rows.clone().map(|row| of_row(row, 0)).collect(),
            group_twiddles: groups.clone().flat_map(of_group).collect(),
            quad_twiddles: groups.map(|column| [0, 1, 2, 3].map(|place| of_row(row_at(place), column))).collect(),
            column_fft,
            row_fft: LineFft::new(COLUMNS),
        })
    }

    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.column_fft.positions.len()
    }

    #[inline(always)]
    pub fn order(&self) -> BinOrder {
        BinOrder { rows: self.rows(), width: Self::WIDTH }
    }

    /// Entry k is the position of column k within a transformed row. The order is its own inverse, so that is also the
    /// column at position k.
    #[inline(always)]
    pub fn positions(&self) -> &[u32] {
        &self.row_fft.positions
    }

    /// The outputs that [`Self::second_pass`] kept: output `group · width + lane + k · rows` is at the position of k.
    #[inline(always)]
    pub fn row_group<'a>(&self, scratch: &'a [Vector<S>], group: usize) -> &'a [Vector<S>] {
        &scratch[self.rows() + group * PITCH..][..COLUMNS]
    }

    /// The vector of kept outputs that holds some bin.
    #[inline(always)]
    pub fn outputs_around(&self, scratch: &[Vector<S>], bin: usize) -> Vector<S> {
        let group = (bin & (self.rows() - 1)) / Self::WIDTH;
        let column = bin >> self.rows().trailing_zeros();
        scratch[self.rows() + group * PITCH + self.positions()[column] as usize]
    }

    /// The vector of kept outputs that holds some bin, and then the same rows of each later column. Bins wrap round.
    #[inline(always)]
    pub fn outputs_along_rows<'a>(
        &'a self,
        scratch: &'a [Vector<S>],
        bin: usize,
    ) -> impl Iterator<Item = &'a Vector<S>> {
        let outputs = self.row_group(scratch, (bin & (self.rows() - 1)) / Self::WIDTH);
        let positions = &self.positions()[..COLUMNS];
        (bin >> self.rows().trailing_zeros()..)
            .map(move |column| &outputs[positions[column % COLUMNS] as usize % COLUMNS])
    }

    /// The *mirrors* of the outputs at a position of a group. The mirror of output k is output N − k.
    ///
    /// Output (row r, column c) has its mirror at (rows − r, 255 − c), and so at the mirrored position.
    /// Row 0 is the exception: its mirror is (0, 256 − c).
    #[inline(always)]
    pub fn mirrors(&self, scratch: &[Vector<S>], group: usize, position: usize) -> Vector<S> {
        let groups = self.rows() / Self::WIDTH;
        let mirrored = COLUMNS - 1 - position;
        let next_column = || self.positions()[(self.positions()[mirrored] as usize + 1) % COLUMNS] as usize;
        // Lane 0 has its mirror in the group above that of the other lanes.
        let (upper_group, upper_position) = if group == 0 { (0, next_column()) } else { (groups - group, mirrored) };
        let lower = self.row_group(scratch, groups - 1 - group)[mirrored];
        let upper = self.row_group(scratch, upper_group)[upper_position];
        Vector { re: lower.re.slide::<1>(upper.re), im: lower.im.slide::<1>(upper.im) }.reversed()
    }

    /// Transforms the group of columns from `column` on, and stores it in `scratch` for the second pass.
    ///
    /// `fill` gets a line, and must set its vector j to the inputs from `column + j · COLUMNS` on. It may leave out a
    /// factor that is the same all down each column, which is then given as `column_factor` and costs almost nothing.
    /// Meanwhile a line's worth of vectors is prefetched from `ahead`.
    #[inline(always)]
    pub fn first_pass(
        &self,
        scratch: &mut Vec<Vector<S>>,
        column: usize,
        column_factor: Vector<S>,
        ahead: Option<&Vector<S>>,
        fill: impl FnOnce(&mut [Vector<S>]),
    ) {
        let simd = self.simd;
        let width = Self::WIDTH;
        let rows = self.rows();
        let group = column / Self::WIDTH;
        let len = rows + rows / width * PITCH;
        if scratch.len() < len {
            scratch.resize(len, column_factor);
        }
        let (line, row_groups) = scratch[..len].split_at_mut(rows);
        fill(line);
        self.column_fft.early_stages(simd, line);

        let [a, b, c, d] = self.quad_twiddles[group];
        let within_quad = [a * column_factor, b * column_factor, c * column_factor, d * column_factor];
        let twiddles = self.lane_twiddles.iter().zip(&self.group_twiddles[group * rows / 4..]);
        let (quads, _) = line.as_chunks_mut();
        for (quad_index, (quad, (&lane_twiddle, &group_twiddle))) in quads.iter_mut().zip(twiddles).enumerate() {
            if let Some(ahead) = ahead {
                prefetch(std::ptr::from_ref(ahead).wrapping_add(4 * quad_index), 4);
            }
            let out = last_stage(*quad);
            let twiddle = lane_twiddle * Vector::splat(simd, group_twiddle);
            for place in 0..4 {
                quad[place] = out[place] * (twiddle * within_quad[place]);
            }
        }
        // Neighbouring rows lie evenly over the line, with the bits of their lanes reversed.
        for (row, &first) in row_groups.chunks_exact_mut(PITCH).zip(self.column_fft.positions.iter().step_by(width)) {
            prefetch(row.as_ptr().wrapping_add(column + width), width);
            transpose(simd, &line[first as usize..], rows / width, &mut row[column..]);
        }
    }

    /// Runs the second pass over all the rows, and keeps the outputs in `scratch`.
    pub fn finish(&self, scratch: &mut [Vector<S>]) {
        (0..self.rows() / Self::WIDTH).for_each(|group| self.finish_group(scratch, group));
    }

    /// The same for one group of rows.
    #[inline(never)]
    pub fn finish_group(&self, scratch: &mut [Vector<S>], group: usize) {
        self.simd.vectorize(
            #[inline(always)]
            || self.second_pass::<true>(scratch, group, |_, _| {}),
        );
    }

    /// Transforms a group of rows, and shows `take` each quad of outputs with its first position. With `KEEP`, the
    /// outputs are also stored in `scratch`.
    #[inline(always)]
    pub fn second_pass<const KEEP: bool>(
        &self,
        scratch: &mut [Vector<S>],
        group: usize,
        mut take: impl FnMut(usize, [Vector<S>; 4]),
    ) {
        let row = &mut scratch[self.rows() + group * PITCH..][..COLUMNS];
        self.row_fft.early_stages(self.simd, row);
        let (quads, _) = row.as_chunks_mut();
        for (quad_index, quad) in quads.iter_mut().enumerate() {
            let out = last_stage(*quad);
            if KEEP {
                *quad = out;
            }
            take(4 * quad_index, out);
        }
    }
}

#[cfg(test)]
mod tests {
    use num_complex::Complex64;

    use super::*;
    use crate::science::spectra::{Transform, narrow};
    use crate::screen::cpu::simd::all_levels;

    fn assert_exact<S: Simd>(simd: S, input: &[Complex32], exact: &[Complex64]) {
        let fft = LongFft::new(simd, input.len()).unwrap();
        let mut scratch = Vec::new();
        let width = Vector::<S>::WIDTH;
        let one = Vector::splat(simd, Complex32::ONE);
        for column in (0..COLUMNS).step_by(width) {
            let input = |j: usize| Vector::from_fn(simd, |lane| input[column + lane + j * COLUMNS]);
            fft.first_pass(&mut scratch, column, one, None, |line| {
                (0..).zip(line).for_each(|(j, vector)| *vector = input(j))
            });
        }
        fft.finish(&mut scratch);
        let amplitude = (input.len() as f32 / 6.0).sqrt();
        assert!(
            (0..)
                .zip(exact)
                .all(|(bin, &expected)| (fft.outputs_around(&scratch, bin).lane(bin % width) - narrow(expected))
                    .norm()
                    < 2e-6 * amplitude)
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
