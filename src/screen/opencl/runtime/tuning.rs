//! What a user, or recovery from a fault, can change about how a device is used.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Clone, Debug)]
pub struct Tuning {
    pub longest_launch: Duration,
    pub largest_buffer: usize,
    /// The folder for compiled kernels.
    pub cache: Option<PathBuf>,
    /// Whether the device's cached kernels are thrown away as it opens, after a fault.
    pub distrusts_cache: bool,
    /// For a full profile, at some cost in speed.
    pub time_every_launch: bool,
    /// How many times buffers and work-groups are halved, after faults.
    pub caution: u32,
}

impl Tuning {
    /// What `longest_launch` may be.
    pub const LAUNCH_TIMES: RangeInclusive<Duration> = Duration::from_micros(100)..=Duration::from_secs(10);
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            longest_launch: Duration::from_millis(30),
            largest_buffer: usize::MAX,
            cache: None,
            distrusts_cache: false,
            time_every_launch: false,
            caution: 0,
        }
    }
}
