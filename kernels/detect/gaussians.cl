// Names the bins that may hold a Gaussian. src/screen/cpu/gaussians.rs is the same screen.
//
// A work-item takes one bin of one pair, summed down to POINTS points, and two bounds rule out nearly
// all of those. The work-group then shares out the centres of the suspects that are left, and after
// them the fits of the centres that are left.
//
//   powers  [pair][spectrum][bin]    a point is the sum of `run` spectra:  | 0 1 2 | 3 4 5 | ...
//   series  pair · fft_len + bin     one to a work-item
//   fits    suspect · POINTS + centre
//
// The program is built for one reach, REACH.

#include "lib/common.cl"

typedef struct {
    float points[SUSPECTS_AT_ONCE][POINTS_PITCH];
    float weights[POINTS], root_weights[POINTS];
    Suspect suspects[GROUP];
    ushort fits[SUSPECTS_AT_ONCE * POINTS];
    float2 totals[GROUP];
    uint suspect_count, fit_count;
} Shared;

// How many points count for the mean around a centre.
INLINE int far_points(int centre) { return max(centre - 2 * REACH, 0) + max(POINTS - 1 - centre - 2 * REACH, 0); }

// Whether the null χ² about this mean can matter, with every variance taken as 1.
INLINE bool may_stand_out(GaussianLimits limits, Suspect suspect, float mean) {
    const float up = 1 + suspect.margin, misfit = suspect.scatter + (1 - mean) * (1 - mean);
    const float bound = limits.run * up * (up * up * misfit + suspect.margin * (1 + suspect.scatter));
    return bound >= limits.least_null * mean * mean;
}

// The weighted mean of the points around a centre.
INLINE float peak_at(const float *points, global const float *weights, const int centre) {
    float sum = points[centre], total_weight = 1;
    UNROLL for (int distance = 1; distance <= REACH; distance++) {
        const bool has_left = centre >= distance, has_right = centre + distance < POINTS;
        if (has_left) sum += points[max(centre - distance, 0)] * weights[distance];
        if (has_right) sum += points[min(centre + distance, POINTS - 1)] * weights[distance];
        if (has_left || has_right) total_weight += (has_left + has_right) * weights[distance];
    }
    return sum * (1 / total_weight);
}

// The sum of the points that do not count for a centre's mean, from that of the centre before.
INLINE float next_near(const float *points, float near, const int centre) {
    if (centre == 0) UNROLL for (int i = 0; i < min(2 * REACH, POINTS); i++) near += points[i];
    if (centre > 2 * REACH) near -= points[max(centre - 2 * REACH - 1, 0)];
    return centre + 2 * REACH < POINTS ? near + points[min(centre + 2 * REACH, POINTS - 1)] : near;
}

// Whether the peak at some centre is `least_peak` times the mean.
INLINE bool may_rise(GaussianLimits limits, const float *points, global const float *weights, float total,
                     float least_peak) {
    float near = 0, spare = -INFINITY;
    UNROLL for (int centre = 0; centre < POINTS; centre++) {
        near = next_near(points, near, centre);
        // A centre that has all the points of its peak may as well be tried.
        const int inset = min(centre, POINTS - 1 - centre);
        if (far_points(centre) > 0 && (inset >= REACH || inset >= limits.first_centre))
            spare = fmax(spare, peak_at(points, weights, centre)
                                    - least_peak * (1.0f / far_points(centre)) * (total - near));
    }
    return spare >= 0;
}

// The bound on the null χ² is convex in 1 / mean, so the centres with the least and the greatest mean speak for all.
INLINE bool is_suspect(GaussianLimits limits, const float *points, global const float *weights, Suspect *suspect) {
    float total = 0;
    UNROLL for (int i = 0; i < POINTS; i++) total += points[i];
    const float mean_power = total / (POINTS * limits.run), scale = POINTS / total;
    const float margin = MARGIN_AT(mean_power, limits.level);
    suspect->scale = scale;
    suspect->margin = margin;
    if (!may_rise(limits, points, weights, total, (1 + limits.least_rise) / (1 + margin))) return false;

    // These sums start at minus the total, or a compiler would keep all those of `may_rise` for them.
    float top = 0, scatter = 0, near = -total, least = INFINITY, greatest = 0;
    UNROLL for (int i = 0; i < POINTS; i++) {
        top = fmax(top, points[i]);
        scatter += (points[i] * scale - 1) * (points[i] * scale - 1);
        near = next_near(points, near, i);
        if (far_points(i) == 0) continue;
        least = fmin(least, -near * (1.0f / far_points(i)));
        greatest = fmax(greatest, -near * (1.0f / far_points(i)));
    }
    suspect->scatter = scatter / POINTS;
    return mean_power > SILENCE * limits.level && top * scale * (1 + margin) > limits.power
        && (may_stand_out(limits, *suspect, fmax(least * scale, 0.f))
            || may_stand_out(limits, *suspect, greatest * scale));
}

// The mean away from a centre in x, and the peak over that mean in y.
INLINE float2 mean_and_rise(local const float *points, local const float *weights, int centre) {
    float near = 0, sum = 0, total_weight = 0;
    UNROLL for (int offset = -2 * REACH; offset <= 2 * REACH; offset++) {
        if ((uint)(centre + offset) >= POINTS) continue;
        near += points[centre + offset];
        if (abs(offset) > REACH) continue;
        sum += points[centre + offset] * weights[abs(offset)];
        total_weight += weights[abs(offset)];
    }
    const float mean = fmax((POINTS - near) / far_points(centre), 1e-9f);
    return (float2)(mean, sum / (total_weight * mean) - 1);
}

// A row of `ScoreTable` in src/screen.
INLINE uint score_step(float chisqr) { return (uint)fmin(chisqr * SCORE_STEPS_PER_UNIT, SCORE_STEPS - 1.f); }

INLINE void fit(global Tally *tally, local const Shared *shared, GaussianLimits limits, global const float2 *scores,
                uint first_slot, uint fft_len, Suspect suspect, local const float *points, uint centre) {
    const float2 shape = mean_and_rise(points, shared->weights, centre);
    const float per_mean = 1 / shape.x, rise = shape.y, spread = 2 * sqrt(fmax(rise, 0.f)), margin = suspect.margin;
    float beam = 0, flat = 0, energy = 0;
    for (uint i = 0; i < POINTS; i++) {
        const uint distance = abs_diff(i, centre);
        const float point = points[i] * per_mean, excess = point - 1;
        const float misfit = excess - rise * shared->weights[distance];
        const float trust = 1 / (1 + spread * shared->root_weights[distance]);
        beam += misfit * misfit * trust;
        flat += excess * excess * trust;
        energy += point * point;
    }
    const float per_point = (float)limits.run / POINTS, slack = margin * sqrt(per_point * energy);
    const float low = fmax(sqrt(per_point * beam) / (1 + margin) - slack, 0.f);
    const float high = sqrt(per_point * flat) * (1 + margin) + slack;
    const bool may_report = high * high >= limits.null_to_report && (1 + rise) * (1 + margin) >= 1 + limits.height;
    const float score = scores[score_step(low * low)].x + scores[score_step(high * high)].y;
    const uint slot = first_slot + suspect.series / fft_len, bin = suspect.series % fft_len;
    if (low * low <= limits.chisqr && (may_report || score >= limits.floor))
        name(tally, (RawCandidate){GAUSSIAN, slot, bin, 0, 0, may_report, score});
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
                 global const float *restrict weights, global const float2 *restrict scores, GaussianLimits limits,
                 uint first_slot, uint pairs, uint fft_len, uint spectra, uint unsummed,
                 global Record *records) {
    local Shared shared;
    const uint series = enter(first_group, tally, GAUSSIANS) * GROUP + ID;
    const uint pair = series / fft_len, bin = series % fft_len;
    if (ID == 0) shared.suspect_count = 0;
    SYNC;

    global const float *own = powers + min(pair, pairs - 1) * spectra * fft_len + bin;
    float points[POINTS];
    UNROLL for (uint i = 0; i < POINTS; i++) points[i] = own[i * (size_t)(unsummed * fft_len)];
    for (uint j = 1; j < unsummed; j++) {
        // Adding from the far end keeps a compiler from waiting for each load in turn.
        float more[POINTS];
        own += fft_len;
        UNROLL for (uint i = 0; i < POINTS; i++) more[i] = own[i * (size_t)(unsummed * fft_len)];
        UNROLL for (uint i = POINTS; i-- > 0;) points[i] += more[i];
    }
    Suspect suspect = {series};
    if (is_suspect(limits, points, weights, &suspect) && pair < pairs && bin > 0)
        shared.suspects[atomic_inc(&shared.suspect_count)] = suspect;
    for (uint i = ID; i < POINTS; i += GROUP) {
        shared.weights[i] = weights[i];
        shared.root_weights[i] = sqrt(weights[i]);
    }
    // Its barriers serve the lines above too.
    const uint team = min(fft_len, (uint)GROUP);
    const float total = team_peak((float2)(1 / suspect.scale, 0), shared.totals, team).x;
    if (ID % team == 0 && pair < pairs)
        add_share(&records[first_slot + pair].in_series, total / limits.level / (limits.run * fft_len));

    for (uint first = 0; first < shared.suspect_count; first += SUSPECTS_AT_ONCE) {
        const uint places = min(shared.suspect_count - first, (uint)SUSPECTS_AT_ONCE) * POINTS;
        for (uint place = ID; place < places; place += GROUP) {
            const Suspect suspect = shared.suspects[first + place / POINTS];
            const uint row = suspect.series / fft_len * spectra + place % POINTS * unsummed;
            float sum = 0;
            for (uint j = 0; j < unsummed; j++) sum += powers[(row + j) * fft_len + suspect.series % fft_len];
            shared.points[place / POINTS][place % POINTS] = sum * suspect.scale;
        }
        if (ID == 0) shared.fit_count = 0;
        SYNC;
        for (uint place = ID; place < places; place += GROUP) {
            const Suspect suspect = shared.suspects[first + place / POINTS];
            const uint centre = place % POINTS;
            if (min(centre, POINTS - 1 - centre) < limits.first_centre || far_points(centre) == 0) continue;
            const float2 shape = mean_and_rise(shared.points[place / POINTS], shared.weights, centre);
            if (may_stand_out(limits, suspect, shape.x)
                && (1 + shape.y) * (1 + suspect.margin) >= 1 + limits.least_rise)
                shared.fits[atomic_inc(&shared.fit_count)] = place;
        }
        SYNC;
        for (uint at = ID; at < shared.fit_count; at += GROUP) {
            const uint which = shared.fits[at] / POINTS, centre = shared.fits[at] % POINTS;
            const Suspect suspect = shared.suspects[first + which];
            fit(tally, &shared, limits, scores, first_slot, fft_len, suspect, shared.points[which], centre);
        }
        SYNC;
    }
}
