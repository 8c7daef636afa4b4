//! `multibeam report` draws pictures: of the signals that a folder's page has none of yet, or of a work unit's result.

use std::path::PathBuf;

use super::outcome::{CommandResult, Failure};
use super::signals::cancel_on_signal;
use super::terminal::say;
use super::values::bytes;
use crate::engine::Engine;
use crate::pipeline::DrawingRequest;
use crate::report::links::REPORT;
use crate::survey::draw_missing;
use crate::system::default_memory;
use crate::system::{files, output};
use crate::unit::page;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder of a search, a cadence or a survey; or a work unit file
    #[arg(value_name = "FOLDER|UNIT")]
    input: PathBuf,
    /// The work unit's result, from any application
    result: Option<PathBuf>,
    /// Draw only these: ids as the page shows them, or the numbers of a search's hits [default: all that the page lists]
    #[arg(long, value_name = "ID", value_delimiter = ',', conflicts_with = "result")]
    hit: Vec<String>,
    /// Stay under this much memory while drawing a folder's signals [default: half of what is free]
    #[arg(long, value_name = "SIZE", value_parser = bytes, conflicts_with = "result")]
    memory: Option<usize>,
    /// The page to write for a work unit
    #[arg(short, long, value_name = "FILE.html", default_value = REPORT, requires = "result")]
    output: PathBuf,
}

pub fn main(arguments: &Arguments) -> CommandResult {
    let Arguments { input, result, hit, memory, output } = arguments;
    if let Some(result) = result {
        output::refuse_to_replace(output, [input, result])?;
        page::write(&Engine::new()?, input, result, output)?;
        say!("Wrote {}", output.display());
        return Ok(0);
    }
    let folder = if files::name_of(input) == REPORT { input.with_file_name(".") } else { input.clone() };
    if folder.is_file() {
        return Err(Failure::new(format!(
            "{}: expected a folder, or a work unit and then its result",
            input.display()
        )));
    }
    let names = Vec::from_iter(hit.iter().map(|name| name.trim().to_lowercase()));
    let engine = Engine::new()?;
    let request = DrawingRequest {
        names: &names,
        memory: memory.unwrap_or_else(default_memory),
        pool: engine.pool(),
        cancel: &cancel_on_signal(),
    };
    let drawn = draw_missing(&folder, request)?;
    say!("Signals newly drawn: {drawn}. See {}", folder.join(REPORT).display());
    Ok(0)
}
