//! The report: one HTML page that needs nothing from outside.

use std::io::{self, Write};

use super::plot::{Axis, Plot, WIDE};
use super::tables::{self, Field};
use super::{Hit, HitKind, Note};
use crate::text::escape_html;

const MOST_ROWS: usize = 2000;
const PICTURED: usize = 12;

const HEADINGS: [&str; tables::COLUMNS.len()] = [
    "kind",
    "frequency, Hz",
    "drift, Hz/s",
    "time, s",
    "power",
    "FFT length",
    "bin, Hz",
    "period, s",
    "delay, s",
    "echo, s",
    "note",
    "source",
    "group",
    "MJD",
    "polarisation",
    "sigma",
    "C/N0, dB-Hz",
    "width, Hz",
    "duration, s",
];

pub struct Page<'a> {
    pub title: &'a str,
    pub facts: &'a [(&'a str, String)],
    /// In the order in which they are shown.
    pub hits: &'a [Hit],
    /// For some hits, by index: their SVG pictures.
    pub pictures: Vec<(usize, Vec<String>)>,
}

/// Which of some hits, strongest first, get pictures: the kinds take turns, from the top.
pub fn pictured(hits: &[Hit]) -> Vec<usize> {
    let (mut chosen, mut seen): (Vec<usize>, _) =
        ((0..hits.len()).filter(|&index| hits[index].note != Some(Note::Wideband)).collect(), [0; HitKind::ALL.len()]);
    chosen.sort_by_cached_key(|&index| {
        seen[hits[index].kind as usize] += 1;
        seen[hits[index].kind as usize]
    });
    chosen.truncate(PICTURED);
    chosen.sort_unstable();
    chosen
}

/// The hit that stands for each group, as an index: its tone if it has one, and the most significant.
/// They come in the order of their groups.
pub fn leaders(hits: &[Hit]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..hits.len()).collect();
    let rank = |&index: &usize| (hits[index].group, hits[index].kind != HitKind::Tone);
    order.sort_by(|a, b| rank(a).cmp(&rank(b)).then(hits[*b].footprint.rarity.total_cmp(&hits[*a].footprint.rarity)));
    order.dedup_by_key(|index| hits[*index].group);
    order
}

pub fn summary(hit: &Hit) -> String {
    let note = hit.note.map(|note| format!(" ({})", note.name())).unwrap_or_default();
    let period = hit.period_s.map(|period| format!(", period {period:.4} s"));
    let extra = period.or(hit.delay_s.map(|delay| format!(", echo after {:.4} s", delay / 2.0))).unwrap_or_default();
    let Hit { frequency_hz, drift_hz_per_s, time_s, power, .. } = hit;
    if let (Some(Note::Wideband), Some(duration_s)) = (hit.note, hit.duration_s) {
        return format!("wideband burst at {time_s:.3} s: power {power:.1}, for {duration_s:.4} s{extra}");
    }
    let strength = match (hit.kind, hit.cn0_db_hz.zip(hit.sigma)) {
        (HitKind::Tone, Some((cn0, sigma))) => format!("{cn0:.1} dB-Hz, {sigma:.1} sigma"),
        _ => format!("power {power:.1}"),
    };
    format!(
        "{}{note} at {frequency_hz:.2} Hz and {time_s:.2} s: {strength}, drift {drift_hz_per_s:+.3} Hz/s{extra}",
        hit.kind.name()
    )
}

impl Page<'_> {
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let (title, style) = (escape_html(self.title), include_str!("page.css"));
        writeln!(
            out,
            "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\"><meta name=\"viewport\" content=\"width=device-width\">"
        )?;
        writeln!(
            out,
            "<title>{title}</title><link rel=\"icon\" href=\"data:,\"><style>{style}</style></head><body><h1>{title}</h1><dl>"
        )?;
        for (name, value) in self.facts {
            writeln!(out, "<dt>{}</dt><dd>{}</dd>", escape_html(name), escape_html(value))?;
        }
        writeln!(out, "</dl><h2>Hits: {}</h2>", self.hits.len())?;
        if self.hits.is_empty() {
            writeln!(out, "<p>Nothing rose above the thresholds.</p>")?;
        } else {
            self.write_overview(out)?;
            self.write_table(out)?;
            writeln!(out, "<h2>The strongest</h2>")?;
        }
        for (index, pictures) in &self.pictures {
            let heading = escape_html(&summary(&self.hits[*index]));
            writeln!(
                out,
                "<section id=\"hit{index}\"><h3>{}. {heading}</h3>{}</section>",
                index + 1,
                pictures.concat()
            )?;
        }
        writeln!(
            out,
            "<footer>multibeam {}</footer><script>{}</script></body></html>",
            env!("CARGO_PKG_VERSION"),
            include_str!("page.js")
        )
    }

    fn shown(&self) -> &[Hit] {
        &self.hits[..self.hits.len().min(MOST_ROWS)]
    }

    fn write_overview(&self, out: &mut dyn Write) -> io::Result<()> {
        let (unit, scale) =
            if self.shown().iter().any(|hit| hit.frequency_hz.abs() >= 1e6) { ("MHz", 1e6) } else { ("Hz", 1.0) };
        let x = Axis::around(
            format!("frequency, {unit}"),
            self.shown().iter().flat_map(|hit| [-1.0, 1.0].map(|side| (hit.frequency_hz + side) / scale)),
        );
        let y = Axis::around("drift, Hz/s", self.shown().iter().map(|hit| hit.drift_hz_per_s).chain([0.0]));
        let mut plot = Plot::new("Larger dots are stronger", WIDE, x, y);
        for hit in self.shown() {
            plot.dot(
                hit.kind.name(),
                (hit.frequency_hz / scale, hit.drift_hz_per_s),
                3.0 + hit.power.max(1.0).log10().min(6.0) * 1.5,
                &summary(hit),
            );
        }
        let present = HitKind::ALL.into_iter().filter(|&kind| self.shown().iter().any(|hit| hit.kind == kind));
        let legend: String = present.map(|kind| format!("<span class=\"{0}\">● {0}</span> ", kind.name())).collect();
        writeln!(out, "{}<p class=\"legend\">{legend}</p>", plot.svg())
    }

    fn write_table(&self, out: &mut dyn Write) -> io::Result<()> {
        if self.hits.len() > MOST_ROWS {
            writeln!(out, "<p>The {MOST_ROWS} strongest are shown.</p>")?;
        }
        // Columns that no hit fills are left out.
        let is_filled =
            |field: &Field| !matches!(field, Field::Empty) && !matches!(field, Field::Text(text) if text.is_empty());
        let rows: Vec<_> = self.shown().iter().map(tables::fields).collect();
        let columns: Vec<usize> =
            (0..HEADINGS.len()).filter(|&column| rows.iter().any(|row| is_filled(&row[column]))).collect();
        let headings = ["#"].into_iter().chain(columns.iter().map(|&column| HEADINGS[column]));
        let headings: String = headings.map(|heading| format!("<th><button>{heading}</button></th>")).collect();
        writeln!(out, "<div class=\"scroll\"><table><thead><tr>{headings}</tr></thead><tbody>")?;
        for (index, row) in rows.iter().enumerate() {
            let cell = |field: Field| match field {
                Field::Text(text) => format!("<td class=\"text\">{}</td>", escape_html(&text)),
                Field::Count(count) => format!("<td>{count}</td>"),
                Field::Number(number) => format!("<td>{number:.*}</td>", if number.abs() < 10.0 { 4 } else { 2 }),
                Field::Empty => "<td></td>".into(),
            };
            let is_pictured = self.pictures.iter().any(|picture| picture.0 == index);
            let number = if is_pictured {
                format!("<a href=\"#hit{index}\">{}</a>", index + 1)
            } else {
                (index + 1).to_string()
            };
            writeln!(
                out,
                "<tr><td>{number}</td>{}</tr>",
                columns.iter().map(|&column| cell(row[column].clone())).collect::<String>()
            )?;
        }
        writeln!(out, "</tbody></table></div>")
    }
}
