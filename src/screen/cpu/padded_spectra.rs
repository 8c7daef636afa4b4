//! Holds all of a search's spectra at one drift rate, padded to twice their length, and interpolates from them the
//! powers at nearby rates.
//!
//! A padded spectrum has two *cells* for each bin. It is stored as four *planes*, so that the cells which one tap reads
//! for neighbouring bins lie side by side. Each plane ends with a copy of its own start, because frequencies wrap round.
//!
//! ```text
//! [spectrum][even cells, odd cells][real parts, imaginary parts][fft_len + OVERHANG]
//! ```

use std::sync::Arc;

use fearless_simd::prelude::*;
use num_complex::Complex32;
use rayon::prelude::*;
use rustfft::{Fft, FftPlanner};

use super::buffers::at_least;
use super::bundle_taps::{TAPS, Taps, taper};
use super::lanes::{LANES, larger};
use super::short_spectra::dechirp;
use super::vector::Vector;
use crate::science::spectra::{Chirp, narrow, turn};
use crate::screen::margin::interpolated_level;

/// This many vectors of bins are summed at once, which keeps a processor's multipliers busy.
const VECTORS_AT_ONCE: usize = 4;

/// The number of bins in a *span*, which are interpolated together.
pub const SPAN_BINS: usize = 256;

/// How much of its start a plane repeats. It is an odd number of cache lines, which spreads the planes over the cache.
const OVERHANG: usize = SPAN_BINS + LANES;

/// The transform that makes the padded spectra of one FFT length.
pub struct PaddingTransform {
    fft: Arc<dyn Fft<f32>>,
    /// Each sample's factor for the even cells, and for the odd ones. Both include the taper.
    factors: [Vec<Complex32>; 2],
}

impl PaddingTransform {
    pub fn new(fft_len: usize) -> Self {
        // The odd cells are the bins of samples that turn by half a turn more over the spectrum.
        let factor = |n: f64, parity: f64| narrow(turn(parity * n / (2 * fft_len) as f64) * taper(n, fft_len));
        Self {
            fft: FftPlanner::new().plan_fft_inverse(fft_len),
            factors: [0.0, 1.0].map(|parity| (0..fft_len).map(|n| factor(n as f64, parity)).collect()),
        }
    }

    /// Dechirps and transforms all the samples, on the threads of the present pool. `buffer` holds the outcome.
    pub fn apply<'a, S: Simd>(
        &self,
        simd: S,
        samples: &[Complex32],
        chirp: Chirp,
        buffer: &'a mut Vec<f32>,
    ) -> PaddedSpectra<'a> {
        let fft_len = self.fft.len();
        let floats_per_spectrum = 4 * (fft_len + OVERHANG);
        let planes = at_least(buffer, samples.len() / fft_len * floats_per_spectrum);
        let new_scratch =
            || [fft_len, fft_len, self.fft.get_inplace_scratch_len()].map(|len| vec![Complex32::ZERO; len]);
        let spectra = samples.par_chunks_exact(fft_len).zip(planes.par_chunks_mut(floats_per_spectrum)).enumerate();
        let error_levels =
            spectra.map_init(new_scratch, |[dechirped, cells, scratch], (spectrum, (samples, planes))| {
                dechirp(simd, samples, chirp, spectrum * fft_len, dechirped);
                let mut greatest_power = 0.0;
                for (factors, planes) in self.factors.iter().zip(planes.chunks_mut(floats_per_spectrum / 2)) {
                    multiply(simd, dechirped, factors, cells);
                    self.fft.process_with_scratch(cells, scratch);
                    greatest_power = larger(store_as_planes(simd, cells, planes), greatest_power);
                }
                interpolated_level(greatest_power)
            });
        PaddedSpectra { fft_len, error_levels: error_levels.collect(), planes }
    }
}

fn multiply<S: Simd>(simd: S, samples: &[Complex32], factors: &[Complex32], products: &mut [Complex32]) {
    simd.vectorize(
        #[inline(always)]
        || products.iter_mut().zip(samples).zip(factors).for_each(|((out, sample), factor)| *out = sample * factor),
    );
}

/// Fills a plane of real parts and one of imaginary parts, and returns the greatest power among the cells.
fn store_as_planes<S: Simd>(simd: S, cells: &[Complex32], planes: &mut [f32]) -> f32 {
    let width = Vector::<S>::WIDTH;
    let (re, im) = planes.split_at_mut(cells.len() + OVERHANG);
    let greatest_power = simd.vectorize(
        #[inline(always)]
        || {
            let mut maxima = S::f32s::splat(simd, 0.0);
            let parts = re.chunks_exact_mut(width).zip(im.chunks_exact_mut(width));
            for (cells, (re, im)) in cells.chunks_exact(width).zip(parts) {
                let cells = Vector::from_complex(simd, cells);
                cells.re.store_slice(re);
                cells.im.store_slice(im);
                maxima = maxima.max(cells.dot(cells));
            }
            maxima.reduce_max()
        },
    );
    re.copy_within(..OVERHANG, cells.len());
    im.copy_within(..OVERHANG, cells.len());
    greatest_power
}

pub struct PaddedSpectra<'a> {
    fft_len: usize,
    planes: &'a [f32],
    /// For each spectrum, the `level` that the margin of its interpolated powers is taken from.
    pub error_levels: Vec<f32>,
}

impl PaddedSpectra<'_> {
    /// Writes the powers of one spectrum's span from `first_bin` on, and returns the greatest, even if that is bin 0's.
    #[inline(always)]
    pub fn interpolate<S: Simd>(
        &self,
        simd: S,
        spectrum: usize,
        taps: &Taps,
        first_bin: usize,
        powers: &mut [f32; SPAN_BINS],
    ) -> f32 {
        let width = Vector::<S>::WIDTH;
        let zero = Vector::splat(simd, Complex32::ZERO);
        // The even taps read one parity of cells, and the odd taps the other.
        let first_cell = taps.first_cell + 2 * first_bin;
        let planes = [self.planes_from(spectrum, first_cell), self.planes_from(spectrum, first_cell + 1)];
        let mut maxima = zero.re;
        let bins_at_once = VECTORS_AT_ONCE * width;
        for (chunk, powers) in powers.chunks_exact_mut(bins_at_once).enumerate() {
            let mut sums = [zero; VECTORS_AT_ONCE];
            for (parity, [re, im]) in planes.into_iter().enumerate() {
                let re = &re[chunk * bins_at_once..][..bins_at_once + TAPS / 2];
                let im = &im[chunk * bins_at_once..][..bins_at_once + TAPS / 2];
                for step in 0..(TAPS + 1 - parity) / 2 {
                    let weight = Vector::splat(simd, taps.weights[2 * step + parity]);
                    for (index, sum) in sums.iter_mut().enumerate() {
                        let first = index * width + step;
                        *sum = Vector::from_slices(simd, &re[first..], &im[first..]).times_onto(weight, *sum);
                    }
                }
            }
            for (sum, powers) in sums.into_iter().zip(powers.chunks_exact_mut(width)) {
                let power = sum.dot(sum);
                power.store_slice(powers);
                maxima = maxima.max(power);
            }
        }
        maxima.reduce_max()
    }

    /// The real and the imaginary parts of every other cell that a span needs, from one cell on.
    #[inline(always)]
    fn planes_from(&self, spectrum: usize, cell: usize) -> [&[f32]; 2] {
        let plane_len = self.fft_len + OVERHANG;
        let first = (4 * spectrum + 2 * (cell % 2)) * plane_len + ((cell / 2) & (self.fft_len - 1));
        let len = SPAN_BINS + TAPS / 2;
        [&self.planes[first..][..len], &self.planes[first + plane_len..][..len]]
    }
}

#[cfg(test)]
mod tests {
    use num_complex::Complex64;

    use super::*;
    use crate::science::spectra::{Transform, phasor};
    use crate::science::synth::noise;
    use crate::screen::cpu::bundle_taps::{TapSolver, greatest_chirp_offset};
    use crate::screen::cpu::simd::all_levels;
    use crate::screen::margin::FAINT_MARGIN;

    const FFT_LEN: usize = 2048;
    const SPECTRA: usize = 24;

    /// The greatest error of any amplitude, as a share of what the margin's second term allows for.
    fn share_of_allowance<S: Simd>(simd: S, samples: &[Complex32], middle: Chirp, wanted: Chirp) -> f32 {
        let mut exact_powers = vec![0.0; samples.len()];
        Transform::new(FFT_LEN).powers(samples, wanted, 0, &mut exact_powers);
        let mut buffer = Vec::new();
        let padded = PaddingTransform::new(FFT_LEN).apply(simd, samples, middle, &mut buffer);
        let solver = TapSolver::new(FFT_LEN);

        let mut greatest_share = 0.0;
        for (first_bin, exact_powers) in (0..).step_by(SPAN_BINS).zip(exact_powers.chunks(SPAN_BINS)) {
            let spectrum = first_bin / FFT_LEN;
            let taps = solver.taps(middle, wanted, spectrum);
            let mut powers = [f32::NAN; SPAN_BINS];
            let greatest = padded.interpolate(simd, spectrum, &taps, first_bin % FFT_LEN, &mut powers);
            assert_eq!(greatest, powers.into_iter().fold(0.0, larger));
            // A power's relative error is twice its amplitude's.
            let allowance = FAINT_MARGIN * padded.error_levels[spectrum].sqrt() / 2.0;
            for (power, exact) in powers.into_iter().zip(exact_powers) {
                let share = (power.sqrt() - exact.sqrt() as f32).abs() / allowance;
                assert!(share.is_finite());
                greatest_share = larger(share, greatest_share);
            }
        }
        greatest_share
    }

    #[test]
    fn interpolated_powers_use_at_most_half_of_their_allowance() {
        let middle = Chirp::new(-93.0, 1e4);
        let offset = greatest_chirp_offset(FFT_LEN) as i64;
        let noise = |n: usize| noise(3, n as i64);
        let carrier = |n: usize| turn(0.1234 * n as f64) * phasor(middle.phase(n)).conj();
        let cases: [(&str, &dyn Fn(usize) -> Complex64); 4] = [
            ("noise", &noise),
            ("a carrier", &|n| noise(n) + 100.0 * carrier(n)),
            ("a carrier at the spectra's ends", &|n| carrier(n) * f64::from((n + 40) % FFT_LEN < 80)),
            ("an impulse that wanders in from the end", &|n| noise(1) * f64::from(n % FFT_LEN == n / FFT_LEN * 40)),
        ];
        let mut greatest_share = 0.0;
        for (name, sample) in cases {
            let samples = Vec::from_iter((0..SPECTRA * FFT_LEN).map(sample).map(narrow));
            for (level, change) in
                all_levels().flat_map(|level| [-offset, offset / 7, offset].map(|change| (level, change)))
            {
                let wanted = Chirp(middle.0.wrapping_add_signed(change));
                let share = fearless_simd::dispatch!(level, simd => share_of_allowance(simd, &samples, middle, wanted));
                assert!(share < 0.5, "{name}, with a change of {change}: {share}");
                greatest_share = larger(share, greatest_share);
            }
        }
        assert!(greatest_share > 0.1, "the allowance is needlessly wide: {greatest_share}");
    }
}
