//! The screen for processors: a pair to a thread, with SIMD chosen at run time.

mod autocorr;
mod fft;
mod gaussians;
mod lanes;
mod powers;
mod pulses;
mod segments;
mod spectra;
mod strip;
mod task;
mod tone_tree;
mod tones;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use rayon::ThreadPool;
use rayon::prelude::*;
use rustfft::FftPlanner;

use super::candidate;
use super::gaussian_limits::ScoreTable;
use super::tones::ToneReport;
use super::{Candidate, Fault, Job, Profile, Report, Screen, Stage};
use crate::cancel::CancelToken;
use crate::science::tones::Subband;
use crate::science::{Kind, Search};
use crate::system::lock;
use spectra::{Transformer, Workspace};
use task::{Named, Task};
use tones::ToneScreen;

pub use tones::screen_cells;

pub struct CpuScreen {
    pool: Arc<ThreadPool>,
    planner: FftPlanner<f32>,
    /// By FFT length, and whether it has the autocorrelation.
    transformers: HashMap<(usize, bool), Transformer>,
    idle_workspaces: Mutex<Vec<Workspace>>,
    /// For the unit that was screened last.
    tables: Option<(Weak<Search>, Tables)>,
    tones: ToneScreen,
}

struct Tables {
    columns: Vec<fft::Cell>,
    scores: ScoreTable,
}

impl CpuScreen {
    pub fn new(pool: &Arc<ThreadPool>) -> Self {
        Self {
            pool: Arc::clone(pool),
            planner: FftPlanner::new(),
            transformers: HashMap::new(),
            idle_workspaces: Mutex::default(),
            tables: None,
            tones: ToneScreen::new(),
        }
    }

    /// Fills in the rungs that a report lacks.
    pub(super) fn complete(
        &mut self,
        subband: &Subband,
        report: &mut ToneReport,
        cancel: &CancelToken,
    ) -> Result<(), Fault> {
        report.tops.resize(subband.detectors.len(), Vec::new());
        for (rung, tops) in report.tops.iter_mut().enumerate().filter(|(_, tops)| tops.is_empty()) {
            *tops = self.pool.install(|| self.tones.screen(subband, rung, &mut report.profile, cancel))?;
        }
        Ok(())
    }

    /// Screens some of a job's pairs.
    pub(super) fn screen_pairs(
        &mut self,
        job: &Job,
        mut pairs: Vec<usize>,
        cancel: &CancelToken,
    ) -> Result<Report, Fault> {
        let plan = &job.search.spec.plan;
        for length in pairs.iter().map(|&index| plan.length(job.pair(index))) {
            let transformer = || Transformer::new(&mut self.planner, length);
            self.transformers.entry((length.fft_len, length.autocorrs)).or_insert_with(transformer);
        }
        // The dearest first, so that the threads end together.
        pairs.sort_by_key(|&index| std::cmp::Reverse((plan.cost(job.pair(index)) as u64, job.pair(index).length)));

        self.tables.take_if(|(search, _)| search.as_ptr() != Arc::as_ptr(&job.search));
        let (_, Tables { columns, scores }) = &*self.tables.get_or_insert_with(|| {
            let tables = Tables {
                columns: spectra::by_columns(&job.search.samples),
                scores: ScoreTable::new(&job.search.spec.beam),
            };
            (Arc::downgrade(&job.search), tables)
        });

        let named = Named::default();
        let (transformers, idle) = (&self.transformers, &self.idle_workspaces);
        let idle = || lock(idle);
        let run = |index: usize| {
            let task = Task { job, index, pair: job.pair(index), cancel, named: &named, columns, scores };
            let length = plan.length(task.pair);
            let mut workspace = idle().pop().unwrap_or_default();
            let profile = screen_pair(&task, &transformers[&(length.fft_len, length.autocorrs)], &mut workspace);
            idle().push(workspace);
            profile
        };
        let profiles: Vec<Profile> = self.pool.install(|| pairs.into_iter().par_bridge().map(run).collect());
        cancel.check()?;

        let mut report = Report { full: named.count.into_inner() > job.capacity, ..Report::default() };
        profiles.into_iter().for_each(|profile| report.profile.merge(profile));
        let list = named.list.into_inner().unwrap_or_else(PoisonError::into_inner);
        let candidates = list.iter().map(|raw| Candidate::from_raw(job, Some(raw.slot as usize), raw));
        report.candidates = candidate::merge(candidates.collect::<Result<_, _>>()?);
        Ok(report)
    }
}

impl Screen for CpuScreen {
    fn screen(&mut self, job: &Job, cancel: &CancelToken) -> Result<Report, Fault> {
        self.screen_pairs(job, job.pairs.clone(), cancel)
    }

    fn screen_tones(&mut self, subband: &Subband, cancel: &CancelToken) -> Result<ToneReport, Fault> {
        let mut report = ToneReport::default();
        self.complete(subband, &mut report, cancel).map(|()| report)
    }
}

fn screen_pair(task: &Task, transformer: &Transformer, workspace: &mut Workspace) -> Profile {
    let mut profile = Profile::default();
    let fft_len = task.job.search.spec.plan.length(task.pair).fft_len;
    let has_segments = task.wants(Kind::Triplet) || task.wants(Kind::Pulse);
    if !task.goes_on() {
        return profile;
    }
    let powers = transformer.screen(task, workspace, has_segments || task.wants(Kind::Gaussian), &mut profile);
    if task.wants(Kind::Gaussian) {
        profile.time(
            Stage::Gaussians,
            fft_len,
            || fearless_simd::dispatch!(lanes::level(), _ => gaussians::screen(task, powers, task.scores)),
        );
    }
    if has_segments {
        segments::screen(task, powers, &mut profile);
    }
    profile
}
