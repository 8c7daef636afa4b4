// Measurements of the device itself.

#include "lib/phasor.cl"

// Lets the host judge the native sine: values[i] is the phasor of i · step.
KERNEL native_phasors(global float2 *values, uint step) {
    const uint i = (uint)get_group_id(0) * GROUP + ID;
    values[i] = native_phasor(i * step);
}

// Each work-item copies 64 bytes.
KERNEL copy(global const float4 *restrict from, global float4 *restrict to) {
    const uint first = (uint)get_group_id(0) * GROUP * 4 + ID;
    UNROLL for (uint i = 0; i < 4; i++) to[first + i * GROUP] = from[first + i * GROUP];
}

// Each work-item reads `rounds` · 256 bytes of local memory.
KERNEL read_local(global uint4 *sums, uint rounds) {
    local uint4 shared[PATTERN_LEN];
    for (uint i = ID; i < PATTERN_LEN; i += GROUP) shared[i] = (uint4)(i + rounds);
    SYNC;
    uint4 sum = 0;
    for (uint round = 0; round < rounds; round++) {
        local const uint4 *from = shared + ID + (sum.x & 16);
        UNROLL for (uint i = 0; i < 16; i++) sum += from[i];
    }
    sums[(uint)get_group_id(0) * GROUP + ID] = sum;
}
