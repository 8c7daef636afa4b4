//! Rules out a short segment whose greatest powers are too few for any fold or triplet.
//!
//! A fold adds n different powers, and a triplet needs three. Whichever they are, and for any cut,
//! they come to at most n times the cut plus all that the segment's powers exceed it by.

use bytemuck::{Pod, Zeroable};

use crate::science::{Kind, Pair};
use crate::screen::Job;

/// A triplet, and three numbers of terms at four levels. Deeper folds take so much of a segment
/// that noise always has enough for them.
pub const MESHES: usize = 13;

/// A work-item reads a whole segment, so longer ones would leave the device idle.
pub const LONGEST_SEGMENT: usize = 1024;

/// As `Sieve` in `kernels/sieve.cl`. A segment passes if, for some mesh, so many `terms` may
/// reach its sum.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Sieve {
    cuts: [f32; 4],
    terms: [f32; MESHES],
    sums: [f32; MESHES],
}

impl Sieve {
    /// None if most segments of noise would pass.
    pub fn new(job: &Job, pair: Pair) -> Option<Self> {
        let (len, meshes) = (job.search.plan.length(pair).segments.len, meshes(job, pair));
        // The bound is tightest if the cut is the nth greatest power. In noise that lies here, and
        // those above it exceed it by 1 on average.
        let best_cut = |terms: f32| (len as f32 / terms).ln();
        let is_fine = |&(terms, sum): &(f32, f32)| terms * (best_cut(terms) + 1.0) < sum;
        let lowest = meshes.iter().map(|mesh| best_cut(mesh.0)).reduce(f32::min)?;
        let mesh = |index: usize| meshes[index % meshes.len()];
        (meshes.len() <= MESHES && meshes.iter().all(is_fine)).then(|| Self {
            cuts: [0.0, 0.3, 0.8, 1.8].map(|above| lowest + above),
            terms: std::array::from_fn(|index| mesh(index).0),
            sums: std::array::from_fn(|index| mesh(index).1),
        })
    }
}

/// Each number of terms that the job adds up, with the least sum that it wants named.
fn meshes(job: &Job, pair: Pair) -> Vec<(f32, f32)> {
    let mut meshes = Vec::from_iter(job.wants(pair, Kind::Triplet).then_some((3.0, 3.0 * job.bars.high as f32)));
    if job.wants(pair, Kind::Pulse) {
        let folds = job.search.folds(pair);
        for periods in folds.periods.chunk_by(|a, b| a.terms == b.terms) {
            meshes.extend((0..folds.levels).map(|level| {
                let terms = (periods[0].terms << level) as f32;
                let thresholds = periods.iter().map(|period| folds.thresholds[period.row + level]);
                (terms, terms + job.bar(Kind::Pulse) * (thresholds.fold(f32::INFINITY, f32::min) - terms))
            }));
        }
    }
    meshes
}
