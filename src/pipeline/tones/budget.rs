//! How the search for tones in voltages shares out its memory.
//!
//! It needs enough for one subband in each stage. What is spare goes first to keeping a device busy, then to larger
//! batches, then to keeping the channelised subbands in memory instead of a scratch file, and last to deciding several
//! subbands side by side.

use super::plan::{Stretch, TonePlan};
use super::store;
use super::store::SubbandStore;
use crate::engine::WorkerPool;
use crate::error::OptionError;
use crate::frontend::whiten::LONGEST_STEADY;
use crate::pipeline::SearchOptions;
use crate::screen::cpu::rates_per_round;

// These are bytes for each sample of a subband.

/// A subband that is ready holds its samples twice, for each polarisation.
const READY_BYTES: usize = 6;

/// Deciding keeps the cells of some drift rates.
const DECIDING_BYTES: usize = 22;

/// Measuring keeps a spectrogram, for each polarisation.
const MEASURING_BYTES: usize = 18;

/// A thread that screens, or that draws a probe, holds the cells of one drift rate.
const SCREENING_BYTES: usize = 6;

/// The cells of a drift rate that waits for such a thread.
const CELLS_BYTES: usize = 4;

/// The second stage's short spectra are held once for all threads, for each polarisation.
const SHORT_SPECTRA_BYTES: usize = 8;

/// A thread that subtracts carriers holds the samples as floats, their spectrum, and its transform.
const SUBTRACTING_BYTES: usize = 40;

/// A batch of subbands is checked and saved together. It should take about this long at the workers' nominal speed, which
/// the screens beat by up to three times.
const BATCH_S: f64 = 3.0;

/// A batch has at most this many subbands for each thread.
const SUBBANDS_PER_THREAD: usize = 8;

/// From this many threads on, the last subbands of a lone batch would leave most of them idle.
const MANY_THREADS: usize = 8;

/// A device with this many partners has work queued while any one of them waits for the host.
const MOST_PARTNERS: usize = 2;

pub struct ToneBudget {
    /// The most subbands in a batch.
    pub batch_len: usize,
    /// How many batches are made ready at once.
    pub batches_at_once: usize,
    /// How many subbands are decided side by side.
    pub deciders: usize,
    /// Whether the subbands wait in a file, for want of memory.
    pub uses_scratch_file: bool,
    /// Whether samples have room to wait for a device that cuts them.
    pub cuts_on_device: bool,
    /// How many more batches each device screens beside its first.
    pub partners: usize,
    /// How many stretches may be stored at once.
    pub stores: usize,
}

impl ToneBudget {
    /// Of the memory in the `options`, `reserved_bytes` are taken by other things.
    pub fn new(
        plan: &TonePlan,
        options: &SearchOptions,
        worker_pool: &WorkerPool,
        threads: usize,
        reserved_bytes: usize,
    ) -> Result<Self, OptionError> {
        let largest = |bytes_of: &dyn Fn(&Stretch) -> usize| plan.stretches.iter().map(bytes_of).max().unwrap_or(0);
        let ready_bytes =
            largest(&|stretch| READY_BYTES * stretch.timeline.polarisations() * stretch.layout.padded_len());
        let deciding_bytes = largest(&|stretch| {
            (DECIDING_BYTES + MEASURING_BYTES * stretch.timeline.polarisations()) * stretch.layout.padded_len()
        });
        let threads_bytes = largest(&|stretch| bytes_in_threads(stretch, worker_pool, threads));
        let batches_at_once = if threads < MANY_THREADS { 1 } else { 2 };
        // Beside the batches that are being made ready, one is being decided, and each worker screens one.
        let batches = batches_at_once + 1 + worker_pool.size();
        let least_bytes = reserved_bytes + threads_bytes + deciding_bytes + batches * ready_bytes;
        options.require_memory(least_bytes)?;

        let mut spare_bytes = options.memory - least_bytes;
        let mut try_reserve = |bytes: usize| {
            let fits = worker_pool.contexts > 0 && 2 * bytes <= spare_bytes;
            spare_bytes -= if fits { bytes } else { 0 };
            fits
        };
        let cuts_on_device = try_reserve(threads * largest(&store::packed_bytes));
        let partners = (0..MOST_PARTNERS).take_while(|_| try_reserve(worker_pool.contexts * ready_bytes)).count();
        let batches = batches + partners * worker_pool.contexts;
        let len_for_time =
            (BATCH_S * worker_pool.speed / worker_pool.size() as f64 / plan.stretches[0].subband_cost()) as usize;
        let len_for_memory = 1 + spare_bytes * 2 / 3 / (batches * ready_bytes);
        let batch_len =
            len_for_time.min(SUBBANDS_PER_THREAD * threads).min(len_for_memory).min(plan.subbands().count()).max(1);
        spare_bytes -= (batch_len - 1) * batches * ready_bytes;

        // The next stretch is channelised while one is searched. A device is still busy with the one before that.
        let store_bytes = largest(&SubbandStore::bytes);
        let stores = if worker_pool.contexts > 0 && 6 * store_bytes <= spare_bytes { 3 } else { 2 };
        let stores_bytes = plan.stretches.len().min(stores) * store_bytes;
        let uses_scratch_file = stores_bytes > spare_bytes;
        if !uses_scratch_file {
            spare_bytes -= stores_bytes;
        }
        let deciders = (1 + spare_bytes / deciding_bytes).min(threads);
        Ok(Self { batch_len, batches_at_once, deciders, uses_scratch_file, cuts_on_device, partners, stores })
    }
}

/// What all threads together hold while they channelise, flatten and screen a stretch.
fn bytes_in_threads(stretch: &Stretch, worker_pool: &WorkerPool, threads: usize) -> usize {
    let layout = &stretch.layout;
    let longest = layout.longest();
    let screens_on_cpu = worker_pool.contexts < worker_pool.size();
    let screened_rates = if screens_on_cpu { longest.rate_count().min(rates_per_round(threads)) } else { 0 };
    let screening_threads = threads.min(screened_rates + layout.levels.len());
    let waiting_rates = screened_rates.saturating_sub(threads);
    let subtracting_bytes = if layout.samples <= LONGEST_STEADY { SUBTRACTING_BYTES * layout.samples } else { 0 };
    screening_threads * (SCREENING_BYTES * layout.padded_len() + 100 * longest.fft_len)
        + waiting_rates * CELLS_BYTES * layout.padded_len()
        + SHORT_SPECTRA_BYTES * stretch.timeline.polarisations() * layout.padded_len()
        + threads * (store::thread_bytes(stretch) + subtracting_bytes)
}
