//! What stays on a device while a unit is searched.

use std::sync::{Arc, Weak};

use num_complex::Complex32;

use super::buffers::Sizes;
use super::checksum::{Uploaded, Words};
use super::fold_tables::FoldTables;
use super::{Layout, Limits, Recipe};
use crate::science::{Length, Pair, Search};
use crate::screen::Fault;
use crate::screen::gaussian_limits::ScoreTable;
use crate::screen::opencl::runtime::Context;
use crate::screen::shared::Float2;

/// The sum of the squares of each spectrum's samples, if they are to be scaled for 16-bit floats.
fn energies(search: &Search, length: &Length, layout: &Layout) -> Vec<f32> {
    let is_needed = [layout.spectra, layout.autocorr].into_iter().flatten().any(Recipe::uses_halves);
    let spectra = search.samples.chunks_exact(length.fft_len).filter(|_| is_needed);
    spectra.map(|samples| samples.iter().map(|x| f64::from(x.norm_sqr())).sum::<f64>() as f32).collect()
}

pub struct Resident {
    pub search: Weak<Search>,
    pub samples: Uploaded<Complex32>,
    pub beam_weights: Uploaded<f32>,
    pub scores: (ScoreTable, Uploaded<Float2>),
    /// For each of the plan's lengths.
    pub layouts: Vec<Layout>,
    pub energies: Vec<Uploaded<f32>>,
    pub folds: Vec<Option<FoldTables>>,
    /// Enough for any batch.
    pub sizes: Sizes,
}

impl Resident {
    /// The tables that some searches of one length read, each with its checksum. The Gaussians' own are left out.
    pub fn tables_of(&self, length: usize, with_folds: bool) -> Vec<(Words<'_>, u32)> {
        let mut tables = vec![self.energies[length].expected()];
        if let Some(folds) = self.folds[length].as_ref().filter(|_| with_folds) {
            tables.extend(folds.by_terms.iter().map(|own| own.trees.expected()).chain([folds.thresholds.expected()]));
        }
        tables
    }

    pub fn upload(context: &Context, search: &Arc<Search>, limits: &Limits) -> Result<Self, Fault> {
        let layouts: Vec<Layout> =
            (0..search.spec.plan.lengths.len()).map(|index| Layout::new(search, index, limits)).collect();
        let mut pairs = vec![0; layouts.len()];
        search.spec.plan.pairs.iter().for_each(|pair| pairs[usize::from(pair.length)] += 1);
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
            let folds = search.spec.folds(Pair::representing(&search.spec.plan, index));
            layout.pulses.map(|_| FoldTables::upload(context, folds)).transpose()
        };
        let is_used = layouts.iter().any(|layout| layout.batch > 0);
        let scores = ScoreTable::new(&search.spec.beam);
        let uploaded = Uploaded::new(context, &scores.0)?;
        Ok(Self {
            search: Arc::downgrade(search),
            scores: (scores, uploaded),
            samples: Uploaded::new(context, if is_used { &search.samples[..] } else { &[] })?,
            beam_weights: Uploaded::new(
                context,
                &search.spec.beam.weights.iter().map(|&weight| weight as f32).collect::<Vec<_>>(),
            )?,
            energies: (search.spec.plan.lengths.iter().zip(&layouts))
                .map(|(length, layout)| Uploaded::new(context, &energies(search, length, layout)))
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
