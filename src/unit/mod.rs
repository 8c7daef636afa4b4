//! Searching one work unit: load, resume, write.

pub mod bench;
mod outcome;
pub mod page;
pub mod task;
pub mod verify;

pub use outcome::{UnitResult, result_name, search_unit};
