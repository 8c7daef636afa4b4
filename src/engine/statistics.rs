//! What a search took.

use std::collections::BTreeSet;

use crate::science::Kind;
use crate::screen::Profile;

#[derive(Debug, Default)]
pub struct Statistics {
    pub named: usize,
    pub decided: usize,
    pub checks: usize,
    pub check_seconds: f64,
    pub faults: usize,
    /// Whether a device was given up for the CPU.
    pub finished_on_cpu: bool,
    pub left_to_cpu: BTreeSet<(Kind, usize)>,
    pub profile: Profile,
}

impl Statistics {
    pub fn fallbacks(&self) -> usize {
        usize::from(self.finished_on_cpu) + self.left_to_cpu.len()
    }
}
