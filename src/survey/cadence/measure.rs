//! Fills in what the scans without a hit have on each candidate's track, by going back to their recordings.
//!
//! The ON scans come first, from each seed outward, so that what is found in one narrows the search in the next. Only
//! then are the OFF scans looked at. Each scan is read once or twice, for all candidates together.

use std::ops::Range;

use super::candidate::{CadenceCandidate, on_and_off};
use super::motion::{Fix, resolution_hz};
use super::searched_scan::SearchedScan;
use super::strength::{NEEDED_IN_EACH_ON, Strengths, may_be_leakage};
use crate::error::Error;
use crate::refine::groups::keep_leaders;

/// A line that is measured in an ON scan improves the track if it has this −ln p after trials.
const NEEDED_TO_IMPROVE_TRACK: f64 = 2.0 * NEEDED_IN_EACH_ON;

/// A candidate is rejected, and measured no more, once so many ON scans in a row lack it. Each scan has passing
/// interference, and to seek all of that in every other would take a time that grows with the square of their number.
const MOST_MISSES_IN_A_ROW: usize = 3;

/// Two candidates whose tracks stay within this many times their resolution are one signal.
const TWIN_RESOLUTIONS: f64 = 2.0;

/// Returns the candidates whose seeds lie in a band, with their measurements, and without those that turn out to repeat a
/// stronger one.
pub fn measured(
    mut candidates: Vec<CadenceCandidate>,
    scans: &[SearchedScan],
    band_hz: &Range<f64>,
) -> Result<Vec<CadenceCandidate>, Error> {
    let (on, off) = on_and_off(scans);
    sweep(&mut candidates, scans, on.iter().copied(), |scan, seed_scan| scan >= seed_scan)?;
    sweep(&mut candidates, scans, on.iter().rev().copied(), |scan, seed_scan| scan < seed_scan)?;
    let mut candidates = without_twins(candidates, scans);
    candidates.retain(|candidate| band_hz.contains(&candidate.seed.frequency_hz));
    for scan in off {
        let is_wanted =
            |candidate: &CadenceCandidate| candidate.sighting(scan).line.is_none() || may_be_leakage(candidate, scans);
        measure_scan(&mut candidates, scans, scan, is_wanted)?;
    }
    Ok(candidates)
}

/// Goes through the ON scans in one direction. `has_reached` tells whether a scan lies on that side of a seed's.
fn sweep(
    candidates: &mut [CadenceCandidate],
    scans: &[SearchedScan],
    order: impl Iterator<Item = usize>,
    has_reached: impl Fn(usize, usize) -> bool,
) -> Result<(), Error> {
    let mut misses_in_a_row = vec![0; candidates.len()];
    for scan in order {
        for (candidate, misses) in candidates.iter_mut().zip(&mut misses_in_a_row) {
            if candidate.sighting(scan).line.is_some() {
                *misses = 0;
            }
            candidate.is_abandoned |= *misses >= MOST_MISSES_IN_A_ROW;
        }
        let is_wanted = |candidate: &CadenceCandidate| {
            let needs_measuring = match candidate.sighting(scan).line {
                // The seed's scan is the one whose noise the others' is compared with.
                Some(_) => scan == candidate.seed_scan && may_be_leakage(candidate, scans),
                None => true,
            };
            needs_measuring && has_reached(scan, candidate.seed_scan)
        };
        for index in measure_scan(candidates, scans, scan, is_wanted)? {
            let candidate = &mut candidates[index];
            let sighting = candidate.sighting(scan);
            let Some(measurement) = sighting.measurement.filter(|_| sighting.line.is_none()) else { continue };
            if measurement.line.evidence >= NEEDED_TO_IMPROVE_TRACK {
                candidate.add_fix(Fix::of_line(&measurement.line));
            }
            if measurement.line.evidence >= NEEDED_IN_EACH_ON {
                misses_in_a_row[index] = 0;
            } else if Strengths::of(candidate, scans).is_absent(scan) {
                misses_in_a_row[index] += 1;
            }
        }
    }
    Ok(())
}

/// Measures the wanted candidates in one scan, unless they are abandoned, and returns their indices.
fn measure_scan(
    candidates: &mut [CadenceCandidate],
    scans: &[SearchedScan],
    scan: usize,
    is_wanted: impl Fn(&CadenceCandidate) -> bool,
) -> Result<Vec<usize>, Error> {
    let wanted = Vec::from_iter(
        (0..candidates.len()).filter(|&index| !candidates[index].is_abandoned && is_wanted(&candidates[index])),
    );
    let windows = Vec::from_iter(wanted.iter().map(|&index| candidates[index].window_in(scans, scan)));
    for (&index, measurement) in wanted.iter().zip(scans[scan].measure(&windows)?) {
        candidates[index].sighting_mut(scan).measurement = measurement;
    }
    Ok(wanted)
}

/// Of two candidates that run together throughout the scan of the later one's seed, only the earlier in the list stays.
fn without_twins(candidates: Vec<CadenceCandidate>, scans: &[SearchedScan]) -> Vec<CadenceCandidate> {
    let half_width_hz = |candidate: &CadenceCandidate| TWIN_RESOLUTIONS * resolution_hz(&candidate.seed);
    let swept_hz = |candidate: &CadenceCandidate| {
        let fixed_hz = candidate.fixes.iter().map(|fix| fix.hz);
        let margin_hz = half_width_hz(candidate) + candidate.seed.drift_hz_per_s.abs() * scans[0].duration_s();
        fixed_hz.clone().fold(f64::MAX, f64::min) - margin_hz..fixed_hz.fold(f64::MIN, f64::max) + margin_hz
    };
    let run_together = |strong: &CadenceCandidate, weak: &CadenceCandidate| {
        let [of_strong, of_weak] = [strong, weak].map(|candidate| candidate.at(weak.seed.time_s));
        let half_span_s = weak.seed.footprint.span_s / 2.0;
        [weak.seed.time_s - half_span_s, weak.seed.time_s + half_span_s].into_iter().all(|time_s| {
            let apart_hz = of_strong.frequency_at(time_s) - of_weak.frequency_at(time_s);
            apart_hz.abs() <= half_width_hz(strong) + half_width_hz(weak)
        })
    };
    keep_leaders(candidates, swept_hz, run_together)
}
