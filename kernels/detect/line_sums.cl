// The de-Doppler sums of a filterbank at one width, as src/science/filterbank/zone_maxima.rs makes them.
//
// A word holds two cells that lie half the band apart. No sum of a path outgrows 16 bits, so words can be added and
// subtracted whole. Each path differs from the one before in a few rows, and each such *step* adds one word of gains.
//
//   cells  [row][pitch]
//   gains  [row][position]  what a sum gains as its path moves between that position and the next
//   plan   for each share of the paths, its first step and its first path's position in each row; then the steps
//   tops   [share][zone]    the greatest sum

#include "detect/checksum.cl"

// Each work-item sums the paths at this many positions, which lie GROUP apart.
#define EACH_WORD UNROLL for (uint word = 0; word < WORDS; word++)

// This bit marks a path's last step. The other bits give the step's index among the gains.
#define ENDS_PATH 0x80000000u

INLINE uint two_cells(global const ushort *cells, LineSums sums, uint row, uint position) {
    cells += sums.first_cell + row * sums.pitch + min(position, sums.positions - 1);
    return cells[0] | (uint)cells[sums.half_band] << 16;
}

// Paths move down in the earlier rows, and up in the later. Work-groups are numbered [row][GROUP positions].
KERNEL line_gains(uint first_group, global Tally *tally, global const ushort *restrict cells, LineSums sums,
                  global uint *restrict gains) {
    const uint group = begin_group(first_group, tally, LINE_GAINS);
    const uint groups_per_row = (sums.positions + GROUP - 1) / GROUP;
    const uint row = group / groups_per_row, position = group % groups_per_row * GROUP + ID;
    const uint rise = two_cells(cells, sums, row, position + 1) - two_cells(cells, sums, row, position);
    if (position < sums.positions) gains[row * sums.positions + position] = 2 * row < sums.rows ? -rise : rise;
}

// Work-groups are numbered [share][WORDS · GROUP positions]. WORDS · GROUP more words must follow the gains.
KERNEL line_sums(uint first_group, global Tally *tally, global const ushort *restrict cells, LineSums sums,
                 global const uint *restrict gains, global const uint *restrict plan, global uint *restrict tops) {
    local ushort2 greatest[WORDS * GROUP];
    const uint group = begin_group(first_group, tally, LINE_SUMS);
    const uint groups_per_share = (sums.half_band + WORDS * GROUP - 1) / (WORDS * GROUP);
    const uint share = group / groups_per_share, first = group % groups_per_share * WORDS * GROUP;
    global const uint *start = plan + sums.first_of_plan + share * (1 + sums.rows);
    global const uint *steps = plan + sums.first_of_plan + sums.shares * (1 + sums.rows);
    const uint end_step = min(share + 1 < sums.shares ? start[1 + sums.rows] : sums.steps, sums.steps);

    uint totals[WORDS] = {0};
    ROLLED for (uint row = 0; row < sums.rows; row++)
        EACH_WORD totals[word] += two_cells(cells, sums, row, first + word * GROUP + ID + start[1 + row]);
    // The greatest sum of each cell is kept in the high half of a word, where it decides the comparison.
    uint of_low[WORDS], of_high[WORDS];
    EACH_WORD of_low[word] = totals[word] << 16, of_high[word] = totals[word];
    gains += first + ID;
    _Pragma("unroll 4") for (uint nth = start[0]; nth < end_step; nth++) {
        const uint step = steps[nth];
        global const uint *of_step = gains + min(step & ~ENDS_PATH, sums.rows * sums.positions - sums.half_band);
        EACH_WORD totals[word] += of_step[word * GROUP];
        if (step & ENDS_PATH)
            EACH_WORD of_low[word] = max(of_low[word], totals[word] << 16), of_high[word] = max(of_high[word], totals[word]);
    }

    EACH_WORD greatest[word * GROUP + ID] = (ushort2)(of_low[word] >> 16, of_high[word] >> 16);
    SYNC;
    if (ID >= WORDS * GROUP / ZONE || first + ID * ZONE >= sums.half_band) return;
    ushort2 top = 0;
    for (uint cell = 0; cell < ZONE; cell++) top = max(top, greatest[ID * ZONE + cell]);
    tops += sums.first_top + (2 * share * sums.half_band + first) / ZONE + ID;
    tops[0] = top.x;
    tops[sums.half_band / ZONE] = top.y;
}
