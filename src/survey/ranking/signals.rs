//! What the ranking reads from the catalogue: a summary of each observation, and the signals that their cadences left.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use rusqlite::{Connection, Row};

use super::places::Places;
use crate::model::{SkyPosition, plain_name};
use crate::survey::catalogue::CatalogueResult;

/// Pointings without a name are different targets from this far apart. A source stays in the beam through several of a
/// drift scan's work units, and must not be taken for interference that they share.
const TARGETS_APART_DEGREES: f64 = 1.0;

/// An observation that is in some cadence.
pub struct ObservationSummary {
    /// The start of its hits' ids.
    pub id_prefix: String,
    pub target_name: Option<String>,
    /// Whether that name says where it pointed. The beams of one receiver often share a name.
    pub is_named_by_target: bool,
    pub pointing: Option<SkyPosition>,
    /// The number of the target that its cadence was made for. An OFF scan counts with its ON scans, since interference
    /// that lasts for a while is in both. But if it points at another of the survey's targets, it counts as that.
    pub target: u32,
    /// In seconds since the Modified Julian Date 0.
    pub start_s: Option<f64>,
    pub duration_s: f64,
    pub band_hz: Range<f64>,
    pub max_drift: f64,
}

/// The summaries by the observations' numbers.
pub type Observations = BTreeMap<i64, ObservationSummary>;

/// The key of a verdict.
#[derive(Clone, Copy)]
pub struct SignalKey {
    pub cadence: i64,
    pub observation: i64,
    pub hit: i64,
}

/// A line in time and frequency, as one observation has it.
#[derive(Clone, Copy)]
pub struct LinePiece {
    pub frequency_hz: f64,
    pub drift_hz_per_s: f64,
    /// From the observation's start.
    pub time_s: f64,
    pub duration_s: f64,
    pub resolution_hz: f64,
}

/// An event, or an unsure signal.
#[derive(Clone, Copy)]
pub struct SurveySignal {
    pub key: SignalKey,
    pub line: LinePiece,
    pub barycentric_hz: Option<f64>,
    pub sigma: Option<f64>,
    pub is_event: bool,
    /// Whether it is a tone or a spike, and so has a drift rate that means something.
    pub is_narrow: bool,
}

pub fn position_of(ra_degrees: Option<f64>, dec_degrees: Option<f64>) -> Option<SkyPosition> {
    SkyPosition::of(ra_degrees.map(|degrees| degrees / 15.0), dec_degrees)
}

pub fn observations(database: &Connection) -> CatalogueResult<Observations> {
    // Each cadence starts with an observation of its target.
    let mut query = database.prepare(
        "SELECT cadence, observation, id || '-' || search || '-', target, ra_deg, dec_deg, role = 'beam', mjd, duration_s,
            low_hz, high_hz, max_drift_hz_per_s
        FROM scans JOIN observations USING (observation) ORDER BY cadence, role = 'off', scan",
    )?;
    let mut rows = query.query([])?;
    let mut targets = Places::new(TARGETS_APART_DEGREES);
    let mut cadence_and_target: Option<(i64, u32)> = None;
    let mut observations = Observations::new();
    while let Some(row) = rows.next()? {
        let cadence = row.get(0)?;
        let target_name: Option<String> = row.get(3)?;
        let pointing = position_of(row.get(4)?, row.get(5)?);
        let is_beam: bool = row.get(6)?;
        let is_named_by_target = target_name.is_some() && !(is_beam && pointing.is_some());
        let target = match cadence_and_target {
            Some((known, target)) if known == cadence => target,
            _ if is_named_by_target => targets.number_of(target_name.as_deref(), None),
            _ => targets.number_of(None, pointing),
        };
        cadence_and_target = Some((cadence, target));
        let summary = ObservationSummary {
            id_prefix: row.get(2)?,
            start_s: row.get::<_, Option<f64>>(7)?.map(|mjd| 86_400.0 * mjd),
            duration_s: row.get(8)?,
            band_hz: row.get(9)?..row.get(10)?,
            max_drift: row.get(11)?,
            target_name,
            is_named_by_target,
            pointing,
            target,
        };
        observations.entry(row.get(1)?).or_insert(summary);
    }
    let mut query = database.prepare("SELECT observation FROM scans WHERE role != 'off'")?;
    let mut by_name = HashMap::new();
    for number in query.query_map([], |row| row.get::<_, i64>(0))? {
        let ObservationSummary { target_name, is_named_by_target, target, .. } = &observations[&number?];
        by_name.extend(target_name.as_deref().filter(|_| *is_named_by_target).map(|name| (plain_name(name), *target)));
    }
    for summary in observations.values_mut().filter(|summary| summary.is_named_by_target) {
        summary.target = summary
            .target_name
            .as_deref()
            .and_then(|name| by_name.get(&plain_name(name)))
            .map_or(summary.target, |&target| target);
    }
    Ok(observations)
}

impl LinePiece {
    /// Reads five columns in the order of the fields, from `first` on.
    pub fn of_row(row: &Row, first: usize) -> rusqlite::Result<Self> {
        Ok(Self {
            frequency_hz: row.get(first)?,
            drift_hz_per_s: row.get(first + 1)?,
            time_s: row.get(first + 2)?,
            duration_s: row.get(first + 3)?,
            resolution_hz: row.get(first + 4)?,
        })
    }

    /// The drift rate that moves it by its resolution while it lasts.
    pub fn drift_resolution(&self) -> f64 {
        self.resolution_hz / self.duration_s.max(self.resolution_hz.recip())
    }
}

impl SurveySignal {
    /// Reads twelve columns in the order of the fields.
    pub fn of_row(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            key: SignalKey { cadence: row.get(0)?, observation: row.get(1)?, hit: row.get(2)? },
            line: LinePiece::of_row(row, 3)?,
            barycentric_hz: row.get(8)?,
            sigma: row.get(9)?,
            is_event: row.get(10)?,
            is_narrow: row.get(11)?,
        })
    }

    /// Its time in seconds since the Modified Julian Date 0, if that is known.
    pub fn time_s(&self, observations: &Observations) -> Option<f64> {
        Some(observations[&self.key.observation].start_s? + self.line.time_s)
    }

    /// The frequency by which it is compared between days: the barycentric one if that is known.
    pub fn best_hz(&self) -> f64 {
        self.barycentric_hz.unwrap_or(self.line.frequency_hz)
    }
}
