//! What a user can say of a recording.

use std::str::FromStr;

use super::encoding::Encoding;
use crate::error::{OptionError, OptionName};

/// A recording's layout, parsed from `sigmf`, from `guppi`, or from the type of a raw file's samples
/// as SigMF names it: `cu8`, `ci8`, `ci16_le`, `cf32_le` and so on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Format(pub(super) Layout);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    Raw(Encoding),
    Sigmf,
    Guppi,
}

impl FromStr for Format {
    type Err = OptionError;

    fn from_str(name: &str) -> Result<Self, OptionError> {
        Ok(Self(match name {
            "sigmf" => Layout::Sigmf,
            "guppi" => Layout::Guppi,
            _ => Layout::Raw(name.parse().map_err(|cause| OptionError::wrong(OptionName::Format, cause))?),
        }))
    }
}

/// What a recording's file does not say, or says wrongly. Each value overrides the file's own.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct OpenOptions {
    /// By default it follows from the file's name, or from its first bytes.
    pub format: Option<Format>,
    /// Complex samples a second.
    pub sample_rate: Option<f64>,
    /// Where neither this nor the file gives one, frequencies are offsets from the centre.
    pub center_hz: Option<f64>,
    /// One channel alone. The default is every channel of a GUPPI file, and the first of a SigMF file.
    pub channel: Option<usize>,
    /// Of a GUPPI file: 0 or 1. The default is both.
    pub polarisation: Option<usize>,
}
