//! The options by which a user supplies what a recording's file does not say, or overrides what it says.

use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::SystemTime;

use super::encoding::Encoding;
use crate::error::{OptionError, OptionName};
use crate::model::{Site, SkyPosition};

/// A recording's layout, parsed from `wav`, `sdriq`, `sigmf`, `guppi`, `vdif`, `dada`, `fil` or `h5`, or from
/// the type of a raw file's samples as SigMF names it: `cu8`, `ci16_le`, `cf32_le`, `ri16_le` and so on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Format(pub(super) FileFormat);

/// The formats that can be read. [`Format`] wraps this to keep the variants out of the public API.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileFormat {
    Raw(Encoding),
    Wav,
    Sdriq,
    Sigmf,
    Guppi,
    Vdif,
    Dada,
    Sigproc,
    Hdf5,
}

/// What a format with a header is called.
struct FormatNames {
    layout: FileFormat,
    /// The word by which a user asks for it, which is also its usual extension.
    word: &'static str,
    /// Its name in messages.
    name: &'static str,
}

const FORMAT_NAMES: [FormatNames; 8] = [
    FormatNames { layout: FileFormat::Wav, word: "wav", name: "WAV" },
    FormatNames { layout: FileFormat::Sdriq, word: "sdriq", name: "SDRangel" },
    FormatNames { layout: FileFormat::Sigmf, word: "sigmf", name: "SigMF" },
    FormatNames { layout: FileFormat::Guppi, word: "guppi", name: "GUPPI raw" },
    FormatNames { layout: FileFormat::Vdif, word: "vdif", name: "VDIF" },
    FormatNames { layout: FileFormat::Dada, word: "dada", name: "DADA" },
    FormatNames { layout: FileFormat::Sigproc, word: "fil", name: "SIGPROC filterbank" },
    FormatNames { layout: FileFormat::Hdf5, word: "h5", name: "HDF5 filterbank" },
];

impl FileFormat {
    pub fn from_word(word: &str) -> Option<Self> {
        FORMAT_NAMES.iter().find(|names| names.word == word).map(|names| names.layout)
    }

    pub fn name(self) -> &'static str {
        self.names().map_or("raw", |names| names.name)
    }

    fn names(self) -> Option<&'static FormatNames> {
        FORMAT_NAMES.iter().find(|names| names.layout == self)
    }
}

impl Format {
    /// The text that parses to this format.
    pub(crate) fn word(self) -> String {
        match self.0 {
            FileFormat::Raw(encoding) => encoding.to_string(),
            layout => layout.names().map_or("", |names| names.word).into(),
        }
    }

    /// Whether a file of this format has no header that could give a rate.
    pub(crate) fn is_raw(self) -> bool {
        matches!(self.0, FileFormat::Raw(_))
    }
}

impl FromStr for Format {
    type Err = OptionError;

    fn from_str(name: &str) -> Result<Self, OptionError> {
        if let Some(layout) = FileFormat::from_word(name) {
            return Ok(Self(layout));
        }
        let encoding = name.parse().map_err(|cause| {
            let words = FORMAT_NAMES.map(|names| names.word).join(", ");
            OptionError::wrong(OptionName::Format, format!("{cause}, nor one of {words}"))
        })?;
        Ok(Self(FileFormat::Raw(encoding)))
    }
}

/// What a recording's file does not say, or says wrongly. Each value overrides the file's own.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct OpenOptions {
    /// The file's format. By default it is recognised from the file's first bytes, or from its name.
    pub format: Option<Format>,
    /// Samples a second, complex or real as the file has them.
    pub sample_rate: Option<f64>,
    /// The sky frequency at the centre of the band. For real samples without a header that gives their band, it is the
    /// sky frequency of 0 Hz. Where neither this nor the file gives one, frequencies are offsets.
    pub center_hz: Option<f64>,
    /// The time of the first sample.
    pub start: Option<SystemTime>,
    /// Reads only this channel. The default is every channel of a telescope's file, and the first of any other.
    pub channel: Option<usize>,
    /// Reads only polarisation 0 or 1, where the default is both. In a filterbank it chooses the IF, which is 0 by
    /// default.
    pub polarisation: Option<usize>,
    /// Reads only this antenna of a GUPPI file. By default each is searched by itself.
    pub antenna: Option<usize>,
    /// Whether the recorder exchanged I and Q, which mirrors the spectrum about its centre.
    pub swap_iq: bool,
    /// Where the receiver stood. The default is the header's place, or that of the telescope which it names.
    pub site: Option<Site>,
    /// Where the telescope pointed.
    pub pointing: Option<SkyPosition>,
    /// How many of a filterbank's channels make one coarse channel, whose middle two are ignored. With 0 none is.
    /// The default is the header's `nfpc`, or else a guess.
    pub fine_channels: Option<usize>,
}

impl OpenOptions {
    /// The sample rates and centre frequencies that make sense. Others come from a damaged header or a mistake.
    pub(super) const RATES: RangeInclusive<f64> = 1e-3..=1e12;
    pub(super) const CENTERS: RangeInclusive<f64> = -1e14..=1e14;
}
