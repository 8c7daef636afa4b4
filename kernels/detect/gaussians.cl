// Lists as candidates the bins whose power over time may have the Gaussian shape of a source that drifts through the
// telescope's beam. docs/screens.md derives the bounds, and src/screen/cpu/gaussians.rs is the same screen on the CPU.
//
// A *series* is one bin's powers, summed down to POINTS points, at most 128. A fit at some *centre* compares the misfit
// of the beam's shape, χ², with that of a constant, the null χ². The points within REACH of the centre give the *peak*,
// and those beyond 2 · REACH give the mean. The *rise* is peak / mean − 1.
//
// A work-item takes one series, and bounds its rise and its null χ². That rules out nearly all, and the rest are
// *shortlisted*. The work-group then shares out the centres of those, and then the fits of the centres that remain.
//
//   powers   [pair][spectrum][bin]  a point is the sum of `limits.run` spectra:  | 0 1 2 | 3 4 5 | ...
//   weights  [distance]             the beam's shape, for distances from 0 to POINTS − 1
//   series   pair · fft_len + bin   one for each work-item

#include "lib/common.cl"

// How many powers a work-item loads before it adds them to its points.
#define ADDENDS 32

// Whether an addend has a point. The first test lets Intel's compiler drop the second before it assigns registers.
INLINE bool is_point(const uint index) { return POINTS % ADDENDS == 0 || index < POINTS; }

// A work-group's local memory. It works on SHORTLISTED_AT_ONCE series of its shortlist at a time.
typedef struct {
    // The points of those series, scaled to a mean of 1.
    float points[SHORTLISTED_AT_ONCE][POINTS_PITCH];
    float weights[POINTS];
    float root_weights[POINTS];
    ShortlistedSeries shortlist[GROUP];
    // The centres to fit, each as its row of `points` · POINTS + centre.
    ushort fits[SHORTLISTED_AT_ONCE * POINTS];
    float2 totals[GROUP];
    uint shortlist_len;
    uint fit_count;
} GroupMemory;

// The number of points that are far enough from a centre to count for its mean.
INLINE int far_points(int centre) { return max(centre - 2 * REACH, 0) + max(POINTS - 1 - centre - 2 * REACH, 0); }

// Whether the null χ² about this mean can be high enough to matter. Taking every variance as 1 can only raise it.
INLINE bool may_reach_null(GaussianLimits limits, ShortlistedSeries series, float mean) {
    const float margin_factor = 1 + series.margin;
    const float misfit = series.variance + (1 - mean) * (1 - mean);
    const float bound =
        limits.run * margin_factor * (margin_factor * margin_factor * misfit + series.margin * (1 + series.variance));
    return bound >= limits.least_null * mean * mean;
}

// The weighted mean of the points around a centre.
INLINE float peak_at(const float *points, global const float *weights, const int centre) {
    float sum = points[centre];
    float total_weight = 1;
    UNROLL for (int distance = 1; distance <= REACH; distance++) {
        const bool has_left = centre >= distance;
        const bool has_right = centre + distance < POINTS;
        if (has_left) sum += points[max(centre - distance, 0)] * weights[distance];
        if (has_right) sum += points[min(centre + distance, POINTS - 1)] * weights[distance];
        if (has_left || has_right) total_weight += (has_left + has_right) * weights[distance];
    }
    return sum * (1 / total_weight);
}

// Moves a running sum on by one centre. It is the sum of the points that are too near to count for the centre's mean.
INLINE float next_near_sum(const float *points, float near_sum, const int centre) {
    if (centre == 0) UNROLL for (int i = 0; i < min(2 * REACH, POINTS); i++) near_sum += points[i];
    if (centre > 2 * REACH) near_sum -= points[max(centre - 2 * REACH - 1, 0)];
    return centre + 2 * REACH < POINTS ? near_sum + points[min(centre + 2 * REACH, POINTS - 1)] : near_sum;
}

// Whether the peak at some centre is at least `least_ratio` times that centre's mean.
INLINE bool may_rise(GaussianLimits limits, const float *points, global const float *weights, float total,
                     float least_ratio) {
    float near_sum = 0;
    float greatest_surplus = -INFINITY;
    UNROLL for (int centre = 0; centre < POINTS; centre++) {
        near_sum = next_near_sum(points, near_sum, centre);
        // A centre that has all the points of its peak is tried in any case, which spares a test at run time.
        const int from_edge = min(centre, POINTS - 1 - centre);
        if (far_points(centre) > 0 && (from_edge >= REACH || from_edge >= limits.first_centre))
            greatest_surplus = fmax(greatest_surplus, peak_at(points, weights, centre)
                                        - least_ratio * (1.0f / far_points(centre)) * (total - near_sum));
    }
    return greatest_surplus >= 0;
}

// Whether a series passes both bounds. It always sets the series' scale and margin, and its variance if it passes.
//
// The bound on the null χ² is convex in 1 / mean, so only the centres with the least and the greatest mean are tried.
INLINE bool passes_bounds(GaussianLimits limits, const float *points, global const float *weights,
                          ShortlistedSeries *series) {
    float total = 0;
    UNROLL for (int i = 0; i < POINTS; i++) total += points[i];
    const float mean_power = total / (POINTS * limits.run);
    const float scale = POINTS / total;
    const float margin = MARGIN_AT(mean_power, limits.level);
    series->scale = scale;
    series->margin = margin;
    if (!may_rise(limits, points, weights, total, (1 + limits.least_rise) / (1 + margin))) return false;

    float greatest_point = 0;
    float squares = 0;
    // This running sum starts at minus the total, or a compiler would keep all those of may_rise() in registers for it.
    float minus_far_sum = -total;
    float least_mean = INFINITY;
    float greatest_mean = 0;
    UNROLL for (int i = 0; i < POINTS; i++) {
        greatest_point = fmax(greatest_point, points[i]);
        squares += (points[i] * scale - 1) * (points[i] * scale - 1);
        minus_far_sum = next_near_sum(points, minus_far_sum, i);
        if (far_points(i) == 0) continue;
        least_mean = fmin(least_mean, -minus_far_sum * (1.0f / far_points(i)));
        greatest_mean = fmax(greatest_mean, -minus_far_sum * (1.0f / far_points(i)));
    }
    series->variance = squares / POINTS;
    return mean_power > SILENCE * limits.level && greatest_point * scale * (1 + margin) > limits.power
        && (may_reach_null(limits, *series, fmax(least_mean * scale, 0.f))
            || may_reach_null(limits, *series, greatest_mean * scale));
}

// Returns a centre's mean in x, and its rise in y. The points must have been scaled to a mean of 1.
INLINE float2 mean_and_rise(local const float *points, local const float *weights, int centre) {
    float near_sum = 0;
    float weighted_sum = 0;
    float total_weight = 0;
    UNROLL for (int offset = -2 * REACH; offset <= 2 * REACH; offset++) {
        if ((uint)(centre + offset) >= POINTS) continue;
        near_sum += points[centre + offset];
        if (abs(offset) > REACH) continue;
        weighted_sum += points[centre + offset] * weights[abs(offset)];
        total_weight += weights[abs(offset)];
    }
    const float mean = fmax((POINTS - near_sum) / far_points(centre), 1e-9f);
    return (float2)(mean, weighted_sum / (total_weight * mean) - 1);
}

// The row for some χ² in the table of score bounds, which src/screen/gaussian_limits.rs makes.
INLINE uint score_row(float chisqr) { return (uint)fmin(chisqr * SCORE_STEPS_PER_UNIT, SCORE_STEPS - 1.f); }

// Fits the beam's shape at one centre, and lists the series as a candidate if the fit may be reported or reach the
// score floor. A row of `scores` bounds the two terms of the score: that of χ² in x, and that of the null χ² in y.
INLINE void fit_centre(global Tally *tally, local const GroupMemory *shared, GaussianLimits limits,
                       global const float2 *scores, uint first_slot, uint fft_len, ShortlistedSeries series,
                       local const float *points, uint centre) {
    const float2 shape = mean_and_rise(points, shared->weights, centre);
    const float per_mean = 1 / shape.x;
    const float rise = shape.y;
    const float extra_variance = 2 * sqrt(fmax(rise, 0.f));
    const float margin = series.margin;
    float beam_squares = 0;
    float null_squares = 0;
    float point_squares = 0;
    for (uint i = 0; i < POINTS; i++) {
        const uint distance = abs_diff(i, centre);
        const float point = points[i] * per_mean;
        const float excess = point - 1;
        const float misfit = excess - rise * shared->weights[distance];
        const float per_variance = 1 / (1 + extra_variance * shared->root_weights[distance]);
        beam_squares += misfit * misfit * per_variance;
        null_squares += excess * excess * per_variance;
        point_squares += point * point;
    }

    // The root of a χ² is a distance, so the points' errors move it by no more than their own length, `slack`. These
    // are the least that the root of χ² can be, and the most that the root of the null χ² can be.
    const float per_point = (float)limits.run / POINTS;
    const float slack = margin * sqrt(per_point * point_squares);
    const float root_chisqr = fmax(sqrt(per_point * beam_squares) / (1 + margin) - slack, 0.f);
    const float root_null = sqrt(per_point * null_squares) * (1 + margin) + slack;

    const bool may_report =
        root_null * root_null >= limits.null_to_report && (1 + rise) * (1 + margin) >= 1 + limits.height;
    const float score = scores[score_row(root_chisqr * root_chisqr)].x + scores[score_row(root_null * root_null)].y;
    const uint slot = first_slot + series.number / fft_len;
    const uint bin = series.number % fft_len;
    if (root_chisqr * root_chisqr <= limits.chisqr && (may_report || score >= limits.floor))
        add_candidate(tally, (RawCandidate){GAUSSIAN, slot, bin, 0, 0, may_report, score});
}

// Sums each run of `run_len` spectra into a point, with one work-item for each: sums[pair][point][bin]. With few bins
// and long runs, that keeps more of the device busy than to leave the sums to `gaussians`.
KERNEL runs(uint first_group, global Tally *tally, global const float *restrict powers, uint pairs, uint fft_len,
            uint spectra, uint run_len, global float *restrict sums) {
    const uint item = begin_group(first_group, tally, RUNS) * GROUP + ID;
    const uint bin = item % fft_len;
    const uint point = item / fft_len % POINTS;
    const uint pair = item / fft_len / POINTS;
    if (pair >= pairs) return;
    global const float *in = powers + (pair * spectra + point * run_len) * fft_len + bin;
    float sum = 0;
    _Pragma("unroll 16") for (uint i = 0; i < run_len; i++) sum += in[i * fft_len];
    sums[item] = sum;
}

// `powers` is [pair][row][bin]. Its rows are either the spectra, or the points that `runs` has summed already.
KERNEL gaussians(uint first_group, global Tally *tally, global const float *restrict powers,
                 global const float *restrict weights, global const float2 *restrict scores, GaussianLimits limits,
                 uint first_slot, uint pairs, uint fft_len, uint rows_per_pair, uint rows_per_point,
                 global PairRecord *records) {
    local GroupMemory shared;
    const uint number = begin_group(first_group, tally, GAUSSIANS) * GROUP + ID;
    const uint pair = number / fft_len;
    const uint bin = number % fft_len;
    if (ID == 0) shared.shortlist_len = 0;
    SYNC;

    // Step 1: sum the work-item's series down to its points, and shortlist it if it passes the bounds.
    global const float *in = powers + min(pair, pairs - 1) * rows_per_pair * fft_len + bin;
    float points[POINTS];
    UNROLL for (uint i = 0; i < POINTS; i++) points[i] = in[i * (size_t)(rows_per_point * fft_len)];
    for (uint j = 1; j < rows_per_point; j++) {
        in += fft_len;
        // Adding from the far end keeps a compiler from waiting for each load in turn. More addends would spill.
        UNROLL for (uint first = 0; first < POINTS; first += ADDENDS) {
            float addends[ADDENDS];
            UNROLL for (uint i = 0; i < ADDENDS; i++)
                if (is_point(first + i)) addends[i] = in[(first + i) * (size_t)(rows_per_point * fft_len)];
            UNROLL for (uint i = ADDENDS; i-- > 0;)
                if (is_point(first + i)) points[first + i] += addends[i];
        }
    }
    ShortlistedSeries series = {number};
    if (passes_bounds(limits, points, weights, &series) && pair < pairs && bin > 0)
        shared.shortlist[atomic_inc(&shared.shortlist_len)] = series;
    for (uint i = ID; i < POINTS; i += GROUP) {
        shared.weights[i] = weights[i];
        shared.root_weights[i] = sqrt(weights[i]);
    }

    // Step 2: record the power that was read, which the host checks by Parseval's theorem. The barriers in
    // reduce_peaks() also make the shortlist and the weights visible to the whole work-group.
    const uint team_size = min(fft_len, (uint)GROUP);
    const float total = reduce_peaks((float2)(1 / series.scale, 0), shared.totals, team_size).x;
    if (ID % team_size == 0 && pair < pairs)
        add_share(&records[first_slot + pair].in_series, total / limits.level / (limits.run * fft_len));

    for (uint first = 0; first < shared.shortlist_len; first += SHORTLISTED_AT_ONCE) {
        // Step 3: load some shortlisted series into local memory. A task is one point of one of them.
        const uint tasks = min(shared.shortlist_len - first, (uint)SHORTLISTED_AT_ONCE) * POINTS;
        for (uint task = ID; task < tasks; task += GROUP) {
            const ShortlistedSeries listed = shared.shortlist[first + task / POINTS];
            const uint row = listed.number / fft_len * rows_per_pair + task % POINTS * rows_per_point;
            float sum = 0;
            for (uint j = 0; j < rows_per_point; j++) sum += powers[(row + j) * fft_len + listed.number % fft_len];
            shared.points[task / POINTS][task % POINTS] = sum * listed.scale;
        }
        if (ID == 0) shared.fit_count = 0;
        SYNC;

        // Step 4: apply both bounds at each centre.
        for (uint task = ID; task < tasks; task += GROUP) {
            const ShortlistedSeries listed = shared.shortlist[first + task / POINTS];
            const uint centre = task % POINTS;
            if (min(centre, POINTS - 1 - centre) < limits.first_centre || far_points(centre) == 0) continue;
            const float2 shape = mean_and_rise(shared.points[task / POINTS], shared.weights, centre);
            if (may_reach_null(limits, listed, shape.x) && (1 + shape.y) * (1 + listed.margin) >= 1 + limits.least_rise)
                shared.fits[atomic_inc(&shared.fit_count)] = task;
        }
        SYNC;

        // Step 5: fit the centres that remain.
        for (uint fit = ID; fit < shared.fit_count; fit += GROUP) {
            const uint row = shared.fits[fit] / POINTS;
            const uint centre = shared.fits[fit] % POINTS;
            const ShortlistedSeries listed = shared.shortlist[first + row];
            fit_centre(tally, &shared, limits, scores, first_slot, fft_len, listed, shared.points[row], centre);
        }
        SYNC;
    }
}
