// The Fourier transform, with exp(+2πi·nk/N), that the transform kernels are built from.
//
// A work-group transforms a tile of 16 · GROUP points: several lines of `len` points each.
// A work-item holds 16 points of one line in registers, before and after: those at
// lane + j · len / 16. Every `len`, `radix` and `stride` below is a constant once inlined.
//
// A transform of N points that exceeds a tile is seen as N1 rows of N2: first the columns are
// transformed, then the rows. Row k1 then holds the bins k1 + N1 · k2.

#define TILE (16 * GROUP)
#define N2 (N / N1)
// With padding that spreads each access over all banks.
#define TILE_STORAGE (TILE + TILE / 8 + 16)

INLINE float2 times(float2 a, float2 b) { return (float2)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
INLINE float2 times_i(float2 a) { return (float2)(-a.y, a.x); }
INLINE float2 eighth_turn(float2 a) { return (float2)(a.x - a.y, a.x + a.y) * M_SQRT1_2_F; }
INLINE float norm(float2 a) { return a.x * a.x + a.y * a.y; }

INLINE void dft2(float2 *a, float2 *b) {
    const float2 difference = *a - *b;
    *a += *b;
    *b = difference;
}

INLINE void dft4(float2 *v, const uint stride) {
    const float2 a = v[0] + v[2 * stride], b = v[0] - v[2 * stride];
    const float2 c = v[stride] + v[3 * stride], d = times_i(v[stride] - v[3 * stride]);
    v[0] = a + c;
    v[stride] = b + d;
    v[2 * stride] = a - c;
    v[3 * stride] = b - d;
}

INLINE void dft8(float2 *v, const uint stride) {
    float2 even[4], odd[4];
    UNROLL for (uint i = 0; i < 4; i++) {
        even[i] = v[2 * i * stride];
        odd[i] = v[(2 * i + 1) * stride];
    }
    dft4(even, 1);
    dft4(odd, 1);
    odd[1] = eighth_turn(odd[1]);
    odd[2] = times_i(odd[2]);
    odd[3] = times_i(eighth_turn(odd[3]));
    UNROLL for (uint i = 0; i < 4; i++) {
        v[i * stride] = even[i] + odd[i];
        v[(i + 4) * stride] = even[i] - odd[i];
    }
}

INLINE void dft16(float2 *v) {
    const float2 sixteenth = (float2)(0.9238795325f, 0.3826834324f);
    UNROLL for (uint i = 0; i < 4; i++) dft4(v + i, 4);
    v[5] = times(v[5], sixteenth);
    v[6] = eighth_turn(v[6]);
    v[7] = times(v[7], sixteenth.yx);
    v[9] = eighth_turn(v[9]);
    v[10] = times_i(v[10]);
    v[11] = times_i(eighth_turn(v[11]));
    v[13] = times(v[13], sixteenth.yx);
    v[14] = times_i(eighth_turn(v[14]));
    v[15] = times(v[15], -sixteenth);
    float2 u[16];
    UNROLL for (uint i = 0; i < 16; i++) u[i] = v[i % 4 * 4 + i / 4];
    UNROLL for (uint i = 0; i < 4; i++) dft4(u + i, 4);
    UNROLL for (uint i = 0; i < 16; i++) v[i] = u[i];
}

INLINE void dft(float2 *v, const uint radix, const uint stride) {
    if (radix == 2) dft2(v, v + stride);
    if (radix == 4) dft4(v, stride);
    if (radix == 8) dft8(v, stride);
    if (radix == 16) dft16(v);
}

// Turns point r of a butterfly by r · step, and by `base` too if `has_base`.
INLINE void twiddle(float2 *v, const uint radix, const uint stride, uint step, const bool has_base, uint base) {
    float2 fine[4], coarse[4];
    UNROLL for (uint i = 0; i < 4; i++) {
        fine[i] = phasor(base + i * step);
        coarse[i] = phasor(4 * i * step);
    }
    UNROLL for (uint r = 0; r < 16; r++) {
        if (r >= radix || (r == 0 && !has_base)) continue;
        const float2 w = r < 4 ? fine[r] : r % 4 == 0 && !has_base ? coarse[r / 4] : times(fine[r % 4], coarse[r / 4]);
        v[r * stride] = times(v[r * stride], w);
    }
}

// 1 / len of a turn.
INLINE uint turn_over(const uint len) { return 0x80000000u / len * 2; }

// Which points of a tile a work-item holds.
typedef struct { uint line, lane; } Seat;

INLINE uint lanes(const uint len) { return len < 16 ? 1 : len / 16; }
// Neighbouring work-items hold neighbouring lines.
INLINE Seat across(const uint len) { return (Seat){ID % (GROUP / lanes(len)), ID / (GROUP / lanes(len))}; }
// Neighbouring work-items hold neighbouring points of a line.
INLINE Seat along(const uint len) { return (Seat){ID / lanes(len), ID % lanes(len)}; }

INLINE uint padded(uint position) { return position + position / 16; }

INLINE local float2 *tile_line(local float2 *tile, const uint len, uint line) {
    return tile + line * (padded(len) + (len <= 16 ? 0 : len * 16 <= TILE ? 1 : len * 16 / TILE));
}

// Stockham's reordering after a radix-16 stage, when `done` points had been combined before it.
INLINE void exchange(float2 *v, local float2 *tile, const uint len, const uint done, Seat from, Seat to) {
    local float2 *out = tile_line(tile, len, from.line) + padded(from.lane / done * done * 16 + from.lane % done);
    UNROLL for (uint r = 0; r < 16; r++) out[padded(r * done)] = v[r];
    SYNC;
    local const float2 *in = tile_line(tile, len, to.line) + padded(to.lane);
    UNROLL for (uint j = 0; j < 16; j++) v[j] = in[padded(j * lanes(len))];
}

// Transforms every line of the tile, for `len` up to 4096. The work-item moves from seat `from`
// to seat `to` if the points pass through local memory; its final seat is returned.
INLINE Seat transform(float2 *v, local float2 *tile, const uint len, Seat from, Seat to) {
    dft(v, len < 16 ? len : 16, 1);
    if (len <= 16) return from;
    exchange(v, tile, len, 1, from, to);
    if (len > 256) {
        twiddle(v, 16, 1, to.lane % 16 * turn_over(256), false, 0);
        dft16(v);
        SYNC;
        exchange(v, tile, len, 16, to, to);
    }
    const uint radix = len > 256 ? len / 256 : len / 16, butterflies = 16 / radix;
    UNROLL for (uint b = 0; b < 8; b++) {
        if (b >= butterflies) continue;
        twiddle(v + b, radix, butterflies, (to.lane + b * lanes(len)) * turn_over(len), false, 0);
        dft(v + b, radix, butterflies);
    }
    return to;
}

#ifdef N1
#define TILES (N / TILE)
#define TILE_COLUMNS (TILE / N1)
#define TILE_ROWS (TILE / N2)

// Where the first of a work-item's points lies in the input; the others follow N / 16 apart.
INLINE uint column_start(uint tile_index) {
    return across(N1).lane * N2 + tile_index * TILE_COLUMNS + across(N1).line;
}

// The first pass. Returns the column in `line`; v[j] is its point in row lane + j · N1 / 16.
INLINE Seat transform_columns(float2 *v, local float2 *tile, uint tile_index) {
    Seat seat = transform(v, tile, N1, across(N1), along(N1));
    seat.line += tile_index * TILE_COLUMNS;
    const uint step = seat.line * turn_over(N);
    twiddle(v, 16, 1, step * lanes(N1), true, step * seat.lane);
    return seat;
}

// Between the passes, points are stored as the second reads them: [tile][column][row in tile].
INLINE uint between_passes(uint row, uint column) {
    return row / TILE_ROWS * TILE + column * TILE_ROWS + row % TILE_ROWS;
}

// The second pass, over one stored tile.
INLINE Seat transform_rows(float2 *v, local float2 *tile, global const float2 *stored) {
    UNROLL for (uint j = 0; j < 16; j++) v[j] = stored[ID + j * GROUP];
    return transform(v, tile, N2, across(N2), across(N2));
}
#endif
