//! One of the tone search's subbands, seen as frames under a Hann window.
//!
//! The samples stay in the channeliser's compact pieces, and a frame is unpacked only when it is needed.

use fearless_simd::{Level, dispatch};
use num_complex::Complex32;

use super::channeliser::{PIECE, USABLE};
use super::noise::{NARROWEST_BUMP_BINS, NoiseModel, Spectrogram};
use super::piece::Piece;
use super::pieces::Pieces;
use super::stft::{Frame, Stft, Window};
use crate::science::spectra::narrow;
use crate::science::synth;

/// One polarisation of a subband, seen as frames. Frame i is centred on sample i times the hop.
#[derive(Clone)]
pub struct SubbandFrames {
    pub pieces: Pieces,
    /// The factor that brings the largest sample to about 1.
    pub gain: f32,
    pub stft: Stft,
}

impl SubbandFrames {
    /// The frames' length `len` must be a power of two.
    pub fn new(pieces: Pieces, len: usize) -> Self {
        let largest = pieces.iter().map(|piece| piece.scale).fold(0.0, f32::max) * f32::from(i16::MAX);
        Self {
            pieces,
            gain: if largest.is_normal() { largest.recip() } else { 0.0 },
            stft: Stft::new(Window::Hann, len),
        }
    }

    /// The number of frames.
    pub fn count(&self) -> usize {
        (self.pieces.len() * PIECE).div_ceil(self.stft.hop()) + 1
    }

    pub fn spectrogram(&self) -> Spectrogram {
        let bins = self.stft.len();
        Spectrogram {
            window: Window::Hann,
            bins,
            usable_bins: (USABLE.start * bins as f64) as usize..(USABLE.end * bins as f64) as usize,
            wraps: false,
            narrowest_bump_bins: NARROWEST_BUMP_BINS,
            frame_count: self.count(),
        }
    }

    /// Returns a function that fills a slice with a frame's powers.
    pub fn powers(&self) -> impl FnMut(usize, &mut [f32]) {
        let mut frame = self.stft.new_frame();
        move |index, powers| {
            dispatch!(Level::new(), _ => self.spectrum(index, &mut frame));
            frame.powers(1.0, powers);
        }
    }

    /// Estimates the noise. Returns `None` if the subband has no power.
    pub fn noise(&self) -> Option<NoiseModel> {
        NoiseModel::of(&self.spectrogram(), |index| self.has_samples(index), &mut self.powers())
    }

    /// Whether a frame's middle lies among recorded samples, and not in a gap or beyond the end.
    pub fn has_samples(&self, index: usize) -> bool {
        self.pieces.run_from(index * self.stft.hop() / PIECE).first().is_some_and(|piece| piece.scale * self.gain > 0.0)
    }

    /// Lets `edit` change the first `count` samples, which it sees conjugated. The later ones become zero.
    pub fn edit_samples<T>(&mut self, count: usize, edit: impl FnOnce(&mut [Complex32]) -> T) -> T {
        let mut samples = vec![Complex32::ZERO; self.pieces.len() * PIECE];
        for (out, piece) in samples.chunks_mut(PIECE).zip(self.pieces.iter()) {
            Piece { scale: piece.scale * self.gain, ..*piece }.unpack(out);
        }
        let outcome = edit(&mut samples[..count]);
        samples[count..].fill(Complex32::ZERO);
        // Storing conjugates them once more.
        samples.iter_mut().for_each(|sample| *sample = sample.conj());
        self.pieces.edit(|index, piece| {
            piece.store(&samples[index * PIECE..][..PIECE]);
            // The pieces keep their units, in which the noise of different subbands is compared.
            piece.scale /= self.gain.max(f32::MIN_POSITIVE);
        });
        outcome
    }

    /// Converts the noise power in a bin of a spectrum to the noise power of a sample, in the pieces' units.
    pub fn sample_noise(&self, bin_noise: f32) -> f64 {
        f64::from(bin_noise) / f64::from(self.gain).powi(2) / self.stft.noise_gain()
    }

    /// Adds white noise of some power everywhere but in gaps. The same seed always gives the same noise.
    pub fn add_noise(&mut self, power: f64, seed: u64) {
        let amplitude = power.sqrt() * f64::from(self.gain);
        self.pieces.edit(|index, piece| {
            let with_noise = |n: usize| {
                let [re, im] = piece.samples[n];
                let sample = Complex32::new(re.into(), -f32::from(im)) * (piece.scale * self.gain);
                sample + narrow(synth::noise(seed, (index * PIECE + n) as i64) * amplitude)
            };
            if piece.scale > 0.0 {
                piece.store(&std::array::from_fn::<_, PIECE, _>(with_noise));
            }
        });
        self.gain = 1.0;
    }

    /// Fills `values` with a frame's windowed samples, times `gain`. There are zeros beyond the subband's ends.
    #[inline(always)]
    pub fn samples(&self, index: usize, gain: f32, values: &mut [Complex32]) {
        let len = self.stft.len();
        let first = (index as i64 - 1) * self.stft.hop() as i64;
        let mut done = (-first).max(0) as usize;
        values[..done].fill(Complex32::ZERO);
        while done < len {
            let next = (first + done as i64) as usize;
            let Some(piece) = self.pieces.run_from(next / PIECE).first() else { break };
            let samples = &piece.samples[next % PIECE..];
            let scale = piece.scale * self.gain * gain;
            let parts: &mut [f32] = bytemuck::cast_slice_mut(&mut values[done..]);
            let weights = &self.stft.weights()[2 * done..];
            for ((part, &sample), weight) in parts.iter_mut().zip(samples.as_flattened()).zip(weights) {
                *part = f32::from(sample) * (scale * weight);
            }
            done = len.min(done + samples.len());
        }
        values[done..].fill(Complex32::ZERO);
    }

    /// Fills `frame` with the spectrum of the frame with some index.
    #[inline(always)]
    pub fn spectrum(&self, index: usize, frame: &mut Frame) {
        self.samples(index, 1.0, &mut frame.values);
        self.stft.transform(frame);
    }
}
