//! Defines a SIMD vector of complex numbers, as many as the processor's registers hold, with its arithmetic and its
//! transpose.

use std::ops::{Add, Mul, Sub};

use fearless_simd::prelude::*;
use num_complex::Complex32;

/// A complex number in each lane, with the real and the imaginary parts in separate registers.
#[derive(Clone, Copy)]
pub struct Vector<S: Simd> {
    pub re: S::f32s,
    pub im: S::f32s,
}

impl<S: Simd> Vector<S> {
    /// The number of lanes, which is 4, 8 or 16.
    pub const WIDTH: usize = S::f32s::LEN;

    pub fn from_fn(simd: S, value: impl Fn(usize) -> Complex32) -> Self {
        Self { re: S::f32s::from_fn(simd, |lane| value(lane).re), im: S::f32s::from_fn(simd, |lane| value(lane).im) }
    }

    /// Takes the first parts of two slices.
    #[inline(always)]
    pub fn from_slices(simd: S, re: &[f32], im: &[f32]) -> Self {
        Self { re: S::f32s::from_slice(simd, &re[..Self::WIDTH]), im: S::f32s::from_slice(simd, &im[..Self::WIDTH]) }
    }

    /// Takes the first numbers of a slice.
    #[inline(always)]
    pub fn from_complex(simd: S, values: &[Complex32]) -> Self {
        let (front, back) = bytemuck::cast_slice(&values[..Self::WIDTH]).split_at(Self::WIDTH);
        let (re, im) = S::f32s::from_slice(simd, front).deinterleave(S::f32s::from_slice(simd, back));
        Self { re, im }
    }

    #[inline(always)]
    pub fn splat(simd: S, value: Complex32) -> Self {
        Self { re: S::f32s::splat(simd, value.re), im: S::f32s::splat(simd, value.im) }
    }

    #[inline(always)]
    pub fn lane(&self, lane: usize) -> Complex32 {
        Complex32::new(self.re[lane], self.im[lane])
    }

    /// The same lanes in the opposite order.
    #[inline(always)]
    pub fn reversed(self) -> Self {
        Self { re: self.re.reverse(), im: self.im.reverse() }
    }

    #[inline(always)]
    pub fn scaled(self, factor: f32) -> Self {
        Self { re: self.re * factor, im: self.im * factor }
    }

    /// `self` times a real factor, plus `sum`.
    #[inline(always)]
    pub fn scaled_onto(self, factor: f32, sum: Self) -> Self {
        Self { re: self.re.mul_add(factor, sum.re), im: self.im.mul_add(factor, sum.im) }
    }

    /// `self` times a complex factor, plus `sum`.
    #[inline(always)]
    pub fn times_onto(self, factor: Self, sum: Self) -> Self {
        Self {
            re: self.im.mul_add(-factor.im, self.re.mul_add(factor.re, sum.re)),
            im: self.im.mul_add(factor.re, self.re.mul_add(factor.im, sum.im)),
        }
    }

    /// The real part of `self` times the conjugate of `other`.
    #[inline(always)]
    pub fn dot(self, other: Self) -> S::f32s {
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

/// Transposes a square of [`Vector::WIDTH`] rows into `out`. Row i is at `stride` times i with its bits reversed, as
/// an FFT leaves it.
#[inline(always)]
pub fn transpose<S: Simd>(simd: S, rows: &[Vector<S>], stride: usize, out: &mut [Vector<S>]) {
    // Arrays of just the right length stay in registers.
    match Vector::<S>::WIDTH {
        4 => transpose_at_width::<S, 4>(simd, rows, stride, out),
        8 => transpose_at_width::<S, 8>(simd, rows, stride, out),
        _ => transpose_at_width::<S, 16>(simd, rows, stride, out),
    }
}

#[inline(always)]
fn transpose_at_width<S: Simd, const WIDTH: usize>(simd: S, rows: &[Vector<S>], stride: usize, out: &mut [Vector<S>]) {
    let mut square = [S::f32s::splat(simd, 0.0); WIDTH];
    let out = &mut out[..WIDTH];
    let row = |i: usize| &rows[(i.reverse_bits() >> (usize::BITS - WIDTH.ilog2())) * stride];
    for (i, floats) in square.iter_mut().enumerate() {
        *floats = row(i).re;
    }
    for (out, re) in out.iter_mut().zip(&transposed(simd, square)) {
        out.re = *re;
    }
    for (i, floats) in square.iter_mut().enumerate() {
        *floats = row(i).im;
    }
    for (out, im) in out.iter_mut().zip(&transposed(simd, square)) {
        out.im = *im;
    }
}

/// Transposes a square of floats.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
fn transposed<S: Simd, const WIDTH: usize>(simd: S, mut rows: [S::f32s; WIDTH]) -> [S::f32s; WIDTH] {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = simd.level().as_avx2().filter(|_| WIDTH == 8) {
        let mut arrays = [[0.0; 8]; 8];
        arrays.iter_mut().zip(&rows).for_each(|(array, row)| row.store_slice(array));
        let arrays = transpose_avx2(avx2, arrays);
        rows.iter_mut().zip(&arrays).for_each(|(row, array)| *row = S::f32s::from_slice(simd, array));
        return rows;
    }
    // It takes log₂ WIDTH rounds. They are spelled out, since a compiler leaves a loop this long rolled, with the rows
    // in memory.
    rows = interleaved::<S, WIDTH>(interleaved::<S, WIDTH>(rows));
    rows = if WIDTH >= 8 { interleaved::<S, WIDTH>(rows) } else { rows };
    if WIDTH >= 16 { interleaved::<S, WIDTH>(rows) } else { rows }
}

/// One round of a transpose, which interleaves each row of the first half with its match in the second.
#[inline(always)]
fn interleaved<S: Simd, const WIDTH: usize>(before: [S::f32s; WIDTH]) -> [S::f32s; WIDTH] {
    let mut rows = before;
    for i in 0..WIDTH / 2 {
        (rows[2 * i], rows[2 * i + 1]) = before[i].interleave(before[i + WIDTH / 2]);
    }
    rows
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    /// Needs half the shuffles of the portable way, since it crosses the registers' halves only once.
    #[inline(always)]
    fn transpose_avx2(avx2: Avx2, rows: [[f32; 8]; 8]) -> [[f32; 8]; 8] {
        use std::arch::x86_64::{__m256, _mm256_permute2f128_ps, _mm256_unpackhi_ps, _mm256_unpacklo_ps};
        let mut rows: [__m256; 8] = bytemuck::cast(rows);
        for _ in 0..2 {
            let before = rows;
            for (to, from) in [(0, 0), (2, 1), (4, 4), (6, 5)] {
                rows[to] = _mm256_unpacklo_ps(before[from], before[from + 2]);
                rows[to + 1] = _mm256_unpackhi_ps(before[from], before[from + 2]);
            }
        }
        for i in 0..4 {
            let low = rows[i];
            let high = rows[i + 4];
            rows[i] = _mm256_permute2f128_ps::<0x20>(low, high);
            rows[i + 4] = _mm256_permute2f128_ps::<0x31>(low, high);
        }
        bytemuck::cast(rows)
    }
);
