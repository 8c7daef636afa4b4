//! The short transforms that the stages are made of, with exp(−2πi·nk/N), for eight sets of points at once.
//!
//! `kernels/lib/fixed_fft.cl` has the same operations in the same order.

use std::f32::consts::FRAC_1_SQRT_2;
use std::ops::{Add, Mul, Sub};

use fearless_simd::f32x8;
use fearless_simd::prelude::*;

/// The cosine and the sine of 1, 2 and 3 parts of a turn, for 3, 5 and 7 parts.
pub const ODD_ROOTS: [[[f32; 2]; 3]; 3] = [
    [[-0.5, 0.866_025_4], [0.0; 2], [0.0; 2]],
    [[0.309_017, 0.951_056_54], [-0.809_017, 0.587_785_24], [0.0; 2]],
    [[0.623_489_8, 0.781_831_5], [-0.222_520_93, 0.974_927_9], [-0.900_968_85, 0.433_883_73]],
];

/// Eight complex numbers.
#[derive(Clone, Copy)]
pub struct Eight<S: Simd> {
    pub re: f32x8<S>,
    pub im: f32x8<S>,
}

impl<S: Simd> Add for Eight<S> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl<S: Simd> Sub for Eight<S> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }
}

impl<S: Simd> Mul for Eight<S> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self { re: self.re * other.re - self.im * other.im, im: self.re * other.im + self.im * other.re }
    }
}

impl<S: Simd> Eight<S> {
    #[inline(always)]
    fn scaled(self, factor: f32) -> Self {
        Self { re: self.re * factor, im: self.im * factor }
    }

    #[inline(always)]
    fn times_minus_i(self) -> Self {
        Self { re: self.im, im: -self.re }
    }
}

/// The radix is 2, 3, 4, 5, 7 or 8.
#[inline(always)]
pub fn butterfly<S: Simd, const RADIX: usize>(points: &mut [Eight<S>; RADIX]) {
    match &mut points[..] {
        [a, b] => (*a, *b) = (*a + *b, *a - *b),
        [a, b, c, d] => [*a, *b, *c, *d] = of_four([*a, *b, *c, *d]),
        [a, b, c, d, e, f, g, h] => {
            let even = of_four([*a, *c, *e, *g]);
            let [odd_0, odd_1, odd_2, odd_3] = of_four([*b, *d, *f, *h]);
            let odd_1 = (odd_1 + odd_1.times_minus_i()).scaled(FRAC_1_SQRT_2);
            let odd_2 = odd_2.times_minus_i();
            let odd_3 = (odd_3.times_minus_i() - odd_3).scaled(FRAC_1_SQRT_2);
            [*a, *b, *c, *d] = [even[0] + odd_0, even[1] + odd_1, even[2] + odd_2, even[3] + odd_3];
            [*e, *f, *g, *h] = [even[0] - odd_0, even[1] - odd_1, even[2] - odd_2, even[3] - odd_3];
        }
        _ => of_odd_count(points),
    }
}

#[inline(always)]
fn of_four<S: Simd>([a, b, c, d]: [Eight<S>; 4]) -> [Eight<S>; 4] {
    let (even_sum, odd_sum) = (a + c, b + d);
    let (even_difference, odd_difference) = (a - c, (b - d).times_minus_i());
    [even_sum + odd_sum, even_difference + odd_difference, even_sum - odd_sum, even_difference - odd_difference]
}

/// Points j and RADIX − j have the same cosines and opposite sines, so only their sum and their difference count.
#[inline(always)]
fn of_odd_count<S: Simd, const RADIX: usize>(points: &mut [Eight<S>; RADIX]) {
    let roots = ODD_ROOTS[(RADIX / 2).clamp(1, 3) - 1];
    let first = points[0];
    let (mut sums, mut differences) = ([first; 3], [first; 3]);
    for j in 0..RADIX / 2 {
        sums[j] = points[j + 1] + points[RADIX - 1 - j];
        differences[j] = points[j + 1] - points[RADIX - 1 - j];
        points[0] = points[0] + sums[j];
    }
    for bin in 0..RADIX / 2 {
        let mut with_cosines = first + sums[0].scaled(roots[bin][0]);
        let mut with_sines = differences[0].scaled(roots[bin][1]);
        for j in 1..RADIX / 2 {
            let parts = (j + 1) * (bin + 1) % RADIX;
            let [cosine, sine] = roots[parts.min(RADIX - parts) - 1];
            with_cosines = with_cosines + sums[j].scaled(cosine);
            with_sines = with_sines + differences[j].scaled(if 2 * parts < RADIX { sine } else { -sine });
        }
        points[bin + 1] = with_cosines + with_sines.times_minus_i();
        points[RADIX - 1 - bin] = with_cosines - with_sines.times_minus_i();
    }
}
