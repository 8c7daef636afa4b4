//! Presents a test of completeness: `injections.csv` lists each planted tone, `completeness.csv` the strengths at
//! which they are found, and a page draws the curves.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;
use serde::ser::SerializeMap;

use super::document::Document;
use super::list::{ListKind, TableRow};
use super::plot::{Axis, Plot, WIDE};
use super::tables::{Field, write_rows};
use crate::format::number::general;
use crate::model::completeness::{Completeness, DriftRange, FluxScale, Injection};

/// The page shows the share of the tones that were found in steps of this strength.
const DRAWN_STEP_DB: f64 = 1.0;

/// The cells of one row, each with the name of its column.
type Cells = Vec<(String, Field)>;

impl FluxScale {
    /// The cells that give a strength as a flux and as an EIRP, as far as they were asked for.
    fn cells(self, prefix: &str, cn0_db_hz: Option<f64>) -> Cells {
        let flux = self.sefd_jy.map(|_| ("flux_jy_hz", cn0_db_hz.and_then(|cn0_db_hz| self.flux_jy_hz(cn0_db_hz))));
        let eirp = self.distance_pc.map(|_| ("eirp_w", cn0_db_hz.and_then(|cn0_db_hz| self.eirp_w(cn0_db_hz))));
        flux.into_iter()
            .chain(eirp)
            .map(|(name, value)| (format!("{prefix}{name}"), Field::with_digits(value, 4)))
            .collect()
    }
}

impl Injection {
    fn cells(&self) -> Cells {
        let cells = [
            ("frequency_hz", Field::rounded(Some(self.frequency_hz), 1e4)),
            ("drift_hz_per_s", Field::with_digits(Some(self.drift_hz_per_s), 8)),
            ("cn0_db_hz", Field::rounded(Some(self.cn0_db_hz), 1e2)),
            ("found", Field::Count(self.is_found().into())),
            ("lost_at", Field::Text(self.lost_at.clone().unwrap_or_default())),
            ("time_s", Field::rounded(Some(self.time_s), 1e6)),
            ("width_hz", Field::with_digits(Some(self.width_hz), 3)),
            ("measured_db_hz", Field::rounded(self.measured_db_hz, 1e2)),
        ];
        let rank = self.survey_rank.map_or(Field::Empty, |rank| Field::Count(rank as usize));
        let in_survey = self.is_in_survey.then(|| ("survey_rank".into(), rank));
        named(cells).chain(self.scale.cells("", Some(self.cn0_db_hz))).chain(in_survey).collect()
    }
}

impl DriftRange {
    pub(crate) fn title(&self) -> String {
        format!("{} to {} Hz/s", general(self.drift_hz_per_s.start, 3), general(self.drift_hz_per_s.end, 3))
    }

    fn cells(&self) -> Cells {
        let cells = [
            ("low_drift_hz_per_s", Field::with_digits(Some(self.drift_hz_per_s.start), 6)),
            ("high_drift_hz_per_s", Field::with_digits(Some(self.drift_hz_per_s.end), 6)),
            ("tones", Field::Count(self.tones)),
            ("found", Field::Count(self.found)),
            ("half_db_hz", Field::rounded(self.half_db_hz(), 1e2)),
            ("ninety_db_hz", Field::rounded(self.ninety_db_hz(), 1e2)),
            ("ceiling", Field::rounded(Some(self.ceiling()), 1e3)),
        ];
        let fluxes = [self.scale.cells("half_", self.half_db_hz()), self.scale.cells("ninety_", self.ninety_db_hz())];
        named(cells).chain(fluxes.concat()).collect()
    }

    /// Draws the fitted curve, and as dots the share that was found in each step of strength.
    fn picture(&self, injections: &[Injection]) -> String {
        let planted = &self.curve.planted_db_hz;
        let x = Axis::around("C/N0, dB-Hz", [planted.start, planted.end].into_iter());
        let mut plot = Plot::new(self.title(), WIDE / 2.0, x, Axis::around("share found", [0.0, 1.0].into_iter()));
        let strengths = (0..=200).map(|step| planted.start + (planted.end - planted.start) * f64::from(step) / 200.0);
        plot.line("fit", strengths.map(|cn0_db_hz| (cn0_db_hz, self.curve.share_found_at(cn0_db_hz))));
        let mut steps: BTreeMap<i64, Vec<&Injection>> = BTreeMap::new();
        for injection in injections.iter().filter(|injection| injection.drifts_within(&self.drift_hz_per_s)) {
            steps.entry((injection.cn0_db_hz / DRAWN_STEP_DB).floor() as i64).or_default().push(injection);
        }
        for tones in steps.into_values() {
            let found = tones.iter().filter(|tone| tone.is_found()).count();
            let mean_db_hz = tones.iter().map(|tone| tone.cn0_db_hz).sum::<f64>() / tones.len() as f64;
            plot.dot(
                "tone",
                (mean_db_hz, found as f64 / tones.len() as f64),
                3.5,
                &format!("{found} of {}", tones.len()),
            );
        }
        plot.svg()
    }
}

fn named<const N: usize>(cells: [(&str, Field); N]) -> impl Iterator<Item = (String, Field)> {
    cells.into_iter().map(|(name, field)| (name.into(), field))
}

impl Serialize for Injection {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.cells())
    }
}

impl Serialize for DriftRange {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.cells())
    }
}

impl Serialize for Completeness {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(2))?;
        map.serialize_entry("injections", &self.injections)?;
        map.serialize_entry("ranges", &self.ranges)?;
        map.end()
    }
}

pub fn write_injections(out: &mut dyn Write, outcome: &Completeness) -> io::Result<()> {
    let (columns, rows) = table(outcome.injections.iter().map(Injection::cells));
    write_rows(out, &columns, rows.into_iter())
}

pub fn write_ranges(out: &mut dyn Write, outcome: &Completeness) -> io::Result<()> {
    let (columns, rows) = table(outcome.ranges.iter().map(DriftRange::cells));
    write_rows(out, &columns, rows.into_iter())
}

pub fn write_page(out: &mut dyn Write, outcome: &Completeness, facts: &[(String, String)]) -> io::Result<()> {
    let mut page = Document::start(out, &[], "Completeness", facts);
    page.heading("Tones found, by drift rate");
    page.pictures(&Vec::from_iter(outcome.ranges.iter().map(|range| range.picture(&outcome.injections))));
    add_table(&mut page, "Drift rates", outcome.ranges.iter().map(DriftRange::cells));
    page.heading("Planted tones");
    add_table(&mut page, "Planted tones", outcome.injections.iter().map(Injection::cells));
    page.finish(None)
}

/// Splits rows that all have the same columns into those columns' names and the rows' values.
fn table(rows: impl Iterator<Item = Cells>) -> (Vec<String>, Vec<Vec<Field>>) {
    let mut columns = Vec::new();
    let mut all_fields = Vec::new();
    for cells in rows {
        let fields;
        (columns, fields) = cells.into_iter().unzip();
        all_fields.push(fields);
    }
    (columns, all_fields)
}

fn add_table(page: &mut Document, name: &str, rows: impl Iterator<Item = Cells>) {
    let (columns, rows) = table(rows);
    page.table(
        name,
        ListKind::Plain,
        &columns,
        rows.into_iter().map(|fields| TableRow { fields, ..TableRow::default() }),
    );
}
