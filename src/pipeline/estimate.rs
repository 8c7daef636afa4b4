//! A rough forecast of how long a search will take, which the user is shown before it starts.

use std::time::Duration;

use super::plan::SearchPlan;
use super::shard::Share;
use crate::engine::{THREAD_SPEED, WorkerPool};

/// The time that one thread takes to read and channelise a sample of the recording.
const CUTTING_S: f64 = 10e-9;

/// The time that one thread takes to flatten a sample of a subband.
const FLATTENING_S: f64 = 15e-9;

/// What the CPU's screen takes for a sample of a subband at each coherence level, however few drift rates there are.
const LEVEL_S: f64 = 40e-9;

/// The time that one thread takes to condition a sample of a tile.
const CONDITIONING_S: f64 = 200e-9;

/// A GPU screens a recording this many times as fast as its nominal speed. Both gains are fitted to an H100.
const GPU_SCREENING_GAIN: f64 = 3.0;

/// With a GPU, samples are cut, flattened and conditioned this many times as fast as by the threads alone.
const GPU_PREPARING_GAIN: f64 = 2.0;

/// The time to open a device and load its programs.
const OPENING_S: f64 = 0.6;

/// The time that one thread would take for the work of which side queues can relieve it.
pub fn side_work_s(plan: &SearchPlan) -> f64 {
    let tile_inputs =
        plan.tilings.iter().map(|tiling| tiling.stretch_starts.len() * tiling.tile_len * tiling.grid.decimation);
    let tones_s = match plan.voltage_tones() {
        Some(tones) => CUTTING_S * tones.input_samples() + FLATTENING_S * tones.subband_samples(),
        None => (plan.cost() - plan.cost_of_tiles()) / THREAD_SPEED,
    };
    Share::of(plan).cost / plan.cost() * (tones_s + CUTTING_S * tile_inputs.sum::<usize>() as f64)
}

/// Returns the time until the tones of the plan's shard are done, and the time until all of it is.
pub fn durations(plan: &SearchPlan, worker_pool: &WorkerPool, threads: usize) -> (Duration, Duration) {
    let (speed, threads) = match worker_pool.has_gpu() {
        true => (GPU_SCREENING_GAIN * worker_pool.speed, GPU_PREPARING_GAIN * threads as f64),
        false => (worker_pool.speed, threads as f64),
    };
    let tones_s = match plan.voltage_tones() {
        Some(tones) => {
            let preparing_s = CUTTING_S * tones.input_samples() + FLATTENING_S * tones.subband_samples();
            let levels = if worker_pool.has_gpu() { 0 } else { tones.stretches[0].layout.levels.len() };
            tones.cost() / speed + (preparing_s + LEVEL_S * levels as f64 * tones.subband_samples()) / threads
        }
        None => (plan.cost() - plan.cost_of_tiles()) / speed,
    };
    let tile_samples: f64 = plan.tilings.iter().map(|tiling| (tiling.tile_count() * tiling.tile_len) as f64).sum();
    let tiles_s = plan.cost_of_tiles() / speed + CONDITIONING_S * tile_samples / threads;

    let shard_fraction = Share::of(plan).cost / plan.cost();
    let opening_s = OPENING_S * worker_pool.contexts.min(1) as f64;
    let for_shard = |whole_s: f64| Duration::from_secs_f64((shard_fraction * whole_s + opening_s).min(1e12));
    (for_shard(tones_s), for_shard(tones_s + tiles_s))
}
