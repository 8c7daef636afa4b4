//! From samples to the powers of one long spectrum.

use std::ops::Range;

use fearless_simd::prelude::*;
use num_complex::Complex32;

use super::fft::{COLUMNS, LongFft};
use super::lanes::Peak;
use super::phasors::{Phasors, STEPS};
use super::vector::Vector;
use crate::science::spectra::Chirp;

/// Some samples as [`LongFft`] reads them at any length: [group of columns][row].
pub struct ByColumns<S: Simd> {
    vectors: Vec<Vector<S>>,
    held: Range<usize>,
}

impl<S: Simd> ByColumns<S> {
    pub fn new(simd: S, samples: &[Complex32], held: Range<usize>) -> Self {
        let rows = samples[held.clone()].chunks_exact(COLUMNS);
        let mut vectors = Vec::with_capacity(held.len() / Vector::<S>::WIDTH);
        for column in (0..COLUMNS).step_by(Vector::<S>::WIDTH) {
            vectors.extend(rows.clone().map(|row| Vector::from_fn(simd, |lane| row[column + lane])));
        }
        Self { vectors, held }
    }

    /// A group of columns, from the row with sample `start` on.
    #[inline(always)]
    fn from(&self, start: usize, column: usize) -> &[Vector<S>] {
        &self.vectors[column / Vector::<S>::WIDTH * (self.held.len() / COLUMNS) + (start - self.held.start) / COLUMNS..]
    }
}

#[derive(Clone, Copy)]
pub struct LongSpectrum<'a, S: Simd> {
    pub fft: &'a LongFft<S>,
    pub samples: &'a ByColumns<S>,
    pub chirp: Chirp,
    pub start: usize,
}

impl<S: Simd> LongSpectrum<'_, S> {
    /// Leaves the bins in `scratch`, and their `powers` in its order. If it `is_shifted`, all lie half a bin higher.
    #[inline(never)]
    pub fn make(self, is_shifted: bool, scratch: &mut Vec<Vector<S>>, powers: &mut [f32]) -> Peak {
        self.fft.simd.vectorize(
            #[inline(always)]
            || self.make_inline(is_shifted, scratch, powers),
        )
    }

    #[inline(always)]
    fn make_inline(self, is_shifted: bool, scratch: &mut Vec<Vector<S>>, powers: &mut [f32]) -> Peak {
        let (Self { fft, samples, chirp, start }, simd, width) = (self, self.fft.simd, Vector::<S>::WIDTH);
        let curve = Phasors::<S>::curve(chirp, COLUMNS);
        let shift = u32::from(is_shifted) * ((1 << 31) / (fft.rows() * COLUMNS) as u32);
        let (mut sums, mut tops) = (S::f32s::splat(simd, 0.0), S::f32s::splat(simd, 0.0));
        let samples_of = |column: usize| &samples.from(start, column)[..fft.rows()];
        fft.transform(
            scratch,
            samples_of,
            #[inline(always)]
            |column, line| {
                for (part, (line, samples)) in line.chunks_mut(STEPS).zip(samples_of(column).chunks(STEPS)).enumerate()
                {
                    let within = column + part * STEPS * COLUMNS;
                    let mut phasors =
                        Phasors::new(simd, chirp, start + within, COLUMNS).shifted(shift, within, COLUMNS);
                    for ((own, &samples), &curve) in line.iter_mut().zip(samples).zip(&curve) {
                        *own = samples * phasors.next(curve);
                    }
                }
            },
            #[inline(always)]
            |group, row| {
                let out = &mut powers[group * COLUMNS * width..][..COLUMNS * width];
                for (out, &position) in out.chunks_exact_mut(width).zip(fft.positions()) {
                    let value = row[position as usize % COLUMNS];
                    value.dot(value).store_slice(out);
                }
                let first = S::f32s::from_slice(simd, &out[..width]);
                let (mut sum, mut top) = (first, if group == 0 { first.shift_elements_left::<1>(0.0) } else { first });
                const { assert!(COLUMNS % 3 == 1) };
                for three in out[width..].chunks_exact(3 * width) {
                    let (a, b) = (
                        S::f32s::from_slice(simd, &three[..width]),
                        S::f32s::from_slice(simd, &three[width..2 * width]),
                    );
                    let c = S::f32s::from_slice(simd, &three[2 * width..]);
                    (sum, top) = (sum + (a + b + c), top.max(a.max(b).max(c)));
                }
                (sums, tops) = (sums + sum, tops.max(top));
            },
        );
        Peak { sum: sums.reduce_sum(), greatest: tops.reduce_max() }
    }
}
