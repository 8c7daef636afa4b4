//! Finds ripple in a bandpass. A reflection in a cable or between a dish and its feed makes the gain vary with a fixed
//! period in frequency, so the ripple stands out as a few strong components in a Fourier transform across the band.

use num_complex::Complex32;

use crate::science::fixed_fft::{FftScratch, FixedFft};
use crate::science::statistics::noise_level;

/// A component is ripple if it has this many times the power of the others. Noise does that once in 10⁸.
const LEAST_POWER: f32 = 18.0;

/// A shorter period, in bins, is left alone. It could only be a comb of lines.
const SHORTEST_PERIOD: usize = 4;

/// A measured ripple is everywhere uncertain by this share of its amplitude.
const USUAL_ERROR_SHARE: f32 = 0.025;

/// A group of residuals that lies this many standard deviations too low shows that the ripple is wrong there.
const WRONG_DEVIATIONS: f32 = 3.0;

/// The ripple is then doubted for this many such groups to each side.
const WRONG_REACH: usize = 4;

/// The periodic part of some residuals, in which NaN stands for a missing one.
pub fn periodic_part(residuals: impl Iterator<Item = f32>) -> Vec<f32> {
    let mut values = Vec::from_iter(residuals.map(|value| Complex32::from(if value.is_nan() { 0.0 } else { value })));
    let len = values.len();
    let (fft, mut scratch) = (FixedFft::of_len(len), FftScratch::default());
    fft.forward(&mut values, &mut scratch);
    let least_power = LEAST_POWER * noise_level(&mut Vec::from_iter(values.iter().map(Complex32::norm_sqr)));

    // A period that does not divide the band leaks into the neighbouring components, which are kept with it.
    let is_strong = Vec::from_iter(values.iter().map(|value| value.norm_sqr() > least_power));
    for (cycles, value) in values.iter_mut().enumerate() {
        let is_slow_enough = cycles.min(len - cycles) * SHORTEST_PERIOD <= len;
        if !is_slow_enough || !is_strong[cycles.saturating_sub(4)..len.min(cycles + 5)].contains(&true) {
            *value = Complex32::ZERO;
        }
    }
    fft.inverse(&mut values, &mut scratch);
    values.iter().map(|value| value.re / len as f32).collect()
}

/// How far a measured ripple may lie under the true one at each place. It is least certain at the band's ends, and where
/// its phase jumps. Such places show by `residuals` that lie too low for a noise with some `deviation`.
pub fn likely_errors(ripple: &[f32], residuals: &[f32], deviation: f32) -> Vec<f32> {
    let len = ripple.len();
    let amplitude = ripple.iter().copied().fold(0.0, f32::max);
    let near_ends = (0..len).map(|index| amplitude / (1 + index.min(len - 1 - index)) as f32);
    let mut errors = Vec::from_iter(near_ends.map(|error| error + USUAL_ERROR_SHARE * amplitude.min(10.0 * deviation)));
    for group_len in [1, 4, 16] {
        for (first, group) in
            (0usize..).step_by(group_len.max(2) / 2).zip(residuals.windows(group_len).step_by(group_len.max(2) / 2))
        {
            let deficit = -group.iter().sum::<f32>() / group_len as f32;
            // Single values are many, and so must lie lower still.
            if deficit > (WRONG_DEVIATIONS + 1.0 / group_len as f32) * deviation / (group_len as f32).sqrt() {
                let reach = WRONG_REACH * group_len.max(4);
                let near = &mut errors[first.saturating_sub(reach)..len.min(first + group_len + reach)];
                near.iter_mut().for_each(|error| *error = error.max(deficit.min(amplitude)));
            }
        }
    }
    errors
}
