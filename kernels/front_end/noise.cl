// Makes the spectra of a subband's frames, and the sums from which the host models their noise. It is the twin of
// src/frontend/noise/frame_sums.rs.
//
//   spectra  [frame][bin]
//   frames   [frame]  its level, and 1 if it holds only noise

#include "front_end/frames.cl"
#include "lib/fixed_fft.cl"
#include "lib/fixed_sums.cl"

// Windows the frames, and makes the first pass of their inverse transforms.
KERNEL frame_spectra(uint first_group, global Tally *tally, global const uint *restrict pieces, FramedPieces framed,
                     global const float *restrict window, FftPass pass, global const uint *restrict tables,
                     global float2 *restrict out) {
    local float2 tile[TILE_STORAGE];
    local uint seals;
    const uint group = begin_group(first_group, tally, FRAME_SPECTRA);
    const Column column = column_of(pass, group);
    // Frame 0 starts before the first sample, and there the number wraps round to a huge one.
    const uint first_sample = (column.transform - 1) * (pass.len / 2);
    EACH_PLACE(pass, column)
        tile[padded(place)] = column.is_there ? weighted_sample(pieces, framed, first_sample + point, window[point], 1).yx : 0;
    hand_in(finish_pass(tile, pass, group, tables, out), &seals, tally);
}

// Gives each bin's median and sum over the `count` frames that `sampled` names.
KERNEL sampled_bins(uint first_group, global Tally *tally, global const float2 *restrict spectra, FramedPieces framed,
                    global const uint *restrict sampled, uint count, global float2 *restrict out) {
    local uint seals;
    const uint bin = begin_group(first_group, tally, SAMPLED_BINS) * GROUP + ID;
    uint seal = 0;
    if (bin < framed.bins) {
        float powers[SAMPLED_FRAMES], sum = 0, median = 0;
        UNROLL for (uint nth = 0; nth < SAMPLED_FRAMES; nth++) {
            const uint frame = min(sampled[min(nth, count - 1)], framed.frame_count - 1);
            powers[nth] = nth < count ? power_of(spectra[frame * framed.bins + bin]) : INFINITY;
            if (nth < count) sum += powers[nth];
        }
        // Each round moves the next power to the front, which keeps them all in registers.
        ROLLED for (uint round = 0; round < SAMPLED_FRAMES; round++) {
            const float power = powers[0];
            uint below = 0;
            UNROLL for (uint nth = 1; nth < SAMPLED_FRAMES; nth++) below += (powers[nth - 1] = powers[nth]) < power;
            powers[SAMPLED_FRAMES - 1] = power;
            if (below <= count / 2) median = at_least(power, median);
        }
        seal = seal_of(bin, out[bin] = (float2)(median, sum));
    }
    hand_in(seal, &seals, tally);
}

// Each work-group takes one frame.
KERNEL frame_levels(uint first_group, global Tally *tally, global const float2 *restrict spectra, FramedPieces framed,
                    global const float *restrict reciprocals, global float2 *restrict frames) {
    // Each block of BROAD_BINS has a gap after it.
    local float ratios[TILE + TILE / BROAD_BINS];
    local uint units, has_signal;
    const uint frame = begin_group(first_group, tally, FRAME_LEVELS);
    spectra += frame * framed.bins;

    float level = 1;
    ROLLED for (uint round = 0; round < MOST_LEVEL_ROUNDS; round++) {
        const float previous = level, gain = LEVEL_UNITS / previous;
        uint own_units = 0;
        for (uint bin = framed.first_usable_bin + ID; bin < framed.end_of_usable_bins; bin += GROUP)
            own_units += convert_uint_rte(at_most(power_of(spectra[bin]) * reciprocals[bin] * gain, LEVEL_CLIP * LEVEL_UNITS));
        SYNC;
        if (ID == 0) units = has_signal = 0;
        SYNC;
        atomic_add(&units, own_units);
        SYNC;
        level = (float)units / framed.units_in_noise * previous;
        if (fabs(level / previous - 1) < SETTLED_SHARE || level == 0) break;
    }

    ROLLED for (uint first = 0; first < framed.bins; first += TILE) {
        const uint len = min(framed.bins - first, (uint)TILE);
        float greatest = 0;
        SYNC;
        for (uint nth = ID; nth < len; nth += GROUP) {
            const float ratio = power_of(spectra[first + nth]) * reciprocals[first + nth];
            ratios[nth + nth / BROAD_BINS] = ratio;
            greatest = at_least(ratio, greatest);
        }
        SYNC;
        float lanes[SUM_LANES] = {0};
        if (ID < len / BROAD_BINS) {
            UNROLL for (uint nth = 0; nth < BROAD_BINS; nth++) lanes[nth % SUM_LANES] += ratios[ID * (BROAD_BINS + 1) + nth];
        }
        if (!(greatest <= NEARLY_STRONG * level && join_lanes(lanes) <= NEARLY_LOUD_SUM * level)) atomic_or(&has_signal, 1);
    }
    SYNC;
    if (ID == 0) atomic_sub(&tally->checksum, seal_of(frame, frames[frame] = (float2)(level, has_signal ? 0 : 1)));
}

// Sums each bin's clipped ratios over a run of frames. Work-groups are numbered [run][GROUP bins], and `sums` [run][bin].
KERNEL run_sums(uint first_group, global Tally *tally, global const float2 *restrict spectra, FramedPieces framed,
                global const float *restrict reciprocals, global const float2 *restrict frames,
                global float *restrict sums) {
    local float gains[RUN_FRAMES];
    local uint seals;
    const uint group = begin_group(first_group, tally, RUN_SUMS);
    const uint groups_per_run = (framed.bins + GROUP - 1) / GROUP;
    const uint run = group / groups_per_run, bin = group % groups_per_run * GROUP + ID;
    const uint count = min(framed.frame_count - run * RUN_FRAMES, (uint)RUN_FRAMES);
    for (uint nth = ID; nth < count; nth += GROUP) {
        const float level = frames[run * RUN_FRAMES + nth].x;
        gains[nth] = level > FAINTEST_COUNTED ? 1 / level : -1;
    }
    SYNC;
    uint seal = 0;
    if (bin < framed.bins) {
        const float reciprocal = reciprocals[bin];
        spectra += run * RUN_FRAMES * framed.bins + bin;
        float sum = 0;
        _Pragma("unroll 8") for (uint nth = 0; nth < count; nth++) {
            const float clipped = at_most(power_of(spectra[nth * framed.bins]) * reciprocal * gains[nth], CLIP_RATIO);
            sum += gains[nth] < 0 ? 0 : clipped;
        }
        seal = mix_in(run * framed.bins + bin, as_uint(sums[run * framed.bins + bin] = sum));
    }
    hand_in(seal, &seals, tally);
}
