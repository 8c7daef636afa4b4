// The twin of src/science/fixed_fft, which gives the same bits. Complex numbers are float2.
//
// A *pass* takes the points through some stages in local memory. Those stages join only the points of one *line*, which
// lie `stride` apart. A work-group takes a *tile* of neighbouring lines, laid out as [point of the line][line]:
//
//     transform    0    1    2    3  ...  stride − 1
//                  s   s+1  s+2  s+3 ...                 each column is a line of this pass
//                 2s   ...                               each row is a block of the later passes
//                 └─────────┘ a tile
//
// In the last pass the stride is 1, and a tile has the lines whose bins are neighbours.
//
//   tables  the twiddle factors as [stage][output but the first][butterfly], and the places that a pass names

#include "lib/seal.cl"

#define TILE (16 * GROUP)

INLINE float2 times_minus_i(float2 a) { return (float2)(a.y, -a.x); }
INLINE float power_of(float2 a) { return a.x * a.x + a.y * a.y; }

// Gaps in local memory keep neighbouring work-items in different banks.
INLINE uint padded(uint position) { return position + position / 16 + position / 256; }

INLINE void butterfly_of_four(float2 *a, float2 *b, float2 *c, float2 *d) {
    const float2 even_sum = *a + *c, odd_sum = *b + *d;
    const float2 even_difference = *a - *c, odd_difference = times_minus_i(*b - *d);
    *a = even_sum + odd_sum, *b = even_difference + odd_difference;
    *c = even_sum - odd_sum, *d = even_difference - odd_difference;
}

INLINE void butterfly_of_eight(float2 *v) {
    float2 even[4] = {v[0], v[2], v[4], v[6]}, odd[4] = {v[1], v[3], v[5], v[7]};
    butterfly_of_four(even, even + 1, even + 2, even + 3);
    butterfly_of_four(odd, odd + 1, odd + 2, odd + 3);
    odd[1] = (odd[1] + times_minus_i(odd[1])) * M_SQRT1_2_F;
    odd[2] = times_minus_i(odd[2]);
    odd[3] = (times_minus_i(odd[3]) - odd[3]) * M_SQRT1_2_F;
    UNROLL for (uint k = 0; k < 4; k++) v[k] = even[k] + odd[k], v[k + 4] = even[k] - odd[k];
}

INLINE void butterfly_of_odd_count(float2 *v, const uint radix) {
    const float roots[3][3][2] = ODD_ROOTS;
    const float2 first = v[0];
    float2 sums[3], differences[3];
    UNROLL for (uint j = 0; j < 3; j++) {
        if (j >= radix / 2) continue;
        sums[j] = v[j + 1] + v[radix - 1 - j], differences[j] = v[j + 1] - v[radix - 1 - j];
        v[0] += sums[j];
    }
    UNROLL for (uint bin = 0; bin < 3; bin++) {
        if (bin >= radix / 2) continue;
        float2 with_cosines = first + sums[0] * roots[radix / 2 - 1][bin][0];
        float2 with_sines = differences[0] * roots[radix / 2 - 1][bin][1];
        UNROLL for (uint j = 1; j < 3; j++) {
            if (j >= radix / 2) continue;
            const uint parts = (j + 1) * (bin + 1) % radix;
            const uint root = (2 * parts < radix ? parts : radix - parts) - 1;
            const float sine = roots[radix / 2 - 1][root][1];
            with_cosines += sums[j] * roots[radix / 2 - 1][root][0];
            with_sines += differences[j] * (2 * parts < radix ? sine : -sine);
        }
        v[bin + 1] = with_cosines + times_minus_i(with_sines);
        v[radix - 1 - bin] = with_cosines - times_minus_i(with_sines);
    }
}

// Runs one stage, whose butterflies take the points that lie `apart` within a line.
INLINE void run_stage(local float2 *tile, FftPass pass, const uint radix, uint apart, uint first_column,
                      global const float2 *twiddles) {
    const uint step = apart << pass.line_bits;
    const uint over_step = 0x7FFFFFFFu / step + 1;
    const uint butterflies = apart * pass.stride;
    const uint column_mask = pass.stride > 1 ? (1u << pass.line_bits) - 1 : 0;
    ROLLED for (uint job = ID; job < (pass.line_len << pass.line_bits) / radix; job += GROUP) {
        const uint block = mul_hi(2 * job, over_step), within = job - block * step;
        const uint first = block * step * radix + within;
        float2 v[8];
        UNROLL for (uint k = 0; k < 8; k++)
            if (k < radix) v[k] = tile[padded(first + k * step)];
        if (radix == 2) {
            const float2 sum = v[0] + v[1];
            v[1] = v[0] - v[1], v[0] = sum;
        }
        if (radix == 4) butterfly_of_four(v, v + 1, v + 2, v + 3);
        if (radix == 8) butterfly_of_eight(v);
        if (radix % 2 == 1) butterfly_of_odd_count(v, radix);
        if (butterflies > 1) {
            const uint column = first_column + (within & column_mask);
            const uint butterfly = min((within >> pass.line_bits) * pass.stride + column, butterflies - 1);
            UNROLL for (uint k = 1; k < 8; k++) {
                if (k >= radix) continue;
                const float2 twiddle = twiddles[(k - 1) * butterflies + butterfly];
                v[k] = (float2)(v[k].x * twiddle.x - v[k].y * twiddle.y, v[k].x * twiddle.y + v[k].y * twiddle.x);
            }
        }
        UNROLL for (uint k = 0; k < 8; k++)
            if (k < radix) tile[padded(first + k * step)] = v[k];
    }
}

// Runs all the stages of a pass on a tile that has just been filled.
INLINE void run_stages(local float2 *tile, FftPass pass, uint first_column, global const uint *tables) {
    global const float2 *twiddles = (global const float2 *)tables + pass.first_twiddle;
    uint apart = pass.line_len;
    ROLLED for (uint radices = pass.radices; radices != 0; radices >>= 4) {
        const uint radix = radices & 15;
        apart /= radix;
        SYNC;
        if (radix == 2) run_stage(tile, pass, 2, apart, first_column, twiddles);
        if (radix == 3) run_stage(tile, pass, 3, apart, first_column, twiddles);
        if (radix == 4) run_stage(tile, pass, 4, apart, first_column, twiddles);
        if (radix == 5) run_stage(tile, pass, 5, apart, first_column, twiddles);
        if (radix == 7) run_stage(tile, pass, 7, apart, first_column, twiddles);
        if (radix == 8) run_stage(tile, pass, 8, apart, first_column, twiddles);
        twiddles += (radix - 1) * apart * pass.stride;
    }
    SYNC;
}

// One of the bins of a line, after the last pass.
INLINE float2 bin_of_line(local const float2 *tile, FftPass pass, global const uint *tables, uint line, uint bin) {
    const float2 value = tile[padded(min(tables[pass.places_in_line + bin], pass.line_len - 1) << pass.line_bits | line)];
    return pass.is_inverse ? value.yx : value;
}

// Where a work-item's line lies, in the first pass or in one that is not the last.
typedef struct {
    uint transform, first_column;
    // The index in the transform of the line's first point, and whether there is such a line.
    uint first_point;
    bool is_there;
} Column;

// Work-groups are numbered [transform][block][tile].
INLINE Column column_of(FftPass pass, uint group) {
    const uint tiles = ((pass.stride - 1) >> pass.line_bits) + 1;
    const uint blocks = pass.len / (pass.line_len * pass.stride);
    const uint first_column = group % tiles << pass.line_bits;
    const uint column = first_column + (ID & ((1u << pass.line_bits) - 1));
    const uint first_point = group / tiles % blocks * pass.line_len * pass.stride + column;
    return (Column){group / tiles / blocks, first_column, first_point, column < pass.stride};
}

// A work-item's places in the tile, all of which belong to its line, and the points that they stand for.
#define EACH_PLACE(pass, column) \
    for (uint place = ID, point = column.first_point + (ID >> pass.line_bits) * pass.stride; \
         place < pass.line_len << pass.line_bits; place += GROUP, point += (GROUP >> pass.line_bits) * pass.stride)

// Transforms a filled tile, stores it, and returns the seal of that.
INLINE uint finish_pass(local float2 *tile, FftPass pass, uint group, global const uint *tables, global float2 *out) {
    const Column column = column_of(pass, group);
    run_stages(tile, pass, column.first_column, tables);
    uint seal = 0;
    if (pass.stride > 1) {
        EACH_PLACE(pass, column) {
            const uint index = column.transform * pass.len + point;
            if (column.is_there) seal += seal_of(index, out[index] = tile[padded(place)]);
        }
        return seal;
    }
    const uint lines = pass.len / pass.line_len;
    const uint own_line = ID & ((1u << pass.line_bits) - 1), line = (group << pass.line_bits) + own_line;
    const uint first_bin = line / lines * pass.len + line % lines;
    for (uint bin = ID >> pass.line_bits; bin < pass.line_len && line < pass.transforms * lines; bin += GROUP >> pass.line_bits)
        seal += seal_of(first_bin + bin * lines, out[first_bin + bin * lines] = bin_of_line(tile, pass, tables, own_line, bin));
    return seal;
}

// Makes one pass over some transforms, whose inputs start `pitch` points apart from `first_input` on.
KERNEL fft_pass(uint first_group, global Tally *tally, global const float2 *restrict inputs, uint first_input, uint pitch,
                FftPass pass, global const uint *restrict tables, global float2 *restrict out) {
    local float2 tile[TILE_STORAGE];
    local uint seals;
    const uint group = begin_group(first_group, tally, FFT_PASS);
    const uint lines = pass.len / pass.line_len;
    if (pass.stride > 1 || lines == 1) {
        const Column column = column_of(pass, group);
        const bool swaps = pass.is_inverse && pass.first_twiddle == 0;
        inputs += first_input + column.transform * pitch;
        EACH_PLACE(pass, column) {
            const float2 value = column.is_there ? inputs[point] : 0;
            tile[padded(place)] = swaps ? value.yx : value;
        }
    } else {
        // Each line is loaded by a team of neighbouring work-items.
        const uint team = GROUP >> pass.line_bits, own_line = ID / team;
        const uint line = min((group << pass.line_bits) + own_line, pass.transforms * lines - 1);
        inputs += line / lines * pitch + min(tables[pass.places_of_lines + line % lines], lines - 1) * pass.line_len;
        for (uint point = ID % team; point < pass.line_len; point += team)
            tile[padded(point << pass.line_bits | own_line)] = inputs[point];
    }
    hand_in(finish_pass(tile, pass, group, tables, out), &seals, tally);
}
