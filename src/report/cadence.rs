//! Lays out the HTML report of a cadence, which is a sequence of scans ON and OFF a target.
//!
//! It has a table each of the events, the unsure signals and the rejected ones. The first signals of each table are also pictured,
//! with the waterfalls of all scans stacked in order of time.

use std::io::{self, Write};

use super::document::{Document, TableRow};
use super::page::HEADINGS;
use super::plot::{Axis, Plot, WIDE};
use super::shades::Scale;
use super::summary::summary;
use super::{Verdict, stamp};
use crate::science::tones::{Stamp, Track};

/// The size of one scan's waterfall. An empty row separates it from the next.
const ROWS: usize = 32;
const COLUMNS: usize = 161;

/// In a table, the columns that decide the verdict are moved forward to follow this many of the hit's.
const LEADING_COLUMNS: usize = 4;

/// The stamps of one signal in every scan. Times count from the first scan's start.
pub struct Stack {
    /// Its track in each scan.
    pub tracks: Vec<Track>,
    /// The frequency on which the stamps of `in_the_sky` are centred.
    pub middle_hz: f64,
    /// For each scan, a stamp at a fixed sky frequency, in which the signal's drift shows.
    pub in_the_sky: Vec<Option<Stamp>>,
    /// For each scan, a stamp that follows the track, in which the signal is a vertical line.
    pub along_track: Vec<Option<Stamp>>,
}

/// The part of the report that has one outcome.
pub struct VerdictList<'a> {
    pub verdicts: &'a [Verdict],
    /// The pictures of the first verdicts.
    pub stacks: &'a [Stack],
}

/// Writes the page. `labels` name the scans in a word or two, and `lists` are in the order of the outcomes.
pub fn write(
    out: &mut dyn Write,
    facts: &[(String, String)],
    labels: &[String],
    lists: [VerdictList; 3],
) -> io::Result<()> {
    let mut page = Document::new(&format!("Cadence of {} scans", labels.len()), facts);
    for (name, VerdictList { verdicts, stacks }) in ["Events", "Unsure", "Rejected"].into_iter().zip(lists) {
        page.heading(&format!("{name}: {}", verdicts.len()));
        let Some(first) = verdicts.first() else { continue };
        let sigmas = labels.iter().map(|label| format!("sigma, {label}"));
        let mut headings = Vec::from_iter(HEADINGS.map(String::from).into_iter().chain(sigmas));
        headings.extend(first.rejection.as_ref().map(|_| "reason".into()));
        headings[LEADING_COLUMNS..].rotate_left(HEADINGS.len() - LEADING_COLUMNS);
        let row = |(index, verdict): (usize, &Verdict)| {
            let mut fields = Vec::from_iter(verdict.fields());
            fields[LEADING_COLUMNS..].rotate_left(HEADINGS.len() - LEADING_COLUMNS);
            TableRow { number: index + 1, link: (index < stacks.len()).then(|| format!("#{name}{index}")), fields }
        };
        page.table(&headings, verdicts.iter().enumerate().map(row));
        for (index, (verdict, stack)) in verdicts.iter().zip(stacks).enumerate() {
            let reason = verdict.rejection.as_ref().map(|rejection| format!("; {rejection}")).unwrap_or_default();
            let heading = format!("{}. {}{reason}", index + 1, summary(&verdict.hit));
            page.section(&format!("{name}{index}"), &heading, &stack.draw(labels));
        }
    }
    page.write(out)
}

impl Stack {
    fn draw(&self, labels: &[String]) -> Vec<String> {
        let sky_label = format!("Hz from {:.1} Hz", self.middle_hz);
        let mut sky = stacked_waterfalls("In the sky", &sky_label, &self.in_the_sky, labels);
        let sky_half_width_hz = common_half_width_hz(&self.in_the_sky);
        for (scan, stamp) in self.in_the_sky.iter().enumerate() {
            let Some(Stamp { seconds: (start_s, end_s), .. }) = stamp else { continue };
            let point = |fraction: f64| {
                let (track_hz, _) = self.tracks[scan].at(start_s + fraction * (end_s - start_s));
                let offset_hz = (track_hz - self.middle_hz).clamp(-sky_half_width_hz, sky_half_width_hz);
                (offset_hz, height_of(scan, fraction, labels.len()))
            };
            sky.line("track", (0..=8).map(|step| point(f64::from(step) / 8.0)));
        }
        let mut along = stacked_waterfalls("Along the track", "Hz from the track", &self.along_track, labels);
        // A line on each side marks the track without covering the signal.
        for hz in [-0.2, 0.2].map(|side| side * common_half_width_hz(&self.along_track)) {
            along.line("track", [(hz, 0.0), (hz, labels.len() as f64)]);
        }
        vec![sky.svg(), along.svg()]
    }
}

/// The y coordinate of the moment at some fraction of a scan. Each scan takes one unit, and time runs downwards.
fn height_of(scan: usize, fraction: f64, scans: usize) -> f64 {
    (scans - scan) as f64 - fraction * ROWS as f64 / (ROWS + 1) as f64
}

/// The half-width of the band that all the stamps cover.
fn common_half_width_hz(stamps: &[Option<Stamp>]) -> f64 {
    stamps.iter().flatten().map(stamp::half_width_hz).reduce(f64::min).unwrap_or(1.0)
}

/// The power in a stamp that is nearest to one pixel of its scan's waterfall. The separating row has none.
fn power_at(stamp: &Stamp, row: usize, column: usize, half_width_hz: f64) -> Option<f32> {
    let powers = stamp.powers.get(row * stamp.powers.len() / ROWS)?;
    let offset_hz = ((2 * column + 1) as f64 / COLUMNS as f64 - 1.0) * half_width_hz;
    powers.get(((offset_hz + stamp::half_width_hz(stamp)) / stamp.step) as usize).copied()
}

/// Plots the scans' stamps one above another, all on one colour scale.
fn stacked_waterfalls(title: &str, x_label: &str, stamps: &[Option<Stamp>], labels: &[String]) -> Plot {
    let half_width_hz = common_half_width_hz(stamps);
    let mut rows: Vec<Vec<f32>> = Vec::new();
    for stamp in stamps {
        for row in 0..=ROWS {
            let power = |column| power_at(stamp.as_ref()?, row, column, half_width_hz);
            rows.push((0..COLUMNS).map(|column| power(column).unwrap_or(f32::NAN)).collect());
        }
    }
    rows.reverse();
    let ticks = labels.iter().enumerate().map(|(scan, label)| (height_of(scan, 0.5, labels.len()), label.clone()));
    let x = Axis::new(x_label, -half_width_hz..half_width_hz);
    let y = Axis::new("", 0.0..labels.len() as f64).named(ticks.collect());
    let plot = Plot::new(title, WIDE / 2.0, x, y).of_height(70.0 + 66.0 * labels.len() as f64);
    plot.waterfall(&rows, &Scale::of(&rows), "× noise")
}
