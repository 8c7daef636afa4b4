//! The flags that supply or correct what a recording's file says about itself, and the opening of it with them.

use std::path::Path;
use std::time::SystemTime;

use super::coordinates::{parse_pointing, parse_site};
use super::doppler_args::DopplerArgs;
use super::outcome::flag;
use super::pipe::{Spool, is_piped};
use super::values::{positive, quantity};
use crate::cancel::CancelToken;
use crate::error::{Error, OptionError, OptionName};
use crate::input::{Format, OpenOptions, Recording, Warning, parse_utc};
use crate::model::{Site, SkyPosition};
use crate::pipeline::recording_of;

pub const RECORDING_HELP: &str = "A WAV, SigMF, .sdriq, raw, GUPPI, VDIF, DADA, .fil or .h5 file, or - for a pipe";

#[derive(Clone, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "What the file does not say")]
pub struct FileArgs {
    /// The format of raw samples: cu8, ci8, ci16_le, cf32_le, ri16_le and so on [default: by the file's content or name]
    #[arg(long, value_parser = |name: &str| name.parse::<Format>().map_err(|error| error.cause))]
    format: Option<Format>,
    /// Samples per second, such as 2.4M
    #[arg(long, value_name = "HZ", value_parser = positive)]
    rate: Option<f64>,
    /// The centre frequency, such as 1420.4M; for real samples, the sky frequency of 0 Hz
    #[arg(long, alias = "centre", value_name = "HZ", value_parser = quantity, allow_hyphen_values = true)]
    center: Option<f64>,
    /// When the recording starts, such as 2025-11-15T17:34:32Z; for a cadence, one for each scan
    #[arg(long, value_name = "TIME", value_parser = parse_start_time, value_delimiter = ',')]
    pub start_time: Vec<SystemTime>,
    /// One antenna of a GUPPI file [default: each by itself]
    #[arg(long, value_name = "N")]
    antenna: Option<usize>,
    /// One channel of a telescope's file [default: all], or of a SigMF or WAV file [default: 0]
    #[arg(long, value_name = "N")]
    channel: Option<usize>,
    /// The polarisation, 0 or 1 [default: both; for split, 0]
    #[arg(long, visible_alias = "pol", alias = "polarization", value_name = "N")]
    pub polarisation: Option<usize>,
    /// The recorder exchanged I and Q, so that the spectrum is mirrored
    #[arg(long)]
    swap_iq: bool,
    /// A filterbank's channels in each coarse channel, whose middle two are ignored; 0 for none [default: nfpc, or a guess]
    #[arg(long, visible_alias = "nfpc", value_name = "N")]
    fine_channels: Option<usize>,
    /// Where the receiver stood, in degrees north, degrees east and metres, such as 38.43,-79.84,807 [default: the telescope's]
    #[arg(long, value_name = "LAT,LON,METRES", value_parser = parse_site, allow_hyphen_values = true)]
    site: Option<Site>,
    /// Where the telescope pointed, in J2000, such as 17:10:04,+12:10:59 or 257.517deg,12.183
    #[arg(long, value_name = "RA,DEC", value_parser = parse_pointing)]
    pointing: Option<SkyPosition>,
    #[command(flatten)]
    pub motion: DopplerArgs,
}

fn parse_start_time(text: &str) -> Result<SystemTime, String> {
    parse_utc(text).map(SystemTime::from).ok_or_else(|| "expected a time such as 2025-11-15T17:34:32Z".into())
}

impl FileArgs {
    /// Opens a recording, and shows its warnings. One that comes through a pipe is first read to its end, into `output`.
    pub fn open(&self, path: &Path, output: &Path, cancel: &CancelToken) -> Result<(Recording, Option<Spool>), Error> {
        self.check_for(path)?;
        let mut spool = is_piped(path).then(|| Spool::new(path, output)).transpose()?;
        let recording = match &mut spool {
            Some(spool) => self.open_whole(&spool.fill(cancel)?)?,
            None => self.open_whole(path)?,
        };
        Ok((recording, spool))
    }

    /// A pipe can be read only once, so these slips are reported before it is used up.
    pub fn check_for(&self, path: &Path) -> Result<(), Error> {
        if is_piped(path) && self.format.is_some_and(Format::is_raw) && self.rate.is_none() {
            return Err(OptionError::missing(OptionName::SampleRate, "raw samples do not give their rate").into());
        }
        self.options()?;
        if is_piped(path) { self.motion.read().map(drop) } else { Ok(()) }
    }

    /// Opens a file, and shows its warnings.
    pub fn open_whole(&self, path: &Path) -> Result<Recording, Error> {
        let motion = self.motion.read()?;
        let recording = motion.take_out_of(Recording::open_with(path, &self.options()?)?)?;
        show_warnings(&recording, "");
        Ok(recording)
    }

    /// Opens a recording that is not a pipe. Given a search's folder, it opens what was searched there, in the same way.
    pub fn open_or_reopen(&self, path: &Path) -> Result<Recording, Error> {
        if is_piped(path) {
            return Err(Error::about(path)("this needs a file, which can be read more than once"));
        }
        let recording = if path.is_dir() { recording_of(path)? } else { Recording::open_with(path, &self.options()?)? };
        if !recording.doppler_curves.is_empty() && self.motion != DopplerArgs::default() {
            return Err(Error::about(path)("its search has taken a motion out already; leave out --doppler and --tle"));
        }
        let recording = self.motion.read()?.take_out_of(recording)?;
        show_warnings(&recording, &format!("{}: ", recording.name()));
        Ok(recording)
    }

    pub fn options(&self) -> Result<OpenOptions, Error> {
        if self.start_time.len() > 1 {
            return Err(OptionError::wrong(OptionName::StartTime, "expected one for each recording").into());
        }
        Ok(OpenOptions {
            format: self.format,
            sample_rate: self.rate,
            center_hz: self.center,
            start: self.start_time.first().copied(),
            channel: self.channel,
            polarisation: self.polarisation,
            antenna: self.antenna,
            swap_iq: self.swap_iq,
            fine_channels: self.fine_channels,
            site: self.site,
            pointing: self.pointing,
        })
    }
}

fn show_warnings(recording: &Recording, prefix: &str) {
    recording.warnings.iter().for_each(|warning| show_warning(warning, prefix));
}

pub fn show_warning(warning: &Warning, prefix: &str) {
    let remedy = warning.remedy.map(|option| format!("; {} changes that", flag(option)));
    log::warn!("warning: {prefix}{}{}", warning.text, remedy.unwrap_or_default());
}
