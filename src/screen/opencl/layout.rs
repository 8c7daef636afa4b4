//! How the pairs of one FFT length fit a device: programs, work-groups and buffers.

use super::programs::{Purpose, Recipe, Source};
use super::sieve::LONGEST_SEGMENT;
use super::{DeviceInfo, Tuning};
use crate::science::{Kind, Length, PerKind, Search};

/// Points that a work-item of a transform holds.
pub const POINTS: usize = 16;

/// Bins in a strip.
pub const STRIP: usize = 8;

/// Rows of zeros after a strip's quanta, as far as the trees of `kernels/pulses.cl` can overshoot.
pub const PADDING: usize = 4;

/// Runs of so many spectra or more are summed by a kernel of their own, for the Gaussians.
pub const LONG_RUN: usize = 16;

/// How many tiles of a spectrum a work-group can hold in registers.
const WIDEST: usize = 4;

/// Lengths up to this have too few pairs to repay a program of their own.
const SHORT: usize = 1024;

/// The Gaussian and pulse kernels need many registers, and smaller groups leave fewer unused.
const SERIES_GROUP: usize = 128;

/// A processor takes a group's items in turn, and no launch can be shorter than one group.
const PROCESSOR_PULSE_GROUP: usize = 32;

/// What we use of a device.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub group: usize,
    pub pulse_group: usize,
    pub local_memory: usize,
    pub buffer: usize,
    pub native_sine: bool,
}

impl Limits {
    pub fn new(device: &DeviceInfo, tuning: &Tuning) -> Self {
        // A processor's cache gains nothing from large batches, and they are the host's memory.
        let useful = if device.is_gpu && !device.shares_host_memory { 512 << 20 } else { 128 << 20 };
        let buffer = tuning.largest_buffer.min(useful).min(device.largest_buffer).min(device.memory / 4);
        Self {
            group: (1 << device.largest_group.clamp(1, 256).ilog2() >> tuning.caution).max(1),
            pulse_group: if device.is_gpu { SERIES_GROUP } else { PROCESSOR_PULSE_GROUP },
            local_memory: device.local_memory,
            buffer: buffer >> tuning.caution,
            native_sine: false,
        }
    }

    /// The largest work-group up to `most` whose local memory fits.
    fn group_for(self, most: usize, local_bytes: impl Fn(usize) -> usize) -> Option<usize> {
        const RESERVED: usize = 64;
        let sizes = (2..=8).rev().map(|power| 1 << power);
        sizes
            .into_iter()
            .find(|&group| group <= self.group.min(most) && local_bytes(group) + RESERVED <= self.local_memory)
    }

    /// `whole` is a number of points that a tile must divide.
    fn transform_group(self, whole: usize) -> Option<usize> {
        self.group_for((1 << whole.trailing_zeros()) / POINTS, |group| 8 * (19 * group + 16))
    }

    fn one_pass(self, len: usize, search: &Search) -> Option<Recipe> {
        let group = self.transform_group(search.samples.len())?;
        let (width, widest) = (len.div_ceil(POINTS * group), WIDEST * POINTS * group);
        // Reading the samples twice beats two passes, unless those are in 16-bit floats. Such a
        // program is slow to compile, so it serves the length below as well.
        let wants_two_parts = |length: &Length| length.fft_len == 2 * widest && length.has_series(length.pulses);
        let (len, width, most_parts) =
            if [widest, 2 * widest].contains(&len) && search.plan.lengths.iter().any(wants_two_parts) {
                (None, WIDEST, 2)
            } else {
                (Some(len).filter(|&len| len > SHORT || width > 1), width, 1)
            };
        let source = Source::Spectra { len, width, most_parts, native_sine: self.native_sine };
        (width <= WIDEST).then_some(Recipe { source, group })
    }

    fn two_passes(self, len: usize, purpose: Purpose) -> Option<Recipe> {
        // The autocorrelation makes each of its columns from four rows.
        let rows_at_once = if purpose == Purpose::Autocorr { 4 } else { 1 };
        let group = self.transform_group(len / purpose.tiles_at_once())?;
        let tile = POINTS * group;
        let fits = |&first: &usize| {
            (POINTS * rows_at_once..=tile / 2).contains(&first)
                && (POINTS..=tile / rows_at_once.max(2)).contains(&(len / first))
        };
        // Up to 256 points, a pass goes through local memory only once.
        let ideal = (len.ilog2() / 2).max(8);
        let first_pass =
            (0..len.ilog2()).map(|bits| 1 << bits).filter(fits).min_by_key(|first| first.ilog2().abs_diff(ideal))?;
        Some(Recipe { source: Source::Passes { len, first_pass, purpose, native_sine: self.native_sine }, group })
    }
}

/// Bytes of the working buffers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sizes {
    /// The powers take one of these two, and scratch space the other.
    pub large: usize,
    pub small: usize,
    pub spike_peaks: usize,
    pub autocorr_peaks: usize,
    pub means: usize,
    pub sieved: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// For spikes, and for the powers that the searches over time need.
    pub spectra: Option<Recipe>,
    pub peaks: Option<Recipe>,
    /// The same as `spectra`, unless that has to give powers.
    pub autocorr: Option<Recipe>,
    pub gaussians: Option<Recipe>,
    pub segments: Option<Recipe>,
    /// The work-group size, for the program of each number of terms.
    pub pulse_group: Option<usize>,
    pub per_pair: Sizes,
    pub powers_are_larger: bool,
    /// Pairs that the buffers hold.
    pub at_once: usize,
    /// Pairs whose peaks they hold.
    pub batch: usize,
}

impl Layout {
    /// A search that the device cannot hold gets no recipe.
    pub fn new(search: &Search, index: usize, limits: Limits) -> Self {
        Self::fit(search, index, limits).unwrap_or_default()
    }

    fn fit(search: &Search, index: usize, limits: Limits) -> Option<Self> {
        let length = &search.plan.lengths[index];
        let &Length { fft_len, spectra, segments, .. } = length;
        let samples = search.samples.len();
        let recipe = |source, group| Recipe { source, group };

        let has_series = length.has_series(length.pulses);
        let autocorr = limits.two_passes(fft_len, Purpose::Autocorr).filter(|_| length.autocorrs);
        let transform = autocorr
            .filter(|_| !has_series)
            .or_else(|| limits.one_pass(fft_len, search))
            .or_else(|| limits.two_passes(fft_len, if has_series { Purpose::Powers } else { Purpose::Peaks }))?;
        let (points, reach) = (search.settings.gauss_pot_length, search.beam.reach);
        let gaussians = limits
            .group_for(SERIES_GROUP, |group| 104 * (points + 1) + 16 * group)
            .filter(|_| length.gaussians && points <= 128);
        let strips = limits.group_for(256, |group| 112 * group).filter(|_| segments.count > 0 && fft_len >= STRIP);
        let stretches = fft_len * segments.count;
        let (quanta, means) = (2 * stretches * (segments.len + PADDING), 4 * stretches);
        let pulses = strips.filter(|_| length.pulses && quanta <= limits.buffer && means <= limits.buffer / 8);

        let between_passes = |recipe: Recipe| match recipe.source {
            Source::Passes { .. } => samples * if recipe.uses_halves() { 4 } else { 8 },
            _ => 0,
        };
        let sums = if gaussians.is_some() && spectra / points >= LONG_RUN { 4 * points * fft_len } else { 0 };
        let (quanta, own_means) = if pulses.is_some() { (quanta, means) } else { (0, 0) };
        let scratch = quanta.max(sums).max(between_passes(transform)).max(autocorr.map_or(0, between_passes));
        let powers = samples * if has_series { 4 } else { 2 };
        let peaks = |recipe: Recipe| 8 * spectra * recipe.parts(fft_len);
        let per_pair = Sizes {
            large: scratch.max(powers),
            small: scratch.min(powers),
            spike_peaks: peaks(transform),
            autocorr_peaks: autocorr.map_or(0, peaks),
            means: own_means,
            sieved: if segments.len <= LONGEST_SEGMENT && means <= limits.buffer / 8 { means } else { 0 },
        };
        let lesser = per_pair.spike_peaks.max(per_pair.means).max(per_pair.sieved);
        let at_once = limits.buffer / per_pair.large.max(2 * per_pair.small).max(8 * lesser);
        (at_once > 0 && size_of_val(&search.samples[..]) <= limits.buffer).then(|| Self {
            spectra: Some(transform),
            peaks: limits.group_for(256, |group| 8 * group).map(|group| recipe(Source::Peaks, group)),
            autocorr,
            gaussians: gaussians.map(|group| recipe(Source::Gaussians { points, reach }, group)),
            segments: strips.map(|group| recipe(Source::Segments, group)),
            pulse_group: pulses.map(|group| group.min(limits.pulse_group)),
            per_pair,
            powers_are_larger: powers > scratch,
            at_once,
            batch: at_once.max(limits.buffer / 256 / per_pair.spike_peaks.max(per_pair.autocorr_peaks)),
        })
    }

    /// The greatest [`Recipe::slack`] of these searches.
    pub fn slack(&self, kinds: PerKind<bool>) -> f32 {
        let transforms = [self.spectra.filter(|_| kinds[Kind::Spike]), self.autocorr.filter(|_| kinds[Kind::Autocorr])];
        transforms.into_iter().flatten().map(Recipe::slack).fold(0.0, f32::max)
    }

    pub fn holds(&self) -> PerKind<bool> {
        PerKind::from_fn(|kind| match kind {
            Kind::Spike => self.spectra.is_some(),
            Kind::Autocorr => self.autocorr.is_some(),
            Kind::Gaussian => self.gaussians.is_some(),
            Kind::Pulse => self.pulse_group.is_some(),
            Kind::Triplet => self.segments.is_some(),
        })
    }
}
