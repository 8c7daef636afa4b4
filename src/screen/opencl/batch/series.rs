//! From powers to Gaussians, triplets and pulses.

use bytemuck::{Pod, Zeroable};

use super::Batch;
use crate::science::{Kind, Length};
use crate::screen::gaussian_gates::GaussianGates;
use crate::screen::opencl::api::{uint, value};
use crate::screen::opencl::forest::Forest;
use crate::screen::opencl::layout::{LONG_RUN, STRIP};
use crate::screen::opencl::programs::{Recipe, Source};
use crate::screen::opencl::queue::Queue;
use crate::screen::opencl::resident::Buffers;
use crate::screen::opencl::sieve::sieve_for;
use crate::screen::quanta::Quanta;
use crate::screen::{Fault, Stage};

/// Noise passes the first fold's bar some thousand times as often in the second fold. Below this
/// `pulse_thresh`, that costs more than testing the first fold itself.
const RARE_PULSES: f64 = 17.0;

/// Little comes through the sieve, and even a work-group that finds nothing to do takes time. So
/// fewer are launched, and each takes up to this many rounds of trees.
const ROUNDS_AFTER_SIEVE: usize = 16;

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

impl Batch<'_> {
    pub(super) fn gaussians(self, queue: &mut Queue, recipe: Recipe) -> Result<(), Fault> {
        let (&Length { fft_len, spectra, .. }, powers, sums) = (self.length(), self.powers(), self.scratch());
        let (scores, scores_buffer) = &self.resident.scores;
        let gates = GaussianGates::new(self.job, self.pair, scores);
        let (points, run, series) =
            (self.job.search.settings.gauss_pot_length, gates.run as usize, self.pairs * fft_len);
        if run >= LONG_RUN {
            let arguments =
                [powers.argument(), uint(self.pairs), uint(fft_len), uint(spectra), uint(run), sums.argument()];
            self.run(queue, Stage::Runs, recipe, (series * points).div_ceil(recipe.group), run, &arguments)?;
        }
        let (input, rows, unsummed) = if run >= LONG_RUN { (sums, points, 1) } else { (powers, spectra, run) };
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
        self.run(queue, Stage::Gaussians, recipe, series.div_ceil(recipe.group), rows + 256, &arguments)
    }

    /// Without a `pulse_group`, pulses are not sought.
    pub(super) fn triplets_and_pulses(
        self,
        queue: &mut Queue,
        recipe: Recipe,
        pulse_group: Option<usize>,
    ) -> Result<(), Fault> {
        let (len, Buffers { counts, sieved, means, .. }) = (self.length().segments.len, self.buffers);
        let sieve = (self.layout().per_pair.sieved > 0).then(|| sieve_for(self.job, self.pair)).flatten();
        let rest = Self { is_sieved: sieve.is_some(), ..self };
        let strips = rest.strips(pulse_group.is_some());
        let (count, input) =
            (strips.count as usize, [self.powers().argument(), value(strips), counts.argument(), sieved.argument()]);
        if let Some(sieve) = sieve {
            let arguments = [&input[..], &[value(sieve)]].concat();
            self.run(queue, Stage::Sieve, recipe, (count * STRIP).div_ceil(recipe.group), 8 + len, &arguments)?;
        }

        // A work-item keeps four spectra in its registers, and reads any more twice. Up to 16, that
        // is quicker than to give a work-group fewer than four neighbouring strips.
        let most = if len <= 4 * recipe.group { recipe.group / 4 } else { recipe.group };
        let slices = (len / 4).next_power_of_two().min(most).max(4);
        let high = if self.wants(Kind::Triplet) { self.job.bars.high as f32 } else { 0.0 };
        let input = [&input[..], &[means.argument(), self.scratch().argument()]].concat();
        let (groups, arguments) =
            (count.div_ceil(recipe.group / slices), [&input[..], &[uint(slices), value(high)]].concat());
        rest.run(queue, Stage::Segments, recipe, groups, 4 + len / slices, &arguments)?;

        let (Some(group), Some(tables)) = (pulse_group, &self.resident.folds[usize::from(self.pair.length)]) else {
            return Ok(());
        };
        let tests_first_fold = self.job.search.settings.pulse_thresh < RARE_PULSES;
        let rounds = if rest.is_sieved { ROUNDS_AFTER_SIEVE } else { 1 };
        for &Forest { terms, outline, ref trees } in &tables.forests {
            let groups = (count * outline.trees as usize).div_ceil(group * rounds);
            let (thresholds, bar) = (tables.thresholds.argument(), value(self.job.bar(Kind::Pulse)));
            let arguments =
                [&input[..], &[value(outline), trees.argument(), thresholds, bar, uint(groups * group)]].concat();
            let recipe = Recipe { source: Source::Pulses { terms, tests_first_fold }, group };
            let weight = rounds * (64 + ((terms * (terms - 1)) << (outline.levels - 1)));
            rest.run(queue, Stage::Pulses, recipe, groups, weight, &arguments)?;
        }
        Ok(())
    }

    fn strips(self, for_pulses: bool) -> Strips {
        let &Length { fft_len, spectra, segments, .. } = self.length();
        Strips {
            first_slot: self.first_slot as u32,
            count: (self.pairs * segments.count * fft_len / STRIP) as u32,
            is_sieved: self.is_sieved.into(),
            fft_len: fft_len as u32,
            spectra: spectra as u32,
            segments: segments.count as u32,
            len: segments.len as u32,
            advance: segments.advance as u32,
            last_start: segments.last_start as u32,
            level: self.job.search.mean_power(self.pair) as f32,
            scale: if for_pulses { Quanta::new(self.job.search.folds(self.pair)).scale } else { 0.0 },
        }
    }
}
