//! A frequency shift that is known at some times, as a smooth curve with its phase.
//!
//! Between two points it is the cubic that has their values and slopes. Each of those slopes is that of the parabola
//! through both points and the next one beyond. Beyond each end it goes straight on for half of the nearest step, since a
//! point stands for the time around it. After that it is held.

use std::ops::Range;

/// No curve has more points than this.
const MOST_POINTS: usize = 1 << 22;

/// A point helps to shape a step only if it lies at least this share of the step away. A nearer one's error would be magnified.
const NEAREST_SHARE: f64 = 0.2;

/// No time or frequency lies further from 0 than this.
const LARGEST_VALUE: f64 = 1e14;

#[derive(Debug)]
pub struct ShiftCurve {
    /// The times in seconds and the shifts in hertz that it was made from.
    pub points: Vec<(f64, f64)>,
    /// These are in order of time. The first and the last also serve beyond their ends.
    pieces: Vec<CubicPiece>,
}

#[derive(Clone, Copy, Debug)]
struct CubicPiece {
    start_s: f64,
    /// The phase at the start, without its whole turns.
    start_turns: f64,
    /// The shift is the sum of these times the powers of the seconds since the start.
    coefficients: [f64; 4],
}

impl CubicPiece {
    fn hz_at(&self, time_s: f64) -> f64 {
        self.coefficients.iter().rev().fold(0.0, |sum, coefficient| sum * (time_s - self.start_s) + coefficient)
    }

    fn turns_at(&self, time_s: f64) -> f64 {
        let terms = self.coefficients.iter().zip([1.0, 2.0, 3.0, 4.0]).rev();
        self.start_turns
            + terms.fold(0.0, |sum, (coefficient, power)| (sum + coefficient / power) * (time_s - self.start_s))
    }
}

impl ShiftCurve {
    /// Fails with the reason if the points make no curve.
    pub fn through(points: Vec<(f64, f64)>) -> Result<Self, String> {
        if !(2..=MOST_POINTS).contains(&points.len()) {
            return Err(format!("a curve needs 2 to {MOST_POINTS} points, and this has {}", points.len()));
        }
        if let Some((time_s, hz)) =
            points.iter().find(|(time_s, hz)| !(time_s.abs() < LARGEST_VALUE && hz.abs() < LARGEST_VALUE))
        {
            return Err(format!("{hz:e} Hz at {time_s:e} s makes no sense"));
        }
        let steps_s = Vec::from_iter(points.windows(2).map(|pair| pair[1].0 - pair[0].0));
        if let Some(index) = steps_s.iter().position(|&step_s| step_s < 1e-9) {
            return Err(format!("its times must rise, but {} s follows {} s", points[index + 1].0, points[index].0));
        }
        let chord_of =
            |(start_s, start_hz): (f64, f64), (end_s, end_hz): (f64, f64)| (end_hz - start_hz) / (end_s - start_s);
        // The slopes at the start and at the end of one step.
        let slopes_of = |index: usize| {
            let [start, end] = [points[index], points[index + 1]];
            let (chord, step_s) = (chord_of(start, end), steps_s[index]);
            let earlier_count = points.partition_point(|&(time_s, _)| time_s <= start.0 - NEAREST_SHARE * step_s);
            let later_index = points.partition_point(|&(time_s, _)| time_s < end.0 + NEAREST_SHARE * step_s);
            let bend_with = |&other: &(f64, f64)| (chord_of(end, other) - chord) / (other.0 - start.0) * step_s;
            let earlier_bend = points[..earlier_count.min(index)].last().map(bend_with);
            let later_bend = points.get(later_index.max(index + 2)).map(bend_with);
            [chord - earlier_bend.or(later_bend).unwrap_or(0.0), chord + later_bend.or(earlier_bend).unwrap_or(0.0)]
        };

        let mut pieces: Vec<CubicPiece> = Vec::with_capacity(points.len() + 3);
        let mut push = |start_s: f64, coefficients| {
            let start_turns = pieces.last().map_or(0.0, |before| before.turns_at(start_s).fract());
            pieces.push(CubicPiece { start_s, start_turns, coefficients });
        };
        let (first_s, first_hz) = points[0];
        let ([first_slope, _], lead_s) = (slopes_of(0), steps_s[0] / 2.0);
        let held_hz = first_hz - first_slope * lead_s;
        push(first_s - lead_s, [held_hz, 0.0, 0.0, 0.0]);
        push(first_s - lead_s, [held_hz, first_slope, 0.0, 0.0]);
        for (index, (&(start_s, hz), &step_s)) in points.iter().zip(&steps_s).enumerate() {
            let chord = chord_of(points[index], points[index + 1]);
            let [slope, end_slope] = slopes_of(index);
            let quadratic = (3.0 * chord - 2.0 * slope - end_slope) / step_s;
            push(start_s, [hz, slope, quadratic, (slope + end_slope - 2.0 * chord) / (step_s * step_s)]);
        }
        let last_step = steps_s.len() - 1;
        let (last_s, last_hz) = points[last_step + 1];
        let ([_, last_slope], tail_s) = (slopes_of(last_step), steps_s[last_step] / 2.0);
        push(last_s, [last_hz, last_slope, 0.0, 0.0]);
        push(last_s + tail_s, [last_hz + last_slope * tail_s, 0.0, 0.0, 0.0]);
        Ok(Self { points, pieces })
    }

    /// The time from its first point to its last.
    pub fn seconds(&self) -> Range<f64> {
        self.points[0].0..self.points[self.points.len() - 1].0
    }

    fn piece_at(&self, time_s: f64) -> &CubicPiece {
        &self.pieces[self.pieces.partition_point(|piece| piece.start_s <= time_s).saturating_sub(1)]
    }

    pub fn hz_at(&self, time_s: f64) -> f64 {
        self.piece_at(time_s).hz_at(time_s)
    }

    /// The integral of the shift up to a time, give or take whole turns.
    pub fn turns_at(&self, time_s: f64) -> f64 {
        self.piece_at(time_s).turns_at(time_s)
    }

    /// Its lowest and highest shifts at its points within some time, and at the ends of that.
    pub fn hull(&self, seconds: &Range<f64>) -> Range<f64> {
        let [first, end] =
            [seconds.start, seconds.end].map(|edge_s| self.points.partition_point(|&(time_s, _)| time_s < edge_s));
        let at_points = self.points[first..end.max(first)].iter().map(|&(_, hz)| hz);
        let shifts = at_points.chain([seconds.start, seconds.end].map(|time_s| self.hz_at(time_s)));
        shifts.fold(f64::INFINITY..f64::NEG_INFINITY, |hull, hz| hull.start.min(hz)..hull.end.max(hz))
    }
}
