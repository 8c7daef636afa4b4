//! Runs a survey from start to end: it searches the new recordings, judges their cadences, and ranks the catalogue.
//!
//! Each search keeps its own folder and each cadence is committed by itself, so the same run resumes after any
//! interruption. A shard only searches. It reads the catalogue and never changes it, since a cluster's file system may not lock it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::cadence::{Cadence, Scan, ScanHits};
use super::catalogue::{Catalogue, add_cadence, add_labels, add_observation, remove_observation, replace_listings};
use super::findings::{search_of_result, verdicts_alone};
use super::inventory::{Entry, EntryKind, PlannedCadence, Skipped, open_recording};
use super::options::{Role, SurveyOptions};
use super::plan::SurveyPlan;
use super::ranking::{Ranking, SharingRule};
use super::{outputs, queries};
use crate::cancel::CancelToken;
use crate::engine::Engine;
use crate::error::Error;
use crate::input::Recording;
use crate::monitor::Monitor;
use crate::pipeline::{FINISHED, RecordingSearch, SearchOptions, StoredSearch, link_upwards, verified_recording};
use crate::report::survey::SurveyCandidate;
use crate::system::output_folder::OutputFolder;
use crate::system::release_free_memory;

/// The shares of the reported progress at which the searches end, and then the cadences.
const SEARCHED_AT: f64 = 0.8;
const JUDGED_AT: f64 = 0.97;

/// What a survey has found.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Survey {
    /// The best 10,000 candidates of the whole catalogue, the best first. A shard has none.
    pub candidates: Vec<SurveyCandidate>,
    /// How many the catalogue has in all.
    pub candidate_count: usize,
    /// The files that were left out of this run.
    pub skipped: Vec<Skipped>,
}

/// Searches the recordings in some folders that are new, adds them to a catalogue, and ranks all that it holds.
///
/// The inputs may also be single recordings, the folders of finished searches, and SETI@home's result files. The search's
/// options must name a folder, which gets the catalogue and the tables. Their masks are applied in the ranking, and
/// only tones are sought unless they name their kinds.
///
/// ```no_run
/// use multibeam::{Engine, Monitor, SearchOptions, SurveyOptions};
///
/// let search = SearchOptions::builder().folder("out").build()?;
/// let inputs = ["observations".into()];
/// let survey = multibeam::survey(&mut Engine::new()?, &inputs, &search, &SurveyOptions::default(), &Monitor::new())?;
/// survey.skipped.iter().for_each(|skipped| eprintln!("{skipped}"));
/// for candidate in survey.candidates.iter().take(25) {
///     println!("{:?} at {:?} Hz scores {}", candidate.target, candidate.barycentric_hz, candidate.score);
/// }
/// # Ok::<(), multibeam::Error>(())
/// ```
pub fn survey(
    engine: &mut Engine,
    inputs: &[PathBuf],
    search: &SearchOptions,
    options: &SurveyOptions,
    monitor: &Monitor,
) -> Result<Survey, Error> {
    let plan = SurveyPlan::new(inputs, search, options, &monitor.cancel)?;
    for (warning, paths) in plan.inventory.warnings.values() {
        log::warn!("warning: {}: {}", paths[0].display(), warning.text);
    }
    run_survey(plan, engine, monitor)
}

pub fn run_survey(mut plan: SurveyPlan, engine: &mut Engine, monitor: &Monitor) -> Result<Survey, Error> {
    let (_, shard_count) = plan.search.shard;
    if shard_count > 1 {
        search_new(&mut plan, engine, &mut HashSet::new(), monitor)?;
        return Ok(Survey { skipped: plan.inventory.skipped, ..Survey::default() });
    }
    let mut folder = OutputFolder::claim(&plan.folder, &outputs::OUTPUTS, &[])?;
    let mut catalogue = Catalogue::open_or_create(&plan.folder, plan.search.memory)?;
    let labels = std::mem::take(&mut plan.options.labels);
    let labels_left = catalogue.change(|database| {
        if !plan.options.list.is_empty() {
            replace_listings(database, &plan.catalogued.listings)?;
        }
        for listing in plan.catalogued.listings.iter().filter(|listing| listing.role == Role::Skip) {
            remove_observation(database, &listing.id)?;
        }
        // The labels go in first, so that they pass to the hits of any new search.
        add_labels(database, Vec::from_iter(&labels))
    })?;
    plan.catalogued = catalogue.catalogued()?;

    // A recording that fails changes the grouping of the others, which can make further cadences new.
    let mut searched = HashSet::new();
    while !search_new(&mut plan, engine, &mut searched, monitor)? {}
    judge_new(&mut plan, &mut catalogue, engine, monitor)?;
    let unknown = catalogue.change(|database| add_labels(database, labels_left))?;
    if !labels.is_empty() {
        log::info!("Rows of labels that were stored: {}", labels.len() - unknown.len());
    }
    if let Some(first) = unknown.first() {
        log::warn!(
            "warning: labels for signals that the catalogue does not have: {}, such as {:.80}",
            unknown.len(),
            first.id
        );
    }

    let SurveyOptions { min_drift_nhz, shared_within_hz, shared_targets, .. } = plan.options;
    let ranking = Ranking {
        masks: &plan.search.masks,
        min_drift_nhz,
        sharing: SharingRule { within_hz: shared_within_hz, targets: shared_targets },
        memory_bytes: plan.search.memory,
        cancel: &monitor.cancel,
    };
    catalogue.change(|database| ranking.run(database))?;
    release_free_memory();
    outputs::write(&mut folder, &catalogue, &plan.inventory.skipped)?;
    monitor.progress(1.0);
    Ok(Survey {
        candidates: catalogue.read(outputs::best_candidates)?,
        candidate_count: catalogue.read(|database| queries::count_of(database, "candidates"))?,
        skipped: plan.inventory.skipped,
    })
}

/// Whether an error is the fault of one file, so that the survey can go on without it.
fn is_of_one_file(error: &Error) -> bool {
    matches!(
        error,
        Error::Read { .. } | Error::Content { .. } | Error::Samples { .. } | Error::Option(_) | Error::FolderInUse(_)
    )
}

/// The recordings of the new cadences that are this shard's to search.
fn new_recordings(plan: &SurveyPlan) -> Vec<Entry> {
    let new: HashSet<&str> =
        plan.new_cadences().iter().flat_map(PlannedCadence::entries).map(|entry| &*entry.id).collect();
    let (number, count) = plan.search.shard;
    // The shares are of all recordings, so that they stay the same while other shards work.
    let recordings = plan.inventory.entries.iter().filter(|entry| matches!(entry.kind, EntryKind::Recording { .. }));
    recordings.skip(number - 1).step_by(count).filter(|entry| new.contains(&*entry.id)).cloned().collect()
}

/// Plans the search of an entry's recording, in the survey's own folder for it.
fn planned_search<'a>(plan: &SurveyPlan, entry: &Entry, engine: &'a mut Engine) -> Result<RecordingSearch<'a>, Error> {
    let recording = open_recording(&entry.path, &plan.options.open)?;
    let options = plan.options_writing_to(&entry.scan_folder());
    RecordingSearch::new(engine, &recording, &SearchOptions { max_drift: plan.max_drift_in(&recording)?, ..options })
}

/// Roughly how long an entry's search will take. One that has a finished search is taken to be done.
fn estimate(plan: &SurveyPlan, entry: &Entry, engine: &mut Engine) -> Duration {
    let is_finished = entry.search_folder().is_some_and(|folder| plan.folder.join(folder).join(FINISHED).exists());
    let search = (!is_finished).then(|| planned_search(plan, entry, engine).ok()).flatten();
    search.map_or(Duration::ZERO, |search| search.estimate().1)
}

/// How many recordings have no finished search yet, and roughly how long they will take.
pub fn time_to_search(plan: &SurveyPlan, engine: &mut Engine) -> (usize, Duration) {
    let estimates = Vec::from_iter(new_recordings(plan).iter().map(|entry| estimate(plan, entry, engine)));
    (estimates.iter().filter(|time| !time.is_zero()).count(), estimates.iter().sum())
}

/// Makes sure that the new recordings have finished searches, apart from those with the ids in `searched`. Any that
/// fails is taken out of the plan. Returns whether none did.
fn search_new(
    plan: &mut SurveyPlan,
    engine: &mut Engine,
    searched: &mut HashSet<String>,
    monitor: &Monitor,
) -> Result<bool, Error> {
    let mut entries = new_recordings(plan);
    entries.retain(|entry| searched.insert(entry.id.clone()));
    let costs = Vec::from_iter(entries.iter().map(|entry| estimate(plan, entry, engine).as_secs_f64() + 1e-3));
    let total_cost: f64 = costs.iter().sum();
    let skipped_before = plan.inventory.skipped.len();
    let mut done_cost = 0.0;
    for (entry, cost) in entries.into_iter().zip(costs) {
        let progress = |share: f64| monitor.progress(SEARCHED_AT * (done_cost + share * cost) / total_cost);
        let outcome =
            search_one(plan, &entry, engine, &Monitor::new().cancelled_by(&monitor.cancel).on_progress(progress));
        done_cost += cost;
        match outcome {
            Ok(searched_in) => {
                let known = plan.inventory.entries.iter_mut().filter(|known| known.id == entry.id);
                known.for_each(|known| known.kind = EntryKind::Recording { searched_in: searched_in.clone() });
            }
            Err(error) if is_of_one_file(&error) => {
                log::info!("Skipping {}", entry.path.display());
                plan.inventory.entries.retain(|known| known.id != entry.id);
                plan.inventory.skipped.push(Skipped { path: entry.path, error });
            }
            Err(error) => return Err(error),
        }
        release_free_memory();
    }
    Ok(plan.inventory.skipped.len() == skipped_before)
}

/// Searches a recording unless that has been done. Returns the folder outside the survey's that has the search, if any.
fn search_one(
    plan: &SurveyPlan,
    entry: &Entry,
    engine: &mut Engine,
    monitor: &Monitor,
) -> Result<Option<PathBuf>, Error> {
    let search = planned_search(plan, entry, engine)?;
    if let EntryKind::Recording { searched_in: Some(folder) } = &entry.kind
        && search.is_finished_in(folder, &monitor.cancel)?
    {
        return Ok(Some(folder.clone()));
    }
    if !search.is_finished_in(&plan.folder.join(entry.scan_folder()), &monitor.cancel)? {
        log::info!("Searching {}", entry.path.display());
        search.run(monitor)?;
    }
    Ok(None)
}

fn judge_new(
    plan: &mut SurveyPlan,
    catalogue: &mut Catalogue,
    engine: &mut Engine,
    monitor: &Monitor,
) -> Result<(), Error> {
    let all = plan.cadences();
    let planned: HashSet<&str> = all.iter().map(|cadence| &*cadence.id).collect();
    let mut to_judge = plan.new_cadences();
    // A stale observation is stored only with the first of its cadences, since storing it again would remove that one.
    let is_stale = |entry: &Entry| !plan.catalogued.has_request(&entry.id, &plan.request_of(entry));
    let mut stale: HashSet<&str> = to_judge
        .iter()
        .flat_map(PlannedCadence::entries)
        .filter(|entry| is_stale(entry))
        .map(|entry| &*entry.id)
        .collect();
    let mut skipped = Vec::new();
    let count = to_judge.len();
    for (number, cadence) in to_judge.drain(..).enumerate() {
        monitor.progress(SEARCHED_AT + (JUDGED_AT - SEARCHED_AT) * number as f64 / count as f64);
        let judging =
            CadenceJudging { plan, cadence: &cadence, planned: &planned, stale: &stale, cancel: &monitor.cancel };
        match judging.run(catalogue, engine) {
            Ok(()) => cadence.entries().for_each(|entry| _ = stale.remove(&*entry.id)),
            Err(error) if is_of_one_file(&error) => {
                skipped.push(Skipped { path: blamed_path(&error, &cadence), error })
            }
            Err(error) => return Err(error),
        }
        release_free_memory();
    }
    plan.inventory.skipped.extend(skipped);
    Ok(())
}

/// The file that an error names, or else the cadence's first.
fn blamed_path(error: &Error, cadence: &PlannedCadence) -> PathBuf {
    match error {
        Error::Read { path, .. } | Error::Content { path, .. } => path.clone(),
        _ => cadence.entries().next().map(|entry| entry.path.clone()).unwrap_or_default(),
    }
}

/// One cadence on its way into the catalogue.
struct CadenceJudging<'a> {
    plan: &'a SurveyPlan,
    cadence: &'a PlannedCadence<'a>,
    /// The ids of all the plan's cadences.
    planned: &'a HashSet<&'a str>,
    /// The ids of the observations that the catalogue lacks, or has of other samples or options.
    stale: &'a HashSet<&'a str>,
    cancel: &'a CancelToken,
}

impl CadenceJudging<'_> {
    fn run(&self, catalogue: &mut Catalogue, engine: &mut Engine) -> Result<(), Error> {
        self.cancel.check()?;
        let entries = Vec::from_iter(self.cadence.entries());
        let recordings: Vec<Option<Recording>> =
            entries.iter().map(|entry| self.recording_of(entry, engine)).collect::<Result<_, _>>()?;
        let load = |index: usize, engine: &Engine| self.search_of(entries[index], recordings[index].as_ref(), engine);

        let (verdicts, folder) = if let [entry] = entries[..] {
            if entry.kind == (EntryKind::Recording { searched_in: None }) {
                link_upwards(&self.plan.folder.join(entry.scan_folder()), &[("Survey", &self.plan.folder)])?;
            }
            (verdicts_alone(&load(0, engine)?.hits), entry.search_folder())
        } else {
            let folder = PathBuf::from(format!("cadences/{}", self.cadence.name()));
            let scan_of = |(entry, recording): (&&Entry, &Option<Recording>)| {
                let recording = recording
                    .clone()
                    .ok_or_else(|| Error::about(&entry.path)("a result can be no part of a cadence"))?;
                Ok(Scan { recording, searched_in: None })
            };
            let scans: Vec<Scan> = entries.iter().zip(&recordings).map(scan_of).collect::<Result<_, Error>>()?;
            let max_drift = self.plan.max_drift_in(&scans[0].recording).unwrap_or(self.plan.search.max_drift);
            let options = SearchOptions { max_drift, ..self.plan.options_writing_to(&folder) };
            let cadence =
                Cadence::new(scans, self.cadence.pattern().as_deref(), &options)?.within_survey(&self.plan.folder);
            let monitor = Monitor::new().cancelled_by(self.cancel);
            let hits_of = |index: usize, engine: &mut Engine| {
                let folder = entries[index].search_folder().map(|folder| self.plan.folder.join(folder));
                let StoredSearch { hits, noise, .. } = load(index, engine)?;
                Ok(ScanHits { hits, folder, is_of_tones_alone: false, noise })
            };
            (cadence.judge(engine, &monitor, hits_of)?, Some(folder))
        };
        catalogue.change(|database| {
            for (index, entry) in entries.iter().enumerate().filter(|(_, entry)| self.stale.contains(&*entry.id)) {
                add_observation(database, entry, &self.plan.request_of(entry), &load(index, engine)?)?;
            }
            add_cadence(database, self.cadence, folder.as_deref(), &verdicts, self.planned).map(drop)
        })
    }

    /// A result has no recording.
    fn recording_of(&self, entry: &Entry, engine: &Engine) -> Result<Option<Recording>, Error> {
        Ok(match entry.kind {
            EntryKind::Recording { .. } => Some(open_recording(&entry.path, &self.plan.options.open)?),
            EntryKind::Search => {
                Some(verified_recording(&entry.path, self.plan.search.memory, engine.pool(), self.cancel)?)
            }
            EntryKind::Result => None,
        })
    }

    fn search_of(&self, entry: &Entry, recording: Option<&Recording>, engine: &Engine) -> Result<StoredSearch, Error> {
        let Some((recording, folder)) = recording.zip(entry.search_folder()) else { return search_of_result(entry) };
        let folder: &Path = &self.plan.folder.join(folder);
        StoredSearch::load(folder, recording, self.plan.search.memory, engine.pool(), self.cancel)
    }
}
