//! Finds the whole track of a tone that a detector has found a part of, well enough to cut out its narrow band.
//!
//! A strong tone is first located in the waterfall's single frames. The tracker then traces it, strong or faint, if it
//! does not keep to a straight line. Times are in the subband's samples, and frequencies in turns per sample.

use super::waterfall::{RidgeShape, Waterfall};
use super::zoom::ZoomSource;
use crate::science::tones::{ToneMethod, ToneSignal, Track};
use crate::science::tracking::{Curve, CurveTracer, FADE_SHARE, Parabola};

/// The fit of a tone from the second stage starts with spectra that are this many times as long as the first stage's.
const SECOND_STAGE_FACTOR: usize = 4;

/// A curve is nearly straight if it strays from a line by less than this, as a root mean square.
const NEARLY_STRAIGHT_BINS: f64 = 1.5;

/// A ridge is traced from this many of the search's rows.
const SEED_ROWS: f64 = 6.0;

/// The traced curve must last for this share of the ridge.
const LEAST_SHARE_OF_RIDGE: f64 = 0.8;

/// A strong tone is traced in spectra of no more than this length, since longer ones would smear its bends.
const LONGEST_TRACED_S: f64 = 4.5;

/// The samples of a subband, and the length of the search's longest spectra in them.
#[derive(Clone, Copy)]
pub struct SearchedSamples {
    pub count: usize,
    pub rate_hz: f64,
    pub longest_len: usize,
}

pub struct RoughTrack {
    pub track: Track,
    /// The track is good enough for spectra of this length.
    pub fft_len: usize,
    pub shape: TrackShape,
    /// Whether single frames show the tone.
    pub is_strong: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum TrackShape {
    /// The track runs through the whole time, and bends by less than one of the search's bins.
    Straight,
    /// The tracker has traced a curve, for just the time in which the tone is on.
    Traced,
    /// The curve is that of a ridge in single frames, which is too broad or too erratic to be traced.
    Ridge,
}

/// Returns `None` if the tracker's find is only raised noise.
pub fn rough_track(waterfall: &Waterfall, signal: &ToneSignal, samples: SearchedSamples) -> Option<RoughTrack> {
    let sample_count = samples.count;
    let ridge = (signal.method == ToneMethod::Tree).then(|| waterfall.ridge_along(&signal.track));
    let is_strong = !matches!(ridge, None | Some(RidgeShape::Faint));
    let least_bin = if is_strong { (LONGEST_TRACED_S * samples.rate_hz).recip() } else { 0.0 };
    let cut = Box::new(|guide: &Track, times: &_, half_width| waterfall.zoom(guide, times, half_width));
    let mut source = ZoomSource::new(cut, &waterfall.known_tones, None);
    let times = 0.0..sample_count as f64;
    let first_bin = least_bin.max(1.0 / signal.fft_len as f64);
    let mut tracer = CurveTracer {
        source: &mut source,
        times,
        first_bin,
        narrowest_bin: least_bin.max(1.0 / samples.longest_len as f64),
        most_widening: f64::INFINITY,
        longest_fade: FADE_SHARE * sample_count as f64,
        widest_bin_in_fade: first_bin,
    };
    let straight = |track: &Track, fft_len| RoughTrack {
        track: track.clone(),
        fft_len,
        shape: TrackShape::Straight,
        is_strong: false,
    };
    let traced = |curve: Curve| {
        let fft_len = curve.bin.recip() as usize;
        if curve.track.is_straight() {
            let ends = [0.0, sample_count as f64].map(|time| (time, curve.track.frequency_at(time)));
            straight(&Track(ends.into()), fft_len)
        } else {
            RoughTrack { track: curve.track, fft_len, shape: TrackShape::Traced, is_strong: false }
        }
    };

    let frame_len = signal.fft_len.min(waterfall.bins / 2);
    Some(match signal.method {
        ToneMethod::SecondStage => straight(&signal.track, SECOND_STAGE_FACTOR * signal.fft_len),
        ToneMethod::Tracker => {
            let curve = tracer.complete(&signal.track).filter(|curve| curve.ln_ratio_from_flanks <= signal.margin())?;
            // Noise makes a faint track wander a little, so one that is nearly straight must show that it is not.
            let fit = Parabola::of_track(&curve.track, curve.track.span());
            let line = Track([0.0, sample_count as f64].map(|time| (time, fit.line_at(time))).into());
            let is_line = fit.wander < NEARLY_STRAIGHT_BINS * first_bin && tracer.departure_from(&line).is_none();
            if is_line { straight(&line, signal.fft_len) } else { traced(curve) }
        }
        ToneMethod::Tree => match ridge? {
            RidgeShape::Faint => {
                tracer.departure_from(&signal.track).map_or_else(|| straight(&signal.track, signal.fft_len), traced)
            }
            RidgeShape::Straight(line) => {
                let rough = tracer.departure_from(&line).map_or_else(|| straight(&line, frame_len), traced);
                RoughTrack { is_strong: true, ..rough }
            }
            RidgeShape::Curved { ridge, clearest_time } => {
                let (start, end) = ridge.span();
                let half_len = SEED_ROWS / 2.0 / first_bin;
                let seed_times = start.max(clearest_time - half_len)..end.min(clearest_time + half_len);
                let seed = Track::sampled(&seed_times, first_bin.recip().min(waterfall.bins as f64), |time| {
                    ridge.frequency_at(time)
                });
                let is_long_enough = |curve: &Curve| {
                    let (curve_start, curve_end) = curve.track.span();
                    curve_end - curve_start >= LEAST_SHARE_OF_RIDGE * (end - start)
                };
                let curve = tracer.trace_from(&seed).filter(is_long_enough).or_else(|| {
                    tracer.first_bin = first_bin.max(1.0 / waterfall.bins as f64);
                    tracer.complete(&ridge)
                });
                let as_ridge = || RoughTrack { shape: TrackShape::Ridge, ..straight(&ridge, frame_len) };
                RoughTrack { is_strong: true, ..curve.map_or_else(as_ridge, traced) }
            }
        },
    })
}
