//! What a tone is traced through and with which limits, and the strips that are cut out along its guide.

use std::ops::Range;

use crate::science::tones::Track;
use crate::science::tracking::TrackSpectrogram;
use crate::science::tracking::guided_cells::GuidedCells;

/// A tone that a search finds may fade for this share of the time searched, and still be one tone.
pub const FADE_SHARE: f64 = 0.07;

/// The strip reaches this many bins to each side of its guide.
pub const STRIP_BINS: f64 = 12.0;

/// A strip has at least this many rows.
const FEWEST_ROWS: usize = 4;

/// A curve is a straight line if it strays from one by no more than this, as a root mean square.
pub const STRAIGHT_BINS: f64 = 0.4;

/// A log-likelihood ratio of this much is not due to noise.
pub const CONVINCING_GAIN: f64 = 15.0;

/// Anything that can be looked at along a track: a subband's samples, a filterbank's powers, or a whole recording.
pub trait SpectrogramSource {
    /// The powers within `half_width` of a guide, in bins of about some width. Returns `None` if there are none.
    fn along(&mut self, guide: &Track, times: &Range<f64>, bin: f64, half_width: f64) -> Option<TrackSpectrogram>;

    /// About how long each row of such a spectrogram lasts.
    fn row_len(&self, bin: f64) -> f64;
}

pub struct CurveTracer<'a> {
    pub source: &'a mut dyn SpectrogramSource,
    /// The time that the source has.
    pub times: Range<f64>,
    /// The width of the bins that showed the tone.
    pub first_bin: f64,
    /// The width of the narrowest bins in which it is traced.
    pub narrowest_bin: f64,
    /// An end is followed on in bins up to this many times as wide as those that reached it. Wide bins allow sharp bends,
    /// but they also reach other tones.
    pub most_widening: f64,
    /// The tone may be lost for this long, and still be taken up again.
    pub longest_fade: f64,
    /// The widest bins in which it is sought beyond a fade.
    pub widest_bin_in_fade: f64,
}

pub fn times_of(track: &Track) -> Range<f64> {
    let (start, end) = track.span();
    start..end
}

impl CurveTracer<'_> {
    pub(super) fn cells(
        &mut self,
        guide: &Track,
        times: &Range<f64>,
        bin: f64,
        merged_rows: usize,
    ) -> Option<GuidedCells> {
        self.strip(guide, times, bin, merged_rows, STRIP_BINS)
    }

    pub(super) fn strip(
        &mut self,
        guide: &Track,
        times: &Range<f64>,
        bin: f64,
        merged_rows: usize,
        half_width_bins: f64,
    ) -> Option<GuidedCells> {
        let times = times.start.max(self.times.start)..times.end.min(self.times.end);
        let spectrogram =
            (!times.is_empty()).then(|| self.source.along(guide, &times, bin, half_width_bins * bin))??;
        Some(GuidedCells::new(&spectrogram, guide, merged_rows)).filter(|cells| cells.rows() >= FEWEST_ROWS)
    }
}
