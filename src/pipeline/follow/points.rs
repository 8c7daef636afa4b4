//! Measures a signal along its traced curve, as the points of `track.csv`.
//!
//! Its power is first measured in every *slot* of time, which is about a second. That shows where it has faded, and how
//! many slots a point needs. The number follows from the power around the point and not from its own, so that noise does
//! not bias the strengths.

use std::ops::Range;

use crate::refine::zoom::ZoomSource;
use crate::report::TrackPoint;
use crate::science::statistics::runs_of;
use crate::science::tones::Track;
use crate::science::tracking::{Parabola, SpectrogramSource, ln_likelihood_ratio};

/// A point takes enough slots to know its power to within about this share.
const POWER_UNCERTAINTY: f64 = 0.4;

/// The power around a slot is the mean of at least this many to each side.
const NEARBY_SLOTS: usize = 24;

/// A slot is tested for a signal of this share of the power around it, but of no more than this many standard deviations.
const TESTED_SHARE: f64 = 0.5;
const MOST_TESTED_DEVIATIONS: f64 = 8.0;

/// The start and the end of a fade each cost this much log-likelihood.
const FADE_PENALTY: f64 = 5.0;

/// A slot with less than this share of its time is a gap in the recording.
const LEAST_LIVE_SHARE: f64 = 0.25;

/// The band is cut out of the recording for this many slots at once.
const SLOTS_AT_ONCE: usize = 256;

/// A point's drift rate is that of a parabola through at least this many slots.
const FITTED_SLOTS: f64 = 4.0;

pub struct PointMeter<'a, 'b> {
    pub source: &'a mut ZoomSource<'b>,
    pub track: &'a Track,
    /// The narrowest bins that hold the signal.
    pub bin_hz: f64,
    /// Slots count from the start of the recording, so that the rows of the table have round times.
    pub slot_s: f64,
}

/// The power along the track during some time.
#[derive(Clone, Copy, Default)]
struct MeasuredPower {
    /// The mean power above the noise, as a share of the noise in one bin.
    excess: f64,
    /// The shape of the gamma distribution of the noise in that mean. It is 0 in a gap.
    shape: f64,
    cn0: f64,
}

impl PointMeter<'_, '_> {
    pub fn points(&mut self) -> Vec<TrackPoint> {
        let (start_s, end_s) = self.track.span();
        let first_slot = (start_s / self.slot_s).round() as usize;
        let slots = first_slot..((end_s / self.slot_s).round() as usize).max(first_slot + 1);
        let mut powers = Vec::new();
        for first in slots.clone().step_by(SLOTS_AT_ONCE) {
            let held = first..slots.end.min(first + SLOTS_AT_ONCE);
            self.hold(&held);
            powers.extend(held.map(|slot| self.measure(&(slot..slot + 1))));
        }

        let mut points = Vec::new();
        let mut held_end = 0;
        for present in runs_of(presence(&powers).into_iter()) {
            let mut start = present.start;
            while start < present.end {
                let count = slots_needed(&powers[present.clone()], start - present.start);
                // The last point takes what would be too little for another.
                let end = if present.end - start < count + count.div_ceil(2) { present.end } else { start + count };
                if end > held_end {
                    held_end = end.max(start + SLOTS_AT_ONCE).min(powers.len());
                    self.hold(&(first_slot + start..first_slot + held_end));
                }
                points.push(self.point(&(first_slot + start..first_slot + end)));
                start = end;
            }
        }
        points
    }

    fn seconds_of(&self, slots: &Range<usize>) -> Range<f64> {
        slots.start as f64 * self.slot_s..slots.end as f64 * self.slot_s
    }

    fn hold(&mut self, slots: &Range<usize>) {
        self.source.hold(self.track, &self.seconds_of(slots), 2.0 * self.bin_hz);
    }

    fn measure(&mut self, slots: &Range<usize>) -> MeasuredPower {
        let Some(spectrogram) = self.source.along(self.track, &self.seconds_of(slots), self.bin_hz, 0.0) else {
            return MeasuredPower::default();
        };
        let live_rows = spectrogram.live_rows();
        if live_rows < LEAST_LIVE_SHARE * spectrogram.powers.len() as f64 {
            return MeasuredPower::default();
        }
        let excess = spectrogram.powers.iter().map(|row| f64::from(row[0])).sum::<f64>() / live_rows - 1.0;
        let cn0 = excess * spectrogram.polarisations * spectrogram.bin_hz;
        MeasuredPower { excess, shape: spectrogram.noise_shape * live_rows, cn0 }
    }

    fn point(&mut self, slots: &Range<usize>) -> TrackPoint {
        let Range { start: start_s, end: end_s } = self.seconds_of(slots);
        let time_s = (start_s + end_s) / 2.0;
        let half_span_s = (end_s - start_s).max(FITTED_SLOTS * self.slot_s) / 2.0;
        let (first_s, last_s) = self.track.span();
        let parabola =
            Parabola::of_track(self.track, (first_s.max(time_s - half_span_s), last_s.min(time_s + half_span_s)));
        // Noise can take a faint signal's power below 0, so none is given as less than its own uncertainty.
        let MeasuredPower { excess, shape, cn0 } = self.measure(slots);
        let least_excess = shape.sqrt().recip() / 2.0;
        TrackPoint {
            time_s,
            duration_s: end_s - start_s,
            frequency_hz: self.track.frequency_at(time_s),
            drift_hz_per_s: parabola.drift_at(time_s),
            cn0_db_hz: 10.0 * (cn0 / excess * excess.max(least_excess)).max(1e-9).log10(),
        }
    }
}

fn mean_excess(powers: &[MeasuredPower]) -> f64 {
    powers.iter().map(|power| power.excess).sum::<f64>() / powers.len().max(1) as f64
}

/// Whether the signal is there in each slot. This is the Viterbi algorithm, with the states present and faded.
fn presence(powers: &[MeasuredPower]) -> Vec<bool> {
    let ln_ratio_at = |slot: usize| {
        let MeasuredPower { excess, shape, .. } = powers[slot];
        if shape == 0.0 {
            return -4.0 * FADE_PENALTY;
        }
        let sides = [slot.saturating_sub(NEARBY_SLOTS)..slot + 1, slot..powers.len().min(slot + NEARBY_SLOTS)];
        let nearby_excess = sides.map(|side| mean_excess(&powers[side])).into_iter().fold(0.0, f64::max);
        let likely_excess = TESTED_SHARE * nearby_excess;
        let tested_excess = likely_excess.min(MOST_TESTED_DEVIATIONS / shape.sqrt());
        // A strong signal seldom falls as low as that, so noise must not pass for it at the edge of a fade.
        let ln_prior = if likely_excess > tested_excess { (tested_excess / likely_excess).ln() } else { 0.0 };
        ln_likelihood_ratio(1.0 + excess, tested_excess, shape) + ln_prior
    };
    // The lead is by how much the best history that ends present beats the best that ends faded.
    let mut leads = Vec::with_capacity(powers.len());
    let mut lead = FADE_PENALTY;
    for slot in 0..powers.len() {
        lead = lead.clamp(-FADE_PENALTY, FADE_PENALTY) + ln_ratio_at(slot);
        leads.push(lead);
    }
    let mut is_present = true;
    let mut presence = vec![true; powers.len()];
    for (slot, lead) in leads.into_iter().enumerate().rev() {
        is_present = if lead.abs() > FADE_PENALTY { lead > 0.0 } else { is_present };
        presence[slot] = is_present;
    }
    presence
}

/// How many slots the point that starts at one of them needs. It is a power of two, and leaves room for a second point.
fn slots_needed(powers: &[MeasuredPower], start: usize) -> usize {
    let is_enough = |&count: &usize| {
        let half_width = NEARBY_SLOTS.max(count);
        let excess =
            mean_excess(&powers[start.saturating_sub(half_width)..powers.len().min(start + count + half_width)]);
        // Noise scatters by itself, and through its beat with the signal.
        let variance = (1.0 + 2.0 * excess) / (powers[start].shape * count as f64);
        3 * count > powers.len() || (excess > 0.0 && variance <= (POWER_UNCERTAINTY * excess).powi(2))
    };
    (0..usize::BITS - 1).map(|bits| 1 << bits).find(is_enough).unwrap_or(1)
}
