// From samples to powers in the two passes of two_passes.cl, for spectra too long for spectra.cl.
//
//   energies  [spectrum]              the sum of its samples' squares, with HALVES
//   scratch   [pair][spectrum][N]     between the passes
//   peaks     [pair][spectrum][part]
//
// To fit 16-bit floats, each spectrum is scaled to a mean power of 1. Such powers are good for peaks
// alone, and are never kept.
//
// A batch takes `spectra_per_pair` spectra from `first_spectrum` on. A survey has two `shifts`: each of
// its rates counts as two pairs, and the bins of the second lie half a bin higher.

#include "transform/two_passes.cl"

INLINE float scale_of(global const float *energies, uint spectrum) {
    return HALVES ? fmax(energies[spectrum], FLT_MIN) : 1;
}

KERNEL columns(uint first_group, global Tally *tally, global const float2 *restrict samples,
               global const ulong *restrict chirps, uint first_slot, uint pairs, uint shifts, uint first_spectrum,
               uint spectra_per_pair, global const float *restrict energies, global Stored *restrict scratch) {
    local float2 tile[TILE_STORAGE];
    const uint group = enter(first_group, tally, COLUMNS), pair = group % pairs;
    const uint spectrum = group / pairs / TILES, first_column = group / pairs % TILES * (TILE / N1);
    const uint within = across(N1).lane * N2 + first_column + across(N1).line;
    const uint first_sample = (first_spectrum + spectrum) * N + within, shift = (pair & (shifts - 1)) * turn_over(2 * N);
    const float gain = HALVES ? rsqrt(scale_of(energies, first_spectrum + spectrum)) : 1;
    Phases phases = phases_from(chirps[first_slot + (pair >> (shifts - 1))], first_sample, N / 16);
    phases.c0 += shift * within;
    phases.c1 += shift * (N / 16);
    float2 v[16];
    load_turned(v, samples + first_sample, phases, N / 16, 16);
    transform_columns(v, tile, first_column, gain, scratch + (pair * spectra_per_pair + spectrum) * N);
}

#if !AUTOCORR_TOO

KERNEL rows(uint first_group, global Tally *tally, uint first_spectrum, uint spectra_per_pair,
            global const float *restrict energies, global const Stored *restrict scratch,
            global float2 *restrict peaks, uint first_peak, global float *restrict powers, uint keep) {
    local float2 tile[TILE_STORAGE], shared[GROUP];
    const uint group = enter(first_group, tally, ROWS);
    const float scale = scale_of(energies, first_spectrum + group / TILES % spectra_per_pair);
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

#if HALVES
#include "detect/crests.cl"
#endif
