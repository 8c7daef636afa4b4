//! What stays on a device while a unit is searched.

use std::sync::{Arc, Weak};

use super::api::{Buffer, Context};
use super::forest::FoldTables;
use super::layout::{Layout, Limits, Sizes};
use super::programs::Recipe;
use crate::science::{Length, Pair, Search};
use crate::screen::Fault;
use crate::screen::gaussian_gates::ScoreTable;

/// The sum of the squares of each spectrum's samples, if they are to be scaled for 16-bit floats.
fn energies(search: &Search, length: &Length, layout: &Layout) -> Vec<f32> {
    let is_needed = [layout.spectra, layout.autocorr].into_iter().flatten().any(Recipe::uses_halves);
    let spectra = search.samples.chunks_exact(length.fft_len).filter(|_| is_needed);
    spectra.map(|samples| samples.iter().map(|x| f64::from(x.norm_sqr())).sum::<f64>() as f32).collect()
}

pub struct Resident {
    pub search: Weak<Search>,
    pub samples: Buffer,
    pub beam_weights: Buffer,
    pub scores: (ScoreTable, Buffer),
    /// For each of the plan's lengths.
    pub layouts: Vec<Layout>,
    pub energies: Vec<Buffer>,
    pub folds: Vec<Option<FoldTables>>,
    /// Enough for any batch.
    pub sizes: Sizes,
}

impl Resident {
    pub fn upload(context: &Context, search: &Arc<Search>, limits: Limits) -> Result<Self, Fault> {
        let layouts: Vec<Layout> =
            (0..search.plan.lengths.len()).map(|index| Layout::new(search, index, limits)).collect();
        let mut pairs = vec![0; layouts.len()];
        search.plan.pairs.iter().for_each(|pair| pairs[usize::from(pair.length)] += 1);
        let most = |size: fn(&Layout) -> (usize, usize)| {
            layouts
                .iter()
                .map(size)
                .zip(&pairs)
                .map(|((bytes, held), &pairs)| bytes * held.min(pairs))
                .max()
                .unwrap_or(0)
        };
        let tables = |(index, layout): (usize, &Layout)| {
            let folds = search.folds(Pair::representing(&search.plan, index));
            layout.pulse_group.map(|_| FoldTables::upload(context, folds)).transpose()
        };
        let is_used = layouts.iter().any(|layout| layout.batch > 0);
        let scores = ScoreTable::new(&search.beam);
        let uploaded = context.upload(&scores.0)?;
        Ok(Self {
            search: Arc::downgrade(search),
            scores: (scores, uploaded),
            samples: context.upload(if is_used { &search.samples[..] } else { &[] })?,
            beam_weights: context
                .upload(&search.beam.weights.iter().map(|&weight| weight as f32).collect::<Vec<_>>())?,
            energies: (search.plan.lengths.iter().zip(&layouts))
                .map(|(length, layout)| context.upload(&energies(search, length, layout)))
                .collect::<Result<_, _>>()?,
            folds: layouts.iter().enumerate().map(tables).collect::<Result<_, _>>()?,
            sizes: Sizes {
                large: most(|layout| (layout.per_pair.large, layout.at_once)),
                small: most(|layout| (layout.per_pair.small, layout.at_once)),
                spike_peaks: most(|layout| (layout.per_pair.spike_peaks, layout.batch)),
                autocorr_peaks: most(|layout| (layout.per_pair.autocorr_peaks, layout.batch)),
                means: most(|layout| (layout.per_pair.means, layout.at_once)),
                sieved: most(|layout| (layout.per_pair.sieved, layout.at_once)),
            },
            layouts,
        })
    }
}

/// The working buffers. They only ever grow.
pub struct Buffers {
    pub large: Buffer,
    pub small: Buffer,
    pub spike_peaks: Buffer,
    pub autocorr_peaks: Buffer,
    pub means: Buffer,
    pub sieved: Buffer,
    pub counts: Buffer,
    pub chirps: Buffer,
    pub totals: Buffer,
    pub tally: Buffer,
}

impl Buffers {
    pub fn new(context: &Context) -> Result<Self, Fault> {
        let empty = || context.buffer(0);
        Ok(Self {
            large: empty()?,
            small: empty()?,
            spike_peaks: empty()?,
            autocorr_peaks: empty()?,
            means: empty()?,
            sieved: empty()?,
            counts: empty()?,
            chirps: empty()?,
            totals: empty()?,
            tally: empty()?,
        })
    }

    pub fn reserve(&mut self, context: &Context, sizes: Sizes, slots: usize, tally_bytes: usize) -> Result<(), Fault> {
        let slots = slots.next_power_of_two().max(1 << 15);
        for (buffer, bytes) in [
            (&mut self.large, sizes.large),
            (&mut self.small, sizes.small),
            (&mut self.spike_peaks, sizes.spike_peaks),
            (&mut self.autocorr_peaks, sizes.autocorr_peaks),
            (&mut self.means, sizes.means),
            (&mut self.sieved, sizes.sieved),
            (&mut self.counts, 4 * slots),
            (&mut self.chirps, 8 * slots),
            (&mut self.totals, 4 * slots),
            (&mut self.tally, tally_bytes),
        ] {
            if buffer.bytes < bytes {
                *buffer = context.buffer(bytes)?;
            }
        }
        Ok(())
    }
}
