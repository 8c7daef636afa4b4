//! The options that `search` and `split` share.

use std::path::PathBuf;
use std::time::SystemTime;

use bytesize::ByteSize;

use super::outcome::flag;
use super::pipe::{Spool, is_piped};
use super::values::{Named, not_negative, positive, quantity};
use crate::cancel::CancelToken;
use crate::error::{Error, OptionError, OptionName};
use crate::input::{Format, OpenOptions, Recording, parse_utc};
use crate::report::HitKind;
use crate::search::{SearchBuilder, SearchOptions, SearchPlan, facts};

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct RecordingArgs {
    /// A WAV, SigMF, .sdriq, raw, GUPPI, VDIF, DADA, .fil or .h5 file, or - for a pipe
    recording: PathBuf,
    /// The folder to write to
    #[arg(short, long, value_name = "DIR")]
    pub output: PathBuf,
    /// Of raw samples: cu8, ci8, ci16_le, cf32_le, ri16_le and so on [default: by the file's content or name]
    #[arg(long, value_parser = |name: &str| name.parse::<Format>().map_err(|error| error.cause))]
    format: Option<Format>,
    /// Samples per second, such as 2.4M
    #[arg(long, value_name = "HZ", value_parser = positive)]
    rate: Option<f64>,
    /// The centre frequency, such as 1420.4M; for real samples, the sky frequency of 0 Hz
    #[arg(long, alias = "centre", value_name = "HZ", value_parser = quantity, allow_hyphen_values = true)]
    center: Option<f64>,
    /// When the recording starts, such as 2025-11-15T17:34:32Z
    #[arg(long, value_name = "TIME", value_parser = start_time)]
    start_time: Option<SystemTime>,
    /// One antenna of a GUPPI file [default: each by itself]
    #[arg(long, value_name = "N")]
    antenna: Option<usize>,
    /// One channel of a telescope's file [default: all], or of a SigMF or WAV file [default: 0]
    #[arg(long, value_name = "N")]
    channel: Option<usize>,
    /// 0 or 1 [default: both; for split, 0]
    #[arg(long, visible_alias = "pol", alias = "polarization", value_name = "N")]
    pub polarisation: Option<usize>,
    /// Search drift rates up to this, of either sign
    #[arg(long, value_name = "HZ/S", default_value = "4", value_parser = not_negative)]
    max_drift: f64,
    /// Search only these [default: all; Gaussians only with --beam-crossing]
    #[arg(long, value_enum, value_delimiter = ',')]
    pub kinds: Vec<Named<HitKind>>,
    /// A fixed threshold for spikes, from which the others follow [default: by the search's size]
    #[arg(long, value_name = "POWER", value_parser = threshold)]
    threshold: Option<f64>,
    /// How long a source takes to cross the beam, in a drift scan
    #[arg(long, value_name = "SECONDS", value_parser = positive)]
    beam_crossing: Option<f64>,
    /// The lowest frequency of interest
    #[arg(long, value_name = "HZ", value_parser = quantity, allow_hyphen_values = true)]
    min_freq: Option<f64>,
    /// The highest frequency of interest
    #[arg(long, value_name = "HZ", value_parser = quantity, allow_hyphen_values = true)]
    max_freq: Option<f64>,
    /// Skip what comes before this time
    #[arg(long, value_name = "SECONDS", value_parser = not_negative)]
    start: Option<f64>,
    /// Skip what comes after this time
    #[arg(long, value_name = "SECONDS", value_parser = positive)]
    end: Option<f64>,
    /// Stay under this much memory, with a scratch file or by reading the recording more often
    #[arg(long, value_name = "SIZE", default_value = "2GiB")]
    memory: ByteSize,
}

fn start_time(text: &str) -> Result<SystemTime, String> {
    parse_utc(text).map(SystemTime::from).ok_or_else(|| "expected a time such as 2025-11-15T17:34:32Z".into())
}

fn threshold(text: &str) -> Result<f64, String> {
    let is_allowed = |value: &f64| SearchOptions::THRESHOLDS.contains(value);
    Some(quantity(text)?).filter(is_allowed).ok_or_else(|| "expected 10 to 10000; noise alone passes less".into())
}

impl RecordingArgs {
    pub fn builder(&self) -> SearchBuilder {
        let builder = SearchOptions::builder()
            .max_drift(self.max_drift)
            .frequencies(self.min_freq.unwrap_or(f64::NEG_INFINITY)..=self.max_freq.unwrap_or(f64::INFINITY))
            .times(self.start.unwrap_or(f64::NEG_INFINITY)..=self.end.unwrap_or(f64::INFINITY))
            .memory(usize::try_from(self.memory.as_u64()).unwrap_or(usize::MAX))
            .folder(&self.output);
        let builder = self.threshold.into_iter().fold(builder, SearchBuilder::threshold);
        let builder = self.beam_crossing.into_iter().fold(builder, SearchBuilder::beam_crossing);
        if self.kinds.is_empty() { builder } else { builder.kinds(self.kinds.iter().map(|kind| kind.0)) }
    }

    /// Opens the recording, and shows its warnings. One that comes through a pipe is read to its end first.
    pub fn open(&self, cancel: &CancelToken) -> Result<(Recording, Option<Spool>), Error> {
        let &Self { format, rate, center, start_time, channel, polarisation, antenna, .. } = self;
        let options = OpenOptions {
            format,
            sample_rate: rate,
            center_hz: center,
            start: start_time,
            channel,
            polarisation,
            antenna,
        };
        if is_piped(&self.recording) && format.is_some_and(Format::is_raw) && rate.is_none() {
            return Err(OptionError::missing(OptionName::SampleRate, "raw samples do not give their rate").into());
        }
        let spool =
            is_piped(&self.recording).then(|| Spool::fill(&self.recording, &self.output, cancel)).transpose()?;
        let recording =
            Recording::open_with(spool.as_ref().and_then(Spool::path).unwrap_or(&self.recording), &options)?;
        for warning in &recording.warnings {
            let remedy = warning.remedy.map(|option| format!("; {} changes that", flag(option)));
            log::warn!("warning: {}{}", warning.text, remedy.unwrap_or_default());
        }
        Ok((recording, spool))
    }
}

pub fn show_facts(plan: &SearchPlan) {
    facts(plan).iter().for_each(|(name, value)| log::info!("{name}: {value}"));
}
