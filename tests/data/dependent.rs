//! A program that depends on the crate. `tools/check-install` builds it.

use multibeam::{Engine, Monitor, WorkUnit};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let unit = WorkUnit::open(std::env::args_os().nth(1).ok_or("name a work unit")?)?;
    let result = multibeam::search_unit(&mut Engine::new()?, &unit, &Monitor::new())?;
    Ok(result.write(std::io::stdout())?)
}
