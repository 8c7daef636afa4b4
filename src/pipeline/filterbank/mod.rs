//! The search of a filterbank for drifting tones: an incoherent de-Doppler search.
//!
//! A filterbank holds powers and no phases, so its spectra can only be summed along straight lines. Its channels are
//! cut into *pieces*, and its time into stretches. Each piece of each stretch is one job:
//!
//! ```text
//! read, and average into rows → flatten the bandpass → find and measure lines → hits
//! ```

mod dc_spikes;
mod hits;
mod plan;
mod run;

pub use dc_spikes::mark_dc_spikes;
pub use plan::{FilterbankPlan, ReadingBudget, flaw_warnings};
pub use run::FilterbankSearch;
