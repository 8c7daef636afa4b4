//! Converts finished jobs and their hits to and from the form in which they are saved.
//!
//! That form is frozen in `format::saved`, so the program's types can change while old files still load. It keeps the
//! two kinds of job in two maps.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::finished_jobs::Finished;
use super::job::{Job, JobOutcome, SubbandId, TileId};
use super::plan::SearchPlan;
use crate::format::saved::search_v1::{KindV1, TileV1};
use crate::format::saved::search_v2::{HitV2, StampV2};
use crate::format::saved::search_v3::{BlindV3, HitV3, JobV3, JobsV3};
use crate::model::{BlindReason, BlindRegion, Footprint, Hit, HitKind, Note, Origin};
use crate::science::Kind;
use crate::science::tones::{Stamp, Track};

fn tile_key(TileId { tiling, stretch, subband }: TileId) -> TileV1 {
    TileV1 { tiling: tiling as u64, stretch: stretch as u64, subband }
}

fn subband_key(id: SubbandId) -> (u64, u64) {
    (id.stretch as u64, id.subband as u64)
}

/// The result serialises as a [`JobsV3`], one hit at a time, so that saving takes no second copy of them all.
pub fn freeze(finished: &Finished) -> impl Serialize {
    struct FrozenHits<'a>(&'a [Hit]);
    impl Serialize for FrozenHits<'_> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_seq(self.0.iter().map(freeze_hit))
        }
    }
    let mut subbands = BTreeMap::new();
    let mut tiles = BTreeMap::new();
    for (job, outcome) in finished.jobs() {
        let frozen = (FrozenHits(&outcome.hits), freeze_blind(&outcome.blind), &outcome.levels);
        match job {
            Job::Tones(id) => subbands.insert(subband_key(id), frozen),
            Job::Tile(tile) => tiles.insert(tile_key(tile), frozen),
        };
    }
    (subbands, tiles)
}

pub fn freeze_outcome(outcome: &JobOutcome) -> JobV3 {
    JobV3 {
        hits: outcome.hits.iter().map(freeze_hit).collect(),
        blind: freeze_blind(&outcome.blind),
        levels: outcome.levels.clone(),
    }
}

fn freeze_blind(regions: &[BlindRegion]) -> Vec<BlindV3> {
    let freeze =
        |BlindRegion { hz, seconds, reason }| BlindV3 { hz, seconds, reason: BlindReason::name(reason).into() };
    regions.iter().cloned().map(freeze).collect()
}

/// Adds the saved jobs of another shard.
pub fn merge(saved: &mut JobsV3, shard: JobsV3) {
    saved.subbands.extend(shard.subbands);
    saved.tiles.extend(shard.tiles);
}

/// Leaves out any saved job that the plan does not have.
pub fn restore(mut saved: JobsV3, plan: &SearchPlan) -> Finished {
    let mut finished = Finished::new(plan.options.memory);
    for job in plan.jobs() {
        let outcome = match job {
            Job::Tones(id) => saved.subbands.remove(&subband_key(id)),
            Job::Tile(tile) => saved.tiles.remove(&tile_key(tile)),
        };
        if let Some(outcome) = outcome {
            finished.add(job, restore_outcome(outcome, plan, job));
        }
    }
    finished
}

pub fn restore_outcome(JobV3 { hits, blind, levels }: JobV3, plan: &SearchPlan, job: Job) -> JobOutcome {
    let restore_blind = |BlindV3 { hz, seconds, reason }| {
        Some(BlindRegion { hz, seconds, reason: BlindReason::ALL.into_iter().find(|known| known.name() == reason)? })
    };
    JobOutcome {
        hits: restore_hits(hits, plan, job),
        blind: blind.into_iter().filter_map(restore_blind).collect(),
        levels,
    }
}

/// Restores some hits of one job. Their origin is not saved, since the plan knows it.
pub fn restore_hits(saved: Vec<HitV3>, plan: &SearchPlan, job: Job) -> Vec<Hit> {
    let restore = |saved: HitV3| {
        let mut origin = plan.origin_of(job);
        // A job for tones may span several captures, so each of its hits says which one it lies in.
        if let (Job::Tones(_), Origin::Recording { capture, .. }) = (job, &mut origin) {
            *capture = saved.hit.capture.map(|number| number as usize);
        }
        restore_hit(saved, origin)
    };
    saved.into_iter().map(restore).collect()
}

pub fn freeze_hit(hit: &Hit) -> HitV3 {
    let Footprint { minus_ln_p, snr, span_s, removed_hz, track, stamp, .. } = hit.footprint.clone();
    let kinds = [KindV1::Spike, KindV1::Autocorr, KindV1::Gaussian, KindV1::Pulse, KindV1::Triplet];
    let frozen = HitV2 {
        kind: hit.kind.of_signal().map(|kind| kinds[kind as usize]),
        fft_len: hit.fft_len as u64,
        note: hit.note.map_or("", Note::name).into(),
        capture: if let Origin::Recording { capture, .. } = hit.origin {
            capture.map(|number| number as u64)
        } else {
            None
        },
        track: track.map(|track| track.0),
        stamp: stamp.map(Arc::unwrap_or_clone).map(|Stamp { powers, step, seconds }| StampV2 {
            powers,
            step_hz: step,
            seconds,
        }),
        frequency_hz: hit.frequency_hz,
        drift_hz_per_s: hit.drift_hz_per_s,
        time_s: hit.time_s,
        power: hit.power,
        bin_width_hz: hit.bin_width_hz,
        period_s: hit.period_s,
        delay_s: hit.delay_s,
        cn0_db_hz: hit.cn0_db_hz,
        width_hz: hit.width_hz,
        duration_s: hit.duration_s,
        minus_ln_p,
        span_s,
        removed_hz,
    };
    let &Hit { modulation_index, polarisation_degree, curvature_hz_per_s2, wander_hz, coherence_s, .. } = hit;
    HitV3 { hit: frozen, snr, modulation_index, polarisation_degree, curvature_hz_per_s2, wander_hz, coherence_s }
}

pub fn restore_hit(frozen: HitV3, origin: Origin) -> Hit {
    let HitV3 { hit: saved, snr, modulation_index, polarisation_degree, curvature_hz_per_s2, wander_hz, coherence_s } =
        frozen;
    let stamp = saved.stamp.map(|StampV2 { powers, step_hz, seconds }| Stamp { powers, step: step_hz, seconds });
    Hit {
        fft_len: saved.fft_len as usize,
        note: [Note::Carrier, Note::Broad, Note::Wideband, Note::Dc].into_iter().find(|note| note.name() == saved.note),
        footprint: Footprint {
            minus_ln_p: saved.minus_ln_p,
            snr,
            line: None,
            span_s: saved.span_s,
            removed_hz: saved.removed_hz,
            track: saved.track.map(Track),
            stamp: stamp.map(Arc::new),
        },
        frequency_hz: saved.frequency_hz,
        drift_hz_per_s: saved.drift_hz_per_s,
        time_s: saved.time_s,
        power: saved.power,
        bin_width_hz: saved.bin_width_hz,
        period_s: saved.period_s,
        delay_s: saved.delay_s,
        cn0_db_hz: saved.cn0_db_hz,
        width_hz: saved.width_hz,
        duration_s: saved.duration_s,
        modulation_index,
        polarisation_degree,
        curvature_hz_per_s2,
        wander_hz,
        coherence_s,
        ..Hit::new(saved.kind.map_or(HitKind::Tone, |kind| Kind::ALL[kind as usize].into()), origin)
    }
}
