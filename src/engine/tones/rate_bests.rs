//! Sums up a subband by each method's greatest score at each drift rate, for a campaign's results.
//!
//! That is little for a volunteer to send. Whoever gathers the results verifies each score, and gets back the candidates
//! that [`confirm`](super::confirm) needs by screening only those rates.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::exact_cells::exact_cells;
use super::screening::{BoundedPlace, places_over_threshold};
use super::{ToneCandidates, ToneProbe};
use crate::cancel::CancelToken;
use crate::engine::device::Device;
use crate::engine::{Engine, Statistics};
use crate::error::Error;
use crate::science::tones::second_stage::{Confirmer, ShortSpectra};
use crate::science::tones::{Cells, CoherenceLevel, PerMethod, Subband, ToneMethod};
use crate::screen::cpu::screen_cells;

/// One method's greatest score at one coherence level and one coarse rate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RateBest {
    pub coherence_level: usize,
    pub rate: i64,
    pub method: ToneMethod,
    /// The first of the rate's places that has the score.
    pub place: usize,
    pub score: u64,
}

/// Scores the places of one coherence level exactly.
struct LevelScorer<'a> {
    subband: &'a Subband,
    level_index: usize,
    short_spectra: OnceLock<Option<ShortSpectra>>,
}

/// Searches some rates of one coherence level, and returns each method's best at each rate where that is over the
/// threshold. They are in order of rate, and then of method.
pub fn rate_bests(
    engine: &mut Engine,
    subband: &Subband,
    coherence_level: usize,
    rates: Range<i64>,
    statistics: &mut Statistics,
    cancel: &CancelToken,
) -> Result<Vec<RateBest>, Error> {
    // The screen is given a subband that has only these rates of this level.
    let mut detector = subband.detectors[coherence_level].clone();
    detector.coherence_level = CoherenceLevel { rates: rates.clone(), ..detector.coherence_level };
    let part = Arc::new(Subband { samples: subband.samples.clone(), detectors: vec![detector], ..*subband });

    let pool = Arc::clone(engine.pool());
    let worker = engine.first_worker();
    let is_probed = worker.device.as_ref().is_some_and(Device::needs_checks);
    let probes = if is_probed { pool.install(|| ToneProbe::draw_all(&part, rates.start as u64)) } else { Vec::new() };
    let screened = worker.screen_tones(&[Arc::clone(&part)], &probes, statistics, cancel)?;

    let mut by_rate: BTreeMap<usize, PerMethod<Vec<BoundedPlace>>> = BTreeMap::new();
    for method in ToneMethod::ALL {
        for candidate in screened.iter().filter_map(|candidates| candidates.places(&part, 0, method)).flatten() {
            let rate_index = candidate.place / part.detectors[0].places_per_rate(method);
            by_rate.entry(rate_index).or_default()[method].push(candidate);
        }
    }
    let scorer = LevelScorer { subband, level_index: coherence_level, short_spectra: OnceLock::new() };
    let mut bests = Vec::new();
    for (rate_index, candidates) in by_rate {
        cancel.check()?;
        let cells = pool.install(|| exact_cells(subband, coherence_level, rates.start + rate_index as i64));
        bests.extend(
            ToneMethod::ALL.into_iter().filter_map(|method| scorer.best_among(&cells, method, &candidates[method])),
        );
    }
    Ok(bests)
}

impl LevelScorer<'_> {
    fn score(&self, cells: &Cells, method: ToneMethod, place: usize) -> Option<u64> {
        Some(match method {
            ToneMethod::Tree => cells.best_path(place).sum,
            ToneMethod::Tracker => {
                let (score, _) = cells.detector.tracker.as_ref()?.score(cells.tracked_rows(), place);
                score
            }
            ToneMethod::SecondStage => {
                let spectra = self.short_spectra.get_or_init(|| self.subband.short_spectra(self.level_index));
                cells.block_score(place, &mut Confirmer::new(cells.detector.second_stage.as_ref()?, spectra.as_ref()?))
            }
        })
    }

    /// The best among some candidates at the rate of `cells`, if it is over the threshold.
    fn best_among(&self, cells: &Cells, method: ToneMethod, candidates: &[BoundedPlace]) -> Option<RateBest> {
        let threshold = cells.detector.threshold_of(method)?;
        let mut candidates = candidates.to_vec();
        candidates.sort_by_key(|candidate| Reverse(candidate.bound));
        let mut best =
            RateBest { coherence_level: self.level_index, rate: cells.rate, method, place: 0, score: threshold };
        for BoundedPlace { place, bound } in candidates {
            if bound < best.score {
                continue;
            }
            let place = place % cells.detector.places_per_rate(method);
            let score = self.score(cells, method, place)?;
            if score > best.score || (score == best.score && place < best.place) {
                best = RateBest { place, score, ..best };
            }
        }
        (best.score > threshold).then_some(best)
    }

    /// The candidates at the rate of `cells`, if they have that best.
    fn candidates_if_true(&self, cells: &Cells, best: &RateBest) -> Option<Vec<BoundedPlace>> {
        let detector = cells.detector;
        detector.threshold_of(best.method)?;
        let rate_index = (best.rate - detector.coherence_level.rates.start) as usize;
        let first_place = rate_index * detector.places_per_rate(best.method);
        let candidates = places_over_threshold(detector, best.method, first_place, &screen_cells(cells, best.method));
        (self.best_among(cells, best.method, &candidates) == Some(*best)).then_some(candidates)
    }
}

/// Verifies some bests, and returns the candidates at their rates. If a best is untrue or out of order, the inner
/// error is its index. Call it within a thread pool.
pub fn candidates_at(
    subband: &Subband,
    bests: &[RateBest],
    cancel: &CancelToken,
) -> Result<Result<ToneCandidates, usize>, Error> {
    let sort_key = |best: &RateBest| (best.coherence_level, best.rate, best.method);
    if let Some(index) = (1..bests.len()).find(|&index| sort_key(&bests[index - 1]) >= sort_key(&bests[index])) {
        return Ok(Err(index));
    }
    let mut named: BTreeMap<_, Vec<BoundedPlace>> = BTreeMap::new();
    let mut index = 0;
    for of_level in bests.chunk_by(|a, b| a.coherence_level == b.coherence_level) {
        let level_index = of_level[0].coherence_level;
        let scorer = LevelScorer { subband, level_index, short_spectra: OnceLock::new() };
        for of_rate in of_level.chunk_by(|a, b| a.rate == b.rate) {
            cancel.check()?;
            let rate = of_rate[0].rate;
            if !subband
                .detectors
                .get(level_index)
                .is_some_and(|detector| detector.coherence_level.rates.contains(&rate))
            {
                return Ok(Err(index));
            }
            let cells = exact_cells(subband, level_index, rate);
            for best in of_rate {
                let Some(candidates) = scorer.candidates_if_true(&cells, best) else { return Ok(Err(index)) };
                named.entry((level_index, best.method)).or_default().extend(candidates);
                index += 1;
            }
        }
    }
    Ok(Ok(ToneCandidates::Named(named)))
}
