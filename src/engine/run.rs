//! One unit's search, window by window.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rayon::ThreadPool;

use super::device::Device;
use super::probe::Probe;
use super::settle::Settlement;
use super::station::{Pending, Reports};
use super::{Engine, EngineError, Statistics, Watcher};
use crate::science::{Bars, Kind, Ledger, Mark, PerKind, Search};
use crate::screen::{Candidate, Fault, Gate, Job, Report};

/// How long a window should keep the screen busy.
const WINDOW: Duration = Duration::from_millis(250);

/// Windows start small, while the bars are still low.
const FIRST_WINDOW_PAIRS: f64 = 8.0;
const GROWTH: f64 = 6.0;

/// Scouting takes at most so many pairs, and one in so many of the plan.
const SCOUTED_PAIRS: usize = 256;
const SCOUTED_SHARE: usize = 64;

/// Checks lie so many times their own cost apart, within limits: a pause can fall into one.
const CHECK_SPACING: u32 = 60;
const SOONEST_CHECK: Duration = Duration::from_secs(1);
const LATEST_CHECK: Duration = Duration::from_secs(60);

/// New probes are drawn after so many checks.
const CHECKS_PER_DRAW: usize = 20;

enum Work {
    Window(Range<usize>),
    /// Vouches for every window before it.
    Check(Vec<Probe>),
}

struct Run<'a> {
    search: &'a Arc<Search>,
    ledger: &'a mut Ledger,
    watcher: &'a mut dyn Watcher,
    pool: &'a ThreadPool,
    gate: Gate,
    capacity: usize,
    statistics: Statistics,
    /// The ledger as of the last good check.
    checked: Mark,
    next_check: Instant,
    /// None until they are needed, so that they are drawn while the device works.
    probes: Option<Vec<Probe>>,
    /// Scores that the bests are known to reach, from places that may still lie ahead.
    hints: Bars,
    /// What the next window may cost, and what the screen gets through in [`WINDOW`].
    budget: f64,
    full_budget: &'a mut Option<f64>,
    /// How many pairs are behind the progress shown, with their cost, and the whole plan's.
    counted: (usize, f64),
    total_cost: f64,
}

pub fn run(
    engine: &mut Engine,
    search: &Arc<Search>,
    ledger: &mut Ledger,
    watcher: &mut dyn Watcher,
) -> Result<Statistics, EngineError> {
    let total_cost = search.plan.cost_of(&search.plan.pairs);
    let first_budget = FIRST_WINDOW_PAIRS * total_cost / search.plan.pairs.len() as f64;
    let (hints, budget) = if watcher.wants_bests() {
        (Ledger::default().bars(search), first_budget)
    } else {
        (Bars::reports_only(&search.settings), engine.full_budget.unwrap_or(first_budget))
    };
    let mut run = Run {
        search,
        checked: ledger.mark(),
        hints,
        ledger,
        watcher,
        pool: &engine.pool,
        gate: Gate::new(&engine.control),
        capacity: engine.capacity,
        statistics: Statistics::default(),
        next_check: Instant::now() + SOONEST_CHECK,
        probes: None,
        budget,
        full_budget: &mut engine.full_budget,
        counted: (0, 0.0),
        total_cost,
    };
    run.show_progress();
    let Some(device) = &mut engine.device else {
        // The only fault without a screen is being stopped.
        let _ = run.decide_everything();
        return Ok(run.statistics);
    };
    if run.watcher.wants_bests() {
        // Their scores are the first hints.
        run.probes = Some(run.draw_probes());
    }
    loop {
        let outcome = device.make_ready().and_then(|()| run.scout(device)).and_then(|()| run.screen_everything(device));
        run.ledger.rewind(&run.checked);
        match outcome {
            Ok(()) | Err(Fault::Withdrawn) => return Ok(run.statistics),
            Err(fault) => device.recover(fault, &mut run.statistics)?,
        }
        run.budget = run.next_budget() / GROWTH;
    }
}

impl Run<'_> {
    fn decide_everything(&mut self) -> Result<(), Fault> {
        while !self.ledger.is_complete(self.search) {
            let start = self.ledger.pairs_done;
            let pairs = start..self.search.plan.pairs.len().min(start + 8 * self.pool.current_num_threads());
            self.settle(pairs.end, |settlement| settlement.decide_pairs(pairs))?;
            self.commit();
        }
        Ok(())
    }

    /// Raises the hints from a few cheap pairs. The plan starts with its dearest, at drift rate 0,
    /// which under low bars would name so much that a device stood idle during the deciding.
    fn scout(&mut self, device: &Device) -> Result<(), Fault> {
        let plan = &self.search.plan;
        let pairs = plan.lengths.len()..plan.lengths.len() + SCOUTED_PAIRS.min(plan.pairs.len() / SCOUTED_SHARE);
        if pairs.is_empty() || self.ledger.pairs_done > 0 || !device.needs_checks() || !self.watcher.wants_bests() {
            return Ok(());
        }
        let (mut reports, time) = device.station().submit(vec![self.job(pairs.clone())]).wait()?;
        let report = reports.pop().unwrap_or_default();
        self.raise_hints(&report.candidates);
        self.note_speed(&pairs, time);
        if !report.full {
            self.budget = GROWTH * GROWTH * self.cost(&pairs);
        }
        Ok(())
    }

    fn job(&self, pairs: Range<usize>) -> Job {
        Job {
            search: Arc::clone(self.search),
            pairs,
            kinds: PerKind([true; 5]),
            bars: self.bars(),
            capacity: self.capacity,
        }
    }

    /// Decides a report's top candidates out of turn.
    fn raise_hints(&mut self, candidates: &[Candidate]) {
        let settlement = Settlement::new(self.search, self.ledger, self.bars(), &self.gate);
        let raised = self.pool.install(|| settlement.bars_from_top(candidates));
        Kind::ALL.into_iter().for_each(|kind| self.hints.hint(kind, raised.score[kind]));
    }

    /// Keeps two windows with the screen, so that it works on while the host decides.
    fn screen_everything(&mut self, device: &mut Device) -> Result<(), Fault> {
        let mut queue: VecDeque<(Work, Pending<Reports>)> = VecDeque::new();
        let mut next = self.ledger.pairs_done;
        loop {
            self.top_up(device, &mut queue, &mut next);
            let Some((work, pending)) = queue.pop_front() else {
                if self.checked.pairs_done == self.ledger.pairs_done {
                    return Ok(());
                }
                queue.push_back(self.check(device));
                continue;
            };
            let (mut reports, time) = pending.wait()?;
            match work {
                Work::Check(probes) => self.judge_check(device, &probes, &reports, time)?,
                Work::Window(pairs) => {
                    self.note_speed(&pairs, time);
                    let is_entered = self.enter_window(pairs, reports.pop().unwrap_or_default())?;
                    if !is_entered || self.ledger.overflowed(&self.search.settings) {
                        queue.clear();
                        next = self.ledger.pairs_done;
                    }
                    if !device.needs_checks() {
                        self.commit();
                    }
                }
            }
        }
    }

    fn note_speed(&mut self, pairs: &Range<usize>, time: Duration) {
        *self.full_budget = Some(self.cost(pairs) * WINDOW.div_duration_f64(time));
    }

    fn next_budget(&self) -> f64 {
        self.full_budget.map_or(self.budget, |full| full.min(self.budget))
    }

    fn cost(&self, pairs: &Range<usize>) -> f64 {
        self.search.plan.cost_of(&self.search.plan.pairs[pairs.clone()])
    }

    fn top_up(&mut self, device: &Device, queue: &mut VecDeque<(Work, Pending<Reports>)>, next: &mut usize) {
        let plan = &self.search.plan;
        let windows =
            |queue: &VecDeque<(Work, _)>| queue.iter().filter(|entry| matches!(entry.0, Work::Window(_))).count();
        while windows(queue) < 2 && *next < plan.pairs.len() && !self.ledger.is_complete(self.search) {
            let budget = self.next_budget();
            let costs = plan.pairs[*next..].iter().scan(0.0, |sum, &pair| {
                *sum += plan.cost(pair);
                Some(*sum)
            });
            let pairs = *next..*next + costs.take_while(|&sum| sum <= budget).count().max(1);
            let job = self.job(pairs.clone());
            (*next, self.budget) = (pairs.end, GROWTH * budget);
            queue.push_back((Work::Window(pairs), device.station().submit(vec![job])));

            let is_due = Instant::now() >= self.next_check || self.watcher.wants_commit();
            let is_checking = queue.len() > windows(queue);
            if device.needs_checks() && (*next == plan.pairs.len() || is_due && !is_checking) {
                queue.push_back(self.check(device));
            }
        }
    }

    fn bars(&self) -> Bars {
        let mut bars = self.ledger.bars(self.search);
        Kind::ALL.into_iter().for_each(|kind| bars.raise(kind, self.hints.score[kind]));
        bars
    }

    /// False if the window named too many places, and must be screened again in smaller parts.
    fn enter_window(&mut self, pairs: Range<usize>, report: Report) -> Result<bool, Fault> {
        self.statistics.named += report.candidates.len();
        self.statistics.profile.merge(report.profile);
        for (kind, fft_len) in report.left_to_cpu {
            if self.statistics.left_to_cpu.insert((kind, fft_len)) && self.statistics.left_to_cpu.len() <= 8 {
                log::info!(
                    "The device cannot hold the {} search at FFT length {fft_len}; the CPU makes it",
                    kind.name()
                );
            }
        }
        if !report.full {
            self.settle(pairs.end, |settlement| settlement.decide_candidates(&report.candidates))?;
            return Ok(true);
        }

        let bars = self.bars();
        self.raise_hints(&report.candidates);
        let raised = self.bars();
        self.budget = self.cost(&pairs) / GROWTH;
        let is_hopeless = pairs.len() == 1
            && Kind::ALL.iter().all(|&kind| {
                raised.score[kind] == bars.score[kind] || bars.score[kind] > self.search.report_score(kind)
            });
        if is_hopeless {
            self.settle(pairs.end, |settlement| settlement.decide_pairs(pairs))?;
        }
        Ok(is_hopeless)
    }

    fn settle(&mut self, end: usize, decide: impl FnOnce(&mut Settlement) + Send) -> Result<(), Fault> {
        let mut settlement = Settlement::new(self.search, self.ledger, self.bars(), &self.gate);
        self.pool.install(|| decide(&mut settlement));
        self.statistics.decided += settlement.places;
        settlement.enter(self.ledger, end)?;
        self.show_progress();
        Ok(())
    }

    fn show_progress(&mut self) {
        let (counted, cost) = &mut self.counted;
        if let Some(more) = self.search.plan.pairs.get(*counted..self.ledger.pairs_done) {
            (*counted, *cost) = (self.ledger.pairs_done, *cost + self.search.plan.cost_of(more));
        }
        self.watcher.progress((*cost / self.total_cost).min(1.0));
    }

    fn draw_probes(&mut self) -> Vec<Probe> {
        let seed = self.search.sample_power.to_bits() ^ self.ledger.pairs_done as u64;
        let (search, gate) = (self.search, &self.gate);
        let probes = self.pool.install(|| Probe::draw_all(search, seed, gate));
        probes.iter().for_each(|probe| probe.raise(&mut self.hints));
        probes
    }

    fn check(&mut self, device: &Device) -> (Work, Pending<Reports>) {
        let probes = self.probes.take().unwrap_or_else(|| self.draw_probes());
        let jobs = probes.iter().chain(device.planted()).map(|probe| probe.job.clone()).collect();
        self.probes = Some(probes.clone());
        (Work::Check(probes), device.station().submit(jobs))
    }

    fn judge_check(
        &mut self,
        device: &mut Device,
        probes: &[Probe],
        reports: &[Report],
        time: Duration,
    ) -> Result<(), Fault> {
        probes.iter().zip(reports).try_for_each(|(probe, report)| probe.judge(report))?;
        device.judge_planted(&reports[probes.len()..])?;
        self.statistics.checks += 1;
        self.statistics.check_seconds += time.as_secs_f64();
        self.next_check = Instant::now() + (CHECK_SPACING * time).clamp(SOONEST_CHECK, LATEST_CHECK);
        if self.ledger.pairs_done > self.checked.pairs_done {
            device.note_success();
        }
        self.commit();
        if self.statistics.checks.is_multiple_of(CHECKS_PER_DRAW) {
            self.probes = None;
        }
        Ok(())
    }

    fn commit(&mut self) {
        self.checked = self.ledger.mark();
        self.watcher.commit(self.ledger);
    }
}
