//! Between a plan and its outline, which can stand in for the recording.

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use time::OffsetDateTime;

use super::masks::Masks;
use super::plan::SearchPlan;
use super::preface::Preface;
use super::tile::SIGNALS_AT_ONCE;
use super::{SearchOptions, saved};
use crate::error::Error;
use crate::format::saved::outline_v1::{FileV1, OptionsV1, OutlineV1, ShapeV1, StreamV1};
use crate::input::{
    Absent, Content, Filterbank, Metadata, OpenOptions, Polarisation, Recording, Run, Start, Stream, StreamId,
};
use crate::report::overview::Overview;
use crate::science::PerKind;

pub fn nanoseconds(time: SystemTime) -> i128 {
    OffsetDateTime::from(time).unix_timestamp_nanos()
}

fn time_of(nanoseconds: Option<i128>) -> Option<OffsetDateTime> {
    OffsetDateTime::from_unix_timestamp_nanos(nanoseconds?).ok()
}

fn wide(number: Option<usize>) -> Option<u64> {
    number.map(|number| number as u64)
}

fn narrow(number: Option<u64>) -> Option<usize> {
    number.map(|number| number as usize)
}

fn parts_of(plan: &SearchPlan) -> (u64, u64) {
    (plan.subbands().count() as u64, plan.tiles().count() as u64)
}

pub fn outline(plan: &SearchPlan, preface: &Preface) -> Result<OutlineV1, Error> {
    let SearchPlan { recording, options, .. } = plan;
    let (metadata, given) = (&recording.metadata, recording.options);
    let ends = |range: &std::ops::RangeInclusive<f64>| (*range.start(), *range.end());
    Ok(OutlineV1 {
        fingerprint: saved::fingerprint(plan).map_err(Error::reading(&recording.path))?,
        tones_fingerprint: saved::fingerprint_of_tones(plan).map_err(Error::reading(&recording.path))?,
        file: FileV1 {
            path: std::path::absolute(&recording.path).unwrap_or(recording.path.clone()).to_string_lossy().into(),
            modified: metadata.modified.map(nanoseconds),
            start: recording.time_at(0.0).map(OffsetDateTime::unix_timestamp_nanos),
            source: metadata.source.clone(),
            pointing: metadata.pointing,
            is_real: metadata.is_real,
            format: given.format.map(|format| format.word()),
            sample_rate: given.sample_rate,
            center_hz: given.center_hz,
            given_start: given.start.map(nanoseconds),
            selected: [given.channel, given.polarisation, given.antenna].map(wide),
        },
        shape: shape_of(&recording.content),
        options: OptionsV1 {
            max_drift: options.max_drift,
            tones: plan.tones.is_some() || plan.filterbank.is_some(),
            kinds: options.kinds.0,
            coherence_s: options.coherence_s,
            integration_s: options.integration_s,
            threshold: options.threshold,
            beam_crossing_s: options.beam_crossing_s,
            hz: ends(&options.hz),
            seconds: ends(&options.seconds),
            excluded: options.masks.excluded.iter().map(ends).collect(),
            min_drift: options.masks.min_drift,
        },
        parts: parts_of(plan),
        facts: preface.facts.clone(),
        overview: preface.overview.powers.clone(),
    })
}

fn shape_of(content: &Content) -> ShapeV1 {
    let freeze = |&Stream { id, rate, center_hz, ref runs }: &Stream| StreamV1 {
        id: [id.channel, id.polarisation.map(|which| which as usize), id.antenna].map(wide),
        rate,
        center_hz,
        runs: runs.iter().map(|run| (run.start_s, run.samples, wide(run.capture))).collect(),
    };
    match content {
        Content::Voltages(source) => ShapeV1::Voltages(source.streams().iter().map(freeze).collect()),
        Content::Powers(own) => ShapeV1::Powers {
            spectra: own.spectra,
            channels: own.channels as u64,
            axes: [own.first_hz, own.step_hz, own.spectrum_s],
            coarse: wide(own.coarse),
        },
    }
}

/// Opens the recording where it was, and as it was opened.
pub fn reopen(
    FileV1 { path, format, sample_rate, center_hz, given_start, selected, .. }: &FileV1,
) -> Result<Recording, Error> {
    let ([channel, polarisation, antenna], start) = (selected.map(narrow), time_of(*given_start).map(SystemTime::from));
    let (format, sample_rate, center_hz) = (format.as_deref().map(str::parse).transpose()?, *sample_rate, *center_hz);
    Recording::open_with(path, &OpenOptions { format, sample_rate, center_hz, start, channel, polarisation, antenna })
}

/// It has the recording's shape, and cannot be read.
fn stand_in(OutlineV1 { file, shape, .. }: &OutlineV1) -> Result<Recording, Error> {
    let thaw = |own: &StreamV1| {
        let [channel, polarisation, antenna] = own.id.map(narrow);
        let polarisation =
            polarisation.map(|which| if which == 0 { Polarisation::First } else { Polarisation::Second });
        let runs =
            own.runs.iter().map(|&(start_s, samples, capture)| Run { start_s, samples, capture: narrow(capture) });
        Stream {
            id: StreamId { channel, polarisation, antenna },
            rate: own.rate,
            center_hz: own.center_hz,
            runs: runs.collect(),
        }
    };
    let content = match *shape {
        ShapeV1::Voltages(ref streams) => Content::Voltages(Arc::new(Absent(streams.iter().map(thaw).collect()))),
        ShapeV1::Powers { spectra, channels, axes, coarse } => {
            Content::Powers(Filterbank::of(Absent(Vec::new()), spectra, channels as usize, axes, narrow(coarse)).into())
        }
    };
    let (start, source) = (time_of(file.start).map(Start::Utc), file.source.clone());
    let metadata = Metadata { start, source, pointing: file.pointing, is_real: file.is_real, ..Metadata::default() };
    Recording::new(content, file.path.as_ref(), metadata, Vec::new())
}

/// A search as it was planned before.
pub struct Replanned {
    pub plan: SearchPlan,
    pub preface: Preface,
    /// Whether the plan's recording can be read.
    pub is_at_hand: bool,
}

/// `path` is where the outline was found.
pub fn replan(outline: &OutlineV1, path: &Path, memory: usize) -> Result<Replanned, Error> {
    let &OptionsV1 { max_drift, tones, kinds, coherence_s, integration_s, threshold, beam_crossing_s, .. } =
        &outline.options;
    let &OptionsV1 { hz, seconds, ref excluded, min_drift, .. } = &outline.options;
    let options = SearchOptions {
        kinds: PerKind(kinds),
        hz: hz.0..=hz.1,
        seconds: seconds.0..=seconds.1,
        masks: Masks { excluded: excluded.iter().map(|own| own.0..=own.1).collect(), min_drift },
        max_drift,
        tones,
        coherence_s,
        integration_s,
        threshold,
        beam_crossing_s,
        memory,
        ..SearchOptions::default()
    };
    let mut plan = SearchPlan::new(&stand_in(outline)?, &options, SIGNALS_AT_ONCE)?;
    if parts_of(&plan) != outline.parts {
        return Err(Error::about(path)("another version of multibeam planned this search, and cut it differently"));
    }
    let overview = Overview {
        powers: outline.overview.clone(),
        hz: plan.recording.band(),
        seconds: 0.0..plan.recording.duration_s(),
        unsearched: Vec::new(),
    };
    let real = reopen(&outline.file).and_then(|recording| SearchPlan::new(&recording, &options, SIGNALS_AT_ONCE));
    let real = real.ok().filter(|real| saved::fingerprint(real).is_ok_and(|own| own == outline.fingerprint));
    let is_at_hand = real.map(|real| plan = real).is_some();
    Ok(Replanned { plan, preface: Preface { facts: outline.facts.clone(), overview }, is_at_hand })
}
