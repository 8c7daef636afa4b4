// Names the spectra whose greatest value may reach `least_score` times the mean, for spikes and for
// autocorrelations alike. A work-group takes one pair. The root of a score may be off by `slack`.
//
//   peaks     [pair][spectrum][part]
//   energies  [spectrum]  of its samples, for autocorrelations
//   records   [slot]      gets the sum of all the pair's powers, and the estimate of spectrum `sampled`

// The checksum is compiled with this program.
#include "detect/checksum.cl"

KERNEL peaks(uint first_group, global Tally *tally, global const float2 *restrict parts_peaks, uint kind,
             uint first_slot, uint first_spectrum, uint spectra, uint parts, uint fft_len, float silence, float slack,
             float least_score, global const float *restrict energies, uint sampled, global Record *records) {
    local float2 shared[GROUP];
    const uint pair = enter(first_group, tally, PEAKS);
    global Record *record = records + first_slot + pair;
    float total = 0;
    for (uint spectrum = first_spectrum + ID; spectrum < first_spectrum + spectra; spectrum += GROUP) {
        global const float2 *own = parts_peaks + (pair * spectra + spectrum - first_spectrum) * parts;
        float2 peak = 0;
        bool is_sound = true;
        for (uint part = 0; part < parts; part++) {
            peak = merge_peaks(peak, own[part]);
            is_sound &= 0 < own[part].y && own[part].y <= own[part].x && own[part].x < INFINITY;
        }
        // The powers have their total to vouch for them. An autocorrelation has some value in every part.
        if (kind == AUTOCORR && !is_sound && energies[spectrum] > silence) note_damage(tally, PEAKS);
        total += peak.x;
        const float root = sqrt(peak.y * fft_len / peak.x) * (1 + MARGIN) + slack, estimate = root * root;
        if (spectrum == sampled) record->estimates[kind == AUTOCORR] = estimate;
        if (peak.x > (kind == SPIKE ? silence * fft_len : 0) && estimate >= least_score)
            name(tally, (RawCandidate){kind, first_slot + pair, 0, spectrum, 0, 0, estimate});
    }
    total = team_peak((float2)(total, 0), shared, GROUP).x;
    if (ID == 0 && kind == SPIKE) record->total = total;
}
