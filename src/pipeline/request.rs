//! Converts what a search was asked to do, which is its options and the shape of its recording, to the form in which
//! it is stored.

use std::ops::RangeInclusive;

use time::OffsetDateTime;

use super::SearchOptions;
use super::plan::SearchPlan;
use crate::format::saved::manifest_v1::{OptionsV1, ShapeV1, StreamV1};
use crate::format::saved::manifest_v2::GivenV2;
use crate::input::{Content, Recording, Stream};
use crate::model::Site;

fn to_stored(number: Option<usize>) -> Option<u64> {
    number.map(|number| number as u64)
}

pub fn freeze_open_options(recording: &Recording) -> GivenV2 {
    let given = &recording.options;
    GivenV2 {
        format: given.format.map(|format| format.word()),
        sample_rate: given.sample_rate,
        center_hz: given.center_hz,
        start: given.start.map(|start| OffsetDateTime::from(start).unix_timestamp_nanos()),
        channel: to_stored(given.channel),
        polarisation: to_stored(given.polarisation),
        antenna: to_stored(given.antenna),
        swap_iq: given.swap_iq,
        fine_channels: to_stored(given.fine_channels),
        site: given.site.map(Site::coordinates),
        pointing: given.pointing.map(|pointing| (pointing.ra_hours, pointing.dec_degrees)),
        doppler_curves: recording.doppler_curves.iter().map(|curve| curve.points.clone()).collect(),
    }
}

/// A plan may go without the tones that its options ask for.
pub fn freeze_options(plan: &SearchPlan) -> OptionsV1 {
    OptionsV1 { tones: plan.tones.is_some(), ..freeze_asked_options(&plan.options) }
}

pub fn freeze_asked_options(options: &SearchOptions) -> OptionsV1 {
    let ends = |range: &RangeInclusive<f64>| (*range.start(), *range.end());
    OptionsV1 {
        max_drift: options.max_drift,
        tones: options.tones,
        kinds: options.kinds.0,
        coherence_s: options.coherence_s,
        integration_s: options.integration_s,
        threshold: options.threshold,
        beam_crossing_s: options.beam_crossing_s,
        hz: ends(&options.hz),
        seconds: ends(&options.seconds),
        excluded: options.masks.excluded.iter().map(ends).collect(),
        min_drift: options.masks.min_drift,
    }
}

pub fn shape_of(content: &Content) -> ShapeV1 {
    let freeze = |&Stream { id, rate, center_hz, ref runs }: &Stream| StreamV1 {
        id: [id.channel, id.polarisation.map(|polarisation| polarisation as usize), id.antenna].map(to_stored),
        rate,
        center_hz,
        runs: runs.iter().map(|run| (run.start_s, run.samples, to_stored(run.capture))).collect(),
    };
    match content {
        Content::Voltages(source) => ShapeV1::Voltages(source.streams().iter().map(freeze).collect()),
        Content::Powers(source) => ShapeV1::Powers {
            spectra: source.spectra,
            channels: source.channels as u64,
            axes: [source.first_hz, source.step_hz, source.spectrum_s],
            coarse: to_stored(source.coarse),
        },
    }
}

/// Whether a stored shape is that of a recording. How long a filterbank's coarse channels are is left out, since that
/// can be a guess which another release made differently. A length that the user has given is in the fingerprint.
pub fn has_shape(content: &Content, stored: &ShapeV1) -> bool {
    match (shape_of(content), stored) {
        (ShapeV1::Powers { spectra, channels, axes, .. }, &ShapeV1::Powers { coarse, .. }) => {
            ShapeV1::Powers { spectra, channels, axes, coarse } == *stored
        }
        (shape, _) => shape == *stored,
    }
}
