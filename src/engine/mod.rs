//! The engine drives a search. It hands windows of pairs to a screen, decides the candidates that the screen names,
//! checks the device and recovers from its faults. `docs/architecture.md` gives the overview.
//!
//! This file defines [`Engine`], which owns one thread pool and the workers. To follow a search from here, read
//! `worker` and then `run`.

pub mod bench;
mod builder;
mod coarse_bounds;
mod coarse_pass;
mod confirm;
mod decide;
mod device;
mod device_thread;
mod fan_out;
mod options;
mod prepare;
mod probe;
mod recompute;
mod recovery;
mod run;
mod selftest;
mod side_queues;
mod sink;
mod spot_check;
mod statistics;
pub mod tones;
mod worker;
mod worker_pool;

#[cfg(test)]
mod tests;

use std::sync::Arc;

use rayon::ThreadPool;

use crate::screen::opencl::Tuning;
use options::WorkerOptions;

pub use builder::EngineBuilder;
pub use fan_out::{HandOver, fan_out, first_error};
pub use options::{Backend, MOST_THREADS, Processor, THREAD_SPEED, default_kernel_cache};
pub use prepare::prepare;
pub use recompute::{Claim, recompute};
pub use recovery::Crashes;
pub use side_queues::SideQueues;
pub use sink::{Sink, Watcher};
pub use statistics::Statistics;
pub use worker::Worker;
pub use worker_pool::WorkerPool;

/// The threads and devices that searches run on.
///
/// A device is opened by the first search that needs it, and stays open until the engine is dropped.
/// An engine runs one search at a time. Engines share nothing, so several can run side by side.
pub struct Engine {
    pool: Arc<ThreadPool>,
    options: WorkerOptions,
    /// The processors that were asked for. Work units are searched on the first.
    processors: Vec<Processor>,
    /// Whether a queue of searches also goes to the GPUs that were not asked for.
    takes_every_gpu: bool,
    /// The workers that have been started so far.
    workers: Vec<Worker>,
}

impl Engine {
    /// All parallel work runs within this pool's `install`, so that rayon's global pool never starts.
    pub(crate) fn pool(&self) -> &Arc<ThreadPool> {
        &self.pool
    }

    pub(crate) fn tuning(&self) -> &Tuning {
        &self.options.tuning
    }

    pub(crate) fn first_processor(&self) -> &Processor {
        &self.processors[0]
    }

    /// The worker for work units. It returns at once, while the device opens in the background.
    pub(crate) fn first_worker(&mut self) -> &mut Worker {
        let early_helpers = worker::compiler_count(&self.pool);
        &mut self.start_workers_with(&[self.processors[0].clone()], early_helpers)[0]
    }

    /// Returns a worker for each processor, and starts those that are missing.
    fn start_workers(&mut self, processors: &[Processor]) -> &mut [Worker] {
        self.start_workers_with(processors, 0)
    }

    /// Like [`Self::start_workers`], but a GPU that it opens may start this many compiling helpers at once.
    fn start_workers_with(&mut self, processors: &[Processor], early_helpers: usize) -> &mut [Worker] {
        self.options.tuning.early_helpers = early_helpers;
        for (index, processor) in processors.iter().enumerate() {
            let started = self.workers[index..].iter().position(|worker| worker.processor == *processor);
            let found = started.map_or(self.workers.len(), |offset| index + offset);
            if started.is_none() {
                self.workers.push(Worker::start(processor, &self.options, &self.pool));
                // Only the first worker is told of earlier crashes, so that they are counted once.
                self.options.crashes = Crashes::default();
            }
            self.workers.swap(index, found);
        }
        &mut self.workers[..processors.len()]
    }
}
