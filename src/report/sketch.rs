//! The pictures of a tone, from the sketch that was made when it was measured.

use super::Hit;
use super::figures::curve;
use super::plot::{Axis, NARROW, Plot};
use crate::science::tones::{Sketch, Track};
use crate::science::{greatest, mean};

/// SVG pictures; none for a hit without a sketch.
pub fn draw(hit: &Hit) -> Vec<String> {
    let (Some(sketch), Some(track)) = (&hit.footprint.sketch, &hit.footprint.track) else { return Vec::new() };
    let rows: Vec<Vec<f64>> = sketch.powers.iter().map(|row| row.iter().copied().map(f64::from).collect()).collect();
    let columns = rows.first().map_or(0, Vec::len);
    let profile: Vec<f64> =
        (0..columns).map(|column| mean(&Vec::from_iter(rows.iter().map(|row| row[column])))).collect();
    let first = -((columns / 2) as f64) * sketch.step;
    let line = curve("Mean spectrum along the track", NARROW, "Hz from the track", first, sketch.step, &profile);
    [course(hit, track), waterfall(sketch, rows, first), line].iter().map(Plot::svg).collect()
}

fn course(hit: &Hit, track: &Track) -> Plot {
    let points = || track.0.iter().map(|&(time, hz)| (hz - hit.frequency_hz, time));
    let x =
        Axis::around(format!("Hz from {:.2} Hz", hit.frequency_hz), points().map(|point| point.0).chain([-1.0, 1.0]));
    let mut plot = Plot::new(
        "The track, while the tone was present",
        NARROW,
        x,
        Axis::around("time, s", points().map(|point| point.1)),
    );
    plot.line("data", points());
    plot
}

fn waterfall(sketch: &Sketch, mut rows: Vec<Vec<f64>>, first: f64) -> Plot {
    let brightest = greatest(&rows.concat());
    // Linear for a faint tone, and logarithmic for a strong one.
    let shade = |power: f64| ((power - 0.5).max(0.0) / 8.0).ln_1p();
    rows.iter_mut().flatten().for_each(|power| *power = shade(*power) / shade(brightest.max(1.0)));
    let (edge, title) = (sketch.step / 2.0 - first, format!("Along the track (brightest: {brightest:.1} × noise)"));
    let (x, y) =
        (Axis::new("Hz from the track", -edge..edge), Axis::new("time, s", sketch.seconds.0..sketch.seconds.1));
    let mut plot = Plot::new(title, NARROW, x, y);
    plot.image(&rows);
    plot
}
