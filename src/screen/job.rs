//! What a screen is asked.

use std::sync::Arc;

use crate::science::{Kind, Pair, PerKind, ScoreFloors, Search};

/// How many raw candidates a job may return.
pub const CAPACITY: usize = 1 << 18;

#[derive(Clone)]
pub struct Job {
    pub search: Arc<Search>,
    /// Some of the plan's, in order.
    pub pairs: Vec<usize>,
    pub kinds: PerKind<bool>,
    pub floors: ScoreFloors,
    pub capacity: usize,
    pub witnesses: Witnesses,
}

/// Spectra whose estimates a device must give, however low they are. It makes them for every pair.
#[derive(Clone, Default)]
pub struct Witnesses {
    pub pairs: Vec<usize>,
    pub seed: usize,
}

impl Witnesses {
    /// Which of a pair's spectra.
    pub fn spectrum(&self, spectra: usize) -> usize {
        self.seed % spectra
    }
}

impl Job {
    pub(super) fn pair(&self, index: usize) -> Pair {
        self.search.spec.plan.pairs[index]
    }

    pub(super) fn wants(&self, pair: Pair, kind: Kind) -> bool {
        self.kinds[kind] && self.search.spec.plan.searches(pair, kind)
    }

    /// The least score of a spike, autocorrelation or pulse that must be named.
    pub(super) fn floor(&self, kind: Kind) -> f32 {
        self.floors.score[kind].min(self.search.spec.report_score(kind)).max(0.0) as f32
    }
}
