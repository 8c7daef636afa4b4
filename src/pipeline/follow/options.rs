//! The options for following a signal, which say where to pick it up and where to write the outputs.

use std::path::PathBuf;

use crate::error::{Error, OptionName, require};
use crate::input::Recording;
use crate::model::{Hit, HitKind};
use crate::science::tones::Track;

/// Where to pick up a signal.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FollowOptions {
    /// Roughly its frequency at `at_s`.
    pub near_hz: f64,
    /// A time at which it is there, counted from the recording's start.
    pub at_s: f64,
    /// How far it may lie from `near_hz`. The strongest signal there is taken. The default is 200 Hz.
    pub within_hz: f64,
    /// The fastest drift rate at which it is picked up, of either sign. The default is 50 Hz/s.
    pub max_drift: f64,
    /// Its drift rate and the width of the bins that showed it, if those are known. A fainter signal can then be picked
    /// up.
    pub known: Option<(f64, f64)>,
    /// The folder for the table, the page and the cut-out. Without one nothing is written.
    pub folder: Option<PathBuf>,
    /// The track that a search has found for it.
    pub(crate) track: Option<Track>,
}

impl FollowOptions {
    /// Options to follow the strongest signal near a frequency at a time.
    pub fn new(near_hz: f64, at_s: f64) -> Self {
        Self { near_hz, at_s, within_hz: 200.0, max_drift: 50.0, known: None, folder: None, track: None }
    }

    /// Options to follow a signal that a search has found with this drift rate, in bins of this width.
    pub fn of_line(near_hz: f64, at_s: f64, drift_hz_per_s: f64, bin_width_hz: f64) -> Self {
        let known = Some((drift_hz_per_s, bin_width_hz));
        Self { within_hz: (3.0 * bin_width_hz).max(2.0), known, ..Self::new(near_hz, at_s) }
    }

    /// Options to follow a hit's signal.
    pub fn of_hit(hit: &Hit) -> Self {
        let track = hit.footprint.track.clone().filter(|_| hit.kind == HitKind::Tone);
        Self { track, ..Self::of_line(hit.frequency_hz, hit.time_s, hit.drift_hz_per_s, hit.bin_width_hz) }
    }

    pub(super) fn check(&self, recording: &Recording) -> Result<(), Error> {
        let band = recording.band();
        let duration_s = recording.duration_s();
        require((band.start..=band.end).contains(&self.near_hz), OptionName::Near, || {
            format!("{} Hz lies outside the recording's band, {} to {} Hz", self.near_hz, band.start, band.end)
        })?;
        require((0.0..=duration_s).contains(&self.at_s), OptionName::At, || {
            format!("{} s lies outside the recording, which lasts {duration_s:.3} s", self.at_s)
        })?;
        require(self.within_hz > 0.0 && self.within_hz <= 1e5, OptionName::Within, || "expected up to 100 kHz".into())?;
        let is_sane = self.known.is_none_or(|(drift, bin_hz)| drift.abs() <= 1e4 && (1e-4..=1e5).contains(&bin_hz));
        Ok(require((0.0..=1e4).contains(&self.max_drift) && is_sane, OptionName::MaxDrift, || {
            "expected 0 to 10000".into()
        })?)
    }
}
