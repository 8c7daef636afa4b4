//! Measures a tone that was found in a filterbank: the line that fits it best, the rows in which it is on, and how far
//! its wings extend.
//!
//! The search's paths lie on a coarse grid. The fit starts from the winning path, and climbs to the line with the
//! greatest SNR in the powers as they were before quantising.

use std::ops::Range;

use super::Image;
use super::image::DriftLine;
use super::noise::Noise;
use super::quantised::QuantisedImage;
use crate::science::mean;

const FINEST_STEP_CHANNELS: f64 = 0.25;
const MOST_MOVES: usize = 200;

/// The steps by which a line's first and last ends can move. The first two keep its drift.
const END_MOVES: [[f64; 2]; 8] =
    [[1.0, 1.0], [-1.0, -1.0], [1.0, 0.0], [-1.0, 0.0], [0.0, 1.0], [0.0, -1.0], [1.0, -1.0], [-1.0, 1.0]];

/// A row counts for at most this many times the median row, so that a brighter line that crosses does not draw the
/// fit away.
const MOST_OVER_MEDIAN: f64 = 3.0;

/// A stripe beside a line is still part of the tone if it has this SNR.
const WING_SNR: f64 = 2.5;

/// A tone counts as always on, unless a shorter time has a log-likelihood that is higher by this much.
const PART_TIME_PENALTY: f64 = 8.0;

/// In telling when a tone was on, no row counts for more than this SNR. A tone that only varies is then always on.
const PRESENCE_SNR: f64 = 5.0;

/// That time is first found to one part in this many.
const PRESENCE_INTERVALS: usize = 64;

/// The most drift rates that are tried to each side, for a tone that is on for part of the time.
const MOST_DRIFT_STEPS: usize = 256;

#[derive(Clone, Copy)]
pub struct LineLimits {
    /// The most channels that a fitted line may be wide.
    pub widest: usize,
    /// The most channels that it may cross from the image's first row to the last.
    pub steepest: f64,
    /// The most channels by which the search's paths move from one row to the next.
    pub searched_drift: f64,
}

pub struct LineFitter<'a> {
    pub image: &'a Image,
    /// The image at the width where the tone was found, which knows the noise.
    pub found_in: &'a QuantisedImage,
    pub limits: LineLimits,
}

impl LineFitter<'_> {
    /// How many times wider a line is than the cells in which the tone was found.
    pub fn widening(&self, line: DriftLine) -> f64 {
        line.width as f64 / self.found_in.paths.width as f64
    }

    /// How far the mean power along a line lies above the noise, with outlying rows capped, and the number of its rows
    /// that are not dead.
    pub fn excess(&self, line: DriftLine) -> (f64, usize) {
        let mut rows = Vec::with_capacity(line.row_count);
        for row in line.rows() {
            if let Some(excess) = self.image.excess_in(row, line.channels(row)) {
                rows.push(excess);
            }
        }
        let count = rows.len();
        let (least, most) = rows.iter().fold((f64::MAX, f64::MIN), |(least, most), &row| {
            (if row < least { row } else { least }, if row > most { row } else { most })
        });
        let mut cap = (self.found_in.cap - 1.0) / self.widening(line).sqrt();
        cap = cap.max(MOST_OVER_MEDIAN * least);
        // Most lines have no row to cap, and are spared the median.
        if most > cap {
            let (_, &mut median, _) = rows.select_nth_unstable_by(count / 2, f64::total_cmp);
            cap = cap.max(MOST_OVER_MEDIAN * median);
        }
        (rows.iter().map(|row| row.min(cap)).sum::<f64>() / count.max(1) as f64, count)
    }

    /// The noise of the mean along a line that has some live rows.
    pub fn noise_along(&self, line: DriftLine, live_rows: usize) -> Noise {
        let of_cells = self.found_in.noise.averaged(live_rows as f64);
        Noise { mean: 1.0, shape: of_cells.shape.min(self.found_in.path_noise.shape) }.averaged(self.widening(line))
    }

    /// The excess, in standard deviations of the noise along such a line.
    pub fn snr(&self, line: DriftLine) -> f64 {
        let (excess, live_rows) = self.excess(line);
        excess * self.noise_along(line, live_rows).shape.sqrt()
    }

    fn is_drift_allowed(&self, line: &DriftLine) -> bool {
        line.drift().abs() * (self.image.rows() - 1) as f64 <= self.limits.steepest
    }

    /// Fits a tone that the search found along a path through all rows.
    pub fn fit_path(&self, path: DriftLine) -> DriftLine {
        let whole = self.best_from(self.without_dead_ends(path));
        let present = self.presence(whole);
        if present == whole.rows() && !self.rests_on_bright_rows(whole) {
            return whole;
        }
        // The path may only cross the tone, so the tone is also sought afresh from its brightest row.
        let excess_in = |&row: &usize| self.image.excess_in(row, whole.channels(row)).unwrap_or(0.0);
        let brightest = present.clone().max_by(|a, b| excess_in(a).total_cmp(&excess_in(b))).unwrap_or(present.start);
        let along_path = self.best_from(whole.in_rows(present));
        let from_row = self.fit_cell(whole.in_rows(brightest..brightest + 1));
        if self.snr(from_row) > self.snr(along_path) { from_row } else { along_path }
    }

    /// Dead rows at either end say nothing of a tone, and would leave its drift rate loose.
    fn without_dead_ends(&self, line: DriftLine) -> DriftLine {
        let is_live = |&row: &usize| self.image.excess_in(row, line.channels(row)).is_some();
        match line.rows().find(is_live).zip(line.rows().rfind(is_live)) {
            Some((first, last)) if last > first => line.in_rows(first..last + 1),
            _ => line,
        }
    }

    /// Whether a line has a few rows that are tones by themselves, and would not have been found without them.
    fn rests_on_bright_rows(&self, line: DriftLine) -> bool {
        let bright_excess = (self.found_in.bright_power - 1.0) / self.widening(line).sqrt();
        let (bright, rest): (Vec<f64>, Vec<f64>) =
            self.image.excess(line).flatten().partition(|&excess| excess > bright_excess);
        let minus_ln_p = || self.noise_along(line, rest.len()).minus_ln_p(1.0 + mean(&rest));
        (1..=rest.len()).contains(&bright.len()) && minus_ln_p() < self.found_in.minus_ln_p(self.found_in.threshold)
    }

    /// Fits a tone that is bright in one row. It takes the drift rate, and the rows on both sides, in which the tone is
    /// still at least half as bright.
    pub fn fit_cell(&self, cell: DriftLine) -> DriftLine {
        let seed = self.best_from(cell);
        let (seed_excess, _) = self.excess(seed);
        let seed_row = seed.first_row;
        // A tone is at least as wide as what it drifts within one row.
        let fastest = self.limits.searched_drift.min(1.5 * seed.width as f64 + 1.0);
        let steps =
            ((2.0 * fastest * self.image.rows() as f64 / seed.width as f64).ceil() as usize).min(MOST_DRIFT_STEPS);

        let mut best = seed;
        let mut best_gain = 0.0;
        for step in (0..=steps as i32).flat_map(|step| [step, -step]) {
            let drift = fastest * f64::from(step) / steps.max(1) as f64;
            let line = DriftLine { ends: [seed.middle(), seed.middle() + drift], row_count: 2, ..seed };
            let (before, gain_before) = self.extension(line, seed_excess, (0..seed_row).rev());
            let (after, gain_after) = self.extension(line, seed_excess, seed_row + 1..self.image.rows());
            if gain_before + gain_after > best_gain {
                best_gain = gain_before + gain_after;
                best = line.in_rows(seed_row - before..seed_row + after + 1);
            }
        }
        let best = self.best_from(best);
        if best.row_count == 1 {
            return best;
        }
        // The brightest row can be far brighter than the rest, which may still show the tone clearly.
        let present = self.presence(best.in_rows(0..self.image.rows()));
        let holds_best = present.start <= best.first_row && best.rows().end <= present.end;
        if holds_best && present.len() > best.row_count { self.best_from(best.in_rows(present)) } else { best }
    }

    /// How many of some rows to add to a line, and what they gain over rows of half the `seed_excess`.
    fn extension(&self, line: DriftLine, seed_excess: f64, rows: impl Iterator<Item = usize>) -> (usize, f64) {
        let mut best = (0, 0.0);
        let mut gain = 0.0;
        for (count, row) in (1..).zip(rows) {
            let excess = self.image.excess_in(row, line.channels(row));
            gain += excess.map_or(0.0, |excess| excess.min(seed_excess) - seed_excess / 2.0);
            let (_, best_gain) = best;
            if gain > best_gain {
                best = (count, gain);
            } else if gain < best_gain - 1.2 * seed_excess {
                break;
            }
        }
        best
    }

    /// The rows in which the tone along a line is most likely on.
    fn presence(&self, line: DriftLine) -> Range<usize> {
        let deviation = self.noise_along(line, 1).deviation();
        // These are running sums over all rows before each one.
        let mut snr_before = vec![0.0];
        let mut live_before = vec![0.0];
        for (row, excess) in self.image.excess(line).enumerate() {
            snr_before.push(snr_before[row] + excess.map_or(0.0, |excess| (excess / deviation).min(PRESENCE_SNR)));
            live_before.push(live_before[row] + f64::from(excess.is_some()));
        }
        let log_likelihood = |rows: &Range<usize>| {
            let sum: f64 = snr_before[rows.end] - snr_before[rows.start];
            sum.max(0.0).powi(2) / (2.0 * f64::max(live_before[rows.end] - live_before[rows.start], 1.0))
        };
        let count = line.row_count;
        let step = count.div_ceil(PRESENCE_INTERVALS);
        let from = |start: usize| (start..count).step_by(step).map(move |last| start..count.min(last + step));
        let best =
            (0..count).step_by(step).flat_map(from).max_by(|a, b| log_likelihood(a).total_cmp(&log_likelihood(b)));
        let part = best.filter(|best| log_likelihood(best) > log_likelihood(&(0..count)) + PART_TIME_PENALTY);
        part.map_or(line.rows(), |rows| line.first_row + rows.start..line.first_row + rows.end)
    }

    /// Moves each end and changes the width for as long as that raises the SNR, in ever smaller steps.
    pub fn best_from(&self, start: DriftLine) -> DriftLine {
        let mut best =
            if self.is_drift_allowed(&start) { start } else { DriftLine { ends: [start.middle(); 2], ..start } };
        let mut best_snr = self.snr(best);
        let mut step_channels = best.width as f64;
        for _ in 0..MOST_MOVES {
            let before = best;
            for line in self.moved(before, step_channels).chain(self.resized(before)) {
                let snr = self.snr(line);
                if snr > best_snr {
                    best = line;
                    best_snr = snr;
                }
            }
            if best != before {
                continue;
            }
            if step_channels <= FINEST_STEP_CHANNELS {
                break;
            }
            step_channels /= 2.0;
        }
        best
    }

    /// The allowed lines that have one end or both a step away.
    fn moved(&self, line: DriftLine, step_channels: f64) -> impl Iterator<Item = DriftLine> {
        // One row tells nothing of a drift.
        let moves = if line.row_count > 1 { &END_MOVES[..] } else { &END_MOVES[..2] };
        let apply = move |steps: &[f64; 2]| {
            let ends = [0, 1].map(|end| line.ends[end] + step_channels * steps[end]);
            DriftLine { ends, ..line }
        };
        moves.iter().map(apply).filter(|line| self.is_drift_allowed(line))
    }

    /// The allowed narrower and wider lines. Each width is tried with either edge kept, and with the middle kept.
    fn resized(&self, line: DriftLine) -> impl Iterator<Item = DriftLine> {
        let quarter = line.width.div_ceil(4);
        let widths = [line.width / 2, line.width - quarter, line.width + quarter, 2 * line.width];
        widths.into_iter().filter(|width| (1..=self.limits.widest).contains(width)).flat_map(move |width| {
            let change = width.abs_diff(line.width) as f64;
            [-0.5, 0.0, 0.5].map(|side| DriftLine { width, ..line }.shifted(side * change))
        })
    }

    /// A line with all that its tone lifts, and a channel more to each side.
    pub fn with_wings(&self, line: DriftLine) -> DriftLine {
        let below = self.wing_channels(line, -1.0);
        let above = self.wing_channels(line, 1.0);
        DriftLine { width: line.width + below + above, ..line }.shifted((above as f64 - below as f64) / 2.0)
    }

    /// Steps away from one `side` of a line in ever wider stripes, until a stripe holds only noise.
    fn wing_channels(&self, line: DriftLine, side: f64) -> usize {
        let mut extent = 1;
        loop {
            let width = (line.width / 2).max(2).max(extent / 2);
            let distance = (line.width + width) as f64 / 2.0 + extent as f64 - 1.0;
            let stripe = DriftLine { width, ..line }.shifted(side * distance);
            if extent > self.image.channels || self.snr(stripe) < WING_SNR {
                return extent;
            }
            extent += width;
        }
    }
}
