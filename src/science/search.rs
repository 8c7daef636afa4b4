//! Samples that are ready to be searched, and the one routine that decides a place.

use std::ops::Range;
use std::sync::Arc;

use num_complex::Complex32;

use super::site::Site;
use super::{Kind, Pair, Place, ScoreFloors, SearchSpec, Signal};
use super::{autocorr, gaussian, mean, pulse, spike, triplet};

/// A series or spectrum this far below the unit's mean power holds only rounding errors.
pub const SILENCE: f64 = 1e-11;

const BLOCK: usize = 64;

fn add_energy(sum: f64, samples: &[Complex32]) -> f64 {
    samples.iter().fold(sum, |sum, x| sum + f64::from(x.norm_sqr()))
}

pub struct Search {
    pub spec: Arc<SearchSpec>,
    /// After smoothing.
    pub samples: Vec<Complex32>,
    /// The mean of |x|².
    pub sample_power: f64,
    /// The sum of |x|² before each block of samples, and after the last.
    energies: Vec<f64>,
}

impl Search {
    pub fn new(spec: Arc<SearchSpec>, smoothed: Vec<Complex32>) -> Self {
        let mut energies = vec![0.0];
        for block in smoothed.chunks(BLOCK) {
            energies.push(add_energy(energies[energies.len() - 1], block));
        }
        Self { spec, sample_power: energies[energies.len() - 1] / smoothed.len() as f64, samples: smoothed, energies }
    }

    /// The sum of |x|² over some samples.
    pub fn energy(&self, samples: Range<usize>) -> f64 {
        let before = |end: usize| add_energy(self.energies[end / BLOCK], &self.samples[end - end % BLOCK..end]);
        before(samples.end) - before(samples.start)
    }

    /// The mean of all the pair's powers.
    pub fn mean_power(&self, pair: Pair) -> f64 {
        self.sample_power * self.spec.plan.length(pair).fft_len as f64
    }

    /// The signals of one place that are reported or reach the floors, in search order.
    ///
    /// `spectra` holds the powers of [`SearchSpec::spectra_of`] the place. A pulse search tries only
    /// the given `periods`, and a triplet search stops at `most` signals.
    pub fn decide(
        &self,
        pair: Pair,
        place: Place,
        periods: Range<usize>,
        spectra: &[f64],
        floors: &ScoreFloors,
        most: usize,
    ) -> Vec<Signal> {
        let fft_len = self.spec.plan.length(pair).fft_len;
        let series: Vec<f64>;
        let powers = if place.kind.in_spectrum() {
            spectra
        } else {
            series = spectra.iter().skip(place.bin as usize).step_by(fft_len).copied().collect();
            &series
        };
        let site = Site {
            spec: &self.spec,
            pair,
            bin: place.bin,
            start: self.spec.spectra_of(pair, place).start,
            powers,
            mean: mean(powers),
            floor: floors.score[place.kind],
        };
        if site.mean <= SILENCE * self.mean_power(pair) {
            return Vec::new();
        }
        match place.kind {
            Kind::Spike => spike::detect(&site),
            Kind::Autocorr => autocorr::detect(&site),
            Kind::Gaussian => gaussian::detect(&site),
            Kind::Pulse => pulse::detect(&site, periods),
            Kind::Triplet => triplet::detect(&site, floors.high, most),
        }
    }
}
