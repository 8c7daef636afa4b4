//! Forecasts whether the search for tones keeps up with a live stream, and finds options with which it would.

use std::iter::successors;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::feed::StreamTiming;
use crate::engine::Engine;
use crate::input::{Absent, Content, Recording, Stream};
use crate::pipeline::plan::{SearchPlan, ToneSearch};
use crate::pipeline::tones::TonePlan;
use crate::pipeline::{RecordingSearch, SearchOptions};

/// A forecast is made for a stream of this many stretches.
const FORECAST_STRETCHES: f64 = 16.0;

/// Options that are suggested leave this share of the time spare, since a forecast is rough.
const SPARE_SHARE: f64 = 0.3;

/// The search for tones is too slow for a stream.
pub struct Shortfall {
    /// The time that it takes for each second of the stream.
    pub load: f64,
    /// The options that have to change, and their values. If there are none, the stream is too wide for any.
    pub coherence_s: Option<f64>,
    pub max_drift: Option<f64>,
    pub hz: Option<RangeInclusive<f64>>,
}

/// A recording like another of voltages that lasts for many stretches, and has no samples.
pub fn placeholder_for(recording: &Recording, options: &SearchOptions) -> Recording {
    let duration_s =
        options.seconds.start().max(0.0) + (FORECAST_STRETCHES + 1.0) * StreamTiming::new(recording, options).step_s();
    let mut placeholder = recording.clone();
    if let Content::Voltages(source) = &recording.content {
        let longer = |&Stream { id, rate, center_hz, .. }: &Stream| {
            Stream::unbroken(id, rate, center_hz, (duration_s * rate) as u64)
        };
        placeholder.content = Content::Voltages(Arc::new(Absent(source.streams().iter().map(longer).collect())));
    }
    placeholder
}

/// The time that the tones should take for each second of a stream, if they can be searched for.
pub fn load_of(engine: &mut Engine, placeholder: &Recording, options: &SearchOptions) -> Option<f64> {
    let options =
        SearchOptions { needs_tones: true, seconds: *options.seconds.start()..=f64::INFINITY, ..options.clone() };
    let mut plan = SearchPlan::without_jobs(placeholder, &options);
    plan.tones = Some(ToneSearch::Voltages(TonePlan::new(placeholder, &options).ok()?));
    let (tones_time, _) = RecordingSearch::of_plan(engine, plan).ok()?.estimate();
    Some(tones_time.as_secs_f64() / (FORECAST_STRETCHES * StreamTiming::new(placeholder, &options).step_s()))
}

impl Shortfall {
    /// Shorter spectra cost the least sensitivity, so they are tried first, then fewer drift rates, and then less of the band.
    pub fn new(engine: &mut Engine, placeholder: &Recording, options: &SearchOptions, load: f64) -> Self {
        let correction = load / load_of(engine, placeholder, options).unwrap_or(load);
        let shorter = [2.0, 4.0].map(|divisor| (options.coherence_s / divisor).max(options.coherence_s.min(1.0)));
        let shorter = shorter.map(|coherence_s| SearchOptions { coherence_s, ..options.clone() });
        let max_drift = (options.max_drift / 4.0).max(options.max_drift.min(1.0)).max(options.masks.min_drift);
        let slower = SearchOptions { max_drift, ..shorter[1].clone() };
        let band_hz = options.band_of(placeholder);
        let middle_hz = (band_hz.start + band_hz.end) / 2.0;
        let half_widths_hz = successors(Some((band_hz.end - band_hz.start) / 4.0), |hz| Some(hz / 2.0)).take(10);
        let narrower = half_widths_hz
            .map(|hz| SearchOptions { hz: (middle_hz - hz).floor()..=(middle_hz + hz).ceil(), ..slower.clone() });
        let mut candidates = shorter.iter().cloned().chain([slower.clone()]).chain(narrower);
        let fits = |candidate: &SearchOptions| {
            load_of(engine, placeholder, candidate).is_some_and(|load| correction * load <= 1.0 - SPARE_SHARE)
        };
        let fitting = candidates.find(fits).unwrap_or_else(|| options.clone());
        Self {
            load,
            coherence_s: (fitting.coherence_s != options.coherence_s).then_some(fitting.coherence_s),
            max_drift: (fitting.max_drift != options.max_drift).then_some(fitting.max_drift),
            hz: (fitting.hz != options.hz).then_some(fitting.hz),
        }
    }
}
