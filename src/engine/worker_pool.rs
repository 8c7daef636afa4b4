//! Chooses the workers for a queue of searches, estimates their speed, and shares the searches out among them.

use std::thread;

use super::fan_out::{HandOver, Next, fan_out, first_error};
use super::{Engine, Processor, SideQueues, THREAD_SPEED, Worker};
use crate::cancel::CancelToken;
use crate::error::Error;
use crate::screen::opencl::{DeviceChoice, DeviceInfo, SideWork, list_devices};

/// The rough speed of one compute unit of a GPU, in the same unit, for each megahertz of its clock.
const COMPUTE_UNIT_SPEED_PER_MHZ: f64 = 2e7;

/// OpenCL on a CPU is about this many times slower than the CPU's own screen.
const EMULATION_SLOWDOWN: f64 = 8.0;

/// Work that the threads do in less time than this is not worth opening a device for.
const LEAST_DELEGATED_S: f64 = 0.5;

/// The workers for a queue of searches, before any has started.
pub struct WorkerPool {
    processors: Vec<Processor>,
    /// The OpenCL device of each, if it has one.
    devices: Vec<Option<DeviceInfo>>,
    /// The speed of all the workers together, in operations a second.
    pub speed: f64,
    /// How many of the workers hold an OpenCL context.
    pub contexts: usize,
    /// How many more workers each device gets, its *partners*. It then serves several searches at once, and works on one
    /// while the host does its part of another.
    pub partners: usize,
    /// Whether there is room for several compilers at once, and for the CPU to search while they work.
    pub has_spare_memory: bool,
}

impl WorkerPool {
    /// The number of workers, without their partners.
    pub fn size(&self) -> usize {
        self.processors.len()
    }

    pub fn has_gpu(&self) -> bool {
        self.devices.iter().flatten().any(|device| device.is_gpu)
    }
}

impl Engine {
    /// A pool of the CPU alone, for work that no device would speed up. It does not load OpenCL.
    pub(crate) fn cpu_worker_pool(&self) -> WorkerPool {
        WorkerPool {
            processors: vec![Processor::Cpu],
            devices: vec![None],
            speed: self.cpu_speed(),
            contexts: 0,
            partners: 0,
            has_spare_memory: false,
        }
    }

    /// A pool of the processors that were asked for, and of every other usable GPU if no device was named.
    pub(crate) fn worker_pool(&self) -> WorkerPool {
        let mut processors = self.processors.clone();
        let mut devices = Vec::new();
        if let Processor::OpenCl { choice, required } = &self.processors[0] {
            devices = list_devices().unwrap_or_default();
            let first_number = choice.pick(&devices).map(|device| device.number).ok();
            for device in &devices {
                if self.takes_every_gpu && device.is_usable_gpu() && Some(device.number) != first_number {
                    let choice = DeviceChoice::Found(device.number);
                    processors.push(Processor::OpenCl { choice, required: *required });
                }
            }
        }
        let device_of = |processor: &Processor| match processor {
            Processor::OpenCl { choice, .. } => choice.pick(&devices).ok(),
            _ => None,
        };
        WorkerPool {
            speed: processors.iter().map(device_of).map(|device| self.speed_on(device)).sum(),
            contexts: processors.iter().filter_map(device_of).count(),
            partners: 0,
            has_spare_memory: false,
            devices: processors.iter().map(|processor| device_of(processor).cloned()).collect(),
            processors,
        }
    }

    /// Whether the user has asked for an OpenCL device, and not merely for the best that there is.
    pub(crate) fn is_device_asked_for(&self) -> bool {
        matches!(self.processors[0], Processor::OpenCl { ref choice, .. } if *choice != DeviceChoice::BestGpu)
    }

    /// Whether even a search that the CPU would finish sooner must go to the first processor.
    pub(crate) fn is_processor_asked_for(&self) -> bool {
        self.options.always_uses_gpu || self.is_device_asked_for() || self.processors[0] == Processor::Reference
    }

    /// Whether a device should take some work that would keep the threads busy for `host_s` in all.
    pub(crate) fn is_worth_a_device(&self, host_s: f64) -> bool {
        host_s / self.pool.current_num_threads() as f64 > LEAST_DELEGATED_S
    }

    /// Begins to open side queues on those devices of a pool that have never gone wrong.
    pub(crate) fn side_queues(&mut self, worker_pool: &WorkerPool, work: SideWork, are_awaited: bool) -> SideQueues {
        let threads = self.pool.current_num_threads();
        let mut shared_devices = Vec::new();
        for (worker, info) in self.start_workers(&worker_pool.processors).iter().zip(&worker_pool.devices) {
            if let Some((device, info)) = worker.device.as_ref().zip(info.as_ref()) {
                shared_devices.extend((0..work.queues_on(info, threads)).map_while(|_| device.ask_for_side_queue()));
            }
        }
        SideQueues::open(shared_devices, work, are_awaited)
    }

    fn cpu_speed(&self) -> f64 {
        THREAD_SPEED * self.pool.current_num_threads() as f64
    }

    /// The speed of a worker on an OpenCL device, or on the CPU if it has none.
    fn speed_on(&self, device: Option<&DeviceInfo>) -> f64 {
        match device {
            Some(gpu) if gpu.is_gpu => COMPUTE_UNIT_SPEED_PER_MHZ * (gpu.compute_units * gpu.megahertz) as f64,
            Some(_) => self.cpu_speed() / EMULATION_SLOWDOWN,
            None => self.cpu_speed(),
        }
    }

    /// Runs `produce` on this thread, and has the first worker that is free `consume` each item. An error on either
    /// side cancels the rest through `cancel`, and is the one that is returned.
    pub(crate) fn share_out<Item: Send>(
        &mut self,
        worker_pool: &WorkerPool,
        cancel: &CancelToken,
        produce: impl FnOnce(HandOver<Item>) -> Result<(), Error>,
        consume: impl Fn(&mut Worker, Item) -> Result<(), Error> + Sync,
    ) -> Result<(), Error> {
        let serve = |worker: &mut Worker, next: Next<Item>| {
            worker.has_spare_memory = worker_pool.has_spare_memory;
            worker.has_listed_gpu = worker_pool.has_gpu();
            // The first item that the device gets opens and tests it. Only then can the worker have partners.
            let mut items = std::iter::from_fn(next);
            for item in items.by_ref() {
                consume(worker, item)?;
                if !worker.has_stand_in() {
                    break;
                }
            }
            let partners =
                Vec::from_iter((1..=worker_pool.partners).map_while(|number| worker.partner(number, cancel)));
            let assist = |mut partner: Worker| {
                while partner.is_untroubled() {
                    let Some(item) = next() else { break };
                    consume(&mut partner, item).inspect_err(|_| cancel.cancel())?;
                }
                Ok(())
            };
            thread::scope(|scope| {
                let spawn = |partner| thread::Builder::new().spawn_scoped(scope, move || assist(partner));
                let partner_threads = Vec::from_iter(partners.into_iter().map(spawn));
                let outcome = items.try_for_each(|item| consume(worker, item)).inspect_err(|_| cancel.cancel());
                first_error(partner_threads, outcome)
            })
        };
        fan_out(self.start_workers(&worker_pool.processors), 0, cancel, produce, serve)
    }
}
