//! Writes a search's outputs: the tables of hits, SigMF annotations, the report, and the finished search itself.
//!
//! Each is drafted first, and all are committed to the folder together.

use std::path::Path;

use super::finished;
use super::finished::FINISHED;
use super::finished_jobs::Finished;
use super::ids::id_prefix;
use super::plan::SearchPlan;
use super::preface::Preface;
use super::table::HitRows;
use crate::error::Error;
use crate::format::saved::Fingerprint;
use crate::format::saved::manifest_v2::SearchManifestV2;
use crate::input::Recording;
use crate::input::sigmf::{Annotation, annotated};
use crate::model::{BlindRegion, Hit, HitKind, Note, Observation};
use crate::report::depth;
use crate::report::gallery::Gallery;
use crate::report::links::REPORT;
use crate::report::page;
use crate::report::page::Page;
use crate::report::page::SearchedBand;
use crate::report::{tables, turbo_seti};
use crate::system::files;
use crate::system::output::Draft;
use crate::system::output_folder::{Contents, OutputFolder, OutputNames};

pub const COVERAGE: &str = "coverage.csv";
const CSV: &str = "hits.csv";
const JSON: &str = "hits.json";
const DAT: &str = "hits.dat";
pub const TRACKS: &str = "tracks.csv";
const LIMITS: &str = "limits.csv";
const BLIND: &str = "blind.csv";
const ANNOTATIONS: &str = "annotations.sigmf-meta";

/// Viewers look for the samples under the annotations' name. Where no link can be made, users make their own.
const SAMPLES_LINK: &str = "annotations.sigmf-data";

pub const OF_SEARCH: OutputNames = OutputNames {
    record: ".multibeam-search",
    files: &[CSV, JSON, DAT, TRACKS, LIMITS, BLIND, ANNOTATIONS, REPORT, FINISHED, COVERAGE],
    link: Some(SAMPLES_LINK),
};

pub struct Outputs<'a> {
    pub plan: &'a SearchPlan,
    pub preface: Preface,
    pub rows: &'a HitRows,
    pub blind: Vec<BlindRegion>,
    pub gallery: Gallery,
}

/// Drafts what is stored of a search whose jobs are all finished.
pub fn draft_finished(
    folder: &OutputFolder,
    plan: &SearchPlan,
    manifest: SearchManifestV2,
    finished: &Finished,
) -> Result<Draft, Error> {
    folder.draft(FINISHED, |out| finished::write(out, manifest, plan.options.shard(), finished))
}

/// Names all that a command's outputs depend on.
pub fn identity(command: &str, search: &Fingerprint, recording: &Recording) -> String {
    let version = env!("CARGO_PKG_VERSION");
    let Observation { start, site, pointing, .. } = recording.observation();
    let start = start.map(|start| start.to_string()).unwrap_or_default();
    format!("{version} {command} {} {start} {site:?} {pointing:?} {}", files::hex(search), recording.name())
}

/// Removes the link from a search's folder to samples that are about to be deleted.
pub fn unlink_samples(folder: &Path, samples: &Path) {
    let link = folder.join(SAMPLES_LINK);
    if same_file::is_same_file(&link, samples).unwrap_or(false) {
        let _ = files::remove(&link);
    }
}

impl Outputs<'_> {
    /// `drafts` are any further outputs that belong with these.
    pub fn write(self, folder: &mut OutputFolder, mut drafts: Vec<Draft>, contents: Contents) -> Result<(), Error> {
        let Self {
            plan: plan @ SearchPlan { recording, options, .. },
            preface,
            rows: HitRows { hits, masked_hits, .. },
            blind,
            gallery,
        } = self;
        drafts.push(folder.draft(CSV, |out| tables::write_csv(out, hits))?);
        drafts.push(folder.draft(JSON, |out| tables::write_json(out, hits))?);
        drafts.push(folder.draft(DAT, |out| turbo_seti::write(out, recording, options.max_drift, hits))?);
        drafts.push(folder.draft(TRACKS, |out| tables::write_tracks(out, hits))?);
        drafts.push(folder.draft(LIMITS, |out| depth::write_limits(out, &preface.limits))?);
        drafts.push(folder.draft(BLIND, |out| depth::write_blind(out, &blind))?);

        let annotations = page::leaders(hits).into_iter().map(|index| annotation(index, &hits[index], recording));
        if let Some(content) = annotated(recording, annotations) {
            drafts.push(folder.draft(ANNOTATIONS, |out| Ok(serde_json::to_writer_pretty(out, &content)?))?);
        }

        let facts = Vec::from_iter(preface.facts.iter().map(|(name, value)| (name.as_str(), value.clone())));
        let band = Some(SearchedBand {
            overview: &preface.overview,
            masks: &options.masks.excluded,
            limits: &preface.limits,
            blind: &blind,
            is_limited: options.limits(recording),
            is_long: plan.outlasts_a_stretch(),
            masked_hits: *masked_hits,
        });
        let title = &format!("Search of {}", recording.name());
        let page = Page { title, facts: &facts, band, hits, id_prefix: &id_prefix(recording, hits), gallery };
        drafts.push(folder.draft(REPORT, |out| page.write(out))?);
        // The finished search goes in last, so that a folder which has it has all.
        drafts.sort_by_key(|draft| draft.path.ends_with(FINISHED));
        let samples = recording.metadata.dataset.as_ref().map(|dataset| dataset.data.as_path());
        folder.commit(drafts, samples, Some(contents))
    }
}

/// The box in time and frequency that a SigMF viewer draws around a hit.
fn annotation(index: usize, hit: &Hit, recording: &Recording) -> Annotation {
    let half_duration_s = hit.duration_s.unwrap_or(hit.footprint.span_s) / 2.0;
    let seconds = (hit.time_s - half_duration_s).max(0.0)..hit.time_s + half_duration_s;
    let [start_hz, end_hz] = [seconds.start, seconds.end].map(|time| hit.frequency_at(time));
    let swept_hz =
        hit.footprint.track.as_ref().map_or(start_hz.min(end_hz)..start_hz.max(end_hz), |track| track.hull(&seconds));
    let half_width_hz = hit.bin_width_hz.max(hit.width_hz.unwrap_or(0.0)) / 2.0;
    let fills_band = hit.kind == HitKind::Autocorr || hit.note == Some(Note::Wideband) && hit.width_hz.is_none();
    // A viewer shows the samples as they were recorded.
    let shifts_hz = recording.doppler_shifts_hz(&seconds);
    let recorded_hz = swept_hz.start + shifts_hz.start - half_width_hz..swept_hz.end + shifts_hz.end + half_width_hz;
    let hz = if fills_band { recording.band() } else { recorded_hz };
    Annotation { seconds, hz, label: format!("{} {}", hit.kind.name(), index + 1), comment: page::summary(hit) }
}
