//! What a search took.

use std::collections::{BTreeMap, BTreeSet};

use crate::screen::Profile;

#[derive(Debug, Default)]
pub struct Statistics {
    /// By FFT length: the spectra that surveys made, and those that they ruled out.
    pub surveyed: BTreeMap<usize, usize>,
    pub spared: BTreeMap<usize, usize>,
    pub named: usize,
    pub decided: usize,
    pub checks: usize,
    pub check_seconds: f64,
    pub faults: usize,
    /// Whether a device was given up for the CPU.
    pub finished_on_cpu: bool,
    pub left_to_cpu: BTreeSet<(&'static str, usize)>,
    pub profile: Profile,
}

impl Statistics {
    /// Says so the first time, for the first few.
    pub fn note_left_to_cpu(&mut self, search: &'static str, fft_len: usize) {
        if self.left_to_cpu.insert((search, fft_len)) && self.left_to_cpu.len() <= 8 {
            log::info!("The device cannot hold the {search} search at FFT length {fft_len}; the CPU makes it");
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (own, more) in [(&mut self.surveyed, other.surveyed), (&mut self.spared, other.spared)] {
            more.into_iter().for_each(|(fft_len, spectra)| *own.entry(fft_len).or_default() += spectra);
        }
        self.named += other.named;
        self.decided += other.decided;
        self.checks += other.checks;
        self.check_seconds += other.check_seconds;
        self.faults += other.faults;
        self.finished_on_cpu |= other.finished_on_cpu;
        self.left_to_cpu.extend(other.left_to_cpu);
        self.profile.merge(other.profile);
    }

    pub fn fallbacks(&self) -> usize {
        usize::from(self.finished_on_cpu) + self.left_to_cpu.len()
    }
}
