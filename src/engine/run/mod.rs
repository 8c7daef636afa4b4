//! Runs one search on one worker, from its first pair to its last.
//!
//! This file has the state of a run, and the loop that repeats the unchecked work after a fault. The steps are in
//! `windows`, which screens the plan a window at a time, `ahead`, which looks ahead of the windows, and `checks`,
//! which tests the device.

mod ahead;
mod checks;
mod in_flight;
mod probes;
mod windows;

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rayon::ThreadPool;

use super::confirm::Confirmation;
use super::device::Device;
use super::{Sink, Statistics, Watcher};
use crate::cancel::{CancelToken, Cancelled};
use crate::error::Error;
use crate::science::{Kind, PerKind, ScoreFloors, Search};
use crate::screen::{Fault, ScreenRequest};
use probes::Probes;

/// How long a window should keep the screen busy.
const WINDOW_TIME: Duration = Duration::from_millis(250);

/// The CPU's screen shares transforms among the drift rates of a window, and so needs windows of this much work. On few
/// threads, they last longer than [`WINDOW_TIME`].
const CPU_TIME_PER_WINDOW: Duration = Duration::from_secs(2);

/// Such a longer window costs at most this share of the work before it, because its floors cannot rise meanwhile.
const LONG_WINDOW_SHARE: f64 = 0.25;

/// The least time between two regular probe checks.
const SHORTEST_CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// The first window costs as much as this many average pairs. Windows start small, while the floors are still low.
const FIRST_WINDOW_PAIRS: f64 = 8.0;

/// The factor by which a window's budget grows from one to the next, and shrinks after a fault or a full list.
const WINDOW_GROWTH: f64 = 6.0;

/// Without a screen, each thread decides this many pairs between two commits.
const REFERENCE_PAIRS_PER_THREAD: usize = 8;

/// What a worker keeps from one search to the next.
#[derive(Clone, Default)]
pub struct CarryOver {
    /// The cost that the screen gets through in [`WINDOW_TIME`], as last measured.
    full_budget: Option<f64>,
    probes: Probes,
}

/// The state of a search while a worker runs it. Costs and budgets are in the operations of `Plan::cost`.
pub struct SearchRun<'a, S: Sink> {
    search: &'a Arc<Search>,
    sink: &'a mut S,
    watcher: &'a mut dyn Watcher<S>,
    pool: &'a ThreadPool,
    cancel: &'a CancelToken,
    /// How many raw candidates a window may have.
    capacity: usize,
    statistics: Statistics,
    /// The sink's state at the last check that passed. A fault rewinds it to this.
    checked_mark: S::Mark,
    /// How many pairs were done then.
    checked_pairs: usize,
    next_check: Instant,
    /// Scores that the bests are known to reach, from places that may still lie ahead.
    hints: ScoreFloors,
    /// What the next window may cost, unless the screen is too slow for that.
    budget: f64,
    /// The number of threads, if it is the CPU that screens.
    cpu_threads: Option<usize>,
    carry_over: &'a mut CarryOver,
    /// How many pairs the progress that was last shown includes. It never goes back, even after a fault.
    shown_pairs: usize,
    /// The cost of those pairs.
    shown_cost: f64,
}

impl<'a, S: Sink> SearchRun<'a, S> {
    pub fn new(
        search: &'a Arc<Search>,
        sink: &'a mut S,
        watcher: &'a mut dyn Watcher<S>,
        cancel: &'a CancelToken,
        pool: &'a ThreadPool,
        capacity: usize,
        carry_over: &'a mut CarryOver,
    ) -> Self {
        carry_over.probes.keep_only_for(&search.spec);
        let first_budget = FIRST_WINDOW_PAIRS * search.spec.cost / search.spec.plan.pairs.len() as f64;
        Self {
            checked_mark: sink.mark(),
            checked_pairs: sink.pairs_done(),
            hints: ScoreFloors { score: PerKind([f64::NEG_INFINITY; 5]), ..sink.floors(&search.spec) },
            statistics: Statistics::default(),
            next_check: Instant::now() + SHORTEST_CHECK_INTERVAL,
            // Without bests the floors are high from the start, so the windows need not start small.
            budget: carry_over.full_budget.filter(|_| !S::WANTS_BESTS).unwrap_or(first_budget),
            cpu_threads: None,
            shown_pairs: 0,
            shown_cost: 0.0,
            search,
            sink,
            watcher,
            pool,
            cancel,
            capacity,
            carry_over,
        }
    }

    /// Searches until the sink is complete. Without a device, every place is decided.
    pub fn run_on(mut self, device: Option<&mut Device>) -> Result<Statistics, Error> {
        self.show_progress();
        let Some(device) = device else {
            self.decide_everything()?;
            return Ok(self.statistics);
        };
        if S::WANTS_BESTS {
            // The probes' scores are the first hints.
            self.draw_probes();
        }
        device.count_crashes(&mut self.statistics);
        loop {
            if device.has_fallen_back() {
                self.watcher.fell_back();
            }
            let outcome = self.attempt(device);
            self.sink.rewind(&self.checked_mark);
            match outcome {
                Ok(()) => return Ok(self.statistics),
                Err(Fault::Cancelled) => return Err(Error::Cancelled),
                Err(fault) => device.recover(fault, &mut self.statistics)?,
            }
            self.budget = self.next_budget() / WINDOW_GROWTH;
        }
    }

    /// Goes on from the checked work to the end of the search, or to the first fault.
    fn attempt(&mut self, device: &mut Device) -> Result<(), Fault> {
        device.make_ready(self.cancel)?;
        self.cpu_threads = device.is_cpu().then(|| self.pool.current_num_threads());
        self.scout(device)?;
        self.screen_windows(device)
    }

    /// The reference back end, which has no screen.
    fn decide_everything(&mut self) -> Result<(), Cancelled> {
        let pairs_at_once = REFERENCE_PAIRS_PER_THREAD * self.pool.current_num_threads();
        while !self.sink.is_complete(&self.search.spec) {
            let start = self.sink.pairs_done();
            let end = self.search.spec.plan.pairs.len().min(start + pairs_at_once);
            self.confirm(end, |confirmation| confirmation.decide_pairs(start..end))?;
            self.commit();
        }
        Ok(())
    }

    /// A request to screen some pairs at the present floors.
    fn request(&self, pairs: Range<usize>) -> ScreenRequest {
        ScreenRequest { capacity: self.capacity, ..ScreenRequest::new(self.search, pairs.collect(), self.floors()) }
    }

    /// The sink's floors, raised to the hints.
    fn floors(&self) -> ScoreFloors {
        let mut floors = self.sink.floors(&self.search.spec);
        for kind in Kind::ALL {
            floors.raise(kind, self.hints.score[kind]);
        }
        floors
    }

    fn cost(&self, pairs: &Range<usize>) -> f64 {
        let plan = &self.search.spec.plan;
        plan.cost_of(&plan.pairs[pairs.clone()])
    }

    /// Records how long the screen took for some pairs.
    fn note_speed(&mut self, pairs: &Range<usize>, time: Duration) {
        self.carry_over.full_budget = Some(self.cost(pairs) * WINDOW_TIME.div_duration_f64(time));
    }

    fn next_budget(&self) -> f64 {
        let cost_so_far = S::WANTS_BESTS.then_some(self.shown_cost);
        let greatest = |full_budget| greatest_budget(full_budget, self.cpu_threads, cost_so_far);
        self.carry_over.full_budget.map_or(self.budget, |full_budget| greatest(full_budget).min(self.budget))
    }

    fn new_confirmation(&self) -> Confirmation<'a> {
        Confirmation::new(self.search, self.floors(), self.sink.room(&self.search.spec), self.cancel)
    }

    /// Has `decide` find the signals of the window that ends before `end_pair`, and hands them to the sink.
    fn confirm(&mut self, end_pair: usize, decide: impl FnOnce(&mut Confirmation) + Send) -> Result<(), Cancelled> {
        let mut confirmation = self.new_confirmation();
        self.pool.install(|| decide(&mut confirmation));
        self.statistics.decided += confirmation.places;
        confirmation.deliver(self.sink, end_pair)?;
        self.show_progress();
        Ok(())
    }

    fn show_progress(&mut self) {
        let spec = &self.search.spec;
        if let Some(new_pairs) = spec.plan.pairs.get(self.shown_pairs..self.sink.pairs_done()) {
            self.shown_pairs = self.sink.pairs_done();
            self.shown_cost += spec.plan.cost_of(new_pairs);
        }
        self.watcher.progress((self.shown_cost / spec.cost).min(1.0));
    }

    /// Counts all the work so far as checked, so that it may be saved.
    fn commit(&mut self) {
        self.checked_mark = self.sink.mark();
        self.checked_pairs = self.sink.pairs_done();
        self.watcher.commit(self.sink);
    }
}

/// What a window may cost on a screen that gets through `full_budget` in [`WINDOW_TIME`]. `cost_so_far` is given if the
/// floors rise as the search goes on.
fn greatest_budget(full_budget: f64, cpu_threads: Option<usize>, cost_so_far: Option<f64>) -> f64 {
    let Some(threads) = cpu_threads else { return full_budget };
    let for_bundles = full_budget * CPU_TIME_PER_WINDOW.div_duration_f64(WINDOW_TIME) / threads as f64;
    let for_floors = cost_so_far.map_or(f64::INFINITY, |cost| LONG_WINDOW_SHARE * cost);
    for_bundles.min(for_floors).max(full_budget)
}

#[cfg(test)]
mod tests {
    use super::greatest_budget;

    #[test]
    fn only_a_few_cpu_threads_get_longer_windows_and_only_once_the_floors_have_risen() {
        let by_threads = [None, Some(1), Some(4), Some(16)].map(|threads| greatest_budget(10.0, threads, None));
        assert_eq!(by_threads, [10.0, 80.0, 20.0, 10.0]);
        let by_progress = [0.0, 200.0, 1000.0].map(|cost| greatest_budget(10.0, Some(1), Some(cost)));
        assert_eq!(by_progress, [10.0, 50.0, 80.0]);
    }
}
