//! Adds to the report of a finished search: links to the pages that build on it, and pictures of further hits.

use std::path::Path;

use rayon::ThreadPool;

use super::cutter::Cutter;
use super::ids::id_prefix;
use super::manifest::{RestoredSearch, restore_search};
use super::outputs::OF_SEARCH;
use super::pictures::{self, Detail, WantedPictures};
use super::{finished, saved, table};
use crate::cancel::CancelToken;
use crate::error::Error;
use crate::report::gallery::Gallery;
use crate::report::links::{PageLink, REPORT, address_of_report};
use crate::report::list::MOST_LISTED;
use crate::report::written::{self, WrittenPage};
use crate::system::output_folder::{OutputFolder, OutputNames};

/// What [`draw_hits`] and its like are asked for, and what they may use.
#[derive(Clone, Copy)]
pub struct DrawingRequest<'a> {
    /// Ids, or the numbers of a search's rows. With none, all that the page lists are wanted.
    pub names: &'a [String],
    pub memory: usize,
    pub pool: &'a std::sync::Arc<ThreadPool>,
    pub cancel: &'a CancelToken,
}

/// Makes a search's report link to those in some folders. Each comes with the link's words.
pub fn link_upwards(search_folder: &Path, above: &[(&str, &Path)]) -> Result<(), Error> {
    let Ok(page) = WrittenPage::read(&search_folder.join(REPORT)) else { return Ok(()) };
    let link_to = |&(text, folder): &(&str, &Path)| PageLink {
        text: format!("↑ {text}"),
        address: address_of_report(search_folder, folder),
    };
    let links = Vec::from_iter(above.iter().map(link_to).filter(|link| page.lacks(link)));
    if links.is_empty() {
        return Ok(());
    }
    OutputFolder::claim(search_folder, &OF_SEARCH, &[])?
        .amend(REPORT, |page, out| written::add_links(page, &links, out))
}

/// Adds pictures to the report in a folder, and returns how many signals they are of.
pub fn add_pictures(folder: &Path, names: &'static OutputNames, gallery: Gallery) -> Result<usize, Error> {
    let count = gallery.count;
    if count > 0 {
        OutputFolder::claim(folder, names, &[])?
            .amend(REPORT, |page, out| written::add_pictures(page, gallery, out))?;
    }
    Ok(count)
}

/// Draws those of the wanted hits that a search's page has no picture of. Returns how many it has drawn.
pub fn draw_hits(folder: &Path, page: &WrittenPage, request: DrawingRequest) -> Result<usize, Error> {
    let DrawingRequest { names, memory, pool, cancel } = request;
    let stored = finished::read(folder)?;
    let RestoredSearch { plan, has_recording, .. } = restore_search(&stored.manifest, memory, pool, cancel)?;
    if !has_recording {
        return Err(Error::about(&plan.recording.path)("it is gone or has changed, so its hits cannot be drawn"));
    }
    let rows = table::into_rows(&plan, saved::restore(stored.parts, &plan));
    let prefix = id_prefix(&plan.recording, &rows.hits);
    let count = rows.hits.len();
    let named = |name: &String| {
        let number =
            name.strip_prefix(&prefix).unwrap_or(name).parse().ok().filter(|number| (1..=count).contains(number));
        let unknown = || Error::about(folder)(format!("its search has no hit {name:.80}; it has {count}"));
        number.map(|number: usize| WantedPictures { index: number - 1, detail: Detail::Everything }).ok_or_else(unknown)
    };
    let mut wanted: Vec<WantedPictures> = match names {
        [] => (0..count.min(MOST_LISTED)).map(|index| WantedPictures { index, detail: Detail::OfItsKind }).collect(),
        _ => names.iter().map(named).collect::<Result<_, _>>()?,
    };
    wanted.retain(|wanted| !page.pictured.contains(&format!("{prefix}{}", wanted.index + 1)));
    wanted.sort_by_key(|wanted| wanted.index);
    wanted.dedup_by_key(|wanted| wanted.index);
    let cutter = Cutter::for_pictures(&plan, pool)?;
    add_pictures(folder, &OF_SEARCH, pictures::draw(&plan, Some(&cutter), &rows, &wanted, folder, cancel)?)
}
