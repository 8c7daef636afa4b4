//! What was read and how it will be searched, for the terminal and the report.

use time::format_description::well_known::Rfc3339;

use super::plan::SearchPlan;
use super::thresholds::Thresholds;
use super::tiling::Tiling;
use super::tones::TonePlan;
use crate::format::number::general;
use crate::input::{Samples, Stream};
use crate::science::{Kind, SearchSpec};

/// So many runs of samples get a line each.
const LISTED: usize = 4;

pub fn facts(plan: &SearchPlan) -> Vec<(&'static str, String)> {
    let (recording, description) = (&plan.recording, &plan.recording.metadata.description);
    // A second polarisation has the same runs.
    let polarisation = recording.runs().next().and_then(|samples| samples.stream().id.polarisation);
    let runs: Vec<Samples> =
        recording.runs().filter(|samples| samples.stream().id.polarisation == polarisation).collect();
    let mut facts = vec![("Recording", recording.name())];
    facts.extend((!description.is_empty()).then(|| ("Description", description.replace(char::is_control, " "))));
    facts.extend(recording.metadata.start.and_then(|start| start.format(&Rfc3339).ok()).map(|start| ("Start", start)));
    facts.extend(runs.iter().take(LISTED).map(|samples| ("Samples", describe(samples))));
    facts.extend((runs.len() > LISTED).then(|| ("Samples", format!("and {} more like these", runs.len() - LISTED))));
    facts.extend(plan.tones.as_ref().map(|tones| ("Tones", describe_tones(tones, plan.options.max_drift))));
    let (Some(first), Some(SearchSpec { settings, .. })) =
        (plan.tilings.first(), plan.specs.first().map(|spec| &**spec))
    else {
        return facts;
    };

    let tiles: usize = plan.tilings.iter().map(Tiling::tiles).sum();
    let (duration, finest) =
        (general(first.len as f64 / first.rate(), 4), general(first.rate() / settings.autocorr_fftlen as f64, 3));
    facts.push(("Tiles", format!("{tiles}, each {:.1} Hz wide and {duration} s long", first.rate())));
    facts.push(("Search", format!("drift rates to ±{} Hz/s, bins down to {finest} Hz", plan.options.max_drift)));
    let searched = Kind::ALL.into_iter().filter(|&kind| plan.options.kinds[kind]);
    let thresholds = searched.map(|kind| format!("{} {:.1}", kind.name(), Thresholds::of(settings).0[kind]));
    facts.push(("Thresholds", Vec::from_iter(thresholds).join(", ")));
    facts
}

fn describe(samples: &Samples) -> String {
    let (&Stream { rate, center_hz, .. }, count, label) = (samples.stream(), samples.run().samples, samples.label());
    let (colon, seconds) = (if label.is_empty() { "" } else { ": " }, general(count as f64 / rate, 5));
    format!("{label}{colon}{count} samples at {rate} a second ({seconds} s), centred on {center_hz} Hz")
}

fn describe_tones(plan: &TonePlan, max_drift: f64) -> String {
    let (layout, subbands) = (&plan.stretches[0].layout, plan.subbands().count());
    let lengths =
        Vec::from_iter(layout.rungs.iter().map(|rung| general(rung.fft_len as f64 / layout.rate, 3))).join(", ");
    let duration = general(layout.samples as f64 / layout.rate, 4);
    format!(
        "spectra of {lengths} s, summed over {duration} s, to ±{max_drift} Hz/s; subbands: {subbands} of {:.0} Hz",
        layout.rate
    )
}
