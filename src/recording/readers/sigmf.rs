//! SigMF: a JSON `.sigmf-meta` file beside the samples in a `.sigmf-data` file.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use byteorder::{LittleEndian, WriteBytesExt};
use num_complex::Complex64;
use serde::Deserialize;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::{Hints, Recording, Result, center_or_zero, chosen_channels, file_size, whole_samples};
use crate::format::file;
use crate::recording::stream::{Encoding, Extent, Stream};

const META_BYTES: u64 = 256 << 20;
const MOST_CHANNELS: usize = 4096;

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
fn whole<'de, D: serde::Deserializer<'de>>(input: D) -> std::result::Result<u64, D::Error> {
    let value = f64::deserialize(input)?;
    let is_whole = value >= 0.0 && value.fract() == 0.0;
    is_whole.then_some(value as u64).ok_or_else(|| serde::de::Error::custom(format!("{value} is not a whole number")))
}

impl Capture {
    fn time(&self) -> Option<OffsetDateTime> {
        let text = self.datetime.as_ref()?;
        // SigMF's times are UTC, though some writers leave out the Z.
        let time =
            OffsetDateTime::parse(text, &Rfc3339).or_else(|_| OffsetDateTime::parse(&format!("{text}Z"), &Rfc3339));
        time.inspect_err(|_| {
            log::warn!("warning: ignoring core:datetime {text:?}, which is not like 2025-11-15T17:34:32Z")
        })
        .ok()
    }
}

pub fn is_named(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "sigmf-meta" || extension == "sigmf-data")
}

pub fn meta_path(path: &Path) -> PathBuf {
    if is_named(path) { path.with_extension("sigmf-meta") } else { file::with_suffix(path, ".sigmf-meta") }
}

/// A capture that retunes, or that follows a gap in time, starts a new stream.
pub(super) fn open(path: &Path, hints: Hints) -> Result<Recording> {
    let meta_path = meta_path(path);
    let bytes = file::read_bounded(&meta_path, META_BYTES)
        .map_err(|error| format!("cannot read {}: {error}", meta_path.display()))?;
    let text = String::from_utf8_lossy(&bytes);
    let Meta { global, mut captures } = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| format!("not SigMF metadata: {error}"))?;
    let encoding: Encoding = global.datatype.parse().map_err(|cause| format!("core:datatype: {cause}"))?;
    let rate = hints.rate.or(global.rate).ok_or_else(|| String::from("it has no core:sample_rate; give --rate"))?;
    let channels = global.channels.max(1) as usize;
    if channels > MOST_CHANNELS {
        return Err(format!("core:num_channels: {channels} is more than {MOST_CHANNELS}").into());
    }
    if !captures.is_sorted_by_key(|capture| capture.first) {
        return Err(String::from("its captures are not in the order of their core:sample_start").into());
    }
    if captures.is_empty() {
        captures.push(Capture::default());
    }

    let named = global.dataset.as_deref().and_then(Path::file_name);
    let data = named.map_or_else(|| meta_path.with_extension("sigmf-data"), |name| meta_path.with_file_name(name));
    let size = file_size(&data).map_err(|error| format!("cannot read {}: {error}", data.display()))?;
    let headers: u64 = captures.iter().map(|capture| capture.header_bytes).fold(0, u64::saturating_add);
    let stride = encoding.bytes() * channels;
    let total = whole_samples(&data, size.saturating_sub(headers).saturating_sub(global.trailing_bytes), stride);
    if captures.iter().any(|capture| capture.first > total) {
        log::warn!("warning: {} is cut off before its last capture; reading it as far as it goes", data.display());
    }

    // Channels are other antennas on the same frequencies, so only one is searched.
    let channel = chosen_channels(hints, channels)?.start;
    let times: Vec<_> = captures.iter().map(Capture::time).collect();
    let start = times[0];
    let (mut runs, mut skipped) = (Vec::<(Stream, Vec<Extent>)>::new(), 0);
    for (index, capture) in captures.iter().enumerate().take_while(|(_, capture)| capture.first < total) {
        skipped += capture.header_bytes;
        let samples = captures.get(index + 1).map_or(total, |next| next.first.min(total)) - capture.first;
        let offset = skipped + capture.first * stride as u64;
        let last = runs.last().map(|(stream, _)| (stream.center_hz, stream.start_s + stream.samples as f64 / rate));
        let center_hz = center_or_zero(hints.center_hz.or(capture.frequency).or(last.map(|last| last.0)));
        let follows_at = last.map_or(0.0, |last| last.1);
        let start_s = start.zip(times[index]).map_or(follows_at, |(start, own)| (own - start).as_seconds_f64());
        match runs.last_mut() {
            Some((stream, extents)) if stream.center_hz == center_hz && (start_s - follows_at).abs() < 0.01 => {
                extents.push(Extent { first: stream.samples, offset });
                stream.samples += samples;
            }
            _ => {
                let label = if index > 0 { format!("capture {index}") } else { String::new() };
                let plain = Stream::plain(data.clone(), encoding, samples, rate, center_hz);
                let stream = Stream { label, stride, offset: (channel * encoding.bytes()) as u64, start_s, ..plain };
                runs.push((stream, vec![Extent { first: 0, offset }]));
            }
        }
    }
    if channels > 1 && hints.channel.is_none() {
        log::warn!("warning: reading channel 0 of {channels}; --channel chooses another");
    }
    let streams = runs.into_iter().map(|(stream, extents)| Stream { extents: extents.into(), ..stream }).collect();
    Ok(Recording { streams, start, description: global.description.unwrap_or_default(), pointing: None })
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
    file::write_whole(&meta_path.with_extension("sigmf-data"), |out| {
        samples.try_for_each(|sample| write_sample(out, sample))
    })?;
    let meta = serde_json::json!({
        "global": {"core:datatype": "cf32_le", "core:sample_rate": rate, "core:version": "1.2.0", "core:description": description},
        "captures": [{"core:sample_start": 0, "core:frequency": center_hz}],
        "annotations": [],
    });
    file::write_whole(&meta_path, |out| writeln!(out, "{meta:#}"))
}
