//! Finds the coarse peaks of one long spectrum at a group of coarse drift rates, as `kernels/detect/crests.cl` does at one.
//!
//! Padding a spectrum to twice its length is the same as transforming it at two *shifts*, the second half a bin
//! higher. Cell 2k + s is bin k of shift s. The crest is interpolated around the *leads*, which are the strong cells.
//!
//! Only the group's middle rate is transformed, and a convolution gives the others' cells. It leaves out the shift in
//! frequency, on which a crest does not depend. An envelope only needs to know at which cell its spectrum starts.

use fearless_simd::f32x8;
use fearless_simd::prelude::*;

use super::bundle_taps::shift_in_cells;
use super::coarse_groups::{CELLS_AROUND_LEAD, Grouping, PointWeights};
use super::envelope::{Envelope, EnvelopeMeasures};
use super::fft::COLUMNS;
use super::group_convolution::convolve;
use super::lanes::{Floats, larger};
use super::long_spectra::{LongSpectrum, LongSpectrumScratch};
use super::simd::prefetch;
use super::vector::Vector;
use crate::science::spectra::Chirp;
use crate::screen::coarse_pass::{CoarsePeak, lead_power};
use crate::screen::rate_groups::{FITTED_ERROR, GROUP_RATES, MIDDLE_MEMBER};
use crate::screen::{Profile, Stage};

/// The convolution copies the surroundings of this many columns before it reads any, so that no read waits for a write.
const COLUMNS_AT_ONCE: usize = 16;

/// A vector of the middle rate's bins with those below and above it, by shift and then by real and imaginary part.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Surroundings([[[Floats; 3]; 2]; 2]);

impl Surroundings {
    /// The number of bins that are held to each side of the vector. They are whole vectors, and cover the cells around a lead.
    fn side<S: Simd>() -> usize {
        CELLS_AROUND_LEAD.div_ceil(2).next_multiple_of(Vector::<S>::WIDTH)
    }

    /// The real and the imaginary parts of every other cell, from one that is counted from the vector's first cell.
    #[inline(always)]
    fn parts_from<S: Simd>(&self, cell: isize) -> [&[f32]; 2] {
        let held_cell = (2 * Self::side::<S>()).wrapping_add_signed(cell);
        let [re, im] = &self.0[held_cell % 2];
        [&re.as_flattened()[held_cell / 2..], &im.as_flattened()[held_cell / 2..]]
    }

    /// The greatest interpolated power among evenly spaced points within a cell.
    #[inline(always)]
    fn greatest_within<S: Simd>(&self, simd: S, cell: usize, weights: &PointWeights) -> f32 {
        let mut re = f32x8::splat(simd, 0.0);
        let mut im = re;
        for (neighbour, weights) in (cell as isize - CELLS_AROUND_LEAD as isize..).zip(weights) {
            let [cell_re, cell_im] = self.parts_from::<S>(neighbour);
            let weights_re = f32x8::load_array_ref(simd, &weights.re);
            let weights_im = f32x8::load_array_ref(simd, &weights.im);
            re += weights_re.mul_sub(cell_re[0], weights_im * cell_im[0]);
            im += weights_re.mul_add(cell_im[0], weights_im * cell_re[0]);
        }
        (re * re + im * im).reduce_max()
    }
}

/// The powers of one vector of bins, by shift and then by member.
type ColumnPowers<S> = [[<S as Simd>::f32s; GROUP_RATES]; 2];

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
    /// Returns the peak of each member that has a chirp. `powers` is working space for the cells of every member, by shift.
    pub fn find(
        mut self,
        chirps: [Option<Chirp>; GROUP_RATES],
        powers: &mut [f32],
        profile: &mut Profile,
    ) -> [CoarsePeak; GROUP_RATES] {
        let fft_len = self.fft_len();
        let mut peaks = [CoarsePeak::UNKNOWN; GROUP_RATES];
        let cells_of = |member: usize| 2 * member * fft_len..2 * (member + 1) * fft_len;

        let mean = profile.time(Stage::Crests, fft_len, || self.transform(&mut powers[cells_of(MIDDLE_MEMBER)]));
        if !mean.is_normal() {
            return peaks;
        }
        let greatest_powers = profile.time(Stage::Crests, fft_len, || {
            self.spectrum.fft.simd.vectorize(
                #[inline(always)]
                || self.convolve_and_search(mean * lead_power(fft_len), powers),
            )
        });

        // The envelope's transform overwrites the cells, so it comes after all the crests.
        for (member, chirp) in chirps.into_iter().enumerate().filter_map(|(member, chirp)| Some((member, chirp?))) {
            let LongSpectrum { fft, chirp: middle, first_sample, .. } = self.spectrum;
            let first_cell = shift_in_cells(middle, chirp, first_sample / fft_len, fft_len).round() as isize;
            let measures = match self.envelope {
                None => EnvelopeMeasures { greatest: 0.0, spread: 0.0 },
                Some(envelope) => profile.time(Stage::Envelopes, fft_len, || {
                    envelope.measure(fft, &mut powers[cells_of(member)], first_cell, mean, &mut self.scratch[0].bins)
                }),
            };
            // A cell's error is greatest if all of the spectrum's energy goes into it. An envelope is used only in spectra
            // that are like noise, where its error is far smaller than that.
            let slack = if member == MIDDLE_MEMBER { 0.0 } else { FITTED_ERROR * (fft_len as f32).sqrt() };
            let crest = (greatest_powers[member] / mean).sqrt();
            peaks[member] = CoarsePeak::new(fft_len, crest, measures.greatest, measures.spread, slack);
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

    /// Makes every member's cells, and returns for each the greatest power among the points within its leads. If the
    /// envelopes need the cells' powers, they are stored in the transform's order.
    #[inline(always)]
    fn convolve_and_search(&self, least_lead: f32, powers: &mut [f32]) -> [f32; GROUP_RATES] {
        let width = Vector::<S>::WIDTH;
        let fft_len = self.fft_len();
        let mut greatest_powers = [0.0; GROUP_RATES];
        let mut batch = [Surroundings::default(); COLUMNS_AT_ONCE];
        let mut batch_powers = [[[S::f32s::splat(self.spectrum.fft.simd, 0.0); GROUP_RATES]; 2]; COLUMNS_AT_ONCE];
        for first_index in (0..fft_len).step_by(COLUMNS_AT_ONCE * width) {
            self.copy_surroundings(first_index, &mut batch);
            // Leads are rare, and are noted without a branch.
            let mut with_leads = 0u32;
            for (column, (surroundings, [unshifted, shifted])) in batch.iter().zip(&mut batch_powers).enumerate() {
                let greatest =
                    self.take_powers(surroundings, 0, unshifted).max(self.take_powers(surroundings, 1, shifted));
                with_leads |= u32::from(greatest.simd_ge(least_lead).any_true()) << column;
            }
            for column in set_bits(with_leads.into()) {
                self.search_leads(&batch[column], &batch_powers[column], least_lead, &mut greatest_powers);
            }
            if self.envelope.is_some() {
                store_powers::<S>(&batch_powers, fft_len, &mut powers[first_index..]);
            }
        }
        greatest_powers
    }

    /// Writes each member's powers for one shift's bins in the middle of some surroundings, and returns the greatest.
    #[inline(always)]
    fn take_powers(&self, surroundings: &Surroundings, shift: isize, powers: &mut [S::f32s; GROUP_RATES]) -> S::f32s {
        let simd = self.spectrum.fft.simd;
        let cells = convolve(
            &self.grouping.taps,
            #[inline(always)]
            |distance| {
                let [re, im] = surroundings.parts_from::<S>(shift + distance);
                Vector::from_slices(simd, re, im)
            },
        );
        let mut greatest = S::f32s::splat(simd, 0.0);
        for (power, cells) in powers.iter_mut().zip(&cells) {
            *power = cells.dot(*cells);
            greatest = greatest.max(*power);
        }
        greatest
    }

    /// Raises each member's greatest power to that within its leads in one column.
    #[inline(always)]
    fn search_leads(
        &self,
        surroundings: &Surroundings,
        powers: &ColumnPowers<S>,
        least_lead: f32,
        greatest_powers: &mut [f32; GROUP_RATES],
    ) {
        for (shift, by_member) in powers.iter().enumerate() {
            for ((powers, weights), greatest) in
                by_member.iter().zip(&self.grouping.point_weights).zip(&mut *greatest_powers)
            {
                for lane in set_bits(powers.simd_ge(least_lead).to_bitmask()) {
                    let power = surroundings.greatest_within(self.spectrum.fft.simd, 2 * lane + shift, weights);
                    *greatest = larger(power, *greatest);
                }
            }
        }
    }

    /// Copies the surroundings of the bins that are stored from an index on. Those lie in neighbouring columns.
    #[inline(always)]
    fn copy_surroundings(&self, first_index: usize, batch: &mut [Surroundings; COLUMNS_AT_ONCE]) {
        let fft = self.spectrum.fft;
        let width = Vector::<S>::WIDTH;
        let side = Surroundings::side::<S>();
        let lowest_bin = fft.order().bin_at(first_index) + self.fft_len() - side;
        for (shift, scratch) in self.scratch.iter().enumerate() {
            // The transform leaves the columns out of order, so the processor cannot foresee which are read.
            let to_prefetch = scratch.bins.as_ptr().wrapping_add(fft.rows() + (first_index / width + 3 * COLUMNS));
            prefetch(to_prefetch, COLUMNS_AT_ONCE);
            for held in (0..2 * side + width).step_by(width) {
                for (surroundings, bins) in
                    batch.iter_mut().zip(fft.outputs_along_rows(&scratch.bins, lowest_bin + held))
                {
                    let [re, im] = &mut surroundings.0[shift];
                    bins.re.store_slice(&mut re.as_flattened_mut()[held..][..width]);
                    bins.im.store_slice(&mut im.as_flattened_mut()[held..][..width]);
                }
            }
        }
    }
}

/// Stores some columns' powers for each member but the middle one, whose transform has stored its own.
#[inline(always)]
fn store_powers<S: Simd>(columns: &[ColumnPowers<S>; COLUMNS_AT_ONCE], fft_len: usize, powers: &mut [f32]) {
    let width = Vector::<S>::WIDTH;
    for member in (0..GROUP_RATES).filter(|&member| member != MIDDLE_MEMBER) {
        for shift in 0..2 {
            let out = &mut powers[(2 * member + shift) * fft_len..][..COLUMNS_AT_ONCE * width];
            prefetch(out.as_ptr_range().end, out.len());
            for (column, out) in columns.iter().zip(out.chunks_exact_mut(width)) {
                column[shift][member].store_slice(out);
            }
        }
    }
}

/// The numbers of the bits that are set in a mask.
#[inline(always)]
fn set_bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then_some(mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lowest
    })
}
