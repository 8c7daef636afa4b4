//! `multibeam collect` joins a search that was done in pieces, and writes the tables and the report of the whole.
//!
//! The pieces are the results of a campaign's work units (`split --campaign`), or shards (`search --shard`).

use std::path::PathBuf;

use super::hit_list;
use super::outcome::CommandResult;
use super::progress::with_progress_bar;
use super::signals::cancel_on_signal;
use super::terminal::say;
use super::values::bytes;
use crate::engine::Engine;
use crate::pipeline::collect::collect;
use crate::report::links::REPORT;
use crate::system::default_memory;

#[derive(clap::Args)]
pub struct Arguments {
    /// A campaign's folder and then its results, as files or folders; or the folders of a search's shards
    #[arg(required = true, value_name = "PATH")]
    inputs: Vec<PathBuf>,
    /// The folder to write to
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Stay under this much memory [default: half of what is free]
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    memory: Option<usize>,
}

pub fn main(arguments: &Arguments) -> CommandResult {
    let (hits, coverage) = with_progress_bar("collect", &cancel_on_signal(), |monitor| {
        collect(
            &Engine::new()?,
            &arguments.inputs,
            &arguments.output,
            arguments.memory.unwrap_or_else(default_memory),
            monitor,
        )
    })?;
    hit_list::print_group_leaders(&hits);
    say!("Coverage: {coverage}");
    say!("Hits: {}. See {}", hits.len(), arguments.output.join(REPORT).display());
    Ok(0)
}
