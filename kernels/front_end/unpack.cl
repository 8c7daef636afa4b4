// Turns a recording's samples into floats, measures the blocks by which the host finds bursts (src/frontend/bursts.rs),
// and blanks those.
//
//   packed   two codes of a byte for each sample, or two floats
//   samples  whole blocks, with zeros before and after what was packed
//   powers   [block]  the sum of the samples' powers, and the greatest

#include "lib/fixed_sums.cl"
#include "lib/seal.cl"

// SUM_LANES work-items share a block.
KERNEL unpack(uint first_group, global Tally *tally, global const uint *restrict packed, PackedRun run,
              global const float *restrict code_values, global float2 *restrict samples, global float2 *restrict powers) {
    local float2 of_items[GROUP];
    local uint seals;
    const uint block = (begin_group(first_group, tally, UNPACK) * GROUP + ID) / SUM_LANES;
    const uint end = block < run.blocks ? (block + 1) * run.block_len : 0;
    uint seal = 0;
    float sum = 0, greatest = 0;
    for (uint index = block * run.block_len + ID % SUM_LANES; index < end; index += SUM_LANES) {
        // A sample before the first wraps round to a huge number, and so is a zero too.
        const uint nth = index - run.leading_zeros;
        float2 sample = 0;
        if (nth < run.count && run.has_codes) {
            const uchar2 codes = ((global const uchar2 *)packed)[nth];
            sample = (float2)(code_values[codes.x], code_values[codes.y] * run.q_sign);
        } else if (nth < run.count) {
            sample = ((global const float2 *)packed)[nth];
        }
        seal += seal_of(index, samples[index] = sample);
        const float power = sample.x * sample.x + sample.y * sample.y;
        sum += power;
        greatest = at_least(power, greatest);
    }

    of_items[ID] = (float2)(sum, greatest);
    SYNC;
    if (ID % SUM_LANES == 0 && block < run.blocks) {
        float lanes[SUM_LANES];
        UNROLL for (uint lane = 0; lane < SUM_LANES; lane++) {
            lanes[lane] = of_items[ID + lane].x;
            greatest = at_least(of_items[ID + lane].y, greatest);
        }
        seal += seal_of(block, powers[block] = (float2)(join_lanes(lanes), greatest));
    }
    hand_in(seal, &seals, tally);
}

// Each work-group sets one of the `bursts` to zero, which is given by its start and its end. It mends the samples' seal.
KERNEL blank(uint first_group, global Tally *tally, global const uint2 *restrict bursts, global float2 *restrict samples,
             uint len) {
    local uint seals;
    const uint2 burst = min(bursts[begin_group(first_group, tally, BLANK)], len);
    uint seal = 0;
    for (uint index = burst.x + ID; index < burst.y; index += GROUP) {
        seal += seal_of(index, 0) - seal_of(index, samples[index]);
        samples[index] = 0;
    }
    hand_in(seal, &seals, tally);
}
