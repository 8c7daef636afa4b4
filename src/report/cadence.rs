//! Lays out the HTML report of a cadence, which is a sequence of scans ON and OFF a target.
//!
//! It has a contact sheet and a table each of the events, the unsure signals and the rejected ones.

use std::io::{self, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::document::Document;
use super::gallery::Gallery;
use super::links::PageLink;
use super::list::{ListKind, ListedSignal, TableRow};
use super::tables::COLUMNS;
use super::{Outcome, Verdict};

/// What a cadence is judged again from, when more of its signals are to be drawn.
#[derive(Serialize, Deserialize)]
pub struct CadenceSources {
    /// The folder of each scan's search. A relative one starts from the cadence's.
    pub searches: Vec<PathBuf>,
    /// Beams that each take a turn have none.
    pub pattern: Option<String>,
    /// Whether the searches' other kinds of hit were left out.
    pub is_of_tones_alone: bool,
}

pub struct CadencePage<'a> {
    pub above: Vec<PageLink>,
    pub facts: Vec<(String, String)>,
    /// For each scan: a label such as `2 OFF`, what its hits' ids start with, and the link to its report.
    pub labels: Vec<String>,
    pub id_prefixes: Vec<&'a str>,
    pub scan_links: Vec<PageLink>,
    pub sources: Option<CadenceSources>,
    /// In order of rank.
    pub verdicts: &'a [Verdict],
    pub gallery: Gallery,
}

impl CadencePage<'_> {
    pub fn write(self, out: &mut dyn Write) -> io::Result<()> {
        let mut page =
            Document::start(out, &self.above, &format!("Cadence of {} scans", self.labels.len()), &self.facts);
        page.links_below(&self.scan_links);
        self.sources.iter().for_each(|sources| page.sources(sources));
        if Outcome::Rejected.among(self.verdicts).len() < self.verdicts.len() {
            page.labelling();
        }
        for (name, outcome) in ["Events", "Unsure", "Rejected"].into_iter().zip(Outcome::ALL) {
            let verdicts = outcome.among(self.verdicts);
            page.heading(&format!("{name}: {}", verdicts.len()));
            let sigmas = self.labels.iter().map(|label| format!("sigma_{label}"));
            let columns = Vec::from_iter(COLUMNS.map(String::from).into_iter().chain(sigmas).chain(["reason".into()]));
            let row = |verdict: &Verdict| TableRow {
                fields: verdict.fields().collect(),
                link: None,
                signal: Some(ListedSignal::of_hit(verdict.id(&self.id_prefixes), verdict.summary(), &verdict.hit)),
            };
            let kind = if outcome == Outcome::Rejected { ListKind::Pictured } else { ListKind::Labelled };
            page.table(name, kind, &columns, verdicts.iter().map(row));
        }
        page.finish(Some(self.gallery))
    }
}
