//! Presents a survey: its ranked candidates, and a front page with them, the targets, the band's occupancy and the limits.

use std::collections::HashMap;
use std::io::{self, Write};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::document::Document;
use super::gallery::Gallery;
use super::list::{ListKind, ListedSighting, ListedSignal, TableRow};
use super::overview::frequency_axis;
use super::plot::{Axis, Plot, WIDE};
use super::tables::Field;

/// The occupancy is drawn in this many columns.
const OCCUPANCY_COLUMNS: usize = 1000;

/// What is left of a survey at one place and frequency. It serialises as a row of `candidates.csv`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SurveyCandidate {
    /// Its place in the ranking, counted from 1.
    pub rank: u64,
    /// That of its earliest signal, so later observations do not change it.
    pub id: String,
    /// The name of what the telescope pointed at.
    pub target: Option<String>,
    /// The right ascension of the pointing.
    pub ra_deg: Option<f64>,
    /// Its declination.
    pub dec_deg: Option<f64>,
    /// Its frequency at `mjd`, in the frame of the solar system's barycentre.
    pub barycentric_hz: Option<f64>,
    /// How many cadences, sets of beams or single observations have it.
    pub observations: u64,
    /// The sum of the next six, each of which is a decimal logarithm.
    pub score: f64,
    /// For its significance.
    pub score_strength: f64,
    /// For coming back at the same frequency.
    pub score_repeats: f64,
    /// For a drift rate of 0.
    pub score_drift: f64,
    /// For a crowded part of the band.
    pub score_crowding: f64,
    /// For the other signals that are left of its cadence.
    pub score_company: f64,
    /// For being an event in no cadence.
    pub score_verdict: f64,
    /// `event` if any cadence calls it one, and otherwise `unsure`.
    pub verdict: String,
    /// The kind of its hit.
    pub kind: String,
    /// Its frequency at `mjd`, as it was received.
    pub frequency_hz: f64,
    /// How fast that rises.
    pub drift_hz_per_s: f64,
    /// How fast its barycentric frequency rises.
    pub barycentric_drift_hz_per_s: Option<f64>,
    /// The Modified Julian Date of the signal that stands for it.
    pub mjd: Option<f64>,
    /// That signal's significance in all its ON scans.
    pub sigma: Option<f64>,
    /// Its carrier-to-noise density in the scan where it is strongest.
    pub cn0_db_hz: Option<f64>,
    /// The user's label.
    pub label: Option<String>,
    /// The user's note.
    pub note: Option<String>,
    /// The folder of its cadence's report. A relative one lies in the survey's folder.
    pub folder: Option<String>,
}

impl SurveyCandidate {
    /// Describes it in one line.
    pub(crate) fn summary(&self) -> String {
        let Self { rank, observations, score, drift_hz_per_s, verdict, .. } = self;
        let target = self.target.as_deref().unwrap_or("unnamed");
        let frequency = match self.barycentric_hz {
            Some(hz) => format!("{hz:.2} Hz barycentric"),
            None => format!("{:.2} Hz", self.frequency_hz),
        };
        let times = if *observations > 1 { format!(", seen {observations} times") } else { String::new() };
        format!("{rank}. {target}: {verdict} at {frequency}, drift {drift_hz_per_s:+.3} Hz/s{times}; score {score:.1}")
    }
}

/// The first rows of one of a survey's tables.
pub struct SurveyTable {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Field>>,
    /// How many rows the whole table has.
    pub len: usize,
}

/// The share of the frequencies that hold hits, in equal parts of the band.
pub struct Occupancy {
    band_hz: Range<f64>,
    shares: Vec<f64>,
}

impl Occupancy {
    pub fn new(band_hz: Range<f64>) -> Self {
        Self { band_hz, shares: vec![0.0; OCCUPANCY_COLUMNS] }
    }

    /// Each column shows the fullest part that it touches.
    pub fn add(&mut self, hz: Range<f64>, share: f64) {
        let column_at =
            |hz: f64| OCCUPANCY_COLUMNS as f64 * (hz - self.band_hz.start) / (self.band_hz.end - self.band_hz.start);
        let columns = column_at(hz.start) as usize..column_at(hz.end).ceil() as usize;
        self.shares.iter_mut().take(columns.end).skip(columns.start).for_each(|most| *most = most.max(share));
    }

    fn draw(&self) -> String {
        let (x, unit_hz) = frequency_axis(self.band_hz.clone());
        let highest = self.shares.iter().copied().fold(1e-3, f64::max);
        let y = Axis::new("occupancy, %", 0.0..105.0 * highest);
        let mut plot = Plot::new("The chance that a target has a hit near a frequency", WIDE, x, y).of_height(220.0);
        let column_hz = (self.band_hz.end - self.band_hz.start) / OCCUPANCY_COLUMNS as f64;
        let point = |(column, share): (usize, &f64)| {
            ((self.band_hz.start + (column as f64 + 0.5) * column_hz) / unit_hz, 100.0 * share)
        };
        plot.line("data", self.shares.iter().enumerate().map(point));
        plot.svg()
    }
}

pub struct SurveyPage {
    pub facts: Vec<(String, String)>,
    pub candidates: SurveyTable,
    /// The signals that the user has labelled as interference, and those that the survey's rules have rejected.
    pub labelled_away: SurveyTable,
    pub rejected: SurveyTable,
    pub targets: SurveyTable,
    pub occupancy: Option<Occupancy>,
    pub limits: SurveyTable,
    /// The address of the page in each of the folders that the tables name.
    pub addresses: HashMap<String, String>,
    /// The observations of each row that has pictures, by its id.
    pub sightings: HashMap<String, Vec<ListedSighting>>,
    pub gallery: Gallery,
}

impl SurveyPage {
    pub fn write(self, out: &mut dyn Write) -> io::Result<()> {
        let mut page = Document::start(out, &[], "Survey", &self.facts);
        if self.candidates.len + self.labelled_away.len > 0 {
            page.labelling();
        }
        self.add_table(&mut page, "Candidates", &self.candidates, ListKind::Labelled);
        if self.labelled_away.len > 0 {
            self.add_table(&mut page, "Labelled as interference", &self.labelled_away, ListKind::Labelled);
        }
        self.add_table(&mut page, "Rejected by the survey's rules", &self.rejected, ListKind::Plain);
        self.add_table(&mut page, "Targets", &self.targets, ListKind::Plain);
        if let Some(occupancy) = &self.occupancy {
            page.heading("The band");
            page.pictures(&[occupancy.draw()]);
        }
        self.add_table(&mut page, "Observations and their limits", &self.limits, ListKind::Plain);
        page.finish(Some(self.gallery))
    }

    fn add_table(&self, page: &mut Document, name: &str, table: &SurveyTable, kind: ListKind) {
        page.heading(&format!("{name}: {}", table.len));
        if table.rows.len() < table.len {
            page.paragraph(&format!("The first {} are here, and the CSV file has all.", table.rows.len()));
        }
        // The row's number, its link and its live label stand for these.
        let is_shown = |name: &str| match name {
            "rank" | "folder" => false,
            "label" | "note" => kind == ListKind::Plain,
            _ => true,
        };
        let columns = Vec::from_iter(table.columns.iter().filter(|name| is_shown(name)));
        let row = |fields: &Vec<Field>| {
            let row = SurveyRow { columns: &table.columns, fields };
            let anchor = row.text("reason").and(row.text("id")).map(|id| format!("#{id}")).unwrap_or_default();
            TableRow {
                fields: table
                    .columns
                    .iter()
                    .zip(fields)
                    .filter(|(name, _)| is_shown(name))
                    .map(|(_, field)| field.clone())
                    .collect(),
                link: row
                    .text("folder")
                    .and_then(|folder| self.addresses.get(&folder))
                    .map(|address| format!("{address}{anchor}")),
                signal: (kind != ListKind::Plain).then(|| self.signal_of(&row)),
            }
        };
        page.table(name, kind, &columns, table.rows.iter().map(row));
    }

    fn signal_of(&self, row: &SurveyRow) -> ListedSignal {
        let id = row.text("id").unwrap_or_default();
        let target = row.text("target").unwrap_or("unnamed".into());
        let [frequency_hz, drift] = ["frequency_hz", "drift_hz_per_s"].map(|name| row.number(name).unwrap_or_default());
        let score = row.number("score").map(|score| format!("; score {score:.1}")).unwrap_or_default();
        let verdict = row.text("verdict").or(row.text("kind")).unwrap_or_default();
        ListedSignal {
            title: format!("{target}: {verdict} at {frequency_hz:.2} Hz, drift {drift:+.3} Hz/s{score}"),
            caption: [format!("{target:.20}"), format!("{frequency_hz:.1} Hz")],
            leader: None,
            sightings: self.sightings.get(&id).cloned().unwrap_or_default(),
            label: row.text("label"),
            note: row.text("note"),
            id,
        }
    }
}

/// A row whose cells are known by their columns' names.
struct SurveyRow<'a> {
    columns: &'a [String],
    fields: &'a [Field],
}

impl SurveyRow<'_> {
    fn field(&self, name: &str) -> Option<&Field> {
        self.columns.iter().position(|column| column == name).map(|index| &self.fields[index])
    }

    fn text(&self, name: &str) -> Option<String> {
        if let Field::Text(text) = self.field(name)? { Some(text.clone()) } else { None }
    }

    fn number(&self, name: &str) -> Option<f64> {
        if let Field::Number(number) = self.field(name)? { Some(*number) } else { None }
    }
}
