//! A unit that is ready to be searched, and the one routine that decides a place.

use std::ops::Range;
use std::sync::OnceLock;

use num_complex::Complex32;

use super::pulse::Folds;
use super::spectra::{Chirp, Transform};
use super::{Finding, Kind, Observation, Pair, PerKind, Place, Plan, Settings, Shape, Signal};
use super::{autocorr, gaussian, pulse, spike, triplet};

/// A series or spectrum this far below the unit's mean power holds only rounding errors.
pub const SILENCE: f64 = 1e-11;

/// What is of interest besides reported signals.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bars {
    /// The least score of an unreported signal.
    pub score: PerKind<f64>,
    /// The power, over its segment's mean, from which a position is high. This is
    /// `triplet_thresh`, except in a check that wants triplets to be common.
    pub high: f64,
}

impl Bars {
    /// Bars that only reported signals pass.
    pub fn reports_only(settings: &Settings) -> Self {
        Self { score: PerKind([f64::INFINITY; 5]), high: settings.triplet_thresh }
    }

    /// Raises a bar to what the unit's best is sure to reach, given a score from anywhere in it.
    pub fn hint(&mut self, kind: Kind, score: f64) {
        match kind {
            // An earlier report may shut this one out, but then scores at least that much itself.
            Kind::Gaussian => self.raise(kind, score.min(gaussian::LEAST_REPORTED_SCORE)),
            Kind::Triplet => {}
            _ => self.raise(kind, score),
        }
    }

    pub fn raise(&mut self, kind: Kind, score: f64) {
        self.score[kind] = self.score[kind].max(score);
    }
}

pub struct Search {
    pub observation: Observation,
    pub settings: Settings,
    pub plan: Plan,
    /// After smoothing.
    pub samples: Vec<Complex32>,
    /// The mean of |x|².
    pub sample_power: f64,
    pub beam: gaussian::Beam,
    /// For each of the plan's lengths.
    folds: Vec<Folds>,
    transforms: Vec<OnceLock<Transform>>,
}

impl Search {
    pub fn new(
        observation: Observation,
        settings: Settings,
        plan: Plan,
        smoothed: Vec<Complex32>,
        folds: Vec<Folds>,
    ) -> Self {
        let energy: f64 = smoothed.iter().map(|x| f64::from(x.norm_sqr())).sum();
        Self {
            beam: gaussian::Beam::new(&observation, &settings),
            sample_power: energy / smoothed.len() as f64,
            transforms: plan.lengths.iter().map(|_| OnceLock::new()).collect(),
            samples: smoothed,
            observation,
            settings,
            plan,
            folds,
        }
    }

    pub fn chirp(&self, pair: Pair) -> Chirp {
        Chirp::new(self.plan.drift_hz_per_s(pair), self.observation.sample_rate)
    }

    pub fn folds(&self, pair: Pair) -> &Folds {
        &self.folds[usize::from(pair.length)]
    }

    pub fn transform(&self, pair: Pair) -> &Transform {
        self.transforms[usize::from(pair.length)].get_or_init(|| Transform::new(self.plan.length(pair).fft_len))
    }

    /// The mean of all the pair's powers.
    pub fn mean_power(&self, pair: Pair) -> f64 {
        self.sample_power * self.plan.length(pair).fft_len as f64
    }

    /// A signal of this kind is reported only if its score exceeds this.
    pub fn report_score(&self, kind: Kind) -> f64 {
        match kind {
            Kind::Spike => self.settings.spike_thresh,
            Kind::Autocorr => self.settings.autocorr_thresh,
            Kind::Pulse => 1.0,
            Kind::Gaussian | Kind::Triplet => f64::NEG_INFINITY,
        }
    }

    /// The best signal of a kind needs a score above this.
    pub fn least_best_score(&self, kind: Kind) -> f64 {
        match kind {
            Kind::Gaussian => gaussian::LEAST_BEST_SCORE,
            Kind::Pulse => self.settings.pulse_display_thresh,
            _ => 0.0,
        }
    }

    /// Every place of a pair, in search order.
    pub fn places(&self, pair: Pair) -> impl Iterator<Item = Place> {
        let length = self.plan.length(pair);
        let (bins, segments) = (1..length.fft_len, 0..length.segments.count);
        let in_spectra =
            (0..length.spectra).flat_map(|m| [Kind::Spike, Kind::Autocorr].map(|kind| Place::new(kind, 0, m)));
        let in_series = bins.clone().map(|bin| Place::new(Kind::Gaussian, bin, 0));
        let in_segments = bins.flat_map(move |bin| {
            segments.clone().flat_map(move |i| [Kind::Triplet, Kind::Pulse].map(|kind| Place::new(kind, bin, i)))
        });
        in_spectra.chain(in_series).chain(in_segments).filter(move |place| self.plan.searches(pair, place.kind))
    }

    /// Whether [`Self::places`] has this one.
    pub fn has_place(&self, pair: Pair, place: Place) -> bool {
        let length = self.plan.length(pair);
        let (bins, indices) = match place.kind {
            Kind::Spike | Kind::Autocorr => (0..1, length.spectra),
            Kind::Gaussian => (1..length.fft_len, 1),
            Kind::Pulse | Kind::Triplet => (1..length.fft_len, length.segments.count),
        };
        self.plan.searches(pair, place.kind) && bins.contains(&(place.bin as usize)) && (place.index as usize) < indices
    }

    /// The spectra that a place is made of.
    pub fn spectra_of(&self, pair: Pair, place: Place) -> Range<usize> {
        let (length, index) = (self.plan.length(pair), place.index as usize);
        match place.kind {
            Kind::Spike | Kind::Autocorr => index..index + 1,
            Kind::Gaussian => 0..length.spectra,
            Kind::Pulse | Kind::Triplet => length.segments.get(index),
        }
    }

    /// The signals of one place that are reported or reach the bars, in search order.
    ///
    /// `spectra` holds the powers of [`Self::spectra_of`] the place. A pulse search tries only
    /// the given `periods`, and a triplet search stops at `most` signals.
    pub fn decide(
        &self,
        pair: Pair,
        place: Place,
        periods: Range<usize>,
        spectra: &[f64],
        bars: &Bars,
        most: usize,
    ) -> Vec<Finding> {
        let fft_len = self.plan.length(pair).fft_len;
        let series: Vec<f64>;
        let powers = if place.kind.in_spectrum() {
            spectra
        } else {
            series = spectra.iter().skip(place.bin as usize).step_by(fft_len).copied().collect();
            &series
        };
        let site = Site {
            search: self,
            pair,
            bin: place.bin,
            start: self.spectra_of(pair, place).start,
            powers,
            mean: super::mean(powers),
            bar: bars.score[place.kind],
        };
        if site.mean <= SILENCE * self.mean_power(pair) {
            return Vec::new();
        }
        match place.kind {
            Kind::Spike => spike::detect(&site),
            Kind::Autocorr => autocorr::detect(&site),
            Kind::Gaussian => gaussian::detect(&site),
            Kind::Pulse => pulse::detect(&site, periods),
            Kind::Triplet => triplet::detect(&site, bars.high, most),
        }
    }
}

/// A place as its detector sees it.
pub(super) struct Site<'a> {
    pub search: &'a Search,
    pub pair: Pair,
    pub bin: u32,
    /// The first spectrum.
    pub start: usize,
    /// A spectrum, a bin's series, or a segment of one.
    pub powers: &'a [f64],
    pub mean: f64,
    /// The least score at which an unreported signal is wanted.
    pub bar: f64,
}

impl Site<'_> {
    /// How long some number of spectra last.
    pub fn seconds(&self, spectra: f64) -> f64 {
        spectra * self.search.plan.length(self.pair).fft_len as f64 / self.search.observation.sample_rate
    }

    /// A signal at the middle of the spectrum that lies `offset` spectra into the place.
    pub fn signal(&self, offset: f64, peak_power: f64, mean_power: f64, shape: Shape) -> Signal {
        let plan = &self.search.plan;
        Signal {
            peak_power: peak_power as f32,
            mean_power: mean_power as f32,
            seconds: self.seconds(self.start as f64 + offset + 0.5),
            bin: self.bin,
            fft_len: plan.length(self.pair).fft_len as u32,
            drift_hz_per_s: plan.drift_hz_per_s(self.pair),
            shape,
        }
    }
}
