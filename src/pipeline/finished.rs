//! The file that a finished search leaves in its folder.
//!
//! It holds the search's manifest and the hits of every job. Shards are collected from it, and a cadence uses it so as
//! not to search a scan twice.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rayon::ThreadPool;

use super::finished_jobs::Finished;
use super::manifest::{reopen, revision_of};
use super::options::Shard;
use super::plan::SearchPlan;
use super::request::{freeze_options, has_shape};
use super::{fingerprint, saved};
use crate::cancel::CancelToken;
use crate::error::Error;
use crate::format::saved::Saved;
use crate::format::saved::manifest_v1::FinishedV1;
use crate::format::saved::manifest_v2::{FINISHED_OWNER, FinishedV2, SearchManifestV2};
use crate::input::Recording;
use crate::system::path_from_bytes;

pub const FINISHED: &str = "finished.multibeam";

pub fn write(out: &mut dyn Write, manifest: SearchManifestV2, shard: Shard, finished: &Finished) -> io::Result<()> {
    let body =
        FinishedV2 { manifest, shard: (shard.number as u64, shard.count as u64), parts: saved::freeze(finished) };
    <FinishedV2>::write(out, &FINISHED_OWNER, &body)
}

pub fn read(folder: &Path) -> Result<FinishedV2, Error> {
    let path = folder.join(FINISHED);
    let search = FinishedV2::load_or_migrate::<FinishedV1>(&path, &FINISHED_OWNER)
        .map_err(|problem| Error::about(&path)(format!("it {problem}")))?;
    let mut search =
        search.ok_or_else(|| Error::about(folder)(format!("it holds no finished search, for it has no {FINISHED}")))?;
    let recording = path_from_bytes(&search.manifest.file.path);
    if !recording.exists()
        && let Some(moved) = moved_with_folder(&recording, folder)
    {
        search.manifest.file.path = moved.into_os_string().into_encoded_bytes();
    }
    Ok(search)
}

/// Samples that came through a pipe lie in a folder within the search's, and move with it. Returns where they are now.
fn moved_with_folder(recording: &Path, folder: &Path) -> Option<PathBuf> {
    let old_folder = recording.ancestors().nth(2)?;
    let moved = folder.join(recording.strip_prefix(old_folder).ok()?);
    moved.is_file().then_some(moved)
}

/// Whether a folder holds one finished shard of several.
pub fn holds_shard(folder: &Path) -> bool {
    read(folder).is_ok_and(|FinishedV2 { shard: (_, count), .. }| count > 1)
}

/// The recording that was searched in a folder, opened as it was then.
pub fn recording_of(folder: &Path) -> Result<Recording, Error> {
    reopen(&read(folder)?.manifest.file)
}

/// Whether the search in a folder has taken a known motion out of its recording.
pub fn has_known_motion(folder: &Path) -> bool {
    read(folder).is_ok_and(|finished| !finished.manifest.file.given.doppler_curves.is_empty())
}

/// Whether a recording is the one that was searched in a folder, and is known to hold other samples now.
pub fn has_changed_since(folder: &Path, recording: &Recording, pool: &ThreadPool) -> Result<bool, Error> {
    let Ok(FinishedV2 { manifest, .. }) = read(folder) else { return Ok(false) };
    let is_same_file = same_file::is_same_file(path_from_bytes(&manifest.file.path), &recording.path).unwrap_or(false);
    Ok(is_same_file && recording.is_at(&revision_of(&manifest), pool, &CancelToken::new())? == Some(false))
}

/// A finished search, if a folder has one for what `asked` is the plan of and the recording has not changed since. It
/// comes with its own plan, which another release may have made.
pub fn reusable(
    folder: &Path,
    asked: &SearchPlan,
    pool: &ThreadPool,
    cancel: &CancelToken,
) -> Result<Option<(SearchPlan, Finished)>, Error> {
    let Ok(FinishedV2 { mut manifest, shard: (number, count), parts }) = read(folder) else { return Ok(None) };
    if !asked.options.wants_tiles() {
        manifest.plan.tilings.clear();
        manifest.options.kinds = [false; 5];
        manifest.fingerprint = manifest.tones_fingerprint;
    }
    let is_same_request = Shard { number: number as usize, count: count as usize } == asked.options.shard()
        && manifest.options == freeze_options(asked)
        && has_shape(&asked.recording.content, &manifest.shape);
    if !is_same_request {
        return Ok(None);
    }
    let plan = SearchPlan::restore(&manifest.plan, &asked.recording, &asked.options)?;
    let is_reusable = fingerprint::of_plan(&plan)? == manifest.fingerprint
        && plan.recording.is_at(&revision_of(&manifest), pool, cancel)? == Some(true);
    let finished = is_reusable.then(|| saved::restore(parts, &plan));
    Ok(finished.map(|finished| (plan, finished)))
}
