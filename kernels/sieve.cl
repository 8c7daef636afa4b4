// Lists the stretches whose greatest powers are enough for a triplet or a pulse, wherever they lie.
// A work-item takes one stretch. src/screen/opencl/sieve.rs gives the bound.

// As `Sieve` there. Cuts count the pair's mean power, and sums the stretch's.
typedef struct {
    float cuts[4], terms[MESHES], sums[MESHES];
} Sieve;

KERNEL sieve(uint first_group, global Tally *tally, global const float *restrict powers, Strips strips,
             global uint *restrict counts, global uint *restrict sieved, Sieve meshes) {
    const uint number = enter(first_group, tally, SIEVE) * GROUP + ID;
    if (number >= 8 * strips.count) return;
    const Stretch stretch = locate(strips, number);
    const float4 cuts = (float4)(meshes.cuts[0], meshes.cuts[1], meshes.cuts[2], meshes.cuts[3]) * strips.level;
    float total = 0;
    float4 excess = 0;
    _Pragma("unroll 16") for (uint i = 0; i < strips.len; i++) {
        const float power = powers[stretch.first_power + i * strips.fft_len];
        total += power;
        excess += max(power - cuts, 0.f);
    }

    const float mean = total / strips.len, gain = (1 + MARGIN_AT(mean, strips.level)) / mean;
    bool is_enough = false;
    UNROLL for (uint mesh = 0; mesh < MESHES; mesh++) {
        const float4 bounds = excess + meshes.terms[mesh] * cuts;
        is_enough |= min(min(bounds.x, bounds.y), min(bounds.z, bounds.w)) * gain >= meshes.sums[mesh];
    }
    if (is_enough && stretch.bin > 0 && mean > SILENCE * strips.level)
        sieved[atomic_inc(&counts[strips.first_slot])] = number;
}
