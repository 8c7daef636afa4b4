//! Follows a whole curve again in ever narrower bins, each time along the track that the last have given.

use std::ops::Range;

use super::extension::RoughCurve;
use super::tracer::{CONVINCING_GAIN, CurveTracer, STRAIGHT_BINS};
use crate::science::tones::Track;
use crate::science::tracking::guided_cells::{GuidedCells, TracedPoints};
use crate::science::tracking::smoothing::{Parabola, smoothed_at, thinned};

/// A part that was followed well is not corrected in bins that are over this many times as wide.
const SETTLED_FACTOR: f64 = 1.5;

/// Narrower bins must keep this share of the tone's power.
const KEPT_SHARE: f64 = 0.6;

/// A tone has no more than this share of its power on its flanks. A wider signal has no one track.
const MOST_FLANK_SHARE: f64 = 0.25;

/// A track's points are dropped where a chord misses them by less than this.
const TOLERANCE_BINS: f64 = 0.02;

pub struct Curve {
    /// It has two points if the tone keeps to a straight line.
    pub track: Track,
    /// The narrowest bins that hold the tone.
    pub bin: f64,
    /// How much of the tone's log-likelihood ratio it owes to raised noise, as its flanks show that.
    pub ln_ratio_from_flanks: f64,
}

impl CurveTracer<'_> {
    /// Follows the whole curve again, in the narrowest bins that hold the tone.
    pub(super) fn refined(&mut self, rough: RoughCurve) -> Option<Curve> {
        let RoughCurve {
            mut track,
            merged_rows,
            end_row_lens: [first_row_len, last_row_len],
            widest_bin,
            sure_parts,
            ..
        } = rough;
        // The rows seldom fill the time exactly.
        let (start, end) = track.span();
        let start = if start - self.times.start < first_row_len { self.times.start } else { start };
        let end = if self.times.end - end < last_row_len { self.times.end } else { end };
        let times = start..end;

        // Bins that are twice as wide as any that were needed hold all of the tone's power, and may show where the curve
        // has cut a corner. A faint tone is clearer in narrower bins, if its curve is good enough for them.
        let narrowest_bin = self.narrowest_bin;
        let halved = |bin: f64| Some(bin / 2.0).filter(|&half| half > 0.75 * narrowest_bin);
        let mut bin = 2.0 * widest_bin;
        let cells_along = |tracer: &mut Self, track: &Track, bin: f64| {
            let mut cells = tracer.cells(track, &times, bin, merged_rows)?;
            // In bins that are much wider than a part needed, a stronger line could draw its track away.
            let settled = sure_parts.iter().filter(|&&(_, sure_bin)| bin > SETTLED_FACTOR * sure_bin);
            settled.for_each(|(part, _)| cells.keep_to_guide(part));
            cells.blank_stronger_lines(&times);
            Some(cells)
        };
        let mut cells = cells_along(self, &track, bin)?;
        let mut least_power = KEPT_SHARE * cells.power_on_guide();
        let mut traced = cells.follow_both_ways(true);
        while let Some(finer_bin) = halved(bin)
            && let Some(finer) = cells_along(self, &track, finer_bin)
        {
            let finer_traced = finer.follow_both_ways(true);
            if finer_traced.ln_ratio < traced.ln_ratio && traced.ln_ratio > CONVINCING_GAIN {
                break;
            }
            least_power = KEPT_SHARE * cells.power_on_guide();
            (bin, cells, traced) = (finer_bin, finer, finer_traced);
        }
        (track, cells) = self.corrected(&cells, &traced, &times, bin, merged_rows)?;

        let holds_tone = |cells: &GuidedCells| cells.power_on_guide() >= least_power;
        while let Some(finer_bin) = halved(bin)
            && let Some(finer) = cells_along(self, &track, finer_bin)
            && let Some(corrected) = self
                .corrected(&finer, &finer.follow_both_ways(true), &times, finer_bin, merged_rows)
                .filter(|(_, cells)| holds_tone(cells))
        {
            bin = finer_bin;
            (track, cells) = corrected;
        }

        let fit = Parabola::of_track(&track, (start, end));
        let track = if fit.wander > STRAIGHT_BINS * cells.bin {
            thinned(&track.0, TOLERANCE_BINS * cells.bin)
        } else {
            Track([start, end].map(|time| (time, fit.line_at(time))).into())
        };
        let excess = cells.excess_at(0);
        let flank_excess = cells.excess_on_flanks();
        let ln_ratio_from_flanks = cells.rows() as f64 * flank_excess * excess / (1.0 + excess);
        (flank_excess < MOST_FLANK_SHARE * excess).then_some(Curve { track, bin: cells.bin, ln_ratio_from_flanks })
    }

    /// Corrects the guide of some cells, and returns it with the cells along it.
    fn corrected(
        &mut self,
        cells: &GuidedCells,
        traced: &TracedPoints,
        times: &Range<f64>,
        bin: f64,
        merged_rows: usize,
    ) -> Option<(Track, GuidedCells)> {
        let Track(points) = cells.smoothed(traced, times);
        // The guide may have been made from shorter rows, and has their noise.
        let track =
            Track::sampled(times, cells.row_len / 4.0, |time| smoothed_at(&points, time, 1.5 * cells.row_len).at(time));
        let cells = self.cells(&track, times, bin, merged_rows)?;
        Some((track, cells))
    }
}
