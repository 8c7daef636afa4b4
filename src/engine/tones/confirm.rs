//! Finds a subband's tones among its candidates.
//!
//! The definition is simple. For the tree and then the tracker, at each coherence level from the longest, take the
//! place with the greatest score over the threshold, blank its tone, and repeat. `winners` finds each such place. This
//! file has it measured and blanked. Last come the second stage's tones, unless they owe their scores to known ones.

use std::collections::BTreeMap;

use super::ToneCandidates;
use super::pure_tones::PureTones;
use super::winners::{Winner, WinnerFinder};
use crate::cancel::{CancelToken, Cancelled};
use crate::science::tones::{Mask, Subband, ToneMethod, ToneSignal, Track, ZONE};

/// One path is measured at most this many times.
const MOST_TRIES: i32 = 8;

/// Shows `measure` each tone, and blanks the mask that it returns.
pub fn confirm(
    subband: &Subband,
    candidates: &ToneCandidates,
    cancel: &CancelToken,
    mut measure: impl FnMut(&ToneSignal) -> Mask,
) -> Result<(), Cancelled> {
    let mut masks = Vec::new();
    for method in ToneMethod::ALL {
        for level_index in 0..subband.detectors.len() {
            let Some(places) = candidates.places(subband, level_index, method) else { continue };
            if method == ToneMethod::SecondStage {
                let mut tones = PureTones::among(subband, level_index, &places, cancel)?;
                while let Some(signal) = tones.next_beside(&masks) {
                    masks.push(measure(&signal));
                }
            } else {
                let finder = WinnerFinder::new(subband, level_index, method, &places, candidates.is_screened());
                confirm_winners(finder, &mut masks, cancel, &mut measure)?;
            }
        }
    }
    Ok(())
}

fn confirm_winners(
    mut finder: WinnerFinder,
    masks: &mut Vec<Mask>,
    cancel: &CancelToken,
    measure: &mut impl FnMut(&ToneSignal) -> Mask,
) -> Result<(), Cancelled> {
    // A path can win again after its mask is blanked, and must not do so for ever. With no tries left it gets a
    // mask along its own track, and if it wins even after that, its place is withdrawn.
    let mut tries_by_path = BTreeMap::new();
    while let Some(Winner { place, path, signal }) = finder.next_winner(masks, cancel)? {
        let tries_left: &mut i32 = tries_by_path.entry((place, path)).or_insert(MOST_TRIES);
        let mask = match *tries_left {
            1.. => measure(&signal),
            0 => Mask::along(signal.track.clone()),
            _ => {
                finder.withdraw_winner();
                continue;
            }
        };
        // A stronger line that crosses the path can draw the measuring away. That line is then blanked, so the
        // path is worth measuring again.
        *tries_left = if has_strayed(&mask, &signal) || *tries_left == 0 { *tries_left - 1 } else { 0 };
        masks.push(mask);
    }
    Ok(())
}

/// Whether a mask leaves the track that it was measured from, by more than its own width and a zone's.
fn has_strayed(mask: &Mask, signal: &ToneSignal) -> bool {
    let tolerance = 2.0 * mask.core + mask.width + ZONE as f64 / signal.fft_len as f64;
    let Track(points) = &signal.track;
    points.iter().any(|&(time, frequency)| (mask.track.frequency_at(time) - frequency).abs() > tolerance)
}
