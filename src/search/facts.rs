//! What was read and how it will be searched, for the terminal and the report.

use time::format_description::well_known::Rfc3339;

use super::plan::SearchPlan;
use super::thresholds::Thresholds;
use super::tiling::Tiling;
use crate::format::number::general;
use crate::input::{Samples, Stream};
use crate::science::Kind;

/// So many runs of samples get a line each.
const LISTED: usize = 4;

pub fn facts(plan: &SearchPlan) -> Vec<(&'static str, String)> {
    let (recording, first, settings) = (&plan.recording, &plan.tilings[0], &plan.specs[0].settings);
    let (description, runs) = (&recording.metadata.description, recording.runs().count());
    let mut facts = vec![("Recording", recording.name())];
    facts.extend((!description.is_empty()).then(|| ("Description", description.replace(char::is_control, " "))));
    facts.extend(recording.metadata.start.and_then(|start| start.format(&Rfc3339).ok()).map(|start| ("Start", start)));
    facts.extend(recording.runs().take(LISTED).map(|samples| ("Samples", describe(&samples))));
    facts.extend((runs > LISTED).then(|| ("Samples", format!("and {} more like these", runs - LISTED))));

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
