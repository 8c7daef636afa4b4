//! The command line, which only parses arguments, calls the library and prints.
//!
//! Each command has a file named after it, with its `Arguments` and its `main`. The files named `*_args` hold flags
//! that several commands share. With no command, the program acts as a SETI@home worker (see `worker`).

mod any_result;
mod bench;
mod cadence;
mod collect;
mod compare;
mod completeness;
mod coordinates;
mod devices;
mod doppler_args;
mod doppler_table;
mod engine_args;
mod export;
mod file_args;
mod follow;
mod hit_list;
mod hit_table;
mod info;
mod install;
mod invocation;
mod logger;
mod mask_args;
mod outcome;
mod pipe;
mod progress;
mod ranges;
mod report;
mod run;
mod search;
mod search_args;
mod selftest;
mod shard_arg;
mod signals;
mod split;
mod spreadsheet;
mod stream;
mod supervisor;
mod survey;
mod survey_tables;
mod synth;
mod terminal;
mod tone_args;
mod validate;
mod values;
mod worker;

use std::ffi::OsString;

use clap::{CommandFactory, Parser, Subcommand};

use crate::screen::opencl::serve_compile_orders;
use crate::system;
use crate::text::printable;
use engine_args::{COMPILE_HELPER, RecordingEngineArgs};

/// Searches radio samples for drifting tones, spikes, echoes, Gaussians, pulses and triplets.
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
    /// Search scans on and off a source, and keep the tones that are only on it
    Cadence(cadence::Arguments),
    /// Search folders of observations, keep a catalogue of them, and rank what is left
    Survey(survey::Arguments),
    /// Plant tones in a recording or a cadence, to measure what its search could find
    Completeness(completeness::Arguments),
    /// Follow one signal along its curve
    Follow(follow::Arguments),
    /// Cut a recording into work units
    Split(split::Arguments),
    /// Join a campaign's results, or a search's shards, into tables and a report
    Collect(collect::Arguments),
    /// Draw the signals that a folder's page has no picture of yet, or make a work unit's page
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
    /// Time work units, or a recording's search for tones, stage by stage
    Bench(bench::Arguments),
    /// Make a work unit or a recording of noise with injected signals
    Synth(synth::Arguments),
    /// Install this program in a BOINC project folder
    Install(install::Arguments),
}

impl Command {
    /// Whether the command may load an OpenCL driver, and so needs the supervisor.
    fn may_load_opencl(&self) -> bool {
        match self {
            Self::Run(run::Arguments { engine, .. })
            | Self::Search(search::Arguments { devices: RecordingEngineArgs { engine, .. }, .. })
            | Self::Cadence(cadence::Arguments { devices: RecordingEngineArgs { engine, .. }, .. })
            | Self::Survey(survey::Arguments { devices: RecordingEngineArgs { engine, .. }, .. })
            | Self::Completeness(completeness::Arguments { devices: RecordingEngineArgs { engine, .. }, .. })
            | Self::Selftest(selftest::Arguments { engine })
            | Self::Bench(bench::Arguments { engine, .. }) => engine.backend.uses_opencl(),
            Self::Devices | Self::Install(_) => true,
            _ => false,
        }
    }
}

/// Parses the command line, or exits with clap's message if it is wrong.
fn parse() -> Command {
    match Arguments::try_parse_from(invocation::words()) {
        Ok(arguments) => arguments.command,
        Err(error) => {
            // The message quotes the arguments, so it is made again from a copy without control characters.
            let printable_words = invocation::words().into_iter().map(|word| printable(&word.to_string_lossy()));
            Arguments::try_parse_from(printable_words).err().unwrap_or(error).exit()
        }
    }
}

/// Runs the `multibeam` program within an interpreter such as Python, and exits.
///
/// `launcher` is a command line that starts the program again, to which `arguments` are appended.
pub fn main_through(launcher: Vec<OsString>, arguments: Vec<OsString>) -> ! {
    invocation::set_host(launcher, arguments);
    main()
}

/// Runs the `multibeam` program with the process's arguments, and exits.
pub fn main() -> ! {
    system::prepare_process();
    system::ask_for_one_device_channel();
    let words: Vec<OsString> = invocation::words().into_iter().skip(1).collect();
    if words == [COMPILE_HELPER] {
        logger::start(logger::LogWriter::stderr());
        let outcome = serve_compile_orders(&mut std::io::stdin(), &mut std::io::stdout());
        system::exit(outcome.inspect_err(|error| log::error!("The compiling helper stops: {error}")).map_or(1, |()| 0));
    }
    let is_worker_mode = words.first().is_none_or(|word| word.to_string_lossy().starts_with('-'));
    if is_worker_mode {
        supervisor::exit(worker::main(&words, || Arguments::command().render_help().to_string()));
    }

    let command = parse();
    logger::start(logger::LogWriter::stderr());
    if command.may_load_opencl() {
        supervisor::supervise();
    }
    let outcome = match command {
        Command::Run(arguments) => run::main(arguments),
        Command::Search(arguments) => search::main(&arguments),
        Command::Cadence(arguments) => cadence::main(&arguments),
        Command::Survey(arguments) => survey::main(&arguments),
        Command::Completeness(arguments) => completeness::main(&arguments),
        Command::Follow(arguments) => follow::main(&arguments),
        Command::Split(arguments) => split::main(arguments),
        Command::Collect(arguments) => collect::main(&arguments),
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
    supervisor::exit(outcome.unwrap_or_else(|failure| {
        failure.log();
        failure.exit_code()
    }))
}
