//! Where the engine puts signals, and who follows it doing so.

use crate::science::{Ledger, Mark, ScoreFloors, SearchSpec, Signal};

/// Takes signals in search order. What it has taken since a mark may turn out to be a faulty
/// device's work, and is then taken back.
pub trait Sink: Sync {
    type Mark;

    /// If not, only reported signals are sought.
    const WANTS_BESTS: bool;

    /// How many pairs of the plan are accounted for.
    fn pairs_done(&self) -> usize;

    fn set_pairs_done(&mut self, pairs: usize);

    /// How many more signals may be reported.
    fn room(&self, spec: &SearchSpec) -> usize;

    /// What a later signal must reach to matter.
    fn floors(&self, spec: &SearchSpec) -> ScoreFloors;

    fn take(&mut self, spec: &SearchSpec, signal: Signal);

    fn mark(&self) -> Self::Mark;

    fn rewind(&mut self, mark: &Self::Mark);

    fn is_complete(&self, spec: &SearchSpec) -> bool {
        self.room(spec) == 0 || self.pairs_done() >= spec.plan.pairs.len()
    }
}

/// Follows a search from outside.
pub trait Watcher<S> {
    /// The share of the search's cost that is behind it.
    fn progress(&mut self, fraction: f64);

    /// The CPU goes on in place of a device.
    fn fell_back(&mut self) {}

    /// Whether the work so far should be checked and passed to [`Self::commit`] soon.
    fn wants_commit(&self) -> bool {
        false
    }

    /// The sink holds only checked work, and will never shrink below this.
    fn commit(&mut self, _sink: &S) {}
}

impl<S, Listener: FnMut(f64)> Watcher<S> for Listener {
    fn progress(&mut self, fraction: f64) {
        self(fraction);
    }
}

/// The sink for work units.
impl Sink for Ledger {
    type Mark = Mark;

    const WANTS_BESTS: bool = true;

    fn pairs_done(&self) -> usize {
        self.pairs_done
    }

    fn set_pairs_done(&mut self, pairs: usize) {
        self.pairs_done = pairs;
    }

    fn room(&self, spec: &SearchSpec) -> usize {
        self.room(&spec.settings)
    }

    fn floors(&self, spec: &SearchSpec) -> ScoreFloors {
        self.floors(spec)
    }

    fn take(&mut self, spec: &SearchSpec, signal: Signal) {
        self.record(spec, signal);
    }

    fn mark(&self) -> Mark {
        self.mark()
    }

    fn rewind(&mut self, mark: &Mark) {
        self.rewind(mark);
    }
}
