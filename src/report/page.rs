//! Lays out the HTML report of a work unit or of a recording's search.
//!
//! From the top it shows the facts of the search, the whole band, and then a plot, a contact sheet and a table of the hits.

use std::collections::HashMap;
use std::io::{self, Write};
use std::ops::RangeInclusive;

use super::depth;
use super::document::Document;
use super::gallery::Gallery;
use super::list::{ListKind, ListedSignal, MOST_LISTED, TableRow};
use super::overview::{self, Overview, PlottedHit};
pub use super::summary::summary;
use super::tables;
use crate::model::{BlindRegion, Limit};
use crate::model::{Hit, HitKind, Note};

/// A recording's band, and how deeply it was searched.
#[derive(Clone, Copy)]
pub struct SearchedBand<'a> {
    pub overview: &'a Overview,
    pub masks: &'a [RangeInclusive<f64>],
    pub limits: &'a [Limit],
    pub blind: &'a [BlindRegion],
    /// Whether only a part of the band or of the time was searched.
    pub is_limited: bool,
    /// Whether it lasts for several stretches, so that tones come and go in its waterfall.
    pub is_long: bool,
    /// How many hits the masks have hidden.
    pub masked_hits: usize,
}

pub struct Page<'a> {
    pub title: &'a str,
    pub facts: &'a [(&'a str, String)],
    /// A work unit has none.
    pub band: Option<SearchedBand<'a>>,
    /// The hits, in the order of their table.
    pub hits: &'a [Hit],
    /// What their ids start with. The number of each one's row follows.
    pub id_prefix: &'a str,
    pub gallery: Gallery,
}

/// Chooses up to `most` hits for detailed pictures, and returns their indices. The hits must come strongest first. The kinds take
/// turns, so that the best of each kind is chosen before the second best of any.
pub fn pictured<'a>(hits: impl IntoIterator<Item = &'a Hit>, most: usize) -> Vec<usize> {
    let hits = Vec::from_iter(hits);
    let mut seen_of_kind = [0; HitKind::ALL.len()];
    let mut chosen = Vec::from_iter((0..hits.len()).filter(|&index| hits[index].note != Some(Note::Wideband)));
    chosen.sort_by_cached_key(|&index| {
        let rank_in_kind = &mut seen_of_kind[hits[index].kind as usize];
        *rank_in_kind += 1;
        *rank_in_kind
    });
    chosen.truncate(most);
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

impl SearchedBand<'_> {
    fn add_to(&self, page: &mut Document, leaders: &[PlottedHit], hits: &[Hit]) {
        let &Self { overview, masks, limits, blind, .. } = self;
        let has_gaps = overview.powers.iter().flatten().any(|power| power.is_nan());
        let marks = [
            (!masks.is_empty()).then_some(("mask", "masked")),
            has_gaps.then_some(("gap", "not recorded")),
            (!overview.unsearched.is_empty()).then_some(("missing", "missing")),
        ];
        page.heading(match (self.is_long, self.is_limited) {
            (true, _) => "From start to end",
            (false, true) => "The part that was searched",
            (false, false) => "The band",
        });
        page.pictures(&overview.draw(leaders, if self.is_long { hits } else { &[] }, masks));
        page.legend(kinds_among(leaders).chain(marks.into_iter().flatten()));
        depth::draw(page, overview, limits, blind);
    }
}

/// The entries of a legend.
fn kinds_among(leaders: &[PlottedHit]) -> impl Iterator<Item = (&'static str, &'static str)> {
    let kinds = HitKind::ALL.into_iter().filter(|&kind| leaders.iter().any(|leader| leader.hit.kind == kind));
    kinds.map(|kind| (kind.name(), kind.name()))
}

impl Page<'_> {
    /// What has to be said of hits that are not listed, or of there being none.
    fn remark(&self) -> Option<String> {
        let (is_limited, masked_hits) = self.band.map_or((false, 0), |band| (band.is_limited, band.masked_hits));
        let place = if is_limited { " in the part that was searched" } else { "" };
        match (self.hits.len(), masked_hits) {
            (0, 0) => Some(format!("Nothing rose above the thresholds{place}.")),
            (_, 0) => None,
            _ => Some(format!("Hits that the masks hide{place}: {masked_hits}.")),
        }
    }

    pub fn write(self, out: &mut dyn Write) -> io::Result<()> {
        let mut page = Document::start(out, &[], self.title, self.facts);
        let hits = self.hits;
        let id_of = |index: usize| format!("{}{}", self.id_prefix, index + 1);
        let leaders = leaders(hits);
        let plotted =
            |&index: &usize| PlottedHit { hit: &hits[index], id: (index < MOST_LISTED).then(|| id_of(index)) };
        let plotted = Vec::from_iter(leaders.iter().take(overview::MOST_DOTS).map(plotted));
        self.band.iter().for_each(|band| band.add_to(&mut page, &plotted, hits));

        let groups = if leaders.len() < hits.len() { format!(", in {} groups", leaders.len()) } else { String::new() };
        page.heading(&format!("Hits: {}{groups}", hits.len()));
        self.remark().iter().for_each(|remark| page.paragraph(remark));
        if hits.is_empty() {
            return page.finish(None);
        }
        page.pictures(&[overview::drifts(&plotted)]);
        page.legend(kinds_among(&plotted));

        // A catalogue takes no labels of a work unit's page.
        let kind = if self.band.is_some() { ListKind::Labelled } else { ListKind::Pictured };
        if kind == ListKind::Labelled {
            page.labelling();
        }
        let listed_leaders = leaders.iter().filter(|&&index| index < MOST_LISTED);
        let leader_of: HashMap<usize, usize> =
            listed_leaders.filter_map(|&index| Some((hits[index].group?, index))).collect();
        let row = |(index, hit): (usize, &Hit)| {
            let leader = hit.group.and_then(|group| leader_of.get(&group)).filter(|&&leader| leader != index);
            let signal = ListedSignal {
                leader: leader.copied().map(id_of),
                ..ListedSignal::of_hit(id_of(index), summary(hit), hit)
            };
            TableRow { fields: tables::fields(hit).into(), link: None, signal: Some(signal) }
        };
        page.table("Hits", kind, &tables::COLUMNS, hits.iter().enumerate().map(row));
        page.finish(Some(self.gallery))
    }
}
