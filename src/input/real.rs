//! Converts real samples to I/Q at half their rate: the analytic signal, shifted down by a quarter of the real rate.
//!
//! It filters by the overlap-save method. Each block is transformed, only its positive frequencies are kept, and those
//! are transformed back. They fade out towards both edges of the band, so that no line at one edge has a mirror image
//! at the other.

use std::io;
use std::sync::Arc;

use num_complex::Complex32;
use rustfft::{FftDirection, FftPlanner};

use super::interleaved::Interleaved;
use super::source::zero_bad_samples;
use super::{Run, Source, Stream};
use crate::science::fixed_fft::{FftScratch, FixedFft};

/// The length of a block, in I/Q samples. It is made from twice as many real ones.
const BLOCK: usize = 8192;

/// The I/Q samples at each end of a block that are discarded, because the filter's response wraps around there.
const GUARD: usize = 1536;

/// The I/Q samples that each block yields.
const HOP: usize = BLOCK - 2 * GUARD;

/// The distance from either edge of the band at which the fade leaves half of the amplitude.
const FADE_MIDDLE_BINS: f64 = 16.0;

/// The fade is the integral of a Gaussian with this standard deviation.
const FADE_DEVIATION_BINS: f64 = 4.0;

/// A source of I/Q that wraps a source of real samples.
pub struct RealToIq {
    real: Interleaved,
    streams: Vec<Stream>,
    real_fft: Arc<FixedFft>,
    band_fft: Arc<FixedFft>,
    /// The filter's gain in each bin, including the transforms' normalisation.
    gains: Vec<f32>,
}

fn fade(bin: usize) -> f64 {
    let from_edge_bins = bin.min(BLOCK - bin) as f64;
    libm::erfc((FADE_MIDDLE_BINS - from_edge_bins) / (FADE_DEVIATION_BINS * 2f64.sqrt())) / 2.0
}

impl RealToIq {
    pub fn new(real: Interleaved) -> Self {
        let iq_stream = |(index, stream): (usize, &Stream)| {
            // A lower sideband lies below the sky frequency of 0 Hz.
            let side = if real.is_inverted(index) { -1.0 } else { 1.0 };
            Stream {
                id: stream.id,
                rate: stream.rate / 2.0,
                center_hz: stream.center_hz + side * stream.rate / 4.0,
                runs: stream.runs.iter().map(|&run| Run { samples: run.samples / 2, ..run }).collect(),
            }
        };
        Self {
            streams: real.streams().iter().enumerate().map(iq_stream).collect(),
            real_fft: FixedFft::of_len(2 * BLOCK),
            band_fft: FixedFft::of_len(BLOCK),
            gains: (0..BLOCK).map(|bin| (fade(bin) / BLOCK as f64) as f32).collect(),
            real,
        }
    }

    /// Blocks lie at fixed places in a run, so a sample does not depend on the read that it is part of.
    fn convert(
        &self,
        stream: usize,
        run: usize,
        mut first: u64,
        mut out: &mut [Complex32],
        mut transform: impl FnMut(FftDirection, &mut [Complex32]),
    ) -> io::Result<()> {
        let run_real_samples = self.real.streams()[stream].runs[run].samples;
        let mut block = vec![Complex32::ZERO; 2 * BLOCK];
        while !out.is_empty() {
            let within_hop = (first % HOP as u64) as usize;
            // These four count real samples. Where the block reaches beyond the run, it is padded with zeros.
            let block_start = 2 * (first as i64 - (within_hop + GUARD) as i64);
            let padding = (-block_start).max(0) as usize;
            let read_start = block_start.max(0) as u64;
            let read_len = (run_real_samples - read_start).min((2 * BLOCK - padding) as u64) as usize;
            block.fill(Complex32::ZERO);
            self.real.read(stream, run, read_start, &mut block[padding..][..read_len])?;
            zero_bad_samples(&mut block);

            transform(FftDirection::Forward, &mut block);
            let band = &mut block[..BLOCK];
            band.iter_mut().zip(&self.gains).for_each(|(bin, gain)| *bin *= gain);
            band.rotate_left(BLOCK / 2);
            transform(FftDirection::Inverse, band);

            let filled = out.split_off_mut(..out.len().min(HOP - within_hop)).unwrap_or_default();
            for (out, sample) in filled.iter_mut().zip(&band[GUARD + within_hop..]) {
                *out = if self.real.is_inverted(stream) { sample.conj() } else { *sample };
            }
            first += filled.len() as u64;
        }
        Ok(())
    }
}

impl Source for RealToIq {
    fn streams(&self) -> &[Stream] {
        &self.streams
    }

    fn read(&self, stream: usize, run: usize, first: u64, out: &mut [Complex32]) -> io::Result<()> {
        let mut scratch = FftScratch::default();
        self.convert(stream, run, first, out, |direction, points| match direction {
            FftDirection::Forward => self.real_fft.forward(points, &mut scratch),
            FftDirection::Inverse => self.band_fft.inverse(points, &mut scratch),
        })
    }

    /// Stored fingerprints have the bits that rustfft gives.
    fn read_excerpt(&self, stream: usize, run: usize, first: u64, out: &mut [Complex32]) -> io::Result<()> {
        let mut planner = FftPlanner::new();
        self.convert(stream, run, first, out, |direction, points| {
            planner.plan_fft(points.len(), direction).process(points)
        })
    }
}
