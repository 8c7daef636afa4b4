//! The search's stages on a device: which programs and buffers they need, and their launches.

mod audit;
mod batch;
mod buffers;
mod checksum;
mod fold_tables;
mod job;
mod kernels;
mod layout;
mod limits;
mod measure;
mod parseval;
mod recipe;
mod resident;
mod sieve;
mod sizes;
mod survey;
mod tally;
#[cfg(test)]
mod tests;
mod tones;

pub use buffers::Buffers;
pub use job::JobLaunches;
pub use layout::Layout;
pub use limits::Limits;
pub use measure::{Rates, measure_rates, native_sine_is_accurate};
pub use recipe::Recipe;
pub use resident::{Fixtures, Resident};
pub use survey::SurveyLaunches;
pub use tally::Tally;
pub use tones::{ToneLaunches, ToneLayout};
