//! Between a search's finished parts and their saved form.

use std::collections::BTreeMap;
use std::io;

use num_complex::Complex32;
use sha2::{Digest, Sha256};

use super::filterbank::FilterbankPlan;
use super::masks::Masks;
use super::plan::{SearchPlan, Tile};
use super::tiling::Tiling;
use super::tones::SubbandId;
use crate::format::saved::Fingerprint;
use crate::format::saved::search_v1::{KindV1, TileV1};
use crate::format::saved::search_v2::{HitV2, SearchV2, SketchV2};
use crate::report::{Footprint, Hit, HitKind, Note, Origin};
use crate::science::Kind;
use crate::science::tones::{Sketch, Track};

/// The hits of each part that is finished.
#[derive(Default)]
pub struct Finished {
    pub subbands: BTreeMap<SubbandId, Vec<Hit>>,
    pub tiles: BTreeMap<Tile, Vec<Hit>>,
}

/// Covers every number that decides the hits, and some samples from each stretch.
pub fn fingerprint(plan: &SearchPlan) -> io::Result<Fingerprint> {
    with_tones(hash_of_tiles(plan, &plan.tilings, plan.options.kinds.0)?, plan)
}

/// That of a search for the same tones, and for nothing else.
pub fn fingerprint_of_tones(plan: &SearchPlan) -> io::Result<Fingerprint> {
    with_tones(hash_of_tiles(plan, &[], [false; 5])?, plan)
}

/// Tells the shards of a search apart.
pub fn of_shard(whole: Fingerprint, (nth, count): (usize, usize)) -> Fingerprint {
    let numbers = [nth as u64, count as u64].map(u64::to_le_bytes);
    if count == 1 {
        whole
    } else {
        Sha256::new().chain_update(whole).chain_update(numbers.as_flattened()).finalize().into()
    }
}

fn with_tones(mut hash: Sha256, plan: &SearchPlan) -> io::Result<Fingerprint> {
    hash.update([plan.options.coherence_s, plan.options.integration_s].map(f64::to_le_bytes).as_flattened());
    for stretch in plan.tones.iter().flat_map(|tones| &tones.stretches) {
        let (timeline, mut samples) = (&stretch.timeline, [Complex32::ZERO; 256]);
        hash.update(
            [timeline.rate, timeline.center_hz, stretch.start_s(), stretch.len() as f64]
                .map(f64::to_le_bytes)
                .as_flattened(),
        );
        for polarisation in 0..timeline.polarisations() {
            for first in [0, (stretch.len() - samples.len() as u64) / 2] {
                timeline.read(polarisation, stretch.samples.start + first, &mut samples)?;
                add_samples(&mut hash, &samples);
            }
        }
    }
    if let Some(plan) = &plan.filterbank {
        let (source, mut powers) = (&plan.source, vec![0.0; plan.channels.len().min(256)]);
        hash.update(
            [source.first_hz, source.step_hz, source.spectrum_s, plan.rarity].map(f64::to_le_bytes).as_flattened(),
        );
        for spectra in &plan.stretches {
            let first = (plan.channels.start + plan.channels.end - powers.len()) / 2;
            source.read(spectra.start..spectra.start + 1, first..first + powers.len(), &mut powers)?;
            hash.update([spectra.start, spectra.end, source.channels as u64].map(u64::to_le_bytes).as_flattened());
            powers.iter().for_each(|power| hash.update(power.to_le_bytes()));
        }
    }
    Ok(hash.finalize().into())
}

/// As version 1 made it, which searched only the first polarisation. That one's tilings come first.
pub fn fingerprint_v1(plan: &SearchPlan) -> io::Result<Fingerprint> {
    let mut by_polarisation =
        plan.tilings.chunk_by(|a, b| a.samples.stream().id.polarisation == b.samples.stream().id.polarisation);
    Ok(hash_of_tiles(plan, by_polarisation.next().unwrap_or_default(), plan.options.kinds.0)?.finalize().into())
}

fn hash_of_tiles(plan: &SearchPlan, tilings: &[Tiling], kinds: [bool; 5]) -> io::Result<Sha256> {
    let (mut hash, mut samples, options) = (Sha256::new(), [Complex32::ZERO; 256], &plan.options);
    let (threshold, crossing) = (options.threshold.unwrap_or(0.0), options.beam_crossing_s.unwrap_or(0.0));
    let numbers = [options.max_drift, threshold, crossing, *options.hz.start(), *options.hz.end()];
    hash.update(numbers.map(f64::to_le_bytes).as_flattened());
    hash.update(kinds.map(u8::from));
    if options.masks != Masks::default() {
        let ends = options.masks.excluded.iter().flat_map(|own| [*own.start(), *own.end()]);
        ends.chain([options.masks.min_drift]).for_each(|number| hash.update(number.to_le_bytes()));
    }
    for tiling in tilings {
        let shape = [tiling.rate(), tiling.center_hz(0), tiling.start_s(0), tiling.len as f64];
        hash.update(shape.map(f64::to_le_bytes).as_flattened());
        for &first in &tiling.stretches {
            tiling.samples.read(first + (tiling.len * tiling.bank.hop - samples.len()) as u64 / 2, &mut samples)?;
            hash.update(first.to_le_bytes());
            add_samples(&mut hash, &samples);
        }
    }
    Ok(hash)
}

fn add_samples(hash: &mut Sha256, samples: &[Complex32]) {
    samples.iter().for_each(|sample| hash.update([sample.re, sample.im].map(f32::to_le_bytes).as_flattened()));
}

fn tile_key(&Tile { tiling, stretch, subband }: &Tile) -> TileV1 {
    TileV1 { tiling: tiling as u64, stretch: stretch as u64, subband }
}

fn subband_key(id: &SubbandId) -> (u64, u64) {
    (id.stretch as u64, id.subband as u64)
}

pub fn freeze(finished: &Finished) -> SearchV2 {
    let all = |hits: &Vec<Hit>| hits.iter().map(freeze_hit).collect();
    SearchV2 {
        subbands: finished.subbands.iter().map(|(id, hits)| (subband_key(id), all(hits))).collect(),
        tiles: finished.tiles.iter().map(|(tile, hits)| (tile_key(tile), all(hits))).collect(),
    }
}

/// Leaves out any part that the plan does not have.
pub fn restore(mut saved: SearchV2, plan: &SearchPlan) -> Finished {
    let mut finished = Finished::default();
    for tile in plan.tiles() {
        let hits = saved.tiles.remove(&tile_key(&tile));
        finished
            .tiles
            .extend(hits.map(|hits| (tile, hits.into_iter().map(|hit| restore_hit(hit, plan.origin(tile))).collect())));
    }
    for id in plan.subbands() {
        let restore = |hit| restore_tone(hit, plan, id);
        finished
            .subbands
            .extend(saved.subbands.remove(&subband_key(&id)).map(|hits| (id, hits.into_iter().map(restore).collect())));
    }
    finished
}

/// Or a subband's burst.
pub fn restore_tone(hit: HitV2, plan: &SearchPlan, id: SubbandId) -> Hit {
    let of_voltages = plan.tones.as_ref().map(|tones| tones.stretches[id.stretch].timeline.origin(&plan.recording, 0));
    let mut origin = of_voltages.unwrap_or_else(|| FilterbankPlan::origin(&plan.recording));
    if let Origin::Recording { capture, .. } = &mut origin {
        *capture = hit.capture.map(|number| number as usize);
    }
    restore_hit(hit, origin)
}

pub fn freeze_hit(hit: &Hit) -> HitV2 {
    let &Hit {
        frequency_hz,
        drift_hz_per_s,
        time_s,
        power,
        bin_width_hz,
        period_s,
        delay_s,
        cn0_db_hz,
        width_hz,
        duration_s,
        ..
    } = hit;
    let Footprint { rarity, span_s, removed_hz, track, sketch } = hit.footprint.clone();
    let kinds = [KindV1::Spike, KindV1::Autocorr, KindV1::Gaussian, KindV1::Pulse, KindV1::Triplet];
    HitV2 {
        kind: hit.kind.of_signal().map(|kind| kinds[kind as usize]),
        fft_len: hit.fft_len as u64,
        note: hit.note.map_or("", Note::name).into(),
        capture: if let Origin::Recording { capture, .. } = hit.origin {
            capture.map(|number| number as u64)
        } else {
            None
        },
        track: track.map(|track| track.0),
        sketch: sketch.map(|Sketch { powers, step, seconds }| SketchV2 { powers, step_hz: step, seconds }),
        frequency_hz,
        drift_hz_per_s,
        time_s,
        power,
        bin_width_hz,
        period_s,
        delay_s,
        cn0_db_hz,
        width_hz,
        duration_s,
        rarity,
        span_s,
        removed_hz,
    }
}

pub fn restore_hit(saved: HitV2, origin: Origin) -> Hit {
    let HitV2 {
        frequency_hz,
        drift_hz_per_s,
        time_s,
        power,
        bin_width_hz,
        period_s,
        delay_s,
        cn0_db_hz,
        width_hz,
        duration_s,
        rarity,
        span_s,
        removed_hz,
        ..
    } = saved;
    let sketch = saved.sketch.map(|SketchV2 { powers, step_hz, seconds }| Sketch { powers, step: step_hz, seconds });
    Hit {
        fft_len: saved.fft_len as usize,
        note: [Note::Carrier, Note::Broad, Note::Wideband, Note::Dc].into_iter().find(|note| note.name() == saved.note),
        footprint: Footprint { rarity, span_s, removed_hz, track: saved.track.map(Track), sketch },
        frequency_hz,
        drift_hz_per_s,
        time_s,
        power,
        bin_width_hz,
        period_s,
        delay_s,
        cn0_db_hz,
        width_hz,
        duration_s,
        ..Hit::new(saved.kind.map_or(HitKind::Tone, |kind| Kind::ALL[kind as usize].into()), origin)
    }
}
