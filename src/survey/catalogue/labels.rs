//! Keeps what users think of signals. A signal's id is its observation's, its search's and its hit's number.

use std::collections::HashMap;

use rusqlite::{Connection, OptionalExtension};

use super::CatalogueResult;
use crate::survey::options::{Label, SignalLabel};

/// A hit of a new search takes the label of an old one that lies within this many times their resolution.
const SAME_HIT_RESOLUTIONS: f64 = 3.0;

/// A label, and where its hit lies.
pub struct LabelledHit {
    label: Option<String>,
    note: Option<String>,
    frequency_hz: f64,
    time_s: f64,
}

/// Stores labels. That of a candidate goes to all of its signals. Returns the ids that name no signal.
pub fn add_labels<'a>(database: &Connection, labels: &'a [SignalLabel]) -> CatalogueResult<Vec<&'a str>> {
    let mut members: HashMap<&str, Vec<String>> = labels.iter().map(|label| (&*label.id, Vec::new())).collect();
    if !labels.is_empty() {
        let query =
            "SELECT candidate, id || '-' || search || '-' || hit FROM outcomes JOIN observations USING (observation)
            WHERE candidate IS NOT NULL";
        for row in database.prepare(query)?.query_map([], |row| <(String, String)>::try_from(row))? {
            let (candidate, signal) = row?;
            members.get_mut(&*candidate).into_iter().for_each(|signals| signals.push(signal.clone()));
        }
    }
    let mut find = database.prepare(
        "SELECT 1 FROM observations JOIN hits USING (observation) WHERE id = ?1 AND search = ?2 AND hit = ?3",
    )?;
    let mut insert = database.prepare("INSERT OR REPLACE INTO labels VALUES (?, ?, nullif(?, ''))")?;
    let mut unknown = Vec::new();
    for SignalLabel { id, label, note } in labels {
        let parts = Vec::from_iter(id.split('-'));
        if parts.len() != 3 || !find.exists((parts[0], parts[1], parts[2]))? {
            unknown.push(&**id);
            continue;
        }
        for signal in members[&**id].iter().chain([id]) {
            insert.execute((signal, label.map(Label::name), note))?;
        }
    }
    database.execute("DELETE FROM labels WHERE label IS NULL AND note IS NULL", [])?;
    Ok(unknown)
}

/// The labels of an observation's hits.
pub fn labelled_hits(database: &Connection, observation_id: &str) -> CatalogueResult<Vec<LabelledHit>> {
    // A full stop is the character after a hyphen, so the range holds the ids that start with the search's.
    let query = "SELECT label, labels.note, frequency_hz, time_s FROM observations
        JOIN labels ON labels.id > observations.id || '-' || search || '-' AND labels.id < observations.id || '-' || search || '.'
        JOIN hits ON hits.observation = observations.observation
            AND hit = CAST(substr(labels.id, length(observations.id || search) + 3) AS INTEGER)
        WHERE observations.id = ?";
    let labelled_hit = |row: &rusqlite::Row| {
        let (label, note, frequency_hz, time_s) = row.try_into()?;
        Ok(LabelledHit { label, note, frequency_hz, time_s })
    };
    Ok(database.prepare_cached(query)?.query_map([observation_id], labelled_hit)?.collect::<Result<_, _>>()?)
}

/// Gives the labels of an earlier search to the hits that lie where theirs did.
pub fn carry_labels(database: &Connection, observation: i64, labelled: Vec<LabelledHit>) -> CatalogueResult<()> {
    let query = "SELECT id || '-' || search || '-' || hit FROM hits JOIN observations USING (observation)
        WHERE observation = ?1 AND abs(frequency_hz + drift_hz_per_s * (?2 - time_s) - ?3) <= ?4 * resolution_hz
        ORDER BY hit LIMIT 1";
    for LabelledHit { label, note, frequency_hz, time_s } in labelled {
        let place = (observation, time_s, frequency_hz, SAME_HIT_RESOLUTIONS);
        if let Some(id) = database.query_row(query, place, |row| row.get::<_, String>(0)).optional()? {
            database.execute("INSERT OR REPLACE INTO labels VALUES (?, ?, ?)", (id, label, note))?;
        }
    }
    Ok(())
}
