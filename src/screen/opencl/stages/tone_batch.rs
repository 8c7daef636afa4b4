//! The launches of the tone search for some coarse drift rates of one coherence level.
//!
//! `kernels/transform/tone_spectra.cl` and `kernels/detect/tone_cells.cl` make a spectrogram for each rate,
//! `kernels/detect/tracks.cl` runs the tracker on
//! it, `kernels/detect/tones.cl` sums it along the paths of a Taylor tree, and `kernels/detect/second_stage.cl` confirms
//! the best of those.

use super::buffers::WorkingBuffers;
use super::kernels::{
    ClosePathsArgs, JoinRowsArgs, LastSumsArgs, SecondStageArgs, ToneCellsArgs, ToneColumnsArgs, ToneRowsArgs,
};
use super::recipe::Recipe;
use super::shared_structs::{BlockSearch, RateGroups, RowSkew, StoredPoint};
use super::sizes::POINTS_PER_ITEM;
use super::tone_layout::{ToneLayout, is_in_small_buffer, tree_level};
use super::track_launches::TrackLaunches;
use crate::cancel::CancelToken;
use crate::science::tones::second_stage::{POWER_STEPS, SAMPLES_PER_ROW};
use crate::science::tones::{CoherenceLevel, Detector, NOISE_AMPLITUDE, Subband, ToneMethod, ZONE};
use crate::screen::opencl::runtime::{Global, Launch, LaunchQueue};
use crate::screen::rate_groups::{GROUP_RATES, middle_of};
use crate::screen::tones::{BlockLimits, UNTRACKED_SCREEN_BITS};
use crate::screen::{Fault, Stage, tones};

/// How many indices of the level below one work-item joins. The lowest level has no more, and there they all read the
/// same cells.
const INDICES_PER_ITEM: u32 = 4;

/// `POINTS` in `kernels/detect/tone_cells.cl`.
const POINTS_PER_CELL_ITEM: usize = 4;

/// The last sums are cut into slices until they have about this many work-items, but a slice has at least `NARROWEST_SLICE`.
const BUSY_ITEMS: usize = 1 << 21;
const NARROWEST_SLICE: usize = 16;

/// Where one level's tables start in their buffer, in words.
#[derive(Clone, Copy)]
pub struct TableStarts {
    pub ratios: usize,
    pub chirps: usize,
    pub places: usize,
}

/// With this scale, noise has a power of about 1 between the passes, which suits 16-bit floats.
fn sample_scale(fft_len: usize) -> f32 {
    1.0 / (NOISE_AMPLITUDE * (fft_len as f32).sqrt())
}

/// As many coarse drift rates of one coherence level as the working buffers hold.
pub struct ToneRateBatch<'a> {
    pub subband: &'a Subband,
    pub buffers: &'a WorkingBuffers,
    pub detector: &'a Detector,
    pub layout: ToneLayout,
    pub first_rate: i64,
    pub rates: usize,
    pub cancel: &'a CancelToken,
}

impl ToneRateBatch<'_> {
    /// Queues the transforms and the cells, which leave the tree's level at height 0.
    pub fn make_spectrograms(&self, queue: &mut LaunchQueue<Recipe>) -> Result<(), Fault> {
        let coherence_level = &self.detector.coherence_level;
        let CoherenceLevel { fft_len, tree, .. } = *coherence_level;
        let middle = middle_of(&(0..self.rates as i64));
        let rate_groups = self.rates.div_ceil(GROUP_RATES);
        let chirps = [self.first_rate + middle, GROUP_RATES as i64].map(|rate| coherence_level.chirp(rate).0);
        self.make_spectra(queue, self.layout.spectra, fft_len, chirps, rate_groups, self.buffers.large.global_as())?;

        let recipe = self.layout.sums;
        let level = tree_level(self.detector, 0);
        let spread = 2 * middle as usize * (tree.rows - 1);
        // A row's first work-item may start two points early.
        let chunks_per_row = (level.width as usize + 2 * spread + 2).div_ceil(POINTS_PER_CELL_ITEM * recipe.group);
        let groups = RateGroups {
            gain: tones::gain(self.detector) / sample_scale(fft_len).powi(2),
            rates: self.rates as u32,
            middle: middle as u32,
            spread: spread as u32,
            polarisations: self.subband.polarisations as u32,
            spectrum_len: 2 * fft_len as u32,
            chunks_per_row: chunks_per_row as u32,
        };
        let arguments = ToneCellsArgs {
            spectra: self.buffers.large.global_as(),
            groups,
            skew: self.row_skew(),
            level,
            cell_pairs: self.level_buffer(0),
        };
        let launch = Launch {
            work_per_item: self.subband.polarisations,
            ..Launch::new(Stage::ToneCells, recipe, fft_len, rate_groups * tree.rows * chunks_per_row)
        };
        queue.run(&launch, &self.buffers.tally.global(), &arguments, self.cancel)
    }

    /// Queues the second stage's short spectra, which serve all of the level's rates.
    pub fn make_short_spectra(&self, queue: &mut LaunchQueue<Recipe>) -> Result<(), Fault> {
        let Some((stage, programs)) = self.detector.second_stage.as_ref().zip(self.layout.second_stage) else {
            return Ok(());
        };
        let spectra = self.buffers.short_spectra.global_as();
        self.make_spectra(queue, programs.short_spectra, stage.frame_len, [0, 0], 1, spectra)
    }

    /// Queues both passes of the transforms at some rates.
    fn make_spectra(
        &self,
        queue: &mut LaunchQueue<Recipe>,
        recipe: Recipe,
        fft_len: usize,
        [first_chirp, chirp_step]: [u64; 2],
        rates: usize,
        spectra: Global<StoredPoint>,
    ) -> Result<(), Fault> {
        let coherence_level = &self.detector.coherence_level;
        let samples = coherence_level.tree.rows * coherence_level.fft_len;
        let scratch = self.buffers.small.global_as();
        let columns = ToneColumnsArgs {
            samples: self.buffers.subband.global_as(),
            samples_len: self.subband.len() as u32,
            first_chirp,
            chirp_step,
            rates: rates as u32,
            rows: (samples / fft_len) as u32,
            polarisations: self.subband.polarisations as u32,
            sample_scale: sample_scale(fft_len),
            scratch,
        };
        let tiles = rates * self.subband.polarisations * 2 * samples / (POINTS_PER_ITEM * recipe.group);
        let tally = self.buffers.tally.global();
        queue.run(&Launch::new(Stage::ToneColumns, recipe, fft_len, tiles), &tally, &columns, self.cancel)?;
        let rows = ToneRowsArgs { scratch, spectra };
        queue.run(&Launch::new(Stage::ToneRows, recipe, fft_len, tiles), &tally, &rows, self.cancel)
    }

    /// Queues the tracker, which stores its tops from `first_top` on. It needs the spectrograms, which the tree overwrites.
    pub fn run_tracker(
        &self,
        queue: &mut LaunchQueue<Recipe>,
        tables: TableStarts,
        first_top: usize,
    ) -> Result<(), Fault> {
        let Some((tracker, recipe)) = self.detector.tracker.as_ref().zip(self.layout.tracks) else { return Ok(()) };
        let coherence_level = &self.detector.coherence_level;
        let level = tree_level(self.detector, 0);
        let first_position = coherence_level.tracked_position(0);
        let launches = TrackLaunches {
            tracker,
            recipe,
            fft_len: coherence_level.fft_len,
            rates: self.rates,
            zones: self.detector.zones.len(),
            dropped_bits: UNTRACKED_SCREEN_BITS,
            first_position,
            pitch: level.block_pitch as usize + coherence_level.tracked_position(1) - first_position,
            rate_pitch: level.rate_pitch,
            first_ratio: tables.ratios,
            first_top,
            cell_pairs: self.level_buffer(0),
            ratio_table: self.buffers.tone_tables.global_as(),
            states: self.buffers.large.global_as(),
            tops: self.buffers.tops.global(),
        };
        launches.launch(queue, &self.buffers.tally, self.cancel)
    }

    /// Queues the listing of each block's paths for the second stage. It needs the tree's top level, and its tops from
    /// `first_zone_top` on.
    pub fn list_close_paths(
        &self,
        queue: &mut LaunchQueue<Recipe>,
        tables: TableStarts,
        first_zone_top: usize,
    ) -> Result<(), Fault> {
        let Some((search, programs)) = self.block_search(tables).zip(self.layout.second_stage) else { return Ok(()) };
        let CoherenceLevel { fft_len, tree, ref rates, .. } = self.detector.coherence_level;
        let arguments = ClosePathsArgs {
            parts: self.level_buffer(tree.levels),
            below: tree_level(self.detector, tree.levels),
            search,
            tops: self.buffers.tops.global(),
            first_zone_top: first_zone_top as u32,
            lists: self.buffers.close_paths.global(),
            first_list: (self.first_rate - rates.start) as u32 * search.blocks,
        };
        let launch = Launch::new(Stage::ClosePaths, programs.confirming, fft_len, self.rates * search.blocks as usize);
        queue.run(&launch, &self.buffers.tally.global(), &arguments, self.cancel)
    }

    /// Queues the second stage, which stores its tops from `first_top` on. The batch must have all of the level's rates, since
    /// fewer would leave most of a device idle.
    pub fn confirm_blocks(
        &self,
        queue: &mut LaunchQueue<Recipe>,
        tables: TableStarts,
        first_top: usize,
    ) -> Result<(), Fault> {
        let Some((search, programs)) = self.block_search(tables).zip(self.layout.second_stage) else { return Ok(()) };
        let arguments = SecondStageArgs {
            lists: self.buffers.close_paths.global(),
            skew: self.row_skew(),
            spectra: self.buffers.short_spectra.global(),
            tables: self.buffers.tone_tables.global(),
            search,
            tops: self.buffers.tops.global(),
            first_top: first_top as u32,
        };
        let fft_len = self.detector.coherence_level.fft_len;
        let launch = Launch {
            work_per_item: (search.rows * search.polarisations) as usize,
            ..Launch::new(Stage::SecondStage, programs.confirming, fft_len, self.rates * search.blocks as usize)
        };
        queue.run(&launch, &self.buffers.tally.global(), &arguments, self.cancel)
    }

    fn block_search(&self, tables: TableStarts) -> Option<BlockSearch> {
        let stage = self.detector.second_stage.as_ref()?;
        let CoherenceLevel { fft_len, tree, .. } = self.detector.coherence_level;
        let limits = BlockLimits::of(self.detector);
        Some(BlockSearch {
            rows: tree.rows as u32,
            parts: tree.parts() as u32,
            part_rows: tree.part_rows() as u32,
            zones: self.detector.zones.len() as u32,
            blocks: self.detector.places_per_rate(ToneMethod::SecondStage) as u32,
            polarisations: self.subband.polarisations as u32,
            frame_cells: 2 * stage.frame_len as u32,
            frames_per_sample: (fft_len / stage.frame_len / SAMPLES_PER_ROW) as u32,
            drifts: stage.templates.chirps.len() as u32,
            templates: stage.templates.count() as u32,
            first_chirp: tables.chirps as u32,
            first_place: tables.places as u32,
            least_top: (*limits.tops.start()).into(),
            most_top: (*limits.tops.end()).into(),
            rounding: limits.rounding.into(),
            gain: (stage.templates.gain * POWER_STEPS) as f32,
        })
    }

    fn row_skew(&self) -> RowSkew {
        let first_cell_at = |rate| self.detector.first_cell(rate, 0) as i32;
        RowSkew {
            first_cell: first_cell_at(self.first_rate),
            per_rate: first_cell_at(self.first_rate + 1) - first_cell_at(self.first_rate),
            per_row: CoherenceLevel::skew(self.first_rate) as i32,
            per_row_and_rate: (CoherenceLevel::skew(1) - CoherenceLevel::skew(0)) as i32,
        }
    }

    /// Queues the sums that make each level of the tree from the one below.
    pub fn join_levels(&self, queue: &mut LaunchQueue<Recipe>) -> Result<(), Fault> {
        let CoherenceLevel { fft_len, tree, .. } = self.detector.coherence_level;
        let recipe = self.layout.sums;
        for height in 0..tree.levels {
            let below = tree_level(self.detector, height);
            let above = tree_level(self.detector, height + 1);
            let arguments = JoinRowsArgs {
                parts: self.level_buffer(height),
                below,
                joined: self.level_buffer(height + 1),
                above,
                indices_per_item: INDICES_PER_ITEM,
            };
            // A work-item takes two positions.
            let position_chunks = (above.width as usize).div_ceil(2 * recipe.group);
            let index_chunks = below.indices.div_ceil(INDICES_PER_ITEM) as usize;
            let groups = self.rates * above.blocks as usize * position_chunks * index_chunks;
            let launch = Launch::new(Stage::JoinRows, recipe, fft_len, groups);
            queue.run(&launch, &self.buffers.tally.global(), &arguments, self.cancel)?;
        }
        Ok(())
    }

    /// Queues the sums of whole paths, which store their tops from `first_top` on.
    pub fn make_last_sums(&self, queue: &mut LaunchQueue<Recipe>, first_top: usize) -> Result<(), Fault> {
        let coherence_level = &self.detector.coherence_level;
        let tree = coherence_level.tree;
        let recipe = self.layout.sums;
        let zones = self.detector.zones.len();
        // A work-item takes two cells.
        let items = self.rates * zones * ZONE / 2;
        let most_slices = (recipe.group / NARROWEST_SLICE).clamp(1, coherence_level.indices.len());
        let slices = 1 << (BUSY_ITEMS / items).clamp(1, most_slices).ilog2();
        let arguments = LastSumsArgs {
            parts: self.level_buffer(tree.levels),
            below: tree_level(self.detector, tree.levels),
            rows: tree.rows as u32,
            part_rows: tree.part_rows() as u32,
            zones: zones as u32,
            slices: slices as u32,
            tops: self.buffers.tops.global(),
            first_top: first_top as u32,
        };
        let groups = self.rates * (zones * ZONE).div_ceil(2 * recipe.group / slices);
        let launch = Launch {
            work_per_item: coherence_level.indices.len() * tree.parts().pow(2) / slices,
            ..Launch::new(Stage::LastSums, recipe, coherence_level.fft_len, groups)
        };
        queue.run(&launch, &self.buffers.tally.global(), &arguments, self.cancel)
    }

    /// The buffer that holds the tree's level at some height.
    fn level_buffer<T>(&self, height: u32) -> Global<'_, T> {
        if is_in_small_buffer(height) { self.buffers.small.global_as() } else { self.buffers.large.global_as() }
    }
}
