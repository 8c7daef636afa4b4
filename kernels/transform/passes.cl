// Turns samples into power spectra in the two passes of two_passes.cl, for spectra that are too long for spectra.cl.
//
//   chirps    [slot]                  each pair's drift rate, as a `Chirp`
//   energies  [spectrum]              the sum of the squares of the spectrum's samples; read only with HALVES
//   scratch   [pair][spectrum][N]     the points between the passes
//   peaks     [pair][spectrum][tile]  the sum of the tile's powers, and the greatest outside bin 0
//   powers    [pair][spectrum][bin]   stored only if `keeps_powers`
//
// A batch takes `spectra_per_pair` spectra of each pair, from `first_spectrum` on. `energies` is indexed from the
// search's first spectrum, and the other buffers from the batch's.
//
// With HALVES, each spectrum is scaled to a mean power of 1, so that it fits 16-bit floats. Such powers are accurate
// enough only for the peaks, and are never stored.

#include "transform/two_passes.cl"

// The factor that takes a spectrum's scaled powers back to their true size.
INLINE float power_scale(global const float *energies, uint spectrum) {
    return HALVES ? fmax(energies[spectrum], FLT_MIN) : 1;
}

// Dechirps the samples, and makes the first pass. Work-groups are numbered [spectrum][tile][pair], so that the pairs
// take turns on the same samples, which stay in cache.
//
// `shifts` is 1, or 2 in a coarse pass. Each drift rate then counts as two pairs, and the bins of the second lie half a
// bin higher. Together they are the spectrum padded to twice its length.
KERNEL columns(uint first_group, global Tally *tally, global const float2 *restrict samples,
               global const ulong *restrict chirps, uint first_slot, uint pairs, uint shifts, uint first_spectrum,
               uint spectra_per_pair, global const float *restrict energies, global StoredPoint *restrict scratch) {
    local float2 tile[TILE_STORAGE];
    const uint group = begin_group(first_group, tally, COLUMNS);
    const uint pair = group % pairs;
    const uint spectrum = group / pairs / TILES;
    const uint first_column = group / pairs % TILES * (TILE / N1);
    const uint sample_in_spectrum = across(N1).lane * N2 + first_column + across(N1).line;
    const uint first_sample = (first_spectrum + spectrum) * N + sample_in_spectrum;
    const uint shift_per_sample = (pair & (shifts - 1)) * turn_over(2 * N);
    const float gain = HALVES ? rsqrt(power_scale(energies, first_spectrum + spectrum)) : 1;

    ChirpPhases phases = chirp_phases(chirps[first_slot + (pair >> (shifts - 1))], first_sample, N / 16);
    phases.c0 += shift_per_sample * sample_in_spectrum;
    phases.c1 += shift_per_sample * (N / 16);
    float2 v[16];
    load_rotated(v, samples + first_sample, phases, N / 16, 16);
    transform_columns(v, tile, first_column, gain, scratch + (pair * spectra_per_pair + spectrum) * N);
}

// autocorr.cl has a second pass of its own.
#if !AUTOCORR_TOO

// Makes the second pass, and takes the powers. Work-groups are numbered [pair][spectrum][tile].
KERNEL rows(uint first_group, global Tally *tally, uint first_spectrum, uint spectra_per_pair,
            global const float *restrict energies, global const StoredPoint *restrict scratch,
            global float2 *restrict peaks, uint first_peak, global float *restrict powers, uint keeps_powers) {
    local float2 tile[TILE_STORAGE];
    local float2 shared[GROUP];
    const uint group = begin_group(first_group, tally, ROWS);
    const float scale = power_scale(energies, first_spectrum + group / TILES % spectra_per_pair);
    float2 v[16];
    float2 peak = 0;
    const uint row = group % TILES * TILE_ROWS + across(N2).line;
    const uint first_bin = row + across(N2).lane * N1;

    StoredPoint stored[16];
    load_tile(stored, scratch + group * TILE);
    transform_rows(v, tile, stored, N2, row, N1);
    UNROLL for (uint j = 0; j < 16; j++) {
        if (!HALVES && keeps_powers) (powers + group / TILES * N + first_bin)[j * (N / 16)] = power_of(v[j]);
        peak = add_to_peak(peak, power_of(v[j]), j == 0 && first_bin == 0);
    }
    peak = reduce_peaks(peak, shared, GROUP);
    if (ID == 0) peaks[first_peak + group] = peak * scale;
}

#endif

// The coarse pass uses the same first pass, so its kernels are compiled with this program.
#if HALVES
#include "detect/crests.cl"
#endif
