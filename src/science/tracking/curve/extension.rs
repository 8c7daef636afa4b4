//! Extends a track at both ends, step by step, until its tone is lost or the time ends.

use std::ops::Range;

use super::look::Look;
use super::tracer::{CurveTracer, times_of};
use crate::science::tones::Track;
use crate::science::tracking::Parabola;

/// An end is extended in bins of up to this many times the narrowest.
const WIDEST_FACTOR: f64 = 16.0;

/// An extension must add this much to the log-likelihood ratio.
const LEAST_GAIN_OF_EXTENSION: f64 = 5.0;

/// An end is extrapolated from this many rows before it.
const BEHIND_ROWS: f64 = 28.0;

/// One step looks this many rows beyond an end.
const AHEAD_ROWS: f64 = 96.0;

/// The tone is followed from this many rows before an end, so that its slope is known there.
const OVERLAP_ROWS: f64 = 6.0;

/// This many rows at an end are not trusted.
const DOUBTFUL_ROWS: f64 = 3.0;

/// An extension is good if it adds this many rows, and `GOOD_GAIN` to the log-likelihood ratio.
const GOOD_ROWS: f64 = 12.0;
const GOOD_GAIN: f64 = 40.0;

/// The curvature of an end is trusted if the curve has at least this many rows.
const FEWEST_ROWS_FOR_CURVATURE: f64 = 8.0;

/// A track as far as it is known.
pub struct RoughCurve {
    pub track: Track,
    /// How many of the source's rows are averaged.
    pub merged_rows: usize,
    /// The length of the rows with which its start and its end were followed.
    pub end_row_lens: [f64; 2],
    /// The width of the bins with which its start and its end were last followed well.
    end_bins: [f64; 2],
    /// The widest bins with which any part was followed.
    pub widest_bin: f64,
    /// The log-likelihood ratio that its extensions have added.
    pub gain: f64,
    /// The times through which it was followed well, each with the width of the bins.
    pub sure_parts: Vec<(Range<f64>, f64)>,
}

/// A new end for a rough curve.
struct Extension {
    track: Track,
    bin: f64,
    row_len: f64,
    /// The log-likelihood ratio of its new rows.
    gain: f64,
    /// Whether the tone was followed so far that wider bins need not be tried.
    is_good: bool,
}

impl RoughCurve {
    fn append(&mut self, extension: Extension, direction: f64) {
        let Range { start, end } = times_of(&extension.track);
        let joint = if direction > 0.0 { start } else { end };
        if extension.is_good {
            let doubtful_len = DOUBTFUL_ROWS * extension.row_len;
            let sure = if direction > 0.0 { start..end - doubtful_len } else { start + doubtful_len..end };
            self.sure_parts.push((sure, extension.bin));
            self.end_bins[usize::from(direction > 0.0)] = extension.bin;
        }
        let Track(points) = &mut self.track;
        points.retain(|&(time, _)| direction * (joint - time) > extension.row_len / 8.0);
        let position = if direction > 0.0 { points.len() } else { 0 };
        points.splice(position..position, extension.track.0);
        self.widest_bin = self.widest_bin.max(extension.bin);
        self.end_row_lens[usize::from(direction > 0.0)] = extension.row_len;
        self.gain += extension.gain;
    }
}

impl CurveTracer<'_> {
    /// Extends both ends of a track, which was followed as in some look.
    pub(super) fn extended(&mut self, track: Track, look: &Look) -> RoughCurve {
        let mut rough = RoughCurve {
            track,
            merged_rows: look.merged_rows,
            end_row_lens: [look.cells.row_len; 2],
            end_bins: [look.cells.bin; 2],
            widest_bin: look.cells.bin,
            gain: 0.0,
            sure_parts: Vec::new(),
        };
        for direction in [1.0, -1.0] {
            while let Some(extension) = self.best_extension(&rough, direction) {
                rough.append(extension, direction);
            }
        }
        rough
    }

    /// Takes the narrowest bins in which the tone is followed well, or else the bins that gain most. It is sought beyond a
    /// fade only if nothing else helps.
    fn best_extension(&mut self, rough: &RoughCurve, direction: f64) -> Option<Extension> {
        let end_bin = rough.end_bins[usize::from(direction > 0.0)];
        let widest_bin =
            (WIDEST_FACTOR * self.narrowest_bin).min(self.most_widening * end_bin).max(2.0 * self.first_bin);
        let doubled = |&bin: &f64| (bin < 0.75 * widest_bin).then_some(2.0 * bin);
        let bins = Vec::from_iter(std::iter::successors(Some(self.narrowest_bin.max(self.first_bin / 2.0)), doubled));
        for may_fade in [false, true] {
            let mut best: Option<Extension> = None;
            for &bin in &bins {
                let fade = if may_fade { self.fade_at(bin) } else { 0.0 };
                if may_fade && fade == 0.0 {
                    continue;
                }
                let Some(extension) = self.extension(rough, direction, bin, fade) else { continue };
                if extension.is_good {
                    return Some(extension);
                }
                best = best.filter(|best| best.gain >= extension.gain).or(Some(extension));
            }
            if best.is_some() {
                return best;
            }
        }
        None
    }

    /// Follows the tone further into the future if `direction` is 1, or into the past if it is −1. Returns
    /// `None` if this gains nothing.
    fn extension(&mut self, rough: &RoughCurve, direction: f64, bin: f64, fade: f64) -> Option<Extension> {
        let is_forwards = direction > 0.0;
        let known = times_of(&rough.track);
        let end_row_len = rough.end_row_lens[usize::from(is_forwards)];
        let (reached, limit) = if is_forwards { (known.end, self.times.end) } else { (known.start, self.times.start) };
        let row_len = rough.merged_rows as f64 * self.source.row_len(bin);
        if direction * (limit - reached) < row_len.max(end_row_len) {
            return None;
        }
        // The last rows are often wrong, since the tone was being lost in them.
        let doubtful_len = (DOUBTFUL_ROWS * end_row_len).min((known.end - known.start) / 3.0);
        let trusted = reached - direction * doubtful_len;
        let trusted_len = known.end - known.start - doubtful_len;
        let near = trusted - direction * trusted_len.min(OVERLAP_ROWS * row_len);
        let far = reached + direction * (AHEAD_ROWS * row_len + 2.0 * fade);
        let times = near.min(far)..near.max(far);

        let behind = trusted - direction * trusted_len.min(BEHIND_ROWS * row_len);
        let parabola = Parabola::of_track(&rough.track, (behind.min(trusted), behind.max(trusted)));
        let shows_curvature = trusted_len >= FEWEST_ROWS_FOR_CURVATURE * row_len;
        let extrapolated = |time: f64| if shows_curvature { parabola.at(time) } else { parabola.line_at(time) };
        let offset = rough.track.frequency_at(near) - extrapolated(near);
        let guide = Track::sampled(&times, row_len / 4.0, |time| extrapolated(time) + offset);
        let mut cells = self.cells(&guide, &times, bin, rough.merged_rows)?;
        cells.blank_stronger_lines(&(near.min(trusted)..near.max(trusted)));
        let (traced, gain) = cells.follow_on(is_forwards, trusted, reached, fade);
        let new_end = if is_forwards { traced.times.end } else { traced.times.start };
        let new_rows = direction * (new_end - reached) / cells.row_len;
        let is_to_limit = direction * (limit - new_end) < cells.row_len;
        let is_last_step = is_to_limit && new_rows <= DOUBTFUL_ROWS;
        let least_gain = if is_last_step { f64::MIN } else { LEAST_GAIN_OF_EXTENSION };
        // The new part takes over in the middle of the overlap, where both are good.
        let joint = (near + trusted) / 2.0;
        (new_rows > 0.5 && gain >= least_gain).then(|| Extension {
            track: cells.smoothed(&traced, &(joint.min(new_end)..joint.max(new_end))),
            bin: cells.bin,
            row_len: cells.row_len,
            gain,
            is_good: (is_to_limit || new_rows >= GOOD_ROWS)
                && gain >= if is_last_step { LEAST_GAIN_OF_EXTENSION } else { GOOD_GAIN },
        })
    }

    fn fade_at(&self, bin: f64) -> f64 {
        if bin <= self.widest_bin_in_fade { self.longest_fade } else { 0.0 }
    }
}
