//! The result of one of a campaign's units, which a host sends back.
//!
//! The file has a line of magic, a line of JSON for the heading, one for each finding, and a line with the SHA-256 of
//! all that.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Exact, after_magic, check_name, starts_with};
use crate::error::Error;
use crate::system::files;

const MAGIC: &str = "multibeam campaign result ";
const MOST_BYTES: u64 = 64 << 20;

#[derive(Debug, PartialEq)]
pub struct CampaignResult {
    pub heading: Heading,
    pub findings: Vec<Finding>,
}

/// Which unit a result is of.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Heading {
    pub unit: String,
    pub campaign: String,
    /// The unit's checksum.
    pub digest: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Finding {
    Path(PathFinding),
    /// The index of one of the carriers that the unit's header lists.
    Carrier(usize),
    Signal(SignalFinding),
}

/// The method of the tone search that a finding is from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    #[default]
    Tree,
    Tracker,
    SecondStage,
}

impl Method {
    fn is_tree(&self) -> bool {
        *self == Self::Tree
    }
}

/// One method's greatest score in the tone search at one coarse drift rate, if it is over the threshold.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PathFinding {
    #[serde(rename = "rung")]
    pub coherence_level: usize,
    pub rate: i64,
    /// The zone that has the score, counted from the coherence level's first. For the second stage it is a block of zones.
    pub zone: usize,
    pub sum: u64,
    #[serde(default, skip_serializing_if = "Method::is_tree")]
    pub method: Method,
}

/// A signal that was found in a tile. Its time counts from the unit's start.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SignalFinding {
    pub kind: String,
    pub fft_len: usize,
    pub bin: u32,
    pub frequency_hz: Exact,
    pub drift_hz_per_s: Exact,
    pub time_s: Exact,
    pub power: Exact,
    pub period_s: Option<Exact>,
    pub delay_s: Option<Exact>,
    #[serde(rename = "rarity")]
    pub minus_ln_p: Exact,
    pub span_s: Exact,
    /// Whether it is an echo that stands for many.
    pub is_broad: bool,
}

/// The last line of a file.
fn checksum(content: &[u8]) -> String {
    files::hex(&Sha256::digest(content)) + "\n"
}

impl CampaignResult {
    /// Whether the file at a path starts as a campaign's result does.
    pub fn is_at(path: &Path) -> bool {
        starts_with(path, MAGIC)
    }

    pub fn read(path: &Path) -> Result<Self, Error> {
        let bytes = files::read_bounded(path, MOST_BYTES).map_err(Error::reading(path))?;
        Self::parse(&bytes).map_err(Error::about(path))
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        after_magic(bytes, MAGIC, 1)?;
        let checksum_len = checksum(&[]).len();
        let (content, sum) = bytes.split_at(bytes.len().saturating_sub(checksum_len));
        if checksum(content).as_bytes() != sum {
            return Err("it is damaged or cut short, for its checksum is wrong".into());
        }
        let mut lines = after_magic(content, MAGIC, 1)?.split_inclusive(|&byte| byte == b'\n');
        let heading: Heading =
            serde_json::from_slice(lines.next().unwrap_or_default()).map_err(|cause| format!("heading: {cause}"))?;
        check_name(&heading.unit)?;
        let finding =
            |(number, line)| serde_json::from_slice(line).map_err(|cause| format!("finding {number}: {cause}"));
        Ok(Self { heading, findings: (1..).zip(lines).map(finding).collect::<Result<_, _>>()? })
    }

    pub fn to_text(&self) -> io::Result<String> {
        let mut text = format!("{MAGIC}1\n{}\n", serde_json::to_string(&self.heading)?);
        for finding in &self.findings {
            text += &(serde_json::to_string(finding)? + "\n");
        }
        let sum = checksum(text.as_bytes());
        Ok(text + &sum)
    }
}
