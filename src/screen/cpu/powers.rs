//! How a pair's powers are kept for the searches over time.

use super::fft::Order;
use super::lanes::{Floats, LANES, prefetch};

/// A pair's powers, as rows of lanes. Lanes beyond a short spectrum's end hold 0.
#[derive(Clone, Copy)]
pub struct Powers<'a> {
    pub rows: &'a [Floats],
    /// Rows from one spectrum to the next.
    pub pitch: usize,
    /// Of a long spectrum's bins. A short one has them rising.
    pub order: Option<Order>,
}

impl<'a> Powers<'a> {
    /// One spare row keeps a bin's powers from all falling into one set of the cache.
    pub fn pitch_for(fft_len: usize) -> usize {
        fft_len.div_ceil(LANES) + usize::from(fft_len >= 256)
    }

    pub fn bin(self, strip: usize, lane: usize) -> usize {
        let place = strip * LANES + lane;
        self.order.map_or(place, |order| order.bin_at(place))
    }

    /// Readies the row of the strip after next.
    #[inline(always)]
    pub fn fetch_next(self, spectrum: usize, strip: usize) {
        prefetch(self.rows.as_ptr().wrapping_add(spectrum * self.pitch + strip + 2), 1);
    }

    #[inline(always)]
    pub fn row(self, spectrum: usize, strip: usize) -> &'a Floats {
        &self.rows[spectrum * self.pitch + strip]
    }
}
