//! Signal processing before a search: cutting a band up, and readying each piece. Also synthetic signals.

pub mod carriers;
pub mod channeliser;
pub mod conditioning;
mod ridges;
mod spectrogram;
pub mod synth;

#[cfg(test)]
mod tests;
