//! `multibeam run`.

use std::collections::HashSet;
use std::fs;
use std::io::{IsTerminal, stderr, stdout};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::engine_args::{EngineArgs, seconds, start_engine};
use super::logger::Verbosity;
use super::progress::Bar;
use super::task::{Ending, Event, Task, TaskError};
use super::{Failure, INTERRUPTED, Outcome, about, cannot_write, refuse_to_overwrite, say, stop_on_signal};
use crate::format::file;
use crate::science::{Kind, Ledger, Search, Shape, Signal};

const TABLE_ROWS: usize = 60;

#[derive(clap::Args)]
pub struct Arguments {
    /// Work unit files
    #[arg(required = true, value_name = "UNIT")]
    units: Vec<PathBuf>,
    /// The result file for one unit, or the folder for several [default: ./NAME.result.sah]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// How often the search is saved, as RESULT.state
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    checkpoint_every: Duration,
    #[command(flatten)]
    engine: EngineArgs,
}

pub fn main(arguments: Arguments) -> Outcome {
    let verbosity = arguments.engine.verbosity();
    verbosity.apply();
    let engine = start_engine(&arguments.engine.options()?, &stop_on_signal())?;
    let results = result_paths(&arguments.units, arguments.output.as_deref())?;
    let has_table = stdout().is_terminal() && stderr().is_terminal();

    let (mut failures, mut written) = (0, HashSet::new());
    for (unit, result) in arguments.units.iter().zip(&results) {
        let is_taken =
            || Err(about(unit)(format!("{} holds the result of an earlier unit of the same name", result.display())));
        if let Err(failure) =
            if written.contains(result) { is_taken() } else { refuse_to_overwrite(result, &arguments.units) }
        {
            failure.log();
            failures += 1;
            continue;
        }
        let checkpoint = file::with_suffix(result, ".state");
        let task = Task {
            unit,
            result,
            checkpoint: Some(&*checkpoint).filter(|_| !file::is_stream(result)),
            checkpoint_every: arguments.checkpoint_every,
            verbosity,
            lists_signals: !has_table || verbosity > Verbosity::DEFAULT,
        };
        let bar = Bar::new(&unit.file_name().unwrap_or_default().to_string_lossy());
        let ending = task.run(engine, &mut |event| {
            if let Event::Progress(fraction) = event {
                bar.set(fraction);
            }
        });
        drop(bar);
        match ending {
            Ok(Ending::Complete(search, ledger)) => {
                task.remove_checkpoint();
                written.insert(result);
                if has_table {
                    print_table(&search, &ledger);
                    say!("Wrote {}", result.display());
                }
            }
            Ok(Ending::Stopped) => return Ok(INTERRUPTED),
            Err(error @ TaskError::Engine(_)) => return Err(error.into()),
            Err(error) => {
                Failure::from(error).log();
                failures += 1;
            }
        }
    }
    if failures > 0 && results.len() > 1 {
        return Err(Failure(format!("{failures} of {} units failed", results.len())));
    }
    Ok(failures.min(1))
}

/// `NAME.result.sah` for `NAME.wu` or `NAME.sah`. Any other dot is part of the name.
pub fn result_name(unit: &Path) -> PathBuf {
    let has_extension = unit.extension().is_some_and(|extension| extension == "wu" || extension == "sah");
    let name = if has_extension { unit.file_stem() } else { unit.file_name() };
    file::with_suffix(Path::new(name.unwrap_or_default()), ".result.sah")
}

fn result_paths(units: &[PathBuf], output: Option<&Path>) -> Result<Vec<PathBuf>, Failure> {
    let is_folder =
        |path: &Path| units.len() > 1 || path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator);
    match output {
        Some(file) if !is_folder(file) => return Ok(vec![file.to_owned()]),
        Some(folder) => fs::create_dir_all(folder).map_err(cannot_write(folder))?,
        None => {}
    }
    Ok(units.iter().map(|unit| output.unwrap_or(Path::new("")).join(result_name(unit))).collect())
}

fn print_table(search: &Search, ledger: &Ledger) {
    let row = |label: &str, signal: &Signal| {
        let detail = match signal.shape {
            Shape::Spike => String::new(),
            Shape::Autocorr { delay_s } => format!("delay {delay_s:.4} s"),
            Shape::Gaussian { chisqr, .. } => format!("χ² {chisqr:.3}"),
            Shape::Pulse { period_s, .. } | Shape::Triplet { period_s } => format!("period {period_s:.4} s"),
        };
        let (kind, hz) = (format!("{label}{}", signal.kind().name()), search.observation.locate(signal).detection_hz);
        let Signal { peak_power, seconds, drift_hz_per_s, fft_len, .. } = signal;
        say!("{kind:13} {peak_power:9.3} {hz:15.2} {drift_hz_per_s:10.4} {seconds:7.2} {fft_len:7}  {detail}");
    };
    say!("\n{:13} {:>9} {:>15} {:>10} {:>7} {:>7}", "signal", "power", "frequency, Hz", "drift Hz/s", "time, s", "FFT");
    ledger.signals().iter().take(TABLE_ROWS).for_each(|signal| row("", signal));
    if ledger.signals().len() > TABLE_ROWS {
        say!("and {} more", ledger.signals().len() - TABLE_ROWS);
    }
    if !ledger.overflowed(&search.settings) {
        Kind::ALL.iter().filter_map(|&kind| ledger.best(kind)).for_each(|best| row("best ", &best.signal));
    }
}
