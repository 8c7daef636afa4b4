//! The files that the application reads and writes. `docs/formats.md` describes them.

pub mod campaign;
pub mod compare;
mod header;
pub mod number;
pub mod result;
pub mod samples;
pub mod saved;
pub mod tags;
pub mod trace;
pub mod unit;
pub mod validate;

#[cfg(test)]
mod tests;
