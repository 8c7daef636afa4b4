//! The exact tone detector. It makes the spectrogram of a subband at one coarse drift rate, and finds the best path
//! through a *zone* of it, which is 16 neighbouring cells at the middle row.
//!
//! It adds up each path exactly. The screens bound the same sums much faster, and name the zones that are worth this.

use std::cmp::Reverse;
use std::sync::Arc;

use fearless_simd::{Level, dispatch};
use num_complex::Complex64;
use rustfft::{Fft, FftPlanner};

use super::paths::SPARE_VALUES;
use super::second_stage::{Confirmer, FrameLine, SecondStage};
use super::{CoherenceLevel, Detector, FULL_CELL, Mask, Path, Subband, Track, UNTRACKED_BITS};
use crate::science::spectra::phasor;
use crate::science::tracking::{CellRows, TrackedTone};

/// The powers of every spectrum at one coarse rate, laid out as [`CoherenceLevel`] draws them.
pub struct Cells<'a> {
    subband: &'a Subband,
    pub detector: &'a Detector,
    /// The number of the coarse drift rate.
    pub rate: i64,
    /// [row][position]. Cells beyond the subband are 0.
    pub values: Vec<u16>,
}

/// Makes the rows of [`Cells`], each by itself.
///
/// Cells are rounded to whole numbers, which hides the last bits in which processors' transforms differ.
pub struct RowMaker<'a> {
    subband: &'a Subband,
    detector: &'a Detector,
    rate: i64,
    /// The factor that dechirps each sample of a spectrum.
    chirp: Vec<Complex64>,
    fft: Arc<dyn Fft<f64>>,
}

impl RowMaker<'_> {
    /// Fills some whole rows of zeros from `first` on.
    pub fn fill(&self, first: usize, rows: &mut [u16]) {
        dispatch!(Level::new(), _ => self.fill_inline(first, rows))
    }

    #[inline(always)]
    fn fill_inline(&self, first: usize, rows: &mut [u16]) {
        let fft_len = self.chirp.len();
        let gain = self.detector.gain();
        // Padding with as many zeros as samples gives two cells to a bin.
        let mut values = vec![Complex64::ZERO; 2 * fft_len];
        let mut powers = vec![0.0; 2 * fft_len];
        let mut scratch = vec![Complex64::ZERO; self.fft.get_inplace_scratch_len()];
        for (row, cells) in (first..).zip(rows.chunks_mut(self.detector.width())) {
            powers.fill(0.0);
            for polarisation in 0..self.subband.polarisations {
                let samples = self.subband.spectrum_samples(polarisation, row, fft_len);
                for ((value, &[re, im]), rotation) in values.iter_mut().zip(samples).zip(&self.chirp) {
                    *value = Complex64::new(re.into(), im.into()) * rotation;
                }
                values[fft_len..].fill(Complex64::ZERO);
                self.fft.process_with_scratch(&mut values, &mut scratch);
                powers.iter_mut().zip(&values).for_each(|(power, value)| *power += value.norm_sqr());
            }
            // The cells that lie beyond the subband stay 0.
            let first_cell = self.detector.first_cell(self.rate, row);
            let inside = cells.get_mut((-first_cell).max(0) as usize..).unwrap_or_default();
            for (cell, power) in inside.iter_mut().zip(powers.get(first_cell.max(0) as usize..).unwrap_or_default()) {
                *cell = (power * gain + 0.5).min(FULL_CELL.into()) as u16;
            }
        }
    }
}

impl<'a> Cells<'a> {
    /// `fill` is given all the rows, and may share them out among threads.
    pub fn new(
        subband: &'a Subband,
        coherence_level: usize,
        rate: i64,
        fill: impl FnOnce(&RowMaker, &mut [u16]),
    ) -> Self {
        let detector = &subband.detectors[coherence_level];
        let level = &detector.coherence_level;
        let chirp = level.chirp(rate);
        let chirp = (0..level.fft_len).map(|n| phasor(chirp.phase(n))).collect();
        let fft = FftPlanner::new().plan_fft_inverse(2 * level.fft_len);
        let len = level.tree.rows * detector.width();
        let mut values = vec![0; len + SPARE_VALUES];
        fill(&RowMaker { subband, detector, rate, chirp, fft }, &mut values[..len]);
        Self { subband, detector, rate, values }
    }

    /// The path with the greatest sum among those of a zone, counted from the detector's first. The
    /// earliest wins a tie.
    pub fn best_path(&self, zone: usize) -> Path {
        let level = &self.detector.coherence_level;
        let mut best = Path { sum: 0, index: level.indices.start * level.tree.parts(), start: 0 };
        self.detector.each_path(&self.values, zone, |path| {
            if path.sum > best.sum {
                best = path;
            }
            best.sum
        });
        best
    }

    /// The line of a block's candidate for the second stage. That is its best path, unless this is over the threshold,
    /// and so a tone by itself, or is too faint even for noise.
    pub fn candidate_line(&self, block: usize) -> Option<FrameLine> {
        let detector = self.detector;
        let paths = SecondStage::zones_of(block, detector.zones.len()).map(|zone| self.best_path(zone));
        let best = paths.min_by_key(|path| Reverse(path.sum))?;
        let is_candidate = detector.second_stage.as_ref()?.least_sum < best.sum && best.sum <= detector.threshold;
        detector.line_of(self.rate, best).filter(|_| is_candidate)
    }

    /// The second stage's score for a block, which is 0 if it has no candidate.
    pub fn block_score(&self, block: usize, confirmer: &mut Confirmer) -> u64 {
        self.candidate_line(block)
            .map_or(0, |line| confirmer.confirm(&self.detector.coherence_level, line, |_| true).score)
    }

    pub fn tracked_rows(&self) -> CellRows<'_> {
        self.detector.tracked_rows(&self.values, UNTRACKED_BITS)
    }

    /// The track of one of the tracker's tones, in samples and in turns a sample.
    pub fn track_of(&self, tone: &TrackedTone) -> Track {
        let level = &self.detector.coherence_level;
        let sweep_cells = CoherenceLevel::sweep(self.rate) as f64;
        // A cell holds the frequency at its spectrum's start, and the tracker's cells move by a sweep in each row.
        let first_cell = (self.detector.first_cell(self.rate, 0) + level.tracked_position(0) as i64) as f64;
        let fft_len = level.fft_len as f64;
        tone.track().map(|row, cell| (row * fft_len, (first_cell + cell + row * sweep_cells) / (2.0 * fft_len)))
    }

    /// The straight line that a path stands for, in samples and in turns a sample.
    pub fn track(&self, path: Path) -> Track {
        let CoherenceLevel { fft_len, tree, .. } = self.detector.coherence_level;
        let rows = tree.rows as f64;
        let cells_per_turn = (2 * fft_len) as f64;
        let mut offsets = Vec::new();
        tree.offsets(path.index, &mut offsets);

        let cell_in = |row: usize| self.detector.first_cell(self.rate, row) + (path.start + offsets[row]) as i64;
        let mean_cell = (0..offsets.len()).map(cell_in).sum::<i64>() as f64 / rows;
        // A cell holds the frequency at its spectrum's start, which is half a sweep short of that at its middle.
        let middle_cell = mean_cell + CoherenceLevel::sweep(self.rate) as f64 / 2.0;
        let cells_per_row = if tree.rows > 1 {
            let slope_in_rows = (path.index as f64 + 0.5) / (tree.parts() * tree.part_rows()) as f64;
            CoherenceLevel::skew(self.rate) as f64 + slope_in_rows
        } else {
            // A single spectrum tells no more of the drift than its coarse rate does.
            CoherenceLevel::sweep(self.rate) as f64
        };
        let end_point = |side: f64| {
            let sample = (1.0 + side) * rows / 2.0 * fft_len as f64;
            let cell = middle_cell + side * cells_per_row * rows / 2.0;
            (sample, cell / cells_per_turn)
        };
        Track(vec![end_point(-1.0), end_point(1.0)])
    }

    /// Lowers the cells that a known tone lifts, to well under what a tone needs. No score ever rises by this.
    pub fn blank(&mut self, mask: &Mask) {
        let ceiling = self.detector.blanked_cell(self.subband.polarisations);
        mask.lower_cells(self.detector, self.rate, &mut self.values, ceiling);
    }
}
