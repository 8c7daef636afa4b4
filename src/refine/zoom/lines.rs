//! Finds the best straight line near an expected track, by a small semi-coherent de-Doppler search.
//!
//! For each trial drift rate, the rows of a spectrogram are shifted and averaged, and the highest column near the track
//! is taken. Since few places are tried, this can confirm a signal that is too faint for a blind search.

use std::ops::Range;

use super::band::Zoom;
use crate::science::filterbank::Noise;
use crate::science::statistics::{interpolate_peak, running_median};
use crate::science::tones::Track;
use crate::science::tracking::TrackSpectrogram;

/// A line is measured against the median of this many bins on each side, if that lies above the noise.
const BACKGROUND_BINS: f64 = 16.0;

/// From this many rows on, a cell counts for little more than the −ln p below, so that one flash makes no line.
const FEWEST_ROWS_FOR_CAP: usize = 8;
const CAP_MINUS_LN_P: f64 = 16.0;

/// At most this many drift rates are tried on each side of the track's.
const MOST_DRIFT_STEPS: f64 = 600.0;

/// Where a line is sought, and at what resolution.
pub struct SearchWindow<'a> {
    pub track: &'a Track,
    pub seconds: Range<f64>,
    pub bin_hz: f64,
    /// How far a line may lie from the track.
    pub within_hz: f64,
    /// How far its drift rate may differ from the track's, in Hz/s.
    pub within_drift: f64,
    /// The tracks of other signals, each with the half-width in hertz to ignore around it.
    pub others: &'a [(Track, f64)],
}

/// The best line of a search window. It may well be noise.
#[derive(Clone, Copy, Debug)]
pub struct FittedLine {
    /// The middle of the time that was searched.
    pub time_s: f64,
    /// The frequency then, and the drift rate in Hz/s.
    pub hz: f64,
    pub drift: f64,
    /// −ln of the chance that noise gives so strong a line in one trial.
    pub minus_ln_p: f64,
    /// The same after trials: −ln of the chance that noise does so anywhere in the window.
    pub evidence: f64,
    /// Its power over one polarisation's noise in 1 Hz, and the standard deviation that noise gives that figure.
    pub cn0: f64,
    pub cn0_deviation: f64,
    pub bin_hz: f64,
    pub duration_s: f64,
    /// The share of the expected track that other signals cover.
    pub covered: f64,
}

impl Zoom {
    /// Returns `None` if over three quarters of the window's time are a gap.
    pub fn best_line(&self, window: &SearchWindow) -> Option<FittedLine> {
        // A spectrogram of no width tells which rows and bins the data allow.
        let grid = self.spectrogram(window.track, &window.seconds, window.bin_hz, 0.0);
        if grid.live_rows() < 0.25 * grid.powers.len() as f64 {
            return None;
        }
        let middle_s = grid.middle_s();

        // A step of the drift rate moves a line by one bin over the whole time. The samples are dechirped only once in
        // as many steps as there are rows, and shifting the rows makes up the rest.
        let drift_step = grid.bin_hz / grid.duration_s();
        let steps_each_side = (window.within_drift / drift_step).round().min(MOST_DRIFT_STEPS) as i64;
        let steps: Vec<i64> = (-steps_each_side..=steps_each_side).collect();
        let steps_per_dechirp = grid.powers.len() as i64;
        let dechirp_step_of =
            |step: i64| (step + steps_per_dechirp / 2).div_euclid(steps_per_dechirp) * steps_per_dechirp;

        let mut best: Option<FittedLine> = None;
        let mut covered = 0.0;
        for batch in steps.chunk_by(|&a, &b| dechirp_step_of(a) == dechirp_step_of(b)) {
            let dechirp_step = dechirp_step_of(batch[0]);
            let dechirp_drift = dechirp_step as f64 * drift_step;
            let track = window.track.map(|time_s, hz| (time_s, hz + dechirp_drift * (time_s - middle_s)));

            // A filterbank's bins widen with the drift rate.
            let sweep_hz = if self.has_voltages() { 0.0 } else { track.drift_at(middle_s).abs() * grid.row_s };
            let furthest_step = batch.iter().map(|step| (step - dechirp_step).abs()).max().unwrap_or(0);
            let row_shift_hz = furthest_step as f64 * grid.bin_hz / 2.0;
            let half_width_hz = window.within_hz + BACKGROUND_BINS * grid.bin_hz.max(sweep_hz) + row_shift_hz;
            let mut spectrogram = self.spectrogram(&track, &window.seconds, window.bin_hz, half_width_hz);
            let covered_share = spectrogram.blank(&track, window.others);
            if dechirp_step == 0 {
                covered = covered_share;
            }

            let capped = capped_powers(&spectrogram);
            let (track_hz, track_drift) = track.at(middle_s);
            for step in batch {
                let drift = (step - dechirp_step) as f64 * drift_step;
                let relative = best_at_drift(&spectrogram, &capped, drift, window.within_hz);
                let line = FittedLine { hz: track_hz + relative.hz, drift: track_drift + relative.drift, ..relative };
                best = best.filter(|best| best.minus_ln_p >= line.minus_ln_p).or(Some(line));
            }
        }

        let other_frequencies =
            (4.0 * window.within_hz / grid.bin_hz).min(2.0 * (window.within_hz / grid.step_hz).round());
        let trials = (1.0 + other_frequencies) * (1.0 + steps_each_side as f64);
        best.map(|line| FittedLine { evidence: (line.minus_ln_p - trials.ln()).max(0.0), covered, ..line })
    }
}

/// The powers with a soft cap, above which they grow only logarithmically.
fn capped_powers(spectrogram: &TrackSpectrogram) -> Vec<Vec<f32>> {
    let noise = Noise { mean: 1.0, shape: spectrogram.noise_shape };
    let is_capped = spectrogram.powers.len() >= FEWEST_ROWS_FOR_CAP;
    let cap = if is_capped { noise.exceeded(CAP_MINUS_LN_P) as f32 } else { f32::INFINITY };
    let deviation = noise.deviation() as f32;
    let soften = |&power: &f32| if power > cap { cap + deviation * ((power - cap) / deviation).ln_1p() } else { power };
    spectrogram.powers.iter().map(|row| row.iter().map(soften).collect()).collect()
}

/// The best line with a given drift rate. That rate and the line's frequency are relative to the spectrogram's track.
fn best_at_drift(spectrogram: &TrackSpectrogram, capped: &[Vec<f32>], drift: f64, within_hz: f64) -> FittedLine {
    let middle = spectrogram.middle_column();
    let means = mean_along_drift(spectrogram, capped, drift);
    let background = running_median(&means, (BACKGROUND_BINS * spectrogram.bin_hz / spectrogram.step_hz) as usize);
    let height = |column: usize| means[column] / background[column].max(1.0);
    let within_columns = ((within_hz / spectrogram.step_hz).round() as usize).min(middle);
    let columns = middle - within_columns..=middle + within_columns;
    let top = columns.max_by(|&a, &b| height(a).total_cmp(&height(b))).unwrap_or(middle);
    let noise = Noise { mean: 1.0, shape: spectrogram.noise_shape * spectrogram.live_rows() };
    let minus_ln_p = noise.minus_ln_p(height(top).into());

    // The cap would flatten the peak whose place is measured.
    let is_capped = spectrogram.powers.len() >= FEWEST_ROWS_FOR_CAP;
    let true_means = if is_capped { mean_along_drift(spectrogram, &spectrogram.powers, drift) } else { means };
    let (offset_columns, _) = interpolate_peak(
        [top.saturating_sub(1), top, (top + 1).min(true_means.len() - 1)].map(|column| true_means[column]),
    );
    let floor = f64::from(background[top].max(1.0));
    let cn0_per_power = spectrogram.bin_hz * spectrogram.polarisations;
    FittedLine {
        cn0: (f64::from(true_means[top]) - floor) * cn0_per_power,
        cn0_deviation: floor * noise.deviation() * cn0_per_power,
        time_s: spectrogram.middle_s(),
        hz: (top as f64 - middle as f64 + offset_columns) * spectrogram.step_hz,
        drift,
        minus_ln_p,
        evidence: 0.0,
        bin_hz: spectrogram.bin_hz,
        duration_s: spectrogram.duration_s(),
        covered: 0.0,
    }
}

/// Each column's mean over `rows`, once they are shifted to undo a drift rate. What is shifted in counts as noise.
fn mean_along_drift(spectrogram: &TrackSpectrogram, rows: &[Vec<f32>], drift: f64) -> Vec<f32> {
    let middle_s = spectrogram.middle_s();
    let live_rows = spectrogram.live_rows() as f32;
    let mut means = vec![0.0; 2 * spectrogram.middle_column() + 1];
    for (index, row) in rows.iter().enumerate() {
        let shift = (drift * (spectrogram.time_of(index) - middle_s) / spectrogram.step_hz).round() as isize;
        for (column, mean) in means.iter_mut().enumerate() {
            *mean += row.get(column.wrapping_add_signed(shift)).copied().unwrap_or(1.0) / live_rows;
        }
    }
    means
}
