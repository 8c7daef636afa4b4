//! The semi-coherent de-Doppler search for tones in voltages.
//!
//! The samples are dechirped at coarse drift rates, so that a tone stays within a bin for one spectrum. That is the
//! coherent part. Powers are then summed along paths through the spectra, which a Taylor tree shares the work of. The same
//! spectra serve the tracker of [`super::tracking`], and the tree's best paths go on to a [`second_stage`].
//! Frequencies here count *cells*, which are half a bin wide. `docs/tones.md` has the definition.

mod cells;
mod coherence_level;
mod mask;
mod method;
mod paths;
pub mod second_stage;
mod signal;
mod stamp;
mod subband;
mod track;
mod tree;

#[cfg(test)]
mod tests;

pub use cells::Cells;
pub use coherence_level::{CoherenceLevel, ZONE};
pub use mask::{Mask, SkirtBand};
pub use method::{PerMethod, ToneMethod};
pub use paths::Path;
pub use signal::ToneSignal;
pub use stamp::Stamp;
pub use subband::{Detector, FULL_CELL, NOISE_AMPLITUDE, Subband, UNTRACKED_BITS};
pub use track::Track;
pub use tree::{MOST_PARTS, RADIX, step};
