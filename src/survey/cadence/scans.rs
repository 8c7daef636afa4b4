//! Checks that some recordings make a cadence, and works out when each scan was made and whether it was ON the source.
//!
//! Scans that overlap in time are *beams* of one receiver. Without a pattern, each beam takes a turn at being ON.

use std::path::PathBuf;

use crate::error::{Error, OptionName, require};
use crate::format::number::general;
use crate::input::Recording;
use crate::model::Start;

/// A scan may overlap the one before it by this share of that one's duration, since clocks and headers are rounded.
const ALLOWED_OVERLAP: f64 = 0.05;

/// Scans have the same band if they have this share of the widest one in common.
const SAME_BAND_SHARE: f64 = 0.999;

/// Pointings that lie more than this many degrees apart, which is an arcsecond, are different beams.
pub const BEAMS_APART_DEGREES: f64 = 1.0 / 3600.0;

/// One recording of a cadence.
pub struct Scan {
    pub recording: Recording,
    /// A folder that may hold its finished search.
    pub searched_in: Option<PathBuf>,
}

/// A scan's place in the cadence.
#[derive(Clone, Copy)]
pub struct ScanSlot {
    /// When it starts, from the start of the first scan.
    pub start_s: f64,
    pub is_on: bool,
}

#[derive(Clone)]
pub struct ScanSchedule {
    /// The ON scans here are those of the first turn.
    pub slots: Vec<ScanSlot>,
    /// For each time that the scans are judged, whether each is ON.
    pub turns: Vec<Vec<bool>>,
    /// For each scan, the name of the folder that its search is written to.
    pub folders: Vec<String>,
    pub warnings: Vec<String>,
}

impl ScanSchedule {
    /// `pattern` has a letter for each scan, as in [`super::search_cadence`].
    pub fn new(scans: &[Scan], pattern: Option<&str>) -> Result<Self, Error> {
        let recordings: Vec<&Recording> = scans.iter().map(|scan| &scan.recording).collect();
        if recordings.len() < 2 {
            let name = recordings.first().map_or("cadence".as_ref(), |recording| recording.path.as_path());
            return Err(Error::about(name)("a cadence needs two scans or more"));
        }
        let mut warnings = Vec::new();
        check_common_band(&recordings, &mut warnings)?;
        let starts_s = starts_s(&recordings)?;
        let has_beams = check_order(&recordings, &starts_s, pattern.is_some(), &mut warnings)?;
        let turns = match pattern {
            Some(pattern) => vec![on_by_pattern(pattern, recordings.len())?],
            None if has_beams => each_beam_in_turn(&recordings),
            None => vec![on_by_source(&recordings, &mut warnings)],
        };
        warnings.iter().for_each(|line| log::warn!("warning: {line}"));

        let slots = starts_s.into_iter().zip(&turns[0]).map(|(start_s, &is_on)| ScanSlot { start_s, is_on }).collect();
        Ok(Self { slots, turns, folders: folder_names(&recordings), warnings })
    }

    /// For each scan, a label such as `2 OFF`.
    pub fn labels(&self) -> Vec<String> {
        let role = |slot: &ScanSlot| match (self.turns.len(), slot.is_on) {
            (1, true) => "ON",
            (1, false) => "OFF",
            _ => "beam",
        };
        (1..).zip(&self.slots).map(|(number, slot)| format!("{number} {}", role(slot))).collect()
    }

    /// For each scan, a name and a line that describes it.
    pub fn facts(&self, scans: &[Scan]) -> impl Iterator<Item = (String, String)> {
        self.labels().into_iter().zip(scans).map(|(label, Scan { recording, .. })| {
            let metadata = &recording.metadata;
            let pointing = metadata.observation.pointing.map(|pointing| pointing.to_string());
            let time = metadata
                .observation
                .start
                .map(|start| format!("{} s from {start}", general(recording.duration_s(), 4)));
            let beam = metadata.observation.beam.map(|beam| format!("beam {beam}"));
            let details = [Some(recording.name()), metadata.observation.target.clone(), beam, pointing, time];
            (format!("Scan {label}"), Vec::from_iter(details.into_iter().flatten()).join(", "))
        })
    }
}

/// The files' names without their extensions, or numbers if those would clash or be no valid names.
fn folder_names(recordings: &[&Recording]) -> Vec<String> {
    let stem_of =
        |recording: &&Recording| recording.path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let stems: Vec<String> = recordings.iter().map(stem_of).collect();
    let is_usable = |stem: &String| {
        let is_unique = stems.iter().filter(|other| other.eq_ignore_ascii_case(stem)).count() == 1;
        is_unique && !stem.trim_matches('.').is_empty()
    };
    if stems.iter().all(is_usable) { stems } else { (1..=stems.len()).map(|number| format!("scan-{number}")).collect() }
}

/// The scans must have some frequencies in common. If any has more than those, it adds a warning.
fn check_common_band(recordings: &[&Recording], warnings: &mut Vec<String>) -> Result<(), Error> {
    let mut common = recordings[0].band();
    let mut widest_hz = 0.0f64;
    for recording in recordings {
        let band = recording.band();
        if band.start >= common.end || band.end <= common.start {
            return Err(Error::about(&recording.path)(format!(
                "its frequencies, {} to {} Hz, do not overlap those of the scans before it, {} to {} Hz",
                band.start, band.end, common.start, common.end
            )));
        }
        common = common.start.max(band.start)..common.end.min(band.end);
        widest_hz = widest_hz.max(band.end - band.start);
    }
    if common.end - common.start < SAME_BAND_SHARE * widest_hz {
        warnings.push(format!("the scans have only {} to {} Hz in common", common.start, common.end));
    }
    Ok(())
}

/// When each scan starts, from the start of the first.
fn starts_s(recordings: &[&Recording]) -> Result<Vec<f64>, Error> {
    let start_of = |recording: &&Recording| {
        let missing = || Error::about(&recording.path)("it has no start time, which a cadence needs");
        recording.metadata.observation.start.ok_or_else(missing)
    };
    let starts = recordings.iter().map(start_of).collect::<Result<Vec<_>, _>>()?;
    if let Some(odd) = starts.iter().position(|start| start.utc().is_some() != starts[0].utc().is_some()) {
        return Err(Error::about(&recordings[odd].path)("of its start time and the first scan's, only one is in UTC"));
    }
    let time_of = |&(Start::Utc(time) | Start::Local(time)): &Start| time;
    Ok(starts.iter().map(|start| (time_of(start) - time_of(&starts[0])).as_seconds_f64()).collect())
}

/// Each scan must start after the one before it has ended, or be another beam. Returns whether any is.
fn check_order(
    recordings: &[&Recording],
    starts_s: &[f64],
    has_pattern: bool,
    warnings: &mut Vec<String>,
) -> Result<bool, Error> {
    let mut has_beams = false;
    for index in 1..recordings.len() {
        let (previous, recording) = (recordings[index - 1], recordings[index]);
        let name = previous.name();
        let interval_s = starts_s[index] - starts_s[index - 1];
        let overlap_s = previous.duration_s().min(interval_s + recording.duration_s()) - interval_s.max(0.0);
        let cause = if overlap_s > ALLOWED_OVERLAP * previous.duration_s().min(recording.duration_s()) {
            has_beams = true;
            let simultaneous = (0..index).filter(|&earlier| {
                earlier == index - 1 || (starts_s[index] - starts_s[earlier]).abs() < recording.duration_s() / 2.0
            });
            let mut causes =
                simultaneous.filter_map(|earlier| why_no_beam(recording, recordings[earlier], has_pattern));
            let Some(cause) = causes.next_back() else {
                if overlap_s < previous.duration_s().min(recording.duration_s()) / 2.0 {
                    let remedy =
                        if has_pattern { "" } else { ", so all count as beams; if they are not, give a pattern" };
                    warnings.push(format!(
                        "{} overlaps {name} by {} s{remedy}",
                        recording.name(),
                        general(overlap_s, 4)
                    ));
                }
                continue;
            };
            cause
        } else if interval_s < 0.0 {
            format!("it starts {} s before {name}; the scans are out of order", general(-interval_s, 6))
        } else {
            continue;
        };
        return Err(Error::about(&recording.path)(cause));
    }
    Ok(has_beams)
}

/// Why a recording that overlaps another in time is not another beam, if it is not.
fn why_no_beam(recording: &Recording, other: &Recording, has_pattern: bool) -> Option<String> {
    let name = other.name();
    let channel_hz = |recording: &Recording| recording.filterbank().map(|source| source.step_hz.abs());
    if recording.observation().looks_elsewhere_than(other.observation(), BEAMS_APART_DEGREES) {
        None
    } else if channel_hz(recording) != channel_hz(other) {
        Some(format!("it is the same scan as {name}, at another resolution; give only the finer one"))
    } else if same_file::is_same_file(&recording.path, &other.path).unwrap_or(false) {
        Some("it is given twice".into())
    } else if has_pattern {
        None
    } else {
        Some(format!(
            "it overlaps {name} in time, with no other beam, source or pointing; if it is a beam, give a pattern"
        ))
    }
}

/// The scans of one beam are ON in each turn.
fn each_beam_in_turn(recordings: &[&Recording]) -> Vec<Vec<bool>> {
    let mut turns: Vec<Vec<bool>> = Vec::new();
    for (index, first) in recordings.iter().enumerate() {
        let has_had_turn = |scan: usize| turns.iter().any(|turn| turn[scan]);
        if !has_had_turn(index) {
            let is_on = |scan: usize| {
                let observation = recordings[scan].observation();
                !has_had_turn(scan) && !observation.looks_elsewhere_than(first.observation(), BEAMS_APART_DEGREES)
            };
            turns.push((0..recordings.len()).map(is_on).collect());
        }
    }
    turns
}

/// The scans with an A are ON, or if there is none those with the first letter.
fn on_by_pattern(pattern: &str, scan_count: usize) -> Result<Vec<bool>, Error> {
    let letters: Vec<char> = pattern.trim().to_uppercase().chars().collect();
    require(letters.len() == scan_count, OptionName::Pattern, || {
        format!("expected a letter for each of the {scan_count} scans")
    })?;
    let on_letter = if letters.contains(&'A') { 'A' } else { letters[0] };
    require(letters.iter().any(|&letter| letter != on_letter), OptionName::Pattern, || "no scan is OFF".into())?;
    Ok(letters.iter().map(|&letter| letter == on_letter).collect())
}

/// The scans of the most frequent source are ON, unless its name says OFF. If the sources' names do not tell, the first, the third and so
/// on are.
fn on_by_source(recordings: &[&Recording], warnings: &mut Vec<String>) -> Vec<bool> {
    let sources: Vec<Option<String>> =
        recordings.iter().map(|recording| recording.observation().plain_target()).collect();
    let are_all_named = sources.iter().all(Option::is_some);
    if are_all_named && sources.iter().any(|source| *source != sources[0]) {
        let count_of = |source: &&Option<String>| sources.iter().filter(|other| other == source).count();
        // Of equal counts `max_by_key` takes the last, so going backwards makes the earliest scan's source win.
        let merit = |&(recording, source): &(&&Recording, &Option<String>)| {
            (!recording.observation().is_named_off(), count_of(&source))
        };
        let target = recordings.iter().zip(&sources).rev().max_by_key(merit).map(|(_, source)| source);
        return sources.iter().map(|source| Some(source) == target).collect();
    }
    if sources.iter().any(Option::is_some) {
        let cause = if are_all_named { "all scans name one source" } else { "some scans name no source" };
        warnings.push(format!("{cause}, so every other one is taken for ON"));
    }
    (0..recordings.len()).map(|index| index % 2 == 0).collect()
}
