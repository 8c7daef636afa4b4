//! `multibeam search` searches one recording, or one shard of it, and writes tables of hits and a report.
//!
//! The work is `pipeline::RecordingSearch`, which saves as it goes, so that the same command resumes it. A pipe or a
//! growing file goes to `stream`.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use indicatif::HumanDuration;

use super::engine_args::{RecordingEngineArgs, start_engine};
use super::file_args::RECORDING_HELP;
use super::hit_list;
use super::outcome::CommandResult;
use super::pipe::Spool;
use super::progress::with_progress_bar;
use super::search_args::{SearchArgs, log_plan};
use super::shard_arg::ShardArg;
use super::signals::cancel_on_signal;
use super::stream::{StreamArgs, StreamCommand, StreamOutcome};
use super::terminal::say;
use crate::cancel::CancelToken;
use crate::engine::Engine;
use crate::error::Error;
use crate::model::Hit;
use crate::pipeline::{RecordingSearch, SearchOptions};
use crate::report::links::REPORT;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(help = RECORDING_HELP)]
    recording: PathBuf,
    /// Search only the Kth of N even shares, counted from 1; `collect` joins them
    #[arg(long, value_name = "K/N", default_value = "1/1", value_parser = ShardArg::parse, hide_default_value = true)]
    shard: ShardArg,
    /// Show what would be searched and its cost, and stop
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    search: SearchArgs,
    #[command(flatten)]
    stream: StreamArgs,
    #[command(flatten)]
    pub devices: RecordingEngineArgs,
}

pub fn main(arguments: &Arguments) -> CommandResult {
    arguments.devices.engine.verbosity().apply();
    let began = Instant::now();
    let output = &arguments.search.output;
    let mut engine = start_engine(arguments.devices.builder())?;
    arguments.search.check()?;
    arguments.search.file.check_for(&arguments.recording)?;
    let cancel = cancel_on_signal();
    let command = StreamCommand {
        path: &arguments.recording,
        search: &arguments.search,
        is_shard: arguments.shard.count > 1,
        is_dry_run: arguments.dry_run,
        stop: &cancel,
    };
    let hits = match arguments.stream.search(&mut engine, &command)? {
        StreamOutcome::Searched(hits) => Some(hits),
        StreamOutcome::Forecast => None,
        StreamOutcome::IsNoStream(spool) => search_file(&mut engine, arguments, spool, &cancel)?,
    };
    if let Some(hits) = hits {
        say!("Hits: {}, in {:.1} s. See {}", hits.len(), began.elapsed().as_secs_f64(), output.join(REPORT).display());
    }
    Ok(0)
}

/// Searches the recording, or the whole of a pipe that has a spool. A dry run has no hits.
fn search_file(
    engine: &mut Engine,
    arguments: &Arguments,
    mut spool: Option<Spool>,
    cancel: &CancelToken,
) -> Result<Option<Vec<Hit>>, Error> {
    let path = spool.as_mut().map_or(Ok(arguments.recording.clone()), |spool| spool.fill(cancel))?;
    let recording = arguments.search.file.open_whole(&path)?;
    let ShardArg { number, count } = arguments.shard;
    let options = arguments.search.builder([&recording])?.shard(number, count).build()?;
    let search = RecordingSearch::new(engine, &recording, &options)?;
    log_plan(&search.plan);
    log_estimate(&search, &options);
    if arguments.dry_run {
        return Ok(None);
    }

    let outcome = with_progress_bar(&recording.name(), cancel, |monitor| search.run(monitor));
    if let Err(Error::Cancelled) = outcome {
        log::info!("Stopped; the same {} resumes the search", if spool.is_some() { "recording" } else { "command" });
    }
    let hits = outcome?;
    match spool {
        Some(spool) if hits.is_empty() && options.covers_all_samples() => spool.discard(&arguments.search.output),
        // Dropping a spool tells the user where the samples are kept, which should come before the hits.
        kept => drop(kept),
    }
    hit_list::print_group_leaders(&hits);
    Ok(Some(hits))
}

fn log_estimate(search: &RecordingSearch, options: &SearchOptions) {
    let in_words = |time: Duration| HumanDuration(time.max(Duration::from_secs(1))).to_string();
    let (tones_time, total_time) = search.estimate();
    let tones = in_words(tones_time);
    let total = in_words(total_time);
    let tones_note =
        if options.tones && tones != total { format!(", with the tones after {tones}") } else { String::new() };
    log::info!("Estimated cost: {:.1e} operations, roughly {total}{tones_note}", search.plan.cost());
}
