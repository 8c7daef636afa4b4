//! The top of the pipeline: a recording's search from start to end.
//!
//! Tones are searched for first, since they take little time and are what most users look for. The tiles follow.

use std::iter::from_fn;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::blind::blind_regions;
use super::cutter::{Cutter, RawTile};
use super::filterbank::FilterbankSearch;
use super::finished_jobs::Finished;
use super::folder::SearchFolder;
use super::job::{Job, TileId};
use super::limits::{SearchDepth, depth};
use super::memory::{MemoryBudget, partners_for};
use super::outputs::Outputs;
use super::plan::{SIGNALS_AT_ONCE, SearchPlan, ToneSearch};
use super::preface::Preface;
use super::progress::{Progress, Results};
use super::shard::Share;
use super::tile::{ConditionedTile, ReadyTile};
use super::tones::ToneContext;
use super::{SearchOptions, estimate, finished, pictures, table, tones};
use crate::cancel::CancelToken;
use crate::engine::{Engine, HandOver, SideQueues, Statistics, WorkerPool, fan_out};
use crate::error::Error;
use crate::input::Recording;
use crate::model::{BlindRegion, Hit, HitKind};
use crate::monitor::Monitor;
use crate::refine::downconverter::Downconverter;
use crate::report::links::REPORT;
use crate::screen::opencl::SideWork;
use crate::system::{lock, release_free_memory};

/// A search that the CPU should finish within this time is over before a GPU's driver has started.
const SHORT_SEARCH: Duration = Duration::from_millis(150);

/// With this much memory, what several compilers take for a moment is not counted.
const AMPLE_MEMORY_BYTES: usize = 4 << 30;

/// Searches a recording, and returns one hit for each emitter, the most significant first.
///
/// ```no_run
/// use multibeam::{Engine, Monitor, Recording, SearchOptions};
///
/// let recording = Recording::open("capture.sigmf-meta")?;
/// let options = SearchOptions::builder().max_drift(1.0).folder("out").build()?;
/// let monitor = Monitor::new().on_progress(|done| eprint!("\r{:.0}%", 100.0 * done));
/// for hit in multibeam::search_recording(&mut Engine::new()?, &recording, &options, &monitor)? {
///     println!("{} at {:.2} Hz in {}", hit.kind.name(), hit.frequency_hz, hit.origin);
/// }
/// # Ok::<(), multibeam::Error>(())
/// ```
pub fn search_recording(
    engine: &mut Engine,
    recording: &Recording,
    options: &SearchOptions,
    monitor: &Monitor,
) -> Result<Vec<Hit>, Error> {
    RecordingSearch::new(engine, recording, options)?.run(monitor)
}

/// A search that is planned, and known to fit its memory.
pub struct RecordingSearch<'a> {
    pub plan: SearchPlan,
    pub(super) engine: &'a mut Engine,
    worker_pool: WorkerPool,
    pub(super) budget: MemoryBudget,
    pub(super) cutter: Cutter,
    /// Whether a device is to run the front end, or to screen a filterbank.
    uses_side_queues: bool,
    /// Whether the host waits for that device to open, instead of starting on the work itself.
    awaits_side_queues: bool,
    /// There are none until the search starts.
    side_queues: Arc<SideQueues>,
    /// Making this reads the recording, so it is made for the first report and kept for the second.
    preface: Option<Preface>,
}

impl<'a> RecordingSearch<'a> {
    pub fn new(engine: &'a mut Engine, recording: &Recording, options: &SearchOptions) -> Result<Self, Error> {
        Self::of_plan(engine, SearchPlan::new(recording, options, SIGNALS_AT_ONCE)?)
    }

    pub(super) fn of_plan(engine: &'a mut Engine, mut plan: SearchPlan) -> Result<Self, Error> {
        let threads = engine.pool().current_num_threads();
        let awaits_side_queues = engine.is_device_asked_for();
        let uses_side_queues = awaits_side_queues || engine.is_worth_a_device(estimate::side_work_s(&plan));
        let (_, time_on_cpu) = estimate::durations(&plan, &engine.cpu_worker_pool(), threads);
        let gains_from_device = if plan.filterbank().is_some() { uses_side_queues } else { time_on_cpu > SHORT_SEARCH };
        let mut worker_pool = if gains_from_device || engine.is_processor_asked_for() {
            engine.worker_pool()
        } else {
            engine.cpu_worker_pool()
        };
        worker_pool.has_spare_memory = plan.options.memory >= AMPLE_MEMORY_BYTES;
        // A filterbank does without a device if its driver would not fit the memory.
        if plan.filterbank().is_some()
            && worker_pool.contexts > 0
            && MemoryBudget::new(&plan, &worker_pool, threads).is_err()
        {
            log::info!("Using the CPU, because the device's driver would not fit the memory");
            worker_pool = engine.cpu_worker_pool();
        }
        let budget = MemoryBudget::new(&plan, &worker_pool, threads)?;
        if let Some(obstacle) = &budget.obstacle_to_tones {
            plan.go_without_tones(obstacle);
        }
        let cutter = Cutter::with_pass_bytes(engine.pool(), budget.pass_bytes);
        Ok(Self {
            plan,
            engine,
            worker_pool,
            budget,
            cutter,
            uses_side_queues,
            awaits_side_queues,
            side_queues: Arc::default(),
            preface: None,
        })
    }

    /// Has any device do all that it can, however small the search is.
    pub(super) fn on_device(self) -> Self {
        Self { uses_side_queues: true, awaits_side_queues: true, ..self }
    }

    /// Roughly how long the tones will take, and how long the whole search.
    pub fn estimate(&self) -> (Duration, Duration) {
        estimate::durations(&self.plan, &self.worker_pool, self.engine.pool().current_num_threads())
    }

    pub fn run(mut self, monitor: &Monitor) -> Result<Vec<Hit>, Error> {
        // A cluster may start a task again after it has ended, and its shard must not be searched twice.
        if self.plan.options.shard().is_partial()
            && let Some(folder) = &self.plan.options.folder
            && let Some(hits) = self.finished_in(folder, &monitor.cancel)?
        {
            return Ok(hits);
        }
        let (hits, _) = self.run_stages(monitor)?;
        Ok(hits)
    }

    /// Returns the hits if a folder holds this search already.
    fn finished_in(&self, folder: &Path, cancel: &CancelToken) -> Result<Option<Vec<Hit>>, Error> {
        let Some((plan, finished)) = finished::reusable(folder, &self.plan, self.engine.pool(), cancel)? else {
            return Ok(None);
        };
        log::info!("Reusing the finished search in {}", folder.display());
        Ok(Some(table::into_rows(&plan, finished).hits))
    }

    /// Whether a folder holds this search already. If only tones are sought, a search for the same tones and for other
    /// kinds will do too.
    pub fn is_finished_in(&self, folder: &Path, cancel: &CancelToken) -> Result<bool, Error> {
        Ok(finished::reusable(folder, &self.plan, self.engine.pool(), cancel)?.is_some())
    }

    /// Searches for tones, and returns only how deep that went and where it was blind. It fails if there is no limit.
    pub fn depth_and_blind_regions(mut self, monitor: &Monitor) -> Result<(SearchDepth, Vec<BlindRegion>), Error> {
        let (progress, jobs) = self.resume(monitor)?;
        self.search_tones(&jobs, &progress)?;
        let SearchPlan { recording, options, .. } = &self.plan;
        let depth =
            depth(&self.plan, &Downconverter::new(recording, &self.cutter.pool, options.memory, &monitor.cancel))?;
        if depth.limits.is_empty() {
            return Err(Error::about(&recording.path)(
                "the level of its noise is unknown, so a tone has no C/N0 in it",
            ));
        }
        Ok((depth, blind_regions(&self.plan, &lock(&progress.results).finished)))
    }

    /// The whole pipeline. Returns the hits, and the statistics of the search for tones.
    pub(super) fn run_stages(&mut self, monitor: &Monitor) -> Result<(Vec<Hit>, Statistics), Error> {
        let (progress, jobs) = self.resume(monitor)?;
        let tone_statistics = self.search_tones(&jobs, &progress)?;
        self.report_tones(&jobs, &progress)?;
        self.search_tiles(&jobs, &progress)?;
        let hits = self.report(&progress, true)?;
        Ok((hits, tone_statistics))
    }

    /// Claims the folder, and takes up what an earlier run has saved there. Returns the jobs that are left, too.
    fn resume<'m>(&mut self, monitor: &'m Monitor<'m>) -> Result<(Progress<'m>, Vec<Job>), Error> {
        let mut results = Results { finished: Finished::new(self.plan.options.memory), folder: None };
        if let Some(path) = self.plan.options.folder.clone() {
            let pool = self.engine.pool();
            // Shards may be searched in copies of the recording on several machines, which only a checksum can match.
            let needs_checksum = self.plan.options.shard().is_partial();
            let revision = |plan: &SearchPlan| plan.recording.revision(needs_checksum, pool, &monitor.cancel);
            let (folder, finished) = SearchFolder::claim(&path, &mut self.plan, revision)?;
            results = Results { finished, folder: Some(folder) };

            // The plan may now be that of an earlier run, whose jobs need their own budget.
            self.budget = MemoryBudget::new(&self.plan, &self.worker_pool, pool.current_num_threads())?;
            if let Some(obstacle) = self.budget.obstacle_to_tones.take() {
                return Err(obstacle.into());
            }
            self.cutter = Cutter::with_pass_bytes(pool, self.budget.pass_bytes);
        }
        self.open_side_queues();
        Ok(Progress::start(&self.plan, &Share::of(&self.plan), results, monitor))
    }

    pub(super) fn open_side_queues(&mut self) {
        if self.uses_side_queues && self.worker_pool.contexts > 0 {
            let work = if self.plan.filterbank().is_some() { SideWork::Filterbank } else { SideWork::FrontEnd };
            self.side_queues = Arc::new(self.engine.side_queues(&self.worker_pool, work, self.awaits_side_queues));
        }
        if self.budget.cuts_tiles_on_device {
            self.cutter.side_queues = Arc::clone(&self.side_queues);
        }
    }

    pub(super) fn search_tones(&mut self, jobs: &[Job], progress: &Progress) -> Result<Statistics, Error> {
        let Self { plan, engine, worker_pool, budget, side_queues, .. } = self;
        let SearchPlan { recording, options, .. } = &*plan;
        let subbands = Vec::from_iter(jobs.iter().filter_map(|job| job.subband()));
        let cancel = &progress.monitor.cancel;
        let record = |id, outcome| progress.record(plan, Job::Tones(id), outcome);
        let outcome = match (&plan.tones, &budget.voltage_tones) {
            (Some(ToneSearch::Voltages(plan)), Some(budget)) => {
                worker_pool.partners = budget.partners;
                let context =
                    ToneContext { plan, recording, options, budget, worker_pool, side_queues, record: &record };
                tones::search(engine, context, &subbands, cancel)
            }
            (Some(ToneSearch::Filterbank(plan)), _) => {
                let search =
                    FilterbankSearch { plan, recording, budget: budget.reading, side_queues, cancel, record: &record };
                engine.pool().install(|| search.run(&subbands)).map(|()| Statistics::default())
            }
            _ => Ok(Statistics::default()),
        };
        let mut statistics = progress.save_after(outcome)?;
        statistics.merge(side_queues.take_statistics());
        log_stages("Tones", &statistics);
        Ok(statistics)
    }

    /// Writes a first report while tiles are still to be searched, unless it would replace that of the whole search.
    fn report_tones(&mut self, jobs: &[Job], progress: &Progress) -> Result<(), Error> {
        let Some(folder) = &self.plan.options.folder else { return Ok(()) };
        let has_tiles_left = jobs.iter().any(|job| job.tile().is_some());
        if self.plan.voltage_tones().is_some() && has_tiles_left && !progress.repeats_whole_search {
            let report = folder.join(REPORT);
            let tones = self.report(progress, false)?.iter().filter(|hit| hit.kind == HitKind::Tone).count();
            log::info!("Tones: {tones}. See {}; the other kinds follow", report.display());
        }
        Ok(())
    }

    pub(super) fn search_tiles(&mut self, jobs: &[Job], progress: &Progress) -> Result<(), Error> {
        let tiles = Vec::from_iter(jobs.iter().filter_map(|job| job.tile()));
        let mut statistics = progress.save_after(self.cut_condition_and_search(&tiles, progress))?;
        statistics.merge(self.side_queues.take_statistics());
        log_stages("Tiles", &statistics);
        Ok(())
    }

    /// This thread cuts the tiles, while the conditioners' threads condition them and the engine's workers search them.
    fn cut_condition_and_search(&mut self, tiles: &[TileId], progress: &Progress) -> Result<Statistics, Error> {
        let Self { plan, engine, worker_pool, cutter, budget, .. } = self;
        let cancel = &progress.monitor.cancel.child();
        worker_pool.partners = partners_for(budget.conditioners);
        let statistics = Mutex::new(Statistics::default());
        engine.share_out(
            worker_pool,
            cancel,
            |to_workers| {
                let cut = |to_conditioners: HandOver<RawTile>| cutter.cut(plan, tiles, true, cancel, to_conditioners);
                let condition = |raw: RawTile| {
                    cancel.check()?;
                    let job = Job::Tile(raw.tile);
                    match cutter.pool.install(|| Some(ConditionedTile::new(plan, raw)?.prepare(plan))) {
                        Some(ready) => to_workers(ready),
                        None => progress.record(plan, job, Vec::new().into()),
                    }
                };
                fan_out(0..budget.conditioners, budget.tiles_ahead, cancel, cut, |_, next_tile| {
                    from_fn(next_tile).try_for_each(condition)
                })
            },
            |worker, ready: ReadyTile| {
                let job = Job::Tile(ready.tile);
                let cost = plan.cost_of(job);
                let show_progress = |fraction| progress.show(fraction * cost);
                let (hits, tile_statistics) = ready.search(worker, plan, cancel, show_progress)?;
                lock(&statistics).merge(tile_statistics);
                progress.record(plan, job, hits.into())
            },
        )?;
        Ok(std::mem::take(&mut lock(&statistics)))
    }

    /// Returns the hits of the jobs that are finished, and writes the outputs if the search has a folder.
    fn report(&mut self, progress: &Progress, is_complete: bool) -> Result<Vec<Hit>, Error> {
        let plan = &self.plan;
        let cancel = &progress.monitor.cancel;
        let Results { finished, folder } = &mut *lock(&progress.results);
        finished.trim_stamps();
        release_free_memory();
        let take_rows = |finished: &mut Finished| match is_complete {
            true => table::into_rows(plan, std::mem::replace(finished, Finished::new(0))),
            false => table::rows(plan, finished),
        };
        let Some(folder) = folder else { return Ok(take_rows(finished).hits) };

        let stored_preface = match self.preface.take() {
            Some(preface) => preface,
            None => Preface::new(plan, &self.cutter.pool, cancel)?,
        };
        let stored_preface = self.preface.insert(stored_preface.with_warnings(plan));
        let preface = with_caveats(stored_preface.clone(), plan, is_complete);
        let whole_search = is_complete.then(|| folder.draft_finished(plan, stored_preface, finished)).transpose()?;
        let blind = blind_regions(plan, finished);
        let rows = take_rows(finished);
        release_free_memory();
        let cutter = is_complete.then_some(&self.cutter);
        let wanted = pictures::first_choice(&rows.hits);
        let gallery = pictures::draw(plan, cutter, &rows, &wanted, &plan.options.scratch_folder(), cancel)?;
        folder.write(Outputs { plan, preface, rows: &rows, blind, gallery }, whole_search)?;
        Ok(rows.hits)
    }
}

/// Adds what holds for this one report, and so must not be stored with the search.
fn with_caveats(mut preface: Preface, plan: &SearchPlan, is_complete: bool) -> Preface {
    let shard = plan.options.shard();
    if shard.is_partial() {
        let text = format!("This is part {} of {}. Collect them all for the whole search.", shard.number, shard.count);
        preface.add("Shard", &text);
    }
    if !is_complete {
        preface.add("Unfinished", "The tones are done, and the search for the other kinds has yet to end.");
    }
    if is_complete && plan.recording.metadata.data_files.iter().any(|file| file.was_rewritten()) {
        let warning =
            "the recording changed while it was searched, so the hits may be of both its contents; search it again";
        preface.warn(warning);
    }
    preface
}

fn log_stages(heading: &str, statistics: &Statistics) {
    if statistics.side_calls > 0 {
        log::debug!("{heading}: {} calls of the side queues", statistics.side_calls);
    }
    for (stage, seconds) in statistics.profile.by_stage() {
        log::debug!("{heading}: {seconds:.3} s in {}", stage.name());
    }
}
