//! Finds a subband's tones among its candidates.
//!
//! Each step takes the place with the greatest score over the threshold, has its tone measured, blanks that, and repeats.
//! `winners` finds each such place. The steps come in this order:
//!
//! 1. The tree's clear tones, at each coherence level from the longest. They are strong enough to be traced from any part.
//! 2. The tracker's tones, the most significant of any level first. A faint curve is thus found whole, where the tree
//!    would find a straight piece of it.
//! 3. The tree's other tones.
//! 4. The second stage's tones, unless they owe their scores to known ones.

use super::ToneCandidates;
use super::pure_tones::PureTones;
use super::winners::{Winner, WinnerFinder};
use crate::cancel::{CancelToken, Cancelled};
use crate::science::tones::{Mask, Subband, ToneMethod, ToneSignal, Track, ZONE};

/// A tree's tone is clear if its −ln p lies this far above the threshold.
const CLEAR_MARGIN: f64 = 25.0;

/// One path is measured at most this many times.
const MOST_TRIES: u32 = 8;

/// A track that was only raised noise is blanked for this many bins to each side.
const REJECTED_BINS: f64 = 4.0;

/// What becomes of a place that has won.
enum Outcome {
    Tone(Mask),
    NoTone,
    Withdrawn,
}

struct ToneConfirmer<'a, Measure> {
    cancel: &'a CancelToken,
    measure: Measure,
    /// The masks of the tones that have been found.
    masks: Vec<Mask>,
}

/// Shows `measure` each signal, and blanks the mask that it returns. It returns none if the signal is only raised noise.
pub fn confirm(
    subband: &Subband,
    candidates: &ToneCandidates,
    cancel: &CancelToken,
    measure: impl FnMut(&ToneSignal) -> Option<Mask>,
) -> Result<(), Cancelled> {
    let places_of = |method| {
        let with_places = move |level_index| Some((level_index, candidates.places(subband, level_index, method)?));
        (0..subband.detectors.len()).filter_map(with_places)
    };
    let finders_of = |method| {
        let finder = |(level_index, places): (usize, Vec<_>)| {
            WinnerFinder::new(subband, level_index, method, &places, candidates.is_screened())
        };
        Vec::from_iter(places_of(method).map(finder))
    };
    let mut confirmer = ToneConfirmer { cancel, measure, masks: Vec::new() };
    let mut trees = finders_of(ToneMethod::Tree);
    trees.iter_mut().try_for_each(|tree| confirmer.confirm_paths(tree, CLEAR_MARGIN))?;
    confirmer.confirm_tracks(finders_of(ToneMethod::Tracker))?;
    trees.iter_mut().try_for_each(|tree| confirmer.confirm_paths(tree, 0.0))?;
    for level_index in 0..subband.detectors.len() {
        let places = candidates.places(subband, level_index, ToneMethod::SecondStage).unwrap_or_default();
        let mut tones = PureTones::among(subband, level_index, &places, &confirmer.masks, cancel)?;
        while let Some(signal) = tones.next_beside(&confirmer.masks) {
            confirmer.masks.extend((confirmer.measure)(&signal));
        }
    }
    Ok(())
}

impl<Measure: FnMut(&ToneSignal) -> Option<Mask>> ToneConfirmer<'_, Measure> {
    /// Confirms the tones of one tree whose −ln p lies some `margin` above the threshold.
    fn confirm_paths(&mut self, tree: &mut WinnerFinder, margin: f64) -> Result<(), Cancelled> {
        let least_sum = tree.sum_with_margin(margin);
        while let Some(winner) = tree.next_winner(&self.masks, least_sum, self.cancel)? {
            match self.outcome_of(tree, &winner) {
                Outcome::Tone(mask) => self.masks.push(mask),
                Outcome::NoTone => self.masks.push(Mask::along(winner.signal.track)),
                Outcome::Withdrawn => {}
            }
        }
        tree.free_cells();
        Ok(())
    }

    fn confirm_tracks(&mut self, mut trackers: Vec<WinnerFinder>) -> Result<(), Cancelled> {
        // Raised noise is blanked for the tracker alone, since the tree may find a broad line in it.
        let mut masks = self.masks.clone();
        loop {
            let mut best: Option<(Winner, &mut WinnerFinder)> = None;
            for tracker in &mut trackers {
                let Some(winner) = tracker.next_winner(&masks, 0, self.cancel)? else { continue };
                if best.as_ref().is_none_or(|(best, _)| winner.signal.margin() > best.signal.margin()) {
                    best = Some((winner, tracker));
                }
            }
            let Some((winner, tracker)) = best else { return Ok(()) };
            match self.outcome_of(tracker, &winner) {
                Outcome::Tone(mask) => {
                    self.masks.push(mask.clone());
                    masks.push(mask);
                }
                Outcome::NoTone => {
                    let ToneSignal { track, fft_len, .. } = winner.signal;
                    masks.push(Mask { core: REJECTED_BINS / fft_len as f64, ..Mask::along(track) });
                }
                Outcome::Withdrawn => {}
            }
        }
    }

    /// A path can win again after its mask is blanked, and must not do so for ever. With no tries left it counts as no tone,
    /// so that its own track is blanked. If it wins even after that, its place is withdrawn.
    fn outcome_of(&mut self, finder: &mut WinnerFinder, winner: &Winner) -> Outcome {
        let tries = finder.tries_of(winner);
        if *tries > MOST_TRIES {
            finder.withdraw_winner();
            return Outcome::Withdrawn;
        }
        let mask = (*tries < MOST_TRIES).then(|| (self.measure)(&winner.signal)).flatten();
        // A stronger line that crosses the path can draw the measuring away. That line is then blanked, so the
        // path is worth measuring again.
        let is_worth_measuring = mask.as_ref().is_some_and(|mask| has_strayed(mask, &winner.signal));
        *tries = (*tries + 1).max(if is_worth_measuring { 0 } else { MOST_TRIES });
        mask.map_or(Outcome::NoTone, Outcome::Tone)
    }
}

/// Whether a mask leaves the track that it was measured from, by more than its own width and a zone's.
fn has_strayed(mask: &Mask, signal: &ToneSignal) -> bool {
    let tolerance = 2.0 * mask.core + mask.width + ZONE as f64 / signal.fft_len as f64;
    let Track(points) = &signal.track;
    points.iter().any(|&(time, frequency)| (mask.track.frequency_at(time) - frequency).abs() > tolerance)
}
