//! The CPU's screen for tones. It takes a round of coarse drift rates at a time, about one for each thread. It dechirps and
//! transforms the subband into rows of 12-bit cells for each, and searches those by each of the level's methods.
//!
//! The Taylor tree is in `tone_tree`. The tracker and the second stage are fast enough as `science` defines them, so they
//! differ from the exact detectors only in their cells.

use std::sync::Mutex;
use std::time::Instant;

use rayon::prelude::*;

use super::buffers::at_least;
use super::tone_blocks::block_tops;
use super::tone_rows::make_rows;
use super::tone_tree::{SPARE_CELLS, greatest_sums};
use crate::cancel::CancelToken;
use crate::science::tones::second_stage::{Confirmer, ShortSpectra};
use crate::science::tones::{Cells, Detector, Mask, Subband, ToneMethod};
use crate::science::tracking::{CellRows, Tracker};
use crate::screen::rate_groups::GROUP_RATES;
use crate::screen::tones::{COARSENESS, LevelTops, UNTRACKED_SCREEN_BITS, bound, loosest_cell};
use crate::screen::{Fault, Profile, Stage};
use crate::system::{Spares, lock};

#[derive(Default)]
pub struct ToneScreen {
    /// The cells of each rate of a round, by row and position.
    spectrograms: Vec<Vec<u16>>,
    /// The working space of the Taylor tree.
    spare_tree_levels: Spares<Vec<Vec<u16>>>,
}

/// The number of rates whose cells some threads hold at once.
pub fn rates_per_round(threads: usize) -> usize {
    threads.next_multiple_of(GROUP_RATES)
}

impl ToneScreen {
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

        let threads = rayon::current_num_threads();
        let profile = Mutex::new(profile);
        let mut tops = LevelTops::default();
        for first_rate in coherence_level.rates.clone().step_by(rates_per_round(threads)) {
            let rates = rates_per_round(threads).min((coherence_level.rates.end - first_rate) as usize);
            let spectrograms = at_least(&mut self.spectrograms, rates);
            let threads_per_group = threads.div_ceil(rates.div_ceil(GROUP_RATES));
            let start = Instant::now();
            spectrograms.par_chunks_mut(GROUP_RATES).enumerate().for_each(|(group, spectrograms)| {
                make_rows(
                    subband,
                    detector,
                    first_rate + (group * GROUP_RATES) as i64,
                    spectrograms,
                    threads_per_group,
                );
            });
            lock(&profile).add(Stage::Fft, fft_len, threads as f64 * start.elapsed().as_secs_f64());

            let screen_rate = |(index, rows): (usize, &Vec<u16>)| -> Result<LevelTops, Fault> {
                cancel.check()?;
                let rate = first_rate + index as i64;
                let mut of_tracker = Profile::default();
                let mut of_tree = Profile::default();
                let track = |tracker: &Tracker| tracker.scores(detector.tracked_rows(rows, UNTRACKED_SCREEN_BITS));
                let (tracked, mut tops) = rayon::join(
                    || of_tracker.time(Stage::Tracks, fft_len, || detector.tracker.as_ref().map(track)),
                    || {
                        let mut levels = self.spare_tree_levels.take().unwrap_or_default();
                        let tops =
                            straight_tops(detector, rate, rows, &mut levels, short_spectra.as_ref(), &mut of_tree);
                        self.spare_tree_levels.put(levels);
                        tops
                    },
                );
                tops[ToneMethod::Tracker] = tracked.unwrap_or_default();
                of_tree.merge(of_tracker);
                lock(&profile).merge(of_tree);
                Ok(tops)
            };
            let by_rate = spectrograms.par_iter().enumerate().with_max_len(1).map(screen_rate);
            for of_rate in by_rate.collect::<Result<Vec<_>, _>>()? {
                ToneMethod::ALL.into_iter().for_each(|method| tops[method].extend(&of_rate[method]));
            }
        }
        Ok(tops)
    }
}

/// The tops of the tree and of the second stage at one rate.
fn straight_tops(
    detector: &Detector,
    rate: i64,
    rows: &[u16],
    tree_levels: &mut Vec<Vec<u16>>,
    short_spectra: Option<&ShortSpectra>,
    profile: &mut Profile,
) -> LevelTops {
    let fft_len = detector.coherence_level.fft_len;
    let mut tops = LevelTops::default();
    if detector.has_tree {
        tops[ToneMethod::Tree] = profile.time(Stage::LastSums, fft_len, || tree_tops(detector, rows, tree_levels));
    }
    if let Some((stage, spectra)) = detector.second_stage.as_ref().zip(short_spectra) {
        tops[ToneMethod::SecondStage] = profile.time(Stage::SecondStage, fft_len, || {
            block_tops(detector, rate, rows, &tops[ToneMethod::Tree], &mut Confirmer::new(stage, spectra))
        });
    }
    tops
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
    make_rows(subband, detector, rate, std::slice::from_mut(&mut rows), 1);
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
