//! Looks for a tone in a strip along its seed, and follows it both ways from where it is clearest.

use super::tracer::{CurveTracer, STRAIGHT_BINS, STRIP_BINS, times_of};
use crate::science::tones::Track;
use crate::science::tracking::guided_cells::{GuidedCells, TracedPoints};

/// A seed is looked at in bins that are these many times as wide as those that showed the tone.
const BIN_FACTORS: [f64; 5] = [1.0, 2.0, 4.0, 8.0, 16.0];

/// A faint tone's further looks. Each pair is the width of the bins as a multiple of the first look's, and the number of
/// bins to each side of the seed.
const WIDE_LOOKS: [(f64, f64); 3] = [(1.0, 48.0), (2.0, 96.0), (4.0, 96.0)];

/// A tone that has less than this log-likelihood ratio in each row is also looked at with its rows averaged.
const FAINT_LN_RATIO_PER_ROW: f64 = 0.3;

/// This many rows are then averaged into one.
const MERGED_ROWS: usize = 4;

/// A curve must have a log-likelihood ratio that exceeds that of a straight seed by this much.
const LEAST_GAIN_OVER_LINE: f64 = 3.0;

/// A strip along a seed, and the tone as it was followed through that.
pub struct Look {
    pub cells: GuidedCells,
    pub traced: TracedPoints,
    pub merged_rows: usize,
}

impl Look {
    /// Whether the tone does clearly better than one that keeps to the guide, which has some log-likelihood ratio.
    pub(super) fn leaves_guide(&self, ln_ratio_on_guide: f64) -> bool {
        self.traced.ln_ratio > ln_ratio_on_guide + LEAST_GAIN_OVER_LINE
            && self.traced.rms_offset() > STRAIGHT_BINS * self.cells.bin
    }
}

pub fn likeliest(looks: Vec<Look>) -> Option<Look> {
    looks.into_iter().max_by(|a, b| a.traced.ln_ratio.total_cmp(&b.traced.ln_ratio))
}

impl CurveTracer<'_> {
    /// Follows the tone both ways along a seed.
    fn look(&mut self, seed: &Track, bin: f64, merged_rows: usize, half_width_bins: f64) -> Option<Look> {
        let cells = self.strip(seed, &times_of(seed), bin, merged_rows, half_width_bins)?;
        Some(Look { traced: cells.follow_both_ways(false), cells, merged_rows })
    }

    /// A look in the bins that showed the tone, or in the narrowest that give enough rows.
    pub(super) fn first_look(&mut self, seed: &Track) -> Option<Look> {
        let bins = BIN_FACTORS.map(|factor| factor * self.first_bin);
        bins.into_iter().find_map(|bin| self.look(seed, bin, 1, STRIP_BINS))
    }

    /// A faint tone cannot be followed step by step, since no step is sure. So it gets more looks at all its time at once, in
    /// wider strips and at other resolutions.
    pub(super) fn looks_beside(&mut self, seed: &Track, first: Look) -> Vec<Look> {
        let bin = first.cells.bin;
        let mut looks = Vec::new();
        if first.cells.is_faint() {
            looks.extend(
                WIDE_LOOKS
                    .into_iter()
                    .filter_map(|(factor, half_width_bins)| self.look(seed, factor * bin, 1, half_width_bins)),
            );
        }
        if first.traced.ln_ratio < FAINT_LN_RATIO_PER_ROW * first.cells.rows() as f64 {
            looks.extend(self.look(seed, bin, MERGED_ROWS, 2.0 * STRIP_BINS));
        }
        looks.push(first);
        looks
    }
}
