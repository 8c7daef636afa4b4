//! Chooses the thresholds of the tiles' detectors.
//!
//! A larger search gives noise more trials in which to pass a threshold. So the thresholds rise with the number of
//! trials, and a whole search has about as few false hits whatever its size.

use crate::science::{Kind, PerKind, Plan, Settings};

/// How many hits of each kind a whole search of pure noise should give, at most.
pub const FALSE_HITS: f64 = 0.1;

/// A stream's length is not known in advance, so its search may have that many in each hour instead. So may the search
/// for tones in a file of several stretches, which thus finds what a stream's search would.
pub const HOUR_S: f64 = 3600.0;

/// Thresholds for tones allow for at least this many trials, so that they stay in the tail of the noise's distribution.
pub const FEWEST_TRIALS: f64 = 1e4;

/// The false tones that a stretch may have if the next one starts `step_s` after it.
pub fn false_tones_in(step_s: f64) -> f64 {
    FALSE_HITS * (step_s / HOUR_S).min(1.0)
}

/// For each kind, the one setting that decides how rare its signals are in noise.
#[derive(Clone, Copy, Debug)]
pub struct Thresholds(pub PerKind<f64>);

impl Thresholds {
    /// The thresholds for a search with this many trials of each kind.
    pub fn for_trials(trials: PerKind<f64>) -> Self {
        Self::of_minus_ln_p(PerKind::from_fn(|kind| (trials[kind].max(1e4) / FALSE_HITS).ln()))
    }

    /// The thresholds that go with one for spikes, in about the proportions of SETI@home's.
    pub fn for_spike_threshold(spike: f64) -> Self {
        let offsets = PerKind([0.0, -1.0, -3.0, -3.0, 5.0]);
        Self::of_minus_ln_p(PerKind::from_fn(|kind| spike + offsets[kind]))
    }

    /// The thresholds that noise passes in one trial with the probability p, which is given as −ln p for each kind.
    fn of_minus_ln_p(minus_ln_p: PerKind<f64>) -> Self {
        Self(PerKind::from_fn(|kind| match kind {
            Kind::Spike | Kind::Pulse => minus_ln_p[kind],
            // A score is a χ² of one degree of freedom over 2.5.
            Kind::Autocorr => minus_ln_p[kind] / 1.25,
            // SETI@home's 2.25 passes about one bin in 10⁹. The slope is a rough one.
            Kind::Gaussian => (2.25 + (minus_ln_p[kind] - 20.7) / 8.0).max(2.0),
            Kind::Triplet => minus_ln_p[kind] / 3.0,
        }))
    }

    pub fn of(settings: &Settings) -> Self {
        let &Settings { spike_thresh, autocorr_thresh, gauss_null_chi_sq_thresh, pulse_thresh, triplet_thresh, .. } =
            settings;
        Self(PerKind([spike_thresh, autocorr_thresh, gauss_null_chi_sq_thresh, pulse_thresh, triplet_thresh]))
    }

    pub fn applied_to(self, settings: Settings) -> Settings {
        let Self(PerKind([spike_thresh, autocorr_thresh, gauss_null_chi_sq_thresh, pulse_thresh, triplet_thresh])) =
            self;
        Settings { spike_thresh, autocorr_thresh, gauss_null_chi_sq_thresh, pulse_thresh, triplet_thresh, ..settings }
    }
}

/// The number of trials in one tile in which noise may pass for a signal of some kind.
pub fn trials_in_tile(plan: &Plan, kind: Kind) -> f64 {
    let in_pair = |&pair| {
        let length = plan.length(pair);
        let bins = length.fft_len as f64;
        let segment_len = length.segments.len as f64;
        match kind {
            _ if !plan.searches(pair, kind) => 0.0,
            Kind::Spike | Kind::Autocorr => bins * length.spectra as f64,
            Kind::Gaussian => bins,
            Kind::Pulse => {
                bins * length.segments.count as f64 * 0.45 * segment_len * (segment_len / 8.0).log2().max(1.0)
            }
            Kind::Triplet => bins * length.segments.count as f64 * 0.75 * segment_len * segment_len,
        }
    };
    plan.pairs.iter().map(in_pair).sum()
}
