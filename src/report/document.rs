//! Builds an HTML page from headings, paragraphs, pictures and tables.
//!
//! The page is self-contained: its style sheet (`page.css`) and its script (`page.js`) are inlined. The templates escape
//! all text, so callers pass plain text, except that pictures are finished SVG.

use std::io::{self, Write};

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::tables::Field;
use crate::text::printable;

/// The most rows that a table holds.
const MOST_ROWS: usize = 20_000;

/// The most rows that a table shows at once, of those that pass its filters.
const SHOWN_ROWS: usize = 500;

pub struct Document {
    title: String,
    /// The parts of the page's body so far.
    parts: Vec<Markup>,
}

pub struct TableRow {
    /// The number in the first column.
    pub number: usize,
    /// The address of this row's pictures, to which the number links.
    pub link: Option<String>,
    pub fields: Vec<Field>,
}

impl Document {
    /// Starts a page with its title and a list of named facts.
    pub fn new<Name: AsRef<str>>(title: &str, facts: &[(Name, String)]) -> Self {
        let heading = html! {
            h1 { (printable(title)) }
            dl {
                @for (name, value) in facts {
                    dt { (printable(name.as_ref())) }
                    dd { (printable(value)) }
                }
            }
        };
        Self { title: printable(title), parts: vec![heading] }
    }

    pub fn heading(&mut self, text: &str) {
        self.parts.push(html! { h2 { (printable(text)) } });
    }

    pub fn paragraph(&mut self, text: &str) {
        self.parts.push(html! { p { (printable(text)) } });
    }

    /// Adds a figure of SVG pictures.
    pub fn pictures(&mut self, pictures: &[String]) {
        self.parts.push(html! { figure { (PreEscaped(pictures.concat())) } });
    }

    /// Adds a legend. Each name is also a CSS class, which gives it its colour.
    pub fn legend(&mut self, names: impl Iterator<Item = &'static str>) {
        self.parts.push(html! { p.legend { @for name in names { span class=(name) { "● " (name) } " " } } });
    }

    pub fn section(&mut self, anchor: &str, heading: &str, pictures: &[String]) {
        self.parts.push(html! { section id=(anchor) { h3 { (printable(heading)) } (PreEscaped(pictures.concat())) } });
    }

    /// Adds a table that the reader can sort and filter. Columns that no row fills are left out.
    pub fn table(&mut self, headings: &[impl AsRef<str>], rows: impl ExactSizeIterator<Item = TableRow> + Clone) {
        if rows.len() > MOST_ROWS {
            self.paragraph(&format!("The first {MOST_ROWS} are here, and the CSV file has all {}.", rows.len()));
        }
        let rows = rows.take(MOST_ROWS);
        let columns = filled_columns(headings.len(), rows.clone());
        let headings = Vec::from_iter(["#"].into_iter().chain(columns.iter().map(|&column| headings[column].as_ref())));
        self.parts.push(html! {
            div.table data-shown=(SHOWN_ROWS) {
                p.hint {
                    "Filter a column by some text, or by " kbd { "3" } ", " kbd { ">3" } ", " kbd { "<3" } " or "
                    kbd { "3..5" } "; " kbd { "!" } " negates a filter. " output {}
                }
                div.scroll { table {
                    thead {
                        tr { @for heading in &headings { th { button { (printable(heading)) } } } }
                        tr { @for heading in &headings { td { input aria-label={ "Filter by " (printable(heading)) }; } } }
                    }
                    tbody { @for (index, row) in rows.enumerate() { (table_row(&row, &columns, index >= SHOWN_ROWS)) "\n" } }
                } }
            }
        });
    }

    /// The parts are written one after another, since a copy of them all could take many megabytes.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let head = html! {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width";
                title { (self.title) }
                link rel="icon" href="data:,";
                style { (PreEscaped(include_str!("page.css"))) }
            }
        };
        let foot = html! {
            footer { "multibeam " (env!("CARGO_PKG_VERSION")) }
            script { (PreEscaped(include_str!("page.js"))) }
        };
        write!(out, "{}<html lang=\"en\">{}<body>", DOCTYPE.0, head.0)?;
        self.parts.iter().try_for_each(|part| writeln!(out, "{}", part.0))?;
        writeln!(out, "{}</body></html>", foot.0)
    }
}

/// The indices of the columns in which at least one row has a value.
fn filled_columns(column_count: usize, rows: impl Iterator<Item = TableRow>) -> Vec<usize> {
    let mut is_filled = vec![false; column_count];
    for row in rows {
        for (is_filled, field) in is_filled.iter_mut().zip(&row.fields) {
            *is_filled |= !field.is_empty();
        }
    }
    (0..column_count).filter(|&column| is_filled[column]).collect()
}

fn table_row(row: &TableRow, columns: &[usize], is_hidden: bool) -> Markup {
    html! {
        tr hidden[is_hidden] {
            td {
                @if let Some(link) = &row.link { a href=(link) { (row.number) } } @else { (row.number) }
            }
            @for &column in columns {
                @match &row.fields[column] {
                    Field::Text(text) => td.text { (printable(text)) },
                    Field::Count(count) => td { (count) },
                    Field::Number(number) if number.abs() >= 1e12 => td { (format!("{number:e}")) },
                    Field::Number(number) => td { (format!("{number:.*}", if number.abs() < 10.0 { 4 } else { 2 })) },
                    Field::Empty => td {},
                }
            }
        }
    }
}
