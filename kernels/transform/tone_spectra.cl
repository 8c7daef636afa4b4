// Turns a subband's samples into the spectrograms of the tone search, one for each of some coarse drift rates.
//
// A spectrum is N / 2 dechirped samples and as many zeros, so its *cells* are half a bin apart. It takes the two passes
// of two_passes.cl, and becomes one *row* of its spectrogram.
//
//   samples  [polarisation][samples_len]
//   scratch  [rate][row][polarisation][N]  the points between the passes
//   cells    [rate][row][position]         the sum of the polarisations' powers, rounded up, at most GREATEST_CELL
//
// Each row holds only a window of its spectrum, which moves with the rate's drift:
//
//   cell     0          first_cell                       N
//   row 0    ├───────────────┼──── width ────┤───────────┤
//   row 1    ├──────────────────┼──── width ────┤────────┤      per_row further on
//   row 2    ├─────────────────────┼──── width ────┤─────┤      beyond the spectrum, cells are 0

#include "transform/two_passes.cl"

// Dechirps the samples, and makes the first pass. Work-groups are numbered [row][polarisation][tile][rate], so that the
// rates take turns on the same samples, which stay in cache.
KERNEL tone_columns(uint first_group, global Tally *tally, global const char2 *restrict samples, uint samples_len,
                    ulong first_chirp, ulong chirp_step, uint rates, uint rows, float sample_scale,
                    global StoredPoint *restrict scratch) {
    local float2 tile[TILE_STORAGE];
    const uint group = begin_group(first_group, tally, TONE_COLUMNS);
    const uint rate = group % rates;
    const uint spectrum = group / rates / TILES;
    const uint first_column = group / rates % TILES * (TILE / N1);
    const uint sample_in_spectrum = across(N1).lane * N2 + first_column + across(N1).line;
    global const char2 *in =
        samples + spectrum % POLARISATIONS * samples_len + spectrum / POLARISATIONS * (N / 2) + sample_in_spectrum;

    const ChirpPhases phases = chirp_phases(first_chirp + rate * chirp_step, sample_in_spectrum, N / 16);
    float2 v[16];
    UNROLL for (uint j = 0; j < 16; j++)
        v[j] = j < 8 ? times(convert_float2(in[j * (N / 16)]) * sample_scale, phasor_at(phases, j)) : 0;
    transform_columns(v, tile, first_column, 1, scratch + (rate * rows * POLARISATIONS + spectrum) * N);
}

// Makes the second pass, and stores the cells that lie in the row's window. `level` is the lowest of the Taylor tree,
// whose blocks are single rows. Work-groups are numbered [rate][row][tile].
KERNEL tone_rows(uint first_group, global Tally *tally, global const StoredPoint *restrict scratch, float gain,
                 RowSkew skew, TreeLevel level, global ushort *restrict cells) {
    local float2 tile[TILE_STORAGE];
    const uint group = begin_group(first_group, tally, TONE_ROWS);
    const uint spectrum = group / TILES;
    const uint line = group % TILES * TILE_ROWS + across(N2).line;
    float powers[16] = {0};
    // Intel's compiler for CPUs mistranslates this loop if it is not unrolled.
    UNROLL for (uint polarisation = 0; polarisation < POLARISATIONS; polarisation++) {
        StoredPoint stored[16];
        float2 v[16];
        load_tile(stored, scratch + (spectrum * POLARISATIONS + polarisation) * N + group % TILES * TILE);
        if (polarisation > 0) SYNC;
        transform_rows(v, tile, stored, N2, line, N1);
        UNROLL for (uint j = 0; j < 16; j++) powers[j] += power_of(v[j]);
    }

    const int rate = spectrum / level.blocks;
    const int row = spectrum % level.blocks;
    const int first_cell = skew.first_cell + rate * skew.per_rate + row * (skew.per_row + rate * skew.per_row_and_rate);
    global ushort *out = cells + spectrum * level.block_pitch;
    UNROLL for (uint j = 0; j < 16; j++) {
        // A cell before the window wraps round to a huge position, and so is left out too.
        const uint position = line + across(N2).lane * N1 + j * (N / 16) - first_cell;
        if (position < level.width) out[position] = (ushort)fmin(powers[j] * gain + 1, (float)GREATEST_CELL);
    }

    // The row's work-groups share the zeroing of whatever part of the window lies beyond the spectrum.
    if (first_cell >= 0 && first_cell + level.width <= N) return;
    for (uint position = group % TILES * GROUP + ID; position < level.width; position += TILES * GROUP)
        if (position + first_cell >= N) out[position] = 0;
}

// Makes the second pass of the second stage's short spectra, which keep their phases and are not dechirped. They are
// stored as [frame][polarisation][cell], and work-groups are numbered [frame][polarisation][tile].
KERNEL short_rows(uint first_group, global Tally *tally, global const StoredPoint *restrict scratch,
                  global StoredPoint *restrict spectra) {
    local float2 tile[TILE_STORAGE];
    const uint group = begin_group(first_group, tally, SHORT_ROWS);
    const uint line = group % TILES * TILE_ROWS + across(N2).line;
    StoredPoint stored[16];
    float2 v[16];
    load_tile(stored, scratch + group * TILE);
    transform_rows(v, tile, stored, N2, line, N1);
    global StoredPoint *out = spectra + group / TILES * N + line + across(N2).lane * N1;
    UNROLL for (uint j = 0; j < 16; j++) store_point(out + j * (N / 16), v[j]);
}
