//! Robust estimates of a noise level, which strong signals hardly move, and `f32` reductions that compile to SIMD.
//!
//! The recording side uses these to flatten and to measure its data.

use std::ops::Range;

/// A part of a band this far below the rest is not amplified any further.
pub const DEEPEST_FLOOR: f32 = 1e-4;

/// Nothing this far below a whole stream's power is more than a filter bank's leakage.
pub const LEAKAGE: f64 = 1e-8;

/// [`sum_of`] keeps this many sums, which take the values in turn.
pub const SUM_LANES: usize = 16;

/// The value below which a `share` of the values lie. It reorders them.
pub fn quantile(values: &mut [f32], share: f32) -> f32 {
    let rank = ((values.len() as f32 * share) as usize).min(values.len() - 1);
    // With these bits flipped, floats sort as integers do, which is quicker. Flipping them again undoes that.
    let flip = |keys: &mut [i32]| keys.iter_mut().for_each(|key| *key ^= *key >> 31 & i32::MAX);
    let keys: &mut [i32] = bytemuck::cast_slice_mut(values);
    flip(keys);
    keys.select_nth_unstable(rank);
    flip(keys);
    values[rank]
}

/// The mean of exponentially distributed noise powers, from their median. It reorders them.
pub fn noise_level(powers: &mut [f32]) -> f32 {
    quantile(powers, 0.5) / std::f32::consts::LN_2
}

/// The median within `half_width` of each value, or within less near an end. It follows a slope or a step exactly.
/// A wide median is taken only at evenly spaced knots, with straight lines between them.
pub fn running_median(values: &[f32], half_width: usize) -> Vec<f32> {
    running_median_every(values, half_width, half_width.div_ceil(8).max(1))
}

/// A running median that is worked out at places some `spacing` apart, and interpolated between them.
pub fn running_median_every(values: &[f32], half_width: usize, spacing: usize) -> Vec<f32> {
    let last = values.len() - 1;
    let mut window = Vec::new();
    let mut median_at = |index: usize| {
        let half_width = half_width.min(index).min(last - index);
        window.clear();
        window.extend(&values[index - half_width..=index + half_width]);
        quantile(&mut window, 0.5)
    };
    let knots: Vec<f32> = (0..=last / spacing + 1).map(|knot| median_at((knot * spacing).min(last))).collect();
    let interpolate = |index: usize| {
        let knot = index / spacing;
        let share = (index % spacing) as f32 / spacing as f32;
        knots[knot] + share * (knots[knot + 1] - knots[knot])
    };
    (0..=last).map(interpolate).collect()
}

/// The indices of each run of consecutive flags that are set.
pub fn runs_of(flags: impl Iterator<Item = bool>) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for (index, _) in flags.enumerate().filter(|&(_, is_set)| is_set) {
        match runs.last_mut() {
            Some(last) if last.end == index => last.end += 1,
            _ => runs.push(index..index + 1),
        }
    }
    runs
}

/// The sum of a `term` for each value, in lanes that compile to SIMD and add in a fixed order.
#[inline(always)]
pub fn sum_of<T: Copy>(values: &[T], term: impl Fn(T) -> f32) -> f32 {
    let (chunks, rest) = values.as_chunks::<SUM_LANES>();
    let mut lanes = [0.0; SUM_LANES];
    for chunk in chunks {
        lanes.iter_mut().zip(chunk).for_each(|(lane, &value)| *lane += term(value));
    }
    join_lanes(lanes, |a, b| a + b) + rest.iter().map(|&value| term(value)).sum::<f32>()
}

/// As [`sum_of`], for the greatest of terms that are not negative.
#[inline(always)]
pub fn greatest_of<T: Copy>(values: &[T], term: impl Fn(T) -> f32) -> f32 {
    let (chunks, rest) = values.as_chunks::<SUM_LANES>();
    let mut lanes = [0.0; SUM_LANES];
    for chunk in chunks {
        lanes.iter_mut().zip(chunk).for_each(|(lane, &value)| *lane = at_least(term(value), *lane));
    }
    rest.iter().map(|&value| term(value)).fold(join_lanes(lanes, at_least), at_least)
}

/// Reduces 16 lanes to one value by joining half to half, which takes four steps.
#[inline(always)]
fn join_lanes(lanes: [f32; SUM_LANES], join: impl Fn(f32, f32) -> f32) -> f32 {
    let eight: [f32; 8] = std::array::from_fn(|lane| join(lanes[lane], lanes[lane + 8]));
    let four: [f32; 4] = std::array::from_fn(|lane| join(eight[lane], eight[lane + 4]));
    join(join(four[0], four[2]), join(four[1], four[3]))
}

/// The larger of two values. This takes one instruction, where `f32::max` needs more to sort out NaN.
#[inline(always)]
pub fn at_least(value: f32, least: f32) -> f32 {
    if value > least { value } else { least }
}

/// The smaller of two values, likewise in one instruction.
#[inline(always)]
pub fn at_most(value: f32, most: f32) -> f32 {
    if value < most { value } else { most }
}

/// The nearest whole number, from the low bits of a float, which vectorises where a cast does not.
#[inline(always)]
pub fn nearest(value: f32) -> i32 {
    // Floats near 1.5 · 2²³ lie exactly 1 apart, so the addition does the rounding.
    const SHIFT: f32 = 12_582_912.0;
    (value + SHIFT).to_bits().wrapping_sub(SHIFT.to_bits()) as i32
}

/// Lays a parabola through the amplitudes of three neighbouring powers. Returns its top's offset from the middle one, and
/// its power.
pub fn interpolate_peak(powers: [f32; 3]) -> (f64, f64) {
    let [left, middle, right] = powers.map(|power| f64::from(power).sqrt());
    let curvature = left - 2.0 * middle + right;
    let offset = if curvature < 0.0 { ((left - right) / (2.0 * curvature)).clamp(-0.5, 0.5) } else { 0.0 };
    let amplitude = middle + offset * (right - left) / 2.0 + curvature * offset * offset / 2.0;
    (offset, amplitude.powi(2))
}
