// Turns samples into power spectra in one pass, for a batch of pairs with FFT length N.
//
//   chirps  [slot]                  each pair's drift rate, as a `Chirp`
//   powers  [pair][spectrum][bin]   stored only if `keeps_powers`
//   peaks   [pair][spectrum][part]  the sum of the powers, and the greatest outside bin 0
//
// Work-groups are numbered [tile of samples][pair][part], so that the pairs take turns on the same samples, which stay
// in cache. The samples must be a whole number of tiles (see lib/fft.cl). What a work-group takes depends on N:
//
//   N ≤ TILE              TILE / N spectra, one in each line of the tile
//   N = WIDTH · TILE      one spectrum, which it holds in registers; WIDTH is 2 or 4
//   N = 2 · WIDTH · TILE  one of a spectrum's two *parts*: it reads all the samples, and makes half the bins
//
// A spectrum of several tiles is first transformed across its tiles, which is one step of decimation in frequency. That
// splits it into *combs* of evenly spaced bins, each of which is a transform of one tile. For WIDTH = 4 and two parts:
//
//   samples   | tile 0 | tile 1 | ... | tile 7 |
//                         ↓ split into combs
//   bin       0 1 2 3 | 4 5 6 7 | 8 9 10 11 | 12 ...
//   comb      0 1 2 3 | 0 1 2 3 | 0 1  2  3 |  0 ...     in v[16 · comb + j]
//   part      0       | 1       | 0         |  1 ...

#include "lib/fft.cl"

// The lengths that have few pairs share one program, which is told the length at run time.
#ifndef N
#define N fft_len
#endif

// One bin's power from each comb. They are neighbouring bins, so they are stored together.
typedef struct __attribute__((aligned(4 * WIDTH))) { float of_comb[WIDTH]; } NeighbourPowers;

// Transforms across the WIDTH tiles that a work-item holds, for each of its 16 points.
INLINE void split_into_combs(float2 *v) {
    const uint transforms = 16 / WIDTH;
    UNROLL for (uint first = 0; first < 16; first += transforms) {
        float2 gathered[16];
        UNROLL for (uint i = 0; i < 16; i++) gathered[i] = v[i / transforms * 16 + first + i % transforms];
        fft_stage(gathered, WIDTH, false, 0);
        UNROLL for (uint i = 0; i < 16; i++) v[i / transforms * 16 + first + i % transforms] = gathered[i];
    }
}

// With two parts, split_into_combs() sees only the even tiles. This adds an odd tile to the combs. What it gives to the
// second part is the negative of what it gives to the first.
INLINE void add_odd_tile(float2 *v, const float2 *odd_points, const uint tile_number, uint part) {
    UNROLL for (uint comb = 0; comb < WIDTH; comb++) {
        const uint sixteenths = 8 / WIDTH * tile_number * comb % 16;
        const float sign = (part == 0) == (sixteenths < 8) ? 1 : -1;
        UNROLL for (uint j = 0; j < 16; j++) v[16 * comb + j] += sign * rotated(odd_points[j], sixteenths % 8);
    }
}

// Dechirps a work-item's samples, from `first_sample` on, and leaves in `v` the input of each comb of its part. A line
// of under 16 points is padded with zeros.
INLINE void load_combs(float2 *v, global const float2 *samples, ulong chirp, uint first_sample, const uint line_len,
                       uint part, const uint parts) {
    const uint count = line_len < 16 ? line_len : 16;
    UNROLL for (uint held = 0; held < WIDTH; held++)
        dechirp(v + 16 * held, samples, chirp, first_sample + parts * held * line_len, lanes(line_len), count);
    split_into_combs(v);
    if (parts == 2) {
        UNROLL for (uint tile_number = 1; tile_number < 2 * WIDTH; tile_number += 2) {
            float2 odd_points[16];
            dechirp(odd_points, samples, chirp, first_sample + tile_number * line_len, lanes(line_len), count);
            add_odd_tile(v, odd_points, tile_number, part);
        }
    }
}

// Whether output j is a bin of the spectrum. The zeros that pad a short line put other outputs between its bins.
INLINE bool is_true_bin(const uint j, const uint line_len) { return !(j & (16 / (line_len < 16 ? line_len : 16) - 1)); }

KERNEL spectra(uint first_group, global Tally *tally, global const float2 *restrict samples,
               global const ulong *restrict chirps, uint first_slot, uint pairs, uint spectra_per_pair, uint fft_len,
               global float2 *restrict peaks, uint first_peak, global float *restrict powers, uint keeps_powers) {
    local float2 tile[TILE_STORAGE];
    local float2 shared[GROUP];
    const uint parts = MOST_PARTS == 2 && N > WIDTH * TILE ? 2 : 1;
    const uint combs = WIDTH * parts;
    const uint line_len = WIDTH > 1 ? TILE : N;
    const uint group = begin_group(first_group, tally, SPECTRA);
    const uint part = group % parts;
    const uint pair = group / parts % pairs;
    const TileIndex index = along(line_len);
    const uint spectrum = group / parts / pairs * (GROUP / lanes(line_len)) + index.line;

    float2 v[WIDTH * 16];
    load_combs(v, samples, chirps[first_slot + pair], spectrum * N + index.lane, line_len, part, parts);

    NeighbourPowers held_powers[16];
    float2 peak = 0;
    UNROLL for (uint comb = 0; comb < WIDTH; comb++) {
        if (comb > 0) SYNC;
        // A comb is a transform whose bins lie higher by some fraction of a bin. The very first needs no shift.
        const uint shifts_per_bin = comb > 0 || MOST_PARTS == 2 ? combs : 1;
        transform(v + 16 * comb, tile, line_len, part * WIDTH + comb, shifts_per_bin, index, index);
        UNROLL for (uint j = 0; j < 16; j++) {
            held_powers[j].of_comb[comb] = is_true_bin(j, line_len) ? power_of(v[16 * comb + j]) : 0;
            peak = add_to_peak(peak, held_powers[j].of_comb[comb], comb + j == 0 && part + index.lane == 0);
        }
    }

    const uint row = pair * spectra_per_pair + spectrum;
    peak = reduce_peaks(peak, shared, lanes(line_len));
    if (index.lane == 0) peaks[first_peak + row * parts + part] = peak;
    // The powers are stored last, so that no barrier waits behind them.
    global NeighbourPowers *out = (global NeighbourPowers *)powers + (row * line_len + index.lane) * parts + part;
    UNROLL for (uint j = 0; j < 16; j++)
        if (keeps_powers && is_true_bin(j, line_len)) out[j * line_len / 16 * parts] = held_powers[j];
}
