//! A stream's search from start to end, round by round.

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;
use std::sync::PoisonError;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};

use super::feed::{Feed, FeedKind, Horizon, SettledSamples, StreamTiming};
use super::growing_file::GrowingFile;
use super::growth;
use super::intake::Intake;
use super::pace::{Shortfall, load_of, placeholder_for};
use super::placement::PipedStream;
use super::report::StreamReport;
use crate::cancel::CancelToken;
use crate::engine::Engine;
use crate::error::{Error, OptionError, OptionName};
use crate::format::saved::manifest_v2::GivenV2;
use crate::input::{Recording, Warning};
use crate::model::Hit;
use crate::monitor::Monitor;
use crate::pipeline::facts::{LIMITED_TO, facts};
use crate::pipeline::finished_jobs::Finished;
use crate::pipeline::job::Job;
use crate::pipeline::plan::SearchPlan;
use crate::pipeline::progress::{Progress, Results};
use crate::pipeline::request::{freeze_asked_options, freeze_open_options};
use crate::pipeline::shard::Share;
use crate::pipeline::{OF_SEARCH, RecordingSearch, SearchOptions};
use crate::system::files;
use crate::system::output_folder::OutputFolder;

const TICK: Duration = Duration::from_millis(5);

/// A round that has the samples of one stretch waits this long for those of more.
const PATIENCE: Duration = Duration::from_millis(200);

/// If the samples are there, a round searches so many stretches that writing the outputs takes about this share of its time.
const REPORTING_SHARE: f64 = 0.2;
const MOST_STEPS_IN_ROUND: f64 = 32.0;

/// The tiles get this long after a request to stop, and no less at any other end of a stream.
const LEAST_TIME_FOR_TILES: Duration = Duration::from_secs(10);

/// The caller's side of a stream's search.
pub struct StreamMonitor<'a> {
    /// Cancelling this ends the input. What has come is still searched.
    pub stop: CancelToken,
    /// This pauses or cancels the search itself.
    pub cancel: CancelToken,
    /// This gets the hit that stands for each new group.
    pub on_hit: &'a dyn Fn(&Hit),
    pub on_warning: &'a dyn Fn(&Warning),
    pub on_shortfall: &'a dyn Fn(&Shortfall),
}

/// Searches a pipe until it ends, and returns the hits. The end of the options' times counts from the pipe's first sample.
pub fn search_pipe(
    engine: &mut Engine,
    stream: &PipedStream,
    options: &SearchOptions,
    monitor: &StreamMonitor,
) -> Result<Vec<Hit>, Error> {
    let seconds = &options.seconds;
    let options = SearchOptions { seconds: *options.seconds.start()..=f64::INFINITY, ..options.clone() };
    let folder = claim(&options, &[])?;
    let timing = StreamTiming::new(&stream.head, &options);
    let request = request_of(&stream.head, &options, Path::new(&stream.head.name()));
    let intake = Intake::start(stream, folder.path(), &request, timing, seconds, &monitor.stop)?;
    let request = format!("{request} {}", files::name_of(&intake.head_path.with_file_name("")));
    StreamSearch::new(engine, &intake, folder, request, options, monitor)?.run()
}

/// Searches a file until it has stopped growing, and returns the hits.
pub fn search_growing_file(
    engine: &mut Engine,
    recording: &Recording,
    options: &SearchOptions,
    monitor: &StreamMonitor,
) -> Result<Vec<Hit>, Error> {
    let folder = claim(options, &recording.paths())?;
    let without_end = SearchOptions { seconds: *options.seconds.start()..=f64::INFINITY, ..options.clone() };
    let request = request_of(recording, &without_end, Path::new(&recording.name()));
    let file = GrowingFile::new(recording, *options.seconds.end(), &monitor.stop);
    StreamSearch::new(engine, &file, folder, request, options.clone(), monitor)?.run()
}

/// Logs how a long stream with this head would be searched, and whether the search would keep up with it live.
pub fn forecast_stream(
    engine: &mut Engine,
    head: &Recording,
    options: &SearchOptions,
    monitor: &StreamMonitor,
) -> Result<SearchPlan, Error> {
    let placeholder = placeholder_for(head, options);
    let plan = checked_plan(engine, &placeholder, options, true)?;
    if let Some(load) = plan.tones.as_ref().and_then(|_| load_of(engine, &placeholder, options)) {
        log::info!("Estimated cost: the tones take roughly {:.0}% of the stream's time", (100.0 * load).ceil());
        if load > 1.0 {
            (monitor.on_shortfall)(&Shortfall::new(engine, &placeholder, options, load));
        }
    }
    Ok(plan)
}

fn claim(options: &SearchOptions, inputs: &[std::path::PathBuf]) -> Result<OutputFolder, Error> {
    let missing = OptionError::missing(OptionName::Folder, "a stream's search keeps its results in a folder");
    OutputFolder::claim(options.folder.as_deref().ok_or(missing)?, &OF_SEARCH, inputs)
}

/// A hash of all that must be the same for a command to add to an earlier one's stream.
fn request_of(recording: &Recording, options: &SearchOptions, name: &Path) -> String {
    let given = GivenV2 { start: None, ..freeze_open_options(recording) };
    let tuning = recording.runs().next().map(|samples| (samples.stream().rate, samples.stream().center_hz));
    let frames = recording.metadata.plain.map(|layout| (layout.encoding.to_string(), layout.frame_bytes));
    let request = (freeze_asked_options(options), given, tuning, frames, name.to_string_lossy());
    files::hex(&Sha256::digest(postcard::to_stdvec(&request).unwrap_or_default())[..16])
}

/// Plans a recording as a file, which checks the options and the memory, and logs the facts. Those that tell how long it is
/// are left out if it `may_grow`.
fn checked_plan(
    engine: &mut Engine,
    recording: &Recording,
    options: &SearchOptions,
    may_grow: bool,
) -> Result<SearchPlan, Error> {
    let plan = RecordingSearch::new(engine, recording, options)?.plan;
    for (name, value) in facts(&plan) {
        if !may_grow || !["Samples", "Spectra", "Tiles", "Thresholds", LIMITED_TO].contains(&name) {
            log::info!("{name}: {value}");
        }
    }
    Ok(plan)
}

struct StreamSearch<'a> {
    engine: &'a mut Engine,
    feed: &'a dyn Feed,
    monitor: &'a StreamMonitor<'a>,
    options: SearchOptions,
    timing: StreamTiming,
    /// Its options select the time that has been planned.
    plan: SearchPlan,
    is_checked: bool,
    finished: Finished,
    report: StreamReport,
    /// The horizon of the latest round.
    reached_s: f64,
    /// How far an earlier run has searched.
    resumed_s: f64,
    /// How many new stretches the next round should search, if their samples are there.
    steps_in_round: f64,
    /// The warnings that have been shown, without their figures.
    shown_warnings: HashSet<String>,
    /// How many rounds in a row have taken longer than their samples took to come.
    slow_rounds: usize,
}

impl<'a> StreamSearch<'a> {
    fn new(
        engine: &'a mut Engine,
        feed: &'a dyn Feed,
        folder: OutputFolder,
        request: String,
        options: SearchOptions,
        monitor: &'a StreamMonitor,
    ) -> Result<Self, Error> {
        let recording = feed.recording(0.0)?;
        let mut report = StreamReport::new(folder, engine.pool(), request, &options);
        let (plan, finished, reached_s) = match report.resume(&recording, options.memory)? {
            Some((plan, finished)) => {
                let reached_s = plan.options.seconds_of(&plan.recording).end;
                log::info!("Resuming: the first {reached_s:.0} s are done, with {} hits", report.hits.len());
                (plan, finished, reached_s)
            }
            None => (SearchPlan::without_jobs(&recording, &options), Finished::new(options.memory), 0.0),
        };
        let mut search = Self {
            timing: StreamTiming::new(&recording, &options),
            engine,
            feed,
            monitor,
            options,
            plan,
            is_checked: false,
            finished,
            report,
            reached_s,
            resumed_s: reached_s,
            steps_in_round: 1.0,
            shown_warnings: HashSet::new(),
            slow_rounds: 0,
        };
        search.settle(&recording, reached_s - search.timing.lookback_s())?;
        search.show_new_warnings(&recording);
        if feed.kind() != FeedKind::WaitingPipe && recording.filterbank().is_none() {
            let forecast = forecast_stream(search.engine, &recording, &search.options, monitor)?;
            search.adopt(forecast);
        }
        let manner = if feed.kind() == FeedKind::LivePipe { "The pipe is live. " } else { "" };
        let [first_s, step_s] = [search.timing.first_round_s(), search.timing.step_s()];
        log::info!(
            "{manner}Results come after the first {first_s:.0} s, and then every {step_s:.0} s; Ctrl-C ends the stream"
        );
        Ok(search)
    }

    fn run(mut self) -> Result<Vec<Hit>, Error> {
        let outcome = loop {
            match self.await_samples().and_then(|horizon| self.run_round(horizon).map(|()| horizon)) {
                Ok(horizon) if !horizon.is_end => {}
                outcome => break outcome,
            }
        };
        self.feed.take_failure().map_or(outcome, Err).map(|_| self.report.hits)
    }

    /// Takes what a check has found: the warnings, and whether tones can be searched for.
    fn adopt(&mut self, checked: SearchPlan) {
        self.options.tones = checked.tones.is_some();
        self.options.needs_tones = self.options.tones;
        self.plan.warnings = checked.warnings;
        self.is_checked = true;
    }

    fn show_new_warnings(&mut self, recording: &Recording) {
        for warning in &recording.warnings {
            if self.shown_warnings.insert(warning.text.replace(|letter: char| letter.is_ascii_digit(), "")) {
                let text = format!("{} (as of {:.0} s into the stream)", warning.text, recording.duration_s());
                // A warning with a remedy is of the options, and does not change as samples come.
                let text = if warning.remedy.is_some() { warning.text.clone() } else { text };
                (self.monitor.on_warning)(&Warning { text, ..*warning });
            }
        }
    }

    fn start_s(&self) -> f64 {
        self.options.seconds.start().max(0.0)
    }

    /// The end of the last stretch for tones that is planned.
    fn tones_end_s(&self) -> Option<f64> {
        self.plan.subbands().last().map(|id| self.plan.extent_of(Job::Tones(id)).end_s)
    }

    /// The time that must have come before the next round has anything to do.
    fn due_s(&self) -> f64 {
        let step_s = self.timing.step_s();
        let first_due_s = self.start_s() + self.timing.first_round_s();
        let next_stretch_s = self.tones_end_s().map(|end_s| end_s + step_s + 2.0 * self.timing.sample_s);
        match next_stretch_s {
            _ if self.reached_s < first_due_s - self.timing.sample_s => first_due_s,
            Some(next_s) if next_s > self.reached_s => next_s,
            // After a gap, the grid of stretches starts anew.
            Some(_) => self.reached_s + step_s / 4.0,
            None => self.reached_s + step_s,
        }
    }

    fn await_samples(&self) -> Result<Horizon, Error> {
        let margin_s = self.timing.margin_s;
        let due_s = self.due_s() + margin_s;
        let wanted_s = self.feed.ask_for(due_s..=due_s + (self.steps_in_round - 1.0) * self.timing.step_s());
        let mut due_since = None;
        loop {
            self.monitor.cancel.check()?;
            let arrival = self.feed.arrival();
            if arrival.is_end && arrival.until_s <= wanted_s + self.timing.step_s() {
                return Ok(arrival);
            }
            let is_due = arrival.until_s >= due_s;
            if arrival.until_s >= wanted_s || is_due && due_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE
            {
                return Ok(Horizon { until_s: arrival.until_s.min(wanted_s) - margin_s, is_end: false });
            }
            thread::sleep(TICK);
        }
    }

    fn run_round(&mut self, mut horizon: Horizon) -> Result<(), Error> {
        let recording = self.feed.recording(horizon.until_s + self.timing.margin_s)?;
        horizon.until_s = recording.first_recorded_from(horizon.until_s);
        self.show_new_warnings(&recording);
        if horizon.is_end || horizon.until_s >= self.start_s() + self.timing.first_round_s() - self.timing.sample_s {
            let job_count = self.plan.jobs().count();
            self.extend_plan(&recording, horizon)?;
            let has_new_jobs = self.plan.jobs().count() > job_count;
            let earlier_s = std::mem::replace(&mut self.reached_s, horizon.until_s);
            if has_new_jobs || horizon.is_end {
                self.search_and_report(horizon, earlier_s)?;
            }
        }
        self.reached_s = horizon.until_s;
        self.settle(&recording, if horizon.is_end { f64::INFINITY } else { self.reached_s - self.timing.lookback_s() })
    }

    fn settle(&self, recording: &Recording, until_s: f64) -> Result<(), Error> {
        self.feed.settle(&SettledSamples {
            until_s,
            recording,
            hits: &self.report.hits,
            pool: self.engine.pool(),
            memory_bytes: self.options.memory,
            cancel: &self.monitor.cancel,
        })
    }

    fn extend_plan(&mut self, recording: &Recording, horizon: Horizon) -> Result<(), Error> {
        let start = *self.options.seconds.start();
        let seconds = if horizon.is_end { self.options.seconds.clone() } else { start..=horizon.until_s };
        if !self.is_checked {
            let options = SearchOptions { seconds: seconds.clone(), ..self.options.clone() };
            let checked = checked_plan(self.engine, recording, &options, !horizon.is_end)?;
            self.adopt(checked);
        }
        let options = SearchOptions { seconds, ..self.options.clone() };
        self.plan = growth::carried_over(&self.plan, recording, &options)?;
        growth::extend(&mut self.plan, &mut self.finished, self.timing.stretch_s, !horizon.is_end)?;
        if horizon.is_end && self.plan.jobs().next().is_none() {
            // Planning it as a file says why there is nothing to search.
            RecordingSearch::new(self.engine, recording, &options)?;
        }
        if let Some(end_s) = self.tones_end_s().filter(|_| !horizon.is_end) {
            // What lies beyond the last stretch is no part of the results yet.
            self.plan.options.seconds = start..=end_s;
        }
        Ok(())
    }

    /// `earlier_s` is the horizon of the round before.
    fn search_and_report(&mut self, horizon: Horizon, earlier_s: f64) -> Result<(), Error> {
        let is_left = |job: &Job| self.finished.hits_of(*job).is_none();
        let has_samples = |job: &Job| {
            // A stretch that reaches back into an earlier run is searched even if that run's samples are gone.
            let Range { start, end } = self.plan.extent_of(*job).seconds();
            let is_new = end > self.resumed_s + self.timing.sample_s;
            self.plan.recording.has_kept(&(if is_new { start.max(self.resumed_s) } else { start }..end))
        };
        let (jobs, skipped): (Vec<Job>, Vec<Job>) = self.plan.jobs().filter(is_left).partition(has_samples);
        let (tones, tiles): (Vec<Job>, Vec<Job>) = jobs.into_iter().partition(|job| job.subband().is_some());
        let skipped =
            skipped.into_iter().filter(|job| job.subband().is_some()).map(|job| self.plan.extent_of(job).seconds());
        let newly_skipped =
            skipped.filter(|seconds| seconds.end > earlier_s).reduce(|first, last| first.start..last.end);
        if let Some(seconds) = newly_skipped {
            log::warn!(
                "warning: the search has fallen behind, so samples between {:.0} and {:.0} s were dropped before it came to them",
                seconds.start,
                seconds.end
            );
        }

        let began = Instant::now();
        let step_count =
            tones.iter().filter_map(|job| job.subband()).map(|id| id.stretch).collect::<HashSet<_>>().len();
        self.search(tones, &self.monitor.cancel)?;
        let tones_s = began.elapsed().as_secs_f64();
        if !horizon.is_end || !tiles.is_empty() {
            self.write_report(false)?;
        }
        if step_count > 0 {
            let step_cost_s = tones_s / step_count as f64;
            let reporting_s = began.elapsed().as_secs_f64() - tones_s;
            self.steps_in_round = (reporting_s / REPORTING_SHARE / step_cost_s).round().clamp(1.0, MOST_STEPS_IN_ROUND);
            self.watch_pace(step_cost_s / self.timing.step_s());
        }
        let has_searched_tiles = self.search_tiles(tiles, horizon)?;
        if horizon.is_end || has_searched_tiles {
            self.write_report(horizon.is_end)?;
        }
        if !horizon.is_end {
            log::info!("Searched to {:.0} s. Hits: {}", self.plan.options.seconds.end(), self.report.hits.len());
        }
        Ok(())
    }

    /// Tells of a shortfall that the forecast has missed. One slow round may only have waited for a compiler.
    fn watch_pace(&mut self, load: f64) {
        const TELLING_ROUND: usize = 2;
        if load > 1.0 && self.feed.kind() == FeedKind::LivePipe {
            self.slow_rounds += 1;
            if self.slow_rounds == TELLING_ROUND {
                let placeholder = placeholder_for(&self.plan.recording, &self.options);
                (self.monitor.on_shortfall)(&Shortfall::new(self.engine, &placeholder, &self.options, load));
            }
        } else if self.slow_rounds < TELLING_ROUND {
            self.slow_rounds = 0;
        }
    }

    /// Searches tiles for as long as the tones can spare. Returns whether any was finished.
    fn search_tiles(&mut self, mut tiles: Vec<Job>, horizon: Horizon) -> Result<bool, Error> {
        let (feed, stop) = (self.feed, &self.monitor.stop);
        let due_s = self.due_s() + self.timing.margin_s;
        let longest_time = LEAST_TIME_FOR_TILES.max(Duration::from_secs_f64(self.timing.step_s().min(1e9)));
        let began = Instant::now();
        let is_out_of_time = || match (feed.kind(), horizon.is_end) {
            (_, false) if stop.is_cancelled() => true,
            (_, true) if stop.is_cancelled() => began.elapsed() > LEAST_TIME_FOR_TILES,
            (FeedKind::WaitingPipe, _) | (FeedKind::GrowingFile, true) => false,
            (FeedKind::LivePipe, true) => began.elapsed() > longest_time,
            (_, false) => {
                let arrival = feed.arrival();
                arrival.is_end || arrival.until_s >= due_s
            }
        };
        if tiles.is_empty() || is_out_of_time() {
            return Ok(false);
        }
        let finished_count = self.finished.jobs().count();
        if feed.kind() != FeedKind::WaitingPipe {
            // The newest come first, and each round starts at another frequency, so that all of the band gets its turn.
            let time_of = |job: &Job| job.tile().map(|tile| (tile.tiling, tile.stretch));
            tiles.sort_by_key(|job| std::cmp::Reverse(time_of(job)));
            let finished_tiles = self.finished.jobs().filter(|(job, _)| job.tile().is_some()).count();
            for of_one_time in tiles.chunk_by_mut(|a, b| time_of(a) == time_of(b)) {
                of_one_time.rotate_left(finished_tiles % of_one_time.len());
            }
        }

        let cancel = self.monitor.cancel.child();
        let is_done = AtomicBool::new(false);
        let outcome = thread::scope(|scope| {
            let watch = || {
                while !is_done.load(Relaxed) && !is_out_of_time() {
                    thread::sleep(TICK);
                }
                cancel.cancel();
            };
            thread::Builder::new().spawn_scoped(scope, watch).map_err(|error| Error::Threads(error.to_string()))?;
            let outcome = self.search(tiles, &cancel);
            is_done.store(true, Relaxed);
            outcome
        });
        match outcome {
            Err(Error::Cancelled) => self.monitor.cancel.check()?,
            other => other?,
        }
        Ok(self.finished.jobs().count() > finished_count)
    }

    /// Has the stages of a file's search do some jobs.
    fn search(&mut self, jobs: Vec<Job>, cancel: &CancelToken) -> Result<(), Error> {
        if jobs.is_empty() {
            return Ok(());
        }
        let share = Share { cost: jobs.iter().map(|&job| self.plan.cost_of(job)).sum(), jobs };
        let empty_plan = SearchPlan::without_jobs(&self.plan.recording, &self.options);
        let mut search = RecordingSearch::of_plan(self.engine, std::mem::replace(&mut self.plan, empty_plan))?;
        search.open_side_queues();
        let monitor = Monitor::new().cancelled_by(cancel);
        let results = Results { finished: std::mem::replace(&mut self.finished, Finished::new(0)), folder: None };
        let (progress, jobs) = Progress::start(&search.plan, &share, results, &monitor);
        let outcome = match jobs[0] {
            Job::Tones(_) => search.search_tones(&jobs, &progress).map(drop),
            Job::Tile(_) => search.search_tiles(&jobs, &progress),
        };
        self.plan = search.plan;
        self.finished = progress.results.into_inner().unwrap_or_else(PoisonError::into_inner).finished;
        outcome
    }

    fn write_report(&mut self, is_last: bool) -> Result<(), Error> {
        let new = self.report.write(&self.plan, &mut self.finished, is_last, &self.monitor.cancel)?;
        new.into_iter().for_each(|index| (self.monitor.on_hit)(&self.report.hits[index]));
        let left = self.plan.tiles().filter(|&tile| self.finished.hits_of(Job::Tile(tile)).is_none()).count();
        if is_last && left > 0 {
            let all = self.plan.tiles().count();
            log::warn!(
                "warning: there was no time for {left} of the {all} tiles of the kinds other than tones; see blind.csv"
            );
        }
        Ok(())
    }
}
