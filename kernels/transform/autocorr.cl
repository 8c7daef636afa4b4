// Computes the autocorrelation as the cosine transform of a spectrum's N powers, through a complex FFT of N / 2 points
// (Makhoul 1980, "A fast cosine transform in one and two dimensions").
//
// The even bins rising and then the odd bins falling form a real sequence. That is read as complex numbers, in A1 rows
// of A2, and transformed in two passes as in two_passes.cl. With P(k1, k2) for the power of bin k1 + N1 · k2,
// column c is
//
//                      real part             imaginary part
//   row k2             P(4c, k2)             P(4c + 2, k2)           k2 < N2: even bins, rising
//   row A1 − 1 − k2    P(N1 − 1 − 4c, k2)    P(N1 − 3 − 4c, k2)      odd bins, falling
//
// So a column is made of four rows k1 of the spectrum: two from one tile of its second pass, and two from the tile as
// far from the other end. `rows_to_autocorr` takes both tiles, makes the spectrum's second pass and this transform's
// first, and never stores the powers. A tile must hold at least four rows, and N1 must be at least 64.
//
// Delay d follows from outputs d and N / 2 − d, which lie in rows k and A1 − k, each the other's *mirror*. So a tile of
// the last pass, `autocorr_rows`, holds some rows and their mirrors. Such a tile is a *part*. With H for HALF_PART:
//
//   line      0     1      ...  H − 1   |  H       H + 1       ...
//   part 0    0     1      ...  H − 1   |  A1 / 2  A1 − 1      ...    rows 0 and A1 / 2 mirror themselves
//   part 1    H     H + 1  ...  2H − 1  |  A1 − H  A1 − H − 1  ...
//
// The powers' mean is 1, and is subtracted for the sake of the 16-bit floats. That changes delay 0 alone, which is
// known to be N.
//
//   transformed  [pair][spectrum][part][column][line]  the points between this transform's passes
//   peaks        [pair][spectrum][part]                the sum of a part's values, and the greatest outside index 0

#include "transform/passes.cl"

#define A1 (2 * N2)
#define A2 (N1 / 4)
#define PARTS (TILES / 2)
#define PART_ROWS (TILE / A2)
#define HALF_PART (PART_ROWS / 2)
// The number of columns that two tiles of the spectrum make, and how far apart they lie in local memory.
#define COLUMNS_AT_ONCE (TILE_ROWS / 2)
#define COLUMN_PITCH (A1 + 4)
// The powers are scaled by this, so that a spectrum with all its power in one bin still fits a 16-bit float.
#define GAIN (16384.0f / N)

// Where row `lane` + `offset` of a column is stored, so that it is in the same part as its mirror. The whole parts in
// the constant `offset` are kept apart, so that a work-item's 16 rows share the rest of the arithmetic.
INLINE uint stored_row_index(uint lane, const uint offset) {
    const bool is_upper = offset >= A1 / 2;
    const uint base = is_upper ? A1 - offset - lanes(A1) : offset;
    const uint rest = base % HALF_PART + (is_upper ? lanes(A1) - lane : lane);
    if (offset == A1 / 2 && lane == 0) return HALF_PART;
    return base / HALF_PART * TILE + (is_upper ? HALF_PART : 0) + (rest / HALF_PART * TILE + rest % HALF_PART);
}

// Makes the spectrum's second pass on one loaded tile. It leaves the work-item's 16 powers in `powers`, and returns
// `peak` with them added. The complex bins are stored in `bins_out`, unless that is null.
INLINE float2 powers_of_tile(float *powers, float2 peak, local float2 *tile, const StoredPoint *stored,
                             uint tile_number, global StoredPoint *bins_out) {
    float2 v[16];
    transform_rows(v, tile, stored, N2, tile_number * TILE_ROWS + across(N2).line, N1);
    if (bins_out) store_tile(bins_out + tile_number * TILE, v);
    UNROLL for (uint j = 0; j < 16; j++) {
        powers[j] = power_of(v[j]);
        peak = add_to_peak(peak, powers[j], j == 0 && tile_number == 0 && ID == 0);
    }
    SYNC;
    return peak;
}

// Loads two tiles of a spectrum, and calls powers_of_tile() on each. Intel's compiler for GPUs would not unroll a loop
// over the two calls, and would then keep their arrays in memory.
INLINE float2 powers_of_tiles(float powers[2][16], local float2 *tile, global const StoredPoint *spectrum,
                              const uint tile_numbers[2], global StoredPoint *bins_out) {
    StoredPoint stored[2][16];
    UNROLL for (uint side = 0; side < 2; side++) load_tile(stored[side], spectrum + tile_numbers[side] * TILE);
    const float2 peak = powers_of_tile(powers[0], 0, tile, stored[0], tile_numbers[0], bins_out);
    return powers_of_tile(powers[1], peak, tile, stored[1], tile_numbers[1], bins_out);
}

// Writes the powers into local memory as columns. Each has its even bins and then its odd bins, both rising.
INLINE void write_columns(local float2 *tile, float powers[2][16]) {
    const TileIndex row = across(N2);
    // Rows 0, 1, 2 and 3 of the spectrum give real, imaginary, imaginary and real parts.
    const uint is_odd = row.line % 2;
    const uint is_imaginary = (row.line ^ row.line / 2) % 2;
    UNROLL for (uint side = 0; side < 2; side++) {
        const uint even_column = (side * TILE_ROWS + row.line) / 4;
        const uint column = is_odd ? COLUMNS_AT_ONCE - 1 - even_column : even_column;
        local float *out = (local float *)(tile + column * COLUMN_PITCH + is_odd * N2 + row.lane) + is_imaginary;
        UNROLL for (uint j = 0; j < 16; j++) out[2 * j * lanes(N2)] = powers[side][j] * GAIN - GAIN;
    }
}

// Reorders the powers, so that each work-item holds 16 points of one column, with the odd bins falling.
INLINE void make_column(float2 *v, local float2 *tile, float powers[2][16]) {
    const TileIndex index = along(A1);
    local const float2 *even = tile + index.line * COLUMN_PITCH + index.lane;
    local const float2 *odd = tile + index.line * COLUMN_PITCH + N2 + A1 - 1 - index.lane;
    write_columns(tile, powers);
    SYNC;
    UNROLL for (uint j = 0; j < 16; j++) v[j] = j < 8 ? even[j * lanes(A1)] : odd[-(int)(j * lanes(A1))];
}

// Makes the cosine transform's first pass over the columns that two tiles of the spectrum made, and stores the result.
INLINE void cosine_first_pass(float2 *v, local float2 *tile, const uint tile_numbers[2],
                              global StoredPoint *transformed) {
    const TileIndex index = along(A1);
    SYNC;
    transform(v, tile, A1, 0, 1, index, index);
    const uint per_tile = COLUMNS_AT_ONCE / 2;
    const uint column = (index.line < per_tile ? tile_numbers[0] : tile_numbers[1]) * per_tile + index.line % per_tile;
    global StoredPoint *out = transformed + column * PART_ROWS;
    UNROLL for (uint j = 0; j < 16; j++) store_point(out + stored_row_index(index.lane, j * lanes(A1)), v[j]);
}

// Work-groups are numbered [pair][spectrum][part]. The peaks are those of the powers, and serve the search for spikes.
KERNEL rows_to_autocorr(uint first_group, global Tally *tally, uint first_spectrum, uint spectra_per_pair,
                        global const float *restrict energies, global const StoredPoint *restrict scratch,
                        global float2 *restrict peaks, uint first_peak, global StoredPoint *restrict transformed) {
    local float2 tile[TILE_STORAGE];
    local float2 shared[GROUP];
    const uint group = begin_group(first_group, tally, ROWS_TO_AUTOCORR);
    const uint spectrum = group / PARTS;
    const uint tile_numbers[2] = {group % PARTS, TILES - 1 - group % PARTS};
    const float scale = power_scale(energies, first_spectrum + spectrum % spectra_per_pair);
    float powers[2][16];
    float2 v[16];
    float2 peak = powers_of_tiles(powers, tile, scratch + spectrum * N, tile_numbers, 0);
    make_column(v, tile, powers);
    cosine_first_pass(v, tile, tile_numbers, transformed + spectrum * (N / 2));
    peak = reduce_peaks(peak, shared, GROUP);
    if (ID == 0) peaks[first_peak + group] = peak * scale;
}

// Returns twice the cosine transform, at `delay` in x and at N / 2 − `delay` in y. `output` and `mirror` are the FFT's
// outputs at those two indices. `extra_phase` is 0, or a quarter turn back for the sine sums of envelopes.cl.
INLINE float2 cosine_sums(float2 output, float2 mirror, uint delay, uint extra_phase) {
    const uint phase = delay * turn_over(4 * N);
    const float2 even = times((float2)(output.x + mirror.x, output.y - mirror.y), phasor(phase + extra_phase));
    const float2 odd = times((float2)(output.y + mirror.y, mirror.x - output.x), phasor(5 * phase + extra_phase));
    return (float2)(even.x + odd.x, (even.x - odd.x + even.y - odd.y) * M_SQRT1_2_F);
}

// The row that the work-item holds in the last pass, as the table at the top has it.
INLINE uint row_in_part(uint part) {
    const uint line = across(A2).line;
    const uint lower_row = part * HALF_PART + line % HALF_PART;
    return line < HALF_PART ? lower_row : lower_row == 0 ? A1 / 2 : A1 - lower_row;
}

// The delay of the work-item's output j in the last pass.
INLINE uint delay_at(uint part, const uint j) { return row_in_part(part) + (across(A2).lane + j * lanes(A2)) * A1; }

// Makes the last pass over one part. For each j under 8, it leaves the cosine_sums() of delay_at(part, j) in sums[j].
// Delay N / 2 is not sought, so delay N / 4, which has no partner, takes its place beside delay 0.
INLINE void cosine_last_pass(float2 *sums, local float2 *tile, global const StoredPoint *stored_part, uint part,
                             uint extra_phase) {
    const TileIndex index = across(A2);
    const uint row = row_in_part(part);
    StoredPoint stored[16];
    load_tile(stored, stored_part);
    float2 v[16];
    transform_rows(v, tile, stored, A2, row, A1);

    // A work-item keeps the first half of its outputs, and hands the second half to those that hold their mirrors.
    SYNC;
    UNROLL for (uint j = 8; j < 16; j++) tile[ID + j * GROUP] = v[j];
    SYNC;

    const uint mirror_line = row % (A1 / 2) == 0 ? index.line : index.line ^ HALF_PART;
    local const float2 *mirrors = tile + (A2 - index.lane - (row != 0)) * PART_ROWS + mirror_line;
    UNROLL for (uint j = 0; j < 8; j++)
        sums[j] = cosine_sums(v[j], mirrors[-(int)(j * GROUP)], delay_at(part, j), extra_phase);
    if (delay_at(part, 0) == 0) sums[0] = (float2)(0, cosine_sums(v[8], v[8], N / 4, extra_phase).x);
}

// Work-groups are numbered [pair][spectrum][part]. The peaks are those of the squared cosine transform.
KERNEL autocorr_rows(uint first_group, global Tally *tally, global const StoredPoint *restrict transformed,
                     global float2 *restrict peaks, uint first_peak) {
    local float2 tile[TILE_STORAGE];
    local float2 shared[GROUP];
    const uint group = begin_group(first_group, tally, AUTOCORR_ROWS);
    float2 sums[8];
    // The work-item that holds delay 0 starts its sum with that delay's known value.
    float2 peak = (float2)(delay_at(group % PARTS, 0) == 0 ? 4 * (N * GAIN) * (N * GAIN) : 0, 0);
    cosine_last_pass(sums, tile, transformed + group * TILE, group % PARTS, 0);
    UNROLL for (uint j = 0; j < 8; j++)
        peak = add_to_peak(add_to_peak(peak, sums[j].x * sums[j].x, false), sums[j].y * sums[j].y, false);
    peak = reduce_peaks(peak, shared, GROUP);
    if (ID == 0) peaks[first_peak + group] = peak;
}

// The coarse pass uses the same helpers, so its kernels are compiled with this program.
#include "transform/envelopes.cl"
