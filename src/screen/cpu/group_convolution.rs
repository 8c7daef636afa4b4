//! Applies the convolution of [`crate::screen::rate_groups`] to a vector of cells.

use fearless_simd::prelude::*;

use super::vector::Vector;
use crate::screen::rate_groups::{GROUP_RATES, GroupTaps};

/// Returns some cells at each of a group's rates, from the slowest to the fastest. `cells_at` gives the middle rate's
/// cells that lie some distance above them.
#[inline(always)]
pub fn convolve<S: Simd>(taps: &GroupTaps, cells_at: impl Fn(isize) -> Vector<S>) -> [Vector<S>; GROUP_RATES] {
    let middle = cells_at(0);
    // These are the sums with the real parts of the taps, and with their imaginary parts.
    let mut near = [middle.scaled(taps.near[0][0]), middle.scaled(taps.near[0][1])];
    let mut far = [middle.scaled(taps.far[0][0]), middle.scaled(taps.far[0][1])];
    for (j, far_tap) in taps.far.iter().enumerate().skip(1) {
        let above = cells_at(j as isize);
        let below = cells_at(-(j as isize));
        let both = match j % 2 {
            0 => above + below,
            _ => Vector { re: above.im - below.im, im: below.re - above.re },
        };
        far = [both.scaled_onto(far_tap[0], far[0]), both.scaled_onto(far_tap[1], far[1])];
        if let Some(near_tap) = taps.near.get(j) {
            near = [both.scaled_onto(near_tap[0], near[0]), both.scaled_onto(near_tap[1], near[1])];
        }
    }
    [slower(far), slower(near), middle, faster(near), faster(far)]
}

#[inline(always)]
fn faster<S: Simd>([real, imaginary]: [Vector<S>; 2]) -> Vector<S> {
    Vector { re: real.re - imaginary.im, im: real.im + imaginary.re }
}

#[inline(always)]
fn slower<S: Simd>([real, imaginary]: [Vector<S>; 2]) -> Vector<S> {
    Vector { re: real.re + imaginary.im, im: real.im - imaginary.re }
}
