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

/// A part is only a tone's *tip* if it has less than this share of that tone's energy.
const TIP_SHARE: f64 = 0.25;

/// A stretch that holds only a few seconds of a strong tone may take them for a faint tone that lasts throughout. Such a
/// part is at least this much fainter.
const SMEARED_TIP_DB: f64 = 15.0;

struct StitchedRow {
    index: usize,
    extent: HitExtent,
    /// Its time before it was extended.
    measured_seconds: Range<f64>,
}

fn duration_of(seconds: &Range<f64>) -> f64 {
    seconds.end - seconds.start
}

fn energy(cn0_db_hz: f64, duration_s: f64) -> f64 {
    10f64.powf(cn0_db_hz / 10.0) * duration_s
}

/// How a part at one end of a tone relates to it.
enum Tip {
    /// It holds the tone's first or last seconds.
    Short,
    /// It owes its power to those seconds, but its track leads elsewhere.
    Smeared,
}

impl Tip {
    fn of(row: &StitchedRow, tone: &Hit, part: &Hit, part_extent: &HitExtent) -> Option<Self> {
        let (tone_db, part_db) = tone.cn0_db_hz.zip(part.cn0_db_hz)?;
        let [tone_s, part_s] = [tone, part].map(|hit| hit.footprint.span_s);
        if energy(part_db, part_s) > TIP_SHARE * energy(tone_db, tone_s) || !row.extent.abuts(part_extent) {
            return None;
        }
        if part_s <= TIP_SHARE * tone_s {
            return Some(Self::Short);
        }
        let far_s = if part.time_s < tone.time_s { part_extent.seconds().start } else { part_extent.seconds().end };
        let is_straight = |hit: &Hit| hit.wander_hz.is_some_and(|wander_hz| wander_hz == 0.0);
        let leads_elsewhere = (tone.frequency_at(far_s) - part.frequency_at(far_s)).abs() > part_extent.width_hz();
        (tone_db - part_db >= SMEARED_TIP_DB && is_straight(part) && leads_elsewhere).then_some(Self::Smeared)
    }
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
            continue;
        }
        let overlapped = same_tone.into_iter().find(has_measured_the_same).map(|row| row.index);
        let tip = rows.iter().find_map(|row| Some((row.index, Tip::of(row, &hits[row.index], &hits[index], &part)?)));
        match (overlapped, tip) {
            (Some(extended), _) | (None, Some((extended, Tip::Short))) => {
                let (earlier, later) = hits.split_at_mut(index);
                extend(&mut earlier[extended], &later[0]);
                rows.iter_mut()
                    .filter(|row| row.index == extended)
                    .for_each(|row| row.extent = HitExtent::of(&hits[extended]));
                stays[index] = false;
            }
            (None, Some((_, Tip::Smeared))) => stays[index] = false,
            (None, None) => rows.push(StitchedRow { index, extent: part, measured_seconds: seconds }),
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
    let mut track = Track(before.chain(&*points).chain(after).copied().collect());
    // Where the part has no point far enough out, the tone's own line is drawn on to the part's end.
    let (part_start_s, part_end_s) = part_track.span();
    for (index, time_s) in [(0, part_start_s.min(start_s)), (track.0.len() - 1, part_end_s.max(end_s))] {
        if track.0[index].0 != time_s {
            track.0[index] = (time_s, track.frequency_at(time_s));
        }
    }
    let (first_s, last_s) = track.span();
    let added_s = (start_s - first_s) + (last_s - end_s);
    if added_s == 0.0 {
        return;
    }

    let span_s = tone.footprint.span_s + added_s;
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Origin;

    /// A straight tone of one group, which passes through 1000 Hz at 300 s.
    fn part(seconds: Range<f64>, drift: f64, cn0_db_hz: f64) -> Hit {
        let point_at = |time_s: f64| (time_s, 1000.0 + drift * (time_s - 300.0));
        let mut hit = Hit::new(HitKind::Tone, Origin::Unit { name: "test".into() });
        (hit.time_s, hit.frequency_hz) = point_at((seconds.start + seconds.end) / 2.0);
        hit.drift_hz_per_s = drift;
        hit.cn0_db_hz = Some(cn0_db_hz);
        hit.wander_hz = Some(0.0);
        hit.footprint.span_s = duration_of(&seconds);
        hit.footprint.removed_hz = Some(1.0);
        hit.footprint.track = Some(Track(vec![point_at(seconds.start), point_at(seconds.end)]));
        hit
    }

    #[test]
    fn the_tip_of_a_tone_gets_no_row_but_a_tone_that_goes_on_faintly_does() {
        let with_strong_tone = |other: Hit| {
            let mut hits = [part(300.0..550.0, 0.5, 18.0), other];
            (stitch(&mut hits)[1], hits[0].footprint.span_s)
        };
        assert_eq!(with_strong_tone(part(292.0..300.0, 0.9, 18.0)), (false, 258.0));
        assert_eq!(with_strong_tone(part(0.0..300.0, -0.1, -1.0)), (false, 250.0));
        assert_eq!(with_strong_tone(part(0.0..300.0, 0.5, -1.0)), (true, 250.0));
        assert_eq!(with_strong_tone(part(0.0..300.0, -0.1, 18.0)), (true, 250.0));
        assert_eq!(with_strong_tone(part(200.0..208.0, 0.5, 18.0)), (true, 250.0));
    }
}
