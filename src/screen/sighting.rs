//! From a screen's raw sightings to one checked candidate for each place.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::{Fault, Job};
use crate::science::{Kind, Place};

/// As `Sighting` in `kernels/common.cl`.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Sighting {
    /// Counted from 1, so that zeroed memory is no sighting.
    pub kind: u32,
    /// Which pair, in the screen's own numbering.
    pub slot: u32,
    pub bin: u32,
    pub index: u32,
    pub period: u32,
    /// Set by the screens of Gaussians and triplets; for other kinds the estimate tells.
    pub may_report: u32,
    /// An upper bound on the score.
    pub estimate: f32,
}

impl Sighting {
    pub fn new(kind: Kind, bin: usize, index: usize, estimate: f32) -> Self {
        Self { kind: kind as u32 + 1, bin: bin as u32, index: index as u32, estimate, ..Self::default() }
    }
}

/// A place that might report a signal or hold a best.
#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    /// The index in the plan.
    pub pair: usize,
    pub place: Place,
    /// For a pulse, no period outside these matters.
    pub periods: Range<usize>,
    /// No signal here that matters has a greater score.
    pub score: f64,
    pub may_report: bool,
}

impl Candidate {
    pub fn position(&self) -> (usize, Place) {
        (self.pair, self.place)
    }

    /// Trusts nothing in the sighting: a faulty device can return any bits.
    pub(super) fn from_sighting(job: &Job, pair: Option<usize>, sighting: &Sighting) -> Result<Self, Fault> {
        let checked = || {
            let (search, pair) = (&job.search, pair?);
            let kind = *Kind::ALL.get((sighting.kind as usize).checked_sub(1)?)?;
            let place = Place { kind, bin: sighting.bin, index: sighting.index };
            let (estimate, period) = (f64::from(sighting.estimate), sighting.period as usize);
            let periods = if kind == Kind::Pulse { search.folds(job.pair(pair)).periods.len() } else { 1 };
            let (score, may_report) = match kind {
                Kind::Gaussian => (estimate, sighting.may_report != 0),
                Kind::Triplet => (f64::INFINITY, true),
                _ => (estimate, estimate >= search.report_score(kind)),
            };
            let is_sound = search.has_place(job.pair(pair), place) && period < periods && !estimate.is_nan();
            is_sound.then_some(Self { pair, place, periods: period..period + 1, score, may_report })
        };
        checked().ok_or_else(|| Fault::Wrong(format!("it named a place that does not exist ({sighting:?})")))
    }
}

/// Sorts candidates into search order, and joins those of one place.
pub fn merge(mut candidates: Vec<Candidate>) -> Vec<Candidate> {
    candidates.sort_unstable_by_key(Candidate::position);
    candidates.dedup_by(|next, kept| {
        let is_same_place = next.position() == kept.position();
        if is_same_place {
            kept.periods = kept.periods.start.min(next.periods.start)..kept.periods.end.max(next.periods.end);
            kept.score = kept.score.max(next.score);
            kept.may_report |= next.may_report;
        }
        is_same_place
    });
    candidates
}
