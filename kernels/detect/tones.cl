// The de-Doppler step of the tone search. It sums a spectrogram's cells along every path of the Taylor tree in
// src/science/tones/tree.rs, one level at a time. The cells come from tone_cells.cl.
//
// Each level joins RADIX blocks of rows, its *parts*, into one block. A path through a block starts at some *position*,
// and its *index* is about the number of cells by which it moves. Every value is a ushort of at most 12 bits.
//
//   a level  [rate][block][index][position]  the mean of the cells on that path, rounded up
//
// A work-item takes two neighbouring positions. For each index of the level below, it makes all the paths that are
// built from that index, because they read nearly the same cells:
//
//   part 0   x                 position
//   part 1      x x            + index
//   part 2         x x x       + 2 · index
//   part 3            x x x x  + 3 · index
//
// The last sum joins the PARTS blocks that are left, at most 12, and keeps only the maxima.

// These two kernels are compiled with this program.
#include "detect/checksum.cl"
#include "detect/tone_cells.cl"
#include "detect/tree_paths.cl"

// The cells at two neighbouring positions, the first in the low half. Sums of up to 16 cells do not carry from one half
// into the other.
typedef uint TwoCells;

// The two cells that start `offset` cells, 0 or 1, into four neighbouring ones.
INLINE TwoCells cells_at(TwoCells low, TwoCells high, uint offset) {
    return (uint)(upsample(high, low) >> 16 * offset);
}

// Sums `parts` paths, over the first `parts_present` of their parts. The first part starts at `first_cell`, and each
// other one `stride` cells after the one before.
INLINE void sum_paths(TwoCells *sums, global const TwoCells *cells, uint first_cell, uint stride, const uint parts,
                      uint parts_present) {
    UNROLL for (uint path = 0; path < parts; path++) sums[path] = 0;
    UNROLL for (uint part = 0; part < parts; part++) {
        // A missing part is read and then ignored, because a branch would make each part's reads wait for the last's.
        const bool is_there = part < parts_present;
        const uint start = first_cell + (is_there ? part * stride : 0);
        const uint word_count = (part + 1) / 2 + 1;
        global const TwoCells *words = cells + start / 2;
        TwoCells loaded[(PARTS + RADIX) / 2 + 2];
        UNROLL for (uint i = 0; i < word_count; i++)
            loaded[i] = is_there * cells_at(words[i], words[i + 1], start % 2);
        UNROLL for (uint path = 0; path < parts; path++) {
            const uint offset = extra_step(path, part, parts);
            sums[path] += offset % 2 ? cells_at(loaded[offset / 2], loaded[offset / 2 + 1], 1) : loaded[offset / 2];
        }
    }
}

// Makes one level, `joined`, from the level below it, `parts`. Work-groups are numbered
// [rate][block][2 · GROUP positions][indices_per_item indices of the level below].
KERNEL join_rows(uint first_group, global Tally *tally, global const uint *restrict parts, TreeLevel below,
                 global uint *restrict joined, TreeLevel above, uint indices_per_item) {
    const uint group = begin_group(first_group, tally, JOIN_ROWS);
    const uint index_chunks = (below.indices + indices_per_item - 1) / indices_per_item;
    const uint position_chunk = group / index_chunks;
    const uint first_nth = group % index_chunks * indices_per_item;
    const uint chunks_per_block = (above.width + 2 * GROUP - 1) / (2 * GROUP);
    const uint position = 2 * (position_chunk % chunks_per_block * GROUP + ID);
    const uint block = position_chunk / chunks_per_block % above.blocks;
    const uint rate = position_chunk / chunks_per_block / above.blocks;
    if (position >= above.width) return;

    const uint first_cell = rate * below.rate_pitch + RADIX * block * below.block_pitch + position;
    joined += (rate * above.rate_pitch + block * above.block_pitch + position) / 2;
    ROLLED for (uint nth = first_nth; nth < min(first_nth + indices_per_item, below.indices); nth++) {
        const uint index = below.first_index + nth;
        const uint both_halves = 0x10001;
        TwoCells sums[RADIX];
        sum_paths(sums, parts, first_cell + nth * below.index_pitch, below.block_pitch + index, RADIX,
                  below.blocks - RADIX * block);
        UNROLL for (uint path = 0; path < RADIX; path++) {
            const uint nth_above = RADIX * index + path - above.first_index;
            // The mask drops the bits that the division moves from the high half into the low one.
            const TwoCells means = (sums[path] + (RADIX - 1) * both_halves) / RADIX & 0xFFF * both_halves;
            if (nth_above < above.indices) joined[nth_above * (above.index_pitch / 2)] = means;
        }
    }
}

// Makes the last sums, and keeps the greatest of each *zone*: the paths whose middles lie in ZONE neighbouring cells.
// A work-item takes the paths whose middles lie at two cells, for every `slices`th index. More slices keep a device busy
// when the cells are few. Work-items are numbered [slice][two cells], and work-groups [rate][2 · GROUP / slices cells].
// A work-group must have at least a zone.
//
//   tops  [rate][zone]  the greatest sum, from `first_top` on
KERNEL last_sums(uint first_group, global Tally *tally, global const uint *restrict parts, TreeLevel below, uint rows,
                 uint part_rows, uint zones, uint slices, global uint *restrict tops, uint first_top) {
    local uint greatest[GROUP];
    const uint group = begin_group(first_group, tally, LAST_SUMS);
    const uint slice_items = GROUP / slices;
    const uint groups_per_rate = (zones * ZONE + 2 * slice_items - 1) / (2 * slice_items);
    const uint rate = group / groups_per_rate;
    const uint middle = 2 * (group % groups_per_rate * slice_items + ID % slice_items);
    // The rows start this many cells before the first zone, which leaves room for the steepest path.
    const uint lead_in = to_middle(below.first_index + below.indices - 1, rows, part_rows);
    const uint middle_cell = rate * below.rate_pitch + lead_in + min(middle, zones * ZONE - 2);

    // The greatest sum is kept in the high half, where it decides the comparison of whole words.
    uint top = 0;
    ROLLED for (uint nth = ID / slice_items; nth < below.indices; nth += slices) {
        const uint index = below.first_index + nth;
        TwoCells sums[PARTS];
        sum_paths(sums, parts, middle_cell + nth * below.index_pitch - to_middle(index, rows, part_rows),
                  below.block_pitch + index, PARTS, PARTS);
        UNROLL for (uint path = 0; path < PARTS; path++) top = max(top, max(sums[path], sums[path] << 16));
    }

    greatest[ID] = top;
    SYNC;
    if (ID >= slice_items || middle % ZONE != 0 || middle >= zones * ZONE) return;
    for (uint first = ID; first < GROUP; first += slice_items)
        for (uint i = 0; i < ZONE / 2; i++) top = max(top, greatest[first + i]);
    tops[first_top + rate * zones + middle / ZONE] = top >> 16;
}
