//! Gets the tone search's spectra at five neighbouring coarse drift rates from one transform, at the middle one.
//!
//! From one rate to the next, the dechirping changes by a phase that is a parabola in time. Within a spectrum, that is
//! nearly a short sum of cosines, and it does not matter what the sum does in the padding. So the spectrum `d` rates
//! further on is a short convolution of the middle one, `X`:
//!
//! ```text
//! Y[m − 2d] = t₀ · X[m] + Σ tⱼ · sⱼ      sⱼ = X[m + j] + X[m − j]           for even j
//!                                        sⱼ = −i · (X[m + j] − X[m − j])    for odd j
//! ```
//!
//! The taps `t` for −d are the conjugates of those for +d, so the two share all their products.

use std::ops::Range;

/// The most rates that share a transform.
pub const GROUP_RATES: usize = 5;

/// The taps for the next rate and for the one after it, as real and imaginary parts.
///
/// They are least-squares fits, with a small penalty on their size, which keeps them from amplifying rounding errors. What
/// they leave of the parabola is about as small as the rounding of a 16-bit float.
pub const NEAR_TAPS: [[f32; 2]; 6] = [
    [-0.101_752, -0.138_129],
    [0.651_760, 0.509_696],
    [0.010_906, 0.591_265],
    [0.124_998, -0.171_692],
    [0.039_921, -0.022_205],
    [-0.004_914, 0.001_142],
];
pub const FAR_TAPS: [[f32; 2]; 8] = [
    [0.465_512, 0.160_310],
    [0.013_394, 0.112_332],
    [-0.219_005, -0.115_898],
    [-0.398_310, 0.377_674],
    [-0.560_192, -0.038_917],
    [0.239_864, 0.170_552],
    [0.046_544, 0.074_393],
    [-0.003_389, -0.012_104],
];

/// How far into a group of some rates the one that is transformed lies.
pub fn middle_of(rates: &Range<i64>) -> i64 {
    (rates.end - rates.start).min(GROUP_RATES as i64) / 2
}

#[cfg(test)]
mod tests {
    use std::f64::consts::PI;

    use num_complex::Complex64;

    use super::*;

    #[test]
    fn the_taps_give_the_parabolas_of_phase() {
        for (rates_on, taps) in [(1.0, &NEAR_TAPS[..]), (2.0, &FAR_TAPS[..])] {
            // The time runs from −½ to ½ of a spectrum.
            let error_at = |time: f64| {
                let term = |(j, &[re, im]): (usize, &[f32; 2])| {
                    let factor = [2.0, 2.0, -2.0, -2.0][j % 4] / if j == 0 { 2.0 } else { 1.0 };
                    Complex64::new(re.into(), im.into()) * factor * (j as f64 * PI * time).cos()
                };
                let sum: Complex64 = taps.iter().enumerate().map(term).sum();
                (sum - Complex64::cis(2.0 * PI * rates_on * time * time)).norm()
            };
            let errors = Vec::from_iter((0..=1000).map(|step| error_at(f64::from(step) / 1000.0 - 0.5)));
            let rms = (errors.iter().map(|error| error * error).sum::<f64>() / errors.len() as f64).sqrt();
            assert!(rms < 1.2e-4 && errors.iter().all(|&error| error < 6e-4), "{rates_on}: {rms}");
        }
    }
}
