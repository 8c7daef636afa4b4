// Whitens a subband's frames, and joins them into the samples that are searched. It is the twin of
// src/frontend/whiten/flattening.rs.
//
// A *plain* frame needs no transform. Each of the others has a *slot*.
//
//   gains  each bin's gain; each frame's; each frame's slot, or UINT_MAX; each slot's frame

#include "front_end/frames.cl"
#include "lib/fixed_fft.cl"
#include "lib/fixed_sums.cl"

// A work-group holds this many blocks of BROAD_BINS, each with a gap after it. The first and the last are only neighbours.
#define HELD_BLOCKS (TILE / BROAD_BINS)
#define BLOCK_PITCH (BROAD_BINS + 1)

INLINE float clipped_sum(local const float2 *block) {
    float lanes[SUM_LANES] = {0};
    UNROLL for (uint bin = 0; bin < BROAD_BINS; bin++) lanes[bin % SUM_LANES] += at_most(power_of(block[bin]), CLIPPED_POWER);
    return join_lanes(lanes);
}

// Turns a broad signal down to the noise.
INLINE void turn_down_if_loud(local float2 *block) {
    float median = 0;
    ROLLED for (uint bin = 0; bin < BROAD_BINS; bin++) {
        const float power = power_of(block[bin]);
        uint below = 0;
        ROLLED for (uint other = 0; other < BROAD_BINS; other++) below += power_of(block[other]) < power;
        if (below <= BROAD_BINS / 2) median = at_least(power, median);
    }
    const float level = median / M_LN2_F;
    const float gain = level > LOUD_RATIO ? 1 / sqrt(level) : 1;
    ROLLED for (uint bin = 0; bin < BROAD_BINS; bin++) block[bin] *= gain;
}

INLINE float switched_level(float mean) { return mean > SWITCHED_ON_MEAN ? mean * (1 + CLIPPED_SHARE * (mean - 1)) : 1; }

// Turns down noise that is keyed on. The block has some `level`, and its neighbours have `below` and `above`.
INLINE void turn_down_switched_noise(local float2 *block, float below, float level, float above) {
    if (!(below > 1 || level > 1 || above > 1)) return;
    ROLLED for (uint first = 0; first < BROAD_BINS; first += EDGE_BINS) {
        float sum = 0;
        UNROLL for (uint bin = 0; bin < EDGE_BINS; bin++) sum += at_most(power_of(block[first + bin]), CLIPPED_POWER);
        const float root = sqrt(below > 1 && level > 1 && above > 1 ? level : switched_level(sum / EDGE_BINS));
        UNROLL for (uint bin = 0; bin < EDGE_BINS; bin++) block[first + bin] /= root;
    }
}

// Writes the whitened and limited spectrum of each slot. Work-groups take the slots' blocks in order.
KERNEL whiten_frames(uint first_group, global Tally *tally, global const float2 *restrict spectra, FramedPieces framed,
                     global const uint *restrict gains, uint slots, float scale, global float2 *restrict out) {
    local float2 tile[HELD_BLOCKS * BLOCK_PITCH];
    local float levels[HELD_BLOCKS];
    local uint seals;
    // The first work-group's first block wraps round to a huge number, and so lies outside too.
    const uint first_bin = (begin_group(first_group, tally, WHITEN_FRAMES) * (HELD_BLOCKS - 2) - 1) * BROAD_BINS;
    const uint bin_bits = 31 - clz(framed.bins), end = slots * framed.bins;
    for (uint nth = ID; nth < TILE; nth += GROUP) {
        const uint index = first_bin + nth, bin = index & (framed.bins - 1);
        float2 value = 0;
        if (index < end) {
            const uint frame = min(gains[framed.bins + 2 * framed.frame_count + (index >> bin_bits)], framed.frame_count - 1);
            value = spectra[frame * framed.bins + bin] * (as_float(gains[bin]) * as_float(gains[framed.bins + frame]));
        }
        tile[nth + nth / BROAD_BINS] = value;
    }
    SYNC;
    if (ID < HELD_BLOCKS) {
        float sum = clipped_sum(tile + ID * BLOCK_PITCH);
        if (sum > PERHAPS_LOUD_SUM) {
            turn_down_if_loud(tile + ID * BLOCK_PITCH);
            sum = clipped_sum(tile + ID * BLOCK_PITCH);
        }
        levels[ID] = switched_level(sum / BROAD_BINS);
    }
    SYNC;
    if (ID > 0 && ID < HELD_BLOCKS - 1) {
        // At a frame's ends, a block stands in for its missing neighbour.
        const uint bin = (first_bin + ID * BROAD_BINS) & (framed.bins - 1);
        turn_down_switched_noise(tile + ID * BLOCK_PITCH, levels[bin > 0 ? ID - 1 : ID], levels[ID],
                                 levels[bin + BROAD_BINS < framed.bins ? ID + 1 : ID]);
    }
    SYNC;
    uint seal = 0;
    for (uint nth = BROAD_BINS + ID; nth < TILE - BROAD_BINS && first_bin + nth < end; nth += GROUP) {
        float2 value = tile[nth + nth / BROAD_BINS];
        if (power_of(value) > POWER_LIMIT) value *= sqrt(POWER_LIMIT / power_of(value));
        seal += seal_of(first_bin + nth, out[first_bin + nth] = value * scale);
    }
    hand_in(seal, &seals, tally);
}

// What a frame adds to a sample that lies at some `point` of it.
INLINE float2 share_of(global const uint *pieces, FramedPieces framed, global const float *window, global const uint *gains,
                       global const float2 *slots, uint frame, uint sample, uint point) {
    const uint slot = gains[framed.bins + framed.frame_count + frame];
    if (slot < framed.frame_count) return slots[slot * framed.bins + point];
    return weighted_sample(pieces, framed, sample, window[point], as_float(gains[framed.bins + frame]));
}

// Adds up the two frames over each of the first `count` samples, and writes `words` words of two 8-bit samples. A
// work-group writes TILE / 2 of them.
KERNEL join_frames(uint first_group, global Tally *tally, global const uint *restrict pieces, FramedPieces framed,
                   global const float *restrict window, global const uint *restrict gains,
                   global const float2 *restrict slots, uint count, uint words, global uint *restrict out) {
    local uint seals;
    const uint first_word = begin_group(first_group, tally, JOIN_FRAMES) * (TILE / 2);
    const uint hop = framed.bins / 2, hop_bits = 31 - clz(hop);
    uint seal = 0;
    for (uint word = first_word + ID; word < min(words, first_word + TILE / 2); word += GROUP) {
        float2 sums[2] = {0, 0};
        UNROLL for (uint nth = 0; nth < 2; nth++) {
            const uint sample = 2 * word + nth, frame = sample >> hop_bits, point = sample & (hop - 1);
            if (sample >= count) continue;
            sums[nth] = share_of(pieces, framed, window, gains, slots, frame + 1, sample, point) +
                        share_of(pieces, framed, window, gains, slots, frame, sample, hop + point);
        }
        const char4 parts = convert_char4_rte(fmin(fmax((float4)(sums[0], sums[1]), -127.0f), 127.0f));
        seal += mix_in(word, out[word] = as_uint(parts));
    }
    hand_in(seal, &seals, tally);
}
