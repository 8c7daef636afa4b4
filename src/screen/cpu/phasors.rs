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
        let line = top_bits_of(simd, |lane| chirp.phase(n + lane));
        let slope = top_bits_of(simd, |lane| chirp.0.wrapping_mul(2 * (n + lane) as u64 * stride as u64));
        Self { simd, line, slope }
    }

    #[inline(always)]
    pub fn next(&mut self, curve: u32) -> Vector<S> {
        let phase = self.line + curve;
        self.line += self.slope;
        phasor(self.simd, phase)
    }
}

/// The phasors of a long spectrum, in rows of [`COLUMNS`]. The phase is quadratic, so each is the product of
/// three, all of which serve many samples: one for its row and lane, one for its column, and one for its row
/// and group of columns.
pub struct Dechirper<S: Simd> {
    of_lanes: Vec<Vector<S>>,
    of_columns: Vec<Vector<S>>,
    /// The real parts and the imaginary ones, by [group][row]. They serve every spectrum of one chirp and length.
    of_groups: [Vec<f32>; 2],
    made_for: Option<(Chirp, usize)>,
}

impl<S: Simd> Default for Dechirper<S> {
    fn default() -> Self {
        Self { of_lanes: Vec::new(), of_columns: Vec::new(), of_groups: Default::default(), made_for: None }
    }
}

impl<S: Simd> Dechirper<S> {
    /// For the spectrum from sample `start` on. Each sample turns by `shift` more than the one before.
    #[inline(always)]
    pub fn prepare(&mut self, simd: S, chirp: Chirp, start: usize, rows: usize, shift: u64) {
        let (width, times) = (Vector::<S>::WIDTH, |phase: u64, count: usize| phase.wrapping_mul(count as u64));
        let phase = |n: usize| chirp.phase(start + n).wrapping_add(times(shift, n));
        // From one lane to the next, a phase grows by so much more for each sample that lies before both.
        let per_lane_and_sample = times(chirp.0, 2);
        let first = top_bits_of(simd, |lane| phase(lane).wrapping_sub(phase(0)));

        self.of_lanes.clear();
        for n in (0..rows).map(|row| row * COLUMNS) {
            self.of_lanes
                .push(phasor(simd, first + lanes_of(simd, times(per_lane_and_sample, n)) + top_bits(phase(n))));
        }
        self.of_columns.clear();
        for n in (0..COLUMNS).step_by(width) {
            self.of_columns.push(phasor(
                simd,
                lanes_of(simd, times(per_lane_and_sample, n)) + top_bits(phase(n).wrapping_sub(phase(0))),
            ));
        }
        if self.made_for.replace((chirp, rows)) == Some((chirp, rows)) {
            return;
        }
        self.of_groups.iter_mut().for_each(|parts| parts.resize(rows * COLUMNS / width, 0.0));
        let [re, im] = &mut self.of_groups;
        for (nth, (re, im)) in re.chunks_exact_mut(width).zip(im.chunks_exact_mut(width)).enumerate() {
            let (group, row) = ((nth * width) >> rows.ilog2(), (nth * width) & (rows - 1));
            let per_row = times(per_lane_and_sample, group * width * COLUMNS);
            let turns = phasor(simd, lanes_of(simd, per_row) + top_bits(times(per_row, row)));
            turns.re.store_slice(re);
            turns.im.store_slice(im);
        }
    }

    /// The turn of each column in a group, and the rest of each row's.
    #[inline(always)]
    pub fn turns(&self, simd: S, group: usize) -> (Vector<S>, impl Iterator<Item = Vector<S>>) {
        let (first, [re, im]) = (group * self.of_lanes.len(), &self.of_groups);
        let of_rows = self.of_lanes.iter().zip(re[first..].iter().zip(&im[first..])).map(
            #[inline(always)]
            move |(&of_lanes, (&re, &im))| of_lanes * Vector::splat(simd, Complex32 { re, im }),
        );
        (self.of_columns[group], of_rows)
    }
}

/// A phase times the number of each lane. With so few, its top bits are enough.
#[inline(always)]
fn lanes_of<S: Simd>(simd: S, phase: u64) -> S::u32s {
    S::u32s::from_fn(simd, |lane| lane as u32) * top_bits(phase)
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
