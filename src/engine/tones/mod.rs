//! Drives the search of subbands for tones: `screening` has a screen bound their sums, `probe` checks a device's
//! answers, and `confirm` finds the tones among the candidates. `docs/tones.md` describes the semi-coherent method.
//!
//! A *place* here is one zone at one coarse drift rate, or for the second stage one block of zones. Within a coherence level, places are numbered by rate and then
//! by zone: place p is zone `p % zones` at the level's rate number `p / zones`, counted from its first.

mod confirm;
mod exact_cells;
mod probe;
mod pure_tones;
mod rate_bests;
mod screening;
mod winners;

pub use confirm::confirm;
pub use probe::ToneProbe;
pub use rate_bests::{RateBest, candidates_at, rate_bests};
pub use screening::ToneCandidates;
pub(super) use screening::screen;
