//! Writes an HTML page from headings, paragraphs, pictures and tables, one after another.
//!
//! The page is self-contained: the style sheets in `style/` and the scripts in `script/` are inlined. The templates escape
//! all text, so callers pass plain text, except that pictures are finished SVG.

use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::controls;
use super::gallery::Gallery;
use super::links::PageLink;
use super::list::{self, ListKind, MOST_LISTED, TableRow, inert_json};
use crate::text::printable;

/// The ends of the line that links to the pages above.
pub(super) const NAVIGATION_START: &str = "<nav aria-label=\"Pages above\">";
pub(super) const NAVIGATION_END: &str = "</nav>";

/// The start of the line that says what the page was made from.
pub(super) const SOURCES_START: &str = "<script type=\"application/json\" id=\"sources\">";

/// Each script uses those before it.
const SCRIPTS: [&str; 6] = [
    include_str!("script/elements.js"),
    include_str!("script/filters.js"),
    include_str!("script/labels.js"),
    include_str!("script/pictures.js"),
    include_str!("script/list.js"),
    include_str!("script/viewer.js"),
];

/// A survey's page takes pictures from the pages of searches that others may have made. This lets the browser run our script
/// alone, and fetch nothing.
fn content_policy() -> String {
    let hash = BASE64_STANDARD.encode(Sha256::digest(script()));
    format!("default-src 'none'; script-src 'sha256-{hash}'; style-src 'unsafe-inline'; img-src data: blob:")
}

/// A browser hashes a script with plain line feeds, whatever a checkout has made of them.
fn script() -> String {
    SCRIPTS.concat().replace('\r', "")
}

/// A page that is being written.
pub struct Document<'a> {
    out: &'a mut dyn Write,
    /// Nothing is written after an error, which [`Self::finish`] returns.
    outcome: io::Result<()>,
}

impl<'a> Document<'a> {
    /// Starts a page with its links to the pages above it, its title and a list of named facts.
    pub fn start<Name: AsRef<str>>(
        out: &'a mut dyn Write,
        above: &[PageLink],
        title: &str,
        facts: &[(Name, String)],
    ) -> Self {
        let mut page = Self { out, outcome: Ok(()) };
        page.add(html! {
            (DOCTYPE) (PreEscaped("<html lang=\"en\">"))
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width";
                meta http-equiv="Content-Security-Policy" content=(content_policy());
                title { (printable(title)) }
                link rel="icon" href="data:,";
                style { (PreEscaped(include_str!("style/page.css"))) }
                style #plot-style { (PreEscaped(include_str!("style/plot.css"))) }
            }
            (PreEscaped("<body>"))
        });
        page.add(html! { (PreEscaped(NAVIGATION_START)) @for link in above { (link.markup()) } (PreEscaped(NAVIGATION_END)) });
        page.add(html! {
            h1 { (printable(title)) }
            noscript { p { "This page needs JavaScript for its tables. The CSV files have the same rows." } }
            dl {
                @for (name, value) in facts {
                    dt { (printable(name.as_ref())) }
                    dd { (printable(value)) }
                }
            }
        });
        page
    }

    fn write_with(&mut self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
        if self.outcome.is_ok() {
            self.outcome = write(self.out);
        }
    }

    fn add(&mut self, markup: Markup) {
        self.write_with(|out| writeln!(out, "{}", markup.0));
    }

    pub fn heading(&mut self, text: &str) {
        self.add(html! { h2 { (printable(text)) } });
    }

    pub fn paragraph(&mut self, text: &str) {
        self.add(html! { p { (printable(text)) } });
    }

    pub fn links_below(&mut self, links: &[PageLink]) {
        self.add(html! { nav aria-label="Pages below" { @for link in links { (link.markup()) } } });
    }

    /// Records what is needed to draw more pictures for the page.
    pub fn sources(&mut self, sources: &impl Serialize) {
        self.write_with(|out| writeln!(out, "{SOURCES_START}{}</script>", inert_json(sources)?));
    }

    /// Adds a figure of SVG pictures.
    pub fn pictures(&mut self, pictures: &[String]) {
        self.add(html! { figure { (PreEscaped(pictures.concat())) } });
    }

    /// Adds a legend. Each mark has a CSS class, which gives it its colour, and its words.
    pub fn legend(&mut self, marks: impl Iterator<Item = (&'static str, &'static str)>) {
        self.add(html! { p.legend { @for (class, words) in marks { span class=(class) { "● " } (words) " " } } });
    }

    /// Adds the buttons that start the labelling of the page's signals, and that save the labels.
    pub fn labelling(&mut self) {
        self.add(controls::labelling());
    }

    /// Adds a table that the reader can sort and filter, unless it has no rows. Columns that no row fills are left out.
    pub fn table(
        &mut self,
        name: &str,
        kind: ListKind,
        columns: &[impl AsRef<str>],
        rows: impl ExactSizeIterator<Item = TableRow> + Clone,
    ) {
        if rows.len() > MOST_LISTED {
            self.paragraph(&format!("The first {MOST_LISTED} are here, and the CSV file has all {}.", rows.len()));
        }
        if rows.len() > 0 {
            let columns = Vec::from_iter(columns.iter().map(AsRef::as_ref));
            self.write_with(|out| list::write(out, name, kind, &columns, rows.take(MOST_LISTED)));
        }
    }

    /// Ends the page with the pictures of its signals. It has no closing tags, so that more can be added.
    pub fn finish(mut self, gallery: Option<Gallery>) -> io::Result<()> {
        self.add(html! {
            footer { "multibeam " (env!("CARGO_PKG_VERSION")) }
            (controls::viewer())
            script { (PreEscaped(script())) }
        });
        self.outcome?;
        gallery.map_or(Ok(()), |gallery| gallery.write(self.out))
    }
}
