//! An FFT in `f32` whose every operation is fixed, so that it gives the same bits on every processor and device.
//!
//! It decimates in frequency. A *stage* of radix r splits each block of the points into r blocks. Its butterflies take the
//! points that lie one such block apart, and their outputs but the first are multiplied by twiddle factors. Nothing is
//! fused, and each twiddle factor comes from a table. How the work is spread over SIMD lanes, caches or work-groups
//! therefore changes no bit. `kernels/lib/fixed_fft.cl` is the twin of this module.
//!
//! The stages serve the multiples of 8 that have no prime factor above 7. Other lengths take rustfft's scalar code, which
//! is the same on every processor too, but has no twin.

mod butterflies;
mod stages;

use std::sync::{Arc, Mutex, PoisonError};

use num_complex::Complex32;
use rustfft::{Fft, FftPlannerScalar};

pub use butterflies::ODD_ROOTS;
pub use stages::{FftScratch, Stages};

/// Transforms of up to this length are kept for later callers, up to this many of them.
const LONGEST_KEPT: usize = 1 << 16;
const MOST_KEPT: usize = 16;

pub enum FixedFft {
    Staged(Stages),
    Scalar { forward: Arc<dyn Fft<f32>>, inverse: Arc<dyn Fft<f32>> },
}

impl FixedFft {
    pub fn of_len(len: usize) -> Arc<Self> {
        static KEPT: Mutex<Vec<(usize, Arc<FixedFft>)>> = Mutex::new(Vec::new());
        if len > LONGEST_KEPT {
            return Arc::new(Self::new(len));
        }
        let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
        let known = kept.iter().position(|&(kept_len, _)| kept_len == len).map(|index| kept.remove(index));
        let (_, fft) = known.unwrap_or_else(|| (len, Arc::new(Self::new(len))));
        kept.insert(0, (len, Arc::clone(&fft)));
        kept.truncate(MOST_KEPT);
        fft
    }

    fn new(len: usize) -> Self {
        if Self::is_quick(len) {
            return Self::Staged(Stages::new(len));
        }
        let mut planner = FftPlannerScalar::new();
        Self::Scalar { forward: planner.plan_fft_forward(len), inverse: planner.plan_fft_inverse(len) }
    }

    /// Whether the stages serve a length.
    pub fn is_quick(len: usize) -> bool {
        Stages::radices_for(len).is_some()
    }

    pub fn stages(&self) -> Option<&Stages> {
        match self {
            Self::Staged(stages) => Some(stages),
            Self::Scalar { .. } => None,
        }
    }

    /// Transforms in place with exp(−2πi·nk/N).
    pub fn forward(&self, values: &mut [Complex32], scratch: &mut FftScratch) {
        match self {
            Self::Staged(stages) => stages.transform(values, scratch, false),
            Self::Scalar { forward, .. } => forward.process(values),
        }
    }

    /// Transforms in place with exp(+2πi·nk/N), and does not divide by N.
    pub fn inverse(&self, values: &mut [Complex32], scratch: &mut FftScratch) {
        match self {
            Self::Staged(stages) => stages.transform(values, scratch, true),
            Self::Scalar { inverse, .. } => inverse.process(values),
        }
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::Level;
    use num_complex::Complex64;

    use super::*;
    use crate::science::spectra::{Transform, narrow};
    use crate::testing::noise;

    const LENGTHS: [usize; 12] = [8, 16, 24, 40, 56, 64, 512, 1000, 4096, 8 * 2 * 3 * 5 * 7, 8 * 4 * 81 * 49, 1001];

    #[test]
    fn it_matches_the_exact_transform_and_the_forward_one_undoes_it() {
        for len in LENGTHS {
            let input = noise(len, 1);
            let mut exact = Vec::from_iter(input.iter().map(|x| Complex64::new(x.re.into(), x.im.into())));
            Transform::new(len).apply(&mut exact);
            let (fft, mut values, mut scratch) = (FixedFft::of_len(len), input.clone(), FftScratch::default());
            fft.inverse(&mut values, &mut scratch);
            let tolerance = 1.5e-6 * (len as f32).sqrt();
            assert!(values.iter().zip(exact).all(|(value, exact)| (value - narrow(exact)).norm() < tolerance), "{len}");
            fft.forward(&mut values, &mut scratch);
            assert!(values.iter().zip(input).all(|(value, input)| (value / len as f32 - input).norm() < 2e-6), "{len}");
        }
    }

    #[test]
    fn the_width_of_simd_changes_no_bit() {
        for len in LENGTHS.into_iter().filter(|&len| FixedFft::is_quick(len)) {
            let [narrowest, widest] = [Level::baseline(), Level::new()].map(|level| {
                let mut values = noise(len, 2);
                Stages::new(len).transform_at(level, &mut values, &mut FftScratch::default(), false);
                values
            });
            assert!(narrowest == widest, "{len}");
        }
    }
}
