//! The account of a search: reported signals in order, the bests, and the overflow stop.

use serde::{Deserialize, Serialize};

use super::{Bars, Finding, Kind, PerKind, Search, Settings, Signal};

/// Checkpoints hold this type, so a change to it needs a new checkpoint version.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    /// How many pairs of the plan are accounted for.
    pub pairs_done: usize,
    signals: Vec<Signal>,
    bests: PerKind<Option<Finding>>,
}

/// A ledger's state at one moment, to which it can return.
#[derive(Clone, Debug)]
pub struct Mark {
    pub pairs_done: usize,
    pub signals: usize,
    bests: PerKind<Option<Finding>>,
}

impl Ledger {
    /// An empty ledger that leaves out the first pairs.
    pub fn starting_at(pair: usize) -> Self {
        Self { pairs_done: pair, ..Self::default() }
    }

    /// Takes the next finding in search order.
    pub fn record(&mut self, search: &Search, finding: Finding) {
        if self.overflowed(&search.settings) {
            return;
        }
        let kind = finding.signal.kind();
        let beats_best = finding.score > self.best_score(search, kind);
        if beats_best && (finding.reported || self.unreported_compete(kind)) {
            self.bests[kind] = Some(finding.clone());
        }
        if finding.reported {
            self.signals.push(finding.signal);
        }
    }

    fn best_score(&self, search: &Search, kind: Kind) -> f64 {
        self.best(kind).map_or(search.least_best_score(kind), |best| best.score)
    }

    /// Once a Gaussian is reported, only reported ones can become the best.
    fn unreported_compete(&self, kind: Kind) -> bool {
        kind != Kind::Gaussian || !self.signals.iter().any(|signal| signal.kind() == kind)
    }

    /// What a later finding must reach to matter.
    pub fn bars(&self, search: &Search) -> Bars {
        let bar = |kind| if self.unreported_compete(kind) { self.best_score(search, kind) } else { f64::INFINITY };
        Bars { score: PerKind::from_fn(bar), high: search.settings.triplet_thresh }
    }

    /// How many more signals may be reported.
    pub fn room(&self, settings: &Settings) -> usize {
        settings.max_signals.saturating_sub(self.signals.len())
    }

    pub fn overflowed(&self, settings: &Settings) -> bool {
        self.room(settings) == 0
    }

    pub fn is_complete(&self, search: &Search) -> bool {
        self.overflowed(&search.settings) || self.pairs_done >= search.plan.pairs.len()
    }

    pub fn signals(&self) -> &[Signal] {
        &self.signals
    }

    pub fn best(&self, kind: Kind) -> Option<&Finding> {
        self.bests[kind].as_ref()
    }

    pub fn mark(&self) -> Mark {
        Mark { pairs_done: self.pairs_done, signals: self.signals.len(), bests: self.bests.clone() }
    }

    pub fn rewind(&mut self, mark: &Mark) {
        self.pairs_done = mark.pairs_done;
        self.signals.truncate(mark.signals);
        self.bests = mark.bests.clone();
    }
}
