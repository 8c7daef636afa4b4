//! Names the bins that may hold a Gaussian, which is power that rises and falls as a source crosses the beam.
//!
//! Each bin's series is summed down to a few *points*, and the beam's shape is tried at each *centre* among them.
//! Bounds on its rise over the mean, and on the misfit of a constant (the null χ²), rule out nearly every centre before
//! it is fitted. `docs/screens.md` has the argument, under "Gaussians".

use std::ops::Range;

use super::lanes::{Floats, LANES, any_lane, larger, per_lane};
use super::powers::PairPowers;
use super::task::PairTask;
use crate::science::Kind;
use crate::science::beam::Beam;
use crate::screen::candidate::RawCandidate;
use crate::screen::gaussian_limits::{GaussianLimits, ScoreTable};
use crate::screen::margin::{SILENCE, margin};

/// The beam's gain at some distance from its centre.
#[derive(Clone, Copy)]
struct BeamWeight {
    gain: f32,
    root_gain: f32,
}

/// A point at which the beam is fitted, with what is the same for every series.
struct FitCentre {
    point: usize,
    /// The points over which the peak is measured.
    within: Range<usize>,
    /// The points that do not count for the mean. All others are *far*.
    near: Range<usize>,
    /// One over the sum of the weights within the peak.
    per_weight: f32,
    /// One over the number of far points.
    per_far_point: f32,
    /// What the points of its peak must add up to, for each unit in the sum of the far ones.
    least_share: f32,
}

impl FitCentre {
    /// Returns `None` if no point is far, so that there is no mean.
    fn new(beam: &Beam, point: usize, least_rise: f32) -> Option<Self> {
        let within = beam.around(point, beam.reach);
        let near = beam.around(point, 2 * beam.reach);
        let weight = within.clone().map(|i| beam.weights[i.abs_diff(point)]).sum::<f64>() as f32;
        let far_points = Some(beam.weights.len() - near.len()).filter(|&count| count > 0)? as f32;
        let least_share = (1.0 + least_rise) * weight / far_points;
        Some(Self { point, within, near, per_weight: 1.0 / weight, per_far_point: 1.0 / far_points, least_share })
    }
}

/// Sixteen bins' series, summed down to points. A power of 1 is the pair's mean.
struct SummedSeries {
    points: Vec<Floats>,
    /// Entry i is the sum of the points before point i.
    sums_before: Vec<Floats>,
    /// The sum of the squares of the points.
    squares: Floats,
    /// The greatest point.
    top: Floats,
}

impl SummedSeries {
    /// Sums one strip of a pair's powers down to points.
    #[inline(always)]
    fn read(&mut self, powers: PairPowers, strip: usize, limits: GaussianLimits) {
        // Most pairs have very short runs, whose loop is unrolled once the compiler knows its length.
        let gain = 1.0 / limits.level;
        match limits.run {
            1 => self.sum_runs(powers, strip, 1, gain),
            2 => self.sum_runs(powers, strip, 2, gain),
            run => self.sum_runs(powers, strip, run as usize, gain),
        }
    }

    #[inline(always)]
    fn sum_runs(&mut self, powers: PairPowers, strip: usize, run: usize, gain: f32) {
        let [mut total, mut squares, mut top] = [[0.0; LANES]; 3];
        for (i, (point, sum_before)) in self.points.iter_mut().zip(&mut self.sums_before[1..]).enumerate() {
            let mut sum = [0.0; LANES];
            for spectrum in (0..run).map(|nth| i * run + nth) {
                powers.prefetch_ahead(spectrum, strip);
                let row = powers.row(spectrum, strip);
                sum = per_lane(|lane| sum[lane] + row[lane]);
            }
            sum = per_lane(|lane| sum[lane] * gain);
            total = per_lane(|lane| total[lane] + sum[lane]);
            squares = per_lane(|lane| squares[lane] + sum[lane] * sum[lane]);
            top = per_lane(|lane| larger(sum[lane], top[lane]));
            *point = sum;
            *sum_before = total;
        }
        self.squares = squares;
        self.top = top;
    }

    #[inline(always)]
    fn sum(&self, points: &Range<usize>) -> Floats {
        let before = &self.sums_before[points.start];
        let through = &self.sums_before[points.end];
        per_lane(|lane| through[lane] - before[lane])
    }
}

/// The Gaussian screen for the pairs of one FFT length.
pub struct GaussianScreen {
    limits: GaussianLimits,
    weights: Vec<BeamWeight>,
    centres: Vec<FitCentre>,
    /// The strip in hand.
    series: SummedSeries,
}

impl GaussianScreen {
    pub fn new(task: &PairTask) -> Self {
        let limits = GaussianLimits::new(task.request, task.pair, task.scores);
        let beam = &task.request.search.spec.beam;
        let weight = |&gain: &f64| BeamWeight { gain: gain as f32, root_gain: gain.sqrt() as f32 };
        let count = beam.weights.len();
        let zero = [0.0; LANES];
        Self {
            limits,
            weights: beam.weights.iter().map(weight).collect(),
            centres: beam.centres.clone().filter_map(|point| FitCentre::new(beam, point, limits.least_rise)).collect(),
            series: SummedSeries {
                points: vec![zero; count],
                sums_before: vec![zero; count + 1],
                squares: zero,
                top: zero,
            },
        }
    }

    /// Screens every bin in some of a pair's strips. Each centre goes through three tests, the cheapest first.
    #[inline(always)]
    pub fn screen(&mut self, task: &PairTask, powers: PairPowers) {
        let &mut Self { limits, ref weights, ref centres, ref mut series } = self;
        let count = weights.len();
        let run = limits.run as f32;
        let error_level = run * powers.error_level / limits.level;

        for strip in powers.strips() {
            series.read(powers, strip, limits);
            let total = series.sums_before[count];
            let series_mean = per_lane(|lane| total[lane] / count as f32);
            let margins = per_lane(|lane| margin(series_mean[lane], error_level));
            let is_searched = |lane: usize, margin_factor: f32| {
                (series_mean[lane] > SILENCE * run)
                    & (series.top[lane] * margin_factor > limits.power * series_mean[lane])
            };
            // In a bin that is not searched the factor is NaN, which fails every comparison below.
            let margin_factor =
                per_lane(|lane| if is_searched(lane, 1.0 + margins[lane]) { 1.0 + margins[lane] } else { f32::NAN });
            for centre in centres {
                // First, no weight is over 1, so the plain sum of the peak's points bounds the rise.
                let within = series.sum(&centre.within);
                let near = series.sum(&centre.near);
                if !any_lane(|lane| {
                    within[lane] * margin_factor[lane] >= centre.least_share * (total[lane] - near[lane])
                }) {
                    continue;
                }

                // Second, the rise itself and a bound on the null χ² must both be high enough.
                let mean = per_lane(|lane| {
                    larger((total[lane] - near[lane]) * centre.per_far_point, 1e-9 * series_mean[lane])
                });
                let mut sum = [0.0; LANES];
                for i in centre.within.clone() {
                    let point = &series.points[i];
                    let weight = weights[i.abs_diff(centre.point)].gain;
                    sum = per_lane(|lane| sum[lane] + point[lane] * weight);
                }
                let peak = per_lane(|lane| sum[lane] * centre.per_weight / mean[lane]);
                let needs_fit = per_lane(|lane| {
                    // With every variance taken as 1, this bounds the null χ² times the square of the mean.
                    let mean_square = series.squares[lane] / count as f32;
                    let mean = mean[lane];
                    let margin_factor = margin_factor[lane];
                    let bound = run
                        * margin_factor
                        * (margin_factor * margin_factor * (mean_square + mean * (mean - 2.0 * series_mean[lane]))
                            + margins[lane] * mean_square);
                    (peak[lane] * margin_factor >= 1.0 + limits.least_rise) & (bound >= limits.least_null * mean * mean)
                });
                if !any_lane(|lane| needs_fit[lane]) {
                    continue;
                }

                // Third, each bin that is left is fitted, except bin 0.
                for lane in (0..LANES).filter(|&lane| needs_fit[lane] && strip + lane > 0) {
                    let points = series.points.iter().map(|point| point[lane] / mean[lane]);
                    let point_weights = (0..count).map(|i| weights[i.abs_diff(centre.point)]);
                    if let Some(candidate) =
                        fit(points.zip(point_weights), peak[lane] - 1.0, margins[lane], limits, task.scores)
                    {
                        task.name(RawCandidate { bin: powers.bin(strip, lane) as u32, ..candidate });
                    }
                }
            }
        }
    }
}

/// Fits the beam at one centre, and returns a candidate without its bin if the fit may matter. Each point is given over
/// the mean of the far points, with the beam's weight there.
fn fit(
    points: impl ExactSizeIterator<Item = (f32, BeamWeight)>,
    rise: f32,
    margin: f32,
    limits: GaussianLimits,
    scores: &ScoreTable,
) -> Option<RawCandidate> {
    let per_point = limits.run as f32 / points.len() as f32;
    let spread = 2.0 * rise.max(0.0).sqrt();
    let mut beam_misfit = 0.0;
    let mut null_misfit = 0.0;
    let mut energy = 0.0;
    for (point, BeamWeight { gain, root_gain }) in points {
        let excess = point - 1.0;
        let per_variance = 1.0 / (1.0 + spread * root_gain);
        beam_misfit += (excess - rise * gain).powi(2) * per_variance;
        null_misfit += excess * excess * per_variance;
        energy += point * point;
    }
    // The root of a χ² is a distance, so errors in the points move it by no more than their own length.
    let slack = margin * (per_point * energy).sqrt();
    let chisqr = ((per_point * beam_misfit).sqrt() / (1.0 + margin) - slack).max(0.0).powi(2);
    let null = ((per_point * null_misfit).sqrt() * (1.0 + margin) + slack).powi(2);
    let may_report = null >= limits.null_to_report && (1.0 + rise) * (1.0 + margin) >= 1.0 + limits.height;
    let score = scores.bound(chisqr, null);
    (chisqr <= limits.chisqr && (may_report || score >= limits.floor))
        .then(|| RawCandidate { may_report: may_report.into(), ..RawCandidate::new(Kind::Gaussian, 0, 0, score) })
}
