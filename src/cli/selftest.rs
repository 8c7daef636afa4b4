//! `multibeam selftest`.

use super::engine_args::{EngineArgs, refuse_after_crash, start};
use super::outcome::{Failure, Outcome};
use super::terminal::say;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    pub engine: EngineArgs,
}

pub fn main(arguments: &Arguments) -> Outcome {
    arguments.engine.verbosity().apply();
    refuse_after_crash()?;
    let outcomes = start(arguments.engine.builder())?.first_worker().selftest()?;
    if outcomes.is_empty() {
        return Err(Failure::new("the reference back end has no screen to test"));
    }
    for (kind, outcome) in &outcomes {
        match outcome {
            Ok(()) => say!("{:9} found", kind.name()),
            Err(fault) => say!("{:9} FAILED: {fault}", kind.name()),
        }
    }
    Ok(i32::from(outcomes.iter().any(|(_, outcome)| outcome.is_err())))
}
