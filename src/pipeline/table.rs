//! Turns the hits of all finished jobs into the rows that a user sees.
//!
//! Jobs overlap, and one emitter trips several detectors, so the hits are first thinned to one of each kind for each
//! emitter. They are then sorted, put into groups with one cause, masked, and given their last columns.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::filterbank::mark_dc_spikes;
use super::finished_jobs::Finished;
use super::job::Job;
use super::masks::Masks;
use super::plan::SearchPlan;
use crate::input::{Recording, Samples, Stream};
use crate::model::{BarycentricShifts, Hit, HitKind, Note, Origin};
use crate::refine::groups::{self, ReceiverBand};
use crate::science::Kind;
use crate::science::gamma::sigma;
use crate::system::release_free_memory;

/// A line that stays this near the centre of a stream may be the receiver's DC offset.
const DC_HZ: f64 = 0.5;

/// Freed memory is given back to the system each time that this many hits have been moved.
const HITS_BETWEEN_RELEASES: usize = 1 << 12;

pub struct HitRows {
    /// The most significant comes first.
    pub hits: Vec<Hit>,
    /// For each hit, the job whose samples can be cut again to draw it. Tones and bursts have none.
    pub jobs: Vec<Option<Job>>,
    /// How many more the masks hide.
    pub masked_hits: usize,
}

pub fn rows(plan: &SearchPlan, finished: &Finished) -> HitRows {
    let (hits, jobs) = distinct_hits(plan, finished).into_iter().map(|(hit, job)| (hit.clone(), job)).unzip();
    grouped(plan, hits, jobs)
}

/// As [`rows`], but the hits are moved out of one job after another, so that they are never all held twice.
pub fn into_rows(plan: &SearchPlan, finished: Finished) -> HitRows {
    let distinct = distinct_hits(plan, &finished);
    let jobs = Vec::from_iter(distinct.iter().map(|&(_, job)| job));
    // A hit is known by its address, which stays the same while its job is moved.
    let row_of: HashMap<*const Hit, usize> =
        (0..).zip(distinct).map(|(row, (hit, _))| (&raw const *hit, row)).collect();
    let mut hits = Vec::with_capacity(jobs.len());
    let mut rows = Vec::with_capacity(jobs.len());
    for of_job in finished.into_hits() {
        let releases = hits.len() / HITS_BETWEEN_RELEASES;
        let rows_of_job = Vec::from_iter(of_job.iter().map(|hit| row_of.get(&(&raw const *hit)).copied()));
        hits.extend(of_job.into_iter().zip(&rows_of_job).filter_map(|(hit, row)| row.map(|_| hit)));
        rows.extend(rows_of_job.into_iter().flatten());
        if hits.len() / HITS_BETWEEN_RELEASES > releases {
            release_free_memory();
        }
    }
    drop(row_of);
    for index in 0..hits.len() {
        while rows[index] != index {
            let row = rows[index];
            hits.swap(index, row);
            rows.swap(index, row);
        }
    }
    release_free_memory();
    grouped(plan, hits, jobs)
}

fn grouped(plan: &SearchPlan, mut hits: Vec<Hit>, mut jobs: Vec<Option<Job>>) -> HitRows {
    groups::assign(&mut hits);
    if plan.has_overlapping_stretches() {
        let stays = groups::stitch(&mut hits);
        retain_marked(&mut hits, &stays);
        retain_marked(&mut jobs, &stays);
    }
    let unmasked_count = hits.len();
    if plan.options.masks != Masks::default() {
        plan.options.masks.apply(&mut hits, &mut jobs);
        groups::assign(&mut hits);
    }
    let observation = Arc::new(plan.recording.observation().clone());
    let mut shifts = BarycentricShifts::of(&observation);
    // Offsets from an unknown centre start at 0 or below it.
    let has_sky_frequencies = plan.recording.band().start > 0.0;
    for hit in &mut hits {
        hit.place_in(&observation);
        hit.to_barycentre = shifts.at(hit.mjd).filter(|_| has_sky_frequencies);
        hit.sigma = Some(sigma(hit.footprint.minus_ln_p));
        if hit.kind == HitKind::Spike {
            hit.cn0_db_hz = Some(10.0 * ((hit.power - 1.0) * hit.bin_width_hz).log10());
        }
    }
    mark_dc_offsets(&plan.recording, &mut hits);
    if let Some(filterbank) = plan.filterbank() {
        mark_dc_spikes(filterbank, &mut hits);
    }
    groups::join_by_cause(&mut hits, &receiver_bands(&plan.recording));
    HitRows { masked_hits: unmasked_count - hits.len(), hits, jobs }
}

fn retain_marked<T>(items: &mut Vec<T>, marks: &[bool]) {
    let mut marks = marks.iter();
    items.retain(|_| marks.next() == Some(&true));
}

fn receiver_bands(recording: &Recording) -> Vec<ReceiverBand> {
    let band_of = |samples: Samples| {
        let &Stream { rate, center_hz, .. } = samples.stream();
        if recording.metadata.is_real {
            // Real samples start at frequency 0, and each complex sample was made of two.
            return ReceiverBand { zero_hz: center_hz - rate / 2.0, rate_hz: 2.0 * rate, is_real: true };
        }
        ReceiverBand { zero_hz: center_hz, rate_hz: rate, is_real: false }
    };
    let mut bands = Vec::from_iter(recording.runs().map(band_of));
    bands.sort_by(|a, b| a.zero_hz.total_cmp(&b.zero_hz));
    bands.dedup();
    bands
}

/// Thins and sorts the hits. Each comes with its entry of [`HitRows::jobs`].
fn distinct_hits<'a>(plan: &SearchPlan, finished: &'a Finished) -> Vec<(&'a Hit, Option<Job>)> {
    let mut tones = Vec::new();
    let mut wideband = Vec::new();
    let mut others = Vec::new();
    for (job, outcome) in finished.jobs() {
        for hit in &outcome.hits {
            if hit.kind == HitKind::Tone {
                tones.push(hit);
            } else if hit.note == Some(Note::Wideband) {
                wideband.push(hit);
            } else {
                others.push((hit, Some(job)));
            }
        }
    }
    if !plan.has_overlapping_stretches() {
        tones = groups::without_twins(tones);
    }
    tones.retain(|tone| plan.options.hz.contains(&tone.frequency_hz));
    // A burst is a pulse. If those are not wanted, it is only listed as a blind region.
    wideband.retain(|_| plan.options.kinds[Kind::Pulse]);
    let bursts = groups::distinct_bursts(wideband);

    let mut rows = groups::collapse(others, |(hit, _)| hit);
    rows.extend(tones.into_iter().chain(bursts).map(|hit| (hit, None)));
    rows.sort_by(|(a, _), (b, _)| {
        b.footprint.minus_ln_p.total_cmp(&a.footprint.minus_ln_p).then(b.power.total_cmp(&a.power))
    });
    rows
}

/// Marks the hits that stay at the centre of their stream, and the rest of their groups. Real samples have their offset
/// at the edge of the band, so none of their streams counts.
fn mark_dc_offsets(recording: &Recording, hits: &mut [Hit]) {
    let runs = recording.runs().filter(|_| !recording.metadata.is_real);
    let centres = Vec::from_iter(runs.map(|run| (run.stream().id.channel, run.stream().center_hz)));
    for hit in hits.iter_mut() {
        let Origin::Recording { stream, .. } = hit.origin else { continue };
        if centres.iter().any(|&(channel, center_hz)| channel == stream.channel && stays_at(hit, center_hz)) {
            hit.note = Some(Note::Dc);
        }
    }
    let dc_groups: HashSet<_> = hits.iter().filter(|hit| hit.note == Some(Note::Dc)).map(|hit| hit.group).collect();
    for hit in hits.iter_mut().filter(|hit| dc_groups.contains(&hit.group)) {
        hit.note = Some(Note::Dc);
    }
}

fn stays_at(hit: &Hit, center_hz: f64) -> bool {
    let tolerance_hz = DC_HZ.max(2.0 * hit.bin_width_hz);
    // The distance from the centre in tolerances, at a time that is counted in spans from the hit's middle.
    let distance =
        |spans: f64| (hit.frequency_at(hit.time_s + spans * hit.footprint.span_s) - center_hz).abs() / tolerance_hz;
    // The wandering of an offset can look like a slow drift in one spectrum.
    let limit_at_ends = if hit.kind == HitKind::Spike { 4.0 } else { 1.0 };
    matches!(hit.kind, HitKind::Tone | HitKind::Spike)
        && distance(0.0) <= 1.0
        && distance(-0.5).max(distance(0.5)) <= limit_at_ends
}
