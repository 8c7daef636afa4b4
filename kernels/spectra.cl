// From samples to powers in one pass, for a batch of pairs with FFT length N.
//
//   chirps  [slot]                  a pair's `Chirp`
//   powers  [pair][spectrum][bin]   stored only if `keep`
//   peaks   [pair][spectrum][part]  the sum of the powers, and the greatest outside bin 0
//
// A work-group takes a tile of short spectra, or one spectrum of WIDTH tiles. That one it holds in
// registers, and splits into the bins WIDTH · k + q, for each q a transform of one tile.
// A spectrum twice as wide has two parts. Two work-groups read all of it, and each takes half the q.
// The pairs take turns on the same samples, which so stay in cache.

// Lengths with few pairs share a program that is told the length.
#ifndef N
#define N fft_len
#endif

typedef struct __attribute__((aligned(4 * WIDTH))) { float of[WIDTH]; } Neighbours;

// The first stage of a wide spectrum: transforms of WIDTH points, which lie 16 apart.
INLINE void split(float2 *v) {
    const uint transforms = 16 / WIDTH;
    UNROLL for (uint first = 0; first < 16; first += transforms) {
        float2 u[16];
        UNROLL for (uint i = 0; i < 16; i++) u[i] = v[i / transforms * 16 + first + i % transforms];
        stage(u, WIDTH, false, 0);
        UNROLL for (uint i = 0; i < 16; i++) v[i / transforms * 16 + first + i % transforms] = u[i];
    }
}

// With two parts, `split` sees only the even tiles. This adds the odd tile `index`, whose share in
// the second part is the negative of that in the first.
INLINE void add_odd_tile(float2 *v, const float2 *odd, const uint index, uint part) {
    UNROLL for (uint q = 0; q < WIDTH; q++) {
        const uint sixteenths = 8 / WIDTH * index * q % 16;
        const float sign = (part == 0) == (sixteenths < 8) ? 1 : -1;
        UNROLL for (uint j = 0; j < 16; j++) v[16 * q + j] += sign * turned(odd[j], sixteenths % 8);
    }
}

KERNEL spectra(uint first_group, global Tally *tally, global const float2 *restrict samples,
               global const ulong *restrict chirps, uint first_slot, uint pairs, uint spectra_per_pair, uint fft_len,
               global float2 *restrict peaks, uint first_peak, global Neighbours *restrict powers, uint keep) {
    local float2 tile[TILE_STORAGE], shared[GROUP];
    const uint parts = MOST_PARTS == 2 && N > WIDTH * TILE ? 2 : 1, tiles = WIDTH * parts, len = WIDTH > 1 ? TILE : N;
    const uint group = enter(first_group, tally, SPECTRA), part = group % parts, pair = group / parts % pairs;
    // Under 16 points, a spectrum is filled up with zeros, and the bins `between` its own are dropped.
    const uint count = len < 16 ? len : 16, between = 16 / count - 1;
    const Seat seat = along(len);
    const uint spectrum = group / parts / pairs * (GROUP / lanes(len)) + seat.line;
    const uint row = pair * spectra_per_pair + spectrum, first_sample = spectrum * N + seat.lane;
    const ulong chirp = chirps[first_slot + pair];
    float2 v[WIDTH * 16], odd[16];
    UNROLL for (uint q = 0; q < WIDTH; q++)
        dechirp(v + 16 * q, samples, chirp, first_sample + parts * q * len, lanes(len), count);
    split(v);
    if (parts == 2) {
        UNROLL for (uint index = 1; index < 2 * WIDTH; index += 2) {
            dechirp(odd, samples, chirp, first_sample + index * len, lanes(len), count);
            add_odd_tile(v, odd, index, part);
        }
    }

    Neighbours own[16];
    float2 peak = 0;
    UNROLL for (uint q = 0; q < WIDTH; q++) {
        if (q > 0) SYNC;
        transform(v + 16 * q, tile, len, part * WIDTH + q, q > 0 || MOST_PARTS == 2 ? tiles : 1, seat, seat);
        UNROLL for (uint j = 0; j < 16; j++) {
            own[j].of[q] = j & between ? 0 : norm(v[16 * q + j]);
            peak = add_to_peak(peak, own[j].of[q], q + j == 0 && part + seat.lane == 0);
        }
    }
    global Neighbours *out = powers + (row * len + seat.lane) * parts + part;
    UNROLL for (uint j = 0; j < 16; j++)
        if (keep && !(j & between)) out[j * len / 16 * parts] = own[j];
    peak = team_peak(peak, shared, lanes(len));
    if (seat.lane == 0) peaks[first_peak + row * parts + part] = peak;
}
