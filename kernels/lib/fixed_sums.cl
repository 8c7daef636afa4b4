// The twins of the reductions in src/science/statistics.rs, which add in the same order.

#include "lib/common.cl"

INLINE float at_most(float value, float most) { return value < most ? value : most; }
INLINE float at_least(float value, float least) { return value > least ? value : least; }

// The total of the sums of every sixteenth value.
INLINE float join_lanes(const float lanes[SUM_LANES]) {
    float four[4];
    UNROLL for (uint lane = 0; lane < 4; lane++)
        four[lane] = (lanes[lane] + lanes[lane + 8]) + (lanes[lane + 4] + lanes[lane + 12]);
    return (four[0] + four[2]) + (four[1] + four[3]);
}
