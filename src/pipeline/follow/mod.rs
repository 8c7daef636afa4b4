//! Follows one signal whose frequency changes along a curve, such as the Doppler curve of a satellite's pass.
//!
//! `pick_up` finds a part of the signal's track, the search's own tracker traces the rest, and `points` measures the
//! signal along it. This file writes those as a table and a page, and cuts the narrow band around the signal out of the
//! recording.

mod options;
mod pick_up;
mod points;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::ops::Range;

use num_complex::Complex64;

use super::facts::of_file;
use super::preface::WARNING;
use crate::engine::Engine;
use crate::error::Error;
use crate::input::Recording;
use crate::input::sigmf;
use crate::input::sigmf::Description;
use crate::monitor::Monitor;
use crate::refine::downconverter::Downconverter;
use crate::refine::zoom::{HeldBand, Zoom, ZoomContent, ZoomSource};
use crate::report::{TrackPoint, track};
use crate::science::tones::Track;
use crate::science::tracking::{Curve, CurveTracer};
use crate::system::output_folder::{OutputFolder, OutputNames};
pub use options::FollowOptions;
use pick_up::{FINEST_BIN_HZ, LinePicker, Seed, seed_from_search};
use points::PointMeter;

pub const TRACK_PAGE: &str = "track.html";

/// There is one cut-out for each polarisation.
const CUT_OUTS: [&str; 2] = ["cutout.sigmf-meta", "cutout-1.sigmf-meta"];
const TRACK_TABLE: &str = "track.csv";
const OUTPUTS: OutputNames = OutputNames {
    record: ".multibeam-track",
    files: &[TRACK_TABLE, TRACK_PAGE, CUT_OUTS[0], "cutout.sigmf-data", CUT_OUTS[1], "cutout-1.sigmf-data"],
    link: None,
};

/// The least half-width of the cut-out.
const CUT_OUT_HALF_WIDTH_HZ: f64 = 100.0;

/// The size of the page's waterfall: the bins to each side of the track, and the rows.
const HALF_WIDTH_BINS: usize = 24;
const ROWS: usize = 120;

const MEMORY_BYTES: usize = 1 << 30;

/// The shortest time that a point stands for, if the recording's spectra allow it.
const SLOT_S: f64 = 1.0;

/// A signal is taken up again after a fade of up to this length.
const LONGEST_FADE_S: f64 = 20.0;

/// A signal is traced in bins down to this share of those that showed it, but no narrower than `NARROWEST_BIN_HZ`.
const NARROWEST_SHARE: f64 = 1.0 / 16.0;
const NARROWEST_BIN_HZ: f64 = 1.0 / 32.0;

/// A signal is followed on in bins up to this many times as wide as those that last held it. Wider ones reach other signals.
const MOST_WIDENING: f64 = 4.0;

/// Each band is cut this much wider than it is needed, since reading the recording again costs far more than that.
const SPARE_HZ: f64 = 100.0;

/// Following a signal through a whole recording reads that about this many times.
const READINGS: f64 = 4.0;

struct FollowedSignal {
    track: Track,
    /// The narrowest bins that hold the signal.
    bin_hz: f64,
    points: Vec<TrackPoint>,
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
    let recording = &recording.kept_around(options.near_hz, options.at_s)?;
    let claim = |folder| OutputFolder::claim(folder, &OUTPUTS, &recording.paths());
    let mut folder = options.folder.as_deref().map(claim).transpose()?;
    let downconverter = Downconverter::new(recording, engine.pool(), MEMORY_BYTES, &monitor.cancel);
    let signal = trace(engine, &downconverter, recording, options, monitor)?.filter(|signal| !signal.points.is_empty());
    let points = signal.as_ref().map_or(&[][..], |signal| &signal.points);
    if let Some(folder) = &mut folder {
        // The page's rows are short, so its bins are no narrower than a slot allows.
        let bin_hz = signal.as_ref().map_or(0.0, |signal| signal.bin_hz.max(points[0].duration_s.recip()));
        let band = match &signal {
            Some(FollowedSignal { track, .. }) => {
                let (start_s, end_s) = track.span();
                let half_width_hz = CUT_OUT_HALF_WIDTH_HZ.max(1.2 * HALF_WIDTH_BINS as f64 * bin_hz);
                downconverter.one(&(start_s..end_s), (track.clone(), half_width_hz))?
            }
            None => None,
        };
        write(folder, recording, options, points, band, bin_hz)?;
    }
    monitor.progress(1.0);
    Ok(points.to_vec())
}

/// Returns `None` if there is no signal to pick up.
fn trace(
    engine: &Engine,
    downconverter: &Downconverter,
    recording: &Recording,
    options: &FollowOptions,
    monitor: &Monitor,
) -> Result<Option<FollowedSignal>, Error> {
    let duration_s = recording.duration_s();
    // After a failure no band is cut, which ends the work.
    let failure = RefCell::new(None);
    let mut read_s = 0.0;
    let cut = Box::new(|guide: &Track, seconds: &Range<f64>, half_width_hz: f64| {
        if failure.borrow().is_some() {
            return None;
        }
        read_s += seconds.end - seconds.start;
        monitor.progress((read_s / (READINGS * duration_s)).min(0.99));
        let half_width_hz = half_width_hz + SPARE_HZ;
        let zoom =
            downconverter.one(seconds, (guide.clone(), half_width_hz)).map_err(|error| failure.replace(Some(error)));
        Some(HeldBand { zoom: zoom.ok()??, half_width_hz })
    });
    let mut source = ZoomSource::new(cut, &[], recording.filterbank().map(|source| source.spectrum_s));

    // A slot must hold a whole number of a filterbank's spectra.
    let slot_s = recording
        .filterbank()
        .map_or(SLOT_S, |source| source.spectrum_s * (SLOT_S / source.spectrum_s).round().max(1.0));
    let slot_s = slot_s.min(duration_s);
    let of_hit =
        options.track.clone().zip(options.known).map(|(track, (_, bin_hz))| Seed { track, bin_hz, is_whole: true });
    let of_hit = of_hit.filter(|seed| seed.is_seen_in(&mut source));
    let mut seed =
        of_hit.or_else(|| LinePicker { source: &mut source, options, duration_s, shortest_window_s: slot_s }.pick_up());
    if seed.is_none() && failure.borrow().is_none() {
        seed = seed_from_search(recording, options, engine.pool().current_num_threads(), &monitor.cancel)?;
    }

    let signal = seed.map(|seed| {
        let narrowest_bin = match recording.filterbank() {
            Some(source) => source.step_hz.abs(),
            None => seed.bin_hz.clamp(NARROWEST_BIN_HZ, FINEST_BIN_HZ),
        };
        let narrowest_bin = narrowest_bin.max(NARROWEST_SHARE * seed.bin_hz);
        let mut tracer = CurveTracer {
            source: &mut source,
            times: 0.0..duration_s,
            first_bin: seed.bin_hz.max(narrowest_bin),
            narrowest_bin,
            most_widening: MOST_WIDENING,
            longest_fade: LONGEST_FADE_S,
            widest_bin_in_fade: f64::INFINITY,
        };
        let curve = if seed.is_whole { tracer.complete(&seed.track) } else { tracer.trace_from(&seed.track) };
        // A curve that has turned off to another signal no longer passes the place that was asked for.
        let furthest_hz = 2.0 * (options.within_hz + 2.0 * seed.bin_hz);
        let has_left = |curve: &Curve| {
            curve.track.near(options.at_s, 0.0).is_some_and(|hz| (hz - options.near_hz).abs() > furthest_hz)
        };
        let curve = curve.filter(|curve| seed.is_whole || !has_left(curve));
        let (track, bin_hz) =
            curve.map_or((seed.track, seed.bin_hz.max(narrowest_bin)), |curve| (curve.track, curve.bin));
        // A line that lies between two of a filterbank's channels has half of its power in each.
        let bin_hz = recording.filterbank().map_or(bin_hz, |source| bin_hz.max(2.0 * source.step_hz.abs()));
        let points = PointMeter { source: &mut source, track: &track, bin_hz, slot_s }.points();
        FollowedSignal { track, bin_hz, points }
    });
    failure.take().map_or(Ok(signal), Err)
}

fn write(
    folder: &mut OutputFolder,
    recording: &Recording,
    options: &FollowOptions,
    points: &[TrackPoint],
    band: Option<Zoom>,
    bin_hz: f64,
) -> Result<(), Error> {
    let mut drafts = vec![folder.draft(TRACK_TABLE, |out| track::write_csv(out, points))?];
    let mut facts = of_file(recording);
    facts.push(("Sought", format!("within {} Hz of {} Hz, at {} s", options.within_hz, options.near_hz, options.at_s)));
    facts.extend(recording.warnings().map(|line| (WARNING, line.to_owned())));
    if let Some(Zoom { guide, seconds, content: ZoomContent::Voltages(voltages) }) = &band {
        let text = format!(
            "The band around a signal in {}, from {:.3} s on. The track in track.csv is taken out, so that the signal \
             lies at the centre, and the noise has a power of 1.",
            recording.name(),
            seconds.start
        );
        let (center_hz, _) = guide.at((seconds.start + seconds.end) / 2.0);
        let start = recording.time_at(seconds.start);
        for (name, samples) in CUT_OUTS.iter().zip(&voltages.samples) {
            let samples = samples.iter().map(|sample| Complex64::new(sample.re.into(), sample.im.into()));
            let description = Description { rate: voltages.rate, center_hz, start, text: &text };
            drafts.extend(sigmf::draft(&folder.path().join(name), description, samples)?);
            facts.push(("Cut-out", format!("{name}, at {:.2} samples a second", voltages.rate)));
        }
    }
    let title = format!("A signal in {}", recording.name());
    let stamp = band.map(|band| band.stamp(&band.guide, bin_hz, HALF_WIDTH_BINS, ROWS));
    drafts.push(folder.draft(TRACK_PAGE, |out| track::write_page(out, &title, &facts, points, stamp.as_ref()))?);
    folder.commit(drafts, None, None)
}
