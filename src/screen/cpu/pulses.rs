//! Screens a strip for pulses, and names the periods whose folds may reach the floor.
//!
//! All sixteen bins are folded at every period in 16-bit integers, by `folding`. The few that pass are folded again in
//! floating point, for their estimates. `docs/screens.md` has the argument, under "Pulses" and "The sieve".

use std::ops::Range;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::folding::{FixedRow, Siblings, space_for};
use super::lanes::{LANES, per_lane};
use super::simd::level;
use super::strip::Strip;
use super::task::PairTask;
use crate::science::Kind;
use crate::science::folds::{Folds, Period};
use crate::screen::candidate::RawCandidate;
use crate::screen::fixed_point::{FixedPoint, PADDING};

/// The families of a long segment are shared among threads, this many at a time.
const FAMILIES_PER_CHUNK: usize = 192;

/// A segment's scatter tells something only if the margin raises its mean no higher.
pub const GREATEST_MEAN: f32 = 1.005;

/// The sibling periods: those with the same number of terms, whose first folds are equally long.
struct PeriodFamily {
    /// Any one of the periods.
    member: Period,
    /// The length of their first folds.
    elements: usize,
    /// Their indices in [`Folds::periods`].
    periods: Range<usize>,
}

/// The pulse screen for the pairs of one FFT length.
pub struct PulseFolder<'a> {
    folds: &'a Folds,
    fixed_point: FixedPoint,
    families: Vec<PeriodFamily>,
    /// The fixed-point floor that goes with each of [`Folds::thresholds`].
    floors: Vec<u16>,
    /// With less scatter than this, a segment has no fold that reaches the floor.
    least_scatter: f32,
    /// The strip in hand in fixed point, followed by rows of 0.
    rows: Vec<FixedRow>,
    space: Vec<FixedRow>,
}

impl<'a> PulseFolder<'a> {
    pub fn new(task: &PairTask<'a>) -> Self {
        let folds = task.request.search.spec.folds(task.pair);
        let fixed_point = FixedPoint::new(folds);
        let score = task.request.floor(Kind::Pulse);
        let len = task.length().segments.len;
        let mut least_scatter = f32::INFINITY;
        let mut floors = vec![0; folds.thresholds.len()];
        let mut families = Vec::<PeriodFamily>::new();
        for siblings in folds.periods.chunk_by(|left, right| left.row == right.row) {
            let member @ Period { terms, row, .. } = siblings[0];
            let first = families.last().map_or(0, |family| family.periods.end);
            for level in 0..folds.levels {
                let count = (terms << level) as f32;
                let threshold = folds.thresholds[row + level];
                floors[row + level] = fixed_point.floor(score, terms, level, threshold);
                // The scatter is least if the fold's powers are all equal, and so are the others.
                let excess = (score * (threshold - count) - (GREATEST_MEAN - 1.0) * count).max(0.0);
                least_scatter = least_scatter.min(excess * excess / (count * (1.0 - count / len as f32).max(0.01)));
            }
            families.push(PeriodFamily { member, elements: member.elements(), periods: first..first + siblings.len() });
        }
        Self {
            folds,
            fixed_point,
            families,
            floors,
            least_scatter,
            rows: vec![FixedRow::default(); len + PADDING],
            space: space_for(len),
        }
    }

    /// The sieve: whether any bin of a strip has enough scatter for a pulse.
    pub fn may_find_any(&self, strip: &Strip) -> bool {
        strip.scatter >= self.least_scatter
    }

    /// Folds a strip at every period, and names those that may reach the floor.
    pub fn screen(&mut self, strip: &Strip) {
        dispatch!(level(), _ => round_up(strip, self.fixed_point, &mut self.rows));
        if self.families.len() <= 2 * FAMILIES_PER_CHUNK {
            let mut space = std::mem::take(&mut self.space);
            self.fold(strip, &self.families, &mut space);
            self.space = space;
        } else {
            let fold = |space: &mut Vec<FixedRow>, families| {
                if strip.task.should_continue() {
                    self.fold(strip, families, space);
                }
            };
            self.families.par_chunks(FAMILIES_PER_CHUNK).for_each_init(|| space_for(self.rows.len()), fold);
        }
    }

    fn fold(&self, strip: &Strip, families: &[PeriodFamily], space: &mut [FixedRow]) {
        dispatch!(level(), simd => fold_families(simd, self, strip, families, space));
    }

    /// Folds one bin's series at some periods again, in floating point, and names those whose scores reach the floor.
    /// `series` keeps the series from one call to the next, and is empty at first.
    #[cold]
    fn refold_and_name(&self, strip: &Strip, lane: usize, periods: Range<usize>, series: &mut Vec<f64>) {
        if !strip.task.should_continue() {
            return;
        }
        if series.is_empty() {
            series.extend(strip.series(lane).map(f64::from));
        }
        for period in periods {
            let mut score = f32::NEG_INFINITY;
            self.folds.fold(series, self.folds.periods[period], &mut Vec::new(), |fold| {
                let (height, limit) = fold.height_and_limit(1.0);
                score = score.max((height / limit) as f32);
            });
            if score >= strip.task.request.floor(Kind::Pulse) {
                strip.task.name(RawCandidate { period: period as u32, ..strip.candidate(Kind::Pulse, lane, score) });
            }
        }
    }
}

/// Converts a strip's powers to fixed point.
#[inline(always)]
fn round_up(strip: &Strip, fixed_point: FixedPoint, rows: &mut [FixedRow]) {
    for (row, spectrum) in rows.iter_mut().zip(strip.spectra.clone()) {
        let powers = strip.row(spectrum);
        row.lanes = per_lane(|lane| fixed_point.round_up(powers[lane] * strip.gain[lane]));
    }
}

#[inline(always)]
fn fold_families<S: Simd>(
    simd: S,
    folder: &PulseFolder,
    strip: &Strip,
    families: &[PeriodFamily],
    space: &mut [FixedRow],
) {
    let rows = &folder.rows[..];
    let mut series_by_lane = Vec::new();
    for &PeriodFamily { member, elements, ref periods } in families {
        let floors = &folder.floors[member.row..][..folder.folds.levels];
        let flags = match member.terms {
            3 => Siblings::<S, 3, 2> { simd, rows, elements, floors }.flags(space),
            4 => Siblings::<S, 4, 3> { simd, rows, elements, floors }.flags(space),
            _ => Siblings::<S, 5, 4> { simd, rows, elements, floors }.flags(space),
        };
        if flags.simd_gt(0).any_true() {
            series_by_lane.resize(LANES, Vec::new());
            for lane in (0..LANES).filter(|&lane| flags[lane] != 0) {
                folder.refold_and_name(strip, lane, periods.clone(), &mut series_by_lane[lane]);
            }
        }
    }
}
