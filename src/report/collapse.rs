//! Collapses the many hits of one emitter into its strongest.
//!
//! An emitter shows at neighbouring drift rates and bins, at other FFT lengths, in other spectra
//! and tiles, and as other kinds of signal: a tone that sweeps through a bin is a pulse there.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::Hit;
use crate::science::{Kind, Search, Shape, Signal};

/// The most that doubt about a drift rate widens a track.
const DOUBT_HZ: f64 = 10.0;

/// A hit, with what is needed to tell its emitter from others.
///
/// The state of a search holds this type, so a change to it needs a new checkpoint version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sighted {
    pub hit: Hit,
    /// About −ln of the chance that noise does this, which compares between kinds.
    pub rarity: f64,
    /// How long the spectrum or the segment lasts, around the hit's time.
    pub span_s: f64,
    /// For a carrier: how far to each side of it the samples were replaced.
    pub removed_hz: Option<f64>,
}

impl Sighted {
    pub fn new(search: &Search, signal: &Signal) -> Self {
        let hit = Hit::from_signal(signal, &search.observation);
        let segment = search
            .plan
            .lengths
            .iter()
            .find(|length| length.fft_len == hit.fft_len)
            .map_or(1, |length| length.segments.len);
        let (rarity, spectra) = match signal.shape {
            Shape::Spike => (hit.power, 1.0),
            Shape::Autocorr { .. } => (1.25 * hit.power, 1.0),
            Shape::Gaussian { chisqr, null_chisqr, sigma, .. } => {
                let per_point = (search.samples.len() / hit.fft_len / search.settings.gauss_pot_length) as f64;
                (20.0 + search.beam.score(chisqr.into(), null_chisqr.into()), 4.0 * f64::from(sigma) * per_point)
            }
            Shape::Pulse { snr, .. } => {
                ((f64::from(snr) / hit.power).powi(2) * (hit.power - hit.power.ln_1p()), segment as f64)
            }
            // The other two powers are only known to be high; if they are as high, so be it.
            Shape::Triplet { period_s } => (3.0 * hit.power, 1.0 + 2.0 * f64::from(period_s) * hit.bin_width_hz),
        };
        Self { rarity, span_s: spectra / hit.bin_width_hz, removed_hz: None, hit }
    }

    /// Whether this emitter accounts for a weaker hit.
    fn explains(&self, other: &Self) -> bool {
        let (own, weak) = (&self.hit, &other.hit);
        let in_same_band =
            (own.frequency_hz - weak.frequency_hz).abs() <= 0.5 * weak.bin_width_hz * weak.fft_len as f64;
        match (own.kind, weak.kind) {
            (Kind::Autocorr, Kind::Autocorr) => {
                let sample_s = 1.0 / (weak.bin_width_hz * weak.fft_len as f64);
                in_same_band || own.delay_s.zip(weak.delay_s).is_some_and(|(a, b)| (a - b).abs() < 4.0 * sample_s)
            }
            (Kind::Autocorr, _) => false,
            // A line of power P in N bins adds up to P² / N at every delay.
            (Kind::Spike, Kind::Autocorr) => {
                in_same_band && self.removed_hz.is_none() && own.power.powi(2) / own.fft_len as f64 > 0.1 * weak.power
            }
            (_, Kind::Autocorr) => in_same_band && self.rarity > 2.0 * other.rarity,
            _ => self.comes_near(other) && !self.is_too_faint_for(other),
        }
    }

    /// Whether the two tracks meet while the other hit lasts, within this one's sidelobes.
    fn comes_near(&self, other: &Self) -> bool {
        let (own, weak) = (&self.hit, &other.hit);
        let apart = [-0.5, 0.5]
            .map(|side| weak.time_s + side * other.span_s)
            .map(|time| weak.frequency_at(time) - own.frequency_at(time));
        let closest = if apart[0] * apart[1] <= 0.0 { 0.0 } else { apart[0].abs().min(apart[1].abs()) };
        let bin = own.bin_width_hz.max(weak.bin_width_hz);
        let width = self
            .removed_hz
            .map_or((1.5 + 0.7 * (self.rarity / other.rarity).clamp(1.0, 400.0).sqrt()) * bin, |removed| removed + bin);
        let doubt = 4.0 * own.bin_width_hz / self.span_s * (weak.time_s - own.time_s).abs();
        closest <= width + doubt.min(DOUBT_HZ)
    }

    /// Whether the other spike is a second emitter that crosses this one's track: at its drift
    /// rate, this one would smear out far below it.
    fn is_too_faint_for(&self, other: &Self) -> bool {
        let (own, weak) = (&self.hit, &other.hit);
        let smear = (own.drift_hz_per_s - weak.drift_hz_per_s).abs() / weak.bin_width_hz.powi(2);
        let ghost = 2.5 * own.power * (weak.fft_len as f64 / own.fft_len as f64).max(1.0) / smear.max(1.0);
        (own.kind, weak.kind) == (Kind::Spike, Kind::Spike) && weak.power.sqrt() > ghost.sqrt() + 5.5
    }
}

/// Keeps each item that no stronger kept one explains, strongest first.
pub fn collapse<T>(mut items: Vec<T>, sighted: impl Fn(&T) -> &Sighted) -> Vec<T> {
    items.sort_by(|a, b| sighted(b).rarity.total_cmp(&sighted(a).rarity));
    let subband_hz =
        items.iter().map(|item| sighted(item).hit.bin_width_hz * sighted(item).hit.fft_len as f64).fold(0.0, f64::max);
    let (mut kept, mut by_band) = (Vec::<T>::new(), HashMap::<i64, Vec<usize>>::new());
    for item in items {
        let band = (sighted(&item).hit.frequency_hz / subband_hz).floor() as i64;
        let mut neighbours = (band - 1..=band + 1).filter_map(|band| by_band.get(&band)).flatten();
        if !neighbours.any(|&index| sighted(&kept[index]).explains(sighted(&item))) {
            by_band.entry(band).or_default().push(kept.len());
            kept.push(item);
        }
    }
    kept
}
