//! Writes hits as CSV and as JSON. Both have the same columns, and the tables of the HTML pages use the same cells.

use std::io::{self, Write};

use serde::Serialize;

use crate::format::number::general;
use crate::model::{Hit, Note, Origin};
use crate::text::printable;

pub const COLUMNS: [&str; 26] = [
    "kind",
    "frequency_hz",
    "drift_hz_per_s",
    "time_s",
    "power",
    "fft_len",
    "bin_width_hz",
    "period_s",
    "delay_s",
    "echo_s",
    "note",
    "source",
    "group",
    "mjd",
    "polarisation",
    "sigma",
    "cn0_db_hz",
    "width_hz",
    "duration_s",
    "modulation_index",
    "polarisation_degree",
    "curvature_hz_per_s2",
    "wander_hz",
    "coherence_s",
    "barycentric_hz",
    "barycentric_drift_hz_per_s",
];

/// The value in one cell of a table.
#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum Field {
    Text(String),
    Count(usize),
    Number(f64),
    Empty,
}

impl Field {
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Empty) || matches!(self, Self::Text(text) if text.is_empty())
    }

    /// The cell as a table shows it. Adding 0 turns −0 into 0.
    pub fn to_text(&self) -> String {
        match self {
            Self::Text(text) => printable(text),
            Self::Count(count) => count.to_string(),
            Self::Number(number) => (number + 0.0).to_string(),
            Self::Empty => String::new(),
        }
    }

    /// Rounds a value to some significant digits.
    pub fn with_digits(value: Option<f64>, digits: usize) -> Self {
        value.map_or(Self::Empty, |value| Self::Number(general(value, digits).parse().unwrap_or(value) + 0.0))
    }

    /// Rounds a value to the nearest multiple of `1 / steps`, so 100 steps keep two decimals.
    pub fn rounded(value: Option<f64>, steps: f64) -> Self {
        value.map_or(Self::Empty, |value| Self::Number((value * steps).round() / steps + 0.0))
    }
}

/// A hit's cells, in the order of [`COLUMNS`]. Numbers are rounded to the digits that mean something.
pub fn fields(hit: &Hit) -> [Field; COLUMNS.len()] {
    let number = |value: f64, digits| Field::with_digits(Some(value), digits);
    let optional = |value: Option<f64>| Field::with_digits(value, 8);
    let polarisation = if let Origin::Recording { stream, .. } = hit.origin { stream.polarisation } else { None };
    [
        Field::Text(hit.kind.name().into()),
        Field::rounded(Some(hit.frequency_hz), 1e4),
        number(hit.drift_hz_per_s, 8),
        Field::rounded(Some(hit.time_s), 1e6),
        number(hit.power, 7),
        Field::Count(hit.fft_len),
        number(hit.bin_width_hz, 6),
        optional(hit.period_s),
        optional(hit.delay_s),
        optional(hit.delay_s.map(|delay| delay / 2.0)),
        Field::Text(hit.note.map_or("", Note::name).into()),
        Field::Text(hit.origin.to_string()),
        hit.group.map_or(Field::Empty, Field::Count),
        Field::rounded(hit.mjd, 1e9),
        polarisation.map_or(Field::Empty, |polarisation| Field::Text(polarisation.name().into())),
        Field::rounded(hit.sigma, 1e2),
        Field::rounded(hit.cn0_db_hz, 1e2),
        Field::with_digits(hit.width_hz, 3),
        Field::with_digits(hit.duration_s, 5),
        Field::rounded(hit.modulation_index.map(f64::from), 1e2),
        Field::rounded(hit.polarisation_degree.map(f64::from), 1e2),
        Field::with_digits(hit.curvature_hz_per_s2.map(f64::from), 3),
        Field::with_digits(hit.wander_hz.map(f64::from), 3),
        Field::with_digits(hit.coherence_s.map(f64::from), 3),
        Field::rounded(hit.barycentric_hz(), 1e4),
        Field::rounded(hit.barycentric_drift_hz_per_s(), 1e6),
    ]
}

pub fn write_csv(out: &mut dyn Write, hits: &[Hit]) -> io::Result<()> {
    write_rows(out, &COLUMNS, hits.iter().map(fields))
}

/// Writes the points of every hit's track. `hit` is the number of its row among the hits, counted from 1.
pub fn write_tracks(out: &mut dyn Write, hits: &[Hit]) -> io::Result<()> {
    let rows = (1..).zip(hits).flat_map(|(number, hit)| {
        let row = move |&(time_s, hz): &(f64, f64)| {
            [Field::Count(number), Field::rounded(Some(time_s), 1e6), Field::rounded(Some(hz), 1e4)]
        };
        hit.track().iter().map(row)
    });
    write_rows(out, &["hit", "time_s", "frequency_hz"], rows)
}

/// Whether a spreadsheet would run a cell, unless an apostrophe stands before it.
pub fn looks_like_formula(text: &str) -> bool {
    text.trim_start().starts_with(['=', '+', '-', '@'])
}

/// Writes any table as CSV, with text made safe for terminals and spreadsheets.
pub fn write_rows<Cells: IntoIterator<Item = Field>>(
    out: &mut dyn Write,
    columns: &[impl AsRef<[u8]>],
    mut rows: impl Iterator<Item = Cells>,
) -> io::Result<()> {
    let cell = |field: Field| match field {
        Field::Text(text) if looks_like_formula(&text) => format!("'{}", printable(&text)),
        field => field.to_text(),
    };
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(columns)?;
    rows.try_for_each(|row| writer.write_record(row.into_iter().map(cell)))?;
    writer.flush()
}

/// A hit serialises as a map with the columns and the rounding of `hits.csv`.
impl Serialize for Hit {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(COLUMNS.into_iter().zip(fields(self)))
    }
}

/// Writes the hits as a JSON array of objects.
pub fn write_json(out: &mut dyn Write, hits: &[Hit]) -> io::Result<()> {
    for (index, hit) in hits.iter().enumerate() {
        out.write_all(if index == 0 { b"[" } else { b"," })?;
        serde_json::to_string_pretty(hit)?.lines().try_for_each(|line| write!(out, "\n  {}", printable(line)))?;
    }
    writeln!(out, "{}", if hits.is_empty() { "[]" } else { "\n]" })
}
