// From samples to powers, for a batch of pairs with FFT length N.
//
//   chirps  [slot]                 a pair's `Chirp`
//   powers  [pair][spectrum][bin]  stored only if `keep`
//   peaks   [pair][spectrum][part] the sum of a part's powers, and the greatest outside bin 0
//
// The pairs take turns on each tile of samples, which so stays in cache.

// Loads `count` samples, `stride` apart from sample n on, and undoes the drift.
INLINE void dechirp(float2 *v, global const float2 *samples, ulong chirp, uint n, const uint stride, const uint count) {
    // The phase is quadratic in j. Its coefficients need 64 bits to form, and only 32 to use.
    const ulong slope = chirp * n;
    const uint c0 = slope * n >> 32, c1 = slope * (2 * stride) >> 32, c2 = chirp * stride * stride >> 32;
    UNROLL for (uint j = 0; j < 16; j++)
        if (j < count) v[j] = times(samples[n + j * stride], phasor(c0 + j * (c1 + j * c2)));
}

// Takes the powers of `count` points, which are the bins `stride` apart from `bin` on.
INLINE float2 take_powers(const float2 *v, global float *spectrum, uint keep, uint bin, const uint stride, const uint count) {
    float2 peak = 0;
    UNROLL for (uint j = 0; j < 16; j++) {
        if (j >= count) continue;
        const float power = norm(v[j]);
        if (keep) spectrum[bin + j * stride] = power;
        peak = merge_peaks(peak, (float2)(power, j == 0 && bin == 0 ? 0 : power));
    }
    return peak;
}

#ifndef N1

KERNEL spectra(uint first_group, global Tally *tally, global const float2 *restrict samples,
               global const ulong *restrict chirps, uint first_slot, uint pairs, uint spectra_per_pair,
               global float *restrict powers, uint keep, global float2 *restrict peaks) {
    local float2 tile[TILE_STORAGE];
    const uint group = enter(first_group, tally, SPECTRA), pair = group % pairs, count = N / lanes(N);
    const Seat seat = along(N);
    const uint spectrum = group / pairs * (GROUP / lanes(N)) + seat.line, row = pair * spectra_per_pair + spectrum;
    float2 v[16];
    dechirp(v, samples, chirps[first_slot + pair], spectrum * N + seat.lane, lanes(N), count);
    transform(v, tile, N, seat, seat);
    const float2 peak = team_peak(take_powers(v, powers + row * N, keep, seat.lane, lanes(N), count), tile, lanes(N));
    if (seat.lane == 0) peaks[row] = peak;
}

#else

KERNEL columns(uint first_group, global Tally *tally, global const float2 *restrict samples,
               global const ulong *restrict chirps, uint first_slot, uint pairs, uint spectra_per_pair,
               global float2 *restrict scratch) {
    local float2 tile[TILE_STORAGE];
    const uint group = enter(first_group, tally, COLUMNS), pair = group % pairs;
    const uint spectrum = group / pairs / TILES, tile_index = group / pairs % TILES;
    float2 v[16];
    dechirp(v, samples, chirps[first_slot + pair], spectrum * N + column_start(tile_index), N / 16, 16);
    const Seat seat = transform_columns(v, tile, tile_index);
    global float2 *out = scratch + (pair * spectra_per_pair + spectrum) * N;
    UNROLL for (uint j = 0; j < 16; j++) out[between_passes(seat.lane + j * lanes(N1), seat.line)] = v[j];
}

KERNEL rows(uint first_group, global Tally *tally, global const float2 *restrict scratch,
            global float *restrict powers, uint keep, global float2 *restrict peaks) {
    local float2 tile[TILE_STORAGE];
    const uint group = enter(first_group, tally, ROWS);
    float2 v[16];
    const Seat seat = transform_rows(v, tile, scratch + group * TILE);
    const uint bin = group % TILES * TILE_ROWS + seat.line + seat.lane * N1;
    const float2 peak = team_peak(take_powers(v, powers + group / TILES * N, keep, bin, N / 16, 16), tile, GROUP);
    if (ID == 0) peaks[group] = peak;
}

#endif
