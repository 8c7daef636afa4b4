//! The front end turns a recording into samples or powers whose noise is flat, which is what the detectors assume.
//!
//! ```text
//! voltages:    timeline → blanking → channeliser → stft → noise ─┬→ whiten        → the search for tones
//!                                                                └→ conditioning  → SETI@home's detectors
//! filterbank:  filterbank_rows → noise                                            → the search for tones
//! ```
//!
//! - [`timeline`] puts the voltages on one clock, and [`blanking`] removes the impulsive interference (RFI) that
//!   [`bursts`] finds.
//! - The [`channeliser`] cuts the band into subbands, one [`slice`](mod@slice) of time after another. The search for tones keeps them
//!   as [`pieces`], and SETI@home's detectors take them on the [`tile_grid`].
//! - [`noise`] models the noise in the frames of the [`stft`].
//! - [`whiten`] flattens a subband and limits its strong lines. [`conditioning`] flattens a tile, and replaces the
//!   strong lines that [`ridges`] finds and [`carriers`] measures.
//!
//! Every operation on the samples is fixed, so all processors give the same bits, and so does a device that takes over the
//! heavy steps with the kernels of `kernels/front_end`.
//!
//! Frequencies are mostly in turns per sample, which is the frequency in hertz divided by the sample rate.

pub mod aligned;
pub mod blanking;
pub mod bursts;
pub mod carriers;
pub mod channeliser;
pub mod conditioning;
pub mod filterbank_rows;
pub mod gain_control;
pub mod noise;
pub mod piece;
pub mod pieces;
pub mod ridge_tracker;
pub mod ridges;
pub mod slice;
pub mod steady;
pub mod stft;
pub mod stretches;
pub mod subband_frames;
pub mod tile_frames;
pub mod tile_grid;
pub mod timeline;
pub mod whiten;

#[cfg(test)]
mod tests;
