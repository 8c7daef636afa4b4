//! A filterbank's search for tones: in pieces of its band, each over one stretch of time.

mod plan;
mod rows;
mod run;

pub use plan::FilterbankPlan;
pub use rows::{read_rows, rows_for};
pub use run::search;
