//! Traces the whole curve of a tone, from a *seed*: a track that the tone keeps to for at least a part of its time.
//!
//! The tracker only ever works in a narrow strip along a guide, which is the best track known so far. The strip is
//! dechirped along that guide, so the tone may drift at any rate. There are three steps:
//!
//! 1. If the seed is a straight line, the tone is followed both ways from where it most surely lies on that.
//! 2. Each end is extrapolated, and the tone is followed further, until it is lost or the time ends. Narrow bins give a
//!    track inertia, so that it goes straight on where another tone crosses. Wider bins, which have shorter rows and allow
//!    sharper bends, are used only where those fail.
//! 3. The whole curve is followed again in ever narrower bins, for as long as they hold the tone.
//!
//! Times and frequencies are in whichever units the source has.

use std::ops::Range;

use super::TrackSpectrogram;
use super::evidence::{GuidedCells, TracedPoints};
use super::smoothing::{Parabola, smoothed_at, thinned};
use crate::science::tones::Track;

/// A tone that a search finds may fade for this share of the time searched, and still be one tone.
pub const FADE_SHARE: f64 = 0.07;

/// The strip reaches this many bins to each side of its guide.
const STRIP_BINS: f64 = 12.0;

/// An end is extended in bins of up to this many times the narrowest.
const WIDEST_FACTOR: f64 = 16.0;

/// A seed is looked at in bins that are these many times as wide as those that showed the tone.
const BIN_FACTORS: [f64; 5] = [1.0, 2.0, 4.0, 8.0, 16.0];

/// A faint tone's further looks. Each has bins that are some times as wide as the first's, and so many to each side.
const WIDE_LOOKS: [(f64, f64); 3] = [(1.0, 48.0), (2.0, 96.0), (4.0, 96.0)];

/// If a tone has less than this log-likelihood ratio in each row, rows are also averaged, this many at a time.
const FAINT_LN_RATIO_PER_ROW: f64 = 0.3;
const MERGED_ROWS: usize = 4;

/// A strip has at least this many rows.
const FEWEST_ROWS: usize = 4;

/// A curve must have a log-likelihood ratio that exceeds that of a straight seed by this much.
const LEAST_GAIN_OVER_LINE: f64 = 3.0;

/// An extension must gain the first figure. A straight seed is given up for its extensions if they gain the second.
const LEAST_GAIN_OF_EXTENSION: f64 = 5.0;
const CONVINCING_GAIN: f64 = 15.0;

/// This share of a time counts as all of it.
const WHOLE_TIME_SHARE: f64 = 0.9;

/// A curve is a straight line if it strays from one by no more than this, as a root mean square.
const STRAIGHT_BINS: f64 = 0.4;

/// An end is extrapolated from the first number of rows, over the second. The tone is followed from the third number of
/// rows before that end.
const BEHIND_ROWS: f64 = 28.0;
const AHEAD_ROWS: f64 = 96.0;
const OVERLAP_ROWS: f64 = 6.0;

/// This many rows at an end are not trusted. An extension is good if it adds the second number, and gains the third.
const DOUBTFUL_ROWS: f64 = 3.0;
const GOOD_ROWS: f64 = 12.0;
const GOOD_GAIN: f64 = 40.0;

/// The curvature of an end is trusted if the curve has at least this many rows.
const FEWEST_ROWS_FOR_CURVATURE: f64 = 8.0;

/// A part that was followed well is not corrected in bins that are over this many times as wide.
const SETTLED_FACTOR: f64 = 1.5;

/// Narrower bins must keep this share of the tone's power.
const KEPT_SHARE: f64 = 0.6;

/// A tone has no more than this share of its power on its flanks. A wider signal has no one track.
const MOST_FLANK_SHARE: f64 = 0.25;

/// A track's points are dropped where a chord misses them by less than this.
const TOLERANCE_BINS: f64 = 0.02;

/// Anything that can be looked at along a track: a subband's samples, a filterbank's powers, or a whole recording.
pub trait SpectrogramSource {
    /// The powers within `half_width` of a guide, in bins of about some width. Returns `None` if there are none.
    fn along(&mut self, guide: &Track, times: &Range<f64>, bin: f64, half_width: f64) -> Option<TrackSpectrogram>;

    /// About how long each row of such a spectrogram lasts.
    fn row_len(&self, bin: f64) -> f64;
}

pub struct CurveTracer<'a> {
    pub source: &'a mut dyn SpectrogramSource,
    /// The time that the source has.
    pub times: Range<f64>,
    /// The width of the bins that showed the tone, and of the narrowest in which it is traced.
    pub first_bin: f64,
    pub narrowest_bin: f64,
    /// The tone may be lost for this long, and still be taken up again in bins of up to the second figure. Wider bins
    /// reach further during a fade, where they may meet another tone.
    pub longest_fade: f64,
    pub widest_bin_in_fade: f64,
}

pub struct Curve {
    /// It has two points if the tone keeps to a straight line.
    pub track: Track,
    /// The narrowest bins that hold the tone.
    pub bin: f64,
    /// How much of the tone's log-likelihood ratio it owes to raised noise, as its flanks show that.
    pub ln_ratio_from_flanks: f64,
}

/// A track as far as it is known.
struct RoughCurve {
    track: Track,
    /// How many of the source's rows are averaged.
    merged_rows: usize,
    /// The length of the rows with which its start and its end were followed.
    end_row_lens: [f64; 2],
    /// The widest bins with which any part was followed.
    widest_bin: f64,
    /// The log-likelihood ratio that its extensions have added.
    gain: f64,
    /// The times through which it was followed well, each with the width of the bins.
    sure_parts: Vec<(Range<f64>, f64)>,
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

/// A strip along a seed, and the tone as it was followed through that.
struct Look {
    cells: GuidedCells,
    traced: TracedPoints,
    merged_rows: usize,
}

impl Look {
    /// Whether the tone does clearly better than one that keeps to the guide, which has some log-likelihood ratio.
    fn leaves_guide(&self, ln_ratio_on_guide: f64) -> bool {
        self.traced.ln_ratio > ln_ratio_on_guide + LEAST_GAIN_OVER_LINE
            && self.traced.rms_offset() > STRAIGHT_BINS * self.cells.bin
    }
}

fn likeliest(looks: Vec<Look>) -> Option<Look> {
    looks.into_iter().max_by(|a, b| a.traced.ln_ratio.total_cmp(&b.traced.ln_ratio))
}

impl RoughCurve {
    fn append(&mut self, extension: Extension, direction: f64) {
        let Range { start, end } = times_of(&extension.track);
        let joint = if direction > 0.0 { start } else { end };
        if extension.is_good {
            let doubtful_len = DOUBTFUL_ROWS * extension.row_len;
            let sure = if direction > 0.0 { start..end - doubtful_len } else { start + doubtful_len..end };
            self.sure_parts.push((sure, extension.bin));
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

fn times_of(track: &Track) -> Range<f64> {
    let (start, end) = track.span();
    start..end
}

impl CurveTracer<'_> {
    /// The tone's curve, if it clearly leaves a straight line that it was found on.
    pub fn departure_from(&mut self, line: &Track) -> Option<Curve> {
        let first = self.first_look(line)?;
        let (times_on_line, mut ln_ratio_on_line) = first.cells.best_run_on_guide();
        let lasts_throughout =
            times_on_line.end - times_on_line.start >= WHOLE_TIME_SHARE * (self.times.end - self.times.start);
        if lasts_throughout && !first.leaves_guide(ln_ratio_on_line) {
            return None;
        }
        let looks = self.looks_beside(line, first);
        for look in &looks {
            let (_, ln_ratio) = look.cells.best_run_on_guide();
            ln_ratio_on_line = ln_ratio_on_line.max(ln_ratio);
        }
        let best = likeliest(looks)?;
        let leaves_line = best.leaves_guide(ln_ratio_on_line);
        let track = if leaves_line {
            best.cells.smoothed(&best.traced, &best.traced.times)
        } else {
            Track::sampled(Some(&times_on_line).filter(|times| !times.is_empty())?, best.cells.row_len, |time| {
                line.frequency_at(time)
            })
        };
        let rough = self.extended(track, &best);
        if !leaves_line && rough.gain < CONVINCING_GAIN {
            return None;
        }
        self.refined(rough).filter(|curve| !curve.track.is_straight())
    }

    /// The curve of a tone that is known to keep to a track at some time. Returns `None` if it shows no narrow line.
    pub fn trace_from(&mut self, seed: &Track) -> Option<Curve> {
        let first = self.first_look(seed)?;
        let best = likeliest(self.looks_beside(seed, first))?;
        let rough = self.extended(best.cells.smoothed(&best.traced, &best.traced.times), &best);
        self.refined(rough)
    }

    /// The same for a tone that is known to keep to a track throughout, and may go on beyond it.
    pub fn complete(&mut self, seed: &Track) -> Option<Curve> {
        let first = self.first_look(seed)?;
        let rough = self.extended(seed.clone(), &first);
        self.refined(rough)
    }

    fn cells(&mut self, guide: &Track, times: &Range<f64>, bin: f64, merged_rows: usize) -> Option<GuidedCells> {
        self.strip(guide, times, bin, merged_rows, STRIP_BINS)
    }

    fn strip(
        &mut self,
        guide: &Track,
        times: &Range<f64>,
        bin: f64,
        merged_rows: usize,
        half_width_bins: f64,
    ) -> Option<GuidedCells> {
        let times = times.start.max(self.times.start)..times.end.min(self.times.end);
        let spectrogram =
            (!times.is_empty()).then(|| self.source.along(guide, &times, bin, half_width_bins * bin))??;
        Some(GuidedCells::new(&spectrogram, guide, merged_rows)).filter(|cells| cells.rows() >= FEWEST_ROWS)
    }

    fn fade_at(&self, bin: f64) -> f64 {
        if bin <= self.widest_bin_in_fade { self.longest_fade } else { 0.0 }
    }

    /// Follows the tone both ways along a seed.
    fn look(&mut self, seed: &Track, bin: f64, merged_rows: usize, half_width_bins: f64) -> Option<Look> {
        let cells = self.strip(seed, &times_of(seed), bin, merged_rows, half_width_bins)?;
        Some(Look { traced: cells.follow_both_ways(false), cells, merged_rows })
    }

    /// A look in the bins that showed the tone, or in the narrowest that give enough rows.
    fn first_look(&mut self, seed: &Track) -> Option<Look> {
        let bins = BIN_FACTORS.map(|factor| factor * self.first_bin);
        bins.into_iter().find_map(|bin| self.look(seed, bin, 1, STRIP_BINS))
    }

    /// A faint tone cannot be followed step by step, since no step is sure. So it gets more looks at all its time at once, in
    /// wider strips and at other resolutions.
    fn looks_beside(&mut self, seed: &Track, first: Look) -> Vec<Look> {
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

    /// Extends both ends of a track, which was followed as in some look.
    fn extended(&mut self, track: Track, look: &Look) -> RoughCurve {
        let mut rough = RoughCurve {
            track,
            merged_rows: look.merged_rows,
            end_row_lens: [look.cells.row_len; 2],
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
        let widest_bin = (WIDEST_FACTOR * self.narrowest_bin).max(2.0 * self.first_bin);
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

    /// Follows the whole curve again, in the narrowest bins that hold the tone.
    fn refined(&mut self, rough: RoughCurve) -> Option<Curve> {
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
        let strip = |tracer: &mut Self, track: &Track, bin: f64| {
            let mut cells = tracer.cells(track, &times, bin, merged_rows)?;
            // In bins that are much wider than a part needed, a stronger line could draw its track away.
            let settled = sure_parts.iter().filter(|&&(_, sure_bin)| bin > SETTLED_FACTOR * sure_bin);
            settled.for_each(|(part, _)| cells.keep_to_guide(part));
            cells.blank_stronger_lines(&times);
            Some(cells)
        };
        let mut cells = strip(self, &track, bin)?;
        let mut least_power = KEPT_SHARE * cells.power_on_guide();
        let mut traced = cells.follow_both_ways(true);
        while let Some(finer_bin) = halved(bin)
            && let Some(finer) = strip(self, &track, finer_bin)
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
            && let Some(finer) = strip(self, &track, finer_bin)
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
