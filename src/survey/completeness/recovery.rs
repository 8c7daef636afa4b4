//! Tells whether a search has found a planted tone, and if not, at which stage it was lost.

use std::ops::Range;

use super::tones::{InjectionSpace, PlantedTone, at_share};
use crate::model::{BlindReason, BlindRegion, Hit, HitKind};
use crate::pipeline::limits::limit_at;
use crate::refine::groups::ByFrequency;
use crate::report::Verdict;

/// A hit's track may miss a tone's by this many bins.
const TOLERANCE_BINS: f64 = 3.0;

/// A hit that is this much stronger than a planted tone is some other signal on the same track.
const OTHER_SIGNAL_DB: f64 = 8.0;

/// A tone's track is looked up in the blind regions at this many times.
const LOOKED_UP_TIMES: usize = 8;

/// A tone that lies this far over the stated limit should have been found, so blind regions are blamed for its loss if
/// they hold this many of those times. For a fainter one they must hold all.
const SURELY_FOUND_DB: f64 = 3.0;
const BLAMED_TIMES: usize = 2;

pub struct Recovery<'a> {
    pub space: &'a InjectionSpace,
    /// Tones that drift more slowly than this are masked.
    pub min_drift: f64,
    /// The blind regions of the first ON scan without any planted tones, on the cadence's clock, and that scan's time.
    pub blind: ByFrequency<BlindRegion>,
    pub blind_seconds: Range<f64>,
}

impl Recovery<'_> {
    /// Sorts one round's verdicts. In a search of one recording, every hit has a verdict without a rejection.
    pub fn sorted(&self, verdicts: Vec<Verdict>) -> ByFrequency<Verdict> {
        let with_band = |verdict: Verdict| {
            let tolerance_hz = self.tolerance_hz(&verdict.hit, self.space.max_drift);
            (verdict.hit.frequency_hz - tolerance_hz..verdict.hit.frequency_hz + tolerance_hz, verdict)
        };
        ByFrequency::new(verdicts.into_iter().filter(|verdict| verdict.hit.kind == HitKind::Tone).map(with_band))
    }

    /// Returns the tone's verdict if it was found, and otherwise the stage that lost it.
    pub fn outcome<'v>(&self, tone: &PlantedTone, verdicts: &'v ByFrequency<Verdict>) -> Result<&'v Verdict, String> {
        let swept_hz = tone.swept_hz(&self.space.seconds);
        let near = verdicts.touching(swept_hz.start - tone.width_hz..swept_hz.end + tone.width_hz);
        match near.filter(|verdict| self.matches(&verdict.hit, tone)).min_by_key(|verdict| verdict.rejection.is_some())
        {
            Some(event @ Verdict { rejection: None, .. }) => Ok(event),
            Some(Verdict { rejection: Some(rejection), .. }) => Err(rejection.to_string()),
            None if tone.drift_hz_per_s.abs() < self.min_drift => Err("masked".into()),
            None => Err(self.blamed_region(tone).map_or("threshold", |region| region.reason.name()).into()),
        }
    }

    /// How far a hit may lie from the track of a pure tone with some drift rate.
    fn tolerance_hz(&self, hit: &Hit, drift_hz_per_s: f64) -> f64 {
        TOLERANCE_BINS * hit.bin_width_hz.max(self.space.bin_hz) + drift_hz_per_s.abs() * self.space.smear_s
    }

    /// Whether a hit lies on a tone's track for as long as it lasts.
    fn matches(&self, hit: &Hit, tone: &PlantedTone) -> bool {
        let tolerance_hz = self.tolerance_hz(hit, tone.drift_hz_per_s) + tone.width_hz;
        let half_duration_s = hit.duration_s.unwrap_or(hit.footprint.span_s) / 2.0;
        let is_near = |time_s: f64| (hit.frequency_at(time_s) - tone.frequency_at(time_s)).abs() <= tolerance_hz;
        is_near(hit.time_s - half_duration_s)
            && is_near(hit.time_s + half_duration_s)
            && hit.cn0_db_hz.is_none_or(|cn0_db_hz| cn0_db_hz < tone.cn0_db_hz + OTHER_SIGNAL_DB)
    }

    fn blamed_region(&self, tone: &PlantedTone) -> Option<&BlindRegion> {
        let region_at = |time_s: f64| {
            let hz = tone.frequency_at(time_s);
            self.blind
                .touching(hz..hz)
                .filter(|region| region.seconds.contains(&time_s))
                .min_by_key(|region| region.reason)
        };
        let time_of = |step: usize| at_share(&self.blind_seconds, (step as f64 + 0.5) / LOOKED_UP_TIMES as f64);
        // A mask hides a hit by its frequency in the middle of its time.
        if let Some(mask) =
            region_at(at_share(&self.blind_seconds, 0.5)).filter(|region| region.reason == BlindReason::Masked)
        {
            return Some(mask);
        }
        let regions = Vec::from_iter((0..LOOKED_UP_TIMES).map(time_of).filter_map(region_at));
        let is_strong = tone.cn0_db_hz >= limit_at(&self.space.limits, tone.drift_hz_per_s) + SURELY_FOUND_DB;
        let needed = if is_strong { BLAMED_TIMES } else { LOOKED_UP_TIMES };
        regions.get(regions.len() / 2).copied().filter(|_| regions.len() >= needed)
    }
}
