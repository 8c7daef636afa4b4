//! Decides the blocks that a screen has named for the second stage.
//!
//! A block's candidate is its best path before any blanking, so that a screen can know it. Known tones are allowed for
//! afterwards: a candidate must also pass without the times in which it lies beside one.

use std::cmp::Reverse;

use super::exact_cells::exact_cells;
use super::screening::BoundedPlace;
use crate::cancel::{CancelToken, Cancelled};
use crate::science::tones::second_stage::{Confirmer, FrameLine, SAMPLES_PER_ROW, SecondStage, ShortSpectra};
use crate::science::tones::{Detector, Mask, Subband, ToneMethod, ToneSignal};

/// The narrow band around a candidate takes in this many of the first stage's bins to each side.
const BAND_HALF_WIDTH_BINS: f64 = SAMPLES_PER_ROW as f64;

/// The candidates of one coherence level that pass the second stage.
pub struct PureTones<'a> {
    detector: &'a Detector,
    /// These are made only if there are candidates.
    spectra: Option<ShortSpectra>,
    /// The best comes last.
    lines: Vec<FrameLine>,
}

impl<'a> PureTones<'a> {
    /// The places must be in order. Call it within a thread pool.
    pub fn among(
        subband: &'a Subband,
        level_index: usize,
        places: &[BoundedPlace],
        cancel: &CancelToken,
    ) -> Result<Self, Cancelled> {
        let detector = &subband.detectors[level_index];
        let blocks = detector.places_per_rate(ToneMethod::SecondStage);
        let spectra = places.first().and_then(|_| subband.short_spectra(level_index));
        let mut passed = Vec::new();
        if let Some((stage, spectra)) = detector.second_stage.as_ref().zip(spectra.as_ref()) {
            let mut confirmer = Confirmer::new(stage, spectra);
            for of_rate in places.chunk_by(|a, b| a.place / blocks == b.place / blocks) {
                let rate = detector.coherence_level.rates.start + (of_rate[0].place / blocks) as i64;
                let cells = exact_cells(subband, level_index, rate);
                for &BoundedPlace { place, .. } in of_rate {
                    cancel.check()?;
                    let Some(line) = cells.candidate_line(place % blocks) else { continue };
                    let score = confirmer.confirm(&detector.coherence_level, line, |_| true).score;
                    passed.extend((score > stage.threshold).then_some((score, Reverse(place), line)));
                }
            }
        }
        passed.sort_by_key(|&(score, place, _)| (score, place));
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
