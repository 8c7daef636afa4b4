//! Reads a plan's tiles, as many in each pass over the recording as memory allows.

use std::sync::Arc;

use num_complex::Complex32;
use rayon::ThreadPool;

use super::plan::{SearchPlan, Tile};
use crate::cancel::CancelToken;
use crate::dsp::channeliser::Cut;
use crate::error::{Error, OptionName, require};

pub struct Cutter {
    pub pool: Arc<ThreadPool>,
    /// What memory is left for the tiles of one pass.
    pass_bytes: usize,
}

/// A tile as it comes from the channeliser.
pub struct RawTile {
    pub tile: Tile,
    pub samples: Vec<Complex32>,
    /// Of the whole stream at that time.
    pub input_power: f64,
}

impl Cutter {
    /// `reserved` is the memory that everything else takes.
    pub fn new(plan: &SearchPlan, pool: &Arc<ThreadPool>, reserved: usize) -> Result<Self, Error> {
        let working = plan.tilings.iter().map(|tiling| tiling.bank.working_bytes(pool.current_num_threads()));
        let fixed = reserved + working.max().unwrap_or(0);
        let least = fixed + size_of::<Complex32>() * plan.longest_tile();
        require(plan.options.memory >= least, OptionName::Memory, || {
            format!("this needs at least {}MiB", least.div_ceil(1 << 20))
        })?;
        Ok(Self { pool: Arc::clone(pool), pass_bytes: plan.options.memory - fixed })
    }

    /// `tiles` are in order. `visit` is called outside the pool, so it may wait.
    pub fn cut(
        &self,
        plan: &SearchPlan,
        tiles: &[Tile],
        cancel: &CancelToken,
        mut visit: impl FnMut(RawTile) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut has_warned = false;
        for stretch in tiles.chunk_by(|a, b| (a.tiling, a.stretch) == (b.tiling, b.stretch)) {
            let tiling = &plan.tilings[stretch[0].tiling];
            for pass in stretch.chunks((self.pass_bytes / (size_of::<Complex32>() * tiling.len)).max(1)) {
                let wanted: Vec<i64> = pass.iter().map(|tile| tile.subband).collect();
                let cut = self.pool.install(|| tiling.cut(pass[0].stretch, &wanted, &|| cancel.check().is_ok()));
                let Cut { subbands, input_power, bad_samples } =
                    cut.map_err(Error::reading(&plan.recording.path))?.ok_or(Error::Cancelled)?;
                if bad_samples > 0 && !std::mem::replace(&mut has_warned, true) {
                    log::warn!("warning: some samples are not finite numbers, and count as 0; is the format right?");
                }
                for (&tile, samples) in pass.iter().zip(subbands) {
                    cancel.check()?;
                    visit(RawTile { tile, samples, input_power })?;
                }
            }
        }
        Ok(())
    }
}
