//! What we use of a device.

use std::collections::{BTreeMap, BTreeSet};

use super::recipe::{Program, Recipe};
use crate::screen::opencl::runtime::{Compilable, DeviceInfo, Tuning};

/// The Gaussian and pulse kernels need many registers, and smaller groups leave fewer unused.
const SERIES_GROUP: usize = 128;

/// A processor takes a group's items in turn, and no launch can be shorter than one group.
const PROCESSOR_PULSE_GROUP: usize = 32;

/// Local memory that is left for counters, and for the driver's own use.
pub const SPARE_LOCAL_BYTES: usize = 64;

#[derive(Clone, Debug)]
pub struct Limits {
    pub group: usize,
    pub gaussian_group: usize,
    pub pulse_group: usize,
    pub local_memory: usize,
    pub buffer: usize,
    pub native_sine: bool,
    /// By name, for programs whose compiled kernels cannot run in groups as large as the device's.
    group_caps: BTreeMap<&'static str, usize>,
    /// The programs that are to take their variant with fewer registers.
    lean: BTreeSet<&'static str>,
}

impl Limits {
    pub fn new(device: &DeviceInfo, tuning: &Tuning) -> Self {
        // A processor's cache gains nothing from large batches, and they are the host's memory.
        let useful = if device.is_gpu && !device.shares_host_memory { 512 << 20 } else { 128 << 20 };
        let buffer = tuning.largest_buffer.min(useful).min(device.largest_buffer).min(device.memory / 4);
        Self {
            group: (1 << device.largest_group.clamp(1, 256).ilog2() >> tuning.caution).max(1),
            gaussian_group: SERIES_GROUP,
            pulse_group: if device.is_gpu { SERIES_GROUP } else { PROCESSOR_PULSE_GROUP },
            local_memory: device.local_memory,
            buffer: buffer >> tuning.caution,
            native_sine: false,
            group_caps: BTreeMap::new(),
            lean: BTreeSet::new(),
        }
    }

    pub fn cap_group(&mut self, program: &'static str, group: usize) {
        self.group_caps.insert(program, group);
    }

    pub fn is_lean(&self, program: &str) -> bool {
        self.lean.contains(program)
    }

    pub fn set_lean(&mut self, program: &'static str, is_lean: bool) {
        _ = if is_lean { self.lean.insert(program) } else { self.lean.remove(program) };
    }

    /// The recipe with the largest work-group up to `most` that has a program and fits the device.
    pub fn largest_fitting(&self, most: usize, program_for: impl Fn(usize) -> Option<Program>) -> Option<Recipe> {
        let groups = (2..=8).rev().map(|power| 1 << power).filter(|&group| group <= self.group.min(most));
        groups.filter_map(|group| Some(Recipe { program: program_for(group)?, group })).find(|recipe| {
            recipe.local_bytes() + SPARE_LOCAL_BYTES <= self.local_memory
                && self.group_caps.get(recipe.name()).is_none_or(|&cap| recipe.group <= cap)
        })
    }
}
