//! Keeps what users think of signals. A signal's id is its observation's, its search's and its hit's number.

use std::collections::HashMap;

use rusqlite::{Connection, OptionalExtension};

use super::CatalogueResult;
use crate::survey::options::{Label, SignalLabel};

/// A hit of a new search takes the label of an old one that lies within this many times their resolution.
const SAME_HIT_RESOLUTIONS: f64 = 3.0;

/// The id of each of a signal's other hits, and that of the signal.
const SIGNALS_OF_OTHER_HITS: &str = "SELECT
        (SELECT id || '-' || search || '-' || other_hit FROM observations WHERE observation = other_observation) AS other,
        (SELECT id || '-' || search || '-' || hit FROM observations WHERE observation = other_hits.observation) AS signal
    FROM other_hits";

/// A label, and where its hit lies.
pub struct LabelledHit {
    label: Option<String>,
    note: Option<String>,
    /// The ids of its observation and of its search, joined.
    search: String,
    kind: String,
    frequency_hz: f64,
    time_s: f64,
}

/// Stores labels. That of a candidate goes to all of its signals, and that of a signal's other hit to the signal.
/// Returns those whose ids name no signal.
pub fn add_labels<'a>(database: &Connection, labels: Vec<&'a SignalLabel>) -> CatalogueResult<Vec<&'a SignalLabel>> {
    if labels.is_empty() {
        return Ok(Vec::new());
    }
    // For each id, the signals that its label goes to. Without any, it stays with its own hit.
    let mut signals_of: HashMap<&str, Vec<String>> = labels.iter().map(|label| (&*label.id, Vec::new())).collect();
    let query = format!(
        "SELECT candidate, id || '-' || search || '-' || hit FROM outcomes JOIN observations USING (observation)
        WHERE candidate IS NOT NULL UNION ALL {SIGNALS_OF_OTHER_HITS}"
    );
    for row in database.prepare(&query)?.query_map([], |row| <(String, String)>::try_from(row))? {
        let (id, signal) = row?;
        signals_of.get_mut(&*id).into_iter().for_each(|signals| signals.push(signal.clone()));
    }
    let mut find = database.prepare(
        "SELECT 1 FROM observations JOIN hits USING (observation) WHERE id = ?1 AND search = ?2 AND hit = ?3",
    )?;
    let mut insert = database.prepare(
        "INSERT INTO labels VALUES (?1, nullif(?2, 'none'), nullif(nullif(?3, ''), 'none')) ON CONFLICT DO UPDATE
        SET label = iif(?2 IS NULL, label, excluded.label), note = iif(?3 = '', note, excluded.note)",
    )?;
    let mut unknown = Vec::new();
    for given @ SignalLabel { id, label, note } in labels {
        let parts = Vec::from_iter(id.split('-'));
        if parts.len() != 3 || !find.exists((parts[0], parts[1], parts[2]))? {
            unknown.push(given);
            continue;
        }
        let signals = &signals_of[&**id];
        for signal in signals.iter().chain(signals.is_empty().then_some(id)) {
            insert.execute((signal, label.map(Label::name), note))?;
        }
    }
    database.execute("DELETE FROM labels WHERE label IS NULL AND note IS NULL", [])?;
    Ok(unknown)
}

/// The labels of an observation's hits.
pub fn labelled_hits(database: &Connection, observation_id: &str) -> CatalogueResult<Vec<LabelledHit>> {
    // A full stop is the character after a hyphen, so the range holds the ids that start with the search's.
    let query = "SELECT label, labels.note, observations.id || search, kind, frequency_hz, time_s FROM observations
        JOIN labels ON labels.id > observations.id || '-' || search || '-' AND labels.id < observations.id || '-' || search || '.'
        JOIN hits ON hits.observation = observations.observation
            AND hit = CAST(substr(labels.id, length(observations.id || search) + 3) AS INTEGER)
        WHERE observations.id = ?";
    let labelled_hit = |row: &rusqlite::Row| {
        let (label, note, search, kind, frequency_hz, time_s) = row.try_into()?;
        Ok(LabelledHit { label, note, search, kind, frequency_hz, time_s })
    };
    Ok(database.prepare_cached(query)?.query_map([observation_id], labelled_hit)?.collect::<Result<_, _>>()?)
}

/// Gives the labels of an earlier search to the nearest hits of the same kind, if those lie where theirs did.
pub fn carry_labels(database: &Connection, observation: i64, labelled: Vec<LabelledHit>) -> CatalogueResult<()> {
    let query = "SELECT id || '-' || search || '-' || hit FROM hits JOIN observations USING (observation)
        WHERE observation = ?1 AND abs(frequency_hz + drift_hz_per_s * (?2 - time_s) - ?3) <= ?4 * resolution_hz
            AND kind = ?5 AND id || search != ?6
        ORDER BY abs(frequency_hz + drift_hz_per_s * (?2 - time_s) - ?3), hit LIMIT 1";
    for LabelledHit { label, note, search, kind, frequency_hz, time_s } in labelled {
        let place = (observation, time_s, frequency_hz, SAME_HIT_RESOLUTIONS, kind, search);
        if let Some(id) = database.query_row(query, place, |row| row.get::<_, String>(0)).optional()? {
            database.execute("INSERT OR REPLACE INTO labels VALUES (?, ?, ?)", (id, label, note))?;
        }
    }
    Ok(())
}

/// A signal goes by the id of its strongest hit. Any label that one of its other hits has passes to that, as when a further
/// scan of a cadence has turned out stronger.
pub fn gather_labels(database: &Connection, cadence: i64) -> CatalogueResult<()> {
    let update = format!(
        "UPDATE OR IGNORE labels SET id = signal FROM ({SIGNALS_OF_OTHER_HITS} WHERE cadence = ?) WHERE id = other"
    );
    database.execute(&update, [cadence])?;
    Ok(())
}
