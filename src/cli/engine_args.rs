//! The flags that choose and tune the devices, which every searching command shares, and the start of the engine.

use std::mem::ManuallyDrop;
use std::time::Duration;

use clap::{ArgAction, Args, ValueEnum, value_parser};

use super::logger::Verbosity;
use super::supervisor;
use super::values::{launch_time, mebibytes};
use crate::engine::{Backend, Engine, EngineBuilder, MOST_THREADS};
use crate::error::Error;

#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum)]
pub enum BackendName {
    /// The best GPU, or else the CPU
    #[default]
    Auto,
    /// An OpenCL device, or an error
    Opencl,
    /// Threads and SIMD
    Cpu,
    /// The plain detectors on everything; very slow
    Reference,
}

impl BackendName {
    pub fn uses_opencl(self) -> bool {
        matches!(self, Self::Auto | Self::Opencl)
    }
}

impl From<BackendName> for Backend {
    fn from(name: BackendName) -> Self {
        match name {
            BackendName::Auto => Self::Auto,
            BackendName::Opencl => Self::OpenCl,
            BackendName::Cpu => Self::Cpu,
            BackendName::Reference => Self::Reference,
        }
    }
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Device options")]
pub struct EngineArgs {
    /// What searches
    #[arg(long, value_enum, default_value_t)]
    pub backend: BackendName,
    /// The OpenCL device, as `multibeam devices` numbers them
    #[arg(long, value_name = "N")]
    pub device: Option<usize>,
    /// CPU threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=MOST_THREADS as u64))]
    pub threads: Option<u64>,
    /// The longest that one kernel launch should take
    #[arg(long, value_name = "MS", default_value = "30", value_parser = launch_time)]
    launch_ms: Duration,
    /// The largest device buffer [default: up to 512]
    #[arg(long, value_name = "MIB", value_parser = value_parser!(u32).range(1..))]
    max_buffer: Option<u32>,
    /// Do not read or keep compiled kernels
    #[arg(long)]
    no_cache: bool,
    /// Show more: new bests and device limits, then time per stage, then every OpenCL call
    #[arg(short, long, action = ArgAction::Count)]
    verbose: u8,
}

impl EngineArgs {
    pub fn verbosity(&self) -> Verbosity {
        Verbosity(1 + u32::from(self.verbose))
    }

    pub fn builder(&self) -> EngineBuilder {
        let mut builder = Engine::builder()
            .backend(self.backend.into())
            .longest_launch(self.launch_ms)
            .largest_buffer(self.max_buffer.map_or(usize::MAX, mebibytes))
            .time_every_launch(self.verbosity().shows_stages());
        if let Some(number) = self.device {
            builder = builder.device(number);
        }
        if let Some(count) = self.threads {
            builder = builder.threads(count as usize);
        }
        if self.no_cache {
            builder = builder.kernel_cache(None);
        }
        builder
    }
}

// A recording's search is many jobs, so the CPU can take some of them while the GPUs take others.
#[derive(Args)]
pub struct RecordingEngineArgs {
    #[command(flatten)]
    pub engine: EngineArgs,
    /// Have the CPU search beside the GPUs, which pays if those are slow
    #[arg(long)]
    with_cpu: bool,
}

impl RecordingEngineArgs {
    pub fn builder(&self) -> EngineBuilder {
        let builder = self.engine.builder();
        if self.with_cpu { builder.with_cpu() } else { builder }
    }
}

/// Builds the engine, which is told of any driver crashes that ended earlier copies of this process.
///
/// The engine is never dropped, because closing a device takes longer than leaving that to the process's exit.
pub fn start_engine(builder: EngineBuilder) -> Result<ManuallyDrop<Engine>, Error> {
    let helper_command = super::invocation::launcher().ok().map(|words| [words, vec![COMPILE_HELPER.into()]].concat());
    builder.helper_command(helper_command).after(supervisor::history().crashes).build().map(ManuallyDrop::new)
}

/// The one argument with which the program starts itself to compile kernels.
pub const COMPILE_HELPER: &str = "--compile-helper";

/// Fails if a driver has crashed an earlier copy of this process. It is for commands that test or time a device, and
/// so must not recover.
pub fn refuse_after_crash() -> Result<(), Error> {
    match supervisor::history().crashes.fault() {
        Some(fault) => Err(Error::Device(fault.to_string())),
        None => Ok(()),
    }
}
