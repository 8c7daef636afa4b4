//! Chooses the program that makes the FFTs of some length on a device.
//!
//! A work-group transforms one *tile* of points at a time. A spectrum of a few tiles is made in one pass, by
//! `kernels/transform/spectra.cl`. A longer one takes the two passes of `kernels/transform/two_passes.cl`.

use super::limits::Limits;
use super::recipe::{ProgramKind, Recipe, TransformPurpose};
use super::sizes::POINTS_PER_ITEM;
use crate::science::{Length, SearchSpec};
use crate::screen::Stage;
use crate::screen::opencl::runtime::Compilable;

/// The most tiles of a spectrum that a work-group can hold in registers.
const MOST_TILES_HELD: usize = 4;

/// FFT lengths up to this have too few pairs to repay the compilation of a program each, so they share one.
const LONGEST_SHARED_LEN: usize = 1024;

/// Returns `None` if the spectrum is too long for one pass on this device.
pub fn one_pass(limits: &Limits, fft_len: usize, spec: &SearchSpec) -> Option<Recipe> {
    let native_sine = limits.native_sine;
    let program_for = |group_size: usize| {
        let tile = POINTS_PER_ITEM * group_size;
        let longest_held = MOST_TILES_HELD * tile;
        // Two work-groups can share a spectrum of twice that length, if each reads all the samples. That beats two
        // passes, unless those can use 16-bit floats, which they cannot if the powers are searched over time. Such a
        // program is slow to compile, so it serves the length below as well. With a constant length it spills on gfx900.
        let wants_two_parts = |length: &Length| length.fft_len == 2 * longest_held && length.has_series(length.pulses);
        if [longest_held, 2 * longest_held].contains(&fft_len) && spec.plan.lengths.iter().any(wants_two_parts) {
            return Some(ProgramKind::Spectra { len: None, width: MOST_TILES_HELD, most_parts: 2, native_sine });
        }
        let width = fft_len.div_ceil(tile);
        let len = (fft_len > LONGEST_SHARED_LEN || width > 1).then_some(fft_len);
        (width <= MOST_TILES_HELD).then_some(ProgramKind::Spectra { len, width, most_parts: 1, native_sine })
    };
    let recipe = limits.largest_fitting(largest_group_dividing(spec.samples), program_for)?;
    // The lean variant of a program that holds several tiles is the transform in two passes.
    let must_be_leaner = limits.is_lean(Stage::Spectra.name()) && recipe.has_lean_variant();
    (!must_be_leaner).then_some(recipe)
}

/// Returns `None` if the spectrum is too short or too long for two passes on this device.
pub fn two_passes(limits: &Limits, fft_len: usize, purpose: TransformPurpose) -> Option<Recipe> {
    // The autocorrelation makes each of its columns from four rows.
    let rows_at_once = if purpose == TransformPurpose::Autocorr { 4 } else { 1 };
    // The two passes are best made equally long. But a pass of up to 2⁸ points goes through local memory only once, so
    // nothing is gained by a shorter first one.
    let ideal_log2 = (fft_len.ilog2() / 2).max(8);
    let program_for = |group_size: usize| {
        let tile = POINTS_PER_ITEM * group_size;
        let first_pass_lens = POINTS_PER_ITEM * rows_at_once..=tile / 2;
        let second_pass_lens = POINTS_PER_ITEM..=tile / rows_at_once.max(2);
        let first_pass = (0..fft_len.ilog2())
            .map(|log2| 1usize << log2)
            .filter(|first_pass| first_pass_lens.contains(first_pass))
            .filter(|first_pass| second_pass_lens.contains(&(fft_len / first_pass)))
            .min_by_key(|first_pass| first_pass.ilog2().abs_diff(ideal_log2))?;
        Some(ProgramKind::Passes { len: fft_len, first_pass, purpose, native_sine: limits.native_sine })
    };
    limits.largest_fitting(largest_group_dividing(fft_len / purpose.tiles_per_group()), program_for)
}

/// The largest work-group size whose tile divides some number of points.
fn largest_group_dividing(points: usize) -> usize {
    (1 << points.trailing_zeros()) / POINTS_PER_ITEM
}
