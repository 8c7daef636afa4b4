// Makes the spectrograms of the tone search. Each spectrum of transform/tone_spectra.cl gives one *row* to each rate of a
// group, by the convolution that src/screen/rate_groups.rs describes.
//
//   spectra  [group of rates][row][polarisation][spectrum_len]  complex numbers in 16-bit floats
//   cells    [rate][row][position]  the sum of the polarisations' powers, rounded up, at most GREATEST_CELL
//
// Each row holds only a window of its spectrum, which moves with the rate's drift:
//
//   cell     0          first_cell                  spectrum_len
//   row 0    ├───────────────┼──── width ────┤───────────┤
//   row 1    ├──────────────────┼──── width ────┤────────┤      per_row further on
//   row 2    ├─────────────────────┼──── width ────┤─────┤      beyond the spectrum, cells are 0

#include "lib/common.cl"

#define EACH_POINT UNROLL for (int point = 0; point < POINTS; point++)

// A work-item takes this many neighbouring points of the middle rate's spectrum, and holds APRON more on each side.
#define POINTS 4
#define APRON 8

INLINE float add_power(float sum, float2 point) { return point.x * point.x + (point.y * point.y + sum); }

// Adds the powers of the two rates that lie `rates_on` from the middle one. `both` has the sums of the points that lie
// equally far to each side.
INLINE void add_neighbours(float powers[GROUP_RATES][POINTS], const int point, const float2 *both, const int rates_on) {
    const float taps[2][FAR_TAPS][2] = TAPS;
    float2 real = 0, imaginary = 0;
    UNROLL for (int j = 0; j < (rates_on == 1 ? NEAR_TAPS : FAR_TAPS); j++) {
        real += both[j] * taps[rates_on - 1][j][0];
        imaginary += both[j] * taps[rates_on - 1][j][1];
    }
    const float2 turned = (float2)(-imaginary.y, imaginary.x);
    powers[2 + rates_on][point] = add_power(powers[2 + rates_on][point], real + turned);
    powers[2 - rates_on][point] = add_power(powers[2 - rates_on][point], real - turned);
}

// Adds the powers of one polarisation, from `first_point` on, which is a multiple of 4 or one more.
INLINE void add_powers(float powers[GROUP_RATES][POINTS], global const uint4 *spectrum, uint spectrum_len,
                       int first_point, bool has_neighbours) {
    uint stored[POINTS + 2 * APRON];
    UNROLL for (int quad = 0; quad < (POINTS + 2 * APRON) / 4; quad++)
        vstore4(spectrum[((first_point - APRON + 4 * quad) & (spectrum_len - 1)) / 4], quad, stored);
    float2 held[POINTS + 2 * APRON - 1];
    UNROLL for (int i = 0; i < POINTS + 2 * APRON - 1; i++) {
        // With `?:`, Intel's compiler would choose between addresses, and keep `stored` in memory.
        const uint bits = select(stored[i], stored[i + 1], first_point & 1);
        held[i] = vloada_half2(0, (const half *)&bits);
    }
    EACH_POINT powers[2][point] = add_power(powers[2][point], held[APRON + point]);
    if (!has_neighbours) return;
    EACH_POINT {
        float2 both[FAR_TAPS];
        UNROLL for (int j = 0; j < FAR_TAPS; j++) {
            const float2 above = held[APRON + point + j], below = held[APRON + point - j];
            both[j] = j == 0 ? above : j % 2 == 0 ? above + below : (float2)(above.y - below.y, below.x - above.x);
        }
        add_neighbours(powers, point, both, 1);
        add_neighbours(powers, point, both, 2);
    }
}

INLINE int first_cell_of(RowSkew skew, int rate, int row) {
    return skew.first_cell + rate * skew.per_rate + row * (skew.per_row + rate * skew.per_row_and_rate);
}

// `level` is the lowest of the Taylor tree, whose blocks are single rows. Work-groups are numbered
// [group of rates][row][POINTS · GROUP points].
KERNEL tone_cells(uint first_group, global Tally *tally, global const uint4 *restrict spectra, RateGroups groups,
                  RowSkew skew, TreeLevel level, global uint *restrict cell_pairs) {
    const uint group = begin_group(first_group, tally, TONE_CELLS);
    const uint spectrum = group / groups.chunks_per_row;
    const int row = spectrum % level.blocks;
    const int middle_rate = spectrum / level.blocks * GROUP_RATES + groups.middle;
    // All of a row's windows start an even number of points apart, so a work-item's cells fill whole words in each.
    const int lowest_point = first_cell_of(skew, middle_rate, row) - groups.spread;
    const int first_point = (lowest_point & ~2) + POINTS * (group % groups.chunks_per_row * GROUP + ID);
    if (first_point >= lowest_point + (int)(level.width + 2 * groups.spread)) return;

    float powers[GROUP_RATES][POINTS] = {{0}};
    spectra += spectrum * groups.polarisations * (groups.spectrum_len / 4);
    ROLLED for (uint polarisation = 0; polarisation < groups.polarisations; polarisation++)
        add_powers(powers, spectra + polarisation * (groups.spectrum_len / 4), groups.spectrum_len, first_point,
                   groups.rates > 1);

    UNROLL for (int rates_on = -2; rates_on <= 2; rates_on++) {
        const int rate = middle_rate + rates_on;
        if ((uint)rate >= groups.rates) continue;
        const int cell = first_point - 2 * rates_on;
        // A cell before the window or the spectrum wraps round to a huge number, and so is left out too.
        const uint position = cell - first_cell_of(skew, rate, row);
        uint cells[POINTS];
        EACH_POINT {
            const uint rounded = (uint)fmin(powers[2 + rates_on][point] * groups.gain + 1, (float)GREATEST_CELL);
            cells[point] = (uint)(cell + point) < groups.spectrum_len ? rounded : 0;
        }
        global uint *out = cell_pairs + (rate * level.blocks + row) * (level.block_pitch / 2);
        UNROLL for (int point = 0; point < POINTS; point += 2)
            if (position + point < level.width) out[(position + point) / 2] = cells[point] | cells[point + 1] << 16;
    }
}
