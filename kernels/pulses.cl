// Names the folds that may reach `bar`. docs/screens.md argues that none is missed.
//
// A work-item walks one tree of trees.cl in 16-bit quanta, for the eight stretches of a strip.
//
// Two sums share a word. Each carries a bias that sets its top bit once it reaches its level's bar,
// so one OR tests a whole word. Without TESTS_FIRST_FOLD, the first fold is tested through the
// second, which is no smaller. A block's halvings add; later ones average, rounding up. A stretch
// whose bit is set is walked again in floats, for its score.
//
//   trees       [tree]   x: the first fold's length; y: 16 · its row of thresholds + the root
//   thresholds  [row + level]

#define TOP_BITS 0x80008000u

// As `Outline` in src/screen/opencl. The period with span s is number `first_period` + `last_span` − s.
typedef struct { uint levels, trees, first_span, last_span, first_period; } Forest;

// The least score that is named, and the quanta in a stretch's mean.
typedef struct { float score, scale; } Bar;

// As `Quanta::bar` in src/screen/quanta.rs.
INLINE uint bar_at(Tree tree, Bar bar, uint level) {
    const float terms = TERMS << level, sum = terms + bar.score * (tree.thresholds[level] - terms);
    const uint quanta = (uint)min(sum * bar.scale, 4e9f) >> (max(level, (uint)BLOCK_DEPTH) - BLOCK_DEPTH);
    return min(quanta, level == 0 ? (uint)GREATEST_QUANTUM : (uint)GREATEST_BAR);
}

INLINE uint bias_for(uint quanta) { return (0x8000 - quanta) * 0x10001; }

// Leaves each sibling's sum of the block at `element` in `sums`. Like the two functions below, it
// returns every biased sum that it met, ORed together.
INLINE uint4 walk_block(uint4 *sums, Tree tree, global const uint4 *z, uint element, const uint *bias) {
    uint4 seen = 0, left[BLOCK_DEPTH][SIBLINGS];
    UNROLL for (uint leaf = 0; leaf < BLOCK; leaf += 2) {
        uint4 firsts[SIBLINGS] = {0};
        EACH_SIBLING sums[sibling] = bias[1];
        UNROLL for (uint term = 0; term < TERMS; term++) {
            global const uint4 *first = z + term * tree.elements + (element + leaf_offset(tree, leaf));
            global const uint4 *second = first + half_of(tree, 0);
            EACH_SIBLING sums[sibling] = sums[sibling] + first[lag(sibling, term)] + second[lag(sibling, term)];
            if (TESTS_FIRST_FOLD) EACH_SIBLING firsts[sibling] += first[lag(sibling, term)];
        }
        EACH_SIBLING {
            if (TESTS_FIRST_FOLD)
                seen |= (firsts[sibling] + bias[0]) | (sums[sibling] - firsts[sibling] + (bias[0] - bias[1]));
            seen |= sums[sibling];
            UNROLL for (uint level = 1; level < BLOCK_DEPTH; level++) {
                const uint low_bits = (leaf + 1) % (2 << level);
                if (low_bits == (1 << level) - 1) left[level][sibling] = sums[sibling];
                if (low_bits != (2 << level) - 1) continue;
                sums[sibling] += left[level][sibling] + (bias[level + 1] - 2 * bias[level]);
                seen |= sums[sibling];
            }
        }
    }
    EACH_SIBLING sums[sibling] -= bias[BLOCK_DEPTH];
    return seen;
}

// Averages elements of fold `level` with their partners.
INLINE uint4 halve(uint4 *sums, const uint4 *partners, Tree tree, Bar bar, uint level) {
    const uint bias = bias_for(bar_at(tree, bar, level + 1));
    uint4 seen = 0;
    EACH_SIBLING {
        sums[sibling] = (sums[sibling] + partners[sibling] + 0x10001) >> 1 & ~TOP_BITS;
        seen |= sums[sibling] + bias;
    }
    return seen;
}

INLINE uint4 walk(Tree tree, Bar bar, global const uint4 *z) {
    uint bias[BLOCK_DEPTH + 1];
    bias[0] = bias_for(bar_at(tree, bar, 0));
    bias[1] = bias_for(TESTS_FIRST_FOLD ? bar_at(tree, bar, 1) : min(bar_at(tree, bar, 0), bar_at(tree, bar, 1)));
    UNROLL for (uint level = 2; level <= BLOCK_DEPTH; level++) bias[level] = bias_for(bar_at(tree, bar, level));
    // Every other block waits in registers, which halves the traffic with slower memory.
    uint4 seen = 0, sums[SIBLINGS], previous[SIBLINGS], waiting[MOST_LEVELS - BLOCK_DEPTH][SIBLINGS];
    const uint blocks = 1u << (tree.levels - 1 - BLOCK_DEPTH);
    uint at = tree.root;
    ROLLED for (uint block = 0; block < blocks; block++) {
        seen |= walk_block(sums, tree, z, at + block % 2 * half_of(tree, BLOCK_DEPTH), bias);
        if (block % 2 == 0) {
            EACH_SIBLING previous[sibling] = sums[sibling];
            continue;
        }
        seen |= halve(sums, previous, tree, bar, BLOCK_DEPTH);
        uint above = 1;
        ROLLED for (; block >> above & 1; above++) {
            at -= half_of(tree, BLOCK_DEPTH + above);
            seen |= halve(sums, waiting[above], tree, bar, BLOCK_DEPTH + above);
        }
        if (block + 1 < blocks) EACH_SIBLING waiting[above][sibling] = sums[sibling];
        at += half_of(tree, BLOCK_DEPTH + above);
    }
    return seen;
}

// Which of a strip's stretches have a top bit set.
INLINE uint flagged_in(uint4 seen) {
    const uint4 bits = (seen >> 15 & 1) | (seen >> 30 & 2);
    return bits.x | bits.y << 2 | bits.z << 4 | bits.w << 6;
}

// Each of the `items` work-items takes every so-manieth tree.
KERNEL pulses(uint first_group, global Tally *tally, global const float *restrict powers, Strips strips,
              global const uint *restrict counts, global const uint *restrict sieved,
              global const float *restrict means, global const uint4 *restrict quanta, Forest forest,
              global const uint2 *restrict trees, global const float *restrict thresholds, float bar, uint items) {
    const uint stretches = count_stretches(strips, counts), end = (stretches + 7) / 8 * forest.trees;
    ROLLED for (uint item = enter(first_group, tally, PULSES) * GROUP + ID; item < end; item += items) {
        const uint index = item / forest.trees;
        const uint2 packed = trees[item - index * forest.trees];
        const Tree tree = {packed.y % 16, packed.x, forest.levels, thresholds + packed.y / 16};
        const uint4 seen = walk(tree, (Bar){bar, strips.scale}, quanta + index * (strips.len + PADDING));
        if (!((seen.x | seen.y | seen.z | seen.w) & TOP_BITS)) continue;

        ROLLED for (uint bin = 0; bin < 8; bin++) {
            if (!(flagged_in(seen) >> bin & 1) || is_full(tally)) continue;
            const Stretch stretch = stretch_at(strips, sieved, stretches, 8 * index + bin);
            const float mean = means[index * 8 + bin], gain = (1 + MARGIN_AT(mean, strips.level)) / mean;
            float scores[SIBLINGS];
            score_tree(scores, tree, powers + stretch.first_power, strips.len, strips.fft_len, gain);
            EACH_SIBLING {
                const uint span = tree.elements * SIBLINGS + sibling;
                const uint period = forest.first_period + forest.last_span - span;
                const float score = scores[sibling];
                if (score >= bar && span >= forest.first_span && span <= forest.last_span)
                    name(tally, (Sighting){PULSE, stretch.slot, stretch.bin, stretch.segment, period, 0, score});
            }
        }
    }
}
