//! Reports a signal that was followed through a recording: as `track.csv`, and as a page with its Doppler curve.

use std::io::{self, Write};

use serde::Serialize;

use super::document::Document;
use super::plot::{Axis, NARROW, Plot, WIDE};
use super::stamp;
use super::tables::{self, Field};
use crate::science::tones::Stamp;

const COLUMNS: [&str; 4] = ["time_s", "frequency_hz", "drift_hz_per_s", "cn0_db_hz"];

/// One measurement of a signal that was followed.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct TrackPoint {
    /// The middle of the time that was measured, from the recording's start.
    pub time_s: f64,
    /// The length of the time that was measured.
    pub duration_s: f64,
    /// The signal's frequency at `time_s`.
    pub frequency_hz: f64,
    /// How fast the frequency rises.
    pub drift_hz_per_s: f64,
    /// C/N0: the signal's power over one polarisation's noise power in 1 Hz.
    pub cn0_db_hz: f64,
}

impl TrackPoint {
    fn start_s(&self) -> f64 {
        self.time_s - self.duration_s / 2.0
    }

    fn end_s(&self) -> f64 {
        self.time_s + self.duration_s / 2.0
    }

    fn fields(&self) -> [Field; 4] {
        [(self.time_s, 1e6), (self.frequency_hz, 1e4), (self.drift_hz_per_s, 1e6), (self.cn0_db_hz, 1e2)]
            .map(|(value, steps)| Field::rounded(Some(value), steps))
    }
}

/// A point serialises as a map with the columns of `track.csv`.
impl Serialize for TrackPoint {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(COLUMNS.into_iter().zip(self.fields()))
    }
}

pub fn write_csv(out: &mut dyn Write, points: &[TrackPoint]) -> io::Result<()> {
    tables::write_rows(out, &COLUMNS, points.iter().map(TrackPoint::fields))
}

/// The start and the end, in seconds, of each interval between two points in which the signal was lost.
pub fn fades(points: &[TrackPoint]) -> impl Iterator<Item = (f64, f64)> {
    points.iter().zip(points.iter().skip(1)).filter_map(|(before, after)| {
        let is_fade = after.start_s() - before.end_s() > before.duration_s / 2.0;
        is_fade.then(|| (before.end_s(), after.start_s()))
    })
}

/// Describes the track in one line. Returns `None` if it has no points.
pub fn summary(points: &[TrackPoint]) -> Option<String> {
    let first = points.first()?;
    let last = points.last()?;
    let start = first.start_s();
    let end = last.end_s();
    let total_power: f64 = points.iter().map(|point| 10f64.powf(point.cn0_db_hz / 10.0)).sum();
    let cn0 = 10.0 * (total_power / points.len() as f64).log10();
    let lost_s: f64 = fades(points).map(|(start_s, end_s)| end_s - start_s).sum();
    let lost = if lost_s > 0.0 { format!(", and lost for {lost_s:.1} s of that") } else { String::new() };
    Some(format!(
        "Followed from {start:.1} to {end:.1} s{lost}: {:.2} to {:.2} Hz, at {cn0:.1} dB-Hz",
        first.frequency_hz, last.frequency_hz
    ))
}

/// Writes the track's page. `band` is the spectrogram of the narrow band along the track.
pub fn write_page(
    out: &mut dyn Write,
    title: &str,
    facts: &[(&str, String)],
    points: &[TrackPoint],
    band: Option<&Stamp>,
) -> io::Result<()> {
    let mut page = Document::start(out, &[], title, facts);
    let Some(summary) = summary(points) else {
        page.paragraph("No signal was found there.");
        return page.finish(None);
    };
    page.heading(&summary);
    let middle_hz = points[points.len() / 2].frequency_hz.round();
    page.pictures(&[
        against_time("Doppler curve", WIDE, &format!("Hz from {middle_hz} Hz"), points, |point| {
            point.frequency_hz - middle_hz
        }),
        against_time("Drift rate", 1.5 * NARROW, "Hz/s", points, |point| point.drift_hz_per_s),
        against_time("Strength", 1.5 * NARROW, "C/N0, dB-Hz", points, |point| point.cn0_db_hz),
    ]);
    if fades(points).next().is_some()
        || band.is_some_and(|band| band.powers.iter().flatten().any(|power| power.is_nan()))
    {
        page.legend([("gap", "the signal was lost, or there are no data")].into_iter());
    }
    if let Some(band) = band {
        page.pictures(
            &[stamp::waterfall(band), stamp::mean_spectrum(band), stamp::power_on_track(band)].map(|plot| plot.svg()),
        );
    }
    page.finish(None)
}

/// Plots one value of each point against time, as SVG. Fades are shaded, and break the line.
fn against_time(
    title: &str,
    width: f64,
    label: &str,
    points: &[TrackPoint],
    value: impl Fn(&TrackPoint) -> f64,
) -> String {
    let x = Axis::around("time, s", points.iter().map(|point| point.time_s));
    let y = Axis::around(label, points.iter().map(&value));
    let mut plot = Plot::new(title, width, x, y);
    let mut vertices = Vec::from_iter(points.iter().map(|point| (point.time_s, value(point))));
    for (start_s, end_s) in fades(points) {
        plot.stripe("gap", start_s..end_s);
        vertices.push((start_s, f64::NAN));
    }
    vertices.sort_by(|(a_s, _), (b_s, _)| a_s.total_cmp(b_s));
    plot.broken_line(&vertices);
    plot.svg()
}
