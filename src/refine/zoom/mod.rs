//! A close look at the narrow band around a track, which the downconverter has cut out of voltages or of a filterbank.
//!
//! A [`Zoom`] holds the band. It can be drawn as a small waterfall, or searched for the best line near an expected
//! track. Everything here is in seconds and hertz.

mod band;
mod lines;
mod source;
mod voltages;

pub use band::{ChannelPowers, Zoom, ZoomContent};
pub use lines::{FittedLine, SearchWindow};
pub use source::{HeldBand, ZoomSource};
pub use voltages::{Voltages, mix_down};
