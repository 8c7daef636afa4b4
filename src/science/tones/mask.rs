//! What a tone that has been found covers, so that the rest can be scored without it.

use std::f64::consts::PI;
use std::ops::Range;

/// A leak is harmless once it is this share of what a tone needs in each cell.
const HARMLESS: f64 = 0.15;

/// Frequency against time, as straight pieces between two or more points in order of time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Track(pub Vec<(f64, f64)>);

impl Track {
    /// The frequency at a time, and its slope. Beyond either end the track goes straight on.
    pub fn at(&self, time: f64) -> (f64, f64) {
        let piece = self.0.partition_point(|point| point.0 <= time).clamp(1, self.0.len() - 1);
        let (from, to) = (self.0[piece - 1], self.0[piece]);
        let slope = (to.1 - from.1) / (to.0 - from.0);
        (from.1 + slope * (time - from.0), slope)
    }

    /// Its first and last times.
    pub fn span(&self) -> (f64, f64) {
        (self.0[0].0, self.0[self.0.len() - 1].0)
    }

    /// Its lowest and highest frequencies within some time.
    pub fn hull(&self, seconds: &Range<f64>) -> Range<f64> {
        let inside = self.0.iter().filter(|point| seconds.contains(&point.0)).map(|point| point.1);
        let all = inside.chain([seconds.start, seconds.end].map(|time| self.at(time).0));
        all.fold(f64::INFINITY..f64::NEG_INFINITY, |hull, own| hull.start.min(own)..hull.end.max(own))
    }

    /// The frequency, unless the time lies more than `slack` beyond an end.
    pub fn near(&self, time: f64, slack: f64) -> Option<f64> {
        let (start, end) = self.span();
        (start - slack..=end + slack).contains(&time).then(|| self.at(time).0)
    }

    pub fn map(&self, point: impl Fn(f64, f64) -> (f64, f64)) -> Self {
        Self(self.0.iter().map(|&(time, frequency)| point(time, frequency)).collect())
    }
}

/// In samples, and turns a sample.
#[derive(Clone, Debug)]
pub struct Mask {
    pub track: Track,
    /// The tone's power, over the noise of a sample.
    pub power: f64,
    /// Of its line, at half height.
    pub width: f64,
    /// How far to each side of the track it is too strong to tell.
    pub core: f64,
}

impl Mask {
    /// How far the tone lifts spectra of some length by more than a harmless share of `needed`.
    /// Both the line's own wings and a spectrum's sidelobes fall with the square of the distance.
    pub fn reach(&self, fft_len: f64, needed: f64) -> f64 {
        let wings = self.power * (self.width / (2.0 * PI) + 1.0 / (2.0 * PI * PI * fft_len));
        self.core + 1.0 / fft_len + (wings / (HARMLESS * needed)).sqrt()
    }
}
