//! One of a campaign's units, which holds some samples and says how to search them.
//!
//! The file has a line of magic, a line of JSON, the deflated samples, and the SHA-256 of all that.

use std::io::{self, Read, Write};
use std::path::Path;

use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Exact, after_magic, check_name, starts_with};
use crate::error::Error;
use crate::format::saved::Fingerprint;
use crate::system::files;

const MAGIC: &str = "multibeam campaign unit ";

/// Version 2 adds the tracker and the second stage. A tile needs neither, and is written as version 1.
const TONES_VERSION: u8 = 2;

const MOST_BYTES: u64 = 2 << 30;

#[derive(Debug, Serialize, Deserialize)]
pub struct UnitHeader {
    pub name: String,
    pub campaign: String,
    pub work: UnitWork,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum UnitWork {
    Tones(ToneWork),
    Tile(TileWork),
}

/// The search of a subband for tones. The samples are pairs of bytes, one polarisation after the other.
#[derive(Debug, Serialize, Deserialize)]
pub struct ToneWork {
    pub polarisations: usize,
    /// The number of samples in each polarisation.
    pub samples: usize,
    #[serde(rename = "rungs")]
    pub coherence_levels: Vec<LevelHeader>,
}

/// The tone detector of one coherence level, with the fields of `science::tones::Detector`. A range's end is not part
/// of it.
#[derive(Debug, Serialize, Deserialize)]
pub struct LevelHeader {
    pub fft_len: usize,
    pub rows: usize,
    pub rates: (i64, i64),
    pub indices: (usize, usize),
    pub zones: (usize, usize),
    pub noise_sum: Exact,
    pub scale: Exact,
    pub threshold: u64,
    /// Version 1 has none of these three.
    #[serde(default)]
    pub lacks_tree: bool,
    pub tracker_threshold: Option<u64>,
    pub second_stage: Option<SecondStageHeader>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SecondStageHeader {
    pub frame_len: usize,
    pub threshold: u64,
}

/// The MultiBeam search of a *tile*, which is one subband over one stretch of time. The samples are pairs of 32-bit
/// floats, little-endian.
#[derive(Debug, Serialize, Deserialize)]
pub struct TileWork {
    pub samples: usize,
    pub sample_rate: Exact,
    pub center_hz: Exact,
    pub base_hz: Exact,
    pub max_drift: Exact,
    pub beam_crossing_s: Option<Exact>,
    /// This and `thresholds` are in the order spikes, autocorrelations, Gaussians, pulses, triplets.
    pub kinds: [bool; 5],
    pub thresholds: [Exact; 5],
    /// Signals are collapsed into hits whenever this many have gathered.
    pub batch: usize,
    pub carriers: Vec<RemovedCarrier>,
}

/// A strong carrier that was taken out of the samples. It accounts for the weaker signals beside it.
#[derive(Debug, Serialize, Deserialize)]
pub struct RemovedCarrier {
    pub frequency_hz: Exact,
    pub drift_hz_per_s: Exact,
    pub time_s: Exact,
    pub power: Exact,
    /// The half-width of what was taken out.
    pub reach_hz: Exact,
    pub is_line: bool,
}

pub struct CampaignUnit {
    pub header: UnitHeader,
    pub samples: Vec<u8>,
    /// The file's checksum, by which a result and a checkpoint name their unit.
    pub digest: Fingerprint,
}

impl UnitWork {
    fn sample_bytes(&self) -> usize {
        match self {
            Self::Tones(tones) => tones.samples.saturating_mul(tones.polarisations).saturating_mul(2),
            Self::Tile(tile) => tile.samples.saturating_mul(8),
        }
    }
}

impl UnitHeader {
    /// Returns the bytes of the whole file, and its digest.
    pub fn with_samples(&self, samples: &[u8]) -> io::Result<(Vec<u8>, Fingerprint)> {
        let version = if matches!(self.work, UnitWork::Tones(_)) { TONES_VERSION } else { 1 };
        let head = format!("{MAGIC}{version}\n{}\n", serde_json::to_string(self)?);
        // Noise has no repeats to search for, so a low level does: all the gain is in the Huffman codes.
        let mut encoder = DeflateEncoder::new(head.into_bytes(), Compression::new(2));
        encoder.write_all(samples)?;
        let mut bytes = encoder.finish()?;
        let digest: Fingerprint = Sha256::digest(&bytes).into();
        bytes.extend(digest);
        Ok((bytes, digest))
    }
}

impl CampaignUnit {
    /// Whether the file at a path starts as a campaign's unit does.
    pub fn is_at(path: &Path) -> bool {
        starts_with(path, MAGIC)
    }

    pub fn open(path: &Path) -> Result<Self, Error> {
        let bytes = files::read_bounded(path, MOST_BYTES).map_err(Error::reading(path))?;
        Self::parse(&bytes).map_err(Error::about(path))
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let (content, &digest) = bytes.split_last_chunk().ok_or("it is cut short")?;
        let rest = after_magic(content, MAGIC, TONES_VERSION)?;
        if Fingerprint::from(Sha256::digest(content)) != digest {
            return Err("it is damaged or cut short, for its checksum is wrong".into());
        }
        let line_len = rest.iter().position(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        let (line, deflated) = rest.split_at(line_len);
        let header: UnitHeader = serde_json::from_slice(line).map_err(|cause| format!("header: {cause}"))?;
        check_name(&header.name)?;
        let expected = header.work.sample_bytes();
        // One byte more than was promised shows that there are too many, without inflating them all.
        let read_limit = MOST_BYTES.min(expected as u64) + 1;
        let mut samples = Vec::new();
        let read = DeflateDecoder::new(deflated).take(read_limit).read_to_end(&mut samples);
        if read.ok() != Some(expected) {
            return Err(format!("its samples are not the {expected} bytes that its header promises"));
        }
        Ok(Self { header, samples, digest })
    }
}
