//! What the search for tones does before and after summing.

mod bank;
mod frames;
mod levels;
mod measure;
mod narrow;
mod waterfall;
mod whiten;

pub use bank::{BINS, FftBank, PIECE, Piece, USABLE};
pub use measure::{MeasuredTone, measure, subtracted_tones};
pub use waterfall::Waterfall;
pub use whiten::{Filler, LONGEST_STEADY, Whitener};
