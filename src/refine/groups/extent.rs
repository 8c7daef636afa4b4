//! The region of time and frequency in which a hit's emitter may show, and the ways in which two such regions can meet.

use std::ops::Range;

use crate::model::{Hit, HitKind};
use crate::science::tones::Track;

/// Two tracks are compared at this many times.
const COMPARED_TIMES: usize = 16;

/// A tone is another's twin if it lies on that one's track for this share of its time.
pub const TWIN_SHARE: f64 = 0.7;

/// A track is extrapolated across a pause of up to this length.
const LONGEST_PAUSE_S: f64 = 30.0;

/// A straight tone is extrapolated across this many times its duration if that is more. A faint one that lasts for hours is
/// missed in some stretches.
const LONGEST_PAUSE_DURATIONS: f64 = 3.0;

/// The drift rate of a curved track may change by this much during a pause.
const BEND_HZ_PER_S: f64 = 2.0;

/// A tone that wanders may leave its straight track by this many times its width, but by no more than the second figure.
const WANDER_WIDTHS: f64 = 4.0;
const MOST_WANDER_HZ: f64 = 2.0;

/// The pieces of a wandering tone differ in strength by no more than this.
const SAME_STRENGTH_DB: f32 = 3.0;

/// A track counts as straight if it strays from a line by less than this, as one that the Earth's turning bends does.
const MOST_SAGGING_HZ: f32 = 0.1;

pub struct HitExtent {
    track: Track,
    half_width_hz: f64,
    /// Whether it is a line with one drift rate, which has been measured.
    is_straight: bool,
    /// How far a tone may have wandered from its track just beyond the ends. It is 0 for a pure tone.
    wander_hz: f32,
    cn0_db_hz: f32,
}

impl HitExtent {
    pub fn of(hit: &Hit) -> Self {
        let half_span_s = hit.footprint.span_s.max(1e-6) / 2.0;
        let ends_s = [hit.time_s - half_span_s, hit.time_s + half_span_s];
        let from_drift_rate = || Track(ends_s.map(|time_s| (time_s, hit.frequency_at(time_s))).into());
        let bins_hz = if hit.kind == HitKind::Tone { 0.0 } else { 2.0 * hit.bin_width_hz };
        let is_only_sagging = hit.wander_hz.is_some_and(|wander_hz| wander_hz < MOST_SAGGING_HZ);
        Self {
            track: hit.footprint.track.clone().unwrap_or_else(from_drift_rate),
            half_width_hz: hit.footprint.removed_hz.unwrap_or(0.0) + bins_hz,
            is_straight: hit.footprint.track.as_ref().is_some_and(|track| track.is_straight() || is_only_sagging),
            wander_hz: (WANDER_WIDTHS * hit.width_hz.unwrap_or(0.0)).min(MOST_WANDER_HZ) as f32,
            cn0_db_hz: hit.cn0_db_hz.unwrap_or(f64::NAN) as f32,
        }
    }

    pub fn seconds(&self) -> Range<f64> {
        let (start_s, end_s) = self.track.span();
        start_s..end_s
    }

    /// The time for which both last. If there is none, the range runs backwards over the pause between them.
    pub fn common_seconds(&self, other: &Self) -> Range<f64> {
        self.seconds().start.max(other.seconds().start)..self.seconds().end.min(other.seconds().end)
    }

    pub fn width_hz(&self) -> f64 {
        2.0 * self.half_width_hz
    }

    fn longest_pause_s(&self) -> f64 {
        let Range { start, end } = self.seconds();
        let is_straight_tone = self.is_straight && !self.cn0_db_hz.is_nan();
        LONGEST_PAUSE_S.max(if is_straight_tone { LONGEST_PAUSE_DURATIONS * (end - start) } else { 0.0 })
    }

    /// All frequencies that it covers, when it is extrapolated across the longest pause at each end.
    pub fn frequencies_hz(&self) -> Range<f64> {
        // Two tracks meet in the middle of their pause.
        let reach_s = LONGEST_PAUSE_S.max(self.longest_pause_s() / 2.0);
        let beyond_s = [self.seconds().start - reach_s, self.seconds().end + reach_s];
        let beyond_hz = beyond_s.map(|time_s| self.track.frequency_at(time_s));
        let frequencies = self.track.0.iter().map(|&(_, hz)| hz).chain(beyond_hz);
        let lowest_hz = frequencies.clone().fold(f64::INFINITY, f64::min);
        let highest_hz = frequencies.fold(f64::NEG_INFINITY, f64::max);
        let margin_hz = self.half_width_hz + f64::from(self.wander_hz);
        lowest_hz - margin_hz..highest_hz + margin_hz
    }

    /// The share of some time for which the two are near each other. It is 0 for straight lines that only cross.
    pub fn share_together(&self, other: &Self, seconds: Range<f64>) -> f64 {
        let near_hz = self.half_width_hz + other.half_width_hz;
        let duration_s = seconds.end - seconds.start;
        let rise_hz = |track: &Track| track.frequency_at(seconds.end) - track.frequency_at(seconds.start);
        if self.is_straight && other.is_straight && (rise_hz(&self.track) - rise_hz(&other.track)).abs() > near_hz / 2.0
        {
            return 0.0;
        }
        let are_near = |&time_s: &f64| match (self.track.near(time_s, 1.0), other.track.near(time_s, 1.0)) {
            (Some(hz), Some(other_hz)) => (hz - other_hz).abs() <= near_hz,
            _ => false,
        };
        let time_of = |step: usize| seconds.start + duration_s * (step as f64 + 0.5) / COMPARED_TIMES as f64;
        (0..COMPARED_TIMES).map(time_of).filter(are_near).count() as f64 / COMPARED_TIMES as f64
    }

    /// Whether the two run together while both last, or one carries on where the other ends.
    pub fn joins(&self, other: &Self) -> bool {
        let common = self.common_seconds(other);
        let duration_s = |extent: &Self| extent.seconds().end - extent.seconds().start;
        let shorter_s = duration_s(self).min(duration_s(other));
        if common.end - common.start > 0.2 * shorter_s {
            return self.share_together(other, common) >= 0.5;
        }
        // Both tracks are extrapolated to the middle of the pause, and must meet there.
        let pause_s = common.start - common.end;
        let longest_pause_s = self.longest_pause_s().min(other.longest_pause_s());
        if pause_s > longest_pause_s.max(shorter_s) {
            return false;
        }
        let middle_s = (common.start + common.end) / 2.0;
        let (hz, drift) = self.track.at(middle_s);
        let (other_hz, other_drift) = other.track.at(middle_s);
        // A straight track fits a wandering tone for only part of a stretch, which leaves longer pauses.
        let do_wander =
            self.wander_hz.min(other.wander_hz) > 0.0 && (self.cn0_db_hz - other.cn0_db_hz).abs() <= SAME_STRENGTH_DB;
        let wander_hz = if do_wander { f64::from(self.wander_hz + other.wander_hz) } else { 0.0 };
        let longest_pause_s = if do_wander { longest_pause_s.max(shorter_s) } else { longest_pause_s };
        let near_hz = self.half_width_hz + other.half_width_hz + wander_hz;
        let is_either_curved = !(self.track.is_straight() && other.track.is_straight());
        let may_bend = is_either_curved && pause_s <= LONGEST_PAUSE_S.max(if do_wander { shorter_s } else { 0.0 });
        let drift_uncertainty = 2.0 * near_hz / shorter_s + if may_bend { BEND_HZ_PER_S } else { 0.0 };
        pause_s <= longest_pause_s
            && (drift - other_drift).abs() <= drift_uncertainty
            && (hz - other_hz).abs() <= near_hz + drift_uncertainty * pause_s.abs() / 2.0
    }

    /// Whether one ends where the other starts, at whatever drift rates, after a pause that is no longer than either.
    pub fn abuts(&self, other: &Self) -> bool {
        let common = self.common_seconds(other);
        let duration_s = |extent: &Self| extent.seconds().end - extent.seconds().start;
        let time_s =
            if self.seconds().start < other.seconds().start { other.seconds().start } else { other.seconds().end };
        let apart_hz = self.track.frequency_at(time_s) - other.track.frequency_at(time_s);
        (common.start - common.end).abs() <= duration_s(self).min(duration_s(other))
            && apart_hz.abs() <= self.half_width_hz + other.half_width_hz
    }

    /// Whether the two touch or cross while both last.
    pub fn passes_through(&self, other: &Self) -> bool {
        let common = self.common_seconds(other);
        let separation_hz = |time_s: f64| self.track.frequency_at(time_s) - other.track.frequency_at(time_s);
        let [at_start, at_end] = [common.start, common.end].map(separation_hz);
        let do_cross = at_start * at_end <= 0.0;
        let do_touch = at_start.abs().min(at_end.abs()) <= self.half_width_hz + other.half_width_hz;
        common.start <= common.end && (do_cross || do_touch)
    }
}
