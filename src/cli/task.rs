//! One unit from its file to its result, with checkpoints and the trace. `run` and worker mode
//! share this.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, io};

use super::logger::Verbosity;
use crate::engine::{Engine, EngineError, Statistics, Watcher};
use crate::format::unit::{Fingerprint, UnitError, WorkUnit};
use crate::format::{checkpoint, file, result, trace};
use crate::science::{Kind, Ledger, PerKind, Search};

/// So many signals keep the trace within the 63 KiB that BOINC reports.
const LISTED_SIGNALS: usize = 200;

#[derive(Debug, thiserror::Error)]
pub enum TaskError {
    #[error("{}: {cause}", path.display())]
    Unit { path: PathBuf, cause: UnitError },
    #[error("{}: cannot create: {cause}", path.display())]
    Create { path: PathBuf, cause: io::Error },
    #[error("{}: cannot write: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Engine(#[from] EngineError),
}

pub struct Task<'a> {
    pub unit: &'a Path,
    pub result: &'a Path,
    pub checkpoint: Option<&'a Path>,
    pub checkpoint_every: Duration,
    pub verbosity: Verbosity,
    /// Whether the trace has a line for each signal.
    pub lists_signals: bool,
}

pub enum Event {
    Progress(f64),
    Checkpoint,
}

pub enum Ending {
    Complete(Arc<Search>, Box<Ledger>),
    Stopped,
}

impl Task<'_> {
    pub fn run(&self, engine: &mut Engine, on_event: &mut dyn FnMut(Event)) -> Result<Ending, TaskError> {
        let start = Instant::now();
        let unit = WorkUnit::read(self.unit).map_err(|cause| TaskError::Unit { path: self.unit.into(), cause })?;
        file::check_writable(self.result).map_err(|cause| TaskError::Create { path: self.result.into(), cause })?;
        log::info!("Work unit: {}", unit.name());
        log::info!("{}", trace::angle_range(&unit.observation));
        let (search, fingerprint) = (engine.prepare(&unit), unit.fingerprint());
        log::debug!("Read and smoothed the unit in {:.3} s", start.elapsed().as_secs_f64());
        let mut ledger = self.resume(&search, &fingerprint);
        let mut keeper = Keeper {
            task: self,
            search: &search,
            fingerprint,
            on_event,
            saved_at: Instant::now(),
            saved_pairs: ledger.pairs_done,
            has_failed: false,
            listed: ledger.signals().len(),
            best_scores: PerKind::default(),
        };

        let outcome = engine.run(&search, &mut ledger, &mut keeper);
        if !ledger.is_complete(&search) {
            let saved = keeper.save(&ledger);
            outcome?;
            saved?;
            let kept = if self.checkpoint.is_some() { "; the search can be resumed" } else { "" };
            log::info!("Stopped at {:.2} percent{kept}", 100.0 * fraction_done(&search, &ledger));
            return Ok(Ending::Stopped);
        }
        if let Err(cause) = file::write_whole(self.result, |out| result::write(out, &unit, &ledger)) {
            // With luck the checkpoint fits where the result did not, and no work is lost.
            let _ = keeper.save(&ledger);
            return Err(TaskError::Write { path: self.result.into(), cause });
        }
        self.close_trace(&search, &ledger, &outcome?, start);
        Ok(Ending::Complete(Arc::clone(&search), Box::new(ledger)))
    }

    /// Call this once the result is safe.
    pub fn remove_checkpoint(&self) {
        if let Some(path) = self.checkpoint {
            let _ = fs::remove_file(path);
            let _ = fs::remove_file(file::with_suffix(path, ".part"));
        }
    }

    fn resume(&self, search: &Search, fingerprint: &Fingerprint) -> Ledger {
        let Some(path) = self.checkpoint else { return Ledger::default() };
        let problem = match checkpoint::load::<Ledger>(path, fingerprint) {
            Ok(None) => return Ledger::default(),
            Ok(Some(ledger)) if ledger.pairs_done <= search.plan.pairs.len() => {
                log::info!("{}", trace::restarted(fraction_done(search, &ledger)));
                return ledger;
            }
            Ok(Some(_)) => checkpoint::CheckpointError::Damaged,
            Err(problem) => problem,
        };
        log::warn!("The checkpoint {} {problem}; starting over", path.display());
        Ledger::default()
    }

    fn close_trace(&self, search: &Search, ledger: &Ledger, statistics: &Statistics, start: Instant) {
        if ledger.overflowed(&search.settings) {
            // Validators look for this line, so no verbosity hides it.
            log::warn!("{}", trace::OVERFLOW);
        } else if self.lists_signals {
            Kind::ALL
                .iter()
                .filter_map(|&kind| ledger.best(kind))
                .for_each(|best| log::info!("{}", trace::best(search, &best.signal)));
        }
        trace::counts(search, ledger).iter().for_each(|line| log::info!("{line}"));
        if self.verbosity.shows_stages() {
            for (stage, seconds) in statistics.profile.by_stage() {
                log::info!("Stage {:17}{seconds:9.3} s", stage.name());
            }
        }
        let Statistics { named, decided, checks, check_seconds, faults, .. } = statistics;
        log::debug!("{checks} checks of the device took {check_seconds:.3} s");
        log::info!("Places named: {named}, decided: {decided}. Time: {:.2} s", start.elapsed().as_secs_f64());
        log::info!("Device faults: {faults}, fallbacks to the CPU: {}", statistics.fallbacks());
    }
}

fn fraction_done(search: &Search, ledger: &Ledger) -> f64 {
    let plan = &search.plan;
    plan.cost_of(&plan.pairs[..ledger.pairs_done]).abs() / plan.cost_of(&plan.pairs)
}

/// Lists signals and saves checkpoints as the search goes.
struct Keeper<'a> {
    task: &'a Task<'a>,
    search: &'a Search,
    fingerprint: Fingerprint,
    on_event: &'a mut dyn FnMut(Event),
    saved_at: Instant,
    saved_pairs: usize,
    has_failed: bool,
    listed: usize,
    best_scores: PerKind<Option<f64>>,
}

impl Keeper<'_> {
    fn save(&mut self, ledger: &Ledger) -> Result<(), TaskError> {
        let Some(path) = self.task.checkpoint.filter(|_| ledger.pairs_done > self.saved_pairs) else { return Ok(()) };
        let saved = checkpoint::save(path, &self.fingerprint, ledger);
        self.saved_at = Instant::now();
        saved.map_err(|cause| TaskError::Write { path: path.into(), cause })?;
        self.saved_pairs = ledger.pairs_done;
        (self.on_event)(Event::Checkpoint);
        Ok(())
    }

    fn list_news(&mut self, ledger: &Ledger) {
        for (number, signal) in ledger.signals().iter().enumerate().skip(self.listed) {
            if number < LISTED_SIGNALS || self.task.verbosity > Verbosity::DEFAULT {
                log::info!("{}", trace::reported(self.search, signal));
            } else if number == LISTED_SIGNALS {
                log::info!("(Further signals are in the result only.)");
            }
        }
        self.listed = ledger.signals().len();
        for best in Kind::ALL.iter().filter_map(|&kind| ledger.best(kind)) {
            if self.best_scores[best.signal.kind()].replace(best.score) != Some(best.score) {
                log::debug!("New best: {}", trace::reported(self.search, &best.signal));
            }
        }
    }
}

impl Watcher for Keeper<'_> {
    fn progress(&mut self, fraction: f64) {
        (self.on_event)(Event::Progress(fraction));
    }

    fn wants_commit(&self) -> bool {
        self.task.checkpoint.is_some() && self.saved_at.elapsed() >= self.task.checkpoint_every
    }

    fn commit(&mut self, ledger: &Ledger) {
        if self.task.lists_signals {
            self.list_news(ledger);
        }
        if self.wants_commit()
            && !ledger.is_complete(self.search)
            && let Err(error) = self.save(ledger)
            && !std::mem::replace(&mut self.has_failed, true)
        {
            log::warn!("{error}; going on, and keeping the last checkpoint");
        }
    }
}
