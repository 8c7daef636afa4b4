//! Converts between a plan and its manifest.
//!
//! A manifest is stored with a finished search or a campaign. It holds the plan, the options and the shape of the
//! recording, so the search can be reported on a machine that does not have the recording.

use std::sync::Arc;
use std::time::SystemTime;

use rayon::ThreadPool;
use time::OffsetDateTime;

use super::masks::Masks;
use super::plan::SearchPlan;
use super::preface::Preface;
use super::request::{freeze_open_options, freeze_options, shape_of};
use super::{SearchOptions, fingerprint};
use crate::cancel::CancelToken;
use crate::error::Error;
use crate::format::saved::manifest_v1::{OptionsV1, ShapeV1, StreamV1};
use crate::format::saved::manifest_v2::{FileV2, SearchManifestV2};
use crate::input::{Absent, Content, Filterbank, Metadata, OpenOptions, Recording, Revision, Run, ShiftCurve, Stream};
use crate::model::{Limit, Observation, Polarisation, RestFrame, Site, SkyPosition, Start, StreamId};
use crate::refine::downconverter::Downconverter;
use crate::report::overview::Overview;
use crate::science::PerKind;
use crate::system;

fn time_of(nanoseconds: Option<i128>) -> Option<OffsetDateTime> {
    OffsetDateTime::from_unix_timestamp_nanos(nanoseconds?).ok()
}

fn position_of((ra_hours, dec_degrees): (f64, f64)) -> SkyPosition {
    SkyPosition { ra_hours, dec_degrees }
}

fn from_stored(number: Option<u64>) -> Option<usize> {
    number.map(|number| number as usize)
}

pub fn manifest(plan: &SearchPlan, preface: &Preface, revision: &Revision) -> Result<SearchManifestV2, Error> {
    let recording = &plan.recording;
    let observation = recording.observation();
    let path = std::path::absolute(&recording.path).unwrap_or(recording.path.clone());
    Ok(SearchManifestV2 {
        fingerprint: fingerprint::of_plan(plan)?,
        tones_fingerprint: fingerprint::of_tones(plan)?,
        file: FileV2 {
            path: path.into_os_string().into_encoded_bytes(),
            modified: revision.modified.clone(),
            checksum: revision.checksum,
            start: recording.time_at(0.0).map(OffsetDateTime::unix_timestamp_nanos),
            source: observation.target.clone(),
            pointing: observation.pointing.map(|pointing| (pointing.ra_hours, pointing.dec_degrees)),
            telescope: observation.telescope.clone(),
            site: observation.site.map(Site::coordinates),
            beam: observation.beam,
            is_topocentric: observation.frame == RestFrame::Receiver,
            is_barycentric: observation.frame == RestFrame::Barycentre,
            is_real: recording.metadata.is_real,
            given: freeze_open_options(recording),
        },
        shape: shape_of(&recording.content),
        options: freeze_options(plan),
        plan: plan.freeze(),
        facts: preface.facts.clone(),
        overview: preface.overview.powers.clone(),
        has_whole_overview: false,
        limits: preface.limits.iter().map(|limit| (limit.drift_hz_per_s, limit.cn0_db_hz)).collect(),
        stream: None,
    })
}

/// The revision of the recording that was searched.
pub fn revision_of(manifest: &SearchManifestV2) -> Revision {
    Revision { modified: manifest.file.modified.clone(), checksum: manifest.file.checksum }
}

/// Whether two manifests have the same options and jobs, and read their recordings in the same way.
/// The recordings' revisions may differ.
pub fn have_one_plan(first: &SearchManifestV2, second: &SearchManifestV2) -> bool {
    // Real samples are made I/Q by transforms whose rounding differs between processors, and so do their fingerprints.
    let differ_by_rounding = first.file.is_real
        && first.file.checksum.is_some()
        && first.file.checksum == second.file.checksum
        && (&first.file.given, &first.shape, &first.options) == (&second.file.given, &second.shape, &second.options);
    first.plan == second.plan && (first.fingerprint == second.fingerprint || differ_by_rounding)
}

/// Opens the recording where it was, and as it was opened.
pub fn reopen(FileV2 { path, given, .. }: &FileV2) -> Result<Recording, Error> {
    let options = OpenOptions {
        format: given.format.as_deref().map(str::parse).transpose()?,
        sample_rate: given.sample_rate,
        center_hz: given.center_hz,
        start: time_of(given.start).map(SystemTime::from),
        channel: from_stored(given.channel),
        polarisation: from_stored(given.polarisation),
        antenna: from_stored(given.antenna),
        swap_iq: given.swap_iq,
        fine_channels: from_stored(given.fine_channels),
        site: given.site.map(Site::at),
        pointing: given.pointing.map(position_of),
    };
    let path = system::path_from_bytes(path);
    let take_out = |recording: Recording, points: &Vec<_>| recording.shifted_by(ShiftCurve::through(points.clone())?);
    given.doppler_curves.iter().try_fold(Recording::open_with(&path, &options)?, take_out).map_err(Error::about(&path))
}

/// A recording that has the streams and runs of the one that was searched, but no samples to read.
pub fn placeholder_recording(SearchManifestV2 { file, shape, .. }: &SearchManifestV2) -> Result<Recording, Error> {
    let restore_stream = |stored: &StreamV1| {
        let [channel, polarisation, antenna] = stored.id.map(from_stored);
        let polarisation =
            polarisation.map(|polarisation| if polarisation == 0 { Polarisation::First } else { Polarisation::Second });
        let runs = stored.runs.iter().map(|&(start_s, samples, capture)| Run {
            start_s,
            samples,
            capture: from_stored(capture),
        });
        Stream {
            id: StreamId { channel, polarisation, antenna },
            rate: stored.rate,
            center_hz: stored.center_hz,
            runs: runs.collect(),
        }
    };
    let content = match *shape {
        ShapeV1::Voltages(ref streams) => {
            Content::Voltages(Arc::new(Absent(streams.iter().map(restore_stream).collect())))
        }
        ShapeV1::Powers { spectra, channels, axes, coarse } => Content::Powers(
            Filterbank::of(Absent(Vec::new()), spectra, channels as usize, axes, from_stored(coarse)).into(),
        ),
    };
    let observation = Observation {
        target: file.source.clone(),
        pointing: file.pointing.map(position_of).filter(|pointing| pointing.is_known()),
        telescope: file.telescope.clone(),
        site: file.site.map(Site::at),
        beam: file.beam,
        start: time_of(file.start).map(Start::Utc),
        frame: match (file.is_topocentric, file.is_barycentric) {
            (true, _) => RestFrame::Receiver,
            (_, true) => RestFrame::Barycentre,
            _ => RestFrame::Other,
        },
    };
    let metadata = Metadata { observation, is_real: file.is_real, is_absent: true, ..Metadata::default() };
    Recording::new(content, &system::path_from_bytes(&file.path), metadata, Vec::new())
}

/// A search that has been taken up from its manifest.
pub struct RestoredSearch {
    pub plan: SearchPlan,
    pub preface: Preface,
    /// Whether the plan's recording can be read.
    pub has_recording: bool,
}

pub fn options_of(stored: &OptionsV1, memory: usize) -> SearchOptions {
    let range = |(start, end): (f64, f64)| start..=end;
    SearchOptions {
        max_drift: stored.max_drift,
        tones: stored.tones,
        kinds: PerKind(stored.kinds),
        coherence_s: stored.coherence_s,
        integration_s: stored.integration_s,
        threshold: stored.threshold,
        beam_crossing_s: stored.beam_crossing_s,
        hz: range(stored.hz),
        seconds: range(stored.seconds),
        masks: Masks { excluded: stored.excluded.iter().copied().map(range).collect(), min_drift: stored.min_drift },
        memory,
        ..SearchOptions::default()
    }
}

/// Takes up a stored search: on the recording itself if that is still there and unchanged, and otherwise on a
/// placeholder.
pub fn restore_search(
    manifest: &SearchManifestV2,
    memory: usize,
    pool: &ThreadPool,
    cancel: &CancelToken,
) -> Result<RestoredSearch, Error> {
    let options = options_of(&manifest.options, memory);
    let plan = SearchPlan::restore(&manifest.plan, &placeholder_recording(manifest)?, &options)?;
    let shown = if manifest.has_whole_overview { &SearchOptions::default() } else { &options };
    let overview = Overview {
        powers: manifest.overview.clone(),
        hz: shown.band_of(&plan.recording),
        seconds: shown.seconds_of(&plan.recording),
        unsearched: Vec::new(),
    };
    let mut preface = Preface { facts: manifest.facts.clone(), overview, limits: Vec::new() };
    let plan_on_recording = || {
        let readable = SearchPlan::restore(&manifest.plan, &reopen(&manifest.file).ok()?, &options).ok()?;
        let is_unchanged = readable.recording.is_at(&revision_of(manifest), pool, cancel).ok()? != Some(false);
        let current = self::manifest(&readable, &preface, &revision_of(manifest)).ok()?;
        // A pipe's samples are dropped as time goes on, and its fingerprint changes with them.
        let is_read_alike = readable.recording.metadata.piped.is_some() || have_one_plan(manifest, &current);
        (is_unchanged && is_read_alike).then_some(readable)
    };
    let readable = plan_on_recording();
    cancel.check()?;
    let has_recording = readable.is_some();
    let plan = readable.unwrap_or(plan);
    preface.limits = limits_of(manifest, &plan, pool, cancel)?;
    Ok(RestoredSearch { has_recording, plan, preface })
}

/// Release 0.2.0 stored no limits. Those of voltages follow from the plan, and those of a filterbank need its noise.
pub fn limits_of(
    manifest: &SearchManifestV2,
    plan: &SearchPlan,
    pool: &ThreadPool,
    cancel: &CancelToken,
) -> Result<Vec<Limit>, Error> {
    if manifest.limits.is_empty() && (!plan.recording.metadata.is_absent || plan.filterbank().is_none()) {
        let downconverter = Downconverter::new(&plan.recording, pool, plan.options.memory, cancel);
        return Ok(super::limits::depth(plan, &downconverter)?.limits);
    }
    Ok(manifest.limits.iter().map(|&(drift_hz_per_s, cn0_db_hz)| Limit { drift_hz_per_s, cn0_db_hz }).collect())
}
