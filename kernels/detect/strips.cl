// A stretch is one segment of one bin. Stretches are numbered [pair][segment][bin].
// A strip is eight stretches: neighbours, or else the next eight that came through the sieve.
//
//   bin          0 ... 7   8 ... 15           one pair's powers, in segments that overlap by half
//   spectrum 0   ┌───────┐ ┌───────┐
//            1   │strip 0│ │strip 1│  ...     segment 0
//            2   │┌──────┴┐│┌──────┴┐
//            3   └┤strip n│└┤ n + 1 │ ...     segment 1, with n = fft_len / 8
//            4    │       │ │       │
//            5    └───────┘ └───────┘
//
//   counts   [slot]                   at a batch's first slot, how many came through the sieve
//   sieved   [count]                  their numbers, in any order
//   means    [strip][8]
//   fixed    [strip][len + PADDING]   eight 16-bit upper bounds on power / mean · scale; then rows of 0

#include "lib/common.cl"

typedef struct { uint slot, segment, bin, first_power; } Stretch;

INLINE Stretch locate(Strips strips, uint number) {
    const uint bin = number & (strips.fft_len - 1), row = number >> (31 - clz(strips.fft_len));
    const uint pair = row / strips.segments, segment = row % strips.segments;
    const uint start = min(segment * strips.advance, strips.last_start);
    return (Stretch){strips.first_slot + pair, segment, bin, (pair * strips.spectra + start) * strips.fft_len + bin};
}

INLINE uint count_stretches(Strips strips, global const uint *counts) {
    return strips.is_sieved ? counts[strips.first_slot] : 8 * strips.count;
}

// A strip is filled up with stretch 0, which lies in bin 0 and so is never searched.
INLINE Stretch stretch_at(Strips strips, global const uint *sieved, uint stretches, uint position) {
    return locate(strips, position >= stretches ? 0 : strips.is_sieved ? sieved[position] : position);
}
