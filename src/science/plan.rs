//! Which pairs of drift rate and FFT length are searched, and for what.

use std::ops::Range;

use super::gamma::sum_threshold;
use super::numbers::round;
use super::segments::Segments;
use super::settings::{BadSetting, limits};
use super::{Kind, PerKind, Settings, Transit};

/// One drift rate at one FFT length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pair {
    /// The drift rate in units of [`Plan::drift_unit`].
    pub drift_index: i64,
    /// Which of [`Plan::lengths`].
    pub length: u8,
    pub pulses: bool,
}

impl Pair {
    /// Its place in search order.
    fn rank(self) -> (i64, bool, u8) {
        (self.drift_index.abs(), self.drift_index < 0, self.length)
    }

    /// A pair with every search that any of one length has.
    pub fn representing(plan: &Plan, length: usize) -> Self {
        Self { drift_index: 0, length: length as u8, pulses: plan.lengths[length].pulses }
    }
}

/// What all the pairs of one FFT length share.
#[derive(Clone, Debug)]
pub struct Length {
    pub fft_len: usize,
    pub spectra: usize,
    pub spikes: bool,
    pub autocorrs: bool,
    pub gaussians: bool,
    pub triplets: bool,
    /// Whether any pair of this length has the pulse search.
    pub pulses: bool,
    /// Empty without triplets or pulses.
    pub segments: Segments,
    pub step_hz_per_s: f64,
}

impl Length {
    /// Whether a search of a bin over time is made, so that a pair's powers must be kept.
    pub fn has_series(&self, pulses: bool) -> bool {
        self.gaussians || self.triplets || pulses
    }
}

#[derive(Clone, Debug)]
pub struct Plan {
    /// By rising FFT length.
    pub lengths: Vec<Length>,
    /// In search order.
    pub pairs: Vec<Pair>,
    /// Hz/s.
    pub drift_unit: f64,
}

impl Plan {
    pub fn length(&self, pair: Pair) -> &Length {
        &self.lengths[usize::from(pair.length)]
    }

    pub fn index_of(&self, drift_index: i64, length: u8) -> Option<usize> {
        self.pairs.binary_search_by_key(&Pair { drift_index, length, pulses: false }.rank(), |pair| pair.rank()).ok()
    }

    pub fn drift_hz_per_s(&self, pair: Pair) -> f64 {
        pair.drift_index as f64 * self.drift_unit
    }

    pub fn searches(&self, pair: Pair, kind: Kind) -> bool {
        let length = self.length(pair);
        match kind {
            Kind::Spike => length.spikes,
            Kind::Autocorr => length.autocorrs,
            Kind::Gaussian => length.gaussians,
            Kind::Pulse => pair.pulses,
            Kind::Triplet => length.triplets,
        }
    }

    /// About how many values the pair's pulse search adds up.
    pub fn fold_additions(&self, pair: Pair) -> f64 {
        let Length { fft_len, segments, .. } = self.length(pair);
        let per_segment = 0.41 * (segments.len as f64).powi(2);
        if pair.pulses { per_segment * (segments.count * (fft_len - 1)) as f64 } else { 0.0 }
    }

    /// A nominal count of operations, weighted to follow the time that a screen takes.
    pub fn cost(&self, pair: Pair) -> f64 {
        let length = self.length(pair);
        let extra = |kind, weight| if self.searches(pair, kind) { weight } else { 0.0 };
        let per_sample = 20.0
            + 5.0 * f64::from(length.fft_len.ilog2())
            + extra(Kind::Autocorr, 70.0)
            + extra(Kind::Gaussian, 45.0)
            + extra(Kind::Triplet, 35.0);
        per_sample * (length.fft_len * length.spectra) as f64 + 0.8 * self.fold_additions(pair)
    }

    /// The pairs from `first` on that fit a budget, and at least one.
    pub fn within(&self, first: usize, budget: f64) -> Range<usize> {
        let costs = self.pairs[first..].iter().scan(0.0, |sum, &pair| {
            *sum += self.cost(pair);
            Some(*sum)
        });
        first..first + costs.take_while(|&sum| sum <= budget).count().max(1)
    }

    pub fn cost_of(&self, pairs: &[Pair]) -> f64 {
        pairs.iter().map(|&pair| self.cost(pair)).sum()
    }
}

/// What a plan is made from.
pub struct Planner<'a> {
    pub samples: usize,
    pub sample_rate: f64,
    pub settings: &'a Settings,
    pub transit: Transit,
    pub kinds: PerKind<bool>,
}

impl Planner<'_> {
    pub fn plan(&self) -> Result<Plan, BadSetting> {
        let settings = self.settings;
        let fft_lens = (0..usize::BITS).map(|bit| 1 << bit).filter(|n| settings.analysis_fft_lengths & n != 0);
        let fft_lens: Vec<usize> = fft_lens.collect();
        let longest_for_pulses = fft_lens.iter().copied().filter(|&n| self.can_hold_pulse(n)).max();
        let lengths = fft_lens.iter().map(|&n| self.length(n, longest_for_pulses));
        let lengths = lengths.collect::<Result<Vec<_>, _>>()?;
        let drift_unit = lengths.iter().map(|length| length.step_hz_per_s).fold(f64::INFINITY, f64::min);

        let limit = |length: &Length| {
            let ranges = settings.chirps.iter().filter(|range| range.fft_lengths & length.fft_len != 0);
            ranges.map(|range| range.limit_hz_per_s).fold(-1.0, f64::max)
        };
        let count: f64 = lengths.iter().map(|length| 2.0 * limit(length).max(0.0) / length.step_hz_per_s).sum();
        if count > limits::PAIRS as f64 {
            let cause = format!("gives {count:.3e} pairs of drift rate and FFT length; the limit is {}", limits::PAIRS);
            return Err(BadSetting::new("chirp_resolution", cause));
        }

        let mut pairs = Vec::with_capacity(count as usize + lengths.len());
        for (index, length) in lengths.iter().enumerate() {
            let limit = limit(length);
            let rates = std::iter::successors(Some(0.0), |rate| Some(rate + length.step_hz_per_s));
            for (j, rate) in rates.take_while(|&rate| rate <= limit).enumerate() {
                let drift_index = round(rate / drift_unit) as i64;
                let pulses = length.pulses && (!self.transit.is_drift_scan || j % 2 == 0);
                let pair = Pair { drift_index, length: index as u8, pulses };
                pairs.push(pair);
                if j > 0 {
                    pairs.push(Pair { drift_index: -drift_index, ..pair });
                }
            }
        }
        pairs.sort_unstable_by_key(|pair| pair.rank());
        pairs.dedup_by_key(|pair| (pair.drift_index, pair.length));
        if pairs.is_empty() {
            return Err(BadSetting::new("fft_len_flags", "no drift range has one of analysis_fft_lengths"));
        }
        Ok(Plan { lengths, pairs, drift_unit })
    }

    /// Samples in a segment.
    fn span(&self) -> f64 {
        self.samples as f64 / (self.transit.beams.max(1.0) * self.settings.pulse_beams)
    }

    fn short_enough_for_pulses(&self, fft_len: usize) -> bool {
        let longest = (self.span() / self.settings.pulse_min as f64).floor();
        let has_segments = self.kinds[Kind::Pulse] || self.kinds[Kind::Triplet];
        has_segments && fft_len as f64 <= longest && fft_len <= self.settings.pulse_fft_max
    }

    /// Whether a segment's whole power could lift a fold over its threshold.
    fn can_hold_pulse(&self, fft_len: usize) -> bool {
        let len = round(self.span() / fft_len as f64) as usize;
        self.short_enough_for_pulses(fft_len)
            && sum_threshold((len / 2).div_ceil(2), 3, self.settings.pulse_thresh) <= len as f32
    }

    fn length(&self, fft_len: usize, longest_for_pulses: Option<usize>) -> Result<Length, BadSetting> {
        let &Self { samples, sample_rate, settings, transit, kinds } = self;
        let spectrum_time = fft_len as f64 / sample_rate;
        let resolves_beam = transit.is_drift_scan && fft_len <= samples / settings.gauss_pot_length;
        let coherent_time = if resolves_beam {
            2.0 * transit.seconds
        } else if self.short_enough_for_pulses(fft_len) && fft_len <= samples / settings.triplet_min {
            transit.seconds.min(transit.longest_dwell_s)
        } else {
            spectrum_time
        };
        let step_hz_per_s = settings.chirp_resolution / (coherent_time * spectrum_time);
        if !step_hz_per_s.is_normal() {
            let cause = format!("the drift step at FFT length {fft_len} comes to {step_hz_per_s}");
            return Err(BadSetting::new("chirp_resolution", cause));
        }

        let spectra = samples / fft_len;
        let (len, advance) = Segments::shape(spectra, samples as f64 / sample_rate, transit, settings);
        let shortest_triplet = settings.triplet_min.max((3.0 * settings.triplet_thresh).ceil() as usize);
        let triplets = kinds[Kind::Triplet] && (shortest_triplet..=settings.triplet_max).contains(&len);
        let pulses = kinds[Kind::Pulse]
            && fft_len as f64 >= (self.span() / settings.pulse_max as f64).ceil()
            && (resolves_beam || !transit.is_drift_scan)
            && longest_for_pulses.is_some_and(|longest| fft_len <= longest);
        if pulses && len > limits::PULSE_SEGMENT {
            let cause = format!("gives segments of {len} spectra; the limit is {}", limits::PULSE_SEGMENT);
            return Err(BadSetting::new("pulse_max", cause));
        }
        Ok(Length {
            fft_len,
            spectra,
            spikes: kinds[Kind::Spike]
                && settings.spikes_per_spectrum > 0
                && fft_len as f64 >= settings.spike_thresh.ceil(),
            autocorrs: kinds[Kind::Autocorr]
                && settings.autocorr_per_spectrum > 0
                && fft_len == settings.autocorr_fftlen,
            gaussians: kinds[Kind::Gaussian] && resolves_beam,
            triplets,
            pulses,
            segments: if triplets || pulses { Segments::new(spectra, len, advance)? } else { Segments::default() },
            step_hz_per_s,
        })
    }
}
