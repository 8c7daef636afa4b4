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

/// For each of its scans, a stack takes about this much memory while it is drawn, and its outline the second figure.
pub const STACK_BYTES_PER_SCAN: usize = 12 << 10;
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

    /// The middle of the wide waterfall, and its bins' width. It holds the whole track, with a tenth to spare on each side.
    fn wide_view_hz(&self, scans: &[SearchedScan]) -> (f64, f64) {
        let hulls_hz = self.tracks.iter().zip(scans).map(|(track, scan)| track.hull(&scan.seconds));
        let hull_hz = hulls_hz.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default();
        let bin_hz = self.resolution_hz.max(0.6 * (hull_hz.end - hull_hz.start) / WIDE_BINS as f64);
        ((hull_hz.start + hull_hz.end) / 2.0, bin_hz)
    }
}

/// One waterfall that is wanted from one scan.
struct WaterfallView {
    track: Track,
    bin_hz: f64,
    bins_each_side: usize,
}

/// Draws a stack for each outline, in one reading of the scans. `labels` name the scans, and `name_of` gives a verdict's
/// id and title.
pub fn draw(
    scans: &[SearchedScan],
    labels: &[String],
    outlines: &[StackOutline],
    name_of: impl Fn(usize) -> (String, String) + Sync,
) -> Result<Vec<PackedPictures>, Error> {
    let wide_views_hz = Vec::from_iter(outlines.iter().map(|outline| outline.wide_view_hz(scans)));
    let empty_stack = |(outline, &(middle_hz, _)): (&StackOutline, &(f64, f64))| {
        let on_cadence_clock =
            |(track, scan): (&Track, &SearchedScan)| track.map(|time_s, hz| (time_s + scan.slot.start_s, hz));
        let tracks = outline.tracks.iter().zip(scans).map(on_cadence_clock).collect();
        Stack { tracks, middle_hz, in_the_sky: Vec::new(), along_track: Vec::new() }
    };
    let mut stacks = Vec::from_iter(outlines.iter().zip(&wide_views_hz).map(empty_stack));
    for (index, scan) in scans.iter().enumerate() {
        let mut views = Vec::new();
        for (outline, &(middle_hz, wide_bin_hz)) in outlines.iter().zip(&wide_views_hz) {
            let fixed = Track(vec![(scan.seconds.start, middle_hz), (scan.seconds.end, middle_hz)]);
            views.push(WaterfallView { track: fixed, bin_hz: wide_bin_hz, bins_each_side: WIDE_BINS });
            let track = outline.tracks[index].clone();
            views.push(WaterfallView { track, bin_hz: outline.resolution_hz, bins_each_side: FINE_BINS });
        }
        let mut stamps = stamps_of(scan, &views)?.into_iter();
        for stack in &mut stacks {
            stack.in_the_sky.extend(stamps.next());
            stack.along_track.extend(stamps.next());
        }
    }
    let pack = |(stack, outline): (Stack, &StackOutline)| {
        let (id, title) = name_of(outline.verdict);
        PackedPictures::new(&id, &title, &stack.draw(labels))
    };
    Ok(stacks.into_par_iter().zip(outlines).map(pack).collect())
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
