// The second stage of the tone search, as src/science/tones/second_stage defines it. In both kernels a work-group takes
// one *block* of zones at one coarse drift rate, and work-groups are numbered [rate][block].
//
// The tree's sums are not exact, so `close_paths` lists every path that comes close to the block's best. For each of those,
// `second_stage` cuts the narrow band out of the short spectra, one *segment* at a time. It transforms the segment at a few
// drift rates, and adds the powers to the sum of each template at each frequency. The answer is the greatest of those sums.
//
//   parts    [rate][block of rows][index][position]  the top level of the Taylor tree
//   lists    [rate][block][LIST_LEN]                 the number of close paths, and then each one's index and position
//   spectra  [frame][polarisation][cell]             complex numbers in 16-bit floats, with a noise power of 1
//   tables   the chirps as [drift][sample], and the templates' places as [segment][template]

#include "detect/tree_paths.cl"
#include "lib/phasor.cl"

#define LIST_LEN (MOST_CLOSE_PATHS + 1)
#define SUMS_PER_ITEM ((MOST_TEMPLATES * FREQUENCIES + GROUP - 1) / GROUP)

// A straight line in a frame's cells, with 32 bits after the point.
typedef struct {
    long first, per_frame;
} FrameLine;

// The line of the path that has some index, and starts at some position. It must match `FrameLine::of_path`.
INLINE FrameLine line_of(BlockSearch search, RowSkew skew, int rate, uint index, uint position) {
    const long one = 1L << 32;
    const long frames_per_row = search.frames_per_sample * SAMPLES_PER_ROW;
    const int skew_of_rate = skew.per_row + rate * skew.per_row_and_rate;
    const long per_row = skew_of_rate * one + (2 * index + 1) * (one / 2) / (search.parts * search.part_rows);
    // A rate's sweep within one row is its skew and half a step from rate to rate.
    const int half_sweep = (skew_of_rate + skew.per_row_and_rate / 2) / 2;
    const long in_middle_of_row = (skew.first_cell + rate * skew.per_rate + (int)position + half_sweep) * one;
    return (FrameLine){(in_middle_of_row + per_row * (1 - frames_per_row) / (2 * frames_per_row)) / frames_per_row,
                       per_row / (frames_per_row * frames_per_row)};
}

// One sample of the narrow band around a line. It must match `ShortSpectra::narrow_bands`.
INLINE float2 narrow_sample(BlockSearch search, global const half *spectra, FrameLine line, uint polarisation,
                            uint sample) {
    float2 sum = 0;
    for (uint frame = sample * search.frames_per_sample; frame < (sample + 1) * search.frames_per_sample; frame++) {
        const long place = line.first + line.per_frame * frame;
        const uint cell = place >> 32;
        if (cell >= search.frame_cells - 1) continue;
        const float share = (uint)place * 0x1p-32f;
        const uint at = (frame * search.polarisations + polarisation) * search.frame_cells + cell;
        const float2 lower = vloada_half2(at, spectra), upper = vloada_half2(at + 1, spectra);
        const float2 between = lower * (1 - share) + (float2)(upper.y, -upper.x) * share;
        const uint phase = (uint)((ulong)(2 * line.first + line.per_frame * frame) * frame >> 2) - (cell << 30);
        const float noise = (1 - 2 * share * (1 - share) * (1 - M_2_PI_F)) * search.frames_per_sample;
        sum += times(between, phasor(phase)) * rsqrt(noise);
    }
    return sum;
}

// Lists each path of a zone whose last sum is at least `least`, as its index and its position in row 0.
INLINE void list_paths(BlockSearch search, global const ushort *parts, TreeLevel below, uint zone, uint least,
                       global uint2 *paths, local uint *count) {
    const uint lead_in = to_middle(below.first_index + below.indices - 1, search.rows, search.part_rows);
    // A job is one index and one cell. Its paths read the same few cells, which stay in cache.
    for (uint job = ID; job < below.indices * ZONE; job += GROUP) {
        const uint index = below.first_index + job / ZONE;
        const uint position = lead_in + zone * ZONE + job % ZONE - to_middle(index, search.rows, search.part_rows);
        global const ushort *first = parts + job / ZONE * below.index_pitch + position;
        ROLLED for (uint path = 0; path < search.parts; path++) {
            uint sum = 0;
            // This is extra_step(), without a division for each part.
            uint extra = 0, remainder = search.parts;
            UNROLL for (uint part = 0; part < MOST_PARTS; part++) {
                const bool is_there = part < search.parts;
                sum += is_there * first[is_there ? part * (below.block_pitch + index) + extra : 0];
                remainder += 2 * path + 1;
                if (remainder >= 2 * search.parts) remainder -= 2 * search.parts, extra++;
            }
            if (sum < least) continue;
            const uint slot = atomic_inc(count);
            if (slot < MOST_CLOSE_PATHS) paths[slot] = (uint2)(index * search.parts + path, position);
        }
    }
}

// Takes a batch of rates, whose tops start at `first_zone_top` and whose lists at `first_list`.
KERNEL close_paths(uint first_group, global Tally *tally, global const ushort *restrict parts, TreeLevel below,
                   BlockSearch search, global const uint *restrict tops, uint first_zone_top,
                   global uint2 *restrict lists, uint first_list) {
    local uint close_zones[ZONES_PER_BLOCK];
    local uint top, zone_count, path_count;
    const uint group = begin_group(first_group, tally, CLOSE_PATHS);
    const uint rate = group / search.blocks;
    const uint first_zone = group % search.blocks * ZONES_PER_BLOCK;
    const uint end_zone = min(search.zones, first_zone + ZONES_PER_BLOCK);
    tops += first_zone_top + rate * search.zones;
    lists += (first_list + group) * LIST_LEN;

    if (ID == 0) top = zone_count = path_count = 0;
    SYNC;
    for (uint zone = first_zone + ID; zone < end_zone; zone += GROUP) atomic_max(&top, tops[zone]);
    SYNC;
    const uint least = top - min(top, search.rounding + top / TOPS_PER_TOLERANCE);
    for (uint zone = first_zone + ID; zone < end_zone; zone += GROUP)
        if (top >= search.least_top && top <= search.most_top && tops[zone] >= least)
            close_zones[atomic_inc(&zone_count)] = zone;
    SYNC;
    for (uint nth = 0; nth < zone_count; nth++)
        list_paths(search, parts + rate * below.rate_pitch, below, close_zones[nth], least, lists + 1, &path_count);
    SYNC;
    if (ID == 0) lists[0] = (uint2)(path_count, 0);
}

// The powers of two fine cells that lie half the band apart, by Horner's rule. They share the sums of the even and of the
// odd samples.
INLINE float2 powers_at(local const float2 *samples, float2 rotation) {
    const float2 twice = times(rotation, rotation);
    float2 even = 0, odd = 0;
    UNROLL for (int sample = SEGMENT_LEN - 2; sample >= 0; sample -= 2) {
        const float4 next = vload4(sample / 2, (local const float *)samples);
        even = (float2)(even.x * twice.x + (next.x - even.y * twice.y), even.x * twice.y + (next.y + even.y * twice.x));
        odd = (float2)(odd.x * twice.x + (next.z - odd.y * twice.y), odd.x * twice.y + (next.w + odd.y * twice.x));
    }
    odd = times(odd, rotation);
    return (float2)(dot(even + odd, even + odd), dot(even - odd, even - odd));
}

// Takes all of a level's rates, and stores its answers from `first_top` on.
KERNEL second_stage(uint first_group, global Tally *tally, global const uint2 *restrict lists, RowSkew skew,
                    global const uint *restrict spectra, global const uint *restrict tables, BlockSearch search,
                    global uint *restrict tops, uint first_top) {
    local float2 dechirped[MOST_POLARISATIONS][MOST_DRIFTS][SEGMENT_LEN];
    local float2 samples[MOST_POLARISATIONS][SEGMENT_LEN];
    local float powers[MOST_DRIFTS][FINE_CELLS];
    local uint greatest;
    const uint group = begin_group(first_group, tally, SECOND_STAGE);
    const uint rate = group / search.blocks;
    global const uint2 *paths = lists + group * LIST_LEN + 1;
    const uint path_count = lists[group * LIST_LEN].x;
    if (ID == 0) greatest = 0;
    SYNC;

    const uint segments = (search.rows * SAMPLES_PER_ROW + SEGMENT_LEN - 1) / SEGMENT_LEN;
    global const float *chirps = (global const float *)(tables + search.first_chirp);
    float best = 0;
    ROLLED for (uint listed = 0; listed < (path_count <= MOST_CLOSE_PATHS ? path_count : 0); listed++) {
        const FrameLine line = line_of(search, skew, rate, paths[listed].x, paths[listed].y);
        float sums[SUMS_PER_ITEM] = {0};
        ROLLED for (uint segment = 0; segment < segments; segment++) {
            for (uint job = ID; job < search.polarisations * SEGMENT_LEN; job += GROUP) {
                const uint sample = segment * SEGMENT_LEN + job % SEGMENT_LEN;
                const bool is_there = sample < search.rows * SAMPLES_PER_ROW;
                samples[job / SEGMENT_LEN][job % SEGMENT_LEN] =
                    is_there ? narrow_sample(search, (global const half *)spectra, line, job / SEGMENT_LEN, sample) : 0;
            }
            SYNC;
            for (uint job = ID; job < search.drifts * SEGMENT_LEN; job += GROUP)
                for (uint polarisation = 0; polarisation < search.polarisations; polarisation++)
                    dechirped[polarisation][job / SEGMENT_LEN][job % SEGMENT_LEN] =
                        times(samples[polarisation][job % SEGMENT_LEN], vload2(job, chirps));
            SYNC;
            for (uint job = ID; job < search.drifts * SEGMENT_LEN; job += GROUP) {
                const uint drift = job / SEGMENT_LEN, fine_cell = job % SEGMENT_LEN;
                const float2 rotation = phasor(fine_cell * (0x80000000u / SEGMENT_LEN));
                float2 two_powers = 0;
                for (uint polarisation = 0; polarisation < search.polarisations; polarisation++)
                    two_powers += powers_at(dechirped[polarisation][drift], rotation);
                powers[drift][fine_cell] = two_powers.x;
                powers[drift][fine_cell + SEGMENT_LEN] = two_powers.y;
            }
            SYNC;
            global const uint *places = tables + search.first_place + segment * search.templates;
            UNROLL for (uint nth = 0; nth < SUMS_PER_ITEM; nth++) {
                const uint job = ID + nth * GROUP;
                const uint place = places[min(job / FREQUENCIES, search.templates - 1)];
                sums[nth] += powers[min(place / FINE_CELLS, MOST_DRIFTS - 1u)][(place + job % FREQUENCIES) % FINE_CELLS];
            }
        }
        UNROLL for (uint nth = 0; nth < SUMS_PER_ITEM; nth++) best = fmax(best, sums[nth]);
    }

    atomic_max(&greatest, convert_uint_sat(best * search.gain));
    SYNC;
    if (ID == 0) tops[first_top + group] = path_count <= MOST_CLOSE_PATHS ? min(greatest, 0xFFFFu) : 0xFFFF;
}
