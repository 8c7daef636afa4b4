//! The cosine transform of a spectrum's powers, through a complex transform of half the length.
//! `kernels/autocorr.cl` describes the method.

use std::sync::Arc;

use multiversion::multiversion;
use num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

use super::lanes::sum_and_peak;
use crate::science::spectra::phasor;

pub struct CosineTransform {
    fft: Arc<dyn Fft<f32>>,
    /// What the real and imaginary parts of output d add to delay d.
    own: Vec<Complex32>,
    /// The same for the mirrored output.
    mirror: Vec<Complex32>,
}

impl CosineTransform {
    pub fn new(planner: &mut FftPlanner<f32>, len: usize) -> Self {
        let weights = |delay: u64| {
            let phase = delay * ((1 << 62) / len as u64);
            let (even, odd) = (phasor(phase), phasor(phase.wrapping_mul(5)));
            let pair = |re: f64, im: f64| Complex32::new(re as f32, im as f32);
            (pair(even.re + odd.im, odd.re - even.im), pair(even.re - odd.im, odd.re + even.im))
        };
        let (own, mirror) = (0..len as u64 / 2).map(weights).unzip();
        Self { fft: planner.plan_fft_inverse(len / 2), own, mirror }
    }

    pub fn scratch_len(&self) -> usize {
        self.fft.get_inplace_scratch_len()
    }

    /// The sum of the transform's squares, and the greatest outside delay 0, to a common scale.
    pub fn sum_and_peak(
        &self,
        powers: &[f32],
        values: &mut [Complex32],
        scratch: &mut [Complex32],
        squares: &mut [f32],
    ) -> (f32, f32) {
        let values = &mut values[..self.fft.len()];
        reorder(powers, values);
        self.fft.process_with_scratch(values, scratch);
        untangle(values, &self.own, &self.mirror, squares)
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn reorder(powers: &[f32], values: &mut [Complex32]) {
    let (rising, falling) = values.split_at_mut(values.len() / 2);
    for ((four, even), odd) in powers.as_chunks::<4>().0.iter().zip(rising).zip(falling.iter_mut().rev()) {
        *even = Complex32::new(four[0], four[2]);
        *odd = Complex32::new(four[3], four[1]);
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn untangle(values: &[Complex32], own: &[Complex32], mirror: &[Complex32], squares: &mut [f32]) -> (f32, f32) {
    let dot = |a: &Complex32, b: &Complex32| a.re * b.re + a.im * b.im;
    squares[0] = (dot(&values[0], &own[0]) + dot(&values[0], &mirror[0])).powi(2);
    let owns = values[1..].iter().zip(&own[1..]);
    let mirrors = values[1..].iter().rev().zip(&mirror[1..]);
    for ((square, (a, a_weight)), (b, b_weight)) in squares[1..].iter_mut().zip(owns).zip(mirrors) {
        let twice = dot(a, a_weight) + dot(b, b_weight);
        *square = twice * twice;
    }
    sum_and_peak(squares)
}
