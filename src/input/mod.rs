//! The first stage of the pipeline: it opens a recording of any format, and reads its samples or spectra.
//!
//! [`Recording::open_with`] recognises the format, and calls the module that is named after it. Voltages
//! are then read through the [`Source`] trait, as complex baseband (I/Q). Detected powers are read as a [`Filterbank`].
//! Every reader must expect damaged files, and so checks each size that a header gives before it relies on it.

mod absent;
mod cards;
mod clock;
mod dada;
mod doppler;
mod encoding;
mod filterbank;
mod guppi;
mod health;
mod interleaved;
mod kept;
mod memory;
mod names;
mod opening;
mod options;
pub mod piped;
mod plain_layout;
mod raw;
mod real;
mod recognise;
mod recording;
mod revision;
mod runs;
mod sdriq;
pub mod sigmf;
mod source;
mod telescopes;
mod vdif;
mod wav;

#[cfg(test)]
mod tests;

pub use absent::Absent;
pub use clock::parse_utc;
pub use doppler::ShiftCurve;
pub use encoding::CodeValues;
pub use filterbank::{FEWEST_FINE, Filterbank, PowerReader};
pub use opening::{Metadata, Warning};
pub use options::{Format, OpenOptions};
pub use plain_layout::PlainLayout;
pub use recognise::looks_like_recording;
pub use recording::{Content, Recording};
pub use revision::{DataFile, Revision};
pub use source::{Run, Samples, Source, Stream};
pub use telescopes::site_of_telescope;
pub use wav::is_wav_chunk_tag;
