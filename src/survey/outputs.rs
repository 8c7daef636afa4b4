//! Writes a survey's tables and its front page, all of which are read from the catalogue.

use std::io::{self, Write};

use rusqlite::Connection;
use rusqlite::types::ValueRef;
use serde_json::Value;

use super::catalogue::{Catalogue, CatalogueResult, rows_of};
use super::inventory::Skipped;
use crate::error::Error;
use crate::pipeline::{REPORT, WARNING};
use crate::report::survey::{Occupancy, SurveyCandidate, SurveyPage, SurveyTable};
use crate::report::tables::{Field, write_rows};
use crate::system::output_folder::{Contents, OutputFolder, OutputNames};

/// The most rows of a table that the page shows, and the most candidates that are returned.
const MOST_ROWS: usize = 10_000;

const CANDIDATES: &str = "SELECT * FROM candidates ORDER BY rank";

/// One row for each observation of a target, with its limits at its least and its greatest drift rate.
const LIMITS: &str =
    "SELECT observations.id, target, ra_deg, dec_deg, round(mjd, 9) AS mjd, round(duration_s, 3) AS duration_s,
        round(low_hz, 3) AS low_hz, round(high_hz, 3) AS high_hz, role,
        (SELECT cn0_db_hz FROM limits WHERE observation = scans.observation ORDER BY drift_hz_per_s) AS cn0_db_hz,
        max_drift_hz_per_s,
        (SELECT cn0_db_hz FROM limits WHERE observation = scans.observation ORDER BY drift_hz_per_s DESC)
            AS cn0_at_max_drift_db_hz,
        blind_share, cadences.folder
    FROM scans JOIN observations USING (observation) JOIN cadences USING (cadence)
    WHERE role != 'off' ORDER BY observations.mjd, observations.id";

/// The signals that passed their cadences, and that the survey has rejected.
const REJECTED: &str = "SELECT id, target, ra_deg, dec_deg, round(mjd, 9) AS mjd, kind, frequency_hz, drift_hz_per_s,
        barycentric_hz, sigma, cn0_db_hz, label, note, signals.reason
    FROM outcomes CROSS JOIN signals USING (cadence, observation, hit) WHERE outcomes.reason IS NOT NULL";

/// Each table's name and query.
const TABLES: [(&str, &str); 5] = [
    ("candidates.csv", CANDIDATES),
    ("rejected.csv", REJECTED),
    ("limits.csv", LIMITS),
    ("occupancy.csv", "SELECT * FROM occupancy ORDER BY low_hz"),
    ("mask.csv", "SELECT low_hz, high_hz FROM shared_bands ORDER BY low_hz"),
];

pub const OUTPUTS: OutputNames = OutputNames {
    record: ".multibeam-survey",
    files: &[TABLES[0].0, TABLES[1].0, TABLES[2].0, TABLES[3].0, TABLES[4].0, REPORT],
    link: None,
};

/// Writes all outputs. They replace those of an earlier run, since the catalogue can give those again.
pub fn write(folder: &mut OutputFolder, catalogue: &Catalogue, skipped: &[Skipped]) -> Result<(), Error> {
    let drafts = catalogue.read(|database| {
        let mut drafts = Vec::new();
        for (name, query) in TABLES {
            drafts.push(folder.draft(name, |out| write_query(out, database, query))?);
        }
        let page = page(database, skipped)?;
        drafts.push(folder.draft(REPORT, |out| page.write(out))?);
        Ok(drafts)
    })?;
    folder.commit(drafts, None, Some(Contents { identity: "survey".into(), amounts: Vec::new() }))
}

fn fields_of(row: &rusqlite::Row) -> rusqlite::Result<Vec<Field>> {
    let field = |column: usize| {
        Ok(match row.get_ref(column)? {
            ValueRef::Integer(count) => usize::try_from(count).map_or(Field::Number(count as f64), Field::Count),
            ValueRef::Real(number) => Field::Number(number),
            ValueRef::Text(text) => Field::Text(String::from_utf8_lossy(text).into()),
            ValueRef::Null | ValueRef::Blob(_) => Field::Empty,
        })
    };
    (0..row.as_ref().column_count()).map(field).collect()
}

fn write_query(out: &mut dyn Write, database: &Connection, query: &str) -> io::Result<()> {
    let mut statement = database.prepare(query).map_err(io::Error::other)?;
    let columns = Vec::from_iter(statement.column_names().map(String::from));
    let mut failure = None;
    let rows = statement.query_map([], fields_of).map_err(io::Error::other)?;
    write_rows(out, &columns, rows.map_while(|row| row.map_err(|error| failure = Some(error)).ok()))?;
    failure.map_or(Ok(()), |error| Err(io::Error::other(error)))
}

fn first_rows(database: &Connection, query: &str) -> CatalogueResult<SurveyTable> {
    let mut statement = database.prepare(&format!("{query} LIMIT {MOST_ROWS}"))?;
    Ok(SurveyTable {
        columns: statement.column_names().map(String::from).collect(),
        rows: statement.query_map([], fields_of)?.collect::<Result<_, _>>()?,
        len: count_of(database, &format!("({query})"))?,
    })
}

pub fn count_of(database: &Connection, rows: &str) -> CatalogueResult<usize> {
    Ok(database.query_row(&format!("SELECT count(*) FROM {rows}"), [], |row| row.get::<_, i64>(0))? as usize)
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

fn page(database: &Connection, skipped: &[Skipped]) -> CatalogueResult<SurveyPage> {
    let mut facts = Vec::new();
    for (name, rows) in
        [("Observations", "observations"), ("Cadences, with beams and single scans", "cadences"), ("Hits", "hits")]
    {
        facts.push((name.into(), count_of(database, rows)?.to_string()));
    }
    let (within_hz, targets, masks): (f64, u32, Option<String>) =
        database.query_row("SELECT * FROM rules", [], |row| row.try_into())?;
    let rejected = count_of(database, "outcomes WHERE reason IS NOT NULL")?;
    facts.push(("Rejected after their cadences".into(), rejected.to_string()));
    let shared_hz: f64 =
        database.query_row("SELECT total(high_hz - low_hz) FROM shared_bands", [], |row| row.get(0))?;
    let shared = format!("{shared_hz:.0} Hz in all, where {targets} targets or more have hits within {within_hz} Hz");
    facts.push(("Shared frequencies".into(), shared));
    facts.extend(masks.map(|masks| ("Masks".into(), masks)));
    facts.extend(skipped.iter().map(|skipped| (WARNING.into(), format!("skipped {skipped}"))));

    let band: (Option<f64>, Option<f64>) =
        database.query_row("SELECT min(low_hz), max(high_hz) FROM observations", [], |row| row.try_into())?;
    let mut occupancy = band.0.zip(band.1).map(|(low_hz, high_hz)| Occupancy::new(low_hz..high_hz));
    for (low_hz, high_hz, share) in rows_of(database, "SELECT low_hz, high_hz, occupancy FROM occupancy")? {
        occupancy.iter_mut().for_each(|occupancy| occupancy.add(low_hz..high_hz, share));
    }
    Ok(SurveyPage {
        facts,
        candidates: first_rows(database, CANDIDATES)?,
        occupancy,
        limits: first_rows(database, LIMITS)?,
    })
}
