// Where the paths of the Taylor tree in src/science/tones/tree.rs lie.

#include "lib/common.cl"

// How many cells further on a path enters a part, beyond part · index. It must match `step` in tree.rs.
INLINE uint extra_step(const uint path, const uint part, const uint parts) {
    return ((2 * path + 1) * part + parts) / (2 * parts);
}

// How many cells a path moves between its start and its middle. It must match `CoherenceLevel::to_middle`.
INLINE uint to_middle(uint index, uint rows, uint part_rows) {
    return (2 * index + 1) * (rows - 1) >> (33 - clz(part_rows));
}
