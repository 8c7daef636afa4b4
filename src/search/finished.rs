//! The file that a finished search leaves, so that a cadence or a collection need not repeat it.

use std::path::Path;

use super::outline::{nanoseconds, outline, reopen};
use super::outputs::FINISHED;
use super::plan::SearchPlan;
use super::preface::Preface;
use super::saved::{self, Finished};
use crate::error::Error;
use crate::format::saved::Saved;
use crate::format::saved::outline_v1::FinishedV1;
use crate::input::Recording;

pub fn write(folder: &Path, plan: &SearchPlan, preface: &Preface, finished: &Finished) -> Result<(), Error> {
    let (shard, path) = ((plan.options.shard.0 as u64, plan.options.shard.1 as u64), folder.join(FINISHED));
    let whole = FinishedV1 { outline: outline(plan, preface)?, shard, parts: saved::freeze(finished) };
    whole.save(&path, &FinishedV1::OWNER).map_err(Error::writing(&path))
}

pub fn read(folder: &Path) -> Result<FinishedV1, Error> {
    let path = folder.join(FINISHED);
    let found =
        FinishedV1::load(&path, &FinishedV1::OWNER).map_err(|problem| Error::about(&path)(format!("it {problem}")))?;
    found.ok_or_else(|| Error::about(folder)(format!("it holds no finished search, for it has no {FINISHED}")))
}

/// The recording that was searched in a folder.
pub fn recording_of(folder: &Path) -> Result<Recording, Error> {
    reopen(&read(folder)?.outline.file)
}

/// All of a plan's parts, if the search in a folder has them.
pub fn reusable(folder: &Path, plan: &SearchPlan) -> Option<Finished> {
    let (FinishedV1 { outline, shard, parts }, own) = (read(folder).ok()?, saved::fingerprint(plan).ok()?);
    let is_unchanged = outline.file.modified == Some(nanoseconds(plan.recording.metadata.modified?));
    let is_same = [outline.fingerprint, outline.tones_fingerprint].contains(&own)
        && (shard.0 as usize, shard.1 as usize) == plan.options.shard;
    (is_unchanged && is_same).then(|| saved::restore(parts, plan))
}
