//! What stays on a device while a unit is searched.

use std::sync::{Arc, Weak};

use super::api::{Buffer, Context};
use super::layout::{Layout, Limits, Sizes};
use crate::science::pulse::Folds;
use crate::science::{Pair, Search};
use crate::screen::Fault;
use crate::screen::gaussian_gates::ScoreTable;

/// The trees of `kernels/pulses.cl` for the periods of one number of terms.
pub struct Forest {
    pub terms: usize,
    pub trees: Buffer,
    pub count: usize,
    /// The index that a period of span 0 would have.
    pub span_zero: usize,
}

pub struct FoldTables {
    pub forests: Vec<Forest>,
    pub thresholds: Buffer,
}

impl FoldTables {
    fn upload(context: &Context, folds: &Folds) -> Result<Self, Fault> {
        let (mut forests, mut first) = (Vec::new(), 0);
        for periods in folds.periods.chunk_by(|a, b| a.terms == b.terms) {
            let trees = periods.iter().flat_map(|period| {
                (0..=period.elements() >> (folds.levels - 1))
                    .map(|root| [period.span as u32, (16 * period.row + root) as u32])
            });
            let trees: Vec<[u32; 2]> = trees.collect();
            forests.push(Forest {
                terms: periods[0].terms,
                trees: context.upload(&trees)?,
                count: trees.len(),
                span_zero: first + periods[0].span,
            });
            first += periods.len();
        }
        Ok(Self { forests, thresholds: context.upload(&folds.thresholds)? })
    }
}

pub struct Resident {
    pub search: Weak<Search>,
    pub samples: Buffer,
    pub beam_weights: Buffer,
    pub scores: (ScoreTable, Buffer),
    /// For each of the plan's lengths.
    pub layouts: Vec<Layout>,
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
        let most = |size: fn(Sizes) -> usize| {
            layouts
                .iter()
                .zip(&pairs)
                .map(|(layout, &pairs)| size(layout.per_pair) * layout.batch.min(pairs))
                .max()
                .unwrap_or(0)
        };
        let tables = |(index, layout): (usize, &Layout)| {
            let folds = search.folds(Pair::representing(&search.plan, index));
            layout.pulses.map(|_| FoldTables::upload(context, folds)).transpose()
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
            folds: layouts.iter().enumerate().map(tables).collect::<Result<_, _>>()?,
            sizes: Sizes {
                scratch: most(|sizes| sizes.scratch),
                powers: most(|sizes| sizes.powers),
                summaries: most(|sizes| sizes.summaries),
            },
            layouts,
        })
    }
}

/// The working buffers. They only ever grow.
pub struct Buffers {
    pub scratch: Buffer,
    pub powers: Buffer,
    pub summaries: Buffer,
    pub chirps: Buffer,
    pub totals: Buffer,
    pub tally: Buffer,
}

impl Buffers {
    pub fn new(context: &Context) -> Result<Self, Fault> {
        let empty = || context.buffer(0);
        Ok(Self {
            scratch: empty()?,
            powers: empty()?,
            summaries: empty()?,
            chirps: empty()?,
            totals: empty()?,
            tally: empty()?,
        })
    }

    pub fn reserve(&mut self, context: &Context, sizes: Sizes, slots: usize, tally_bytes: usize) -> Result<(), Fault> {
        let slots = slots.next_power_of_two().max(1 << 15);
        for (buffer, bytes) in [
            (&mut self.scratch, sizes.scratch),
            (&mut self.powers, sizes.powers),
            (&mut self.summaries, sizes.summaries),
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
