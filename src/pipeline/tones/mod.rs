//! The search of a recording's voltages for drifting tones: a semi-coherent de-Doppler search.
//!
//! Each subband is dechirped at coarse drift rates and cut into spectra, whose powers a Taylor tree sums along straight
//! paths. This is done at several coherence levels, each with shorter spectra than the last, so that a tone that
//! is wide is found too. A tracker searches the same spectra for tones that are not straight, and a second stage goes
//! deeper on pure ones. The detectors are in `science::tones`. This module plans the work and moves the samples
//! through it:
//!
//! ```text
//! recording → blank, channelise → store → flatten → screen → confirm, measure → hits
//!             └──────── store.rs ──────┘  ready.rs  engine   hits.rs
//! ```
//!
//! Each arrow is a queue, so the stages overlap. The recording is read once.

mod budget;
mod hits;
mod layout;
mod levels;
mod plan;
mod ready;
mod run;
mod store;

pub use budget::ToneBudget;
pub use hits::outcome_of;
pub use layout::{FEWEST_SAMPLES, SubbandLayout};
pub use levels::PlannedLevel;
pub use plan::{Stretch, TonePlan};
pub use ready::{ReadySubband, whiten_on_host};
pub use run::{RecordOutcome, ToneContext, search};
pub use store::{StoreMaker, SubbandStore};
