//! Samples that are ready to be searched, and the one routine that decides a place.
//!
//! The screens only name places that may hold a signal. [`Search::decide`] hands each to its exact detector, so a
//! result does not depend on which device did the screening.

use std::ops::Range;
use std::sync::Arc;

use num_complex::Complex32;

use super::detector_input::DetectorInput;
use super::{Kind, Pair, Place, ScoreFloors, SearchSpec, Signal};
use super::{autocorr, gaussian, mean, pulse, spike, triplet};

/// A series or spectrum this far below the unit's mean power holds only rounding errors.
pub const SILENCE: f64 = 1e-11;

/// The running sum of the samples' energy is stored once in each block of this length.
const BLOCK_SAMPLES: usize = 64;

/// A smaller part of that running sum may be lost in its rounding, and so is summed by itself.
const LEAST_SHARE_OF_TOTAL: f64 = 1e-6;

fn add_energy(sum: f64, samples: &[Complex32]) -> f64 {
    samples.iter().fold(sum, |sum, x| sum + f64::from(x.norm_sqr()))
}

pub struct Search {
    pub spec: Arc<SearchSpec>,
    /// The samples after baseline smoothing.
    pub samples: Vec<Complex32>,
    /// The mean of |x|².
    pub sample_power: f64,
    /// The sum of |x|² before each block of samples, and after the last.
    energy_before_block: Vec<f64>,
}

impl Search {
    pub fn new(spec: Arc<SearchSpec>, smoothed: Vec<Complex32>) -> Self {
        let mut energy_before_block = vec![0.0];
        for block in smoothed.chunks(BLOCK_SAMPLES) {
            energy_before_block.push(add_energy(energy_before_block[energy_before_block.len() - 1], block));
        }
        let sample_power = energy_before_block[energy_before_block.len() - 1] / smoothed.len() as f64;
        Self { spec, samples: smoothed, sample_power, energy_before_block }
    }

    /// The sum of |x|² over some samples.
    pub fn energy(&self, samples: Range<usize>) -> f64 {
        let before = |end: usize| {
            let block = end / BLOCK_SAMPLES;
            add_energy(self.energy_before_block[block], &self.samples[block * BLOCK_SAMPLES..end])
        };
        let total = before(samples.end);
        let difference = total - before(samples.start);
        if difference > LEAST_SHARE_OF_TOTAL * total { difference } else { add_energy(0.0, &self.samples[samples]) }
    }

    /// The mean of all the pair's powers.
    pub fn mean_power(&self, pair: Pair) -> f64 {
        self.sample_power * self.spec.plan.length(pair).fft_len as f64
    }

    /// The signals of one place that are reported or reach the floors, in search order.
    ///
    /// `spectra` holds the powers of [`SearchSpec::spectra_of`] the place. A pulse search tries only
    /// the given `periods`, and a triplet search stops at `max_triplets` signals.
    pub fn decide(
        &self,
        pair: Pair,
        place: Place,
        periods: Range<usize>,
        spectra: &[f64],
        floors: &ScoreFloors,
        max_triplets: usize,
    ) -> Vec<Signal> {
        let fft_len = self.spec.plan.length(pair).fft_len;
        let series: Vec<f64>;
        let powers = if place.kind.in_spectrum() {
            spectra
        } else {
            series = spectra.iter().skip(place.bin as usize).step_by(fft_len).copied().collect();
            &series
        };
        let input = DetectorInput {
            spec: &self.spec,
            pair,
            bin: place.bin,
            first_spectrum: self.spec.spectra_of(pair, place).start,
            powers,
            mean: mean(powers),
            floor: floors.score[place.kind],
        };
        if input.mean <= SILENCE * self.mean_power(pair) {
            return Vec::new();
        }
        match place.kind {
            Kind::Spike => spike::detect(&input),
            Kind::Autocorr => autocorr::detect(&input),
            Kind::Gaussian => gaussian::detect(&input),
            Kind::Pulse => pulse::detect(&input, periods),
            Kind::Triplet => triplet::detect(&input, floors.high, max_triplets),
        }
    }
}
