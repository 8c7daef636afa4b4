//! Gathers what a survey's front page shows: its rows from the catalogue, and its pictures from the pages below it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use rusqlite::Connection;

use super::catalogue::{CatalogueResult, rows_of};
use super::inventory::Skipped;
use super::queries::{CANDIDATES, LABELLED_AWAY, LIMITS, MOST_ROWS, REJECTED_BY_RULES, TARGETS, count_of, first_rows};
use crate::error::Error;
use crate::pipeline::WARNING;
use crate::report::gallery::Gallery;
use crate::report::links::{REPORT, address_of_report};
use crate::report::list::ListedSighting;
use crate::report::survey::{Occupancy, SurveyPage};
use crate::report::written::copy_pictures;

/// The most observations of one candidate that the page shows. They are the most significant.
const MOST_SIGHTINGS: usize = 8;

/// The ids of some signals, by the folder of the page that draws them.
pub type SignalsByFolder = BTreeMap<String, HashSet<String>>;

/// A signal on the front page.
struct ShownSignal {
    /// The id of the row that it belongs to.
    row_id: String,
    id: String,
    mjd: Option<f64>,
    sigma: Option<f64>,
    /// A result's signal has no page.
    folder: Option<String>,
}

/// The signals of the candidates that the page lists, and those that were labelled as interference.
fn shown_signals(database: &Connection) -> CatalogueResult<Vec<ShownSignal>> {
    let query = format!(
        "SELECT row_id, id, mjd, sigma, folder FROM (
            SELECT outcomes.candidate AS row_id, signals.id, mjd, sigma, folder,
                row_number() OVER (PARTITION BY outcomes.candidate ORDER BY sigma DESC, signals.id) AS place
            FROM outcomes CROSS JOIN signals USING (cadence, observation, hit) CROSS JOIN cadences USING (cadence)
            WHERE outcomes.candidate IN (SELECT id FROM candidates WHERE rank <= {MOST_ROWS})
        ) WHERE place <= {MOST_SIGHTINGS}
        UNION ALL SELECT id, id, mjd, sigma, folder FROM ({LABELLED_AWAY} LIMIT {MOST_ROWS})
        ORDER BY mjd"
    );
    let signal_of = |(row_id, id, mjd, sigma, folder)| ShownSignal { row_id, id, mjd, sigma, folder };
    Ok(rows_of(database, &query)?.into_iter().map(signal_of).collect())
}

fn by_folder(signals: impl Iterator<Item = (String, Option<String>)>) -> SignalsByFolder {
    let mut folders = SignalsByFolder::new();
    for (id, folder) in signals {
        folder.into_iter().for_each(|folder| _ = folders.entry(folder).or_default().insert(id.clone()));
    }
    folders
}

/// The signals that the page shows pictures of, as far as there are any.
pub fn pictured_signals(database: &Connection) -> CatalogueResult<SignalsByFolder> {
    Ok(by_folder(shown_signals(database)?.into_iter().map(|signal| (signal.id, signal.folder))))
}

pub fn signals_with_ids(database: &Connection, ids: &[String]) -> CatalogueResult<SignalsByFolder> {
    let mut query = database.prepare(
        "SELECT signals.id, folder FROM signals JOIN cadences USING (cadence)
        WHERE signals.id IN (SELECT value FROM json_each(?))",
    )?;
    let rows = query.query_map([serde_json::json!(ids).to_string()], |row| row.try_into())?;
    Ok(by_folder(rows.collect::<Result<Vec<_>, _>>()?.into_iter()))
}

pub fn gather(database: &Connection, folder: &Path, skipped: &[Skipped]) -> CatalogueResult<SurveyPage> {
    let addresses: HashMap<String, String> = rows_of(database, "SELECT folder FROM cadences WHERE folder IS NOT NULL")?
        .into_iter()
        .map(|(below,): (String,)| (below.clone(), address_of_report(folder, &folder.join(below))))
        .collect();
    let signals = shown_signals(database)?;
    let mut gallery = Gallery::new(folder);
    for (below, ids) in by_folder(signals.iter().map(|signal| (signal.id.clone(), signal.folder.clone()))) {
        copy_pictures(&folder.join(below).join(REPORT), &ids, &mut gallery).map_err(Error::writing(folder))?;
    }
    let mut sightings: HashMap<String, Vec<ListedSighting>> = HashMap::new();
    for ShownSignal { row_id, id, mjd, sigma, folder } in signals {
        let when = mjd.map_or("Time unknown".into(), |mjd| format!("MJD {mjd:.5}"));
        let caption = when + &sigma.map(|sigma| format!(", {sigma:.1} sigma")).unwrap_or_default();
        let link = folder.map(|below| format!("{}#{id}", addresses[&below]));
        sightings.entry(row_id).or_default().push(ListedSighting { id, caption, link });
    }
    Ok(SurveyPage {
        facts: facts(database, skipped)?,
        candidates: first_rows(database, CANDIDATES)?,
        labelled_away: first_rows(database, LABELLED_AWAY)?,
        rejected: first_rows(database, REJECTED_BY_RULES)?,
        targets: first_rows(database, TARGETS)?,
        occupancy: occupancy(database)?,
        limits: first_rows(database, LIMITS)?,
        addresses,
        sightings,
        gallery,
    })
}

fn facts(database: &Connection, skipped: &[Skipped]) -> CatalogueResult<Vec<(String, String)>> {
    let mut facts = Vec::new();
    for (name, rows) in [
        ("Observations, with the OFF scans", "observations"),
        ("Cadences, with beams and single scans", "cadences"),
        ("Hits", "hits"),
    ] {
        facts.push((name.into(), count_of(database, rows)?.to_string()));
    }
    let (within_hz, targets, masks): (f64, u32, Option<String>) =
        database.query_row("SELECT * FROM rules", [], |row| row.try_into())?;
    let rejected = count_of(database, "outcomes WHERE reason IS NOT NULL")?;
    facts.push(("Rejected after their cadences, by rules or labels".into(), rejected.to_string()));
    let shared_hz: f64 =
        database.query_row("SELECT total(high_hz - low_hz) FROM shared_bands", [], |row| row.get(0))?;
    let shared = format!("{shared_hz:.0} Hz in all, where {targets} targets or more have hits within {within_hz} Hz");
    facts.push(("Shared frequencies".into(), shared));
    facts.extend(masks.map(|masks| ("Masks".into(), masks)));
    facts.extend(skipped.iter().map(|skipped| (WARNING.into(), format!("skipped {skipped}"))));
    Ok(facts)
}

fn occupancy(database: &Connection) -> CatalogueResult<Option<Occupancy>> {
    let band: (Option<f64>, Option<f64>) =
        database.query_row("SELECT min(low_hz), max(high_hz) FROM observations", [], |row| row.try_into())?;
    let mut occupancy = band.0.zip(band.1).map(|(low_hz, high_hz)| Occupancy::new(low_hz..high_hz));
    for (low_hz, high_hz, share) in rows_of(database, "SELECT low_hz, high_hz, occupancy FROM occupancy")? {
        occupancy.iter_mut().for_each(|occupancy| occupancy.add(low_hz..high_hz, share));
    }
    Ok(occupancy)
}
