//! SigMF: a JSON `.sigmf-meta` file beside the samples in a `.sigmf-data` file.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use byteorder::{LittleEndian, WriteBytesExt};
use num_complex::Complex64;
use serde::Deserialize;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::encoding::Encoding;
use super::interleaved::{Extent, Interleaved, Placement};
use super::opening::Opening;
use super::{Run, Stream, StreamId};
use crate::error::{Error, OptionName};
use crate::system::files;

const META_BYTES: u64 = 256 << 20;
const MOST_CHANNELS: u64 = 4096;

#[derive(Deserialize)]
struct Meta {
    global: Global,
    #[serde(default)]
    captures: Vec<Capture>,
}

#[derive(Deserialize)]
struct Global {
    #[serde(rename = "core:datatype")]
    datatype: String,
    #[serde(rename = "core:sample_rate")]
    rate: Option<f64>,
    #[serde(rename = "core:num_channels", default, deserialize_with = "whole")]
    channels: u64,
    #[serde(rename = "core:description")]
    description: Option<String>,
    #[serde(rename = "core:dataset")]
    dataset: Option<PathBuf>,
    #[serde(rename = "core:trailing_bytes", default, deserialize_with = "whole")]
    trailing_bytes: u64,
}

#[derive(Default, Deserialize)]
struct Capture {
    #[serde(rename = "core:sample_start", default, deserialize_with = "whole")]
    first: u64,
    #[serde(rename = "core:frequency")]
    frequency: Option<f64>,
    #[serde(rename = "core:datetime")]
    datetime: Option<String>,
    #[serde(rename = "core:header_bytes", default, deserialize_with = "whole")]
    header_bytes: u64,
}

/// Some writers give every number a decimal point.
fn whole<'de, D: serde::Deserializer<'de>>(input: D) -> Result<u64, D::Error> {
    let value = f64::deserialize(input)?;
    let is_whole = value >= 0.0 && value.fract() == 0.0;
    is_whole.then_some(value as u64).ok_or_else(|| serde::de::Error::custom(format!("{value} is not a whole number")))
}

impl Capture {
    fn time(&self, opening: &mut Opening) -> Option<OffsetDateTime> {
        let text = self.datetime.as_ref()?;
        // SigMF's times are UTC, though some writers leave out the Z.
        let time =
            OffsetDateTime::parse(text, &Rfc3339).or_else(|_| OffsetDateTime::parse(&format!("{text}Z"), &Rfc3339));
        time.inspect_err(|_| {
            opening.warn(format!("ignoring core:datetime {text:?}, which is not like 2025-11-15T17:34:32Z"), None);
        })
        .ok()
    }
}

pub fn is_named(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "sigmf-meta" || extension == "sigmf-data")
}

pub fn meta_path(path: &Path) -> PathBuf {
    if is_named(path) { path.with_extension("sigmf-meta") } else { files::with_suffix(path, ".sigmf-meta") }
}

impl Meta {
    fn read(path: &Path) -> Result<Self, String> {
        let bytes = files::read_bounded(path, META_BYTES)
            .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        let text = String::from_utf8_lossy(&bytes);
        let mut meta: Self = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| format!("not SigMF metadata: {error}"))?;
        if meta.global.channels > MOST_CHANNELS {
            return Err(format!("core:num_channels: {} is more than {MOST_CHANNELS}", meta.global.channels));
        }
        if !meta.captures.is_sorted_by_key(|capture| capture.first) {
            return Err("its captures are not in the order of their core:sample_start".into());
        }
        if meta.captures.is_empty() {
            meta.captures.push(Capture::default());
        }
        Ok(meta)
    }
}

pub(super) fn open(opening: &mut Opening) -> Result<Interleaved, Error> {
    let meta_path = meta_path(opening.path);
    let Meta { global, captures } = Meta::read(&meta_path).map_err(Error::about(opening.path))?;
    let encoding: Encoding =
        global.datatype.parse().map_err(|cause| opening.refuse(format!("core:datatype: {cause}")))?;
    let rate = opening.options.sample_rate.or(global.rate);
    let rate = rate.ok_or_else(|| opening.ask_for(OptionName::SampleRate, "it has no core:sample_rate"))?;
    opening.metadata.description = global.description.unwrap_or_default();

    let named = global.dataset.as_deref().and_then(Path::file_name);
    let data = named.map_or_else(|| meta_path.with_extension("sigmf-data"), |name| meta_path.with_file_name(name));
    let size =
        opening.data_size(&data).map_err(|error| opening.refuse(format!("cannot read {}: {error}", data.display())))?;
    let headers: u64 = captures.iter().map(|capture| capture.header_bytes).fold(0, u64::saturating_add);
    let channels = global.channels.max(1) as usize;
    let stride = encoding.bytes() * channels;
    let total =
        opening.whole_samples(&data, size.saturating_sub(headers).saturating_sub(global.trailing_bytes), stride);
    if captures.iter().any(|capture| capture.first > total) {
        opening
            .warn(format!("{} is cut off before its last capture; reading it as far as it goes", data.display()), None);
    }

    // Channels are other antennas on the same frequencies, so only one is searched.
    let offset = (opening.channels(channels)?.start * encoding.bytes()) as u64;
    if channels > 1 && opening.options.channel.is_none() {
        opening.warn(format!("reading channel 0 of {channels}"), Some(OptionName::Channel));
    }
    let runs = find_runs(opening, &captures, rate, total, stride);
    let stream = |same: &[TunedRun]| {
        let (center_hz, runs) = (same[0].center_hz, same.iter().map(|tuned| tuned.run).collect());
        let extents = same.iter().map(|tuned| tuned.extents.as_slice().into()).collect();
        (Stream { id: StreamId::default(), rate, center_hz, runs }, Placement { offset, extents })
    };
    let (streams, placements) = runs.chunk_by(|a, b| a.center_hz == b.center_hz).map(stream).unzip();
    Ok(Interleaved { path: data, encoding, stride, is_inverted: false, streams, placements })
}

struct TunedRun {
    center_hz: f64,
    run: Run,
    extents: Vec<Extent>,
}

/// A capture that retunes, or that follows a gap in time, starts a new run. The file holds `total` samples.
fn find_runs(opening: &mut Opening, captures: &[Capture], rate: f64, total: u64, stride: usize) -> Vec<TunedRun> {
    const SHORTEST_GAP_S: f64 = 0.01;
    let start = captures[0].time(opening);
    opening.metadata.start = start;
    let (mut runs, mut skipped) = (Vec::<TunedRun>::new(), 0);
    for (index, capture) in captures.iter().enumerate().take_while(|(_, capture)| capture.first < total) {
        skipped += capture.header_bytes;
        let samples = captures.get(index + 1).map_or(total, |next| next.first.min(total)) - capture.first;
        let offset = skipped + capture.first * stride as u64;
        let center_hz = opening.center_hz(capture.frequency.or(runs.last().map(|last| last.center_hz)));
        let follows_at = runs.last().map_or(0.0, |last| last.run.start_s + last.run.samples as f64 / rate);
        let start_s =
            start.zip(capture.time(opening)).map_or(follows_at, |(start, own)| (own - start).as_seconds_f64());
        match runs.last_mut() {
            Some(last) if last.center_hz == center_hz && (start_s - follows_at).abs() < SHORTEST_GAP_S => {
                last.extents.push(Extent { first: last.run.samples, offset });
                last.run.samples += samples;
            }
            _ => {
                let run = Run { start_s, samples, capture: (index > 0).then_some(index) };
                runs.push(TunedRun { center_hz, run, extents: vec![Extent { first: 0, offset }] });
            }
        }
    }
    runs
}

/// Writes a `cf32_le` recording.
pub fn write(
    path: &Path,
    rate: f64,
    center_hz: f64,
    description: &str,
    mut samples: impl Iterator<Item = Complex64>,
) -> io::Result<()> {
    let meta_path = meta_path(path);
    let write_sample = |out: &mut dyn Write, sample: Complex64| {
        [sample.re, sample.im].iter().try_for_each(|&part| out.write_f32::<LittleEndian>(part as f32))
    };
    files::write_whole(&meta_path.with_extension("sigmf-data"), |out| {
        samples.try_for_each(|sample| write_sample(out, sample))
    })?;
    let meta = serde_json::json!({
        "global": {"core:datatype": "cf32_le", "core:sample_rate": rate, "core:version": "1.2.0", "core:description": description},
        "captures": [{"core:sample_start": 0, "core:frequency": center_hz}],
        "annotations": [],
    });
    files::write_whole(&meta_path, |out| writeln!(out, "{meta:#}"))
}
