//! Collects a search that many machines have shared, as shards or as a campaign.
//!
//! The finished jobs are gathered, and get the same tables and report as in a search on one machine. Jobs may be
//! missing, so the report also says how much of the search it covers.

mod coverage;
mod gathered;
mod shards;

use std::path::{Path, PathBuf};

use super::blind::blind_regions;
use super::campaign;
use super::campaign::RECORD;
use super::cutter::Cutter;
use super::finished_jobs::Finished;
use super::manifest::{RestoredSearch, revision_of};
use super::outputs;
use super::outputs::{COVERAGE, Outputs};
use super::plan::SearchPlan;
use super::{fingerprint, finished, pictures, table};
use crate::engine::Engine;
use crate::error::Error;
use crate::model::Hit;
use crate::monitor::Monitor;
use crate::system::output_folder::{Contents, OutputFolder};
pub use coverage::{Coverage, Problem};
pub use gathered::Gathered;

/// `inputs` are a campaign's folder and then its results, or the folders of shards.
pub fn collect(
    engine: &Engine,
    inputs: &[PathBuf],
    output: &Path,
    memory: usize,
    monitor: &Monitor,
) -> Result<(Vec<Hit>, Coverage), Error> {
    refuse_to_replace_shard(inputs, output)?;
    let gathered = match inputs {
        [folder, results @ ..] if folder.join(RECORD).exists() => {
            campaign::gather(folder, results, memory, engine.pool(), monitor)?
        }
        _ => shards::gather(inputs, memory, engine.pool(), &monitor.cancel)?,
    };
    let Gathered { restored, manifest, mut finished, coverage } = gathered;
    let RestoredSearch { plan, mut preface, has_recording } = restored;
    let inputs = [plan.recording.paths(), inputs.to_vec()].concat();
    let mut folder = OutputFolder::claim(output, &outputs::OF_SEARCH, &inputs)?;
    preface.add("Coverage", &coverage.to_string());
    coverage.lines().for_each(|line| preface.warn(&line));
    if !has_recording {
        preface.warn(&format!("{} is gone or has changed, so only tones get pictures", plan.recording.path.display()));
    }

    finished.trim_stamps();
    let search = fingerprint::of_revision(manifest.fingerprint, &revision_of(&manifest));
    let identity = outputs::identity("collect", &search, &plan.recording);
    let contents = Contents { identity, amounts: amounts(&plan, &finished, has_recording) };
    let mut drafts = vec![folder.draft(COVERAGE, |out| coverage.write_csv(out))?];
    if coverage.is_whole() {
        drafts.push(outputs::draft_finished(&folder, &plan, manifest, &finished)?);
    }

    let blind = blind_regions(&plan, &finished);
    let rows = table::into_rows(&plan, finished);
    let cutter = has_recording.then(|| Cutter::for_pictures(&plan, engine.pool())).transpose()?;
    let gallery =
        pictures::draw(&plan, cutter.as_ref(), &rows, &pictures::first_choice(&rows.hits), output, &monitor.cancel)?;
    preface.overview.unsearched = coverage.holes();
    Outputs { plan: &plan, preface, rows: &rows, blind, gallery }.write(&mut folder, drafts, contents)?;
    Ok((rows.hits, coverage))
}

fn refuse_to_replace_shard(inputs: &[PathBuf], output: &Path) -> Result<(), Error> {
    for folder in inputs.iter().flat_map(|input| shards::folders_in(input)) {
        if same_file::is_same_file(&folder, output).unwrap_or(false) && finished::holds_shard(&folder) {
            return Err(Error::about(&folder)("the output would replace this shard; choose another folder"));
        }
    }
    Ok(())
}

/// How much a collection has of each job: 0 if it is missing, and otherwise one more than its hits. The last number
/// stands for the pictures that need the recording. The folder compares these with those of the outputs that it holds.
fn amounts(plan: &SearchPlan, finished: &Finished, has_recording: bool) -> Vec<usize> {
    let of_jobs = plan.jobs().map(|job| finished.hits_of(job).map_or(0, |hits| 1 + hits.len()));
    of_jobs.chain([usize::from(has_recording)]).collect()
}
