//! Measures a tone that the search has found: its track, when it was on, its power and its width.
//!
//! The narrow band around the tone is cut out of the subband's waterfall. The track is then fitted semi-coherently,
//! with ever longer spectra for as long as the tone stays coherent in them. Times are in the subband's samples, and
//! frequencies in turns per sample.

use std::f64::consts::PI;
use std::ops::Range;

use super::baseband::{Correction, ToneBaseband, kept_in_bin};
use super::rough_track::{SearchedSamples, TrackShape, rough_track};
use super::waterfall::{FEWEST_SAMPLES, Waterfall};
use crate::frontend::steady::SubtractedSinusoid;
use crate::frontend::whiten::{POWER_LIMIT, Whitener};
use crate::science::Detection;
use crate::science::tones::{Mask, ToneMethod, ToneSignal, Track};

/// Longer spectra are used for as long as they keep this share of the best −ln p.
const STILL_COHERENT_SHARE: f64 = 0.9;

/// A tone with this −ln p is no accident of the fit. Its track may be corrected in up to [`MOST_STEPS`] steps at each
/// length, and the time for which it was on is found in intervals that each have about the −ln p below.
const CLEAR_MINUS_LN_P: f64 = 45.0;
const MOST_STEPS: usize = 12;
const MINUS_LN_P_PER_INTERVAL: f64 = 2.8;
const MOST_INTERVALS: usize = 48;

/// A tone with this power in a frame's bin, over the noise, would mislead the measuring of others.
const MISLEADING_POWER: f64 = 1.5;

/// A traced curve may be off by this many of its bins, where the tone is faint.
const CURVE_ERROR_BINS: f64 = 2.0;

/// A straight track that has been given a sag becomes this many pieces.
const SAG_PIECES: f64 = 16.0;

/// A tone's figures, and what the search needs to know of it to go on.
pub struct Measurement {
    pub tone: Detection,
    /// Whether it is strong or need not be straight, and so may be found best in a subband that does not own its middle.
    pub is_widespread: bool,
    /// What the search must blank, so as not to find it again.
    pub mask: Mask,
}

/// Measures the tone of a detector's signal. The waterfall then knows the tone, and a strong one is erased from it. Returns
/// `None` if the detector has found only raised noise.
pub fn measure(waterfall: &mut Waterfall, signal: &ToneSignal, samples: SearchedSamples) -> Option<Measurement> {
    let sample_count = samples.count;
    let rough = rough_track(waterfall, signal, samples)?;
    let is_curved = rough.shape != TrackShape::Straight;
    let mut baseband = waterfall.baseband(&rough.track, rough.fft_len);

    // The baseband's lengths and frequencies count in its decimated samples.
    let decimation = baseband.decimation;
    let len = baseband.len();
    let shortest_len = ((rough.fft_len as f64 / decimation) as usize).clamp(1, len);
    let fit = fit_track(&mut baseband, shortest_len);
    let (start, end) = rough.track.span();
    let corrected = |time: f64| rough.track.frequency_at(time) + fit.correction.at(time / waterfall.len()) / decimation;
    // Sags that cancel leave a rounding error.
    let has_sag = fit.correction.sag.abs() * len as f64 > 1e-6;
    let track = if rough.track.is_straight() && has_sag {
        Track::sampled(&(start..end), (end - start) / SAG_PIECES, corrected)
    } else {
        rough.track.map(|time, _| (time, corrected(time)))
    };

    let present: Range<usize> = if is_curved {
        (start / decimation) as usize..len.min((end / decimation) as usize)
    } else if fit.best_minus_ln_p > CLEAR_MINUS_LN_P {
        // Each interval's power is capped, so a stronger tone needs more of them to show how much stronger it is.
        let intervals = ((fit.best_minus_ln_p / MINUS_LN_P_PER_INTERVAL) as usize).min(MOST_INTERVALS);
        baseband.presence(shortest_len.min(len.div_ceil(intervals)))
    } else {
        baseband.presence(shortest_len)
    };
    let coherent_len = fit.coherent_len.min(present.len());
    let frame_len = (waterfall.bins as f64 / decimation) as usize;
    let profile = baseband.line_profile(present.clone(), (shortest_len / 4).clamp(FEWEST_SAMPLES / 2, frame_len));
    let power = profile.power / decimation;
    let width = profile.width / decimation;

    let mut mask = mask_of(waterfall, track.clone(), power, width, rough.shape);
    if mask.core > 0.0 {
        waterfall.erase(&track, mask.core);
    }
    if rough.shape == TrackShape::Traced {
        mask.core = mask.core.max(CURVE_ERROR_BINS / rough.fft_len as f64);
    }
    let hidden_half_width = mask.core + width + 1.0 / signal.fft_len as f64;
    let present_times = present.start as f64 * decimation..present.end as f64 * decimation;
    let present_track = match rough.shape {
        TrackShape::Straight if track.is_straight() => {
            Track([present_times.start, present_times.end].map(|time| (time, track.frequency_at(time))).into())
        }
        TrackShape::Straight => {
            Track::sampled(&present_times, (end - start) / SAG_PIECES, |time| track.frequency_at(time))
        }
        _ => track,
    };
    let along = Detection::along(present_track, sample_count as f64);
    // The rest of a faint curve may be found later. That is then traced through this part too, and takes its place.
    let may_be_part = rough.shape == TrackShape::Traced && !rough.is_strong && along.duration < sample_count as f64;
    waterfall.known_tones.extend(along.track.clone().filter(|_| !may_be_part).map(|track| (track, mask.core + width)));
    let fft_len = coherent_len as f64 * decimation;
    // In spectra much longer than the tone is coherent, its changes of phase would look like changes of power.
    let steady_len = coherent_len.min((0.1 / profile.width) as usize).max(1);
    let tone = Detection {
        minus_ln_p: baseband.minus_ln_p(present.clone(), coherent_len).max(signal.minus_ln_p),
        coherence: Some(fft_len),
        snr: Some(baseband.snr(present.clone(), coherent_len)),
        modulation_index: baseband.modulation_index(present.clone(), steady_len),
        polarisation_degree: baseband.polarisation_degree(present, coherent_len),
        bin_width: 1.0 / fft_len,
        power: 1.0 + power * fft_len * kept_in_bin(width, fft_len),
        cn0: power,
        width,
        hidden_half_width,
        stamp: Some(baseband.stamp(shortest_len.max(coherent_len.min(len / 24)))),
        ..along
    };
    let is_widespread = rough.is_strong || is_curved || signal.method == ToneMethod::Tracker;
    Some(Measurement { tone, is_widespread, mask })
}

/// The outcome of fitting a tone's track in its baseband.
struct TrackFit {
    correction: Correction,
    /// The longest spectra in which the tone is still coherent.
    coherent_len: usize,
    /// The best significance at any length.
    best_minus_ln_p: f64,
}

/// Doubles the spectra's length until the significance falls. Each length finds the track well enough for the next to
/// start from. The baseband is left with the fitted track at frequency 0.
fn fit_track(baseband: &mut ToneBaseband, shortest_len: usize) -> TrackFit {
    let mut fit = TrackFit { correction: Correction::NONE, coherent_len: shortest_len, best_minus_ln_p: 0.0 };
    let longest_len = baseband.len();
    let doubled = |&len: &usize| (len < longest_len).then_some(longest_len.min(2 * len));
    for fft_len in std::iter::successors(Some(shortest_len), doubled) {
        let (correction, minus_ln_p) = climb(baseband, fft_len);
        if minus_ln_p < STILL_COHERENT_SHARE * fit.best_minus_ln_p {
            baseband.apply(-correction);
            break;
        }
        fit.correction = fit.correction + correction;
        fit.coherent_len = fft_len;
        fit.best_minus_ln_p = minus_ln_p.max(fit.best_minus_ln_p);
    }
    fit
}

/// Moves the track by hill climbing to where spectra of some length show the tone best. Returns the whole correction
/// that it has applied, and the −ln p there.
fn climb(baseband: &mut ToneBaseband, fft_len: usize) -> (Correction, f64) {
    let mut total = Correction::NONE;
    let mut minus_ln_p = baseband.minus_ln_p(0..baseband.len(), fft_len);
    // One step is usually enough, but a tone that is on for part of the time can leave its path's ends many bins out.
    for _ in 0..MOST_STEPS {
        let step = baseband.best_correction(fft_len);
        baseband.apply(step);
        total = total + step;
        let previous = minus_ln_p;
        minus_ln_p = baseband.minus_ln_p(0..baseband.len(), fft_len);
        let is_under_half_a_bin =
            [step.at_start, step.at_end, step.sag].iter().all(|end| end.abs() * (fft_len as f64) < 0.5);
        if minus_ln_p < CLEAR_MINUS_LN_P || minus_ln_p < previous + 0.5 || is_under_half_a_bin {
            break;
        }
    }
    (total, minus_ln_p)
}

/// Describes what is left of a tone in the samples that are searched, where whitening has attenuated or limited it.
fn mask_of(waterfall: &Waterfall, track: Track, power: f64, width: f64, shape: TrackShape) -> Mask {
    let bins = waterfall.bins as f64;
    // A frame's window keeps 2/3 of a tone in one bin, and its sidelobes fall with the sixth power of the distance.
    let peak_power = power * bins * 2.0 / 3.0;
    let has_core = peak_power > MISLEADING_POWER || shape == TrackShape::Ridge;
    let core_bins = if has_core { (10.0 * peak_power / (PI * PI)).powf(1.0 / 6.0).max(1.0) + 0.5 } else { 0.0 };
    // Each of its bins may have as much left as the middle one.
    let left_in_each_bin = (peak_power * waterfall.share_left(&track)).min(POWER_LIMIT.into());
    let power_left = power.min(left_in_each_bin * (1.5 + core_bins) / bins).max(f64::MIN_POSITIVE);
    // Limiting leaves a line's wings as they were, so what is left is wider. A curved track has no such wings, since
    // its measured width comes from the errors of following it.
    let width = if shape == TrackShape::Straight { width * power / power_left } else { width };
    let mut mask = Mask { track, power: power_left, width, core: core_bins / bins, skirt: Vec::new() };
    if width > 0.0 && has_core {
        mask.skirt = waterfall.skirt(&mask.track, core_bins);
    }
    mask
}

/// The steady carriers that were subtracted from a subband of `sample_count` samples, as tones. The search's
/// longest spectra have `fft_len` samples.
pub fn subtracted_tones(whiteners: &[Whitener], sample_count: usize, fft_len: usize) -> Vec<Detection> {
    let mut carriers: Vec<&SubtractedSinusoid> = whiteners.iter().flat_map(|whitener| &whitener.carriers).collect();
    carriers.sort_by(|a, b| a.frequency.total_cmp(&b.frequency));
    // A carrier that is in both polarisations is one tone.
    let same_tones = carriers.chunk_by(|a, b| (b.frequency - a.frequency) * (sample_count as f64) < 1.0);
    same_tones.map(|polarisations| subtracted_tone(polarisations, sample_count, fft_len)).collect()
}

fn subtracted_tone(polarisations: &[&SubtractedSinusoid], sample_count: usize, fft_len: usize) -> Detection {
    let first = polarisations[0];
    let track = Track(vec![(0.0, first.frequency), (sample_count as f64, first.frequency)]);
    let len = first.baseband.len();
    let baseband = ToneBaseband {
        samples: polarisations.iter().map(|carrier| carrier.baseband.clone()).collect(),
        noise: vec![polarisations.len() as f64; len],
        decimation: first.decimation as f64,
    };
    let power: f64 = polarisations.iter().map(|carrier| carrier.power).sum();
    Detection {
        minus_ln_p: baseband.minus_ln_p(0..len, len),
        snr: Some(baseband.snr(0..len, len)),
        modulation_index: baseband.modulation_index(0..len, len),
        polarisation_degree: baseband.polarisation_degree(0..len, len),
        bin_width: 1.0 / sample_count as f64,
        power: 1.0 + power * sample_count as f64,
        cn0: power,
        coherence: Some(sample_count as f64),
        hidden_half_width: 1.0 / fft_len as f64,
        stamp: Some(baseband.stamp(len.div_ceil(12))),
        ..Detection::along(track, sample_count as f64)
    }
}
