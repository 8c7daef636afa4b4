//! Readies a tile for the search: flattens its noise, and replaces strong carriers by noise.
//!
//! Left in, such a carrier would set every spectrum's mean, and be a spike at every drift rate.
//! A plain notch would be no better: the pulse search takes a series with gaps for pulses.

use std::sync::LazyLock;

use num_complex::Complex32;
use rayon::prelude::*;

use super::carriers::{Carrier, Meter};
use super::ridges::{self, Ridges};
use super::spectrogram::Framer;
use super::synth;
use crate::science::spectra::{Transform, narrow};

/// The floor at a bin is the median over at least so many bins to each side.
const FLOOR_REACH: usize = 32;

/// A part of the band this far below the rest is filled up with noise, not amplified.
const DEEPEST_FLOOR: f32 = 1e-4;

/// Nothing this far below the whole recording's power is more than the filter bank's leakage.
const LEAKAGE: f64 = 1e-8;

pub struct Conditioned {
    /// With a noise power of 1.
    pub samples: Vec<Complex32>,
    pub carriers: Vec<Carrier>,
}

/// None for a tile without any power. Carriers are measured in spectra of `fft_len` samples.
pub fn condition(mut samples: Vec<Complex32>, input_power: f64, fft_len: usize) -> Option<Conditioned> {
    let scale = Some(input_power.sqrt().recip() as f32).filter(|scale| scale.is_finite())?;
    samples.iter_mut().for_each(|sample| *sample *= scale);
    let framer = Framer::new(samples.len());
    let mut powers = framer.powers(&samples);
    let floor = noise_floor(&powers);
    let least = (DEEPEST_FLOOR * quantile(&mut floor.clone(), 0.9)).max(LEAKAGE as f32);
    let level: Vec<f32> = floor.iter().map(|floor| floor.max(least)).collect();
    powers.par_iter_mut().for_each(|row| row.iter_mut().zip(&level).for_each(|(power, level)| *power /= level));
    let Ridges { ridges, is_covered } = ridges::trace(&powers, fft_len);
    let meter = || Meter {
        samples: &samples,
        framer: &framer,
        powers: &powers,
        level: &level,
        fft_len,
        transform: Transform::new(fft_len),
    };
    let meter = LazyLock::new(meter);
    let carriers = ridges.par_iter().map(|ridge| meter.measure(ridge)).collect();
    drop(meter);
    drop(powers);

    // The same noise for every tile, so that a search gives the same hits every time.
    let noise: Vec<Complex32> = (0..samples.len()).into_par_iter().map(|n| narrow(synth::noise(0, n as i64))).collect();
    let mut out = noise.clone();
    let shares: Vec<(f32, f32)> = floor
        .iter()
        .zip(&level)
        .map(|(floor, level)| (level.sqrt().recip(), 1.0 - (1.0 - floor / level).sqrt()))
        .collect();
    framer.add_up(&mut out, |frame| {
        let (own, noise) = (framer.spectrum(&samples, frame), framer.spectrum(&noise, frame));
        let change = |bin: usize| {
            let (gain, displaced) = shares[bin];
            if is_covered[frame][bin] { Complex32::ZERO } else { own[bin] * gain - noise[bin] * displaced }
        };
        (0..framer.len).map(change).collect()
    });
    Some(Conditioned { samples: out, carriers })
}

fn quantile(values: &mut [f32], share: f32) -> f32 {
    *values.select_nth_unstable_by((values.len() as f32 * share) as usize, f32::total_cmp).1
}

/// The mean noise power of each bin, from medians over time and frequency, which signals hardly move.
fn noise_floor(powers: &[Vec<f32>]) -> Vec<f32> {
    let bins = powers[0].len();
    let over_time =
        |bin: usize| quantile(&mut powers.iter().map(|row| row[bin]).collect::<Vec<_>>(), 0.5) / std::f32::consts::LN_2;
    let medians: Vec<f32> = (0..bins).into_par_iter().map(over_time).collect();
    let reach = FLOOR_REACH.max(bins / 32).min(bins / 2);
    let around = |bin: usize| {
        quantile(&mut (0..=2 * reach).map(|i| medians[(bin + bins + i - reach) % bins]).collect::<Vec<_>>(), 0.5)
    };
    (0..bins).into_par_iter().map(around).collect()
}
