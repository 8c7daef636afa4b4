//! Finds the place with the greatest score for the tree or the tracker at one coherence level, again and again as tones
//! are blanked.
//!
//! A [`Contest`] says which place to decide next. Deciding needs the exact cells of the place's drift rate, which are
//! costly to make, so those of a few rates are kept.

use std::collections::BTreeMap;

use super::exact_cells::exact_cells;
use super::screening::BoundedPlace;
use crate::cancel::{CancelToken, Cancelled};
use crate::science::Contest;
use crate::science::gamma::exceeded_with;
use crate::science::tones::{Cells, Mask, Subband, ToneMethod, ToneSignal};
use crate::screen::cpu::{screen_blanked, screen_cells};
use crate::screen::tones::bound;

/// A tree keeps the cells of this many rates. A tracker keeps those of one, since all levels' trackers work at once.
const CACHED_RATES: usize = 4;

/// Screening all the zones of a rate costs about as much as deciding one in this many of them.
const SCREENING_SPEEDUP: usize = 100;

/// The exact cells of one rate.
struct CachedRate<'a> {
    cells: Cells<'a>,
    /// How many of the masks are blanked in the cells.
    blanked_masks: usize,
    /// How many were when the cells were last screened, if they have been.
    screened_masks: Option<usize>,
    /// How many of the rate's places have been decided since then without winning.
    losses: usize,
}

pub struct Winner {
    /// The number of the place, counted by rate and zone.
    place: usize,
    /// Tells the place's paths or tracks apart.
    path: (usize, usize),
    pub signal: ToneSignal,
}

/// The places of one coherence level that may still be over one method's threshold.
pub struct WinnerFinder<'a> {
    subband: &'a Subband,
    level_index: usize,
    method: ToneMethod,
    contest: Contest<usize, u64>,
    /// The rate that was used most recently comes last.
    cache: Vec<CachedRate<'a>>,
    /// For each rate that was screened again without its exact cells, how many masks there were then.
    rescreened_masks: BTreeMap<usize, usize>,
    /// Whether another method has had its turn since the bounds were given.
    has_waited: bool,
    /// How often each path of each place has been tried.
    tries: BTreeMap<(usize, (usize, usize)), u32>,
    /// The reference back end uses no screen, even here.
    may_screen: bool,
}

impl<'a> WinnerFinder<'a> {
    /// Places with equal bounds are taken in order, so each rate's are then decided together.
    pub fn new(
        subband: &'a Subband,
        level_index: usize,
        method: ToneMethod,
        places: &[BoundedPlace],
        may_screen: bool,
    ) -> Self {
        let contest = Contest::new(places.iter().map(|named| (named.place, named.bound)));
        Self {
            subband,
            level_index,
            method,
            contest,
            cache: Vec::new(),
            rescreened_masks: BTreeMap::new(),
            tries: BTreeMap::new(),
            has_waited: method == ToneMethod::Tracker,
            may_screen,
        }
    }

    /// The sum of a tree's path whose −ln p lies some `margin` above the threshold.
    pub fn sum_with_margin(&self, margin: f64) -> u64 {
        let detector = &self.subband.detectors[self.level_index];
        let sum = exceeded_with(detector.noise_sum, detector.minus_ln_p(detector.threshold) + margin);
        if margin > 0.0 { (sum * detector.scale) as u64 } else { detector.threshold }
    }

    /// The place with the greatest score over the threshold and over `least_score`, once `masks` are blanked. Masks may only
    /// be added from one call to the next. The winner stays in the contest.
    pub fn next_winner(
        &mut self,
        masks: &[Mask],
        least_score: u64,
        cancel: &CancelToken,
    ) -> Result<Option<Winner>, Cancelled> {
        let detector = &self.subband.detectors[self.level_index];
        let zones = detector.zones.len();
        while let Some(place) = self.contest.leader_above(least_score) {
            cancel.check()?;
            let rate_index = place / zones;
            let rate_number = detector.coherence_level.rates.start + rate_index as i64;
            if self.is_worth_screening_first(rate_index, rate_number, masks) {
                self.rescreened_masks.insert(rate_index, masks.len());
                self.tighten_bounds(
                    rate_index,
                    &screen_blanked(self.subband, detector, self.method, rate_number, masks),
                );
                continue;
            }
            let mut rate = self.take_rate(rate_number, masks);

            if self.is_worth_screening_again(&rate, masks) {
                self.tighten_bounds(rate_index, &screen_cells(&rate.cells, self.method));
                self.cache.push(CachedRate { screened_masks: Some(masks.len()), losses: 0, ..rate });
                continue;
            }

            let winner = self.judge(&rate.cells, place);
            rate.losses += usize::from(winner.is_none());
            self.cache.push(rate);
            if winner.is_some() && self.contest.leader_above(least_score).is_some() {
                return Ok(winner);
            }
        }
        Ok(None)
    }

    pub fn tries_of(&mut self, winner: &Winner) -> &mut u32 {
        self.tries.entry((winner.place, winner.path)).or_default()
    }

    /// Frees the cells that are kept, for as long as others are searched.
    pub fn free_cells(&mut self) {
        self.cache.clear();
        self.has_waited = true;
    }

    /// Takes the place that has just won out of the contest.
    pub fn withdraw_winner(&mut self) {
        self.contest.withdraw_leader();
    }

    /// Whether a rate's candidates have probably lost their scores to the blanking. That is so if they have waited while other
    /// levels found tones, or if a strong tone is known, which many paths only cross. A screen shows it in a fraction of the
    /// time that exact cells take.
    fn is_worth_screening_first(&self, rate_index: usize, rate: i64, masks: &[Mask]) -> bool {
        (self.has_waited || masks.iter().any(|mask| mask.core > 0.0))
            && self.may_screen
            && masks.len() > self.rescreened_masks.get(&rate_index).copied().unwrap_or(0)
            && self.cache.iter().all(|cached| cached.cells.rate != rate)
    }

    /// Whether to renew all of a rate's bounds from its exact cells.
    fn is_worth_screening_again(&self, rate: &CachedRate, masks: &[Mask]) -> bool {
        if rate.screened_masks == Some(masks.len()) {
            return false;
        }
        // The tracker scores a whole rate exactly in the time that a screen would take.
        if self.method == ToneMethod::Tracker {
            return true;
        }
        // Screening costs little beside making new cells, or beside deciding many places that then lose.
        let has_paid =
            rate.screened_masks.is_none() || rate.losses * SCREENING_SPEEDUP >= rate.cells.detector.zones.len();
        self.may_screen && !masks.is_empty() && has_paid
    }

    /// Gives the leading place its exact score, and returns it if it has won.
    fn judge(&mut self, cells: &Cells, place: usize) -> Option<Winner> {
        let detector = cells.detector;
        let zone = place % detector.zones.len();
        let method = self.method;
        let fft_len = detector.coherence_level.fft_len;
        let winner = |path, track, [minus_ln_p, least_minus_ln_p]: [f64; 2]| Winner {
            place,
            path,
            signal: ToneSignal { method, track, fft_len, minus_ln_p, least_minus_ln_p },
        };
        if let Some(tracker) = detector.tracker.as_ref().filter(|_| method == ToneMethod::Tracker) {
            let (score, last_row) = tracker.score(cells.tracked_rows(), zone);
            self.contest.judge_leader(Some(score).filter(|&score| score > tracker.threshold)).then(|| {
                let track = cells.track_of(&tracker.trace(cells.tracked_rows(), zone, last_row));
                winner((last_row, 0), track, [score, tracker.threshold].map(|score| tracker.minus_ln_p(score)))
            })
        } else {
            let path = cells.best_path(zone);
            self.contest.judge_leader(Some(path.sum).filter(|&sum| sum > detector.threshold)).then(|| {
                let significances = [path.sum, detector.threshold].map(|sum| detector.minus_ln_p(sum));
                winner((path.index, path.start), cells.track(path), significances)
            })
        }
    }

    /// Takes a rate's cells out of the cache, or makes them, and blanks every mask in them.
    fn take_rate(&mut self, rate: i64, masks: &[Mask]) -> CachedRate<'a> {
        let known =
            self.cache.iter().position(|cached| cached.cells.rate == rate).map(|index| self.cache.remove(index));
        let cached_rates = if self.method == ToneMethod::Tree { CACHED_RATES } else { 1 };
        self.cache.drain(..self.cache.len().saturating_sub(cached_rates - 1));
        let mut cached = known.unwrap_or_else(|| CachedRate {
            cells: exact_cells(self.subband, self.level_index, rate),
            blanked_masks: 0,
            screened_masks: None,
            losses: 0,
        });
        for mask in &masks[cached.blanked_masks..] {
            cached.cells.blank(mask);
        }
        CachedRate { blanked_masks: masks.len(), ..cached }
    }

    /// Lowers the bounds of a rate's places to what a screen's new answers for them give.
    fn tighten_bounds(&mut self, rate_index: usize, tops: &[u16]) {
        let detector = &self.subband.detectors[self.level_index];
        let method = self.method;
        let zones = tops.len();
        let is_over = |&score: &u64| detector.threshold_of(method).is_some_and(|threshold| score > threshold);
        let new_bound = |place| Some(bound(detector, method, tops[place % zones])).filter(is_over);
        self.contest.tighten(|place| place / zones == rate_index, new_bound);
    }
}
