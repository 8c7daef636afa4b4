// Makes the pieces of the subbands from the spectra of the channeliser's blocks. It is the twin of `Channeliser::piece`
// and of `Piece::store`.
//
//   spectra  [block][block_len]
//   bank     the gains of the BINS bins, those of the skirt, and each subband's first bin
//   pieces   [subband][polarisation][block][PIECE_WORDS]  a scale, and PIECE conjugated samples in 16 bits

#include "lib/fixed_fft.cl"

#define PIECE_WORDS (1 + PIECE)
#define SUBBANDS_IN_TILE (TILE / BINS)

// A bin of a subband, filtered. What the filter passes beyond one edge is folded into the other.
INLINE float2 filtered_bin(global const float2 *spectrum, SubbandCut cut, global const float *gains, uint first, uint bin) {
    const uint index = first + bin;
    float2 value = spectrum[index < cut.block_len ? index : index % cut.block_len] * gains[bin];
    if (bin < cut.skirt_bins) value += spectrum[(index + BINS) % cut.block_len] * gains[BINS + bin];
    if (BINS - bin < cut.skirt_bins)
        value += spectrum[(index + cut.block_len - BINS % cut.block_len) % cut.block_len] * gains[2 * BINS - bin];
    return value;
}

// Work-groups are numbered [block][SUBBANDS_IN_TILE subbands], and `pass` is the whole transform of a subband's bins.
KERNEL cut_pieces(uint first_group, global Tally *tally, global const float2 *restrict spectra, SubbandCut cut,
                  global const uint *restrict bank, FftPass pass, global const uint *restrict tables,
                  global uint *restrict pieces) {
    local float2 tile[TILE_STORAGE];
    local uint greatest[SUBBANDS_IN_TILE], seals;
    const uint group = begin_group(first_group, tally, CUT_PIECES);
    const uint tiles = (cut.subbands + SUBBANDS_IN_TILE - 1) / SUBBANDS_IN_TILE;
    // Each subband has a team of neighbouring work-items.
    const uint team = GROUP / SUBBANDS_IN_TILE, line = ID / team;
    const uint block = group / tiles, subband = group % tiles * SUBBANDS_IN_TILE + line;
    const uint first = bank[BINS + cut.skirt_bins + min(subband, cut.subbands - 1)];

    if (ID < SUBBANDS_IN_TILE) greatest[ID] = 0;
    for (uint bin = ID % team; bin < BINS; bin += team)
        tile[padded(bin * SUBBANDS_IN_TILE + line)] =
            filtered_bin(spectra + block * cut.block_len, cut, (global const float *)bank, first, bin).yx;
    run_stages(tile, pass, 0, tables);

    float2 samples[PIECE * SUBBANDS_IN_TILE / GROUP];
    float most = 0;
    UNROLL for (uint nth = 0; nth < PIECE / team; nth++) {
        samples[nth] = bin_of_line(tile, pass, tables, line, WRAPPED_SAMPLES + ID % team + nth * team);
        most = fmax(most, fmax(fabs(samples[nth].x), fabs(samples[nth].y)));
    }
    // Floats that are not negative sort as their bits do.
    atomic_max(&greatest[line], as_uint(most));
    SYNC;

    uint seal = 0;
    if (subband < cut.subbands) {
        const float scale = as_float(greatest[line]) / SHRT_MAX;
        const float gain = isnormal(scale) ? 1 / scale : 0;
        const uint start = ((subband * cut.polarisations + cut.polarisation) * cut.blocks + block) * PIECE_WORDS;
        if (ID % team == 0) seal = mix_in(start, pieces[start] = as_uint(scale));
        UNROLL for (uint nth = 0; nth < PIECE / team; nth++) {
            const uint index = start + 1 + ID % team + nth * team;
            seal += mix_in(index, pieces[index] = as_uint(convert_short2_rte(samples[nth] * (float2)(gain, -gain))));
        }
    }
    hand_in(seal, &seals, tally);
}
