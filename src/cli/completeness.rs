//! `multibeam completeness` plants tones in a user's own data, to measure what a search of them could find.
//!
//! The work is `survey::completeness`.

use std::path::PathBuf;

use super::cadence::open_scans;
use super::engine_args::{RecordingEngineArgs, start_engine};
use super::outcome::CommandResult;
use super::progress::with_progress_bar;
use super::search_args::SearchArgs;
use super::signals::cancel_on_signal;
use super::terminal::say;
use super::values::{positive, quantity};
use crate::error::Error;
use crate::report::links::REPORT;
use crate::survey::{CompletenessOptions, completeness};

#[derive(clap::Args)]
#[command(mut_arg("kinds", |kinds| kinds.help("Only tones are planted and searched for")))]
pub struct Arguments {
    /// A recording or a filterbank, or a cadence's scans in time order
    #[arg(required = true, value_name = "FILE")]
    scans: Vec<PathBuf>,
    /// How many tones to plant
    #[arg(long = "tones", id = "tone_count", value_name = "N", default_value_t = CompletenessOptions::default().tones)]
    tone_count: usize,
    /// The same seed plants the same tones
    #[arg(long, value_name = "S", default_value_t = CompletenessOptions::default().seed)]
    seed: u64,
    /// Give each tone a random width of up to this
    #[arg(long, value_name = "HZ", default_value = "0", value_parser = quantity)]
    width: f64,
    /// The telescope's system-equivalent flux density, to give strengths as fluxes too
    #[arg(long, value_name = "JY", value_parser = |text: &str| positive_in(text, "jy"))]
    sefd: Option<f64>,
    /// The source's distance in parsecs, to give fluxes as EIRP too
    #[arg(long, value_name = "PC", value_parser = |text: &str| positive_in(text, "pc"))]
    distance: Option<f64>,
    /// For a cadence, a letter for each scan, such as ABACAD
    #[arg(long)]
    pattern: Option<String>,
    /// The folder of a survey, whose rules the tones must pass too; its catalogue is not changed
    #[arg(long, value_name = "DIR")]
    survey: Option<PathBuf>,
    #[command(flatten)]
    search: SearchArgs,
    #[command(flatten)]
    pub devices: RecordingEngineArgs,
}

/// Reads a number above 0, which may be followed by one unit.
fn positive_in(text: &str, unit: &str) -> Result<f64, String> {
    let lower_case = text.to_lowercase();
    positive(lower_case.trim().strip_suffix(unit).unwrap_or(text))
}

pub fn main(arguments: &Arguments) -> CommandResult {
    arguments.devices.engine.verbosity().apply();
    arguments.search.check()?;
    if let Some(folder) = arguments.scans.iter().find(|path| path.is_dir()) {
        let cause = "it is a folder; give the recording, and the options that it was searched with";
        return Err(Error::about(folder)(cause).into());
    }
    let scans = open_scans(&arguments.scans, &arguments.search.file)?;
    let recordings = Vec::from_iter(scans.into_iter().map(|scan| scan.recording));
    let search = arguments.search.builder(&recordings)?.build()?;
    let planting = CompletenessOptions {
        tones: arguments.tone_count,
        seed: arguments.seed,
        width_hz: arguments.width,
        sefd_jy: arguments.sefd,
        distance_pc: arguments.distance,
        pattern: arguments.pattern.clone(),
        survey: arguments.survey.clone(),
    };
    let mut engine = start_engine(arguments.devices.builder())?;
    let outcome = with_progress_bar("completeness", &cancel_on_signal(), |monitor| {
        completeness(&mut engine, &recordings, &search, &planting, monitor)
    })?;

    let strength =
        |cn0_db_hz: Option<f64>| cn0_db_hz.map_or("no planted strength".into(), |cn0| format!("{cn0:.1} dB-Hz"));
    for range in &outcome.ranges {
        say!(
            "{}: half are found at {}, nine tenths at {}, and {:.0}% of the strong ones",
            range.title(),
            strength(range.half_db_hz()),
            strength(range.ninety_db_hz()),
            100.0 * range.ceiling()
        );
    }
    say!("See {}", arguments.search.output.join(REPORT).display());
    Ok(0)
}
