//! The input of the tone search: a subband's samples as 8-bit integers, and the detectors of each coherence level.
//!
//! Every device and every host of a campaign starts from these same integers, and so finds the same tones.

use std::ops::Range;

use super::second_stage::{POWER_STEPS, SecondStage, ShortSpectra, ZONES_PER_BLOCK};
use super::{CoherenceLevel, PerMethod, ToneMethod, ZONE};
use crate::science::gamma::{exceeded_with, minus_ln_p};
use crate::science::tracking::{CellRows, RATIO_ENTRIES, RatioTable, TRACKED_ZONE, TrackModel, Tracker};

/// The rms amplitude of the noise in a sample. It leaves room for strong lines that were limited and not removed.
pub const NOISE_AMPLITUDE: f32 = 16.0;

/// A cell's power is a whole number, and this is the most that it can be.
pub const FULL_CELL: u16 = 0xFFF0;

/// The number of a cell's low bits that the tracker ignores.
pub const UNTRACKED_BITS: u32 = u16::BITS - RATIO_ENTRIES.ilog2();

/// The least power at which a cell is capped. Noise of one polarisation reaches this once in ten million cells, and a
/// second polarisation adds 2.
const LEAST_CAP: f64 = 16.0;

/// A blanked cell keeps up to this share of what a tone needs in each. Below a half, no path that runs
/// partly through such cells passes more easily than one through noise.
const LEFT_BY_BLANKING: f64 = 0.4;

/// A level without a tree caps and blanks its cells as if it had one with this threshold, in −ln p.
const NOMINAL_MINUS_LN_P: f64 = 28.0;

pub struct Subband {
    /// [polarisation][sample], conjugated, with the lowest frequency at 0 and the noise flat.
    pub samples: Vec<[i8; 2]>,
    pub polarisations: usize,
    /// One for each coherence level, with the longest spectra first.
    pub detectors: Vec<Detector>,
}

/// One coherence level's search of one subband.
#[derive(Clone, Debug)]
pub struct Detector {
    pub coherence_level: CoherenceLevel,
    pub zones: Range<usize>,
    /// The mean sum of a path through noise, in units of one polarisation's mean power.
    pub noise_sum: f64,
    /// The whole number that stands for one polarisation's mean noise power in a cell.
    pub scale: f64,
    /// A path's cells must sum to more than this.
    pub threshold: u64,
    /// Whether the Taylor tree's paths are searched. If not, the threshold only says how deeply tones are blanked.
    pub has_tree: bool,
    pub tracker: Option<Tracker>,
    pub second_stage: Option<SecondStage>,
}

impl Detector {
    /// `noisy_samples` counts all polarisations, and no gaps. The level is searched by each method that has a
    /// `least_minus_ln_p`, and one of that method's trials in noise passes with the probability that this gives.
    pub fn new(
        coherence_level: CoherenceLevel,
        band: &Range<f64>,
        polarisations: usize,
        noisy_samples: f64,
        least_minus_ln_p: PerMethod<Option<f64>>,
    ) -> Self {
        let rows = coherence_level.tree.rows;
        let noise_sum = (noisy_samples / coherence_level.fft_len as f64).max(1.0);
        let threshold = exceeded_with(noise_sum, least_minus_ln_p[ToneMethod::Tree].unwrap_or(NOMINAL_MINUS_LN_P));
        // The cap keeps one bright cell from lifting every path through it, unless there are only a few rows.
        let live_rows = (noise_sum / polarisations as f64).max(1.0);
        let cap = (LEAST_CAP + 2.0 * (polarisations - 1) as f64).max(1.5 * threshold / live_rows);
        let scale = f64::from(FULL_CELL) / cap;

        let tracker = least_minus_ln_p[ToneMethod::Tracker].and_then(|minus_ln_p| {
            Some(Tracker::new(TrackModel::for_rows(rows)?, rows, Self::ratios(rows, polarisations, scale), minus_ln_p))
        });
        let is_live = SecondStage::is_live_enough(live_rows, rows);
        let second_stage = least_minus_ln_p[ToneMethod::SecondStage].filter(|_| is_live).and_then(|minus_ln_p| {
            let (needed_sum, _) = SecondStage::needed_and_noise_sums(rows, noise_sum, minus_ln_p);
            let frame_len = SecondStage::frame_len_for(&coherence_level)?;
            Some(SecondStage::new(rows, frame_len, noise_sum, scale, (needed_sum * POWER_STEPS) as u64))
        });
        Self {
            zones: coherence_level.zones(band),
            coherence_level,
            noise_sum,
            scale,
            threshold: (threshold * scale) as u64,
            has_tree: least_minus_ln_p[ToneMethod::Tree].is_some(),
            tracker,
            second_stage,
        }
    }

    /// The tracker's table for cells of some scale.
    pub fn ratios(rows: usize, polarisations: usize, scale: f64) -> RatioTable {
        let mean_cell = scale * polarisations as f64;
        let step = f64::from(1u32 << UNTRACKED_BITS) / mean_cell;
        RatioTable::new(polarisations as f64, rows, 0.0, step, f64::from(FULL_CELL) / mean_cell)
    }

    /// The score that a method's places must exceed, or `None` if this level is not searched by that method.
    pub fn threshold_of(&self, method: ToneMethod) -> Option<u64> {
        match method {
            ToneMethod::Tree => self.has_tree.then_some(self.threshold),
            ToneMethod::Tracker => self.tracker.as_ref().map(|tracker| tracker.threshold),
            ToneMethod::SecondStage => self.second_stage.as_ref().map(|stage| stage.threshold),
        }
    }

    /// The methods by which this level is searched, each with its threshold.
    pub fn methods(&self) -> impl Iterator<Item = (ToneMethod, u64)> {
        ToneMethod::ALL.into_iter().filter_map(|method| Some((method, self.threshold_of(method)?)))
    }

    /// How many places a method scores at each coarse drift rate. They are zones, or blocks for the second stage.
    pub fn places_per_rate(&self, method: ToneMethod) -> usize {
        let zones_per_place = if method == ToneMethod::SecondStage { ZONES_PER_BLOCK } else { 1 };
        self.threshold_of(method).map_or(0, |_| self.zones.len().div_ceil(zones_per_place))
    }

    /// How much power a tone needs in each row for the tree to find it, in units of one polarisation's noise.
    pub fn needed_per_row(&self) -> f64 {
        (self.threshold as f64 / self.scale - self.noise_sum) / self.coherence_level.tree.rows as f64
    }

    /// The most that a blanked cell keeps. It does not speak for a tone in the tracker either.
    pub fn blanked_cell(&self, polarisations: usize) -> u16 {
        // Gaps lower the threshold, and so must lower this too.
        let noise_per_row = (self.noise_sum / self.coherence_level.tree.rows as f64).min(polarisations as f64);
        let ceiling = (self.scale * (noise_per_row + LEFT_BY_BLANKING * self.needed_per_row())) as u16;
        let neutral_cell = |tracker: &Tracker| (tracker.ratios.last_neutral_entry() as u16) << UNTRACKED_BITS;
        self.tracker.as_ref().map_or(ceiling, |tracker| ceiling.min(neutral_cell(tracker)))
    }

    /// The nominal operations that its search takes.
    pub fn cost(&self, polarisations: usize) -> f64 {
        self.coherence_level.cost_with(polarisations, |method| self.threshold_of(method).is_some())
    }

    /// The factor that turns the squared transforms of the samples into cells.
    pub fn gain(&self) -> f64 {
        self.scale / (f64::from(NOISE_AMPLITUDE).powi(2) * self.coherence_level.fft_len as f64)
    }

    /// The number of positions in a row.
    pub fn width(&self) -> usize {
        self.coherence_level.width(0, self.zones.len())
    }

    /// The cell at position 0 of a row.
    pub fn first_cell(&self, rate: i64, row: usize) -> i64 {
        self.coherence_level.first_cell(rate, row, self.zones.start)
    }

    /// The part of one rate's rows that the tracker searches. It ignores `dropped_bits` of each value.
    pub fn tracked_rows<'a>(&self, values: &'a [u16], dropped_bits: u32) -> CellRows<'a> {
        const { assert!(ZONE == TRACKED_ZONE) };
        let level = &self.coherence_level;
        let pitch = self.width() + level.tracked_position(1) - level.tracked_position(0);
        CellRows { values: &values[level.tracked_position(0)..], pitch, zones: self.zones.len(), dropped_bits }
    }

    /// −ln of the chance that one path through noise has such a sum.
    pub fn minus_ln_p(&self, sum: u64) -> f64 {
        minus_ln_p(self.noise_sum, sum as f64 / self.scale)
    }
}

impl Subband {
    /// The number of samples in each polarisation. They fill whole spectra of every coherence level.
    pub fn len(&self) -> usize {
        self.samples.len() / self.polarisations
    }

    /// The spectra from which a level's second stage cuts its narrow bands, if it has one.
    pub fn short_spectra(&self, level_index: usize) -> Option<ShortSpectra> {
        let stage = self.detectors[level_index].second_stage.as_ref()?;
        Some(ShortSpectra::new(&self.samples, self.polarisations, NOISE_AMPLITUDE, stage.frame_len))
    }

    pub fn spectrum_samples(&self, polarisation: usize, row: usize, fft_len: usize) -> &[[i8; 2]] {
        &self.samples[polarisation * self.len() + row * fft_len..][..fft_len]
    }
}
