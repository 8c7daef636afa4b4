//! Normalises a filterbank's powers before they are searched. It divides out each spectrum's gain and the bandpass,
//! which leaves noise with a mean of 1. Dead cells are missing data: they become NaN, and count in no estimate.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::dead_cells::{
    FLAGGED_RUN, constant_channels, dead_blocks, mark_bad_values, mark_flagged_cells, mark_leakage,
};
use super::levels::{Levels, MeanPowers};
use crate::science::filterbank::{Image, Noise};
use crate::science::statistics::{at_least, at_most, quantile, runs_of, sum_of};

/// Some files hold powers from which the mean has been subtracted. They are lifted to a level of at most this many
/// standard deviations.
const PEDESTAL_DEVIATIONS: f32 = 100.0;

/// The 1st and 99th percentiles of a normal distribution lie this many standard deviations apart.
const PERCENTILE_SPAN_DEVIATIONS: f32 = 4.65;

/// Gains and percentiles are estimated from about this many powers.
const SAMPLED_POWERS: usize = 2048;

/// A skew is a small difference of percentiles, and needs more.
const POWERS_SAMPLED_FOR_SKEW: usize = 65_536;

/// Channels this far apart have independent noise, whatever window the spectra were made with.
const INDEPENDENT_CHANNELS: usize = 3;

/// A power is left out of its channel's mean if noise gives one so high with a probability under exp(−this).
const CROSSING_MINUS_LN_P: f64 = 8.0;

/// A part of one spectrum gets a gain of its own if it lies this many standard deviations above the rest.
const LOCAL_GAIN_DEVIATIONS: f32 = 4.5;

/// A margin of this many standard deviations of a channel's mean costs over a decibel of sensitivity.
const BLINDING_DEVIATIONS: f32 = 2.0;

/// The sums of this many channels stay in the first-level cache.
const CACHED_CHANNELS: usize = 1024;

/// What was wrong with the powers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Flaws {
    /// Some values were not finite or were absurdly large, and count as dead.
    pub has_bad_values: bool,
    /// Some spectra or channels have nothing in them.
    pub has_dead_parts: bool,
    /// The mean had been subtracted from the powers, so their true level is unknown.
    pub has_no_level: bool,
    /// The noise is steadier than two polarisations can make it. Only the caller, who knows the resolution, can tell.
    pub is_too_steady: bool,
}

/// What flattening has learnt of an image.
pub struct Flattened {
    pub flaws: Flaws,
    /// The number of independent powers in each cell, as its noise shows.
    pub shape: f64,
    /// The rows and the channels of each block of dead cells.
    pub dead: Vec<(Range<usize>, Range<usize>)>,
    /// The channels in which the band is so steep or uneven that a tone must be much stronger to be found.
    pub uneven: Vec<Range<usize>>,
    /// The natural logarithm of each channel's noise, in the file's units.
    pub ln_levels: Vec<f32>,
    /// The share of the rows that are not dead throughout.
    pub live_share: f64,
}

/// Normalises an image in place. A steady rise in power that is narrower than `widest_line` channels is left as a
/// signal, and the `ignored` channels count as dead.
pub fn flatten(image: &mut Image, widest_line: usize, ignored: impl Iterator<Item = usize>) -> Flattened {
    let has_bad_values = mark_bad_values(&mut image.values);
    let has_no_level = restore_pedestal(&mut image.values);
    mark_flagged_cells(image);
    mark_leakage(image);
    let ignored = Vec::from_iter(ignored);
    for row in image.values.chunks_mut(image.channels) {
        ignored.iter().for_each(|&channel| row[channel] = f32::NAN);
    }
    let is_constant = constant_channels(image);
    let shape = cell_shape(image, &is_constant);

    let live_rows = divide_out_gains(image);
    let means = channel_means(image, shape);
    let mean_shape = shape as f32 * live_rows.max(1) as f32;
    let levels =
        Levels::of(MeanPowers { values: &means, shape: mean_shape, correlation: 1.3, narrowest_bump: widest_line });
    let mut gains = vec![0.0; image.channels];
    let filled_in_level = 1.0 + 3.0 / shape.sqrt() as f32;
    dispatch!(Level::new(), _ => {
        let by_channel = levels.safe_levels().zip(&means).zip(&is_constant);
        for (out, ((level, &mean), &is_constant)) in gains.iter_mut().zip(by_channel) {
            let gain = level.recip();
            let is_dead = (is_constant & (mean * gain < filled_in_level)) | (mean == 0.0);
            *out = if is_dead { f32::NAN } else { gain };
        }
    });
    dispatch!(Level::new(), _ => for row in image.values.chunks_mut(image.channels) {
        row.iter_mut().zip(&gains).for_each(|(value, gain)| *value *= gain);
        divide_out_local_gains(row, 4 * widest_line, shape as f32);
    });
    let scale = Noise::of(&image.values).mean.recip() as f32;
    dispatch!(Level::new(), _ => scale_and_limit(&mut image.values, scale));

    let mut dead = dead_blocks(image);
    dead.retain(|(_, channels)| !channels.clone().all(|channel| ignored.contains(&channel)));
    let is_uneven = levels.margins.iter().map(|&margin| margin > BLINDING_DEVIATIONS / mean_shape.sqrt());
    let flaws = Flaws { has_bad_values, has_dead_parts: !dead.is_empty(), has_no_level, is_too_steady: false };
    // Single flagged cells cost a tone next to nothing, and there can be millions.
    dead.retain(|(rows, channels)| rows.len() * channels.len() >= FLAGGED_RUN.min(image.rows()));
    let live_share = live_rows as f64 / image.rows() as f64;
    Flattened { flaws, shape, dead, uneven: runs_of(is_uneven), ln_levels: levels.ln_levels, live_share }
}

#[inline(always)]
fn scale_and_limit(values: &mut [f32], scale: f32) {
    values.iter_mut().for_each(|value| *value = (*value * scale).clamp(0.0, 1e20));
}

/// Lifts the powers if over a hundredth of them are negative, and returns whether it did.
///
/// Their skew shows how far: at the true level, the cube roots of noise lie evenly about their median. Lifted any higher,
/// noise would seem to have a shorter tail than it has, and would make false tones.
fn restore_pedestal(values: &mut [f32]) -> bool {
    let sample_of = |count: usize| {
        Vec::from_iter(values.iter().copied().step_by((values.len() / count) | 1).filter(|value| !value.is_nan()))
    };
    let mut sampled = sample_of(SAMPLED_POWERS);
    if sampled.is_empty() || quantile(&mut sampled, 0.01) >= 0.0 {
        return false;
    }
    sampled.extend(sample_of(POWERS_SAMPLED_FOR_SKEW));
    let [lowest, low, median, high, highest] = [0.01, 0.05, 0.5, 0.95, 0.99].map(|share| quantile(&mut sampled, share));
    let is_skewed_upwards = |pedestal: f32| {
        let root = |power: f32| libm::cbrt(f64::from(power) + f64::from(pedestal));
        root(low) + root(high) > 2.0 * root(median)
    };
    let mut pedestals = -lowest..PEDESTAL_DEVIATIONS * (highest - lowest) / PERCENTILE_SPAN_DEVIATIONS - median;
    for _ in 0..f32::MANTISSA_DIGITS {
        let middle = pedestals.start.midpoint(pedestals.end);
        *if is_skewed_upwards(middle) { &mut pedestals.end } else { &mut pedestals.start } = middle;
    }
    values.iter_mut().for_each(|value| *value += pedestals.end);
    true
}

/// The gamma distribution's shape for one cell, from the contrast between cells of nearby channels, which depends
/// neither on the bandpass nor on the gain. For a shape of n, (a − b) / (a + b) has a variance of 1 / (2n + 1).
fn cell_shape(image: &Image, is_constant: &[bool]) -> f64 {
    let firsts = (0..image.values.len().saturating_sub(INDEPENDENT_CHANNELS))
        .step_by((image.values.len() / (4 * SAMPLED_POWERS)) | 1);
    let squared_contrast = |first: usize| {
        let [a, b] = [first, first + INDEPENDENT_CHANNELS].map(|index| image.values[index]);
        ((a - b) / (a + b)).powi(2)
    };
    let of_live_channels = firsts.filter(|first| !is_constant[first % image.channels]).map(squared_contrast);
    let mut squares = Vec::from_iter(of_live_channels.filter(|square| *square <= 1.0));
    if squares.is_empty() {
        return 1.0;
    }
    // Lines give contrasts that noise never does. Three quarters of normal values lie within 1.15 deviations.
    let limit = 12.0 * quantile(&mut squares, 0.75);
    squares.retain(|&square| square <= limit || limit == 0.0);
    let variance = f64::from(sum_of(&squares, |square| square)) / squares.len() as f64;
    ((1.0 / variance - 1.0) / 2.0).clamp(0.5, 1e10)
}

/// Brings all rows to one level, and returns the number that have any power. The others become dead.
fn divide_out_gains(image: &mut Image) -> usize {
    let spread = (0..image.channels).step_by((image.channels / SAMPLED_POWERS) | 1);
    let live_mean =
        |channel: usize| Some((channel, mean_up_to(image, channel, f32::INFINITY))).filter(|&(_, mean)| mean > 0.0);
    let mut sampled = Vec::from_iter(spread.filter_map(live_mean));
    if sampled.is_empty() {
        image.values.fill(f32::NAN);
        return 0;
    }
    // Far down a filter's skirt there is only leakage, whose gain is not that of the passband.
    let faintest = 0.1 * quantile(&mut Vec::from_iter(sampled.iter().map(|&(_, mean)| mean)), 0.8);
    sampled.retain(|&(_, mean)| mean >= faintest);

    let mut live_rows = 0;
    let mut ratios = Vec::new();
    for row in image.values.chunks_mut(image.channels) {
        ratios.clear();
        ratios.extend(sampled.iter().map(|&(channel, mean)| row[channel] / mean).filter(|ratio| !ratio.is_nan()));
        let gain = winsorised_mean(&mut ratios);
        live_rows += usize::from(gain > 0.0);
        let scale = if gain > 0.0 { gain.recip() } else { f32::NAN };
        row.iter_mut().for_each(|value| *value *= scale);
    }
    live_rows
}

/// The mean, with the highest fifth of the values lowered to the rest. It is 0 for no values.
fn winsorised_mean(values: &mut [f32]) -> f32 {
    if values.is_empty() {
        return 0.0;
    }
    let ceiling = quantile(values, 0.8);
    sum_of(values, |value| at_most(value, ceiling)) / values.len() as f32
}

/// Each channel's mean over its live cells, without those in which a drifting tone crosses it.
fn channel_means(image: &Image, shape: f64) -> Vec<f32> {
    let crossing_ratio = Noise { mean: 1.0, shape }.exceeded(CROSSING_MINUS_LN_P) as f32;
    let mut sums = vec![0.0; image.channels];
    let mut counts = vec![0.0f32; image.channels];
    let mut peaks = vec![0.0; image.channels];
    dispatch!(Level::new(), _ => for first in (0..image.channels).step_by(CACHED_CHANNELS) {
        let part = first..image.channels.min(first + CACHED_CHANNELS);
        for row in image.each_row() {
            add_live_cells(&row[part.clone()], &mut sums[first..], &mut counts[first..], &mut peaks[first..]);
        }
    });
    let mut means = Vec::from_iter(sums.iter().zip(counts).map(|(sum, count)| sum / count));
    for (channel, (mean, peak)) in means.iter_mut().zip(peaks).enumerate() {
        if peak > crossing_ratio * *mean {
            // The first mean is lifted by the tone, so the second still holds its wings.
            for _ in 0..2 {
                *mean = mean_up_to(image, channel, crossing_ratio * *mean);
            }
        }
    }
    means
}

#[inline(always)]
fn add_live_cells(row: &[f32], sums: &mut [f32], counts: &mut [f32], peaks: &mut [f32]) {
    for (((sum, count), peak), &value) in sums.iter_mut().zip(counts).zip(peaks).zip(row) {
        *sum += if value.is_nan() { 0.0 } else { value };
        *count += if value.is_nan() { 0.0 } else { 1.0 };
        *peak = at_least(value, *peak);
    }
}

/// The mean of those of a channel's live cells that are no higher than a limit.
fn mean_up_to(image: &Image, channel: usize, limit: f32) -> f32 {
    // A dead cell fails the comparison too.
    let counted = image.each_row().map(|row| row[channel]).filter(|&value| value <= limit);
    let (sum, count) = counted.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

/// Turns down the parts of one flattened spectrum that broadband interference or leakage has raised as a whole.
#[inline(always)]
fn divide_out_local_gains(row: &mut [f32], part_channels: usize, shape: f32) {
    let deviation = shape.sqrt().recip();
    let ceiling = 1.0 + 4.0 * deviation;
    let median_over_mean = 1.0 - 1.0 / (3.0 * shape.max(1.0));
    let mut gains = Vec::new();
    for part in row.chunks(part_channels) {
        let least_gain = 1.0 + LOCAL_GAIN_DEVIATIONS * deviation / (part.len() as f32).sqrt();
        // A clipped mean is quick, and spares nearly every part the median. Dead cells count as 1 in it.
        let clipped_sum = sum_of(part, |value| if value.is_nan() { 1.0 } else { at_most(value, ceiling) });
        let mut gain = 1.0;
        if clipped_sum > least_gain * part.len() as f32 {
            let mut live = Vec::from_iter(part.iter().copied().filter(|value| !value.is_nan()));
            gain = quantile(&mut live, 0.5) / median_over_mean;
        }
        gains.push(if gain > least_gain { gain } else { 1.0 });
    }
    // A rise can end anywhere within a part, so each half takes its neighbour's gain if that half is raised too.
    for (index, part) in row.chunks_mut(part_channels).enumerate() {
        let neighbours = [gains[index.saturating_sub(1)], gains[(index + 1).min(gains.len() - 1)]];
        for (half, neighbour) in part.chunks_mut(part_channels.div_ceil(2)).zip(neighbours) {
            let gain = gains[index].max(neighbour);
            if gain > 1.0 {
                let mut live = Vec::from_iter(half.iter().copied().filter(|value| !value.is_nan()).chain([1.0]));
                let gain = gain.min(quantile(&mut live, 0.8)).max(gains[index]);
                half.iter_mut().for_each(|value| *value /= gain);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::restore_pedestal;
    use crate::science::filterbank::Noise;
    use crate::testing::{noise, normals};

    fn restored_shape(mut powers: Vec<f32>) -> f64 {
        assert!(restore_pedestal(&mut powers));
        Noise::of(&powers).shape
    }

    #[test]
    fn powers_whose_mean_was_subtracted_get_their_tail_back() {
        for summed in [1, 4, 16] {
            let sum = |samples: &[num_complex::Complex32]| samples.iter().map(|sample| sample.norm_sqr()).sum::<f32>();
            let powers = Vec::from_iter(noise(20_000 * summed, 1).chunks(summed).map(sum));
            let mean = powers.iter().sum::<f32>() / powers.len() as f32;
            let shape = restored_shape(powers.iter().map(|power| power - mean).collect());
            assert!((0.6..1.6).contains(&(shape / summed as f64)), "{shape} for {summed}");
        }
        assert!(restored_shape(normals(20_000, 2).into_iter().map(|value| value as f32).collect()) > 300.0);
    }
}
