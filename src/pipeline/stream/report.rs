//! Brings a stream's outputs up to date, and takes up those of an earlier run.
//!
//! They are the outputs of a finished search of all that has come, so every other command can read them at any time.

use std::collections::HashSet;
use std::sync::Arc;

use rayon::ThreadPool;

use super::{growth, spectrogram};
use crate::cancel::CancelToken;
use crate::error::Error;
use crate::format::saved::manifest_v2::{FinishedV2, StreamStateV1};
use crate::input::Recording;
use crate::model::Hit;
use crate::pipeline::blind::blind_regions;
use crate::pipeline::cutter::Cutter;
use crate::pipeline::facts::LIMITED_TO;
use crate::pipeline::finished_jobs::Finished;
use crate::pipeline::manifest::{manifest, options_of, placeholder_recording};
use crate::pipeline::outputs::{self, Outputs};
use crate::pipeline::plan::SearchPlan;
use crate::pipeline::preface::Preface;
use crate::pipeline::{SearchOptions, fingerprint, finished, pictures, saved, table};
use crate::refine::groups::new_groups;
use crate::report::page;
use crate::system::output_folder::{Contents, OutputFolder};
use crate::system::{files, release_free_memory};

pub struct StreamReport {
    folder: OutputFolder,
    pool: Arc<ThreadPool>,
    state: StreamStateV1,
    /// Whether the user has selected a part of the band or of the time.
    is_limited: bool,
    /// The rows of the latest table, without their stamps.
    pub hits: Vec<Hit>,
}

fn without_stamps(mut hits: Vec<Hit>) -> Vec<Hit> {
    hits.iter_mut().for_each(|hit| hit.footprint.stamp = None);
    hits
}

impl StreamReport {
    /// `request` is a hash of the options, and of where the samples come from.
    pub fn new(folder: OutputFolder, pool: &Arc<ThreadPool>, request: String, options: &SearchOptions) -> Self {
        let whole = SearchOptions::default();
        Self {
            folder,
            pool: Arc::clone(pool),
            state: StreamStateV1 { request, ..StreamStateV1::default() },
            is_limited: (&options.hz, &options.seconds) != (&whole.hz, &whole.seconds),
            hits: Vec::new(),
        }
    }

    /// Returns the plan and the jobs that the folder has of the same stream, if any.
    pub fn resume(&mut self, recording: &Recording, memory: usize) -> Result<Option<(SearchPlan, Finished)>, Error> {
        let Ok(FinishedV2 { manifest, parts, .. }) = finished::read(self.folder.path()) else { return Ok(None) };
        let Some(state) = manifest.stream.clone().filter(|state| state.request == self.state.request) else {
            return Ok(None);
        };
        let options = options_of(&manifest.options, memory);
        let plan = SearchPlan::restore(&manifest.plan, &placeholder_recording(&manifest)?, &options)?;
        let has_same_samples = || {
            let is_long_enough = recording.duration_s() >= plan.recording.duration_s();
            let carried_over = growth::carried_over(&plan, recording, &options).ok().filter(|_| is_long_enough);
            carried_over.is_some_and(|plan| fingerprint::of_plan(&plan).ok() == Some(manifest.fingerprint))
        };
        if recording.metadata.piped.is_none() && !has_same_samples() {
            return Ok(None);
        }
        let finished = saved::restore(parts, &plan);
        self.hits = without_stamps(table::rows(&plan, &finished).hits);
        self.state = state;
        Ok(Some((plan, finished)))
    }

    /// Writes the outputs, and returns the indices of the hits that stand for new groups. Only the last report goes back to the
    /// samples for pictures.
    pub fn write(
        &mut self,
        plan: &SearchPlan,
        finished: &mut Finished,
        is_last: bool,
        cancel: &CancelToken,
    ) -> Result<Vec<usize>, Error> {
        let SearchPlan { recording, options, .. } = plan;
        let rows = table::rows(plan, finished);
        let leaders = page::leaders(&rows.hits);
        // Only leaders are drawn, and the stamps of a line that lasts all night would crowd out those of faint tones.
        finished.keep_only_stamps_of(leaders.iter().map(|&index| &rows.hits[index]));

        let band_hz = options.band_of(recording);
        let spectrogram = &mut self.state.spectrogram;
        self.pool
            .install(|| spectrogram::extend(spectrogram, recording, &band_hz, options.seconds_of(recording)))
            .map_err(Error::reading(&recording.path))?;
        let overview = spectrogram::overview_of(spectrogram, band_hz);
        let mut preface = Preface::with_overview(plan, overview, &self.pool, cancel)?;
        preface.facts.retain(|(name, _)| self.is_limited || name != LIMITED_TO);

        let mut manifest = manifest(plan, &preface, &recording.revision(false, &self.pool, cancel)?)?;
        if self.state.identity.is_empty() {
            self.state.identity = format!("stream {} {}", self.state.request, files::hex(&manifest.fingerprint));
        }
        manifest.stream = Some(self.state.clone());
        let drafts = vec![outputs::draft_finished(&self.folder, plan, manifest, finished)?];
        if !is_last {
            preface.add("Unfinished", "The stream was still being searched when this page was written.");
        }
        let cutter = is_last.then(|| Cutter::for_pictures(plan, &self.pool).ok()).flatten();
        let wanted = pictures::first_choice(&rows.hits);
        let gallery = pictures::draw(plan, cutter.as_ref(), &rows, &wanted, self.folder.path(), cancel)?;
        let contents = Contents { identity: self.state.identity.clone(), amounts: Vec::new() };
        let blind = blind_regions(plan, finished);
        Outputs { plan, preface, rows: &rows, blind, gallery }.write(&mut self.folder, drafts, contents)?;

        let new: HashSet<_> = new_groups(&self.hits, &rows.hits);
        self.hits = without_stamps(rows.hits);
        release_free_memory();
        Ok(leaders.into_iter().filter(|&index| new.contains(&self.hits[index].group)).collect())
    }
}
