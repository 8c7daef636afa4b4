//! Counts the work that a search took, and the faults that it met, for the trace and for benchmarks.

use std::collections::{BTreeMap, BTreeSet};

use crate::screen::Profile;

/// The log names at most this many of the searches that are left to the CPU.
const MOST_LOGGED_FALLBACKS: usize = 8;

#[derive(Debug, Default)]
pub struct Statistics {
    /// By FFT length, how many spectra the coarse pass transformed.
    pub coarse_spectra: BTreeMap<usize, usize>,
    /// By FFT length, how many spectra the coarse bounds ruled out, so that they were not screened.
    pub spared_spectra: BTreeMap<usize, usize>,
    /// How many candidates the screen named.
    pub named: usize,
    /// How many places were decided.
    pub decided: usize,
    /// How many probe checks the device passed.
    pub checks: usize,
    pub check_seconds: f64,
    /// How many slices, subbands or pieces of a filterbank the side queues took.
    pub side_calls: usize,
    pub faults: usize,
    /// Whether a device was given up for the CPU.
    pub finished_on_cpu: bool,
    /// The searches that a device could not hold, each as its name and its FFT length.
    pub left_to_cpu: BTreeSet<(&'static str, usize)>,
    pub profile: Profile,
}

impl Statistics {
    /// Records that a device cannot hold a search, and logs that if it is news.
    pub fn note_left_to_cpu(&mut self, search: &'static str, fft_len: usize) {
        let is_new = self.left_to_cpu.insert((search, fft_len));
        if is_new && self.left_to_cpu.len() <= MOST_LOGGED_FALLBACKS {
            log::info!("The device cannot hold the {search} search at FFT length {fft_len}; the CPU makes it");
        }
    }

    pub fn merge(&mut self, other: Self) {
        add_counts(&mut self.coarse_spectra, other.coarse_spectra);
        add_counts(&mut self.spared_spectra, other.spared_spectra);
        self.named += other.named;
        self.decided += other.decided;
        self.checks += other.checks;
        self.check_seconds += other.check_seconds;
        self.side_calls += other.side_calls;
        self.faults += other.faults;
        self.finished_on_cpu |= other.finished_on_cpu;
        self.left_to_cpu.extend(other.left_to_cpu);
        self.profile.merge(other.profile);
    }

    /// How many times the CPU stood in for a device, either for one search or for all the rest.
    pub fn fallbacks(&self) -> usize {
        usize::from(self.finished_on_cpu) + self.left_to_cpu.len()
    }
}

fn add_counts(totals: &mut BTreeMap<usize, usize>, counts: BTreeMap<usize, usize>) {
    for (fft_len, count) in counts {
        *totals.entry(fft_len).or_default() += count;
    }
}
