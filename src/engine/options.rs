//! Defines the choice of back end, and the options that an engine hands to its workers.

use std::path::PathBuf;

use super::recovery::Crashes;
use crate::screen::CAPACITY;
use crate::screen::opencl::{DeviceChoice, Tuning};

/// The most threads that an engine may be asked for.
pub const MOST_THREADS: usize = 1024;

/// The rough speed of one CPU thread, in the operations of `Plan::cost` a second.
pub const THREAD_SPEED: f64 = 4e10;

/// What does the searching. Every back end gives the same signals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// The best GPU, or for a recording every GPU. The CPU takes over if there is none, or if one fails.
    #[default]
    Auto,
    /// An OpenCL device, even one that is not a GPU. If it cannot run, that is an error.
    OpenCl,
    /// The CPU's threads, with SIMD. OpenCL is never loaded.
    Cpu,
    /// The plain detectors on everything, which is very slow.
    Reference,
}

impl Backend {
    /// The processor that this back end uses, on a given device or on its default one.
    pub(crate) fn processor(self, device: Option<DeviceChoice>) -> Processor {
        match self {
            Self::Auto => Processor::OpenCl { choice: device.unwrap_or(DeviceChoice::BestGpu), required: false },
            Self::OpenCl => Processor::OpenCl { choice: device.unwrap_or(DeviceChoice::Best), required: true },
            Self::Cpu => Processor::Cpu,
            Self::Reference => Processor::Reference,
        }
    }
}

/// What one worker screens with.
#[derive(Clone, Debug, PartialEq)]
pub enum Processor {
    OpenCl {
        choice: DeviceChoice,
        /// Whether the CPU is forbidden to take over when the device fails.
        required: bool,
    },
    Cpu,
    /// There is no screen, so every place is decided.
    Reference,
}

/// What all the workers of an engine have in common.
#[derive(Clone, Debug)]
pub struct WorkerOptions {
    pub tuning: Tuning,
    /// How many raw candidates a window may have.
    pub capacity: usize,
    pub crashes: Crashes,
    /// Whether a GPU gets even the work that the CPU would finish sooner, as it must when it is tested or timed.
    pub always_uses_gpu: bool,
}

impl Default for WorkerOptions {
    fn default() -> Self {
        Self {
            tuning: Tuning { cache: default_kernel_cache(), ..Tuning::default() },
            capacity: CAPACITY,
            crashes: Crashes::default(),
            always_uses_gpu: false,
        }
    }
}

/// The folder in which compiled kernels are kept, unless the user names another.
pub fn default_kernel_cache() -> Option<PathBuf> {
    dirs::cache_dir().map(|folder| folder.join("multibeam"))
}
