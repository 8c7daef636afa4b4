//! Checks a tone screen against a few places whose scores the CPU has computed.
//!
//! A screen answers for every place, so it cannot tell which these are, and the check is of its real work.

use std::ops::RangeInclusive;

use rayon::prelude::*;

use super::exact_cells::exact_cells;
use crate::science::tones::second_stage::Confirmer;
use crate::science::tones::{Cells, Subband, ToneMethod};
use crate::screen::Fault;
use crate::screen::cpu::{loosest_block_bound, loosest_track_bound};
use crate::screen::tones::{ToneReport, bound, loosest_bound};

/// A faulty screen may come near one score by chance, but not near this many.
const PLACES_PER_METHOD: usize = 6;

/// Some random places at one coherence level and one coarse rate.
pub struct ToneProbe {
    coherence_level: usize,
    known_scores: Vec<KnownScore>,
}

struct KnownScore {
    method: ToneMethod,
    /// The number of a place, counted by rate and then within the rate.
    place: usize,
    /// From the exact score to the greatest bound that a screen's rounding can explain.
    sound_bounds: RangeInclusive<u64>,
}

impl ToneProbe {
    /// Draws a probe for each coherence level, at a random rate. Call it within a thread pool.
    pub fn draw_all(subband: &Subband, seed: u64) -> Vec<Self> {
        let draw = |coherence_level: usize| {
            let mut random = fastrand::Rng::with_seed(seed.rotate_left(4) ^ coherence_level as u64);
            let rate_index = random.usize(..subband.detectors[coherence_level].coherence_level.rate_count());
            Self::draw(subband, coherence_level, rate_index, &ToneMethod::ALL, &mut random)
        };
        (0..subband.detectors.len()).into_par_iter().map(draw).collect()
    }

    /// Draws a probe of some methods at one rate, which is counted from the level's first. Call it within a thread pool.
    pub fn draw(
        subband: &Subband,
        coherence_level: usize,
        rate_index: usize,
        methods: &[ToneMethod],
        random: &mut fastrand::Rng,
    ) -> Self {
        let detector = &subband.detectors[coherence_level];
        let cells = exact_cells(subband, coherence_level, detector.coherence_level.rates.start + rate_index as i64);
        let mut known_scores = Vec::new();
        for (method, _) in detector.methods().filter(|(method, _)| methods.contains(method)) {
            let count = detector.places_per_rate(method);
            let drawn = Vec::from_iter((0..PLACES_PER_METHOD).map(|_| random.usize(..count)));
            for (&at, sound_bounds) in drawn.iter().zip(sound_bounds(subband, coherence_level, &cells, method, &drawn))
            {
                known_scores.push(KnownScore { method, place: rate_index * count + at, sound_bounds });
            }
        }
        Self { coherence_level, known_scores }
    }

    /// Fails if one of the screen's bounds is too low, or higher than its rounding can explain.
    pub fn judge(&self, subband: &Subband, report: &ToneReport) -> Result<(), Fault> {
        let detector = &subband.detectors[self.coherence_level];
        for KnownScore { method, place, sound_bounds } in &self.known_scores {
            let estimate = bound(detector, *method, report.tops[self.coherence_level][*method][*place]);
            if !sound_bounds.contains(&estimate) {
                let name = method.name();
                let score = sound_bounds.start();
                return Err(Fault::Wrong(format!("the tone search's {name} scored {estimate} where {score} is right")));
            }
        }
        Ok(())
    }
}

/// The bounds that a sound screen may give for some of a rate's places.
fn sound_bounds(
    subband: &Subband,
    level_index: usize,
    cells: &Cells,
    method: ToneMethod,
    places: &[usize],
) -> Vec<RangeInclusive<u64>> {
    let detector = cells.detector;
    let places = places.iter().copied();
    match (method, &detector.tracker, &detector.second_stage) {
        (ToneMethod::Tracker, Some(tracker), _) => {
            let of_zone = |zone| {
                let (score, _) = tracker.score(cells.tracked_rows(), zone);
                score..=loosest_track_bound(cells, tracker, zone)
            };
            places.map(of_zone).collect()
        }
        (ToneMethod::SecondStage, _, Some(stage)) => {
            let Some(spectra) = subband.short_spectra(level_index) else { return Vec::new() };
            let mut confirmer = Confirmer::new(stage, &spectra);
            let of_block =
                |block| cells.block_score(block, &mut confirmer)..=loosest_block_bound(cells, block, &mut confirmer);
            places.map(of_block).collect()
        }
        _ => places.map(|zone| cells.best_path(zone).sum).map(|sum| sum..=loosest_bound(detector, sum)).collect(),
    }
}
