//! Recordings: a file for each format, behind the [`Source`] trait.

mod encoding;
mod guppi;
mod interleaved;
mod memory;
mod opening;
mod options;
mod raw;
mod recording;
pub mod sigmf;
mod source;

#[cfg(test)]
mod tests;

pub use options::{Format, OpenOptions};
pub use recording::Recording;
pub use source::{Polarisation, Run, Samples, Source, Stream, StreamId};
