//! The signals at a place that someone claims to have found one at.

use super::decide::{ALL_PERIODS, decide};
use crate::cancel::CancelToken;
use crate::science::{Kind, Place, ScoreFloors, Search, Signal};

pub struct Claim {
    pub kind: Kind,
    pub fft_len: usize,
    pub drift_hz_per_s: f64,
    pub bin: u32,
    /// From the first sample, and how far that may have been rounded.
    pub seconds: f64,
    pub doubt_s: f64,
}

/// All that are reported there, at the plan's nearest drift rate. Call it within a thread pool.
pub fn recompute(search: &Search, claim: &Claim) -> Vec<Signal> {
    let (spec, plan) = (&*search.spec, &search.spec.plan);
    let miss = |&nth: &usize| (plan.drift_hz_per_s(plan.pairs[nth]) - claim.drift_hz_per_s).abs();
    let of_length = (0..plan.pairs.len()).filter(|&nth| plan.length(plan.pairs[nth]).fft_len == claim.fft_len);
    let Some(nth) = of_length.min_by(|a, b| miss(a).total_cmp(&miss(b))) else { return Vec::new() };

    let (pair, spectrum_s) = (plan.pairs[nth], claim.fft_len as f64 / spec.sample_rate);
    let bin = if matches!(claim.kind, Kind::Spike | Kind::Autocorr) { 0 } else { claim.bin as usize };
    let holds_its_time = |&place: &Place| {
        let spectra = spec.spectra_of(pair, place);
        let [start, end] = [spectra.start, spectra.end].map(|spectrum| spectrum as f64 * spectrum_s);
        (start - claim.doubt_s..=end + claim.doubt_s).contains(&claim.seconds)
    };
    let places = (0..).map(|index| Place::new(claim.kind, bin, index)).take_while(|&place| spec.has_place(pair, place));
    let (places, floors) = (places.filter(holds_its_time), ScoreFloors::reports_only(&spec.settings));
    let decided =
        decide(search, nth, places.map(|place| (place, ALL_PERIODS)), floors, usize::MAX, &CancelToken::new());
    decided.signals.into_iter().map(|own| own.1).filter(|signal| signal.is_reported).collect()
}
