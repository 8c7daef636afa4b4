// What every kernel shares.
//
// Before this text the host defines, in src/screen/opencl/stages/recipe.rs: GROUP, the work-group
// size; the dimensions of every local array; the structs that it shares; the margins; and a
// constant for each kind of signal and each stage.
//
// A kernel is a run of independent work-groups, which the host cuts into launches of a safe
// length. So each takes `first_group`, and calls enter() to learn which group it is.

#define INLINE static inline __attribute__((always_inline))
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#define ID ((uint)get_local_id(0))
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)

INLINE uint enter(uint first_group, global Tally *tally, uint stage) {
    if (ID == 0) atomic_inc(&tally->visits[stage]);
    return first_group + (uint)get_group_id(0);
}

// As `mix` in src/screen/opencl/stages/checksum.rs.
INLINE uint mix_in(uint seal, uint word) {
    const uint mixed = ((seal + 1) * 0x9E3779B9u ^ word) * 0x85EBCA6Bu;
    return mixed ^ mixed >> 15;
}

// For a kernel whose input is not what the kernel before it wrote.
INLINE void note_damage(global Tally *tally, uint stage) { atomic_max(&tally->damaged_before, stage + 1); }

INLINE uint seal_of_candidate(RawCandidate own) {
    const uint place = mix_in(mix_in(mix_in(own.kind, own.slot), own.bin), own.index);
    return mix_in(mix_in(mix_in(place, own.period), own.may_report), as_uint(own.estimate));
}

// The list follows the tally. A full one keeps its count just above the capacity, so that the host notices.
INLINE void name(global Tally *tally, RawCandidate candidate) {
    const uint at = atomic_inc(&tally->count);
    if (at < tally->capacity && tally->capacity == ~tally->inverted_capacity) {
        ((global RawCandidate *)(tally + 1))[at] = candidate;
        atomic_add(&tally->seals, seal_of_candidate(candidate));
    } else {
        atomic_min(&tally->count, tally->capacity + 1);
        atomic_or(&tally->has_overflowed, 1);
    }
}

// Adds a share of a pair's powers to one of its record's sums.
INLINE void add_share(global uint *sum, float share) { atomic_add(sum, convert_uint_sat_rte(share * WHOLE_SHARE)); }

INLINE bool is_full(global Tally *tally) { return atomic_add(&tally->count, 0) > tally->capacity; }

// As `screen::margin::margin`: how far powers around `mean` may be off, in a pair whose mean is `level`.
#define MARGIN_AT(mean, level) (MARGIN + FAINT_MARGIN * sqrt((level) / (mean)))

// A peak is a sum in x and a maximum in y.
INLINE float2 merge_peaks(float2 a, float2 b) { return (float2)(a.x + b.x, fmax(a.y, b.y)); }

// Bin 0 and delay 0 count in the sum alone.
INLINE float2 add_to_peak(float2 peak, float value, bool is_first) {
    return merge_peaks(peak, (float2)(value, is_first ? 0 : value));
}

// Merges the peaks of each team of `team` neighbouring work-items. Only a team's first gets the
// answer. `shared` holds GROUP values, and is for this alone.
INLINE float2 team_peak(float2 peak, local float2 *shared, const uint team) {
    const uint width = min(team, 16u), rank = ID % team;
    shared[ID] = peak;
    SYNC;
    if (rank < width) {
        for (uint i = width; i < team; i += width) peak = merge_peaks(peak, shared[ID + i]);
        shared[ID] = peak;
    }
    SYNC;
    if (rank == 0)
        for (uint i = 1; i < width; i++) peak = merge_peaks(peak, shared[ID + i]);
    return peak;
}
