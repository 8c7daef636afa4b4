//! Keeps track of the work that a run has submitted to its screen, and whose answers it has yet to take.

use std::collections::VecDeque;
use std::ops::Range;

use crate::engine::coarse_pass::PendingCoarsePasses;
use crate::engine::device::TimedReports;
use crate::engine::device_thread::Pending;
use crate::engine::probe::Probe;
use crate::screen::SpotChecks;

/// What a submission is for.
pub enum SubmittedWork {
    Window {
        pairs: Range<usize>,
        spot_checks: SpotChecks,
    },
    /// A few spectra that are screened out of turn, to raise the hints.
    LikeliestSpectra,
    /// A probe check, which vouches for every window before it.
    Check(Vec<Probe>),
}

pub struct Submission {
    pub work: SubmittedWork,
    pub answer: Pending<TimedReports>,
}

/// Dropping this cancels all its work.
pub struct InFlight {
    /// The submissions, in the order in which the screen serves them.
    pub queue: VecDeque<Submission>,
    /// The coarse passes for later windows, if any are being made.
    pub coarse_passes: Option<PendingCoarsePasses>,
    /// The first pair of the next window to submit.
    pub next_pair: usize,
}

impl InFlight {
    pub fn starting_at(next_pair: usize) -> Self {
        Self { queue: VecDeque::new(), coarse_passes: None, next_pair }
    }

    pub fn window_count(&self) -> usize {
        self.queue.iter().filter(|submission| matches!(submission.work, SubmittedWork::Window { .. })).count()
    }

    pub fn has_check(&self) -> bool {
        self.queue.iter().any(|submission| matches!(submission.work, SubmittedWork::Check(_)))
    }
}
