//! Judges a whole catalogue: what no single cadence could tell. It needs no recording, so changing a mask or a rule costs
//! only this.
//!
//! 1. [`shared_bands`] finds the frequencies that many targets have hits at.
//! 2. Each signal that its cadence left is held against the masks, the user's labels, those bands, and the
//!    [`shared_lines`] of other targets.
//! 3. What remains is joined into [`multiplets`] at each of the sky's [`places`], scored and ranked.
//!
//! SQLite does the sorting, on disk if need be, so only a batch of signals is in memory at a time.

mod multiplets;
mod places;
mod shared_bands;
mod shared_lines;
mod signals;

use std::collections::HashMap;

use rusqlite::{Connection, OptionalExtension, params};

use super::catalogue::{CatalogueResult, rows_of};
use super::options::Label;
use crate::cancel::CancelToken;
use crate::error::Error;
use crate::model::SkyPosition;
use crate::pipeline::Masks;
use multiplets::{Multiplet, RemainingSignal, Scorer, WIDEST_SHARE};
use places::Places;
pub use shared_bands::{PLANTED, SharingRule};
use signals::{Observations, SignalKey, SurveySignal, position_of};

/// Signals come from one place if their pointings lie within this many degrees, which is the width of Arecibo's beam.
const SAME_PLACE_DEGREES: f64 = 0.05;

/// A batch takes the memory limit divided by the first figure, and each of its signals about the second in bytes.
const BATCH_MEMORY_DIVISOR: usize = 4;
const BYTES_PER_SIGNAL: usize = 800;

/// All that a ranking depends on, besides the catalogue.
pub struct Ranking<'a> {
    pub masks: &'a Masks,
    pub min_drift_nhz: f64,
    pub sharing: SharingRule,
    pub memory_bytes: usize,
    pub cancel: &'a CancelToken,
}

/// Signals that are judged together, each with the number of its place.
#[derive(Default)]
struct Batch {
    signals: Vec<SurveySignal>,
    places: Vec<u32>,
}

impl Ranking<'_> {
    /// Makes all the tables anew that follow from the others.
    pub fn run(&self, database: &Connection) -> CatalogueResult<()> {
        database.execute_batch(
            "DELETE FROM rules; DELETE FROM occupancy; DELETE FROM shared_bands; DELETE FROM outcomes; DELETE FROM candidates;
            CREATE TEMP TABLE unsorted_outcomes (cadence, observation, hit, candidate, reason);
            CREATE TEMP TABLE remaining (cadence, observation, hit, frequency_hz, drift_hz_per_s, time_s, duration_s,
                resolution_hz, barycentric_hz, sigma, is_event, is_narrow, occupancy, place);
            CREATE TEMP TABLE multiplets (id, cadence, observation, hit, count, score, strength, repeats, drift, crowding,
                company, score_verdict);",
        )?;
        let SharingRule { within_hz, targets } = self.sharing;
        database.execute("INSERT INTO rules VALUES (?, ?, ?)", (within_hz, targets, self.describe_masks()))?;

        let observations = signals::observations(database)?;
        shared_bands::find(database, &observations, self.sharing, self.cancel)?;
        let remaining_counts = self.sift(database, &observations)?;
        self.join(database, &Scorer { observations: &observations, remaining_counts: &remaining_counts })?;

        database.execute_batch(
            "INSERT INTO outcomes SELECT * FROM unsorted_outcomes ORDER BY cadence, observation, hit;
            INSERT INTO candidates
            SELECT NULL, multiplets.id, target, ra_deg, dec_deg, barycentric_hz, count, score, strength, repeats, drift,
                crowding, company, score_verdict, CASE WHEN score_verdict = 0 THEN 'event' ELSE 'unsure' END, kind,
                frequency_hz, drift_hz_per_s, barycentric_drift_hz_per_s, round(mjd, 9), sigma, cn0_db_hz, NULL, NULL, folder
            FROM multiplets CROSS JOIN signals USING (cadence, observation, hit) CROSS JOIN cadences USING (cadence)
            ORDER BY score DESC, multiplets.id;
            /* A candidate has the label of the earliest of its signals that has one. */
            UPDATE candidates SET label = labelled.label, note = labelled.note FROM (
                SELECT outcomes.candidate, label, note, min(mjd) FROM outcomes CROSS JOIN signals USING (cadence, observation, hit)
                WHERE outcomes.candidate IS NOT NULL AND coalesce(label, note) IS NOT NULL GROUP BY outcomes.candidate
            ) AS labelled WHERE candidate = id;
            DROP TABLE targets; DROP TABLE unsorted_outcomes; DROP TABLE remaining; DROP TABLE multiplets;",
        )?;
        Ok(())
    }

    fn describe_masks(&self) -> Option<String> {
        let slow = (self.min_drift_nhz > 0.0).then(|| format!("drift rates under {} nHz", self.min_drift_nhz));
        self.masks.describe().into_iter().chain(slow).reduce(|first, second| format!("{first}, {second}"))
    }

    fn batch_len(&self) -> usize {
        (self.memory_bytes / BATCH_MEMORY_DIVISOR / BYTES_PER_SIGNAL).clamp(1 << 10, 1 << 18)
    }

    /// Rejects signals, and puts the others into the table `remaining`. Returns how many remain of each cadence.
    fn sift(&self, database: &Connection, observations: &Observations) -> CatalogueResult<HashMap<i64, usize>> {
        let in_order_of_time = "SELECT cadence FROM scans JOIN observations USING (observation) GROUP BY cadence
            ORDER BY min(mjd), min(id)";
        let mut query = database.prepare(
            "SELECT cadence, observation, hit, verdicts.frequency_hz, verdicts.drift_hz_per_s, time_s, hits.duration_s,
                resolution_hz, verdicts.barycentric_hz, verdicts.sigma, verdict = 'event', kind IN ('tone', 'spike'),
                hits.ra_deg, hits.dec_deg,
                (SELECT label FROM labels WHERE id = observations.id || '-' || search || '-' || hit) AS label
            FROM verdicts CROSS JOIN hits USING (observation, hit) CROSS JOIN observations USING (observation)
            WHERE cadence = ? AND verdict != 'rejected'",
        )?;
        let mut places = Places::new(SAME_PLACE_DEGREES);
        let mut last_place: Option<(i64, Option<SkyPosition>, u32)> = None;
        let mut counts = HashMap::new();
        let mut batch = Batch::default();
        for cadence in rows_of::<(i64,)>(database, in_order_of_time)? {
            let mut rows = query.query(cadence)?;
            while let Some(row) = rows.next()? {
                let signal = SurveySignal::of_row(row)?;
                if let Some(reason) = self.reason_against(database, &signal, row.get("label")?)? {
                    add_outcome(database, signal.key, None, Some(&reason))?;
                    continue;
                }
                let observation = &observations[&signal.key.observation];
                let position = position_of(row.get("ra_deg")?, row.get("dec_deg")?).or(observation.pointing);
                let place = match last_place {
                    Some((number, known, place)) if (number, known) == (signal.key.observation, position) => place,
                    _ => places.number_of(
                        observation.target_name.as_deref().filter(|_| observation.is_named_by_target),
                        position,
                    ),
                };
                last_place = Some((signal.key.observation, position, place));
                batch.signals.push(signal);
                batch.places.push(place);
                if batch.signals.len() >= self.batch_len() {
                    self.sift_lines(database, observations, std::mem::take(&mut batch), &mut counts)?;
                }
            }
        }
        self.sift_lines(database, observations, batch, &mut counts)?;
        Ok(counts)
    }

    /// Why a signal is rejected for where it lies or for its label, if it is.
    fn reason_against(
        &self,
        database: &Connection,
        signal: &SurveySignal,
        label: Option<String>,
    ) -> CatalogueResult<Option<String>> {
        self.cancel.check().map_err(Error::from)?;
        let hz = signal.line.frequency_hz;
        let min_drift = self.masks.min_drift.max(1e-9 * self.min_drift_nhz * hz.abs());
        if self.masks.cover(hz..=hz) || signal.line.drift_hz_per_s.abs() < min_drift {
            return Ok(Some("masked".into()));
        }
        if label.as_deref() == Some(Label::Interference.name()) {
            return Ok(Some("labelled as interference".into()));
        }
        let mut query = database.prepare_cached(
            "SELECT high_hz, targets FROM shared_bands WHERE low_hz <= ? ORDER BY low_hz DESC LIMIT 1",
        )?;
        let band: Option<(f64, u32)> = query.query_row([hz], |row| row.try_into()).optional()?;
        Ok(band
            .filter(|&(high_hz, _)| hz <= high_hz)
            .map(|(_, targets)| format!("near this frequency towards {targets} targets")))
    }

    fn sift_lines(
        &self,
        database: &Connection,
        observations: &Observations,
        Batch { signals, places }: Batch,
        counts: &mut HashMap<i64, usize>,
    ) -> CatalogueResult<()> {
        let mut insert = database.prepare_cached(
            "INSERT INTO remaining VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12,
                coalesce((SELECT occupancy * (?4 < high_hz) FROM occupancy WHERE low_hz <= ?4 ORDER BY low_hz DESC LIMIT 1), 0), ?13)",
        )?;
        let other_targets = shared_lines::other_targets(database, observations, &signals, self.cancel)?;
        for ((signal, place), others) in signals.into_iter().zip(places).zip(other_targets) {
            let SurveySignal { key, line, barycentric_hz, sigma, is_event, is_narrow } = signal;
            if others > 0 {
                add_outcome(database, key, None, Some(&format!("along one line towards {} targets", others + 1)))?;
                continue;
            }
            *counts.entry(key.cadence).or_default() += 1;
            insert.execute(params![
                key.cadence,
                key.observation,
                key.hit,
                line.frequency_hz,
                line.drift_hz_per_s,
                line.time_s,
                line.duration_s,
                line.resolution_hz,
                barycentric_hz,
                sigma,
                is_event,
                is_narrow,
                place
            ])?;
        }
        Ok(())
    }

    /// Fills the table `multiplets` from `remaining`. The signals of a place are cut into runs wherever two neighbours
    /// lie too far apart to be joined, or a batch is full.
    fn join(&self, database: &Connection, scorer: &Scorer) -> CatalogueResult<()> {
        let mut query =
            database.prepare("SELECT * FROM remaining ORDER BY place, coalesce(barycentric_hz, frequency_hz)")?;
        let mut rows = query.query([])?;
        let mut run: Vec<RemainingSignal> = Vec::new();
        let mut run_place = 0;
        let add_run = |run: &[RemainingSignal]| {
            self.cancel.check().map_err(Error::from)?;
            scorer.join(run).iter().try_for_each(|multiplet| add_multiplet(database, scorer, multiplet))
        };
        while let Some(row) = rows.next()? {
            let signal = SurveySignal::of_row(row)?;
            let place: u32 = row.get("place")?;
            let is_apart = |last: &RemainingSignal| {
                let widest_gap_hz = WIDEST_SHARE * signal.best_hz().abs()
                    + 4.0 * (signal.line.resolution_hz + last.signal.line.resolution_hz);
                signal.best_hz() - last.signal.best_hz() > widest_gap_hz
            };
            if place != run_place || run.last().is_some_and(is_apart) || run.len() >= self.batch_len() {
                add_run(&std::mem::take(&mut run))?;
            }
            run_place = place;
            run.push(RemainingSignal { signal, occupancy: row.get("occupancy")? });
        }
        add_run(&run)
    }
}

fn add_outcome(
    database: &Connection,
    key: SignalKey,
    candidate: Option<&str>,
    reason: Option<&str>,
) -> CatalogueResult<()> {
    let mut insert = database.prepare_cached("INSERT INTO unsorted_outcomes VALUES (?, ?, ?, ?, ?)")?;
    insert.execute((key.cadence, key.observation, key.hit, candidate, reason))?;
    Ok(())
}

/// A multiplet has the id of its earliest signal, which later observations do not change.
fn add_multiplet(database: &Connection, scorer: &Scorer, multiplet: &Multiplet) -> CatalogueResult<()> {
    let signals = || multiplet.members.iter().map(|member| member.signal);
    let time_of = |signal: &SurveySignal| signal.time_s(scorer.observations).unwrap_or(f64::MAX);
    let leader = multiplet.members[0].signal;
    let earliest = signals().min_by(|a, b| time_of(a).total_cmp(&time_of(b))).unwrap_or(leader).key;
    let id = format!("{}{}", scorer.observations[&earliest.observation].id_prefix, earliest.hit);
    signals().try_for_each(|signal| add_outcome(database, signal.key, Some(&id), None))?;

    let parts = scorer.score(multiplet).parts();
    let score = (100.0 * parts.iter().sum::<f64>()).round() / 100.0 + 0.0;
    let [strength, repeats, drift, crowding, company, verdict] = parts;
    let SignalKey { cadence, observation, hit } = leader.key;
    let count = multiplet.members.len() as i64;
    let mut insert = database.prepare_cached("INSERT INTO multiplets VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
    insert.execute((
        &id,
        cadence,
        observation,
        hit,
        count,
        score,
        strength,
        repeats,
        drift,
        crowding,
        company,
        verdict,
    ))?;
    Ok(())
}
