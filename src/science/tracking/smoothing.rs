//! Fits parabolas to measured points of (time, frequency), to smooth a track and to say how it bends.

use crate::science::tones::Track;

/// A whole track is fitted at this many even times.
const FITTED_TIMES: usize = 256;

/// A least-squares fit.
#[derive(Clone, Copy, Debug)]
pub struct Parabola {
    /// The weighted mean of the points' times.
    pub time: f64,
    /// The best straight line's frequency at that time, and its slope.
    pub line_frequency: f64,
    pub line_drift: f64,
    /// The second derivative of the frequency.
    pub curvature: f64,
    /// The root mean square of the points' distances from the straight line.
    pub wander: f64,
    /// The variance of the times, and their third moment over that. With these the parabola's bend adds nothing to the line.
    time_variance: f64,
    time_skew: f64,
}

impl Parabola {
    /// Takes (time, frequency, weight). Points that are too few to show a slope or a bend are given none.
    pub fn through(points: impl Iterator<Item = (f64, f64, f64)> + Clone) -> Self {
        let total_weight: f64 = points.clone().map(|(_, _, weight)| weight).sum();
        let mean_of = |term: &dyn Fn(f64, f64) -> f64| {
            points.clone().map(|(time, frequency, weight)| weight * term(time, frequency)).sum::<f64>() / total_weight
        };
        let ratio = |above: f64, below: f64, least: f64| if below > least { above / below } else { 0.0 };

        let middle = mean_of(&|time, _| time);
        let line_frequency = mean_of(&|_, frequency| frequency);
        let time_variance = mean_of(&|time, _| (time - middle).powi(2));
        let time_skew = ratio(mean_of(&|time, _| (time - middle).powi(3)), time_variance, 0.0);
        let line_drift =
            ratio(mean_of(&|time, frequency| (time - middle) * (frequency - line_frequency)), time_variance, 0.0);

        let off_line = |time: f64, frequency: f64| frequency - line_frequency - line_drift * (time - middle);
        let bend = |time: f64| (time - middle) * (time - middle - time_skew) - time_variance;
        let along_bend = mean_of(&|time, frequency| bend(time) * off_line(time, frequency));
        let curvature = 2.0 * ratio(along_bend, mean_of(&|time, _| bend(time).powi(2)), 1e-6 * time_variance.powi(2));
        let wander = mean_of(&|time, frequency| off_line(time, frequency).powi(2)).sqrt();
        Self { time: middle, line_frequency, line_drift, curvature, wander, time_variance, time_skew }
    }

    /// The fit to a track between two times.
    pub fn of_track(track: &Track, (start, end): (f64, f64)) -> Self {
        let times = (0..FITTED_TIMES).map(|step| start + (end - start) * (step as f64 + 0.5) / FITTED_TIMES as f64);
        let points = Vec::from_iter(times.map(|time| (time, track.frequency_at(time), 1.0)));
        Self::through(points.iter().copied())
    }

    pub fn line_at(&self, time: f64) -> f64 {
        self.line_frequency + self.line_drift * (time - self.time)
    }

    pub fn at(&self, time: f64) -> f64 {
        let since = time - self.time;
        self.line_at(time) + self.curvature / 2.0 * (since * (since - self.time_skew) - self.time_variance)
    }

    pub fn drift_at(&self, time: f64) -> f64 {
        self.line_drift + self.curvature * (time - self.time - self.time_skew / 2.0)
    }
}

/// The parabola through the points within `half_width` of a time, of which the nearest count most. At either end of
/// the points it takes more from the other side. The points are in order of time, and there must be some.
pub fn smoothed_at(points: &[(f64, f64)], time: f64, half_width: f64) -> Parabola {
    let (first_time, _) = points[0];
    let (last_time, _) = points[points.len() - 1];
    let time = time.clamp(first_time, last_time);
    let to_nearer_end = (time - first_time).min(last_time - time);
    let half_width = half_width.max(2.0 * half_width - to_nearer_end);
    let start = points.partition_point(|&(point_time, _)| point_time <= time - half_width);
    let end = points.partition_point(|&(point_time, _)| point_time < time + half_width);
    // Across a gap in the points, the two beside it still count.
    let near = &points[start.saturating_sub(1)..points.len().min(end + 1)];
    let weight_at = |point_time: f64| (1.0 - ((point_time - time) / half_width).powi(2)).max(1e-6);
    Parabola::through(near.iter().map(|&(point_time, frequency)| (point_time, frequency, weight_at(point_time))))
}

/// A track through some points, without those that lie within `tolerance` of the chords between the rest.
pub fn thinned(points: &[(f64, f64)], tolerance: f64) -> Track {
    /// This bounds the work on a straight track.
    const LONGEST_CHORD: usize = 64;
    let mut kept = vec![points[0]];
    let mut start = 0;
    for end in 2..points.len() {
        let chord = Track(vec![points[start], points[end]]);
        let is_off = |&(time, frequency): &(f64, f64)| (chord.frequency_at(time) - frequency).abs() > tolerance;
        if end - start > LONGEST_CHORD || points[start + 1..end].iter().any(is_off) {
            start = end - 1;
            kept.push(points[start]);
        }
    }
    kept.push(points[points.len() - 1]);
    Track(kept)
}
