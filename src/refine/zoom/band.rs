//! A narrow band that has been cut out of a recording, and its de-Dopplered spectrogram along any track within it.
//!
//! Voltages are dechirped before they are transformed, so a tone on the track stays in one bin. A filterbank's powers
//! can only be shifted row by row.

use std::ops::Range;

use num_complex::Complex32;

use super::voltages::{Voltages, mix_down};
use crate::science::filterbank::Image;
use crate::science::fixed_fft::{FftScratch, FixedFft};
use crate::science::mean;
use crate::science::tones::{Stamp, Track};
use crate::science::tracking::TrackSpectrogram;

/// The narrow band around one track, for some time.
pub struct Zoom {
    /// The track that the band was cut around. In voltages it lies at 0 Hz.
    pub guide: Track,
    pub seconds: Range<f64>,
    pub content: ZoomContent,
}

pub enum ZoomContent {
    Voltages(Voltages),
    Powers(ChannelPowers),
}

/// Some channels of a filterbank, with a noise mean of 1.
pub struct ChannelPowers {
    pub image: Image,
    /// The frequency of the first channel, and the step to the next, which may be negative.
    pub first_hz: f64,
    pub step_hz: f64,
    /// The shape parameter of the noise's gamma distribution.
    pub shape: f64,
    /// How many polarisations each power is the sum of. It is `None` if the noise's true level is unknown.
    pub polarisations: Option<f64>,
    /// The share of the rows that are not dead throughout.
    pub live_share: f64,
    /// The rows and the channels of each block of dead cells, which have been set to 1.
    pub dead: Vec<(Range<usize>, Range<usize>)>,
    /// The natural logarithm of each channel's noise, in the file's units.
    pub ln_levels: Vec<f32>,
}

/// What scaling a band's noise to 1 has hidden, along one track.
#[derive(Clone, Copy, Debug)]
pub struct TrackNoise {
    /// The noise's level, in the recording's own units. It can be compared between scans of one instrument.
    pub level: f64,
    /// The share of the time in which the track lies in a filterbank's dead cells.
    pub dead_share: f64,
}

impl Zoom {
    pub fn has_voltages(&self) -> bool {
        matches!(self.content, ZoomContent::Voltages(_))
    }

    pub fn noise_along(&self, track: &Track) -> TrackNoise {
        let powers = match &self.content {
            ZoomContent::Voltages(voltages) => return TrackNoise { level: voltages.noise_density, dead_share: 0.0 },
            ZoomContent::Powers(powers) => powers,
        };
        let rows = powers.image.rows();
        let mut live_levels = Vec::new();
        for row in 0..rows {
            let time_s =
                self.seconds.start + (self.seconds.end - self.seconds.start) * (row as f64 + 0.5) / rows as f64;
            let channel = ((track.frequency_at(time_s) - powers.first_hz) / powers.step_hz).round();
            let is_dead = |(rows, channels): &(Range<usize>, Range<usize>)| {
                rows.contains(&row) && channels.contains(&(channel as usize))
            };
            let is_live = channel >= 0.0 && !powers.dead.iter().any(is_dead);
            let level = powers.ln_levels.get(channel as usize).map(|&ln_level| f64::from(ln_level).exp());
            live_levels.extend(level.filter(|level| is_live && level.is_normal()));
        }
        TrackNoise { level: mean(&live_levels), dead_share: 1.0 - live_levels.len() as f64 / rows as f64 }
    }

    /// A small waterfall along a track, with `bins_each_side` bins of about `bin_hz` and at most `rows` rows.
    pub fn stamp(&self, track: &Track, bin_hz: f64, bins_each_side: usize, rows: usize) -> Stamp {
        let actual_bin_hz = self.spectrogram(track, &self.seconds, bin_hz, 0.0).bin_hz;
        self.spectrogram(track, &self.seconds, bin_hz, bins_each_side as f64 * actual_bin_hz).stamp(rows)
    }

    /// The powers within `half_width_hz` of a track. The bins are about `bin_hz` wide, or as fine as the data allow.
    pub(super) fn spectrogram(
        &self,
        track: &Track,
        seconds: &Range<f64>,
        bin_hz: f64,
        half_width_hz: f64,
    ) -> TrackSpectrogram {
        match &self.content {
            ZoomContent::Voltages(voltages) => {
                let samples = self.indices_within(seconds, voltages.samples[0].len());
                self.spectrogram_of_voltages(voltages, samples, track, bin_hz, half_width_hz)
            }
            ZoomContent::Powers(powers) => {
                let rows = self.indices_within(seconds, powers.image.rows());
                self.spectrogram_of_powers(powers, rows, track, bin_hz, half_width_hz)
            }
        }
    }

    /// Which of the band's `count` samples or rows lie within some time. There is always at least one.
    fn indices_within(&self, seconds: &Range<f64>, count: usize) -> Range<usize> {
        let index_at = |time_s: f64| {
            let share = ((time_s - self.seconds.start) / (self.seconds.end - self.seconds.start)).clamp(0.0, 1.0);
            (share * count as f64).round() as usize
        };
        let first = index_at(seconds.start).min(count - 1);
        first..index_at(seconds.end).max(first + 1)
    }

    fn spectrogram_of_voltages(
        &self,
        voltages: &Voltages,
        samples: Range<usize>,
        track: &Track,
        bin_hz: f64,
        half_width_hz: f64,
    ) -> TrackSpectrogram {
        let rate_hz = voltages.rate;
        let start_s = self.seconds.start + samples.start as f64 / rate_hz;
        let rows = ((samples.len() as f64 / rate_hz * bin_hz).round() as usize).clamp(1, samples.len().div_ceil(4));
        let row_len = samples.len() / rows;
        // Rounding their length down can leave room for more.
        let rows = samples.len() / row_len;
        let samples_of = |row: usize| samples.start + row * row_len..samples.start + (row + 1) * row_len;
        // Zero-padding puts the columns at most half a bin apart.
        let fft_len = (2 * row_len).next_power_of_two();
        let fft = FixedFft::of_len(fft_len);
        let step_hz = rate_hz / fft_len as f64;
        // The filter bank is not flat near the band's edges.
        let half_width = ((half_width_hz / step_hz).ceil() as usize).min(fft_len * 2 / 5);
        let scale = 1.0 / (row_len * voltages.samples.len()) as f32;

        let mut powers = vec![vec![0.0; 2 * half_width + 1]; rows];
        let mut values = vec![Complex32::ZERO; fft_len];
        let mut scratch = FftScratch::default();
        for (row, row_powers) in powers.iter_mut().enumerate() {
            let track_above_guide = |n: f64| {
                let time_s = start_s + ((row * row_len) as f64 + n) / rate_hz;
                (track.frequency_at(time_s) - self.guide.frequency_at(time_s)) / rate_hz
            };
            for polarisation in &voltages.samples {
                values[..row_len].copy_from_slice(&polarisation[samples_of(row)]);
                values[row_len..].fill(Complex32::ZERO);
                mix_down(&mut values[..row_len], &mut 0.0, track_above_guide);
                fft.forward(&mut values, &mut scratch);
                let around_zero = values[fft_len - half_width..].iter().chain(&values[..=half_width]);
                row_powers.iter_mut().zip(around_zero).for_each(|(power, value)| *power += scale * value.norm_sqr());
            }
        }
        let row_s = row_len as f64 / rate_hz;
        let polarisations = voltages.samples.len() as f64;
        TrackSpectrogram {
            powers,
            live_shares: (0..rows).map(|row| voltages.live_share(samples_of(row))).collect(),
            start_s,
            row_s,
            step_hz,
            bin_hz: 1.0 / row_s,
            noise_shape: polarisations,
            polarisations,
        }
    }

    /// Each bin is the mean of some channels. It is at least as wide as what the track sweeps in one row.
    fn spectrogram_of_powers(
        &self,
        source: &ChannelPowers,
        rows: Range<usize>,
        track: &Track,
        bin_hz: f64,
        half_width_hz: f64,
    ) -> TrackSpectrogram {
        let row_s = (self.seconds.end - self.seconds.start) / source.image.rows() as f64;
        let start_s = self.seconds.start + rows.start as f64 * row_s;
        let channel_hz = source.step_hz.abs();
        let sweep_hz = track.drift_at(start_s + rows.len() as f64 * row_s / 2.0).abs() * row_s;
        let channels_in_bin = (bin_hz.max(sweep_hz) / channel_hz).round().clamp(1.0, source.image.channels as f64);
        let step_hz = channel_hz * (channels_in_bin / 2.0).floor().max(1.0);
        let half_width = (half_width_hz / step_hz).ceil().min(source.image.channels as f64) as i64;

        let channel_in = |row: usize| {
            (track.frequency_at(self.seconds.start + (row as f64 + 0.5) * row_s) - source.first_hz) / source.step_hz
        };
        TrackSpectrogram {
            powers: source.image.bins_along(
                rows.clone(),
                channel_in,
                channels_in_bin,
                step_hz / source.step_hz,
                half_width,
            ),
            live_shares: vec![1.0; rows.len()],
            start_s,
            row_s,
            step_hz,
            bin_hz: channels_in_bin * channel_hz,
            noise_shape: channels_in_bin * source.shape,
            polarisations: source.polarisations.unwrap_or(1.0),
        }
    }
}
