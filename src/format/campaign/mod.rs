//! The units of a campaign and their results. A *campaign* is the search of a recording, split into work
//! units that other computers (*hosts*) can search. `docs/formats.md` describes both files.
//!
//! The names of the fields here are the format.

mod result;
mod unit;

use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub use result::{CampaignResult, Finding, Heading, Method, PathFinding, SignalFinding};
pub use unit::{
    CampaignUnit, LevelHeader, RemovedCarrier, SecondStageHeader, TileWork, ToneWork, UnitHeader, UnitWork,
};

use crate::system::files;

/// A number that is written as text, so that no reader of JSON rounds it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Exact(pub f64);

impl From<Exact> for String {
    fn from(number: Exact) -> Self {
        format!("{:?}", number.0)
    }
}

impl TryFrom<String> for Exact {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.parse::<f64>() {
            Ok(number) if number.is_finite() => Ok(Self(number)),
            _ => Err(format!("{text:?} is no number")),
        }
    }
}

/// Whether a file starts with some text. A pipe is not looked into, since that would use it up.
fn starts_with(path: &Path, magic: &str) -> bool {
    let mut head = vec![0; magic.len()];
    path.is_file()
        && files::open(path).and_then(|mut file| file.read_exact(&mut head)).is_ok()
        && head == magic.as_bytes()
}

/// What follows a file's first line, if that names a version up to `latest`.
fn after_magic<'a>(bytes: &'a [u8], magic: &str, latest: u8) -> Result<&'a [u8], String> {
    let rest = bytes.strip_prefix(magic.as_bytes()).ok_or_else(|| format!("it is no {}", magic.trim()))?;
    let mut after_versions = (1..=latest).filter_map(|version| rest.strip_prefix(format!("{version}\n").as_bytes()));
    after_versions.next().ok_or_else(|| "it is damaged, or has a version that only a newer multibeam reads".into())
}

/// Refuses a unit's name unless it is safe in paths and on command lines, where it will be used.
fn check_name(name: &str) -> Result<(), String> {
    let is_plain = name.bytes().all(|letter| letter.is_ascii_alphanumeric() || b"._-".contains(&letter));
    let is_safe = is_plain && name.len() <= 200 && name.starts_with(|first: char| first != '.' && first != '-');
    if is_safe { Ok(()) } else { Err(format!("{name:?} is no unit's name")) }
}
