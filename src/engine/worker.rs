//! A worker is one device, or the CPU, that runs one search after another.
//!
//! It has a GPU's programs compiled side by side before they are needed. If the work is small, the CPU *stands in* for the GPU
//! meanwhile, so that a first run does not wait for the compiler.

use std::sync::Arc;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use rayon::ThreadPool;

use super::device::Device;
use super::options::WorkerOptions;
use super::probe::Probe;
use super::run::{CarryOver, SearchRun};
use super::tones::{self, ToneCandidates, ToneProbe};
use super::{Processor, Sink, Statistics, THREAD_SPEED, Watcher, selftest};
use crate::cancel::CancelToken;
use crate::error::Error;
use crate::science::tones::Subband;
use crate::science::{Kind, Search};
use crate::screen::{Fault, ReadySignal, UpcomingWork};

/// The most threads that compile at once. More would all be waiting for the two slowest programs.
const MOST_COMPILERS: usize = 8;

/// The CPU stands in only if one thread could do the search in this time. A longer one gains more from leaving the cores to the compilers.
const LONGEST_STAND_IN_S: f64 = 60.0;

/// Programs that are in the cache load within this time, and need no stand-in.
const LOADING_TIME: Duration = Duration::from_millis(100);

/// How many programs are compiled at once, if there is memory to spare.
pub(super) fn compiler_count(pool: &ThreadPool) -> usize {
    pool.current_num_threads().min(MOST_COMPILERS)
}

pub struct Worker {
    pub(super) processor: Processor,
    pool: Arc<ThreadPool>,
    /// How many raw candidates a window may have.
    capacity: usize,
    carry_over: CarryOver,
    /// The reference back end has no screen, and so no device.
    pub(super) device: Option<Device>,
    /// The CPU's screen, for as long as it stands in for the device.
    stand_in: Option<Device>,
    may_have_stand_in: bool,
    /// Whether there is room for several compilers at once, and for a stand-in.
    pub(super) has_spare_memory: bool,
    /// Whether its device is known to be there, so that a stand-in need not wait for it to open.
    pub(super) has_listed_gpu: bool,
}

/// A kind of signal, and whether the screen found the one that the self-test plants.
pub type SelfTestOutcome = (Kind, Result<(), Fault>);

impl Worker {
    /// Returns at once, while the device opens in the background.
    pub(super) fn start(processor: &Processor, options: &WorkerOptions, pool: &Arc<ThreadPool>) -> Self {
        let device = Device::start(processor, options, pool);
        Self {
            processor: processor.clone(),
            pool: Arc::clone(pool),
            capacity: options.capacity,
            carry_over: CarryOver::default(),
            device,
            stand_in: None,
            may_have_stand_in: !options.always_uses_gpu,
            has_spare_memory: true,
            has_listed_gpu: false,
        }
    }

    pub(super) fn has_stand_in(&self) -> bool {
        self.stand_in.is_some()
    }

    /// Has the device begin to compile for some work. If the CPU is to stand in, this returns a token for that, which is
    /// cancelled once the device is ready.
    fn prepare(&mut self, work: UpcomingWork, is_small: bool, cancel: &CancelToken) -> Option<CancelToken> {
        let device = self.device.as_mut().filter(|device| device.needs_checks())?;
        let threads = if self.has_spare_memory { compiler_count(&self.pool) } else { 1 };
        let meanwhile = cancel.child();
        let (signal, ready) = ReadySignal::new(&meanwhile);
        let is_search = matches!(work, UpcomingWork::Search(_));
        device.prepare(work, threads, signal);
        let wants_stand_in = self.may_have_stand_in && is_small && self.has_spare_memory;
        if self.stand_in.is_none() && wants_stand_in && device.is_optional_gpu() {
            if is_search && !self.has_listed_gpu {
                device.make_self_test();
            }
            let is_late = || ready.recv_timeout(LOADING_TIME) == Err(RecvTimeoutError::Timeout);
            if self.has_listed_gpu && !device.is_untroubled() || device.opens(cancel) && is_late() {
                log::info!("The CPU searches until the GPU is ready");
                self.stand_in = Device::stand_in(&WorkerOptions::default(), &self.pool);
            }
        }
        self.stand_in.take_if(|_| !is_small);
        self.stand_in.as_ref().map(|_| meanwhile)
    }

    /// Ends the CPU's turn if it was cancelled because the device is ready, and otherwise passes its outcome on.
    fn unless_relieved<T>(&mut self, outcome: Result<T, Error>, cancel: &CancelToken) -> Result<Option<T>, Error> {
        if matches!(outcome, Err(Error::Cancelled)) && !cancel.is_cancelled() {
            self.stand_in = None;
            return Ok(None);
        }
        outcome.map(Some)
    }

    /// Whether it has an OpenCL device that is open, and has never gone wrong.
    pub(super) fn is_untroubled(&self) -> bool {
        self.device.as_ref().is_some_and(Device::is_untroubled)
    }

    /// Another worker on the same device, if that has proved sound. Partners are numbered from 1.
    pub(super) fn partner(&self, number: usize, cancel: &CancelToken) -> Option<Self> {
        let device = self.device.as_ref().filter(|device| device.is_untroubled())?.share(number, cancel);
        Some(Self {
            processor: self.processor.clone(),
            pool: Arc::clone(&self.pool),
            device: Some(device),
            stand_in: None,
            carry_over: self.carry_over.clone(),
            ..*self
        })
    }

    /// Fills the sink until it is complete. Even after an error, the sink holds only checked work.
    pub fn run<S: Sink>(
        &mut self,
        search: &Arc<Search>,
        sink: &mut S,
        watcher: &mut dyn Watcher<S>,
        cancel: &CancelToken,
    ) -> Result<Statistics, Error> {
        let is_small = search.spec.cost / THREAD_SPEED < LONGEST_STAND_IN_S;
        if let Some(meanwhile) = self.prepare(UpcomingWork::Search(Arc::clone(&search.spec)), is_small, cancel) {
            let carry_over = &mut CarryOver::default();
            let run = SearchRun::new(search, sink, watcher, &meanwhile, &self.pool, self.capacity, carry_over);
            let outcome = run.run_on(self.stand_in.as_mut());
            if let Some(statistics) = self.unless_relieved(outcome, cancel)? {
                return Ok(statistics);
            }
        }
        let run = SearchRun::new(search, sink, watcher, cancel, &self.pool, self.capacity, &mut self.carry_over);
        run.run_on(self.device.as_mut())
    }

    /// For each subband, finds the places that may hold a tone. `probes` must be drawn from the last subband, and
    /// vouch for all of them.
    pub fn screen_tones(
        &mut self,
        subbands: &[Arc<Subband>],
        probes: &[ToneProbe],
        statistics: &mut Statistics,
        cancel: &CancelToken,
    ) -> Result<Vec<ToneCandidates>, Error> {
        let mut candidates = Vec::new();
        let meanwhile =
            subbands.first().and_then(|first| self.prepare(UpcomingWork::Tones(Arc::clone(first)), true, cancel));
        while let (Some(meanwhile), Some(stand_in), Some(next)) =
            (&meanwhile, &mut self.stand_in, subbands.get(candidates.len()..=candidates.len()))
        {
            let outcome = tones::screen(stand_in, next, &[], statistics, meanwhile);
            candidates.extend(self.unless_relieved(outcome, cancel)?.into_iter().flatten());
        }
        let left = &subbands[candidates.len()..];
        match &mut self.device {
            _ if left.is_empty() => {}
            Some(device) => candidates.extend(tones::screen(device, left, probes, statistics, cancel)?),
            None => candidates.extend(left.iter().map(|_| ToneCandidates::Everywhere)),
        }
        Ok(candidates)
    }

    /// Has the screen look for each planted signal, with no recovery from a fault. The reference has no outcomes.
    pub fn selftest(&mut self) -> Result<Vec<SelfTestOutcome>, Error> {
        let Some(device) = &mut self.device else { return Ok(Vec::new()) };
        let cancel = CancelToken::new();
        device.open_untested(&cancel)?;
        let test = |probe: &Probe| {
            let timed = device.submit(vec![probe.request.clone()], &cancel).wait(&cancel)?;
            timed.reports.iter().try_for_each(|report| probe.judge_planted(report))
        };
        let probes = self.pool.install(selftest::probes);
        Ok(probes.iter().map(|probe| (probe.kind(), test(probe))).collect())
    }
}
