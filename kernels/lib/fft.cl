// The Fourier transform, with exp(+2πi·nk/N), that the transform kernels are built from.
//
// A work-group transforms a tile of 16 · GROUP points: several lines of `len` points each. A line
// is shared among len / 16 work-items, its lanes. Each holds 16 points in registers, before and after:
//
//   point   0  1  2  3 | 4  5  6  7 | ... | 60 61 62 63      for len = 64
//   lane    0  1  2  3 | 0  1  2  3 | ... |  0  1  2  3
//   v[j]    j = 0      | j = 1      | ... | j = 15           point = lane + j · len / 16
//
// Every `radix` below is a constant once inlined.

#include "lib/phasor.cl"

#define TILE (16 * GROUP)

INLINE float2 times(float2 a, float2 b) { return (float2)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
INLINE float2 times_i(float2 a) { return (float2)(-a.y, a.x); }
INLINE float norm(float2 a) { return a.x * a.x + a.y * a.y; }

// 1 / len of a turn.
INLINE uint turn_over(const uint len) { return 0x80000000u / len * 2; }

// Turns by a constant number of sixteenths, under 8.
INLINE float2 turned(float2 a, const uint sixteenths) {
    if (sixteenths % 4 == 1) a = times(a, (float2)(0.9238795325f, 0.3826834324f));
    if (sixteenths % 4 == 2) a = (float2)(a.x - a.y, a.x + a.y) * M_SQRT1_2_F;
    if (sixteenths % 4 == 3) a = times(a, (float2)(0.3826834324f, 0.9238795325f));
    return sixteenths < 4 ? a : times_i(a);
}

// 16 / radix interleaved transforms of `radix` points each, as rounds of 8 butterflies. With
// `is_shifted`, the bins of transform t lie `step` + t / 16 turns per point higher.
INLINE void stage(float2 *v, const uint radix, const bool is_shifted, uint step) {
    UNROLL for (uint apart = 8; apart > 0; apart /= 2) {
        const uint transforms = 16 / radix, points_apart = apart / transforms;
        if (points_apart == 0) continue;
        const float2 base = is_shifted ? phasor(points_apart * step) : (float2)(1, 0);
        float2 u[16];
        UNROLL for (uint i = 0; i < 8; i++) {
            const uint bin = i - i % apart, sixteenths = bin + (is_shifted ? i % transforms * points_apart : 0);
            const float2 a = v[i + bin], b = v[i + bin + apart], w = turned(base, sixteenths);
            const bool is_plain = !is_shifted && sixteenths % 4 == 0;
            // Written so that a butterfly is six multiply-adds.
            u[i] = is_plain ? a + turned(b, sixteenths) : times_i(b) * w.y + (b * w.x + a);
            u[i + 8] = is_plain ? a - turned(b, sixteenths) : 2 * a - u[i];
        }
        UNROLL for (uint i = 0; i < 16; i++) v[i] = u[i];
    }
}

// Which points of a tile a work-item holds.
typedef struct { uint line, lane; } TileIndex;

INLINE uint lanes(const uint len) { return len < 16 ? 1 : len / 16; }
// Neighbouring work-items hold neighbouring lines.
INLINE TileIndex across(const uint len) { return (TileIndex){ID % (GROUP / lanes(len)), ID / (GROUP / lanes(len))}; }
// Neighbouring work-items hold neighbouring points of a line.
INLINE TileIndex along(const uint len) { return (TileIndex){ID / lanes(len), ID % lanes(len)}; }

INLINE uint padded(uint position) { return position + position / 16; }

INLINE local float2 *tile_line(local float2 *tile, const uint len, uint line) {
    return tile + line * (padded(len) + (len <= 16 ? 0 : len * 16 <= TILE ? 1 : len * 16 / TILE));
}

// Stockham's reordering after a radix-16 stage, when `done` points had been combined before it.
INLINE void exchange(float2 *v, local float2 *tile, const uint len, const uint done, TileIndex from, TileIndex to) {
    local float2 *out = tile_line(tile, len, from.line) + padded(from.lane / done * done * 16 + from.lane % done);
    UNROLL for (uint r = 0; r < 16; r++) out[padded(r * done)] = v[r];
    SYNC;
    local const float2 *in = tile_line(tile, len, to.line) + padded(to.lane);
    UNROLL for (uint j = 0; j < 16; j++) v[j] = in[padded(j * lanes(len))];
}

// Transforms every line of the tile, for `len` up to 4096, with every bin `part` / `whole` of a
// bin higher. The work-item moves from index `from` to index `to` if the points pass through local
// memory; its final index is returned.
INLINE TileIndex transform(float2 *v, local float2 *tile, const uint len, uint part, const uint whole,
                           TileIndex from, TileIndex to) {
    stage(v, 16, whole > 1, part * turn_over(16 * whole));
    if (len <= 16) return from;
    exchange(v, tile, len, 1, from, to);
    if (len > 256) {
        stage(v, 16, true, (to.lane % 16 * whole + part) * turn_over(256 * whole));
        SYNC;
        exchange(v, tile, len, 16, to, to);
    }
    const uint step = (to.lane * whole + part) * turn_over(len * whole);
    UNROLL for (uint radix = 2; radix <= 16; radix *= 2)
        if (radix == (len > 256 ? len / 256 : len / 16)) stage(v, radix, true, step);
    return to;
}

// The dechirping phase of samples n + j · stride is quadratic in j. Its coefficients need 64 bits to
// form, and only 32 to use.
typedef struct { uint c0, c1, c2; } Phases;

INLINE Phases phases_from(ulong chirp, uint n, const uint stride) {
    const ulong slope = chirp * n;
    return (Phases){slope * n >> 32, slope * (2 * stride) >> 32, chirp * stride * stride >> 32};
}

INLINE float2 phasor_at(Phases phases, const uint j) { return phasor(phases.c0 + j * (phases.c1 + j * phases.c2)); }

// Loads `count` samples, `stride` apart, and turns each. Zeros follow them.
INLINE void load_turned(float2 *v, global const float2 *samples, Phases phases, const uint stride, const uint count) {
    UNROLL for (uint j = 0; j < 16; j++) v[j] = j < count ? times(samples[j * stride], phasor_at(phases, j)) : 0;
}

// The same from sample n on, to undo a drift.
INLINE void dechirp(float2 *v, global const float2 *samples, ulong chirp, uint n, const uint stride, const uint count) {
    load_turned(v, samples + n, phases_from(chirp, n, stride), stride, count);
}
