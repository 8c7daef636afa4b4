//! Folds sixteen bins at once in 16-bit fixed point, at all the periods whose first folds are equally long.
//!
//! Such *siblings* add the same pairs of powers, only with some terms a little later. So each pair is
//! added once, and kept in a register for as long as a sibling needs it. As in `kernels/detect/trees.cl`,
//! every level has one element more than the true fold, whose children include the element that a
//! halving of odd length drops.

use fearless_simd::prelude::*;
use fearless_simd::u16x16;

use super::lanes::LANES;
use crate::science::folds::Period;
use crate::screen::fixed_point::BLOCK_DEPTH;

/// So many elements of the fourth fold are made at a time, so that their parts stay in the first-level cache.
const RUN: usize = 32;

#[derive(Clone, Copy, Default)]
#[repr(align(32))]
pub struct Row(pub [u16; LANES]);

impl Row {
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S) -> u16x16<S> {
        u16x16::load_array_ref(simd, &self.0)
    }
}

/// Periods with `TERMS` terms, of which there are one fewer: `SIBLINGS`.
#[derive(Clone, Copy)]
pub struct Siblings<'a, S: Simd, const TERMS: usize, const SIBLINGS: usize> {
    pub simd: S,
    /// A segment, and then rows of 0.
    pub rows: &'a [Row],
    /// Of the first fold.
    pub elements: usize,
    /// For each level.
    pub floors: &'a [u16],
}

impl<S: Simd, const TERMS: usize, const SIBLINGS: usize> Siblings<'_, S, TERMS, SIBLINGS> {
    /// Not 0 in the lanes where some fold reaches its floor. `space` is [`space_for`] the segment.
    #[inline(always)]
    pub fn flags(self, space: &mut [Row]) -> u16x16<S> {
        const { assert!(BLOCK_DEPTH == 3 && SIBLINGS + 1 == TERMS) };
        let (simd, zero) = (self.simd, u16x16::splat(self.simd, 0));
        let (parts, sums) = space.as_chunks_mut::<SIBLINGS>().0.split_at_mut(4 * RUN);
        let (mut second, mut third, mut fourth) = (zero, zero, zero);
        for (first, sums) in (0..).step_by(RUN).zip(sums[..=self.elements >> BLOCK_DEPTH].chunks_mut(RUN)) {
            let starts = [0, self.half(1), self.half(2), self.half(1) + self.half(2)];
            for (part, start) in parts.chunks_exact_mut(RUN).zip(starts) {
                second = second.max(self.second_fold(first + start, &mut part[..sums.len()]));
            }
            for (i, sums) in sums.iter_mut().enumerate().take(RUN) {
                for (sibling, sum) in sums.iter_mut().enumerate() {
                    let part = |nth: usize| &parts[nth * RUN + i][sibling];
                    let (left, right) =
                        (part(0).load(simd) + part(1).load(simd), part(2).load(simd) + part(3).load(simd));
                    (third, fourth) = (third.max(left.max(right)), fourth.max(left + right));
                    (left + right).store_array(&mut sum.0);
                }
            }
        }
        let mut flags = self.over(second, 1) | self.over(third, 2) | self.over(fourth, 3);
        // An element of the second fold is at least as great as either of its parts.
        if self.over(second, 0).simd_gt(0).any_true() {
            flags |= self.over(self.first_fold(), 0);
        }
        for level in BLOCK_DEPTH + 1..self.floors.len() {
            flags |= self.over(self.halve(level - 1, sums.as_flattened_mut()), level);
        }
        flags
    }

    /// How far apart the two elements of a fold lie that one element of the next adds.
    #[inline(always)]
    fn half(self, level: usize) -> usize {
        (self.elements >> level).div_ceil(2)
    }

    /// How much later than the first sibling's another's term starts.
    #[inline(always)]
    fn lag(sibling: usize, term: usize) -> usize {
        Period { terms: TERMS, span: sibling, row: 0 }.offset(term)
    }

    #[inline(always)]
    fn over(self, top: u16x16<S>, level: usize) -> u16x16<S> {
        top.saturating_sub(self.floors.get(level).map_or(u16::MAX, |floor| floor.saturating_sub(1)))
    }

    /// Makes the elements from `first` on, and returns the greatest.
    #[inline(always)]
    fn second_fold(self, first: usize, out: &mut [[Row; SIBLINGS]]) -> u16x16<S> {
        let (simd, half, mut top) = (self.simd, self.half(0), u16x16::splat(self.simd, 0));
        assert!(SIBLINGS * self.elements + SIBLINGS - 1 + first + half + out.len() <= self.rows.len());
        let rows = self.rows.as_ptr().wrapping_add(first);
        macro_rules! pair {
            ($term:expr, $at:expr) => {{
                let front = rows.wrapping_add($term * self.elements + $at);
                // SAFETY: `at` is under the length of `out` plus the last lag, which the assertion allows for.
                unsafe { (*front).load(simd) + (*front.add(half)).load(simd) }
            }};
        }
        // By term and lag.
        let mut pairs = [[top; SIBLINGS]; TERMS];
        for (term, pairs) in pairs.iter_mut().enumerate() {
            for lag in 0..Self::lag(SIBLINGS - 1, term) {
                pairs[lag + 1] = pair!(term, lag);
            }
        }
        for (i, out) in out.iter_mut().enumerate() {
            for (term, pairs) in pairs.iter_mut().enumerate() {
                let last = Self::lag(SIBLINGS - 1, term);
                for lag in 0..SIBLINGS {
                    pairs[lag] = if lag < last { pairs[lag + 1] } else { pair!(term, i + last) };
                }
            }
            for (sibling, out) in out.iter_mut().enumerate() {
                let mut sum = pairs[0][0];
                for (term, pairs) in pairs.iter().enumerate().skip(1) {
                    sum += pairs[Self::lag(sibling, term)];
                }
                top = top.max(sum);
                sum.store_array(&mut out.0);
            }
        }
        top
    }

    /// Its greatest element.
    #[inline(always)]
    fn first_fold(self) -> u16x16<S> {
        let mut top = u16x16::splat(self.simd, 0);
        for sibling in 0..SIBLINGS {
            for element in 0..self.elements {
                let mut sum = u16x16::splat(self.simd, 0);
                for term in 0..TERMS {
                    sum += self.rows[term * self.elements + Self::lag(sibling, term) + element].load(self.simd);
                }
                top = top.max(sum);
            }
        }
        top
    }

    /// Makes the next fold from that of `level`, in place, and returns its greatest element.
    #[inline(always)]
    fn halve(self, level: usize, sums: &mut [Row]) -> u16x16<S> {
        let (half, mut top) = (SIBLINGS * self.half(level), u16x16::splat(self.simd, 0));
        let sums = &mut sums[..SIBLINGS * ((self.elements >> level) + 1)];
        for i in 0..sums.len() - half {
            let (a, b) = (sums[i].load(self.simd), sums[i + half].load(self.simd));
            // The average, rounded up.
            let average = (a | b) - ((a ^ b) >> 1);
            top = top.max(average);
            average.store_array(&mut sums[i].0);
        }
        top
    }
}

/// Working space for segments of some length.
pub fn space_for(len: usize) -> Vec<Row> {
    vec![Row::default(); 4 * (4 * RUN + (len >> BLOCK_DEPTH) / 3 + 2)]
}
