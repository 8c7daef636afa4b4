// From a subband's samples to the cells of the tone search, for some coarse rates.
//
// A spectrum is N / 2 samples and as many zeros, and takes the two passes of two_passes.cl.
//
//   samples  [polarisation][len]
//   scratch  [rate][row][polarisation][N]  between the passes
//   cells    [rate][row][position]         the polarisations' powers, rounded up
//
// Each row holds only a window of its spectrum, which moves with the rate's drift:
//
//   cell     0          first_cell                       N
//   row 0    ├───────────────┼──── width ────┤───────────┤
//   row 1    ├──────────────────┼──── width ────┤────────┤      per_row further on
//   row 2    ├─────────────────────┼──── width ────┤─────┤      beyond the spectrum, cells are 0

#include "transform/two_passes.cl"

// Work-groups are numbered [row][polarisation][tile][rate], so the rates take turns on the same samples.
KERNEL tone_columns(uint first_group, global Tally *tally, global const char2 *restrict samples, uint len,
                    ulong first_chirp, ulong chirp_step, uint rates, uint rows, float shrink,
                    global Stored *restrict scratch) {
    local float2 tile[TILE_STORAGE];
    const uint group = enter(first_group, tally, TONE_COLUMNS), rate = group % rates;
    const uint spectrum = group / rates / TILES, first_column = group / rates % TILES * (TILE / N1);
    const uint n = across(N1).lane * N2 + first_column + across(N1).line;
    global const char2 *own = samples + spectrum % POLARISATIONS * len + spectrum / POLARISATIONS * (N / 2) + n;
    const Phases phases = phases_from(first_chirp + rate * chirp_step, n, N / 16);
    float2 v[16];
    UNROLL for (uint j = 0; j < 16; j++)
        v[j] = j < 8 ? times(convert_float2(own[j * (N / 16)]) * shrink, phasor_at(phases, j)) : 0;
    transform_columns(v, tile, first_column, 1, scratch + (rate * rows * POLARISATIONS + spectrum) * N);
}

// Work-groups are numbered [rate][row][tile].
KERNEL tone_rows(uint first_group, global Tally *tally, global const Stored *restrict scratch, float gain,
                 Skew skew, Level level, global ushort *restrict cells) {
    local float2 tile[TILE_STORAGE];
    const uint group = enter(first_group, tally, TONE_ROWS), spectrum = group / TILES;
    const uint line = group % TILES * TILE_ROWS + across(N2).line;
    float powers[16] = {0};
    // Intel's compiler for processors mistranslates this loop if it is not unrolled.
    UNROLL for (uint polarisation = 0; polarisation < POLARISATIONS; polarisation++) {
        Stored stored[16];
        float2 v[16];
        fetch(stored, scratch + (spectrum * POLARISATIONS + polarisation) * N + group % TILES * TILE);
        if (polarisation > 0) SYNC;
        transform_rows(v, tile, stored, N2, line, N1);
        UNROLL for (uint j = 0; j < 16; j++) powers[j] += norm(v[j]);
    }

    const int rate = spectrum / level.blocks, row = spectrum % level.blocks;
    const int first = skew.first_cell + rate * skew.per_rate + row * (skew.per_row + rate * skew.per_row_and_rate);
    global ushort *out = cells + spectrum * level.block_pitch;
    UNROLL for (uint j = 0; j < 16; j++) {
        const uint position = line + across(N2).lane * N1 + j * (N / 16) - first;
        if (position < level.width) out[position] = (ushort)fmin(powers[j] * gain + 1, (float)GREATEST_CELL);
    }
    if (first >= 0 && first + level.width <= N) return;
    for (uint position = group % TILES * GROUP + ID; position < level.width; position += TILES * GROUP)
        if (position + first >= N) out[position] = 0;
}
