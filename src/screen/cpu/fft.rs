//! A transform for long spectra, with exp(+2πi·nk/N), that fuses with what comes before and after.
//!
//! As on a device, N points are seen as rows of [`COLUMNS`]: first the columns are transformed, then
//! the rows, one in each SIMD lane. A line fits the first-level cache, or nearly.

use fearless_simd::prelude::*;
use num_complex::Complex32;

use super::lanes::prefetch;
use super::vector::{Vector, transpose};
use crate::science::spectra::{narrow, phasor};

pub const COLUMNS: usize = 256;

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

/// exp(2πi · `part` / `whole`), where `whole` is a power of two.
pub fn root(part: usize, whole: usize) -> Complex32 {
    narrow(phasor((part as u64).wrapping_mul((1 << 63) / whole as u64).wrapping_mul(2)))
}

/// Transforms a line in each lane, in place, by decimation in frequency.
struct Lines {
    /// For each stage but the last, by falling span: the turns of butterfly i's three outputs.
    twiddles: Vec<Vec<[Complex32; 3]>>,
    /// The first stage's turns, if it must be of radix 2.
    halving: Vec<Complex32>,
    /// Where each output ends up: at its index with the bits reversed.
    positions: Vec<u32>,
}

impl Lines {
    fn new(len: usize) -> Self {
        let (bits, odd) = (len.ilog2(), len.ilog2() % 2);
        let stage = |span: usize| (0..span / 4).map(|i| [1, 2, 3].map(|output| root(i * output, span))).collect();
        Self {
            twiddles: (2..=bits / 2).rev().map(|stage_number| stage(1 << (2 * stage_number))).collect(),
            halving: (0..len / 2 * odd as usize).map(|i| root(i, len)).collect(),
            positions: (0..len as u32).map(|k| k.reverse_bits() >> (32 - bits)).collect(),
        }
    }

    #[inline(always)]
    fn transform<S: Simd>(&self, simd: S, line: &mut [Vector<S>]) {
        let (front, back) = line.split_at_mut(self.halving.len());
        for ((a, b), &turn) in front.iter_mut().zip(back).zip(&self.halving) {
            (*a, *b) = (*a + *b, (*a - *b) * Vector::splat(simd, turn));
        }
        for turns in &self.twiddles {
            for block in line.chunks_exact_mut(4 * turns.len()) {
                let (front, back) = block.split_at_mut(2 * turns.len());
                let ((a, b), (c, d)) = (front.split_at_mut(turns.len()), back.split_at_mut(turns.len()));
                for (i, turns) in turns.iter().enumerate() {
                    let out = dft4([a[i], b[i], c[i], d[i]]);
                    a[i] = out[0];
                    b[i] = out[2] * Vector::splat(simd, turns[1]);
                    c[i] = out[1] * Vector::splat(simd, turns[0]);
                    d[i] = out[3] * Vector::splat(simd, turns[2]);
                }
            }
        }
        for four in line.as_chunks_mut().0 {
            let out = dft4(*four);
            *four = [out[0], out[2], out[1], out[3]];
        }
    }
}

#[inline(always)]
fn dft4<S: Simd>([a, b, c, d]: [Vector<S>; 4]) -> [Vector<S>; 4] {
    let (even, odd, near, far) = (a + c, b + d, a - c, b - d);
    let plus_i = Vector { re: near.re - far.im, im: near.im + far.re };
    let minus_i = Vector { re: near.re + far.im, im: near.im - far.re };
    [even + odd, plus_i, even - odd, minus_i]
}

pub struct LongFft<S: Simd> {
    pub simd: S,
    columns: Lines,
    rows: Lines,
    /// Between the passes, row k of column c turns by k · c / N. That is the product of a turn for
    /// its lane, [k], and one for its group of columns, [group][k].
    lane_turns: Vec<Vector<S>>,
    group_turns: Vec<Complex32>,
}

impl<S: Simd> LongFft<S> {
    const WIDTH: usize = Vector::<S>::WIDTH;

    /// `len` is a power of two. None if it is too short.
    pub fn new(simd: S, len: usize) -> Option<Self> {
        let rows = Some(len / COLUMNS).filter(|&rows| rows >= Self::WIDTH)?;
        Some(Self {
            simd,
            columns: Lines::new(rows),
            rows: Lines::new(COLUMNS),
            lane_turns: (0..rows).map(|row| Vector::from_fn(simd, |lane| root(row * lane, len))).collect(),
            group_turns: (0..COLUMNS)
                .step_by(Self::WIDTH)
                .flat_map(|column| (0..rows).map(move |row| root(row * column, len)))
                .collect(),
        })
    }

    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.lane_turns.len()
    }

    #[inline(always)]
    pub fn order(&self) -> Order {
        Order { rows: self.rows(), width: Self::WIDTH }
    }

    /// Where a row holds the output of column k.
    #[inline(always)]
    pub fn positions(&self) -> &[u32] {
        &self.rows.positions
    }

    /// The outputs that [`Self::transform`] left in `scratch`, as `take` saw them.
    #[inline(always)]
    pub fn row_group<'a>(&self, scratch: &'a [Vector<S>], group: usize) -> &'a [Vector<S>] {
        &scratch[self.rows() + group * (COLUMNS + 1)..][..COLUMNS]
    }

    /// One of those.
    #[inline(always)]
    pub fn output(&self, scratch: &[Vector<S>], bin: usize) -> Complex32 {
        let (row, column) = (bin & (self.rows() - 1), bin >> self.rows().trailing_zeros());
        self.row_group(scratch, row / Self::WIDTH)[self.positions()[column] as usize].lane(row % Self::WIDTH)
    }

    /// `fill` gets a column number and a line: vector j must take the inputs from `column + j · COLUMNS`
    /// on. `ahead` gives what it will read, to be fetched in good time.
    /// `take` gets each group g of rows: output `g · width + lane + k · rows` is at position k.
    #[inline(always)]
    pub fn transform<'a>(
        &self,
        scratch: &mut Vec<Vector<S>>,
        ahead: impl Fn(usize) -> &'a [Vector<S>],
        mut fill: impl FnMut(usize, &mut [Vector<S>]),
        mut take: impl FnMut(usize, &[Vector<S>]),
    ) {
        let (simd, width, zero) = (self.simd, Self::WIDTH, Vector::splat(self.simd, Complex32::ZERO));
        // The spare vector after each row keeps the rows in different sets of the cache.
        let len = self.rows() + self.rows() / width * (COLUMNS + 1);
        scratch.resize(len.max(scratch.len()), zero);
        let (line, between) = scratch[..len].split_at_mut(self.rows());
        for (group, group_turns) in self.group_turns.chunks_exact(self.rows()).enumerate() {
            fill(group * width, line);
            self.columns.transform(simd, line);
            let mut ahead = ahead((group + 1) * width % COLUMNS).iter();
            let turns = self.lane_turns.chunks_exact(width).zip(group_turns.chunks_exact(width));
            let positions = self.columns.positions.chunks_exact(width);
            for ((row, positions), (lane_turns, group_turns)) in
                between.chunks_exact_mut(COLUMNS + 1).zip(positions).zip(turns)
            {
                for i in 0..width {
                    ahead.next().into_iter().for_each(prefetch);
                    row.get((group + 1) * width + i).into_iter().for_each(prefetch);
                }
                transpose(
                    simd,
                    #[inline(always)]
                    |i| line[positions[i] as usize] * (lane_turns[i] * Vector::splat(simd, group_turns[i])),
                    &mut row[group * width..],
                );
            }
        }
        for (group, row) in between.chunks_exact_mut(COLUMNS + 1).enumerate() {
            self.rows.transform(simd, &mut row[..COLUMNS]);
            take(group, &row[..COLUMNS]);
        }
    }
}

#[cfg(test)]
mod tests {
    use num_complex::Complex64;

    use super::*;
    use crate::science::spectra::Transform;
    use crate::screen::cpu::lanes::all_levels;

    fn assert_exact<S: Simd>(simd: S, input: &[Complex32], exact: &[Complex64]) {
        let (fft, mut scratch) = (LongFft::new(simd, input.len()).unwrap(), Vec::new());
        let fill = |column: usize, line: &mut [Vector<S>]| {
            for (j, own) in line.iter_mut().enumerate() {
                *own = Vector::from_fn(simd, |lane| input[column + lane + j * COLUMNS]);
            }
        };
        fft.transform(&mut scratch, |_| &[], fill, |_, _| {});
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
