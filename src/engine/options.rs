//! What an engine searches with.

use std::path::PathBuf;

use super::ladder::Crashes;
use crate::screen::CAPACITY;
use crate::screen::opencl::{DeviceChoice, Tuning};

pub const MOST_THREADS: usize = 1024;

/// What searches. Each gives the same signals.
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
    pub(crate) fn on(self, device: Option<DeviceChoice>) -> Processor {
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
    /// `required` forbids going on with the CPU when the device fails.
    OpenCl {
        choice: DeviceChoice,
        required: bool,
    },
    Cpu,
    /// No screen: every place is decided.
    Reference,
}

/// What all the workers of an engine have in common.
#[derive(Clone, Debug)]
pub struct WorkerOptions {
    pub tuning: Tuning,
    /// How many raw candidates a window may have.
    pub capacity: usize,
    pub crashes: Crashes,
}

impl Default for WorkerOptions {
    fn default() -> Self {
        Self {
            tuning: Tuning { cache: default_kernel_cache(), ..Tuning::default() },
            capacity: CAPACITY,
            crashes: Crashes::default(),
        }
    }
}

pub fn default_kernel_cache() -> Option<PathBuf> {
    dirs::cache_dir().map(|folder| folder.join("multibeam"))
}
