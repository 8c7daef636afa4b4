//! A filterbank's powers by time and channel (a waterfall), and straight lines through them.
//!
//! The search works on an image that has been divided by its bandpass, so that noise has a mean of 1. A dead cell is
//! NaN.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use crate::science::tones::Track;

/// The values are laid out as [row][channel], with one row for each spectrum.
#[derive(Default)]
pub struct Image {
    pub values: Vec<f32>,
    pub channels: usize,
}

/// A straight stripe through some consecutive rows of an image. Its sizes count channels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DriftLine {
    /// Where its middle lies in its first row and in its last.
    pub ends: [f64; 2],
    pub width: usize,
    pub first_row: usize,
    pub row_count: usize,
}

impl DriftLine {
    /// A line of some width for each row of a track, whose times count rows from the start of the first.
    pub fn along(track: &Track, width: usize) -> Vec<Self> {
        let (start, end) = track.span();
        let in_row =
            |row: usize| Self { ends: [track.frequency_at(row as f64 + 0.5); 2], width, first_row: row, row_count: 1 };
        (start as usize..end as usize).map(in_row).collect()
    }

    /// Its track, from the start of its first row to the end of its last.
    pub fn track(self) -> Track {
        let point_at = |row: usize| (row as f64, self.centre_in(row) - self.drift() / 2.0);
        Track(vec![point_at(self.rows().start), point_at(self.rows().end)])
    }

    pub fn rows(self) -> Range<usize> {
        self.first_row..self.first_row + self.row_count
    }

    pub fn middle(self) -> f64 {
        (self.ends[0] + self.ends[1]) / 2.0
    }

    /// The channels by which it moves from one row to the next.
    pub fn drift(self) -> f64 {
        (self.ends[1] - self.ends[0]) / (self.row_count - 1).max(1) as f64
    }

    /// Where its middle lies in any row, whether it reaches that or not.
    pub fn centre_in(self, row: usize) -> f64 {
        self.ends[0] + (row as f64 - self.first_row as f64) * self.drift()
    }

    pub fn shifted(self, by: f64) -> Self {
        Self { ends: self.ends.map(|end| end + by), ..self }
    }

    /// The same straight line in other rows.
    pub fn in_rows(self, rows: Range<usize>) -> Self {
        let ends = [rows.start, rows.end - 1].map(|row| self.centre_in(row));
        Self { ends, first_row: rows.start, row_count: rows.len(), ..self }
    }

    /// The channels that it covers in a row. They may lie outside the image.
    #[inline(always)]
    pub fn channels(self, row: usize) -> Range<i64> {
        let edge = self.centre_in(row) - self.width as f64 / 2.0;
        // This is the floor plus 1, without the call that `floor` takes on older processors.
        let first = edge as i64 + i64::from(edge >= (edge as i64) as f64);
        first..first + self.width as i64
    }
}

/// The mean of two cells. If only one is dead it counts as the noise's mean, so that it does not spread.
#[inline(always)]
fn mean_of_two(lower: f32, upper: f32) -> f32 {
    let mean = (lower + upper) / 2.0;
    let of_live_one = (if lower.is_nan() { upper } else { lower } + 1.0) / 2.0;
    if mean.is_nan() { of_live_one } else { mean }
}

impl Image {
    pub fn rows(&self) -> usize {
        self.values.len() / self.channels
    }

    pub fn each_row(&self) -> impl Iterator<Item = &[f32]> {
        self.values.chunks(self.channels)
    }

    /// Makes `out` the means of each two neighbouring channels. The pairs overlap if `step` is 1, and do not if it is 2.
    pub fn pair_means(&self, step: usize, out: &mut Self) {
        let channels = if step == 1 { self.channels - 1 } else { self.channels / 2 };
        out.channels = channels;
        out.values.resize(self.rows() * channels, 0.0);
        dispatch!(Level::new(), _ => for (means, row) in out.values.chunks_mut(channels.max(1)).zip(self.each_row()) {
            if step == 1 {
                for ((mean, &lower), &upper) in means.iter_mut().zip(row).zip(&row[1..]) {
                    *mean = mean_of_two(lower, upper);
                }
            } else {
                for (mean, &[lower, upper]) in means.iter_mut().zip(row.as_chunks().0) {
                    *mean = mean_of_two(lower, upper);
                }
            }
        });
    }

    /// The means of some channels along a track, as [row][column]. `channel_in` gives the track's channel in a row. The
    /// columns lie `step` channels apart, which may be negative, with `half_width` of them to each side of the track.
    pub fn bins_along(
        &self,
        rows: Range<usize>,
        channel_in: impl Fn(usize) -> f64,
        channels_in_bin: f64,
        step: f64,
        half_width: i64,
    ) -> Vec<Vec<f32>> {
        let bins_of = |(row, values): (usize, &[f32])| {
            let middle_channel = channel_in(row);
            let bin_power = |column: i64| {
                let channel_before = (middle_channel + column as f64 * step - channels_in_bin / 2.0).floor() as i64;
                // What is dead or lies outside the image counts as noise.
                let power = |nth: i64| {
                    values.get(channel_before.saturating_add(nth) as usize).copied().filter(|power| !power.is_nan())
                };
                (1..=channels_in_bin as i64).map(|nth| power(nth).unwrap_or(1.0)).sum::<f32>() / channels_in_bin as f32
            };
            (-half_width..=half_width).map(bin_power).collect()
        };
        self.each_row().enumerate().take(rows.end).skip(rows.start).map(bins_of).collect()
    }

    fn clamp_channels(&self, channels: Range<i64>) -> Range<usize> {
        let inside = |channel: i64| channel.clamp(0, self.channels as i64) as usize;
        inside(channels.start)..inside(channels.end)
    }

    /// How far the mean across some channels of a row lies above 1. It is `None` if all of them are dead or outside.
    #[inline(always)]
    pub fn excess_in(&self, row: usize, channels: Range<i64>) -> Option<f64> {
        let width = (channels.end - channels.start) as f64;
        let covered = &self.values[row * self.channels..][self.clamp_channels(channels)];
        let mut sum = 0.0;
        let mut is_live = false;
        for &value in covered {
            sum += if value.is_nan() { 0.0 } else { f64::from(value) - 1.0 };
            is_live |= !value.is_nan();
        }
        is_live.then_some(sum / width)
    }

    /// For each of a line's rows, the excess across it.
    pub fn excess(&self, line: DriftLine) -> impl Iterator<Item = Option<f64>> {
        line.rows().map(move |row| self.excess_in(row, line.channels(row)))
    }

    /// Lowers what a line covers to at most 1.
    pub fn blank(&mut self, line: DriftLine) {
        for row in line.rows() {
            let covered = self.clamp_channels(line.channels(row));
            for value in self.values[row * self.channels..][covered].iter_mut().filter(|value| **value > 1.0) {
                *value = 1.0;
            }
        }
    }
}
