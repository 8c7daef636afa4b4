//! How a command ends: with an exit code, with an error message, or interrupted by the user.
//!
//! The library knows nothing of flags, and its errors name an option by `OptionName`. Here each gets its flag.

use std::fmt::Display;

use crate::error::{Error, OptionName};

/// The exit code after Ctrl-C. By the shells' convention it is 128 plus the number of SIGINT.
pub const INTERRUPTED: i32 = 130;

/// The exit code of a command that ran to its end, or the reason why it did not.
pub type CommandResult = Result<i32, Failure>;

/// Why a command ended early.
#[derive(Debug)]
pub enum Failure {
    /// Something went wrong, and this one line says what.
    Message(String),
    /// The user asked the command to stop, which calls for no error message.
    Interrupted,
}

impl Failure {
    pub fn new(cause: impl Display) -> Self {
        Self::Message(cause.to_string())
    }

    pub fn log(&self) {
        if let Self::Message(message) = self {
            log::error!("error: {message}");
        }
    }

    pub fn exit_code(&self) -> i32 {
        match self {
            Self::Message(_) => 1,
            Self::Interrupted => INTERRUPTED,
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Cancelled => Self::Interrupted,
            error => Self::Message(message_of(&error)),
        }
    }
}

/// An error's message, with the flag for any option that it names.
pub fn message_of(error: &Error) -> String {
    let Error::Option(error) = error else { return error.to_string() };
    let example = if error.is_missing() { example_value(error.option()) } else { "" };
    error.describe(&format!("{}{example}", flag(error.option())))
}

/// The flag, or the pair of flags, that sets an option.
pub fn flag(option: OptionName) -> &'static str {
    match option {
        OptionName::Device => "--device",
        OptionName::Threads => "--threads",
        OptionName::LongestLaunch => "--launch-ms",
        OptionName::LargestBuffer => "--max-buffer",
        OptionName::Format => "--format",
        OptionName::SampleRate => "--rate",
        OptionName::Center => "--center",
        OptionName::Channel => "--channel",
        OptionName::Polarisation => "--polarisation",
        OptionName::MaxDrift => "--max-drift",
        OptionName::Coherence => "--coherence",
        OptionName::Integration => "--integration",
        OptionName::Kinds => "--kinds",
        OptionName::Threshold => "--threshold",
        OptionName::BeamCrossing => "--beam-crossing",
        OptionName::Frequencies => "--min-freq and --max-freq",
        OptionName::Times => "--start and --end",
        OptionName::Memory => "--memory",
        OptionName::StartTime => "--start-time",
        OptionName::Antenna => "--antenna",
        OptionName::Exclude => "--exclude",
        OptionName::MinDrift => "--min-drift",
        OptionName::Pattern => "--pattern",
        OptionName::Shard => "--shard",
        OptionName::Near => "--near",
        OptionName::At => "--at",
        OptionName::Within => "--within",
        OptionName::Tones => "--tones",
        OptionName::Width => "--width",
        OptionName::Sefd => "--sefd",
        OptionName::Distance => "--distance",
        OptionName::SwapIq => "--swap-iq",
        OptionName::Site => "--site",
        OptionName::Pointing => "--pointing",
        OptionName::Folder => "--output",
        OptionName::List => "--list",
        OptionName::Labels => "--labels",
        OptionName::SharedWithin => "--shared-within",
        OptionName::SharedTargets => "--shared-targets",
        OptionName::Doppler => "--doppler",
        OptionName::Tle => "--tle",
        OptionName::Carrier => "--carrier",
        OptionName::FineChannels => "--fine-channels",
    }
}

/// What follows the flag in a message that asks the user to give it.
fn example_value(option: OptionName) -> &'static str {
    match option {
        OptionName::Format => " cu8, ci8, ci16_le or cf32_le",
        OptionName::SampleRate => ", such as --rate 2.4M",
        OptionName::BeamCrossing => " SECONDS",
        OptionName::Pattern => ", such as --pattern ABACAD",
        _ => "",
    }
}
