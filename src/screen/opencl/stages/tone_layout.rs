//! Works out how one coherence level of the tone search fits a device: its programs, the layout of each level of its
//! Taylor tree, and how many drift rates go at once.
//!
//! The two working buffers take turns. The small one holds the points between the FFT's passes, the large one the spectra,
//! the small one the spectrogram's rows at height 0, the large one the sums at height 1, and so on.

use super::limits::Limits;
use super::recipe::{ProgramKind, Recipe, TransformPurpose};
use super::shared_structs::TreeLevel;
use super::track_launches::{TrackLaunches, tracks_recipe};
use super::transform_choice::two_passes;
use crate::science::tones::{CoherenceLevel, Detector, Subband, ZONE};
use crate::screen::rate_groups::GROUP_RATES;

/// The size of a complex number in 16-bit floats.
const STORED_POINT_BYTES: usize = 4;

/// The kernels read whole words, and up to this many cells beyond the end of a row.
const OVERREAD_CELLS: usize = 4;

/// Rows start at multiples of this many cells, because whole cache lines are written fastest.
const ALIGNMENT_CELLS: usize = 64;

/// The second stage needs work-groups of at least this size.
const SMALLEST_GROUP_SIZE: usize = 32;

#[derive(Clone, Copy)]
pub struct ToneLayout {
    /// The program that makes the spectra.
    pub spectra: Recipe,
    /// The program that makes the cells, sums the tree, and computes checksums.
    pub sums: Recipe,
    /// The tracker's program, if the level has a tracker.
    pub tracks: Option<Recipe>,
    pub second_stage: Option<SecondStagePrograms>,
    /// What a batch of rates takes of the large working buffer, and of the small one.
    pub large_bytes: usize,
    pub small_bytes: usize,
    pub rates_at_once: usize,
}

#[derive(Clone, Copy)]
pub struct SecondStagePrograms {
    pub short_spectra: Recipe,
    pub confirming: Recipe,
}

impl ToneLayout {
    /// Every program that it uses.
    pub fn recipes(self) -> impl Iterator<Item = Recipe> {
        let for_second_stage = self.second_stage.into_iter().flat_map(|stage| [stage.short_spectra, stage.confirming]);
        [self.spectra, self.sums].into_iter().chain(self.tracks).chain(for_second_stage)
    }

    /// Returns `None` if the device cannot hold the detector's coherence level.
    pub fn new(subband: &Subband, detector: &Detector, limits: &Limits) -> Option<Self> {
        let CoherenceLevel { fft_len, tree, .. } = detector.coherence_level;
        let polarisations = subband.polarisations;
        let padded_len = 2 * fft_len;

        let spectra_bytes = STORED_POINT_BYTES * polarisations * tree.rows * padded_len;
        let mut large_bytes_per_rate = 0;
        let mut small_bytes_per_rate = 0;
        if let Some(tracker) = &detector.tracker {
            large_bytes_per_rate = size_of::<f32>() * TrackLaunches::state_count(tracker, detector.zones.len());
        }
        for height in 0..=if detector.has_tree { tree.levels } else { 0 } {
            let level_bytes = size_of::<u16>() * tree_level(detector, height).rate_pitch as usize;
            let bytes = if is_in_small_buffer(height) { &mut small_bytes_per_rate } else { &mut large_bytes_per_rate };
            *bytes = level_bytes.max(*bytes);
        }
        let groups_that_fit = limits.buffer / spectra_bytes;
        let rates_that_fit =
            (limits.buffer / large_bytes_per_rate.max(small_bytes_per_rate)).min(groups_that_fit * GROUP_RATES);
        let rates_at_once = match detector.coherence_level.rate_count() {
            rates if rates <= rates_that_fit => rates,
            _ if rates_that_fit < GROUP_RATES => rates_that_fit,
            _ => rates_that_fit / GROUP_RATES * GROUP_RATES,
        };
        let batch_bytes =
            |per_rate| (rates_at_once.div_ceil(GROUP_RATES) * spectra_bytes).max(rates_at_once * per_rate);

        let sums_for = |group_size| (group_size >= ZONE).then_some(ProgramKind::ToneSums { parts: tree.parts() });
        let sums = limits.largest_fitting(usize::MAX, sums_for)?;
        let spectra = two_passes(limits, padded_len, TransformPurpose::Tones)?;
        let tracks = match &detector.tracker {
            Some(tracker) => Some(tracks_recipe(tracker.model, limits)?),
            None => None,
        };
        let second_stage = match &detector.second_stage {
            Some(stage) => Some(second_stage_programs(stage.frame_len, limits)?),
            None => None,
        };
        let fits = rates_at_once > 0 && size_of_val(&subband.samples[..]) <= limits.buffer;
        fits.then_some(Self {
            spectra,
            sums,
            tracks,
            second_stage,
            large_bytes: batch_bytes(large_bytes_per_rate),
            small_bytes: batch_bytes(small_bytes_per_rate),
            rates_at_once,
        })
    }
}

fn second_stage_programs(frame_len: usize, limits: &Limits) -> Option<SecondStagePrograms> {
    let program = ProgramKind::SecondStage { native_sine: limits.native_sine };
    Some(SecondStagePrograms {
        short_spectra: two_passes(limits, 2 * frame_len, TransformPurpose::Tones)?,
        confirming: limits
            .largest_fitting(usize::MAX, |group_size| (group_size >= SMALLEST_GROUP_SIZE).then_some(program))?,
    })
}

/// Whether the tree's level at some height lies in the small working buffer, or else in the large one.
pub fn is_in_small_buffer(height: u32) -> bool {
    height.is_multiple_of(2)
}

/// The layout of the tree's level at some height. At height 0, each block is one row, which serves every index.
pub fn tree_level(detector: &Detector, height: u32) -> TreeLevel {
    let coherence_level = &detector.coherence_level;
    let indices = coherence_level.indices_at(height);
    let blocks = coherence_level.tree.blocks(height);
    let width = coherence_level.width(height, detector.zones.len());
    let row_pitch = (width + OVERREAD_CELLS).next_multiple_of(ALIGNMENT_CELLS);
    let block_pitch = if height == 0 { row_pitch } else { indices.len() * row_pitch };
    TreeLevel {
        blocks: blocks as u32,
        first_index: indices.start as u32,
        indices: indices.len() as u32,
        width: width as u32,
        index_pitch: if height == 0 { 0 } else { row_pitch as u32 },
        block_pitch: block_pitch as u32,
        rate_pitch: u32::try_from(blocks * block_pitch).unwrap_or(u32::MAX),
    }
}
