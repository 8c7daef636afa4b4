//! Cuts a plan's tiles out of the recording.
//!
//! The channeliser yields all subbands of a stretch at once, but they may not all fit in memory. So a stretch is read
//! in several passes if need be, and each pass keeps as many tiles as fit.

use std::sync::Arc;

use num_complex::{Complex32, Complex64};
use rayon::ThreadPool;

use super::channelise::SliceCutter;
use super::job::TileId;
use super::plan::SearchPlan;
use super::tiling::Tiling;
use crate::cancel::CancelToken;
use crate::engine::SideQueues;
use crate::error::{Error, OptionError};
use crate::frontend::bursts::Burst;
use crate::frontend::stft::Window;
use crate::science::spectra::narrow;

/// The memory that is taken while tiles are drawn: by the program and the hits, and for each sample of a tile.
const RESERVED_BYTES: usize = 64 << 20;
const BYTES_PER_SAMPLE: usize = 96;

pub struct Cutter {
    pub pool: Arc<ThreadPool>,
    /// The memory for the tiles of one pass.
    pass_bytes: usize,
    /// Slices are cut on these if they are ready.
    pub side_queues: Arc<SideQueues>,
}

/// A tile as it comes from the channeliser.
pub struct RawTile {
    pub tile: TileId,
    pub samples: Vec<Complex32>,
    /// The power of the whole stream during the tile's stretch.
    pub input_power: f64,
    /// The DC offset that was subtracted. It is zero in all but the middle subband.
    pub dc_offset: Complex32,
    /// The bursts that were blanked, counted in the samples of the run. Only a stretch's first tile has them.
    pub bursts: Vec<Burst>,
}

impl RawTile {
    /// Its samples with the DC offset put back.
    pub fn with_dc_offset(&self) -> Vec<Complex32> {
        self.samples.iter().zip(centre_signs()).map(|(sample, sign)| sample + self.dc_offset * sign).collect()
    }
}

/// The signs of a signal at the centre of a tile, which lies at half a turn per sample.
fn centre_signs() -> impl Iterator<Item = f32> {
    [1.0, -1.0].into_iter().cycle()
}

/// Measures the receiver's DC offset in the middle subband, and subtracts it. The window keeps a strong carrier nearby
/// out of the result.
fn subtract_dc_offset(samples: &mut [Complex32]) -> Complex32 {
    let mut sum = Complex64::ZERO;
    let mut total_weight = 0.0;
    for (index, (sample, sign)) in samples.iter().zip(centre_signs()).enumerate() {
        let weight = Window::SineFourth.weight(index, samples.len());
        sum += Complex64::new(sample.re.into(), sample.im.into()) * (weight * f64::from(sign));
        total_weight += weight;
    }
    let dc_offset = narrow(sum / total_weight);
    samples.iter_mut().zip(centre_signs()).for_each(|(sample, sign)| *sample -= dc_offset * sign);
    dc_offset
}

/// The memory that is left for the tiles of one pass, when everything but the cutter takes `reserved_bytes`. Fails if
/// not even one tile fits.
pub fn pass_bytes(plan: &SearchPlan, threads: usize, reserved_bytes: usize) -> Result<usize, OptionError> {
    let working_bytes = |tiling: &Tiling| tiling.grid.working_bytes(threads, tiling.samples.stream().rate);
    let fixed_bytes = reserved_bytes + plan.tilings.iter().map(working_bytes).max().unwrap_or(0);
    plan.options.require_memory(fixed_bytes + size_of::<Complex32>() * plan.longest_tile())?;
    Ok(plan.options.memory - fixed_bytes)
}

/// What the threads hold beside that if a device cuts the slices.
pub fn packed_bytes(plan: &SearchPlan, threads: usize) -> usize {
    plan.tilings.iter().map(|tiling| tiling.grid.packed_bytes(threads, tiling.samples.stream().rate)).max().unwrap_or(0)
}

impl Cutter {
    /// One that has all the memory which drawing the hits leaves.
    pub fn for_pictures(plan: &SearchPlan, pool: &Arc<ThreadPool>) -> Result<Self, Error> {
        Self::new(plan, pool, RESERVED_BYTES + BYTES_PER_SAMPLE * plan.longest_tile())
    }

    /// `reserved_bytes` is the memory that everything else takes.
    pub fn new(plan: &SearchPlan, pool: &Arc<ThreadPool>, reserved_bytes: usize) -> Result<Self, Error> {
        Ok(Self::with_pass_bytes(pool, pass_bytes(plan, pool.current_num_threads(), reserved_bytes)?))
    }

    pub fn with_pass_bytes(pool: &Arc<ThreadPool>, pass_bytes: usize) -> Self {
        Self { pool: Arc::clone(pool), pass_bytes, side_queues: Arc::default() }
    }

    /// Gives each of the `tiles`, which must be in order, to `visit`. That is called outside the pool, so it may wait.
    pub fn cut(
        &self,
        plan: &SearchPlan,
        tiles: &[TileId],
        blanks_bursts: bool,
        cancel: &CancelToken,
        mut visit: impl FnMut(RawTile) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let slice_cutter = SliceCutter::new(&self.side_queues);
        for stretch_tiles in tiles.chunk_by(|a, b| (a.tiling, a.stretch) == (b.tiling, b.stretch)) {
            let tiling = &plan.tilings[stretch_tiles[0].tiling];
            let tiles_per_pass = (self.pass_bytes / (size_of::<Complex32>() * tiling.tile_len)).max(1);
            for pass in stretch_tiles.chunks(tiles_per_pass) {
                let wanted: Vec<i64> = pass.iter().map(|tile| tile.subband).collect();
                // Allocators keep memory by thread, so the same thread must allocate for every pass.
                let mut buffers = Vec::from_iter(pass.iter().map(|_| bytemuck::zeroed_vec(tiling.tile_len)));
                let cut = || tiling.cut(pass[0].stretch, &wanted, &mut buffers, blanks_bursts, &slice_cutter, cancel);
                let report = self.pool.install(cut).map_err(Error::reading(&plan.recording.path))?;
                let mut report = report.ok_or(Error::Cancelled)?;
                if report.bad_samples > 0 {
                    plan.recording.warn_of_bad_samples();
                }
                let input_power = report.power;
                for (&tile, mut samples) in pass.iter().zip(buffers) {
                    cancel.check()?;
                    let dc_offset = if tile.subband == 0 { subtract_dc_offset(&mut samples) } else { Complex32::ZERO };
                    let is_first = tile.subband == tiling.subbands[0];
                    let bursts = if is_first { std::mem::take(&mut report.bursts) } else { Vec::new() };
                    visit(RawTile { tile, samples, input_power, dc_offset, bursts })?;
                }
            }
        }
        Ok(())
    }
}
