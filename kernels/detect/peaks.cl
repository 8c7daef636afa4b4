// Names the spectra whose greatest value may reach `least_score` times the mean, for spikes and for
// autocorrelations alike. A work-group takes one pair. The root of a score may be off by `slack`.
//
//   peaks   [pair][spectrum][part]
//   totals  [slot]  the sum of all the pair's powers, for the host to check

#include "lib/common.cl"

KERNEL peaks(uint first_group, global Tally *tally, global const float2 *restrict parts_peaks, uint kind,
             uint first_slot, uint spectra, uint parts, uint fft_len, float silent_sum, float slack,
             float least_score, global float *restrict totals) {
    local float2 shared[GROUP];
    const uint pair = enter(first_group, tally, PEAKS);
    float total = 0;
    for (uint spectrum = ID; spectrum < spectra; spectrum += GROUP) {
        global const float2 *own = parts_peaks + (pair * spectra + spectrum) * parts;
        float2 peak = 0;
        for (uint part = 0; part < parts; part++) peak = merge_peaks(peak, own[part]);
        total += peak.x;
        const float root = sqrt(peak.y * fft_len / peak.x) * (1 + MARGIN) + slack, estimate = root * root;
        if (peak.x > silent_sum && estimate >= least_score)
            name(tally, (RawCandidate){kind, first_slot + pair, 0, spectrum, 0, 0, estimate});
    }
    total = team_peak((float2)(total, 0), shared, GROUP).x;
    if (ID == 0 && kind == SPIKE) totals[first_slot + pair] = total;
}
