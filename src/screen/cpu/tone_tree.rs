//! The Taylor tree of the de-Doppler search, in 16-bit SIMD. It sums one coarse rate's rows along every path, and keeps
//! the greatest sum of each zone. `science::tones::Tree` defines the blocks and the indices of the paths.
//!
//! The tree is walked depth first over the indices, in *passes* of some zones at a time. So each level holds one index
//! of all its blocks, and stays in cache.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u16x16};

use super::buffers::at_least;
use super::lanes::LANES;
use super::simd::level;
use crate::science::tones::{CoherenceLevel, MOST_PARTS, RADIX, ZONE, step};

/// A pass takes at least this many zones, and more where paths reach far beyond them.
const FEWEST_ZONES: usize = 128;

/// This many vectors are summed side by side.
const VECTORS_PER_RUN: usize = 4;

/// The number of positions in those vectors, which make a *run*.
const RUN: usize = VECTORS_PER_RUN * LANES;

/// This many cells must follow the last row, so that whole runs can be read.
pub const SPARE_CELLS: usize = 8 * RUN;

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
    let joined = at_least(joined, pitch * count + SPARE_CELLS);
    for index in
        (index * RADIX..(index + 1) * RADIX).filter(|index| coherence_level.indices_at(height + 1).contains(index))
    {
        dispatch!(level(), simd => join(simd, index, blocks, &mut joined[..pitch * count], pitch));
        descend(coherence_level, height + 1, index, TreeBlocks { values: joined, pitch, count }, above, greatest);
    }
}

/// The sums of a run of positions, over the parts that start at `starts`.
#[inline(always)]
fn sum_run<S: Simd>(simd: S, values: &[u16], starts: &[usize], position: usize) -> [u16x16<S>; VECTORS_PER_RUN] {
    let mut sums = [u16x16::splat(simd, 0); VECTORS_PER_RUN];
    for start in starts {
        let (run, _) = values[start + position..][..RUN].as_chunks::<LANES>();
        for (sum, lanes) in sums.iter_mut().zip(run) {
            *sum += u16x16::load_array_ref(simd, lanes);
        }
    }
    sums
}

/// Makes the next level for one index. Each block keeps the mean of its parts along that path, rounded up.
#[inline(always)]
fn join<S: Simd>(simd: S, index: usize, parts: TreeBlocks, joined: &mut [u16], pitch: usize) {
    for (block, out) in joined.chunks_mut(pitch).enumerate() {
        let starts: [usize; RADIX] =
            std::array::from_fn(|part| (block * RADIX + part) * parts.pitch + step(index, part, RADIX));
        let starts = &starts[..RADIX.min(parts.count - block * RADIX)];
        let (runs, _) = out.as_chunks_mut::<RUN>();
        for (run, out) in runs.iter_mut().enumerate() {
            let (vectors, _) = out.as_chunks_mut();
            for (sum, out) in sum_run(simd, parts.values, starts, run * RUN).into_iter().zip(vectors) {
                ((sum + (RADIX as u16 - 1)) >> RADIX.ilog2()).store_array(out);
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
    let first = coherence_level.lead() - coherence_level.to_middle(index);
    let mut starts_by_path = [[0; MOST_PARTS]; MOST_PARTS];
    for (path, starts) in (index * parts.count..).zip(&mut starts_by_path[..parts.count]) {
        for (part, start) in starts[..parts.count].iter_mut().enumerate() {
            *start = part * parts.pitch + first + step(path, part, parts.count);
        }
    }
    // The paths take turns on each run, since they read nearly the same cells.
    let (runs, _) = greatest.as_chunks_mut::<RUN>();
    for (run, tops) in runs.iter_mut().enumerate() {
        let (vectors, _) = tops.as_chunks_mut();
        let mut run_tops = [u16x16::splat(simd, 0); VECTORS_PER_RUN];
        for starts in &starts_by_path[..parts.count] {
            let sums = sum_run(simd, parts.values, &starts[..parts.count], run * RUN);
            run_tops.iter_mut().zip(sums).for_each(|(top, sum)| *top = top.max(sum));
        }
        for (top, kept) in run_tops.into_iter().zip(vectors) {
            top.max(u16x16::load_array_ref(simd, kept)).store_array(kept);
        }
    }
}
