//! The turns that undo a drift, made side by side.

use std::f32::consts::PI;

use fearless_simd::prelude::*;
use num_complex::Complex32;

use super::fft::COLUMNS;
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

    #[inline(always)]
    pub fn next(&mut self, curve: u32) -> Vector<S> {
        let phase = self.line + curve;
        self.line += self.slope;
        phasor(self.simd, phase)
    }
}

/// The phases of a spectrum's samples: those of a chirp from `start` on, and `shift` more for each sample.
#[derive(Clone, Copy, Default)]
pub struct Phase {
    pub chirp: Chirp,
    pub start: usize,
    pub shift: u64,
}

impl Phase {
    #[inline(always)]
    fn at(self, n: usize) -> u64 {
        self.chirp.phase(self.start + n).wrapping_add(self.shift.wrapping_mul(n as u64))
    }
}

/// The phasors of a long spectrum, in rows of [`COLUMNS`]. The phase is quadratic, so each is the product of
/// three, all of which serve many samples: one for its row and lane, one for its column, and one for its row
/// and group of columns.
pub struct Dechirper<S: Simd> {
    phase: Phase,
    of_lanes: Vec<Vector<S>>,
    /// For the group in hand: the real parts, and the imaginary ones.
    of_group: [Vec<f32>; 2],
}

impl<S: Simd> Default for Dechirper<S> {
    fn default() -> Self {
        Self { phase: Phase::default(), of_lanes: Vec::new(), of_group: Default::default() }
    }
}

impl<S: Simd> Dechirper<S> {
    #[inline(always)]
    pub fn start(&mut self, simd: S, phase: Phase, rows: usize) {
        self.phase = phase;
        self.of_lanes.clear();
        for row in 0..rows {
            self.of_lanes.push(phasors_of(simd, |lane| phase.at(row * COLUMNS + lane)));
        }
        self.of_group.iter_mut().for_each(|parts| parts.resize(rows, 0.0));
    }

    /// The turn of each column in a group, and those of its rows.
    #[inline(always)]
    pub fn columns_from(&mut self, simd: S, column: usize) -> (Vector<S>, impl Iterator<Item = Vector<S>>) {
        let (Self { phase, of_lanes, of_group: [re, im] }, width) = (self, Vector::<S>::WIDTH);
        let per_row = phase.chirp.0.wrapping_mul((2 * column * COLUMNS) as u64);
        let within = top_bits_of(simd, |lane| per_row.wrapping_mul(lane as u64));
        for (first, (re, im)) in (0..).step_by(width).zip(re.chunks_exact_mut(width).zip(im.chunks_exact_mut(width))) {
            let turns = phasor(simd, within + top_bits(per_row.wrapping_mul(first)));
            turns.re.store_slice(re);
            turns.im.store_slice(im);
        }
        let turn = phasors_of(simd, |lane| phase.at(column + lane).wrapping_sub(phase.at(lane)));
        let of_rows = of_lanes.iter().zip(re.iter().zip(&*im)).map(
            #[inline(always)]
            move |(&of_lanes, (&re, &im))| of_lanes * Vector::splat(simd, Complex32 { re, im }),
        );
        (turn, of_rows)
    }
}

#[inline(always)]
fn phasors_of<S: Simd>(simd: S, phase: impl Fn(usize) -> u64) -> Vector<S> {
    phasor(simd, top_bits_of(simd, phase))
}

#[inline(always)]
fn top_bits_of<S: Simd>(simd: S, phase: impl Fn(usize) -> u64) -> S::u32s {
    let mut bits = S::u32s::splat(simd, 0);
    for lane in 0..Vector::<S>::WIDTH {
        bits[lane] = top_bits(phase(lane));
    }
    bits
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
