// Takes each segment's mean, names those that may hold a triplet, and rounds their powers up to
// the 16-bit quanta that pulses.cl folds. `slices` work-items share a strip, each taking every
// so-manieth spectrum. A `high` of 0 skips the triplets, and a `scale` of 0 the quanta.

// How many high positions of a bin are listed, for each work-item on its strip.
#define HIGHS_PER_SLICE 2

INLINE float8 load_eight(global const float *powers) {
    return (float8)(((global const float4 *)powers)[0], ((global const float4 *)powers)[1]);
}

INLINE bool may_have_gap(global const float *z, uint stride, uint from, uint to, float surely_high) {
    for (uint i = from + 1; i < to; i++)
        if (z[i * stride] < surely_high) return true;
    return false;
}

// Whether two positions that may be high, a < b, may be the ends of a triplet.
INLINE bool may_be_triplet(global const float *z, uint stride, uint a, uint b, float maybe_high, float surely_high) {
    const uint middle = (a + b) / 2;
    return max(z[middle * stride], z[(a + b + 1) / 2 * stride]) >= maybe_high
        && may_have_gap(z, stride, a, middle, surely_high) && may_have_gap(z, stride, middle, b, surely_high);
}

KERNEL segments(uint first_group, global Tally *tally, global const float *restrict powers, Strips strips,
                uint slices, float high, global float *restrict means, global uint4 *restrict quanta) {
    local float sums[8][GROUP];
    local uint highs[8 * GROUP * HIGHS_PER_SLICE], counts[2 * GROUP];
    const uint width = GROUP / slices, column = ID % width, slice = ID / width, room = slices * HIGHS_PER_SLICE;
    const uint index = enter(first_group, tally, SEGMENTS) * width + column;
    const uint len = index < strips.count ? strips.len : 0, stride = strips.fft_len;
    const Strip strip = locate(strips, min(index, strips.count - 1));
    global const float *z = powers + strip.first_power;

    float8 sum = 0;
    _Pragma("unroll 4") for (uint i = slice; i < len; i += slices) sum += load_eight(z + i * stride);
    float each[8];
    vstore8(sum, 0, each);
    UNROLL for (uint bin = 0; bin < 8; bin++) sums[bin][ID] = each[bin];
    counts[ID] = counts[GROUP + ID] = 0;
    SYNC;
    for (uint bin = slice; bin < 8; bin += slices) {
        float total = 0;
        for (uint i = column; i < GROUP; i += width) total += sums[bin][i];
        // An infinite mean takes a bin out of both searches.
        const bool searched = strip.first_bin + bin > 0 && total > SILENCE * strips.level * strips.len;
        sums[bin][column] = searched ? total / strips.len : INFINITY;
        if (len > 0 && strips.scale > 0) means[index * 8 + bin] = sums[bin][column];
    }
    SYNC;

    float gain[8];
    UNROLL for (uint bin = 0; bin < 8; bin++) gain[bin] = (1 + MARGIN_AT(sums[bin][column], strips.level)) / sums[bin][column];
    global uint4 *out = quanta + index * (len + 1);
    for (uint i = slice; i < len; i += slices) {
        vstore8(load_eight(z + i * stride) * vload8(0, gain), 0, each);
        uint rounded[8];
        float top = 0;
        UNROLL for (uint bin = 0; bin < 8; bin++) {
            rounded[bin] = (uint)min(each[bin] * strips.scale + 1, (float)GREATEST_QUANTUM);
            top = max(top, each[bin]);
        }
        if (strips.scale > 0) out[i] = vload8(0, rounded).even | vload8(0, rounded).odd << 16;
        if (high > 0 && top >= high) {
            UNROLL for (uint bin = 0; bin < 8; bin++) {
                if (each[bin] < high) continue;
                const uint at = atomic_inc(&counts[column * 8 + bin]);
                if (at < room) highs[(column * 8 + bin) * room + at] = i;
            }
        }
    }
    if (len > 0 && strips.scale > 0 && slice == 0) out[len] = 0;
    SYNC;

    for (uint bin = 0; bin < 8; bin++) {
        const uint count = counts[column * 8 + bin];
        if (count < 3) continue;
        local const uint *list = highs + (column * 8 + bin) * room;
        const float mean = sums[bin][column], up = 1 + MARGIN_AT(mean, strips.level);
        bool found = count > room && slice == 0;
        for (uint i = slice; i < count && count <= room; i += slices)
            for (uint j = 0; j < count && !found; j++)
                found = list[i] < list[j] && may_be_triplet(z + bin, stride, list[i], list[j], high * mean / up, high * mean * up);
        if (found)
            name(tally, (Sighting){TRIPLET, strips.first_slot + strip.pair, strip.first_bin + bin, strip.segment, 0, 1, 0});
    }
}
