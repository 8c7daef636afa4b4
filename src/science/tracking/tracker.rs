//! The tracking detector. Its score for a *zone* of 16 cells is the logarithm of a Bayes factor: the likelihood ratio
//! of all the tracks that end in the zone, summed with their prior weights.
//!
//! It keeps that sum for each *state*, which is a slope and a cell. In each row it
//!
//! 1. adds the weight of a track that starts now, in the first row of each period,
//! 2. multiplies by the cell's likelihood ratio,
//! 3. adds the states to their zone's total, for the tracks that end now, in the last row of each period,
//! 4. shares each state out among its own slope and the two beside it, and
//! 5. moves each state along its slope.
//!
//! Most tones last throughout, so starting in the first row and ending in the last both get a greater weight.
//!
//! The arithmetic is in `f32` and in one fixed order, without fused operations, so every processor gives the same bits.

use std::ops::Range;
use std::slice::ChunksExactMut;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};

use super::held_states::{HeldStates, TRACKED_ZONE, ZONES_PER_PASS};
use super::posterior::{Ending, FollowedTrack, follow};
use super::{MOST_SHIFT, RatioTable, TrackModel, smoothed_at};
use crate::science::tones::Track;

/// A score counts in steps of 1 / this of a natural logarithm.
pub const SCORE_STEPS: f32 = 256.0;

/// A zone whose sum has overflowed scores this much, and more the sooner that happened.
const OVERFLOWED_SCORE: u64 = 1 << 16;

/// The weight of the first and of the last row, as a share of the number of rows.
const EDGE_SHARE: f32 = 0.4;

/// In noise, a Bayes factor has a mean of 1, so it exceeds any x with a probability under 1 / x. That bound is too
/// high by about this much in −ln p, as measured in noise.
const SLACK_OF_BOUND: f64 = 4.3;

/// A track that was traced back is smoothed over this many rows to each side.
const SMOOTHING_ROWS: f64 = 8.0;

/// The rows of a tail have less than this share of the log-likelihood ratio that those in a track's middle have.
const TAIL_SHARE: f64 = 0.25;

/// A tail is cut off if it falls short of that by this much in all.
const LEAST_LOSS_OF_TAIL: f64 = 8.0;

/// Rows of cells, whose top bits index a [`RatioTable`].
#[derive(Clone, Copy)]
pub struct CellRows<'a> {
    /// These start with the first cell of zone 0 in row 0.
    pub values: &'a [u16],
    /// The distance from a cell to the one that a track of slope 0 reaches in the next row.
    pub pitch: usize,
    pub zones: usize,
    /// The number of low bits that a cell's index leaves out.
    pub dropped_bits: u32,
}

/// The detector for spectrograms of one size.
#[derive(Clone, Debug)]
pub struct Tracker {
    pub model: TrackModel,
    pub rows: usize,
    pub ratios: RatioTable,
    /// A zone's score must exceed this.
    pub threshold: u64,
}

/// The track that gave a zone its score.
pub struct TrackedTone {
    pub first_row: usize,
    /// Its cell in each row from that one on.
    pub cells: Vec<f64>,
}

impl CellRows<'_> {
    /// The cells of some zones in one row.
    pub fn row(&self, row: usize, zones: &Range<usize>) -> &[u16] {
        &self.values[row * self.pitch..][zones.start * TRACKED_ZONE..zones.end * TRACKED_ZONE]
    }
}

impl TrackedTone {
    /// The smoothed track. Its times count rows from the start of row 0, and its frequencies count cells.
    pub fn track(&self) -> Track {
        let points = Vec::from_iter((self.first_row..).zip(&self.cells).map(|(row, &cell)| (row as f64 + 0.5, cell)));
        let rows = self.first_row as f64..(self.first_row + self.cells.len()) as f64;
        Track::sampled(&rows, 1.0, |row| smoothed_at(&points, row, SMOOTHING_ROWS).at(row))
    }
}

impl Tracker {
    /// The score of the greatest sum that does not overflow.
    pub const GREATEST_SCORE: f32 = f32::MAX_EXP as f32 * std::f32::consts::LN_2 * SCORE_STEPS;

    /// One zone of noise passes with probability exp(−`least_minus_ln_p`).
    pub fn new(model: TrackModel, rows: usize, ratios: RatioTable, least_minus_ln_p: f64) -> Self {
        let tracker = Self { model, rows, ratios, threshold: 0 };
        let ln_threshold = tracker.ln_mean_in_noise() + least_minus_ln_p - SLACK_OF_BOUND;
        Self { threshold: (ln_threshold * f64::from(SCORE_STEPS)) as u64, ..tracker }
    }

    /// The rows are filled up to a whole number of periods, with ratios of 1.
    pub fn padded_rows(&self) -> usize {
        self.rows.next_multiple_of(self.model.period)
    }

    pub fn edge_weight(&self) -> f32 {
        EDGE_SHARE * self.rows as f32
    }

    /// The weight of ending in a row that is the last of a period.
    fn end_weight(&self, row: usize) -> f32 {
        self.model.period as f32 + if row + 1 == self.padded_rows() { self.edge_weight() } else { 0.0 }
    }

    fn ln_mean_in_noise(&self) -> f64 {
        let end_rows = (self.model.period - 1..self.padded_rows()).step_by(self.model.period);
        let of_row = |row: usize| f64::from(self.end_weight(row) * (self.edge_weight() + (row + 1) as f32));
        libm::log(end_rows.map(of_row).sum::<f64>() * (self.model.slopes() * TRACKED_ZONE) as f64)
    }

    /// −ln of the chance that one zone of noise has such a score.
    pub fn minus_ln_p(&self, score: u64) -> f64 {
        score as f64 / f64::from(SCORE_STEPS) - self.ln_mean_in_noise() + SLACK_OF_BOUND
    }

    /// The score of every zone, or `u16::MAX` where the sum has overflowed.
    pub fn scores(&self, cells: CellRows) -> Vec<u16> {
        self.scores_of(cells, 0..cells.zones)
    }

    /// The zones from which a track can reach one, among so many in all.
    pub fn cone_of(&self, zone: usize, zones: usize) -> Range<usize> {
        let half_width = (MOST_SHIFT * self.padded_rows()).div_ceil(TRACKED_ZONE);
        zone.saturating_sub(half_width)..zones.min(zone + half_width + 1)
    }

    /// As [`Self::scores`], for only some zones.
    pub fn scores_of(&self, cells: CellRows, zones: Range<usize>) -> Vec<u16> {
        let cone = self.cone_of(zones.start, cells.zones).start..self.cone_of(zones.end - 1, cells.zones).end;
        let mut totals = vec![[0.0; TRACKED_ZONE]; zones.len()];
        self.run(cells, cone, |_, zone, ends| {
            if let Some(total) = totals.get_mut(zone.wrapping_sub(zones.start)) {
                add_lanes(total, ends);
            }
        });
        totals.iter().map(|total| (libm::logf(total.iter().sum()) * SCORE_STEPS) as u16).collect()
    }

    /// The score of one zone, and the row in which most of its tracks end.
    pub fn score(&self, cells: CellRows, zone: usize) -> (u64, usize) {
        let mut total = [0.0; TRACKED_ZONE];
        let mut best_row = 0;
        let mut best_sum = 0.0;
        self.run(cells, self.cone_of(zone, cells.zones), |row, at, ends| {
            if at == zone {
                add_lanes(&mut total, ends);
                let sum: f32 = ends.iter().sum();
                if sum > best_sum {
                    best_row = row.min(self.rows - 1);
                    best_sum = sum;
                }
            }
        });
        let sum: f32 = total.iter().sum();
        // An overflow spreads to other zones in later rows, so the zone in which it began must win.
        let overflowed_score = OVERFLOWED_SCORE + (self.rows - best_row) as u64;
        (if sum.is_finite() { (libm::logf(sum) * SCORE_STEPS) as u64 } else { overflowed_score }, best_row)
    }

    /// Traces the tracks that pass through a zone in some row, back to where they most likely start and on to where they end.
    pub fn trace(&self, cells: CellRows, zone: usize, row: usize) -> TrackedTone {
        let ratio_at = |row: usize, cell: i64| {
            let is_inside = (0..(cells.zones * TRACKED_ZONE) as i64).contains(&cell);
            let value = if is_inside { cells.values[row * cells.pitch + cell as usize] } else { 0 };
            self.ratios.0[usize::from((value >> cells.dropped_bits) as u8)]
        };
        let first_cell = (zone * TRACKED_ZONE) as i64;
        let ending = Ending::Likeliest { fade_rows: self.rows, least_per_row: 0.0 };
        let backwards = |steps: usize, cell: i64| ratio_at(row - steps, cell);
        let FollowedTrack { cells: mut earlier, ln_ratios } =
            follow(self.model, backwards, row + 1, first_cell..first_cell + TRACKED_ZONE as i64, ending);
        earlier.truncate(rows_with_tone(&ln_ratios).end);

        // A sum that has overflowed no longer shows where its tone ends, so the tone is followed again from its start.
        let first_row = row + 1 - earlier.len();
        let start_cell = earlier[earlier.len() - 1].round() as i64;
        let forwards = |steps: usize, cell: i64| ratio_at(first_row + steps, cell);
        let ending = Ending::Likeliest { fade_rows: earlier.len() / 2, least_per_row: 0.0 };
        let whole = follow(self.model, forwards, self.rows - first_row, start_cell - 1..start_cell + 2, ending);
        let passes_zone =
            whole.cells.get(row - first_row).is_some_and(|cell| (cell - earlier[0]).abs() <= TRACKED_ZONE as f64);
        if !passes_zone {
            return TrackedTone { first_row, cells: earlier.into_iter().rev().collect() };
        }
        let rows = rows_with_tone(&whole.ln_ratios);
        TrackedTone { first_row: first_row + rows.start, cells: whole.cells[rows].to_vec() }
    }

    /// Runs the recursion over the tracks that stay within some zones. `take` gets a row, a zone, and the weighted sum of
    /// the tracks that end in each of its cells. It gets each zone's rows in order.
    fn run(&self, cells: CellRows, zones: Range<usize>, take: impl FnMut(usize, usize, [f32; TRACKED_ZONE])) {
        dispatch!(Level::new(), simd => self.run_with(simd, cells, zones, take))
    }

    #[inline(always)]
    fn run_with<S: Simd>(
        &self,
        simd: S,
        cells: CellRows,
        zones: Range<usize>,
        mut take: impl FnMut(usize, usize, [f32; TRACKED_ZONE]),
    ) {
        let model = self.model;
        let rows = self.padded_rows();
        let mut held = HeldStates::new(model.slopes(), rows, zones.len(), self.edge_weight());
        let shift_before = |slope, row: usize| row.checked_sub(1).map_or(0, |row| model.shift(slope, row));
        let load_offsets = Vec::from_iter((0..rows).flat_map(|row| {
            (0..model.slopes()).map(move |slope| (TRACKED_ZONE as i64 - shift_before(slope, row)) as u8)
        }));

        // The ratios carry the probability of a turn, which saves a product for each state.
        let ratios = self.ratios.0.map(|ratio| ratio * model.turn);
        let odds = f32x16::splat(simd, model.odds_of_keeping_slope());
        let start_weight = f32x16::splat(simd, model.period as f32);
        let mut pass_ratios = [0.0; ZONES_PER_PASS * TRACKED_ZONE];
        // Each row of a pass lies a zone lower than the one before, so all that it needs has been done.
        for pass_start in (0..zones.len() + rows).step_by(ZONES_PER_PASS) {
            held.slide_to(pass_start);
            let HeldStates { ref mut states, pitch, first_place, .. } = held;
            for row in (pass_start + 1).saturating_sub(zones.len())..rows.min(pass_start + ZONES_PER_PASS) {
                let pass_zones = pass_start.saturating_sub(row)..zones.len().min(pass_start + ZONES_PER_PASS - row);
                let pass_ratios = &mut pass_ratios[..pass_zones.len() * TRACKED_ZONE];
                if row < self.rows {
                    let values = &cells.values[row * cells.pitch + (zones.start + pass_zones.start) * TRACKED_ZONE..];
                    for (ratio, value) in pass_ratios.iter_mut().zip(values) {
                        *ratio = ratios[usize::from((value >> cells.dropped_bits) as u8)];
                    }
                } else {
                    pass_ratios.fill(model.turn);
                }
                let load_offsets = &load_offsets[row * model.slopes()..][..model.slopes()];
                let is_start = row % model.period == 0;
                let is_end = (row + 1) % model.period == 0;
                let end_weight = self.end_weight(row) / model.turn;
                for (zone, ratios) in pass_zones.clone().zip(pass_ratios.as_chunks().0) {
                    let ratios = f32x16::load_array_ref(simd, ratios);
                    let stored_at = (zone + rows - row - first_place) * TRACKED_ZONE;
                    let step = ZoneStep { simd, stored_at, load_offsets, start_weight, ratios, odds };
                    let states = states.chunks_exact_mut(pitch);
                    let sums = match (is_start, is_end) {
                        (false, false) => step.advance::<false, false>(states),
                        (true, false) => step.advance::<true, false>(states),
                        (false, true) => step.advance::<false, true>(states),
                        (true, true) => step.advance::<true, true>(states),
                    };
                    if is_end {
                        take(row, zones.start + zone, (sums * end_weight).into());
                    }
                }
                // No track comes in from beyond the last zone.
                if pass_zones.end == zones.len() {
                    let beyond = (zones.len() + rows - row - first_place) * TRACKED_ZONE;
                    states.chunks_mut(pitch).for_each(|of_slope| of_slope[beyond..][..TRACKED_ZONE].fill(0.0));
                }
            }
        }
    }
}

/// The rows of a track without any long tail that shows far less of the tone than its middle does. Among so many tracks,
/// one through noise costs almost nothing. `ln_ratios` has the log-likelihood ratio up to each row.
fn rows_with_tone(ln_ratios: &[f64]) -> Range<usize> {
    let rows = ln_ratios.len();
    let total = ln_ratios[rows - 1];
    let rows_until = |share: f64| ln_ratios.iter().position(|&ln_ratio| ln_ratio >= share * total).unwrap_or(0);
    let per_middle_row = total / 2.0 / (rows_until(0.75).saturating_sub(rows_until(0.25)) + 1) as f64;
    let least_per_row = TAIL_SHARE * per_middle_row.max(0.0);
    // This is the ratio of the rows before one, if each must have its least.
    let excess_before =
        |row: usize| row.checked_sub(1).map_or(0.0, |last| ln_ratios[last]) - least_per_row * row as f64;
    let by_excess = |&a: &usize, &b: &usize| excess_before(a).total_cmp(&excess_before(b));
    let middle = rows_until(0.5);
    let start = (0..=middle).min_by(by_excess).filter(|&start| excess_before(start) < -LEAST_LOSS_OF_TAIL);
    let is_far_better = |&end: &usize| excess_before(end) > excess_before(rows) + LEAST_LOSS_OF_TAIL;
    start.unwrap_or(0)..(middle + 1..=rows).max_by(by_excess).filter(is_far_better).unwrap_or(rows)
}

/// The step that takes the states of one zone through a row.
struct ZoneStep<'a, S: Simd> {
    simd: S,
    /// Where the zone is stored among each slope's states, and how far beyond that each slope's are loaded.
    stored_at: usize,
    load_offsets: &'a [u8],
    start_weight: f32x16<S>,
    ratios: f32x16<S>,
    odds: f32x16<S>,
}

impl<S: Simd> ZoneStep<'_, S> {
    /// Tracks start in this row if `STARTS`. If `ENDS`, this returns the states' sum over the slopes before they turn.
    #[inline(always)]
    fn advance<const STARTS: bool, const ENDS: bool>(&self, by_slope: ChunksExactMut<f32>) -> f32x16<S> {
        let windows = by_slope.map(|states| &mut states[self.stored_at..][..3 * TRACKED_ZONE]);
        let mut windows = windows.zip(self.load_offsets);
        let mut below = f32x16::splat(self.simd, 0.0);
        let Some((mut window, &offset)) = windows.next() else { return below };
        let mut current = self.weighed::<STARTS>(window, offset);
        let mut sum = current;
        for (window_above, &offset) in windows {
            let above = self.weighed::<STARTS>(window_above, offset);
            (current * self.odds + (below + above)).store_slice(&mut window[..TRACKED_ZONE]);
            if ENDS {
                sum += above;
            }
            below = current;
            current = above;
            window = window_above;
        }
        (current * self.odds + below).store_slice(&mut window[..TRACKED_ZONE]);
        sum
    }

    #[inline(always)]
    fn weighed<const STARTS: bool>(&self, window: &[f32], offset: u8) -> f32x16<S> {
        // The remainder changes no offset. It spares the innermost loop a check of its bounds.
        let start = usize::from(offset) % (2 * TRACKED_ZONE);
        let states = f32x16::from_slice(self.simd, &window[start..start + TRACKED_ZONE]);
        (if STARTS { states + self.start_weight } else { states }) * self.ratios
    }
}

#[inline(always)]
fn add_lanes(totals: &mut [f32; TRACKED_ZONE], values: [f32; TRACKED_ZONE]) {
    totals.iter_mut().zip(values).for_each(|(total, value)| *total += value);
}
