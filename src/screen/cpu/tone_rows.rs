//! Makes the spectrogram that the CPU screens for tones at one coarse drift rate: a row of 12-bit cells for each spectrum.
//!
//! Long spectra take the four-step FFT of `fft`, which dechirps the samples as it loads them and squares the results as it
//! stores them. Short ones fit the cache anyway, and are left to rustfft.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use num_complex::Complex32;
use rustfft::FftPlanner;

use super::buffers::at_least;
use super::fft::{COLUMNS, LongFft};
use super::simd::level;
use super::tone_tree::SPARE_CELLS;
use super::vector::Vector;
use crate::science::spectra::{narrow, phasor};
use crate::science::tones::{Detector, Subband};
use crate::screen::fixed_point::round_up;
use crate::screen::tones::{GREATEST_CELL, gain};

/// Padded spectra of at least this length take the four-step FFT.
const SHORTEST_LONG_FFT: usize = 1 << 14;

/// Fills the start of `rows`, and leaves [`SPARE_CELLS`] more values after them.
pub fn make_rows(subband: &Subband, detector: &Detector, rate: i64, rows: &mut Vec<u16>) {
    let coherence_level = &detector.coherence_level;
    let len = coherence_level.tree.rows * detector.width();
    let rows = &mut at_least(rows, len + SPARE_CELLS)[..len];
    let chirp = coherence_level.chirp(rate);
    let phasors = Vec::from_iter((0..coherence_level.fft_len).map(|n| narrow(phasor(chirp.phase(n)))));
    let maker = RateRows { subband, detector, rate, phasors };
    let padded_len = 2 * coherence_level.fft_len;
    dispatch!(level(), simd => match (padded_len >= SHORTEST_LONG_FFT).then(|| LongFft::new(simd, padded_len)).flatten() {
        Some(fft) => maker.with_long_fft(&fft, rows),
        None => maker.with_rustfft(rows),
    })
}

struct RateRows<'a> {
    subband: &'a Subband,
    detector: &'a Detector,
    rate: i64,
    /// The factor that dechirps each sample of a spectrum.
    phasors: Vec<Complex32>,
}

impl RateRows<'_> {
    /// Copies a row's window out of all its spectrum's cells. What lies beyond the subband is 0.
    fn store(&self, row: usize, spectrum: &[u16], out: &mut [u16]) {
        let first_cell = self.detector.first_cell(self.rate, row);
        let [start, end] =
            [0, spectrum.len() as i64].map(|cell| (cell - first_cell).clamp(0, out.len() as i64) as usize);
        out[..start].fill(0);
        out[end..].fill(0);
        out[start..end].copy_from_slice(&spectrum[(first_cell.max(0) as usize).min(spectrum.len())..][..end - start]);
    }

    #[inline(always)]
    fn with_rustfft(&self, rows: &mut [u16]) {
        let fft_len = self.phasors.len();
        let fft = FftPlanner::new().plan_fft_inverse(2 * fft_len);
        let gain = gain(self.detector);
        let mut values = vec![Complex32::ZERO; 2 * fft_len];
        let mut scratch = vec![Complex32::ZERO; fft.get_inplace_scratch_len()];
        let mut powers = vec![0.0; 2 * fft_len];
        let mut spectrum = vec![0; 2 * fft_len];
        for (row, out) in rows.chunks_mut(self.detector.width()).enumerate() {
            powers.fill(0.0);
            for polarisation in 0..self.subband.polarisations {
                let samples = self.subband.spectrum_samples(polarisation, row, fft_len);
                for ((value, &[re, im]), phasor) in values.iter_mut().zip(samples).zip(&self.phasors) {
                    *value = Complex32::new(re.into(), im.into()) * phasor;
                }
                values[fft_len..].fill(Complex32::ZERO);
                fft.process_with_scratch(&mut values, &mut scratch);
                powers.iter_mut().zip(&values).for_each(|(power, value)| *power += value.norm_sqr());
            }
            spectrum.iter_mut().zip(&powers).for_each(|(cell, power)| *cell = round_up(power * gain, GREATEST_CELL));
            self.store(row, &spectrum, out);
        }
    }

    #[inline(always)]
    fn with_long_fft<S: Simd>(&self, fft: &LongFft<S>, rows: &mut [u16]) {
        let simd = fft.simd;
        let width = Vector::<S>::WIDTH;
        let fft_len = self.phasors.len();
        let gain = gain(self.detector);
        // The samples fill the first half of each column. Their phasors are in the order in which they are needed.
        let column_len = fft.rows() / 2;
        let firsts = (0..COLUMNS).step_by(width).flat_map(|column| (0..column_len).map(move |j| column + j * COLUMNS));
        let phasors = Vec::from_iter(firsts.map(|first| Vector::from_fn(simd, |lane| self.phasors[first + lane])));
        let zero = Vector::splat(simd, Complex32::ZERO);
        let one = Vector::splat(simd, Complex32::ONE);

        let mut scratch = Vec::new();
        // The powers are in the transform's own order, and are kept for only one group unless there are two polarisations.
        let group_len = COLUMNS * width;
        let mut powers = vec![0.0; if self.subband.polarisations > 1 { 2 * fft_len } else { group_len }];
        let mut group_cells = vec![0; group_len];
        let mut spectrum = vec![0; 2 * fft_len];
        for (row, out) in rows.chunks_mut(self.detector.width()).enumerate() {
            for polarisation in 0..self.subband.polarisations {
                let samples = self.subband.spectrum_samples(polarisation, row, fft_len);
                for (column, phasors) in (0..COLUMNS).step_by(width).zip(phasors.chunks(column_len)) {
                    fft.first_pass(
                        &mut scratch,
                        column,
                        one,
                        None,
                        #[inline(always)]
                        |line| {
                            let (filled, padding) = line.split_at_mut(column_len);
                            for ((value, &phasor), samples) in
                                filled.iter_mut().zip(phasors).zip(samples.chunks_exact(COLUMNS))
                            {
                                *value = widened(simd, &samples[column..][..width]) * phasor;
                            }
                            padding.fill(zero);
                        },
                    );
                }
                for group in 0..fft.rows() / width {
                    let start = group * group_len % powers.len();
                    let powers = &mut powers[start..][..group_len];
                    fft.second_pass::<false>(
                        &mut scratch,
                        group,
                        #[inline(always)]
                        |position, quad| {
                            for (value, sums) in
                                quad.into_iter().zip(powers[position * width..].chunks_exact_mut(width))
                            {
                                let power = value.dot(value);
                                (if polarisation > 0 { power + S::f32s::from_slice(simd, sums) } else { power })
                                    .store_slice(sums);
                            }
                        },
                    );
                    if polarisation + 1 == self.subband.polarisations {
                        group_cells
                            .iter_mut()
                            .zip(&*powers)
                            .for_each(|(cell, power)| *cell = round_up(power * gain, GREATEST_CELL));
                        for (cells, &column) in group_cells.chunks_exact(width).zip(fft.positions()) {
                            spectrum[column as usize * fft.rows() + group * width..][..width].copy_from_slice(cells);
                        }
                    }
                }
            }
            self.store(row, &spectrum, out);
        }
    }
}

/// Converts a vector's worth of samples. Taking both parts as one integer lets this compile to a few shifts.
#[inline(always)]
fn widened<S: Simd>(simd: S, samples: &[[i8; 2]]) -> Vector<S> {
    const MOST_LANES: usize = 16;
    let mut re = [0.0; MOST_LANES];
    let mut im = [0.0; MOST_LANES];
    for (lane, sample) in samples.iter().enumerate() {
        let pair = i32::from(i16::from_le_bytes(sample.map(|part| part as u8)));
        re[lane] = (pair << 24 >> 24) as f32;
        im[lane] = (pair >> 8) as f32;
    }
    Vector { re: S::f32s::from_slice(simd, &re[..samples.len()]), im: S::f32s::from_slice(simd, &im[..samples.len()]) }
}
