//! Finds and traces tones that wander, bend, or come and go, with a hidden Markov model of their tracks.
//!
//! A track's state is its cell and its slope in one row of a spectrogram. From row to row it moves along its slope, and
//! may turn to a neighbouring one. The forward algorithm then sums the likelihood ratio of every such track at once, in
//! a time that grows only in proportion to the rows. Searches for continuous gravitational waves track a star's
//! wandering spin in the same way (Suvorova et al. 2016, Physical Review D 93, 123009).
//!
//! - [`TrackModel`] says how tracks may move, and [`RatioTable`] what each cell counts for.
//! - [`Tracker`] is the blind detector, for voltages and for filterbanks.
//! - `posterior` follows one track from a known place, and [`CurveTracer`] uses it to find a tone's whole curve.

mod curve;
mod guided_cells;
mod held_states;
mod model;
mod posterior;
mod ratios;
mod smoothing;
mod spectrogram;
mod tracker;

#[cfg(test)]
mod tests;

pub use curve::{Curve, CurveTracer, FADE_SHARE, SpectrogramSource};
pub use held_states::TRACKED_ZONE;
pub use model::{MOST_SHIFT, TrackModel};
pub use ratios::{RATIO_ENTRIES, RatioTable, ln_likelihood_ratio};
pub use smoothing::{Parabola, smoothed_at};
pub use spectrogram::TrackSpectrogram;
pub use tracker::{CellRows, SCORE_STEPS, TrackedTone, Tracker};
