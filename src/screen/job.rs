//! What a screen is asked.

use std::ops::Range;
use std::sync::Arc;

use crate::science::{Kind, Pair, PerKind, ScoreFloors, Search};

/// How many raw candidates a job may return.
pub const CAPACITY: usize = 1 << 18;

#[derive(Clone)]
pub struct Job {
    pub search: Arc<Search>,
    /// A run of the plan's pairs.
    pub pairs: Range<usize>,
    pub kinds: PerKind<bool>,
    pub floors: ScoreFloors,
    pub capacity: usize,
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
