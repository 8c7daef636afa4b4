//! Writes a survey's tables and its front page, all of which are read from the catalogue.

use std::io::{self, Write};

use rusqlite::Connection;
use serde_json::Value;

use super::catalogue::{Catalogue, CatalogueResult};
use super::front_page;
use super::inventory::Skipped;
use super::queries::{CANDIDATES, LIMITS, REJECTED, TARGETS, fields_of, first_rows};
use crate::error::Error;
use crate::report::links::REPORT;
use crate::report::survey::{SurveyCandidate, SurveyTable};
use crate::report::tables::{Field, write_rows};
use crate::system::output_folder::{Contents, OutputFolder, OutputNames};

/// Each table's name and query.
const TABLES: [(&str, &str); 6] = [
    ("candidates.csv", CANDIDATES),
    ("rejected.csv", REJECTED),
    ("targets.csv", TARGETS),
    ("limits.csv", LIMITS),
    ("occupancy.csv", "SELECT * FROM occupancy ORDER BY low_hz"),
    ("mask.csv", "SELECT low_hz, high_hz FROM shared_bands ORDER BY low_hz"),
];

pub const OUTPUTS: OutputNames = OutputNames {
    record: ".multibeam-survey",
    files: &[TABLES[0].0, TABLES[1].0, TABLES[2].0, TABLES[3].0, TABLES[4].0, TABLES[5].0, REPORT],
    link: None,
};

/// Writes all outputs. They replace those of an earlier run, since the catalogue can give those again.
pub fn write(folder: &mut OutputFolder, catalogue: &Catalogue, skipped: &[Skipped]) -> Result<(), Error> {
    let drafts = catalogue.read(|database| {
        let mut drafts = Vec::new();
        for (name, query) in TABLES {
            drafts.push(folder.draft(name, |out| write_query(out, database, query))?);
        }
        let page = front_page::gather(database, folder.path(), skipped)?;
        drafts.push(folder.draft(REPORT, |out| page.write(out))?);
        Ok(drafts)
    })?;
    folder.commit(drafts, None, Some(Contents { identity: "survey".into(), amounts: Vec::new() }))
}

fn write_query(out: &mut dyn Write, database: &Connection, query: &str) -> io::Result<()> {
    let mut statement = database.prepare(query).map_err(io::Error::other)?;
    let columns = Vec::from_iter(statement.column_names().map(String::from));
    let mut failure = None;
    let rows = statement.query_map([], fields_of).map_err(io::Error::other)?;
    write_rows(out, &columns, rows.map_while(|row| row.map_err(|error| failure = Some(error)).ok()))?;
    failure.map_or(Ok(()), |error| Err(io::Error::other(error)))
}

pub fn best_candidates(database: &Connection) -> CatalogueResult<Vec<SurveyCandidate>> {
    let SurveyTable { columns, rows, .. } = first_rows(database, CANDIDATES)?;
    let candidate_of = |fields: Vec<Field>| {
        let cells = columns.iter().cloned().zip(fields.into_iter().map(|field| serde_json::json!(field)));
        serde_json::from_value(Value::from_iter(cells))
            .map_err(|cause| rusqlite::Error::ToSqlConversionFailure(cause.into()))
    };
    Ok(rows.into_iter().map(candidate_of).collect::<Result<_, _>>()?)
}
