//! Reads and writes SigMF, the Signal Metadata Format.
//!
//! A recording is a `.sigmf-data` file of samples and a `.sigmf-meta` file of JSON, side by side or in a tar archive.
//! The metadata divides the samples into *captures*, each of which may have a new frequency or follow a gap.

mod annotations;
pub(super) mod archive;
mod captures;
mod dataset;
mod meta;
mod paths;
mod write;

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::encoding::Encoding;
use super::interleaved::Interleaved;
use super::opening::Opening;
use super::runs::Runs;
use crate::error::{Error, OptionName};
use crate::model::StreamId;
use crate::system::files;
use meta::{Capture, META_BYTES, Meta};

pub use annotations::{Annotation, annotated};
pub use dataset::SigmfDataset;
pub use paths::{data_path, is_meta, is_named, meta_path};
pub use write::{Description, draft};

/// A recording's metadata, and where its samples lie.
struct LocatedSamples {
    meta: Meta,
    data_path: PathBuf,
    bytes: Range<u64>,
}

/// Finds both parts of a recording, from the path of either file, of their common stem, or of an archive.
fn locate(opening: &mut Opening) -> Result<LocatedSamples, Error> {
    let path = opening.path;
    let meta_path = meta_path(path);
    if !is_named(path) && path.is_file() && !meta_path.exists() {
        let (meta, bytes) = archive::open(opening)?;
        return Ok(LocatedSamples { meta, data_path: path.into(), bytes });
    }
    let cannot_read = |file: &Path, cause: &dyn std::fmt::Display| {
        Error::about(path)(format!("cannot read {}: {cause}", file.display()))
    };
    let text = files::read_bounded(&meta_path, META_BYTES).map_err(|cause| cannot_read(&meta_path, &cause))?;
    let meta = Meta::parse(&text).map_err(Error::about(path))?;
    let data_path = match meta.global.dataset.as_deref().and_then(Path::file_name) {
        Some(name) => meta_path.with_file_name(name),
        None => paths::data_path(&meta_path),
    };
    let (_, size) = opening.open_data(&data_path).map_err(|error| match error {
        Error::Read { cause, .. } => cannot_read(&data_path, &cause),
        error => error,
    })?;
    opening.metadata.dataset =
        Some(SigmfDataset { meta: String::from_utf8_lossy(&text).into(), data: data_path.clone() });
    Ok(LocatedSamples { meta, data_path, bytes: 0..size })
}

pub(super) fn open(opening: &mut Opening) -> Result<Interleaved, Error> {
    let LocatedSamples { meta: Meta { global, mut captures }, data_path, bytes } = locate(opening)?;
    let encoding: Encoding =
        global.datatype.parse().map_err(|cause| opening.refuse(format!("core:datatype: {cause}")))?;
    let rate = opening.resolve_rate(global.rate, "it has no core:sample_rate")?;
    opening.metadata.observation.site = global.site();
    opening.metadata.description = global.description.unwrap_or_default();

    let header_bytes = captures.iter().map(|capture| capture.header_bytes);
    let non_sample_bytes = header_bytes.fold(global.trailing_bytes, u64::saturating_add);
    let sample_bytes = (bytes.end - bytes.start).saturating_sub(non_sample_bytes);
    let channels = global.channels.max(1) as usize;
    let stride_bits = encoding.sample_bits() * channels as u64;
    let total_samples = opening.whole_samples(&data_path, sample_bytes, stride_bits);
    drop_missing_captures(opening, &mut captures, &data_path, total_samples);

    // Channels are other antennas on the same frequencies, so only one is searched.
    let offset_bits = opening.selected(OptionName::Channel, channels)?.start as u64 * encoding.sample_bits();
    if channels > 1 && opening.options.channel.is_none() {
        opening.warn(format!("reading channel 0 of {channels}"), Some(OptionName::Channel));
    }

    let mut source = Interleaved::new(&data_path, encoding, stride_bits);
    for tuning in find_tunings(opening, &captures, rate, bytes.start, stride_bits, total_samples) {
        source.add(StreamId::default(), rate, tuning.center_hz, &tuning.runs, offset_bits);
    }
    Ok(source)
}

/// Drops the captures of which the file has no samples, and warns where the captures and the samples do not match.
fn drop_missing_captures(opening: &mut Opening, captures: &mut Vec<Capture>, data_path: &Path, total_samples: u64) {
    if captures.iter().any(|capture| capture.first_sample > total_samples) {
        let text = format!("{} is cut off before its last capture; reading it as far as it goes", data_path.display());
        opening.warn(text, None);
    }
    captures.retain(|capture| capture.first_sample < total_samples);
    if let Some(first) = captures.first().map(|capture| capture.first_sample).filter(|&first| first > 0) {
        opening.warn(format!("the first {first} samples belong to no capture, and are left out"), None);
    }
}

/// Consecutive captures at one centre frequency, which become one stream.
struct TunedCaptures {
    center_hz: f64,
    runs: Runs,
}

/// Groups the captures. One that retunes starts a new stream, and one that follows a gap starts a new run.
fn find_tunings(
    opening: &mut Opening,
    captures: &[Capture],
    rate: f64,
    first_byte: u64,
    stride_bits: u64,
    total_samples: u64,
) -> Vec<TunedCaptures> {
    let first_stated_hz = captures.iter().find_map(|capture| capture.frequency);
    let starts_after_gaps = captures::starts_after_gaps(opening, captures, rate);
    let mut tunings: Vec<TunedCaptures> = Vec::new();
    let mut skipped_bytes = first_byte;
    for (index, (capture, start_after_gap_s)) in captures.iter().zip(starts_after_gaps).enumerate() {
        let last_hz = tunings.last().map(|tuning| tuning.center_hz);
        let last_end_s = tunings.last().and_then(|tuning| tuning.runs.runs.last()).map_or(0.0, |run| run.end_s(rate));
        let center_hz = opening.resolve_center_hz(capture.frequency.or(last_hz).or(first_stated_hz));
        let is_retuned = last_hz != Some(center_hz);
        if is_retuned {
            tunings.push(TunedCaptures { center_hz, runs: Runs::default() });
        }
        let Some(TunedCaptures { runs, .. }) = tunings.last_mut() else { continue };
        if is_retuned || start_after_gap_s.is_some() {
            runs.begin(start_after_gap_s.unwrap_or(last_end_s), (index > 0).then_some(index));
        }
        skipped_bytes += capture.header_bytes;
        let end_sample = captures.get(index + 1).map_or(total_samples, |next| next.first_sample);
        runs.push(0, 8 * skipped_bytes + capture.first_sample * stride_bits, end_sample - capture.first_sample);
    }
    tunings
}
