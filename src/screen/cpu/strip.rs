//! What the triplet and pulse screens work on.

use std::ops::Range;

use super::lanes::Floats;
use super::powers::Powers;
use crate::science::Kind;
use crate::screen::candidate::RawCandidate;

/// One segment of sixteen bins.
pub struct Strip<'a> {
    pub powers: Powers<'a>,
    pub index: usize,
    pub segment: usize,
    pub spectra: Range<usize>,
    /// Turns a power into an upper bound on it over the mean; 0 for a bin that is not searched.
    pub gain: Floats,
    /// In no bin do those bounds have a greater sum of squares about their mean.
    pub scatter: f32,
}

impl Strip<'_> {
    #[inline(always)]
    pub fn row(&self, spectrum: usize) -> &Floats {
        self.powers.row(spectrum, self.index)
    }

    pub fn series(&self, lane: usize) -> impl Iterator<Item = f32> {
        self.spectra.clone().map(move |spectrum| self.row(spectrum)[lane] * self.gain[lane])
    }

    pub fn candidate(&self, kind: Kind, lane: usize, estimate: f32) -> RawCandidate {
        RawCandidate::new(kind, self.powers.bin(self.index, lane), self.segment, estimate)
    }
}
