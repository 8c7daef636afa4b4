//! Lists all that a search for tones could not have found at its stated limit.
//!
//! The plan knows the masks, the gaps and the ignored channels. Each job knows where its data were dead or uneven, and
//! each hit what it covers.

use std::collections::BTreeMap;
use std::iter::{once, repeat};
use std::ops::Range;

use super::finished_jobs::Finished;
use super::job::JobExtent;
use super::limits::stretch_limit_db_hz;
use super::plan::SearchPlan;
use super::tones::Stretch;
use crate::frontend::noise::usual_and_raised_level;
use crate::frontend::timeline::Timeline;
use crate::model::{BlindReason, BlindRegion, Hit, HitKind, Note};
use crate::science::statistics::runs_of;

/// What a drifting line covers is given in at most this many pieces of time.
const MOST_PIECES: usize = 8;

/// A wideband hit that lasts longer than this is a train of bursts.
const LONGEST_BURST_S: f64 = 3.0;

/// A stretch is blind if its limit is this much worse than the stated one.
const BLINDING_LOSS_DB: f64 = 1.0;

/// Edges that lie this close together, in hertz or in seconds, are the same.
const SAME_EDGE: f64 = 1e-3;

/// The blind regions within the selected band and time, by reason, time and frequency.
pub fn blind_regions(plan: &SearchPlan, finished: &Finished) -> Vec<BlindRegion> {
    let hz = plan.options.band_of(&plan.recording);
    let seconds = plan.options.seconds_of(&plan.recording);
    let throughout = |hz: Range<f64>, reason| BlindRegion { hz, seconds: seconds.clone(), reason };

    let mut regions = gaps(plan, &hz, &seconds);
    let masks = plan.options.masks.excluded.iter();
    regions.extend(masks.map(|range| throughout(*range.start()..*range.end(), BlindReason::Masked)));
    regions.extend(ignored_channels(plan).map(|hz| throughout(hz, BlindReason::Dc)));
    regions.extend(short_stretches(plan));
    regions.extend(raised_noise(plan, finished));
    let mut skipped = Vec::new();
    for job in plan.jobs() {
        // Tones are searched for apart from the tiles, so what becomes of a tile hides no tone.
        let counts = job.subband().is_some() || plan.tones.is_none();
        let region_for = |reason| {
            let extent = plan.extent_of(job);
            BlindRegion { hz: extent.hz(), seconds: extent.seconds(), reason }
        };
        match finished.hits_of(job) {
            Some(hits) if counts => hits.iter().for_each(|hit| add_covered(hit, &mut regions)),
            None if plan.is_of_stream && job.tile().is_some() => regions.push(region_for(BlindReason::SkippedKinds)),
            None if plan.is_of_stream => skipped.push(region_for(BlindReason::Skipped)),
            None if counts => regions.push(region_for(BlindReason::Missing)),
            _ => {}
        }
    }
    regions.extend(outside_finished_stretches(joined(skipped), plan, finished));
    regions.extend(finished.jobs().flat_map(|(_, outcome)| outcome.blind.iter().cloned()));
    let regions = joined(regions.into_iter().filter_map(|region| region.within(&hz, &seconds)).collect());
    if plan.outlasts_a_stretch() { joined_in_time(regions) } else { regions }
}

/// Cuts off the ends of skipped stretches that their neighbours have searched. A stream's stretches are skipped whole.
fn outside_finished_stretches(
    mut skipped: Vec<BlindRegion>,
    plan: &SearchPlan,
    finished: &Finished,
) -> Vec<BlindRegion> {
    let of_tones = finished.jobs().filter(|(job, _)| job.subband().is_some());
    let mut searched = Vec::from_iter(of_tones.map(|(job, _)| plan.extent_of(job).seconds()));
    searched.dedup();
    for BlindRegion { seconds, .. } in &mut skipped {
        for done in &searched {
            if done.contains(&seconds.start) {
                seconds.start = done.end;
            } else if done.start > seconds.start {
                seconds.end = seconds.end.min(done.start);
            }
        }
    }
    skipped.retain(|region| region.seconds.end > region.seconds.start + SAME_EDGE);
    skipped
}

/// The frequencies and times at which no stream has any samples, or too few to be searched for tones.
fn gaps(plan: &SearchPlan, hz: &Range<f64>, seconds: &Range<f64>) -> Vec<BlindRegion> {
    let mut searched: Vec<(Range<f64>, Range<f64>)> = match plan.voltage_tones() {
        Some(tones) => tones
            .stretches
            .iter()
            .flat_map(|stretch| repeat(band_of(stretch)).zip(stretch.recorded_seconds()))
            .collect(),
        None if plan.filterbank().is_some() => return Vec::new(),
        None => plan.recording.runs().map(|samples| (samples.stream().band_hz(), samples.seconds())).collect(),
    };
    searched.sort_by(|(_, a), (_, b)| a.start.total_cmp(&b.start));

    // Between two neighbouring edges of the streams' bands, the same streams have every frequency.
    let mut edges_hz =
        Vec::from_iter(searched.iter().map(|(band, _)| band).chain([hz]).flat_map(|band| [band.start, band.end]));
    edges_hz.sort_by(f64::total_cmp);
    edges_hz.dedup_by(|later, kept| *later - *kept <= SAME_EDGE);
    let mut gaps = Vec::new();
    for pair in edges_hz.windows(2) {
        let middle_hz = (pair[0] + pair[1]) / 2.0;
        let times = searched.iter().filter(|(band, _)| band.contains(&middle_hz)).map(|(_, time)| time.clone());
        let mut reached_s = seconds.start;
        for Range { start, end } in times.chain(once(seconds.end..seconds.end)) {
            if start > reached_s + SAME_EDGE {
                gaps.push(BlindRegion { hz: pair[0]..pair[1], seconds: reached_s..start, reason: BlindReason::Gap });
            }
            reached_s = reached_s.max(end);
        }
    }
    gaps
}

fn band_of(stretch: &Stretch) -> Range<f64> {
    let Timeline { center_hz, rate, .. } = *stretch.timeline;
    center_hz - rate / 2.0..center_hz + rate / 2.0
}

/// The stretches of voltages whose limit is clearly worse than the stated one.
fn short_stretches(plan: &SearchPlan) -> Vec<BlindRegion> {
    let Some(tones) = plan.voltage_tones() else { return Vec::new() };
    let limits_db_hz = Vec::from_iter(tones.stretches.iter().map(stretch_limit_db_hz));
    let stated_db_hz = limits_db_hz.iter().copied().fold(f64::INFINITY, f64::min);
    let short = tones.stretches.iter().zip(limits_db_hz).filter(|(_, limit)| *limit > stated_db_hz + BLINDING_LOSS_DB);
    let region_of = |(stretch, _): (&Stretch, f64)| BlindRegion {
        hz: band_of(stretch),
        seconds: stretch.start_s()..stretch.end_s(),
        reason: BlindReason::Short,
    };
    short.map(region_of).collect()
}

/// The parts of the band whose noise is far above that of the rest at the same time.
fn raised_noise(plan: &SearchPlan, finished: &Finished) -> Vec<BlindRegion> {
    let mut by_start: BTreeMap<u64, Vec<(JobExtent, &[f32])>> = BTreeMap::new();
    for (job, outcome) in finished.jobs() {
        let extent = plan.extent_of(job);
        by_start.entry(extent.start_s.round() as u64).or_default().push((extent, &outcome.levels));
    }
    let mut regions = Vec::new();
    for jobs in by_start.into_values() {
        let all_levels = jobs.iter().flat_map(|(_, levels)| levels.iter().copied());
        let Some((_, raised_level)) = usual_and_raised_level(all_levels) else { continue };
        for (extent, levels) in jobs {
            let hz_at = |part: usize| extent.low_hz + part as f64 * extent.level_part_hz();
            for parts in runs_of(levels.iter().map(|&level| level > raised_level)) {
                let hz = hz_at(parts.start)..hz_at(parts.end);
                regions.push(BlindRegion { hz, seconds: extent.seconds(), reason: BlindReason::Raised });
            }
        }
    }
    regions
}

/// The two middle channels of each of a filterbank's coarse channels.
fn ignored_channels(plan: &SearchPlan) -> impl Iterator<Item = Range<f64>> {
    let source = plan.recording.filterbank();
    source.into_iter().filter_map(|source| Some((source, source.coarse?))).flat_map(|(source, len)| {
        (len / 2..source.channels).step_by(len).map(|upper| {
            let middle_hz = source.hz_at(upper as f64 - 0.5);
            middle_hz - source.step_hz.abs()..middle_hz + source.step_hz.abs()
        })
    })
}

/// Adds what a line or a single burst covers. A line that drifts gets several pieces, so that they follow it.
fn add_covered(hit: &Hit, regions: &mut Vec<BlindRegion>) {
    let half_span_s = hit.footprint.span_s / 2.0;
    let seconds = hit.time_s - half_span_s..hit.time_s + half_span_s;
    if hit.note == Some(Note::Wideband) && hit.kind == HitKind::Pulse {
        // A train lasts long, but blanks only a small share of that time.
        if hit.period_s.is_none() && hit.footprint.span_s < LONGEST_BURST_S {
            let half_width_hz = hit.bin_width_hz / 2.0;
            let hz = hit.frequency_hz - half_width_hz..hit.frequency_hz + half_width_hz;
            regions.push(BlindRegion { hz, seconds, reason: BlindReason::Burst });
        }
        return;
    }
    let (Some(track), Some(half_width_hz)) = (&hit.footprint.track, hit.footprint.removed_hz) else { return };
    let swept = track.hull(&seconds);
    let pieces = (((swept.end - swept.start) / (4.0 * half_width_hz)).ceil() as usize).clamp(1, MOST_PIECES);
    let time_at = |piece: usize| seconds.start + hit.footprint.span_s * piece as f64 / pieces as f64;
    for seconds in (0..pieces).map(|piece| time_at(piece)..time_at(piece + 1)) {
        let hull = track.hull(&seconds);
        let hz = hull.start - half_width_hz..hull.end + half_width_hz;
        regions.push(BlindRegion { hz, seconds, reason: BlindReason::Covered });
    }
}

fn edge_keys(range: &Range<f64>) -> [i64; 2] {
    [range.start, range.end].map(|edge| (edge / SAME_EDGE).round() as i64)
}

/// Joins the regions that have one reason and one time, and whose frequencies touch.
fn joined(mut regions: Vec<BlindRegion>) -> Vec<BlindRegion> {
    let key = |region: &BlindRegion| (region.reason, edge_keys(&region.seconds));
    regions.sort_by(|a, b| key(a).cmp(&key(b)).then(a.hz.start.total_cmp(&b.hz.start)));
    regions.dedup_by(|later, kept| key(later) == key(kept) && absorb(&mut kept.hz, &later.hz));
    regions
}

/// Joins the regions that have one reason and one band, and whose times touch.
fn joined_in_time(mut regions: Vec<BlindRegion>) -> Vec<BlindRegion> {
    let key = |region: &BlindRegion| (region.reason, edge_keys(&region.hz));
    regions.sort_by(|a, b| key(a).cmp(&key(b)).then(a.seconds.start.total_cmp(&b.seconds.start)));
    regions.dedup_by(|later, kept| key(later) == key(kept) && absorb(&mut kept.seconds, &later.seconds));
    joined(regions)
}

/// Extends a range over one that starts later, if they touch. Returns whether they do.
fn absorb(range: &mut Range<f64>, later: &Range<f64>) -> bool {
    let touches = later.start <= range.end + SAME_EDGE;
    if touches {
        range.end = range.end.max(later.end);
    }
    touches
}
