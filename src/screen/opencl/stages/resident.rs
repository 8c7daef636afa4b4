//! What stays on a device while a unit is searched.

use std::rc::Rc;
use std::sync::{Arc, Weak};

use num_complex::Complex32;

use super::buffers::Sizes;
use super::checksum::{Uploaded, Words};
use super::fold_tables::FoldTables;
use super::{Layout, Limits, Recipe};
use crate::science::{Length, Pair, Search, SearchSpec};
use crate::screen::Fault;
use crate::screen::gaussian_limits::ScoreTable;
use crate::screen::opencl::runtime::Context;
use crate::screen::shared::Float2;

/// The sum of the squares of each spectrum's samples, if they are to be scaled for 16-bit floats.
fn energies(search: &Search, length: &Length, layout: &Layout) -> Vec<f32> {
    let is_needed = [layout.spectra, layout.autocorr].into_iter().flatten().any(Recipe::uses_halves);
    let spectra = (0..length.spectra).filter(|_| is_needed);
    spectra.map(|nth| search.energy(nth * length.fft_len..(nth + 1) * length.fft_len) as f32).collect()
}

pub struct Resident {
    pub search: Weak<Search>,
    pub samples: Uploaded<Complex32>,
    /// For each of the plan's lengths.
    pub energies: Vec<Uploaded<f32>>,
    pub fixtures: Rc<Fixtures>,
}

/// What does not depend on the samples, and so serves all the tiles of a recording.
pub struct Fixtures {
    pub spec: Weak<SearchSpec>,
    pub beam_weights: Uploaded<f32>,
    pub scores: (ScoreTable, Uploaded<Float2>),
    /// For each of the plan's lengths.
    pub layouts: Vec<Layout>,
    pub folds: Vec<Option<FoldTables>>,
    /// Enough for any batch.
    pub sizes: Sizes,
}

impl Resident {
    /// The tables that some searches of one length read, each with its checksum. The Gaussians' own are left out.
    pub fn tables_of(&self, length: usize, with_folds: bool) -> Vec<(Words<'_>, u32)> {
        let mut tables = vec![self.energies[length].expected()];
        if let Some(folds) = self.fixtures.folds[length].as_ref().filter(|_| with_folds) {
            tables.extend(folds.by_terms.iter().map(|own| own.trees.expected()).chain([folds.thresholds.expected()]));
        }
        tables
    }

    /// `room` has the samples of a search that is over.
    pub fn upload(
        context: &Context,
        search: &Arc<Search>,
        fixtures: Rc<Fixtures>,
        room: Option<Uploaded<Complex32>>,
    ) -> Result<Self, Fault> {
        let is_used = fixtures.layouts.iter().any(|layout| layout.batch > 0);
        Ok(Self {
            search: Arc::downgrade(search),
            samples: Uploaded::replacing(room, context, if is_used { &search.samples[..] } else { &[] })?,
            energies: (search.spec.plan.lengths.iter().zip(&fixtures.layouts))
                .map(|(length, layout)| Uploaded::new(context, &energies(search, length, layout)))
                .collect::<Result<_, _>>()?,
            fixtures,
        })
    }
}

impl Fixtures {
    pub fn upload(context: &Context, spec: &Arc<SearchSpec>, limits: &Limits) -> Result<Self, Fault> {
        let layouts = Vec::from_iter((0..spec.plan.lengths.len()).map(|index| Layout::new(spec, index, limits)));
        let mut pairs = vec![0; layouts.len()];
        spec.plan.pairs.iter().for_each(|pair| pairs[usize::from(pair.length)] += 1);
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
            let folds = spec.folds(Pair::representing(&spec.plan, index));
            layout.pulses.map(|_| FoldTables::upload(context, folds)).transpose()
        };
        let scores = ScoreTable::new(&spec.beam);
        let uploaded = Uploaded::new(context, &scores.terms)?;
        Ok(Self {
            spec: Arc::downgrade(spec),
            scores: (scores, uploaded),
            beam_weights: Uploaded::new(
                context,
                &spec.beam.weights.iter().map(|&weight| weight as f32).collect::<Vec<_>>(),
            )?,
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
