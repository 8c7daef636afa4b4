//! Turns a window's candidates into ledger entries, deciding as few of them as it can.

use std::ops::Range;

use rayon::prelude::*;

use super::decide::{ALL_PERIODS, Decided, Found, decide};
use crate::science::{Bars, Kind, Ledger, Search};
use crate::screen::{Candidate, Fault, Gate};

/// The pairs that are decided side by side hold at most so many powers.
const POWERS_AT_ONCE: usize = 1 << 24;

/// The decided part of one window.
pub struct Settlement<'a> {
    search: &'a Search,
    gate: &'a Gate,
    bars: Bars,
    room: usize,
    found: Vec<Found>,
    pub places: usize,
}

impl<'a> Settlement<'a> {
    /// Scores under `bars` must be unable to become the best.
    pub fn new(search: &'a Search, ledger: &Ledger, bars: Bars, gate: &'a Gate) -> Self {
        Self { search, gate, bars, room: ledger.room(&search.settings), found: Vec::new(), places: 0 }
    }

    /// Decides every place of some pairs.
    pub fn decide_pairs(&mut self, pairs: Range<usize>) {
        let (search, gate) = (self.search, self.gate);
        self.decide_each(&Vec::from_iter(pairs), |&pair, bars, room| {
            decide(
                search,
                pair,
                search.places(search.plan.pairs[pair]).map(|place| (place, ALL_PERIODS)),
                bars,
                room,
                gate,
            )
        });
    }

    /// Decides all that may report, and of the rest those that could be a best, from the top.
    /// Candidates come in search order.
    pub fn decide_candidates(&mut self, candidates: &[Candidate]) {
        let (reporters, mut contenders): (Vec<_>, Vec<_>) =
            candidates.iter().partition(|candidate| candidate.may_report);
        self.decide_places(reporters);

        // After the first reported Gaussian, unreported ones no longer compete.
        let is_reported_gaussian = |found: &Found| found.place.kind == Kind::Gaussian && found.finding.reported;
        if let Some(first) = self.found.iter().position(is_reported_gaussian) {
            let (position, mut index) = (self.found[first].position(), 0..);
            contenders.retain(|candidate| candidate.place.kind != Kind::Gaussian || candidate.position() < position);
            self.found.retain(|found| {
                index.next() < Some(first) || found.place.kind != Kind::Gaussian || found.finding.reported
            });
        }

        contenders.sort_by(|a, b| b.score.total_cmp(&a.score));
        for round in 0.. {
            self.bars = self.raised_bars();
            contenders.retain(|candidate| candidate.score >= self.bars.score[candidate.place.kind]);
            if contenders.is_empty() || self.room == 0 || self.gate.pass().is_err() {
                break;
            }
            let top = take_top(&mut contenders, 1 << round.min(20));
            self.decide_places(top);
        }
    }

    /// Decides the top candidate of each kind out of turn, and returns the bars raised to their scores.
    /// Only [`Bars::hint`] makes those safe for earlier places.
    pub fn bars_from_top(mut self, candidates: &[Candidate]) -> Bars {
        let mut contenders: Vec<_> =
            candidates.iter().filter(|candidate| candidate.place.kind != Kind::Triplet).collect();
        contenders.sort_by(|a, b| b.score.total_cmp(&a.score));
        self.decide_places(take_top(&mut contenders, 1));
        self.raised_bars()
    }

    fn raised_bars(&self) -> Bars {
        let mut bars = self.bars;
        self.found.iter().for_each(|found| bars.raise(found.place.kind, found.finding.score));
        bars
    }

    fn decide_places(&mut self, mut candidates: Vec<&Candidate>) {
        let (search, gate) = (self.search, self.gate);
        candidates.sort_by_key(|candidate| candidate.position());
        let by_pair: Vec<_> = candidates.chunk_by(|a, b| a.pair == b.pair).collect();
        self.decide_each(&by_pair, |own, bars, room| {
            decide(
                search,
                own[0].pair,
                own.iter().map(|candidate| (candidate.place, candidate.periods.clone())),
                bars,
                room,
                gate,
            )
        });
    }

    /// Works through pairs in waves, so that an overflow ends the work soon.
    fn decide_each<T: Sync>(&mut self, pairs: &[T], decide: impl Fn(&T, Bars, usize) -> Decided + Sync) {
        let at_once = (4 * rayon::current_num_threads()).min(POWERS_AT_ONCE / self.search.samples.len());
        for wave in pairs.chunks(at_once.max(1)) {
            if self.room == 0 {
                break;
            }
            let (bars, room) = (self.bars, self.room);
            for decided in wave.par_iter().with_max_len(1).map(|pair| decide(pair, bars, room)).collect::<Vec<_>>() {
                self.room =
                    self.room.saturating_sub(decided.found.iter().filter(|found| found.finding.reported).count());
                self.places += decided.places;
                self.found.extend(decided.found);
            }
        }
    }

    /// Enters the window that ends before pair `end`, unless the deciding was cut short.
    pub fn enter(mut self, ledger: &mut Ledger, end: usize) -> Result<(), Fault> {
        self.gate.pass()?;
        self.found.sort_by_key(Found::position);
        ledger.pairs_done = end;
        for found in self.found {
            ledger.record(self.search, found.finding);
            if ledger.overflowed(&self.search.settings) {
                ledger.pairs_done = found.pair + 1;
                break;
            }
        }
        Ok(())
    }
}

/// Removes and returns the first `count` candidates of each kind.
fn take_top<'a>(candidates: &mut Vec<&'a Candidate>, count: usize) -> Vec<&'a Candidate> {
    let mut seen = crate::science::PerKind([0; 5]);
    let is_top = |candidate: &mut &Candidate| {
        seen[candidate.place.kind] += 1;
        seen[candidate.place.kind] <= count
    };
    candidates.extract_if(.., is_top).collect()
}
