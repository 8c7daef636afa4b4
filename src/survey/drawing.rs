//! Draws the signals that the page of a search, a cadence or a survey has no picture of yet, and adds them to it.

use std::collections::HashSet;
use std::path::Path;

use super::cadence::{self, Cadence, Scan, ScanHits};
use super::catalogue::Catalogue;
use super::{front_page, outputs};
use crate::error::Error;
use crate::pipeline::{DrawingRequest, StoredSearch, add_pictures, draw_hits, stored_options, verified_recording};
use crate::report::cadence::CadenceSources;
use crate::report::gallery::Gallery;
use crate::report::links::REPORT;
use crate::report::written::{WrittenPage, copy_pictures};

/// Returns how many signals it has drawn.
pub fn draw_missing(folder: &Path, request: DrawingRequest) -> Result<usize, Error> {
    let path = folder.join(REPORT);
    folder.metadata().map_err(Error::reading(folder))?;
    if !path.exists() {
        return Err(Error::about(folder)(format!("it holds no {REPORT} of a search, a cadence or a survey")));
    }
    let page = WrittenPage::read(&path)?;
    if !page.takes_additions() {
        return Err(Error::about(&path)(
            "an earlier release wrote it; `collect` writes a search's page anew, and `cadence` a cadence's",
        ));
    }
    if let Some(sources) = page.sources() {
        draw_in_cadence(folder, &page, sources, request)
    } else if let Some(catalogue) = Catalogue::open(folder, request.memory)? {
        draw_in_survey(folder, &page, &catalogue, request)
    } else {
        draw_hits(folder, &page, request)
    }
}

/// Judges the cadence again, since only that gives the signals' tracks.
fn draw_in_cadence(
    folder: &Path,
    page: &WrittenPage,
    sources: CadenceSources,
    request: DrawingRequest,
) -> Result<usize, Error> {
    let DrawingRequest { names, memory, pool, cancel } = request;
    let wanted = HashSet::from_iter(names.iter().filter(|&id| !page.pictured.contains(id)).cloned());
    if wanted.is_empty() && !names.is_empty() {
        return Ok(0);
    }
    let searches = Vec::from_iter(sources.searches.iter().map(|search| folder.join(search)));
    let mut scans = Vec::new();
    for search in &searches {
        let recording = verified_recording(search, memory, pool, cancel)?;
        if recording.metadata.is_absent {
            return Err(Error::about(&recording.path)("it is gone or has changed, so its signals cannot be drawn"));
        }
        scans.push(Scan { recording, searched_in: None });
    }
    let recordings = Vec::from_iter(scans.iter().map(|scan| scan.recording.clone()));
    let first_search = searches.first().ok_or_else(|| Error::about(folder)("its page names no scans"))?;
    let mut options = stored_options(first_search, memory)?;
    options.scratch = Some(folder.into());
    let hits_of = |index: usize| {
        let hits = StoredSearch::load(&searches[index], &recordings[index], memory, pool, cancel)?.hits;
        Ok(ScanHits { hits, folder: None, is_of_tones_alone: sources.is_of_tones_alone, noise: None })
    };
    let choice = if names.is_empty() {
        cadence::StackChoice::AllBut(&page.pictured)
    } else {
        cadence::StackChoice::Only(&wanted)
    };
    let gallery = Cadence::new(scans, sources.pattern.as_deref(), &options)?.draw(&choice, pool, cancel, hits_of)?;
    if gallery.count < wanted.len() {
        return Err(Error::about(folder)("its cadence has no signal with such an id; the page shows each signal's"));
    }
    add_pictures(folder, &cadence::OUTPUTS, gallery)
}

/// Has the pages below draw what they lack, and copies the pictures from them.
fn draw_in_survey(
    folder: &Path,
    page: &WrittenPage,
    catalogue: &Catalogue,
    request: DrawingRequest,
) -> Result<usize, Error> {
    let by_folder = match request.names {
        [] => catalogue.read(front_page::pictured_signals)?,
        ids => catalogue.read(|database| front_page::signals_with_ids(database, ids))?,
    };
    let found: HashSet<&String> = by_folder.values().flatten().collect();
    if let Some(unknown) = request.names.iter().find(|id| !found.contains(id)) {
        return Err(Error::about(folder)(format!(
            "none of its recordings has a signal with the id {unknown:.80}; give the `id` of a row, and not its number"
        )));
    }
    let mut gallery = Gallery::new(folder);
    for (below, mut ids) in by_folder {
        ids.retain(|id| !page.pictured.contains(id));
        if ids.is_empty() {
            continue;
        }
        let below = folder.join(below);
        match draw_missing(&below, DrawingRequest { names: &Vec::from_iter(ids.iter().cloned()), ..request }) {
            Err(error @ (Error::Read { .. } | Error::Content { .. })) if request.names.is_empty() => {
                log::warn!("warning: {error}");
            }
            outcome => _ = outcome?,
        }
        copy_pictures(&below.join(REPORT), &ids, &mut gallery).map_err(Error::writing(folder))?;
    }
    add_pictures(folder, &outputs::OUTPUTS, gallery)
}
