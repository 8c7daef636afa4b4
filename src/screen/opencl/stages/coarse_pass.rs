//! Launches the kernels of a coarse pass, and then reads back and checks its coarse peaks.
//!
//! A coarse pass transforms long spectra at a few drift rates, from which the engine bounds the scores at the rates
//! between. Each rate is transformed with two *shifts*, half a bin apart. `kernels/detect/crests.cl` then finds each
//! spectrum's greatest amplitude, and `kernels/transform/envelopes.cl` its greatest autocorrelation.

use super::buffers::WorkingBuffers;
use super::checksum::{BufferWords, ExpectedContents, checksum};
use super::checksum_launch::launch_checksum;
use super::kernels::{ColumnsArgs, CrestsArgs, EnvelopesArgs, RowsInPlaceArgs, RowsToEnvelopesArgs};
use super::recipe::Recipe;
use super::shared_structs::RawCoarsePeak;
use super::sizes::{POINTS_PER_ITEM, WHOLE_SHARE};
use super::tally::Tally;
use super::uploaded_search::UploadedSearch;
use crate::cancel::CancelToken;
use crate::science::{Length, SILENCE};
use crate::screen::coarse_pass::{CoarsePass, CoarsePeak, CoarseReport, lead_power};
use crate::screen::opencl::runtime::{Context, KernelArguments, Launch, LaunchQueue};
use crate::screen::{Fault, Stage};

const SHIFTS: usize = 2;

/// How far a scaled spectrum's mean power may be from 1. Its bins pass through 16-bit floats twice.
const MEAN_POWER_TOLERANCE: f32 = 3e-3;

pub struct CoarseLaunches<'a> {
    coarse_pass: &'a CoarsePass,
    uploaded: &'a UploadedSearch,
    cancel: &'a CancelToken,
    recipe: Recipe,
    checksum_recipe: Recipe,
    /// The number of drift rates that the working buffers hold.
    rates_at_once: usize,
}

impl<'a> CoarseLaunches<'a> {
    /// Returns `None` if the device cannot hold a coarse pass, or if the program for this length lacks its kernels.
    /// Only the transforms in two passes with 16-bit floats have them.
    pub fn new(coarse_pass: &'a CoarsePass, uploaded: &'a UploadedSearch, cancel: &'a CancelToken) -> Option<Self> {
        let layout = &uploaded.tables.layouts[coarse_pass.length];
        let has_autocorrs = coarse_pass.length().autocorrs;
        let recipe = layout.spectra?;
        if !recipe.uses_halves() || (has_autocorrs && layout.autocorr != Some(recipe)) {
            return None;
        }

        // Two shifts in 16-bit floats take as much room as the samples. Autocorrelations take it in both buffers.
        let bytes_per_rate = size_of_val(&coarse_pass.search.samples[..]);
        let buffer_bytes = uploaded.tables.buffer_bytes;
        let usable_bytes = if has_autocorrs { buffer_bytes.small.min(buffer_bytes.large) } else { buffer_bytes.large };
        let rates_at_once = usable_bytes / bytes_per_rate;
        let checksum_recipe = layout.peaks?;
        (rates_at_once > 0).then_some(Self { coarse_pass, uploaded, cancel, recipe, checksum_recipe, rates_at_once })
    }

    /// There is a coarse peak for each spectrum at each drift rate.
    fn coarse_peak_count(&self) -> usize {
        self.coarse_pass.chirps.len() * self.coarse_pass.length().spectra
    }

    /// Queues all the work, and returns the checksums of the uploads that it reads.
    pub fn launch(&self, queue: &mut LaunchQueue<Recipe>, buffers: &mut WorkingBuffers) -> Result<Vec<u32>, Fault> {
        let chirps: Vec<u64> = self.coarse_pass.chirps.iter().map(|chirp| chirp.0).collect();
        self.prepare_buffers(queue, buffers, &chirps)?;
        for first_rate in (0..chirps.len()).step_by(self.rates_at_once) {
            self.launch_rates(queue, buffers, first_rate, self.rates_at_once.min(chirps.len() - first_rate))?;
        }

        let inputs = [
            self.uploaded.samples.expected(),
            self.uploaded.energies[self.coarse_pass.length].expected(),
            ExpectedContents::of(&buffers.chirps, &chirps),
        ];
        let output = BufferWords::of(&buffers.coarse_peaks, self.coarse_peak_count());
        for words in inputs.iter().map(|input| input.words).chain([output]) {
            launch_checksum(words, queue, self.checksum_recipe, &buffers.tally, self.cancel)?;
        }
        Ok(inputs.iter().map(|input| input.checksum).collect())
    }

    fn prepare_buffers(
        &self,
        queue: &mut LaunchQueue<Recipe>,
        buffers: &mut WorkingBuffers,
        chirps: &[u64],
    ) -> Result<(), Fault> {
        let context = &queue.context;
        buffers.reserve(context, self.uploaded.tables.buffer_bytes, chirps.len(), 0)?;
        context.grow(&mut buffers.coarse_peaks, self.coarse_peak_count())?;
        queue.kernels.forget_arguments();
        context.write(&buffers.chirps, chirps)?;
        context.write(&buffers.coarse_peaks, &vec![RawCoarsePeak::default(); self.coarse_peak_count()])?;
        buffers.tally.clear(context, 0)
    }

    /// Queues the kernels for as many drift rates as the buffers hold.
    fn launch_rates(
        &self,
        queue: &mut LaunchQueue<Recipe>,
        buffers: &WorkingBuffers,
        first_rate: usize,
        rates: usize,
    ) -> Result<(), Fault> {
        let length = self.coarse_pass.length();
        let tiles = SHIFTS * rates * length.spectra * length.fft_len / (POINTS_PER_ITEM * self.recipe.group);
        let spectra = length.spectra as u32;
        let scratch = buffers.large.global_as();
        let coarse_peaks = buffers.coarse_peaks.global();
        let first_coarse_peak = (first_rate * length.spectra) as u32;

        let columns = ColumnsArgs {
            samples: self.uploaded.samples.global(),
            chirps: buffers.chirps.global(),
            first_slot: first_rate as u32,
            pairs: (SHIFTS * rates) as u32,
            shifts: SHIFTS as u32,
            first_spectrum: 0,
            spectra_per_pair: spectra,
            energies: self.uploaded.energies[self.coarse_pass.length].global(),
            scratch,
        };
        self.run(queue, buffers, Stage::Columns, tiles, &columns)?;

        if length.autocorrs {
            // A work-group of the first kernel takes two tiles, and one of the second takes those of both shifts.
            let transformed = buffers.small.global_as();
            self.run(queue, buffers, Stage::RowsToEnvelopes, tiles / 2, &RowsToEnvelopesArgs { scratch, transformed })?;
            let envelopes = EnvelopesArgs { transformed, spectra, first_coarse_peak, coarse_peaks };
            self.run(queue, buffers, Stage::Envelopes, tiles / (2 * SHIFTS), &envelopes)?;
        } else {
            self.run(queue, buffers, Stage::RowsInPlace, tiles, &RowsInPlaceArgs { scratch })?;
        }

        let lead_power = lead_power(length.fft_len);
        let crests = CrestsArgs { scratch, spectra, lead_power, first_coarse_peak, coarse_peaks };
        self.run(queue, buffers, Stage::Crests, tiles, &crests)
    }

    fn run(
        &self,
        queue: &mut LaunchQueue<Recipe>,
        buffers: &WorkingBuffers,
        stage: Stage,
        groups: usize,
        arguments: &impl KernelArguments,
    ) -> Result<(), Fault> {
        let launch = Launch::new(stage, self.recipe, self.coarse_pass.length().fft_len, groups);
        queue.run(&launch, &buffers.tally.global(), arguments, self.cancel)
    }

    /// Reads the coarse peaks back, and checks them. Call this once the queue is idle.
    pub fn collect(
        &self,
        context: &Context,
        buffers: &WorkingBuffers,
        tally: &Tally,
        upload_checksums: &[u32],
    ) -> Result<CoarseReport, Fault> {
        let raw_peaks = context.read(&buffers.coarse_peaks, 0, self.coarse_peak_count())?;
        tally.check_buffers(upload_checksums.iter().copied().chain([checksum(&raw_peaks)]))?;

        let spectra = 0..self.coarse_pass.length().spectra;
        let spectra_have_power: Vec<bool> = spectra.map(|spectrum| self.has_power(spectrum)).collect();
        let coarse_peaks = raw_peaks
            .iter()
            .zip(spectra_have_power.iter().cycle())
            .map(|(raw, &has_power)| self.checked_peak(raw, has_power))
            .collect::<Result<_, _>>()?;
        Ok(CoarseReport { coarse_peaks, slack: self.recipe.slack(), ..CoarseReport::default() })
    }

    /// Whether a spectrum is not silent, so that it could be scaled to a mean power of 1.
    fn has_power(&self, spectrum: usize) -> bool {
        let search = &self.coarse_pass.search;
        let fft_len = self.coarse_pass.length().fft_len;
        search.energy(spectrum * fft_len..(spectrum + 1) * fft_len) > SILENCE * search.sample_power * fft_len as f64
    }

    fn checked_peak(&self, raw: &RawCoarsePeak, has_power: bool) -> Result<CoarsePeak, Fault> {
        let &Length { fft_len, autocorrs, .. } = self.coarse_pass.length();
        let mean_power = raw.mean_power as f32 / WHOLE_SHARE;
        if has_power && (mean_power - 1.0).abs() > MEAN_POWER_TOLERANCE {
            return Err(Fault::Wrong(format!("a surveyed spectrum holds {mean_power:.4} of its power")));
        }
        // If some part of the cosine transform was all zeros, it may have been lost, so the envelope bounds nothing.
        let has_all_parts = !autocorrs || raw.nonzero_parts as usize == self.recipe.parts(fft_len);
        let envelope = if has_all_parts { f32::from_bits(raw.envelope) } else { f32::INFINITY };
        let spread = raw.spread as f32 / WHOLE_SHARE;
        Ok(CoarsePeak::new(fft_len, f32::from_bits(raw.crest), envelope, spread, self.recipe.slack()))
    }
}
