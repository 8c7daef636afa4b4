//! Coherently subtracts carriers that keep their frequency, phase and strength all through some samples.
//!
//! Each peak of one long spectrum is fitted with a sinusoid, which is subtracted if it accounts for the peak. Unlike a
//! notch this leaves no hole, so a signal that crosses the carrier or runs beside it is untouched. The samples are
//! conjugated, as everywhere in the search, and frequencies are in turns per sample.

use num_complex::{Complex32, Complex64};

use super::stft::Window;
use crate::science::fixed_fft::{FftScratch, FixedFft};
use crate::science::spectra::{narrow, turn};
use crate::science::statistics::noise_level;

/// To be fitted, a carrier is mixed down to 0 and summed in this many blocks.
const BLOCKS: usize = 256;

/// The noise level is measured separately in this many parts of the band, but in no fewer bins than the second figure.
const BAND_PARTS: usize = 32;
const FEWEST_BINS_IN_PART: usize = 256;

/// The noise beside a peak is measured in this many bins on each side, and believed if it is this many times its part's.
const SIDE_BINS: i64 = 64;
const SURELY_LOUDER: f64 = 4.0;

/// A line's power lies within this many bins on each side of its peak.
const LINE_HALF_WIDTH_BINS: i64 = 6;

/// A line is a steady carrier if one sinusoid accounts for this share of its power.
const LEAST_EXPLAINED_SHARE: f64 = 0.9;

/// Noise never gives a bin this many times its mean power.
const LEAST_PEAK_POWER: f64 = 40.0;

/// A sinusoid that has been subtracted, with the samples from which it can be measured and drawn.
pub struct SubtractedSinusoid {
    pub frequency: f64,
    /// Its power, over the noise of a sample.
    pub power: f64,
    /// The narrow band around it before the subtraction, as ordinary baseband with a noise power of 1.
    pub baseband: Vec<Complex64>,
    /// How many input samples there are for each sample of `baseband`.
    pub decimation: usize,
}

/// Subtracts the steady carriers that have at least `least_power` over the noise of a sample, the strongest first.
pub fn subtract(samples: &mut [Complex32], least_power: f64) -> Vec<SubtractedSinusoid> {
    // The spectrum takes nearly all of the samples, in a number that is quick to transform.
    let step = 1 << samples.len().ilog2().saturating_sub(5);
    let mut lens = (1..=samples.len() / step).rev().map(|steps| steps * step);
    let len = lens.find(|&len| FixedFft::is_quick(len)).unwrap_or(samples.len());
    let spectrum = WholeSpectrum::of(&samples[..len]);
    let block_len = len.div_ceil(BLOCKS);

    let mut carriers = Vec::new();
    // The window keeps 2/3 of a line in its bin, or 0.48 if it lies between two.
    for bin in spectrum.narrow_peaks((0.48 * least_power * len as f64).max(LEAST_PEAK_POWER)) {
        let noise = spectrum.noise_at(bin);
        let (frequency, amplitude) = fit_sinusoid(samples, bin as f64 / len as f64, block_len);
        let power = amplitude.norm_sqr() / noise;
        let line_power: f64 = spectrum.around(bin).map(|power| power / noise - 1.0).sum();
        if !power.is_finite() || power < least_power || power * (len as f64) < LEAST_EXPLAINED_SHARE * line_power {
            continue;
        }
        let gain = (noise * block_len as f64).sqrt().recip();
        let baseband = block_sums(samples, frequency, block_len).into_iter().map(|sum| sum.conj() * gain).collect();
        subtract_sinusoid(samples, frequency, amplitude, block_len);
        carriers.push(SubtractedSinusoid {
            frequency: frequency.rem_euclid(1.0),
            power,
            baseband,
            decimation: block_len,
        });
    }
    carriers
}

/// One spectrum of all the samples under a Hann window. Noise has the same power in a bin as in a sample.
struct WholeSpectrum {
    powers: Vec<f32>,
    /// The noise level in each part of the band.
    noise_levels: Vec<f64>,
    bins_in_part: usize,
}

impl WholeSpectrum {
    fn of(samples: &[Complex32]) -> Self {
        let gain = (Window::Hann.kept_power() * samples.len() as f64).sqrt().recip();
        let weight = |n: usize| (gain * Window::Hann.weight(n, samples.len())) as f32;
        let mut values: Vec<Complex32> = samples.iter().enumerate().map(|(n, sample)| sample * weight(n)).collect();
        FixedFft::of_len(values.len()).inverse(&mut values, &mut FftScratch::default());
        let powers: Vec<f32> = values.iter().map(Complex32::norm_sqr).collect();
        let bins_in_part = powers.len().div_ceil(BAND_PARTS).max(FEWEST_BINS_IN_PART);
        let noise_levels = powers.chunks(bins_in_part).map(|part| noise_level(&mut part.to_vec()).into()).collect();
        Self { powers, noise_levels, bins_in_part }
    }

    fn noise_in_part(&self, bin: usize) -> f64 {
        self.noise_levels[bin / self.bins_in_part]
    }

    /// The noise at a peak. Where the band is steep or has bumps, it is that of the peak's louder side.
    fn noise_at(&self, bin: usize) -> f64 {
        let len = self.powers.len() as i64;
        let level_on = |side: i64| {
            let distances = LINE_HALF_WIDTH_BINS..LINE_HALF_WIDTH_BINS + SIDE_BINS;
            let powers = distances.map(|distance| self.powers[(bin as i64 + side * distance).rem_euclid(len) as usize]);
            f64::from(noise_level(&mut Vec::from_iter(powers)))
        };
        let [of_part, beside] = [self.noise_in_part(bin), level_on(-1).max(level_on(1))];
        if beside > SURELY_LOUDER * of_part { beside } else { of_part }
    }

    /// The powers over which a line at some bin spreads.
    fn around(&self, bin: usize) -> impl Iterator<Item = f64> {
        let bins = bin as i64 - LINE_HALF_WIDTH_BINS..=bin as i64 + LINE_HALF_WIDTH_BINS;
        bins.map(|bin| f64::from(self.powers[bin.rem_euclid(self.powers.len() as i64) as usize]))
    }

    /// The bins of the peaks that exceed `least_ratio` times the noise and are about as narrow as a pure tone's, the
    /// strongest first.
    fn narrow_peaks(&self, least_ratio: f64) -> Vec<usize> {
        let is_peak = |&bin: &usize| {
            let power = f64::from(self.powers[bin]);
            power > least_ratio * self.noise_in_part(bin)
                && self.around(bin).all(|neighbour| neighbour <= power)
                && self.around(bin).sum::<f64>() < 3.0 * power
                && power > least_ratio * self.noise_at(bin)
        };
        let mut peaks: Vec<usize> = (0..self.powers.len()).filter(is_peak).collect();
        peaks.sort_by(|&a, &b| self.powers[b].total_cmp(&self.powers[a]));
        peaks
    }
}

/// The first `count` samples of a sinusoid with an amplitude of 1.
fn phasors(frequency: f64, count: usize) -> Vec<Complex32> {
    (0..count).map(|n| narrow(turn(frequency * n as f64))).collect()
}

/// Mixes a frequency down to 0, and sums the samples in blocks.
fn block_sums(samples: &[Complex32], frequency: f64, block_len: usize) -> Vec<Complex64> {
    let phasors = phasors(frequency, block_len);
    let sum_block = |(index, block): (usize, &[Complex32])| {
        let sum: Complex32 = block.iter().zip(&phasors).map(|(sample, phasor)| sample * phasor).sum();
        Complex64::new(sum.re.into(), sum.im.into()) * turn(frequency * (index * block_len) as f64)
    };
    samples.chunks(block_len).enumerate().map(sum_block).collect()
}

/// The frequency and the complex amplitude of the sinusoid that fits best, within a bin of a guessed frequency.
fn fit_sinusoid(samples: &[Complex32], guess: f64, block_len: usize) -> (f64, Complex64) {
    let len = samples.len() as f64;
    let sums = block_sums(samples, guess, block_len);
    let middle_of = |block: usize| (block * block_len + samples.len().min((block + 1) * block_len) - 1) as f64 / 2.0;
    let amplitude_at = |offset: f64| {
        sums.iter().enumerate().map(|(block, sum)| sum * turn(offset * middle_of(block))).sum::<Complex64>() / len
    };
    // This is a bisection on the sign of the power's slope.
    let mut offset = 0.0;
    for step in (1..20).map(|halvings| 0.5f64.powi(halvings) / len) {
        let below = amplitude_at(offset - step / 8.0).norm_sqr();
        let above = amplitude_at(offset + step / 8.0).norm_sqr();
        offset += if above > below { step } else { -step };
    }
    (guess + offset, amplitude_at(offset))
}

fn subtract_sinusoid(samples: &mut [Complex32], frequency: f64, amplitude: Complex64, block_len: usize) {
    let phasors = phasors(-frequency, block_len);
    for (index, block) in samples.chunks_mut(block_len).enumerate() {
        let at_start = narrow(amplitude * turn(-frequency * (index * block_len) as f64));
        block.iter_mut().zip(&phasors).for_each(|(sample, phasor)| *sample -= at_start * phasor);
    }
}
