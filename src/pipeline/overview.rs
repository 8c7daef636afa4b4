//! A coarse spectrogram of a recording or of a part of it, for the top of the report.
//!
//! Each row is made from a short excerpt of its time, so that even a very large recording takes only a moment.

use std::io;
use std::ops::Range;

use num_complex::Complex32;
use rayon::prelude::*;
use rustfft::FftPlanner;

use crate::frontend::timeline::Timeline;
use crate::input::{Filterbank, Recording};
use crate::report::overview::Overview;
use crate::science::statistics::{quantile, sum_of};

pub const COLUMNS: usize = 1024;
pub const MOST_ROWS: usize = 64;

/// About this many samples of voltages are read in all.
const SAMPLES_READ: usize = 1 << 22;

/// About this many powers of a filterbank are read in all, and this many at once.
const POWERS_READ: usize = 1 << 24;
const POWERS_AT_ONCE: usize = 1 << 18;

#[derive(Clone, Default)]
struct ColumnMean {
    sum: f64,
    count: f64,
}

struct OverviewRow<'a> {
    band_hz: &'a Range<f64>,
    columns: Vec<ColumnMean>,
}

impl OverviewRow<'_> {
    /// Adds a power to every column that its bin covers, and to at least one if it touches the band.
    fn add(&mut self, center_hz: f64, bin_hz: f64, power: f64) {
        let Range { start: low_hz, end: high_hz } = *self.band_hz;
        if center_hz + bin_hz / 2.0 <= low_hz || center_hz - bin_hz / 2.0 >= high_hz {
            return;
        }
        let column_at = |hz: f64| ((hz - low_hz) / (high_hz - low_hz) * COLUMNS as f64) as usize;
        let first = column_at(center_hz - bin_hz / 2.0).min(COLUMNS - 1);
        let end = column_at(center_hz + bin_hz / 2.0).clamp(first + 1, COLUMNS);
        for column in &mut self.columns[first..end] {
            column.sum += power;
            column.count += 1.0;
        }
    }

    /// Adds the mean of some Hann-windowed spectra, from the longest run of samples within `seconds`.
    fn add_voltages(&mut self, timeline: &Timeline, seconds: Range<f64>, wanted_samples: usize) -> io::Result<()> {
        let sample_at = |time_s: f64| ((time_s - timeline.start_s) * timeline.rate) as u64;
        let runs = timeline.recorded(sample_at(seconds.start)..sample_at(seconds.end));
        let run = runs.max_by_key(|run| run.end - run.start).unwrap_or_default();
        let run_len = run.end - run.start;
        if run_len < 8 {
            return Ok(());
        }
        let columns_covered = timeline.rate / (self.band_hz.end - self.band_hz.start) * COLUMNS as f64;
        let fft_len = (columns_covered as usize).next_power_of_two().clamp(8, 1 << run_len.ilog2().min(16));
        let spectra = (wanted_samples.min(run_len as usize) / fft_len).max(1);
        let mut samples = vec![Complex32::ZERO; spectra * fft_len];
        let hann = |index: usize| (std::f32::consts::PI * (index as f32 + 0.5) / fft_len as f32).sin().powi(2);
        let window = Vec::from_iter((0..fft_len).map(hann));
        let fft = FftPlanner::new().plan_fft_forward(fft_len);
        let scale = 1.0 / (samples.len() as f64 * timeline.rate);
        for polarisation in 0..timeline.polarisations() {
            timeline.read(polarisation, run.start, &mut samples)?;
            samples.iter_mut().zip(window.iter().cycle()).for_each(|(sample, weight)| *sample *= weight);
            fft.process(&mut samples);
            // The Nyquist bin lies at both edges of the band, so it is added twice.
            for bin in fft_len / 2..=3 * fft_len / 2 {
                let in_each_spectrum = samples[bin % fft_len..].iter().step_by(fft_len);
                let power: f64 = in_each_spectrum.map(|value| f64::from(value.norm_sqr())).sum();
                let turns = bin as f64 / fft_len as f64 - 1.0;
                self.add(timeline.center_hz + turns * timeline.rate, timeline.rate / fft_len as f64, scale * power);
            }
        }
        Ok(())
    }

    /// Adds some spectra of a filterbank. Its channels are averaged in groups first, about four to a column.
    fn add_powers(&mut self, source: &Filterbank, spectra: Range<u64>) -> io::Result<()> {
        let in_band = channels_in(source, self.band_hz);
        let group_len = (in_band.len() / COLUMNS / 4).max(1);
        let spectrum_count = (spectra.end - spectra.start) as usize;
        let channels_at_once = (POWERS_AT_ONCE / spectrum_count).max(1).next_multiple_of(group_len);
        let mut powers = Vec::new();
        for first_channel in in_band.clone().step_by(channels_at_once) {
            let channels = channels_at_once.min(in_band.end - first_channel);
            powers.resize(spectrum_count * channels, 0.0);
            source.read(spectra.clone(), first_channel..first_channel + channels, &mut powers)?;
            for (index, group) in powers.chunks(channels).flat_map(|spectrum| spectrum.chunks(group_len).enumerate()) {
                let mean = f64::from(sum_of(group, |power| power)) / group.len() as f64;
                if mean.is_finite() {
                    let middle_channel = (first_channel + index * group_len) as f64 + (group.len() - 1) as f64 / 2.0;
                    self.add(source.hz_at(middle_channel), group.len() as f64 * source.step_hz.abs(), mean);
                }
            }
        }
        Ok(())
    }
}

/// The channels that touch a band. There is at least one.
fn channels_in(source: &Filterbank, band_hz: &Range<f64>) -> Range<usize> {
    let [one_edge, other_edge] = [band_hz.start, band_hz.end].map(|hz| source.channel_at(hz) + 0.5);
    let first = (one_edge.min(other_edge) as usize).min(source.channels - 1);
    first..(one_edge.max(other_edge).ceil() as usize).clamp(first + 1, source.channels)
}

/// The powers are given relative to their median. Call it within a thread pool.
pub fn overview(recording: &Recording, band_hz: Range<f64>, seconds: Range<f64>) -> io::Result<Overview> {
    Ok(relative_to_median(&mean_powers(recording, &band_hz, &seconds, MOST_ROWS)?, band_hz, seconds))
}

pub fn relative_to_median(means: &[Vec<f64>], band_hz: Range<f64>, seconds: Range<f64>) -> Overview {
    let mut levels = Vec::from_iter(means.iter().flatten().map(|mean| mean.abs() as f32).filter(|&mean| mean > 0.0));
    let median = if levels.is_empty() { 1.0 } else { f64::from(quantile(&mut levels, 0.5)) };
    let powers = means.iter().map(|row| row.iter().map(|mean| (mean / median) as f32).collect()).collect();
    Overview { powers, hz: band_hz, seconds, unsearched: Vec::new() }
}

/// The powers in rows of equal time, in the recording's own units. Call it within a thread pool.
pub fn mean_powers(
    recording: &Recording,
    band_hz: &Range<f64>,
    seconds: &Range<f64>,
    most_rows: usize,
) -> io::Result<Vec<Vec<f64>>> {
    let mut timelines = Timeline::all_of(recording);
    timelines.retain(|timeline| {
        timeline.center_hz - timeline.rate / 2.0 < band_hz.end
            && timeline.center_hz + timeline.rate / 2.0 > band_hz.start
    });
    let filterbank = recording.filterbank();
    let [first_spectrum, end_spectrum] = [seconds.start, seconds.end].map(|time_s| {
        filterbank.map_or(0, |source| (source.spectra as f64 * time_s / recording.duration_s()).round() as u64)
    });
    let spectra = end_spectrum.saturating_sub(first_spectrum);
    let channels = filterbank.map_or(1, |source| channels_in(source, band_hz).len());
    let rows = match filterbank {
        Some(_) => spectra.min((POWERS_READ / channels).max(4).min(most_rows) as u64) as usize,
        None => (SAMPLES_READ / 64 / timelines.len().max(1)).max(4).min(most_rows),
    };
    let means_of_row = |index: usize| {
        let mut row = OverviewRow { band_hz, columns: vec![ColumnMean::default(); COLUMNS] };
        for timeline in &timelines {
            let [start_s, end_s] = [index, index + 1]
                .map(|edge| seconds.start + (seconds.end - seconds.start) * edge as f64 / rows as f64);
            let wanted_samples = SAMPLES_READ / rows / timelines.len() / timeline.polarisations();
            row.add_voltages(timeline, start_s..end_s, wanted_samples)?;
        }
        if let Some(source) = filterbank {
            let [first, end] = [index, index + 1].map(|edge| first_spectrum + spectra * edge as u64 / rows as u64);
            let wanted_spectra = (POWERS_AT_ONCE / channels).max(1) as u64;
            row.add_powers(source, first..end.min(first + wanted_spectra))?;
        }
        Ok(Vec::from_iter(row.columns.iter().map(|column| column.sum / column.count)))
    };
    // Each reader of a compressed filterbank takes much memory, so at most two threads read one.
    let rows_per_thread = if filterbank.is_some() { rows.div_ceil(2).max(1) } else { 1 };
    (0..rows).into_par_iter().with_min_len(rows_per_thread).map(means_of_row).collect()
}
