//! Times a unit's search stage by stage, beside the least that each stage could take.

mod floors;

use std::path::Path;
use std::time::Instant;

use serde::Serialize;

use super::outcome::{prepared, result_name};
use crate::cancel::CancelToken;
use crate::engine::{Engine, Processor};
use crate::error::Error;
use crate::format::compare;
use crate::format::result::{self, ResultFile};
use crate::format::unit::WorkUnit;
use crate::science::Ledger;
use crate::screen::opencl::{Rates, measure_rates};
use crate::screen::{Profile, Stage};
use crate::system;

#[derive(Serialize)]
pub struct Entry {
    pub unit: String,
    /// `right`, `wrong`, or `unchecked` without an expected result.
    pub result: &'static str,
    #[serde(flatten)]
    pub times: Option<Times>,
}

#[derive(Serialize)]
pub struct Times {
    /// From reading the unit to holding its result. The first unit's includes opening the device.
    pub wall_s: f64,
    pub cpu_s: f64,
    pub checks_s: f64,
    pub floor_s: f64,
    pub pairs: usize,
    pub faults: usize,
    pub fallbacks: usize,
    pub device_rates: Option<Rates>,
    pub launches: Option<Launches>,
    pub stages: Vec<StageTime>,
}

#[derive(Serialize)]
pub struct Launches {
    pub count: usize,
    pub median_ms: f32,
    pub p99_ms: f32,
    pub longest_ms: f32,
}

#[derive(Serialize)]
pub struct StageTime {
    pub stage: &'static str,
    pub fft_len: usize,
    pub seconds: f64,
    pub floor_s: Option<f64>,
}

/// The engine must time every launch. `rates` are the device's, which are measured once.
pub fn measure(engine: &mut Engine, rates: &mut Option<Rates>, path: &Path) -> Result<Entry, Error> {
    let expected = path.with_file_name(result_name(path));
    let expected = expected.exists().then(|| ResultFile::read(&expected)).transpose()?;

    let (start, cpu_before) = (Instant::now(), system::cpu_seconds());
    engine.first_worker();
    let unit = WorkUnit::open(path)?;
    let (mut ledger, mut bytes) = (Ledger::default(), Vec::new());
    let search = prepared(engine, &unit);
    let statistics = engine.first_worker().run(&search, &mut ledger, &mut |_| (), &CancelToken::new())?;
    result::write(&mut bytes, &unit, &ledger).map_err(Error::writing(path))?;
    let (wall_s, cpu_s) = (start.elapsed().as_secs_f64(), system::cpu_seconds() - cpu_before);

    let (name, own) = (path.display().to_string(), ResultFile::parse(&bytes).map_err(Error::about(path))?);
    let result = match expected {
        Some(expected) if !compare::are_the_same(&expected, &own) => {
            return Ok(Entry { unit: name, result: "wrong", times: None });
        }
        Some(_) => "right",
        None => "unchecked",
    };
    let (pairs, profile) = (&unit.spec.plan.pairs[..ledger.pairs_done], &statistics.profile);
    let used_device = profile.seconds.keys().any(|(stage, _)| *stage == Stage::Peaks);
    if let (true, None, Processor::OpenCl { choice, .. }) = (used_device, &rates, engine.first_processor()) {
        *rates = Some(measure_rates(choice, engine.tuning()).map_err(|fault| Error::Device(fault.to_string()))?);
    }
    let device_rates = rates.filter(|_| used_device);
    let floors = device_rates.map_or_else(
        || floors::on_cpu(&unit.spec.plan, pairs),
        |rates| floors::on_device(&unit.spec.plan, pairs, profile, rates),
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
