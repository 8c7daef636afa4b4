//! From samples to the powers of one long spectrum.

use std::ops::Range;

use fearless_simd::prelude::*;
use num_complex::Complex32;

use super::fft::{COLUMNS, LongFft};
use super::lanes::{Peak, prefetch};
use super::phasors::Dechirper;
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

/// Working space.
pub struct Space<S: Simd> {
    /// The transform's own.
    pub bins: Vec<Vector<S>>,
    dechirper: Dechirper<S>,
}

impl<S: Simd> Default for Space<S> {
    fn default() -> Self {
        Self { bins: Vec::new(), dechirper: Dechirper::default() }
    }
}

impl<S: Simd> LongSpectrum<'_, S> {
    /// Leaves the `powers` in the transform's order, and the bins in `space` if it is to `KEEP` them. If it
    /// `is_shifted`, all lie half a bin higher.
    #[inline(never)]
    pub fn make<const KEEP: bool>(self, is_shifted: bool, space: &mut Space<S>, powers: &mut [f32]) -> Peak {
        self.first_pass(is_shifted, space);
        self.fft.simd.vectorize(
            #[inline(always)]
            || self.second_pass::<KEEP>(&mut space.bins, powers),
        )
    }

    #[inline(never)]
    fn first_pass(self, is_shifted: bool, Space { bins, dechirper }: &mut Space<S>) {
        let (Self { fft, samples, chirp, start }, simd, width) = (self, self.fft.simd, Vector::<S>::WIDTH);
        let shift = u64::from(is_shifted) * ((1 << 63) / (fft.rows() * COLUMNS) as u64);
        simd.vectorize(
            #[inline(always)]
            || {
                dechirper.prepare(simd, chirp, start, fft.rows(), shift);
                for column in (0..COLUMNS).step_by(width) {
                    let (turn, turns) = dechirper.turns(simd, column / width);
                    let own = &samples.from(start, column)[..fft.rows()];
                    let ahead = match column + width {
                        COLUMNS => samples.from(start, 0).get(fft.rows()),
                        next => samples.from(start, next).first(),
                    };
                    fft.first_pass(
                        bins,
                        column,
                        turn,
                        ahead,
                        #[inline(always)]
                        |line| {
                            for ((out, &sample), turn) in line.iter_mut().zip(own).zip(turns) {
                                *out = sample * turn;
                            }
                        },
                    );
                }
            },
        );
    }

    #[inline(always)]
    fn second_pass<const KEEP: bool>(self, bins: &mut [Vector<S>], powers: &mut [f32]) -> Peak {
        let (fft, width, zero) = (self.fft, Vector::<S>::WIDTH, S::f32s::splat(self.fft.simd, 0.0));
        let (mut sums, mut tops) = (zero, zero);
        for (group, out) in powers[..fft.rows() * COLUMNS].chunks_exact_mut(COLUMNS * width).enumerate() {
            let (mut sum, ahead) = (zero, out.as_ptr().wrapping_add(COLUMNS * width));
            fft.second_pass::<KEEP>(
                bins,
                group,
                #[inline(always)]
                |position, four| {
                    prefetch(ahead.wrapping_add(position * width), 4 * width);
                    let (first, mut own) = (fft.positions()[position] as usize % (COLUMNS / 4), [zero; 4]);
                    for (place, quarter) in [0, 2, 1, 3].into_iter().enumerate() {
                        own[place] = four[place].dot(four[place]);
                        own[place].store_slice(&mut out[(first + quarter * COLUMNS / 4) * width..][..width]);
                    }
                    sum += (own[0] + own[1]) + (own[2] + own[3]);
                    if group + position == 0 {
                        own[0] = own[0].shift_elements_left::<1>(0.0);
                    }
                    tops = tops.max(own[0].max(own[1]).max(own[2].max(own[3])));
                },
            );
            sums += sum;
        }
        Peak { sum: sums.reduce_sum(), greatest: tops.reduce_max() }
    }
}
