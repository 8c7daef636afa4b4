//! The logarithm and the exponential in `f32`, from plain arithmetic. Unlike the system's, they give the same bits on
//! every machine, and a loop of them compiles to SIMD.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::statistics::nearest;

const MANTISSA_BITS: u32 = f32::MANTISSA_DIGITS - 1;

/// The natural logarithm. It is NaN for what is not above 0, and rough for a subnormal or an infinite value.
#[inline(always)]
pub fn ln(value: f32) -> f32 {
    // The value is a power of two times a mantissa between √½ and √2.
    let exponent = (value.to_bits() as i32).wrapping_sub(FRAC_1_SQRT_2.to_bits() as i32) >> MANTISSA_BITS;
    let mantissa = f32::from_bits(value.to_bits().wrapping_sub((exponent << MANTISSA_BITS) as u32));
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let ss = s * s;
    let series = 2.0 * s * (1.0 + ss * (1.0 / 3.0 + ss * (1.0 / 5.0 + ss * (1.0 / 7.0 + ss * (1.0 / 9.0)))));
    if value > 0.0 { exponent as f32 * LN_2 + series } else { f32::NAN }
}

/// The exponential, which stays among the normal numbers. NaN gives NaN.
#[inline(always)]
pub fn exp(value: f32) -> f32 {
    // These add up to ln 2, and the first has so few bits that its multiples are exact.
    const LN_2_PARTS: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    let value = value.clamp(-87.0, 88.0);
    let exponent = nearest(value * LOG2_E);
    let x = value - exponent as f32 * LN_2_PARTS[0] - exponent as f32 * LN_2_PARTS[1];
    let tail = 1.0 / 6.0 + x * (1.0 / 24.0 + x * (1.0 / 120.0 + x * (1.0 / 720.0)));
    (1.0 + x * (1.0 + x * (0.5 + x * tail))) * f32::from_bits((exponent.wrapping_add(127) as u32) << MANTISSA_BITS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_are_right_to_a_few_last_bits() {
        for step in -8600..8700 {
            let x = step as f32 / 100.0;
            let power = f64::from(x).exp();
            assert!((f64::from(exp(x)) / power - 1.0).abs() < 4e-7, "{x}");
            let exact = f64::from(power as f32).ln();
            assert!((f64::from(ln(power as f32)) - exact).abs() < 3e-7 * exact.abs().max(0.01), "{x}");
        }
        assert!([ln(0.0), ln(-1.0), ln(f32::NAN), exp(f32::NAN)].iter().all(|value| value.is_nan()));
    }
}
