//! Signal processing around a search: cutting a band up, readying each piece, and measuring what was
//! found. Also synthetic signals.

pub mod aligned;
pub mod bursts;
pub mod carriers;
pub mod channeliser;
pub mod conditioning;
pub mod filterbank;
mod follow;
mod ridges;
mod spectrogram;
pub mod statistics;
pub mod steady;
pub mod synth;
pub mod tones;
pub mod zoom;

#[cfg(test)]
mod tests;
