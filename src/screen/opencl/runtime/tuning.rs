//! The settings for how a device is used. A user chooses some, and recovery from a fault changes others.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use super::helper::HelperCommand;

#[derive(Clone, Debug)]
pub struct Tuning {
    /// The longest that one launch of a kernel should take. A display may freeze for that long.
    pub longest_launch: Duration,
    /// The most bytes in one buffer.
    pub largest_buffer: usize,
    /// The folder in which compiled kernels are kept, if any.
    pub cache: Option<PathBuf>,
    /// What starts a process that compiles programs for this one. Without it, there are none.
    pub helper_command: Option<HelperCommand>,
    /// How many such processes may start as the device is opened, before it is known what they are to compile.
    pub early_helpers: usize,
    /// Whether the device's cached kernels are thrown away when it is opened. This is set after a fault.
    pub clears_cache: bool,
    /// Whether every launch is timed, which gives a full profile at some cost in speed.
    pub time_every_launch: bool,
    /// How many times the sizes of buffers and work-groups are halved. Recovery from a fault raises it.
    pub caution: u32,
}

impl Tuning {
    /// The values that `longest_launch` may have.
    pub const LAUNCH_TIMES: RangeInclusive<Duration> = Duration::from_micros(100)..=Duration::from_secs(10);
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            longest_launch: Duration::from_millis(30),
            largest_buffer: usize::MAX,
            cache: None,
            helper_command: None,
            early_helpers: 0,
            clears_cache: false,
            time_every_launch: false,
            caution: 0,
        }
    }
}
