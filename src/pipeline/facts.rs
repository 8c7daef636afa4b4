//! Describes what was read and how it will be searched, as named lines of text for the terminal and the report.

use super::filterbank::{FilterbankPlan, flaw_warnings};
use super::plan::{SearchPlan, ToneSearch};
use super::thresholds::{FALSE_HITS, Thresholds};
use super::tiling::Tiling;
use super::tones::TonePlan;
use crate::format::number::general;
use crate::input::{Recording, Samples, Stream};
use crate::model::RestFrame;
use crate::science::Kind;
use crate::system::lock;

/// The most runs of samples that get a line each.
const LISTED_RUNS: usize = 4;

/// The name of the fact that tells what part of the band and the time is selected.
pub const LIMITED_TO: &str = "Limited to";

/// A name and its text.
type Fact = (&'static str, String);

/// All that was assumed or left out, as the terminal has shown it.
pub fn warnings(plan: &SearchPlan) -> impl Iterator<Item = &str> {
    let flaws = plan.filterbank().map(|filterbank| *lock(&filterbank.flaws)).unwrap_or_default();
    let of_plan = plan.warnings.iter().map(String::as_str);
    plan.recording.warnings().chain(of_plan).chain(flaw_warnings(flaws).map(|line| line as &str))
}

/// What a recording says about itself.
pub fn of_file(recording: &Recording) -> Vec<Fact> {
    let metadata = &recording.metadata;
    let files = if metadata.files > 1 { format!(", in {} files", metadata.files) } else { String::new() };
    let sources = Vec::from_iter(metadata.sources.iter().map(|(what, source)| format!("{what} {source}")));
    let pointing = metadata.observation.pointing.map(|pointing| pointing.to_string());
    let source = metadata.observation.target.clone().unwrap_or_default();
    let description = Some(&metadata.description).filter(|&text| *text != source);
    let facts = [
        ("Recording", recording.name()),
        ("Format", [metadata.format, &files].concat()),
        ("Source", source.replace(char::is_control, " ")),
        ("Description", description.cloned().unwrap_or_default().replace(char::is_control, " ")),
        ("Pointing", pointing.unwrap_or_default()),
        ("Telescope", metadata.observation.telescope.clone().unwrap_or_default().replace(char::is_control, " ")),
        ("Beam", metadata.observation.beam.map(|beam| beam.to_string()).unwrap_or_default()),
        ("Start", metadata.observation.start.map(|start| start.to_string()).unwrap_or_default()),
        ("Site", metadata.observation.site.map(|site| site.to_string()).unwrap_or_default()),
        ("Frame", if metadata.observation.frame == RestFrame::Barycentre { "barycentric" } else { "" }.into()),
        ("Doppler", describe_doppler(recording).unwrap_or_default()),
        ("Known", sources.join(", ")),
    ];
    facts.into_iter().filter(|(_, text)| !text.is_empty()).collect()
}

fn describe_doppler(recording: &Recording) -> Option<String> {
    recording.doppler_curves.first()?;
    let shifts_hz = recording.doppler_shifts_hz(&(0.0..recording.duration_s()));
    Some(format!("a shift of {:+.2} to {:+.2} Hz is taken out of every frequency", shifts_hz.start, shifts_hz.end))
}

/// The facts of the recording, and then those of its search.
pub fn facts(plan: &SearchPlan) -> Vec<Fact> {
    let max_drift = plan.options.max_drift;
    let mut facts = of_file(&plan.recording);
    facts.extend(of_runs(&plan.recording));
    if plan.options.limits(&plan.recording) {
        let [hz, seconds] = [plan.options.band_of(&plan.recording), plan.options.seconds_of(&plan.recording)];
        let [low_hz, high_hz, start_s, end_s] =
            [hz.start, hz.end, seconds.start, seconds.end].map(|edge| general(edge, 12));
        facts.push((LIMITED_TO, format!("{low_hz} to {high_hz} Hz, from {start_s} to {end_s} s")));
    }
    match &plan.tones {
        Some(ToneSearch::Voltages(tones)) => facts.push(("Tones", describe_tones(tones, max_drift))),
        Some(ToneSearch::Filterbank(filterbank)) => facts.extend(of_filterbank(filterbank, max_drift)),
        None => {}
    }
    if plan.has_overlapping_stretches() {
        facts.push(("False tones", format!("about {FALSE_HITS} in each hour of pure noise")));
    }
    facts.extend(plan.options.masks.describe().map(|text| ("Masks", text)));
    facts.extend(of_tiles(plan));
    facts
}

fn of_runs(recording: &Recording) -> Vec<Fact> {
    // A second polarisation has the same runs as the first.
    let polarisation = recording.runs().next().and_then(|run| run.stream().id.polarisation);
    let runs = Vec::from_iter(recording.runs().filter(|run| run.stream().id.polarisation == polarisation));
    let describe = |run| ("Samples", describe_run(run, recording.metadata.is_real));
    let mut facts = Vec::from_iter(runs.iter().take(LISTED_RUNS).map(describe));
    if runs.len() > LISTED_RUNS {
        facts.push(("Samples", format!("and {} more like these", runs.len() - LISTED_RUNS)));
    }
    facts
}

fn describe_run(samples: &Samples, is_real: bool) -> String {
    let &Stream { rate, center_hz, .. } = samples.stream();
    let count = samples.run().samples;
    let seconds = general(count as f64 / rate, 5);
    let label = samples.label();
    let colon = if label.is_empty() { "" } else { ": " };
    if !is_real {
        return format!("{label}{colon}{count} samples at {rate} a second ({seconds} s), centred on {center_hz} Hz");
    }
    // Each complex sample was made of two real ones, and the user knows the file by those.
    let real_count = 2 * count;
    let real_rate = 2.0 * rate;
    let low_hz = center_hz - rate / 2.0;
    let high_hz = center_hz + rate / 2.0;
    format!(
        "{label}{colon}{real_count} real samples at {real_rate} a second ({seconds} s), from {low_hz} to {high_hz} Hz"
    )
}

fn of_tiles(plan: &SearchPlan) -> Vec<Fact> {
    let (Some(tiling), Some(spec)) = (plan.tilings.first(), plan.specs.first()) else { return Vec::new() };
    let count: usize = plan.tilings.iter().map(Tiling::tile_count).sum();
    let duration_s = general(tiling.tile_duration_s(), 4);
    let finest_hz = general(tiling.rate() / spec.settings.autocorr_fftlen as f64, 3);
    let Thresholds(thresholds) = Thresholds::of(&spec.settings);
    let kinds = Kind::ALL.into_iter().filter(|&kind| plan.options.kinds[kind]);
    let thresholds = Vec::from_iter(kinds.map(|kind| format!("{} {:.1}", kind.name(), thresholds[kind])));
    vec![
        ("Tiles", format!("{count}, each {:.1} Hz wide and {duration_s} s long", tiling.rate())),
        ("Search", format!("drift rates to ±{} Hz/s, bins down to {finest_hz} Hz", plan.options.max_drift)),
        ("Thresholds", thresholds.join(", ")),
    ]
}

fn of_filterbank(plan: &FilterbankPlan, max_drift: f64) -> [Fact; 2] {
    let source = &plan.source;
    let summed_spectra = plan.stretches[0].end - plan.stretches[0].start;
    let summed_s = general(summed_spectra as f64 * source.spectrum_s, 7);
    let spectrum_s = general(source.spectrum_s, 7);
    let step_hz = general(source.step_hz, 7);
    let widest = plan.paths_by_width.last().map_or(1, |paths| paths.width);
    let ignored = source.coarse.map(|len| format!("; the middle two of every {len} are ignored")).unwrap_or_default();
    let spectra = format!(
        "{} of {spectrum_s} s, in {} channels of {step_hz} Hz from {:.3} Hz",
        source.spectra, source.channels, source.first_hz
    );
    let tones = format!("summed over {summed_s} s, to ±{max_drift} Hz/s, 1 to {widest} channels wide{ignored}");
    [("Spectra", spectra), ("Tones", tones)]
}

fn describe_tones(plan: &TonePlan, max_drift: f64) -> String {
    let layout = &plan.stretches[0].layout;
    let subbands = match plan.is_long() {
        true => format!("subbands in each stretch: {}", plan.stretches[0].wanted.len()),
        false => format!("subbands: {}", plan.subbands().count()),
    };
    let lengths_s = layout.levels.iter().map(|level| general(level.spectra.fft_len as f64 / layout.rate, 3));
    let lengths_s = Vec::from_iter(lengths_s).join(", ");
    let summed_s = general(layout.samples as f64 / layout.rate, 4);
    format!(
        "spectra of {lengths_s} s, summed over {summed_s} s, to ±{max_drift} Hz/s; {subbands} of {:.0} Hz",
        layout.rate
    )
}
