//! Evens out a tile's noise in time, where a receiver's gain has stepped or a recorder has written zeros.
//!
//! SETI@home's detectors take any rise that all bins share for a pulse in each of them, and any spectrum that is nearly
//! empty for a spike. A frame of the spectrogram is too long to place such a change, so its level is fitted to short
//! blocks of samples.

use std::ops::Range;

use num_complex::Complex32;

use super::noise::levels::{Levels, MeanPowers};
use crate::science::elementary::exp;
use crate::science::statistics::sum_of;

const BLOCK_SAMPLES: usize = 32;

/// A rise or a fall that lasts for fewer blocks than this is left as it is.
const SHORTEST_CHANGE_BLOCKS: usize = 8;

/// A quiet block's power is raised by at most this factor, and filler noise makes up the rest.
const GREATEST_GAIN: f32 = 8.0;

/// Brings the noise in some `ranges` of whitened samples to a power of 1.
pub fn even_out(samples: &mut [Complex32], ranges: &[Range<usize>], filler: &[Complex32]) {
    if ranges.is_empty() {
        return;
    }
    let power_of = |block: &[Complex32]| (sum_of(block, |sample| sample.norm_sqr()) / block.len() as f32).max(0.01);
    let powers = Vec::from_iter(samples.chunks(BLOCK_SAMPLES).map(power_of));
    let shape = BLOCK_SAMPLES as f32;
    let levels =
        Levels::of(MeanPowers { values: &powers, shape, correlation: 1.0, narrowest_bump: SHORTEST_CHANGE_BLOCKS });

    for block in ranges.iter().flat_map(|range| range.start.div_ceil(BLOCK_SAMPLES)..range.end / BLOCK_SAMPLES) {
        // Beside a step the safe level is too high. The noise is then turned down too far, and filled up again.
        let gain = levels.safe_level(block).recip().min(GREATEST_GAIN);
        let likeliest = if levels.margins[block] > 0.1 { powers[block] } else { exp(levels.ln_levels[block]) };
        let amplitudes = [gain, (1.0 - gain * likeliest).max(0.0)].map(f32::sqrt);
        for index in block * BLOCK_SAMPLES..(block + 1) * BLOCK_SAMPLES {
            // The samples may hold some of the filler already, so it is taken backwards here.
            samples[index] = amplitudes[0] * samples[index] + amplitudes[1] * filler[filler.len() - 1 - index];
        }
    }
}
