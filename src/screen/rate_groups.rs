//! Gets the padded spectra at five neighbouring coarse drift rates from one transform, at the middle one. The tone
//! search does that on every screen, and the coarse pass on the CPU.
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

use std::array::from_fn;
use std::ops::Range;

use num_complex::{Complex32, Complex64};

use crate::science::solve;
use crate::science::spectra::turn;

/// The most rates that share a transform.
pub const GROUP_RATES: usize = 5;

/// The index of the transformed rate within a whole group.
pub const MIDDLE_MEMBER: usize = GROUP_RATES / 2;

/// The taps read the cells up to this far to each side.
pub const REACH_CELLS: usize = 7;

/// The taps serve for rates that lie at most this far apart, in units of 1/T² for spectra of T seconds. It is a little
/// over 2, so as to allow for rounding.
pub const WIDEST_SPACING: f64 = 2.01;

/// What [`GroupTaps::fitted`] leaves of a parabola's phasor has at most this root mean square.
pub const FITTED_ERROR: f32 = 3e-5;

/// The taps for the next rate and for the one after it, as real and imaginary parts.
#[derive(Clone, Copy)]
pub struct GroupTaps {
    pub near: [[f32; 2]; 6],
    pub far: [[f32; 2]; REACH_CELLS + 1],
}

impl GroupTaps {
    /// The taps of the tone search, whose rates lie 2/T² apart. They are fitted with a greater penalty on their size, because
    /// a device applies them to 16-bit floats. What they leave of the parabola is about as small as the rounding of those.
    pub const OF_TONES: Self = Self {
        near: [
            [-0.101_752, -0.138_129],
            [0.651_760, 0.509_696],
            [0.010_906, 0.591_265],
            [0.124_998, -0.171_692],
            [0.039_921, -0.022_205],
            [-0.004_914, 0.001_142],
        ],
        far: [
            [0.465_512, 0.160_310],
            [0.013_394, 0.112_332],
            [-0.219_005, -0.115_898],
            [-0.398_310, 0.377_674],
            [-0.560_192, -0.038_917],
            [0.239_864, 0.170_552],
            [0.046_544, 0.074_393],
            [-0.003_389, -0.012_104],
        ],
    };

    /// The taps for rates that lie `spacing` apart, which must be at most [`WIDEST_SPACING`].
    pub fn fitted(spacing: f64) -> Self {
        Self { near: fit(spacing), far: fit(2.0 * spacing) }
    }

    /// The factor by which each of the middle rate's cells, from [`REACH_CELLS`] below on, enters a cell of some member.
    pub fn of_member(&self, member: usize) -> [Complex32; 2 * REACH_CELLS + 1] {
        let taps = [&[[1.0, 0.0]], &self.near[..], &self.far[..]][member.abs_diff(MIDDLE_MEMBER)];
        from_fn(|cell| {
            let j = cell.abs_diff(REACH_CELLS);
            let [re, im] = taps.get(j).copied().unwrap_or_default();
            let tap = Complex32::new(re, if member < MIDDLE_MEMBER { -im } else { im });
            match (j % 2, cell > REACH_CELLS) {
                (0, _) => tap,
                (_, true) => -Complex32::I * tap,
                (_, false) => Complex32::I * tap,
            }
        })
    }
}

/// What tap `j` multiplies the sample at some time by. The time runs from −½ to ½ of a spectrum.
fn cosine_of_tap(j: usize, time: f64) -> f64 {
    let factor = if j == 0 { 1.0 } else { [2.0, 2.0, -2.0, -2.0][j % 4] };
    factor * turn(j as f64 * time / 2.0).re
}

/// The phasor by which a change of rate, in units of 1/T², multiplies the sample at some time.
fn parabola(rate_change: f64, time: f64) -> Complex64 {
    turn(rate_change * time * time / 2.0)
}

/// Fits taps to a parabola by least squares. A small penalty on their size keeps them from amplifying rounding errors.
fn fit<const TAPS: usize>(rate_change: f64) -> [[f32; 2]; TAPS] {
    const TIMES: usize = 128;
    const PENALTY: f64 = 4e-12;
    // Both sides of the equation are even in time.
    let times = (0..TIMES).map(|step| (step as f64 + 0.5) / (2 * TIMES) as f64);
    let mean_with_tap = |j: usize, other: &dyn Fn(f64) -> f64| {
        times.clone().map(|time| cosine_of_tap(j, time) * other(time)).sum::<f64>() / TIMES as f64
    };
    let entry = |j: usize, k: usize| mean_with_tap(j, &|time| cosine_of_tap(k, time)) + PENALTY * f64::from(j == k);
    let matrix: [[f64; TAPS]; TAPS] = from_fn(|j| from_fn(|k| entry(j, k)));
    let re = solve(matrix, from_fn(|j| mean_with_tap(j, &|time| parabola(rate_change, time).re)));
    let im = solve(matrix, from_fn(|j| mean_with_tap(j, &|time| parabola(rate_change, time).im)));
    from_fn(|j| [re[j] as f32, im[j] as f32])
}

/// How far into a group of some rates the one that is transformed lies.
pub fn middle_of(rates: &Range<i64>) -> i64 {
    (rates.end - rates.start).min(GROUP_RATES as i64) / 2
}

#[cfg(test)]
mod tests {
    use std::f64::consts::PI;

    use super::*;

    /// The root mean square and the greatest of what the taps leave of any member's parabola.
    fn errors(taps: GroupTaps, spacing: f64) -> (f64, f64) {
        let mut worst_rms: f64 = 0.0;
        let mut greatest: f64 = 0.0;
        for (member, rates_on) in (0..GROUP_RATES).zip(-2..) {
            // The cell that lies j above turns the spectrum's last sample by j half turns more.
            let error_at = |time: f64| {
                let term = |(tap, j): (Complex32, i32)| {
                    Complex64::new(tap.re.into(), tap.im.into()) * Complex64::cis(f64::from(j) * PI * (time + 0.5))
                };
                let sum: Complex64 = taps.of_member(member).into_iter().zip(-(REACH_CELLS as i32)..).map(term).sum();
                (sum - Complex64::cis(PI * spacing * f64::from(rates_on) * time * time)).norm()
            };
            let errors = Vec::from_iter((0..=1000).map(|step| error_at(f64::from(step) / 1000.0 - 0.5)));
            let mean_square = errors.iter().map(|error| error * error).sum::<f64>() / errors.len() as f64;
            worst_rms = worst_rms.max(mean_square.sqrt());
            greatest = errors.into_iter().fold(greatest, f64::max);
        }
        (worst_rms, greatest)
    }

    #[test]
    fn the_taps_give_the_parabolas_of_phase() {
        let (rms, greatest) = errors(GroupTaps::OF_TONES, 2.0);
        assert!(rms < 1.2e-4 && greatest < 6e-4, "{rms}, {greatest}");
        for spacing in [0.1, 1.0, 1.5, 1.998, WIDEST_SPACING] {
            let (rms, _) = errors(GroupTaps::fitted(spacing), spacing);
            assert!(rms < f64::from(FITTED_ERROR), "{spacing}: {rms}");
        }
    }
}
