//! The steps before and after rustfft, for spectra that are too short for the fused transform: dechirping the samples,
//! and taking the powers of the bins.

use fearless_simd::prelude::*;
use num_complex::Complex32;

use super::peak::Peak;
use super::phasors::{MOST_STEPS, Phasors};
use super::vector::Vector;
use crate::science::spectra::Chirp;

/// Writes the samples to `out` with a drift undone. `first_sample` is the index of the first within the search.
pub fn dechirp<S: Simd>(simd: S, samples: &[Complex32], chirp: Chirp, first_sample: usize, out: &mut [Complex32]) {
    let width = Vector::<S>::WIDTH;
    let curve = Phasors::<S>::curve(chirp, width);
    simd.vectorize(
        #[inline(always)]
        || {
            let blocks = out.chunks_mut(MOST_STEPS * width).zip(samples.chunks(MOST_STEPS * width));
            for (block_start, (out, samples)) in (first_sample..).step_by(MOST_STEPS * width).zip(blocks) {
                let mut phasors = Phasors::new(simd, chirp, block_start, width);
                for ((out, samples), curve) in out.chunks_mut(width).zip(samples.chunks(width)).zip(curve) {
                    rotate(simd, samples, phasors.next(curve), out);
                }
            }
        },
    );
}

/// Multiplies up to one vector's worth of samples by their phasors.
#[inline(always)]
fn rotate<S: Simd>(simd: S, samples: &[Complex32], phasors: Vector<S>, out: &mut [Complex32]) {
    let width = Vector::<S>::WIDTH;
    if samples.len() < width {
        return (0..samples.len()).for_each(|lane| out[lane] = samples[lane] * phasors.lane(lane));
    }
    let out: &mut [f32] = bytemuck::cast_slice_mut(out);
    let rotated = Vector::from_complex(simd, samples) * phasors;
    let (front, back) = rotated.re.interleave(rotated.im);
    front.store_slice(&mut out[..width]);
    back.store_slice(&mut out[width..]);
}

/// Writes the powers of one spectrum's bins, clears the rest of `powers`, and returns the spectrum's peak.
pub fn take_powers<S: Simd>(simd: S, bins: &[Complex32], powers: &mut [f32]) -> Peak {
    let (powers, beyond) = powers.split_at_mut(bins.len());
    beyond.fill(0.0);
    simd.vectorize(
        #[inline(always)]
        || {
            powers.iter_mut().zip(bins).for_each(|(power, bin)| *power = bin.norm_sqr());
            Peak::of(powers)
        },
    )
}
