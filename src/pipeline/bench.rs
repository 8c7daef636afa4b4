//! Times a recording's search for tones stage by stage, and compares each stage with its floor, which is the least time
//! that it could take.
//!
//! On the host, a stage's floor is the time of rustfft alone on its transforms. On a device, it is the time to copy the
//! memory that the stage must read and write.

use std::collections::HashMap;
use std::time::Instant;

use super::tones::{PlannedLevel, SubbandLayout, TonePlan};
use super::{RecordingSearch, SearchOptions};
use crate::engine::Engine;
use crate::engine::bench::{Floors, Times, fft_seconds};
use crate::error::Error;
use crate::input::Recording;
use crate::monitor::Monitor;
use crate::science::tones::ToneMethod;
use crate::screen::Stage;
use crate::screen::opencl::Rates;
use crate::screen::rate_groups::GROUP_RATES;
use crate::system;

/// Returns the number of hits, and the times. The engine must time every launch. `rates` keeps the device's speeds from
/// one call to the next, so that they are measured once.
pub fn measure(
    engine: &mut Engine,
    rates: &mut Option<Rates>,
    recording: &Recording,
    options: &SearchOptions,
) -> Result<(usize, Times), Error> {
    let start = Instant::now();
    let cpu_before_s = system::cpu_seconds();
    let mut search = RecordingSearch::new(engine, recording, options)?;
    let (hits, statistics) = search.run_stages(&Monitor::new())?;
    let wall_s = start.elapsed().as_secs_f64();
    let cpu_s = system::cpu_seconds() - cpu_before_s;

    let rates = search.engine.rates_if_used(&statistics, rates)?;
    let tones = search.plan.voltage_tones();
    let floors = tones.map_or_else(Floors::new, |tones| floors_of(tones, rates));
    let pairs = tones.map_or(0, pair_count);
    Ok((hits.len(), Times::new(wall_s, cpu_s, pairs, &statistics, [&floors; 2], rates)))
}

/// The number of pairs of a drift rate and an FFT length, summed over the subbands.
fn pair_count(plan: &TonePlan) -> usize {
    let levels = plan.subbands().flat_map(|id| &plan.stretches[id.stretch].layout.levels);
    levels.map(|level| level.spectra.rate_count()).sum()
}

fn floors_of(plan: &TonePlan, device_rates: Option<Rates>) -> Floors {
    let mut floors = Floors::new();
    let mut add = |stage, fft_len, seconds| *floors.entry((stage, fft_len)).or_default() += seconds;
    let mut seconds_per_point = HashMap::new();
    let mut transform_s = |fft_len: usize, points: f64| {
        points * *seconds_per_point.entry(fft_len).or_insert_with(|| fft_seconds(fft_len))
    };
    for stretch in &plan.stretches {
        let layout = &stretch.layout;
        let polarisations = stretch.timeline.polarisations() as f64;
        let subbands = layout.subbands.len() as f64;
        let subband_samples = subbands * polarisations * layout.samples as f64;
        // The filter bank's blocks overlap by a quarter.
        let forward_s = transform_s(layout.block_len, polarisations * stretch.len() as f64 / 0.75);
        let inverse_s = transform_s(512, subband_samples / 0.75);
        add(Stage::Channelise, 0, forward_s + inverse_s);
        // Frames overlap by half, and those of plain noise are transformed once.
        add(Stage::Flatten, 0, transform_s(layout.frame_len, 2.0 * subband_samples));
        for planned in &layout.levels {
            let level = &planned.spectra;
            let rows = subbands * (level.rate_count().div_ceil(GROUP_RATES) * level.tree.rows) as f64;
            let points = rows * polarisations * (2 * level.fft_len) as f64;
            if let Some(rates) = device_rates {
                for (stage, bytes) in bytes_moved_on_device(layout, planned, points) {
                    add(stage, level.fft_len, bytes / rates.copy);
                }
            } else {
                add(Stage::Fft, level.fft_len, transform_s(2 * level.fft_len, points));
            }
        }
    }
    floors
}

/// The bytes that each stage moves at one coherence level, for all subbands. Their transforms have `points` points.
fn bytes_moved_on_device(layout: &SubbandLayout, planned: &PlannedLevel, points: f64) -> Vec<(Stage, f64)> {
    let level = &planned.spectra;
    let subbands = layout.subbands.len() as f64;
    let zones = level.zones(&layout.subbands[0].searched()).len();
    // The size of the partial sums at one depth of the Taylor tree. Each takes two bytes.
    let sums_bytes = |depth: u32| {
        let indices = if depth == 0 { 1 } else { level.indices_at(depth).len() };
        2.0 * subbands * (level.rate_count() * level.tree.blocks(depth) * indices * level.width(depth, zones)) as f64
    };
    let joining_bytes: f64 = (0..level.tree.levels).map(|depth| sums_bytes(depth) + sums_bytes(depth + 1)).sum();
    let mut moved = vec![
        (Stage::ToneColumns, 4.0 * points),
        (Stage::ToneRows, 8.0 * points),
        (Stage::ToneCells, 4.0 * points + sums_bytes(0)),
    ];
    if planned.uses[ToneMethod::Tree] {
        moved.extend([(Stage::JoinRows, joining_bytes), (Stage::LastSums, sums_bytes(level.tree.levels))]);
    }
    moved
}
