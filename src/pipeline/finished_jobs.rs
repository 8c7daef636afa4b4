//! The hits of the jobs that are finished, whether this process searched them, or an earlier run, a shard or a host.
//!
//! A tone carries a stamp, which is a small spectrogram around its track. A stamp is several times the size of its hit,
//! and only those of the most significant tones are ever shown. So the rest are dropped when they would take too much
//! memory. A report makes any that it misses from the recording.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::job::{Job, JobOutcome};
use crate::model::Hit;

/// The stamps may take one byte in this many of the search's memory.
const STAMP_SHARE: usize = 32;

pub struct Finished {
    outcomes: BTreeMap<Job, JobOutcome>,
    stamp_bytes: usize,
    most_stamp_bytes: usize,
    /// No tone with this −ln p or less keeps its stamp, so the choice does not depend on the order in which jobs
    /// finish.
    dropped_minus_ln_p: f64,
}

impl Finished {
    /// Starts with no jobs, for a search that may take `memory_bytes`.
    pub fn new(memory_bytes: usize) -> Self {
        Self {
            outcomes: BTreeMap::new(),
            stamp_bytes: 0,
            most_stamp_bytes: memory_bytes / STAMP_SHARE,
            dropped_minus_ln_p: f64::NEG_INFINITY,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.outcomes.is_empty()
    }

    /// Returns `None` if the job is not finished.
    pub fn hits_of(&self, job: Job) -> Option<&[Hit]> {
        self.outcomes.get(&job).map(|outcome| &*outcome.hits)
    }

    /// Each finished job with its outcome, in the order of the jobs.
    pub fn jobs(&self) -> impl Iterator<Item = (Job, &JobOutcome)> {
        self.outcomes.iter().map(|(&job, outcome)| (job, outcome))
    }

    /// The hits of one job after another.
    pub fn into_hits(self) -> impl Iterator<Item = Vec<Hit>> {
        self.outcomes.into_values().map(|outcome| outcome.hits)
    }

    pub fn add(&mut self, job: Job, mut outcome: JobOutcome) {
        drop_stamps(outcome.hits.iter_mut(), self.dropped_minus_ln_p);
        outcome.hits.shrink_to_fit();
        self.stamp_bytes += outcome.hits.iter().map(stamp_bytes).sum::<usize>();
        self.outcomes.insert(job, outcome);
        // Trimming looks at every hit, so it waits until there is much to drop.
        if self.stamp_bytes > 2 * self.most_stamp_bytes {
            self.trim_stamps();
        }
    }

    /// Forgets the jobs that fail a test.
    pub fn retain(&mut self, is_kept: impl Fn(Job) -> bool) {
        self.outcomes.retain(|&job, _| is_kept(job));
    }

    /// Drops all stamps but those that some copies of the hits have.
    pub fn keep_only_stamps_of<'a>(&mut self, hits: impl Iterator<Item = &'a Hit>) {
        let wanted: HashSet<_> = hits.filter_map(|hit| hit.footprint.stamp.as_ref()).map(Arc::as_ptr).collect();
        for hit in self.outcomes.values_mut().flat_map(|outcome| &mut outcome.hits) {
            hit.footprint.stamp.take_if(|stamp| !wanted.contains(&Arc::as_ptr(stamp)));
        }
        self.trim_stamps();
    }

    /// Keeps the stamps of as many of the most significant tones as fit their share of the memory.
    pub fn trim_stamps(&mut self) {
        let mut stamped = Vec::from_iter(
            self.outcomes.values().flat_map(|outcome| &outcome.hits).filter(|hit| hit.footprint.stamp.is_some()),
        );
        stamped.sort_by(|a, b| b.footprint.minus_ln_p.total_cmp(&a.footprint.minus_ln_p));
        self.stamp_bytes = 0;
        for hit in stamped {
            if self.stamp_bytes + stamp_bytes(hit) > self.most_stamp_bytes {
                self.dropped_minus_ln_p = hit.footprint.minus_ln_p;
                break;
            }
            self.stamp_bytes += stamp_bytes(hit);
        }
        drop_stamps(self.outcomes.values_mut().flat_map(|outcome| &mut outcome.hits), self.dropped_minus_ln_p);
    }
}

fn stamp_bytes(hit: &Hit) -> usize {
    let rows = hit.footprint.stamp.iter().flat_map(|stamp| &stamp.powers);
    rows.map(|row| size_of_val(row) + size_of_val(row.as_slice())).sum()
}

fn drop_stamps<'a>(hits: impl Iterator<Item = &'a mut Hit>, up_to_minus_ln_p: f64) {
    for hit in hits.filter(|hit| hit.footprint.minus_ln_p <= up_to_minus_ln_p) {
        hit.footprint.stamp = None;
    }
}
