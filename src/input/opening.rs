//! What the readers of all formats share while they open a file.

use std::fmt::Display;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::time::SystemTime;

use time::OffsetDateTime;

use super::OpenOptions;
use crate::error::{Error, OptionError, OptionName};

/// What a file says besides its samples.
#[derive(Clone, Debug, Default)]
pub struct Metadata {
    pub start: Option<OffsetDateTime>,
    /// Free text.
    pub description: String,
    /// Right ascension in hours, and declination in degrees.
    pub pointing: Option<(f64, f64)>,
    /// When the samples were last changed.
    pub modified: Option<SystemTime>,
}

/// Something that was assumed or left out.
#[derive(Clone, Debug, PartialEq)]
pub struct Warning {
    pub text: String,
    /// The option that would settle it.
    pub remedy: Option<OptionName>,
}

pub struct Opening<'a> {
    pub path: &'a Path,
    pub options: OpenOptions,
    pub metadata: Metadata,
    pub warnings: Vec<Warning>,
}

impl Opening<'_> {
    /// Says each thing once.
    pub fn warn(&mut self, text: String, remedy: Option<OptionName>) {
        let warning = Warning { text, remedy };
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub fn refuse(&self, cause: impl Display) -> Error {
        Error::about(self.path)(cause)
    }

    pub fn ask_for(&self, option: OptionName, cause: impl Display) -> Error {
        OptionError::missing(option, format!("{}: {cause}", self.path.display())).into()
    }

    /// The size of the file with the samples. It is read several times over, so it cannot be a pipe.
    pub fn data_size(&mut self, data: &Path) -> io::Result<u64> {
        let found = std::fs::metadata(data)?;
        self.metadata.modified = found.modified().ok();
        if found.is_file() { Ok(found.len()) } else { Err(io::Error::other("not a regular file")) }
    }

    /// How many whole samples some bytes hold.
    pub fn whole_samples(&mut self, data: &Path, bytes: u64, stride: usize) -> u64 {
        if !bytes.is_multiple_of(stride as u64) {
            self.warn(format!("{} is cut off within a sample; reading it as far as it is whole", data.display()), None);
        }
        bytes / stride as u64
    }

    /// The channels that are asked for, of `count`.
    pub fn channels(&self, count: usize) -> Result<Range<usize>, OptionError> {
        match self.options.channel {
            Some(channel) if channel >= count => Err(OptionError::wrong(
                OptionName::Channel,
                format!("{} has channels 0 to {}", self.path.display(), count - 1),
            )),
            Some(channel) => Ok(channel..channel + 1),
            None => Ok(0..count),
        }
    }

    pub fn center_hz(&mut self, own: Option<f64>) -> f64 {
        self.options.center_hz.or(own).unwrap_or_else(|| {
            self.warn(
                "no centre frequency is known, so frequencies are offsets from it".into(),
                Some(OptionName::Center),
            );
            0.0
        })
    }
}
