//! Opens a recording of any format as streams of samples.

mod guppi;
pub mod sigmf;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::str::FromStr;

use time::OffsetDateTime;

use super::stream::{Encoding, Stream};

#[derive(Debug, thiserror::Error)]
pub enum RecordingError {
    #[error("cannot read: {0}")]
    Read(#[from] io::Error),
    #[error("{0}")]
    Content(String),
}

impl From<String> for RecordingError {
    fn from(cause: String) -> Self {
        Self::Content(cause)
    }
}

type Result<T> = std::result::Result<T, RecordingError>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Raw(Encoding),
    Sigmf,
    Guppi,
}

impl FromStr for Format {
    type Err = String;

    fn from_str(name: &str) -> std::result::Result<Self, String> {
        match name {
            "sigmf" => Ok(Self::Sigmf),
            "guppi" => Ok(Self::Guppi),
            _ => name.parse().map(Self::Raw),
        }
    }
}

/// What the user says of a recording. It overrides what the file says.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hints {
    pub format: Option<Format>,
    pub rate: Option<f64>,
    pub center_hz: Option<f64>,
    pub channel: Option<usize>,
    pub polarisation: Option<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Recording {
    pub streams: Vec<Stream>,
    pub start: Option<OffsetDateTime>,
    /// Free text from the file.
    pub description: String,
    /// Right ascension in hours, and declination in degrees.
    pub pointing: Option<(f64, f64)>,
}

impl Recording {
    pub fn open(path: &Path, hints: Hints) -> Result<Self> {
        let format = hints.format.map_or_else(|| guess_format(path), Ok)?;
        if format != Format::Guppi && hints.polarisation.is_some_and(|index| index > 0) {
            return Err(String::from("--polarisation: only GUPPI files have more than one").into());
        }
        let mut recording = match format {
            Format::Raw(encoding) => open_raw(path, encoding, hints),
            Format::Sigmf => sigmf::open(path, hints),
            Format::Guppi => guppi::open(path, hints),
        }?;
        recording.streams.retain(|stream| stream.samples > 0);
        if recording.streams.is_empty() {
            return Err(String::from("it holds no samples").into());
        }
        let is_sane = |stream: &Stream| (1e-3..=1e12).contains(&stream.rate) && stream.center_hz.abs() <= 1e14;
        if let Some(odd) = recording.streams.iter().find(|stream| !is_sane(stream)) {
            return Err(format!(
                "{:e} samples/s at {:e} Hz make no sense; give --rate and --center",
                odd.rate, odd.center_hz
            )
            .into());
        }
        Ok(recording)
    }

    pub fn start_jd(&self) -> Option<f64> {
        self.start.map(|start| 2_440_587.5 + start.unix_timestamp_nanos() as f64 / 86_400e9)
    }
}

fn guess_format(path: &Path) -> Result<Format> {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let raw = match &*extension {
        "sigmf-meta" | "sigmf-data" => return Ok(Format::Sigmf),
        _ if !path.exists() && sigmf::meta_path(path).exists() => return Ok(Format::Sigmf),
        "cu8" | "u8" => "cu8",
        "ci8" | "cs8" | "sc8" | "s8" => "ci8",
        "ci16" | "cs16" | "sc16" | "s16" | "ci16_le" => "ci16_le",
        "cf32" | "fc32" | "c64" | "cfile" | "complex64" | "cf32_le" => "cf32_le",
        "cf64" | "fc64" | "c128" => "cf64_le",
        _ => {
            let mut head = Vec::new();
            File::open(path)?.take(guppi::CARD as u64).read_to_end(&mut head)?;
            return Err(String::from(match &*extension {
                _ if guppi::is_card(&head) => return Ok(Format::Guppi),
                "sigmf" => "it is a SigMF archive; unpack it with `tar xf`, and name the .sigmf-meta file",
                "wav" => "WAV is not read; convert it with `sox IN.wav -t f32 OUT.cf32`",
                "wu" | "sah" => "it is a work unit or a result, not a recording; `multibeam run` searches units",
                _ => "its name does not tell the sample type; give --format cu8, ci8, ci16_le or cf32_le",
            })
            .into());
        }
    };
    Ok(raw.parse()?)
}

/// A recording is read several times over, so it cannot be a pipe.
fn file_size(path: &Path) -> io::Result<u64> {
    let found = std::fs::metadata(path)?;
    if found.is_file() { Ok(found.len()) } else { Err(io::Error::other("not a regular file")) }
}

/// How many whole samples some bytes hold.
fn whole_samples(path: &Path, bytes: u64, stride: usize) -> u64 {
    if !bytes.is_multiple_of(stride as u64) {
        log::warn!("warning: {} is cut off within a sample; reading it as far as it is whole", path.display());
    }
    bytes / stride as u64
}

/// The channels that are asked for, of `count`.
fn chosen_channels(hints: Hints, count: usize) -> Result<std::ops::Range<usize>> {
    match hints.channel {
        Some(channel) if channel >= count => {
            Err(format!("--channel {channel}: the channels are 0 to {}", count - 1).into())
        }
        Some(channel) => Ok(channel..channel + 1),
        None => Ok(0..count),
    }
}

fn open_raw(path: &Path, encoding: Encoding, hints: Hints) -> Result<Recording> {
    let samples = whole_samples(path, file_size(path)?, encoding.bytes());
    let rate = hints
        .rate
        .ok_or_else(|| String::from("a raw file does not give its sample rate; give --rate, such as --rate 2.4M"))?;
    chosen_channels(hints, 1)?;
    let stream = Stream::plain(path.into(), encoding, samples, rate, center_or_zero(hints.center_hz));
    Ok(Recording { streams: vec![stream], ..Recording::default() })
}

fn center_or_zero(center_hz: Option<f64>) -> f64 {
    center_hz.unwrap_or_else(|| {
        log::warn!("warning: no centre frequency is known, so frequencies are offsets from it; --center gives one");
        0.0
    })
}
