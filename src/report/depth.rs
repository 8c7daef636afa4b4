//! Says how deeply a recording was searched: the limit at each drift rate, and the regions that were blind. Both go
//! into a table and onto the report's page.

use std::io::{self, Write};

use super::document::Document;
use super::overview::{Overview, frequency_axis};
use super::plot::{Axis, Plot, WIDE};
use super::tables::{Field, write_rows};
use crate::model::{BlindReason, BlindRegion, Limit};

/// The most blind regions that are drawn. They are the largest.
const MOST_DRAWN: usize = 2000;

pub fn write_limits(out: &mut dyn Write, limits: &[Limit]) -> io::Result<()> {
    let row =
        |limit: &Limit| [Field::rounded(Some(limit.drift_hz_per_s), 1e6), Field::rounded(Some(limit.cn0_db_hz), 1e2)];
    write_rows(out, &["drift_hz_per_s", "cn0_db_hz"], limits.iter().map(row))
}

pub fn write_blind(out: &mut dyn Write, regions: &[BlindRegion]) -> io::Result<()> {
    let row = |BlindRegion { hz, seconds, reason }: &BlindRegion| {
        let edges = [(hz.start, 1e3), (hz.end, 1e3), (seconds.start, 1e6), (seconds.end, 1e6)];
        let numbers = edges.map(|(edge, steps)| Field::rounded(Some(edge), steps));
        numbers.into_iter().chain([Field::Text(reason.name().into())])
    };
    write_rows(out, &["low_hz", "high_hz", "start_s", "end_s", "reason"], regions.iter().map(row))
}

/// Adds a section with the limits and the blind regions to a page, unless there are neither.
pub(super) fn draw(page: &mut Document, overview: &Overview, limits: &[Limit], blind: &[BlindRegion]) {
    if limits.is_empty() && blind.is_empty() {
        return;
    }
    page.heading("How deeply it was searched");
    if !limits.is_empty() {
        page.pictures(&[limit_curve(limits)]);
    }
    if blind.is_empty() {
        page.paragraph("No part of the band or of the time was blind.");
        return;
    }
    page.pictures(&[blind_map(overview, blind)]);
    let reasons = BlindReason::ALL.into_iter().filter(|&reason| blind.iter().any(|region| region.reason == reason));
    page.legend(reasons.map(|reason| (reason.name(), reason.name())));
}

fn limit_curve(limits: &[Limit]) -> String {
    let x = Axis::around("drift of either sign, Hz/s", limits.iter().map(|limit| limit.drift_hz_per_s));
    let y = Axis::around("C/N0, dB-Hz", limits.iter().flat_map(|limit| [limit.cn0_db_hz - 1.0, limit.cn0_db_hz + 1.0]));
    let mut plot = Plot::new("Half of the tones are found at", WIDE, x, y).of_height(200.0).with_room_for_a_bar();
    plot.broken_line(&Vec::from_iter(limits.iter().map(|limit| (limit.drift_hz_per_s, limit.cn0_db_hz))));
    plot.svg()
}

fn blind_map(overview: &Overview, blind: &[BlindRegion]) -> String {
    let (x, unit_hz) = frequency_axis(overview.hz.clone());
    let y = Axis::time_downwards(overview.seconds.clone());
    let title = match blind.len() {
        ..=MOST_DRAWN => "Blind regions".into(),
        count => format!("The largest {MOST_DRAWN} of {count} blind regions"),
    };
    let mut plot = Plot::new(title, WIDE, x, y).of_height(200.0).with_room_for_a_bar();
    let area = |region: &BlindRegion| (region.hz.end - region.hz.start) * (region.seconds.end - region.seconds.start);
    let mut largest = Vec::from_iter(blind);
    largest.sort_by(|a, b| area(b).total_cmp(&area(a)));
    for BlindRegion { hz, seconds, reason } in largest.into_iter().take(MOST_DRAWN) {
        plot.patch(&format!("blind {}", reason.name()), hz.start / unit_hz..hz.end / unit_hz, seconds.clone());
    }
    plot.svg()
}
