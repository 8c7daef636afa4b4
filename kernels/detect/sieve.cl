// Lists the stretches whose greatest powers are enough for a triplet or a pulse, wherever they lie.
// A work-item takes one stretch. src/screen/opencl/stages/sieve.rs gives the bound.
//
//   power    0 1 2 3 4 5 6 7 8 9 A B
//   tier 0  |   |   |   |   |   |   |     cells, of which only the greatest power counts
//   tier 1  |     |     |     |     |
//   tier 2  |       |       |       |

#include "detect/strips.cl"

// The tiers' cells are 2, 3 and 4 powers wide, so a whole number of each fits this many.
#define POWERS_AT_ONCE 12
#define EACH_TIER UNROLL for (uint tier = 0; tier < TIERS; tier++)

// How far the greatest powers of the cells exceed each cut, in all.
INLINE float4 excess_of(const float *z, const uint width, float4 cuts) {
    float4 excess = 0;
    UNROLL for (uint first = 0; first < POWERS_AT_ONCE; first += width) {
        float top = z[first];
        UNROLL for (uint i = 1; i < width; i++) top = fmax(top, z[first + i]);
        excess += fmax(top - cuts, 0.f);
    }
    return excess;
}

KERNEL sieve(uint first_group, global Tally *tally, global const float *restrict powers, Strips strips,
             global Record *records, global uint2 *restrict sieved, Sieve own) {
    local float2 shared[GROUP];
    const uint number = enter(first_group, tally, SIEVE) * GROUP + ID, stretches = 8 * strips.count;
    const Stretch stretch = locate(strips, min(number, stretches - 1));
    float total = 0;
    float4 cuts[TIERS], excess[TIERS] = {0};
    EACH_TIER cuts[tier] = vload4(0, own.tiers[tier].cuts) * strips.level;
    ROLLED for (uint first = 0; first < strips.len; first += POWERS_AT_ONCE) {
        float z[POWERS_AT_ONCE];
        UNROLL for (uint i = 0; i < POWERS_AT_ONCE; i++) {
            z[i] = first + i < strips.len ? powers[stretch.first_power + (first + i) * strips.fft_len] : 0;
            total += z[i];
        }
        EACH_TIER if (own.tiers[tier].meshes > 0) excess[tier] += excess_of(z, 2 + tier, cuts[tier]);
    }

    const float mean = total / strips.len, gain = (1 + MARGIN_AT(mean, strips.level)) / mean;
    bool is_enough = false;
    EACH_TIER UNROLL for (uint mesh = 0; mesh < MESHES; mesh++) {
        if (mesh >= own.tiers[tier].meshes) break;
        const float4 bounds = excess[tier] + own.tiers[tier].terms[mesh] * cuts[tier];
        is_enough |= fmin(fmin(bounds.x, bounds.y), fmin(bounds.z, bounds.w)) * gain >= own.tiers[tier].sums[mesh];
    }
    if (is_enough && number < stretches && stretch.bin > 0 && mean > SILENCE * strips.level) {
        const uint at = atomic_inc(&records[strips.first_slot].sieved);
        if (at < stretches) sieved[at] = (uint2)(number, seal_of_stretch(at, powers, stretch));
        else note_damage(tally, SIEVE);
    }
    const uint team = min(strips.fft_len, (uint)GROUP);
    total = team_peak((float2)(total, 0), shared, team).x;
    if (ID % team == 0 && number < stretches) add_stretches(records, strips, stretch.slot, total);
}
