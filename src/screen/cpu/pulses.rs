//! Names the folds that may reach the floor, by folding sixteen bins at once in 16-bit fixed point.
//!
//! As in `kernels/detect/pulses.cl`, every level has one element more than the true fold, whose
//! children include the element that a halving of odd length drops.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u16x16};
use rayon::prelude::*;

use super::lanes::{LANES, each, level};
use super::strip::Strip;
use super::task::Task;
use crate::science::Kind;
use crate::science::folds::{Folds, Period};
use crate::screen::candidate::RawCandidate;
use crate::screen::fixed_point::FixedPoint;

/// The periods of a long segment are shared among threads, so many at a time.
const SHARE: usize = 512;

#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Row([u16; LANES]);

/// Raises `top` to a row, and returns the row.
#[inline(always)]
fn noted<S: Simd>(row: u16x16<S>, top: &mut u16x16<S>) -> u16x16<S> {
    *top = top.max(row);
    row
}

/// Not 0 in the lanes that reach the floor.
#[inline(always)]
fn over<S: Simd>(top: u16x16<S>, floor: u16) -> u16x16<S> {
    top.saturating_sub(floor.saturating_sub(1))
}

/// A period with its offsets worked out.
struct Step {
    period: Period,
    elements: usize,
    offsets: [usize; 5],
}

pub struct Folder<'a> {
    task: &'a Task<'a>,
    folds: &'a Folds,
    fixed: FixedPoint,
    steps: Vec<Step>,
    /// Beside [`Folds::thresholds`].
    floors: Vec<u16>,
    /// The strip in hand, and a row of 0.
    rows: Vec<Row>,
    sums: Vec<Row>,
}

impl<'a> Folder<'a> {
    pub fn new(task: &'a Task) -> Self {
        let folds = task.job.search.spec.folds(task.pair);
        let (fixed, score) = (FixedPoint::new(folds), task.job.floor(Kind::Pulse));
        let mut floors = vec![0; folds.thresholds.len()];
        for &Period { terms, row, .. } in &folds.periods {
            for level in 0..folds.levels {
                floors[row + level] = fixed.floor(score, terms, level, folds.thresholds[row + level]);
            }
        }
        let step = |&period: &Period| Step {
            period,
            elements: period.elements(),
            offsets: std::array::from_fn(|term| period.offset(term)),
        };
        let rows = vec![Row::default(); task.job.search.spec.plan.length(task.pair).segments.len + 1];
        Self { task, folds, fixed, steps: folds.periods.iter().map(step).collect(), floors, rows, sums: Vec::new() }
    }

    pub fn screen(&mut self, strip: &Strip) {
        dispatch!(level(), _ => round_up(strip, self.fixed, &mut self.rows));
        let count = self.steps.len();
        if count <= 2 * SHARE {
            let mut sums = std::mem::take(&mut self.sums);
            self.fold(strip, 0..count, &mut sums);
            self.sums = sums;
        } else {
            (0..count).into_par_iter().step_by(SHARE).for_each_init(Vec::new, |sums, first| {
                if self.task.goes_on() {
                    self.fold(strip, first..count.min(first + SHARE), sums);
                }
            });
        }
    }

    fn fold(&self, strip: &Strip, periods: Range<usize>, sums: &mut Vec<Row>) {
        dispatch!(level(), simd => fold_periods(simd, self, strip, periods, sums));
    }

    /// Folds one bin's series at one period again, in floating point, for its score.
    #[cold]
    fn refine(&self, strip: &Strip, lane: usize, period: usize, z: &mut Vec<f64>) {
        if !self.task.goes_on() {
            return;
        }
        if z.is_empty() {
            z.extend(strip.series(lane).map(f64::from));
        }
        let mut score = f32::NEG_INFINITY;
        self.folds.fold(z, self.folds.periods[period], &mut Vec::new(), |fold| {
            let (height, limit) = fold.height_and_limit(1.0);
            score = score.max((height / limit) as f32);
        });
        if score >= self.task.job.floor(Kind::Pulse) {
            self.task.name(RawCandidate { period: period as u32, ..strip.candidate(Kind::Pulse, lane, score) });
        }
    }
}

#[inline(always)]
fn round_up(strip: &Strip, fixed: FixedPoint, rows: &mut [Row]) {
    for (row, spectrum) in rows.iter_mut().zip(strip.spectra.clone()) {
        let powers = strip.row(spectrum);
        row.0 = each(|lane| fixed.round_up(powers[lane] * strip.gain[lane]));
    }
}

#[inline(always)]
fn fold_periods<S: Simd>(simd: S, folder: &Folder, strip: &Strip, periods: Range<usize>, sums: &mut Vec<Row>) {
    let (rows, depth) = (&folder.rows[..], folder.fixed.block_depth);
    let mut series: [Vec<f64>; LANES] = Default::default();
    sums.resize(((rows.len() / 3) >> depth) + 1, Row::default());
    for (period, step) in periods.clone().zip(&folder.steps[periods]) {
        let floors = &folder.floors[step.period.row..][..folder.folds.levels];
        let sums = &mut sums[..=step.elements >> depth];
        let mut flags = match step.period.terms {
            3 => first_levels::<S, 3>(simd, rows, step, depth, floors, sums),
            4 => first_levels::<S, 4>(simd, rows, step, depth, floors, sums),
            _ => first_levels::<S, 5>(simd, rows, step, depth, floors, sums),
        };
        for (level, &floor) in floors.iter().enumerate().skip(depth + 1) {
            let (elements, mut top) = (step.elements >> (level - 1), u16x16::splat(simd, 0));
            let half = elements.div_ceil(2);
            for i in 0..elements / 2 + 1 {
                let (a, b) =
                    (u16x16::load_array_ref(simd, &sums[i].0), u16x16::load_array_ref(simd, &sums[i + half].0));
                // The average, rounded up.
                noted((a | b) - ((a ^ b) >> 1), &mut top).store_array(&mut sums[i].0);
            }
            flags |= over(top, floor);
        }
        if flags.simd_gt(0).any_true() {
            (0..LANES)
                .filter(|&lane| flags[lane] != 0)
                .for_each(|lane| folder.refine(strip, lane, period, &mut series[lane]));
        }
    }
}

/// The first fold and `depth` halvings (0 or 3), in registers. Leaves the last of them in `sums`,
/// and returns a row that is not 0 where a level reached its floor.
#[inline(always)]
fn first_levels<S: Simd, const TERMS: usize>(
    simd: S,
    rows: &[Row],
    step: &Step,
    depth: usize,
    floors: &[u16],
    sums: &mut [Row],
) -> u16x16<S> {
    let halves = [0, 1, 2].map(|level| if depth == 0 { 0 } else { (step.elements >> level).div_ceil(2) });
    let offsets = step.offsets;
    assert!(offsets[..TERMS].iter().all(|offset| offset + halves.iter().sum::<usize>() + sums.len() <= rows.len()));
    let [top0, top1, top2, top3] = &mut [u16x16::splat(simd, 0); 4];
    macro_rules! leaf {
        ($at:expr) => {{
            let mut sum = u16x16::splat(simd, 0);
            for offset in &offsets[..TERMS] {
                // SAFETY: `at` is an index of `sums` plus some of `halves`, which the assertion bounds.
                sum = sum.saturating_add(u16x16::load_array_ref(simd, unsafe { &rows.get_unchecked(offset + $at).0 }));
            }
            noted(sum, top0)
        }};
    }
    if depth == 0 {
        for (i, sum) in sums.iter_mut().enumerate() {
            leaf!(i).store_array(&mut sum.0);
        }
        return over(*top0, floors[0]);
    }
    macro_rules! two_leaves {
        ($at:expr) => {
            noted(leaf!($at).saturating_add(leaf!($at + halves[0])), top1)
        };
    }
    macro_rules! four_leaves {
        ($at:expr) => {
            noted(two_leaves!($at).saturating_add(two_leaves!($at + halves[1])), top2)
        };
    }
    for (i, sum) in sums.iter_mut().enumerate() {
        noted(four_leaves!(i).saturating_add(four_leaves!(i + halves[2])), top3).store_array(&mut sum.0);
    }
    over(*top0, floors[0]) | over(*top1, floors[1]) | over(*top2, floors[2]) | over(*top3, floors[3])
}
