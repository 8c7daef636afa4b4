//! The queries that a survey's tables are made with, for its CSV files and for its page.

use rusqlite::Connection;
use rusqlite::types::ValueRef;

use super::catalogue::CatalogueResult;
use crate::report::survey::SurveyTable;
use crate::report::tables::Field;

/// The most rows of a table that the page shows, and the most candidates that are returned.
pub const MOST_ROWS: usize = 10_000;

pub const CANDIDATES: &str = "SELECT * FROM candidates ORDER BY rank";

/// One row for each name that the telescope was pointed at, apart from the OFF scans.
pub const TARGETS: &str = "SELECT observations.target, round(min(ra_deg), 6) AS ra_deg,
        round(min(dec_deg), 6) AS dec_deg, count(*) AS observations, round(sum(duration_s), 3) AS duration_s,
        round(min(mjd), 9) AS first_mjd, round(max(mjd), 9) AS last_mjd, coalesce(candidates, 0) AS candidates, best_rank
    FROM observations
    LEFT JOIN (SELECT target, count(*) AS candidates, min(rank) AS best_rank FROM candidates GROUP BY target) AS ranked
        ON ranked.target IS observations.target
    WHERE observation IN (SELECT observation FROM scans WHERE role != 'off')
    GROUP BY observations.target ORDER BY best_rank IS NULL, best_rank, observations.target";

/// One row for each observation of a target, with its limits at its least and its greatest drift rate.
pub const LIMITS: &str =
    "SELECT observations.id, target, ra_deg, dec_deg, round(mjd, 9) AS mjd, round(duration_s, 3) AS duration_s,
        round(low_hz, 3) AS low_hz, round(high_hz, 3) AS high_hz, role,
        (SELECT cn0_db_hz FROM limits WHERE observation = scans.observation ORDER BY drift_hz_per_s) AS cn0_db_hz,
        max_drift_hz_per_s,
        (SELECT cn0_db_hz FROM limits WHERE observation = scans.observation ORDER BY drift_hz_per_s DESC)
            AS cn0_at_max_drift_db_hz,
        blind_share, cadences.folder
    FROM scans JOIN observations USING (observation) JOIN cadences USING (cadence)
    WHERE role != 'off' ORDER BY observations.mjd, observations.id";

/// The signals that passed their cadences, and that the survey has rejected for a reason that meets some condition.
macro_rules! rejected_where {
    ($condition:literal) => {
        concat!(
            "SELECT signals.id, target, ra_deg, dec_deg, round(mjd, 9) AS mjd, kind, frequency_hz, drift_hz_per_s,
                barycentric_hz, sigma, cn0_db_hz, label, note, signals.reason, folder
            FROM outcomes CROSS JOIN signals USING (cadence, observation, hit) CROSS JOIN cadences USING (cadence)
            WHERE outcomes.reason ",
            $condition
        )
    };
}

pub const REJECTED: &str = rejected_where!("IS NOT NULL");
pub const LABELLED_AWAY: &str = rejected_where!("IS NOT NULL AND label IS 'interference'");
pub const REJECTED_BY_RULES: &str = rejected_where!("IS NOT NULL AND label IS NOT 'interference'");

pub fn fields_of(row: &rusqlite::Row) -> rusqlite::Result<Vec<Field>> {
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

pub fn first_rows(database: &Connection, query: &str) -> CatalogueResult<SurveyTable> {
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
