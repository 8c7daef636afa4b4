//! From samples to powers, naming the spectra that may hold a spike or an autocorrelation.

use std::f32::consts::PI;
use std::sync::Arc;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x8, i32x8, u32x8};
use num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

use super::autocorr::CosineTransform;
use super::fft::{COLUMNS, Cell, LongFft, SHORTEST, Vector, WIDTH};
use super::lanes::{Floats, Peak, at_least, level};
use super::powers::Powers;
use super::task::Task;
use crate::science::spectra::Chirp;
use crate::science::{Kind, Length};
use crate::screen::candidate::RawCandidate;
use crate::screen::margin::{MARGIN, SILENCE};
use crate::screen::{Profile, Stage};

/// Short spectra are transformed this many samples at a time.
const CHUNK: usize = 2048;

/// Over so few steps, 32 bits of the phase's slope are enough.
const STEPS: usize = 256;

#[derive(Default)]
pub struct Workspace {
    cells: Vec<Cell>,
    values: Vec<Complex32>,
    scratch: Vec<Complex32>,

    /// Cells for their alignment, which makes each row of lanes one cache line.
    powers: Vec<Cell>,
}

/// The samples as [`LongFft`] reads them at any length: [group of columns][row].
pub fn by_columns(samples: &[Complex32]) -> Vec<Cell> {
    let group = |column: usize| samples.chunks_exact(COLUMNS).map(move |row| Cell::from_fn(|lane| row[column + lane]));
    (0..COLUMNS).step_by(WIDTH).flat_map(group).collect()
}

enum Method {
    Short(Arc<dyn Fft<f32>>),
    Long(LongFft),
}

pub struct Transformer {
    fft_len: usize,
    method: Method,
    cosine: Option<CosineTransform>,
}

impl Transformer {
    pub fn new(planner: &mut FftPlanner<f32>, length: &Length) -> Self {
        let fft_len = length.fft_len;
        let method = if fft_len < SHORTEST {
            Method::Short(planner.plan_fft_inverse(fft_len))
        } else {
            Method::Long(LongFft::new(fft_len))
        };
        Self { fft_len, method, cosine: length.autocorrs.then(|| CosineTransform::new(fft_len)) }
    }

    /// Returns every spectrum's powers if `keep`.
    pub fn screen<'a>(
        &self,
        task: &Task,
        workspace: &'a mut Workspace,
        keep: bool,
        profile: &mut Profile,
    ) -> Powers<'a> {
        let (search, fft_len) = (&task.job.search, self.fft_len);
        let (chunk, pitch, chirp) = (CHUNK.max(fft_len), Powers::pitch_for(fft_len), search.spec.chirp(task.pair));
        let kept = if keep { search.samples.len() } else { chunk } / fft_len;
        let Workspace { cells, values, scratch, powers } = workspace;
        let powers: &mut [Floats] = bytemuck::cast_slice_mut(at_least(powers, kept * pitch));
        let cosine = self.cosine.as_ref().filter(|_| task.wants(Kind::Autocorr));
        let name_peak = |kind, spectrum, peak: Peak, silent_sum| {
            let estimate = peak.greatest * fft_len as f32 / peak.sum * (1.0 + MARGIN);
            if task.wants(kind) && peak.sum > silent_sum && estimate >= task.job.floor(kind) {
                task.name(RawCandidate::new(kind, 0, spectrum, estimate));
            }
        };
        let name_spike =
            |spectrum, peak| name_peak(Kind::Spike, spectrum, peak, SILENCE * task.level() * fft_len as f32);

        for (start, samples) in (0..).step_by(chunk).zip(search.samples.chunks(chunk)) {
            let first = start / fft_len;
            let rows = &mut powers[first % kept * pitch..][..samples.len() / fft_len * pitch];
            profile.time(Stage::Fft, fft_len, || match &self.method {
                Method::Long(fft) => {
                    let out = (keep || cosine.is_some()).then_some(rows.as_flattened_mut());
                    let cells = at_least(cells, fft.scratch_len());
                    name_spike(
                        first,
                        dispatch!(level(), simd => long_spectrum(simd, fft, task.columns, chirp, start, cells, out)),
                    );
                }
                Method::Short(fft) => {
                    let values = at_least(values, samples.len());
                    dispatch!(level(), simd => dechirp(simd, samples, chirp, start, values));
                    fft.process_with_scratch(values, at_least(scratch, fft.get_inplace_scratch_len()));
                    for (m, (values, rows)) in values.chunks(fft_len).zip(rows.chunks_mut(pitch)).enumerate() {
                        name_spike(first + m, take_powers(values, rows.as_flattened_mut()));
                    }
                }
            });
            let Some(cosine) = cosine else { continue };
            profile.time(Stage::Autocorr, fft_len, || {
                for (m, rows) in rows.chunks(pitch).enumerate() {
                    name_peak(Kind::Autocorr, first + m, cosine.peak(&rows.as_flattened()[..fft_len], cells), 0.0);
                }
            });
        }
        Powers { rows: powers, pitch, fft_len }
    }
}

/// exp(2πi · `phase` / 2³²): polynomials over the half turn around 0, negated for the other half.
#[inline(always)]
fn phasor<S: Simd>(simd: S, phase: u32x8<S>) -> Vector<S> {
    // Minimax fits in x², highest power first, within 1e-7.
    const COS: [f32; 5] = [2.315_393_2e-5, -1.385_370_4e-3, 4.166_358_5e-2, -0.499_999_05, 0.999_999_94];
    const SIN: [f32; 5] = [2.600_054_8e-6, -1.980_661_5e-4, 8.333_017e-3, -0.166_666_57, 1.0];
    let x = (phase + phase).bitcast::<i32x8<S>>().to_float::<f32x8<S>>() * (PI / 4_294_967_296.0);
    let (xx, mut cos, mut sin) = (x * x, f32x8::splat(simd, COS[0]), f32x8::splat(simd, SIN[0]));
    for i in 1..COS.len() {
        (cos, sin) = (cos.mul_add(xx, COS[i]), sin.mul_add(xx, SIN[i]));
    }
    let flip = (phase + 0x4000_0000) & 0x8000_0000;
    Vector { re: (cos.to_bits() ^ flip).bitcast(), im: ((sin * x).to_bits() ^ flip).bitcast() }
}

/// The dechirping phasors of eight neighbouring samples, then of the eight `stride` further on, and
/// so on for up to [`STEPS`] steps.
struct Phasors<S: Simd> {
    simd: S,
    line: u32x8<S>,
    slope: u32x8<S>,
}

impl<S: Simd> Phasors<S> {
    /// What step j adds to the straight line of its phase.
    fn curve(chirp: Chirp, stride: usize) -> [u32; STEPS] {
        std::array::from_fn(|j| top_bits(chirp.phase(j * stride)))
    }

    #[inline(always)]
    fn new(simd: S, chirp: Chirp, n: usize, stride: usize) -> Self {
        let line = std::array::from_fn(|lane| top_bits(chirp.phase(n + lane)));
        let slope = std::array::from_fn(|lane| top_bits(chirp.0.wrapping_mul(2 * (n + lane) as u64 * stride as u64)));
        Self { simd, line: u32x8::load_array(simd, line), slope: u32x8::load_array(simd, slope) }
    }

    #[inline(always)]
    fn next(&mut self, curve: u32) -> Vector<S> {
        let phase = self.line + curve;
        self.line += self.slope;
        phasor(self.simd, phase)
    }
}

#[inline(always)]
fn top_bits(phase: u64) -> u32 {
    (phase.wrapping_add(1 << 31) >> 32) as u32
}

#[inline(always)]
fn long_spectrum<S: Simd>(
    simd: S,
    fft: &LongFft,
    columns: &[Cell],
    chirp: Chirp,
    start: usize,
    scratch: &mut [Cell],
    mut powers: Option<&mut [f32]>,
) -> Peak {
    let curve = Phasors::<S>::curve(chirp, COLUMNS);
    let all_rows = columns.len() / (COLUMNS / WIDTH);
    let (mut sums, mut tops) = (f32x8::splat(simd, 0.0), f32x8::splat(simd, 0.0));
    let mut unkept = [[0.0; WIDTH]; COLUMNS];
    let samples_of = |column: usize| &columns[column / WIDTH * all_rows + start / COLUMNS..][..fft.rows()];
    fft.transform(
        simd,
        scratch,
        samples_of,
        #[inline(always)]
        |column, line| {
            for (part, (line, samples)) in line.chunks_mut(STEPS).zip(samples_of(column).chunks(STEPS)).enumerate() {
                let mut phasors = Phasors::new(simd, chirp, start + column + part * STEPS * COLUMNS, COLUMNS);
                for ((cell, samples), &curve) in line.iter_mut().zip(samples).zip(&curve) {
                    cell.store(samples.load(simd) * phasors.next(curve));
                }
            }
        },
        #[inline(always)]
        |group, row| {
            let out = powers
                .as_mut()
                .map_or(&mut unkept[..], |powers| &mut powers.as_chunks_mut().0[group * COLUMNS..][..COLUMNS]);
            for (out, &position) in out.iter_mut().zip(fft.positions()) {
                let value = row[position as usize % COLUMNS].load(simd);
                value.dot(value).store_array(out);
            }
            let first = f32x8::load_array_ref(simd, &out[0]);
            let (mut sum, mut top) = (first, if group == 0 { first.shift_elements_left::<1>(0.0) } else { first });
            const { assert!(COLUMNS % 3 == 1) };
            for three in out[1..].as_chunks::<3>().0 {
                let [a, b, c] = [0, 1, 2].map(|i| f32x8::load_array_ref(simd, &three[i]));
                (sum, top) = (sum + (a + b + c), top.max(a.max(b).max(c)));
            }
            (sums, tops) = (sums + sum, tops.max(top));
        },
    );
    Peak { sum: sums.reduce_sum(), greatest: tops.reduce_max() }
}

#[inline(always)]
fn dechirp<S: Simd>(simd: S, samples: &[Complex32], chirp: Chirp, start: usize, out: &mut [Complex32]) {
    const { assert!(CHUNK <= STEPS * WIDTH) };
    let mut phasors = Phasors::new(simd, chirp, start, WIDTH);
    for ((out, samples), curve) in
        out.chunks_mut(WIDTH).zip(samples.chunks(WIDTH)).zip(Phasors::<S>::curve(chirp, WIDTH))
    {
        let turn = phasors.next(curve);
        for (lane, (out, sample)) in out.iter_mut().zip(samples).enumerate() {
            *out = sample * Complex32::new(turn.re[lane], turn.im[lane]);
        }
    }
}

/// Lanes beyond the spectrum's end are cleared.
fn take_powers(values: &[Complex32], powers: &mut [f32]) -> Peak {
    let (powers, beyond) = powers.split_at_mut(values.len());
    powers.iter_mut().zip(values).for_each(|(power, value)| *power = value.norm_sqr());
    beyond.fill(0.0);
    Peak::of(powers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn phasor_is_accurate() {
        for phase in (0..=u32::MAX).step_by(65_521) {
            let (re, im) = dispatch!(level(), simd => {
                let got = phasor(simd, u32x8::splat(simd, phase));
                (got.re[0], got.im[0])
            });
            let want = crate::science::spectra::phasor(u64::from(phase) << 32);
            assert!((f64::from(re) - want.re).hypot(f64::from(im) - want.im) < 4e-7, "{phase}");
        }
    }
}
