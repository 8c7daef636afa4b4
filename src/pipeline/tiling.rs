//! How one run of samples is cut into tiles.
//!
//! A tile is one subband over one stretch of time, in the form that a SETI@home work unit has. Neighbours overlap in
//! frequency and in time, so that no signal is lost at an edge.

use std::io;

use num_complex::Complex32;

use super::SearchOptions;
use super::channelise::SliceCutter;
use super::job::{JobExtent, TileId};
use super::masks::Masks;
use crate::cancel::CancelToken;
use crate::format::saved::plan_v1::TilingV1;
use crate::frontend::bursts::BurstFinder;
use crate::frontend::channeliser::ALIAS_FREE;
use crate::frontend::piece::Piece;
use crate::frontend::slice::Slice;
use crate::frontend::tile_grid::{InputReport, TileGrid, TileInput};
use crate::frontend::timeline::Timeline;
use crate::input::{Run, Samples};
use crate::science::Band;

/// The most and the fewest samples in a tile.
const LONGEST_TILE: u64 = 1 << 20;
const SHORTEST_TILE: u64 = 256;

/// The tiles of one run of samples.
pub struct Tiling {
    /// The index of its run among those of the recording.
    pub run: usize,
    pub samples: Samples,
    pub grid: TileGrid,
    /// The number of samples in each tile.
    pub tile_len: usize,
    /// The first sample of each stretch, counted in the samples of the run.
    pub stretch_starts: Vec<u64>,
    /// The subbands that are searched, counted from the centre of the band.
    pub subbands: Vec<i64>,
}

/// Why nothing of a run can be searched.
pub struct Obstacle {
    pub cause: String,
    /// How much of the run is selected, if the cause is that this is too little.
    pub too_short_s: Option<f64>,
}

/// Stretches overlap by at least an eighth.
fn step_len(tile_len: u64) -> u64 {
    tile_len / 8 * 7
}

impl Tiling {
    pub fn new(run: usize, samples: Samples, options: &SearchOptions) -> Result<Self, Obstacle> {
        let rate = samples.stream().rate;
        let Run { start_s, samples: run_len, .. } = samples.run();
        let sample_at = |time_s: f64| (((time_s - start_s) * rate) as u64).min(run_len);
        let first_sample = sample_at(*options.seconds.start());
        let selected_len = sample_at(*options.seconds.end()).saturating_sub(first_sample);
        let grid = TileGrid::new(rate, selected_len);
        let subband_len = grid.outputs(selected_len);
        if subband_len < SHORTEST_TILE {
            let run_s = run_len as f64 / rate;
            let cause =
                format!("{selected_len} samples of its {run_s:.3} s are selected, and a search needs {SHORTEST_TILE}");
            return Err(Obstacle { cause, too_short_s: (selected_len > 0).then(|| selected_len as f64 / rate) });
        }

        // Stretches are spread so that the last ends with the selection.
        let tile_len = (1 << subband_len.ilog2()).min(LONGEST_TILE);
        let excess_len = subband_len - tile_len;
        let steps = if excess_len * 64 < tile_len { 0 } else { excess_len.div_ceil(step_len(tile_len)) };
        let start_of = |step: u64| {
            let subband_sample = (u128::from(excess_len) * u128::from(step) / u128::from(steps.max(1))) as u64;
            first_sample + subband_sample * grid.decimation as u64
        };
        let stretch_starts = (0..=steps).map(start_of).collect();
        let mut tiling = Self { run, samples, grid, tile_len: tile_len as usize, stretch_starts, subbands: Vec::new() };
        tiling.subbands = tiling.selected_subbands(options)?;
        Ok(tiling)
    }

    /// Takes up a stored tiling of one of the recording's `runs`. Returns `None` if it has no such run.
    pub fn restore(stored: &TilingV1, runs: &[Samples]) -> Option<Self> {
        Some(Self {
            run: stored.run as usize,
            samples: runs.get(stored.run as usize)?.clone(),
            grid: TileGrid { decimation: stored.decimation as usize },
            tile_len: stored.tile_len as usize,
            stretch_starts: stored.stretch_starts.clone(),
            subbands: stored.subbands.clone(),
        })
    }

    pub fn freeze(&self) -> TilingV1 {
        TilingV1 {
            run: self.run as u64,
            decimation: self.grid.decimation as u64,
            tile_len: self.tile_len as u64,
            stretch_starts: self.stretch_starts.clone(),
            subbands: self.subbands.clone(),
        }
    }

    /// The number of tiles in the selected frequencies, whether they are masked or not.
    pub fn selected_tile_count(&self, options: &SearchOptions) -> usize {
        self.stretch_starts.len() * self.selected_subbands(options).map_or(0, |subbands| subbands.len())
    }

    fn selected_subbands(&self, options: &SearchOptions) -> Result<Vec<i64>, Obstacle> {
        let stream = self.samples.stream();
        let count = self.grid.subbands() as i64;
        let spacing_hz = stream.rate / self.grid.subbands() as f64;
        let low_hz = stream.center_hz - stream.rate / 2.0;
        let high_hz = stream.center_hz + stream.rate / 2.0;
        let overlaps_selection = |center_hz: f64| {
            (center_hz - spacing_hz / 2.0).max(low_hz) <= *options.hz.end()
                && (center_hz + spacing_hz / 2.0).min(high_hz) >= *options.hz.start()
        };
        let is_selected = |&subband: &i64| {
            // The band wraps around, so the lowest subband holds its top edge too.
            let holds_top_edge = count > 1 && subband == -count / 2;
            overlaps_selection(self.center_hz(subband)) || (holds_top_edge && overlaps_selection(high_hz))
        };
        let subbands = Vec::from_iter((-count / 2..count - count / 2).filter(is_selected));
        if subbands.is_empty() {
            let cause = format!("the selected frequencies lie outside its band, {low_hz} to {high_hz} Hz");
            return Err(Obstacle { cause, too_short_s: None });
        }
        Ok(subbands)
    }

    pub fn drop_masked_subbands(&mut self, masks: &Masks) {
        let half_width_hz = self.rate() / 2.0;
        let mut subbands = std::mem::take(&mut self.subbands);
        subbands.retain(|&subband| {
            let center_hz = self.center_hz(subband);
            !masks.cover(center_hz - half_width_hz..=center_hz + half_width_hz)
        });
        self.subbands = subbands;
    }

    pub fn tile_count(&self) -> usize {
        self.stretch_starts.len() * self.subbands.len()
    }

    /// A tile's sample rate, which is also its width in hertz.
    pub fn rate(&self) -> f64 {
        self.samples.stream().rate / self.grid.decimation as f64
    }

    pub fn tile_duration_s(&self) -> f64 {
        self.tile_len as f64 / self.rate()
    }

    /// The most time from the start of one stretch to that of the next.
    pub fn step_s(&self) -> f64 {
        step_len(self.tile_len as u64) as f64 / self.rate()
    }

    pub fn center_hz(&self, subband: i64) -> f64 {
        self.samples.stream().center_hz + subband as f64 * self.samples.stream().rate / self.grid.subbands() as f64
    }

    pub fn band(&self, subband: i64) -> Band {
        Band::around(self.center_hz(subband), self.rate())
    }

    /// The time of the first sample of a stretch's tiles, from the start of the recording.
    pub fn start_s(&self, stretch: usize) -> f64 {
        let first_sample = (self.stretch_starts[stretch] + self.grid.delay()) as f64;
        self.samples.run().start_s + first_sample / self.samples.stream().rate
    }

    pub fn extent_of(&self, tile: TileId) -> JobExtent {
        let start_s = self.start_s(tile.stretch);
        let low_hz = self.band(tile.subband).base_hz;
        JobExtent { start_s, end_s: start_s + self.tile_duration_s(), low_hz, high_hz: low_hz + self.rate() }
    }

    /// The true frequency of something that a subband shows at `hz`, if that lies in the flat middle of its passband.
    pub fn sky_hz(&self, subband: i64, hz: f64) -> Option<f64> {
        let stream = self.samples.stream();
        let is_flat = self.grid.subbands() == 1 || (hz - self.center_hz(subband)).abs() <= ALIAS_FREE * self.rate();
        let is_below_band = hz < stream.center_hz - stream.rate / 2.0;
        is_flat.then_some(if is_below_band { hz + stream.rate } else { hz })
    }

    /// Cuts some subbands of one stretch into `tiles`. Returns `None` if it is cancelled.
    pub fn cut(
        &self,
        stretch: usize,
        subbands: &[i64],
        tiles: &mut [Vec<Complex32>],
        blanks_bursts: bool,
        cutter: &SliceCutter,
        cancel: &CancelToken,
    ) -> io::Result<Option<InputReport>> {
        let rate_hz = self.samples.stream().rate;
        let timeline = Timeline::of_run(&self.samples);
        let cut_slice = |slice: &Slice, take: &mut dyn FnMut(&[Piece])| {
            let (memory, report) = cutter.cut(slice, &timeline, 0, cancel)?;
            take(bytemuck::cast_slice(&memory[..slice.len() * size_of::<Piece>()]));
            cutter.spare_slices.put(memory);
            Ok(report)
        };
        let input = TileInput {
            read: &|first, out| self.samples.read(first, out),
            cut_slice: &cut_slice,
            bursts: BurstFinder::new(self.samples.run().samples, rate_hz).switched(blanks_bursts),
            rate_hz,
            first_sample: self.stretch_starts[stretch],
        };
        self.grid.cut(&input, subbands, tiles, &|| cancel.check().is_ok())
    }
}
