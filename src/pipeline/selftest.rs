//! The self-test of a recording's search: a device must find a planted tone, from the front end on, without a fault.

use super::{RecordingSearch, SearchOptions};
use crate::engine::Engine;
use crate::error::Error;
use crate::input::Recording;
use crate::model::HitKind;
use crate::monitor::Monitor;
use crate::science::spectra::{narrow, turn};
use crate::science::synth;

const RATE_HZ: f64 = 1000.0;
const SAMPLES: i64 = 60_000;

/// The tone's frequency at the start, its drift rate, and its amplitude over that of the noise.
const START_HZ: f64 = 123.0;
const DRIFT_HZ_PER_S: f64 = 0.4;
const AMPLITUDE: f64 = 0.1;

/// Returns what went wrong, if anything did.
pub fn test_tone(engine: &mut Engine) -> Result<Option<String>, Error> {
    let sample_at = |n: i64| {
        let time_s = n as f64 / RATE_HZ;
        narrow(synth::noise(1, n) + AMPLITUDE * turn(time_s * (START_HZ + DRIFT_HZ_PER_S / 2.0 * time_s)))
    };
    let recording = Recording::from_samples("the self-test", (0..SAMPLES).map(sample_at).collect(), RATE_HZ, 0.0)?;
    let options = SearchOptions::builder().kinds([HitKind::Tone]).max_drift(0.5).build()?;
    let (hits, statistics) =
        RecordingSearch::new(engine, &recording, &options)?.on_device().run_stages(&Monitor::new())?;
    let is_found = hits.iter().any(|hit| {
        let is_in_place = (hit.frequency_hz - START_HZ - DRIFT_HZ_PER_S * hit.time_s).abs() < 0.25;
        is_in_place && (hit.drift_hz_per_s - DRIFT_HZ_PER_S).abs() < 0.01
    });
    Ok(match statistics.faults {
        0 if is_found => None,
        0 => Some("the planted tone was missed".into()),
        faults => Some(format!("the device had {faults} faults")),
    })
}
