//! Cuts out the pictures for a cadence's report. A signal's stack has two waterfalls from every scan: a wide one at
//! fixed frequencies, in which the signal drifts, and a fine one that follows its track.

use super::candidate::CadenceCandidate;
use super::motion::resolution_hz;
use super::searched_scan::SearchedScan;
use crate::error::Error;
use crate::refine::downconverter::Guide;
use crate::refine::zoom::Zoom;
use crate::report::cadence::Stack;
use crate::science::tones::{Stamp, Track};

/// The number of bins on each side of the middle, in the wide waterfall and in the fine one.
const WIDE_BINS: usize = 64;
const FINE_BINS: usize = 20;

const ROWS_PER_SCAN: usize = 16;

/// One waterfall that is wanted from one scan.
struct WaterfallView {
    track: Track,
    bin_hz: f64,
    bins_each_side: usize,
}

/// Returns one stack for each candidate.
pub fn draw(scans: &[SearchedScan], candidates: &[CadenceCandidate]) -> Result<Vec<Stack>, Error> {
    let mut stacks = Vec::new();
    let mut wide_bins_hz = Vec::new();
    for candidate in candidates {
        let mut tracks = Vec::new();
        let mut hull_hz = f64::INFINITY..f64::NEG_INFINITY;
        for (index, scan) in scans.iter().enumerate() {
            let track = candidate.track_in(scans, index);
            let swept_hz = track.hull(&scan.seconds);
            hull_hz = hull_hz.start.min(swept_hz.start)..hull_hz.end.max(swept_hz.end);
            tracks.push(track.map(|time_s, hz| (time_s + scan.slot.start_s, hz)));
        }
        let middle_hz = (hull_hz.start + hull_hz.end) / 2.0;
        stacks.push(Stack { tracks, middle_hz, in_the_sky: Vec::new(), along_track: Vec::new() });
        // The wide waterfall holds the whole track, with a tenth to spare on each side.
        wide_bins_hz.push(resolution_hz(&candidate.seed).max(0.6 * (hull_hz.end - hull_hz.start) / WIDE_BINS as f64));
    }

    for (index, scan) in scans.iter().enumerate() {
        let mut views = Vec::new();
        for ((candidate, stack), &wide_bin_hz) in candidates.iter().zip(&stacks).zip(&wide_bins_hz) {
            let fixed = Track(vec![(scan.seconds.start, stack.middle_hz), (scan.seconds.end, stack.middle_hz)]);
            views.push(WaterfallView { track: fixed, bin_hz: wide_bin_hz, bins_each_side: WIDE_BINS });
            let track = candidate.track_in(scans, index);
            views.push(WaterfallView { track, bin_hz: resolution_hz(&candidate.seed), bins_each_side: FINE_BINS });
        }
        let mut stamps = stamps_of(scan, &views)?.into_iter();
        for stack in &mut stacks {
            stack.in_the_sky.extend(stamps.next());
            stack.along_track.extend(stamps.next());
        }
    }
    Ok(stacks)
}

/// Cuts out the views, with times on the cadence's clock. A view is `None` where the scan has nothing of it.
fn stamps_of(scan: &SearchedScan, views: &[WaterfallView]) -> Result<Vec<Option<Stamp>>, Error> {
    let Some(downconverter) = scan.downconverter else { return Ok(vec![None; views.len()]) };
    let guide_of = |view: &WaterfallView| (view.track.clone(), 1.2 * view.bin_hz * view.bins_each_side as f64);
    let guides: Vec<Guide> = views.iter().map(guide_of).collect();
    downconverter.each(&scan.seconds, &guides, |index: usize, zoom: Zoom| {
        let stamp = zoom.stamp(&zoom.guide, views[index].bin_hz, views[index].bins_each_side, ROWS_PER_SCAN);
        let (start_s, end_s) = stamp.seconds;
        Stamp { seconds: (start_s + scan.slot.start_s, end_s + scan.slot.start_s), ..stamp }
    })
}
