// Makes the padded spectra of the tone search, at some coarse drift rates. `tone_cells.cl` turns them into cells.
//
// A spectrum is N / 2 dechirped samples and as many zeros, so its *cells* are half a bin apart. It takes the two passes
// of two_passes.cl.
//
//   samples  [polarisation][samples_len]
//   scratch  [rate][row][polarisation][N]  the points between the passes
//   spectra  [rate][row][polarisation][N]  the points in the order of their cells

#include "transform/two_passes.cl"

// Dechirps the samples, and makes the first pass. Work-groups are numbered [row][polarisation][tile][rate], so that the
// rates take turns on the same samples, which stay in cache.
KERNEL tone_columns(uint first_group, global Tally *tally, global const char2 *restrict samples, uint samples_len,
                    ulong first_chirp, ulong chirp_step, uint rates, uint rows, uint polarisations,
                    float sample_scale, global StoredPoint *restrict scratch) {
    local float2 tile[TILE_STORAGE];
    const uint group = begin_group(first_group, tally, TONE_COLUMNS);
    const uint rate = group % rates;
    const uint spectrum = group / rates / TILES;
    const uint first_column = group / rates % TILES * (TILE / N1);
    const uint sample_in_spectrum = across(N1).lane * N2 + first_column + across(N1).line;
    global const char2 *in =
        samples + spectrum % polarisations * samples_len + spectrum / polarisations * (N / 2) + sample_in_spectrum;

    const ChirpPhases phases = chirp_phases(first_chirp + rate * chirp_step, sample_in_spectrum, N / 16);
    float2 v[16];
    UNROLL for (uint j = 0; j < 16; j++)
        v[j] = j < 8 ? times(convert_float2(in[j * (N / 16)]) * sample_scale, phasor_at(phases, j)) : 0;
    transform_columns(v, tile, first_column, 1, scratch + (rate * rows * polarisations + spectrum) * N);
}

// Makes the second pass. Work-groups are numbered [rate][row][polarisation][tile].
KERNEL tone_rows(uint first_group, global Tally *tally, global const StoredPoint *restrict scratch,
                 global StoredPoint *restrict spectra) {
    local float2 tile[TILE_STORAGE];
    const uint group = begin_group(first_group, tally, TONE_ROWS);
    const uint line = group % TILES * TILE_ROWS + across(N2).line;
    StoredPoint stored[16];
    float2 v[16];
    load_tile(stored, scratch + group * TILE);
    transform_rows(v, tile, stored, N2, line, N1);
    global StoredPoint *out = spectra + group / TILES * N + line + across(N2).lane * N1;
    UNROLL for (uint j = 0; j < 16; j++) store_point(out + j * (N / 16), v[j]);
}
