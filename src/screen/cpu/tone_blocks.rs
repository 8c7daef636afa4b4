//! Screens the blocks of the tone search's second stage on the CPU.
//!
//! A screen's sums are not exact, so it cannot be sure which path of a block is the best. It therefore confirms every
//! path that comes close to its own best, and answers with the greatest of their scores.

use crate::science::tones::second_stage::{Confirmer, SecondStage};
use crate::science::tones::{Cells, Detector, Path, ToneMethod};
use crate::screen::tones::{BlockLimits, MOST_CLOSE_PATHS, bound, sum_per_top};

/// The answer for each block of one rate, given its 12-bit cells and the Taylor tree's answer for each zone.
pub fn block_tops(
    detector: &Detector,
    rate: i64,
    rows: &[u16],
    zone_tops: &[u16],
    confirmer: &mut Confirmer,
) -> Vec<u16> {
    let limits = BlockLimits::of(detector);
    let top_of = |block: usize| {
        let zones = SecondStage::zones_of(block, zone_tops.len());
        let top = zone_tops[zones.clone()].iter().copied().max().unwrap_or(0);
        if !limits.tops.contains(&top) {
            return 0;
        }
        let tolerance = limits.tolerance(top);
        let close_zones = zones.filter(|&zone| zone_tops[zone] + tolerance >= top);
        let tolerance = u64::from(tolerance) * detector.coherence_level.tree.part_rows() as u64;
        let paths = detector.paths_close_to_best(rows, close_zones, tolerance, MOST_CLOSE_PATHS);
        greatest_score(detector, rate, paths, confirmer)
    };
    (0..detector.places_per_rate(ToneMethod::SecondStage)).map(top_of).collect()
}

/// If there are too many paths to confirm, the block is left to the exact detector.
fn greatest_score(detector: &Detector, rate: i64, paths: Option<Vec<Path>>, confirmer: &mut Confirmer) -> u16 {
    let mut score_of = |path| {
        let line = detector.line_of(rate, path)?;
        Some(confirmer.confirm(&detector.coherence_level, line, |_| true).score)
    };
    let greatest = paths.map(|paths| paths.into_iter().filter_map(&mut score_of).max().unwrap_or(0));
    greatest.and_then(|score| score.try_into().ok()).unwrap_or(u16::MAX)
}

/// The greatest bound that a sound screen gives for a block.
pub fn loosest_block_bound(cells: &Cells, block: usize, confirmer: &mut Confirmer) -> u64 {
    let detector = cells.detector;
    let zones = SecondStage::zones_of(block, detector.zones.len());
    let sum_per_top = sum_per_top(detector);
    let sum_per_zone = Vec::from_iter(zones.clone().map(|zone| cells.best_path(zone).sum));
    let best_sum = sum_per_zone.iter().copied().max().unwrap_or(0);
    // A screen's rounding can move two sums apart by as much as its tolerance.
    let tolerance =
        2 * u64::from(BlockLimits::of(detector).tolerance((best_sum / sum_per_top) as u16 + 1)) * sum_per_top;
    let close_zones = zones.zip(sum_per_zone).filter(|&(_, sum)| sum + tolerance >= best_sum).map(|(zone, _)| zone);
    let paths = detector.paths_close_to_best(&cells.values, close_zones, tolerance, MOST_CLOSE_PATHS);
    let top = greatest_score(detector, cells.rate, paths, confirmer);
    // The bound allows for a device's score being too low, and it can be too high by just as much.
    let raised_top = bound(detector, ToneMethod::SecondStage, top).try_into().unwrap_or(u16::MAX);
    bound(detector, ToneMethod::SecondStage, raised_top)
}
