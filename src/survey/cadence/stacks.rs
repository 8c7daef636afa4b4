//! Draws the pictures for a cadence's report. A signal's stack has two waterfalls from every scan: a wide one at fixed
//! frequencies, in which the signal drifts, and a fine one that follows its track.

use rayon::prelude::*;

use super::candidate::CadenceCandidate;
use super::motion::resolution_hz;
use super::searched_scan::SearchedScan;
use crate::error::Error;
use crate::refine::downconverter::Guide;
use crate::refine::zoom::Zoom;
use crate::report::gallery::PackedPictures;
use crate::report::stack::{ROWS_PER_SCAN, Stack};
use crate::science::tones::{Stamp, Track};

/// The number of bins on each side of the middle, in the wide waterfall and in the fine one.
const WIDE_BINS: usize = 40;
const FINE_BINS: usize = 16;

/// In a cadence of more scans than this, each scan's wide waterfall has its own middle. One that held the whole track would
/// be too coarse to show it, and its cost would grow with the square of their number.
const MOST_SCANS_IN_ONE_BAND: usize = 12;

/// For each of its scans, a stack takes about this much memory while it is drawn, and its outline the second figure.
pub const STACK_BYTES_PER_SCAN: usize = 10 << 10;
pub const OUTLINE_BYTES_PER_SCAN: usize = 300;

/// What is kept of a candidate until its stack is drawn.
pub struct StackOutline {
    /// The index of its verdict.
    pub verdict: usize,
    /// Its track in each scan, on that scan's clock.
    tracks: Vec<Track>,
    resolution_hz: f64,
}

impl StackOutline {
    pub fn new(verdict: usize, candidate: &CadenceCandidate, scans: &[SearchedScan]) -> Self {
        let tracks = (0..scans.len()).map(|scan| candidate.track_in(scans, scan)).collect();
        Self { verdict, tracks, resolution_hz: resolution_hz(&candidate.seed) }
    }

    /// Each wide waterfall holds the track with a tenth to spare on each side.
    fn wide_view(&self, scans: &[SearchedScan]) -> WideView {
        let mut hulls_hz = Vec::from_iter(self.tracks.iter().zip(scans).map(|(track, scan)| track.hull(&scan.seconds)));
        if scans.len() <= MOST_SCANS_IN_ONE_BAND {
            let whole_hz = hulls_hz.iter().cloned().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
            hulls_hz.fill(whole_hz.unwrap_or_default());
        }
        let widest_hz = hulls_hz.iter().map(|hull| hull.end - hull.start).fold(0.0, f64::max);
        WideView {
            middles_hz: hulls_hz.iter().map(|hull| (hull.start + hull.end) / 2.0).collect(),
            bin_hz: self.resolution_hz.max(0.6 * widest_hz / WIDE_BINS as f64),
        }
    }
}

/// Where a stack's wide waterfalls lie, scan by scan.
struct WideView {
    middles_hz: Vec<f64>,
    bin_hz: f64,
}

/// Draws a stack for each outline, in one reading of the scans. `labels` name the scans, and `name_of` gives a verdict's
/// id and title.
pub fn draw(
    scans: &[SearchedScan],
    labels: &[String],
    outlines: &[StackOutline],
    name_of: impl Fn(usize) -> (String, String) + Sync,
) -> Result<Vec<PackedPictures>, Error> {
    let views = Vec::from_iter(outlines.iter().map(|outline| outline.wide_view(scans)));
    let empty_stack = |(outline, view): (&StackOutline, &WideView)| {
        let on_cadence_clock =
            |(track, scan): (&Track, &SearchedScan)| track.map(|time_s, hz| (time_s + scan.slot.start_s, hz));
        let tracks = outline.tracks.iter().zip(scans).map(on_cadence_clock).collect();
        Stack { tracks, middles_hz: view.middles_hz.clone(), in_the_sky: Vec::new(), along_track: Vec::new() }
    };
    let mut stacks = Vec::from_iter(outlines.iter().zip(&views).map(empty_stack));
    for (index, scan) in scans.iter().enumerate() {
        for (stack, stamps) in stacks.iter_mut().zip(stamps_of(scan, index, outlines, &views)?) {
            let (wide, fine) = stamps.unzip();
            stack.in_the_sky.push(wide);
            stack.along_track.push(fine);
        }
    }
    let pack = |(stack, outline): (Stack, &StackOutline)| {
        let (id, title) = name_of(outline.verdict);
        PackedPictures::new(&id, &title, &stack.draw(labels))
    };
    Ok(stacks.into_par_iter().zip(outlines).map(pack).collect())
}

/// Each outline's wide and fine waterfall in one scan, with times on the cadence's clock. It has none where the scan has
/// nothing of its band.
fn stamps_of(
    scan: &SearchedScan,
    scan_index: usize,
    outlines: &[StackOutline],
    views: &[WideView],
) -> Result<Vec<Option<(Stamp, Stamp)>>, Error> {
    let Some(downconverter) = scan.downconverter else { return Ok(vec![None; views.len()]) };
    let guide_of = |(outline, view): (&StackOutline, &WideView)| {
        let fixed =
            Track([scan.seconds.start, scan.seconds.end].map(|time_s| (time_s, view.middles_hz[scan_index])).into());
        (fixed, 1.2 * (view.bin_hz * WIDE_BINS as f64 + outline.resolution_hz * FINE_BINS as f64))
    };
    let guides: Vec<Guide> = outlines.iter().zip(views).map(guide_of).collect();
    downconverter.each(&scan.seconds, &guides, |index: usize, zoom: Zoom| {
        let stamp_along = |track: &Track, bin_hz: f64, bins_each_side: usize| {
            let stamp = zoom.stamp(track, bin_hz, bins_each_side, ROWS_PER_SCAN);
            let (start_s, end_s) = stamp.seconds;
            Stamp { seconds: (start_s + scan.slot.start_s, end_s + scan.slot.start_s), ..stamp }
        };
        let StackOutline { tracks, resolution_hz, .. } = &outlines[index];
        (
            stamp_along(&zoom.guide, views[index].bin_hz, WIDE_BINS),
            stamp_along(&tracks[scan_index], *resolution_hz, FINE_BINS),
        )
    })
}
