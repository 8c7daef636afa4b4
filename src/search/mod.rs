//! Searching a recording: options, tiles, resuming, collapsing, and the outputs.

pub mod bench;
mod bursts;
mod collapse;
mod cutter;
mod facts;
mod filterbank;
mod folder;
mod groups;
mod lens;
mod masks;
mod options;
mod outputs;
mod plan;
mod run;
mod saved;
pub mod split;
mod table;
mod thresholds;
mod tile;
mod tiling;
mod tones;

#[cfg(test)]
mod tests;

pub use facts::facts;
pub use options::{SearchBuilder, SearchOptions};
pub use outputs::REPORT;
pub use plan::SearchPlan;
pub use run::{RecordingSearch, search_recording};
