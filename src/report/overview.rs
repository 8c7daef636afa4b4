//! Draws the pictures of a recording's whole band: its mean spectrum, its waterfall, and where the hits lie.

use std::ops::{Range, RangeInclusive};

use super::plot::{Axis, Plot, WIDE};
use super::shades::Scale;
use super::summary::summary;
use crate::model::Hit;

/// The most hits that get a dot in a plot.
pub(super) const MOST_DOTS: usize = 10_000;
/// The most dots that get a tooltip. A plot with more hits than this also gets smaller dots.
const MOST_TOOLTIPS: usize = 500;

/// The height of a waterfall that shows when each tone was there.
const TALL: f64 = 640.0;

/// A coarse spectrogram of a recording, or of the part of it that was searched.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Overview {
    /// Mean powers over their median, in rows of time and columns of frequency. NaN marks where nothing was recorded.
    pub powers: Vec<Vec<f32>>,
    pub hz: Range<f64>,
    pub seconds: Range<f64>,
    /// The parts whose results are missing, each as its start and end in seconds, and its edges in hertz.
    pub unsearched: Vec<([f64; 2], [f64; 2])>,
}

/// A hit that gets a dot. With an id, the dot links to its pictures.
pub struct PlottedHit<'a> {
    pub hit: &'a Hit,
    pub id: Option<String>,
}

/// Makes an axis in Hz or in MHz, whichever suits. Also returns the number of hertz in its unit.
pub(super) fn frequency_axis(hz: Range<f64>) -> (Axis, f64) {
    let (unit, unit_hz) = if hz.start.abs().max(hz.end.abs()) >= 1e6 { ("MHz", 1e6) } else { ("Hz", 1.0) };
    (Axis::new(format!("frequency, {unit}"), hz.start / unit_hz..hz.end / unit_hz), unit_hz)
}

impl Overview {
    fn mean_spectrum(&self) -> Plot {
        let (axis, unit_hz) = frequency_axis(self.hz.clone());
        let columns = self.powers.first().map_or(0, Vec::len);
        let point = |column: usize| {
            let powers = self.powers.iter().map(|row| f64::from(row[column])).filter(|power| !power.is_nan());
            let mean = powers.clone().sum::<f64>() / powers.count() as f64;
            let hz = self.hz.start + (self.hz.end - self.hz.start) * (column as f64 + 0.5) / columns as f64;
            (hz / unit_hz, 10.0 * mean.clamp(1e-6, 1e30).log10())
        };
        let points = Vec::from_iter((0..columns).map(point));
        let levels_db = points.iter().map(|&(_, db)| db).filter(|db| !db.is_nan()).chain([-1.0, 1.0]);
        let y = Axis::around("dB over the median", levels_db);
        let mut plot = Plot::new("Mean spectrum", WIDE, axis, y).of_height(200.0).with_room_for_a_bar();
        plot.broken_line(&points);
        plot
    }

    /// Draws the mean spectrum and the waterfall as SVG, with the hits and the masked frequencies marked. The tones of
    /// `traced` get a line along their tracks.
    pub fn draw(&self, hits: &[PlottedHit], traced: &[Hit], masks: &[RangeInclusive<f64>]) -> Vec<String> {
        let (axis, unit_hz) = frequency_axis(self.hz.clone());
        let mut spectrum = self.mean_spectrum();
        let mut waterfall = Plot::new("Waterfall", WIDE, axis, Axis::time_downwards(self.seconds.clone()));
        if !traced.is_empty() {
            waterfall = waterfall.of_height(TALL);
        }
        let mut waterfall = waterfall.waterfall(&self.powers, &Scale::of(&self.powers), "× median");
        for track in traced.iter().filter_map(|hit| hit.footprint.track.as_ref()).take(MOST_DOTS) {
            let (start_s, end_s) = track.span();
            let times_s = [start_s, (start_s + end_s) / 2.0, end_s];
            waterfall.line("over", times_s.map(|time_s| (track.frequency_at(time_s) / unit_hz, time_s)));
        }
        for plot in [&mut spectrum, &mut waterfall] {
            masks.iter().for_each(|mask| plot.stripe("mask", mask.start() / unit_hz..mask.end() / unit_hz));
        }
        for &([start_s, end_s], [low_hz, high_hz]) in &self.unsearched {
            waterfall.patch("missing", low_hz / unit_hz..high_hz / unit_hz, start_s..end_s);
        }
        mark_hits(&mut waterfall, hits, " over", |hit| (hit.frequency_hz / unit_hz, hit.time_s));
        vec![spectrum.svg(), waterfall.svg()]
    }
}

/// Plots the hits' drift rates against their frequencies, as SVG.
pub fn drifts(hits: &[PlottedHit]) -> String {
    let around = Axis::around(
        "",
        hits.iter().flat_map(|PlottedHit { hit, .. }| [-1.0, 1.0].map(|side| hit.frequency_hz + side)),
    );
    let (x, unit_hz) = frequency_axis(around.range);
    let y = Axis::around("drift, Hz/s", hits.iter().map(|plotted| plotted.hit.drift_hz_per_s).chain([0.0]));
    let mut plot = Plot::new("Larger dots are stronger", WIDE, x, y);
    mark_hits(&mut plot, hits, "", |hit| (hit.frequency_hz / unit_hz, hit.drift_hz_per_s));
    plot.svg()
}

/// Draws a dot for each hit. The first hits are drawn last, so that they lie on top.
fn mark_hits(plot: &mut Plot, hits: &[PlottedHit], extra_class: &str, position: impl Fn(&Hit) -> (f64, f64)) {
    let crowding = if hits.len() > MOST_TOOLTIPS { 0.5 } else { 1.0 };
    for (index, PlottedHit { hit, id }) in hits.iter().enumerate().rev() {
        let radius = crowding * (3.0 + hit.power.max(1.0).log10().min(6.0) * 1.5);
        let tooltip = if index < MOST_TOOLTIPS { summary(hit) } else { String::new() };
        plot.linked_dot(&[hit.kind.name(), extra_class].concat(), position(hit), radius, &tooltip, id.as_deref());
    }
}
