// Lets the host see that a buffer holds what it should.

#include "lib/common.cl"

// Adds a seal of each of `len` words and its position to the tally. A work-item takes `at_once` of them.
KERNEL checksum(uint first_group, global Tally *tally, global const uint *restrict words, uint len, uint at_once) {
    const uint start = enter(first_group, tally, CHECKSUM) * GROUP * at_once + ID;
    uint sum = 0;
    for (uint i = start; i < min(len, start + GROUP * at_once); i += GROUP) sum += mix_in(i, words[i]);
    if (start < len) atomic_add(&tally->checksum, sum);
}
