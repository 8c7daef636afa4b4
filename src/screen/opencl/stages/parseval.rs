//! Checks, for every pair, that each kernel read powers with the right sum.

use std::ops::Range;

use super::Layout;
use super::kernels::Record;
use super::recipe::Recipe;
use super::sizes::WHOLE_SHARE;
use crate::science::{Length, Pair, Search};
use crate::screen::Fault;

/// For the rounding of sums in `f32`.
const TOLERANCE: f64 = 2e-4;

/// What a record must hold. By Parseval's theorem a spectrum's powers sum to N · Σ|x|², at any drift rate.
pub struct Expected {
    total: f64,
    total_tolerance: f64,
    in_series: f64,
    in_segments: f64,
}

impl Expected {
    /// `layout` has only the searches that were made, of the spectra that were `taken`.
    pub fn new(search: &Search, pair: Pair, taken: &Range<usize>, layout: &Layout) -> Self {
        let &Length { fft_len, spectra, segments, .. } = search.spec.plan.length(pair);
        let share = |spectra: Range<usize>| {
            let samples = spectra.start * fft_len..spectra.end * fft_len;
            search.energy(samples.clone()) / (search.sample_power * samples.len() as f64)
        };
        let in_segments = || (0..segments.count).map(|index| share(segments.get(index))).sum::<f64>();
        Self {
            total: fft_len as f64 * search.energy(taken.start * fft_len..taken.end * fft_len),
            // A 16-bit float may be off by 2⁻¹¹, and its square by twice that.
            total_tolerance: TOLERANCE
                + if layout.spectra.is_some_and(Recipe::uses_halves) { 1.0 / 1024.0 } else { 0.0 },
            in_series: layout
                .gaussians
                .map_or(0.0, |_| share(0..spectra - spectra % search.spec.settings.gauss_pot_length)),
            in_segments: layout.segments.map_or(0.0, |_| in_segments() / segments.count as f64),
        }
    }

    pub fn check(&self, record: &Record) -> Result<(), Fault> {
        let (total, expected) = (f64::from(record.total), self.total);
        if !(0.0..=self.total_tolerance * expected).contains(&(total - expected).abs()) {
            return Err(Fault::Wrong(format!("the powers of a pair sum to {total}, not {expected:.1}")));
        }
        let shares =
            [("Gaussians", record.in_series, self.in_series), ("segments", record.in_segments, self.in_segments)];
        for (search, share, expected) in shares {
            let share = f64::from(share) / f64::from(WHOLE_SHARE);
            if (share - expected).abs() > TOLERANCE * expected.max(1.0) {
                return Err(Fault::Wrong(format!(
                    "the {search} of a pair hold {share:.4} of its power, not {expected:.4}"
                )));
            }
        }
        Ok(())
    }
}
