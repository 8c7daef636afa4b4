// A kernel *seals* what it writes: it takes the words' checksum off the tally. The host, or the `checksum` kernel after
// the words' last use, adds it again. So the tally comes out wrong if a word has changed in between.

#include "detect/checksum.cl"

INLINE uint seal_of(uint index, float2 value) {
    return mix_in(2 * index, as_uint(value.x)) + mix_in(2 * index + 1, as_uint(value.y));
}

// The whole work-group must make the call. `total` must have no other use.
INLINE void hand_in(uint seal, local uint *total, global Tally *tally) {
    if (ID == 0) *total = 0;
    SYNC;
    atomic_add(total, seal);
    SYNC;
    if (ID == 0) atomic_sub(&tally->checksum, *total);
}
