//! The folder that a search writes to.
//!
//! While the search runs, its plan and its finished jobs are saved there in a state file, from which it resumes after
//! an interruption. The outputs take the place of that file at the end.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::finished_jobs::Finished;
use super::manifest::manifest;
use super::outputs;
use super::outputs::Outputs;
use super::plan::SearchPlan;
use super::preface::Preface;
use super::request::{freeze_options, shape_of};
use super::{fingerprint, saved};
use crate::error::Error;
use crate::format::saved::plan_migration::plan_without_record;
use crate::format::saved::plan_v1::PlanV1;
use crate::format::saved::search_v1::SearchV1;
use crate::format::saved::search_v2::SearchV2;
use crate::format::saved::search_v3::{JobsV3, SearchV3};
use crate::format::saved::{Fingerprint, Saved};
use crate::input::Revision;
use crate::system::output::Draft;
use crate::system::output_folder::{Contents, OutputFolder};
use crate::system::{files, output};

/// Saves are at least this far apart, and at least fifty times as far apart as one of them takes.
const LEAST_SAVE_INTERVAL: Duration = Duration::from_secs(1);

pub struct SearchFolder {
    outputs: OutputFolder,
    /// The revision of the recording that is searched.
    revision: Revision,
    /// This names all that the outputs depend on.
    identity: String,
    state: StateFile,
    /// The state file of an earlier release that this run has taken up.
    old_state: Option<PathBuf>,
    /// The plan that the saved jobs belong to.
    plan: PlanV1,
    next_save: Instant,
}

/// A state file is named for the recording and the options, so that no other search overwrites it.
struct StateFile {
    path: PathBuf,
    /// The fingerprint of the search that the file belongs to.
    owner: Fingerprint,
}

impl StateFile {
    fn new(folder: &Path, owner: Fingerprint) -> Self {
        Self { path: folder.join(format!("search-{}.state", files::hex(&owner[..4]))), owner }
    }

    /// A file that cannot be used is set aside, since a later release may have written it.
    fn load<Version: Saved>(&self) -> Result<Option<Version>, Error> {
        Version::load(&self.path, &self.owner).or_else(|problem| {
            log::warn!("The saved search {} {problem}; starting over", self.path.display());
            output::set_aside(std::slice::from_ref(&self.path), None).map(|()| None)
        })
    }
}

impl SearchFolder {
    /// Makes the folder if need be, and keeps other searches out of it until this is dropped. Finding the
    /// `revision` may read the whole recording, so that is done only once the folder is claimed.
    ///
    /// Returns the jobs that an earlier run of the same search has finished, too. If that run had another plan, `plan`
    /// becomes that one.
    pub fn claim(
        path: &Path,
        plan: &mut SearchPlan,
        revision: impl FnOnce(&SearchPlan) -> Result<Revision, Error>,
    ) -> Result<(Self, Finished), Error> {
        let outputs = OutputFolder::claim(path, &outputs::OF_SEARCH, &plan.recording.paths())?;
        let revision = revision(plan)?;
        let shard = plan.options.shard();
        let owner_of = |search| fingerprint::of_shard(fingerprint::of_revision(search, &revision), shard);
        let state = StateFile::new(path, owner_of(fingerprint::of_request(plan)?));

        let mut old_state = None;
        let mut earlier = load_state(&state, plan)?;
        if earlier.is_none() && has_state(path) {
            (old_state, earlier) = load_state_without_plan(path, plan)?.unzip();
            if earlier.is_none() {
                log::warn!(
                    "{} holds an unfinished search of other samples or options, or of samples that were read differently; searching from the start",
                    path.display()
                );
            }
        }
        let mut saved_jobs = JobsV3::default();
        if let Some(earlier) = earlier {
            *plan = SearchPlan { warnings: std::mem::take(&mut plan.warnings), ..earlier.plan };
            saved_jobs = earlier.jobs;
        }

        let identity = outputs::identity("search", &owner_of(fingerprint::of_plan(plan)?), &plan.recording);
        let folder =
            Self { outputs, revision, identity, state, old_state, plan: plan.freeze(), next_save: Instant::now() };
        Ok((folder, saved::restore(saved_jobs, plan)))
    }

    pub fn save_if_due(&mut self, finished: &Finished) -> Result<(), Error> {
        if Instant::now() >= self.next_save { self.save(finished) } else { Ok(()) }
    }

    pub fn save(&mut self, finished: &Finished) -> Result<(), Error> {
        let start = Instant::now();
        let StateFile { path, owner } = &self.state;
        let body = SearchV3 { plan: self.plan.clone(), jobs: saved::freeze(finished) };
        files::write_whole(path, |out| <SearchV3>::write(out, owner, &body)).map_err(Error::writing(path))?;
        self.next_save = Instant::now() + LEAST_SAVE_INTERVAL.max(50 * start.elapsed());
        Ok(())
    }

    /// Outputs show either the tones alone, or the whole search.
    fn contents(&self, is_complete: bool) -> Contents {
        Contents { identity: self.identity.clone(), amounts: vec![usize::from(is_complete)] }
    }

    /// Whether the outputs of this search, from an earlier run that ended, are there.
    pub fn holds_whole_search(&self) -> bool {
        self.outputs.holds_more_than(&self.contents(false))
    }

    pub fn draft_finished(&self, plan: &SearchPlan, preface: &Preface, finished: &Finished) -> Result<Draft, Error> {
        outputs::draft_finished(&self.outputs, plan, manifest(plan, preface, &self.revision)?, finished)
    }

    /// Writes the outputs, with the draft of the finished search if it is whole. Once that is safe, the state files are
    /// removed.
    pub fn write(&mut self, outputs: Outputs, whole_search: Option<Draft>) -> Result<(), Error> {
        let is_complete = whole_search.is_some();
        let contents = self.contents(is_complete);
        outputs.write(&mut self.outputs, Vec::from_iter(whole_search), contents)?;
        if is_complete {
            for path in self.old_state.iter().chain([&self.state.path]) {
                let _ = files::remove(path);
            }
        }
        Ok(())
    }
}

/// What an earlier run has saved.
struct EarlierRun {
    plan: SearchPlan,
    jobs: JobsV3,
}

fn has_state(folder: &Path) -> bool {
    let mut paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.any(|path| files::name_of(&path).strip_suffix(".state").is_some_and(|stem| stem.starts_with("search-")))
}

/// Loads the state of the search that `asked` is the plan of.
fn load_state(state: &StateFile, asked: &SearchPlan) -> Result<Option<EarlierRun>, Error> {
    let Some(SearchV3 { plan, jobs }) = state.load::<SearchV3>()? else { return Ok(None) };
    let plan = SearchPlan::restore(&plan, &asked.recording, &asked.options)?;
    Ok(Some(EarlierRun { plan, jobs }))
}

/// Loads the state that release 0.2.0 or 0.1.0 kept of the same search, and returns its path too. Those named the file
/// for their plan, and did not record the recording's revision.
fn load_state_without_plan(folder: &Path, asked: &SearchPlan) -> Result<Option<(PathBuf, EarlierRun)>, Error> {
    let old_plan = plan_without_record(&shape_of(&asked.recording.content), &freeze_options(asked));
    let Ok(plan) = SearchPlan::restore(&old_plan, &asked.recording, &asked.options) else { return Ok(None) };
    let state_of = |whole| StateFile::new(folder, fingerprint::of_shard(whole, asked.options.shard()));
    let of_0_2 = state_of(fingerprint::of_plan(&plan)?);
    if let Some(jobs) = of_0_2.load::<SearchV2>()? {
        return Ok(Some((of_0_2.path, EarlierRun { plan, jobs: jobs.into() })));
    }
    let of_0_1 = state_of(fingerprint::of_plan_v1(&plan)?);
    Ok(of_0_1.load::<SearchV1>()?.map(|jobs| (of_0_1.path, EarlierRun { plan, jobs: SearchV2::from(jobs).into() })))
}
