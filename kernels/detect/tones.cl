// Sums the cells of the tone search along every path of src/science/tones/tree.rs, a level at a time.
//
//   a level  [rate][block][index][position]  the mean of the path that starts there, rounded up
//
// A work-item takes two positions. For each index of the level below, it makes all the paths that
// come from that. They read nearly the same cells:
//
//   part 0   x                 position
//   part 1      x x            + index
//   part 2         x x x       + 2 · index
//   part 3            x x x x  + 3 · index
//
// The program is built for the PARTS of the last sum.

// The checksum is compiled with this program.
#include "detect/checksum.cl"

// As `step` in tree.rs, for the first index.
INLINE uint lean(const uint path, const uint part, const uint parts) {
    return ((2 * path + 1) * part + parts) / (2 * parts);
}

// The cells at two positions, the first in the low half. Sums of up to 16 cells do not carry into each other.
typedef uint Pair;

INLINE Pair shifted(Pair low, Pair high, uint cells) { return (uint)(upsample(high, low) >> 16 * cells); }

// The sums of `parts` paths, over the first `present` parts. The first part starts at cell `first`, and each
// other one `stride` after the one before.
INLINE void sum_paths(Pair *sums, global const Pair *cells, uint first, uint stride, const uint parts, uint present) {
    UNROLL for (uint path = 0; path < parts; path++) sums[path] = 0;
    UNROLL for (uint part = 0; part < parts; part++) {
        if (part >= present) break;
        const uint start = first + part * stride, count = (part + 1) / 2 + 1;
        global const Pair *words = cells + start / 2;
        Pair own[(PARTS + RADIX) / 2 + 2];
        UNROLL for (uint i = 0; i < count; i++) own[i] = shifted(words[i], words[i + 1], start % 2);
        UNROLL for (uint path = 0; path < parts; path++) {
            const uint at = lean(path, part, parts);
            sums[path] += at % 2 ? shifted(own[at / 2], own[at / 2 + 1], 1) : own[at / 2];
        }
    }
}

// Work-groups are numbered [rate][block][positions][indices], and each takes `at_once` indices.
KERNEL join_rows(uint first_group, global Tally *tally, global const uint *restrict parts, Level below,
                 global uint *restrict joined, Level above, uint at_once) {
    const uint number = enter(first_group, tally, JOIN_ROWS), shares = (below.indices + at_once - 1) / at_once;
    const uint group = number / shares, from = number % shares * at_once;
    const uint across = (above.width + 2 * GROUP - 1) / (2 * GROUP);
    const uint position = 2 * (group % across * GROUP + ID);
    const uint block = group / across % above.blocks, rate = group / across / above.blocks;
    if (position >= above.width) return;
    const uint first = rate * below.rate_pitch + RADIX * block * below.block_pitch + position;
    joined += (rate * above.rate_pitch + block * above.block_pitch + position) / 2;
    ROLLED for (uint nth = from; nth < min(from + at_once, below.indices); nth++) {
        const uint index = below.first_index + nth, both = 0x10001;
        Pair sums[RADIX];
        sum_paths(sums, parts, first + nth * below.index_pitch, below.block_pitch + index, RADIX,
                  below.blocks - RADIX * block);
        UNROLL for (uint path = 0; path < RADIX; path++) {
            const uint nth_above = RADIX * index + path - above.first_index;
            const Pair means = (sums[path] + (RADIX - 1) * both) / RADIX & 0xFFF * both;
            if (nth_above < above.indices) joined[nth_above * (above.index_pitch / 2)] = means;
        }
    }
}

// As `Rung::to_middle`.
INLINE uint to_middle(uint index, uint rows, uint part_rows) {
    return (2 * index + 1) * (rows - 1) >> (33 - clz(part_rows));
}

// A work-item takes all the paths whose middles lie at two cells. Work-groups are numbered [rate][cells].
//
//   tops  [rate][zone]  the greatest sum
KERNEL last_sums(uint first_group, global Tally *tally, global const uint *restrict parts, Level below, uint rows,
                 uint part_rows, uint zones, global uint *restrict tops, uint first_top) {
    local uint greatest[GROUP];
    const uint group = enter(first_group, tally, LAST_SUMS), across = (zones * ZONE + 2 * GROUP - 1) / (2 * GROUP);
    const uint rate = group / across, middle = 2 * (group % across * GROUP + ID);
    const uint lead = to_middle(below.first_index + below.indices - 1, rows, part_rows);
    const uint first = rate * below.rate_pitch + lead + min(middle, zones * ZONE - 2);
    uint top = 0;
    ROLLED for (uint nth = 0; nth < below.indices; nth++) {
        const uint index = below.first_index + nth;
        Pair sums[PARTS];
        sum_paths(sums, parts, first + nth * below.index_pitch - to_middle(index, rows, part_rows),
                  below.block_pitch + index, PARTS, PARTS);
        UNROLL for (uint path = 0; path < PARTS; path++) top = max(top, max(sums[path], sums[path] << 16));
    }
    greatest[ID] = top;
    SYNC;
    if (middle % ZONE != 0 || middle >= zones * ZONE) return;
    for (uint i = 1; i < ZONE / 2; i++) top = max(top, greatest[ID + i]);
    tops[first_top + rate * zones + middle / ZONE] = top >> 16;
}
