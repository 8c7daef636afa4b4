//! Finds the weights that interpolate an amplitude at one drift rate from those at the coarse rates around it, and
//! bounds the error of that interpolation.
//!
//! From one coarse rate to the next, each sample's part in an amplitude turns by some angle. Those angles lie within a
//! *band* of less than half a turn, so the amplitude is a band-limited function of the rate.
//!
//! Throughout, `spacing` is that of the coarse rates in units of 1/T², for spectra of T seconds. `fraction`, from 0
//! to 1, is the share of it by which the wanted rate lies above a coarse one. A `band` is in turns.

#[cfg(test)]
mod tests;

use std::array::from_fn;
use std::f64::consts::{PI, TAU};

use crate::science::{Length, solve};

/// A spike is bounded by this many coarse rates to each side.
pub const RATES_PER_SIDE: i64 = 12;
const TAPS: usize = 2 * RATES_PER_SIDE as usize;

/// How much the magnitudes of the weights count against their interpolation error, when they are fitted.
const MAGNITUDE_COST: f64 = 0.01;

/// How many times the fit is repeated with new costs.
const REWEIGHTINGS: usize = 12;

/// −ln of the chance that an autocorrelation exceeds its bound.
const MINUS_LN_P: f64 = 21.0;

/// A screen may take the edge of a coarse rate's spectrum to lie at the nearest cell, which is up to this far off.
const EDGE_TOLERANCE_BINS: f64 = 0.25;

/// The error is evaluated at this many angles to each side of the band's middle.
const ANGLES: usize = 128;

fn sinc(x: f64) -> f64 {
    if x == 0.0 { 1.0 } else { libm::sin(PI * x) / (PI * x) }
}

/// The error with which weights interpolate a phasor of size 1, for each angle from the band's middle outward.
/// `distances` are those of the coarse rates from the wanted one, in spacings.
fn interpolation_errors<const LEN: usize>(
    weights: [f64; LEN],
    distances: [f64; LEN],
    band: f64,
) -> impl Iterator<Item = f64> {
    (0..=ANGLES).map(move |angle| {
        // The true value is 1.
        let mut real_error = -1.0;
        let mut imaginary_error: f64 = 0.0;
        for (weight, distance) in weights.into_iter().zip(distances) {
            let (sin, cos) = libm::sincos(TAU * band * angle as f64 / (2 * ANGLES) as f64 * distance);
            imaginary_error += weight * sin;
            real_error += weight * cos;
        }
        imaginary_error.hypot(real_error)
    })
}

/// Weights for a bound on a spike's amplitude, which holds for any samples.
pub struct SpikeWeights {
    magnitudes: [f32; TAPS],
    /// The greatest error of the weighted sum, even if all of a spectrum's energy works against it.
    error_allowance: f32,
}

impl SpikeWeights {
    pub fn new(spacing: f64, fraction: f64, fft_len: usize) -> Self {
        let band = spacing / 8.0;
        let distances: [f64; TAPS] = from_fn(|tap| tap as f64 + 1.0 - RATES_PER_SIDE as f64 - fraction);
        let correlation_by_lag: [f64; TAPS] = from_fn(|lag| sinc(band * lag as f64));
        let correlations_with_wanted = distances.map(|distance| sinc(band * distance));

        // Any weights give a bound. Iteratively reweighted least squares finds those that give a low one in noise.
        let mut weights = [1.0_f64; TAPS];
        for _ in 0..REWEIGHTINGS {
            let cost = |tap: usize| MAGNITUDE_COST / fft_len as f64 / (weights[tap].abs() + 1e-9);
            let entry = |row: usize, column: usize| {
                correlation_by_lag[row.abs_diff(column)] + if row == column { cost(row) } else { 0.0 }
            };
            weights = solve(from_fn(|row| from_fn(|column| entry(row, column))), correlations_with_wanted);
        }

        let worst_error = interpolation_errors(weights, distances, band).fold(1e-7, f64::max);
        // This is the amplitude of a bin that has all the energy of a spectrum whose mean power is 1.
        let greatest_amplitude = (fft_len as f64).sqrt();
        Self {
            magnitudes: weights.map(|weight| weight.abs() as f32),
            error_allowance: (1.01 * worst_error * greatest_amplitude) as f32,
        }
    }

    /// `crests` are the greatest amplitudes at the coarse rates around, by rising rate.
    pub fn bound(&self, crests: impl Iterator<Item = f32>) -> f32 {
        self.error_allowance + crests.zip(self.magnitudes).map(|(crest, magnitude)| crest * magnitude).sum::<f32>()
    }
}

/// Weights for a bound on an autocorrelation, which noise exceeds with a chance of exp(−[`MINUS_LN_P`]). An *echo*
/// is the delayed copy that an autocorrelation finds.
pub struct EchoWeights {
    /// The weights of the coarse rates just below and just above.
    magnitudes: [f32; 2],
    /// For each spectrum, the error that the weighted sum may have in white noise.
    error_allowances: Vec<f32>,
}

impl EchoWeights {
    pub fn new(spacing: f64, fraction: f64, length: &Length) -> Self {
        // This is the band of the longest delay, at which the two copies overlap for 3/4 of the spectrum and lie 1/4
        // apart. A shorter delay has the middle of that band.
        let band = spacing * 3.0 / 16.0;
        let distances = [-fraction, 1.0 - fraction];

        // These are the least-squares weights of two points.
        let correlation = sinc(band);
        let [below, above] = distances.map(|distance| sinc(band * distance));
        let determinant = 1.0 - correlation * correlation;
        let weights = [(below - correlation * above) / determinant, (above - correlation * below) / determinant];

        // An echo at the wanted rate loses as much as the mean square error, which the gain makes up for.
        let mean_square_error = worst_mean_square(interpolation_errors(weights, distances, band));
        let gain = 1.0 / (1.0 - mean_square_error);

        let fft_len = length.fft_len as f64;
        let allowance = |spectrum: usize| {
            // The later a spectrum is, the more bins a change of rate moves across its edge.
            let crossing_bins = 1.0 + (spectrum + 1) as f64 * spacing;
            let misplaced_bins = crossing_bins * fraction * (1.0 - fraction) + EDGE_TOLERANCE_BINS;
            let edge_variance = 4.0 * misplaced_bins * (weights[0] + weights[1]).powi(2);
            (gain * chernoff_bound(mean_square_error * fft_len / 2.0, edge_variance) / fft_len.sqrt()) as f32
        };
        Self {
            magnitudes: weights.map(|weight| (gain * weight.abs()) as f32),
            error_allowances: (0..length.spectra).map(allowance).collect(),
        }
    }

    /// `envelopes` are those of the coarse rates just below and just above. `noise_amplitude` is that of this
    /// spectrum's noise, over that of white noise.
    pub fn bound(&self, envelopes: [f32; 2], spectrum: usize, noise_amplitude: f32) -> f32 {
        self.magnitudes[0] * envelopes[0]
            + self.magnitudes[1] * envelopes[1]
            + noise_amplitude * self.error_allowances[spectrum]
    }
}

/// The greatest mean square of the first few errors, however many are taken.
fn worst_mean_square(errors: impl Iterator<Item = f64>) -> f64 {
    let mut sum_of_squares = 0.0;
    let mut worst: f64 = 0.0;
    for (error, count) in errors.zip(1..) {
        sum_of_squares += error * error;
        worst = worst.max(sum_of_squares / f64::from(count));
    }
    worst
}

/// A value that the sum of a normal part and of some bins' powers exceeds with a chance under exp(−[`MINUS_LN_P`]),
/// by Chernoff's bound. A bin that crosses the spectrum's edge changes its sign at odd delays, and so counts at most
/// twice.
fn chernoff_bound(normal_variance: f64, bins_variance: f64) -> f64 {
    let bound_at =
        |tilt: f64| (MINUS_LN_P + tilt * tilt / 2.0 * (normal_variance + bins_variance / (1.0 - 2.0 * tilt))) / tilt;
    (1..50).map(|hundredths| bound_at(f64::from(hundredths) / 100.0)).fold(f64::INFINITY, f64::min)
}
