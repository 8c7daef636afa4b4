//! Turns a window's candidates into signals, deciding as few of them as it can.
//!
//! A candidate that may report has to be decided. The others only contend for the best of their
//! kind. Each has an upper bound on its score, so deciding the highest raises a floor that rules
//! out most of the rest.

use std::ops::Range;

use rayon::prelude::*;

use super::Sink;
use super::decide::{ALL_PERIODS, Decided, decide};
use crate::cancel::{CancelToken, Cancelled};
use crate::science::{Kind, PerKind, Position, ScoreFloors, Search, Signal};
use crate::screen::Candidate;

/// The pairs that are decided side by side hold at most so many powers.
const POWERS_AT_ONCE: usize = 1 << 24;

/// The decided part of one window.
pub struct Settlement<'a> {
    search: &'a Search,
    cancel: &'a CancelToken,
    floors: ScoreFloors,
    /// How many more signals may be reported.
    room: usize,
    signals: Vec<(Position, Signal)>,
    /// How many places have been decided.
    pub places: usize,
}

impl<'a> Settlement<'a> {
    /// Scores under `floors` must be unable to become the best.
    pub fn new(search: &'a Search, floors: ScoreFloors, room: usize, cancel: &'a CancelToken) -> Self {
        Self { search, cancel, floors, room, signals: Vec::new(), places: 0 }
    }

    /// Decides every place of some pairs.
    pub fn decide_pairs(&mut self, pairs: Range<usize>) {
        let (search, cancel) = (self.search, self.cancel);
        self.decide_in_waves(&Vec::from_iter(pairs), |&pair, floors, room| {
            let places = search.spec.places(search.spec.plan.pairs[pair]);
            decide(search, pair, places.map(|place| (place, ALL_PERIODS)), floors, room, cancel)
        });
    }

    /// Decides those candidates that can matter. They come in search order.
    pub fn decide_candidates(&mut self, candidates: &[Candidate]) {
        let (reporters, mut contenders): (Vec<_>, Vec<_>) =
            candidates.iter().partition(|candidate| candidate.may_report);
        self.decide_places(reporters);
        self.drop_shut_out_gaussians(&mut contenders);
        self.decide_contenders(contenders);
    }

    /// Decides the top candidate of each kind out of turn, and returns the floors raised to their scores.
    /// Only [`ScoreFloors::hint`] makes those safe for earlier places.
    pub fn floors_from_top(mut self, candidates: &[Candidate]) -> ScoreFloors {
        let mut contenders: Vec<_> = candidates.iter().filter(|candidate| candidate.kind() != Kind::Triplet).collect();
        contenders.sort_by(|a, b| b.score.total_cmp(&a.score));
        self.decide_places(take_top(&mut contenders, 1));
        self.raise_floors();
        self.floors
    }

    /// Hands the sink the window that ends before pair `end`, unless the deciding was cut short.
    pub fn enter(mut self, sink: &mut impl Sink, end: usize) -> Result<(), Cancelled> {
        self.cancel.check()?;
        self.signals.sort_by_key(|(position, _)| *position);
        sink.set_pairs_done(end);
        for (position, signal) in self.signals {
            sink.take(&self.search.spec, signal);
            if sink.room(&self.search.spec) == 0 {
                sink.set_pairs_done(position.pair + 1);
                break;
            }
        }
        Ok(())
    }

    /// After the first reported Gaussian, unreported ones no longer compete, and must not raise the floor.
    fn drop_shut_out_gaussians(&mut self, contenders: &mut Vec<&Candidate>) {
        let is_gaussian = |signal: &Signal| signal.kind() == Kind::Gaussian;
        let Some(first) = self.signals.iter().position(|(_, signal)| is_gaussian(signal) && signal.is_reported) else {
            return;
        };
        let first_report = self.signals[first].0;
        contenders.retain(|candidate| candidate.kind() != Kind::Gaussian || candidate.position < first_report);
        let later = self.signals.split_off(first);
        self.signals.extend(later.into_iter().filter(|(_, signal)| !is_gaussian(signal) || signal.is_reported));
    }

    /// Takes them from the top, twice as many each round, until none is left above its floor.
    fn decide_contenders(&mut self, mut contenders: Vec<&Candidate>) {
        contenders.sort_by(|a, b| b.score.total_cmp(&a.score));
        let mut at_once: usize = 1;
        loop {
            self.raise_floors();
            contenders.retain(|candidate| candidate.score >= self.floors.score[candidate.kind()]);
            if contenders.is_empty() || self.room == 0 || self.cancel.check().is_err() {
                return;
            }
            self.decide_places(take_top(&mut contenders, at_once));
            at_once = at_once.saturating_mul(2);
        }
    }

    fn raise_floors(&mut self) {
        for (_, signal) in &self.signals {
            self.floors.raise(signal.kind(), signal.score);
        }
    }

    /// The places of one pair are decided together, since they share its spectra.
    fn decide_places(&mut self, mut candidates: Vec<&Candidate>) {
        let (search, cancel) = (self.search, self.cancel);
        candidates.sort_by_key(|candidate| candidate.position);
        let by_pair: Vec<_> = candidates.chunk_by(|a, b| a.position.pair == b.position.pair).collect();
        self.decide_in_waves(&by_pair, |own, floors, room| {
            let places = own.iter().map(|candidate| (candidate.position.place, candidate.periods.clone()));
            decide(search, own[0].position.pair, places, floors, room, cancel)
        });
    }

    /// Works through a few pairs at a time, so that an overflow ends the work soon.
    fn decide_in_waves<T: Sync>(&mut self, pairs: &[T], decide: impl Fn(&T, ScoreFloors, usize) -> Decided + Sync) {
        let at_once = (4 * rayon::current_num_threads()).min(POWERS_AT_ONCE / self.search.samples.len());
        for wave in pairs.chunks(at_once.max(1)) {
            if self.room == 0 {
                break;
            }
            let (floors, room) = (self.floors, self.room);
            let outcomes: Vec<Decided> =
                wave.par_iter().with_max_len(1).map(|pair| decide(pair, floors, room)).collect();
            for Decided { signals, places } in outcomes {
                self.room = self.room.saturating_sub(signals.iter().filter(|(_, signal)| signal.is_reported).count());
                self.places += places;
                self.signals.extend(signals);
            }
        }
    }
}

/// Removes and returns the first `count` candidates of each kind.
fn take_top<'a>(candidates: &mut Vec<&'a Candidate>, count: usize) -> Vec<&'a Candidate> {
    let mut seen = PerKind([0; 5]);
    let is_top = |candidate: &mut &Candidate| {
        seen[candidate.kind()] += 1;
        seen[candidate.kind()] <= count
    };
    candidates.extract_if(.., is_top).collect()
}
