//! Measures what a search could find in a user's own data, by planting tones in it and searching for them.
//!
//! 1. The recording, or a cadence's first ON scan, is searched as it is. That gives its stated limit and blind regions.
//! 2. [`tones`] draws random tones around that limit, and deals them into rounds.
//! 3. In each round a [`planter`] adds them as the data are read, and the real search runs, masks and all.
//! 4. [`recovery`] tells which were found, and [`curve`] fits their share against their strength. With a survey's
//!    catalogue, they must also pass its rules, which [`in_survey`] applies.

mod curve;
mod dead_runs;
mod filterbank;
mod in_survey;
mod noise_map;
mod options;
mod planter;
mod recovery;
mod tested;
mod tones;
mod voltages;

use std::collections::HashMap;
use std::ops::Range;

use crate::engine::Engine;
use crate::error::Error;
use crate::input::Recording;
use crate::model::BlindRegion;
use crate::model::completeness::{Completeness, DriftRange, FluxScale, Injection};
use crate::monitor::Monitor;
use crate::pipeline::{RecordingSearch, SearchOptions};
use crate::refine::groups::ByFrequency;
use crate::report::Verdict;
use crate::report::completeness::{write_injections, write_page, write_ranges};
use crate::report::links::REPORT;
use crate::system::output_folder::{OutputFolder, OutputNames};
use in_survey::{SurveyOutcome, SurveyUnderTest};
pub use options::CompletenessOptions;
use planter::Planter;
use recovery::Recovery;
use tested::SearchUnderTest;
use tones::{InjectionSpace, PlantedTone};

const INJECTIONS: &str = "injections.csv";
const CURVES: &str = "completeness.csv";
const OUTPUTS: OutputNames =
    OutputNames { record: ".multibeam-completeness", files: &[INJECTIONS, CURVES, REPORT], link: None };

/// Plants tones of random frequency, drift rate and strength as the scans are read, and searches for them.
///
/// Several scans are a cadence. The tones are then planted in its ON scans, and only an event counts as found. If the
/// search's options name a folder, the tables and the report are written there.
///
/// ```no_run
/// use multibeam::{CompletenessOptions, Engine, Monitor, Recording, SearchOptions};
///
/// let scans = [Recording::open("scan.h5")?];
/// let search = SearchOptions::builder().folder("out").build()?;
/// let planting = CompletenessOptions::default();
/// for range in multibeam::completeness(&mut Engine::new()?, &scans, &search, &planting, &Monitor::new())?.ranges {
///     println!("{:?} Hz/s: half are found at {:?} dB-Hz", range.drift_hz_per_s, range.half_db_hz());
/// }
/// # Ok::<(), multibeam::Error>(())
/// ```
pub fn completeness(
    engine: &mut Engine,
    scans: &[Recording],
    search: &SearchOptions,
    planting: &CompletenessOptions,
    monitor: &Monitor,
) -> Result<Completeness, Error> {
    planting.check()?;
    let tested = SearchUnderTest::new(scans, planting.pattern.as_deref(), search)?;
    let mut survey =
        planting.survey.as_deref().map(|folder| SurveyUnderTest::open(folder, search.memory)).transpose()?;
    let inputs = Vec::from_iter(scans.iter().flat_map(Recording::paths));
    let folder = search.folder.as_deref().map(|folder| OutputFolder::claim(folder, &OUTPUTS, &inputs)).transpose()?;

    let (first_on, slot) = tested.on_scans().next().ok_or(Error::about("cadence".as_ref())("no scan is ON"))?;
    let unplanted = Monitor::new().cancelled_by(&monitor.cancel);
    let (depth, blind) =
        RecordingSearch::new(engine, first_on, &tested.options)?.depth_and_blind_regions(&unplanted)?;
    let space = tested.space(first_on, &depth);
    let on_cadence_clock = |seconds: Range<f64>| seconds.start + slot.start_s..seconds.end + slot.start_s;
    let recovery =
        Recovery {
            space: &space,
            min_drift: search.masks.min_drift,
            blind: ByFrequency::new(blind.into_iter().map(|region| {
                (region.hz.clone(), BlindRegion { seconds: on_cadence_clock(region.seconds), ..region })
            })),
            blind_seconds: on_cadence_clock(search.seconds_of(first_on)),
        };
    let planter_of = |(scan, _)| Planter::new(scan, &space.hz, depth.polarisations, &monitor.cancel);
    let planters = tested.on_scans().map(planter_of).collect::<Result<Vec<_>, _>>()?;

    let rounds = space.draw(planting.tones, planting.width_hz, planting.seed);
    log::info!("Tones: {}; rounds of searching: {}", planting.tones, rounds.len());
    let scale = FluxScale { sefd_jy: planting.sefd_jy, distance_pc: planting.distance_pc };
    let mut injections = Vec::new();
    for (number, tones) in rounds.iter().enumerate() {
        let progress = |done: f64| monitor.progress((number as f64 + done) / rounds.len() as f64);
        let of_round = Monitor::new().cancelled_by(&monitor.cancel).on_progress(progress);
        let verdicts = tested.search(engine, &planters, tones, &of_round)?;
        let judge =
            |survey: &mut SurveyUnderTest| survey.judge((first_on, slot.start_s), &verdicts, search, &monitor.cancel);
        let in_survey = survey.as_mut().map(judge).transpose()?;
        let verdicts = recovery.sorted(verdicts);
        injections.extend(tones.iter().map(|tone| injection(tone, &recovery, &verdicts, in_survey.as_ref(), scale)));
    }
    injections.sort_by(|a, b| a.frequency_hz.total_cmp(&b.frequency_hz));
    let ranges = drift_ranges(&space, &injections, scale);
    let completeness = Completeness { injections, ranges };

    if let Some(mut folder) = folder {
        let facts = tested.facts(&space, planting);
        let drafts = vec![
            folder.draft(INJECTIONS, |out| write_injections(out, &completeness))?,
            folder.draft(CURVES, |out| write_ranges(out, &completeness))?,
            folder.draft(REPORT, |out| write_page(out, &completeness, &facts))?,
        ];
        folder.commit(drafts, None, None)?;
    }
    Ok(completeness)
}

fn injection(
    tone: &PlantedTone,
    recovery: &Recovery,
    verdicts: &ByFrequency<Verdict>,
    in_survey: Option<&HashMap<(usize, usize), SurveyOutcome>>,
    scale: FluxScale,
) -> Injection {
    let &PlantedTone { frequency_hz, time_s, drift_hz_per_s, width_hz, cn0_db_hz, .. } = tone;
    let with_rank = |event: &Verdict| {
        let rank = in_survey.and_then(|outcomes| outcomes.get(&(event.scan, event.hit_number))).cloned().transpose()?;
        Ok((event.hit.cn0_db_hz, rank))
    };
    let ((measured_db_hz, survey_rank), lost_at) = match recovery.outcome(tone, verdicts).and_then(with_rank) {
        Ok(found) => (found, None),
        Err(stage) => ((None, None), Some(stage)),
    };
    let is_in_survey = in_survey.is_some();
    Injection {
        frequency_hz,
        time_s,
        drift_hz_per_s,
        width_hz,
        cn0_db_hz,
        measured_db_hz,
        lost_at,
        survey_rank,
        is_in_survey,
        scale,
    }
}

fn drift_ranges(space: &InjectionSpace, injections: &[Injection], scale: FluxScale) -> Vec<DriftRange> {
    let range_of = |drift_hz_per_s: Range<f64>| {
        let within = injections.iter().filter(|injection| injection.drifts_within(&drift_hz_per_s));
        Some(DriftRange {
            tones: within.clone().count(),
            found: within.clone().filter(|injection| injection.is_found()).count(),
            curve: curve::fit(within)?,
            drift_hz_per_s,
            scale,
        })
    };
    space.drift_ranges(injections.len()).into_iter().filter_map(range_of).collect()
}
