//! One smooth fit to a row of noisy mean powers, at one scale.
//!
//! The fit is made to the logarithms, in which even a steep filter's skirt is nearly straight. It starts from a running
//! median, which ignores lines and follows slopes and steps. At each place it then takes nearly the widest average that
//! agrees with all the narrower ones, so that a flat band is known very precisely and a shaped one is still followed.
//! That rule is known as the intersection of confidence intervals.

use std::ops::Range;

use crate::science::elementary::ln;
use crate::science::statistics::{quantile, running_median_every};

/// The running median spans about this many blocks on each side.
const MEDIAN_BLOCKS: usize = 8;

/// A block that lies this many standard deviations from the running median is a line or a notch, and is left out.
const OUTLIER_DEVIATIONS: f32 = 4.0;

/// Two averages agree if intervals of this many standard deviations around them overlap.
const CONFIDENCE_DEVIATIONS: f32 = 2.5;

/// The widest average reaches this many times as far as the running median.
const WIDEST_SCALE: usize = 64;

/// The scatter around the fit is measured in windows of about this many means.
const SCATTER_WINDOW: usize = 256;

/// Mean powers of noise, with some lines among them.
#[derive(Clone, Copy)]
pub struct MeanPowers<'a> {
    /// A value that is NaN, or not above 0, is missing.
    pub values: &'a [f32],
    /// How many independent powers each is the mean of.
    pub shape: f32,
    /// How many neighbouring values count as one independent value.
    pub correlation: f32,
    /// A rise in power is followed if it is wider than this many values. Anything narrower is a line.
    pub narrowest_bump: usize,
}

/// The fitted level of each value.
pub struct Levels {
    /// The natural logarithm of the noise's mean. It is NaN where too few values were left to tell.
    pub ln_levels: Vec<f32>,
    /// The natural logarithm of the factor by which the true level may be higher. It is 0 nearly everywhere.
    pub margins: Vec<f32>,
}

/// The sizes and the statistics of one fit. It works on blocks of values, each of which stands as its median.
#[derive(Clone, Copy)]
pub struct Fit {
    /// It is odd, so that a block's median lies at its middle on a slope.
    block_len: usize,
    median_half_width: usize,
    /// The standard deviation of a value's logarithm, and that of a block's.
    pub deviation: f32,
    block_deviation: f32,
    /// How many neighbouring values count as one, and how many neighbouring blocks.
    pub correlation: f32,
    block_correlation: f32,
    /// How far the fit to the logarithms lies below the logarithm of the mean.
    pub bias: f32,
}

impl Fit {
    pub fn new(MeanPowers { shape, correlation, narrowest_bump, .. }: MeanPowers) -> Self {
        let shape = shape.max(0.7);
        let block_len = (narrowest_bump / MEDIAN_BLOCKS).saturating_sub(1) | 1;
        let deviation = (1.0 / shape + 0.5 / (shape * shape)).sqrt();
        let is_single = block_len == 1;
        Self {
            block_len,
            median_half_width: narrowest_bump.div_ceil(block_len),
            deviation,
            block_deviation: if is_single {
                deviation
            } else {
                1.25 * deviation * (correlation / block_len as f32).sqrt()
            },
            correlation,
            block_correlation: if is_single { correlation } else { 1.0 },
            // The mean and the median of the logarithm of a gamma distribution.
            bias: if is_single { 0.5 / shape + 1.0 / (12.0 * shape * shape) } else { -ln(1.0 - 1.0 / (3.0 * shape)) },
        }
    }

    /// Fits each run of live blocks by itself, since the level may jump across a dead part.
    pub fn smooth(&self, logs: &[f32]) -> Levels {
        let mut levels = Levels { ln_levels: vec![f32::NAN; logs.len()], margins: vec![0.0; logs.len()] };
        let blocks = self.block_medians(logs);
        let mut first_block = 0;
        for run in blocks.chunk_by(|a, b| a.is_nan() == b.is_nan()) {
            if !run[0].is_nan() {
                let knots = self.widest_agreeing_averages(run);
                self.interpolate(&knots, first_block, &mut levels);
            }
            first_block += run.len();
        }
        levels
    }

    /// A block with under half of its values is dead, and gets NaN. One or two dead blocks alone are bridged.
    fn block_medians(&self, logs: &[f32]) -> Vec<f32> {
        let mut live = Vec::new();
        let mut median_of = |block: &[f32]| {
            live.clear();
            live.extend(block.iter().filter(|log| !log.is_nan()));
            if 2 * live.len() >= self.block_len { quantile(&mut live, 0.5) } else { f32::NAN }
        };
        let mut blocks: Vec<f32> = logs.chunks(self.block_len).map(&mut median_of).collect();
        for gap in 1..=2 {
            for before in 0..blocks.len().saturating_sub(gap + 1) {
                let (left, right) = (blocks[before], blocks[before + gap + 1]);
                if blocks[before + 1].is_nan() && !left.is_nan() && !right.is_nan() {
                    for step in 1..=gap {
                        blocks[before + step] = left + (right - left) * step as f32 / (gap + 1) as f32;
                    }
                }
            }
        }
        blocks
    }

    /// The level at the middle of each block of one run.
    fn widest_agreeing_averages(&self, blocks: &[f32]) -> Vec<f32> {
        let last = blocks.len() - 1;
        let half_width_at = |index: usize| self.median_half_width.min(index).min(last - index);
        let medians = running_median_every(blocks, self.median_half_width, 1);

        // These are running sums of the blocks, with the median in the place of each outlier.
        let mut sums = vec![0.0f64];
        for (index, (&block, &median)) in blocks.iter().zip(&medians).enumerate() {
            let is_outlier = (block - median).abs() > OUTLIER_DEVIATIONS * self.block_deviation;
            sums.push(sums[index] + f64::from(if is_outlier { median } else { block }));
        }
        let mean_around = |index: usize, half_width: usize| {
            let range = index.saturating_sub(half_width)..blocks.len().min(index + half_width + 1);
            (((sums[range.end] - sums[range.start]) / range.len() as f64) as f32, range.len())
        };
        let interval_for = |count: usize| {
            CONFIDENCE_DEVIATIONS * self.block_deviation * (self.block_correlation / count as f32).sqrt()
        };

        let level_at = |index: usize| {
            let mut widest = medians[index];
            let mut next_to_widest = None;
            // On a slope a median is no better than one block, so its interval is wider than its count suggests.
            let first_interval = 2.0 * interval_for(2 * half_width_at(index) + 1);
            let mut agreed = widest - first_interval..widest + first_interval;
            for doublings in 0..=WIDEST_SCALE.ilog2() {
                let half_width = self.median_half_width << doublings;
                let (near, count) = mean_around(index, half_width);
                let (far, far_count) = mean_around(index, 2 * half_width);
                // This blend of two means follows a parabola. Near an end a plain mean has to do.
                let average = if far_count == 4 * half_width + 1 { (4.0 * near - far) / 3.0 } else { near };
                let interval = 1.2 * interval_for(count);
                agreed = agreed.start.max(average - interval)..agreed.end.min(average + interval);
                if agreed.start > agreed.end {
                    // The widest average that agrees is already biased by what has made the next one disagree.
                    return next_to_widest.unwrap_or(widest);
                }
                next_to_widest = (doublings > 0).then_some(widest);
                widest = average;
            }
            widest
        };
        (0..=last).map(level_at).collect()
    }

    /// Fills in the values of one run from the `knots` at the middles of its blocks. It reaches into a dead block on
    /// each side, which may still have some live values.
    fn interpolate(&self, knots: &[f32], first_block: usize, levels: &mut Levels) {
        let last = knots.len() - 1;
        let knot = |index: usize| knots[index.min(last)];
        let bend_at = |index: usize| {
            let middle = index.min(last.saturating_sub(1)).max(1);
            (knot(middle - 1) - 2.0 * knot(middle) + knot(middle + 1)).abs()
        };
        let first_value = first_block * self.block_len;
        let reach = self.block_len / 2;
        let end = levels.ln_levels.len().min(first_value + knots.len() * self.block_len + reach);
        for index in first_value.saturating_sub(reach)..end {
            let position = (index as f32 - (first_value + reach) as f32) / self.block_len as f32;
            let left = (position as usize).min(last.saturating_sub(1));
            let slope = knot(left + 1) - knot(left);
            levels.ln_levels[index] = knot(left) + slope * (position - left as f32);
            // A step or a corner may lie anywhere between two knots, and a spectrum's window blurs a steep slope.
            let bend = (bend_at(left).max(bend_at(left + 1)) - 2.0 * self.block_deviation).max(0.0);
            levels.margins[index] = bend + 0.5 * (slope / self.block_len as f32).powi(2);
        }
    }

    /// How much further the means of small groups of residuals lie below 0 than noise explains, in its variances. It is
    /// 0 if they do not. Lines only raise a power, so what lies above 0 is ignored.
    pub fn misfit(&self, residuals: &[f32]) -> f32 {
        let misfit_in_groups_of = |len: usize| {
            let deviation = self.deviation * (self.correlation / len as f32).min(1.0).sqrt();
            let means = residuals.chunks_exact(len).map(|group| group.iter().sum::<f32>() / len as f32);
            let (squares, count) = means.filter(|mean| !mean.is_nan()).fold((0.0, 0.0), |(squares, count), mean| {
                (squares + (mean / deviation).clamp(-8.0, 0.0).powi(2), count + 1.0)
            });
            (2.0 * squares / count - 1.25 - 7.0 * (self.correlation / count).sqrt()).max(0.0)
        };
        misfit_in_groups_of(2) + misfit_in_groups_of(16)
    }

    /// For each window of values, the standard deviation of their scatter around the fit that noise does not explain.
    /// Lines only raise a power, so it is measured below the fit.
    pub fn unexplained_scatters(&self, all_residuals: &[f32]) -> Vec<(Range<usize>, f32)> {
        let len = all_residuals.len();
        let count = (len / SCATTER_WINDOW).max(1);
        let mut residuals = Vec::new();
        let scatter_in = |number: usize| {
            let window = number * len / count..(number + 1) * len / count;
            residuals.clear();
            residuals.extend(all_residuals[window.clone()].iter().filter(|residual| !residual.is_nan()));
            // The quantile's own error is about 1.5 / √n standard deviations.
            let surely_more = self.deviation * (1.0 + 7.0 * (self.correlation / residuals.len() as f32).sqrt());
            // Counting is quick, and spares nearly every window the quantile.
            let far_below = residuals.iter().filter(|&&residual: &&f32| residual < -surely_more).count();
            if 6 * far_below <= residuals.len() {
                return (window, 0.0);
            }
            let scatter = quantile(&mut residuals, 0.1587);
            (window, (scatter * scatter - self.deviation * self.deviation).max(0.0).sqrt())
        };
        (0..count).map(scatter_in).collect()
    }
}
