// From samples to powers in one pass, for a batch of pairs with FFT length N.
//
//   chirps  [slot]                 a pair's `Chirp`
//   powers  [pair][spectrum][bin]  stored only if `keep`
//   peaks   [pair][spectrum]       the sum of the powers, and the greatest outside bin 0
//
// A work-group takes a tile of short spectra, or one spectrum of WIDTH tiles. That one it holds in
// registers, and splits into the bins WIDTH · k + q, for each q a transform of one tile.
// The pairs take turns on the same samples, which so stay in cache.

// The short lengths have few pairs, and share a program that is told the length.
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

KERNEL spectra(uint first_group, global Tally *tally, global const float2 *restrict samples,
               global const ulong *restrict chirps, uint first_slot, uint pairs, uint spectra_per_pair, uint fft_len,
               global float2 *restrict peaks, uint first_peak, global Neighbours *restrict powers, uint keep) {
    local float2 tile[TILE_STORAGE];
    const uint group = enter(first_group, tally, SPECTRA), pair = group % pairs;
    // Under 16 points, a spectrum is filled up with zeros, and the bins `between` its own are dropped.
    const uint len = N / WIDTH, count = len < 16 ? len : 16, between = 16 / count - 1;
    const Seat seat = along(len);
    const uint spectrum = group / pairs * (GROUP / lanes(len)) + seat.line, row = pair * spectra_per_pair + spectrum;
    float2 v[WIDTH * 16];
    UNROLL for (uint q = 0; q < WIDTH; q++)
        dechirp(v + 16 * q, samples, chirps[first_slot + pair], spectrum * N + q * len + seat.lane, lanes(len), count);
    split(v);

    Neighbours own[16];
    float2 peak = 0;
    UNROLL for (uint q = 0; q < WIDTH; q++) {
        if (q > 0) SYNC;
        transform(v + 16 * q, tile, len, q, q > 0 ? WIDTH : 1, seat, seat);
        UNROLL for (uint j = 0; j < 16; j++) {
            own[j].of[q] = j & between ? 0 : norm(v[16 * q + j]);
            peak = add_to_peak(peak, own[j].of[q], q + j == 0 && seat.lane == 0);
        }
    }
    UNROLL for (uint j = 0; j < 16; j++)
        if (keep && !(j & between)) (powers + row * len + seat.lane)[j * len / 16] = own[j];
    peak = team_peak(peak, tile, lanes(len));
    if (seat.lane == 0) peaks[first_peak + row] = peak;
}
