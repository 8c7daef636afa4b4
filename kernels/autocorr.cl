// The cosine transform of a spectrum's N powers, through a complex transform of N / 2 points.
//
// The even bins rising and then the odd bins falling form a real sequence, which is read as complex
// numbers, in A1 rows of A2. A column of those is made of four rows of the spectrum: two from one
// tile of passes.cl, and two from the tile as far from the other end. So the spectrum's second
// pass and this transform's first are one kernel, and the powers are never stored.
//
// Delay d follows from outputs d and N / 2 − d. These lie in rows k and A1 − k, so a tile of the
// last pass holds some rows in its first half and their mirrors in its second. Rows 0 and A1 / 2
// are their own mirrors, and share the first seats.
//
// The powers' mean is 1, and is taken off. That changes delay 0 alone, which is known to be N.
//
//   peaks  [pair][spectrum][part]  the sum of a part's squares, and the greatest outside delay 0

#define A1 (2 * N2)
#define A2 (N1 / 4)
#define PARTS (TILES / 2)
#define PART_ROWS (TILE / A2)
#define HALF_PART (PART_ROWS / 2)
// So that a spectrum with all its power in one bin still fits a 16-bit float.
#define GAIN (16384.0f / N)

// Where row `lane` + `offset` of this transform lies in a column, so that it is beside its mirror.
// The constant offset's whole parts are kept apart, so that the rows share their arithmetic.
INLINE uint beside_mirror(uint lane, const uint offset) {
    const bool is_upper = offset >= A1 / 2;
    const uint base = is_upper ? A1 - offset - lanes(A1) : offset;
    const uint rest = base % HALF_PART + (is_upper ? lanes(A1) - lane : lane);
    if (offset == A1 / 2 && lane == 0) return HALF_PART;
    return base / HALF_PART * TILE + (is_upper ? HALF_PART : 0) + (rest / HALF_PART * TILE + rest % HALF_PART);
}

KERNEL rows_to_autocorr(uint first_group, global Tally *tally, uint spectra_per_pair,
                        global const float *restrict energies, global const Stored *restrict scratch,
                        global float2 *restrict peaks, uint first_peak, global Stored *restrict transformed) {
    local float2 tile[TILE_STORAGE], shared[GROUP];
    const uint group = enter(first_group, tally, ROWS_TO_AUTOCORR), spectrum = group / PARTS;
    const uint tiles[2] = {group % PARTS, TILES - 1 - group % PARTS};
    const float scale = scale_of(energies, spectrum % spectra_per_pair);
    const Seat row = across(N2);
    Stored stored[2][16];
    UNROLL for (uint side = 0; side < 2; side++) fetch(stored[side], scratch + (spectrum * TILES + tiles[side]) * TILE);
    float powers[2][16];
    float2 v[16], peak = 0;
    UNROLL for (uint side = 0; side < 2; side++) {
        transform_rows(v, tile, stored[side], N2, tiles[side] * TILE_ROWS + row.line, N1);
        UNROLL for (uint j = 0; j < 16; j++) {
            powers[side][j] = norm(v[j]);
            peak = add_to_peak(peak, powers[side][j], j == 0 && tiles[side] == 0 && ID == 0);
        }
        SYNC;
    }

    // Each column gets its even bins and then its odd bins, both rising. The 4 is padding.
    const uint columns = TILE_ROWS / 2, is_odd = row.line % 2, is_imaginary = (row.line ^ row.line / 2) % 2;
    UNROLL for (uint side = 0; side < 2; side++) {
        const uint own = (side * TILE_ROWS + row.line) / 4, line = is_odd ? columns - 1 - own : own;
        local float *out = (local float *)(tile + line * (A1 + 4) + is_odd * N2 + row.lane) + is_imaginary;
        UNROLL for (uint j = 0; j < 16; j++) out[2 * j * lanes(N2)] = powers[side][j] * GAIN - GAIN;
    }
    SYNC;
    const Seat seat = along(A1);
    local const float2 *in = tile + seat.line * (A1 + 4);
    UNROLL for (uint j = 0; j < 16; j++)
        v[j] = j < 8 ? (in + seat.lane)[j * lanes(A1)] : (in + N2 + A1 - 1 - seat.lane)[-(int)(j * lanes(A1))];
    SYNC;

    transform(v, tile, A1, 0, 1, seat, seat);
    const uint column = (seat.line < columns / 2 ? tiles[0] : tiles[1]) * (columns / 2) + seat.line % (columns / 2);
    global Stored *out = transformed + spectrum * (N / 2) + column * PART_ROWS;
    UNROLL for (uint j = 0; j < 16; j++) stow(out + beside_mirror(seat.lane, j * lanes(A1)), v[j]);
    peak = team_peak(peak, shared, GROUP);
    if (ID == 0) peaks[first_peak + group] = peak * scale;
}

// Twice the cosine transform, at `delay` and at N / 2 − `delay`, from the outputs there.
INLINE float2 cosine_sums(float2 own, float2 mirror, uint delay) {
    const uint phase = delay * turn_over(4 * N);
    const float2 even = times((float2)(own.x + mirror.x, own.y - mirror.y), phasor(phase));
    const float2 odd = times((float2)(own.y + mirror.y, mirror.x - own.x), phasor(5 * phase));
    return (float2)(even.x + odd.x, (even.x - odd.x + even.y - odd.y) * M_SQRT1_2_F);
}

KERNEL autocorr_rows(uint first_group, global Tally *tally, global const Stored *restrict transformed,
                     global float2 *restrict peaks, uint first_peak) {
    local float2 tile[TILE_STORAGE], shared[GROUP];
    const uint group = enter(first_group, tally, AUTOCORR_ROWS);
    const Seat seat = across(A2);
    const uint low = group % PARTS * HALF_PART + seat.line % HALF_PART;
    const uint row = seat.line < HALF_PART ? low : low == 0 ? A1 / 2 : A1 - low;
    Stored stored[16];
    fetch(stored, transformed + group * TILE);
    float2 v[16], peak = 0;
    transform_rows(v, tile, stored, A2, row, A1);
    SYNC;
    UNROLL for (uint j = 8; j < 16; j++) tile[ID + j * GROUP] = v[j];
    SYNC;

    const uint mirror_line = low == 0 ? seat.line : seat.line ^ HALF_PART;
    local const float2 *mirrors = tile + (A2 - seat.lane - (row != 0)) * PART_ROWS + mirror_line;
    UNROLL for (uint j = 0; j < 8; j++) {
        const uint delay = row + (seat.lane + j * lanes(A2)) * A1;
        float2 sums = cosine_sums(v[j], mirrors[-(int)(j * GROUP)], delay);
        // Delay N / 2 is not sought. Delay N / 4, which has no partner, takes its place.
        if (j == 0 && delay == 0) sums = (float2)(2 * N * GAIN, cosine_sums(v[8], v[8], N / 4).x);
        peak = add_to_peak(add_to_peak(peak, sums.x * sums.x, j == 0 && delay == 0), sums.y * sums.y, false);
    }
    peak = team_peak(peak, shared, GROUP);
    if (ID == 0) peaks[first_peak + group] = peak;
}
