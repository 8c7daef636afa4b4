//! The command line: a file for each command, and worker mode when there is none.

mod bench;
mod compare;
mod devices;
mod engine_args;
mod export;
mod info;
mod install;
mod logger;
mod progress;
mod report;
mod run;
mod search;
mod selftest;
mod split;
mod survey;
mod synth;
mod task;
mod validate;
mod worker;

use std::ffi::OsString;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::{Parser, Subcommand};

use crate::screen::Control;
use crate::system;

const INTERRUPTED: i32 = 130;

/// Searches radio samples for drifting spikes, echoes, Gaussians, pulses and triplets.
#[derive(Parser)]
#[command(name = "multibeam", version, after_help = worker::HELP)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Search work units
    Run(run::Arguments),
    /// Search a recording, and write tables of hits and a report
    Search(search::Arguments),
    /// Cut a recording into work units
    Split(split::Arguments),
    /// Make a page with pictures of a work unit's signals
    Report(report::Arguments),
    /// Turn result files into a CSV or JSON table
    Export(export::Arguments),
    /// Compare two results as SETI@home's validator does
    Compare(compare::Arguments),
    /// Check that a result file is whole and plausible
    Validate(validate::Arguments),
    /// Show a work unit's header and search plan
    Info(info::Arguments),
    /// List the OpenCL devices
    Devices,
    /// Check that a device finds planted signals of every kind
    Selftest(selftest::Arguments),
    /// Time work units stage by stage
    Bench(bench::Arguments),
    /// Make a work unit or a recording of noise with injected signals
    Synth(synth::Arguments),
    /// Install this program in a BOINC project folder
    Install(install::Arguments),
}

/// Why a command failed, in one line.
#[derive(Debug)]
struct Failure(String);

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

impl Failure {
    fn log(&self) {
        log::error!("error: {}", self.0);
    }
}

/// A command's exit code.
type Outcome = Result<i32, Failure>;

/// Names the file that an error is about.
fn about<E: Display>(path: &Path) -> impl FnOnce(E) -> Failure {
    move |cause| Failure(format!("{}: {cause}", path.display()))
}

fn cannot_write(path: &Path) -> impl FnOnce(std::io::Error) -> Failure {
    move |cause| about(path)(format!("cannot write: {cause}"))
}

fn refuse_to_overwrite<'a>(output: &Path, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<(), Failure> {
    let is_input = |output| inputs.into_iter().any(|input| input.canonicalize().is_ok_and(|input| input == output));
    if output.canonicalize().is_ok_and(is_input) {
        Err(about(output)("the output would overwrite an input"))
    } else {
        Ok(())
    }
}

/// Prints a line. Unlike `println!`, it does not panic when the reader has gone.
macro_rules! say {
    ($($argument:tt)*) => {{
        use std::io::Write;
        let _ = writeln!(std::io::stdout(), $($argument)*);
    }};
}
use say;

/// A control that Ctrl-C and SIGTERM stop. A second signal ends the process at once.
fn stop_on_signal() -> Arc<Control> {
    let control = Arc::<Control>::default();
    let own = Arc::clone(&control);
    let handler = move || if own.is_stopped() { system::exit(INTERRUPTED) } else { own.stop() };
    if let Err(error) = ctrlc::set_handler(handler) {
        log::warn!("Ctrl-C will not save a checkpoint: {error}");
    }
    control
}

/// Runs the `multibeam` program with the process's arguments, and exits.
pub fn main() -> ! {
    system::survive_size_limit();
    system::ask_for_one_device_channel();
    let words: Vec<OsString> = std::env::args_os().skip(1).collect();
    if words.first().is_none_or(|word| word.to_string_lossy().starts_with('-')) {
        system::exit(worker::main(&words));
    }

    let command = Arguments::parse().command;
    logger::start(logger::Sink::stderr());
    let outcome = match command {
        Command::Run(arguments) => run::main(arguments),
        Command::Search(arguments) => search::main(&arguments),
        Command::Split(arguments) => split::main(&arguments),
        Command::Report(arguments) => report::main(&arguments),
        Command::Export(arguments) => export::main(&arguments),
        Command::Compare(arguments) => compare::main(&arguments),
        Command::Validate(arguments) => validate::main(&arguments),
        Command::Info(arguments) => info::main(&arguments),
        Command::Devices => devices::main(),
        Command::Selftest(arguments) => selftest::main(&arguments),
        Command::Bench(arguments) => bench::main(&arguments),
        Command::Synth(arguments) => synth::main(&arguments),
        Command::Install(arguments) => install::main(&arguments),
    };
    system::exit(outcome.inspect_err(Failure::log).unwrap_or(1))
}
