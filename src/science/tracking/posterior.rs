//! Follows one track from a known place, by the forward-backward algorithm.
//!
//! The forward pass finds how likely each state is, given the rows so far, and where the tone ends. The backward pass
//! adds what the later rows show. Only the cells that are not yet ruled out are kept, so a strong tone costs little.

use std::ops::Range;

use super::{MOST_SHIFT, TrackModel};

/// A cell is dropped once it is this much less likely than the likeliest, or lies this far from it. In a stretch of noise the
/// likeliest cell can run far from a faint tone's.
const NEGLIGIBLE_SHARE: f32 = 1e-7;
const MOST_CELLS_BESIDE: usize = 400;

/// A tone is not given up before the log-likelihood ratio has fallen by this much.
const LEAST_FALL: f64 = 14.0;

/// Noise after a tone's end often adds up to this much to the log-likelihood ratio, so such a tail is left out. Most tones
/// last throughout, though, so one that comes within this of its best in the last row ends there.
const DOUBTFUL_TAIL: f64 = 3.0;

#[derive(Clone, Copy)]
pub enum Ending {
    /// The tone is known to last to the last row.
    LastRow,
    /// It ends where the evidence for it is greatest, if each row must add a log-likelihood ratio of `least_per_row`. It may
    /// fade for some rows before that.
    Likeliest { fade_rows: usize, least_per_row: f64 },
}

pub struct FollowedTrack {
    /// Its median cell in each row, up to the one in which it ends.
    pub cells: Vec<f64>,
    /// The logarithm of the likelihood ratio up to each of those rows, averaged over all tracks.
    pub ln_ratios: Vec<f64>,
}

impl Ending {
    pub fn least_per_row(self) -> f64 {
        if let Self::Likeliest { least_per_row, .. } = self { least_per_row } else { 0.0 }
    }
}

impl FollowedTrack {
    pub fn ln_ratio(&self) -> f64 {
        self.ln_ratios.last().copied().unwrap_or(0.0)
    }
}

/// A value for each state of one row.
struct RowStates {
    first_cell: i64,
    /// [cell][slope].
    values: Vec<f32>,
}

/// `ratio_at` gives the likelihood ratio at a row and a cell, which must be above 0. The track starts in row 0, in one
/// of `first_cells` and with any slope.
pub fn follow(
    model: TrackModel,
    ratio_at: impl Fn(usize, i64) -> f32,
    rows: usize,
    first_cells: Range<i64>,
    ending: Ending,
) -> FollowedTrack {
    let state_count = first_cells.clone().count() * model.slopes();
    let mut states = RowStates { first_cell: first_cells.start, values: vec![1.0 / state_count as f32; state_count] };
    let mut forwards = Vec::new();
    let mut ln_ratios = Vec::new();
    let evidence_in = |ln_ratios: &[f64], row: usize| ln_ratios[row] - row as f64 * ending.least_per_row();
    let mut best_row = 0;
    for row in 0..rows {
        let of_row = libm::log(states.weigh(model, |cell| ratio_at(row, cell)).into());
        ln_ratios.push(ln_ratios.last().unwrap_or(&0.0) + of_row);
        states.drop_unlikely_cells(model);
        let next = states.advanced(model, row);
        forwards.push(std::mem::replace(&mut states, next));

        let fall = evidence_in(&ln_ratios, best_row) - evidence_in(&ln_ratios, row);
        match ending {
            Ending::Likeliest { fade_rows, .. } if fall > LEAST_FALL && row > best_row + fade_rows => break,
            _ if fall <= 0.0 => best_row = row,
            _ => {}
        }
    }
    let is_near_best = |&row: &usize| evidence_in(&ln_ratios, row) >= evidence_in(&ln_ratios, best_row) - DOUBTFUL_TAIL;
    let lasts_throughout = matches!(ending, Ending::LastRow) || (ln_ratios.len() == rows && is_near_best(&(rows - 1)));
    let kept_rows = if lasts_throughout { rows } else { (0..best_row).find(is_near_best).unwrap_or(best_row) + 1 };
    forwards.truncate(kept_rows);
    ln_ratios.truncate(kept_rows);

    let mut cells = vec![0.0; kept_rows];
    let mut later: Option<RowStates> = None;
    for (row, forward) in forwards.iter().enumerate().rev() {
        let mut backward = forward.likelihoods_of(later.as_ref(), model, row);
        cells[row] = forward.median_cell(&backward, model);
        backward.weigh(model, |cell| ratio_at(row, cell));
        later = Some(backward);
    }
    FollowedTrack { cells, ln_ratios }
}

/// A slope's value once the tracks of one cell have turned.
fn after_turning(of_cell: &[f32], slope: usize, turn: f32) -> f32 {
    let beside = of_cell.get(slope.wrapping_sub(1)).unwrap_or(&0.0) + of_cell.get(slope + 1).unwrap_or(&0.0);
    (1.0 - 2.0 * turn) * of_cell[slope] + turn * beside
}

impl RowStates {
    /// Multiplies each cell by its ratio, and scales all to a sum of 1. Returns their sum before that scaling.
    fn weigh(&mut self, model: TrackModel, ratio_at: impl Fn(i64) -> f32) -> f32 {
        for (cell, of_cell) in (self.first_cell..).zip(self.values.chunks_mut(model.slopes())) {
            let ratio = ratio_at(cell);
            of_cell.iter_mut().for_each(|value| *value *= ratio);
        }
        let sum = self.values.iter().sum::<f32>().max(f32::MIN_POSITIVE);
        // The floor keeps the values clear of denormal numbers, which are slow.
        self.values.iter_mut().for_each(|value| *value = (*value / sum).max(NEGLIGIBLE_SHARE * NEGLIGIBLE_SHARE));
        sum
    }

    fn drop_unlikely_cells(&mut self, model: TrackModel) {
        let sums = Vec::from_iter(self.values.chunks(model.slopes()).map(|of_cell| of_cell.iter().sum::<f32>()));
        let likeliest = (0..sums.len()).max_by(|&a, &b| sums[a].total_cmp(&sums[b])).unwrap_or(0);
        let near = likeliest.saturating_sub(MOST_CELLS_BESIDE)..sums.len().min(likeliest + MOST_CELLS_BESIDE + 1);
        let is_likely = |&cell: &usize| sums[cell] >= NEGLIGIBLE_SHARE * sums[likeliest];
        let first = near.clone().find(is_likely).unwrap_or(likeliest);
        let last = near.clone().rfind(is_likely).unwrap_or(likeliest);
        self.values.truncate((last + 1) * model.slopes());
        self.values.drain(..first * model.slopes());
        self.first_cell += first as i64;
    }

    /// The states of the next row, before its cells are weighed.
    fn advanced(&self, model: TrackModel, row: usize) -> Self {
        let slopes = model.slopes();
        let mut values = vec![0.0; self.values.len() + 2 * MOST_SHIFT * slopes];
        for (cell, of_cell) in self.values.chunks(slopes).enumerate() {
            for slope in 0..slopes {
                let next_cell = ((cell + MOST_SHIFT) as i64 + model.shift(slope, row)) as usize;
                values[next_cell * slopes + slope] = after_turning(of_cell, slope, model.turn);
            }
        }
        Self { first_cell: self.first_cell - MOST_SHIFT as i64, values }
    }

    /// For each of these states, the likelihood of the later rows. `later` has that of the next row's states, with their
    /// own cells, and is `None` after the last row.
    fn likelihoods_of(&self, later: Option<&Self>, model: TrackModel, row: usize) -> Self {
        let slopes = model.slopes();
        let mut values = vec![1.0; self.values.len()];
        if let Some(later) = later {
            let mut reached = vec![0.0; slopes];
            for (cell, of_cell) in (self.first_cell - later.first_cell..).zip(values.chunks_mut(slopes)) {
                for (slope, value) in reached.iter_mut().enumerate() {
                    let index = (cell + model.shift(slope, row)) * slopes as i64 + slope as i64;
                    *value = later.values.get(index as usize).copied().unwrap_or(0.0);
                }
                (0..slopes).for_each(|slope| of_cell[slope] = after_turning(&reached, slope, model.turn));
            }
        }
        Self { first_cell: self.first_cell, values }
    }

    /// The median of the posterior, which is the product of these states and the later rows' likelihoods for them.
    fn median_cell(&self, likelihoods: &Self, model: TrackModel) -> f64 {
        let cells = self.values.chunks(model.slopes()).zip(likelihoods.values.chunks(model.slopes()));
        let weight_of = |(forward, backward): (&[f32], &[f32])| {
            forward.iter().zip(backward).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum::<f64>()
        };
        let weights = Vec::from_iter(cells.map(weight_of));
        let mut weight_left = weights.iter().sum::<f64>() / 2.0;
        for (cell, weight) in (self.first_cell..).zip(weights) {
            if weight > weight_left {
                return cell as f64 - 0.5 + weight_left / weight;
            }
            weight_left -= weight;
        }
        self.first_cell as f64
    }
}
