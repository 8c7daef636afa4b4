//! Shares a search's jobs among its shards, which may run on different machines.
//!
//! Each shard works its share out alone, and finished shards are stored, so this arithmetic must not change.

use super::job::{Job, by_kind};
use super::options::Shard;
use super::plan::SearchPlan;

/// The jobs that one shard searches.
pub struct Share {
    pub jobs: Vec<Job>,
    /// Their nominal operations in all.
    pub cost: f64,
}

impl Share {
    /// The share is the whole search unless the plan's options name a shard. Each kind of job is shared out by itself,
    /// so that every shard gets an even part of the tones and of the tiles.
    pub fn of(plan: &SearchPlan) -> Self {
        let all_jobs = Vec::from_iter(plan.jobs());
        // The other methods' work goes with the trees', so that alone is shared out, and the shares stay as they are.
        let weight_of = |job| match (job, plan.voltage_tones()) {
            (Job::Tones(id), Some(tones)) => {
                let stretch = &tones.stretches[id.stretch];
                stretch.layout.cost_of_trees(stretch.timeline.polarisations())
            }
            _ => plan.cost_of(job),
        };
        let jobs =
            Vec::from_iter(by_kind(&all_jobs).flat_map(|jobs| even_share(jobs, weight_of, plan.options.shard())));
        Self { cost: jobs.iter().map(|&job| plan.cost_of(job)).sum(), jobs }
    }
}

/// Lays the items' costs end to end, cuts that length into equal parts, and returns the items whose middles lie in the
/// shard's part. Neighbours stay together, so that a shard reads little of the recording.
fn even_share<Item: Copy>(items: &[Item], cost_of: impl Fn(Item) -> f64, shard: Shard) -> Vec<Item> {
    let total_cost: f64 = items.iter().map(|&item| cost_of(item)).sum();
    let mut cost_so_far = 0.0;
    let mut share = Vec::new();
    for &item in items {
        let cost = cost_of(item);
        cost_so_far += cost;
        let shard_index = ((cost_so_far - cost / 2.0) / total_cost * shard.count as f64) as usize;
        if shard_index.min(shard.count - 1) == shard.number - 1 {
            share.push(item);
        }
    }
    share
}

#[cfg(test)]
mod tests {
    use super::{Shard, even_share};

    #[test]
    fn shards_take_each_job_once_and_cost_the_same_to_within_a_job() {
        let jobs = Vec::from_iter(0..100);
        let cost_of = |job: i32| if job < 30 { 5.0 } else { 1.0 };
        for count in [1, 2, 7, 100, 300] {
            let shares = Vec::from_iter((1..=count).map(|number| even_share(&jobs, cost_of, Shard { number, count })));
            assert_eq!(shares.concat(), jobs);
            let cost = |share: &Vec<i32>| share.iter().copied().map(cost_of).sum::<f64>();
            assert!(shares.iter().all(|share| (cost(share) - 220.0 / count as f64).abs() <= 5.0), "{count}");
        }
    }
}
