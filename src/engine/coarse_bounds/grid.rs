//! Lays out the coarse drift rates of one FFT length, and bounds the scores of the pairs that lie between them.
//!
//! Coarse rate number r has the drift rate of every `stride`-th pair, counted from drift rate 0. A pair's *offset* is
//! how many pairs it lies above the coarse rate below it. Spacings are in units of 1/T², for spectra of T seconds.

use std::ops::RangeInclusive;

use super::weights::{EchoWeights, RATES_PER_SIDE, SpikeWeights};
use crate::science::spectra::Chirp;
use crate::science::{Length, Pair, SILENCE, Search, SearchSpec, Settings};
use crate::screen::coarse_pass::CoarsePeak;

/// A spacing of the coarse rates, and how far the thresholds must lie over the noise for it to rule out much. The
/// greatest score of noise in N bins is about ln N.
struct RateSpacing {
    /// The coarse rates lie at most this far apart.
    widest: f64,
    spike_headroom: f64,
    autocorr_headroom: f64,
}

const NARROW: RateSpacing = RateSpacing { widest: 2.0, spike_headroom: 9.0, autocorr_headroom: 4.0 };

/// Fewer rates give higher bounds, which will do only where no bests are sought and the thresholds are high.
const WIDE: RateSpacing = RateSpacing { widest: 3.0, spike_headroom: 15.5, autocorr_headroom: 10.0 };

impl RateSpacing {
    fn suits(&self, length: &Length, settings: &Settings) -> bool {
        let noise_score = (length.fft_len as f64).ln();
        (!length.spikes || settings.spike_thresh >= noise_score + self.spike_headroom)
            && (!length.autocorrs || settings.autocorr_thresh >= noise_score + self.autocorr_headroom)
    }
}

/// Shorter spectra are searched over time too, or have few drift rates.
const SHORTEST_FFT: usize = 1 << 12;

/// A coarse rate costs as much as two or three pairs, so it must stand for more than that.
const STRIDES: RangeInclusive<i64> = 4..=64;

/// The extra coarse rates beyond both ends of the range must not outnumber those within it.
const FEWEST_RATES: i64 = 2 * RATES_PER_SIDE;

/// Drift rates are rounded to `f32`, which must move none by more than this, in units of 1/T².
const RATE_TOLERANCE: f64 = 2e-3;

/// Each bound on an amplitude is raised by this factor, which covers [`RATE_TOLERANCE`].
const AMPLITUDE_MARGIN: f32 = 1.005;

/// To measure how uneven the samples' power is, a spectrum's time is cut into this many parts.
const TIME_PARTS: usize = 32;

/// Upper bounds on the scores of one spectrum. A bound is infinite or NaN where the coarse peaks tell nothing, and
/// otherwise 0 for a search that is not made.
#[derive(Clone, Copy)]
pub struct ScoreBounds {
    pub spike: f32,
    pub autocorr: f32,
}

pub struct CoarseGrid {
    /// The step in the drift index from one pair to the next.
    drift_step: i64,
    /// The number of pairs from one coarse rate to the next.
    stride: i64,
    /// The distance from one coarse rate to the next.
    pub spacing: f64,
    /// The weights for each offset. Either list is empty if the length lacks that search.
    spike_weights: Vec<SpikeWeights>,
    echo_weights: Vec<EchoWeights>,
    /// The [`unevenness`] of each spectrum.
    unevenness: Vec<f32>,
    /// How far chance may bring the [`CoarsePeak::spread`] of noise under 1, at a coarse rate or at the pair's own.
    spread_tolerance: f32,
}

impl CoarseGrid {
    /// Returns `None` where a coarse pass would spare little, or where its argument does not hold.
    pub fn new(search: &Search, length_index: usize, wants_bests: bool) -> Option<Self> {
        let SearchSpec { plan, settings, sample_rate, .. } = &*search.spec;
        let length = &plan.lengths[length_index];
        let fft_len = length.fft_len;
        if fft_len < SHORTEST_FFT || length.has_series(length.pulses) || !NARROW.suits(length, settings) {
            return None;
        }

        let spectrum_s = fft_len as f64 / sample_rate;
        let in_spacing_units = |drift_index: i64| drift_index as f64 * plan.drift_unit * spectrum_s * spectrum_s;
        let drift_step = (length.step_hz_per_s / plan.drift_unit).round() as i64;
        let pair_spacing = in_spacing_units(drift_step);
        let widest = if !wants_bests && WIDE.suits(length, settings) { WIDE.widest } else { NARROW.widest };
        let stride = ((widest / pair_spacing + 1e-3) as i64).min(*STRIDES.end());

        let pairs = || plan.pairs.iter().filter(|pair| usize::from(pair.length) == length_index);
        let fastest_drift = pairs().next_back()?.drift_index.abs();
        let is_regular = pairs().all(|pair| pair.drift_index % drift_step == 0)
            && in_spacing_units(fastest_drift) * f64::from(f32::EPSILON) / 2.0 <= RATE_TOLERANCE;
        if !is_regular || !STRIDES.contains(&stride) || 2 * fastest_drift / drift_step / stride < FEWEST_RATES {
            return None;
        }

        let spacing = pair_spacing * stride as f64;
        let fractions =
            |is_searched: bool| (0..stride).filter(move |_| is_searched).map(|offset| offset as f64 / stride as f64);
        let spike_weights = fractions(length.spikes).map(|fraction| SpikeWeights::new(spacing, fraction, fft_len));
        let echo_weights = fractions(length.autocorrs).map(|fraction| EchoWeights::new(spacing, fraction, length));
        Some(Self {
            drift_step,
            stride,
            spacing,
            spike_weights: spike_weights.collect(),
            echo_weights: echo_weights.collect(),
            unevenness: (0..length.spectra).map(|spectrum| unevenness(search, fft_len, spectrum)).collect(),
            spread_tolerance: 16.0 / (fft_len as f32).sqrt(),
        })
    }

    /// The chirp that undoes a coarse rate.
    pub fn chirp(&self, spec: &SearchSpec, rate: i64) -> Chirp {
        Chirp::new((rate * self.stride * self.drift_step) as f64 * spec.plan.drift_unit, spec.sample_rate)
    }

    /// The coarse rates whose peaks bound a pair.
    pub fn rates_around(&self, pair: Pair) -> RangeInclusive<i64> {
        let rate_below = (pair.drift_index / self.drift_step).div_euclid(self.stride);
        rate_below + 1 - RATES_PER_SIDE..=rate_below + RATES_PER_SIDE
    }

    /// The coarse rates, without their signs, that bound all the pairs from one to another in search order.
    pub fn unsigned_rates_between(&self, first: Pair, last: Pair) -> RangeInclusive<i64> {
        let unsigned_rate = |pair: Pair| pair.drift_index.abs() / self.drift_step / self.stride;
        (unsigned_rate(first) - RATES_PER_SIDE).max(0)..=unsigned_rate(last) + RATES_PER_SIDE
    }

    /// The drift indices that are nearer to this coarse rate than to any other.
    pub fn drift_indices_nearest_to(&self, rate: i64) -> impl Iterator<Item = i64> {
        (0..self.stride).map(move |offset| (rate * self.stride + offset - self.stride / 2) * self.drift_step)
    }

    /// The bounds on each of a pair's spectra. `peaks_around` has the peaks of [`Self::rates_around`], by rate and
    /// spectrum.
    pub fn bounds(&self, pair: Pair, peaks_around: &[&[CoarsePeak]]) -> Vec<ScoreBounds> {
        let offset = (pair.drift_index / self.drift_step).rem_euclid(self.stride) as usize;
        let of_spectrum = |(spectrum, unevenness): (usize, &f32)| {
            if !unevenness.is_finite() {
                return ScoreBounds { spike: f32::INFINITY, autocorr: f32::INFINITY };
            }
            let crests = peaks_around.iter().map(|peaks| peaks[spectrum].crest);
            let spike = self.spike_weights.get(offset).map_or(0.0, |weights| AMPLITUDE_MARGIN * weights.bound(crests));
            let echo_weights = self.echo_weights.get(offset);
            let echo = echo_weights.map_or(0.0, |weights| self.echo_amplitude(weights, peaks_around, spectrum));
            ScoreBounds { spike: spike * spike, autocorr: echo * echo }
        };
        self.unevenness.iter().enumerate().map(of_spectrum).collect()
    }

    /// A bound on the root of a spectrum's autocorrelation score, from the two nearest coarse rates.
    fn echo_amplitude(&self, weights: &EchoWeights, peaks_around: &[&[CoarsePeak]], spectrum: usize) -> f32 {
        let below = peaks_around[RATES_PER_SIDE as usize - 1][spectrum];
        let above = peaks_around[RATES_PER_SIDE as usize][spectrum];
        let least_spread = below.spread.min(above.spread);
        let greatest_spread = below.spread.max(above.spread);
        if least_spread < 1.0 - self.spread_tolerance {
            // The spectrum is not like noise, so the bound does not hold.
            return f32::INFINITY;
        }
        let noise_amplitude = self.unevenness[spectrum] * greatest_spread.sqrt();
        let sum = weights.bound([below.envelope, above.envelope], spectrum, noise_amplitude);
        // A score is measured against the mean over all delays, four fifths of which come from delay 0.
        AMPLITUDE_MARGIN * sum / (1.0 + least_spread * (1.0 - self.spread_tolerance) / 4.0).sqrt()
    }
}

/// The energy of the strongest part of a spectrum's time, over the mean of its parts. It is infinite in silence.
fn unevenness(search: &Search, fft_len: usize, spectrum: usize) -> f32 {
    let energy_of = |part: usize| search.energy(part * fft_len / TIME_PARTS..(part + 1) * fft_len / TIME_PARTS);
    let energies = Vec::from_iter((spectrum * TIME_PARTS..(spectrum + 1) * TIME_PARTS).map(energy_of));
    let mean = energies.iter().sum::<f64>() / TIME_PARTS as f64;
    let is_silent = mean <= SILENCE.sqrt() * search.sample_power * (fft_len / TIME_PARTS) as f64;
    if is_silent { f32::INFINITY } else { (energies.into_iter().fold(0.0, f64::max) / mean) as f32 }
}
