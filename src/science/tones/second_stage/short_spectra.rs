//! The complex spectra of a subband's short *frames*, from which the narrow band around any line is cut in a few steps.
//!
//! A frame is short enough to need no dechirping. It is padded like the search's spectra, so its cells are half a bin
//! apart. The two cells beside a line are interpolated and turned back by the line's phase, which gives one sample.

use std::f64::consts::FRAC_2_PI;

use num_complex::Complex64;
use rustfft::FftPlanner;

use crate::science::spectra::phasor;
use crate::science::tones::CoherenceLevel;

/// The rms amplitude of the noise in a cell. Cells are whole numbers, like those of the first stage.
const CELL_AMPLITUDE: f64 = 256.0;

pub struct ShortSpectra {
    /// [polarisation][frame][cell], as real and imaginary parts.
    values: Vec<[i16; 2]>,
    frame_len: usize,
    frames: usize,
}

/// A straight line, in a frame's cells. Both numbers have 32 bits after the point, so that every device gets the same
/// phases from them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FrameLine {
    /// Its place in the middle of frame 0.
    first: i64,
    per_frame: i64,
}

impl FrameLine {
    /// The line of the path with some index that starts at a cell of row 0. It must match `line_of` in
    /// `kernels/detect/second_stage.cl`.
    pub fn of_path(level: &CoherenceLevel, rate: i64, index: usize, first_cell: i64, frame_len: usize) -> Self {
        let frames_per_row = (level.fft_len / frame_len) as i64;
        let span_rows = (level.tree.parts() * level.tree.part_rows()) as i64;
        let per_row = (CoherenceLevel::skew(rate) << 32) + ((2 * index as i64 + 1) << 31) / span_rows;
        let in_middle_of_row = (first_cell + CoherenceLevel::sweep(rate) / 2) << 32;
        Self {
            first: (in_middle_of_row + per_row * (1 - frames_per_row) / (2 * frames_per_row)) / frames_per_row,
            per_frame: per_row / (frames_per_row * frames_per_row),
        }
    }

    /// Its frequency in turns a sample.
    pub fn frequency_at(self, sample: f64, frame_len: usize) -> f64 {
        let frames = sample / frame_len as f64 - 0.5;
        (self.first as f64 + self.per_frame as f64 * frames) / (1u64 << 32) as f64 / (2 * frame_len) as f64
    }

    /// Its phase in the middle of a frame, in 2⁻⁶⁴ turns. A cell is half a turn in each frame.
    fn phase(self, frame: i64) -> u64 {
        ((2 * self.first + self.per_frame * frame).wrapping_mul(frame) as u64) << 30
    }
}

impl ShortSpectra {
    /// `samples` are [polarisation][sample], and each polarisation fills whole frames.
    pub fn new(samples: &[[i8; 2]], polarisations: usize, noise_amplitude: f32, frame_len: usize) -> Self {
        let fft = FftPlanner::new().plan_fft_inverse(2 * frame_len);
        let gain = CELL_AMPLITUDE / (f64::from(noise_amplitude) * (frame_len as f64).sqrt());
        let mut values = Vec::with_capacity(2 * samples.len());
        let mut spectrum = Vec::new();
        let mut scratch = vec![Complex64::ZERO; fft.get_inplace_scratch_len()];
        // Adding the offset makes the conversion round to the nearest.
        let rounded = |part: f64| ((part * gain + 32768.5) as u16 ^ 0x8000) as i16;
        for frame in samples.chunks_exact(frame_len) {
            spectrum.clear();
            spectrum.extend(frame.iter().map(|&[re, im]| Complex64::new(re.into(), im.into())));
            spectrum.resize(2 * frame_len, Complex64::ZERO);
            fft.process_with_scratch(&mut spectrum, &mut scratch);
            values.extend(spectrum.iter().map(|value| [rounded(value.re), rounded(value.im)]));
        }
        Self { values, frame_len, frames: samples.len() / polarisations / frame_len }
    }

    /// The narrow band around a line, as [polarisation][sample], with a noise power of 1. It is 0 where the line lies
    /// outside the subband.
    pub fn narrow_bands(&self, line: FrameLine, len: usize, frames_per_sample: usize) -> Vec<Vec<Complex64>> {
        let cells = 2 * self.frame_len;
        let place_in = |frame: usize| line.first + line.per_frame * frame as i64;
        let frames = 0..len * frames_per_sample;
        let band_of = |values: &[[i16; 2]]| {
            // Loading all the cells first lets their misses of the cache overlap.
            let pair_in = |frame: usize| {
                let of_frame = &values[frame * cells..][..cells];
                let pair = of_frame.get((place_in(frame) >> 32) as usize..).and_then(<[_]>::first_chunk);
                pair.copied().unwrap_or([[0; 2]; 2])
            };
            let pairs = Vec::from_iter(frames.clone().map(pair_in));
            let mut band = vec![Complex64::ZERO; len];
            for (frame, pair) in pairs.into_iter().enumerate() {
                let place = place_in(frame);
                let share = f64::from(place as u32) / (1u64 << 32) as f64;
                let [lower, upper] = pair.map(|[re, im]| Complex64::new(re.into(), im.into()));
                // As seen from the frame's middle, each cell is a quarter turn ahead of the one below.
                let between = lower * (1.0 - share) + Complex64::new(upper.im, -upper.re) * share;
                let phase = line.phase(frame as i64).wrapping_sub(((place >> 32) as u64) << 62);
                // The noise of neighbouring cells has a correlation of 2 / π.
                let noise = (1.0 - 2.0 * share * (1.0 - share) * (1.0 - FRAC_2_PI)) * frames_per_sample as f64;
                band[frame / frames_per_sample] += between * phasor(phase) * (CELL_AMPLITUDE * noise.sqrt()).recip();
            }
            band
        };
        self.values.chunks(self.frames * cells).map(band_of).collect()
    }
}
