//! `multibeam selftest` checks that a device's screen, its fast first pass, finds a planted signal of every kind,
//! and that it finds a tone in a recording.
//!
//! The exit code is 1 if any is missed.

use super::engine_args::{EngineArgs, refuse_after_crash, start_engine};
use super::outcome::{CommandResult, Failure};
use super::terminal::say;
use crate::pipeline::test_tone;
use crate::science::Kind;
use crate::screen::Fault;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    pub engine: EngineArgs,
}

pub fn main(arguments: &Arguments) -> CommandResult {
    arguments.engine.verbosity().apply();
    refuse_after_crash()?;
    let mut engine = start_engine(arguments.engine.builder().always_use_gpu())?;
    let outcomes = engine.first_worker().selftest()?;
    if outcomes.is_empty() {
        return Err(Failure::new("the reference back end has no screen to test"));
    }
    let failure_of =
        |(kind, outcome): (Kind, Result<(), Fault>)| (kind.name(), outcome.err().map(|fault| fault.to_string()));
    let mut failures = Vec::from_iter(outcomes.into_iter().map(failure_of));
    failures.push(("tone", test_tone(&mut engine).unwrap_or_else(|error| Some(error.to_string()))));
    for (name, failure) in &failures {
        match failure {
            None => say!("{name:9} found"),
            Some(cause) => say!("{name:9} FAILED: {cause}"),
        }
    }
    Ok(i32::from(failures.iter().any(|(_, failure)| failure.is_some())))
}
