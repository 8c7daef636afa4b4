//! Tones in a filterbank that do not keep to a straight line: tracing them, and measuring them along their curves.
//!
//! A curve is measured in a *straightened* image, whose rows are shifted so that the tone runs down the middle. Times
//! count rows, and frequencies channels.

use std::ops::Range;

use super::Image;
use super::image::DriftLine;
use crate::science::tones::Track;
use crate::science::tracking::{CurveTracer, FADE_SHARE, SpectrogramSource, TrackSpectrogram};

/// A tone is traced in bins down to this share of the width at which it was found.
const NARROWEST_SHARE: f64 = 0.25;

/// A straightened image reaches this many channels to each side, and `MARGIN_PER_BIN` more for each channel of the
/// bins that hold the tone.
const MARGIN_CHANNELS: usize = 32;
const MARGIN_PER_BIN: usize = 24;

/// An image, and the shape of the gamma distribution of the noise in one of its channels.
pub struct ImageSource<'a> {
    pub image: &'a Image,
    pub noise_shape: f64,
}

impl SpectrogramSource for ImageSource<'_> {
    fn along(&mut self, guide: &Track, times: &Range<f64>, bin: f64, half_width: f64) -> Option<TrackSpectrogram> {
        let rows = times.start.round() as usize..self.image.rows().min(times.end.round() as usize);
        let channels_in_bin = bin.round().max(1.0);
        let step = (channels_in_bin / 2.0).floor().max(1.0);
        let channel_in = |row: usize| guide.frequency_at(row as f64 + 0.5);
        (!rows.is_empty()).then(|| TrackSpectrogram {
            powers: self.image.bins_along(rows.clone(), channel_in, channels_in_bin, step, (half_width / step) as i64),
            live_shares: vec![1.0; rows.len()],
            start_s: rows.start as f64,
            row_s: 1.0,
            step_hz: step,
            bin_hz: channels_in_bin,
            noise_shape: channels_in_bin * self.noise_shape,
            polarisations: 1.0,
        })
    }

    fn row_len(&self, _: f64) -> f64 {
        1.0
    }
}

impl ImageSource<'_> {
    /// A tracer for a tone that was found at some width.
    pub fn tracer(&mut self, width: usize) -> CurveTracer<'_> {
        let times = 0.0..self.image.rows() as f64;
        let narrowest_bin = (NARROWEST_SHARE * width as f64).max(1.0);
        let first_bin = width as f64;
        let longest_fade = FADE_SHARE * times.end;
        CurveTracer {
            source: self,
            times,
            first_bin,
            narrowest_bin,
            most_widening: f64::INFINITY,
            longest_fade,
            widest_bin_in_fade: first_bin,
        }
    }
}

pub struct StraightenedImage {
    pub image: Image,
    /// For each row, the channel of the original image that has become channel 0.
    first_channels: Vec<i64>,
    /// The straight line that the curve has become.
    pub line: DriftLine,
}

impl StraightenedImage {
    /// The tone along `track` is about `bin` channels wide.
    pub fn new(original: &Image, track: &Track, bin: usize) -> Self {
        let margin = MARGIN_CHANNELS + MARGIN_PER_BIN * bin;
        let first_channel_in = |row: usize| track.frequency_at(row as f64 + 0.5).round() as i64 - margin as i64;
        let first_channels = Vec::from_iter((0..original.rows()).map(first_channel_in));
        let channels = 2 * margin + 1;
        let mut values = Vec::with_capacity(channels * original.rows());
        for (row, &first) in original.each_row().zip(&first_channels) {
            values
                .extend((first..).take(channels).map(|channel| row.get(channel as usize).copied().unwrap_or(f32::NAN)));
        }
        let (start, end) = track.span();
        let first_row = (start.round() as usize).min(original.rows() - 1);
        let row_count = (end.round() as usize).clamp(first_row + 1, original.rows()) - first_row;
        let line = DriftLine { ends: [margin as f64; 2], width: bin, first_row, row_count };
        Self { image: Image { values, channels }, first_channels, line }
    }

    /// Where a line of this image lies in the original, as a line for each row. Each is widened by what the curve moves
    /// in that row.
    pub fn in_original(&self, line: DriftLine, track: &Track) -> Vec<DriftLine> {
        let in_row = |row: usize| DriftLine {
            width: line.width + track.drift_at(row as f64 + 0.5).abs().ceil() as usize,
            ..line.in_rows(row..row + 1).shifted(self.first_channels[row] as f64)
        };
        line.rows().map(in_row).collect()
    }
}
