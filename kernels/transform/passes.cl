// From samples to powers in two passes, for spectra too long for spectra.cl.
//
// A spectrum of N points is seen as N1 rows of N2. First the columns are transformed, then the
// rows, row k1 with a shift of k1 / N1. It then holds the bins k1 + N1 · k2.
//
//              samples                              bins
//     0    1    2   ...  N2 − 1           0   N1     2·N1    ...  ┐ a tile of `rows`:
//     N2   N2+1 ...                  →    1   N1+1   2·N1+1  ...  ┘ TILE_ROWS rows
//     2·N2 ...                            2   ...
//     └──────┘ a tile of `columns`: TILE / N1 columns
//
//   energies  [spectrum]                                   the sum of its samples' squares, with HALVES
//   scratch   [pair][spectrum][tile][column][row in tile]  as the second pass reads it
//   peaks     [pair][spectrum][part]
//
// With HALVES, the points rest between the passes as 16-bit floats. To fit those, each spectrum is
// scaled to a mean power of 1. Such powers are good for peaks alone, and are never kept.

#include "lib/fft.cl"

#define N2 (N / N1)
#define TILES (N / TILE)
#define TILE_ROWS (TILE / N2)

#if HALVES
typedef uint Stored;
INLINE float2 widen(Stored point) { return vloada_half2(0, (const half *)&point); }
INLINE void stow(global Stored *at, float2 point) { vstorea_half2_rte(point, 0, (global half *)at); }
INLINE float scale_of(global const float *energies, uint spectrum) { return max(energies[spectrum], FLT_MIN); }
#else
typedef float2 Stored;
INLINE float2 widen(Stored point) { return point; }
INLINE void stow(global Stored *at, float2 point) { *at = point; }
INLINE float scale_of(global const float *energies, uint spectrum) { return 1; }
#endif

INLINE uint between_passes(uint row, uint column) {
    return row / TILE_ROWS * TILE + column * TILE_ROWS + row % TILE_ROWS;
}

INLINE void fetch(Stored *own, global const Stored *stored_tile) {
    UNROLL for (uint j = 0; j < 16; j++) own[j] = (stored_tile + ID)[j * GROUP];
}

// The second pass over a fetched tile, whose lines are `len` long. The work-item's is `row` of `rows`.
INLINE void transform_rows(float2 *v, local float2 *tile, const Stored *own, const uint len, uint row,
                           const uint rows) {
    UNROLL for (uint j = 0; j < 16; j++) v[j] = widen(own[j]);
    transform(v, tile, len, row, rows, across(len), across(len));
}

KERNEL columns(uint first_group, global Tally *tally, global const float2 *restrict samples,
               global const ulong *restrict chirps, uint first_slot, uint pairs, uint spectra_per_pair,
               global const float *restrict energies, global Stored *restrict scratch) {
    local float2 tile[TILE_STORAGE];
    const uint group = enter(first_group, tally, COLUMNS), pair = group % pairs;
    const uint spectrum = group / pairs / TILES, first_column = group / pairs % TILES * (TILE / N1);
    const uint first_sample = spectrum * N + across(N1).lane * N2 + first_column + across(N1).line;
    const float gain = HALVES ? rsqrt(scale_of(energies, spectrum)) : 1;
    float2 v[16];
    dechirp(v, samples, chirps[first_slot + pair], first_sample, N / 16, 16);
    const TileIndex at = transform(v, tile, N1, 0, 1, across(N1), along(N1));
    const uint column = first_column + at.line;
    global Stored *out = scratch + (pair * spectra_per_pair + spectrum) * N + between_passes(at.lane, column);
    UNROLL for (uint j = 0; j < 16; j++) stow(out + between_passes(j * lanes(N1), 0), v[j] * gain);
}

#if !AUTOCORR_TOO

KERNEL rows(uint first_group, global Tally *tally, uint spectra_per_pair, global const float *restrict energies,
            global const Stored *restrict scratch, global float2 *restrict peaks, uint first_peak,
            global float *restrict powers, uint keep) {
    local float2 tile[TILE_STORAGE], shared[GROUP];
    const uint group = enter(first_group, tally, ROWS);
    const float scale = scale_of(energies, group / TILES % spectra_per_pair);
    float2 v[16], peak = 0;
    const uint row = group % TILES * TILE_ROWS + across(N2).line, bin = row + across(N2).lane * N1;
    Stored stored[16];
    fetch(stored, scratch + group * TILE);
    transform_rows(v, tile, stored, N2, row, N1);
    UNROLL for (uint j = 0; j < 16; j++) {
        if (!HALVES && keep) (powers + group / TILES * N + bin)[j * (N / 16)] = norm(v[j]);
        peak = add_to_peak(peak, norm(v[j]), j == 0 && bin == 0);
    }
    peak = team_peak(peak, shared, GROUP);
    if (ID == 0) peaks[first_peak + group] = peak * scale;
}

#endif
