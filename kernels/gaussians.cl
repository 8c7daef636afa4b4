// Names the bins that may hold a Gaussian. A work-item takes one bin of one pair, summed down to
// POINTS points. Cheap bounds rule out nearly every centre; the work-group then shares out the
// fits of the rest. src/screen/cpu/gaussians.rs is the same screen.

// As `GaussianGates` in src/screen.
typedef struct {
    uint reach, first_centre, run;
    float power, height, chisqr, null_to_report, least_null, bar, level;
} Gates;

#define QUEUE (2 * GROUP)

typedef struct {
    // Padded, so that one bin's points lie in different banks.
    float points[POINTS][GROUP + 1];
    float weights[POINTS], root_weights[POINTS];
    float margins[GROUP];
    float2 queued_fits[QUEUE];
    uint queued_places[QUEUE], queued;
} Shared;

// A row of `ScoreTable` in src/screen.
INLINE uint score_step(float chisqr) { return (uint)min(chisqr * SCORE_STEPS_PER_UNIT, SCORE_STEPS - 1.f); }

// `column` is the work-item whose bin this is, and `rise` the peak over the mean.
INLINE void fit(global Tally *tally, local const Shared *shared, Gates gates, global const float2 *scores,
                uint first_slot, uint fft_len, uint first_series, uint column, uint centre, float mean, float rise) {
    const float per_mean = 1 / mean, spread = 2 * sqrt(max(rise, 0.f)), margin = shared->margins[column];
    float beam = 0, flat = 0, energy = 0;
    for (uint i = 0; i < POINTS; i++) {
        const uint distance = abs_diff(i, centre);
        const float point = shared->points[i][column] * per_mean, excess = point - 1;
        const float misfit = excess - rise * shared->weights[distance];
        const float trust = 1 / (1 + spread * shared->root_weights[distance]);
        beam += misfit * misfit * trust;
        flat += excess * excess * trust;
        energy += point * point;
    }
    const float per_point = (float)gates.run / POINTS, slack = margin * sqrt(per_point * energy);
    const float low = max(sqrt(per_point * beam) / (1 + margin) - slack, 0.f);
    const float high = sqrt(per_point * flat) * (1 + margin) + slack;
    const bool may_report = high * high >= gates.null_to_report && (1 + rise) * (1 + margin) >= 1 + gates.height;
    const float score = scores[score_step(low * low)].x + scores[score_step(high * high)].y;
    if (low * low <= gates.chisqr && (may_report || score >= gates.bar)) {
        const uint series = first_series + column;
        name(tally, (Sighting){GAUSSIAN, first_slot + series / fft_len, series % fft_len, 0, 0, may_report, score});
    }
}

// With few bins and long runs, there is more to share out if the runs are summed first, a
// work-item each: sums[pair][point][bin].
KERNEL runs(uint first_group, global Tally *tally, global const float *restrict powers, uint pairs, uint fft_len,
            uint spectra, uint run, global float *restrict sums) {
    const uint item = enter(first_group, tally, RUNS) * GROUP + ID;
    const uint bin = item % fft_len, point = item / fft_len % POINTS, pair = item / fft_len / POINTS;
    if (pair >= pairs) return;
    global const float *series = powers + (pair * spectra + point * run) * fft_len + bin;
    float sum = 0;
    _Pragma("unroll 16") for (uint i = 0; i < run; i++) sum += series[i * fft_len];
    sums[item] = sum;
}

// `powers` has `spectra` rows for each pair, of which `unsummed` make a point.
KERNEL gaussians(uint first_group, global Tally *tally, global const float *restrict powers,
                 global const float *restrict weights, global const float2 *restrict scores, Gates gates,
                 uint first_slot, uint pairs, uint fft_len, uint spectra, uint unsummed) {
    local Shared shared;
    const uint first_series = enter(first_group, tally, GAUSSIANS) * GROUP;
    const uint pair = (first_series + ID) / fft_len, bin = (first_series + ID) % fft_len;
    for (uint i = ID; i < POINTS; i += GROUP) {
        shared.weights[i] = weights[i];
        shared.root_weights[i] = sqrt(weights[i]);
    }
    if (ID == 0) shared.queued = 0;

    global const float *series = powers + min(pair, pairs - 1) * spectra * fft_len + bin;
    float points[POINTS], total = 0, top = 0, scatter = 0;
    UNROLL for (uint i = 0; i < POINTS; i++) points[i] = series[i * unsummed * fft_len];
    for (uint j = 1; j < unsummed; j++) {
        UNROLL for (uint i = 0; i < POINTS; i++) points[i] += series[(i * unsummed + j) * fft_len];
    }
    UNROLL for (uint i = 0; i < POINTS; i++) total += points[i];
    const float mean_power = total / (POINTS * gates.run), scale = POINTS / total;
    UNROLL for (uint i = 0; i < POINTS; i++) {
        const float point = points[i] * scale;
        shared.points[i][ID] = point;
        top = max(top, point);
        scatter += (point - 1) * (point - 1);
    }
    const float margin = MARGIN_AT(mean_power, gates.level), up = 1 + margin;
    shared.margins[ID] = margin;
    SYNC;

    if (pair < pairs && bin > 0 && mean_power > SILENCE * gates.level && top * up > gates.power) {
        // With every variance taken as 1, null χ² · mean² is at most base + growth · (1 − mean)².
        const float growth = gates.run * up * up * up;
        const float base = growth * scatter / POINTS + margin * up * gates.run * (1 + scatter / POINTS);
        const int near = 2 * gates.reach, first = gates.first_centre;
        float near_sum = 0;
        for (int i = max(first - near, 0); i < min(first + near, POINTS); i++) near_sum += shared.points[i][ID];
        for (int centre = first; centre < POINTS - first; centre++) {
            if (centre + near < POINTS) near_sum += shared.points[centre + near][ID];
            const int far_points = max(centre - near, 0) + max(POINTS - 1 - centre - near, 0);
            const float mean = max((POINTS - near_sum) / far_points, 1e-9f);
            if (centre >= near) near_sum -= shared.points[centre - near][ID];
            if (far_points == 0 || base + growth * (1 - mean) * (1 - mean) < gates.least_null * mean * mean) continue;

            float sum = 0, total_weight = 0;
            for (int i = max(centre - near / 2, 0); i <= min(centre + near / 2, POINTS - 1); i++) {
                const float weight = shared.weights[abs_diff(i, centre)];
                sum += shared.points[i][ID] * weight;
                total_weight += weight;
            }
            const float rise = sum / (total_weight * mean) - 1;
            if ((1 + rise) * up < 1 + gates.height / 3) continue;
            const uint at = atomic_inc(&shared.queued);
            if (at < QUEUE) {
                shared.queued_places[at] = centre * GROUP + ID;
                shared.queued_fits[at] = (float2)(mean, rise);
            } else {
                fit(tally, &shared, gates, scores, first_slot, fft_len, first_series, ID, centre, mean, rise);
            }
        }
    }
    SYNC;
    for (uint at = ID; at < min(shared.queued, (uint)QUEUE); at += GROUP) {
        const uint place = shared.queued_places[at];
        const float2 queued = shared.queued_fits[at];
        fit(tally, &shared, gates, scores, first_slot, fft_len, first_series, place % GROUP, place / GROUP, queued.x, queued.y);
    }
}
