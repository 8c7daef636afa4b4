//! The launches that screen one batch: pairs of one FFT length, with the same searches.

use bytemuck::{Pod, Zeroable};

use super::api::{Argument, uint, value};
use super::layout::{POINTS, STRIP};
use super::programs::{Fft, Recipe, Source};
use super::queue::{Launch, Queue};
use super::resident::{Buffers, Resident};
use crate::science::{Kind, Length, Pair};
use crate::screen::gaussian_gates::GaussianGates;
use crate::screen::quanta::Quanta;
use crate::screen::sighting::Sighting;
use crate::screen::{Fault, Gate, Job, SILENCE, Stage};

/// As `Strips` in `kernels/strips.cl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Strips {
    first_slot: u32,
    count: u32,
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
}

impl<'a> Batch<'a> {
    pub fn launch(&mut self) -> Result<(), Fault> {
        let layout = &self.resident.layouts[usize::from(self.pair.length)];
        let (Some(spectra), Some(peaks)) = (layout.spectra, layout.peaks) else { return Ok(()) };
        let wanted = |recipe: Option<Recipe>, kind| recipe.filter(|_| self.job.wants(self.pair, kind));
        let (autocorr, gaussians) = (wanted(layout.autocorr, Kind::Autocorr), wanted(layout.gaussians, Kind::Gaussian));
        let pulses = wanted(layout.pulses, Kind::Pulse);
        let segments = wanted(layout.segments, Kind::Triplet).or(pulses.and(layout.segments));

        let parts = self.spectra(spectra, autocorr.or(gaussians).or(segments).is_some())?;
        self.peaks(peaks, Kind::Spike, parts)?;
        if let Some(recipe) = autocorr {
            let parts = self.autocorr(recipe)?;
            self.peaks(peaks, Kind::Autocorr, parts)?;
        }
        if let Some(recipe) = gaussians {
            self.gaussians(recipe)?;
        }
        if let Some(recipe) = segments {
            let strips = self.segments(recipe, pulses.is_some())?;
            pulses.map_or(Ok(()), |recipe| self.pulses(recipe, strips))?;
        }
        Ok(())
    }

    fn length(&self) -> &'a Length {
        self.job.search.plan.length(self.pair)
    }

    fn run(
        &mut self,
        stage: Stage,
        recipe: Recipe,
        groups: usize,
        weight: usize,
        arguments: &[Argument],
    ) -> Result<(), Fault> {
        let launch =
            Launch { stage, recipe, fft_len: self.length().fft_len, groups, weight: weight * recipe.group, arguments };
        self.queue.run(&launch, &self.buffers.tally, self.gate)
    }

    /// Returns in how many parts each spectrum's peak is stored.
    fn spectra(&mut self, recipe: Recipe, keep: bool) -> Result<usize, Fault> {
        let (Buffers { scratch, powers, summaries, chirps, .. }, &Length { fft_len, spectra, .. }) =
            (self.buffers, self.length());
        let tile = recipe.group * POINTS.min(fft_len);
        let groups = self.pairs * spectra * fft_len / tile;
        let input = [
            self.resident.samples.argument(),
            chirps.argument(),
            uint(self.first_slot),
            uint(self.pairs),
            uint(spectra),
        ];
        let output = [powers.argument(), uint(keep.into()), summaries.argument()];
        if let Source::Spectra(Fft { first_pass: None, .. }) = recipe.source {
            self.run(Stage::Spectra, recipe, groups, 1, &Vec::from_iter(input.into_iter().chain(output)))?;
            return Ok(1);
        }
        self.run(Stage::Columns, recipe, groups, 1, &Vec::from_iter(input.into_iter().chain([scratch.argument()])))?;
        self.run(Stage::Rows, recipe, groups, 1, &Vec::from_iter([scratch.argument()].into_iter().chain(output)))?;
        Ok(fft_len / tile)
    }

    /// Returns in how many parts each spectrum's peak is stored.
    fn autocorr(&mut self, recipe: Recipe) -> Result<usize, Fault> {
        let Buffers { scratch, powers, summaries, .. } = self.buffers;
        let parts = self.length().fft_len / 2 / (recipe.group * POINTS);
        let groups = self.pairs * self.length().spectra * parts;
        self.run(Stage::AutocorrColumns, recipe, groups, 1, &[powers.argument(), scratch.argument()])?;
        self.run(Stage::AutocorrRows, recipe, groups, 1, &[scratch.argument(), summaries.argument()])?;
        Ok(parts)
    }

    /// Runs without a spike search too, for the totals.
    fn peaks(&mut self, recipe: Recipe, kind: Kind, parts: usize) -> Result<(), Fault> {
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
        let strips = Strips {
            first_slot: self.first_slot as u32,
            count: count as u32,
            fft_len: fft_len as u32,
            spectra: spectra as u32,
            segments: segments.count as u32,
            len: segments.len as u32,
            advance: segments.advance as u32,
            last_start: segments.last_start as u32,
            level: self.job.search.mean_power(self.pair) as f32,
            scale: if for_pulses { Quanta::new(self.job.search.folds(self.pair)).scale } else { 0.0 },
        };
        // With few spectra to a work-item, the second pass still finds them in the cache.
        let slices = (segments.len / 4).next_power_of_two().clamp(4, recipe.group);
        let high = if self.job.wants(self.pair, Kind::Triplet) { self.job.bars.high as f32 } else { 0.0 };
        let arguments = [
            buffers.powers.argument(),
            value(strips),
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

    fn pulses(&mut self, recipe: Recipe, strips: Strips) -> Result<(), Fault> {
        let (buffers, levels) = (self.buffers, self.job.search.folds(self.pair).levels);
        let Some(tables) = &self.resident.folds[usize::from(self.pair.length)] else { return Ok(()) };
        for forest in &tables.forests {
            let arguments = [
                buffers.scratch.argument(),
                buffers.summaries.argument(),
                buffers.powers.argument(),
                value(strips),
                forest.trees.argument(),
                uint(forest.count),
                uint(forest.terms),
                uint(forest.span_zero),
                tables.thresholds.argument(),
                uint(levels),
                value(self.job.bar(Kind::Pulse)),
            ];
            let groups = (strips.count as usize * forest.count).div_ceil(recipe.group);
            self.run(Stage::Pulses, recipe, groups, 32 + (forest.terms << (levels - 1)), &arguments)?;
        }
        Ok(())
    }
}
