//! Collects the options of an [`Engine`], checks them, and builds it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rayon::ThreadPoolBuilder;

use super::options::WorkerOptions;
use super::recovery::{Crashes, raise_caution};
use super::{Backend, Engine, MOST_THREADS, Processor};
use crate::error::{Error, OptionName, require};
use crate::screen::opencl::HelperCommand;
use crate::screen::opencl::{DeviceChoice, Tuning};

impl Engine {
    /// An engine with the default options.
    pub fn new() -> Result<Self, Error> {
        Self::builder().build()
    }

    /// The default options, to be changed.
    pub fn builder() -> EngineBuilder {
        EngineBuilder::default()
    }
}

/// Options for an [`Engine`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct EngineBuilder {
    backend: Backend,
    devices: Vec<DeviceChoice>,
    with_cpu: bool,
    threads: Option<usize>,
    options: WorkerOptions,
}

impl EngineBuilder {
    /// Chooses what does the searching. The default is [`Backend::Auto`].
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// Uses this OpenCL device, counted from 0 over all platforms. Call it again for more: a unit is
    /// searched on the first, and a recording on all of them.
    pub fn device(self, number: usize) -> Self {
        self.choice(DeviceChoice::Number(number))
    }

    pub(crate) fn choice(mut self, choice: DeviceChoice) -> Self {
        self.devices.push(choice);
        self
    }

    /// Has the CPU take its share of a recording beside the devices, which pays if those are slow.
    pub fn with_cpu(self) -> Self {
        Self { with_cpu: true, ..self }
    }

    /// The number of threads, from 1 to 1024. The default is one for each core.
    pub fn threads(self, count: usize) -> Self {
        Self { threads: Some(count), ..self }
    }

    /// The longest that one kernel launch should take, from 0.1 ms to 10 s. Less than the default
    /// of 30 ms keeps a desktop smoother.
    pub fn longest_launch(mut self, time: Duration) -> Self {
        self.options.tuning.longest_launch = time;
        self
    }

    /// The largest device buffer, of at least 1 MiB. The default is up to 512 MiB.
    pub fn largest_buffer(mut self, bytes: usize) -> Self {
        self.options.tuning.largest_buffer = bytes;
        self
    }

    /// Where compiled kernels are kept, if anywhere. The default is `multibeam` in the user's cache folder.
    pub fn kernel_cache(mut self, folder: Option<PathBuf>) -> Self {
        self.options.tuning.cache = folder;
        self
    }

    /// Gives the command line of a process that serves orders to compile.
    pub(crate) fn helper_command(mut self, command: Option<Vec<OsString>>) -> Self {
        self.options.tuning.helper_command = command.map(HelperCommand::new);
        self
    }

    /// Times every kernel launch, which gives a full profile at some cost in speed.
    pub(crate) fn time_every_launch(mut self, wanted: bool) -> Self {
        self.options.tuning.time_every_launch = wanted;
        self
    }

    /// Gives a GPU even the work that the CPU would finish sooner.
    pub(crate) fn always_use_gpu(mut self) -> Self {
        self.options.always_uses_gpu = true;
        self
    }

    /// Starts at the recovery level that the crashes of earlier processes have reached.
    pub(crate) fn after(mut self, crashes: Crashes) -> Self {
        self.options.crashes = crashes;
        self
    }

    #[cfg(test)]
    pub(super) fn capacity(mut self, capacity: usize) -> Self {
        self.options.capacity = capacity;
        self
    }

    /// Checks the options, and starts the threads.
    pub fn build(mut self) -> Result<Engine, Error> {
        self.check()?;
        self.allow_for_crashes()?;
        let pool = ThreadPoolBuilder::new().num_threads(self.threads.unwrap_or(0)).build();
        let pool = pool.map_err(|error| Error::Threads(error.to_string()))?;
        Ok(Engine {
            pool: Arc::new(pool),
            processors: self.processors(),
            takes_every_gpu: self.devices.is_empty(),
            options: self.options,
            workers: Vec::new(),
        })
    }

    fn uses_opencl(&self) -> bool {
        matches!(self.backend, Backend::Auto | Backend::OpenCl)
    }

    fn check(&self) -> Result<(), Error> {
        let tuning = &self.options.tuning;
        require(self.uses_opencl() || self.devices.is_empty(), OptionName::Device, || {
            "it names an OpenCL device, so the back end must be opencl or auto".into()
        })?;
        require(self.threads.is_none_or(|count| (1..=MOST_THREADS).contains(&count)), OptionName::Threads, || {
            format!("expected 1 to {MOST_THREADS}")
        })?;
        require(Tuning::LAUNCH_TIMES.contains(&tuning.longest_launch), OptionName::LongestLaunch, || {
            "expected 0.1 to 10000 milliseconds".into()
        })?;
        require(tuning.largest_buffer >= 1 << 20, OptionName::LargestBuffer, || "expected 1 MiB or more".into())?;
        Ok(())
    }

    /// Raises the caution for each crash of an earlier process, and logs what follows from the last one. It fails if
    /// OpenCL is required and the crashes rule it out.
    fn allow_for_crashes(&mut self) -> Result<(), Error> {
        let crashes = &self.options.crashes;
        for _ in 0..crashes.count() {
            raise_caution(&mut self.options.tuning);
        }
        let Some(fault) = crashes.fault() else { return Ok(()) };
        crashes.level.announce(&fault);
        if crashes.rule_out_opencl() {
            if self.backend == Backend::OpenCl {
                return Err(Error::Device(fault.to_string()));
            }
            log::info!("Using the CPU, because {fault}");
        }
        Ok(())
    }

    /// The processors that the options ask for. There is always at least one.
    fn processors(&self) -> Vec<Processor> {
        if self.options.crashes.rule_out_opencl() {
            return vec![Processor::Cpu];
        }
        let mut choices = self.devices.iter().cloned();
        let mut processors = vec![self.backend.processor(choices.next())];
        processors.extend(choices.map(|choice| self.backend.processor(Some(choice))));
        if self.with_cpu && self.uses_opencl() {
            processors.push(Processor::Cpu);
        }
        processors
    }
}
