//! Reads a row back from a search's `hits.csv`, and its track from `tracks.csv`, for `follow --hit`.
//!
//! A spreadsheet may have saved the table since, so its delimiter, its decimal mark and its first lines can differ.

use std::path::Path;

use super::spreadsheet::{SavedTable, is_rounded, with_plain_number};
use crate::error::Error;
use crate::science::tones::Track;
use crate::system::files;
use crate::text;

/// The largest table that is read. It has room for several million hits.
const MOST_FILE_BYTES: u64 = 1 << 30;

/// The tables' rounding moves a hit no further than this from its track.
const ROUNDING_HZ: f64 = 0.01;

/// The columns that are needed to follow a hit.
pub struct HitRow {
    pub kind: String,
    pub note: String,
    pub source: String,
    pub frequency_hz: f64,
    pub time_s: f64,
    pub drift_hz_per_s: f64,
    pub bin_width_hz: f64,
}

/// Reads row `number`, counted from 1 below the headings. Returns `None` if the table has fewer rows.
pub fn read_row(path: &Path, number: usize) -> Result<Option<HitRow>, Error> {
    let bytes = files::read_bounded(path, MOST_FILE_BYTES).map_err(Error::reading(path))?;
    row_in(&text::decode(&bytes), number).map_err(Error::about(path))
}

/// The track in a search's `tracks.csv` on which a hit lies. It is found by its place, since the hits may have been sorted.
/// A search of release 0.2.0 has no such table.
pub fn track_through(path: &Path, time_s: f64, frequency_hz: f64) -> Option<Track> {
    let bytes = files::read_bounded(path, MOST_FILE_BYTES).ok()?;
    let points: Vec<(usize, f64, f64)> =
        csv::Reader::from_reader(&bytes[..]).deserialize().collect::<Result<_, _>>().ok()?;
    let of_each_hit =
        points.chunk_by(|(hit, before_s, _), (next_hit, after_s, _)| hit == next_hit && before_s < after_s);
    let mut tracks = of_each_hit
        .filter(|points| points.len() >= 2)
        .map(|points| Track(points.iter().map(|&(_, time_s, hz)| (time_s, hz)).collect()));
    tracks.find(|track| track.near(time_s, 0.0).is_some_and(|hz| (hz - frequency_hz).abs() < ROUNDING_HZ))
}

fn row_in(table: &str, number: usize) -> Result<Option<HitRow>, String> {
    let table = SavedTable::with_column(table, "frequency_hz")?;
    let Some(row) = table.rows().nth(number - 1) else { return Ok(None) };
    let cell = |column: &str| table.column(column).map(|index| row.get(index).unwrap_or_default());
    let value = |column: &str| {
        let text = cell(column)?;
        plain_number(text).parse().map_err(|_| format!("hit {number} has {:?} for its {column}", format!("{text:.40}")))
    };
    let frequency_text = cell("frequency_hz")?;
    if is_rounded(frequency_text) {
        return Err(format!(
            "a spreadsheet has rounded the frequency of hit {number} to {frequency_text}; hits.json has all its digits"
        ));
    }
    Ok(Some(HitRow {
        kind: cell("kind")?.to_lowercase(),
        note: cell("note")?.to_lowercase(),
        source: cell("source")?.into(),
        frequency_hz: value("frequency_hz")?,
        time_s: value("time_s")?,
        drift_hz_per_s: value("drift_hz_per_s")?,
        bin_width_hz: value("bin_width_hz")?,
    }))
}

/// A search writes no thousands separators, so a comma that could be one is taken for a decimal mark.
fn plain_number(cell: &str) -> String {
    with_plain_number(cell).unwrap_or_else(|_| cell.replace(',', "."))
}

#[cfg(test)]
mod tests {
    use super::row_in;

    const TABLE: &str = "kind,frequency_hz,drift_hz_per_s,time_s,bin_width_hz,note,source\n\
        tone,1420000100,0,1,1,,a\nspike,1420000500.25,-0.5,10.125,0.25,dc,a\n";

    #[test]
    fn a_row_is_the_same_after_a_spreadsheet_has_saved_it() {
        let with_semicolons = TABLE.replace(',', ";");
        let tables = [
            TABLE.into(),
            with_semicolons.replace('.', ","),
            format!("sep=;\r\n{}", with_semicolons.replace('\n', ";\r\n;;\r\n")),
            TABLE.replace(',', "\t").replace("1420000500.25", "1.42000050025E+09"),
        ];
        for table in tables {
            let row = row_in(&table, 2).unwrap().unwrap();
            let numbers = [row.frequency_hz, row.drift_hz_per_s, row.time_s, row.bin_width_hz];
            assert_eq!(
                (numbers, &*row.kind, &*row.note),
                ([1420000500.25, -0.5, 10.125, 0.25], "spike", "dc"),
                "{table}"
            );
            assert!(row_in(&table, 3).unwrap().is_none());
        }
        let rounded = row_in(&TABLE.replace("1420000500.25", "1.42E+09"), 2);
        assert!(rounded.is_err_and(|cause| cause.contains("has rounded the frequency")));
    }
}
