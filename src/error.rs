//! The library's one error type, and the names of the options that an error can blame.
//!
//! An option is named by an enum and not by text, so that the command line and Python can each word the message with
//! their own name for it.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};

use crate::cancel::Cancelled;

/// Why a call failed. Each message is one line that names the cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An option is wrong, or is needed and was not given.
    #[error(transparent)]
    Option(#[from] OptionError),
    /// A file could not be read.
    #[error("{}: cannot read: {cause}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A file is not what it should be, or its header makes no sense.
    #[error("{}: {cause}", path.display())]
    Content {
        /// The file, or the name of samples in memory.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// A work unit's header is sound, but its samples are damaged or hold nothing to search.
    #[error("{}: data: {cause}", path.display())]
    Samples {
        /// The file.
        path: PathBuf,
        /// What is wrong with them.
        cause: String,
    },
    /// An output could not be created, which is tried before a search starts.
    #[error("{}: cannot create: {cause}", path.display())]
    Create {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// An output could not be written.
    #[error("{}: cannot write: {cause}", path.display())]
    Write {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// Another search is running in this folder.
    #[error("{}: the folder is in use by another search", .0.display())]
    FolderInUse(PathBuf),
    /// The device that was asked for does not exist, or failed for good.
    #[error("the opencl back end cannot run: {0}")]
    Device(String),
    /// A thread could not be started, or ended unexpectedly.
    #[error("the CPU's threads failed: {0}")]
    Threads(String),
    /// The search's [`CancelToken`](crate::CancelToken) was cancelled.
    #[error("the search was cancelled")]
    Cancelled,
}

/// Each of these makes a closure for `map_err`, which blames a file.
impl Error {
    pub(crate) fn reading(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Read { path: path.into(), cause }
    }

    pub(crate) fn writing(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Write { path: path.into(), cause }
    }

    /// The file's content is at fault.
    pub(crate) fn about<Cause: fmt::Display>(path: &Path) -> impl FnOnce(Cause) -> Self {
        move |cause| Self::Content { path: path.into(), cause: shortened(&cause.to_string()) }
    }
}

/// Leaves out the middle of a very long cause, which a parser gives when it quotes what it could not read.
fn shortened(cause: &str) -> String {
    const KEPT_AT_EACH_END: usize = 250;
    let characters = Vec::from_iter(cause.chars());
    match characters.len().checked_sub(2 * KEPT_AT_EACH_END) {
        Some(left_out @ 1..) => {
            let (start, rest) = characters.split_at(KEPT_AT_EACH_END);
            start.iter().chain(&['…']).chain(&rest[left_out..]).collect()
        }
        _ => cause.into(),
    }
}

impl From<Cancelled> for Error {
    fn from(_: Cancelled) -> Self {
        Self::Cancelled
    }
}

/// An option that is wrong or missing.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{}", self.describe(option.phrase()))]
pub struct OptionError {
    option: OptionName,
    pub(crate) cause: String,
    is_missing: bool,
}

impl OptionError {
    pub(crate) fn wrong(option: OptionName, cause: impl Into<String>) -> Self {
        Self { option, cause: cause.into(), is_missing: false }
    }

    pub(crate) fn missing(option: OptionName, cause: impl Into<String>) -> Self {
        Self { option, cause: cause.into(), is_missing: true }
    }

    /// The option to change or to give.
    pub fn option(&self) -> OptionName {
        self.option
    }

    /// Whether the option has to be given, rather than changed.
    pub fn is_missing(&self) -> bool {
        self.is_missing
    }

    /// The message, for a program that has its own `name` for the option.
    pub fn describe(&self, name: &str) -> String {
        if self.is_missing { format!("{}; give {name}", self.cause) } else { format!("{name}: {}", self.cause) }
    }
}

/// An option of an engine, of a recording or of a search.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OptionName {
    /// [`EngineBuilder::device`](crate::EngineBuilder::device).
    Device,
    /// [`EngineBuilder::threads`](crate::EngineBuilder::threads).
    Threads,
    /// [`EngineBuilder::longest_launch`](crate::EngineBuilder::longest_launch).
    LongestLaunch,
    /// [`EngineBuilder::largest_buffer`](crate::EngineBuilder::largest_buffer).
    LargestBuffer,
    /// [`OpenOptions::format`](crate::OpenOptions::format).
    Format,
    /// [`OpenOptions::sample_rate`](crate::OpenOptions::sample_rate).
    SampleRate,
    /// [`OpenOptions::center_hz`](crate::OpenOptions::center_hz).
    Center,
    /// [`OpenOptions::channel`](crate::OpenOptions::channel).
    Channel,
    /// [`OpenOptions::polarisation`](crate::OpenOptions::polarisation).
    Polarisation,
    /// [`SearchBuilder::max_drift`](crate::SearchBuilder::max_drift).
    MaxDrift,
    /// [`SearchBuilder::coherence`](crate::SearchBuilder::coherence).
    Coherence,
    /// [`SearchBuilder::integration`](crate::SearchBuilder::integration).
    Integration,
    /// [`SearchBuilder::kinds`](crate::SearchBuilder::kinds).
    Kinds,
    /// [`SearchBuilder::threshold`](crate::SearchBuilder::threshold).
    Threshold,
    /// [`SearchBuilder::beam_crossing`](crate::SearchBuilder::beam_crossing).
    BeamCrossing,
    /// [`SearchBuilder::frequencies`](crate::SearchBuilder::frequencies).
    Frequencies,
    /// [`SearchBuilder::times`](crate::SearchBuilder::times).
    Times,
    /// [`SearchBuilder::memory`](crate::SearchBuilder::memory).
    Memory,
    /// [`OpenOptions::start`](crate::OpenOptions::start).
    StartTime,
    /// [`OpenOptions::antenna`](crate::OpenOptions::antenna).
    Antenna,
    /// [`SearchBuilder::exclude`](crate::SearchBuilder::exclude).
    Exclude,
    /// [`SearchBuilder::min_drift`](crate::SearchBuilder::min_drift).
    MinDrift,
    /// The pattern of [`search_cadence`](crate::search_cadence).
    Pattern,
    /// [`SearchBuilder::shard`](crate::SearchBuilder::shard).
    Shard,
    /// [`FollowOptions::near_hz`](crate::FollowOptions::near_hz).
    Near,
    /// [`FollowOptions::at_s`](crate::FollowOptions::at_s).
    At,
    /// [`FollowOptions::within_hz`](crate::FollowOptions::within_hz).
    Within,
    /// [`OpenOptions::swap_iq`](crate::OpenOptions::swap_iq).
    SwapIq,
    /// [`OpenOptions::fine_channels`](crate::OpenOptions::fine_channels).
    FineChannels,
    /// [`CompletenessOptions::tones`](crate::CompletenessOptions::tones).
    Tones,
    /// [`CompletenessOptions::width_hz`](crate::CompletenessOptions::width_hz).
    Width,
    /// [`CompletenessOptions::sefd_jy`](crate::CompletenessOptions::sefd_jy).
    Sefd,
    /// [`CompletenessOptions::distance_pc`](crate::CompletenessOptions::distance_pc).
    Distance,
    /// [`OpenOptions::site`](crate::OpenOptions::site).
    Site,
    /// [`OpenOptions::pointing`](crate::OpenOptions::pointing).
    Pointing,
    /// The points of [`Recording::steadied_by`](crate::Recording::steadied_by).
    Doppler,
    /// The elements of [`Recording::steadied_for_satellite`](crate::Recording::steadied_for_satellite).
    Tle,
    /// The frequency that goes with those elements.
    Carrier,
    /// [`SearchBuilder::folder`](crate::SearchBuilder::folder).
    Folder,
    /// [`SurveyOptions::list`](crate::SurveyOptions::list).
    List,
    /// [`SurveyOptions::labels`](crate::SurveyOptions::labels).
    Labels,
    /// [`SurveyOptions::shared_within_hz`](crate::SurveyOptions::shared_within_hz).
    SharedWithin,
    /// [`SurveyOptions::shared_targets`](crate::SurveyOptions::shared_targets).
    SharedTargets,
}

impl OptionName {
    /// How the library's own messages name the option.
    pub(crate) fn phrase(self) -> &'static str {
        match self {
            Self::Site => "the site",
            Self::Pointing => "the pointing",
            Self::Doppler => "the Doppler table",
            Self::Tle => "the two-line elements",
            Self::Carrier => "the carrier's frequency",
            Self::Folder => "a folder to write to",
            Self::List => "the list of cadences",
            Self::Labels => "the labels",
            Self::SharedWithin => "the distance within which a frequency is shared",
            Self::SharedTargets => "the number of targets that share a frequency",
            Self::Device => "the device",
            Self::Threads => "the number of threads",
            Self::LongestLaunch => "the longest launch",
            Self::LargestBuffer => "the largest buffer",
            Self::Format => "the format",
            Self::SampleRate => "the sample rate",
            Self::Center => "the centre frequency",
            Self::Channel => "the channel",
            Self::Polarisation => "the polarisation",
            Self::MaxDrift => "the greatest drift rate",
            Self::Coherence => "the coherence time",
            Self::Integration => "the integration time",
            Self::Kinds => "the kinds of signal",
            Self::Threshold => "the threshold",
            Self::BeamCrossing => "the time of a beam crossing",
            Self::Frequencies => "the range of frequencies",
            Self::Times => "the range of times",
            Self::Memory => "the memory limit",
            Self::StartTime => "the time of the start",
            Self::Antenna => "the antenna",
            Self::Exclude => "the excluded frequencies",
            Self::MinDrift => "the least drift rate",
            Self::Pattern => "the pattern of the scans",
            Self::Shard => "the shard",
            Self::Near => "the signal's frequency",
            Self::At => "the signal's time",
            Self::Within => "the distance from the frequency",
            Self::Tones => "the number of tones",
            Self::Width => "the tones' width",
            Self::Sefd => "the SEFD",
            Self::Distance => "the distance",
            Self::SwapIq => "swapping I and Q",
            Self::FineChannels => "the fine channels in a coarse one",
        }
    }
}

/// Refuses an option unless something holds.
pub fn require(holds: bool, option: OptionName, cause: impl FnOnce() -> String) -> Result<(), OptionError> {
    if holds { Ok(()) } else { Err(OptionError::wrong(option, cause())) }
}
