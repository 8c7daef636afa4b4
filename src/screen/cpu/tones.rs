//! The CPU's screen for tones. Each thread takes one coarse drift rate at a time: it dechirps and transforms the
//! subband into rows of 12-bit cells, and searches those by each of the level's methods.
//!
//! The Taylor tree is in `tone_tree`. The tracker and the second stage are fast enough as `science` defines them, so they
//! differ from the exact detectors only in their cells.

use std::sync::Mutex;

use rayon::prelude::*;

use super::tone_blocks::block_tops;
use super::tone_rows::make_rows;
use super::tone_tree::{SPARE_CELLS, greatest_sums};
use crate::cancel::CancelToken;
use crate::science::tones::second_stage::Confirmer;
use crate::science::tones::{Cells, Detector, Mask, PerMethod, Subband, ToneMethod};
use crate::science::tracking::{CellRows, Tracker};
use crate::screen::tones::{COARSENESS, LevelTops, UNTRACKED_SCREEN_BITS, bound, loosest_cell};
use crate::screen::{Fault, Profile, Stage};
use crate::system::lock;

/// The buffers that one thread works in.
#[derive(Default)]
struct ToneWorkspace {
    /// The cells of one rate, by row and position.
    rows: Vec<u16>,
    tree_levels: Vec<Vec<u16>>,
}

pub struct ToneScreen {
    idle_workspaces: Mutex<Vec<ToneWorkspace>>,
}

impl ToneScreen {
    pub fn new() -> Self {
        Self { idle_workspaces: Mutex::default() }
    }

    /// Screens one coherence level. Call it within a thread pool.
    pub fn screen(
        &mut self,
        subband: &Subband,
        level_index: usize,
        profile: &mut Profile,
        cancel: &CancelToken,
    ) -> Result<LevelTops, Fault> {
        let detector = &subband.detectors[level_index];
        let coherence_level = &detector.coherence_level;
        let fft_len = coherence_level.fft_len;
        let spectra_of = |_| profile.time(Stage::SecondStage, fft_len, || subband.short_spectra(level_index));
        let short_spectra = detector.second_stage.as_ref().and_then(spectra_of);

        let screen_rate = |rate_index: usize| -> Result<(LevelTops, Profile), Fault> {
            cancel.check()?;
            let mut workspace = lock(&self.idle_workspaces).pop().unwrap_or_default();
            let mut profile = Profile::default();
            let rate = coherence_level.rates.start + rate_index as i64;
            profile.time(Stage::Fft, fft_len, || make_rows(subband, detector, rate, &mut workspace.rows));

            let ToneWorkspace { rows, tree_levels, .. } = &mut workspace;
            let mut tops = LevelTops::default();
            if detector.has_tree {
                tops[ToneMethod::Tree] =
                    profile.time(Stage::LastSums, fft_len, || tree_tops(detector, rows, tree_levels));
            }
            if let Some(tracker) = &detector.tracker {
                let tracked_rows = detector.tracked_rows(rows, UNTRACKED_SCREEN_BITS);
                tops[ToneMethod::Tracker] = profile.time(Stage::Tracks, fft_len, || tracker.scores(tracked_rows));
            }
            if let Some((stage, spectra)) = detector.second_stage.as_ref().zip(short_spectra.as_ref()) {
                tops[ToneMethod::SecondStage] = profile.time(Stage::SecondStage, fft_len, || {
                    block_tops(detector, rate, rows, &tops[ToneMethod::Tree], &mut Confirmer::new(stage, spectra))
                });
            }
            lock(&self.idle_workspaces).push(workspace);
            Ok((tops, profile))
        };
        let rates = (0..coherence_level.rate_count()).into_par_iter().with_max_len(1);
        let mut tops: LevelTops = PerMethod::default();
        for (of_rate, profile_of_rate) in rates.map(screen_rate).collect::<Result<Vec<_>, _>>()? {
            ToneMethod::ALL.into_iter().for_each(|method| tops[method].extend(&of_rate[method]));
            profile.merge(profile_of_rate);
        }
        Ok(tops)
    }
}

fn tree_tops(detector: &Detector, rows: &[u16], tree_levels: &mut Vec<Vec<u16>>) -> Vec<u16> {
    let mut tops = vec![0; detector.zones.len()];
    greatest_sums(&detector.coherence_level, rows, detector.width(), &mut tops, tree_levels);
    tops
}

/// Screens cells that the exact detector has made, and perhaps blanked. It rules out none of the second stage's blocks.
pub fn screen_cells(cells: &Cells, method: ToneMethod) -> Vec<u16> {
    match (method, &cells.detector.tracker) {
        (ToneMethod::Tree, _) => {
            let rows = cells.values.iter().map(|cell| cell.div_ceil(COARSENESS)).chain([0; SPARE_CELLS]);
            tree_tops(cells.detector, &Vec::from_iter(rows), &mut Vec::new())
        }
        (ToneMethod::Tracker, Some(tracker)) => tracker.scores(cells.tracked_rows()),
        _ => vec![u16::MAX; cells.detector.places_per_rate(method)],
    }
}

/// The tree's or the tracker's tops at one rate, once some masks are blanked.
pub fn screen_blanked(
    subband: &Subband,
    detector: &Detector,
    method: ToneMethod,
    rate: i64,
    masks: &[Mask],
) -> Vec<u16> {
    let mut rows = Vec::new();
    make_rows(subband, detector, rate, &mut rows);
    let ceiling = detector.blanked_cell(subband.polarisations).div_ceil(COARSENESS);
    masks.iter().for_each(|mask| mask.lower_cells(detector, rate, &mut rows, ceiling));
    match (method, &detector.tracker) {
        (ToneMethod::Tracker, Some(tracker)) => tracker.scores(detector.tracked_rows(&rows, UNTRACKED_SCREEN_BITS)),
        _ => tree_tops(detector, &rows, &mut Vec::new()),
    }
}

/// The greatest bound that a sound screen gives for one of the tracker's zones.
pub fn loosest_track_bound(cells: &Cells, tracker: &Tracker, zone: usize) -> u64 {
    let exact = cells.tracked_rows();
    let cone = tracker.cone_of(zone, exact.zones);
    let values =
        Vec::from_iter((0..tracker.rows).flat_map(|row| exact.row(row, &cone)).map(|&cell| loosest_cell(cell)));
    let raised = CellRows { values: &values, pitch: values.len() / tracker.rows, zones: cone.len(), ..exact };
    let top = tracker.scores(raised)[zone - cone.start];
    // A device's sum can overflow a little sooner.
    let top = if f32::from(top) < 0.95 * Tracker::GREATEST_SCORE { top + 2 } else { u16::MAX };
    bound(cells.detector, ToneMethod::Tracker, top)
}
