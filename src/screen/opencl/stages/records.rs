//! What the kernels note of every pair, so that the host can see that each of them read the right powers.

use super::Layout;
use super::recipe::Recipe;
use crate::science::{Length, Pair, Search};
use crate::screen::Fault;
use crate::screen::shared::shared_struct;

/// A pair's mean power, in the fixed point of a record's sums.
pub const WHOLE_SHARE: f32 = 16_777_216.0;

/// For the rounding of sums in `f32`.
const TOLERANCE: f64 = 2e-4;

shared_struct! {
    pub struct Record {
        /// How many stretches of the batch that starts here came through the sieve.
        sieved: u32,
        /// Of all its powers.
        total: f32,
        /// For one spectrum: of its spike, and of its autocorrelation.
        pub estimates: [f32; 2],
        /// The mean of the powers that were read for Gaussians, and for triplets and pulses.
        in_series: u32,
        in_segments: u32,
    }
}

/// What a record must hold. By Parseval's theorem a spectrum's powers sum to N · Σ|x|², at any drift rate.
pub struct Expected {
    total: f64,
    total_tolerance: f64,
    in_series: f64,
    in_segments: f64,
}

impl Expected {
    /// `layout` has only the searches that were made.
    pub fn new(search: &Search, pair: Pair, layout: &Layout) -> Self {
        let &Length { fft_len, spectra, segments, .. } = search.spec.plan.length(pair);
        let share = |spectra: std::ops::Range<usize>| {
            let samples = spectra.start * fft_len..spectra.end * fft_len;
            search.energy(samples.clone()) / (search.sample_power * samples.len() as f64)
        };
        let in_segments = || (0..segments.count).map(|index| share(segments.get(index))).sum::<f64>();
        Self {
            total: search.mean_power(pair) * search.samples.len() as f64,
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
