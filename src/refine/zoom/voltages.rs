//! The complex samples of a narrow band. They are scaled to a noise power of 1, so that any power measured in them is
//! an SNR. Bursts are turned down to the noise, and gaps are noted so that they do not count as quiet data.

use std::ops::Range;

use num_complex::Complex32;

use crate::frontend::noise::{LOUD_RATIO, NARROWEST_BUMP_BINS, NoiseModel, Spectrogram};
use crate::frontend::stft::{Stft, Window};
use crate::science::mean;
use crate::science::spectra::{narrow, turn};
use crate::science::statistics::quantile;

/// In mixing, the oscillator's frequency is held constant for this many samples.
const MIXING_BLOCK_SAMPLES: usize = 16;

/// The noise is measured in frames of this many samples.
const FRAME_SAMPLES: usize = 128;

/// The channeliser leaves this share of the band flat.
const FLAT_SHARE: f64 = 0.75;

/// A frame with less than this share of the usual noise is a gap.
const GAP_RATIO: f32 = 1e-6;

pub struct Voltages {
    /// The sample rate, in hertz.
    pub rate: f64,
    /// The layout is [polarisation][sample], and the noise has a power of 1.
    pub samples: Vec<Vec<Complex32>>,
    /// For each frame, the share of the polarisations that have any noise.
    live_shares: Vec<f32>,
    /// The noise's power in one hertz before the samples were scaled, as the mean of the polarisations.
    pub(super) noise_density: f64,
}

impl Voltages {
    /// Takes samples of any scale, as [polarisation][sample].
    pub fn new(rate: f64, mut samples: Vec<Vec<Complex32>>) -> Self {
        let mut live_shares = vec![0.0; samples[0].len().div_ceil(FRAME_SAMPLES)];
        let weight = 1.0 / samples.len() as f32;
        let mut noise_power = 0.0;
        for polarisation in &mut samples {
            let noise_powers = normalise(polarisation);
            for (share, &power) in live_shares.iter_mut().zip(&noise_powers) {
                *share += weight * f32::from(power > 0.0);
            }
            let mut of_live_frames = Vec::from_iter(noise_powers.into_iter().filter(|&power| power > 0.0));
            if !of_live_frames.is_empty() {
                noise_power += weight * quantile(&mut of_live_frames, 0.5);
            }
        }
        Self { rate, samples, live_shares, noise_density: f64::from(noise_power) / rate }
    }

    /// Takes samples whose noise has a power of 1 already, and for each the share of the polarisations that have any.
    pub fn of_normalised(rate: f64, samples: Vec<Vec<Complex32>>, live_shares: impl Iterator<Item = f64>) -> Self {
        let mean = |shares: &[f64]| mean(shares) as f32;
        let live_shares = Vec::from_iter(live_shares).chunks(FRAME_SAMPLES).map(mean).collect();
        Self { rate, samples, live_shares, noise_density: rate.recip() }
    }

    /// The share of some samples that is no gap.
    pub(super) fn live_share(&self, samples: Range<usize>) -> f64 {
        let shares = &self.live_shares[samples.start / FRAME_SAMPLES..samples.end.div_ceil(FRAME_SAMPLES)];
        f64::from(shares.iter().sum::<f32>()) / shares.len() as f64
    }
}

/// Scales one polarisation to a noise power of 1, and sets its gaps to zero. Returns each frame's noise power before.
fn normalise(samples: &mut [Complex32]) -> Vec<f32> {
    let noise_powers = noise_in_frames(samples).unwrap_or_else(|| vec![0.0; samples.len().div_ceil(FRAME_SAMPLES)]);
    for (frame, noise) in samples.chunks_mut(FRAME_SAMPLES).zip(&noise_powers) {
        let gain = noise.sqrt().recip();
        frame.iter_mut().for_each(|sample| *sample *= if gain.is_finite() { gain } else { 0.0 });
    }
    noise_powers
}

/// The noise power of a sample in each frame. It is the same for all but bursts and gaps, where it is 0.
fn noise_in_frames(samples: &[Complex32]) -> Option<Vec<f32>> {
    let stft = Stft::new(Window::Hann, samples.len().min(FRAME_SAMPLES));
    let bins = stft.len();
    let edge_bins = (bins as f64 * (1.0 - FLAT_SHARE) / 2.0) as usize;
    let usable_bins = edge_bins..bins - edge_bins;
    // If the last frame is short, it borrows samples from the one before.
    let samples_of = |index: usize| &samples[(index * FRAME_SAMPLES).min(samples.len() - bins)..];
    let mut frame = stft.new_frame();
    let spectrogram = Spectrogram {
        window: Window::Hann,
        bins,
        usable_bins: usable_bins.clone(),
        wraps: false,
        narrowest_bump_bins: NARROWEST_BUMP_BINS,
        frame_count: samples.len().div_ceil(FRAME_SAMPLES),
    };
    let has_samples = |index| samples_of(index)[bins / 2] != Complex32::ZERO;
    let noise = NoiseModel::of(&spectrogram, has_samples, &mut |index, powers| {
        stft.spectrum(samples_of(index), &mut frame);
        frame.powers(stft.noise_gain().recip() as f32, powers);
        // The band's centre moves from the first bin to the middle one.
        powers.rotate_right(bins / 2);
    })?;
    let usual = quantile(&mut Vec::from_iter(noise.bandpass[usable_bins].iter().map(|bin| bin.smooth_level)), 0.5);
    let noise_in = |&level: &f32| match level {
        ..GAP_RATIO => 0.0,
        GAP_RATIO..LOUD_RATIO => usual,
        _ => usual * level,
    };
    Some(noise.frame_levels.iter().map(noise_in).collect())
}

/// Lowers the frequency of some samples by an amount that may vary. `frequency_at` takes a time in samples, and gives
/// turns per sample. `phase` is the oscillator's, in turns, and is advanced so that a later call can carry on.
pub fn mix_down(samples: &mut [Complex32], phase: &mut f64, frequency_at: impl Fn(f64) -> f64) {
    for (index, block) in samples.chunks_mut(MIXING_BLOCK_SAMPLES).enumerate() {
        let frequency = frequency_at((index * MIXING_BLOCK_SAMPLES) as f64 + block.len() as f64 / 2.0);
        let rotation = narrow(turn(-frequency));
        let mut phasor = narrow(turn(-*phase));
        for sample in block.iter_mut() {
            *sample *= phasor;
            phasor *= rotation;
        }
        *phase = (*phase + frequency * block.len() as f64).fract();
    }
}
