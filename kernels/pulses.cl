// Names the folds that may reach `bar`. docs/screens.md argues that none is missed.
//
// Each element of a period's last fold is the root of a tree, whose leaves are elements of the
// first fold. A work-item walks one tree for the eight bins of a strip, depth first, so no fold is
// ever stored. One more tree, rooted just past the last fold's end, covers the elements that a
// halving of odd length drops.
//
// Two 16-bit sums share a word. Each carries a bias that sets its top bit once it reaches its
// level's bar, so one OR tests a whole word. The first BLOCK_DEPTH halvings add; later ones
// average, rounding up. A bin whose bit is set is walked again in floats, for its score.
//
//   trees       [tree]   x: the period's span; y: 16 · its row of thresholds + the root
//   thresholds  [row + level]

#define MOST_LEVELS 18
#define TOP_BITS 0x80008000u

typedef struct {
    uint root, elements, terms, levels, offsets[5];
    global const float *thresholds;
    float bar, scale;
} Tree;

// How far apart the two elements of fold `level` lie that one element of the next fold adds.
INLINE uint half_of(const Tree *tree, uint level) { return ((tree->elements >> level) + 1) / 2; }

// As `Quanta::bar` in src/screen/quanta.rs, taken from 0x8000 in both halves of a word.
INLINE uint bias_of(const Tree *tree, uint level) {
    const float terms = tree->terms << level, sum = terms + tree->bar * (tree->thresholds[level] - terms);
    const uint bar = (uint)(sum * tree->scale) >> (max(level, (uint)BLOCK_DEPTH) - BLOCK_DEPTH);
    return (0x8000 - min(bar, level == 0 ? (uint)GREATEST_QUANTUM : (uint)GREATEST_BAR)) * 0x10001;
}

// Returns every biased sum of the tree, ORed together. `terms` is a constant once inlined.
INLINE uint4 walk(const Tree *tree, global const uint4 *z, const uint terms) {
    uint bias[BLOCK_DEPTH + 1];
    UNROLL for (uint level = 0; level <= BLOCK_DEPTH; level++) bias[level] = bias_of(tree, level);
    uint4 seen = 0, waiting[MOST_LEVELS];
    uint at = tree->root;
    for (uint block = 0; block < 1u << (tree->levels - 1 - BLOCK_DEPTH); block++) {
        uint4 sum, left[BLOCK_DEPTH + 1];
        UNROLL for (uint leaf = 0; leaf < 1 << BLOCK_DEPTH; leaf++) {
            uint element = at;
            UNROLL for (uint level = 0; level != BLOCK_DEPTH; level++) element += leaf >> level & 1 ? half_of(tree, level) : 0;
            sum = bias[0];
            UNROLL for (uint term = 0; term < 5; term++)
                if (term < terms) sum += (z + tree->offsets[term])[element];
            seen |= sum;
            UNROLL for (uint level = 0; level != BLOCK_DEPTH; level++) {
                const uint low_bits = leaf % (2 << level);
                if (low_bits == (1 << level) - 1) left[level] = sum;
                if (low_bits != (2 << level) - 1) continue;
                sum += left[level] + (bias[level + 1] - 2 * bias[level]);
                seen |= sum;
            }
        }
        sum -= bias[BLOCK_DEPTH];
        uint level = BLOCK_DEPTH;
        for (uint path = block; path & 1; path >>= 1) {
            at -= half_of(tree, level);
            sum = (sum + waiting[level] + 0x10001) >> 1 & ~TOP_BITS;
            seen |= sum + bias_of(tree, ++level);
        }
        waiting[level] = sum;
        at += half_of(tree, level);
    }
    return seen;
}

// The greatest score in the tree, for powers z[i · stride] that `gain` turns into upper bounds.
INLINE float best_score(const Tree *tree, global const float *z, uint stride, float gain) {
    float best = -INFINITY, waiting[MOST_LEVELS];
    uint at = tree->root;
    for (uint leaf = 0; leaf < 1u << (tree->levels - 1); leaf++) {
        float sum = 0;
        UNROLL for (uint term = 0; term < 5; term++)
            if (term < tree->terms && at < tree->elements) sum += z[(at + tree->offsets[term]) * stride];
        uint level = 0;
        for (uint path = leaf;; path >>= 1) {
            const float terms = tree->terms << level;
            if (at < tree->elements >> level) best = max(best, (sum * gain - terms) / (tree->thresholds[level] - terms));
            if (!(path & 1)) break;
            at -= half_of(tree, level);
            sum += waiting[level++];
        }
        waiting[level] = sum;
        at += half_of(tree, level);
    }
    return best;
}

// One launch takes the periods of one number of `terms`. The period with span s is number
// `span_zero` − s of the segment.
KERNEL pulses(uint first_group, global Tally *tally, global const uint4 *restrict quanta,
              global const float *restrict means, global const float *restrict powers, Strips strips,
              global const uint2 *restrict trees, uint tree_count, uint terms, uint span_zero,
              global const float *restrict thresholds, uint levels, float bar) {
    const uint item = enter(first_group, tally, PULSES) * GROUP + ID, index = item / tree_count;
    if (index >= strips.count) return;
    const uint2 packed = trees[item - index * tree_count];
    const uint span = packed.x;
    Tree tree = {packed.y % 16, 0, terms, levels, {0}, thresholds + packed.y / 16, bar, strips.scale};
    global const uint4 *z = quanta + index * (strips.len + 1);
    uint4 seen = 0;
    UNROLL for (uint n = 3; n <= 5; n++) {
        if (n != terms) continue;
        tree.elements = span / (n - 1);
        UNROLL for (uint term = 1; term < 5; term++) tree.offsets[term] = (2 * term * span + n - 1) / (2 * (n - 1));
        seen = walk(&tree, z, n);
    }
    if (!((seen.x | seen.y | seen.z | seen.w) & TOP_BITS)) return;

    const uint4 bits = (seen >> 15 & 1) | (seen >> 30 & 2);
    const uint flagged = bits.x | bits.y << 2 | bits.z << 4 | bits.w << 6;
    const Strip strip = locate(strips, index);
    for (uint bin = 0; bin < 8; bin++) {
        if (!(flagged >> bin & 1) || is_full(tally)) continue;
        const float mean = means[index * 8 + bin];
        const float gain = (1 + MARGIN_AT(mean, strips.level)) / mean;
        const float score = best_score(&tree, powers + strip.first_power + bin, strips.fft_len, gain);
        if (score >= bar)
            name(tally, (Sighting){PULSE, strips.first_slot + strip.pair, strip.first_bin + bin, strip.segment, span_zero - span, 0, score});
    }
}
