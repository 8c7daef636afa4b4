// The cosine transform of spectra of 2 · N powers, through a complex transform of N points.
//
// The even bins rising and then the odd bins falling form a real sequence, which is read as N
// complex numbers. Delay d follows from outputs d and N − d. These lie in rows k1 and N1 − k1, so
// a tile of the second pass holds some rows in its first half and their mirrors in its second.
// Rows 0 and N1 / 2 are their own mirrors, and share the first seats.
//
//   peaks  [spectrum][part]  the sum of a part's squares, and the greatest outside delay 0

#define HALF_TILE (TILE_ROWS / 2)

KERNEL autocorr_columns(uint first_group, global Tally *tally, global const float4 *restrict powers,
                        global float2 *restrict scratch) {
    local float2 tile[TILE_STORAGE];
    const uint group = enter(first_group, tally, AUTOCORR_COLUMNS);
    global const float4 *in = powers + group / TILES * (N / 2);
    float2 v[16];
    UNROLL for (uint j = 0; j < 16; j++) {
        const uint n = column_start(group % TILES) + j * (N / 16);
        v[j] = j < 8 ? in[n].xz : in[N - 1 - n].wy;
    }
    const Seat seat = transform_columns(v, tile, group % TILES);
    global float2 *out = scratch + group / TILES * N;
    UNROLL for (uint j = 0; j < 16; j++) {
        const uint row = seat.lane + j * lanes(N1), low = j < 8 ? row : (N1 - row) % (N1 / 2);
        const uint stored_row = low / HALF_TILE * TILE_ROWS + low % HALF_TILE + (j < 8 ? 0 : HALF_TILE);
        out[between_passes(stored_row, seat.line)] = v[j];
    }
}

KERNEL autocorr_rows(uint first_group, global Tally *tally, global const float2 *restrict scratch,
                     global float2 *restrict peaks) {
    local float2 tile[TILE_STORAGE];
    const uint group = enter(first_group, tally, AUTOCORR_ROWS);
    float2 v[16];
    const Seat seat = transform_rows(v, tile, scratch + group * TILE);
    SYNC;
    UNROLL for (uint j = 0; j < 16; j++) tile[ID + j * GROUP] = v[j];
    SYNC;

    const uint low = group % TILES * HALF_TILE + seat.line % HALF_TILE;
    const uint row = seat.line < HALF_TILE ? low : low == 0 ? N1 / 2 : N1 - low;
    const uint mirror_line = low == 0 ? seat.line : seat.line ^ HALF_TILE;
    float2 peak = 0;
    UNROLL for (uint j = 0; j < 16; j++) {
        const uint column = seat.lane + j * lanes(N2), delay = row + column * N1;
        const float2 own = v[j], mirror = tile[(N2 - column - (row != 0)) % N2 * TILE_ROWS + mirror_line];
        const float2 even = (float2)(own.x + mirror.x, own.y - mirror.y);
        const float2 odd = (float2)(own.y + mirror.y, mirror.x - own.x);
        const uint phase = delay * turn_over(8 * N);
        const float twice = times(even, phasor(phase)).x + times(odd, phasor(5 * phase)).x;
        peak = merge_peaks(peak, (float2)(twice * twice, delay == 0 ? 0 : twice * twice));
    }
    peak = team_peak(peak, tile, GROUP);
    if (ID == 0) peaks[group] = peak;
}
