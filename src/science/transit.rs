//! How long a source stays in the beam, which decides what is worth searching over time.

use super::numbers::single;
use super::{Observation, Settings};

/// A Gaussian's width at half height, in standard deviations.
const HALF_HEIGHT_WIDTH: f64 = 2.35482;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transit {
    /// Whether sources pass through the beam at a speed that suits the Gaussian search.
    pub is_drift_scan: bool,
    /// How long a source is in the beam. Infinite if the beam follows it.
    pub seconds: f64,
    /// The longest that the pulse and triplet searches keep a drifting signal in one bin.
    pub longest_dwell_s: f64,
    /// How many beams pass in the samples' time, and in a second.
    pub beams: f64,
    pub beams_per_s: f64,
    /// Of the beam's shape, in the points of the Gaussian search.
    pub sigma: f64,
}

impl Transit {
    /// From a unit's header, with the stock application's roundings.
    pub fn of_unit(observation: &Observation, settings: &Settings) -> Self {
        let (angle, width, duration) = (observation.angle_range, observation.beam_width(), observation.duration());
        Self {
            is_drift_scan: (settings.pot_min_slew..=settings.pot_max_slew).contains(&(angle / duration)),
            seconds: duration * width / angle,
            longest_dwell_s: width / settings.pot_min_slew,
            beams: angle / width,
            beams_per_s: single(single(angle / single(duration)) / width),
            sigma: single((width / HALF_HEIGHT_WIDTH) / (angle / settings.gauss_pot_length as f64)),
        }
    }

    /// For samples of `duration` seconds, in which a source crosses the beam in some time or else stays in it.
    pub fn of_crossing(crossing_s: Option<f64>, duration: f64, settings: &Settings) -> Self {
        let seconds = crossing_s.unwrap_or(f64::INFINITY);
        Self {
            is_drift_scan: crossing_s.is_some(),
            seconds,
            longest_dwell_s: crossing_s.unwrap_or(duration / 2.0) / Self::SLOWEST_SHARE,
            beams: duration / seconds,
            beams_per_s: single(1.0 / seconds),
            sigma: single(seconds / duration * settings.gauss_pot_length as f64 / HALF_HEIGHT_WIDTH),
        }
    }

    /// Of a crossing's speed, the least that is allowed for.
    pub const SLOWEST_SHARE: f64 = 0.99;
}
