//! Draws a signal's *stack*: its waterfalls in all scans of a cadence, one below another in order of time.

use super::plot::{Axis, Plot, WIDE, round_step};
use super::shades::Scale;
use super::stamp;
use crate::format::number::general;
use crate::science::tones::{Stamp, Track};

/// The rows of one scan's waterfall. An empty row separates it from the next.
pub const ROWS_PER_SCAN: usize = 16;

/// A stack of up to this many scans gives each more room.
const FEW_SCANS: usize = 8;

/// The lines that mark a track lie this share of the half-width to each side of it, so that they do not cover the signal.
const GUIDE_OFFSET: f64 = 0.2;

/// The stamps of one signal in every scan. Times count from the first scan's start.
pub struct Stack {
    /// Its track in each scan.
    pub tracks: Vec<Track>,
    /// The frequency on which each stamp of `in_the_sky` is centred.
    pub middles_hz: Vec<f64>,
    /// For each scan, a stamp at a fixed sky frequency, in which the signal's drift shows.
    pub in_the_sky: Vec<Option<Stamp>>,
    /// For each scan, a stamp that follows the track, in which the signal is a vertical line.
    pub along_track: Vec<Option<Stamp>>,
}

impl Stack {
    /// Returns two pictures as SVG. `labels` name the scans in a word or two.
    pub fn draw(&self, labels: &[String]) -> Vec<String> {
        let has_one_middle = self.middles_hz.iter().all(|&hz| hz == self.middles_hz[0]);
        let sky_label = match has_one_middle {
            true => format!("Hz from {:.1} Hz", self.middles_hz[0]),
            false => "Hz from the track's middle in each scan".into(),
        };
        let mut sky = self.stacked_waterfalls("In the sky", &sky_label, &self.in_the_sky);
        let mut along = self.stacked_waterfalls(
            "Along the track",
            "Hz from the track, which lies between the dashes",
            &self.along_track,
        );
        let [sky_edge_hz, along_edge_hz] =
            [&self.in_the_sky, &self.along_track].map(|stamps| common_half_width_hz(stamps));
        for side in [-GUIDE_OFFSET, GUIDE_OFFSET] {
            along.line("track", [0, labels.len()].map(|scan| (side * along_edge_hz, scan as f64)));
            for (scan, track) in self.tracks.iter().enumerate() {
                let point = |step: u8| {
                    let fraction = f64::from(step) / 4.0;
                    let offset_hz =
                        track.frequency_at(self.time_s(scan, fraction)) - self.middles_hz[scan] + side * sky_edge_hz;
                    (offset_hz.clamp(-sky_edge_hz, sky_edge_hz), depth_of(scan, fraction))
                };
                sky.line("track", (0..=4).map(point));
            }
        }
        for plot in [&mut sky, &mut along] {
            labels.iter().enumerate().for_each(|(scan, label)| plot.label_inside(depth_of(scan, 0.0), label));
        }
        vec![sky.svg(), along.svg()]
    }

    /// The time at some fraction of a scan.
    fn time_s(&self, scan: usize, fraction: f64) -> f64 {
        let (start_s, end_s) = self.along_track[scan].as_ref().map_or(self.tracks[scan].span(), |stamp| stamp.seconds);
        start_s + fraction * (end_s - start_s)
    }

    /// The axis leaves out the time between the scans, so each scan has its own ticks.
    fn time_axis(&self) -> Axis {
        let scans = self.tracks.len();
        let ticks_in = |scan: usize| {
            let [start_s, end_s] = [0.0, 1.0].map(|fraction| self.time_s(scan, fraction));
            let step_s = round_step((end_s - start_s) / if scans <= FEW_SCANS { 4.0 } else { 2.0 });
            let times_s = (0..4).map(move |steps| ((start_s / step_s - 1e-3).ceil() + f64::from(steps)) * step_s + 0.0);
            let places = times_s.map(move |time_s| ((time_s - start_s) / (end_s - start_s), time_s));
            // A tick at a scan's very end could run into the next scan's first.
            places
                .filter(|&(fraction, _)| fraction < 0.8)
                .map(move |(fraction, time_s)| (depth_of(scan, fraction), general(time_s, 7)))
        };
        Axis::time_downwards(0.0..scans as f64).named((0..scans).flat_map(ticks_in).collect())
    }

    /// Plots the scans' stamps on one colour scale.
    fn stacked_waterfalls(&self, title: &str, x_label: &str, stamps: &[Option<Stamp>]) -> Plot {
        let half_width_hz = common_half_width_hz(stamps);
        let columns = stamps.iter().flatten().map(stamp::columns).max().unwrap_or(1);
        let mut rows: Vec<Vec<f32>> = Vec::new();
        for stamp in stamps {
            for row in 0..=ROWS_PER_SCAN {
                let offset_hz = |column: usize| ((2 * column + 1) as f64 / columns as f64 - 1.0) * half_width_hz;
                let power = |column| power_at(stamp.as_ref()?, row, offset_hz(column));
                rows.push((0..columns).map(|column| power(column).unwrap_or(f32::NAN)).collect());
            }
        }
        let x = Axis::new(x_label, -half_width_hz..half_width_hz);
        let scan_height = if stamps.len() <= FEW_SCANS { 68.0 } else { 34.0 };
        let plot =
            Plot::new(title, WIDE / 2.0, x, self.time_axis()).of_height(70.0 + scan_height * stamps.len() as f64);
        plot.waterfall(&rows, &Scale::of(&rows), "× noise")
    }
}

/// The y coordinate of the moment at some fraction of a scan. Each scan takes one unit, with its separating row.
fn depth_of(scan: usize, fraction: f64) -> f64 {
    scan as f64 + fraction * ROWS_PER_SCAN as f64 / (ROWS_PER_SCAN + 1) as f64
}

/// The half-width of the band that all the stamps cover.
fn common_half_width_hz(stamps: &[Option<Stamp>]) -> f64 {
    stamps.iter().flatten().map(stamp::half_width_hz).reduce(f64::min).unwrap_or(1.0)
}

/// The power in a stamp that is nearest to one pixel of its scan's waterfall. The separating row has none.
fn power_at(stamp: &Stamp, row: usize, offset_hz: f64) -> Option<f32> {
    let powers = stamp.powers.get(row * stamp.powers.len() / ROWS_PER_SCAN)?;
    powers.get(((offset_hz + stamp::half_width_hz(stamp)) / stamp.step) as usize).copied()
}
