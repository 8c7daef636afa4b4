//! Finds the coarse peaks of one long spectrum at a group of coarse drift rates, as `kernels/detect/crests.cl` does at one.
//!
//! Padding a spectrum to twice its length is the same as transforming it at two *shifts*, the second half a bin
//! higher. Cell 2k + s is bin k of shift s. The crest is interpolated around the *leads*, which are the strong cells.
//!
//! Only the group's middle rate is transformed, and a convolution gives the others' cells. It leaves them at slightly
//! wrong frequencies, on which neither a crest nor an envelope depends.

use fearless_simd::prelude::*;

use super::coarse_groups::{CoarseGroup, Grouping, PointWeights, WINDOW_REACH};
use super::envelope::{Envelope, EnvelopeMeasures};
use super::fft::COLUMNS;
use super::lanes::{LANES, any_lane, larger};
use super::long_spectra::{LongSpectrum, LongSpectrumScratch};
use super::rate_group::convolve;
use super::vector::Vector;
use crate::screen::coarse_pass::{CoarsePeak, POINTS_IN_CELL, lead_power};
use crate::screen::rate_groups::{FITTED_ERROR, GROUP_RATES, MIDDLE_PLACE};
use crate::screen::{Profile, Stage};

/// The convolution copies this many vectors' surroundings before it reads any, so that no read waits for a write.
const VECTORS_AT_ONCE: usize = 16;

/// A vector of bins between the vectors below and above it, by shift and then by real and imaginary part.
type Surroundings = [[[f32; 3 * LANES]; 2]; 2];

pub struct CoarsePeakFinder<'a, S: Simd> {
    /// The spectrum at the group's middle rate.
    pub spectrum: LongSpectrum<'a, S>,
    pub grouping: &'a Grouping,
    /// This is `None` if the length has no search for autocorrelations.
    pub envelope: Option<&'a Envelope<S>>,
    /// A scratch space for each shift, which keeps its complex bins.
    pub scratch: &'a mut [LongSpectrumScratch<S>; 2],
}

impl<S: Simd> CoarsePeakFinder<'_, S> {
    /// Returns the peak of each place that has a rate. `powers` is working space for the cells of every place, by shift.
    pub fn find(mut self, group: CoarseGroup, powers: &mut [f32], profile: &mut Profile) -> [CoarsePeak; GROUP_RATES] {
        let fft_len = self.fft_len();
        let mut peaks = [CoarsePeak::UNKNOWN; GROUP_RATES];
        let places = (0..GROUP_RATES).filter(|&place| group[place].is_some());
        let cells_of = |place: usize| 2 * place * fft_len..2 * (place + 1) * fft_len;

        let mean = profile.time(Stage::Crests, fft_len, || self.transform(&mut powers[cells_of(MIDDLE_PLACE)]));
        if !mean.is_normal() {
            return peaks;
        }
        let mut crests = [0.0; GROUP_RATES];
        profile.time(Stage::Crests, fft_len, || {
            if places.clone().count() > 1 {
                self.convolve(powers);
            }
            for place in places.clone() {
                let weights = &self.grouping.point_weights[place];
                crests[place] = (self.greatest_power(&powers[cells_of(place)], weights, mean) / mean).sqrt();
            }
        });

        // The envelope's transform overwrites the cells, so it comes after all the crests.
        for place in places {
            let measures = match self.envelope {
                None => EnvelopeMeasures { greatest: 0.0, spread: 0.0 },
                Some(envelope) => profile.time(Stage::Envelopes, fft_len, || {
                    envelope.measure(self.spectrum.fft, &powers[cells_of(place)], mean, &mut self.scratch[0].bins)
                }),
            };
            // The convolution's error is greatest if all of the spectrum's energy goes into it.
            let slack = if place == MIDDLE_PLACE { 0.0 } else { FITTED_ERROR * (fft_len as f32).sqrt() };
            peaks[place] = CoarsePeak::new(fft_len, crests[place], measures.greatest, measures.spread, slack);
        }
        peaks
    }

    fn fft_len(&self) -> usize {
        self.spectrum.fft.rows() * COLUMNS
    }

    /// Makes the middle rate's cells and their powers. Returns the mean power, which is the same at every rate.
    fn transform(&mut self, powers: &mut [f32]) -> f32 {
        let cells = powers.len();
        let shifts = self.scratch.iter_mut().zip(powers.chunks_mut(cells / 2)).zip([false, true]);
        let peaks =
            shifts.map(|((scratch, powers), is_shifted)| self.spectrum.transform::<true>(is_shifted, scratch, powers));
        peaks.map(|peak| peak.sum).sum::<f32>() / cells as f32
    }

    /// Makes the powers of all the other places, in the transform's order.
    fn convolve(&self, powers: &mut [f32]) {
        let simd = self.spectrum.fft.simd;
        let width = Vector::<S>::WIDTH;
        let fft_len = self.fft_len();
        let taps = self.grouping.taps;
        let mut batch = [[[[0.0; 3 * LANES]; 2]; 2]; VECTORS_AT_ONCE];
        simd.vectorize(
            #[inline(always)]
            || {
                for first_index in (0..fft_len).step_by(VECTORS_AT_ONCE * width) {
                    for (nth, surroundings) in batch.iter_mut().enumerate() {
                        self.copy_surroundings(first_index + nth * width, surroundings);
                    }
                    for (nth, surroundings) in batch.iter().enumerate() {
                        let index = first_index + nth * width;
                        store_powers(
                            convolve(&taps, cells_around(simd, surroundings, 0)),
                            fft_len,
                            &mut powers[index..],
                        );
                        let shifted_powers = &mut powers[fft_len + index..];
                        store_powers(convolve(&taps, cells_around(simd, surroundings, 1)), fft_len, shifted_powers);
                    }
                }
            },
        );
    }

    /// Copies the middle rate's bins around those that are stored at an index.
    #[inline(always)]
    fn copy_surroundings(&self, index: usize, surroundings: &mut Surroundings) {
        let fft = self.spectrum.fft;
        let width = Vector::<S>::WIDTH;
        let lowest_bin = fft.order().bin_at(index).wrapping_sub(width);
        for first in [0, width, 2 * width] {
            for (scratch, [re, im]) in self.scratch.iter().zip(&mut *surroundings) {
                let bins = fft.outputs_around(&scratch.bins, lowest_bin.wrapping_add(first) & (self.fft_len() - 1));
                bins.re.store_slice(&mut re[first..][..width]);
                bins.im.store_slice(&mut im[first..][..width]);
            }
        }
    }

    /// The greatest power among the points within one place's leads.
    fn greatest_power(&self, powers: &[f32], weights: &PointWeights, mean: f32) -> f32 {
        let fft = self.spectrum.fft;
        let fft_len = self.fft_len();
        let least_lead = mean * lead_power(fft_len);
        let mut greatest = 0.0;
        fft.simd.vectorize(
            #[inline(always)]
            || {
                let (rows, _) = powers.as_chunks::<LANES>();
                for (row_index, row) in rows.iter().enumerate() {
                    if !any_lane(|lane| row[lane] >= least_lead) {
                        continue;
                    }
                    let leads = (0..LANES).filter(|&lane| row[lane] >= least_lead);
                    for index in leads.map(|lane| row_index * LANES + lane) {
                        let cell = 2 * fft.order().bin_at(index % fft_len) + index / fft_len;
                        greatest = larger(self.greatest_within(cell, weights), greatest);
                    }
                }
            },
        );
        greatest
    }

    /// The greatest interpolated power among evenly spaced points within a cell.
    #[inline(always)]
    fn greatest_within(&self, cell: usize, weights: &PointWeights) -> f32 {
        let mut re = [0.0; POINTS_IN_CELL];
        let mut im = [0.0; POINTS_IN_CELL];
        for (nth, weights) in weights.iter().enumerate() {
            let neighbour = (cell + nth).wrapping_sub(WINDOW_REACH) & (2 * self.fft_len() - 1);
            let value = self.spectrum.fft.output(&self.scratch[neighbour % 2].bins, neighbour / 2);
            for point in 0..POINTS_IN_CELL {
                re[point] += value.re * weights.re[point] - value.im * weights.im[point];
                im[point] += value.re * weights.im[point] + value.im * weights.re[point];
            }
        }
        re.iter().zip(im).map(|(re, im)| re * re + im * im).fold(0.0, larger)
    }
}

/// Gives the cells that lie some distance above one shift's bins in the middle of some surroundings.
#[inline(always)]
fn cells_around<S: Simd>(simd: S, surroundings: &Surroundings, shift: usize) -> impl Fn(isize) -> Vector<S> {
    #[inline(always)]
    move |distance| {
        let cell = (2 * Vector::<S>::WIDTH + shift).wrapping_add_signed(distance);
        let [re, im] = &surroundings[cell % 2];
        Vector::from_slices(simd, &re[cell / 2..], &im[cell / 2..])
    }
}

/// Stores a vector of powers for each place but the middle one. The places lie two FFT lengths apart.
#[inline(always)]
fn store_powers<S: Simd>(cells: [Vector<S>; GROUP_RATES], fft_len: usize, powers: &mut [f32]) {
    for (place, cells) in cells.into_iter().enumerate() {
        if place != MIDDLE_PLACE {
            cells.dot(cells).store_slice(&mut powers[2 * place * fft_len..][..Vector::<S>::WIDTH]);
        }
    }
}
