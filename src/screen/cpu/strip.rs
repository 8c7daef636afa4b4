//! Defines what the screens of triplets and pulses work on: one segment of time, in sixteen bins side by side.

use std::ops::Range;

use super::lanes::Floats;
use super::powers::PairPowers;
use super::task::PairTask;
use crate::science::Kind;
use crate::screen::candidate::RawCandidate;

/// One segment of sixteen bins.
pub struct Strip<'a> {
    pub task: &'a PairTask<'a>,
    pub powers: PairPowers<'a>,
    /// The number of the strip within a spectrum.
    pub index: usize,
    pub segment: usize,
    /// The spectra that make up the segment.
    pub spectra: Range<usize>,
    /// A power times this is an upper bound on that power over its segment's mean. It is 0 for a bin that is not
    /// searched.
    pub gain: Floats,
    /// In no bin do those bounds have a greater sum of squares about their mean than this.
    pub scatter: f32,
}

impl Strip<'_> {
    #[inline(always)]
    pub fn row(&self, spectrum: usize) -> &Floats {
        self.powers.row(spectrum, self.index)
    }

    /// One bin's powers over the segment, each times its gain.
    pub fn series(&self, lane: usize) -> impl Iterator<Item = f32> {
        self.spectra.clone().map(move |spectrum| self.row(spectrum)[lane] * self.gain[lane])
    }

    pub fn candidate(&self, kind: Kind, lane: usize, estimate: f32) -> RawCandidate {
        RawCandidate::new(kind, self.powers.bin(self.index, lane), self.segment, estimate)
    }
}
