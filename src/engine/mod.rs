//! Drives a search: hands windows of pairs to a screen, decides what it names, checks the device
//! and recovers from its faults. `docs/architecture.md` gives the overview.

mod decide;
mod device;
mod probe;
mod run;
pub mod selftest;
mod settle;
mod station;

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;

use num_complex::Complex32;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::format::unit::WorkUnit;
use crate::science::pulse::Folds;
use crate::science::smoothing::Smoother;
use crate::science::{Kind, Ledger, Length, Observation, Plan, Search, Settings};
use crate::screen::opencl::{DeviceChoice, Tuning};
use crate::screen::{CAPACITY, Control, Fault, Profile};
use device::Device;

#[derive(Clone, Debug, PartialEq)]
pub enum Backend {
    /// `required` forbids going on with the CPU when the device fails.
    OpenCl {
        choice: DeviceChoice,
        required: bool,
    },
    Cpu,
    /// No screen: every place is decided.
    Reference,
}

#[derive(Clone, Debug)]
pub struct Options {
    pub backend: Backend,
    /// 0 for one on each core.
    pub threads: usize,
    pub tuning: Tuning,
    /// How many sightings a window may have.
    pub capacity: usize,
}

impl Options {
    pub fn new(backend: Backend) -> Self {
        Self { backend, threads: 0, tuning: Tuning::default(), capacity: CAPACITY }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum EngineError {
    #[error("the CPU's threads failed: {0}")]
    Threads(String),
    #[error("the opencl back end cannot run: {0}")]
    Device(Fault),
}

/// What follows a search from outside.
pub trait Watcher {
    /// The share of the search's cost that is behind it.
    fn progress(&mut self, _fraction: f64) {}

    /// If not, only reported signals are sought, and the ledger's bests mean nothing.
    fn wants_bests(&self) -> bool {
        true
    }

    /// Whether the work so far should be checked and passed to [`Self::commit`] soon.
    fn wants_commit(&self) -> bool {
        false
    }

    /// The ledger holds only checked work, and will never shrink below this.
    fn commit(&mut self, _ledger: &Ledger) {}
}

/// Watches nothing.
impl Watcher for () {}

#[derive(Debug, Default)]
pub struct Statistics {
    pub named: usize,
    pub decided: usize,
    pub checks: usize,
    pub check_seconds: f64,
    pub faults: usize,
    /// Whether a device was given up for the CPU.
    pub finished_on_cpu: bool,
    pub left_to_cpu: BTreeSet<(Kind, usize)>,
    pub profile: Profile,
}

impl Statistics {
    pub fn fallbacks(&self) -> usize {
        usize::from(self.finished_on_cpu) + self.left_to_cpu.len()
    }
}

pub struct Engine {
    pool: Arc<ThreadPool>,
    control: Arc<Control>,
    capacity: usize,
    /// The cost that the screen last got through in one window's time.
    full_budget: Option<f64>,
    /// None for the reference.
    device: Option<Device>,
}

impl Engine {
    /// Returns at once, while the device opens in the background.
    pub fn start(options: &Options, control: &Arc<Control>) -> Result<Self, EngineError> {
        let pool = ThreadPoolBuilder::new().num_threads(options.threads).build();
        let pool = Arc::new(pool.map_err(|error| EngineError::Threads(error.to_string()))?);
        let device = Device::start(options, &pool, control);
        Ok(Self { pool, control: Arc::clone(control), capacity: options.capacity, full_budget: None, device })
    }

    /// Smooths a unit and works out its thresholds.
    pub fn prepare(&self, unit: &WorkUnit) -> Arc<Search> {
        self.pool.install(|| prepare(unit))
    }

    /// Carries the ledger on until it is complete or the control says stop. Whatever the outcome,
    /// it then holds only checked work.
    pub fn run(
        &mut self,
        search: &Arc<Search>,
        ledger: &mut Ledger,
        watcher: &mut dyn Watcher,
    ) -> Result<Statistics, EngineError> {
        run::run(self, search, ledger, watcher)
    }
}

pub fn prepare(unit: &WorkUnit) -> Arc<Search> {
    prepare_samples(unit.observation.clone(), unit.settings.clone(), unit.plan.clone(), unit.samples())
}

/// Smooths samples and works out the thresholds, on the current thread pool.
pub fn prepare_samples(
    observation: Observation,
    settings: Settings,
    plan: Plan,
    mut samples: Vec<Complex32>,
) -> Arc<Search> {
    let smoother = Smoother::new(&settings);
    let smooth = || samples.par_chunks_mut(settings.bsmooth_chunk_size).for_each(|chunk| smoother.smooth(chunk));
    let folds = |length: &Length| {
        if length.pulses { Folds::new(length.segments.len, settings.pulse_thresh) } else { Folds::default() }
    };
    let ((), folds) = rayon::join(smooth, || plan.lengths.par_iter().map(folds).collect());
    Arc::new(Search::new(observation, settings, plan, samples, folds))
}
