//! Baseline smoothing, the first step of a work unit's search. It removes the bandpass, so that noise has the same
//! power in every bin.
//!
//! Each chunk of samples is transformed, divided by the root of a running (boxcar) mean of its power, and transformed
//! back.

use std::sync::Arc;

use num_complex::{Complex32, Complex64};
use rustfft::{Fft, FftPlannerScalar};

use super::Settings;
use super::spectra::narrow;

/// Parts of a band this far below its mean hold only rounding errors, and are left empty.
const EMPTY_BAND: f64 = 1e-13;

pub struct Smoother {
    to_spectrum: Arc<dyn Fft<f64>>,
    to_samples: Arc<dyn Fft<f64>>,
    boxcar_bins: usize,
}

impl Smoother {
    pub fn new(settings: &Settings) -> Self {
        let mut planner = FftPlannerScalar::new();
        Self {
            to_spectrum: planner.plan_fft_inverse(settings.bsmooth_chunk_size),
            to_samples: planner.plan_fft_forward(settings.bsmooth_chunk_size),
            boxcar_bins: settings.bsmooth_boxcar_length,
        }
    }

    /// Smooths one chunk of `bsmooth_chunk_size` samples.
    pub fn smooth(&self, chunk: &mut [Complex32]) {
        let len = chunk.len();
        // A boxcar of the whole band gives all bins one gain, which needs no transform.
        if self.boxcar_bins == len {
            let level: f64 = chunk.iter().map(|x| Complex64::new(x.re.into(), x.im.into()).norm_sqr()).sum();
            let gain = if level > 0.0 { 1.0 / (level / 2.0).sqrt() } else { 0.0 };
            return chunk.iter_mut().for_each(|x| *x = narrow(Complex64::new(x.re.into(), x.im.into()) * gain));
        }
        let mut spectrum: Vec<Complex64> = chunk.iter().map(|x| Complex64::new(x.re.into(), x.im.into())).collect();
        self.to_spectrum.process(&mut spectrum);
        // Positions count from the band's edge, so that the boxcar never spans the two edges.
        spectrum.rotate_left(len / 2);

        let mut power_below = vec![0.0; len + 1];
        for (position, value) in spectrum.iter().enumerate() {
            power_below[position + 1] = power_below[position] + value.norm_sqr();
        }
        let empty_level = EMPTY_BAND * power_below[len] / len as f64;
        for (position, value) in spectrum.iter_mut().enumerate() {
            let start = (position + 1).saturating_sub(self.boxcar_bins / 2).min(len - self.boxcar_bins);
            let level = (power_below[start + self.boxcar_bins] - power_below[start]) / self.boxcar_bins as f64;
            *value *= if level > empty_level { 1.0 / (level / 2.0).sqrt() } else { 0.0 };
        }

        spectrum.rotate_right(len / 2);
        self.to_samples.process(&mut spectrum);
        for (sample, value) in chunk.iter_mut().zip(spectrum) {
            *sample = narrow(value / len as f64);
        }
    }
}
