//! Whether the signals that a result reports are in a work unit's samples.

use super::outcome::prepared;
use crate::engine::{Claim, Engine, recompute};
use crate::format::result::{ResultFile, SignalBlock};
use crate::format::unit::WorkUnit;
use crate::science::{Kind, Shape, Signal};

/// A result's times are Julian dates, which it rounds.
const DOUBT_S: f64 = 0.02;

/// Other applications compute with 32 bits.
const TOLERANCE: f64 = 0.01;

/// Says what is wrong, if anything is.
pub fn flaw_in(engine: &mut Engine, unit: &WorkUnit, result: &ResultFile) -> Option<String> {
    if result.unit_name() != unit.name() {
        return Some(format!("it is the result of {:?}, not of {:?}", result.unit_name(), unit.name()));
    }
    let (search, band) = (prepared(engine, unit), unit.observation.band());
    let is_true = |block: &SignalBlock| {
        let (fft_len, seconds) = (block.get("fft_len"), (block.get("time") - unit.observation.start_jd) * 86_400.0);
        let bin = ((block.get("freq") - band.base_hz) / band.sample_rate * fft_len).round().rem_euclid(fft_len) as u32;
        let drift_hz_per_s = block.get("chirp_rate");
        let is_near = |own: f64, name| (own - block.get(name)).abs() <= TOLERANCE * own.abs() + 1e-9;
        let is_it = |own: &Signal| {
            let is_alike = match own.shape {
                Shape::Pulse { period_s, .. } | Shape::Triplet { period_s } => is_near(period_s.into(), "period"),
                Shape::Autocorr { delay_s } => is_near(delay_s, "delay"),
                _ => true,
            };
            is_alike
                && (block.kind == Kind::Autocorr || own.bin == bin)
                && is_near(own.peak_power.into(), "peak_power")
                && is_near(own.drift_hz_per_s, "chirp_rate")
                && (band.detection_hz(own) - block.get("detection_freq")).abs()
                    <= TOLERANCE.max(DOUBT_S * drift_hz_per_s.abs())
                && (own.seconds - seconds).abs() <= DOUBT_S
        };
        let claim =
            Claim { kind: block.kind, fft_len: fft_len as usize, drift_hz_per_s, bin, seconds, doubt_s: DOUBT_S };
        recompute(&search, &claim).iter().any(is_it)
    };
    let reported = result.blocks.iter().filter(|block| !block.best);
    let (number, untrue) = engine.pool().install(|| (1..).zip(reported).find(|own| !is_true(own.1)))?;
    Some(format!("signal {number}, a {}, is not in the unit's samples", untrue.kind.name()))
}
