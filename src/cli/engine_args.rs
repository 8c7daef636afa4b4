//! The options that every searching command shares.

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
        let builder = Engine::builder().backend(self.backend.into()).longest_launch(self.launch_ms);
        let builder = self.device.into_iter().fold(builder, EngineBuilder::device);
        let builder = self.threads.map(|count| count as usize).into_iter().fold(builder, EngineBuilder::threads);
        let builder = if self.no_cache { builder.kernel_cache(None) } else { builder };
        builder
            .largest_buffer(self.max_buffer.map_or(usize::MAX, mebibytes))
            .time_every_launch(self.verbosity().shows_stages())
    }
}

/// The engine is never dropped: closing a device takes longer than leaving it to the exit.
pub fn start(builder: EngineBuilder) -> Result<ManuallyDrop<Engine>, Error> {
    builder.after(supervisor::history().crashes).build().map(ManuallyDrop::new)
}

/// For a command that a crash of the driver ends.
pub fn refuse_after_crash() -> Result<(), Error> {
    supervisor::history().crashes.fault().map_or(Ok(()), |fault| Err(Error::Device(fault.to_string())))
}
