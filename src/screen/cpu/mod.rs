//! The CPU's screen, whose SIMD instructions are chosen at run time.
//!
//! A pair goes through `spectra`, which dechirps and transforms it and names spikes and autocorrelations. Where many
//! pairs have nearly the same drift rate, `bundle_screen` gets all their powers from one transform instead. The powers then
//! go to the searches over time, in `series`. `coarse_pass` and `tones` serve the screen's two other kinds of request.

mod autocorr;
mod buffers;
mod bundle_screen;
mod bundle_taps;
mod bundles;
mod coarse_groups;
mod coarse_pass;
mod envelope;
mod fft;
mod folding;
mod gaussians;
mod group_convolution;
mod lanes;
mod line_fft;
mod long_spectra;
mod padded_spectra;
mod peak;
mod phasors;
mod powers;
mod pulses;
mod segments;
mod series;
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
use super::rate_groups::MIDDLE_MEMBER;
use super::tones::{LevelTops, ToneReport};
use super::{Fault, Profile, Report, Screen, ScreenRequest};
use crate::cancel::{CancelToken, Cancelled};
use crate::science::Search;
use crate::science::tones::Subband;
use coarse_groups::Grouping;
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

    /// Computes a single peak of a coarse pass, with a transform of its own. `rate` is an index into its chirps.
    pub fn coarse_peak(&mut self, coarse_pass: &CoarsePass, rate: usize, spectrum: usize) -> CoarsePeak {
        let length = coarse_pass.length();
        let samples = spectrum * length.fft_len..(spectrum + 1) * length.fft_len;
        self.transforms.prepare(&coarse_pass.search, samples, &[length]);
        let alone = std::array::from_fn(|member| (member == MIDDLE_MEMBER).then_some(rate));
        let grouping = Grouping::new(coarse_pass);
        self.transforms.coarse_peaks(coarse_pass, &grouping, alone, spectrum, &mut Profile::default())[MIDDLE_MEMBER]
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
        pieces: Vec<(usize, Range<usize>)>,
        cancel: &CancelToken,
    ) -> Result<Report, Fault> {
        let search = &request.search;
        let plan = &search.spec.plan;
        let lengths = Vec::from_iter(pieces.iter().map(|&(pair_index, _)| plan.length(request.pair(pair_index))));
        self.transforms.prepare(search, 0..search.samples.len(), &lengths);

        self.score_table.take_if(|(last_search, _)| last_search.as_ptr() != Arc::as_ptr(search));
        let new_table = || (Arc::downgrade(search), ScoreTable::new(&search.spec.beam));
        let (_, scores) = &*self.score_table.get_or_insert_with(new_table);

        let candidates = CandidateList::default();
        let task_for = |(pair_index, spectra)| {
            let pair = request.pair(pair_index);
            PairTask { request, pair_index, pair, spectra, cancel, scores, candidates: &candidates }
        };
        let tasks = pieces.into_iter().map(task_for).collect();
        let profiles = self.pool.install(|| screen_tasks(&mut *self.transforms, tasks));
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
        let spectra = coarse_pass.length().spectra;
        let grouping = Grouping::new(coarse_pass);
        let groups = grouping.groups(coarse_pass);

        // The work goes by spectrum and then by group, so that the groups take turns on samples that stay in cache.
        let find_peaks = |index: usize| {
            cancel.check()?;
            let group = groups[index % groups.len()];
            let spectrum = index / groups.len();
            let mut profile = Profile::default();
            let peaks = transforms.coarse_peaks(coarse_pass, &grouping, group, spectrum, &mut profile);
            Ok((group, spectrum, peaks, profile))
        };
        let found: Result<Vec<_>, Cancelled> =
            self.pool.install(|| (0..groups.len() * spectra).into_par_iter().map(find_peaks).collect());

        let coarse_peaks = vec![CoarsePeak::UNKNOWN; coarse_pass.rates.len() * spectra];
        let mut report = CoarseReport { coarse_peaks, ..CoarseReport::default() };
        for (group, spectrum, peaks, profile) in found? {
            for (rate, peak) in group.into_iter().zip(peaks).filter_map(|(rate, peak)| Some((rate?, peak))) {
                report.coarse_peaks[rate * spectra + spectrum] = peak;
            }
            report.profile.merge(profile);
        }
        Ok(report)
    }

    fn screen_tones(&mut self, subband: &Subband, cancel: &CancelToken) -> Result<ToneReport, Fault> {
        let mut report = ToneReport::default();
        self.complete_tones(subband, &mut report, cancel)?;
        Ok(report)
    }
}

/// Screens the bundles of drift rates one after another, and then the other tasks side by side.
fn screen_tasks(transforms: &mut dyn Transforms, mut tasks: Vec<PairTask>) -> Vec<Profile> {
    let mut profiles = Vec::new();
    for bundle in bundles::take_bundles(&mut tasks).into_iter().take_while(|bundle| bundle[0].should_continue()) {
        match transforms.screen_bundle(&bundle) {
            Some(profile) => profiles.push(profile),
            None => tasks.extend(bundle),
        }
    }

    // The most costly tasks go first, so that the threads end together.
    tasks.sort_by_key(|task| {
        let cost = task.request.search.spec.plan.cost(task.pair);
        Reverse((task.spectra.len() > 1, cost as u64, task.pair.length))
    });
    let screen = |task: PairTask| {
        let mut profile = Profile::default();
        if task.should_continue() {
            transforms.screen(&task, &mut profile);
        }
        profile
    };
    profiles.par_extend(tasks.into_iter().par_bridge().map(screen));
    profiles
}
