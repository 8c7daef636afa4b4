//! How the pairs of one FFT length fit a device: programs, work-groups and buffers.

use super::programs::{Fft, Recipe, Source};
use super::{DeviceInfo, Tuning};
use crate::science::{Kind, Length, Pair, PerKind, Search};
use crate::screen::quanta::Quanta;

/// Points that a work-item of a transform holds.
pub const POINTS: usize = 16;

/// Bins in a strip.
pub const STRIP: usize = 8;

/// What we use of a device.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub group: usize,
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
    fn transform(self, len: usize, whole: usize, two_passes: bool) -> Option<(Fft, usize)> {
        let group = self.group_for((1 << whole.trailing_zeros()) / POINTS, |group| 8 * (18 * group + 16))?;
        let (tile, fft) = (POINTS * group, Fft { len, first_pass: None, native_sine: self.native_sine });
        if len <= tile && !two_passes {
            return Some((fft, group));
        }
        let balanced = 1 << (len.ilog2() / 2);
        let first = (len / POINTS).min(balanced.max(256)).min(tile / 2);
        (first >= POINTS && len / first <= tile / 2).then_some((Fft { first_pass: Some(first), ..fft }, group))
    }
}

/// Bytes of the working buffers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sizes {
    /// Between a transform's passes, and then for summed runs and for quanta.
    pub scratch: usize,
    pub powers: usize,
    /// For a transform's peaks, and then for the segments' means.
    pub summaries: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub spectra: Option<Recipe>,
    pub peaks: Option<Recipe>,
    pub autocorr: Option<Recipe>,
    pub gaussians: Option<Recipe>,
    pub segments: Option<Recipe>,
    pub pulses: Option<Recipe>,
    pub per_pair: Sizes,
    /// Pairs that the buffers hold.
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

        let (fft, group) = limits.transform(fft_len, samples, false)?;
        let autocorr = limits.transform(fft_len / 2, fft_len / 2, true).filter(|_| length.autocorrs);
        let points = search.settings.gauss_pot_length;
        let gaussians = limits
            .group_for(64, |group| 4 * ((group + 3) * points + 7 * group + 4))
            .filter(|_| length.gaussians && points <= 128);
        let strips = limits.group_for(256, |group| 104 * group).filter(|_| segments.count > 0 && fft_len >= STRIP);
        let (quanta, means) = (2 * fft_len * segments.count * (segments.len + 1), 4 * fft_len * segments.count);
        let pulses = strips.filter(|_| length.pulses && quanta <= limits.buffer && means <= limits.buffer / 8);
        let block_depth = || Quanta::new(search.folds(Pair::representing(&search.plan, index))).block_depth;

        let smallest_tile = POINTS * autocorr.map_or(group, |(_, own)| own.min(group));
        let if_pulses = |bytes| if pulses.is_some() { bytes } else { 0 };
        let per_pair = Sizes {
            scratch: if_pulses(quanta)
                .max(if gaussians.is_some() { 4 * points * fft_len } else { 0 })
                .max(if fft.first_pass.is_some() || autocorr.is_some() { 8 * samples } else { 0 }),
            powers: 4 * samples,
            summaries: if_pulses(means).max(8 * spectra.max(samples / smallest_tile)),
        };
        let batch = limits.buffer / (8 * samples).max(per_pair.scratch).max(8 * per_pair.summaries);
        (batch > 0).then(|| Self {
            spectra: Some(recipe(Source::Spectra(fft), group)),
            peaks: limits.group_for(256, |group| 8 * group).map(|group| recipe(Source::Peaks, group)),
            autocorr: autocorr.map(|(fft, group)| recipe(Source::Autocorr(fft), group)),
            gaussians: gaussians.map(|group| recipe(Source::Gaussians { points }, group)),
            segments: strips.map(|group| recipe(Source::Segments, group)),
            pulses: pulses.map(|group| recipe(Source::Pulses { block_depth: block_depth() }, group)),
            per_pair,
            batch,
        })
    }

    pub fn holds(&self) -> PerKind<bool> {
        PerKind::from_fn(|kind| match kind {
            Kind::Spike => self.spectra.is_some(),
            Kind::Autocorr => self.autocorr.is_some(),
            Kind::Gaussian => self.gaussians.is_some(),
            Kind::Pulse => self.pulses.is_some(),
            Kind::Triplet => self.segments.is_some(),
        })
    }
}
