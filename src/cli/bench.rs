//! `multibeam bench` times the search of work units, or a recording's search for tones, stage by stage.
//!
//! Each time is shown beside its *floor*: the least that the work could take at the device's measured memory rates, or
//! on the CPU the time of the FFTs alone. The *surveyed* floor counts only the work that is left once a coarse pass has
//! ruled out most drift rates.

use std::path::{Path, PathBuf};

use super::engine_args::{EngineArgs, refuse_after_crash, start_engine};
use super::outcome::{CommandResult, Failure};
use super::terminal::{say, say_lines};
use super::tone_args::ToneArgs;
use super::values::bytes;
use super::values::{Drift, positive};
use crate::engine::Engine;
use crate::engine::bench::{BenchEntry, Launches, StageTime, Times};
use crate::error::{Error, OptionName};
use crate::input::{OpenOptions, Recording};
use crate::model::HitKind;
use crate::pipeline;
use crate::pipeline::SearchOptions;
use crate::screen::opencl::Rates;
use crate::system::settle_memory;
use crate::unit;

#[derive(clap::Args)]
pub struct Arguments {
    /// Work units or recordings. A NAME.result.sah beside a unit is its expected result
    #[arg(required = true, value_name = "FILE")]
    units: Vec<PathBuf>,
    /// Print JSON instead of tables
    #[arg(long)]
    json: bool,
    /// The sample rate of a raw recording
    #[arg(long, value_name = "HZ", value_parser = positive)]
    rate: Option<f64>,
    /// For a recording: search drift rates up to this
    #[arg(long, value_name = "HZ/S", default_value = "4", value_parser = Drift::parse)]
    max_drift: Drift,
    /// For a recording: stay under this much memory [default: half of what is free]
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    memory: Option<usize>,
    #[command(flatten)]
    tones: ToneArgs,
    #[command(flatten)]
    pub engine: EngineArgs,
}

pub fn main(arguments: &Arguments) -> CommandResult {
    arguments.engine.verbosity().apply();
    refuse_after_crash()?;
    let mut engine = start_engine(arguments.engine.builder().time_every_launch(true).always_use_gpu())?;
    let mut entries = Vec::new();
    let mut has_failed = false;
    // The device's memory rates are measured for the first file, and kept for the rest.
    let mut rates = None;
    for path in &arguments.units {
        match measure(arguments, &mut engine, &mut rates, path) {
            Ok(entry) => {
                // A unit whose result is wrong has no times.
                has_failed |= entry.times.is_none();
                if !arguments.json {
                    print_entry(&entry);
                }
                entries.push(entry);
            }
            Err(error) => {
                Failure::from(error).log();
                has_failed = true;
            }
        }
    }
    if arguments.json {
        say_lines(&serde_json::to_string_pretty(&entries).map_err(Failure::new)?);
    }
    Ok(i32::from(has_failed))
}

/// Times one file's search. Whatever is not a recording is taken for a work unit.
fn measure(
    arguments: &Arguments,
    engine: &mut Engine,
    rates: &mut Option<Rates>,
    path: &Path,
) -> Result<BenchEntry, Error> {
    let open_options = OpenOptions { sample_rate: arguments.rate, ..OpenOptions::default() };
    let recording = match Recording::open_with(path, &open_options) {
        // It is a recording, but needs a flag.
        Err(Error::Option(error)) if error.option() != OptionName::Format => return Err(error.into()),
        Err(_) => return unit::bench::measure(engine, rates, path),
        Ok(recording) => recording,
    };
    let memory = settle_memory(arguments.memory);
    let max_drift = arguments.max_drift.hz_per_s_at(recording.highest_sky_hz()).map_err(Error::from)?;
    let builder = SearchOptions::builder().kinds([HitKind::Tone]).max_drift(max_drift).memory(memory);
    let options = arguments.tones.apply(builder).build()?;
    let (hits, times) = pipeline::bench::measure(engine, rates, &recording, &options)?;
    Ok(BenchEntry { unit: path.display().to_string(), result: "unchecked", hits: Some(hits), times: Some(times) })
}

fn print_entry(entry: &BenchEntry) {
    let Some(times) = &entry.times else {
        say!("{}: the result is WRONG, so no time is shown", entry.unit);
        return say!("");
    };
    let Times { wall_s, cpu_s, checks_s, floor_s, pairs, faults, fallbacks, .. } = times;
    let hits = entry.hits.map(|hits| format!(" {hits} hits,")).unwrap_or_default();
    say!("{}: result {},{hits} {pairs} pairs, {faults} faults, {fallbacks} fallbacks", entry.unit, entry.result);
    let floor = if times.device_rates.is_some() { "the device's floor" } else { "rustfft alone" };
    say!(
        "wall {wall_s:.3} s, {:.2} times {floor} ({floor_s:.3} s); CPU {cpu_s:.3} s; checks {checks_s:.3} s",
        wall_s / floor_s
    );
    if times.surveyed_floor_s != *floor_s {
        say!("that floor is for every pair; with the surveys it is {:.3} s", times.surveyed_floor_s);
    }
    if let Some(rates) = times.device_rates
        && let Some(Launches { count, median_ms, p99_ms, longest_ms }) = &times.launches
    {
        say!("copy {:.0} GB/s, local memory {:.0} GB/s", rates.copy / 1e9, rates.local_read / 1e9);
        say!("{count} launches: median {median_ms:.2} ms, 99% under {p99_ms:.2} ms, longest {longest_ms:.2} ms");
    }
    say!("{:17} {:>9} {:>9} {:>9}  seconds by FFT length", "stage", "seconds", "floor", "surveyed");
    for stage_times in times.stages.chunk_by(|left, right| left.stage == right.stage) {
        print_stage(stage_times);
    }
    say!("");
}

/// Prints one stage's row, from its times at each FFT length.
fn print_stage(times: &[StageTime]) {
    // The column is empty unless every FFT length has a floor.
    let floor_column = |floor_of: fn(&StageTime) -> Option<f64>| {
        let total_s: Option<f64> = times.iter().map(floor_of).sum();
        total_s.map_or(String::new(), |total_s| format!("{total_s:.3}"))
    };
    let floor = floor_column(|time| time.floor_s);
    let surveyed_floor = floor_column(|time| time.surveyed_floor_s);
    let total_s: f64 = times.iter().map(|time| time.seconds).sum();
    let by_length: Vec<String> = times
        .iter()
        .filter(|time| time.fft_len > 0)
        .map(|time| format!("{}:{:.3}", time.fft_len, time.seconds))
        .collect();
    say!("{:17} {total_s:9.3} {floor:>9} {surveyed_floor:>9}  {}", times[0].stage, by_length.join(" "));
}
