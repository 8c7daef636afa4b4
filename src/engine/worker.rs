//! A worker is one device, or the CPU, that runs one search after another.

use std::sync::Arc;

use rayon::ThreadPool;

use super::device::Device;
use super::options::WorkerOptions;
use super::probe::Probe;
use super::run::{CarryOver, SearchRun};
use super::tones::{self, ToneCandidates, ToneProbe};
use super::{Processor, Sink, Statistics, Watcher, selftest};
use crate::cancel::CancelToken;
use crate::error::Error;
use crate::science::tones::Subband;
use crate::science::{Kind, Search};
use crate::screen::Fault;

pub struct Worker {
    pool: Arc<ThreadPool>,
    /// How many raw candidates a window may have.
    capacity: usize,
    carry_over: CarryOver,
    /// The reference back end has no screen, and so no device.
    pub(super) device: Option<Device>,
}

/// A kind of signal, and whether the screen found the one that the self-test plants.
pub type SelfTestOutcome = (Kind, Result<(), Fault>);

impl Worker {
    /// Returns at once, while the device opens in the background.
    pub(super) fn start(processor: &Processor, options: &WorkerOptions, pool: &Arc<ThreadPool>) -> Self {
        let device = Device::start(processor, options, pool);
        Self { pool: Arc::clone(pool), capacity: options.capacity, carry_over: CarryOver::default(), device }
    }

    /// Whether it has an OpenCL device that is open, and has never gone wrong.
    pub(super) fn is_untroubled(&self) -> bool {
        self.device.as_ref().is_some_and(Device::is_untroubled)
    }

    /// Another worker on the same device, if that has proved sound. Partners are numbered from 1.
    pub(super) fn partner(&self, number: usize, cancel: &CancelToken) -> Option<Self> {
        let device = self.device.as_ref().filter(|device| device.is_untroubled())?.share(number, cancel);
        Some(Self { pool: Arc::clone(&self.pool), device: Some(device), carry_over: self.carry_over.clone(), ..*self })
    }

    /// Fills the sink until it is complete. Even after an error, the sink holds only checked work.
    pub fn run<S: Sink>(
        &mut self,
        search: &Arc<Search>,
        sink: &mut S,
        watcher: &mut dyn Watcher<S>,
        cancel: &CancelToken,
    ) -> Result<Statistics, Error> {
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
        match &mut self.device {
            Some(device) => tones::screen(device, subbands, probes, statistics, cancel),
            None => Ok(subbands.iter().map(|_| ToneCandidates::Everywhere).collect()),
        }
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
