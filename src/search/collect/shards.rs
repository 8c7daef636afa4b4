//! Joins the folders of a search's shards.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Coverage, Gathered, Problem};
use crate::error::Error;
use crate::format::saved::outline_v1::{FinishedV1, OutlineV1};
use crate::format::saved::search_v2::SearchV2;
use crate::search::outline::replan;
use crate::search::outputs::FINISHED;
use crate::search::{finished, saved};

/// A folder that is no search's stands for those of its own that are.
fn within(folder: &PathBuf) -> Vec<PathBuf> {
    let inside = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_shard = |own: &PathBuf| finished::read(own).is_ok_and(|own| own.shard.1 > 1);
    let inside = BTreeSet::from_iter(inside.filter(|own| own.join(FINISHED).exists()).filter(is_shard));
    if inside.is_empty() { vec![folder.clone()] } else { inside.into_iter().collect() }
}

/// The first that is finished says which search is meant.
pub fn gather(folders: &[PathBuf], memory: usize) -> Result<Gathered, Error> {
    let (mut coverage, mut parts, mut seen) = (Coverage::new("shards"), SearchV2::default(), BTreeSet::new());
    let mut first = None::<(OutlineV1, u64, PathBuf)>;
    for folder in folders.iter().flat_map(within) {
        let FinishedV1 { outline, shard: (nth, count), parts: own } = match finished::read(&folder) {
            Ok(own) => own,
            Err(_) => {
                let cause =
                    if folder.join(FINISHED).exists() { "it cannot be read" } else { "it holds no finished shard" };
                coverage.note(Problem::Damaged, &folder.display(), cause);
                continue;
            }
        };
        let (meant, shards, _) = first.get_or_insert_with(|| (outline.clone(), count, folder.clone()));
        if outline.fingerprint != meant.fingerprint {
            coverage.note(Problem::Foreign, &folder.display(), "its recording or its options differ");
        } else if count != *shards {
            coverage.note(Problem::Foreign, &folder.display(), &format!("it is one of {count}, not of {shards}"));
        } else if !seen.insert(nth) {
            coverage.note(Problem::Duplicated, &folder.display(), "");
        } else {
            let news = Vec::from_iter(
                outline.facts.into_iter().filter(|fact| fact.0 == "Warning" && !meant.facts.contains(fact)),
            );
            meant.facts.extend(news);
            parts.subbands.extend(own.subbands);
            parts.tiles.extend(own.tiles);
        }
    }
    let named = folders.first().map_or(Path::new(""), PathBuf::as_path);
    let (outline, count, path) =
        first.ok_or_else(|| Error::about(named)("it holds neither a campaign nor a finished shard"))?;
    (1..=count).for_each(|nth| coverage.count(&format_args!("shard {nth}/{count}"), 1.0, seen.contains(&nth), None));
    let replanned = replan(&outline, &path, memory)?;
    Ok(Gathered { finished: saved::restore(parts, &replanned.plan), replanned, outline, coverage })
}
