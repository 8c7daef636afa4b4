//! What a spectrogram along a guide says for a tone whose strength is not known, and the track that it shows.

use std::f32::consts::FRAC_2_PI;
use std::ops::Range;

use super::posterior::{Ending, FollowedTrack, follow};
use super::{MOST_SHIFT, TrackModel, TrackSpectrogram, smoothed_at};
use crate::science::statistics::{interpolate_peak, quantile, runs_of};
use crate::science::tones::Track;

/// How a track may move about its guide.
const MODEL: TrackModel = TrackModel { period: 2, turn: 0.15 };
const MODEL_OF_MANY_ROWS: TrackModel = TrackModel { period: 4, turn: 0.1 };
const MANY_ROWS: usize = 200;

/// A cell counts for no more than this many times the tone's own power, so that a stronger line does not draw the track
/// away. The limit is never below `LEAST_LIMIT`.
const MOST_OVER_TONE: f32 = 2.0;
const LEAST_LIMIT: f32 = 10.0;

/// A cell belongs to a stronger line if it has this many times the tone's usual power, and at least `LEAST_OF_STRONGER_LINE`.
const STRONGER_LINE_FACTOR: f32 = 4.0;
const LEAST_OF_STRONGER_LINE: f32 = 20.0;

/// A tone shows beside such a line if a cell has half of its usual power, and at least this much.
const LEAST_BESIDE_LINE: f32 = 5.0;

/// The row from which a tone is followed is the middle of the best run of this many rows.
const ANCHOR_ROWS: usize = 8;

/// A tone is still on while its rows have this share of the log-likelihood ratio by which it is above a faint tone, whose
/// best cells have `FAINT_TONE_LN_RATIO`.
const STILL_ON_SHARE: f64 = 0.3;
const FAINT_TONE_LN_RATIO: f64 = 3.0;

/// Each row of a tone is sure if it must have this log-likelihood ratio.
const LEAST_OF_SURE_TONE: f64 = 1.0;

/// Nor may a strong tone's rows fall by more than this, which is 6 dB, or its sidelobes would be followed.
const MOST_FALL_PER_ROW: f64 = 4.0;

/// A track strays if it takes this share of the strip's width or of the steepest slope, as measured over some rows.
const STRAYING_SHARE: f64 = 0.8;
const SLOPE_ROWS: usize = 4;

/// A tone may always fade for this many rows.
const LEAST_FADE_ROWS: usize = 3;

/// A cell that lies in a gap or was blanked has exactly the noise's mean power, as no real cell does.
const MISSING: f32 = 1.0;

/// A cell that shows nothing counts for this share of what a tone needs to be still on.
const GAP_RATIO: f32 = 0.8;

/// A peak with this power gives a better frequency than the tracker does.
const CLEAR_PEAK_POWER: f32 = 10.0;

/// Such a tone has faded in the rows that have less than this share of its usual power.
const FADED_SHARE: f32 = 0.25;

/// Its fades are bridged if it is on for at least this share of the time.
const LEAST_SHARE_ON: f32 = 0.2;

/// A tone with a log-likelihood ratio of 1 in each row is smoothed over this many rows to each side. A stronger one is
/// smoothed over fewer, down to `LEAST_SMOOTHING_ROWS`.
const SMOOTHING_ROWS: f64 = 6.0;
const LEAST_SMOOTHING_ROWS: f64 = 3.0;

/// The power beside a track is measured at these distances in cells, which lie clear of a tone's main lobe.
const FLANK_CELLS: Range<i64> = 5..17;

/// The likelihood ratio of a power whose noise has a mean and a standard deviation of 1. It is close to the true ratio
/// for a tone of twice the noise. For strong tones it grows only slowly, so a few bright cells cannot outweigh a long
/// track. Its mean in noise is 1.
fn ratio_of(power: f32) -> f32 {
    (1.0 + power.max(0.0) / 2.0).powi(3) / 4.75
}

/// A spectrogram in *cells* of about half a bin, which count from the guide.
pub struct GuidedCells {
    guide: Track,
    /// [row][cell]. The noise has a mean and a standard deviation of 1, and a gap holds that mean.
    powers: Vec<Vec<f32>>,
    limit: f32,
    /// Whether the tone is known to lie on the guide, for each row.
    is_on_guide: Vec<bool>,
    start: f64,
    pub row_len: f64,
    cell_width: f64,
    pub bin: f64,
    /// The standard deviation of a cell's noise, as a share of its mean, before scaling.
    deviation: f64,
}

/// Where a tone lies beside a guide.
pub struct TracedPoints {
    /// The middle of each row, and the tone's frequency above the guide's then.
    offsets: Vec<(f64, f64)>,
    /// From the start of the first row to the end of the last.
    pub times: Range<f64>,
    /// The log-likelihood ratio of a tone that passes near the points.
    pub ln_ratio: f64,
}

impl TracedPoints {
    pub fn rms_offset(&self) -> f64 {
        (self.offsets.iter().map(|(_, offset)| offset * offset).sum::<f64>() / self.offsets.len() as f64).sqrt()
    }
}

impl GuidedCells {
    /// Each row is the mean of `merged_rows` of the spectrogram's.
    pub fn new(spectrogram: &TrackSpectrogram, guide: &Track, merged_rows: usize) -> Self {
        let cell_width = spectrogram.step_hz.max(spectrogram.bin_hz / 2.0);
        let columns_per_cell = cell_width / spectrogram.step_hz;
        let middle = spectrogram.middle_column() as f64;
        let half_width = (middle / columns_per_cell + 1e-6) as i64;
        let merged_rows = merged_rows.min(spectrogram.powers.len());
        let deviation = (spectrogram.noise_shape * merged_rows as f64).sqrt().recip();

        let merged = |(rows, live_shares): (&[Vec<f32>], &[f64])| {
            let noise = live_shares.iter().map(|&share| share as f32).sum::<f32>();
            let power_in = |cell: i64| {
                let column = (middle + cell as f64 * columns_per_cell).round() as usize;
                let excess = rows.iter().map(|row| row[column]).sum::<f32>() - noise;
                1.0 + excess / (merged_rows as f64 * deviation) as f32
            };
            (-half_width..=half_width).map(power_in).collect()
        };
        let rows = spectrogram.powers.chunks_exact(merged_rows).zip(spectrogram.live_shares.chunks(merged_rows));
        let mut cells = Self {
            guide: guide.clone(),
            powers: rows.map(merged).collect(),
            limit: f32::INFINITY,
            is_on_guide: vec![false; spectrogram.powers.len() / merged_rows],
            start: spectrogram.start_s,
            row_len: spectrogram.row_s * merged_rows as f64,
            cell_width,
            bin: spectrogram.bin_hz,
            deviation,
        };
        let near_guide = |row: usize| (-1..=1).map(|cell| cells.power(row, cell)).fold(0.0, f32::max);
        let tone_power = quantile(&mut Vec::from_iter((0..cells.rows()).map(near_guide)), 0.9);
        cells.limit = LEAST_LIMIT.max(MOST_OVER_TONE * tone_power);
        cells
    }

    pub fn rows(&self) -> usize {
        self.powers.len()
    }

    /// Makes the tone follow the guide during some time, whatever lies beside that.
    pub fn keep_to_guide(&mut self, times: &Range<f64>) {
        for row in 0..self.rows() {
            self.is_on_guide[row] |= times.contains(&self.middle_of(row));
        }
    }

    /// Blanks every line that is much stronger than the tone, which lies on the guide during some time. A row is left alone
    /// if nothing else shows in it, since the tone itself may have become brighter.
    pub fn blank_stronger_lines(&mut self, times_on_guide: &Range<f64>) {
        let rows_on_guide = (0..self.rows()).filter(|&row| times_on_guide.contains(&self.middle_of(row)));
        let mut near_guide = Vec::from_iter(
            rows_on_guide.map(|row| (-1..=1).filter_map(|cell| self.true_power(row, cell)).fold(0.0, f32::max)),
        );
        if near_guide.is_empty() {
            return;
        }
        let tone_power = quantile(&mut near_guide, 0.5).max(1.0);
        let least_of_line = LEAST_OF_STRONGER_LINE.max(STRONGER_LINE_FACTOR * tone_power);
        for powers in self.powers.iter_mut().filter(|powers| powers.iter().any(|&power| power > least_of_line)) {
            let mut blanked = powers.clone();
            for (cell, power) in powers.iter().enumerate().filter(|&(_, &power)| power > least_of_line) {
                // Beyond this, the line's sidelobes have less than half of the tone's power.
                let skirt_cells = (FRAC_2_PI * (2.0 * power / tone_power).sqrt()).ceil() as usize;
                blanked[cell.saturating_sub(skirt_cells)..powers.len().min(cell + skirt_cells + 1)].fill(MISSING);
            }
            if blanked.iter().any(|&power| power > LEAST_BESIDE_LINE.max(tone_power / 2.0)) {
                *powers = blanked;
            }
        }
    }

    /// Many rows are short ones, in each of which a track changes little.
    fn model(&self) -> TrackModel {
        if self.rows() >= MANY_ROWS && self.limit <= LEAST_LIMIT * 1.5 { MODEL_OF_MANY_ROWS } else { MODEL }
    }

    fn true_power(&self, row: usize, cell: i64) -> Option<f32> {
        let powers = &self.powers[row];
        powers.get((cell + powers.len() as i64 / 2) as usize).copied()
    }

    /// What lies beyond the spectrogram counts as noise.
    fn power(&self, row: usize, cell: i64) -> f32 {
        self.true_power(row, cell).unwrap_or(1.0).min(self.limit)
    }

    fn start_of(&self, row: usize) -> f64 {
        self.start + row as f64 * self.row_len
    }

    fn middle_of(&self, row: usize) -> f64 {
        self.start_of(row) + self.row_len / 2.0
    }

    /// The log-likelihood ratio of the best cell within some distance of the guide.
    fn ln_ratio_near_guide(&self, row: usize, cells_beside: i64) -> f64 {
        libm::log(ratio_of((-cells_beside..=cells_beside).map(|cell| self.power(row, cell)).fold(0.0, f32::max)).into())
    }

    /// The time in which a tone that keeps to the guide is most likely on, and its log-likelihood ratio.
    pub fn best_run_on_guide(&self) -> (Range<f64>, f64) {
        let mut best = (0.0..0.0, 0.0);
        let mut start = 0;
        let mut sum = 0.0;
        for row in 0..self.rows() {
            sum += self.ln_ratio_near_guide(row, 0);
            let (_, best_sum) = best;
            if sum > best_sum {
                best = (self.start_of(start)..self.start_of(row + 1), sum);
            } else if sum < 0.0 {
                start = row + 1;
                sum = 0.0;
            }
        }
        best
    }

    /// The rows in which the tone most surely lies on the guide, and the best of those.
    fn anchor(&self) -> (Range<usize>, usize) {
        let ln_ratios = Vec::from_iter((0..self.rows()).map(|row| self.ln_ratio_near_guide(row, 0)));
        let run_len = ANCHOR_ROWS.min(self.rows());
        let sum_from = |start: usize| ln_ratios[start..start + run_len].iter().sum::<f64>();
        let start = (0..=self.rows() - run_len).max_by(|&a, &b| sum_from(a).total_cmp(&sum_from(b))).unwrap_or(0);
        let best = (start..start + run_len).max_by(|&a, &b| ln_ratios[a].total_cmp(&ln_ratios[b])).unwrap_or(start);
        (start..start + run_len, best)
    }

    /// How a tone ends that is on in some rows, and may fade for some time.
    fn ending(&self, rows_with_tone: &[usize], fade: f64) -> Ending {
        let total: f64 = rows_with_tone.iter().map(|&row| self.ln_ratio_near_guide(row, 1)).sum();
        let per_row = total / rows_with_tone.len() as f64;
        Ending::Likeliest {
            fade_rows: LEAST_FADE_ROWS.max((fade / self.row_len).ceil() as usize),
            least_per_row: (STILL_ON_SHARE * (per_row - FAINT_TONE_LN_RATIO)).max(per_row - MOST_FALL_PER_ROW).max(0.0),
        }
    }

    /// Follows a tone through some rows, in the first of which it lies within `slack_cells` of the guide.
    fn follow_through(&self, rows: &[usize], slack_cells: i64, ending: Ending) -> FollowedTrack {
        let in_gap = GAP_RATIO * libm::exp(ending.least_per_row()) as f32;
        let ratio_at = |step: usize, cell: i64| match self.true_power(rows[step], cell) {
            _ if cell != 0 && self.is_on_guide[rows[step]] => ratio_of(0.0),
            Some(MISSING) => in_gap,
            _ => ratio_of(self.power(rows[step], cell)),
        };
        let mut followed = follow(self.model(), ratio_at, rows.len(), -slack_cells..slack_cells + 1, ending);
        // A track that nears the limits of the strip or of the model needs a new guide.
        let half_width = (self.powers[0].len() / 2) as f64;
        let is_straying = |cells: &[f64]| {
            let slope = (cells[SLOPE_ROWS] - cells[0]) / SLOPE_ROWS as f64;
            cells[SLOPE_ROWS].abs() > STRAYING_SHARE * half_width || slope.abs() > STRAYING_SHARE * MOST_SHIFT as f64
        };
        if let (Ending::Likeliest { .. }, Some(first)) =
            (ending, followed.cells.windows(SLOPE_ROWS + 1).position(is_straying))
        {
            followed.cells.truncate(first + SLOPE_ROWS);
            followed.ln_ratios.truncate(first + SLOPE_ROWS);
        }
        followed
    }

    /// A strong tone's place is that of its peak, which is known far better than to a cell.
    fn offset_in(&self, row: usize, cell: f64) -> (f64, f64) {
        let power_in = |cell: i64| self.true_power(row, cell).unwrap_or(0.0);
        let nearest = cell.round() as i64;
        let peak = (nearest - 1..=nearest + 1).max_by(|&a, &b| power_in(a).total_cmp(&power_in(b))).unwrap_or(nearest);
        let cell = if self.is_on_guide[row] {
            0.0
        } else if (CLEAR_PEAK_POWER..=self.limit).contains(&power_in(peak)) {
            let (offset, _) = interpolate_peak([-1, 0, 1].map(|side| power_in(peak + side).max(0.0)));
            peak as f64 + offset
        } else {
            cell
        };
        (self.middle_of(row), cell * self.cell_width)
    }

    /// Where a strong tone has faded or is hidden, its track has followed noise. That part is replaced by a smooth curve.
    fn bridge_fades(&self, cells: &[(usize, f64)], offsets: &mut [(f64, f64)]) {
        let powers = Vec::from_iter(cells.iter().map(|&(row, cell)| self.power(row, cell.round() as i64)));
        let [median, upper_power] = [0.5, 1.0 - LEAST_SHARE_ON].map(|share| quantile(&mut powers.clone(), share));
        // A tone that is off for most of the time must be clearer, to be told from a faint one that is always on.
        let usual_power = if median >= CLEAR_PEAK_POWER { median } else { upper_power };
        if median < CLEAR_PEAK_POWER && upper_power < 1.5 * CLEAR_PEAK_POWER {
            return;
        }
        let is_shown = |index: usize| powers[index] >= FADED_SHARE * usual_power;
        let shown = offsets.iter().enumerate().filter(|&(index, _)| is_shown(index));
        let shown = Vec::from_iter(shown.map(|(_, &(time, offset))| (time, self.guide.frequency_at(time) + offset)));
        let fades = runs_of((0..offsets.len()).map(|index| !is_shown(index)));
        for fade in fades.into_iter().filter(|fade| fade.start > 0 && fade.end < cells.len()) {
            let [(first_time, _), (last_time, _)] = [offsets[fade.start], offsets[fade.end - 1]];
            let half_width = (fade.len() as f64 + LEAST_SMOOTHING_ROWS) * self.row_len;
            let bridge = smoothed_at(&shown, (first_time + last_time) / 2.0, half_width);
            for (time, offset) in &mut offsets[fade] {
                *offset = bridge.at(*time) - self.guide.frequency_at(*time);
            }
        }
    }

    fn points_of(&self, cells: impl Iterator<Item = (usize, f64)>, ln_ratio: f64) -> TracedPoints {
        let mut cells = Vec::from_iter(cells);
        cells.sort_by_key(|&(row, _)| row);
        let mut offsets = Vec::from_iter(cells.iter().map(|&(row, cell)| self.offset_in(row, cell)));
        self.bridge_fades(&cells, &mut offsets);
        let (first_time, _) = offsets[0];
        let start = first_time - self.row_len / 2.0;
        TracedPoints { times: start..start + offsets.len() as f64 * self.row_len, offsets, ln_ratio }
    }

    /// Whether the tone is too faint for each of its rows to be sure, even where it is clearest.
    pub fn is_faint(&self) -> bool {
        let (clearest_rows, _) = self.anchor();
        self.ending(&Vec::from_iter(clearest_rows), 0.0).least_per_row() < LEAST_OF_SURE_TONE
    }

    /// Follows a tone both ways from where it most surely lies on the guide, until it ends unless it `lasts_throughout`.
    pub fn follow_both_ways(&self, lasts_throughout: bool) -> TracedPoints {
        let (clearest_rows, anchor_row) = self.anchor();
        let ending = if lasts_throughout { Ending::LastRow } else { self.ending(&Vec::from_iter(clearest_rows), 0.0) };
        let earlier_rows = Vec::from_iter((0..=anchor_row).rev());
        let later_rows = Vec::from_iter(anchor_row..self.rows());
        let [earlier, later] = [&earlier_rows, &later_rows].map(|rows| self.follow_through(rows, 1, ending));
        let ln_ratio = earlier.ln_ratio() + later.ln_ratio() - self.ln_ratio_near_guide(anchor_row, 0);
        let cells = earlier_rows.into_iter().zip(earlier.cells).chain(later_rows.into_iter().zip(later.cells).skip(1));
        self.points_of(cells, ln_ratio)
    }

    /// Follows a tone from the first row on, or from the last backwards. It is known to lie near the guide until the time
    /// `trusted`. Also returns the log-likelihood ratio of the rows beyond the time `reached`.
    pub fn follow_on(&self, is_forwards: bool, trusted: f64, reached: f64, fade: f64) -> (TracedPoints, f64) {
        let rows = Vec::from_iter((0..self.rows()).map(|step| if is_forwards { step } else { self.rows() - 1 - step }));
        let rows_until = |time: f64| rows.partition_point(|&row| (self.middle_of(row) < time) == is_forwards).max(1);
        let known_rows = rows_until(reached);
        let followed = self.follow_through(&rows, 2, self.ending(&rows[..rows_until(trusted)], fade));
        let ln_ratio = followed.ln_ratio();
        let gain = ln_ratio - followed.ln_ratios.get(known_rows - 1).unwrap_or(&ln_ratio);
        (self.points_of(rows.into_iter().zip(followed.cells), ln_ratio), gain)
    }

    /// The guide with the smoothed offsets of a tone added, for some time. A fainter tone's are less certain, and are
    /// smoothed more.
    pub fn smoothed(&self, traced: &TracedPoints, times: &Range<f64>) -> Track {
        let ln_ratio_per_row = (traced.ln_ratio / traced.offsets.len() as f64).max(0.1);
        let half_width_rows =
            (SMOOTHING_ROWS / ln_ratio_per_row.sqrt()).clamp(LEAST_SMOOTHING_ROWS, 2.0 * SMOOTHING_ROWS);
        let offset_at = |time: f64| smoothed_at(&traced.offsets, time, half_width_rows * self.row_len).at(time);
        Track::sampled(times, self.row_len / 4.0, |time| self.guide.frequency_at(time) + offset_at(time))
    }

    /// The mean power above the noise at some distance from the guide, in standard deviations of a cell.
    pub fn excess_at(&self, cell: i64) -> f64 {
        (0..self.rows()).map(|row| f64::from(self.power(row, cell))).sum::<f64>() / self.rows() as f64 - 1.0
    }

    /// The same beside the guide on whichever side is higher, less twice what noise leaves uncertain.
    pub fn excess_on_flanks(&self) -> f64 {
        let count = FLANK_CELLS.count() as f64;
        // The median keeps a neighbouring tone out.
        let on_side = |side: i64| {
            f64::from(quantile(&mut Vec::from_iter(FLANK_CELLS.map(|cell| self.excess_at(side * cell) as f32)), 0.5))
        };
        // Cells overlap by half, and a median scatters more than a mean.
        let uncertainty = (3.0 / (count * self.rows() as f64)).sqrt();
        (on_side(-1).max(on_side(1)) - 2.0 * uncertainty).max(0.0)
    }

    /// The power on the guide, over the noise in one unit of frequency.
    pub fn power_on_guide(&self) -> f64 {
        self.excess_at(0) * self.deviation * self.bin
    }
}
