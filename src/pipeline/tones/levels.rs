//! Which coherence levels a stretch is searched at, by which methods, and with what thresholds.
//!
//! The tree's levels lie a factor of four apart, from the longest spectra down. The tracker has one more between the first
//! two, since a wandering tone gains more from the right length than a straight one does.

use std::collections::BTreeMap;

use crate::pipeline::thresholds::FEWEST_TRIALS;
use crate::science::tones::second_stage::SecondStage;
use crate::science::tones::{CoherenceLevel, PerMethod, ToneMethod, ZONE};
use crate::science::tracking::TrackModel;

/// The tree has this many levels, and more while their spectra last at least this long.
const FEWEST_TREE_LEVELS: u32 = 3;
const SHORTEST_SPECTRUM_S: f64 = 0.2;
const SHORTEST_FFT_LEN: usize = 128;

/// The most spectra that are summed. With more, a screen's rounding would let too much noise through.
pub const MOST_ROWS: usize = 8192;

/// The tracker searches the levels with up to this many halvings. It searches those with more only if the drift range
/// needs several of their rates, since only a fast tone needs such short spectra.
const TRACKED_HALVINGS: u32 = 2;

/// The longest spectra have a second stage, and so do any others that last this long. A tone that the Earth's turning
/// bends leaves the paths of spectra that are much longer.
const SHORTEST_CONFIRMED_S: f64 = 2.5;

#[derive(Debug)]
pub struct PlannedLevel {
    pub spectra: CoherenceLevel,
    /// How many times the longest spectra are halved to give these.
    pub halvings: u32,
    pub uses: PerMethod<bool>,
}

/// −ln of the probability that one trial in noise passes, by the number of halvings and by method.
#[derive(Default)]
pub struct ToneThresholds(BTreeMap<(u32, ToneMethod), f64>);

/// The levels for subbands of some samples at `rate_hz`, with the longest spectra first.
pub fn planned_levels(longest_len: usize, samples: usize, rate_hz: f64, max_drift_hz_per_s: f64) -> Vec<PlannedLevel> {
    let max_drift_turns = (max_drift_hz_per_s / (rate_hz * rate_hz)).min(1.0);
    let mut levels = Vec::new();
    for halvings in [0, 1].into_iter().chain((2..usize::BITS).step_by(2)) {
        let fft_len = longest_len >> halvings;
        let spectrum_s = fft_len as f64 / rate_hz;
        let is_wanted = halvings / 2 < FEWEST_TREE_LEVELS || spectrum_s >= SHORTEST_SPECTRUM_S;
        if fft_len < SHORTEST_FFT_LEN || samples > MOST_ROWS * fft_len || !is_wanted {
            break;
        }
        let spectra = CoherenceLevel::new(fft_len, samples, max_drift_turns);
        let has_tree = halvings % 2 == 0;
        let uses = PerMethod::from_fn(|method| match method {
            ToneMethod::Tree => has_tree,
            ToneMethod::Tracker => {
                (halvings <= TRACKED_HALVINGS || spectra.rate_count() > 1)
                    && TrackModel::for_rows(spectra.tree.rows).is_some()
            }
            ToneMethod::SecondStage => {
                let is_long = halvings == 0 || spectrum_s >= SHORTEST_CONFIRMED_S;
                has_tree && is_long && SecondStage::frame_len_for(&spectra).is_some()
            }
        });
        if uses.0.contains(&true) {
            levels.push(PlannedLevel { spectra, halvings, uses });
        }
    }
    levels
}

impl PlannedLevel {
    /// The nominal operations that it takes in one subband.
    pub fn cost(&self, polarisations: usize) -> f64 {
        self.spectra.cost_with(polarisations, |method| self.uses[method])
    }

    fn trials_per_zone(&self, method: ToneMethod) -> f64 {
        match method {
            ToneMethod::Tree => (ZONE * self.spectra.paths_per_cell()) as f64,
            ToneMethod::Tracker => self.spectra.rate_count() as f64,
            ToneMethod::SecondStage => SecondStage::trials_per_zone(&self.spectra),
        }
    }
}

/// How the false tones that a search may have are shared out. Doubling a share finds tones about 0.07 dB fainter. The
/// tracker gets most, since it serves the most sorts of tone.
fn weight_of(halvings: u32, method: ToneMethod) -> f64 {
    match (method, halvings) {
        (ToneMethod::Tree | ToneMethod::SecondStage, 0) => 2.0,
        (ToneMethod::Tree | ToneMethod::SecondStage, _) => 1.0,
        (ToneMethod::Tracker, 0) => 6.0,
        (ToneMethod::Tracker, _) => 4.0,
    }
}

impl ToneThresholds {
    /// Takes each level of the stretches that share some false tones, with the number of its zones in all subbands.
    pub fn new<'a>(levels: impl Iterator<Item = (&'a PlannedLevel, usize)>, all_false_tones: f64) -> Self {
        let mut trials: BTreeMap<(u32, ToneMethod), f64> = BTreeMap::new();
        for (level, zones) in levels {
            for method in ToneMethod::ALL.into_iter().filter(|&method| level.uses[method]) {
                *trials.entry((level.halvings, method)).or_default() += zones as f64 * level.trials_per_zone(method);
            }
        }
        let total_weight: f64 = trials.keys().map(|&(halvings, method)| weight_of(halvings, method)).sum();
        let threshold_of = |((halvings, method), trials): ((u32, ToneMethod), f64)| {
            let false_tones = all_false_tones * weight_of(halvings, method) / total_weight;
            ((halvings, method), (trials.max(FEWEST_TRIALS) / false_tones).ln())
        };
        Self(trials.into_iter().map(threshold_of).collect())
    }

    /// The threshold of each method that a level uses.
    pub fn of(&self, level: &PlannedLevel) -> PerMethod<Option<f64>> {
        PerMethod::from_fn(|method| self.0.get(&(level.halvings, method)).copied().filter(|_| level.uses[method]))
    }
}
