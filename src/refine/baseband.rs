//! The narrow band around a tone, mixed down so that the tone's track lies at frequency 0, and the estimators that
//! work on it: of the track's error, of when the tone was on, and of its power and width.
//!
//! Bin 0 of a spectrum is just the sum of its samples, so most of these need no FFT. Lengths are in the baseband's
//! samples, and frequencies in turns per such sample.

use std::f64::consts::PI;
use std::ops::{Add, Neg, Range};

use num_complex::Complex64;
use rustfft::FftPlanner;

use crate::science::gamma::minus_ln_p;
use crate::science::modulation_index;
use crate::science::spectra::turn;
use crate::science::tones::Stamp;

/// To try corrections quickly, each spectrum's samples are first summed in this many parts. The tone's phase hardly
/// moves within one.
const PARTS_IN_SPECTRUM: usize = 8;

/// A blip has at least this log-likelihood ratio, if its powers are not capped.
const LEAST_LN_RATIO_OF_BLIP: f64 = 25.0;

/// It is sought in spectra that are these many times shorter, since a long track seldom meets it exactly.
const BLIP_DIVISIONS: [usize; 2] = [4, 16];

/// A tone that lasts has this −ln p even without its brightest moment.
const LEAST_MINUS_LN_P_BESIDE_BLIP: f64 = 9.0;

/// A track is bent only if that gains this much power, in units of the noise, so that noise seldom bends a straight one.
const LEAST_GAIN_FROM_SAG: f64 = 4.0;

/// A sag moves most of a track less than a tilt does, so it is tried in steps that are this much greater.
const SAG_STEP_FACTOR: f64 = 1.5;

/// The times at which a tone starts and ends are found to one part in this many.
const PRESENCE_INTERVALS: usize = 150;

/// A tone counts as always on, unless a shorter time has a log-likelihood that is higher by this much.
const PART_TIME_PENALTY: f64 = 8.0;

/// As in the search, no bright spectrum counts for more than this many times the noise.
const POWER_CAP: f64 = 16.0;

/// How steady and how polarised a tone is, is measured in at least this many parts of its time.
const MODULATION_INTERVALS: usize = 16;

/// A stamp has at most this many rows, and this many columns on each side of the track.
const STAMP_ROWS: usize = 12;
const STAMP_HALF_WIDTH: usize = 16;

pub struct ToneBaseband {
    /// The layout is [polarisation][sample]. They are not conjugated, and have a noise power of 1.
    pub samples: Vec<Vec<Complex64>>,
    /// Each sample's noise power, summed over the polarisations. It is 0 in a gap.
    pub noise: Vec<f64>,
    /// How many of the subband's samples there are for each of these.
    pub decimation: f64,
}

/// A change to a track's frequency: a straight line from the baseband's start to its end, and a parabola.
#[derive(Clone, Copy)]
pub struct Correction {
    pub at_start: f64,
    pub at_end: f64,
    /// How much higher the parabola lies at the ends than in the middle. Its mean is 0.
    pub sag: f64,
}

impl Correction {
    pub const NONE: Self = Self { at_start: 0.0, at_end: 0.0, sag: 0.0 };

    /// The change after some share of the baseband.
    pub fn at(self, share: f64) -> f64 {
        self.at_start + (self.at_end - self.at_start) * share + self.sag * ((2.0 * share - 1.0).powi(2) - 1.0 / 3.0)
    }

    /// The phasors that dechirp `len` samples by this, for every `step`th sample from `first` on.
    fn phasors(self, len: f64, first: f64, step: f64) -> impl Iterator<Item = Complex64> {
        // The phase is a cubic with these coefficients, counted in steps. Its third difference is constant.
        let share = first / len;
        let linear = -step * self.at(share);
        let quadratic =
            -step * step / len * ((self.at_end - self.at_start) / 2.0 + 2.0 * self.sag * (2.0 * share - 1.0));
        let cubic = -step.powi(3) / (len * len) * 4.0 / 3.0 * self.sag;
        let jerk = turn(6.0 * cubic);
        let start = [Complex64::ONE, turn(linear + quadratic + cubic), turn(2.0 * quadratic + 6.0 * cubic)];
        let advance = move |&[phasor, rotation, acceleration]: &[Complex64; 3]| {
            Some([phasor * rotation, rotation * acceleration, acceleration * jerk])
        };
        std::iter::successors(Some(start), advance).map(|[phasor, ..]| phasor)
    }
}

impl Add for Correction {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { at_start: self.at_start + other.at_start, at_end: self.at_end + other.at_end, sag: self.sag + other.sag }
    }
}

impl Neg for Correction {
    type Output = Self;

    fn neg(self) -> Self {
        Self { at_start: -self.at_start, at_end: -self.at_end, sag: -self.sag }
    }
}

/// A Lorentzian line that has been fitted to a tone.
#[derive(Clone, Copy)]
pub struct LineProfile {
    /// The tone's power, over the noise of one polarisation's sample.
    pub power: f64,
    /// The full width at half maximum.
    pub width: f64,
    /// −2 ln of the fit's likelihood, with a penalty for having any width.
    misfit: f64,
}

/// What spectra of one length keep in bin 0, summed over all of them.
struct KeptPower {
    fft_len: f64,
    /// The mean of the noise's power, and the power above that.
    noise: f64,
    excess: f64,
}

impl KeptPower {
    /// The variance of the excess, if the tone gives `expected` and such spectra keep a `share` of it.
    fn variance(&self, expected: f64, share: f64) -> f64 {
        // The terms are for the noise, its beat with the tone, the tone's own fluctuation, and a 2% error of the model.
        // A tone that is not coherent within a spectrum fluctuates as noise does.
        let fluctuation = (1.0 - share).max(0.1) * expected * expected / self.noise;
        self.noise + 2.0 * expected + fluctuation + (0.02 * expected).powi(2)
    }
}

/// The share of a Lorentzian line's power that a spectrum keeps in one bin. `width` is its full width at half maximum.
pub fn kept_in_bin(width: f64, fft_len: f64) -> f64 {
    let coherence_times = PI * width * fft_len;
    if coherence_times > 1e-4 {
        2.0 * (coherence_times - 1.0 + (-coherence_times).exp()) / (coherence_times * coherence_times)
    } else {
        1.0
    }
}

impl ToneBaseband {
    /// The number of samples in each polarisation.
    pub fn len(&self) -> usize {
        self.noise.len()
    }

    /// The power in bin 0 of each spectrum within a range of samples, summed over the polarisations.
    fn powers(&self, range: Range<usize>, fft_len: usize) -> impl Iterator<Item = f64> {
        range.clone().step_by(fft_len).map(move |start| {
            let end = range.end.min(start + fft_len);
            let power_of = |samples: &Vec<Complex64>| samples[start..end].iter().sum::<Complex64>().norm_sqr();
            self.samples.iter().map(power_of).sum::<f64>() / (end - start) as f64
        })
    }

    /// What noise alone gives on average for the sum of [`Self::powers`].
    fn expected_noise(&self, range: Range<usize>, fft_len: usize) -> f64 {
        self.noise[range].chunks(fft_len).map(|spectrum| spectrum.iter().sum::<f64>() / spectrum.len() as f64).sum()
    }

    /// −ln of the chance that noise gives so much power along the track, in spectra of some length.
    pub fn minus_ln_p(&self, range: Range<usize>, fft_len: usize) -> f64 {
        minus_ln_p(self.expected_noise(range.clone(), fft_len).max(1.0), self.powers(range, fft_len).sum())
    }

    /// Dechirps the samples, so that the corrected track lies at frequency 0.
    pub fn apply(&mut self, correction: Correction) {
        let len = self.len() as f64;
        let mut phase = 0.0;
        for n in 0..self.len() {
            let phasor = turn(phase);
            self.samples.iter_mut().for_each(|samples| samples[n] *= phasor);
            phase = (phase - correction.at((n as f64 + 0.5) / len)).fract();
        }
    }

    /// Of the corrections of up to about a bin, the one that puts most power into bin 0 of spectra of some length.
    pub fn best_correction(&self, fft_len: usize) -> Correction {
        let len = self.len() as f64;
        let part_len = fft_len.div_ceil(PARTS_IN_SPECTRUM);
        let parts_in_spectrum = fft_len / part_len;
        let sum_parts = |samples: &Vec<Complex64>| samples.chunks(part_len).map(|part| part.iter().sum()).collect();
        // The layout is [polarisation][part].
        let parts: Vec<Vec<Complex64>> = self.samples.iter().map(sum_parts).collect();

        let mut phasors = Vec::new();
        let mut power_with = |correction: Correction| {
            let first_middle = (part_len - 1) as f64 / 2.0;
            phasors.clear();
            phasors.extend(correction.phasors(len, first_middle, part_len as f64).take(parts[0].len()));
            let mut power = 0.0;
            for polarisation in &parts {
                for (sums, phasors) in polarisation.chunks(parts_in_spectrum).zip(phasors.chunks(parts_in_spectrum)) {
                    power += sums.iter().zip(phasors).map(|(sum, phasor)| sum * phasor).sum::<Complex64>().norm_sqr();
                }
            }
            power
        };

        // Ever finer grids are searched, each centred on the best point so far. A point must gain some power to be taken.
        let mut best = (Correction::NONE, power_with(Correction::NONE));
        let mut improve = |steps: Vec<Correction>, least_gain: f64| {
            let (centre, power) = best;
            let tried = steps.into_iter().map(|step| (centre + step, power_with(centre + step)));
            let better = tried.filter(|&(_, new_power)| new_power > power + least_gain);
            let winner = better.reduce(|winner, next| if next.1 > winner.1 { next } else { winner });
            best = winner.unwrap_or(best);
            winner.is_some()
        };
        let grids = [(2, 0.4), (1, 0.15), (1, 0.05)].map(|(steps_each_side, step_bins)| {
            (-steps_each_side..=steps_each_side).map(move |steps| f64::from(steps) * step_bins / fft_len as f64)
        });
        let lines_on = |grid: usize| {
            let from = |at_start| grids[grid].clone().map(move |at_end| Correction { at_start, at_end, sag: 0.0 });
            Vec::from_iter(grids[grid].clone().flat_map(from))
        };
        for grid in 0..grids.len() {
            improve(lines_on(grid), 0.0);
        }
        // Only now is a sag tried, since it could otherwise make up for a line that is not yet the best.
        for (grid, offsets) in grids.iter().enumerate() {
            let sags = offsets.clone().map(|offset| Correction { sag: SAG_STEP_FACTOR * offset, ..Correction::NONE });
            if improve(sags.collect(), LEAST_GAIN_FROM_SAG * fft_len as f64) {
                for finer in (grid + 1).min(grids.len() - 1)..grids.len() {
                    improve(lines_on(finer), 0.0);
                }
            }
        }
        let (correction, _) = best;
        correction
    }

    /// The range of samples in which the tone is most likely on, as spectra of some length show it.
    pub fn presence(&self, fft_len: usize) -> Range<usize> {
        let (present, _) = self.likeliest_presence(fft_len, POWER_CAP);
        // The cap keeps a crossing line from passing for the tone. But if all the rest is noise, the tone is a short blip.
        let [(blip, ln_ratio), (wider_blip, wider_ln_ratio)] =
            BLIP_DIVISIONS.map(|division| self.likeliest_presence(fft_len.div_ceil(division), f64::INFINITY));
        let blip = if ln_ratio >= wider_ln_ratio { blip } else { wider_blip };
        let others = [0..blip.start, blip.end..self.len()];
        let noise: f64 = others.iter().map(|range| self.expected_noise(range.clone(), fft_len)).sum();
        let power: f64 = others.into_iter().flat_map(|range| self.powers(range, fft_len)).sum();
        let is_blip = ln_ratio.max(wider_ln_ratio) >= LEAST_LN_RATIO_OF_BLIP
            && 2 * blip.len() < present.len()
            && minus_ln_p(noise.max(1.0), power) < LEAST_MINUS_LN_P_BESIDE_BLIP;
        if is_blip { blip } else { present }
    }

    /// The likeliest range and its log-likelihood ratio, to which `PART_TIME_PENALTY` is added if it is the whole time. No
    /// spectrum counts for more than `power_cap`.
    fn likeliest_presence(&self, fft_len: usize, power_cap: f64) -> (Range<usize>, f64) {
        let interval_len = fft_len * self.len().div_ceil(fft_len * PRESENCE_INTERVALS);
        let cap = power_cap * self.samples.len() as f64;
        // These are running sums over all intervals before each one.
        let mut power_before = vec![0.0];
        let mut noise_before = vec![0.0];
        for (index, start) in (0..self.len()).step_by(interval_len).enumerate() {
            let interval = start..self.len().min(start + interval_len);
            let power: f64 = self.powers(interval.clone(), fft_len).map(|power| power.min(cap)).sum();
            power_before.push(power_before[index] + power);
            noise_before.push(noise_before[index] + self.expected_noise(interval, fft_len));
        }
        // This compares a raised mean power in some intervals with noise alone.
        let log_likelihood_ratio = |start: usize, end: usize| {
            let power: f64 = power_before[end] - power_before[start];
            let noise = f64::max(noise_before[end] - noise_before[start], 1e-3);
            if power > noise { power - noise - noise * (power / noise).ln() } else { 0.0 }
        };

        let intervals = power_before.len() - 1;
        let mut best = 0..intervals;
        let mut best_ratio = log_likelihood_ratio(0, intervals) + PART_TIME_PENALTY;
        for start in 0..intervals {
            for end in start + 1..=intervals {
                let ratio = log_likelihood_ratio(start, end);
                if ratio > best_ratio {
                    best = start..end;
                    best_ratio = ratio;
                }
            }
        }
        (best.start * interval_len..self.len().min(best.end * interval_len), best_ratio)
    }

    /// Fits a Lorentzian line to a range of samples. The wider a line is, the less of it a long spectrum keeps in one
    /// bin, so the fit compares spectra of `shortest_len` samples, of twice that, and so on.
    pub fn line_profile(&self, range: Range<usize>, shortest_len: usize) -> LineProfile {
        let lengths = std::iter::successors(Some(shortest_len.min(range.len())), |len| Some(2 * len));
        let lengths = lengths.take_while(|&len| len <= range.len());
        let live_samples = (self.noise[range.clone()].iter().sum::<f64>() / self.samples.len() as f64).max(1.0);
        let kept: Vec<KeptPower> = lengths.map(|len| self.kept_power(range.clone(), len)).collect();

        let widths = std::iter::successors(Some(0.5 / range.len() as f64), |width| Some(width * 1.2));
        let mut best = fit_at_width(&kept, 0.0);
        for width in widths.take_while(|width| width * shortest_len as f64 <= 2.0) {
            let profile = fit_at_width(&kept, width);
            if profile.misfit < best.misfit {
                best = profile;
            }
        }
        LineProfile { power: best.power / live_samples, ..best }
    }

    fn kept_power(&self, range: Range<usize>, fft_len: usize) -> KeptPower {
        let noise = self.expected_noise(range.clone(), fft_len);
        let excess = self.powers(range, fft_len).sum::<f64>() - noise;
        KeptPower { fft_len: fft_len as f64, noise: noise.max(1.0), excess }
    }

    /// The power along the track, in standard deviations of the noise, in spectra of some length.
    pub fn snr(&self, range: Range<usize>, fft_len: usize) -> f64 {
        let KeptPower { noise, excess, .. } = self.kept_power(range, fft_len);
        excess / noise.sqrt()
    }

    /// How much the tone's power varies from one part of a range to the next, as spectra of some length show it.
    pub fn modulation_index(&self, range: Range<usize>, fft_len: usize) -> Option<f64> {
        let fft_len = fft_len.min(range.len().div_ceil(MODULATION_INTERVALS));
        let spectra = (range.len() / fft_len / MODULATION_INTERVALS).max(1);
        let shape = (spectra * self.samples.len()) as f64;
        let starts = (range.start..=range.end - spectra * fft_len).step_by(spectra * fft_len);
        let intervals = starts.map(|start| start..start + spectra * fft_len);
        let outside_gaps = intervals.filter(|interval| self.expected_noise(interval.clone(), fft_len) > 0.97 * shape);
        let kept_powers = outside_gaps.map(|interval| self.kept_power(interval, fft_len));
        modulation_index(&Vec::from_iter(kept_powers.map(|kept| kept.excess / kept.noise)), shape)
    }

    /// The polarised share of the tone's power, from the Stokes parameters of spectra of some length. Returns `None`
    /// for one polarisation. Each polarisation has been scaled to its own noise.
    pub fn polarisation_degree(&self, range: Range<usize>, fft_len: usize) -> Option<f64> {
        let [first, second] = &self.samples[..] else { return None };
        // Any one spectrum is wholly polarised, so there must be several.
        let fft_len = fft_len.min(range.len().div_ceil(MODULATION_INTERVALS));
        let mut difference = 0.0;
        let mut product = Complex64::ZERO;
        let mut bias = 0.0;
        let mut power = 0.0;
        let bin_zero = |samples: &[Complex64]| samples.iter().sum::<Complex64>() / (samples.len() as f64).sqrt();
        let of_second = second[range.clone()].chunks(fft_len).map(bin_zero);
        for (x, y) in first[range.clone()].chunks(fft_len).map(bin_zero).zip(of_second) {
            difference += x.norm_sqr() - y.norm_sqr();
            product += x * y.conj();
            bias += (x.norm_sqr() + y.norm_sqr()).powi(2);
            power += x.norm_sqr() + y.norm_sqr();
        }
        // Only the products between different spectra count, since a spectrum's product with itself holds its noise.
        let count = range.len().div_ceil(fft_len) as f64;
        let polarised =
            ((difference * difference + 4.0 * product.norm_sqr() - bias) * count / (count - 1.0)).max(0.0).sqrt();
        let total = power - self.expected_noise(range, fft_len);
        (total > 0.0 && count > 1.0).then(|| (polarised / total).min(1.0))
    }

    /// A small waterfall around the track, from spectra that are zero-padded to twice their length as in the search.
    /// Its axes are in the subband's units.
    pub fn stamp(&self, fft_len: usize) -> Stamp {
        let fft = FftPlanner::new().plan_fft_forward(2 * fft_len);
        let row_len = fft_len * self.len().div_ceil(fft_len * STAMP_ROWS);
        // A row that was only partly filled would show a tone as fading, so the rows overlap a little instead.
        let rows = self.len().div_ceil(row_len);
        let start_of = |row: usize| row * self.len().saturating_sub(row_len) / (rows - 1).max(1);
        let half_width = STAMP_HALF_WIDTH.min(fft_len - 1);
        let mut values = Vec::new();
        let row_from = |start: usize| {
            let end = self.len().min(start + row_len);
            let noise = self.noise[start..end].iter().sum::<f64>().max(1.0);
            let mut powers = vec![0.0; 2 * half_width + 1];
            for samples in self.samples.iter().flat_map(|samples| samples[start..end].chunks(fft_len)) {
                values.clear();
                values.extend_from_slice(samples);
                values.resize(2 * fft_len, Complex64::ZERO);
                fft.process(&mut values);
                values.rotate_right(half_width);
                powers.iter_mut().zip(&values).for_each(|(power, value)| *power += (value.norm_sqr() / noise) as f32);
            }
            powers
        };
        Stamp {
            powers: (0..rows).map(start_of).map(row_from).collect(),
            step: 0.5 / fft_len as f64 / self.decimation,
            seconds: (0.0, self.len() as f64 * self.decimation),
        }
    }
}

/// Fits the summed power of a line with a given width, by weighted least squares. The weights depend on the power, so a
/// first fit gives those of the second.
fn fit_at_width(kept: &[KeptPower], width: f64) -> LineProfile {
    let share_in = |kept: &KeptPower| kept_in_bin(width, kept.fft_len);
    let fit_with = |expected_in: &dyn Fn(&KeptPower) -> f64| {
        let weight_of = |kept: &KeptPower| share_in(kept) / kept.variance(expected_in(kept), share_in(kept));
        let weighted_excess: f64 = kept.iter().map(|kept| weight_of(kept) * kept.excess).sum();
        (weighted_excess / kept.iter().map(|kept| weight_of(kept) * share_in(kept)).sum::<f64>()).max(0.0)
    };
    let rough_power = fit_with(&|kept| kept.excess.max(0.0));
    let power = fit_with(&|kept| rough_power * share_in(kept));
    let misfit_in = |kept: &KeptPower| {
        let expected = power * share_in(kept);
        let variance = kept.variance(expected, share_in(kept));
        (kept.excess - expected).powi(2) / variance + variance.ln()
    };
    // A width is one more parameter, which costs 2 as in Akaike's information criterion.
    let penalty = if width > 0.0 { 2.0 } else { 0.0 };
    LineProfile { power, width, misfit: kept.iter().map(misfit_in).sum::<f64>() + penalty }
}
