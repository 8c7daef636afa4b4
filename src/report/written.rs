//! Reads a page that has been written, and adds to it. A page keeps each of the parts that matter here on a line of its own.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;

use serde::de::DeserializeOwned;

use super::document::{NAVIGATION_END, NAVIGATION_START, SOURCES_START};
use super::gallery::{Gallery, PackedPictures};
use super::links::PageLink;
use crate::error::Error;
use crate::system::files;

/// What a page already has.
#[derive(Default)]
pub struct WrittenPage {
    /// Its links to the pages above it. A page of release 0.2.0 or before has no such line, and takes no additions.
    navigation: Option<String>,
    /// The JSON that says what it was made from.
    sources: Option<String>,
    /// The ids of the signals that it has pictures of.
    pub pictured: HashSet<String>,
}

impl WrittenPage {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let mut page = Self::default();
        for line in lines_of(path).map_err(Error::reading(path))? {
            let line = line.map_err(Error::reading(path))?;
            let after = |start: &str| Some(String::from_utf8_lossy(line.strip_prefix(start.as_bytes())?).into_owned());
            page.navigation = page.navigation.or(after(NAVIGATION_START));
            page.sources = page.sources.or(after(SOURCES_START));
            page.pictured.extend(PackedPictures::from_line(line).map(|pictures| pictures.id().to_owned()));
        }
        Ok(page)
    }

    pub fn takes_additions(&self) -> bool {
        self.navigation.is_some()
    }

    pub fn lacks(&self, link: &PageLink) -> bool {
        self.navigation.as_ref().is_some_and(|line| !line.contains(&link.markup().0))
    }

    pub fn sources<Sources: DeserializeOwned>(&self) -> Option<Sources> {
        serde_json::from_str(self.sources.as_ref()?.trim_end().strip_suffix("</script>")?).ok()
    }
}

fn lines_of(path: &Path) -> io::Result<impl Iterator<Item = io::Result<Vec<u8>>>> {
    Ok(BufReader::new(files::open(path)?).split(b'\n'))
}

/// Copies the pictures of some signals from a page, as far as it has them. A page that is gone has none.
pub fn copy_pictures(page: &Path, ids: &HashSet<String>, gallery: &mut Gallery) -> io::Result<()> {
    let Ok(lines) = lines_of(page) else { return Ok(()) };
    gallery
        .add(lines.map_while(Result::ok).filter_map(PackedPictures::from_line).filter(|line| ids.contains(line.id())))
}

/// Writes a page again, with further links to pages above it.
pub fn add_links(page: &mut dyn BufRead, links: &[PageLink], out: &mut dyn Write) -> io::Result<()> {
    for line in page.split(b'\n') {
        let mut line = line?;
        if line.starts_with(NAVIGATION_START.as_bytes()) && line.ends_with(NAVIGATION_END.as_bytes()) {
            let end = line.len() - NAVIGATION_END.len();
            line.splice(end..end, links.iter().flat_map(|link| link.markup().0.into_bytes()));
        }
        line.push(b'\n');
        out.write_all(&line)?;
    }
    Ok(())
}

/// Writes a page again, with further pictures.
pub fn add_pictures(page: &mut dyn BufRead, gallery: Gallery, out: &mut dyn Write) -> io::Result<()> {
    io::copy(page, out)?;
    gallery.write(out)
}
