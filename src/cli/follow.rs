//! `multibeam follow` traces one signal whose frequency curves with time, such as a satellite's Doppler track.
//!
//! It starts from a frequency and a time that the user gives, or from a hit of an earlier search. The work is
//! `pipeline::follow`.

use std::path::{Path, PathBuf};

use super::file_args::FileArgs;
use super::hit_table::{HitRow, read_row, track_through};
use super::outcome::{CommandResult, Failure};
use super::progress::with_progress_bar;
use super::signals::cancel_on_signal;
use super::terminal::say;
use super::values::{Drift, not_negative_s, positive, quantity};
use crate::engine::Engine;
use crate::error::Error;
use crate::input::Recording;
use crate::pipeline::{FollowOptions, TRACK_PAGE, TRACKS, follow, has_changed_since, has_known_motion, recording_of};
use crate::report::track;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Arguments {
    /// A recording or a filterbank, or the folder of its search
    recording: PathBuf,
    /// The folder to write to
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// The signal's approximate frequency
    #[arg(long, value_name = "HZ", value_parser = quantity, allow_hyphen_values = true)]
    #[arg(required_unless_present = "hit", requires = "at")]
    near: Option<f64>,
    /// When it has that frequency, from the recording's start
    #[arg(long, value_name = "SECONDS", value_parser = not_negative_s, requires = "near")]
    at: Option<f64>,
    /// In place of --near and --at: a row of a search's hits.csv, counted from 1 as its report does
    #[arg(long, value_name = "N", conflicts_with_all = ["near", "at"], value_parser = clap::value_parser!(u32).range(1..))]
    hit: Option<u32>,
    /// That search's folder [default: RECORDING if it is one, or else the output]
    #[arg(long, value_name = "DIR", requires = "hit")]
    search: Option<PathBuf>,
    /// How far from there the signal may lie [default: 200, or a few of the hit's bins]
    #[arg(long, value_name = "HZ", value_parser = positive)]
    within: Option<f64>,
    /// Pick up a signal with a drift rate up to this, of either sign
    #[arg(long, value_name = "HZ/S", default_value = "50", value_parser = Drift::parse)]
    max_drift: Drift,
    #[command(flatten)]
    file: FileArgs,
}

impl Arguments {
    /// The folder of the search that `--hit` refers to.
    fn search_folder(&self) -> &Path {
        match &self.search {
            Some(folder) => folder,
            None if self.recording.is_dir() => &self.recording,
            None => &self.output,
        }
    }

    /// A hit's recording is opened just as its search opened it, unless the flags say how to read it.
    fn open_recording(&self) -> Result<Recording, Error> {
        let is_same_file =
            |searched: Recording| same_file::is_same_file(searched.path, &self.recording).unwrap_or(false);
        let opens_as_searched = self.hit.is_some()
            && self.file == FileArgs::default()
            && recording_of(self.search_folder()).is_ok_and(is_same_file);
        self.file.open_or_reopen(if opens_as_searched { self.search_folder() } else { &self.recording })
    }
}

/// The options that start a track at row `number` of a search's table of hits.
fn options_for_hit(search_folder: &Path, number: usize, recording: &Recording) -> Result<FollowOptions, Failure> {
    let path = search_folder.join("hits.csv");
    let Some(row) = read_row(&path, number)? else {
        return Err(Failure::new(format!("--hit: {} has no hit {number}", path.display())));
    };
    let HitRow { kind, note, source, frequency_hz, time_s, drift_hz_per_s, bin_width_hz } = row;
    if kind == "autocorr" || note == "wideband" {
        return Err(Failure::new(format!(
            "--hit: hit {number} is an echo or a burst, which has no frequency to follow"
        )));
    }
    let file_stem = recording.path.file_stem().unwrap_or_default().to_string_lossy();
    if !source.contains(&*file_stem) {
        log::warn!("warning: hit {number} was found in {source}, and is followed in {}", recording.name());
    }
    let track = (kind == "tone").then(|| track_through(&search_folder.join(TRACKS), time_s, frequency_hz)).flatten();
    Ok(FollowOptions { track, ..FollowOptions::of_line(frequency_hz, time_s, drift_hz_per_s, bin_width_hz) })
}

pub fn main(arguments: &Arguments) -> CommandResult {
    let output = &arguments.output;
    let engine = Engine::new()?;
    let search_folder = arguments.search_folder();
    let recording = arguments.open_recording()?;
    let is_steadied = !recording.doppler_curves.is_empty();
    if arguments.hit.is_some() && has_known_motion(search_folder) != is_steadied {
        return Err(Failure::new(
            "--hit: give the same --doppler or --tle as its search had, since they move its hits",
        ));
    }
    if arguments.hit.is_some() && has_changed_since(search_folder, &recording, engine.pool())? {
        let cause = "it has changed since its search, whose hits are of other samples";
        return Err(Error::about(&recording.path)(cause).into());
    }
    let mut options = match arguments.hit {
        Some(number) => options_for_hit(search_folder, number as usize, &recording)?,
        None => FollowOptions::new(arguments.near.unwrap_or_default(), arguments.at.unwrap_or_default()),
    };
    options.within_hz = arguments.within.unwrap_or(options.within_hz);
    options.max_drift = arguments.max_drift.hz_per_s_at(recording.highest_sky_hz()).map_err(Error::from)?;
    options.folder = Some(output.clone());

    let cancel = cancel_on_signal();
    let points =
        with_progress_bar(&recording.name(), &cancel, |monitor| follow(&engine, &recording, &options, monitor))?;
    match track::summary(&points) {
        Some(summary) => say!("{summary}. See {}", output.join(TRACK_PAGE).display()),
        None => say!(
            "No signal within {} Hz of {} Hz at {} s, so no track",
            options.within_hz,
            options.near_hz,
            options.at_s
        ),
    }
    Ok(0)
}
