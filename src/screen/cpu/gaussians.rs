//! Names the bins that may hold a Gaussian. Ever tighter bounds on the null χ² rule out nearly
//! every centre before it is fitted.

use super::lanes::{Floats, LANES, any, each, larger};
use super::powers::Powers;
use super::task::Task;
use crate::science::Kind;
use crate::screen::candidate::RawCandidate;
use crate::screen::gaussian_limits::{GaussianLimits, ScoreTable};
use crate::screen::margin::{SILENCE, margin};

#[inline(always)]
pub fn screen(task: &Task, powers: Powers, scores: &ScoreTable) {
    let limits = GaussianLimits::new(task.job, task.pair, scores);
    let (beam, fft_len) = (&task.job.search.spec.beam, task.job.search.spec.plan.length(task.pair).fft_len);
    let weights: Vec<(f32, f32)> = beam.weights.iter().map(|&weight| (weight as f32, weight.sqrt() as f32)).collect();
    let (count, run) = (weights.len(), limits.run as usize);

    let mut points: Vec<Floats> = vec![[0.0; LANES]; count];
    let mut sums_before: Vec<Floats> = vec![[0.0; LANES]; count + 1];

    for strip in 0..fft_len.div_ceil(LANES) {
        let mut total = [0.0; LANES];
        for (i, point) in points.iter_mut().enumerate() {
            let mut sum = [0.0; LANES];
            for spectrum in i * run..(i + 1) * run {
                powers.fetch_next(spectrum, strip);
                let row = powers.row(spectrum, strip);
                sum = each(|lane| sum[lane] + row[lane]);
            }
            *point = sum;
            total = each(|lane| total[lane] + sum[lane]);
        }
        let scale = each(|lane| count as f32 / total[lane]);
        let (mut top, mut scatter, mut running) = ([0.0; LANES], [0.0; LANES], [0.0; LANES]);
        for (point, sum_before) in points.iter_mut().zip(&mut sums_before[1..]) {
            let scaled = each(|lane| point[lane] * scale[lane]);
            top = each(|lane| larger(scaled[lane], top[lane]));
            scatter = each(|lane| scatter[lane] + (scaled[lane] - 1.0) * (scaled[lane] - 1.0));
            running = each(|lane| running[lane] + scaled[lane]);
            (*point, *sum_before) = (scaled, running);
        }
        let mean_power = each(|lane| total[lane] / (count * run) as f32);
        let margins = each(|lane| margin(mean_power[lane], limits.level));
        let up = each(|lane| 1.0 + margins[lane]);
        let is_live = |lane: usize| (mean_power[lane] > SILENCE * limits.level) & (top[lane] * up[lane] > limits.power);
        if !any(is_live) {
            continue;
        }

        // With every variance taken as 1, null χ² · mean² is at most base + growth · (1 − mean)².
        let growth = each(|lane| run as f32 * up[lane] * up[lane] * up[lane]);
        let base = each(|lane| {
            let variance = scatter[lane] / count as f32;
            let base = growth[lane] * variance + margins[lane] * up[lane] * run as f32 * (1.0 + variance);
            if is_live(lane) { base } else { f32::NEG_INFINITY }
        });
        for centre in beam.centres.clone() {
            let near = beam.around(centre, 2 * beam.reach);
            let per_far_point = 1.0 / (count - near.len()) as f32;
            let (before, through) = (&sums_before[near.start], &sums_before[near.end]);
            let mean = each(|lane| larger((running[lane] - through[lane] + before[lane]) * per_far_point, 1e-9));
            let mut spare = each(|lane| {
                base[lane] + growth[lane] * (1.0 - mean[lane]) * (1.0 - mean[lane])
                    - limits.least_null * mean[lane] * mean[lane]
            });
            if !any(|lane| spare[lane] >= 0.0) || near.len() == count {
                continue;
            }

            let (mut sum, mut total_weight) = ([0.0; LANES], 0.0);
            for i in beam.around(centre, beam.reach) {
                let (point, weight) = (&points[i], weights[i.abs_diff(centre)].0);
                sum = each(|lane| sum[lane] + point[lane] * weight);
                total_weight += weight;
            }
            let rise = each(|lane| sum[lane] / (total_weight * mean[lane]) - 1.0);
            let is_tall = each(|lane| (1.0 + rise[lane]) * up[lane] >= 1.0 + limits.height / 3.0);
            if !any(|lane| is_tall[lane] & (spare[lane] >= 0.0)) {
                continue;
            }

            // Near the centre, the true variances lower the bound most.
            let spread = each(|lane| 2.0 * larger(rise[lane], 0.0).sqrt());
            for i in beam.around(centre, beam.reach) {
                let (point, root_weight) = (&points[i], weights[i.abs_diff(centre)].1);
                spare = each(|lane| {
                    let (excess, extra) = (point[lane] - mean[lane], spread[lane] * root_weight);
                    spare[lane] - run as f32 / count as f32 * excess * excess * extra / (1.0 + extra)
                });
            }
            for lane in (0..LANES).filter(|&lane| is_tall[lane] && spare[lane] >= 0.0 && strip + lane > 0) {
                let series = points.iter().map(|point| point[lane] / mean[lane]);
                let beside = (0..count).map(|i| weights[i.abs_diff(centre)]);
                if let Some(candidate) = fit(series.zip(beside), rise[lane], margins[lane], limits, scores) {
                    task.name(RawCandidate { bin: powers.bin(strip, lane) as u32, ..candidate });
                }
            }
        }
    }
}

/// Each point is over the mean away from the centre, and comes with its weight and that weight's root.
fn fit(
    points: impl ExactSizeIterator<Item = (f32, (f32, f32))>,
    rise: f32,
    margin: f32,
    limits: GaussianLimits,
    scores: &ScoreTable,
) -> Option<RawCandidate> {
    let (per_point, spread) = (limits.run as f32 / points.len() as f32, 2.0 * rise.max(0.0).sqrt());
    let (mut beam, mut flat, mut energy) = (0.0, 0.0, 0.0);
    for (point, (weight, root_weight)) in points {
        let (excess, trust) = (point - 1.0, 1.0 / (1.0 + spread * root_weight));
        beam += (excess - rise * weight).powi(2) * trust;
        flat += excess * excess * trust;
        energy += point * point;
    }
    let slack = margin * (per_point * energy).sqrt();
    let chisqr = ((per_point * beam).sqrt() / (1.0 + margin) - slack).max(0.0).powi(2);
    let null = ((per_point * flat).sqrt() * (1.0 + margin) + slack).powi(2);
    let may_report = null >= limits.null_to_report && (1.0 + rise) * (1.0 + margin) >= 1.0 + limits.height;
    let score = scores.bound(chisqr, null);
    (chisqr <= limits.chisqr && (may_report || score >= limits.floor))
        .then(|| RawCandidate { may_report: may_report.into(), ..RawCandidate::new(Kind::Gaussian, 0, 0, score) })
}
