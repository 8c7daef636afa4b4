//! The turns that undo a drift, made side by side.

use std::f32::consts::PI;

use fearless_simd::prelude::*;

use super::vector::Vector;
use crate::science::spectra::Chirp;

/// Over so few steps, 32 bits of the phase's slope are enough.
pub const STEPS: usize = 256;

/// exp(2πi · `phase` / 2³²): polynomials over the half turn around 0, negated for the other half.
#[inline(always)]
fn phasor<S: Simd>(simd: S, phase: S::u32s) -> Vector<S> {
    // Minimax fits in x², highest power first, within 1e-7.
    const COS: [f32; 5] = [2.315_393_2e-5, -1.385_370_4e-3, 4.166_358_5e-2, -0.499_999_05, 0.999_999_94];
    const SIN: [f32; 5] = [2.600_054_8e-6, -1.980_661_5e-4, 8.333_017e-3, -0.166_666_57, 1.0];
    let x = (phase + phase).bitcast::<S::i32s>().to_float::<S::f32s>() * (PI / 4_294_967_296.0);
    let (xx, mut cos, mut sin) = (x * x, S::f32s::splat(simd, COS[0]), S::f32s::splat(simd, SIN[0]));
    for i in 1..COS.len() {
        (cos, sin) = (cos.mul_add(xx, COS[i]), sin.mul_add(xx, SIN[i]));
    }
    let flip = (phase + 0x4000_0000) & 0x8000_0000;
    Vector { re: (cos.to_bits() ^ flip).bitcast(), im: ((sin * x).to_bits() ^ flip).bitcast() }
}

/// The dechirping phasors of neighbouring samples, then of those `stride` further on, and
/// so on for up to [`STEPS`] steps.
pub struct Phasors<S: Simd> {
    simd: S,
    line: S::u32s,
    slope: S::u32s,
}

impl<S: Simd> Phasors<S> {
    /// What step j adds to the straight line of its phase.
    pub fn curve(chirp: Chirp, stride: usize) -> [u32; STEPS] {
        std::array::from_fn(|j| top_bits(chirp.phase(j * stride)))
    }

    #[inline(always)]
    pub fn new(simd: S, chirp: Chirp, n: usize, stride: usize) -> Self {
        let (mut line, mut slope) = (S::u32s::splat(simd, 0), S::u32s::splat(simd, 0));
        for lane in 0..Vector::<S>::WIDTH {
            line[lane] = top_bits(chirp.phase(n + lane));
            slope[lane] = top_bits(chirp.0.wrapping_mul(2 * (n + lane) as u64 * stride as u64));
        }
        Self { simd, line, slope }
    }

    /// Turns each sample further, by `shift` for each one before it. The first has `within` before it.
    #[inline(always)]
    pub fn shifted(mut self, shift: u32, within: usize, stride: usize) -> Self {
        self.line += (S::u32s::from_fn(self.simd, |lane| lane as u32) + within as u32) * shift;
        self.slope += shift.wrapping_mul(stride as u32);
        self
    }

    #[inline(always)]
    pub fn next(&mut self, curve: u32) -> Vector<S> {
        let phase = self.line + curve;
        self.line += self.slope;
        phasor(self.simd, phase)
    }
}

#[inline(always)]
fn top_bits(phase: u64) -> u32 {
    (phase.wrapping_add(1 << 31) >> 32) as u32
}

#[cfg(test)]
mod tests {
    use num_complex::Complex;

    use super::*;
    use crate::screen::cpu::lanes::level;

    #[test]
    fn phasor_is_accurate() {
        for phase in (0..=u32::MAX).step_by(65_521) {
            let Complex { re, im } =
                fearless_simd::dispatch!(level(), simd => phasor(simd, phase.simd_into(simd)).lane(0));
            let want = crate::science::spectra::phasor(u64::from(phase) << 32);
            assert!((f64::from(re) - want.re).hypot(f64::from(im) - want.im) < 4e-7, "{phase}");
        }
    }
}
