// The tracking detector of the tone search, as src/science/tracking/tracker.rs defines it. Its cells come from
// tone_cells.cl, or from a filterbank.
//
// A work-item keeps the states of CELLS neighbouring cells in registers, at all SLOPES. After each row, the states that
// move beyond its cells go to its neighbours through local memory. A work-group knows nothing of the cells beside its
// own, so its states go wrong from both edges inwards. A launch therefore takes only some rows, and neighbouring groups
// overlap by a *halo* of as many cells as a track can move in them:
//
//   first row   │ halo ├────────── owned ──────────┤ halo │
//                ╲     │                           │     ╱
//   last row       ────┴─── written to `after` ────┴────
//
//   states  [rate][slope][cell]  twice over: a launch reads those from `before` on, and writes those from `after` on
//   tops    [rate][zone]         the bits of the sum so far, and after the last launch the score

#include "lib/common.cl"

#define SLOPES (2 * MOST_SHIFT * PERIOD + 1)
#define EACH_SLOPE UNROLL for (int slope = 0; slope < SLOPES; slope++)
#define EACH_CELL UNROLL for (int cell = 0; cell < CELLS; cell++)

// States are loaded and stored in vectors of neighbouring cells.
#if CELLS == 2
#define VECTOR_CELLS 2
typedef float2 StateVector;
#define LOAD_VECTOR vload2
#define STORE_VECTOR vstore2
#else
#define VECTOR_CELLS 4
typedef float4 StateVector;
#define LOAD_VECTOR vload4
#define STORE_VECTOR vstore4
#endif
#define EACH_VECTOR UNROLL for (int part = 0; part < CELLS / VECTOR_CELLS; part++)

// It must match `TrackModel::offset`. The bias keeps the dividend positive, so that the quotient is rounded down.
INLINE int offset_after(const int slope, const int rows) {
    const int bias = 64;
    return ((slope - SLOPES / 2) * rows + PERIOD / 2 + bias * PERIOD) / PERIOD - bias;
}

// The cells by which a slope moves a track after a row, which is counted within its period.
INLINE int shift_of(const int slope, const int row) { return offset_after(slope, row + 1) - offset_after(slope, row); }

// Shares each state out among its own slope and the two beside it. The ratios have carried the chance of a turn.
INLINE void turn_tracks(float states[SLOPES][CELLS], float odds) {
    EACH_CELL {
        float below = 0;
        EACH_SLOPE {
            const float current = states[slope][cell];
            const float above = slope + 1 < SLOPES ? states[min(slope + 1, SLOPES - 1)][cell] : 0;
            states[slope][cell] = current * odds + (slope == 0 ? above : slope + 1 < SLOPES ? below + above : below);
            below = current;
        }
    }
}

// Moves each state along its slope. With only two cells in a work-item, a state may pass a whole neighbour.
INLINE void move_tracks(float states[SLOPES][CELLS], const int row, local float leaving[EXCHANGED][GROUP]) {
    int slot = 0;
    SYNC;
    EACH_SLOPE {
        const int shift = shift_of(slope, row);
        EACH_CELL if (cell + shift < 0 || cell + shift >= CELLS) leaving[slot++][ID] = states[slope][cell];
    }
    SYNC;
    slot = 0;
    EACH_SLOPE {
        const int shift = shift_of(slope, row);
        float moved[CELLS];
        EACH_CELL {
            const int biased_cell = cell + shift + MOST_SHIFT * CELLS;
            const int items_moved = biased_cell / CELLS - MOST_SHIFT;
            moved[biased_cell % CELLS] =
                items_moved != 0 ? leaving[slot++][(ID - items_moved) % GROUP] : states[slope][cell];
        }
        EACH_CELL states[slope][cell] = moved[cell];
    }
}

// Takes the rows from `chunk.first_row` up to `chunk.end_row`. Work-groups are numbered [rate][owned cells].
KERNEL tracks(uint first_group, global Tally *tally, global const uint *restrict cell_pairs,
              global const float *restrict ratio_table, TrackChunk chunk, global float *all_states,
              global uint *restrict tops) {
    local float ratios[RATIO_ENTRIES];
    local float leaving[EXCHANGED][GROUP];
    const uint group = begin_group(first_group, tally, TRACKS);
    const uint width = chunk.zones * ZONE;
    const uint owned = GROUP * CELLS - 2 * chunk.halo;
    const uint groups_per_rate = (width + owned - 1) / owned;
    const uint rate = group / groups_per_rate;
    // A cell before the first wraps round to a huge number, and so lies outside too.
    const uint first_cell = group % groups_per_rate * owned - chunk.halo + ID * CELLS;
    const bool is_inside = first_cell < width;
    const bool is_owned = is_inside && ID * CELLS - chunk.halo < owned;
    const uint safe_cell = is_inside ? first_cell : 0;
    all_states += rate * SLOPES * width + safe_cell;
    cell_pairs += (rate * chunk.rate_pitch + chunk.first_position + safe_cell) / 2;

    for (uint entry = ID; entry < RATIO_ENTRIES; entry += GROUP) ratios[entry] = ratio_table[chunk.first_ratio + entry];
    float states[SLOPES][CELLS];
    EACH_SLOPE EACH_VECTOR {
        global const StateVector *saved = (global const StateVector *)(all_states + chunk.before + slope * width);
        STORE_VECTOR(chunk.first_row > 0 ? saved[part] : (StateVector)chunk.edge_weight, part, states[slope]);
    }
    uint pairs[CELLS / 2];
    UNROLL for (int pair = 0; pair < CELLS / 2; pair++) pairs[pair] = cell_pairs[chunk.first_row * chunk.pitch / 2 + pair];
    SYNC;

    float total = 0;
    ROLLED for (uint period_start = chunk.first_row; period_start < chunk.end_row; period_start += PERIOD) {
        UNROLL for (int phase = 0; phase < PERIOD; phase++) {
            const uint row = period_start + phase;
            EACH_CELL {
                const uint entry = (pairs[cell / 2] >> chunk.dropped_bits >> 16 * (cell % 2)) % RATIO_ENTRIES;
                const float ratio = !is_inside ? 0 : row < chunk.rows ? ratios[entry] : chunk.turn;
                EACH_SLOPE states[slope][cell] =
                    phase == 0 ? states[slope][cell] * ratio + PERIOD * ratio : states[slope][cell] * ratio;
            }
            // The next row's cells are on their way while this one is finished.
            const uint next_row = min(row + 1, chunk.rows - 1);
            UNROLL for (int pair = 0; pair < CELLS / 2; pair++) pairs[pair] = cell_pairs[next_row * chunk.pitch / 2 + pair];

            if (phase == PERIOD - 1) {
                float sums[CELLS] = {0};
                EACH_SLOPE EACH_CELL sums[cell] += states[slope][cell];
                const float weight = (PERIOD + (row + 1 >= chunk.rows ? chunk.edge_weight : 0)) * chunk.inverse_turn;
                EACH_CELL total += sums[cell] * weight;
            }
            turn_tracks(states, chunk.odds);
            move_tracks(states, phase, leaving);
        }
    }

    const bool is_last_launch = chunk.end_row >= chunk.rows;
    if (is_owned && !is_last_launch) {
        EACH_SLOPE EACH_VECTOR {
            global StateVector *saved = (global StateVector *)(all_states + chunk.after + slope * width);
            saved[part] = LOAD_VECTOR(part, states[slope]);
        }
    }
    SYNC;
    leaving[0][ID] = total;
    SYNC;
    if (!is_owned || first_cell % ZONE != 0) return;
    global uint *top = tops + chunk.first_top + rate * chunk.zones + first_cell / ZONE;
    for (uint i = 1; i < ZONE / CELLS; i++) total += leaving[0][ID + i];
    if (chunk.first_row > 0) total += as_float(*top);
    // Where an infinite state has left the cells, a ratio of 0 makes NaN of it.
    const bool has_overflowed = (as_uint(total) & 0x7F800000) == 0x7F800000;
    const uint score = has_overflowed ? 0xFFFF : (uint)(log(fmax(total, 1)) * SCORE_STEPS);
    *top = is_last_launch ? score : as_uint(total);
}
