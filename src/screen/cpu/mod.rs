//! The CPU's screen. Each thread takes one pair at a time, and the SIMD instructions are chosen at run time.
//!
//! A pair goes through `spectra`, which dechirps and transforms it and names spikes and autocorrelations. Its powers
//! then go to the searches over time: `gaussians`, and `segments` for triplets and pulses. `coarse_pass` and `tones`
//! serve the screen's two other kinds of request.

mod autocorr;
mod buffers;
mod coarse_pass;
mod envelope;
mod fft;
mod folding;
mod gaussians;
mod lanes;
mod line_fft;
mod long_spectra;
mod peak;
mod phasors;
mod powers;
mod pulses;
mod segments;
mod short_spectra;
mod simd;
mod spectra;
mod strip;
mod task;
mod tone_blocks;
mod tone_cells;
mod tone_rows;
mod tone_tree;
mod tones;
mod vector;

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::{Arc, Weak};

use rayon::ThreadPool;
use rayon::prelude::*;

use super::coarse_pass::{CoarsePass, CoarsePeak, CoarseReport};
use super::gaussian_limits::ScoreTable;
use super::tones::{LevelTops, ToneReport};
use super::{Fault, Profile, Report, Screen, ScreenRequest, Stage};
use crate::cancel::{CancelToken, Cancelled};
use crate::science::tones::Subband;
use crate::science::{Kind, Search};
use powers::PairPowers;
use spectra::Transforms;
use task::{CandidateList, PairTask};
use tones::ToneScreen;

pub use tone_blocks::loosest_block_bound;
pub use tones::{loosest_track_bound, rates_per_round, screen_blanked, screen_cells};

pub struct CpuScreen {
    pool: Arc<ThreadPool>,
    transforms: Box<dyn Transforms>,
    /// The search that was screened last, and its table of Gaussian scores.
    score_table: Option<(Weak<Search>, ScoreTable)>,
    tones: ToneScreen,
}

impl CpuScreen {
    pub fn new(pool: &Arc<ThreadPool>) -> Self {
        Self {
            pool: Arc::clone(pool),
            transforms: spectra::transforms(simd::level()),
            score_table: None,
            tones: ToneScreen::default(),
        }
    }

    /// A screen for each width of SIMD that the processor has.
    #[cfg(test)]
    pub fn of_every_width(pool: &Arc<ThreadPool>) -> Vec<Self> {
        simd::all_levels().map(|level| Self { transforms: spectra::transforms(level), ..Self::new(pool) }).collect()
    }

    /// Computes a single peak of a coarse pass. `rate` is an index into its chirps.
    pub fn coarse_peak(&mut self, coarse_pass: &CoarsePass, rate: usize, spectrum: usize) -> CoarsePeak {
        let length = coarse_pass.length();
        let samples = spectrum * length.fft_len..(spectrum + 1) * length.fft_len;
        self.transforms.prepare(&coarse_pass.search, samples, &[length]);
        self.transforms.coarse_peak(coarse_pass, rate, spectrum, &mut Profile::default())
    }

    /// Screens a subband for tones at the coherence levels that a report lacks, and adds them to it.
    pub(super) fn complete_tones(
        &mut self,
        subband: &Subband,
        report: &mut ToneReport,
        cancel: &CancelToken,
    ) -> Result<(), Fault> {
        report.tops.resize(subband.detectors.len(), LevelTops::default());
        let is_missing = |tops: &LevelTops| tops.0.iter().all(Vec::is_empty);
        for (coherence_level, tops) in report.tops.iter_mut().enumerate().filter(|(_, tops)| is_missing(tops)) {
            *tops = self.pool.install(|| self.tones.screen(subband, coherence_level, &mut report.profile, cancel))?;
        }
        Ok(())
    }

    /// Screens some of [`ScreenRequest::pieces`].
    pub(super) fn screen_pieces(
        &mut self,
        request: &ScreenRequest,
        mut pieces: Vec<(usize, Range<usize>)>,
        cancel: &CancelToken,
    ) -> Result<Report, Fault> {
        let search = &request.search;
        let plan = &search.spec.plan;
        let lengths = Vec::from_iter(pieces.iter().map(|&(pair_index, _)| plan.length(request.pair(pair_index))));
        self.transforms.prepare(search, 0..search.samples.len(), &lengths);
        let transforms = &*self.transforms;

        self.score_table.take_if(|(last_search, _)| last_search.as_ptr() != Arc::as_ptr(search));
        let new_table = || (Arc::downgrade(search), ScoreTable::new(&search.spec.beam));
        let (_, scores) = &*self.score_table.get_or_insert_with(new_table);

        // The most costly pieces go first, so that the threads end together.
        pieces.sort_by_key(|&(pair_index, ref spectra)| {
            let pair = request.pair(pair_index);
            Reverse((spectra.len() > 1, plan.cost(pair) as u64, pair.length))
        });
        let candidates = CandidateList::default();
        let screen_piece = |(pair_index, spectra)| {
            let pair = request.pair(pair_index);
            let task = PairTask { request, pair_index, pair, spectra, cancel, scores, candidates: &candidates };
            let has_series = Kind::ALL.into_iter().any(|kind| !kind.in_spectrum() && task.wants(kind));
            let mut profile = Profile::default();
            if task.should_continue() {
                transforms.screen(&task, &mut profile, has_series.then_some(screen_series));
            }
            profile
        };
        let profiles: Vec<Profile> = self.pool.install(|| pieces.into_iter().par_bridge().map(screen_piece).collect());
        cancel.check()?;

        let mut report = candidates.into_report(request)?;
        profiles.into_iter().for_each(|profile| report.profile.merge(profile));
        Ok(report)
    }
}

impl Screen for CpuScreen {
    fn screen(&mut self, request: &ScreenRequest, cancel: &CancelToken) -> Result<Report, Fault> {
        self.screen_pieces(request, request.pieces().collect(), cancel)
    }

    fn coarse_pass(&mut self, coarse_pass: &CoarsePass, cancel: &CancelToken) -> Result<CoarseReport, Fault> {
        self.transforms.prepare(&coarse_pass.search, 0..coarse_pass.search.samples.len(), &[coarse_pass.length()]);
        let transforms = &*self.transforms;
        let rates = coarse_pass.chirps.len();
        let spectra = coarse_pass.length().spectra;

        // The work goes by spectrum and then by rate, so that the rates take turns on samples that stay in cache.
        let find_peak = |index: usize| {
            cancel.check()?;
            let mut profile = Profile::default();
            let peak = transforms.coarse_peak(coarse_pass, index % rates, index / rates, &mut profile);
            Ok((peak, profile))
        };
        let found: Result<Vec<_>, Cancelled> =
            self.pool.install(|| (0..rates * spectra).into_par_iter().map(find_peak).collect());
        let (peaks, profiles): (Vec<_>, Vec<_>) = found?.into_iter().unzip();

        // The report goes by rate and then by spectrum.
        let coarse_peaks = (0..peaks.len()).map(|index| peaks[index % spectra * rates + index / spectra]).collect();
        let mut report = CoarseReport { coarse_peaks, ..CoarseReport::default() };
        profiles.into_iter().for_each(|profile| report.profile.merge(profile));
        Ok(report)
    }

    fn screen_tones(&mut self, subband: &Subband, cancel: &CancelToken) -> Result<ToneReport, Fault> {
        let mut report = ToneReport::default();
        self.complete_tones(subband, &mut report, cancel)?;
        Ok(report)
    }
}

/// Runs the searches over time on a pair's powers.
fn screen_series(task: &PairTask, powers: PairPowers, profile: &mut Profile) {
    if task.wants(Kind::Gaussian) {
        let screen = || fearless_simd::dispatch!(simd::level(), _ => gaussians::screen(task, powers, task.scores));
        profile.time(Stage::Gaussians, task.length().fft_len, screen);
    }
    if task.wants(Kind::Triplet) || task.wants(Kind::Pulse) {
        segments::screen(task, powers, profile);
    }
}
