//! A signal's frequency against time, as straight pieces.
//!
//! A track has no units of its own. The tone detector counts samples and turns a sample, and hits count seconds and
//! hertz.

use std::ops::Range;

/// Two or more points of (time, frequency), in order of time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Track(pub Vec<(f64, f64)>);

impl Track {
    /// A track with points at most `step` apart.
    pub fn sampled(times: &Range<f64>, step: f64, frequency_at: impl Fn(f64) -> f64) -> Self {
        let steps = ((times.end - times.start) / step).ceil().max(1.0) as usize;
        let time_of = |index: usize| times.start + (times.end - times.start) * index as f64 / steps as f64;
        Self((0..=steps).map(time_of).map(|time| (time, frequency_at(time))).collect())
    }

    /// The frequency at a time, and its slope. Beyond either end the track goes straight on.
    #[inline]
    pub fn at(&self, time: f64) -> (f64, f64) {
        let points = &self.0;
        let next = 1 + points[1..points.len() - 1].partition_point(|&(point_time, _)| point_time <= time);
        let (start_time, start_frequency) = points[next - 1];
        let (end_time, end_frequency) = points[next];
        let slope = (end_frequency - start_frequency) / (end_time - start_time);
        (start_frequency + slope * (time - start_time), slope)
    }

    #[inline]
    pub fn frequency_at(&self, time: f64) -> f64 {
        let (frequency, _drift) = self.at(time);
        frequency
    }

    pub fn drift_at(&self, time: f64) -> f64 {
        let (_frequency, drift) = self.at(time);
        drift
    }

    pub fn is_straight(&self) -> bool {
        self.0.len() == 2
    }

    /// The greatest drift rate anywhere on it, whatever its sign.
    pub fn steepest_drift(&self) -> f64 {
        self.0.iter().map(|&(time, _)| self.drift_at(time).abs()).fold(0.0, f64::max)
    }

    /// Its first and last times.
    pub fn span(&self) -> (f64, f64) {
        let (first_time, _) = self.0[0];
        let (last_time, _) = self.0[self.0.len() - 1];
        (first_time, last_time)
    }

    /// Its lowest and highest frequencies within a range of times.
    pub fn hull(&self, times: &Range<f64>) -> Range<f64> {
        let at_corners = self.0.iter().filter(|(time, _)| times.contains(time)).map(|&(_, frequency)| frequency);
        let at_ends = [times.start, times.end].map(|time| self.frequency_at(time));
        let mut hull = f64::INFINITY..f64::NEG_INFINITY;
        for frequency in at_corners.chain(at_ends) {
            hull = hull.start.min(frequency)..hull.end.max(frequency);
        }
        hull
    }

    /// The frequency, unless the time lies more than `slack` beyond an end.
    pub fn near(&self, time: f64, slack: f64) -> Option<f64> {
        let (start, end) = self.span();
        (start - slack..=end + slack).contains(&time).then(|| self.frequency_at(time))
    }

    /// The track with each (time, frequency) converted, as to other units.
    pub fn map(&self, convert: impl Fn(f64, f64) -> (f64, f64)) -> Self {
        Self(self.0.iter().map(|&(time, frequency)| convert(time, frequency)).collect())
    }
}
