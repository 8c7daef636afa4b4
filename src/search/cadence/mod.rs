//! A cadence: scans on and off a source, and the signals that are there only while the telescope is on it.

mod candidate;
mod judge;
mod scans;
mod stacks;
#[cfg(test)]
mod tests;

use std::path::Path;

use super::folder::{begin_outputs, prepare};
use super::lens::Lens;
use super::outputs::{REPORT, write_in};
use super::{RecordingSearch, SearchOptions};
use crate::engine::Engine;
use crate::error::{Error, OptionName, require};
use crate::input::Recording;
use crate::monitor::Monitor;
use crate::report::cadence::{self, Part};
use crate::report::{Hit, Verdict, verdict};
use crate::science::PerKind;
use candidate::Searched;
pub use scans::Scan;
use scans::Schedule;

const NAMES: [&str; 3] = ["events.csv", "rejected.csv", REPORT];

/// So many events get pictures, and so many of the rejected.
const PICTURED: [usize; 2] = [48, 12];

/// The share of the work that the scans' searches are taken for.
const SEARCHING: f64 = 0.9;

/// Searches scans that are in time order, and judges every line that an ON scan has. The events come first.
///
/// `pattern` has a letter for each scan, and the scans with the first letter are ON. Without it, they are those of
/// the first scan's source, or every other one. Only tones are sought, unless the options name their kinds.
///
/// ```no_run
/// use multibeam::{Engine, Monitor, Recording, SearchOptions};
///
/// let scans = ["on1.h5", "off1.h5", "on2.h5", "off2.h5"].map(Recording::open);
/// let scans = scans.into_iter().collect::<Result<Vec<_>, _>>()?;
/// let options = SearchOptions::builder().folder("out").build()?;
/// let verdicts = multibeam::search_cadence(&mut Engine::new()?, &scans, Some("ABAB"), &options, &Monitor::new())?;
/// println!("{} events", verdicts.iter().filter(|own| own.rejection.is_none()).count());
/// # Ok::<(), multibeam::Error>(())
/// ```
pub fn search_cadence(
    engine: &mut Engine,
    scans: &[Recording],
    pattern: Option<&str>,
    options: &SearchOptions,
    monitor: &Monitor,
) -> Result<Vec<Verdict>, Error> {
    let scans = scans.iter().map(|recording| Scan { recording: recording.clone(), searched_in: None });
    Cadence::new(scans.collect(), pattern, options)?.run(engine, monitor)
}

/// Scans that are known to make a cadence.
pub struct Cadence {
    scans: Vec<Scan>,
    schedule: Schedule,
    options: SearchOptions,
}

impl Cadence {
    pub fn new(scans: Vec<Scan>, pattern: Option<&str>, options: &SearchOptions) -> Result<Self, Error> {
        require(options.shard.1 == 1, OptionName::Shard, || "a cadence needs whole searches".into())?;
        let mut options = options.clone();
        if !options.names_kinds {
            (options.kinds, options.needs_tones) = (PerKind([false; 5]), true);
        }
        Ok(Self { schedule: Schedule::new(&scans, pattern)?, scans, options })
    }

    pub fn facts(&self) -> Vec<(String, String)> {
        let masks = self.options.masks.describe().map(|text| ("Masks".into(), text));
        let search = ("Search".into(), format!("drift rates to ±{} Hz/s", self.options.max_drift));
        self.schedule.facts(&self.scans).chain([search]).chain(masks).collect()
    }

    pub fn run(&self, engine: &mut Engine, monitor: &Monitor) -> Result<Vec<Verdict>, Error> {
        let folder = self.options.folder.as_deref();
        folder.map(|folder| prepare(folder, REPORT)).transpose()?;
        let hits = (0..self.scans.len()).map(|nth| self.search(nth, engine, monitor)).collect::<Result<Vec<_>, _>>()?;
        let scans =
            Vec::from_iter(self.scans.iter().zip(&self.schedule.slots).zip(&hits).map(|((scan, slot), hits)| {
                let lens = Lens::new(&scan.recording, engine.pool(), self.options.memory, &monitor.cancel);
                Searched::new(lens, *slot, self.options.seconds_of(&scan.recording), hits)
            }));
        let (candidates, verdicts): (Vec<_>, Vec<_>) = judge::all(&scans)?.into_iter().unzip();
        if let Some(folder) = folder {
            let events = verdicts.partition_point(|own: &Verdict| own.rejection.is_none());
            let [some_events, some_rejected] =
                [(&candidates[..events], PICTURED[0]), (&candidates[events..], PICTURED[1])]
                    .map(|(own, most)| &own[..own.len().min(most)]);
            let stacks = stacks::draw(&scans, some_events.iter().chain(some_rejected))?;
            let (verdicts, stacks) = (verdicts.split_at(events), stacks.split_at(some_events.len()));
            self.write(
                folder,
                &hits,
                [Part { verdicts: verdicts.0, stacks: stacks.0 }, Part { verdicts: verdicts.1, stacks: stacks.1 }],
            )?;
        }
        monitor.progress(1.0);
        Ok(verdicts)
    }

    fn search(&self, nth: usize, engine: &mut Engine, monitor: &Monitor) -> Result<Vec<Hit>, Error> {
        let folder = self.options.folder.as_ref().map(|folder| folder.join(&self.schedule.folders[nth]));
        let Scan { recording, searched_in } = &self.scans[nth];
        let search =
            RecordingSearch::new(engine, recording, &SearchOptions { folder: folder.clone(), ..self.options.clone() })?;
        if let Some(hits) = searched_in.iter().chain(&folder).find_map(|folder| search.finished_in(folder)) {
            return Ok(hits);
        }
        let why = searched_in.as_ref().map(|own| format!(", as {} has other options or samples", own.display()));
        log::info!("Searching {}{}", recording.name(), why.unwrap_or_default());
        let progress = |done: f64| monitor.progress(SEARCHING * (nth as f64 + done) / self.scans.len() as f64);
        search.run(&Monitor::new().cancelled_by(&monitor.cancel).on_progress(progress))
    }

    fn write(&self, folder: &Path, hits: &[Vec<Hit>], parts: [Part; 2]) -> Result<(), Error> {
        let (count, mut facts) = (self.scans.len(), self.facts());
        facts.iter_mut().zip(hits).for_each(|(fact, hits)| fact.1 += &format!("; hits: {}", hits.len()));
        let of_scans = self.scans.iter().flat_map(|Scan { recording, .. }| {
            recording.warnings().map(|line| format!("{}: {line}", recording.name()))
        });
        facts.extend(self.schedule.warnings.iter().cloned().chain(of_scans).map(|line| ("Warning".into(), line)));
        begin_outputs(folder, &NAMES, |out| verdict::write_csv(out, count, parts[0].verdicts, false))?;
        write_in(folder, NAMES[1], |out| verdict::write_csv(out, count, parts[1].verdicts, true))?;
        write_in(folder, REPORT, |out| cadence::write(out, &facts, &self.schedule.labels(), parts))
    }
}
