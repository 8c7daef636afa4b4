//! `multibeam split`.

use std::path::PathBuf;

use clap::value_parser;

use super::file_args::{FileArgs, RECORDING};
use super::outcome::{Failure, INTERRUPTED, Outcome};
use super::pipe::Spool;
use super::progress::Bar;
use super::search_args::{SearchArgs, show_facts};
use super::signals::cancel_on_signal;
use super::terminal::say;
use super::values::Named;
use crate::engine::Engine;
use crate::error::Error;
use crate::format::samples::Depth;
use crate::monitor::Monitor;
use crate::report::HitKind;
use crate::science::settings::limits;
use crate::search::SearchPlan;
use crate::search::split::Split;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(help = RECORDING)]
    recording: PathBuf,
    #[command(flatten)]
    search: SearchArgs,
    /// Bits per complex sample
    #[arg(long, value_enum, default_value = "16")]
    bits: Named<Depth>,
    /// A unit's search stops at so many signals
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = value_parser!(u64).range(1..=limits::SIGNALS as u64))]
    max_signals: u64,
    #[command(flatten)]
    file: FileArgs,
}

pub fn main(mut arguments: Arguments) -> Outcome {
    if arguments.search.kinds.iter().any(|kind| kind.0 == HitKind::Tone) {
        return Err(Failure::new("--kinds: a work unit has no search for tones"));
    }
    arguments.file.polarisation.get_or_insert(0);
    let (mut options, cancel) = (arguments.search.builder().build()?, cancel_on_signal());
    let (recording, spool) = match arguments.file.open(&arguments.recording, &arguments.search.output, &cancel) {
        Err(Error::Cancelled) => return Ok(INTERRUPTED),
        opened => opened?,
    };
    options.tones = false;
    let plan = SearchPlan::new(&recording, &options, arguments.max_signals as usize)?;
    let (mut split, folder) = (Split::new(&Engine::new()?, &plan)?, &arguments.search.output);
    show_facts(&plan);
    log::info!("Cost: {:.1e} operations to search them all", plan.cost());

    let bar = Bar::new(&recording.name());
    let outcome = split.write(
        folder,
        arguments.bits.0,
        &Monitor::new().cancelled_by(&cancel).on_progress(move |fraction| bar.set(fraction)),
    );
    let code = match outcome {
        Err(Error::Cancelled) => INTERRUPTED,
        other => other.map(|()| 0)?,
    };
    spool.into_iter().filter(|_| code == 0).for_each(Spool::discard);
    if split.empty > 0 {
        log::warn!("warning: {} tiles hold only a constant, and have no unit", split.empty);
    }
    say!("Wrote {} work units to {}", split.written, folder.display());
    Ok(code)
}
