//! The second stage of the search for tones, which confirms paths from far below the threshold with longer spectra.
//!
//! A pure tone stays coherent for much longer than a spectrum of the first stage, but searching long spectra blindly
//! would cost far too much. So the best path of each *block* of zones is a candidate, however faint it is. The narrow
//! band around it is cut out, and spectra that are eight rows long, the *segments*, are summed along lines and parabolas
//! near the path. This is the hierarchical method of Brady and Creighton.

mod short_spectra;
mod templates;

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::{Level, dispatch};
use num_complex::Complex64;
use rustfft::{Fft, FftPlanner};

use super::{CoherenceLevel, Track, ZONE};
use crate::science::gamma::{exceeded_with, minus_ln_p};
pub use short_spectra::{FrameLine, ShortSpectra};
pub use templates::{
    FINE_CELLS, FREQUENCIES, MOST_DRIFTS, MOST_TEMPLATES, ROWS_PER_SEGMENT, SAMPLES_PER_ROW, SEGMENT_LEN, Templates,
};

/// The number of zones that share one candidate. At the default drift range that makes one for every 8 Hz.
pub const ZONES_PER_BLOCK: usize = 256;

/// A score counts in steps of 1 / this of one polarisation's mean noise power.
pub const POWER_STEPS: f64 = 64.0;

/// The numbers of rows for which there is a second stage.
const ROWS: Range<usize> = 4..2049;

const LEAST_LIVE_SHARE: f64 = 0.5;

/// The fastest drift rate moves a tone by at most this many of a frame's cells during the frame.
const MOST_SWEEP_IN_FRAME: f64 = 2.5;
const SHORTEST_FRAME: usize = 128;

/// A candidate's sum must lie this many standard deviations above the mean. In noise, the best of a block always does.
const LEAST_DEVIATIONS: f64 = 2.0;

/// Templates overlap, and most lie near no candidate. So noise passes less often than their number implies. These are two
/// numbers of rows, each with that slack in −ln p as measured in noise. Within one segment, a good template is nearly
/// always a candidate too.
const SLACK_OF_TRIALS: [(usize, f64); 2] = [(ROWS_PER_SEGMENT, -0.3), (75, 2.7)];

/// One coherence level's second stage in one subband.
#[derive(Clone, Debug)]
pub struct SecondStage {
    /// The number of samples in each of the short spectra from which narrow bands are cut.
    pub frame_len: usize,
    pub templates: Arc<Templates>,
    /// A block has no candidate unless its best path sums to more than this.
    pub least_sum: u64,
    /// The mean sum of a template through noise.
    noise_sum: f64,
    /// A candidate's score must exceed this.
    pub threshold: u64,
}

/// The best template near a candidate.
#[derive(Clone, Copy, Debug)]
pub struct Confirmation {
    pub score: u64,
    template: usize,
    frequency: usize,
}

/// Scores candidates, and keeps its buffers from one to the next.
pub struct Confirmer<'a> {
    stage: &'a SecondStage,
    spectra: &'a ShortSpectra,
    fft: Arc<dyn Fft<f64>>,
    /// [drift][fine cell]: one segment's spectra, and then their powers.
    values: Vec<Complex64>,
    powers: Vec<[f64; FINE_CELLS + FREQUENCIES]>,
    fft_scratch: Vec<Complex64>,
}

impl SecondStage {
    /// The length of the frames for a level's drift range, or `None` if the level can have no second stage.
    pub fn frame_len_for(level: &CoherenceLevel) -> Option<usize> {
        let steepest_cells_per_row = (CoherenceLevel::sweep(level.rates.end - 1) + 2) as f64;
        let frames_per_row =
            ((steepest_cells_per_row / MOST_SWEEP_IN_FRAME).sqrt().ceil() as usize).next_power_of_two();
        let frame_len = level.fft_len / frames_per_row.max(SAMPLES_PER_ROW);
        (ROWS.contains(&level.tree.rows) && frame_len >= SHORTEST_FRAME).then_some(frame_len)
    }

    /// Whether enough of the rows have samples. With fewer, too many paths have the same sum.
    pub fn is_live_enough(live_rows: f64, rows: usize) -> bool {
        live_rows >= LEAST_LIVE_SHARE * rows as f64
    }

    /// −ln p of a path that is as good as the best of a block of noise.
    pub fn candidate_minus_ln_p(level: &CoherenceLevel) -> f64 {
        libm::log((ZONES_PER_BLOCK * ZONE * level.indices.len() * level.tree.parts()) as f64)
    }

    /// How many different templates pass through a zone, over all of a level's drift rates.
    pub fn trials_per_zone(level: &CoherenceLevel) -> f64 {
        let cells_per_row = (level.rate_count() * level.indices.len()) as f64 / level.tree.part_rows() as f64;
        ZONE as f64 * Templates::count_per_cell_and_slope(level.tree.rows) * cells_per_row
    }

    /// The sum that a tone must reach, and the mean sum of noise, if a path through noise sums to `path_noise_sum`. One
    /// template passes with probability exp(−`least_minus_ln_p`).
    pub fn needed_and_noise_sums(rows: usize, path_noise_sum: f64, least_minus_ln_p: f64) -> (f64, f64) {
        let noise_sum = Self::noise_sum_of(rows, path_noise_sum);
        let [(few_rows, least_slack), (many_rows, most_slack)] = SLACK_OF_TRIALS;
        let ln_over_few = |rows: usize| libm::log(rows as f64 / few_rows as f64);
        let share = (ln_over_few(rows) / ln_over_few(many_rows)).clamp(0.0, 1.0);
        let slack = least_slack + share * (most_slack - least_slack);
        (exceeded_with(noise_sum, least_minus_ln_p - slack), noise_sum)
    }

    fn noise_sum_of(rows: usize, path_noise_sum: f64) -> f64 {
        (path_noise_sum / rows.min(ROWS_PER_SEGMENT) as f64).max(1.0)
    }

    /// A path through noise sums to `path_noise_sum`, in cells that count in steps of 1 / `scale`.
    pub fn new(rows: usize, frame_len: usize, path_noise_sum: f64, scale: f64, threshold: u64) -> Self {
        Self {
            frame_len,
            templates: Arc::new(Templates::new(rows)),
            least_sum: ((path_noise_sum + LEAST_DEVIATIONS * path_noise_sum.sqrt()) * scale) as u64,
            noise_sum: Self::noise_sum_of(rows, path_noise_sum),
            threshold,
        }
    }

    /// −ln of the chance that one template through noise has such a score.
    pub fn minus_ln_p(&self, score: u64) -> f64 {
        minus_ln_p(self.noise_sum, score as f64 / POWER_STEPS)
    }

    /// The zones of a block, among so many in all.
    pub fn zones_of(block: usize, zones: usize) -> Range<usize> {
        block * ZONES_PER_BLOCK..zones.min((block + 1) * ZONES_PER_BLOCK)
    }

    /// The track of a confirmed candidate, in samples and in turns a sample.
    pub fn track(&self, level: &CoherenceLevel, line: FrameLine, confirmation: Confirmation) -> Track {
        const PIECES: usize = 16;
        let point = |piece: usize| {
            let share = piece as f64 / PIECES as f64;
            let sample = share * (level.tree.rows * level.fft_len) as f64;
            let cells = self.templates.offset_cells(confirmation.template, confirmation.frequency, 2.0 * share - 1.0);
            (sample, line.frequency_at(sample, self.frame_len) + cells / (2 * level.fft_len) as f64)
        };
        Track((0..=PIECES).map(point).collect())
    }
}

impl<'a> Confirmer<'a> {
    pub fn new(stage: &'a SecondStage, spectra: &'a ShortSpectra) -> Self {
        let fft = FftPlanner::new().plan_fft_inverse(FINE_CELLS);
        let drifts = stage.templates.chirps.len();
        Self {
            stage,
            spectra,
            values: vec![Complex64::ZERO; drifts * FINE_CELLS],
            powers: vec![[0.0; FINE_CELLS + FREQUENCIES]; drifts],
            fft_scratch: vec![Complex64::ZERO; fft.get_inplace_scratch_len()],
            fft,
        }
    }

    /// The best template near a line. Only the samples of the narrow band for which `is_counted` holds are used.
    pub fn confirm(
        &mut self,
        level: &CoherenceLevel,
        line: FrameLine,
        is_counted: impl Fn(usize) -> bool,
    ) -> Confirmation {
        let templates = &*self.stage.templates;
        let frames_per_sample = level.fft_len / self.stage.frame_len / SAMPLES_PER_ROW;
        let mut bands = self.spectra.narrow_bands(line, level.tree.rows * SAMPLES_PER_ROW, frames_per_sample);
        for (_, value) in
            bands.iter_mut().flat_map(|band| band.iter_mut().enumerate()).filter(|&(at, _)| !is_counted(at))
        {
            *value = Complex64::ZERO;
        }

        let mut sums = vec![[0.0; FREQUENCIES]; templates.count()];
        for (segment, places) in templates.places.chunks(templates.count()).enumerate() {
            self.powers.as_flattened_mut().fill(0.0);
            bands.iter().for_each(|band| self.add_powers(&band[segment * SEGMENT_LEN..]));
            // Frequencies wrap around.
            self.powers.iter_mut().for_each(|powers| powers.copy_within(..FREQUENCIES, FINE_CELLS));
            dispatch!(Level::new(), _ => for (sums, &place) in sums.iter_mut().zip(places) {
                let powers = &self.powers[place as usize / FINE_CELLS][place as usize % FINE_CELLS..][..FREQUENCIES];
                sums.iter_mut().zip(powers).for_each(|(sum, power)| *sum += power);
            });
        }

        // Rounding to whole numbers hides the last bits in which processors' transforms differ.
        let greatest = sums.as_flattened().iter().fold(0.0, |most: f64, &sum| if sum > most { sum } else { most });
        let score_of = |sum: f64| (sum * templates.gain * POWER_STEPS) as u64;
        let score = score_of(greatest);
        let is_best = |&sum: &f64| sum > 0.99 * greatest && score_of(sum) == score;
        let best = sums.as_flattened().iter().position(is_best).unwrap_or(0);
        Confirmation { score, template: best / FREQUENCIES, frequency: best % FREQUENCIES }
    }

    /// Adds the spectra of the segment that some samples start with, at each drift rate.
    fn add_powers(&mut self, samples: &[Complex64]) {
        self.values.fill(Complex64::ZERO);
        for (values, chirp) in self.values.chunks_mut(FINE_CELLS).zip(&self.stage.templates.chirps) {
            values
                .iter_mut()
                .zip(samples.iter().zip(chirp))
                .for_each(|(value, (sample, phasor))| *value = sample * phasor);
        }
        self.fft.process_with_scratch(&mut self.values, &mut self.fft_scratch);
        for (powers, values) in self.powers.iter_mut().zip(self.values.chunks(FINE_CELLS)) {
            powers.iter_mut().zip(values).for_each(|(power, value)| *power += value.norm_sqr());
        }
    }
}
