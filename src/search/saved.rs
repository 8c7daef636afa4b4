//! Between a search's finished tiles and their saved form.

use std::collections::BTreeMap;
use std::io;

use num_complex::Complex32;
use sha2::{Digest, Sha256};

use super::plan::{SearchPlan, Tile};
use crate::format::saved::Fingerprint;
use crate::format::saved::search_v1::{HitV1, KindV1, SearchV1, TileV1};
use crate::report::{Footprint, Hit, Note, Origin};
use crate::science::Kind;

/// Each finished tile's hits.
pub type Finished = BTreeMap<Tile, Vec<Hit>>;

/// Covers every number that decides the hits, and some samples from each stretch.
pub fn fingerprint(plan: &SearchPlan) -> io::Result<Fingerprint> {
    let (mut hash, mut samples, options) = (Sha256::new(), [Complex32::ZERO; 256], &plan.options);
    let (threshold, crossing) = (options.threshold.unwrap_or(0.0), options.beam_crossing_s.unwrap_or(0.0));
    let numbers = [options.max_drift, threshold, crossing, *options.hz.start(), *options.hz.end()];
    hash.update(numbers.map(f64::to_le_bytes).as_flattened());
    hash.update(options.kinds.0.map(u8::from));
    for tiling in &plan.tilings {
        let shape = [tiling.rate(), tiling.center_hz(0), tiling.start_s(0), tiling.len as f64];
        hash.update(shape.map(f64::to_le_bytes).as_flattened());
        for &first in &tiling.stretches {
            tiling.samples.read(first + (tiling.len * tiling.bank.hop - samples.len()) as u64 / 2, &mut samples)?;
            hash.update(first.to_le_bytes());
            samples.iter().for_each(|sample| hash.update([sample.re, sample.im].map(f32::to_le_bytes).as_flattened()));
        }
    }
    Ok(hash.finalize().into())
}

pub fn freeze(finished: &Finished) -> SearchV1 {
    let entry = |(&Tile { tiling, stretch, subband }, hits): (&Tile, &Vec<Hit>)| {
        (TileV1 { tiling: tiling as u64, stretch: stretch as u64, subband }, hits.iter().map(freeze_hit).collect())
    };
    SearchV1(finished.iter().map(entry).collect())
}

/// Leaves out any tile that the plan does not have.
pub fn restore(mut saved: SearchV1, plan: &SearchPlan) -> Finished {
    let entry = |tile: Tile| {
        let key = TileV1 { tiling: tile.tiling as u64, stretch: tile.stretch as u64, subband: tile.subband };
        Some((tile, saved.0.remove(&key)?.into_iter().map(|hit| restore_hit(hit, plan.origin(tile))).collect()))
    };
    plan.tiles().filter_map(entry).collect()
}

fn freeze_hit(hit: &Hit) -> HitV1 {
    let &Hit { frequency_hz, drift_hz_per_s, time_s, power, bin_width_hz, period_s, delay_s, .. } = hit;
    let Footprint { rarity, span_s, removed_hz } = hit.footprint;
    HitV1 {
        kind: [KindV1::Spike, KindV1::Autocorr, KindV1::Gaussian, KindV1::Pulse, KindV1::Triplet][hit.kind as usize],
        fft_len: hit.fft_len as u64,
        note: hit.note.map_or("", Note::name).into(),
        source: hit.origin.to_string(),
        frequency_hz,
        drift_hz_per_s,
        time_s,
        power,
        bin_width_hz,
        period_s,
        delay_s,
        rarity,
        span_s,
        removed_hz,
    }
}

fn restore_hit(saved: HitV1, origin: Origin) -> Hit {
    let HitV1 { frequency_hz, drift_hz_per_s, time_s, power, bin_width_hz, period_s, delay_s, .. } = saved;
    Hit {
        kind: Kind::ALL[saved.kind as usize],
        fft_len: saved.fft_len as usize,
        note: [Note::Carrier, Note::Broad].into_iter().find(|note| note.name() == saved.note),
        footprint: Footprint { rarity: saved.rarity, span_s: saved.span_s, removed_hz: saved.removed_hz },
        frequency_hz,
        drift_hz_per_s,
        time_s,
        power,
        bin_width_hz,
        period_s,
        delay_s,
        origin,
    }
}
