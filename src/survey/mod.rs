//! Work that takes several searches. A cadence compares scans on and off a source. A test of completeness searches the
//! same data again and again with planted tones. A survey takes whole folders of observations:
//!
//! 1. [`inventory`] finds them, and groups them into cadences by their headers.
//! 2. The [`plan`] says which are new. [`run`] searches those, judges their cadences, and adds both to the [`catalogue`].
//! 3. [`ranking`] rejects what several targets share, joins what comes back on other days, and ranks what is left.

mod cadence;
mod catalogue;
mod completeness;
mod drawing;
mod findings;
mod front_page;
mod inventory;
mod options;
mod outputs;
mod plan;
mod queries;
mod ranking;
mod reconcile;
mod run;

pub use cadence::{Cadence, Scan, search_cadence};
pub use completeness::{CompletenessOptions, completeness};
pub use drawing::draw_missing;
pub use inventory::Skipped;
pub use options::{Label, ListedScan, Role, SignalLabel, SurveyOptions};
pub use plan::SurveyPlan;
pub use run::{Survey, run_survey, survey, time_to_search};
