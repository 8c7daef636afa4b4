//! The short-time Fourier transform (STFT): samples are cut into overlapping frames, and each frame is windowed and
//! transformed. The noise model, whitening and conditioning all work on its frames.
//!
//! The search keeps its samples conjugated, as a work unit does, so it is the inverse FFT that gives their spectrum.

use std::sync::Arc;

use fearless_simd::{Level, dispatch};
use num_complex::Complex32;

use super::aligned::{self, Aligned};
use crate::science::fixed_fft::{FftScratch, FixedFft};
use crate::science::spectra::turn;

#[derive(Clone, Copy)]
pub enum Window {
    /// The Hann window, sin². Frames that overlap by half add up to the samples again.
    Hann,
    /// The window sin⁴, whose sidelobes fall by 30 dB an octave, so that even a very strong carrier stays within a few
    /// bins. Its frames overlap by three quarters.
    SineFourth,
}

impl Window {
    /// The weight of one sample in a frame of `len` samples.
    pub fn weight(self, index: usize, len: usize) -> f64 {
        let hann = turn((index as f64 + 0.5) / (2 * len) as f64).im.powi(2);
        match self {
            Self::Hann => hann,
            Self::SineFourth => hann * hann,
        }
    }

    /// The share of the noise's power that it keeps.
    pub const fn kept_power(self) -> f64 {
        match self {
            Self::Hann => 3.0 / 8.0,
            Self::SineFourth => 35.0 / 128.0,
        }
    }

    /// How many neighbouring bins of noise count as one independent power.
    pub const fn bin_correlation(self) -> f32 {
        match self {
            Self::Hann => 1.94,
            Self::SineFourth => 2.63,
        }
    }

    /// How many consecutive frames of noise count as one independent power.
    pub const fn frame_correlation(self) -> f32 {
        match self {
            Self::Hann => 1.06,
            Self::SineFourth => 1.48,
        }
    }

    /// How many frames cover any one sample.
    pub const fn overlap(self) -> usize {
        match self {
            Self::Hann => 2,
            Self::SineFourth => 4,
        }
    }
}

/// The window and the transforms for frames of one length.
#[derive(Clone)]
pub struct Stft {
    window: Window,
    /// Each weight stands twice, for I and for Q.
    weights: Vec<f32>,
    pub fft: Arc<FixedFft>,
}

/// One frame's samples or spectrum, with room to transform them.
pub struct Frame {
    pub values: Aligned,
    scratch: FftScratch,
}

impl Frame {
    /// Fills `powers` with the power of each value, times `gain`.
    pub fn powers(&self, gain: f32, powers: &mut [f32]) {
        dispatch!(Level::new(), _ => for (power, value) in powers.iter_mut().zip(&*self.values) {
            *power = gain * value.norm_sqr();
        });
    }
}

impl Stft {
    pub fn new(window: Window, len: usize) -> Self {
        Self {
            window,
            weights: (0..len).flat_map(|index| [window.weight(index, len) as f32; 2]).collect(),
            fft: FixedFft::of_len(len),
        }
    }

    /// The number of samples in each frame, which is also its number of bins.
    pub fn len(&self) -> usize {
        self.weights.len() / 2
    }

    /// The number of samples from one frame to the next.
    pub fn hop(&self) -> usize {
        self.len() / self.window.overlap()
    }

    /// The window's weights. Each stands twice, for I and for Q.
    pub fn weights(&self) -> &[f32] {
        &self.weights
    }

    /// The power in a bin, for white noise with a power of 1 in each sample.
    pub fn noise_gain(&self) -> f64 {
        self.window.kept_power() * self.len() as f64
    }

    pub fn new_frame(&self) -> Frame {
        Frame { values: aligned::zeros(self.len()), scratch: FftScratch::default() }
    }

    /// Fills `frame` with the spectrum of the first [`Self::len`] of some samples.
    pub fn spectrum(&self, samples: &[Complex32], frame: &mut Frame) {
        let inputs: &[f32] = bytemuck::cast_slice(&samples[..self.len()]);
        let parts: &mut [f32] = bytemuck::cast_slice_mut(&mut frame.values);
        dispatch!(Level::new(), _ => for ((part, input), weight) in parts.iter_mut().zip(inputs).zip(&self.weights) {
            *part = input * weight;
        });
        self.transform(frame);
    }

    /// Turns windowed samples into their spectrum.
    pub fn transform(&self, frame: &mut Frame) {
        self.fft.inverse(&mut frame.values, &mut frame.scratch);
    }

    /// Turns a spectrum back into its windowed samples, multiplied by the frame's length.
    pub fn transform_back(&self, frame: &mut Frame) {
        self.fft.forward(&mut frame.values, &mut frame.scratch);
    }
}
