//! The channeliser cuts a stream into subbands. It is a filter bank that works by fast convolution (overlap-save), so
//! its subbands can have nearly any sample rate and lie nearly anywhere.
//!
//! A block of the input is transformed once. Each subband then filters [`BINS`] of the bins, and transforms them back.
//! The convolution is circular, so the ends of the result have wrapped around, and only the middle [`PIECE`] samples
//! are kept. Blocks overlap by a quarter to make up for that. `kernels/front_end/channelise.cl` is the twin of this file.

use std::f64::consts::{PI, TAU};
use std::io;
use std::ops::Range;
use std::sync::Arc;

use fearless_simd::{Level, dispatch};
use num_complex::Complex32;

use super::aligned::{self, Aligned};
use super::blanking::Blanker;
use super::bursts::BurstFinder;
use crate::science::fixed_fft::{FftScratch, FixedFft};
use crate::science::spectra::turn;

/// How many of a block's bins make one subband.
pub const BINS: usize = 512;

/// How many samples of a subband come from one block.
pub const PIECE: usize = BINS / 4 * 3;

/// How many samples are discarded at each end of a block. No filter may reach further.
pub const WRAPPED_SAMPLES: usize = (BINS - PIECE) / 2;

/// A Kaiser window with this shape gives a stopband that is 120 dB down.
const KAISER_BETA: f64 = 12.4;

/// With that window, a filter falls from its passband to its stopband within this many turns per sample on each side
/// of its cut-off, divided by its half-span in samples.
const TRANSITION: f64 = 2.03;

/// The low-pass filter of every subband: a sinc under a Kaiser window.
#[derive(Clone, Copy)]
pub struct Filter {
    /// Where its gain is one half, in turns per subband sample from the subband's centre.
    cutoff: f64,
    /// How many subband samples it reaches to each side.
    pub half_span: usize,
}

impl Filter {
    /// Nothing from outside a subband is aliased into it, so that a tone has no false twin. It is flat within
    /// [`USABLE`].
    pub const WITHOUT_ALIASES: Self =
        Self { cutoff: 0.5 - TRANSITION / WRAPPED_SAMPLES as f64, half_span: WRAPPED_SAMPLES };

    /// The noise fills the whole subband, as SETI@home's detectors expect of a work unit. What lies just outside is
    /// aliased into the edges, and only the middle, to [`ALIAS_FREE`] from the centre, is true.
    pub const FULL_WIDTH: Self = Self { cutoff: 0.5, half_span: 26 };

    /// The gain at some frequencies, which are in turns per subband sample from the subband's centre.
    fn gains(self, frequencies: impl Iterator<Item = f64>) -> impl Iterator<Item = f64> {
        // Taps lie half a sample apart, so that the response holds beyond the subband's edges too.
        let tap_at = |half_samples: usize| {
            let time = half_samples as f64 / 2.0;
            (time, libm::sin(TAU * self.cutoff * time) / (PI * time) * kaiser(time / self.half_span as f64))
        };
        let taps: Vec<(f64, f64)> = (1..=2 * self.half_span).map(tap_at).collect();
        frequencies.map(move |frequency| {
            self.cutoff + taps.iter().map(|(time, tap)| tap * turn(frequency * time).re).sum::<f64>()
        })
    }

    /// How many bins beyond each edge of a subband the filter still passes.
    fn skirt_bins(self) -> usize {
        ((self.cutoff + TRANSITION / self.half_span as f64 - 0.5) * BINS as f64).round() as usize
    }
}

/// The part of a subband that [`Filter::WITHOUT_ALIASES`] passes to within 0.15 dB, in turns per sample from its lower
/// edge.
pub const USABLE: Range<f64> = 0.05..0.95;

/// How far from a subband's centre [`Filter::FULL_WIDTH`] is flat and free of aliases, in turns per sample.
pub const ALIAS_FREE: f64 = 0.42;

/// The Kaiser window, for `x` from −1 to 1.
fn kaiser(x: f64) -> f64 {
    // The modified Bessel function I₀, from its power series by Horner's rule.
    let bessel = |x: f64| (1..40).rev().fold(1.0, |sum, k| 1.0 + sum * (x / 2.0 / f64::from(k)).powi(2));
    bessel(KAISER_BETA * (1.0 - x * x).max(0.0).sqrt()) / bessel(KAISER_BETA)
}

/// The transforms and the filter for one size of subband. Any number of threads can share one.
pub struct FilterBank {
    /// The number of input samples in a block.
    pub block_len: usize,
    pub block_fft: Arc<FixedFft>,
    pub subband_fft: Arc<FixedFft>,
    /// The filter's gain in each of a subband's bins. Each stands twice, for I and for Q.
    pub passband: Vec<f32>,
    /// Its gain at the subband's edge, and in each bin beyond that it still passes.
    pub skirt: Vec<f32>,
}

impl FilterBank {
    /// Subbands start at multiples of this many bins, which keeps their phase continuous from block to block.
    pub const GRID: usize = 4;

    /// The shortest block that is quick to transform, and gives at least this decimation.
    pub fn block_len_for(decimation: f64) -> usize {
        // A block is a whole number of eighths, since that much is discarded at each end.
        let shortest_eighth = ((decimation * BINS as f64 / 8.0 - 1e-9).ceil() as usize).max(2);
        8 * (shortest_eighth..).find(|&len| FixedFft::is_quick(8 * len)).unwrap_or(shortest_eighth)
    }

    /// How many input samples there are for each subband sample.
    pub fn decimation_of(block_len: usize) -> f64 {
        block_len as f64 / BINS as f64
    }

    pub fn new(block_len: usize, filter: Filter) -> Self {
        let gains_of = |bins: Range<usize>| {
            let frequencies = bins.map(|bin| bin as f64 / BINS as f64 - 0.5);
            filter.gains(frequencies).map(|gain| (gain / block_len as f64) as f32)
        };
        Self {
            block_len,
            block_fft: FixedFft::of_len(block_len),
            subband_fft: FixedFft::of_len(BINS),
            passband: gains_of(0..BINS).flat_map(|gain| [gain; 2]).collect(),
            skirt: gains_of(BINS..BINS + filter.skirt_bins()).collect(),
        }
    }

    /// The input samples that a piece is made from, counted from the one at which the first piece starts.
    pub fn input_of(&self, piece: usize) -> Range<i64> {
        let start = (piece * self.block_len / 4 * 3) as i64 - (self.block_len / 8) as i64;
        start..start + self.block_len as i64
    }
}

/// One thread's pass through a stream, block by block.
pub struct Channeliser<'a> {
    bank: &'a FilterBank,
    pub blanker: Blanker<'a>,
    /// The blanker's sample at which the first piece starts.
    first_sample: u64,
    /// The spectrum of the block that was loaded last.
    spectrum: Aligned,
    subband: Aligned,
    scratch: FftScratch,
}

impl<'a> Channeliser<'a> {
    pub fn new(bank: &'a FilterBank, blanker: Blanker<'a>, first_sample: u64) -> Self {
        Self {
            bank,
            blanker,
            first_sample,
            spectrum: aligned::zeros(bank.block_len),
            subband: aligned::zeros(BINS),
            scratch: FftScratch::default(),
        }
    }

    /// The memory that a thread takes, with its share of the transform's tables, for a stream with this sample rate.
    pub fn bytes(block_len: usize, rate_hz: f64) -> usize {
        size_of::<Complex32>() * (4 * block_len + 2 * BurstFinder::spare_samples(rate_hz))
    }

    /// Reads and transforms the block of a piece, which must not come before the one that was loaded last.
    pub fn load(&mut self, piece: usize) -> io::Result<()> {
        self.blanker.fill(self.first_sample as i64 + self.bank.input_of(piece).start, &mut self.spectrum)?;
        self.bank.block_fft.forward(&mut self.spectrum, &mut self.scratch);
        Ok(())
    }

    /// The loaded block's piece of one subband, in which the subband's lowest frequency lies at 0. That frequency is
    /// given as a bin of the block, and is negative below the input's centre.
    pub fn piece(&mut self, lowest_bin: i64) -> &[Complex32] {
        let Self { bank, spectrum, subband, scratch, .. } = self;
        let index_of = |bin: i64| (lowest_bin + bin).rem_euclid(bank.block_len as i64) as usize;
        let first = index_of(0);
        match spectrum.get(first..first + BINS) {
            Some(contiguous) => subband.copy_from_slice(contiguous),
            None => subband.iter_mut().zip(spectrum.iter().cycle().skip(first)).for_each(|(bin, value)| *bin = *value),
        }
        let parts: &mut [f32] = bytemuck::cast_slice_mut(subband);
        dispatch!(Level::new(), _ => parts.iter_mut().zip(&bank.passband).for_each(|(part, gain)| *part *= gain));

        // Decimation folds what the filter passes beyond one edge into the other.
        for (beyond, gain) in bank.skirt.iter().enumerate() {
            subband[beyond] += spectrum[index_of((BINS + beyond) as i64)] * gain;
            if beyond > 0 {
                subband[BINS - beyond] += spectrum[index_of(-(beyond as i64))] * gain;
            }
        }
        bank.subband_fft.inverse(subband, scratch);
        &subband[WRAPPED_SAMPLES..][..PIECE]
    }
}
