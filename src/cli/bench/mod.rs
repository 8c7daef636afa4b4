//! `multibeam bench`.

mod floors;

use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::Serialize;

use super::engine_args::{EngineArgs, start_engine};
use super::run::result_name;
use super::{Failure, Outcome, about, say};
use crate::engine::{Backend, Engine, Options};
use crate::format::result::{self, ResultFile};
use crate::format::{compare, unit::WorkUnit};
use crate::science::Ledger;
use crate::screen::opencl::{self, Rates};
use crate::screen::{Profile, Stage};
use crate::system;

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

#[derive(Serialize)]
struct Entry {
    unit: String,
    /// `right`, `wrong`, or `unchecked` without an expected result.
    result: &'static str,
    #[serde(flatten)]
    times: Option<Times>,
}

#[derive(Serialize)]
struct Times {
    /// From reading the unit to holding its result. The first unit's includes opening the device.
    wall_s: f64,
    cpu_s: f64,
    checks_s: f64,
    floor_s: f64,
    pairs: usize,
    faults: usize,
    fallbacks: usize,
    device_rates: Option<Rates>,
    launches: Option<Launches>,
    stages: Vec<StageTime>,
}

#[derive(Serialize)]
struct Launches {
    count: usize,
    median_ms: f32,
    p99_ms: f32,
    longest_ms: f32,
}

#[derive(Serialize)]
struct StageTime {
    stage: &'static str,
    fft_len: usize,
    seconds: f64,
    floor_s: Option<f64>,
}

pub fn main(arguments: &Arguments) -> Outcome {
    arguments.engine.verbosity().apply();
    let mut options = arguments.engine.options()?;
    options.tuning.time_every_launch = true;
    let engine = start_engine(&options, &Default::default())?;
    let (mut entries, mut code, mut rates) = (Vec::new(), 0, None);
    for path in &arguments.units {
        match measure(engine, &options, &mut rates, path) {
            Ok(entry) => {
                code |= i32::from(entry.times.is_none());
                if !arguments.json {
                    print(&entry);
                }
                entries.push(entry);
            }
            Err(failure) => {
                failure.log();
                code = 1;
            }
        }
    }
    if arguments.json {
        say!("{}", serde_json::to_string_pretty(&entries)?);
    }
    Ok(code)
}

fn measure(engine: &mut Engine, options: &Options, rates: &mut Option<Rates>, path: &Path) -> Result<Entry, Failure> {
    let expected = path.with_file_name(result_name(path));
    let expected = expected.exists().then(|| ResultFile::read(&expected).map_err(about(&expected))).transpose()?;

    let (start, cpu_before) = (Instant::now(), system::cpu_seconds());
    let unit = WorkUnit::read(path).map_err(about(path))?;
    let (mut ledger, mut bytes) = (Ledger::default(), Vec::new());
    let statistics = engine.run(&engine.prepare(&unit), &mut ledger, &mut ())?;
    result::write(&mut bytes, &unit, &ledger)?;
    let (wall_s, cpu_s) = (start.elapsed().as_secs_f64(), system::cpu_seconds() - cpu_before);

    let (name, own) = (path.display().to_string(), ResultFile::parse(&bytes)?);
    let result = match expected {
        Some(expected) if !compare::are_the_same(&expected, &own) => {
            return Ok(Entry { unit: name, result: "wrong", times: None });
        }
        Some(_) => "right",
        None => "unchecked",
    };
    let (pairs, profile) = (&unit.plan.pairs[..ledger.pairs_done], &statistics.profile);
    let used_device = profile.seconds.keys().any(|(stage, _)| *stage == Stage::Peaks);
    if let (true, None, Backend::OpenCl { choice, .. }) = (used_device, &rates, &options.backend) {
        *rates = Some(opencl::measure_rates(choice, &options.tuning)?);
    }
    let device_rates = rates.filter(|_| used_device);
    let floors = device_rates.map_or_else(
        || floors::on_cpu(&unit.plan, pairs),
        |rates| floors::on_device(&unit.plan, pairs, profile, rates),
    );
    let stage = |(key, &seconds): (&(Stage, usize), _)| StageTime {
        stage: key.0.name(),
        fft_len: key.1,
        seconds,
        floor_s: floors.get(key).copied(),
    };
    let stages: Vec<StageTime> = profile.seconds.iter().map(stage).collect();
    let times = Times {
        wall_s,
        cpu_s,
        checks_s: statistics.check_seconds,
        floor_s: if used_device {
            stages.iter().filter_map(|stage| stage.floor_s).sum()
        } else {
            floors.values().sum()
        },
        pairs: pairs.len(),
        faults: statistics.faults,
        fallbacks: statistics.fallbacks(),
        device_rates,
        launches: launches(profile),
        stages,
    };
    Ok(Entry { unit: name, result, times: Some(times) })
}

fn launches(profile: &Profile) -> Option<Launches> {
    let mut seconds = profile.launch_seconds.clone();
    seconds.sort_by(f32::total_cmp);
    let last = seconds.len().checked_sub(1)?;
    let at = |percent: usize| 1e3 * seconds[(last * percent).div_ceil(100)];
    Some(Launches { count: seconds.len(), median_ms: at(50), p99_ms: at(99), longest_ms: at(100) })
}

fn print(entry: &Entry) {
    let Some(times) = &entry.times else { return say!("{}: the result is WRONG, so no time is shown\n", entry.unit) };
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
    say!();
}
