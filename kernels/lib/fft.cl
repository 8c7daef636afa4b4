// The FFT that all the transform kernels are built from, and the dechirping of its input. It is a Stockham FFT of
// radix 16, with exp(+2πi·nk/N). Complex numbers are float2, and phases are 32-bit fractions of a turn.
//
// A work-group transforms a *tile* of 16 · GROUP points, which is several *lines* of `len` points each. A line is one
// transform, and is shared among len / 16 work-items, its *lanes*. Each lane holds 16 points in the registers v[0..16],
// in the same arrangement before and after the transform:
//
//   point   0  1  2  3 | 4  5  6  7 | ... | 60 61 62 63      for len = 64
//   lane    0  1  2  3 | 0  1  2  3 | ... |  0  1  2  3
//   v[j]    j = 0      | j = 1      | ... | j = 15           point = lane + j · len / 16
//
// `len` is a power of two, and is at most 4096 and at most TILE. Every `radix` is a constant once it has been inlined.

#include "lib/phasor.cl"

#define TILE (16 * GROUP)

INLINE float2 times_i(float2 a) { return (float2)(-a.y, a.x); }
INLINE float power_of(float2 a) { return a.x * a.x + a.y * a.y; }

// The phase of 1 / `divisor` of a turn.
INLINE uint turn_over(const uint divisor) { return 0x80000000u / divisor * 2; }

// Rotates by a constant number of sixteenths of a turn, from 0 to 7.
INLINE float2 rotated(float2 a, const uint sixteenths) {
    if (sixteenths % 4 == 1) a = times(a, (float2)(0.9238795325f, 0.3826834324f));
    if (sixteenths % 4 == 2) a = (float2)(a.x - a.y, a.x + a.y) * M_SQRT1_2_F;
    if (sixteenths % 4 == 3) a = times(a, (float2)(0.3826834324f, 0.9238795325f));
    return sixteenths < 4 ? a : times_i(a);
}

// Makes 16 / radix interleaved transforms of `radix` points each, in registers, as rounds of 8 butterflies. With
// `is_shifted`, the bins of transform t lie `phase_step` + t / 16 turns per point higher. That shift stands in for the
// twiddle factors between two stages.
INLINE void fft_stage(float2 *v, const uint radix, const bool is_shifted, uint phase_step) {
    UNROLL for (uint apart = 8; apart > 0; apart /= 2) {
        const uint transforms = 16 / radix;
        const uint points_apart = apart / transforms;
        if (points_apart == 0) continue;
        const float2 base_twiddle = is_shifted ? phasor(points_apart * phase_step) : (float2)(1, 0);
        float2 next[16];
        UNROLL for (uint i = 0; i < 8; i++) {
            const uint bin = i - i % apart;
            const uint sixteenths = bin + (is_shifted ? i % transforms * points_apart : 0);
            const float2 a = v[i + bin];
            const float2 b = v[i + bin + apart];
            const float2 twiddle = rotated(base_twiddle, sixteenths);
            const bool is_trivial = !is_shifted && sixteenths % 4 == 0;
            // These are a ± b · twiddle, written so that a butterfly is six multiply-adds.
            next[i] = is_trivial ? a + rotated(b, sixteenths) : times_i(b) * twiddle.y + (b * twiddle.x + a);
            next[i + 8] = is_trivial ? a - rotated(b, sixteenths) : 2 * a - next[i];
        }
        UNROLL for (uint i = 0; i < 16; i++) v[i] = next[i];
    }
}

// Says which points of a tile a work-item holds.
typedef struct { uint line, lane; } TileIndex;

// The number of work-items that share a line.
INLINE uint lanes(const uint len) { return len < 16 ? 1 : len / 16; }

// The work-item's index when neighbouring work-items hold neighbouring lines.
INLINE TileIndex across(const uint len) { return (TileIndex){ID % (GROUP / lanes(len)), ID / (GROUP / lanes(len))}; }

// The work-item's index when neighbouring work-items hold neighbouring points of one line.
INLINE TileIndex along(const uint len) { return (TileIndex){ID / lanes(len), ID % lanes(len)}; }

// In local memory a gap follows every 16 points, which avoids bank conflicts.
INLINE uint padded(uint position) { return position + position / 16; }

// Where a line starts in local memory. Lines have gaps between them for the same reason.
INLINE local float2 *tile_line(local float2 *tile, const uint len, uint line) {
    return tile + line * (padded(len) + (len <= 16 ? 0 : len * 16 <= TILE ? 1 : len * 16 / TILE));
}

// Makes Stockham's reordering after a radix-16 stage, through local memory. `combined` is the length of the transforms
// that were complete before that stage. The work-item writes as index `from`, and reads as index `to`.
INLINE void exchange(float2 *v, local float2 *tile, const uint len, const uint combined, TileIndex from, TileIndex to) {
    local float2 *out =
        tile_line(tile, len, from.line) + padded(from.lane / combined * combined * 16 + from.lane % combined);
    UNROLL for (uint j = 0; j < 16; j++) out[padded(j * combined)] = v[j];
    SYNC;
    local const float2 *in = tile_line(tile, len, to.line) + padded(to.lane);
    UNROLL for (uint j = 0; j < 16; j++) v[j] = in[padded(j * lanes(len))];
}

// Transforms every line of the tile, with every bin `shift` / `shifts_per_bin` of a bin higher than usual.
//
// If the points pass through local memory, which they do for more than 16, the work-item moves from index `from` to
// index `to`. Its final index is returned.
INLINE TileIndex transform(float2 *v, local float2 *tile, const uint len, uint shift, const uint shifts_per_bin,
                           TileIndex from, TileIndex to) {
    fft_stage(v, 16, shifts_per_bin > 1, shift * turn_over(16 * shifts_per_bin));
    if (len <= 16) return from;
    exchange(v, tile, len, 1, from, to);
    if (len > 256) {
        fft_stage(v, 16, true, (to.lane % 16 * shifts_per_bin + shift) * turn_over(256 * shifts_per_bin));
        SYNC;
        exchange(v, tile, len, 16, to, to);
    }
    const uint phase_step = (to.lane * shifts_per_bin + shift) * turn_over(len * shifts_per_bin);
    // The loop makes the last radix a constant, even in a program that is told its length at run time.
    UNROLL for (uint radix = 2; radix <= 16; radix *= 2)
        if (radix == (len > 256 ? len / 256 : len / 16)) fft_stage(v, radix, true, phase_step);
    return to;
}

// The dechirping phase of sample n is chirp · n², in 64-bit fractions of a turn. So that of sample
// first_sample + j · stride is c0 + c1 · j + c2 · j². The coefficients need 64 bits to form, but only 32 to use.
typedef struct { uint c0, c1, c2; } ChirpPhases;

INLINE ChirpPhases chirp_phases(ulong chirp, uint first_sample, const uint stride) {
    const ulong slope = chirp * first_sample;
    return (ChirpPhases){slope * first_sample >> 32, slope * (2 * stride) >> 32, chirp * stride * stride >> 32};
}

INLINE float2 phasor_at(ChirpPhases phases, const uint j) {
    return phasor(phases.c0 + j * (phases.c1 + j * phases.c2));
}

// Loads `count` samples, `stride` apart, and rotates each by its phase. Zeros fill the rest of v[0..16].
INLINE void load_rotated(float2 *v, global const float2 *samples, ChirpPhases phases, const uint stride,
                         const uint count) {
    UNROLL for (uint j = 0; j < 16; j++) v[j] = j < count ? times(samples[j * stride], phasor_at(phases, j)) : 0;
}

// Loads `count` samples from `first_sample` on, `stride` apart, and undoes a drift in them.
INLINE void dechirp(float2 *v, global const float2 *samples, ulong chirp, uint first_sample, const uint stride,
                    const uint count) {
    load_rotated(v, samples + first_sample, chirp_phases(chirp, first_sample, stride), stride, count);
}
