//! Launches the tracker of `kernels/detect/tracks.cl`, on the spectrograms of a subband or on a filterbank's cells.

use super::kernels::TracksArgs;
use super::limits::Limits;
use super::recipe::{ProgramKind, Recipe};
use super::shared_structs::TrackChunk;
use super::tally::TallyBuffer;
use crate::cancel::CancelToken;
use crate::science::tracking::{MOST_SHIFT, TRACKED_ZONE, TrackModel, Tracker};
use crate::screen::opencl::runtime::{Global, Launch, LaunchQueue};
use crate::screen::{Fault, Stage};

/// The tracker takes at most this many rows in one launch. More need wider halos, and fewer move its states more often.
const ROWS_PER_LAUNCH: usize = 32;

/// A work-group takes at least this many cells if it can, so that its halos are the smaller part of them.
const GROUP_CELLS: usize = 512;

/// A work-item takes at most this many neighbouring cells.
const MOST_CELLS: usize = 8;

/// The tracker needs many registers, and smaller work-groups leave fewer of a compute unit's unused.
const USUAL_GROUP_SIZE: usize = 128;
const SMALLEST_GROUP_SIZE: usize = 32;

/// A work-item holds about a hundred states, or fifty in the lean variant, or more if the work-group is too small for
/// its halos otherwise.
pub fn tracks_recipe(model: TrackModel, limits: &Limits) -> Option<Recipe> {
    let period = model.period;
    let is_lean = period == 1 || limits.is_lean(Stage::Tracks.name());
    // Periods of 1, 2 and 4 have 7, 13 and 25 slopes. They get 8, 8 and 4 cells, or 8, 4 and 2 in the lean variant.
    let wanted_cells = if is_lean { MOST_CELLS / period } else { MOST_CELLS.min(2 * MOST_CELLS / period) };
    limits.largest_fitting(USUAL_GROUP_SIZE.max(GROUP_CELLS / wanted_cells), |group_size| {
        let cells = (GROUP_CELLS / group_size).clamp(wanted_cells, MOST_CELLS);
        (group_size >= SMALLEST_GROUP_SIZE).then_some(ProgramKind::Tracks { period, cells, is_lean })
    })
}

/// The fields that [`TrackChunk`] has too mean the same here.
pub struct TrackLaunches<'a> {
    pub tracker: &'a Tracker,
    pub recipe: Recipe,
    /// The length under which the profile lists the time.
    pub fft_len: usize,
    pub rates: usize,
    pub zones: usize,
    pub dropped_bits: u32,
    pub first_position: usize,
    pub pitch: usize,
    pub rate_pitch: u32,
    pub first_ratio: usize,
    pub first_top: usize,
    pub cell_pairs: Global<'a, u32>,
    pub ratio_table: Global<'a, f32>,
    pub states: Global<'a, f32>,
    pub tops: Global<'a, u32>,
}

impl TrackLaunches<'_> {
    /// The bits of the table that the kernel reads.
    pub fn ratio_table(tracker: &Tracker) -> impl Iterator<Item = u32> {
        tracker.ratios.0.iter().map(|ratio| (ratio * tracker.model.turn).to_bits())
    }

    /// The floats that one rate's states take. They are kept twice over, between the launches.
    pub fn state_count(tracker: &Tracker, zones: usize) -> usize {
        2 * tracker.model.slopes() * zones * TRACKED_ZONE
    }

    pub fn launch(
        &self,
        queue: &mut LaunchQueue<Recipe>,
        tally: &TallyBuffer,
        cancel: &CancelToken,
    ) -> Result<(), Fault> {
        let Self { tracker, recipe, zones, .. } = *self;
        let ProgramKind::Tracks { period, cells, .. } = recipe.program else { return Ok(()) };
        let rows = tracker.padded_rows();
        let launches = rows.div_ceil(ROWS_PER_LAUNCH);
        let rows_per_launch = rows.div_ceil(launches).next_multiple_of(period);
        let halo = (MOST_SHIFT * rows_per_launch).next_multiple_of(TRACKED_ZONE);
        let groups = self.rates * (zones * TRACKED_ZONE).div_ceil(recipe.group * cells - 2 * halo);
        let states = self.rates * Self::state_count(tracker, zones) / 2;

        for (number, first_row) in (0..rows).step_by(rows_per_launch).enumerate() {
            let end_row = rows.min(first_row + rows_per_launch);
            let chunk = TrackChunk {
                first_row: first_row as u32,
                end_row: end_row as u32,
                rows: tracker.rows as u32,
                zones: zones as u32,
                halo: halo as u32,
                first_position: self.first_position as u32,
                pitch: self.pitch as u32,
                rate_pitch: self.rate_pitch,
                dropped_bits: self.dropped_bits,
                before: (number % 2 * states) as u32,
                after: ((number + 1) % 2 * states) as u32,
                first_ratio: self.first_ratio as u32,
                first_top: self.first_top as u32,
                edge_weight: tracker.edge_weight(),
                turn: tracker.model.turn,
                inverse_turn: tracker.model.turn.recip(),
                odds: tracker.model.odds_of_keeping_slope(),
            };
            let Self { cell_pairs, ratio_table, states: all_states, tops, .. } = *self;
            let launch = Launch {
                work_per_item: (end_row - first_row) * cells * tracker.model.slopes(),
                ..Launch::new(Stage::Tracks, recipe, self.fft_len, groups)
            };
            queue.run(
                &launch,
                &tally.global(),
                &TracksArgs { cell_pairs, ratio_table, chunk, all_states, tops },
                cancel,
            )?;
        }
        Ok(())
    }
}
