//! What a benchmark reports, of a unit or of a recording.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use num_complex::Complex32;
use rustfft::FftPlanner;
use serde::Serialize;

use super::{Engine, Processor, Statistics};
use crate::error::Error;
pub use crate::screen::opencl::Rates;
use crate::screen::opencl::measure_rates;
use crate::screen::{Profile, Stage};

/// The least seconds that each stage could take at each FFT length.
pub type Floors = BTreeMap<(Stage, usize), f64>;

#[derive(Serialize)]
pub struct Entry {
    pub unit: String,
    /// `right`, `wrong`, or `unchecked` without an expected result.
    pub result: &'static str,
    /// Of a recording.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hits: Option<usize>,
    #[serde(flatten)]
    pub times: Option<Times>,
}

#[derive(Serialize)]
pub struct Times {
    /// From reading the unit to holding its result. The first unit's includes opening the device.
    pub wall_s: f64,
    pub cpu_s: f64,
    pub checks_s: f64,
    /// If every pair were transformed, and for the work that the surveys left.
    pub floor_s: f64,
    pub surveyed_floor_s: f64,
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
    pub surveyed_floor_s: Option<f64>,
}

impl Times {
    /// The whole floor is that of the device's stages if one was used, and otherwise that of the search's own transforms.
    pub fn new(
        wall_s: f64,
        cpu_s: f64,
        pairs: usize,
        statistics: &Statistics,
        [floors, surveyed]: [&Floors; 2],
        device_rates: Option<Rates>,
    ) -> Self {
        let profile = &statistics.profile;
        let stage = |(key, &seconds): (&(Stage, usize), _)| StageTime {
            stage: key.0.name(),
            fft_len: key.1,
            seconds,
            floor_s: floors.get(key).copied(),
            surveyed_floor_s: surveyed.get(key).copied(),
        };
        let counts = |key: &(Stage, usize)| match device_rates {
            Some(_) => Stage::ON_DEVICE.contains(&key.0) && profile.seconds.contains_key(key),
            None => key.0 == Stage::Fft,
        };
        let whole = |floors: &Floors| floors.iter().filter(|(key, _)| counts(key)).map(|(_, seconds)| seconds).sum();
        Self {
            wall_s,
            cpu_s,
            checks_s: statistics.check_seconds,
            floor_s: whole(floors),
            surveyed_floor_s: whole(surveyed),
            pairs,
            faults: statistics.faults,
            fallbacks: statistics.fallbacks(),
            device_rates,
            launches: launches(profile),
            stages: profile.seconds.iter().map(stage).collect(),
        }
    }
}

fn launches(profile: &Profile) -> Option<Launches> {
    let mut seconds = profile.launch_seconds.clone();
    seconds.sort_by(f32::total_cmp);
    let last = seconds.len().checked_sub(1)?;
    let at = |percent: usize| 1e3 * seconds[(last * percent).div_ceil(100)];
    Some(Launches { count: seconds.len(), median_ms: at(50), p99_ms: at(99), longest_ms: at(100) })
}

impl Engine {
    /// The rates of the first device, if a search ran on it. They are measured once, and kept in `known`.
    pub(crate) fn rates_if_used(
        &self,
        statistics: &Statistics,
        known: &mut Option<Rates>,
    ) -> Result<Option<Rates>, Error> {
        let is_used =
            statistics.profile.seconds.keys().any(|(stage, _)| [Stage::Peaks, Stage::Checksum].contains(stage));
        if let (true, None, Processor::OpenCl { choice, .. }) = (is_used, &known, self.first_processor()) {
            *known = Some(measure_rates(choice, self.tuning()).map_err(|fault| Error::Device(fault.to_string()))?);
        }
        Ok(known.filter(|_| is_used))
    }
}

/// What rustfft alone takes for a point: in `f32`, on one thread, on data that stays in cache.
pub fn fft_seconds(fft_len: usize) -> f64 {
    let (fft, mut random) = (FftPlanner::<f32>::new().plan_fft_inverse(fft_len), fastrand::Rng::with_seed(1));
    let input: Vec<_> = (0..2048usize.next_multiple_of(fft_len))
        .map(|_| Complex32::new(random.f32() - 0.5, random.f32() - 0.5))
        .collect();
    let (mut values, mut scratch) = (input.clone(), vec![Complex32::default(); fft.get_inplace_scratch_len()]);
    let (start, mut times) = (Instant::now(), Vec::new());
    while start.elapsed() < Duration::from_millis(100) {
        values.copy_from_slice(&input);
        let start = Instant::now();
        fft.process_with_scratch(std::hint::black_box(&mut values), &mut scratch);
        times.push(start.elapsed());
    }
    times.sort();
    times[times.len() / 2].as_secs_f64() / input.len() as f64
}
