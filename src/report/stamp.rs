//! Draws a tone from its stamp, which is a small spectrogram of the narrow band along the tone's track.
//!
//! The drift is already taken out of a stamp, so a tone that follows its track is a vertical line in the middle.

use super::figures::power_curve;
use super::plot::{Axis, NARROW, Plot};
use super::shades::Scale;
use crate::model::Hit;
use crate::science::tones::{Stamp, Track};

/// Draws a hit's stamp as SVG pictures. A track that bends gets a picture too.
pub fn draw(hit: &Hit, stamp: &Stamp, track: &Track) -> Vec<String> {
    let is_bent = hit.wander_hz.is_some_and(|wander_hz| f64::from(wander_hz) > hit.bin_width_hz);
    let bent_track = is_bent.then(|| track_shape(hit, track));
    let plots = [waterfall(stamp), power_on_track(stamp), mean_spectrum(stamp)];
    plots.iter().chain(&bent_track).map(Plot::svg).collect()
}

fn track_shape(hit: &Hit, track: &Track) -> Plot {
    let offsets_hz = track.0.iter().map(|&(_, hz)| hz - hit.frequency_hz);
    let times_s = track.0.iter().map(|&(time_s, _)| time_s);
    let x = Axis::around(format!("Hz from {:.2} Hz", hit.frequency_hz), offsets_hz.clone().chain([-1.0, 1.0]));
    let mut plot = Plot::new("The track", NARROW, x, Axis::time_downwards(Axis::around("", times_s.clone()).range));
    plot.line("data", offsets_hz.zip(times_s));
    plot
}

pub(super) fn columns(stamp: &Stamp) -> usize {
    stamp.powers.first().map_or(0, Vec::len)
}

/// The distance from the track to the stamp's edge.
pub(super) fn half_width_hz(stamp: &Stamp) -> f64 {
    ((columns(stamp) / 2) as f64 + 0.5) * stamp.step
}

pub(super) fn waterfall(stamp: &Stamp) -> Plot {
    let x = Axis::new("Hz from the track", -half_width_hz(stamp)..half_width_hz(stamp));
    let (start_s, end_s) = stamp.seconds;
    let y = Axis::time_downwards(start_s..end_s);
    Plot::new("Along the track", NARROW, x, y).waterfall(&stamp.powers, &Scale::of(&stamp.powers), "× noise")
}

/// Plots the stamp's middle column against time, with a dashed line at the noise level.
pub(super) fn power_on_track(stamp: &Stamp) -> Plot {
    let (start_s, end_s) = stamp.seconds;
    let point = |(index, row): (usize, &Vec<f32>)| {
        let time_s = start_s + (end_s - start_s) * (index as f64 + 0.5) / stamp.powers.len() as f64;
        let power = row.get(row.len() / 2).copied().unwrap_or(f32::NAN);
        (time_s, f64::from(power))
    };
    let points = Vec::from_iter(stamp.powers.iter().enumerate().map(point));
    let peak = points.iter().map(|&(_, power)| power).fold(1.0, f64::max);
    let y = Axis::new("power / noise mean", 0.0..1.1 * peak);
    let mut plot = Plot::new("Power on the track", NARROW, Axis::new("time, s", start_s..end_s), y);
    plot.line("track", [(start_s, 1.0), (end_s, 1.0)]);
    plot.broken_line(&points);
    plot
}

/// Plots the mean of each column, leaving out the gaps.
pub(super) fn mean_spectrum(stamp: &Stamp) -> Plot {
    let mean = |column: usize| {
        let powers = stamp.powers.iter().map(|row| f64::from(row[column])).filter(|power| !power.is_nan());
        powers.clone().sum::<f64>() / powers.count().max(1) as f64
    };
    let means = Vec::from_iter((0..columns(stamp)).map(mean));
    let first_hz = stamp.step / 2.0 - half_width_hz(stamp);
    power_curve("Mean spectrum along the track", NARROW, "Hz from the track", first_hz, stamp.step, &means)
}
