//! A search's tables, annotations and report.

use std::io::{self, Write};
use std::path::Path;

use super::pictures::Pictures;
use super::plan::SearchPlan;
use super::preface::Preface;
use crate::error::Error;
use crate::input::sigmf::{Annotation, annotated};
use crate::report::page::{self, Page};
use crate::report::{Hit, HitKind, Note, tables, turbo_seti};
use crate::system::files;

pub const REPORT: &str = "report.html";
pub const FINISHED: &str = "finished.multibeam";
pub const NAMES: [&str; 7] =
    ["hits.csv", "hits.json", "hits.dat", "annotations.sigmf-meta", "annotations.sigmf-data", REPORT, FINISHED];

pub struct Outputs<'a> {
    pub plan: &'a SearchPlan,
    pub preface: Preface,
    pub hits: &'a [Hit],
    pub pictures: Pictures,
}

/// Replaces a file of a folder, whole or not at all.
pub fn write_in(
    folder: &Path,
    name: &str,
    content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Error> {
    files::write_whole(&folder.join(name), content).map_err(Error::writing(&folder.join(name)))
}

impl Outputs<'_> {
    pub fn write(self, folder: &Path) -> Result<(), Error> {
        let Self { plan: SearchPlan { recording, options, .. }, preface, hits, pictures } = self;
        let [csv, json, dat, meta, data, report, _] = NAMES;
        write_in(folder, csv, |out| tables::write_csv(out, hits))?;
        write_in(folder, json, |out| tables::write_json(out, hits))?;
        write_in(folder, dat, |out| turbo_seti::write(out, recording, options.max_drift, hits))?;
        let band = recording.band();
        let marks = page::leaders(hits).into_iter().map(|index| annotation(index, &hits[index], &band));
        if let Some(content) = annotated(recording, marks) {
            write_in(folder, meta, |out| Ok(serde_json::to_writer_pretty(out, &content)?))?;
            // Viewers look for the samples under the metadata's name. Where no link can be made, users make their own.
            let samples = recording.metadata.dataset.as_ref().map(|dataset| &dataset.data);
            if let Some(Err(cause)) = samples.map(|samples| files::link(samples, &folder.join(data))) {
                log::debug!("{data} could not be linked to the samples: {cause}");
            }
        }
        let facts = Vec::from_iter(preface.facts.iter().map(|(name, value)| (name.as_str(), value.clone())));
        let band = Some((&preface.overview, options.masks.excluded.as_slice()));
        let page = Page { title: &format!("Search of {}", recording.name()), facts: &facts, band, hits, pictures };
        write_in(folder, report, |out| page.write(out))
    }
}

fn annotation(index: usize, hit: &Hit, band: &std::ops::Range<f64>) -> Annotation {
    let half = hit.duration_s.unwrap_or(hit.footprint.span_s) / 2.0;
    let seconds = (hit.time_s - half).max(0.0)..hit.time_s + half;
    let [first, last] = [seconds.start, seconds.end].map(|time| hit.frequency_at(time));
    let hull = hit.footprint.track.as_ref().map_or(first.min(last)..first.max(last), |track| track.hull(&seconds));
    let reach = hit.bin_width_hz.max(hit.width_hz.unwrap_or(0.0)) / 2.0;
    let is_wide = hit.kind == HitKind::Autocorr || hit.note == Some(Note::Wideband) && hit.width_hz.is_none();
    let hz = if is_wide { band.clone() } else { hull.start - reach..hull.end + reach };
    Annotation { seconds, hz, label: format!("{} {}", hit.kind.name(), index + 1), comment: page::summary(hit) }
}
