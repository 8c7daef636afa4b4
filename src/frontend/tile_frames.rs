//! A tile seen as frames under a sin⁴ window, and the overlap-add that turns their spectra back into samples.

use ndarray::Array2;
use num_complex::Complex32;
use rayon::prelude::*;

use super::stft::{Frame, Stft, Window};

/// How many frames cover any one sample.
pub const FRAMES_PER_SAMPLE: usize = Window::SineFourth.overlap();

pub struct TileFrames {
    pub stft: Stft,
    frame_count: usize,
}

impl TileFrames {
    /// Only frames that lie wholly within the tile are used, because a carrier that is cut off leaks into every bin.
    pub fn new(tile_samples: usize) -> Self {
        let len = (tile_samples / 16).min(4096);
        Self { stft: Stft::new(Window::SineFourth, len), frame_count: (tile_samples / len - 1) * FRAMES_PER_SAMPLE + 1 }
    }

    /// The sample at the middle of a frame.
    pub fn middle(&self, index: usize) -> f64 {
        (index * self.stft.hop()) as f64 + (self.stft.len() - 1) as f64 / 2.0
    }

    /// Fills `frame` with the spectrum of the frame with some index.
    pub fn spectrum(&self, samples: &[Complex32], index: usize, frame: &mut Frame) {
        self.stft.spectrum(&samples[index * self.stft.hop()..], frame);
    }

    /// The spectrogram, as [frame, bin]. White noise has the same power in a bin as in a sample.
    pub fn powers(&self, samples: &[Complex32]) -> Array2<f32> {
        let gain = self.stft.noise_gain().recip() as f32;
        let mut powers = vec![0.0; self.frame_count * self.stft.len()];
        powers.par_chunks_mut(self.stft.len()).enumerate().for_each_init(
            || self.stft.new_frame(),
            |frame, (index, row)| {
                self.spectrum(samples, index, frame);
                frame.powers(gain, row);
            },
        );
        Array2::from_shape_vec((self.frame_count, self.stft.len()), powers)
            .expect("every frame has a power in each bin")
    }

    /// Adds to `out` the samples that some frames stand for. They fade out at the tile's ends. `fill` is given a frame's index,
    /// the frame to fill as [`Stft::transform_back`] does, and a spare one to work in.
    pub fn add_up(&self, out: &mut [Complex32], fill: impl Fn(usize, &mut Frame, &mut Frame) + Sync) {
        let len = self.stft.len();
        // Each frame is joined under a Hann window, and the four sin⁶ windows over a sample sum to 5/4.
        let weights =
            Vec::from_iter((0..len).flat_map(|index| [(0.8 * Window::Hann.weight(index, len) / len as f64) as f32; 2]));
        // Every fourth frame follows on without overlap, so those can be added in parallel.
        for first_frame in 0..FRAMES_PER_SAMPLE {
            out[first_frame * self.stft.hop()..].par_chunks_exact_mut(len).enumerate().for_each_init(
                || (self.stft.new_frame(), self.stft.new_frame()),
                |(frame, spare), (index, out)| {
                    fill(first_frame + index * FRAMES_PER_SAMPLE, frame, spare);
                    let parts: &[f32] = bytemuck::cast_slice(&frame.values);
                    for ((out, part), weight) in
                        bytemuck::cast_slice_mut::<_, f32>(out).iter_mut().zip(parts).zip(&weights)
                    {
                        *out += part * weight;
                    }
                },
            );
        }
    }
}
