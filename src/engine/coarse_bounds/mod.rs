//! Keeps what the coarse pass has found in the long spectra, and rules out those that need no screening.
//!
//! The coarse pass transforms each long spectrum at a few *coarse rates* of drift, and leaves a [`CoarsePeak`] for
//! each. The peaks around a pair's drift rate bound its scores. `docs/screens.md` has the argument, under "Coarse to
//! fine".

mod grid;
mod weights;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::Statistics;
use crate::science::{Kind, Pair, Search};
use crate::screen::ScreenRequest;
use crate::screen::coarse_pass::{CoarsePass, CoarsePeak};
use grid::{CoarseGrid, ScoreBounds};

/// This many of the highest coarse peaks of each kind are screened out of turn, to raise the floors early.
const LIKELIEST_PEAKS: usize = 4;

/// The coarse rates of one FFT length, and the peaks that have been found at them.
struct LengthPeaks {
    grid: CoarseGrid,
    /// For each coarse rate, a peak for each spectrum.
    peaks_by_rate: BTreeMap<i64, Vec<CoarsePeak>>,
}

/// The amplitude of a coarse peak, and where it lies.
struct RankedPeak {
    amplitude: f32,
    rate: i64,
    spectrum: usize,
}

impl LengthPeaks {
    /// The [`LIKELIEST_PEAKS`] peaks of the greatest amplitude, in no particular order.
    fn highest(&self, amplitude_of: fn(&CoarsePeak) -> f32) -> Vec<RankedPeak> {
        let mut ranked = Vec::new();
        for (&rate, peaks) in &self.peaks_by_rate {
            let rank = |(spectrum, peak)| RankedPeak { amplitude: amplitude_of(peak), rate, spectrum };
            ranked.extend(peaks.iter().enumerate().map(rank));
        }
        if ranked.len() > LIKELIEST_PEAKS {
            ranked.select_nth_unstable_by(LIKELIEST_PEAKS, |left, right| right.amplitude.total_cmp(&left.amplitude));
            ranked.truncate(LIKELIEST_PEAKS);
        }
        ranked
    }
}

/// The coarse peaks of a search, around the pairs that it has reached.
pub struct CoarseBounds {
    search: Arc<Search>,
    /// An entry for each of the plan's lengths. Where it is `None`, every pair is screened.
    lengths: Vec<Option<LengthPeaks>>,
    /// The coarse pass has been made for the pairs before this index.
    pub covered_pairs: usize,
}

impl CoarseBounds {
    pub fn new(search: &Arc<Search>, wants_bests: bool) -> Self {
        let of_length = |length_index| {
            let grid = CoarseGrid::new(search, length_index, wants_bests)?;
            Some(LengthPeaks { grid, peaks_by_rate: BTreeMap::new() })
        };
        let lengths = (0..search.spec.plan.lengths.len()).map(of_length).collect();
        Self { search: Arc::clone(search), lengths, covered_pairs: 0 }
    }

    /// Bounds that ask for no coarse pass, and rule nothing out.
    pub fn disabled(search: &Arc<Search>) -> Self {
        let lengths = search.spec.plan.lengths.iter().map(|_| None).collect();
        Self { search: Arc::clone(search), lengths, covered_pairs: 0 }
    }

    /// Forgets the peaks that these pairs do not need, and returns the coarse passes that they still lack.
    pub fn advance_to(&mut self, pairs: Range<usize>) -> Vec<CoarsePass> {
        let search = &self.search;
        let pairs = &search.spec.plan.pairs[pairs];
        let mut missing = Vec::new();
        for (length, entry) in self.lengths.iter_mut().enumerate() {
            let Some(LengthPeaks { grid, peaks_by_rate }) = entry else { continue };
            let mut pairs_of_length = pairs.iter().copied().filter(|pair| usize::from(pair.length) == length);
            let Some(first) = pairs_of_length.next() else { continue };
            let last = pairs_of_length.next_back().unwrap_or(first);
            let needed = grid.unsigned_rates_between(first, last);
            peaks_by_rate.retain(|rate, _| needed.contains(&rate.abs()));

            let mut rates = Vec::from_iter(needed.flat_map(|rate| [rate, -rate]));
            // Rate 0 is its own negative.
            rates.dedup();
            rates.retain(|rate| !peaks_by_rate.contains_key(rate));
            if !rates.is_empty() {
                let chirps = rates.iter().map(|&rate| grid.chirp(&search.spec, rate)).collect();
                missing.push(CoarsePass { search: Arc::clone(search), length, spacing: grid.spacing, rates, chirps });
            }
        }
        missing
    }

    /// Stores the peaks of a pass. If there are none, the screen cannot make it, and that length is not tried again.
    pub fn add(&mut self, pass: &CoarsePass, coarse_peaks: &[CoarsePeak]) {
        let entry = &mut self.lengths[pass.length];
        if coarse_peaks.is_empty() {
            *entry = None;
        }
        if let Some(LengthPeaks { peaks_by_rate, .. }) = entry {
            let peaks = coarse_peaks.chunks(pass.length().spectra).map(<[_]>::to_vec);
            peaks_by_rate.extend(pass.rates.iter().copied().zip(peaks));
        }
    }

    /// The bounds on each of a pair's spectra, or `None` if a peak that they need is missing.
    pub fn of_pair(&self, pair: Pair) -> Option<Vec<ScoreBounds>> {
        let LengthPeaks { grid, peaks_by_rate } = self.lengths[usize::from(pair.length)].as_ref()?;
        let rates = grid.rates_around(pair);
        let peaks_around = Vec::from_iter(peaks_by_rate.range(rates.clone()).map(|(_, peaks)| peaks.as_slice()));
        (peaks_around.len() == rates.count()).then(|| grid.bounds(pair, &peaks_around))
    }

    /// Takes the spectra that cannot reach its floors out of a request. A pair that loses some is replaced by the
    /// single spectra that remain, and one with a spot check stays whole. Call it within a thread pool.
    pub fn narrow(&self, request: &mut ScreenRequest, statistics: &mut Statistics) {
        let plan = &self.search.spec.plan;
        let spike_floor = request.floor(Kind::Spike);
        let autocorr_floor = request.floor(Kind::Autocorr);
        // A bound that is NaN rules nothing out.
        let is_ruled_out = |bounds: &ScoreBounds| bounds.spike < spike_floor && bounds.autocorr < autocorr_floor;

        let ScreenRequest { pairs, spectra, spot_checks, .. } = request;
        let remaining_unless_all = |&index: &usize| {
            let bounds = self.of_pair(plan.pairs[index]).filter(|_| !spot_checks.pairs.contains(&index))?;
            let remaining = Vec::from_iter((0..bounds.len()).filter(|&spectrum| !is_ruled_out(&bounds[spectrum])));
            (remaining.len() < bounds.len()).then_some(remaining)
        };
        let remaining_by_pair: Vec<_> = pairs.par_iter().with_min_len(256).map(remaining_unless_all).collect();

        for (index, remaining) in std::mem::take(pairs).into_iter().zip(remaining_by_pair) {
            let Some(remaining) = remaining else {
                pairs.push(index);
                continue;
            };
            let length = plan.length(plan.pairs[index]);
            *statistics.spared_spectra.entry(length.fft_len).or_default() += length.spectra - remaining.len();
            spectra.extend(remaining.into_iter().map(|spectrum| (index, spectrum)));
        }
    }

    /// The spectra around the highest coarse peaks, whose scores will be close to the bests. Each is given as the
    /// index of its pair and its own index.
    pub fn likeliest_spectra(&self) -> Vec<(usize, usize)> {
        let plan = &self.search.spec.plan;
        let mut spectra = Vec::new();
        for (length, entry) in (0..).zip(&self.lengths) {
            let Some(length_peaks) = entry else { continue };
            let mut highest = length_peaks.highest(|peak| peak.crest);
            if plan.lengths[usize::from(length)].autocorrs {
                highest.extend(length_peaks.highest(|peak| peak.envelope));
            }
            for RankedPeak { rate, spectrum, .. } in highest {
                let drift_indices = length_peaks.grid.drift_indices_nearest_to(rate);
                let pairs = drift_indices.filter_map(|drift_index| plan.index_of(drift_index, length));
                spectra.extend(pairs.map(|pair| (pair, spectrum)));
            }
        }
        spectra
    }
}
