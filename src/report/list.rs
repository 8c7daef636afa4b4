//! Writes one of a page's tables. Its rows go in as JSON, from which `script/list.js` builds what is in view.
//!
//! The columns have the names of the CSV file's, and the cells have its digits.

use std::io::{self, Write};

use maud::html;
use serde::Serialize;
use serde_json::json;

use super::tables::Field;
use crate::model::Hit;
use crate::text::printable;

/// The most rows that a table holds.
pub const MOST_LISTED: usize = 20_000;

/// Columns whose names start with these come first, in this order, since they are what a signal is judged by.
const FIRST_COLUMNS: [&str; 10] = [
    "target",
    "kind",
    "frequency_hz",
    "drift_hz_per_s",
    "verdict",
    "reason",
    "observations",
    "sigma",
    "cn0_db_hz",
    "time_s",
];

/// These hold long text that says little, and come last.
const LAST_COLUMNS: [&str; 2] = ["source", "id"];

#[derive(Clone, Copy, PartialEq)]
pub enum ListKind {
    /// Its rows are no signals, and it keeps the order of its columns.
    Plain,
    /// Its rows are signals, which get a contact sheet.
    Pictured,
    /// The reader can label them, too.
    Labelled,
}

#[derive(Default)]
pub struct TableRow {
    pub fields: Vec<Field>,
    /// The address that the row's number links to, unless it has a signal.
    pub link: Option<String>,
    pub signal: Option<ListedSignal>,
}

/// What the contact sheet and the viewer need to know of a row.
#[derive(Default, Serialize)]
pub struct ListedSignal {
    pub id: String,
    pub title: String,
    /// The lines under its tile.
    pub caption: [String; 2],
    /// The id of another signal, whose pictures serve while this has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub leader: Option<String>,
    /// If it has these, their pictures are shown in place of its own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sightings: Vec<ListedSighting>,
    /// What the catalogue says of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// One observation of a survey's candidate.
#[derive(Clone, Serialize)]
pub struct ListedSighting {
    pub id: String,
    pub caption: String,
    /// Its place on the page of its cadence.
    pub link: Option<String>,
}

impl ListedSignal {
    pub(super) fn of_hit(id: String, title: String, hit: &Hit) -> Self {
        let strength = hit.sigma.map_or(format!("power {:.1}", hit.power), |sigma| format!("{sigma:.1} σ"));
        let caption = [format!("{:.1} Hz", hit.frequency_hz), format!("{:+.3} Hz/s, {strength}", hit.drift_hz_per_s)];
        Self { id, title, caption, ..Self::default() }
    }
}

/// JSON that can stand in a `script` element, whatever text it holds.
pub(super) fn inert_json(value: &impl Serialize) -> io::Result<String> {
    Ok(serde_json::to_string(value)?.replace('<', "\\u003c"))
}

struct ShownColumn {
    index: usize,
    is_text: bool,
}

/// The columns in which at least one row has a value, in the order in which they are shown.
fn shown_columns(kind: ListKind, names: &[&str], rows: impl Iterator<Item = TableRow>) -> Vec<ShownColumn> {
    let mut columns = Vec::from_iter(names.iter().map(|_| None));
    for row in rows {
        for (index, field) in row.fields.iter().enumerate().filter(|(_, field)| !field.is_empty()) {
            columns[index] = Some(ShownColumn { index, is_text: matches!(field, Field::Text(_)) });
        }
    }
    let mut columns = Vec::from_iter(columns.into_iter().flatten());
    if kind != ListKind::Plain {
        columns.sort_by_key(|column| {
            let name = names[column.index];
            let place = FIRST_COLUMNS.iter().position(|first| name.starts_with(first)).unwrap_or(FIRST_COLUMNS.len());
            (LAST_COLUMNS.contains(&name), place)
        });
    }
    columns
}

pub(super) fn write(
    out: &mut dyn Write,
    name: &str,
    kind: ListKind,
    column_names: &[&str],
    rows: impl Iterator<Item = TableRow> + Clone,
) -> io::Result<()> {
    let columns = shown_columns(kind, column_names, rows.clone());
    let frame = html! {
        @if kind != ListKind::Plain { div.sheet role="group" aria-label={ "Contact sheet: " (name) } {} }
        p.hint {
            output {} " "
            span.help {
                "A heading sorts. The box under it filters by some text, or by " kbd { "3.5" } ", " kbd { ">3" } ", "
                kbd { "<=3" } " or " kbd { "1420M..1421M" } ", and " kbd { "!" } " negates a filter."
            }
        }
        div.scroll { table aria-label=(name) { thead {} tbody {} } }
    };
    let describe = |column: &ShownColumn| json!({ "name": column_names[column.index], "isText": column.is_text });
    let described = inert_json(&Vec::from_iter(columns.iter().map(describe)))?;
    write!(
        out,
        "<div class=\"table\">{}<script type=\"application/json\">{{\"name\":{},\"canBeLabelled\":{},\"columns\":{described},\"rows\":[",
        frame.0,
        inert_json(&name)?,
        kind == ListKind::Labelled
    )?;
    for (number, TableRow { fields, link, mut signal }) in (1usize..).zip(rows) {
        signal.iter_mut().for_each(|signal| signal.title = printable(&signal.title));
        let cells = Vec::from_iter(columns.iter().map(|column| fields[column.index].to_text()));
        let row = json!({ "number": number, "cells": cells, "link": link, "signal": signal });
        write!(out, "{}\n{}", if number > 1 { "," } else { "" }, inert_json(&row)?)?;
    }
    writeln!(out, "]}}</script></div>")
}
