//! Lays out the HTML report of a work unit or of a recording's search.
//!
//! From the top it shows the facts of the search, the whole band, a plot and a table of the hits, and detailed pictures
//! of the most significant ones.

use std::io::{self, Write};
use std::ops::RangeInclusive;

use super::depth;
use super::document::{Document, TableRow};
use super::overview::{self, Overview};
pub use super::summary::summary;
use super::tables;
use crate::model::{BlindRegion, Limit};
use crate::model::{Hit, HitKind, Note};

/// The most hits that get detailed pictures.
const MOST_PICTURED: usize = 12;

/// The heading that a page gives each of [`tables::COLUMNS`].
pub(super) const HEADINGS: [&str; tables::COLUMNS.len()] = [
    "kind",
    "frequency, Hz",
    "drift, Hz/s",
    "time, s",
    "power",
    "FFT length",
    "bin, Hz",
    "period, s",
    "delay, s",
    "echo, s",
    "note",
    "source",
    "group",
    "MJD",
    "polarisation",
    "sigma",
    "C/N0, dB-Hz",
    "width, Hz",
    "duration, s",
    "modulation index",
    "polarised share",
    "curvature, Hz/s²",
    "wander, Hz",
    "coherence, s",
    "barycentric, Hz",
    "barycentric drift, Hz/s",
];

/// A recording's band, and how deeply it was searched.
#[derive(Clone, Copy)]
pub struct SearchedBand<'a> {
    pub overview: &'a Overview,
    pub masks: &'a [RangeInclusive<f64>],
    pub limits: &'a [Limit],
    pub blind: &'a [BlindRegion],
}

pub struct Page<'a> {
    pub title: &'a str,
    pub facts: &'a [(&'a str, String)],
    /// A work unit has none.
    pub band: Option<SearchedBand<'a>>,
    /// The hits, in the order of their table.
    pub hits: &'a [Hit],
    /// The index of each hit that has pictures, and those pictures as SVG.
    pub pictures: Vec<(usize, Vec<String>)>,
}

/// Chooses which hits get pictures, and returns their indices. The hits must come strongest first. The kinds take
/// turns, so that the best of each kind is chosen before the second best of any.
pub fn pictured<'a>(hits: impl IntoIterator<Item = &'a Hit>) -> Vec<usize> {
    let hits = Vec::from_iter(hits);
    let mut seen_of_kind = [0; HitKind::ALL.len()];
    let mut chosen = Vec::from_iter((0..hits.len()).filter(|&index| hits[index].note != Some(Note::Wideband)));
    chosen.sort_by_cached_key(|&index| {
        let rank_in_kind = &mut seen_of_kind[hits[index].kind as usize];
        *rank_in_kind += 1;
        *rank_in_kind
    });
    chosen.truncate(MOST_PICTURED);
    chosen.sort_unstable();
    chosen
}

/// Returns the index of the hit that stands for each group, in the order of the groups. That is the group's most
/// significant tone, or its most significant hit if it has no tone. A hit without a group stands for itself.
pub fn leaders(hits: &[Hit]) -> Vec<usize> {
    leaders_by(hits, |hit| hit.group)
}

/// As [`leaders`], but with a hit for each line of a group that has several, such as a comb or a carrier with sidebands.
pub fn line_leaders(hits: &[Hit]) -> Vec<usize> {
    leaders_by(hits, |hit| hit.footprint.line.map(|line| line as usize).or(hit.group))
}

fn leaders_by(hits: &[Hit], number_of: impl Fn(&Hit) -> Option<usize>) -> Vec<usize> {
    let mut order: Vec<usize> = (0..hits.len()).collect();
    let group_with_tones_first = |index: usize| (number_of(&hits[index]), hits[index].kind != HitKind::Tone);
    let significance = |index: usize| hits[index].footprint.minus_ln_p;
    order.sort_by(|&a, &b| {
        group_with_tones_first(a).cmp(&group_with_tones_first(b)).then(significance(b).total_cmp(&significance(a)))
    });
    order.dedup_by_key(|index| number_of(&hits[*index]).ok_or(*index));
    order
}

impl Page<'_> {
    /// The index of the hit whose pictures show a given hit: that hit itself, or another of its group.
    fn pictured_hit_for(&self, index: usize) -> Option<usize> {
        let group = self.hits[index].group;
        let mut pictured = self.pictures.iter().map(|&(pictured, _)| pictured);
        pictured.find(|&pictured| pictured == index || group.is_some() && self.hits[pictured].group == group)
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut page = Document::new(self.title, self.facts);
        let hits = self.hits;
        let leaders = Vec::from_iter(leaders(hits).into_iter().map(|index| &hits[index]));
        let kinds = HitKind::ALL.into_iter().filter(|&kind| leaders.iter().any(|hit| hit.kind == kind));
        if let Some(SearchedBand { overview, masks, limits, blind }) = self.band {
            let has_gaps = overview.powers.iter().flatten().any(|power| power.is_nan());
            let marks = [
                (!masks.is_empty()).then_some("mask"),
                has_gaps.then_some("gap"),
                (!overview.unsearched.is_empty()).then_some("missing"),
            ];
            page.heading("The band");
            page.pictures(&overview.draw(&leaders, masks));
            page.legend(kinds.clone().map(HitKind::name).chain(marks.into_iter().flatten()));
            depth::draw(&mut page, overview, limits, blind);
        }
        let groups = if leaders.len() < hits.len() { format!(", in {} groups", leaders.len()) } else { String::new() };
        page.heading(&format!("Hits: {}{groups}", hits.len()));
        if hits.is_empty() {
            page.paragraph("Nothing rose above the thresholds.");
            return page.write(out);
        }
        page.pictures(&[overview::drifts(&leaders)]);
        page.legend(kinds.map(HitKind::name));
        let row = |(index, hit): (usize, &Hit)| TableRow {
            number: index + 1,
            link: self.pictured_hit_for(index).map(|pictured| format!("#hit{pictured}")),
            fields: tables::fields(hit).into(),
        };
        page.table(&HEADINGS, hits.iter().enumerate().map(row));
        page.heading(if self.pictures.len() < leaders.len() { "The most significant" } else { "Pictures" });
        for (index, pictures) in &self.pictures {
            let group = hits[*index].group.map(|group| format!("; group {group}")).unwrap_or_default();
            page.section(
                &format!("hit{index}"),
                &format!("{}. {}{group}", index + 1, summary(&hits[*index])),
                pictures,
            );
        }
        page.write(out)
    }
}
