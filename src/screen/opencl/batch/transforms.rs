//! From samples to powers, spikes and autocorrelations.

use super::Batch;
use crate::science::{Kind, Length};
use crate::screen::opencl::api::{Buffer, uint, value};
use crate::screen::opencl::layout::POINTS;
use crate::screen::opencl::programs::{Purpose, Recipe, Source};
use crate::screen::opencl::queue::Queue;
use crate::screen::sighting::Sighting;
use crate::screen::{Fault, SILENCE, Stage};

impl Batch<'_> {
    /// Stores the peaks after those of `earlier` pairs, and the powers if it is to `keep` them.
    pub(super) fn transform(
        self,
        queue: &mut Queue,
        recipe: Recipe,
        keep: bool,
        peaks: &Buffer,
        earlier: usize,
    ) -> Result<(), Fault> {
        let &Length { fft_len, spectra, .. } = self.length();
        let (scratch, powers) = (self.scratch().argument(), self.powers().argument());
        let (tile, parts) = (recipe.group * POINTS.min(fft_len), recipe.parts(fft_len));
        let tiles = self.pairs * spectra * fft_len / tile;
        let (samples, chirps) = (self.resident.samples.argument(), self.buffers.chirps.argument());
        let input = [samples, chirps, uint(self.first_slot), uint(self.pairs), uint(spectra)];
        let output = [peaks.argument(), uint(earlier * spectra * parts), powers];

        if let Source::Spectra { width, .. } = recipe.source {
            let arguments = [&input[..], &[uint(fft_len)], &output, &[uint(keep.into())]].concat();
            return self.run(queue, Stage::Spectra, recipe, tiles / width, width * parts, &arguments);
        }
        let between = [self.resident.energies[usize::from(self.pair.length)].argument(), scratch];
        self.run(queue, Stage::Columns, recipe, tiles, 1, &[&input[..], &between].concat())?;
        let mut arguments = [&[uint(spectra)][..], &between, &output].concat();
        if let Source::Passes { purpose: Purpose::Autocorr, .. } = recipe.source {
            return self.run(queue, Stage::RowsToAutocorr, recipe, tiles / 2, 1, &arguments);
        }
        arguments.push(uint(keep.into()));
        self.run(queue, Stage::Rows, recipe, tiles, 1, &arguments)
    }

    pub(super) fn finish_autocorr(self, queue: &mut Queue, recipe: Recipe, earlier: usize) -> Result<(), Fault> {
        let per_pair = self.length().spectra * recipe.parts(self.length().fft_len);
        let arguments = [self.powers().argument(), self.buffers.autocorr_peaks.argument(), uint(earlier * per_pair)];
        self.run(queue, Stage::AutocorrRows, recipe, self.pairs * per_pair, 1, &arguments)
    }

    /// Runs without a spike search too, for the totals. `transform` is what made the peaks.
    pub(super) fn judge_peaks(
        self,
        queue: &mut Queue,
        recipe: Recipe,
        kind: Kind,
        transform: Recipe,
    ) -> Result<(), Fault> {
        let (&Length { fft_len, spectra, .. }, buffers) = (self.length(), self.buffers);
        let (peaks, silent_sum) = match kind {
            Kind::Spike => {
                (&buffers.spike_peaks, SILENCE * self.job.search.mean_power(self.pair) as f32 * fft_len as f32)
            }
            _ => (&buffers.autocorr_peaks, 0.0),
        };
        let arguments = [
            peaks.argument(),
            value(Sighting::new(kind, 0, 0, 0.0).kind),
            uint(self.first_slot),
            uint(spectra),
            uint(transform.parts(fft_len)),
            uint(fft_len),
            value(silent_sum),
            value(transform.slack()),
            value(if self.wants(kind) { self.job.bar(kind) } else { f32::INFINITY }),
            buffers.totals.argument(),
        ];
        let weight = 8 + spectra * transform.parts(fft_len) / recipe.group;
        self.run(queue, Stage::Peaks, recipe, self.pairs, weight, &arguments)
    }
}
