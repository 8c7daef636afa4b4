//! Works out how the pairs of one FFT length fit a device, where a *pair* is one drift rate at that length. It chooses
//! the programs that search them, how much of each working buffer a pair takes, and how many pairs go at once.

use num_complex::Complex32;

use super::buffers::BufferBytes;
use super::limits::Limits;
use super::recipe::{ProgramKind, Recipe, TransformPurpose};
use super::shared_structs::StripMeans;
use super::sieve::LONGEST_SIEVED_SEGMENT;
use super::sizes::{LONG_RUN, STRIP};
use super::transform_choice::{one_pass, two_passes};
use crate::science::{Kind, Length, Pair, PerKind, SearchSpec};
use crate::screen::fixed_point::PADDING;
use crate::screen::shared::{Float2, Uint2};
use crate::screen::{ScreenRequest, Stage};

/// A series is folded again and again, and a pulse in the first fold also raises the second. From this `pulse_thresh` up
/// the kernel therefore skips the test of the first fold, and lowers the second's limit to make up for it. That names
/// about a thousand times as many candidates, which with a lower threshold costs more than the test does.
const RARE_PULSE_THRESHOLD: f64 = 17.0;

/// The most points of a Gaussian search on a device, where a work-item holds them all in registers.
const MOST_GAUSSIAN_POINTS: usize = 128;

/// The size of a 16-bit float.
const HALF_BYTES: usize = 2;

/// A search has no recipe here if the length does not have it, or if the device cannot hold it.
#[derive(Clone, Debug, Default)]
pub struct LengthLayout {
    /// The transform for the spikes, and for the powers that the searches over time need.
    pub spectra: Option<Recipe>,
    /// The program that lists the candidates for spikes and autocorrelations, and computes checksums.
    pub peaks: Option<Recipe>,
    /// The transform for the autocorrelations. It is the same as `spectra`, unless that has to store its powers.
    pub autocorr: Option<Recipe>,
    pub gaussians: Option<Recipe>,
    /// The program that searches for triplets, and prepares the segments for folding.
    pub segments: Option<Recipe>,
    /// The program that folds with three terms. Those for four and five differ in nothing else.
    pub pulses: Option<Recipe>,
    pub bytes_per_pair: BufferBytes,
    /// Whether the powers take the large working buffer, and scratch space the small one.
    pub powers_are_larger: bool,
    /// The number of pairs whose powers and scratch space the buffers hold.
    pub pairs_at_once: usize,
    /// The number of pairs whose peaks the buffers hold. It is 0 if the device cannot hold the length at all.
    pub pairs_per_batch: usize,
}

impl LengthLayout {
    pub fn new(spec: &SearchSpec, length: &Length, limits: &Limits) -> Self {
        let layout = Self::choose_programs(spec, length, limits);
        layout.and_then(|layout| layout.fit_buffers(spec, length, limits)).unwrap_or_default()
    }

    /// Fills in the recipes. Returns `None` if the device cannot even make the spectra.
    fn choose_programs(spec: &SearchSpec, length: &Length, limits: &Limits) -> Option<Self> {
        let fft_len = length.fft_len;
        let needs_powers = length.has_series(length.pulses);
        let purpose = if needs_powers { TransformPurpose::Powers } else { TransformPurpose::Peaks };
        let autocorr = two_passes(limits, fft_len, TransformPurpose::Autocorr).filter(|_| length.autocorrs);
        let spectra = autocorr
            .filter(|_| !needs_powers)
            .or_else(|| one_pass(limits, fft_len, spec))
            .or_else(|| two_passes(limits, fft_len, purpose))?;
        let peaks = limits.largest_fitting(usize::MAX, |_| Some(ProgramKind::Peaks))?;

        let points = spec.settings.gauss_pot_length;
        let gaussians = limits
            .largest_fitting(limits.gaussian_group, |_| Some(ProgramKind::Gaussians { points, reach: spec.beam.reach }))
            .filter(|_| length.gaussians && points <= MOST_GAUSSIAN_POINTS);
        let segments = limits
            .largest_fitting(usize::MAX, |_| Some(ProgramKind::Segments))
            .filter(|_| length.segments.count > 0 && fft_len >= STRIP);
        let pulses = segments.and_then(|_| pulses_recipe(spec, length, limits));
        Some(Self {
            spectra: Some(spectra),
            peaks: Some(peaks),
            autocorr,
            gaussians,
            segments,
            pulses,
            ..Self::default()
        })
    }

    /// Fills in the sizes. Returns `None` if the samples do not fit a buffer, or if not even one pair does.
    fn fit_buffers(self, spec: &SearchSpec, length: &Length, limits: &Limits) -> Option<Self> {
        // Where the powers are not stored, their buffer still serves the autocorrelation, in 16-bit floats.
        let powers_bytes = spec.samples * if length.has_series(length.pulses) { size_of::<f32>() } else { HALF_BYTES };
        let scratch_bytes = self.scratch_bytes(spec, length);
        let peaks_bytes = |recipe: Recipe| size_of::<Float2>() * length.spectra * recipe.parts(length.fft_len);
        // The `sieve` kernel lists the short segments that are worth searching.
        let sieved_bytes = size_of::<Uint2>() * segments_per_pair(length);
        let can_sieve = length.segments.len <= LONGEST_SIEVED_SEGMENT && sieved_bytes <= limits.buffer / 4;
        let bytes = BufferBytes {
            large: scratch_bytes.max(powers_bytes),
            small: scratch_bytes.min(powers_bytes),
            spike_peaks: self.spectra.map_or(0, peaks_bytes),
            autocorr_peaks: self.autocorr.map_or(0, peaks_bytes),
            means: if self.pulses.is_some() { means_bytes(length) } else { 0 },
            sieved: if can_sieve { sieved_bytes } else { 0 },
        };

        // The large buffer may take the whole limit, the small one a half, the sieve's list a quarter, and the others
        // an eighth each.
        let lesser_bytes = bytes.spike_peaks.max(bytes.means).max(bytes.sieved / 2);
        let pairs_at_once = limits.buffer / bytes.large.max(2 * bytes.small).max(8 * lesser_bytes);
        if pairs_at_once == 0 || size_of::<Complex32>() * spec.samples > limits.buffer {
            return None;
        }
        // Peaks are small, so a batch may hold more pairs as long as theirs take a tiny share of the limit.
        let pairs_per_batch = pairs_at_once.max(limits.buffer / 256 / bytes.spike_peaks.max(bytes.autocorr_peaks));
        let powers_are_larger = powers_bytes > scratch_bytes;
        Some(Self { bytes_per_pair: bytes, powers_are_larger, pairs_at_once, pairs_per_batch, ..self })
    }

    /// The scratch space that one pair needs. It holds one thing after another: the points between a transform's
    /// passes, the summed runs of the Gaussian search, and the fixed-point powers that are folded.
    fn scratch_bytes(&self, spec: &SearchSpec, length: &Length) -> usize {
        let between_passes = |recipe: Recipe| match recipe.program {
            ProgramKind::Passes { .. } if recipe.uses_halves() => spec.samples * 2 * HALF_BYTES,
            ProgramKind::Passes { .. } => spec.samples * size_of::<Complex32>(),
            _ => 0,
        };
        let transforms = self.spectra.map_or(0, between_passes).max(self.autocorr.map_or(0, between_passes));

        let points = spec.settings.gauss_pot_length;
        let sums_runs_first = self.gaussians.is_some() && length.spectra / points >= LONG_RUN;
        let summed_runs = if sums_runs_first { size_of::<f32>() * points * length.fft_len } else { 0 };
        let fixed_powers = if self.pulses.is_some() { fixed_powers_bytes(length) } else { 0 };
        transforms.max(summed_runs).max(fixed_powers)
    }

    /// The same layout without the searches that a request does not want of a pair.
    pub fn narrowed(&self, request: &ScreenRequest, pair: Pair) -> Self {
        let wants = |kind| request.wants(pair, kind);
        let pulses = self.pulses.filter(|_| wants(Kind::Pulse));
        Self {
            autocorr: self.autocorr.filter(|_| wants(Kind::Autocorr)),
            gaussians: self.gaussians.filter(|_| wants(Kind::Gaussian)),
            segments: self.segments.filter(|_| wants(Kind::Triplet) || pulses.is_some()),
            pulses,
            ..self.clone()
        }
    }

    /// Every program that it uses.
    pub fn recipes(&self) -> impl Iterator<Item = Recipe> + use<> {
        let for_pulses = self.pulses.into_iter().flat_map(|recipe| [3, 4, 5].map(|terms| recipe.with_terms(terms)));
        [self.spectra, self.autocorr, self.gaussians, self.segments, self.peaks].into_iter().flatten().chain(for_pulses)
    }

    /// The recipes that make FFTs.
    pub fn transforms(&self) -> impl Iterator<Item = Recipe> {
        [self.spectra, self.autocorr].into_iter().flatten()
    }

    /// The greatest [`Recipe::slack`] of its transforms.
    pub fn slack(&self) -> f32 {
        self.transforms().map(Recipe::slack).fold(0.0, f32::max)
    }

    /// Says for each kind of signal whether the device searches for it.
    pub fn kinds_on_device(&self) -> PerKind<bool> {
        PerKind::from_fn(|kind| match kind {
            Kind::Spike => self.spectra.is_some(),
            Kind::Autocorr => self.autocorr.is_some(),
            Kind::Gaussian => self.gaussians.is_some(),
            Kind::Pulse => self.pulses.is_some(),
            Kind::Triplet => self.segments.is_some(),
        })
    }
}

/// Returns `None` if the length has no pulses, or if one pair's buffers for them are too large.
fn pulses_recipe(spec: &SearchSpec, length: &Length, limits: &Limits) -> Option<Recipe> {
    let program = ProgramKind::Pulses {
        terms: 3,
        tests_first_fold: spec.settings.pulse_thresh < RARE_PULSE_THRESHOLD,
        shares: if limits.is_lean(Stage::Pulses.name()) { 4 } else { 1 },
    };
    let buffers_fit = fixed_powers_bytes(length) <= limits.buffer && means_bytes(length) <= limits.buffer / 8;
    limits.largest_fitting(limits.pulse_group, |_| Some(program)).filter(|_| length.pulses && buffers_fit)
}

fn segments_per_pair(length: &Length) -> usize {
    length.fft_len * length.segments.count
}

/// The size of one pair's segments in the 16-bit fixed point that is folded.
fn fixed_powers_bytes(length: &Length) -> usize {
    size_of::<u16>() * segments_per_pair(length) * (length.segments.len + PADDING)
}

/// The size of the means of one pair's segments.
fn means_bytes(length: &Length) -> usize {
    size_of::<StripMeans>() * segments_per_pair(length) / STRIP
}
