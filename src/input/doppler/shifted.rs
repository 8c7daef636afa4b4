//! Sources that lower every frequency of another by a known shift.

use std::f64::consts::TAU;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use num_complex::{Complex32, Complex64};

use super::ShiftCurve;
use crate::input::{Filterbank, PowerReader, Source, Stream};

/// The phase is taken for a parabola within blocks of up to this many samples, which last no longer than this.
const LONGEST_BLOCK: f64 = 4096.0;
const LONGEST_BLOCK_S: f64 = 0.05;

/// Voltages are mixed with an oscillator, so what leaves the band at one edge comes in at the other.
pub struct ShiftedVoltages {
    pub source: Arc<dyn Source>,
    pub curve: Arc<ShiftCurve>,
}

impl Source for ShiftedVoltages {
    fn streams(&self) -> &[Stream] {
        self.source.streams()
    }

    fn read(&self, stream: usize, run: usize, first: u64, out: &mut [Complex32]) -> io::Result<()> {
        self.source.read(stream, run, first, out)?;
        let Stream { rate, ref runs, .. } = self.streams()[stream];
        let block_len = (LONGEST_BLOCK_S * rate).clamp(1.0, LONGEST_BLOCK) as u64;
        let oscillator = |turns: f64| {
            let (sine, cosine) = libm::sincos(-TAU * turns.fract());
            Complex64::new(cosine, sine)
        };
        // Blocks lie at fixed places, so that a sample is the same however it is read.
        let end = first + out.len() as u64;
        for block_start in (first - first % block_len..end).step_by(block_len as usize) {
            let start_s = runs[run].start_s + block_start as f64 / rate;
            let [start_hz, end_hz] =
                [start_s, start_s + block_len as f64 / rate].map(|time_s| self.curve.hz_at(time_s));
            let rise_per_sample = (end_hz - start_hz) / rate / block_len as f64;
            let mut phasor = oscillator(self.curve.turns_at(start_s));
            let mut rotation = oscillator(start_hz / rate + rise_per_sample / 2.0);
            let acceleration = oscillator(rise_per_sample);
            for index in block_start..end.min(block_start + block_len) {
                if let Some(offset) = index.checked_sub(first) {
                    out[offset as usize] *= Complex32::new(phasor.re as f32, phasor.im as f32);
                }
                phasor *= rotation;
                rotation *= acceleration;
            }
        }
        Ok(())
    }
}

/// Each of a filterbank's spectra is moved by whole channels. What comes in from beyond the band is 0, and so dead.
pub struct ShiftedPowers {
    pub source: Arc<Filterbank>,
    pub curve: Arc<ShiftCurve>,
}

impl PowerReader for ShiftedPowers {
    fn read(&self, spectra: Range<u64>, _: u64, channels: Range<usize>, out: &mut [f32]) -> io::Result<()> {
        let source = &self.source;
        let shift_in = |spectrum: u64| {
            (self.curve.hz_at((spectrum as f64 + 0.5) * source.spectrum_s) / source.step_hz).round() as i64
        };
        let shifts = Vec::from_iter(spectra.clone().map(shift_in));
        let inside = |channel: i64| channel.clamp(0, source.channels as i64) as usize;
        // Two more channels on each side can stand in for the middle of a coarse channel.
        let lowest = inside(channels.start as i64 + shifts.iter().min().unwrap_or(&0) - 2);
        let held = lowest..inside(channels.end as i64 + shifts.iter().max().unwrap_or(&0) + 2);
        out.fill(0.0);
        if held.is_empty() {
            return Ok(());
        }
        let mut powers = vec![0.0; shifts.len() * held.len()];
        source.read(spectra, held.clone(), &mut powers)?;

        for ((out, row), shift) in out.chunks_mut(channels.len()).zip(powers.chunks(held.len())).zip(shifts) {
            for (power, channel) in out.iter_mut().zip(channels.start as i64 + shift..) {
                // A DC spike would otherwise become a tone that mirrors the curve.
                let channel = if channel >= 0 && source.is_middle(channel as usize) { channel - 2 } else { channel };
                *power = row.get((channel - held.start as i64) as usize).copied().unwrap_or(0.0);
            }
        }
        Ok(())
    }

    fn grain(&self) -> (u64, usize) {
        self.source.grain()
    }
}
