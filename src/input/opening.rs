//! The state that the reader of any format works with while it opens a file.
//!
//! An [`Opening`] collects the metadata and the warnings. It also decides the sample rate, the centre frequency and the
//! start time, each of which may come from the user's options, the file's header or the file's name.

use std::fmt::Display;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::OpenOptions;
use super::plain_layout::PlainLayout;
use super::revision::DataFile;
use super::sigmf::SigmfDataset;
use super::telescopes::site_of_telescope;
use crate::error::{Error, OptionError, OptionName};
use crate::model::{Observation, Polarisation, Site, SkyPosition, Start};
use crate::system::files;

/// More streams than this would take more memory than any search of them.
pub const MOST_STREAMS: u64 = 1 << 17;

/// What a file says besides its samples.
#[derive(Clone, Debug, Default)]
pub struct Metadata {
    /// The format's name, for display.
    pub format: &'static str,
    pub observation: Observation,
    /// Free text about the recording, for display.
    pub description: String,
    /// The files that were opened for their samples.
    pub data_files: Vec<DataFile>,
    /// Whether the file holds real samples, whose band has nothing special at its centre.
    pub is_real: bool,
    /// Whether the samples are not at hand, and only their layout is known.
    pub is_absent: bool,
    /// How many files the samples are in.
    pub files: usize,
    /// For each of "rate", "frequency" and "start" that is known, a phrase that says where it was found.
    pub sources: Vec<(&'static str, &'static str)>,
    /// The file of samples and its SigMF metadata, if SigMF can describe the file as it is.
    pub dataset: Option<SigmfDataset>,
    /// This is known if nothing but samples follows the header, so that more of them can be read as they come.
    pub plain: Option<PlainLayout>,
    /// If it came through a pipe as a stream, these are the times whose samples have been dropped.
    pub piped: Option<Vec<Range<f64>>>,
}

/// Something that was assumed or left out.
#[derive(Clone, Debug, PartialEq)]
pub struct Warning {
    pub text: String,
    /// The option by which the user can supply what had to be assumed.
    pub remedy: Option<OptionName>,
}

/// The sample rate, centre frequency and start time that a header or a file's name states.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Claims {
    pub rate: Option<f64>,
    pub center_hz: Option<f64>,
    pub start: Option<Start>,
}

/// A recording that is being opened.
pub struct Opening<'a> {
    pub path: &'a Path,
    pub options: OpenOptions,
    /// What the file's name states. Only the readers of formats whose recorders use the name for this fill it in.
    pub named: Claims,
    pub metadata: Metadata,
    pub warnings: Vec<Warning>,
}

impl Opening<'_> {
    /// Adds a warning, unless the same one is there already.
    pub fn warn(&mut self, text: impl Into<String>, remedy: Option<OptionName>) {
        let warning = Warning { text: text.into(), remedy };
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Makes the error for a file that cannot be read.
    pub fn refuse(&self, cause: impl Display) -> Error {
        Error::about(self.path)(cause)
    }

    /// Makes the error for a file that could be read if the user gave `option`.
    pub fn ask_for(&self, option: OptionName, cause: impl Display) -> Error {
        OptionError::missing(option, format!("{}: {cause}", self.path.display())).into()
    }

    /// Opens a file with samples, notes it in the metadata, and returns it with its size in bytes. A search reads it
    /// several times over, so it cannot be a pipe.
    pub fn open_data(&mut self, path: &Path) -> Result<(File, u64), Error> {
        let file_metadata = fs::metadata(path).map_err(Error::reading(path))?;
        if !file_metadata.is_file() {
            return Err(Error::reading(path)(io::Error::other("not a regular file")));
        }
        if self.metadata.data_files.last().is_none_or(|last| last.path != path) {
            self.metadata.data_files.push(DataFile::new(path, &file_metadata));
        }
        Ok((files::open(path).map_err(Error::reading(path))?, file_metadata.len()))
    }

    /// Counts the whole samples in `bytes` bytes of the file `data`, and warns if part of another is left over.
    pub fn whole_samples(&mut self, data: &Path, bytes: u64, stride_bits: u64) -> u64 {
        if !(8 * bytes).is_multiple_of(stride_bits) {
            self.warn(format!("{} is cut off within a sample; reading it as far as it is whole", data.display()), None);
        }
        8 * bytes / stride_bits
    }

    /// Lists the other files in this file's folder whose names pass a test, in sorted order.
    pub fn neighbours(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.path.with_file_name(".")).into_iter().flatten().flatten();
        let names = entries.map(|entry| entry.file_name()).filter(|name| Some(&**name) != self.path.file_name());
        let wanted = names.filter(|name| is_wanted(&name.to_string_lossy()));
        let mut paths = Vec::from_iter(wanted.map(|name| self.path.with_file_name(name)));
        paths.sort();
        paths
    }

    pub fn warn_of_unused(&mut self, paths: &[PathBuf], reason: &str) {
        let Some(first) = paths.first() else { return };
        let more = if paths.len() > 1 { format!(" and {} more", paths.len() - 1) } else { String::new() };
        self.warn(format!("not reading {}{more}: {reason}", files::name_of(first)), None);
    }

    /// The indices of the channels, antennas or polarisations to read, of the `count` that the file has. That is the
    /// one which `option` names, or all of them if it was not given.
    pub fn selected(&self, option: OptionName, count: usize) -> Result<Range<usize>, OptionError> {
        let (choice, noun) = match option {
            OptionName::Antenna => (self.options.antenna, "antennas"),
            OptionName::Polarisation => (self.options.polarisation, "polarisations"),
            _ => (self.options.channel, "channels"),
        };
        match choice {
            Some(index) if index >= count => {
                let available = if count > 1 { format!("{noun} 0 to {}", count - 1) } else { "only number 0".into() };
                Err(OptionError::wrong(option, format!("{} has {available}", self.path.display())))
            }
            Some(index) => Ok(index..index + 1),
            None => Ok(0..count),
        }
    }

    /// The polarisations to read, of the one or two that a telescope's file has. This also notes the source and
    /// the telescope in the metadata, and makes the description from the source, the telescope and the polarisations.
    pub fn polarisations(
        &mut self,
        count: usize,
        source: Option<&str>,
        telescope: Option<&str>,
    ) -> Result<Vec<Polarisation>, OptionError> {
        let chosen = self.selected(OptionName::Polarisation, count)?;
        let choice =
            if chosen.len() > 1 { "both polarisations".into() } else { format!("polarisation {}", chosen.start) };
        self.metadata.observation.target = source.filter(|name| !name.is_empty()).map(String::from);
        self.metadata.observation.telescope = telescope.filter(|name| !name.is_empty()).map(String::from);
        self.metadata.description = Vec::from_iter(source.into_iter().chain(telescope).chain([&*choice])).join(", ");
        Ok([Polarisation::First, Polarisation::Second][chosen].into())
    }

    /// Chooses the value of a quantity, and notes where it came from. An option wins over a header, and a header over
    /// the file's name.
    fn resolve<T>(
        &mut self,
        quantity: &'static str,
        given: Option<T>,
        header: Option<T>,
        name: Option<T>,
    ) -> Option<T> {
        let sources = [(given, "as given"), (header, "from the header"), (name, "from the file's name")];
        let (value, source) = sources.into_iter().find_map(|(value, source)| Some((value?, source)))?;
        if self.metadata.sources.iter().all(|&(noted, _)| noted != quantity) {
            self.metadata.sources.push((quantity, source));
        }
        Some(value)
    }

    /// Decides the sample rate. If none is known, the error asks the user for it and gives `why_unknown` as the reason.
    pub fn resolve_rate(&mut self, header: Option<f64>, why_unknown: &str) -> Result<f64, Error> {
        let Some(rate) = self.resolve("rate", self.options.sample_rate, header, self.named.rate) else {
            return Err(self.ask_for(OptionName::SampleRate, why_unknown));
        };
        if !OpenOptions::RATES.contains(&rate) {
            return Err(self.ask_for(OptionName::SampleRate, format!("{rate:e} samples a second make no sense")));
        }
        Ok(rate)
    }

    /// Decides the centre frequency. If none is known it is 0, with a warning.
    pub fn resolve_center_hz(&mut self, header: Option<f64>) -> f64 {
        self.resolve("frequency", self.options.center_hz, header, self.named.center_hz).unwrap_or_else(|| {
            self.warn("no centre frequency is known, so frequencies are offsets from it", Some(OptionName::Center));
            0.0
        })
    }

    /// Decides the site and the pointing, once the reader has noted what the header says.
    pub fn resolve_site_and_pointing(&mut self) -> Result<(), OptionError> {
        let OpenOptions { site, pointing, .. } = self.options;
        site.map_or(Ok(()), Site::check).map_err(|cause| OptionError::wrong(OptionName::Site, cause))?;
        pointing.map_or(Ok(()), SkyPosition::check).map_err(|cause| OptionError::wrong(OptionName::Pointing, cause))?;
        let observation = &mut self.metadata.observation;
        observation.site = site.or(observation.site).or_else(|| site_of_telescope(observation.telescope.as_deref()?));
        observation.pointing = pointing.or(observation.pointing.filter(|stated| stated.is_known()));
        Ok(())
    }

    /// Decides the start time, and stores it in the metadata. Call this once.
    pub fn resolve_start(&mut self, header: Option<Start>) {
        let given = self.options.start.map(|time| Start::Utc(time.into()));
        self.metadata.observation.start = self.resolve("start", given, header, self.named.start);
        if let Some(Start::Local(_)) = self.metadata.observation.start {
            self.warn("the start is a local time of no known zone, so hits get no MJD", Some(OptionName::StartTime));
        }
    }
}
