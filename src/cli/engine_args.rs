//! The options that every searching command shares.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::{ArgAction, Args, ValueEnum, value_parser};

use super::Failure;
use super::logger::Verbosity;
use crate::engine::{Backend, Engine, EngineError, Options};
use crate::screen::Control;
use crate::screen::opencl::{DeviceChoice, Tuning};

pub const MOST_THREADS: u64 = 1024;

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
    pub fn on(self, device: Option<DeviceChoice>) -> Backend {
        match self {
            Self::Auto => Backend::OpenCl { choice: device.unwrap_or(DeviceChoice::BestGpu), required: false },
            Self::Opencl => Backend::OpenCl { choice: device.unwrap_or(DeviceChoice::Best), required: true },
            Self::Cpu => Backend::Cpu,
            Self::Reference => Backend::Reference,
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
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=MOST_THREADS))]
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

    pub fn options(&self) -> Result<Options, Failure> {
        if self.device.is_some() && matches!(self.backend, BackendName::Cpu | BackendName::Reference) {
            return Err(Failure("--device names an OpenCL device, so it needs --backend opencl or auto".into()));
        }
        let tuning = Tuning {
            longest_launch: self.launch_ms,
            largest_buffer: self.max_buffer.map_or(usize::MAX, mebibytes),
            cache: user_cache().filter(|_| !self.no_cache),
            time_every_launch: self.verbosity().shows_stages(),
            ..Tuning::default()
        };
        let backend = self.backend.on(self.device.map(DeviceChoice::Number));
        Ok(Options { threads: self.threads.unwrap_or(0) as usize, tuning, ..Options::new(backend) })
    }
}

/// The engine is never dropped: closing a device takes longer than leaving it to the exit.
pub fn start_engine(options: &Options, control: &Arc<Control>) -> Result<&'static mut Engine, EngineError> {
    Ok(Box::leak(Box::new(Engine::start(options, control)?)))
}

pub fn user_cache() -> Option<PathBuf> {
    dirs::cache_dir().map(|folder| folder.join("multibeam"))
}

pub fn mebibytes(count: u32) -> usize {
    (count as usize).saturating_mul(1 << 20)
}

pub fn launch_time(text: &str) -> Result<Duration, String> {
    let milliseconds = text.parse().ok().filter(|value| (0.1..=10_000.0).contains(value));
    milliseconds
        .map(|value: f64| Duration::from_secs_f64(value / 1e3))
        .ok_or_else(|| "expected 0.1 to 10000 milliseconds".into())
}

pub fn seconds(text: &str) -> Result<Duration, String> {
    text.parse()
        .ok()
        .and_then(|value| Duration::try_from_secs_f64(value).ok())
        .ok_or_else(|| "expected seconds, 0 or more".into())
}
