//! `multibeam bench`.

use std::path::PathBuf;

use super::engine_args::{EngineArgs, start};
use super::outcome::{Failure, Outcome};
use super::terminal::{say, say_lines};
use crate::unit::bench::{Entry, Launches, Times, measure};

#[derive(clap::Args)]
pub struct Arguments {
    /// Work unit files. A NAME.result.sah beside one is its expected result
    #[arg(required = true, value_name = "UNIT")]
    units: Vec<PathBuf>,
    /// Print JSON instead of tables
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    engine: EngineArgs,
}

pub fn main(arguments: &Arguments) -> Outcome {
    arguments.engine.verbosity().apply();
    let mut engine = start(arguments.engine.builder().time_every_launch(true))?;
    let (mut entries, mut code, mut rates) = (Vec::new(), 0, None);
    for path in &arguments.units {
        match measure(&mut engine, &mut rates, path) {
            Ok(entry) => {
                code |= i32::from(entry.times.is_none());
                if !arguments.json {
                    print(&entry);
                }
                entries.push(entry);
            }
            Err(error) => {
                Failure::from(error).log();
                code = 1;
            }
        }
    }
    if arguments.json {
        say_lines(&serde_json::to_string_pretty(&entries).map_err(Failure::new)?);
    }
    Ok(code)
}

fn print(entry: &Entry) {
    let Some(times) = &entry.times else {
        say!("{}: the result is WRONG, so no time is shown", entry.unit);
        return say!("");
    };
    let Times { wall_s, cpu_s, checks_s, floor_s, pairs, faults, fallbacks, .. } = times;
    say!("{}: result {}, {pairs} pairs, {faults} faults, {fallbacks} fallbacks", entry.unit, entry.result);
    let floor = if times.device_rates.is_some() { "the device's floor" } else { "rustfft alone" };
    say!(
        "wall {wall_s:.3} s, {:.2} times {floor} ({floor_s:.3} s); CPU {cpu_s:.3} s; checks {checks_s:.3} s",
        wall_s / floor_s
    );
    if let (Some(rates), Some(Launches { count, median_ms, p99_ms, longest_ms })) =
        (times.device_rates, &times.launches)
    {
        say!("copy {:.0} GB/s, local memory {:.0} GB/s", rates.copy / 1e9, rates.local_read / 1e9);
        say!("{count} launches: median {median_ms:.2} ms, 99% under {p99_ms:.2} ms, longest {longest_ms:.2} ms");
    }
    say!("{:17} {:>9} {:>9}  seconds by FFT length", "stage", "seconds", "floor");
    for own in times.stages.chunk_by(|a, b| a.stage == b.stage) {
        let floor = own
            .iter()
            .map(|time| time.floor_s)
            .sum::<Option<f64>>()
            .map_or(String::new(), |floor| format!("{floor:.3}"));
        let by_length: Vec<String> = own.iter().map(|time| format!("{}:{:.3}", time.fft_len, time.seconds)).collect();
        say!(
            "{:17} {:9.3} {floor:>9}  {}",
            own[0].stage,
            own.iter().map(|time| time.seconds).sum::<f64>(),
            by_length.join(" ")
        );
    }
    say!("");
}
