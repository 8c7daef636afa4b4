//! Describes how a pair's powers are laid out for the searches over time.
//!
//! Those take a *strip* of sixteen bins at once. A *row* is one spectrum's powers in one strip.

use std::ops::Range;

use super::fft::BinOrder;
use super::lanes::{Floats, LANES};
use super::simd::prefetch_closely;

/// A pair's powers in some of its strips, by spectrum, strip and lane. Lanes beyond a short spectrum's end hold 0.
#[derive(Clone, Copy)]
pub struct PairPowers<'a> {
    pub rows: &'a [Floats],
    /// The number of rows from one spectrum to the next.
    pub pitch: usize,
    /// The number of the first strip within a whole spectrum.
    pub first_strip: usize,
    pub strip_count: usize,
    /// The order of a long spectrum's bins. A short one has them in rising order.
    pub order: Option<BinOrder>,
    /// The `level` that their margins are taken from.
    pub error_level: f32,
}

impl<'a> PairPowers<'a> {
    /// One spare row keeps a bin's powers from all falling into one set of the cache.
    pub fn pitch_for(fft_len: usize) -> usize {
        fft_len.div_ceil(LANES) + usize::from(fft_len >= 256)
    }

    pub fn strips(self) -> Range<usize> {
        self.first_strip..self.first_strip + self.strip_count
    }

    /// The frequency bin in a lane of a strip.
    pub fn bin(self, strip: usize, lane: usize) -> usize {
        let index = strip * LANES + lane;
        self.order.map_or(index, |order| order.bin_at(index))
    }

    /// Prefetches a spectrum's row of the next strip.
    #[inline(always)]
    pub fn prefetch_ahead(self, spectrum: usize, strip: usize) {
        prefetch_closely(self.rows.as_ptr().wrapping_add(spectrum * self.pitch + (strip - self.first_strip) + 1), 1);
    }

    #[inline(always)]
    pub fn row(self, spectrum: usize, strip: usize) -> &'a Floats {
        &self.rows[spectrum * self.pitch + (strip - self.first_strip)]
    }
}
