//! The part of `multibeam search` that takes a stream: a pipe, or a file that is still growing.
//!
//! The work is `pipeline::stream`.

use std::path::Path;

use super::doppler_args::DopplerArgs;
use super::file_args::show_warning;
use super::outcome::Failure;
use super::pipe::{Spool, inlet_after_crash, is_piped};
use super::search_args::SearchArgs;
use super::supervisor;
use super::terminal::say;
use super::values::bytes;
use crate::cancel::CancelToken;
use crate::engine::Engine;
use crate::error::Error;
use crate::format::number::general;
use crate::input::Recording;
use crate::model::Hit;
use crate::pipeline::stream::{
    PipedStream, Shortfall, StreamMonitor, forecast_stream, open_once_begun, search_growing_file, search_pipe,
    unfinished_head,
};
use crate::report::page;

#[derive(clap::Args)]
#[command(next_help_heading = "Streams")]
pub struct StreamArgs {
    /// Never make the pipe's writer wait, and skip what there is no time for [default: if it comes at the sample rate]
    #[arg(long)]
    live: bool,
    /// The most disk space for a pipe's samples [default: 10GB, or a quarter of what is free if that is less]
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    keep: Option<usize>,
    /// Search a file while its recorder is still writing it, until it has not grown for a minute
    #[arg(long, conflicts_with_all = ["live", "keep"])]
    follow_file: bool,
}

/// What a command is to do with a stream.
pub struct StreamCommand<'a> {
    pub path: &'a Path,
    pub search: &'a SearchArgs,
    pub is_shard: bool,
    pub is_dry_run: bool,
    /// A signal cancels this.
    pub stop: &'a CancelToken,
}

pub enum StreamOutcome {
    Searched(Vec<Hit>),
    /// It was a dry run.
    Forecast,
    /// The input has to be searched as a file. If it is a pipe, this is its spool.
    IsNoStream(Option<Spool>),
}

impl StreamArgs {
    /// The first of the flags that was given.
    fn given_flag(&self) -> Option<&'static str> {
        let flags = [(self.live, "--live"), (self.keep.is_some(), "--keep"), (self.follow_file, "--follow-file")];
        flags.into_iter().find_map(|(is_given, flag)| is_given.then_some(flag))
    }

    /// Refuses these flags for an input that cannot be searched as a stream.
    fn refuse(&self, cause: &str) -> Result<(), Failure> {
        self.given_flag().map_or(Ok(()), |flag| Err(Failure::new(format!("{flag}: {cause}"))))
    }

    pub fn search(&self, engine: &mut Engine, command: &StreamCommand) -> Result<StreamOutcome, Failure> {
        let &StreamCommand { path, search, stop, .. } = command;
        let new_spool = || is_piped(path).then(|| Spool::new(path, &search.output)).transpose();
        if command.is_shard || search.file.motion != DopplerArgs::default() {
            self.refuse("--shard, --doppler and --tle need the whole recording first")?;
            return Ok(StreamOutcome::IsNoStream(new_spool()?));
        }
        let monitor = StreamMonitor {
            stop: stop.clone(),
            cancel: supervisor::cancel_token(),
            on_hit: &|hit| say!("{}", page::summary(hit)),
            on_warning: &|warning| show_warning(warning, ""),
            on_shortfall: &show_shortfall,
        };
        match (is_piped(path), self.follow_file) {
            (true, false) => self.search_pipe(engine, command, &monitor),
            (true, true) => Err(Failure::new("--follow-file: a pipe is searched as it comes anyway")),
            (false, false) => {
                self.refuse("this is for a pipe; a file that is still growing needs --follow-file")?;
                Ok(StreamOutcome::IsNoStream(None))
            }
            (false, true) if command.is_dry_run => Ok(StreamOutcome::IsNoStream(None)),
            (false, true) => {
                let recording = open_once_begun(path, &search.file.options()?, stop)?;
                let options = search.builder([&recording])?.build()?;
                Ok(StreamOutcome::Searched(search_growing_file(engine, &recording, &options, &monitor)?))
            }
        }
    }

    fn search_pipe(
        &self,
        engine: &mut Engine,
        command: &StreamCommand,
        monitor: &StreamMonitor,
    ) -> Result<StreamOutcome, Failure> {
        let &StreamCommand { path, search, stop, .. } = command;
        let open_options = search.file.options()?;
        let process_id = supervisor::process_id();
        let has_crashed = supervisor::history().crashes.count() > 0;
        let (head, first_bytes, inlet) = match unfinished_head(&search.output, process_id).filter(|_| has_crashed) {
            Some(head) => (Recording::open_with(head, &open_options)?, Vec::new(), inlet_after_crash(path)?),
            None => {
                let mut spool = Spool::new(path, &search.output)?;
                let Some((head, inlet)) = spool.read_head(&open_options, stop)? else {
                    self.refuse("only raw samples, WAV and .sdriq can be searched as they come through a pipe")?;
                    return Ok(StreamOutcome::IsNoStream(Some(spool)));
                };
                let first_bytes = std::fs::read(&head.path).map_err(Error::reading(&head.path))?;
                spool.remove();
                (head, first_bytes, inlet)
            }
        };
        let options = search.builder([&head])?.build()?;
        if command.is_dry_run {
            forecast_stream(engine, &head, &options, monitor)?;
            return Ok(StreamOutcome::Forecast);
        }
        let keep_bytes = self.keep.map(|bytes| bytes as u64);
        let stream = PipedStream { inlet, first_bytes, head, is_said_live: self.live, keep_bytes, process_id };
        Ok(StreamOutcome::Searched(search_pipe(engine, &stream, &options, monitor)?))
    }
}

fn show_shortfall(shortfall: &Shortfall) {
    let Shortfall { load, coherence_s, max_drift, hz } = shortfall;
    let flags = [
        coherence_s.map(|seconds| format!("--coherence {}", general(seconds, 6))),
        max_drift.map(|drift| format!("--max-drift {}", general(drift, 6))),
        hz.as_ref().map(|hz| format!("--min-freq {} --max-freq {}", hz.start(), hz.end())),
    ];
    let flags = Vec::from_iter(flags.into_iter().flatten()).join(" ");
    let remedy = if flags.is_empty() { "lower the sample rate".into() } else { format!("try {flags}") };
    log::warn!("warning: the search cannot keep up, since a second of samples takes it about {load:.1} s; {remedy}");
}
