//! The last stage of a subband's search for tones.
//!
//! The exact detector confirms the screen's candidates, strongest first. Each tone is measured in the samples as they
//! were before limiting, and becomes a hit in hertz and seconds.

use super::plan::{Stretch, TonePlan};
use super::ready::ReadySubband;
use crate::cancel::{CancelToken, Cancelled};
use crate::engine::tones::{ToneCandidates, confirm};
use crate::input::Recording;
use crate::model::{Axes, Hit, HitKind};
use crate::pipeline::job::JobOutcome;
use crate::refine::measure::{Measurement, measure, subtracted_tones};
use crate::refine::rough_track::SearchedSamples;
use crate::refine::waterfall::Waterfall;
use crate::science::Detection;

/// The uncertainty of a faint tone's frequency. A subband reports a tone that lies this far beyond the part that it
/// owns, since its neighbour may measure the same tone on this side of the border.
const UNCERTAINTY_BINS: f64 = 4.0;

/// Returns the subband's bursts, the carriers that flattening has subtracted, and the confirmed candidates. Call it
/// within a thread pool.
pub fn outcome_of(
    plan: &TonePlan,
    recording: &Recording,
    ready: ReadySubband,
    candidates: &ToneCandidates,
    cancel: &CancelToken,
) -> Result<JobOutcome, Cancelled> {
    let ReadySubband { id, subband, whiteners, known: JobOutcome { mut hits, blind, levels } } = ready;
    let stretch = &plan.stretches[id.stretch];
    let layout = &stretch.layout;
    let place = &layout.subbands[id.subband];
    for tone in subtracted_tones(&whiteners, layout.samples, layout.longest().fft_len) {
        if place.searched().contains(&tone.frequency) {
            hits.push(hit_of(stretch, recording, place.lowest_hz, tone));
        }
    }
    let samples =
        SearchedSamples { count: layout.samples, rate_hz: layout.rate, longest_len: layout.longest().fft_len };
    // Most subbands have no tone, so the waterfall is made only for the first.
    let mut waterfall = None;
    confirm(&subband, candidates, cancel, |signal| {
        let waterfall = waterfall.get_or_insert_with(|| Waterfall::new(&whiteners));
        let Measurement { tone, is_widespread, mask } = measure(waterfall, signal, samples)?;
        let uncertainty_turns = UNCERTAINTY_BINS / signal.fft_len as f64;
        let reported_turns = place.owned_turns.start - uncertainty_turns..place.owned_turns.end + uncertainty_turns;
        if is_widespread || reported_turns.contains(&mask.track.frequency_at(layout.samples as f64 / 2.0)) {
            hits.push(hit_of(stretch, recording, place.lowest_hz, tone));
        }
        Some(mask)
    })?;
    Ok(JobOutcome { hits, blind, levels })
}

/// The hit of a tone in the subband whose lower edge lies `lowest_hz` above the stream's centre.
fn hit_of(stretch: &Stretch, recording: &Recording, lowest_hz: f64, tone: Detection) -> Hit {
    let rate_hz = stretch.layout.rate;
    let timeline = &stretch.timeline;
    // A stream's band wraps around, so a tone near one edge also shows as an alias beyond the other.
    let alias_hz = timeline.rate * ((lowest_hz + tone.frequency * rate_hz) / timeline.rate).round();
    let axes = Axes::of_samples(stretch.start_s(), rate_hz, timeline.center_hz + lowest_hz - alias_hz);
    let origin = timeline.origin(recording, ((axes.time_s(tone.time) - timeline.start_s) * timeline.rate) as u64);
    Hit::from_detection(HitKind::Tone, tone, axes, origin)
}
