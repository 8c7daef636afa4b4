//! `multibeam survey` searches folders of observations, keeps a catalogue of them, and ranks what is left.
//!
//! A file that cannot be read is named and left out, and the exit code is then 1. The work is `survey::run_survey`.

use std::path::PathBuf;
use std::time::Duration;

use indicatif::HumanDuration;

use super::doppler_args::DopplerArgs;
use super::engine_args::{RecordingEngineArgs, start_engine};
use super::file_args::show_warning;
use super::outcome::{CommandResult, Failure, message_of};
use super::progress::with_progress_bar;
use super::search_args::SearchArgs;
use super::shard_arg::ShardArg;
use super::signals::cancel_on_signal;
use super::survey_tables::{read_labels, read_list};
use super::terminal::{say, say_lines};
use super::values::{Drift, positive};
use crate::error::Error;
use crate::pipeline::SearchOptions;
use crate::report::links::REPORT;
use crate::survey::{Skipped, SurveyOptions, SurveyPlan, run_survey, time_to_search};

const PRINTED_CANDIDATES: usize = 10;

#[derive(clap::Args)]
#[command(mut_arg("kinds", |kinds| kinds.help("Search each recording for these [default: tone]")))]
#[command(mut_arg("pointing", |pointing| pointing.help("Where the telescope pointed, for the files that do not say")))]
#[command(mut_arg("start_time", |flag| flag.hide(true)), mut_arg("doppler", |flag| flag.hide(true)))]
#[command(mut_arg("tle", |flag| flag.hide(true)), mut_arg("carrier", |flag| flag.hide(true)))]
pub struct Arguments {
    /// Folders or files of recordings, finished searches and results; with none, the catalogue is only ranked again
    #[arg(value_name = "FOLDER")]
    inputs: Vec<PathBuf>,
    /// Print the grouping as a table that --list reads, show the cost, and stop
    #[arg(long)]
    dry_run: bool,
    /// Group some files as this CSV table does, with the columns file, cadence and role
    #[arg(long, value_name = "FILE")]
    list: Option<PathBuf>,
    /// Add the labels of this CSV table to the catalogue, with the columns id, label and note
    #[arg(long, value_name = "FILE")]
    labels: Vec<PathBuf>,
    /// Hits of different targets share a frequency if they lie this close together
    #[arg(long, value_name = "HZ", value_parser = positive, default_value_t = SurveyOptions::default().shared_within_hz)]
    shared_within: f64,
    /// It takes this many targets to share a frequency
    #[arg(long, value_name = "N", default_value_t = SurveyOptions::default().shared_targets)]
    shared_targets: u32,
    /// Search only the Kth of N shares of the recordings, counted from 1; a run without it then judges them all
    #[arg(long, value_name = "K/N", default_value = "1/1", value_parser = ShardArg::parse, hide_default_value = true)]
    shard: ShardArg,
    #[command(flatten)]
    search: SearchArgs,
    #[command(flatten)]
    pub devices: RecordingEngineArgs,
}

impl Arguments {
    fn options(&self) -> Result<(SearchOptions, SurveyOptions), Failure> {
        self.search.check()?;
        if self.search.file.motion != DopplerArgs::default() {
            return Err(Failure::new(
                "--doppler and --tle are of one recording; search each with its own, and give their folders",
            ));
        }
        let mut options = SurveyOptions {
            open: self.search.file.options()?,
            shared_within_hz: self.shared_within,
            shared_targets: self.shared_targets,
            ..SurveyOptions::default()
        };
        options.list = self.list.as_deref().map(read_list).transpose()?.unwrap_or_default();
        for path in &self.labels {
            options.labels.extend(read_labels(path)?);
        }
        let mut builder = self.search.builder_without_drifts().shard(self.shard.number, self.shard.count);
        match self.search.max_drift {
            Drift::HzPerS(hz_per_s) => builder = builder.max_drift(hz_per_s),
            Drift::Nanohertz(nanohertz) => options.max_drift_nhz = Some(nanohertz),
        }
        let mut search = builder.build()?;
        match self.search.masks.min_drift {
            Drift::HzPerS(hz_per_s) => search.masks.min_drift = hz_per_s,
            Drift::Nanohertz(nanohertz) => options.min_drift_nhz = nanohertz,
        }
        Ok((search, options))
    }
}

pub fn main(arguments: &Arguments) -> CommandResult {
    arguments.devices.engine.verbosity().apply();
    let (search, options) = arguments.options()?;
    let cancel = cancel_on_signal();
    let plan = SurveyPlan::new(&arguments.inputs, &search, &options, &cancel)?;
    log_inventory(&plan);
    let mut engine = start_engine(arguments.devices.builder())?;
    if let (count @ 1.., time) = time_to_search(&plan, &mut engine) {
        log::info!("Recordings to search: {count}, in roughly {}", HumanDuration(time.max(Duration::from_secs(1))));
    }
    let skipped_at_first = plan.inventory.skipped.len();
    if arguments.dry_run {
        let mut table = Vec::new();
        plan.write_grouping(&mut table).map_err(Failure::new)?;
        say_lines(&String::from_utf8_lossy(&table));
        return Ok(i32::from(skipped_at_first > 0));
    }

    let outcome = with_progress_bar("survey", &cancel, |monitor| run_survey(plan, &mut engine, monitor));
    if let Err(Error::Cancelled) = outcome {
        log::info!("Stopped; the same command resumes the survey");
    }
    let survey = outcome?;
    log_skipped(&survey.skipped[skipped_at_first..]);
    survey.candidates.iter().take(PRINTED_CANDIDATES).for_each(|candidate| say!("{}", candidate.summary()));
    let skipped =
        if survey.skipped.is_empty() { String::new() } else { format!("; files skipped: {}", survey.skipped.len()) };
    match arguments.shard {
        ShardArg { count: 1, .. } => {
            say!(
                "Candidates: {}{skipped}. See {}",
                survey.candidate_count,
                arguments.search.output.join(REPORT).display()
            );
        }
        ShardArg { number, count } => {
            say!("Share {number} of {count} is searched{skipped}. When all are, run it without --shard")
        }
    }
    Ok(i32::from(!survey.skipped.is_empty()))
}

/// Names the first of some files, and counts the rest.
fn first_and_count(paths: &[PathBuf]) -> String {
    let more = if paths.len() > 1 { format!(" and {} more", paths.len() - 1) } else { String::new() };
    format!("{}{more}", paths[0].display())
}

fn log_inventory(plan: &SurveyPlan) {
    for (warning, paths) in plan.inventory.warnings.values() {
        show_warning(warning, &format!("{}: ", first_and_count(paths)));
    }
    for (reason, paths) in &plan.inventory.passed_over {
        log::info!("Passing over {}: {reason}", first_and_count(paths));
        paths[1..].iter().for_each(|path| log::debug!("Passing over {}", path.display()));
    }
    log_skipped(&plan.inventory.skipped);
    log::info!("{}", plan.summary());
}

fn log_skipped(skipped: &[Skipped]) {
    skipped.iter().for_each(|skipped| log::error!("error: {}", skipped.describe(message_of(&skipped.error))));
}
