//! Takes planted tones through a survey's own rules. Those that have passed their cadence are added to the catalogue and
//! ranked with all the rest, in a transaction that is then rolled back.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use crate::cancel::CancelToken;
use crate::error::Error;
use crate::input::Recording;
use crate::pipeline::{SearchOptions, StoredSearch, observation_id};
use crate::report::{Outcome, Verdict};
use crate::survey::catalogue::{Catalogue, add_cadence, add_observation, rows_of};
use crate::survey::inventory::{Entry, PlannedCadence};
use crate::survey::ranking::{PLANTED, Ranking, SharingRule};

/// What a survey makes of a signal: its rank among the real candidates, or the reason why it is rejected.
pub type SurveyOutcome = Result<u64, String>;

pub struct SurveyUnderTest {
    catalogue: Catalogue,
    sharing: SharingRule,
    /// The scores of the real candidates, the best first.
    scores: Vec<f64>,
}

impl SurveyUnderTest {
    pub fn open(folder: &Path, memory_bytes: usize) -> Result<Self, Error> {
        let unranked = || Error::about(folder)("it holds no survey that has run to its end");
        let catalogue = Catalogue::open(folder, memory_bytes)?.ok_or_else(unranked)?;
        let (rules, scores) = catalogue.read(|database| {
            let rules: Vec<(f64, u32)> = rows_of(database, "SELECT shared_within_hz, shared_targets FROM rules")?;
            Ok((rules, rows_of::<(f64,)>(database, "SELECT score FROM candidates ORDER BY rank")?))
        })?;
        let &(within_hz, targets) = rules.first().ok_or_else(unranked)?;
        let scores = scores.into_iter().map(|(score,)| score).collect();
        Ok(Self { catalogue, sharing: SharingRule { within_hz, targets }, scores })
    }

    /// The outcome of each event, by its scan and its hit's number. The first ON scan comes with the time at which
    /// it starts.
    pub fn judge(
        &mut self,
        (first_on, first_on_s): (&Recording, f64),
        verdicts: &[Verdict],
        search: &SearchOptions,
        cancel: &CancelToken,
    ) -> Result<HashMap<(usize, usize), SurveyOutcome>, Error> {
        // All events go in as the hits of one observation, with an id that no real one has.
        let events = Outcome::Event.among(verdicts);
        let mut renumbered = Vec::from_iter((1..).zip(events).map(|(hit_number, event)| Verdict {
            scan: 1,
            hit_number,
            other_hits: Box::default(),
            ..event.clone()
        }));
        renumbered.iter_mut().for_each(|event| event.hit.time_s -= first_on_s);
        let entry = Entry { id: PLANTED.into(), content: None, ..Entry::of_recording(first_on) };
        let stored = StoredSearch {
            hits: renumbered.iter().map(|event| event.hit.clone()).collect(),
            limits: Vec::new(),
            max_drift: search.max_drift,
            band_hz: entry.band_hz.clone(),
            blind_share: 0.0,
            noise: None,
        };
        let ranking = Ranking {
            masks: &search.masks,
            min_drift_nhz: 0.0,
            sharing: self.sharing,
            memory_bytes: search.memory,
            cancel,
        };
        let rows: Vec<(u32, Option<String>, Option<f64>)> = self.catalogue.try_out(|database| {
            add_observation(database, &entry, "", &stored)?;
            let cadence = add_cadence(database, &PlannedCadence::single(&entry), None, &renumbered, &HashSet::new())?;
            ranking.run(database)?;
            // A real source would have the cadence's real signals for company, and not the other planted tones.
            let real_signals: u32 = database.query_row(
                "SELECT count(candidate) FROM observations JOIN scans USING (observation) JOIN outcomes USING (cadence) WHERE id = ?",
                [observation_id(first_on)],
                |row| row.get(0),
            )?;
            let company = f64::from(1 + real_signals).log10();
            let query = format!(
                "SELECT hit, reason, score - score_company - {company} FROM outcomes LEFT JOIN candidates ON id = candidate WHERE cadence = {cadence}"
            );
            Ok(rows_of(database, &query)?)
        })?;
        let outcome_of = |(hit_number, reason, score): (u32, Option<String>, Option<f64>)| {
            let event = &events[hit_number as usize - 1];
            let rank_of = |score: f64| 1 + self.scores.partition_point(|&real| real > score) as u64;
            ((event.scan, event.hit_number), score.map(rank_of).ok_or(reason.unwrap_or_default()))
        };
        Ok(rows.into_iter().map(outcome_of).collect())
    }
}
