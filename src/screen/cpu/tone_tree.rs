//! The Taylor tree of the de-Doppler search, in 16-bit SIMD. It sums one coarse rate's rows along every path, and keeps
//! the greatest sum of each zone. `science::tones::Tree` defines the blocks and the indices of the paths.
//!
//! The tree is walked depth first over the indices, in *passes* of some zones at a time. So each level holds only the
//! paths that are made of one index of the level below, and stays in cache.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u16x16};

use super::buffers::at_least;
use super::lanes::LANES;
use super::simd::level;
use crate::science::tones::{CoherenceLevel, MOST_PARTS, RADIX, ZONE, step};

/// A pass takes at least this many zones, and more where paths reach far beyond them.
const FEWEST_ZONES: usize = 512;

/// A level holds as many paths as fit in this many values, and at least one.
const MOST_JOINED_VALUES: usize = 3 << 18;

/// This many vectors are summed side by side.
const VECTORS_PER_RUN: usize = 4;

/// The number of positions in those vectors, which make a *run*.
const RUN: usize = VECTORS_PER_RUN * LANES;

/// This many cells must follow the last row, so that whole runs can be read.
pub const SPARE_CELLS: usize = 8 * RUN;

/// Parts are paired for this many positions at a time. Each pair's sums take [`PAIR_PITCH`] values.
const PAIRED_POSITIONS: usize = 8 * RUN;
const PAIR_PITCH: usize = PAIRED_POSITIONS + 2 * LANES;

/// The sums of all pairs take fewer values than this power of two. A remainder by it changes no index, but spares the
/// innermost loop a check of its bounds.
const PAIR_SUMS: usize = (MOST_PARTS * PAIR_PITCH).next_power_of_two();

/// The sums of one level of the tree for one index, by block and then by position. At level 0 the blocks are the rows.
#[derive(Clone, Copy)]
struct TreeBlocks<'a> {
    values: &'a [u16],
    /// The number of values from one block to the next.
    pitch: usize,
    /// The number of blocks.
    count: usize,
}

/// Writes the greatest last sum of each zone to `tops`.
///
/// `rows` are `pitch` apart, and [`SPARE_CELLS`] more values follow them. `levels` is working space.
pub fn greatest_sums(
    coherence_level: &CoherenceLevel,
    rows: &[u16],
    pitch: usize,
    tops: &mut [u16],
    levels: &mut Vec<Vec<u16>>,
) {
    const { assert!(ZONE == LANES) };
    levels.resize(coherence_level.tree.levels as usize, Vec::new());
    let zones_per_pass = FEWEST_ZONES.max(4 * coherence_level.width(0, 0) / ZONE).next_multiple_of(VECTORS_PER_RUN);
    // This holds the greatest sum at each position of a pass.
    let mut greatest = Vec::new();
    for (pass, tops) in tops.chunks_mut(zones_per_pass).enumerate() {
        let rows =
            TreeBlocks { values: &rows[pass * zones_per_pass * ZONE..], pitch, count: coherence_level.tree.rows };
        greatest.clear();
        greatest.resize(tops.len().next_multiple_of(VECTORS_PER_RUN) * ZONE, 0);
        coherence_level.indices_at(0).for_each(|index| descend(coherence_level, 0, index, rows, levels, &mut greatest));
        tops.iter_mut()
            .zip(greatest.chunks(ZONE))
            .for_each(|(top, zone)| *top = zone.iter().copied().fold(0, u16::max));
    }
}

/// Sums all the paths that are made of those with one index at level `height`, whose sums are in `blocks`. `above` has
/// a buffer for each higher level.
fn descend(
    coherence_level: &CoherenceLevel,
    height: u32,
    index: usize,
    blocks: TreeBlocks,
    above: &mut [Vec<u16>],
    greatest: &mut [u16],
) {
    let Some((joined, above)) = above.split_first_mut() else {
        return dispatch!(level(), simd => last_sums(simd, coherence_level, index, blocks, greatest));
    };
    let pitch = coherence_level.width(height + 1, greatest.len() / ZONE).next_multiple_of(RUN);
    let count = coherence_level.tree.blocks(height + 1);
    let paths_at_once = (MOST_JOINED_VALUES / (pitch * count)).clamp(1, RADIX);
    let joined = at_least(joined, paths_at_once * pitch * count + SPARE_CELLS);
    let wanted = coherence_level.indices_at(height + 1);
    let end_path = RADIX.min(wanted.end - index * RADIX);
    for first_path in (wanted.start.saturating_sub(index * RADIX)..end_path).step_by(paths_at_once) {
        let paths = first_path..end_path.min(first_path + paths_at_once);
        dispatch!(level(), simd => join(simd, index, paths.clone(), blocks, joined, pitch));
        for (nth, path) in paths.enumerate() {
            let blocks = TreeBlocks { values: &joined[nth * pitch * count..], pitch, count };
            descend(coherence_level, height + 1, index * RADIX + path, blocks, above, greatest);
        }
    }
}

/// Makes the next level for some of the paths that are made of one index, as [path][block][position]. Each block keeps the
/// mean of its parts along the path, rounded up.
#[inline(always)]
fn join<S: Simd>(simd: S, index: usize, paths: Range<usize>, parts: TreeBlocks, joined: &mut [u16], pitch: usize) {
    let blocks = parts.count.div_ceil(RADIX);
    let mut summer = PathSummer::new();
    for block in 0..blocks {
        let present = RADIX.min(parts.count - block * RADIX);
        let of_block = TreeBlocks { values: &parts.values[block * RADIX * parts.pitch..], count: present, ..parts };
        summer.choose_terms(RADIX, present);
        for first in (0..pitch).step_by(PAIRED_POSITIONS) {
            let len = PAIRED_POSITIONS.min(pitch - first);
            summer.pair_parts(simd, of_block, index, first..first + len);
            for (nth, path) in paths.clone().enumerate() {
                let (runs, _) = joined[(nth * blocks + block) * pitch + first..][..len].as_chunks_mut::<RUN>();
                for (run, out) in runs.iter_mut().enumerate() {
                    for (sum, out) in summer.sum_run(simd, path, run).into_iter().zip(out.as_chunks_mut().0) {
                        ((sum + (RADIX as u16 - 1)) >> RADIX.ilog2()).store_array(out);
                    }
                }
            }
        }
    }
}

/// Adds up the top level's blocks along every path that is made of this index, and raises `greatest` to those sums.
#[inline(always)]
fn last_sums<S: Simd>(
    simd: S,
    coherence_level: &CoherenceLevel,
    index: usize,
    parts: TreeBlocks,
    greatest: &mut [u16],
) {
    let lead = coherence_level.lead() - coherence_level.to_middle(index);
    let mut summer = PathSummer::new();
    summer.choose_terms(parts.count, parts.count);
    for (first, greatest) in (lead..).step_by(PAIRED_POSITIONS).zip(greatest.chunks_mut(PAIRED_POSITIONS)) {
        summer.pair_parts(simd, parts, index, first..first + greatest.len());
        for (run, tops) in greatest.as_chunks_mut::<RUN>().0.iter_mut().enumerate() {
            let mut run_tops = [u16x16::splat(simd, 0); VECTORS_PER_RUN];
            for path in 0..parts.count {
                run_tops.iter_mut().zip(summer.sum_run(simd, path, run)).for_each(|(top, sum)| *top = top.max(sum));
            }
            for (top, kept) in run_tops.into_iter().zip(tops.as_chunks_mut().0) {
                top.max(u16x16::load_array_ref(simd, kept)).store_array(kept);
            }
        }
    }
}

/// Sums some parts along all the paths that are made of one index.
///
/// On those paths, two neighbouring parts lie one of two distances apart. So each pair of parts is summed at both, and then
/// a path has half as many terms.
#[repr(C, align(64))]
struct PathSummer {
    /// The layout is [pair][distance][position].
    pair_sums: [u16; PAIR_SUMS + RUN],
    /// For each path, where its terms start among those.
    terms: [[u16; MOST_PARTS / 2]; MOST_PARTS],
    term_count: usize,
}

impl PathSummer {
    #[inline(always)]
    fn new() -> Self {
        Self { pair_sums: [0; _], terms: [[0; _]; _], term_count: 0 }
    }

    /// The paths are those through some `parts`, of which only the first are `present`.
    #[inline(always)]
    fn choose_terms(&mut self, parts: usize, present: usize) {
        self.term_count = present.div_ceil(2);
        for (path, terms) in self.terms[..parts].iter_mut().enumerate() {
            for (pair, term) in terms[..self.term_count].iter_mut().enumerate() {
                let [offset, next_offset] = [2 * pair, 2 * pair + 1].map(|part| step(path, part, parts));
                let is_further = 2 * pair + 1 < present && next_offset > offset;
                *term = ((2 * pair + usize::from(is_further)) * PAIR_PITCH + offset) as u16;
            }
        }
    }

    #[inline(always)]
    fn pair_parts<S: Simd>(&mut self, simd: S, parts: TreeBlocks, index: usize, positions: Range<usize>) {
        let len = positions.len() + LANES;
        let cells_of = |part: usize, further: usize| {
            parts.values[part * (parts.pitch + index) + positions.start + further..][..len].as_chunks::<LANES>().0
        };
        for (pair, sums) in self.pair_sums.chunks_exact_mut(2 * PAIR_PITCH).take(self.term_count).enumerate() {
            let (nearer, further) = sums.split_at_mut(PAIR_PITCH);
            if 2 * pair + 1 == parts.count {
                nearer[..len].copy_from_slice(cells_of(2 * pair, 0).as_flattened());
                continue;
            }
            let outputs = nearer.as_chunks_mut().0.iter_mut().zip(further.as_chunks_mut().0);
            let inputs = cells_of(2 * pair, 0).iter().zip(cells_of(2 * pair + 1, 0)).zip(cells_of(2 * pair + 1, 1));
            for ((nearer, further), ((lower, upper), shifted)) in outputs.zip(inputs) {
                let lower = u16x16::load_array_ref(simd, lower);
                (lower + u16x16::load_array_ref(simd, upper)).store_array(nearer);
                (lower + u16x16::load_array_ref(simd, shifted)).store_array(further);
            }
        }
    }

    /// One path's sums in a run of the positions that were paired last.
    #[inline(always)]
    fn sum_run<S: Simd>(&self, simd: S, path: usize, run: usize) -> [u16x16<S>; VECTORS_PER_RUN] {
        let mut sums = [u16x16::splat(simd, 0); VECTORS_PER_RUN];
        for &term in &self.terms[path][..self.term_count] {
            let (vectors, _) =
                self.pair_sums[(usize::from(term) + run * RUN) % PAIR_SUMS..][..RUN].as_chunks::<LANES>();
            for (sum, lanes) in sums.iter_mut().zip(vectors) {
                *sum += u16x16::load_array_ref(simd, lanes);
            }
        }
        sums
    }
}
