//! Adds observations with their hits, and cadences with their verdicts.

use std::collections::HashSet;
use std::path::Path;

use rusqlite::{Connection, params};

use super::labels::{carry_labels, gather_labels, labelled_hits};
use super::{CatalogueResult, RULES_VERSION, rows_of};
use crate::model::{Hit, Note, Origin};
use crate::pipeline::{StoredSearch, search_id};
use crate::report::Verdict;
use crate::survey::cadence::resolution_hz;
use crate::survey::inventory::{Entry, PlannedCadence};

/// Drops the decimals that mean nothing.
fn rounded(value: Option<f64>, decimals: i32) -> Option<f64> {
    value.map(|value| (value * 10f64.powi(decimals)).round() / 10f64.powi(decimals))
}

/// Removes an observation, with its hits and every cadence that it is in.
pub fn remove_observation(database: &Connection, id: &str) -> CatalogueResult<()> {
    let of_cadences = "DELETE FROM cadences
        WHERE cadence IN (SELECT cadence FROM scans JOIN observations USING (observation) WHERE id = ?)";
    database.execute(of_cadences, [id])?;
    database.execute("DELETE FROM observations WHERE id = ?", [id])?;
    Ok(())
}

/// Stores an observation, in place of any earlier search of it, even under another name.
pub fn add_observation(
    database: &Connection,
    entry: &Entry,
    request: &str,
    search: &StoredSearch,
) -> CatalogueResult<()> {
    let StoredSearch { hits, limits, max_drift, band_hz, blind_share, .. } = search;
    let mut labelled = Vec::new();
    let mut earlier = database.prepare_cached("SELECT id FROM observations WHERE id = ? OR content = ?")?;
    for id in Vec::from_iter(earlier.query_map((&entry.id, &entry.content), |row| row.get::<_, String>(0))?) {
        let id = id?;
        labelled.extend(labelled_hits(database, &id)?);
        remove_observation(database, &id)?;
    }

    let text_of = |path: &Path| path.to_string_lossy().into_owned();
    let observation = &entry.observation;
    database.execute(
        "INSERT INTO observations VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        params![
            entry.id,
            search_id(hits),
            request,
            entry.content,
            text_of(&std::path::absolute(&entry.path).unwrap_or_default()),
            entry.search_folder().as_deref().map(text_of),
            observation.target,
            rounded(observation.pointing.map(|pointing| pointing.ra_degrees()), 6),
            rounded(observation.pointing.map(|pointing| pointing.dec_degrees), 6),
            observation.telescope,
            observation.beam,
            entry.mjd,
            entry.duration_s,
            band_hz.start,
            band_hz.end,
            max_drift,
            rounded(Some(*blind_share), 6),
        ],
    )?;
    let number = database.last_insert_rowid();
    add_hits(database, number, hits)?;
    let mut insert = database.prepare_cached("INSERT OR REPLACE INTO limits VALUES (?, ?, ?)")?;
    for limit in limits {
        insert.execute((number, rounded(Some(limit.drift_hz_per_s), 6), rounded(Some(limit.cn0_db_hz), 2)))?;
    }
    carry_labels(database, number, labelled)
}

fn add_hits(database: &Connection, observation: i64, hits: &[Hit]) -> CatalogueResult<()> {
    let mut insert =
        database.prepare_cached("INSERT INTO hits VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
    for (number, hit) in (1i64..).zip(hits) {
        let of_unit = hit.observation.as_ref().filter(|_| matches!(hit.origin, Origin::Unit { .. }));
        let pointing = of_unit.and_then(|observation| observation.pointing);
        insert.execute(params![
            observation,
            number,
            hit.kind.name(),
            hit.note.map(Note::name),
            rounded(Some(hit.frequency_hz), 4),
            rounded(Some(hit.drift_hz_per_s), 6),
            rounded(Some(hit.time_s), 6),
            rounded(Some(hit.duration_s.unwrap_or(hit.footprint.span_s)), 6),
            rounded(Some(resolution_hz(hit)), 4),
            rounded(hit.sigma, 2),
            rounded(hit.cn0_db_hz, 2),
            rounded(hit.barycentric_hz(), 4),
            rounded(hit.barycentric_drift_hz_per_s(), 6),
            rounded(pointing.map(|pointing| pointing.ra_degrees()), 6),
            rounded(pointing.map(|pointing| pointing.dec_degrees), 6),
        ])?;
    }
    Ok(())
}

/// Stores a cadence whose observations are stored, and returns its number. It takes the place of any other that shares
/// one of them, unless that is among the ids of `planned`.
pub fn add_cadence(
    database: &Connection,
    cadence: &PlannedCadence,
    folder: Option<&Path>,
    verdicts: &[Verdict],
    planned: &HashSet<&str>,
) -> CatalogueResult<i64> {
    let mut observations: Vec<i64> = Vec::new();
    for entry in cadence.entries() {
        let number =
            database.query_row("SELECT observation FROM observations WHERE id = ?", [&entry.id], |row| row.get(0))?;
        observations.push(number);
        let query = format!("SELECT id FROM cadences JOIN scans USING (cadence) WHERE observation = {number}");
        for (id,) in rows_of::<(String,)>(database, &query)? {
            if id == cadence.id || !planned.contains(&*id) {
                database.execute("DELETE FROM cadences WHERE id = ?", [id])?;
            }
        }
    }
    let folder = folder.map(|folder| folder.to_string_lossy());
    database.execute("INSERT INTO cadences VALUES (NULL, ?, ?, ?)", (&cadence.id, RULES_VERSION, folder))?;
    let number = database.last_insert_rowid();
    for (scan, (observation, (_, role))) in (1i64..).zip(observations.iter().zip(&cadence.scans)) {
        database.execute("INSERT INTO scans VALUES (?, ?, ?, ?)", (number, scan, observation, role.name()))?;
    }
    let mut insert = database.prepare_cached("INSERT INTO verdicts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
    for verdict @ Verdict { hit, .. } in verdicts {
        insert.execute(params![
            number,
            observations[verdict.scan - 1],
            verdict.hit_number as i64,
            verdict.outcome().name(),
            verdict.rejection.as_ref().map(ToString::to_string),
            rounded(Some(hit.frequency_hz), 4),
            rounded(Some(hit.drift_hz_per_s), 6),
            rounded(hit.barycentric_hz(), 4),
            rounded(hit.barycentric_drift_hz_per_s(), 6),
            rounded(hit.sigma, 2),
        ])?;
        for &(scan, hit_number) in &verdict.other_hits {
            let key = (
                observations[scan - 1],
                hit_number as i64,
                number,
                observations[verdict.scan - 1],
                verdict.hit_number as i64,
            );
            database.prepare_cached("INSERT INTO other_hits VALUES (?, ?, ?, ?, ?)")?.execute(key)?;
        }
    }
    gather_labels(database, number)?;
    Ok(number)
}
