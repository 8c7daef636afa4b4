//! The files that the application reads and writes. `docs/formats.md` describes them.

pub mod checkpoint;
pub mod compare;
pub mod file;
mod header;
pub mod number;
pub mod result;
pub mod samples;
pub mod tags;
pub mod trace;
pub mod unit;

#[cfg(test)]
pub mod tests;
