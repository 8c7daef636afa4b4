//! Serves spectrograms along any track from a narrow band, which is cut out again only when a track leaves it.

use std::ops::Range;

use super::Zoom;
use crate::science::tones::Track;
use crate::science::tracking::{SpectrogramSource, TrackSpectrogram};

/// A band is cut this much wider than it is needed, so that it still holds a track that has been corrected.
const SPARE_WIDTH_FACTOR: f64 = 1.3;

/// A track is compared with the band's guide at this many times.
const COMPARED_TIMES: usize = 32;

/// A band, and how far it reaches to each side of its guide.
pub struct HeldBand {
    pub zoom: Zoom,
    pub half_width_hz: f64,
}

/// Cuts out at least some half-width around a guide, for some time. Returns `None` if there is nothing to cut.
pub type CutBand<'a> = Box<dyn FnMut(&Track, &Range<f64>, f64) -> Option<HeldBand> + 'a>;

pub struct ZoomSource<'a> {
    cut: CutBand<'a>,
    /// The tracks of other signals, each with the half-width to ignore around it.
    others: &'a [(Track, f64)],
    /// The length of a filterbank's spectra. Those of voltages depend on the width of their bins.
    spectrum_s: Option<f64>,
    held: Option<HeldBand>,
}

impl<'a> ZoomSource<'a> {
    pub fn new(cut: CutBand<'a>, others: &'a [(Track, f64)], spectrum_s: Option<f64>) -> Self {
        Self { cut, others, spectrum_s, held: None }
    }

    /// A band that has `half_width_hz` to each side of a track, for some time.
    pub fn hold(&mut self, track: &Track, seconds: &Range<f64>, half_width_hz: f64) -> Option<&Zoom> {
        if !self.held.as_ref().is_some_and(|band| band.covers(track, seconds, half_width_hz)) {
            self.held = (self.cut)(track, seconds, SPARE_WIDTH_FACTOR * half_width_hz);
        }
        let overlap_s = |zoom: &Zoom| zoom.seconds.end.min(seconds.end) - zoom.seconds.start.max(seconds.start);
        self.held.as_ref().map(|band| &band.zoom).filter(|zoom| overlap_s(zoom) > (seconds.end - seconds.start) / 4.0)
    }
}

impl SpectrogramSource for ZoomSource<'_> {
    fn along(&mut self, guide: &Track, times: &Range<f64>, bin: f64, half_width: f64) -> Option<TrackSpectrogram> {
        let mut spectrogram = self.hold(guide, times, half_width + bin)?.spectrogram(guide, times, bin, half_width);
        let hull = guide.hull(times);
        let is_near = |(other, other_half_width): &&(Track, f64)| {
            let other_hull = other.hull(times);
            let margin = half_width + other_half_width;
            other_hull.start - margin < hull.end && hull.start < other_hull.end + margin
        };
        spectrogram.blank(guide, &Vec::from_iter(self.others.iter().filter(is_near).cloned()));
        Some(spectrogram)
    }

    fn row_len(&self, bin: f64) -> f64 {
        self.spectrum_s.unwrap_or(bin.recip())
    }
}

impl HeldBand {
    fn covers(&self, track: &Track, seconds: &Range<f64>, needed_hz: f64) -> bool {
        let duration_s = seconds.end - seconds.start;
        let is_held_at = |step: usize| {
            let time_s = seconds.start + duration_s * step as f64 / COMPARED_TIMES as f64;
            (self.zoom.guide.frequency_at(time_s) - track.frequency_at(time_s)).abs() + needed_hz <= self.half_width_hz
        };
        // A band's samples do not quite fill the time that it was cut for.
        let slack_s = 0.01 * duration_s;
        self.zoom.seconds.start <= seconds.start + slack_s
            && seconds.end - slack_s <= self.zoom.seconds.end
            && (0..=COMPARED_TIMES).all(is_held_at)
    }
}
