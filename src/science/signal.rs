//! What the detectors find.

use serde::{Deserialize, Serialize};

use super::Kind;

/// Measured values are rounded to `f32`, as in the stock application's results.
///
/// Checkpoints hold this type, so a change to it needs a new checkpoint version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signal {
    pub peak_power: f32,
    pub mean_power: f32,
    /// From the start of the unit.
    pub seconds: f64,
    pub bin: u32,
    pub fft_len: u32,
    pub drift_hz_per_s: f64,
    pub shape: Shape,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Shape {
    Spike,
    Autocorr { delay_s: f64 },
    Gaussian { sigma: f32, chisqr: f32, null_chisqr: f32, max_power: f32, profile: Vec<u8> },
    Pulse { period_s: f32, snr: f32, thresh: f32, profile_len: u32, profile: Vec<u8> },
    Triplet { period_s: f32 },
}

impl Signal {
    pub fn kind(&self) -> Kind {
        match self.shape {
            Shape::Spike => Kind::Spike,
            Shape::Autocorr { .. } => Kind::Autocorr,
            Shape::Gaussian { .. } => Kind::Gaussian,
            Shape::Pulse { .. } => Kind::Pulse,
            Shape::Triplet { .. } => Kind::Triplet,
        }
    }
}

/// A signal that is reported, or that contends for the best of its kind, or both.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub signal: Signal,
    pub score: f64,
    pub reported: bool,
}
