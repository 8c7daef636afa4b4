//! The flags that take a known Doppler curve out of a recording before anything else is done with it.

use std::path::{Path, PathBuf};

use super::doppler_table::points_in;
use super::values::positive;
use crate::error::Error;
use crate::input::Recording;
use crate::system::files;
use crate::text;

/// The largest table or file of elements that is read.
const MOST_FILE_BYTES: u64 = 256 << 20;

#[derive(Clone, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Known motion")]
pub struct DopplerArgs {
    /// Take out the changes of frequency in this table of seconds and hertz, such as a reference carrier's track.csv
    #[arg(long, value_name = "FILE")]
    pub doppler: Option<PathBuf>,
    /// Take out the Doppler shift of the satellite whose two-line elements are in this file; it needs --site
    #[arg(long, value_name = "FILE")]
    tle: Option<PathBuf>,
    /// The frequency that the satellite sends on [default: the centre of the band]
    #[arg(long, value_name = "HZ", value_parser = positive, requires = "tle")]
    carrier: Option<f64>,
}

/// What the files of those flags hold.
pub struct KnownMotion {
    points: Option<Vec<(f64, f64)>>,
    elements: Option<String>,
    carrier_hz: Option<f64>,
}

fn text_of(path: &Path) -> Result<String, Error> {
    Ok(text::decode(&files::read_bounded(path, MOST_FILE_BYTES).map_err(Error::reading(path))?).into_owned())
}

impl DopplerArgs {
    pub fn read(&self) -> Result<KnownMotion, Error> {
        let points_of = |path: &Path| points_in(&text_of(path)?).map_err(Error::about(path));
        Ok(KnownMotion {
            points: self.doppler.as_deref().map(points_of).transpose()?,
            elements: self.tle.as_deref().map(text_of).transpose()?,
            carrier_hz: self.carrier,
        })
    }
}

impl KnownMotion {
    pub fn take_out_of(&self, mut recording: Recording) -> Result<Recording, Error> {
        if let Some(points) = &self.points {
            recording = recording.steadied_by(points)?;
        }
        if let Some(elements) = &self.elements {
            recording = recording.steadied_for_satellite(elements, self.carrier_hz)?;
        }
        Ok(recording)
    }
}
