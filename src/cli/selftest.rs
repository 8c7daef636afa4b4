//! `multibeam selftest`.

use super::engine_args::{EngineArgs, start};
use super::outcome::{Failure, Outcome};
use super::terminal::say;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    engine: EngineArgs,
}

pub fn main(arguments: &Arguments) -> Outcome {
    arguments.engine.verbosity().apply();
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
