//! Names the folds that may reach the bar, by folding sixteen bins at once in 16-bit quanta.
//!
//! As in `kernels/pulses.cl`, every level has one element more than the true fold, whose
//! children include the element that a halving of odd length drops.

use std::ops::Range;

use fearless_simd::dispatch;
use rayon::prelude::*;

use super::Task;
use super::lanes::{LANES, any, each, level};
use super::segments::Strip;
use crate::science::Kind;
use crate::science::pulse::{Folds, Period};
use crate::screen::quanta::Quanta;
use crate::screen::sighting::Sighting;

/// The periods of a long segment are shared among threads, so many at a time.
const SHARE: usize = 512;

#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Row([u16; LANES]);

impl Row {
    #[inline(always)]
    fn zip(self, other: Self, join: impl Fn(u16, u16) -> u16) -> Self {
        Self(each(|lane| join(self.0[lane], other.0[lane])))
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        self.zip(other, u16::saturating_add)
    }

    /// Raises `top` to this row, and returns the row.
    #[inline(always)]
    fn noted_in(self, top: &mut Self) -> Self {
        *top = self.zip(*top, u16::max);
        self
    }

    /// Not 0 in the lanes that reach the bar.
    #[inline(always)]
    fn over(self, bar: u16) -> Self {
        Self(each(|lane| self.0[lane].saturating_sub(bar.saturating_sub(1))))
    }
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
    quanta: Quanta,
    steps: Vec<Step>,
    /// Beside [`Folds::thresholds`].
    bars: Vec<u16>,
    /// The strip in hand, and a row of 0.
    rows: Vec<Row>,
    sums: Vec<Row>,
}

impl<'a> Folder<'a> {
    pub fn new(task: &'a Task) -> Self {
        let folds = task.job.search.folds(task.pair);
        let (quanta, score) = (Quanta::new(folds), task.job.bar(Kind::Pulse));
        let mut bars = vec![0; folds.thresholds.len()];
        for &Period { terms, row, .. } in &folds.periods {
            for level in 0..folds.levels {
                bars[row + level] = quanta.bar(score, terms, level, folds.thresholds[row + level]);
            }
        }
        let step = |&period: &Period| Step {
            period,
            elements: period.elements(),
            offsets: std::array::from_fn(|term| period.offset(term)),
        };
        let rows = vec![Row::default(); task.job.search.plan.length(task.pair).segments.len + 1];
        Self { task, folds, quanta, steps: folds.periods.iter().map(step).collect(), bars, rows, sums: Vec::new() }
    }

    pub fn screen(&mut self, strip: &Strip) {
        dispatch!(level(), _ => round_up(strip, self.quanta, &mut self.rows));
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
        dispatch!(level(), _ => fold_periods(self, strip, periods, sums));
    }

    /// Folds one bin at one period again, in floating point, for its score.
    #[cold]
    fn refine(&self, strip: &Strip, lane: usize, period: usize) {
        if !self.task.goes_on() {
            return;
        }
        let z: Vec<f64> = strip.series(lane).map(f64::from).collect();
        let mut score = f32::NEG_INFINITY;
        self.folds.fold(&z, self.folds.periods[period], &mut Vec::new(), |fold| {
            let (height, limit) = fold.height_and_limit(1.0);
            score = score.max((height / limit) as f32);
        });
        if score >= self.task.job.bar(Kind::Pulse) {
            self.task.name(Sighting { period: period as u32, ..strip.sighting(Kind::Pulse, lane, score) });
        }
    }
}

#[inline(always)]
fn round_up(strip: &Strip, quanta: Quanta, rows: &mut [Row]) {
    for (row, spectrum) in rows.iter_mut().zip(strip.spectra.clone()) {
        let powers = strip.row(spectrum);
        row.0 = each(|lane| quanta.round_up(powers[lane] * strip.gain[lane]));
    }
}

#[inline(always)]
fn fold_periods(folder: &Folder, strip: &Strip, periods: Range<usize>, sums: &mut Vec<Row>) {
    let (rows, depth) = (&folder.rows[..], folder.quanta.block_depth);
    sums.resize((rows.len() / 3 >> depth) + 1, Row::default());
    for (period, step) in periods.clone().zip(&folder.steps[periods]) {
        let bars = &folder.bars[step.period.row..][..folder.folds.levels];
        let sums = &mut sums[..=step.elements >> depth];
        let mut over = match step.period.terms {
            3 => first_levels::<3>(rows, step, depth, bars, sums),
            4 => first_levels::<4>(rows, step, depth, bars, sums),
            _ => first_levels::<5>(rows, step, depth, bars, sums),
        };
        for (level, &bar) in bars.iter().enumerate().skip(depth + 1) {
            let (elements, mut top) = (step.elements >> (level - 1), Row::default());
            let half = elements.div_ceil(2);
            for i in 0..elements / 2 + 1 {
                let average = |a, b| ((u32::from(a) + u32::from(b) + 1) >> 1) as u16;
                sums[i] = sums[i].zip(sums[i + half], average).noted_in(&mut top);
            }
            over = over.plus(top.over(bar));
        }
        if any(|lane| over.0[lane] != 0) {
            (0..LANES).filter(|&lane| over.0[lane] != 0).for_each(|lane| folder.refine(strip, lane, period));
        }
    }
}

/// The first fold and `depth` halvings (0 or 3), in registers. Leaves the last of them in `sums`,
/// and returns a row that is not 0 where a level reached its bar.
#[inline(always)]
fn first_levels<const TERMS: usize>(rows: &[Row], step: &Step, depth: usize, bars: &[u16], sums: &mut [Row]) -> Row {
    let halves = [0, 1, 2].map(|level| if depth == 0 { 0 } else { (step.elements >> level).div_ceil(2) });
    let offsets = step.offsets;
    assert!(offsets[..TERMS].iter().all(|offset| offset + halves.iter().sum::<usize>() + sums.len() <= rows.len()));
    let mut tops = [Row::default(); 4];
    let [top0, top1, top2, top3] = &mut tops;
    macro_rules! leaf {
        ($at:expr) => {{
            // SAFETY: `at` is an index of `sums` plus some of `halves`, which the assertion bounds.
            let term = |term: usize| unsafe { *rows.get_unchecked(offsets[term] + $at) };
            (1..TERMS).fold(term(0), |sum, next| sum.plus(term(next))).noted_in(top0)
        }};
    }
    if depth == 0 {
        for (i, sum) in sums.iter_mut().enumerate() {
            *sum = leaf!(i);
        }
        return top0.over(bars[0]);
    }
    macro_rules! two_leaves {
        ($at:expr) => {
            leaf!($at).plus(leaf!($at + halves[0])).noted_in(top1)
        };
    }
    macro_rules! four_leaves {
        ($at:expr) => {
            two_leaves!($at).plus(two_leaves!($at + halves[1])).noted_in(top2)
        };
    }
    for (i, sum) in sums.iter_mut().enumerate() {
        *sum = four_leaves!(i).plus(four_leaves!(i + halves[2])).noted_in(top3);
    }
    top0.over(bars[0]).plus(top1.over(bars[1])).plus(top2.over(bars[2])).plus(top3.over(bars[3]))
}
