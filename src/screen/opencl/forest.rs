//! The tables from which `kernels/pulses.cl` folds the segments of one length.

use bytemuck::{Pod, Zeroable};

use super::api::{Buffer, Context};
use crate::science::pulse::{Folds, Period};
use crate::screen::Fault;
use crate::screen::quanta::BLOCK_DEPTH;

/// A threshold that no sum reaches.
const OUT_OF_REACH: f32 = 1e30;

/// As `Forest` in the kernel.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Outline {
    pub levels: u32,
    pub trees: u32,
    first_span: u32,
    last_span: u32,
    first_period: u32,
}

/// The trees of all the periods with one number of terms.
pub struct Forest {
    pub terms: usize,
    pub outline: Outline,
    pub trees: Buffer,
}

pub struct FoldTables {
    pub forests: Vec<Forest>,
    pub thresholds: Buffer,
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
            (0..=elements >> (levels - 1)).map(move |root| [elements as u32, (16 * row + root) as u32])
        };
        let (mut forests, mut first_period) = (Vec::new(), 0);
        for periods in folds.periods.chunk_by(|a, b| a.terms == b.terms) {
            // Rising lengths keep the rows that neighbouring work-items read close together.
            let trees: Vec<_> =
                periods.chunk_by(|a, b| a.elements() == b.elements()).rev().flat_map(trees_of).collect();
            let outline = Outline {
                levels: levels as u32,
                trees: trees.len() as u32,
                first_span: periods[periods.len() - 1].span as u32,
                last_span: periods[0].span as u32,
                first_period,
            };
            forests.push(Forest { terms: periods[0].terms, outline, trees: context.upload(&trees)? });
            first_period += periods.len() as u32;
        }
        Ok(Self { forests, thresholds: context.upload(&thresholds)? })
    }
}
