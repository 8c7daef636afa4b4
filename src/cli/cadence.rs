//! `multibeam cadence` searches scans that point ON and OFF a source, to tell its signals from local interference.
//!
//! A signal that only the ON scans have is an *event*. The work is `survey::Cadence`.

use std::path::PathBuf;

use super::engine_args::{RecordingEngineArgs, start_engine};
use super::file_args::FileArgs;
use super::hit_list;
use super::outcome::{CommandResult, Failure};
use super::progress::with_progress_bar;
use super::search_args::SearchArgs;
use super::signals::cancel_on_signal;
use super::terminal::say;
use crate::error::Error;
use crate::report::Outcome;
use crate::report::links::REPORT;
use crate::survey::{Cadence, Scan};

#[derive(clap::Args)]
#[command(mut_arg("kinds", |kinds| kinds.help("Search each scan for these [default: tone]")))]
pub struct Arguments {
    /// Scans in time order, or simultaneous beams: recordings, filterbanks, or the folders of their searches
    #[arg(required = true, value_name = "SCAN")]
    scans: Vec<PathBuf>,
    /// A letter for each scan, such as ABACAD; A is ON, or else the first letter [default: the most frequent source, every other scan, or each beam in turn]
    #[arg(long)]
    pattern: Option<String>,
    /// Show which scans are ON, and stop
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    search: SearchArgs,
    #[command(flatten)]
    pub devices: RecordingEngineArgs,
}

pub fn main(arguments: &Arguments) -> CommandResult {
    arguments.devices.engine.verbosity().apply();
    arguments.search.check()?;
    let scans = open_scans(&arguments.scans, &arguments.search.file)?;
    let options = arguments.search.builder(scans.iter().map(|scan| &scan.recording))?.build()?;
    let cadence = Cadence::new(scans, arguments.pattern.as_deref(), &options)?;
    for (name, value) in cadence.facts() {
        log::info!("{name}: {value}");
    }
    if arguments.dry_run {
        return Ok(0);
    }

    let mut engine = start_engine(arguments.devices.builder())?;
    let outcome = with_progress_bar("cadence", &cancel_on_signal(), |monitor| cadence.run(&mut engine, monitor));
    if let Err(Error::Cancelled) = outcome {
        log::info!("Stopped; the same command resumes the cadence");
    }
    let verdicts = outcome?;
    let [events, unsure, rejected] = Outcome::ALL.map(|outcome| outcome.among(&verdicts));
    hit_list::print_first(events.iter().map(|event| &event.hit));
    let report = arguments.search.output.join(REPORT);
    let unsure = if unsure.is_empty() { String::new() } else { format!(", with {} unsure", unsure.len()) };
    say!("Events: {}, and {} rejected{unsure}. See {}", events.len(), rejected.len(), report.display());
    Ok(0)
}

/// Opens every scan with the same flags, except that each takes only its entry of `--start-time`.
pub fn open_scans(paths: &[PathBuf], file_args: &FileArgs) -> Result<Vec<Scan>, Failure> {
    let scan_count = paths.len();
    if !file_args.start_time.is_empty() && file_args.start_time.len() != scan_count {
        return Err(Failure::new(format!(
            "--start-time: expected one for each of the {scan_count} scans, with commas between"
        )));
    }
    if file_args.motion.doppler.is_some() && scan_count > 1 {
        return Err(Failure::new(
            "--doppler: a table is of one recording; search each scan with its own, and give their folders",
        ));
    }
    let mut scans = Vec::new();
    for (index, path) in paths.iter().enumerate() {
        let mut scan_args = file_args.clone();
        scan_args.start_time = Vec::from_iter(file_args.start_time.get(index).copied());
        let recording = scan_args.open_or_reopen(path)?;
        scans.push(Scan { recording, searched_in: path.is_dir().then(|| path.clone()) });
    }
    Ok(scans)
}
