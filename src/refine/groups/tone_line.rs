//! A tone's track with its uncertainty, and the ways in which the rules for one cause compare two of them.

use std::ops::Range;

use crate::model::{Hit, HitKind, Note};
use crate::science::tones::Track;

/// Two tracks are compared at this many times.
const COMPARED_TIMES: usize = 24;

/// Says that one hit is made by what makes another. Both are indices into the list of hits.
pub struct Link {
    pub cause: usize,
    pub effect: usize,
    pub note: Note,
}

/// A tone, as the rules see it.
pub struct ToneLine<'a> {
    /// Its place in the list of hits.
    pub index: usize,
    pub hit: &'a Hit,
    pub track: &'a Track,
    pub seconds: Range<f64>,
    /// How far its track may lie from the true one.
    pub uncertainty_hz: f64,
}

impl<'a> ToneLine<'a> {
    pub fn all_of(hits: &'a [Hit]) -> impl Iterator<Item = Self> {
        hits.iter().enumerate().filter(|(_, hit)| hit.kind == HitKind::Tone).filter_map(|(index, hit)| {
            let track = hit.footprint.track.as_ref()?;
            let half_span_s = hit.footprint.span_s / 2.0;
            let of_fit = hit.bin_width_hz * (0.25 + 4.0 / hit.footprint.minus_ln_p.max(1.0).sqrt());
            // A curve is followed from frame to frame, and its measured width comes from the errors of that.
            let of_width = hit.width_hz.unwrap_or(0.0) / 2.0;
            // Noise may have bent a straight track by up to about a bin.
            let of_bend = f64::from(hit.wander_hz.unwrap_or(0.0)).min(hit.bin_width_hz);
            let uncertainty_hz = of_fit + of_width + of_bend;
            Some(Self {
                index,
                hit,
                track,
                seconds: hit.time_s - half_span_s..hit.time_s + half_span_s,
                uncertainty_hz,
            })
        })
    }

    /// Some times at which another line is there too, if that is so for at least half of this one's time.
    pub fn times_with(&self, other: &Self) -> Option<impl Iterator<Item = f64> + Clone + use<>> {
        let start_s = self.seconds.start.max(other.seconds.start);
        let common_s = self.seconds.end.min(other.seconds.end) - start_s;
        let time_of = move |step: usize| start_s + common_s * (step as f64 + 0.5) / COMPARED_TIMES as f64;
        (common_s >= 0.5 * (self.seconds.end - self.seconds.start)).then(|| (0..COMPARED_TIMES).map(time_of))
    }

    /// Whether it lies within its uncertainty and some `slack_hz` of a track that follows from another line's.
    pub fn follows(&self, other: &Self, slack_hz: f64, predict_hz: impl Fn(f64) -> f64) -> bool {
        let is_off = |&time_s: &f64| {
            let expected_hz = predict_hz(other.track.frequency_at(time_s));
            (self.track.frequency_at(time_s) - expected_hz).abs() > self.uncertainty_hz + slack_hz
        };
        // A track that was followed from frame to frame may stray for a moment.
        self.times_with(other).is_some_and(|times| times.filter(is_off).nth(COMPARED_TIMES / 6).is_none())
    }

    /// Its strength. A hit without a C/N0 has its power over the noise in 1 Hz instead.
    pub fn decibels(&self) -> f64 {
        self.hit.cn0_db_hz.unwrap_or_else(|| 10.0 * ((self.hit.power - 1.0) * self.hit.bin_width_hz).log10())
    }

    /// What is left of its track at some times, without the straight line that fits best.
    pub fn wandering(&self, times: impl Iterator<Item = f64>) -> Vec<f64> {
        let mut offsets = Vec::from_iter(times.map(|time_s| self.track.frequency_at(time_s) - self.hit.frequency_hz));
        let from_middle = |step: usize| step as f64 - (COMPARED_TIMES - 1) as f64 / 2.0;
        let mean = offsets.iter().sum::<f64>() / COMPARED_TIMES as f64;
        let moment: f64 = offsets.iter().enumerate().map(|(step, offset)| from_middle(step) * offset).sum();
        let slope = moment / (0..COMPARED_TIMES).map(|step| from_middle(step).powi(2)).sum::<f64>();
        offsets.iter_mut().enumerate().for_each(|(step, offset)| *offset -= mean + slope * from_middle(step));
        offsets
    }
}
