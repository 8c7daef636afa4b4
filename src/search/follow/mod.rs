//! Following one signal along a curve.

#[cfg(test)]
mod tests;
mod tracker;

use std::path::{Path, PathBuf};

use num_complex::Complex64;

use super::facts::of_file;
use super::folder::{begin_outputs, prepare, refuse_to_replace};
use super::lens::Lens;
use super::outputs::write_in;
use crate::dsp::zoom::{Content, Zoom};
use crate::engine::Engine;
use crate::error::{Error, OptionName, require};
use crate::input::Recording;
use crate::input::sigmf::{self, Description};
use crate::monitor::Monitor;
use crate::report::{Hit, TrackPoint, track};
use crate::science::tones::Track;
use tracker::Tracker;

pub const TRACK_PAGE: &str = "track.html";
const CUT_OUTS: [&str; 2] = ["cutout.sigmf-meta", "cutout-1.sigmf-meta"];
const NAMES: [&str; 6] =
    ["track.csv", TRACK_PAGE, CUT_OUTS[0], "cutout.sigmf-data", CUT_OUTS[1], "cutout-1.sigmf-data"];

/// The cut-out reaches at least so far to each side, and the page shows so many bins.
const CUT_OUT_HZ: f64 = 100.0;
const BINS: usize = 24;

const MEMORY: usize = 1 << 30;

/// Where to pick up a signal.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FollowOptions {
    /// About its frequency at `at_s`.
    pub near_hz: f64,
    /// From the recording's start.
    pub at_s: f64,
    /// How far it may lie from `near_hz`. The strongest signal there is taken. The default is 200 Hz.
    pub within_hz: f64,
    /// Of either sign. The default is 50 Hz/s.
    pub max_drift: f64,
    /// Its drift rate and the width of the bins that showed it, if those are known. A fainter signal can then be picked up.
    pub known: Option<(f64, f64)>,
    /// For the table, the page and the cut-out. Without it nothing is written.
    pub folder: Option<PathBuf>,
}

impl FollowOptions {
    /// For the strongest signal near a frequency at a time.
    pub fn new(near_hz: f64, at_s: f64) -> Self {
        Self { near_hz, at_s, within_hz: 200.0, max_drift: 50.0, known: None, folder: None }
    }

    /// For a signal that a search has found with this drift rate, in bins of this width.
    pub fn of_line(near_hz: f64, at_s: f64, drift_hz_per_s: f64, bin_width_hz: f64) -> Self {
        let known = Some((drift_hz_per_s, bin_width_hz));
        Self { within_hz: (3.0 * bin_width_hz).max(2.0), known, ..Self::new(near_hz, at_s) }
    }

    /// For a hit's signal.
    pub fn of_hit(hit: &Hit) -> Self {
        Self::of_line(hit.frequency_hz, hit.time_s, hit.drift_hz_per_s, hit.bin_width_hz)
    }

    fn check(&self, recording: &Recording) -> Result<(), Error> {
        let (band, duration_s) = (recording.band(), recording.duration_s());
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

/// Follows a signal forwards and backwards from where it is picked up, and returns a point for each second, or as
/// often as its strength allows. There are none where it has faded, and none at all if there is no signal.
///
/// ```no_run
/// use multibeam::{Engine, FollowOptions, Monitor, Recording};
///
/// let (recording, options) = (Recording::open("pass.sigmf-meta")?, FollowOptions::new(437.8e6, 120.0));
/// for point in multibeam::follow(&Engine::new()?, &recording, &options, &Monitor::new())? {
///     println!("{:.1} s: {:.2} Hz", point.time_s, point.frequency_hz);
/// }
/// # Ok::<(), multibeam::Error>(())
/// ```
pub fn follow(
    engine: &Engine,
    recording: &Recording,
    options: &FollowOptions,
    monitor: &Monitor,
) -> Result<Vec<TrackPoint>, Error> {
    options.check(recording)?;
    if let Some(folder) = &options.folder {
        refuse_to_replace(folder, &NAMES, recording).and_then(|()| prepare(folder, TRACK_PAGE))?;
    }
    let lens = Lens::new(recording, engine.pool(), MEMORY, &monitor.cancel);
    let (points, bin_hz) = Tracker::new(&lens, recording, monitor).follow(options)?;
    if let Some(folder) = &options.folder {
        let band = track_through(&points).map(|track| {
            let (start, end) = track.span();
            lens.one(&(start..end), (track, CUT_OUT_HZ.max(1.2 * BINS as f64 * bin_hz)))
        });
        write(folder, recording, options, &points, band.transpose()?.flatten(), bin_hz)?;
    }
    Ok(points)
}

/// A smooth curve, from the start of the first point to the end of the last.
fn track_through(points: &[TrackPoint]) -> Option<Track> {
    let beside = |own: &TrackPoint, side: f64| {
        let since = side * own.duration_s / 2.0;
        (own.time_s + since, own.frequency_hz + own.drift_hz_per_s * since)
    };
    // Hermite's cubic, which also bridges a fade.
    let between = |two: &[TrackPoint]| {
        let (from, to, span) = (two[0], two[1], two[1].time_s - two[0].time_s);
        let (rise, steps) = (to.frequency_hz - from.frequency_hz, (2.0 * span / from.duration_s).ceil() as u32);
        (1..=steps).map(move |step| f64::from(step) / f64::from(steps)).map(move |share| {
            let bow = (1.0 - share) * (from.drift_hz_per_s * span - rise) - share * (to.drift_hz_per_s * span - rise);
            (from.time_s + share * span, from.frequency_hz + share * (rise + (1.0 - share) * bow))
        })
    };
    let (first, last) = (points.first()?, points.last()?);
    let all = [beside(first, -1.0), beside(first, 0.0)].into_iter().chain(points.windows(2).flat_map(between));
    Some(Track(all.chain([beside(last, 1.0)]).collect()))
}

fn write(
    folder: &Path,
    recording: &Recording,
    options: &FollowOptions,
    points: &[TrackPoint],
    band: Option<Zoom>,
    bin_hz: f64,
) -> Result<(), Error> {
    begin_outputs(folder, &NAMES, |out| track::write_csv(out, points))?;
    let mut facts = of_file(recording);
    facts.push(("Sought", format!("within {} Hz of {} Hz, at {} s", options.within_hz, options.near_hz, options.at_s)));
    facts.extend(recording.warnings().map(|line| ("Warning", line.to_owned())));
    if let Some(Zoom { guide, seconds, content: Content::Voltages(voltages) }) = &band {
        let text = format!(
            "The band around a signal in {}, from {:.3} s on. The track in track.csv is taken out, so that the signal \
             lies at the centre, and the noise has a power of 1.",
            recording.name(),
            seconds.start
        );
        let (center_hz, start) = (guide.at((seconds.start + seconds.end) / 2.0).0, recording.time_at(seconds.start));
        for (name, samples) in CUT_OUTS.iter().zip(&voltages.samples) {
            let (path, samples) =
                (folder.join(name), samples.iter().map(|own| Complex64::new(own.re.into(), own.im.into())));
            sigmf::write(&path, Description { rate: voltages.rate, center_hz, start, text: &text }, samples)
                .map_err(Error::writing(&path))?;
            facts.push(("Cut-out", format!("{name}, at {:.2} samples a second", voltages.rate)));
        }
    }
    let (title, sketch) =
        (format!("A signal in {}", recording.name()), band.map(|band| band.sketch(&band.guide, bin_hz, BINS, 120)));
    write_in(folder, TRACK_PAGE, |out| track::write_page(out, &title, &facts, points, sketch.as_ref()))
}
