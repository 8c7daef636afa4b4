//! What a detector knows of a tone before it is measured.

use super::{ToneMethod, Track};

/// A place whose score is over its method's threshold.
pub struct ToneSignal {
    pub method: ToneMethod,
    /// It is in samples, and in turns a sample.
    pub track: Track,
    /// The length of the coherence level's spectra.
    pub fft_len: usize,
    /// −ln of the chance that one trial in noise has its score, and the same for the threshold.
    pub minus_ln_p: f64,
    pub least_minus_ln_p: f64,
}

impl ToneSignal {
    /// How far its −ln p lies above the threshold.
    pub fn margin(&self) -> f64 {
        self.minus_ln_p - self.least_minus_ln_p
    }
}
