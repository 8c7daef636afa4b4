//! Decides the blocks that a screen has named for the second stage.
//!
//! A block's candidate is its best path before any blanking, so that a screen can know it. Known tones are allowed for
//! afterwards. At the drift rates near a known tone's, its own paths are the best of its block, so that block gets a second
//! candidate from blanked cells. Every candidate must also pass without the times in which it lies beside a known tone.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::exact_cells::exact_cells;
use super::screening::BoundedPlace;
use crate::cancel::{CancelToken, Cancelled};
use crate::science::tones::second_stage::{
    Confirmer, FrameLine, SAMPLES_PER_ROW, SecondStage, ShortSpectra, ZONES_PER_BLOCK,
};
use crate::science::tones::{CoherenceLevel, Detector, Mask, Subband, ToneMethod, ToneSignal, ZONE};

/// The narrow band around a candidate takes in this many of the first stage's bins to each side.
const BAND_HALF_WIDTH_BINS: f64 = SAMPLES_PER_ROW as f64;

/// A known tone's block is decided again at this many coarse drift rates to each side of its own.
const RATES_EACH_SIDE: i64 = 1;

/// The candidates of one coherence level that pass the second stage.
pub struct PureTones<'a> {
    detector: &'a Detector,
    /// These are made only if there are candidates.
    spectra: Option<ShortSpectra>,
    /// The best comes last.
    lines: Vec<FrameLine>,
}

/// The blocks that are decided at one coarse rate.
#[derive(Default)]
struct RateBlocks {
    named: Vec<usize>,
    with_known_tones: BTreeSet<usize>,
}

/// The blocks whose best paths are those of known tones, by the number of their coarse rate.
fn blocks_of_known_tones(detector: &Detector, masks: &[Mask]) -> BTreeMap<i64, RateBlocks> {
    let level = &detector.coherence_level;
    let fft_len = level.fft_len as f64;
    let middle = level.tree.rows as f64 * fft_len / 2.0;
    let blocks = detector.places_per_rate(ToneMethod::SecondStage) as i64;
    let mut by_rate: BTreeMap<i64, RateBlocks> = BTreeMap::new();
    for mask in masks.iter().filter(|mask| mask.power > 0.0 && detector.second_stage.is_some()) {
        let (start, end) = mask.track.span();
        let [first, last] = [start, end].map(|time| 2.0 * fft_len * mask.track.frequency_at(time));
        let cells_per_row = (last - first) / (end - start) * fft_len;
        let own_rate = (cells_per_row / CoherenceLevel::sweep(1) as f64).round() as i64;
        // A path that only crosses the tone can have its middle as far from the tone's as the rates' slopes part.
        let middle_cell = first + cells_per_row * (middle - start) / fft_len - (detector.zones.start * ZONE) as f64;
        let reach_cells = CoherenceLevel::sweep(RATES_EACH_SIDE + 1) as f64 * level.tree.rows as f64 / 2.0;
        let block_at = |cell: f64| (cell / (ZONES_PER_BLOCK * ZONE) as f64).floor() as i64;
        let near_blocks =
            block_at(middle_cell - reach_cells).max(0)..blocks.min(block_at(middle_cell + reach_cells) + 1);
        for rate in (own_rate - RATES_EACH_SIDE..=own_rate + RATES_EACH_SIDE).filter(|rate| level.rates.contains(rate))
        {
            near_blocks
                .clone()
                .for_each(|block| _ = by_rate.entry(rate).or_default().with_known_tones.insert(block as usize));
        }
    }
    by_rate
}

impl<'a> PureTones<'a> {
    /// The places must be in order. Call it within a thread pool.
    pub fn among(
        subband: &'a Subband,
        level_index: usize,
        places: &[BoundedPlace],
        masks: &[Mask],
        cancel: &CancelToken,
    ) -> Result<Self, Cancelled> {
        let detector = &subband.detectors[level_index];
        let blocks = detector.places_per_rate(ToneMethod::SecondStage);
        let mut by_rate = blocks_of_known_tones(detector, masks);
        for &BoundedPlace { place, .. } in places {
            by_rate
                .entry(detector.coherence_level.rates.start + (place / blocks) as i64)
                .or_default()
                .named
                .push(place % blocks);
        }
        let spectra = (!by_rate.is_empty()).then(|| subband.short_spectra(level_index)).flatten();
        let mut passed = Vec::new();
        if let Some((stage, spectra)) = detector.second_stage.as_ref().zip(spectra.as_ref()) {
            let mut confirmer = Confirmer::new(stage, spectra);
            for (rate, RateBlocks { named, with_known_tones }) in by_rate {
                cancel.check()?;
                let mut cells = exact_cells(subband, level_index, rate);
                let mut lines = Vec::from_iter(named.into_iter().filter_map(|block| cells.candidate_line(block)));
                if !with_known_tones.is_empty() {
                    masks.iter().for_each(|mask| cells.blank(mask));
                }
                for line in with_known_tones.into_iter().filter_map(|block| cells.candidate_line(block)) {
                    lines.extend(Some(line).filter(|line| !lines.contains(line)));
                }
                for line in lines {
                    let score = confirmer.confirm(&detector.coherence_level, line, |_| true).score;
                    let order = Reverse(passed.len());
                    passed.extend((score > stage.threshold).then_some((score, order, line)));
                }
            }
        }
        passed.sort_by_key(|&(score, order, _)| (score, order));
        Ok(Self { detector, spectra, lines: passed.into_iter().map(|(_, _, line)| line).collect() })
    }

    /// The best of the remaining tones that the known ones do not explain.
    pub fn next_beside(&mut self, masks: &[Mask]) -> Option<ToneSignal> {
        let level = &self.detector.coherence_level;
        let stage = self.detector.second_stage.as_ref()?;
        let mut confirmer = Confirmer::new(stage, self.spectra.as_ref()?);
        while let Some(line) = self.lines.pop() {
            let is_clear = |sample: usize| masks.iter().all(|mask| !self.is_near(mask, stage, line, sample));
            let confirmation = confirmer.confirm(level, line, is_clear);
            if confirmation.score > stage.threshold {
                return Some(ToneSignal {
                    method: ToneMethod::SecondStage,
                    track: stage.track(level, line, confirmation),
                    fft_len: level.fft_len,
                    minus_ln_p: stage.minus_ln_p(confirmation.score),
                    least_minus_ln_p: stage.minus_ln_p(stage.threshold),
                });
            }
        }
        None
    }

    /// Whether a known tone reaches into one sample of the narrow band around a line.
    fn is_near(&self, mask: &Mask, stage: &SecondStage, line: FrameLine, sample: usize) -> bool {
        let fft_len = self.detector.coherence_level.fft_len as f64;
        let time = (sample as f64 + 0.5) * fft_len / SAMPLES_PER_ROW as f64;
        let half_width = mask.reach(fft_len, self.detector.needed_per_row()) + BAND_HALF_WIDTH_BINS / fft_len;
        let is_within = |frequency: f64| (frequency - line.frequency_at(time, stage.frame_len)).abs() <= half_width;
        mask.track.near(time, fft_len).is_some_and(is_within)
    }
}
