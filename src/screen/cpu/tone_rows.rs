//! Makes the spectrograms that the CPU screens for tones at a group of coarse drift rates: a row of 12-bit cells for each
//! rate and spectrum. This file transforms the samples at the group's middle rate, and `tone_cells` does the rest.
//!
//! Long spectra take the four-step FFT of `fft`, which dechirps the samples as it loads them. Short ones fit the cache
//! anyway, and are left to rustfft.

use std::ops::Range;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use num_complex::Complex32;
use rayon::prelude::*;
use rustfft::FftPlanner;

use super::buffers::at_least;
use super::fft::{COLUMNS, LongFft};
use super::simd::level;
use super::tone_cells::CellMaker;
use super::tone_tree::SPARE_CELLS;
use super::vector::Vector;
use crate::science::spectra::{narrow, phasor};
use crate::science::tones::{Detector, Subband};
use crate::screen::rate_groups::middle_of;

/// Padded spectra of at least this length take the four-step FFT.
const SHORTEST_LONG_FFT: usize = 1 << 14;

/// Fills the start of each of the `spectrograms`, which are of the rates from `first_rate` on, and leaves [`SPARE_CELLS`]
/// more values after that. The rows are shared out among some `threads`. Call it within a thread pool.
pub fn make_rows(
    subband: &Subband,
    detector: &Detector,
    first_rate: i64,
    spectrograms: &mut [Vec<u16>],
    threads: usize,
) {
    let coherence_level = &detector.coherence_level;
    let rates = first_rate..first_rate + spectrograms.len() as i64;
    let chirp = coherence_level.chirp(first_rate + middle_of(&rates));
    let phasors = Vec::from_iter((0..coherence_level.fft_len).map(|n| narrow(phasor(chirp.phase(n)))));
    let maker = GroupRows { subband, detector, rates, phasors };

    let row_count = coherence_level.tree.rows;
    let mut rows = Vec::from_iter((0..row_count).map(|index| RowOfEachRate { index, cells: Vec::new() }));
    for spectrogram in spectrograms {
        let cells = at_least(spectrogram, row_count * detector.width() + SPARE_CELLS);
        rows.iter_mut().zip(cells.chunks_mut(detector.width())).for_each(|(row, cells)| row.cells.push(cells));
    }
    let padded_len = 2 * coherence_level.fft_len;
    rows.par_chunks_mut(row_count.div_ceil(threads)).for_each(|rows| {
        dispatch!(level(), simd => match (padded_len >= SHORTEST_LONG_FFT).then(|| LongFft::new(simd, padded_len)).flatten() {
            Some(fft) => maker.with_long_fft(&fft, rows),
            None => maker.with_rustfft(simd, rows),
        });
    });
}

struct RowOfEachRate<'a> {
    index: usize,
    cells: Vec<&'a mut [u16]>,
}

struct GroupRows<'a> {
    subband: &'a Subband,
    detector: &'a Detector,
    rates: Range<i64>,
    /// The factor that dechirps each sample of a spectrum, at the middle rate.
    phasors: Vec<Complex32>,
}

impl GroupRows<'_> {
    #[inline(always)]
    fn with_rustfft<S: Simd>(&self, simd: S, rows: &mut [RowOfEachRate]) {
        let fft_len = self.phasors.len();
        let fft = FftPlanner::new().plan_fft_inverse(2 * fft_len);
        let mut spectra = vec![vec![Complex32::ZERO; 2 * fft_len]; self.subband.polarisations];
        let mut scratch = vec![Complex32::ZERO; fft.get_inplace_scratch_len()];
        let mut cell_maker = CellMaker::new(self.detector, self.subband.polarisations, self.rates.clone());
        for row in rows {
            for (polarisation, values) in spectra.iter_mut().enumerate() {
                let samples = self.subband.spectrum_samples(polarisation, row.index, fft_len);
                for ((value, &[re, im]), phasor) in values.iter_mut().zip(samples).zip(&self.phasors) {
                    *value = Complex32::new(re.into(), im.into()) * phasor;
                }
                values[fft_len..].fill(Complex32::ZERO);
                fft.process_with_scratch(values, &mut scratch);
            }
            cell_maker.make_row(
                simd,
                row.index,
                &mut row.cells,
                #[inline(always)]
                |polarisation, cell| {
                    let parts: &[f32] = bytemuck::cast_slice(&spectra[polarisation][cell..][..Vector::<S>::WIDTH]);
                    let (low, high) = parts.split_at(Vector::<S>::WIDTH);
                    let (re, im) = S::f32s::from_slice(simd, low).deinterleave(S::f32s::from_slice(simd, high));
                    Vector { re, im }
                },
            );
        }
    }

    #[inline(always)]
    fn with_long_fft<S: Simd>(&self, fft: &LongFft<S>, rows: &mut [RowOfEachRate]) {
        let simd = fft.simd;
        let width = Vector::<S>::WIDTH;
        let fft_len = self.phasors.len();
        // The samples fill the first half of each column. Their phasors are in the order in which they are needed.
        let column_len = fft.rows() / 2;
        let firsts = (0..COLUMNS).step_by(width).flat_map(|column| (0..column_len).map(move |j| column + j * COLUMNS));
        let phasors = Vec::from_iter(firsts.map(|first| Vector::from_fn(simd, |lane| self.phasors[first + lane])));
        let zero = Vector::splat(simd, Complex32::ZERO);
        let one = Vector::splat(simd, Complex32::ONE);

        let mut spectra = vec![Vec::new(); self.subband.polarisations];
        let mut cell_maker = CellMaker::new(self.detector, self.subband.polarisations, self.rates.clone());
        for row in rows {
            for (polarisation, scratch) in spectra.iter_mut().enumerate() {
                let samples = self.subband.spectrum_samples(polarisation, row.index, fft_len);
                for (column, phasors) in (0..COLUMNS).step_by(width).zip(phasors.chunks(column_len)) {
                    fft.first_pass(
                        scratch,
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
                fft.finish(scratch);
            }
            cell_maker.make_row(
                simd,
                row.index,
                &mut row.cells,
                #[inline(always)]
                |polarisation, cell| fft.outputs_around(&spectra[polarisation], cell),
            );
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
