//! The tables from which `kernels/detect/pulses.cl` folds the segments of one length.

use super::checksum::Uploaded;
use crate::science::folds::{Folds, Period};
use crate::screen::Fault;
use crate::screen::fixed_point::BLOCK_DEPTH;
use crate::screen::opencl::runtime::Context;
use crate::screen::shared::{Uint2, shared_struct};

/// A threshold that no sum reaches.
const OUT_OF_REACH: f32 = 1e30;

shared_struct! {
    /// The periods with one number of terms.
    pub struct FoldTable {
        pub levels: u32,
        pub trees: u32,
        first_span: u32,
        last_span: u32,
        /// The period with span s is number `first_period` + `last_span` − s.
        first_period: u32,
    }
}

/// A table, and the trees of all its periods.
pub struct FoldTrees {
    pub terms: usize,
    pub table: FoldTable,
    pub trees: Uploaded<Uint2>,
}

pub struct FoldTables {
    pub by_terms: Vec<FoldTrees>,
    pub thresholds: Uploaded<f32>,
}

impl FoldTables {
    pub fn upload(context: &Context, folds: &Folds) -> Result<Self, Fault> {
        // The kernel walks whole blocks, so shallow trees get more levels.
        let levels = folds.levels.max(BLOCK_DEPTH + 1);
        let rows = folds.thresholds.chunks(folds.levels);
        let thresholds: Vec<f32> =
            rows.flat_map(|row| row.iter().copied().chain(std::iter::repeat(OUT_OF_REACH)).take(levels)).collect();

        let trees_of = |siblings: &[Period]| {
            let (elements, row) = (siblings[0].elements(), siblings[0].row / folds.levels * levels);
            (0..=elements >> (levels - 1)).map(move |root| Uint2([elements as u32, (16 * row + root) as u32]))
        };
        let (mut by_terms, mut first_period) = (Vec::new(), 0);
        for periods in folds.periods.chunk_by(|a, b| a.terms == b.terms) {
            // Rising lengths keep the rows that neighbouring work-items read close together.
            let trees: Vec<_> =
                periods.chunk_by(|a, b| a.elements() == b.elements()).rev().flat_map(trees_of).collect();
            let table = FoldTable {
                levels: levels as u32,
                trees: trees.len() as u32,
                first_span: periods[periods.len() - 1].span as u32,
                last_span: periods[0].span as u32,
                first_period,
            };
            by_terms.push(FoldTrees { terms: periods[0].terms, table, trees: Uploaded::new(context, &trees)? });
            first_period += periods.len() as u32;
        }
        Ok(Self { by_terms, thresholds: Uploaded::new(context, &thresholds)? })
    }
}
