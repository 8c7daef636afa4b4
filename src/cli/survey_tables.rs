//! Reads the two tables that a user gives a survey: the list of cadences, and the labels.

use std::path::{Path, PathBuf};

use super::spreadsheet::SavedTable;
use crate::error::{Error, OptionError};
use crate::report::tables::looks_like_formula;
use crate::survey::{ListedScan, SignalLabel};
use crate::system::files;
use crate::text;

/// The largest table that is read. It has room for a few million rows.
const MOST_FILE_BYTES: u64 = 1 << 30;

/// Calls `read_row` with the cells of some columns in each row. All but the last column must be there.
fn read_rows<Row>(
    path: &Path,
    columns: [&str; 3],
    read_row: impl Fn([&str; 3]) -> Result<Option<Row>, OptionError>,
) -> Result<Vec<Row>, Error> {
    let bytes = files::read_bounded(path, MOST_FILE_BYTES).map_err(Error::reading(path))?;
    let text = text::decode(&bytes);
    let read = || {
        let table = SavedTable::with_column(&text, columns[0])?;
        let indices = [Some(table.column(columns[0])?), Some(table.column(columns[1])?), table.column(columns[2]).ok()];
        let mut rows = Vec::new();
        for (number, row) in (1..).zip(table.rows()) {
            // An apostrophe in front keeps a spreadsheet from running text as a formula.
            let cell = |index: Option<usize>| {
                let text = index.and_then(|index| row.get(index)).unwrap_or_default();
                text.strip_prefix('\'').filter(|rest| looks_like_formula(rest)).unwrap_or(text)
            };
            if indices.map(cell).iter().any(|text| text.contains(char::REPLACEMENT_CHARACTER)) {
                return Err(format!("row {number}: its text is not Unicode; save the table as \"CSV UTF-8\""));
            }
            rows.extend(read_row(indices.map(cell)).map_err(|error| format!("row {number}: {}", error.cause))?);
        }
        Ok::<_, String>(rows)
    };
    read().map_err(Error::about(path))
}

/// A file is sought from the working folder, and then from the list's.
pub fn read_list(path: &Path) -> Result<Vec<ListedScan>, Error> {
    read_rows(path, ["file", "role", "cadence"], |[file, role, cadence]| {
        let beside_list = path.with_file_name("").join(file);
        let path = if !Path::new(file).exists() && beside_list.exists() { beside_list } else { PathBuf::from(file) };
        let role = (!role.eq_ignore_ascii_case("auto")).then(|| role.parse()).transpose()?;
        Ok((!file.is_empty()).then(|| ListedScan { path, cadence: cadence.into(), role }))
    })
}

/// A row with neither a label nor a note is passed over, so that `candidates.csv` itself can be filled in.
pub fn read_labels(path: &Path) -> Result<Vec<SignalLabel>, Error> {
    read_rows(path, ["id", "label", "note"], |[id, label, note]| {
        let is_filled = !(label.is_empty() && note.is_empty());
        let label = (!label.is_empty()).then(|| label.parse()).transpose()?;
        Ok(is_filled.then(|| SignalLabel { id: id.to_lowercase(), label, note: note.into() }))
    })
}
