//! The launches that screen one batch: pairs of one FFT length, with the same searches.

use bytemuck::{Pod, Zeroable};

use super::api::{Argument, uint, value};
use super::forest::Forest;
use super::layout::{Layout, POINTS, STRIP};
use super::programs::{Purpose, Recipe, Source};
use super::queue::{Launch, Queue};
use super::resident::{Buffers, Resident};
use super::sieve::Sieve;
use crate::science::{Kind, Length, Pair};
use crate::screen::gaussian_gates::GaussianGates;
use crate::screen::quanta::Quanta;
use crate::screen::sighting::Sighting;
use crate::screen::{Fault, Gate, HALF_SLACK, Job, SILENCE, Stage};

/// As `Strips` in `kernels/strips.cl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Strips {
    first_slot: u32,
    count: u32,
    is_sieved: u32,
    fft_len: u32,
    spectra: u32,
    segments: u32,
    len: u32,
    advance: u32,
    last_start: u32,
    level: f32,
    scale: f32,
}

pub struct Batch<'a> {
    pub queue: &'a mut Queue,
    pub buffers: &'a Buffers,
    pub resident: &'a Resident,
    pub job: &'a Job,
    pub gate: &'a Gate,
    /// Any one of the batch.
    pub pair: Pair,
    pub first_slot: usize,
    pub pairs: usize,
    /// Whether the sieve has run, and left only a list of stretches to search.
    pub is_sieved: bool,
}

impl<'a> Batch<'a> {
    pub fn launch(&mut self) -> Result<(), Fault> {
        let layout = self.layout();
        let (Some(spectra), Some(peaks)) = (layout.spectra, layout.peaks) else { return Ok(()) };
        let wanted = |recipe: Option<Recipe>, kind| recipe.filter(|_| self.job.wants(self.pair, kind));
        let (autocorr, gaussians) = (wanted(layout.autocorr, Kind::Autocorr), wanted(layout.gaussians, Kind::Gaussian));
        let pulses = layout.pulse_group.filter(|_| self.job.wants(self.pair, Kind::Pulse));
        let segments = wanted(layout.segments, Kind::Triplet).or(pulses.and(layout.segments));

        let parts = self.transform(spectra, gaussians.or(segments).is_some())?;
        self.peaks(peaks, Kind::Spike, parts, spectra)?;
        if let Some(recipe) = gaussians {
            self.gaussians(recipe)?;
        }
        if let Some(recipe) = segments {
            let strips = self.segments(recipe, pulses.is_some())?;
            pulses.map_or(Ok(()), |group| self.pulses(group, strips))?;
        }
        if let Some(recipe) = autocorr {
            // This overwrites the powers, so it comes last.
            let parts = if recipe == spectra { parts } else { self.transform(recipe, false)? };
            let arguments = [self.buffers.powers.argument(), self.buffers.summaries.argument()];
            self.run(Stage::AutocorrRows, recipe, self.pairs * self.length().spectra * parts, 1, &arguments)?;
            self.peaks(peaks, Kind::Autocorr, parts, recipe)?;
        }
        Ok(())
    }

    fn length(&self) -> &'a Length {
        self.job.search.plan.length(self.pair)
    }

    fn layout(&self) -> &'a Layout {
        &self.resident.layouts[usize::from(self.pair.length)]
    }

    fn run(
        &mut self,
        stage: Stage,
        recipe: Recipe,
        groups: usize,
        weight: usize,
        arguments: &[Argument],
    ) -> Result<(), Fault> {
        let (fft_len, weight) = (self.length().fft_len, weight * recipe.group);
        let is_sparse = self.is_sieved && matches!(stage, Stage::Segments | Stage::Pulses);
        self.queue.run(
            &Launch { stage, recipe, fft_len, groups, weight, is_sparse, arguments },
            &self.buffers.tally,
            self.gate,
        )
    }

    /// Returns in how many parts each spectrum's peak is stored.
    fn transform(&mut self, recipe: Recipe, keep: bool) -> Result<usize, Fault> {
        let (Buffers { scratch, powers, summaries, chirps, .. }, &Length { fft_len, spectra, .. }) =
            (self.buffers, self.length());
        let energies = &self.resident.energies[usize::from(self.pair.length)];
        let tile = recipe.group * POINTS.min(fft_len);
        let tiles = self.pairs * spectra * fft_len / tile;
        let samples = [
            self.resident.samples.argument(),
            chirps.argument(),
            uint(self.first_slot),
            uint(self.pairs),
            uint(spectra),
        ];
        let between = [scratch.argument(), uint(spectra), energies.argument()];
        let output = [powers.argument(), uint(keep.into()), summaries.argument()];

        let Source::Passes { purpose, .. } = recipe.source else {
            let width = fft_len.div_ceil(tile);
            self.run(
                Stage::Spectra,
                recipe,
                tiles / width,
                width,
                &[&samples[..], &[uint(fft_len)], &output].concat(),
            )?;
            return Ok(1);
        };
        self.run(
            Stage::Columns,
            recipe,
            tiles,
            1,
            &[&samples[..], &[energies.argument(), scratch.argument()]].concat(),
        )?;
        if purpose == Purpose::Autocorr {
            let arguments = [&between[..], &[powers.argument(), summaries.argument()]].concat();
            self.run(Stage::RowsToAutocorr, recipe, tiles / 2, 1, &arguments)?;
            return Ok(fft_len / tile / 2);
        }
        self.run(Stage::Rows, recipe, tiles, 1, &[between, output].concat())?;
        Ok(fft_len / tile)
    }

    /// Runs without a spike search too, for the totals. `transform` is what made the peaks.
    fn peaks(&mut self, recipe: Recipe, kind: Kind, parts: usize, transform: Recipe) -> Result<(), Fault> {
        let (&Length { fft_len, spectra, .. }, buffers) = (self.length(), self.buffers);
        let bar = if self.job.wants(self.pair, kind) { self.job.bar(kind) } else { f32::INFINITY };
        let whole_sum = self.job.search.mean_power(self.pair) as f32 * fft_len as f32;
        let arguments = [
            buffers.summaries.argument(),
            value(Sighting::new(kind, 0, 0, 0.0).kind),
            uint(self.first_slot),
            uint(spectra),
            uint(parts),
            uint(fft_len),
            value(if kind == Kind::Spike { SILENCE * whole_sum } else { 0.0 }),
            value(if transform.uses_halves() { HALF_SLACK } else { 0.0 }),
            value(bar),
            buffers.totals.argument(),
        ];
        self.run(Stage::Peaks, recipe, self.pairs, 8 + spectra * parts / recipe.group, &arguments)
    }

    fn gaussians(&mut self, recipe: Recipe) -> Result<(), Fault> {
        const LONG_RUN: usize = 16;
        let (&Length { fft_len, spectra, .. }, Buffers { powers, scratch, .. }) = (self.length(), self.buffers);
        let (scores, scores_buffer) = &self.resident.scores;
        let gates = GaussianGates::new(self.job, self.pair, scores);
        let (points, run, series) =
            (self.job.search.settings.gauss_pot_length, gates.run as usize, self.pairs * fft_len);
        if run >= LONG_RUN {
            let arguments =
                [powers.argument(), uint(self.pairs), uint(fft_len), uint(spectra), uint(run), scratch.argument()];
            self.run(Stage::Runs, recipe, (series * points).div_ceil(recipe.group), run, &arguments)?;
        }
        let (input, rows, unsummed) = if run >= LONG_RUN { (scratch, points, 1) } else { (powers, spectra, run) };
        let arguments = [
            input.argument(),
            self.resident.beam_weights.argument(),
            scores_buffer.argument(),
            value(gates),
            uint(self.first_slot),
            uint(self.pairs),
            uint(fft_len),
            uint(rows),
            uint(unsummed),
        ];
        self.run(Stage::Gaussians, recipe, series.div_ceil(recipe.group), rows + 256, &arguments)
    }

    fn segments(&mut self, recipe: Recipe, for_pulses: bool) -> Result<Strips, Fault> {
        let (&Length { fft_len, spectra, segments, .. }, buffers) = (self.length(), self.buffers);
        let count = self.pairs * segments.count * fft_len / STRIP;
        let sieve = (self.layout().per_pair.sieved > 0).then(|| Sieve::new(self.job, self.pair)).flatten();
        self.is_sieved = sieve.is_some();
        let strips = Strips {
            first_slot: self.first_slot as u32,
            count: count as u32,
            is_sieved: self.is_sieved.into(),
            fft_len: fft_len as u32,
            spectra: spectra as u32,
            segments: segments.count as u32,
            len: segments.len as u32,
            advance: segments.advance as u32,
            last_start: segments.last_start as u32,
            level: self.job.search.mean_power(self.pair) as f32,
            scale: if for_pulses { Quanta::new(self.job.search.folds(self.pair)).scale } else { 0.0 },
        };
        if let Some(sieve) = sieve {
            let arguments = [
                buffers.powers.argument(),
                value(strips),
                value(sieve),
                buffers.counts.argument(),
                buffers.sieved.argument(),
            ];
            self.run(Stage::Sieve, recipe, (count * STRIP).div_ceil(recipe.group), 8 + segments.len, &arguments)?;
        }
        // A work-item keeps four spectra in its registers.
        let slices = (segments.len / 4).next_power_of_two().clamp(4, recipe.group);
        let high = if self.job.wants(self.pair, Kind::Triplet) { self.job.bars.high as f32 } else { 0.0 };
        let arguments = [
            buffers.powers.argument(),
            value(strips),
            buffers.counts.argument(),
            buffers.sieved.argument(),
            uint(slices),
            value(high),
            buffers.summaries.argument(),
            buffers.scratch.argument(),
        ];
        self.run(
            Stage::Segments,
            recipe,
            count.div_ceil(recipe.group / slices),
            4 + segments.len / slices,
            &arguments,
        )?;
        Ok(strips)
    }

    fn pulses(&mut self, group: usize, strips: Strips) -> Result<(), Fault> {
        let buffers = self.buffers;
        let Some(tables) = &self.resident.folds[usize::from(self.pair.length)] else { return Ok(()) };
        for &Forest { terms, outline, ref trees } in &tables.forests {
            let recipe = Recipe { source: Source::Pulses { terms }, group };
            let arguments = [
                buffers.powers.argument(),
                value(strips),
                buffers.counts.argument(),
                buffers.sieved.argument(),
                buffers.summaries.argument(),
                buffers.scratch.argument(),
                value(outline),
                trees.argument(),
                tables.thresholds.argument(),
                value(self.job.bar(Kind::Pulse)),
            ];
            let groups = (strips.count as usize * outline.trees as usize).div_ceil(recipe.group);
            let additions = (terms * (terms - 1)) << (outline.levels - 1);
            self.run(Stage::Pulses, recipe, groups, 64 + additions, &arguments)?;
        }
        Ok(())
    }
}
