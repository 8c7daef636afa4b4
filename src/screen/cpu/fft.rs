//! A transform for long spectra, with exp(+2πi·nk/N), that fuses with what comes before and after.
//!
//! As on a device, N points are seen as rows of [`COLUMNS`]: first the columns are transformed, then
//! the rows, eight at a time, one in each SIMD lane. Each line fits the first-level cache.

use std::ops::{Add, Mul, Sub};

use fearless_simd::f32x8;
use fearless_simd::prelude::*;
use num_complex::Complex32;

use super::lanes::prefetch;
use crate::science::spectra::{narrow, phasor};

pub const WIDTH: usize = 8;
pub const COLUMNS: usize = 256;
pub const SHORTEST: usize = WIDTH * COLUMNS;

/// Eight complex numbers in memory.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct Cell {
    pub re: [f32; WIDTH],
    pub im: [f32; WIDTH],
}

/// A long spectrum's powers are kept in the order that they come: [group of rows][column][lane].
#[inline(always)]
pub fn place_of_bin(bin: usize, rows: usize) -> usize {
    let (row, column) = (bin & (rows - 1), bin >> rows.trailing_zeros());
    (row / WIDTH * COLUMNS + column) * WIDTH + row % WIDTH
}

pub fn bin_at_place(place: usize, rows: usize) -> usize {
    place / WIDTH / COLUMNS * WIDTH + place % WIDTH + place / WIDTH % COLUMNS * rows
}

impl Cell {
    pub fn from_fn(value: impl Fn(usize) -> Complex32) -> Self {
        let values: [Complex32; WIDTH] = std::array::from_fn(value);
        Self { re: values.map(|value| value.re), im: values.map(|value| value.im) }
    }

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> Vector<S> {
        Vector { re: f32x8::load_array_ref(simd, &self.re), im: f32x8::load_array_ref(simd, &self.im) }
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, value: Vector<S>) {
        value.re.store_array(&mut self.re);
        value.im.store_array(&mut self.im);
    }
}

/// Eight complex numbers in registers.
#[derive(Clone, Copy)]
pub struct Vector<S: Simd> {
    pub re: f32x8<S>,
    pub im: f32x8<S>,
}

impl<S: Simd> Vector<S> {
    #[inline(always)]
    pub fn splat(simd: S, value: Complex32) -> Self {
        Self { re: f32x8::splat(simd, value.re), im: f32x8::splat(simd, value.im) }
    }

    /// The real part of `self` times the conjugate of `other`.
    #[inline(always)]
    pub fn dot(self, other: Self) -> f32x8<S> {
        self.re.mul_add(other.re, self.im * other.im)
    }
}

impl<S: Simd> Add for Vector<S> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl<S: Simd> Sub for Vector<S> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }
}

impl<S: Simd> Mul for Vector<S> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self { re: self.re.mul_sub(other.re, self.im * other.im), im: self.re.mul_add(other.im, self.im * other.re) }
    }
}

/// exp(2πi · `part` / `whole`), where `whole` is a power of two.
pub fn root(part: usize, whole: usize) -> Complex32 {
    narrow(phasor((part as u64).wrapping_mul((1 << 63) / whole as u64).wrapping_mul(2)))
}

/// Transforms eight lines in place, by decimation in frequency.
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
    fn transform<S: Simd>(&self, simd: S, line: &mut [Cell]) {
        let (front, back) = line.split_at_mut(self.halving.len());
        for ((a, b), &turn) in front.iter_mut().zip(back).zip(&self.halving) {
            let (x, y) = (a.load(simd), b.load(simd));
            a.store(x + y);
            b.store((x - y) * Vector::splat(simd, turn));
        }
        for turns in &self.twiddles {
            for block in line.chunks_exact_mut(4 * turns.len()) {
                let (front, back) = block.split_at_mut(2 * turns.len());
                let ((a, b), (c, d)) = (front.split_at_mut(turns.len()), back.split_at_mut(turns.len()));
                for (i, turns) in turns.iter().enumerate() {
                    let out = dft4([a[i].load(simd), b[i].load(simd), c[i].load(simd), d[i].load(simd)]);
                    a[i].store(out[0]);
                    b[i].store(out[2] * Vector::splat(simd, turns[1]));
                    c[i].store(out[1] * Vector::splat(simd, turns[0]));
                    d[i].store(out[3] * Vector::splat(simd, turns[2]));
                }
            }
        }
        for [a, b, c, d] in line.as_chunks_mut().0 {
            let out = dft4([a.load(simd), b.load(simd), c.load(simd), d.load(simd)]);
            a.store(out[0]);
            b.store(out[2]);
            c.store(out[1]);
            d.store(out[3]);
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

#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
fn transpose<S: Simd>(simd: S, mut rows: [f32x8<S>; WIDTH]) -> [f32x8<S>; WIDTH] {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = simd.level().as_avx2() {
        let mut arrays = [[0.0; WIDTH]; WIDTH];
        arrays.iter_mut().zip(rows).for_each(|(array, row)| row.store_array(array));
        let arrays = transpose_avx2(avx2, arrays);
        rows.iter_mut().zip(arrays).for_each(|(row, array)| *row = f32x8::load_array(simd, array));
        return rows;
    }
    for _ in 0..WIDTH.ilog2() {
        let before = rows;
        for i in 0..WIDTH / 2 {
            (rows[2 * i], rows[2 * i + 1]) = before[i].interleave(before[i + WIDTH / 2]);
        }
    }
    rows
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    /// Half the shuffles of the portable way, by crossing the registers' halves only once.
    #[inline(always)]
    fn transpose_avx2(avx2: Avx2, rows: [[f32; WIDTH]; WIDTH]) -> [[f32; WIDTH]; WIDTH] {
        use std::arch::x86_64::{__m256, _mm256_permute2f128_ps, _mm256_unpackhi_ps, _mm256_unpacklo_ps};
        let mut rows: [__m256; WIDTH] = bytemuck::cast(rows);
        for _ in 0..2 {
            let before = rows;
            for (to, from) in [(0, 0), (2, 1), (4, 4), (6, 5)] {
                rows[to] = _mm256_unpacklo_ps(before[from], before[from + 2]);
                rows[to + 1] = _mm256_unpackhi_ps(before[from], before[from + 2]);
            }
        }
        for i in 0..4 {
            let (low, high) = (rows[i], rows[i + 4]);
            (rows[i], rows[i + 4]) =
                (_mm256_permute2f128_ps::<0x20>(low, high), _mm256_permute2f128_ps::<0x31>(low, high));
        }
        bytemuck::cast(rows)
    }
);

pub struct LongFft {
    columns: Lines,
    rows: Lines,
    /// Between the passes, row k of column c turns by k · c / N. That is the product of a turn for
    /// its lane, [k], and one for its group of columns, [c / 8][k].
    lane_turns: Vec<Cell>,
    group_turns: Vec<Complex32>,
}

impl LongFft {
    /// `len` is a power of two from [`SHORTEST`] on.
    pub fn new(len: usize) -> Self {
        let rows = len / COLUMNS;
        Self {
            columns: Lines::new(rows),
            rows: Lines::new(COLUMNS),
            lane_turns: (0..rows).map(|row| Cell::from_fn(|lane| root(row * lane, len))).collect(),
            group_turns: (0..COLUMNS)
                .step_by(WIDTH)
                .flat_map(|column| (0..rows).map(move |row| root(row * column, len)))
                .collect(),
        }
    }

    pub fn rows(&self) -> usize {
        self.lane_turns.len()
    }

    pub fn scratch_len(&self) -> usize {
        self.rows() + self.rows() / WIDTH * (COLUMNS + 1)
    }

    /// Where a row holds the output of column k.
    pub fn positions(&self) -> &[u32] {
        &self.rows.positions
    }

    /// The outputs that [`Self::transform`] left in `scratch`, as `take` saw them.
    pub fn row_group<'a>(&self, scratch: &'a [Cell], group: usize) -> &'a [Cell] {
        &scratch[self.rows() + group * (COLUMNS + 1)..][..COLUMNS]
    }

    /// `fill` gets a column number and a line: cell j must take the eight inputs from
    /// `column + j · COLUMNS` on. `ahead` gives what it will read, to be fetched in good time.
    /// `take` gets each group g of eight rows: output `8g + lane + k · rows` is at position k.
    #[inline(always)]
    pub fn transform<'a, S: Simd>(
        &self,
        simd: S,
        scratch: &mut [Cell],
        ahead: impl Fn(usize) -> &'a [Cell],
        mut fill: impl FnMut(usize, &mut [Cell]),
        mut take: impl FnMut(usize, &[Cell]),
    ) {
        let (line, between) = scratch[..self.scratch_len()].split_at_mut(self.rows());
        for (group, group_turns) in self.group_turns.chunks_exact(self.rows()).enumerate() {
            fill(group * WIDTH, line);
            self.columns.transform(simd, line);
            let mut ahead = ahead((group + 1) * WIDTH % COLUMNS).iter();
            let turns = self.lane_turns.as_chunks::<WIDTH>().0.iter().zip(group_turns.as_chunks::<WIDTH>().0);
            let positions = self.columns.positions.as_chunks::<WIDTH>().0;
            // The spare cell after each row keeps the rows in different sets of the cache.
            for ((row, positions), (lane_turns, group_turns)) in
                between.chunks_exact_mut(COLUMNS + 1).zip(positions).zip(turns)
            {
                let (mut re, mut im) = ([f32x8::splat(simd, 0.0); WIDTH], [f32x8::splat(simd, 0.0); WIDTH]);
                for i in 0..WIDTH {
                    ahead.next().into_iter().for_each(prefetch);
                    row.get((group + 1) * WIDTH + i).into_iter().for_each(prefetch);
                    let turn = lane_turns[i].load(simd) * Vector::splat(simd, group_turns[i]);
                    Vector { re: re[i], im: im[i] } = line[positions[i] as usize].load(simd) * turn;
                }
                let (re, im) = (transpose(simd, re), transpose(simd, im));
                for (i, cell) in row[group * WIDTH..][..WIDTH].iter_mut().enumerate() {
                    cell.store(Vector { re: re[i], im: im[i] });
                }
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

    #[test]
    fn matches_the_exact_transform_at_every_length() {
        let mut random = fastrand::Rng::with_seed(4);
        for len in (11..=18).map(|power| 1 << power) {
            let input: Vec<_> = (0..len).map(|_| Complex32::new(random.f32() - 0.5, random.f32() - 0.5)).collect();
            let mut exact: Vec<_> = input.iter().map(|x| Complex64::new(x.re.into(), x.im.into())).collect();
            Transform::new(len).apply(&mut exact);

            let fft = LongFft::new(len);
            let mut scratch = vec![Cell { re: [f32::NAN; WIDTH], im: [f32::NAN; WIDTH] }; fft.scratch_len()];
            let fill = |column: usize, line: &mut [Cell]| {
                line.iter_mut()
                    .enumerate()
                    .for_each(|(j, cell)| *cell = Cell::from_fn(|lane| input[column + lane + j * COLUMNS]));
            };
            fearless_simd::dispatch!(super::super::lanes::level(), simd => fft.transform(simd, &mut scratch, |_| &[], fill, |group, row| for (column, &position) in fft.positions().iter().enumerate() {
                let (k, value) = (group * WIDTH + column * fft.rows(), row[position as usize]);
                (0..WIDTH).for_each(|lane| exact[k + lane] -= Complex64::new(value.re[lane].into(), value.im[lane].into()));
            }));
            let amplitude = (len as f64 / 6.0).sqrt();
            assert!(exact.iter().all(|error| error.norm() < 2e-6 * amplitude), "length {len}");
        }
    }
}
