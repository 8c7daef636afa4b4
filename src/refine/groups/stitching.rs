//! Makes one row of a tone that overlapping stretches have each found a part of.
//!
//! The most significant part stays, and its track is extended by the parts that overlap it. A tone that lasts for many
//! stretches therefore keeps several rows, which follow each other in one group.

use std::collections::HashMap;
use std::ops::Range;

use super::extent::{HitExtent, TWIN_SHARE};
use crate::model::{Hit, HitKind};
use crate::science::tones::Track;

/// A part adds nothing if the rows that stay cover this share of its time.
const COVERED_SHARE: f64 = 0.9;

/// Two parts are compared only if they have this share of the shorter one's time in common.
const LEAST_COMMON_SHARE: f64 = 0.2;

struct StitchedRow {
    index: usize,
    extent: HitExtent,
    /// Its time before it was extended.
    measured_seconds: Range<f64>,
}

fn duration_of(seconds: &Range<f64>) -> f64 {
    seconds.end - seconds.start
}

/// Extends the tones that stay, and says for each hit whether it does. The hits must have their groups, and come in
/// order of significance.
pub fn stitch(hits: &mut [Hit]) -> Vec<bool> {
    let mut stays = vec![true; hits.len()];
    let mut rows_by_group: HashMap<Option<usize>, Vec<StitchedRow>> = HashMap::new();
    for index in 0..hits.len() {
        if hits[index].kind != HitKind::Tone {
            continue;
        }
        let part = HitExtent::of(&hits[index]);
        let seconds = part.seconds();
        let rows = rows_by_group.entry(hits[index].group).or_default();
        let is_same_tone = |row: &&mut StitchedRow| {
            let common = row.extent.common_seconds(&part);
            let shorter_s = duration_of(&seconds).min(duration_of(&row.extent.seconds()));
            duration_of(&common) > LEAST_COMMON_SHARE * shorter_s
                && row.extent.share_together(&part, common) >= TWIN_SHARE
        };
        let same_tone = Vec::from_iter(rows.iter_mut().filter(is_same_tone));
        let covered_s: f64 = same_tone.iter().map(|row| duration_of(&row.extent.common_seconds(&part))).sum();
        let has_measured_the_same = |row: &&mut StitchedRow| {
            let common = row.measured_seconds.start.max(seconds.start)..row.measured_seconds.end.min(seconds.end);
            duration_of(&common) > LEAST_COMMON_SHARE * duration_of(&seconds).min(duration_of(&row.measured_seconds))
        };
        if covered_s >= COVERED_SHARE * duration_of(&seconds) {
            stays[index] = false;
        } else if let Some(row) = same_tone.into_iter().find(has_measured_the_same) {
            let (earlier, later) = hits.split_at_mut(index);
            extend(&mut earlier[row.index], &later[0]);
            row.extent = HitExtent::of(&hits[row.index]);
            stays[index] = false;
        } else {
            rows.push(StitchedRow { index, extent: part, measured_seconds: seconds });
        }
    }
    stays
}

/// Adds what another part of a tone has before and after it. The strength becomes the mean over the whole time.
fn extend(tone: &mut Hit, part: &Hit) {
    let (Some(Track(points)), Some(part_track)) = (&mut tone.footprint.track, &part.footprint.track) else { return };
    let (start_s, _) = points[0];
    let (end_s, _) = points[points.len() - 1];
    // Two points that lie very close in time would make a false slope between them.
    let spacing_s = (end_s - start_s) / points.len() as f64 / 4.0;
    let before = part_track.0.iter().filter(|&&(time_s, _)| time_s < start_s - spacing_s);
    let after = part_track.0.iter().filter(|&&(time_s, _)| time_s > end_s + spacing_s);
    let track = Track(before.chain(&*points).chain(after).copied().collect());
    let (first_s, last_s) = track.span();
    let added_s = (start_s - first_s) + (last_s - end_s);
    if added_s == 0.0 {
        return;
    }

    let span_s = tone.footprint.span_s + added_s;
    let energy = |cn0_db_hz: f64, duration_s: f64| 10f64.powf(cn0_db_hz / 10.0) * duration_s;
    tone.cn0_db_hz = tone.cn0_db_hz.zip(part.cn0_db_hz).map(|(of_tone, of_part)| {
        10.0 * ((energy(of_tone, tone.footprint.span_s) + energy(of_part, added_s)) / span_s).log10()
    });
    let shift_s = ((last_s - end_s) - (start_s - first_s)) / 2.0;
    tone.time_s += shift_s;
    tone.frequency_hz = track.frequency_at(tone.time_s);
    tone.drift_hz_per_s += f64::from(tone.curvature_hz_per_s2.unwrap_or(0.0)) * shift_s;
    tone.duration_s = Some(span_s);
    tone.footprint.span_s = span_s;
    tone.footprint.track = Some(track);
}
