//! Samples that are ready to be searched, and the one routine that decides a place.

use std::ops::Range;
use std::sync::Arc;

use num_complex::Complex32;

use super::site::Site;
use super::{Kind, Pair, Place, ScoreFloors, SearchSpec, Signal};
use super::{autocorr, gaussian, mean, pulse, spike, triplet};

/// A series or spectrum this far below the unit's mean power holds only rounding errors.
pub const SILENCE: f64 = 1e-11;

pub struct Search {
    pub spec: Arc<SearchSpec>,
    /// After smoothing.
    pub samples: Vec<Complex32>,
    /// The mean of |x|².
    pub sample_power: f64,
}

impl Search {
    pub fn new(spec: Arc<SearchSpec>, smoothed: Vec<Complex32>) -> Self {
        let energy: f64 = smoothed.iter().map(|x| f64::from(x.norm_sqr())).sum();
        Self { spec, sample_power: energy / smoothed.len() as f64, samples: smoothed }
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
