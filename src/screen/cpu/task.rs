//! Defines one thread's piece of a request, and the list in which all the threads name their candidates.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use super::peak::Peak;
use crate::cancel::CancelToken;
use crate::science::spectra::Chirp;
use crate::science::{Kind, Length, Pair};
use crate::screen::candidate::{self, RawCandidate};
use crate::screen::gaussian_limits::ScoreTable;
use crate::screen::margin::SILENCE;
use crate::screen::{Candidate, Fault, Report, ScreenRequest};
use crate::system::lock;

/// The screening of one pair, or of some of its spectra.
pub struct PairTask<'a> {
    pub request: &'a ScreenRequest,
    /// The index of the pair in the plan.
    pub pair_index: usize,
    pub pair: Pair,
    pub spectra: Range<usize>,
    pub cancel: &'a CancelToken,
    pub scores: &'a ScoreTable,
    /// The list that all the request's tasks share.
    pub candidates: &'a CandidateList,
}

impl PairTask<'_> {
    pub fn wants(&self, kind: Kind) -> bool {
        self.request.wants(self.pair, kind)
    }

    pub fn length(&self) -> &Length {
        self.request.search.spec.plan.length(self.pair)
    }

    /// Whether any search over time is wanted.
    pub fn wants_series(&self) -> bool {
        Kind::ALL.into_iter().any(|kind| !kind.in_spectrum() && self.wants(kind))
    }

    pub fn chirp(&self) -> Chirp {
        self.request.search.spec.chirp(self.pair)
    }

    /// The mean of all the pair's powers.
    pub fn mean_power(&self) -> f32 {
        self.request.search.mean_power(self.pair) as f32
    }

    /// Adds a candidate of this pair to the list, if there is room.
    pub fn name(&self, candidate: RawCandidate) {
        if self.candidates.count.fetch_add(1, Relaxed) < self.request.capacity {
            let mut kept = lock(&self.candidates.kept);
            kept.push(RawCandidate { slot: self.pair_index as u32, ..candidate });
        }
    }

    /// Names a spectrum if the peak of its powers or of its autocorrelation, raised by a margin, reaches the floor.
    pub fn name_if_high(&self, kind: Kind, spectrum: usize, peak: Peak, margin: f32) {
        let fft_len = self.length().fft_len as f32;
        let silent_sum = if kind == Kind::Spike { SILENCE * self.mean_power() * fft_len } else { 0.0 };
        let estimate = peak.greatest * fft_len / peak.sum * (1.0 + margin);
        if self.wants(kind) && peak.sum > silent_sum && estimate >= self.request.floor(kind) {
            self.name(RawCandidate::new(kind, 0, spectrum, estimate));
        }
    }

    /// Waits out a pause. Returns false once more work would be wasted, after a cancellation or an overflow.
    pub fn should_continue(&self) -> bool {
        self.cancel.check().is_ok() && self.candidates.count.load(Relaxed) <= self.request.capacity
    }
}

#[derive(Default)]
pub struct CandidateList {
    /// The candidates for which there was room. A slot is the index of a pair in the plan.
    kept: Mutex<Vec<RawCandidate>>,
    /// How many have been named, with room or without.
    count: AtomicUsize,
}

impl CandidateList {
    /// A report of the candidates, without a profile.
    pub fn into_report(self, request: &ScreenRequest) -> Result<Report, Fault> {
        let kept = self.kept.into_inner().unwrap_or_else(PoisonError::into_inner);
        let checked = kept.iter().map(|raw| Candidate::from_raw(request, Some(raw.slot as usize), raw));
        Ok(Report {
            candidates: candidate::merge(checked.collect::<Result<_, _>>()?),
            full: self.count.into_inner() > request.capacity,
            ..Report::default()
        })
    }
}
