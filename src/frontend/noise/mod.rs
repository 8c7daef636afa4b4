//! The noise model. Noise is taken to be a bandpass, with a level for each bin, times a gain for each moment.
//!
//! A sum of many spectra finds a tone that adds a few percent to the noise, so the level must be known to a fraction of
//! that, on a band with slopes, steps, ripple and dead channels. [`levels`] fits it for all kinds of data, and says
//! how far each level can be trusted. It starts from each bin's mean power, which [`voltages`] and [`filterbank`] work
//! out in their own ways: the first has few bins, many frames and a known distribution, and the second the reverse.
//!
//! The model only measures. What to do about a line or a burst is its user's policy: `whiten` limits it, and
//! `conditioning` replaces it by noise.

mod dead_cells;
pub mod filterbank;
pub mod frame_sums;
pub mod levels;
mod ripple;
mod smoothing;
mod voltages;

use crate::science::statistics::quantile;
pub use dead_cells::FLAGGED_RUN;
pub use frame_sums::{BROAD_BINS, LOUD_RATIO, STRONG_POWER};
pub use voltages::{BinNoise, NARROWEST_BUMP_BINS, NoiseModel, RoughLevels, Spectrogram};

/// Noise with this many times a band's usual level is taken for wide interference, and not for the receiver's own.
const RAISED_RATIO: f32 = 4.0;

/// A band's usual level is the one that this share of it stays under.
const USUAL_SHARE: f32 = 0.7;

/// The usual level of a band, and the level above which a part of it is raised by interference. `levels` are evenly
/// spread over the band. Returns `None` if none of them is above 0.
pub fn usual_and_raised_level(levels: impl Iterator<Item = f32>) -> Option<(f32, f32)> {
    let mut live = Vec::from_iter(levels.filter(|&level| level > 0.0));
    let usual = (!live.is_empty()).then(|| quantile(&mut live, USUAL_SHARE))?;
    Some((usual, RAISED_RATIO * usual))
}
