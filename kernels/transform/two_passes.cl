// A transform in two passes.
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
// Between the passes a spectrum lies as the second reads it: [tile][column][row in tile]. With
// HALVES, its points are 16-bit floats.

#include "lib/fft.cl"

#define N2 (N / N1)
#define TILES (N / TILE)
#define TILE_ROWS (TILE / N2)

#if HALVES
typedef uint Stored;
INLINE float2 widen(Stored point) { return vloada_half2(0, (const half *)&point); }
INLINE void stow(global Stored *at, float2 point) { vstorea_half2_rte(point, 0, (global half *)at); }
#else
typedef float2 Stored;
INLINE float2 widen(Stored point) { return point; }
INLINE void stow(global Stored *at, float2 point) { *at = point; }
#endif

INLINE uint between_passes(uint row, uint column) {
    return row / TILE_ROWS * TILE + column * TILE_ROWS + row % TILE_ROWS;
}

// The first pass over the columns from `first_column` on. It stores their points, times `gain`.
INLINE void transform_columns(float2 *v, local float2 *tile, uint first_column, float gain, global Stored *spectrum) {
    const TileIndex at = transform(v, tile, N1, 0, 1, across(N1), along(N1));
    global Stored *out = spectrum + between_passes(at.lane, first_column + at.line);
    UNROLL for (uint j = 0; j < 16; j++) stow(out + between_passes(j * lanes(N1), 0), v[j] * gain);
}

INLINE void fetch(Stored *own, global const Stored *stored_tile) {
    UNROLL for (uint j = 0; j < 16; j++) own[j] = (stored_tile + ID)[j * GROUP];
}

INLINE void put_back(global Stored *stored_tile, const float2 *v) {
    UNROLL for (uint j = 0; j < 16; j++) stow(stored_tile + ID + j * GROUP, v[j]);
}

// The second pass over a fetched tile, whose lines are `len` long. The work-item's is `row` of `rows`.
INLINE void transform_rows(float2 *v, local float2 *tile, const Stored *own, const uint len, uint row,
                           const uint rows) {
    UNROLL for (uint j = 0; j < 16; j++) v[j] = widen(own[j]);
    transform(v, tile, len, row, rows, across(len), across(len));
}
