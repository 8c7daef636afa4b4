//! From samples to powers, naming the spectra that may hold a spike or an autocorrelation.

use std::f32::consts::PI;
use std::sync::Arc;

use multiversion::multiversion;
use num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

use super::Task;
use super::autocorr::CosineTransform;
use super::lanes::{Floats, LANES, Powers, sum_and_peak};
use crate::science::spectra::Chirp;
use crate::science::{Kind, Length};
use crate::screen::sighting::Sighting;
use crate::screen::{MARGIN, Profile, SILENCE, Stage};

/// Short spectra are transformed this many samples at a time.
const CHUNK: usize = 8192;

/// Over so few samples, 32 bits of the phase's slope are enough.
const BLOCK: usize = 256;

#[derive(Default)]
pub struct Workspace {
    values: Vec<Complex32>,
    scratch: Vec<Complex32>,
    squares: Vec<f32>,
    powers: Vec<Floats>,
}

fn at_least<T: Clone + Default>(buffer: &mut Vec<T>, len: usize) -> &mut [T] {
    if buffer.len() < len {
        buffer.resize(len, T::default());
    }
    &mut buffer[..len]
}

pub struct Transformer {
    fft: Arc<dyn Fft<f32>>,
    cosine: Option<CosineTransform>,
}

impl Transformer {
    pub fn new(planner: &mut FftPlanner<f32>, length: &Length) -> Self {
        Self {
            fft: planner.plan_fft_inverse(length.fft_len),
            cosine: (length.autocorrs && length.fft_len >= 4).then(|| CosineTransform::new(planner, length.fft_len)),
        }
    }

    /// Returns every spectrum's powers if `keep`.
    pub fn screen<'a>(
        &self,
        task: &Task,
        workspace: &'a mut Workspace,
        keep: bool,
        profile: &mut Profile,
    ) -> Powers<'a> {
        let (search, fft_len) = (&task.job.search, self.fft.len());
        let (chunk, pitch) = (CHUNK.max(fft_len), Powers::pitch_for(fft_len));
        let kept = if keep { search.samples.len() } else { chunk } / fft_len;
        let powers = at_least(&mut workspace.powers, kept * pitch);
        let cosine = self.cosine.as_ref().filter(|_| task.wants(Kind::Autocorr));
        let scratch_len = self.fft.get_inplace_scratch_len().max(cosine.map_or(0, CosineTransform::scratch_len));
        let scratch = at_least(&mut workspace.scratch, scratch_len);
        let silent_sum = SILENCE * task.level() * fft_len as f32;
        let name_peak = |kind, spectrum, (sum, peak): (f32, f32)| {
            let estimate = peak * fft_len as f32 / sum * (1.0 + MARGIN);
            if estimate >= task.job.bar(kind) {
                task.name(Sighting::new(kind, 0, spectrum, estimate));
            }
        };

        for (start, samples) in (0..).step_by(chunk).zip(search.samples.chunks(chunk)) {
            let (first, values) = (start / fft_len, at_least(&mut workspace.values, samples.len()));
            let rows = &mut powers[first % kept * pitch..];
            profile.time(Stage::Dechirp, fft_len, || dechirp(samples, search.chirp(task.pair), start, values));
            profile.time(Stage::Fft, fft_len, || self.fft.process_with_scratch(values, scratch));
            profile.time(Stage::Power, fft_len, || {
                for (m, (values, rows)) in values.chunks(fft_len).zip(rows.chunks_mut(pitch)).enumerate() {
                    let peak = take_powers(values, rows.as_flattened_mut());
                    if task.wants(Kind::Spike) && peak.0 > silent_sum {
                        name_peak(Kind::Spike, first + m, peak);
                    }
                }
            });
            let Some(cosine) = cosine else { continue };
            let squares = at_least(&mut workspace.squares, fft_len / 2);
            profile.time(Stage::Autocorr, fft_len, || {
                for (m, rows) in rows.chunks(pitch).take(samples.len() / fft_len).enumerate() {
                    let peak = cosine.sum_and_peak(&rows.as_flattened()[..fft_len], values, scratch, squares);
                    name_peak(Kind::Autocorr, first + m, peak);
                }
            });
        }
        Powers { rows: powers, pitch }
    }
}

/// exp(2πi · `phase` / 2³²): a polynomial over the half turn around 0, negated for the other half.
#[inline(always)]
fn phasor(phase: u32) -> Complex32 {
    let x = (phase << 1) as i32 as f32 * (PI / 4_294_967_296.0);
    let xx = x * x;
    // Minimax fits, within 1e-7.
    let cos =
        0.999_999_94 + xx * (-0.499_999_05 + xx * (4.166_358_5e-2 + xx * (-1.385_370_4e-3 + xx * 2.315_393_2e-5)));
    let sin = x * (1.0 + xx * (-0.166_666_57 + xx * (8.333_017e-3 + xx * (-1.980_661_5e-4 + xx * 2.600_054_8e-6))));
    let flip = phase.wrapping_add(0x4000_0000) & 0x8000_0000;
    Complex32::new(f32::from_bits(cos.to_bits() ^ flip), f32::from_bits(sin.to_bits() ^ flip))
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn dechirp(samples: &[Complex32], chirp: Chirp, start: usize, out: &mut [Complex32]) {
    let top = |phase: u64| (phase >> 32) as u32;
    let curve: [u32; BLOCK] = std::array::from_fn(|i| top(chirp.phase(i)));
    for (n, (samples, out)) in (start..).step_by(BLOCK).zip(samples.chunks(BLOCK).zip(out.chunks_mut(BLOCK))) {
        let (mut line, slope) = (top(chirp.phase(n)), top(chirp.0.wrapping_mul(2 * n as u64)));
        for ((out, sample), curve) in out.iter_mut().zip(samples).zip(curve) {
            *out = sample * phasor(line.wrapping_add(curve));
            line = line.wrapping_add(slope);
        }
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn take_powers(values: &[Complex32], powers: &mut [f32]) -> (f32, f32) {
    for (power, value) in powers.iter_mut().zip(values) {
        *power = value.norm_sqr();
    }
    if values.len() < LANES {
        powers[values.len()..].fill(0.0);
    }
    sum_and_peak(&powers[..values.len()])
}

#[cfg(test)]
mod tests {
    #[test]
    fn phasor_is_accurate() {
        for phase in (0..=u32::MAX).step_by(65_521) {
            let (got, want) = (super::phasor(phase), crate::science::spectra::phasor(u64::from(phase) << 32));
            assert!((f64::from(got.re) - want.re).hypot(f64::from(got.im) - want.im) < 4e-7, "{phase}");
        }
    }
}
