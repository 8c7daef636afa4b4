//! How a search shares out the memory that the user allows it.
//!
//! Tones and tiles are searched one after the other, so each may use all that the program and the devices' drivers
//! leave. More memory buys speed: fewer passes over the recording, and more work side by side.

use num_complex::Complex32;

use super::cutter;
use super::filterbank::ReadingBudget;
use super::plan::SearchPlan;
use super::tones::ToneBudget;
use crate::engine::WorkerPool;
use crate::error::OptionError;

/// What the program takes before it does anything.
const PROGRAM_BYTES: usize = 40 << 20;

/// What an OpenCL driver and its compiler add for each context.
const DRIVER_BYTES: usize = 450 << 20;

/// The bytes for each sample of a tile while it is conditioned.
const CONDITIONING_BYTES: usize = 72;

/// The bytes for each sample of a tile in each worker, and in each thread, that searches it. The CPU's screen takes
/// more than this for its worker, and far less for each thread.
const SEARCHING_BYTES: usize = 24;

const MOST_CONDITIONERS: usize = 9;
const CONDITIONERS_PER_PARTNER: usize = 3;

/// The most tiles to cut ahead. A fast GPU needs this many to stay busy during the next pass over the recording.
const MOST_TILES_AHEAD: usize = 64;

pub struct MemoryBudget {
    /// How many tiles are conditioned side by side.
    pub conditioners: usize,
    /// How many tiles may be cut and wait for a conditioner.
    pub tiles_ahead: usize,
    /// The memory for the tiles that are cut in one pass over the recording.
    pub pass_bytes: usize,
    /// The budget of the search for tones in voltages, if there is one and it fits.
    pub voltage_tones: Option<ToneBudget>,
    /// Why the planned tones do not fit, if the search has to go on without them.
    pub obstacle_to_tones: Option<OptionError>,
    /// How a filterbank is read.
    pub reading: ReadingBudget,
    /// Whether the tiles' samples have room to wait for a device that cuts them.
    pub cuts_tiles_on_device: bool,
}

impl MemoryBudget {
    /// Fails, and says how much is needed, if the search does not fit the memory in the plan's options.
    pub fn new(plan: &SearchPlan, worker_pool: &WorkerPool, threads: usize) -> Result<Self, OptionError> {
        let options = &plan.options;
        let machine = Machine { threads, workers: worker_pool.size(), opencl_contexts: worker_pool.contexts };
        let reserved_bytes = machine.reserved_bytes();
        let reading = match plan.filterbank() {
            Some(filterbank) => filterbank.reading_budget(options, threads, reserved_bytes)?,
            None => ReadingBudget::default(),
        };
        let queue = TileQueue::new(machine, plan.longest_tile(), options.memory);
        let for_tiles = cutter::pass_bytes(plan, threads, queue.bytes);
        let budget_for = |tones| ToneBudget::new(tones, options, worker_pool, threads, reserved_bytes);
        let for_tones = plan.voltage_tones().map(budget_for).transpose();

        let obstacle_to_tones = for_tones.as_ref().err().cloned();
        // Shards must share one plan, however much memory each of their machines has.
        let needs_tones = options.needs_tones || options.shard().is_partial();
        let pass_bytes = unless_tones_prevent(for_tiles, obstacle_to_tones.as_ref(), needs_tones)?;
        let packed_bytes = cutter::packed_bytes(plan, threads);
        let cuts_tiles_on_device = worker_pool.contexts > 0 && pass_bytes > 4 * packed_bytes;
        let pass_bytes = if cuts_tiles_on_device { pass_bytes - packed_bytes } else { pass_bytes };
        Ok(Self {
            conditioners: queue.conditioners,
            tiles_ahead: queue.tiles_ahead,
            pass_bytes,
            voltage_tones: for_tones.ok().flatten(),
            obstacle_to_tones,
            reading,
            cuts_tiles_on_device,
        })
    }
}

/// How many partners a worker needs to keep up with some conditioners.
pub fn partners_for(conditioners: usize) -> usize {
    (conditioners - 1).div_ceil(CONDITIONERS_PER_PARTNER)
}

/// Chooses which shortage of memory ends a search. That of tones comes first if they were asked for by name. Otherwise
/// a search can go without them, and only the tiles' shortage counts.
fn unless_tones_prevent(
    for_tiles: Result<usize, OptionError>,
    obstacle_to_tones: Option<&OptionError>,
    needs_tones: bool,
) -> Result<usize, OptionError> {
    match obstacle_to_tones {
        Some(obstacle) if needs_tones => Err(obstacle.clone()),
        _ => for_tiles,
    }
}

/// What the need for memory depends on, of the processors that search.
#[derive(Clone, Copy)]
struct Machine {
    threads: usize,
    workers: usize,
    opencl_contexts: usize,
}

impl Machine {
    fn reserved_bytes(self) -> usize {
        PROGRAM_BYTES + self.opencl_contexts * DRIVER_BYTES
    }

    /// The reserved memory, and that of the tiles which are being conditioned or searched.
    fn working_bytes(self, tile_len: usize, conditioners: usize) -> usize {
        // Each of a worker's partners holds one more tile.
        let copies = 1 + self.threads.min(16) + partners_for(conditioners);
        let searching_bytes = self.workers * SEARCHING_BYTES * copies;
        self.reserved_bytes() + (conditioners * CONDITIONING_BYTES + searching_bytes) * tile_len
    }
}

/// How many tiles are on their way from the cutter to the workers.
#[derive(Debug, PartialEq)]
struct TileQueue {
    conditioners: usize,
    tiles_ahead: usize,
    /// All the memory that is not the cutter's.
    bytes: usize,
}

impl TileQueue {
    /// A GPU searches a tile sooner than one can be conditioned, so it gets as many conditioners as fit. Those, and the
    /// tiles that wait for them, must leave a quarter of the memory to the cutter.
    fn new(machine: Machine, tile_len: usize, memory_bytes: usize) -> Self {
        let tile_bytes = size_of::<Complex32>() * tile_len.max(1);
        let most_conditioners = if machine.opencl_contexts > 0 { machine.threads.min(MOST_CONDITIONERS) } else { 1 };
        for conditioners in (2..=most_conditioners).rev() {
            let working_bytes = machine.working_bytes(tile_len, conditioners);
            if let Some(spare_bytes) = (memory_bytes / 4 * 3).checked_sub(working_bytes) {
                let tiles_ahead = MOST_TILES_AHEAD.min(spare_bytes / tile_bytes);
                return Self { conditioners, tiles_ahead, bytes: working_bytes + tiles_ahead * tile_bytes };
            }
        }
        Self { conditioners: 1, tiles_ahead: 0, bytes: machine.working_bytes(tile_len, 1) }
    }
}

#[cfg(test)]
mod tests {
    use super::{Machine, TileQueue, unless_tones_prevent};
    use crate::error::{OptionError, OptionName};

    const MIB: usize = 1 << 20;
    const TILE_LEN: usize = 1 << 20;
    const CPU: Machine = Machine { threads: 8, workers: 1, opencl_contexts: 0 };
    const GPU: Machine = Machine { opencl_contexts: 1, ..CPU };

    #[test]
    fn a_cpu_gets_one_conditioner_however_much_memory_there_is() {
        let expected = TileQueue { conditioners: 1, tiles_ahead: 0, bytes: (40 + 72 + 9 * 24) * MIB };
        assert_eq!(TileQueue::new(CPU, TILE_LEN, 4000 * MIB), expected);
    }

    #[test]
    fn a_gpu_gets_as_many_conditioners_and_waiting_tiles_as_fit() {
        // The program, the driver and the worker take 730 MiB, a conditioner 72 MiB, and a waiting tile 8 MiB.
        for (memory_mib, conditioners, tiles_ahead) in [(4000, 8, 64), (2048, 8, 22), (1300, 3, 3), (1100, 1, 0)] {
            let queue = TileQueue::new(GPU, TILE_LEN, memory_mib * MIB);
            assert_eq!((queue.conditioners, queue.tiles_ahead), (conditioners, tiles_ahead), "{memory_mib} MiB");
            assert!(queue.bytes <= memory_mib * MIB / 4 * 3, "{memory_mib} MiB");
        }
    }

    #[test]
    fn there_are_no_more_conditioners_than_threads() {
        assert_eq!(TileQueue::new(Machine { threads: 2, ..GPU }, TILE_LEN, 4000 * MIB).conditioners, 2);
    }

    #[test]
    fn a_shortage_for_tones_ends_a_search_only_if_they_were_named() {
        let [of_tiles, of_tones] = ["tiles", "tones"].map(|cause| OptionError::wrong(OptionName::Memory, cause));
        for for_tiles in [Ok(1), Err(of_tiles)] {
            assert_eq!(unless_tones_prevent(for_tiles.clone(), Some(&of_tones), true), Err(of_tones.clone()));
            assert_eq!(unless_tones_prevent(for_tiles.clone(), Some(&of_tones), false), for_tiles);
            assert_eq!(unless_tones_prevent(for_tiles.clone(), None, true), for_tiles);
        }
    }
}
