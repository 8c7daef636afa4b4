//! Searches an ON-OFF cadence, in which the telescope points at a source and away from it, by turns or with several beams
//! at once. Interference (RFI) comes in through the sidelobes wherever the telescope points, so only a signal that the ON
//! scans alone have is an *event*.
//!
//! 1. [`scans`] checks that the recordings make a cadence, and works out which are ON.
//! 2. Each scan is searched like any recording, and its hits go into a [`store`].
//! 3. One band of frequencies at a time, [`link`] joins the scans' hits into [`candidate`]s, along the tracks that
//!    [`motion`] predicts. [`measure`] looks along each track in the scans that have no hit on it. [`judge`] then
//!    compares each candidate's [`strength`] between the scans, and gives the verdict.
//! 4. [`stacks`] draws the most significant, and the tables and the report are written.

mod candidate;
mod judge;
mod link;
mod measure;
mod motion;
mod scans;
mod searched_scan;
mod stacks;
mod store;
mod strength;
#[cfg(test)]
mod tests;

use std::ops::Range;

use crate::cancel::CancelToken;
use crate::engine::Engine;
use crate::error::{Error, OptionName, require};
use crate::input::Recording;
use crate::model::Hit;
use crate::monitor::Monitor;
use crate::pipeline::REPORT;
use crate::pipeline::WARNING;
use crate::pipeline::{RecordingSearch, SearchOptions};
use crate::refine::downconverter::Downconverter;
use crate::report::cadence;
use crate::report::cadence::{Stack, VerdictList};
use crate::report::{Outcome, Verdict, verdict};
use crate::system;
use crate::system::output_folder::{OutputFolder, OutputNames};
use candidate::{CadenceCandidate, cn0_of};
pub use motion::resolution_hz;
use scans::ScanSchedule;
pub use scans::{BEAMS_APART_DEGREES, Scan, ScanSlot};
use searched_scan::SearchedScan;
use store::HitStore;

/// The table of each outcome.
const TABLES: [&str; 3] = ["events.csv", "unsure.csv", "rejected.csv"];
const OUTPUTS: OutputNames =
    OutputNames { record: ".multibeam-cadence", files: &[TABLES[0], TABLES[1], TABLES[2], REPORT], link: None };

/// The hits of all scans stay in memory while they take less than the memory limit divided by this.
const STORE_MEMORY_DIVISOR: usize = 16;

/// How many of the most significant signals of each outcome get pictures.
const PICTURED: [usize; 3] = [48, 24, 12];

/// The share of the reported progress that the scans' searches take.
const SEARCHING_SHARE: f64 = 0.9;

/// Searches scans that are in time order, and judges every line that an ON scan has. The events come first, then
/// the unsure signals, and then the rejected ones.
///
/// `pattern` has a letter for each scan. The scans with an A are ON, or if there is none those with the first letter.
/// Without a pattern they are those of the most frequent source, or every other one, and simultaneous beams are each
/// judged against the others. Only tones are sought, unless the options name their kinds.
///
/// ```no_run
/// use multibeam::{Engine, Monitor, Recording, SearchOptions};
///
/// let scans = ["on1.h5", "off1.h5", "on2.h5", "off2.h5"].map(Recording::open);
/// let scans = scans.into_iter().collect::<Result<Vec<_>, _>>()?;
/// let options = SearchOptions::builder().folder("out").build()?;
/// let verdicts = multibeam::search_cadence(&mut Engine::new()?, &scans, Some("ABAB"), &options, &Monitor::new())?;
/// println!("{} events", verdicts.iter().filter(|verdict| verdict.rejection.is_none()).count());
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

/// Scans that are known to make a cadence, and the options to search them with.
pub struct Cadence {
    scans: Vec<Scan>,
    schedule: ScanSchedule,
    options: SearchOptions,
}

/// A candidate with its verdict.
struct JudgedCandidate {
    candidate: CadenceCandidate,
    verdict: Verdict,
}

impl Cadence {
    pub fn new(scans: Vec<Scan>, pattern: Option<&str>, options: &SearchOptions) -> Result<Self, Error> {
        let (_, shard_count) = options.shard;
        require(shard_count == 1, OptionName::Shard, || "a cadence needs whole searches".into())?;
        Ok(Self { schedule: ScanSchedule::new(&scans, pattern)?, scans, options: options.for_tones_by_default() })
    }

    /// The same cadence, with a recording in each scan's place that differs from it only in its samples.
    pub fn of_other_samples(&self, recordings: Vec<Recording>) -> Self {
        let scans = recordings.into_iter().map(|recording| Scan { recording, searched_in: None }).collect();
        Self { scans, schedule: self.schedule.clone(), options: self.options.clone() }
    }

    pub fn slots(&self) -> &[ScanSlot] {
        &self.schedule.slots
    }

    /// Named lines that describe the cadence: first one for each scan, and then the search's.
    pub fn facts(&self) -> Vec<(String, String)> {
        let search = ("Search".into(), format!("drift rates to ±{} Hz/s", self.options.max_drift));
        let masks = self.options.masks.describe().map(|text| ("Masks".into(), text));
        self.schedule.facts(&self.scans).chain([search]).chain(masks).collect()
    }

    /// Returns the verdicts in order of rank, and writes the outputs if the options name a folder.
    pub fn run(&self, engine: &mut Engine, monitor: &Monitor) -> Result<Vec<Verdict>, Error> {
        self.judge(engine, monitor, |index, engine| self.search_scan(index, engine, monitor))
    }

    /// As [`Self::run`], but `hits_of` gives each scan's hits.
    pub fn judge(
        &self,
        engine: &mut Engine,
        monitor: &Monitor,
        mut hits_of: impl FnMut(usize, &mut Engine) -> Result<Vec<Hit>, Error>,
    ) -> Result<Vec<Verdict>, Error> {
        let inputs = Vec::from_iter(self.scans.iter().flat_map(|scan| scan.recording.paths()));
        let claim = |folder| OutputFolder::claim(folder, &OUTPUTS, &inputs);
        let folder = self.options.folder.as_deref().map(claim).transpose()?;

        let mut stores = Vec::new();
        for index in 0..self.scans.len() {
            stores.push(self.store_hits(hits_of(index, engine)?)?);
        }

        let downconverters: Vec<Downconverter> = self
            .scans
            .iter()
            .map(|scan| Downconverter::new(&scan.recording, engine.pool(), self.options.memory, &monitor.cancel))
            .collect();
        let (verdicts, pictured) = self.judge_band_by_band(&downconverters, &mut stores, &monitor.cancel)?;

        if let Some(mut folder) = folder {
            // The pictures need no hits, so the band is empty.
            let scans = self.load_scans(&(0.0..0.0), &downconverters, &mut stores)?;
            let stacks = stacks::draw(&scans, &pictured)?;
            system::release_free_memory();
            self.write(&mut folder, &stores, &verdicts, &stacks)?;
        }
        monitor.progress(1.0);
        Ok(verdicts)
    }

    /// Searches one scan, unless a folder already holds its finished search.
    fn search_scan(&self, index: usize, engine: &mut Engine, monitor: &Monitor) -> Result<Vec<Hit>, Error> {
        let Scan { recording, searched_in } = &self.scans[index];
        let folder = self.options.folder.as_ref().map(|folder| folder.join(&self.schedule.folders[index]));
        let options = SearchOptions { folder: folder.clone(), ..self.options.clone() };
        let search = RecordingSearch::new(engine, recording, &options)?;
        for earlier in searched_in.iter().chain(&folder) {
            if let Some(hits) = search.finished_in(earlier, &monitor.cancel)? {
                return Ok(hits);
            }
        }
        let why =
            searched_in.as_ref().map(|earlier| format!(", as {} has other options or samples", earlier.display()));
        let level = if folder.is_some() { log::Level::Info } else { log::Level::Debug };
        log::log!(level, "Searching {}{}", recording.name(), why.unwrap_or_default());
        let progress = |done: f64| monitor.progress(SEARCHING_SHARE * (index as f64 + done) / self.scans.len() as f64);
        search.run(&Monitor::new().cancelled_by(&monitor.cancel).on_progress(progress))
    }

    fn store_hits(&self, hits: Vec<Hit>) -> Result<HitStore, Error> {
        let ends_s = self.scans.iter().zip(self.slots()).map(|(scan, slot)| slot.start_s + scan.recording.duration_s());
        let cadence_s = ends_s.fold(0.0, f64::max);
        let memory_bytes = self.options.memory / STORE_MEMORY_DIVISOR / self.scans.len();
        let folder = self.options.scratch_folder();
        let store = HitStore::new(hits, cadence_s, memory_bytes, &folder).map_err(Error::writing(&folder));
        system::release_free_memory();
        store
    }

    /// Every scan, with those of its hits that lie in a band.
    fn load_scans<'a>(
        &self,
        band_hz: &Range<f64>,
        downconverters: &'a [Downconverter],
        stores: &mut [HitStore],
    ) -> Result<Vec<SearchedScan<'a>>, Error> {
        let load = |(index, store): (usize, &mut HitStore)| {
            let hits = store.load(band_hz).map_err(Error::reading(&self.options.scratch_folder()))?;
            let recording = &self.scans[index].recording;
            let downconverter = Some(&downconverters[index]).filter(|_| !recording.metadata.is_absent);
            let seconds = self.options.seconds_of(recording);
            Ok(SearchedScan::new(downconverter, self.schedule.slots[index], recording.band(), seconds, hits))
        };
        stores.iter_mut().enumerate().map(load).collect()
    }

    /// Returns all verdicts in order of rank, and in the same order the candidates that get pictures.
    fn judge_band_by_band(
        &self,
        downconverters: &[Downconverter],
        stores: &mut [HitStore],
        cancel: &CancelToken,
    ) -> Result<(Vec<Verdict>, Vec<CadenceCandidate>), Error> {
        // A band's lines can be linked to lines that lie up to one hit's influence outside it, and lines up to twice as
        // far outside compete for those.
        let margin_hz = 2.0 * stores.iter().map(|store| store.influence_hz).fold(0.0, f64::max);
        let tracks = stores.iter().map(|store| store.total_hits).sum();
        let mut verdicts = Vec::new();
        let mut pictured = Vec::new();
        for band in store::bands(stores, margin_hz) {
            let mut scans = self.load_scans(&(band.start - margin_hz..band.end + margin_hz), downconverters, stores)?;
            for turn in &self.schedule.turns {
                cancel.check()?;
                scans.iter_mut().zip(turn).for_each(|(scan, &is_on)| scan.slot.is_on = is_on);
                let mut candidates = link::candidates(&scans);
                if self.schedule.turns.len() > 1 {
                    candidates.retain(|candidate| is_in_its_strongest_beam(candidate, &scans));
                }
                for candidate in measure::measured(candidates, &scans)? {
                    if band.contains(&candidate.seed.frequency_hz) {
                        let verdict = judge::verdict(&candidate, &scans, tracks);
                        verdicts.push(verdict.clone());
                        pictured.push(JudgedCandidate { candidate, verdict });
                    }
                }
            }
            keep_best_for_pictures(&mut pictured);
            system::release_free_memory();
        }
        verdicts.sort_unstable_by(judge::by_rank);
        for (group, verdict) in (1..).zip(&mut verdicts) {
            verdict.hit.group = Some(group);
        }
        Ok((verdicts, pictured.into_iter().map(|judged| judged.candidate).collect()))
    }

    fn write(
        &self,
        folder: &mut OutputFolder,
        stores: &[HitStore],
        verdicts: &[Verdict],
        stacks: &[Stack],
    ) -> Result<(), Error> {
        let mut facts = self.facts();
        for ((_, text), store) in facts.iter_mut().zip(stores) {
            *text += &format!("; hits: {}", store.total_hits);
        }
        let scan_warnings = self.scans.iter().flat_map(|Scan { recording, .. }| {
            recording.warnings().map(|line| format!("{}: {line}", recording.name()))
        });
        facts.extend(self.schedule.warnings.iter().cloned().chain(scan_warnings).map(|line| (WARNING.into(), line)));

        let mut later_stacks = stacks;
        let lists = Outcome::ALL.map(|outcome| {
            let verdicts = outcome.among(verdicts);
            let stacks;
            (stacks, later_stacks) = later_stacks.split_at(verdicts.len().min(PICTURED[outcome as usize]));
            VerdictList { verdicts, stacks }
        });
        let mut drafts = Vec::new();
        for (name, outcome) in TABLES.into_iter().zip(Outcome::ALL) {
            drafts.push(
                folder
                    .draft(name, |out| verdict::write_csv(out, self.scans.len(), outcome.among(verdicts), outcome))?,
            );
        }
        drafts.push(folder.draft(REPORT, |out| cadence::write(out, &facts, &self.schedule.labels(), lists))?);
        folder.commit(drafts, None, None)
    }
}

/// A signal that several beams have is judged only in the turn of the one in which it is strongest.
fn is_in_its_strongest_beam(candidate: &CadenceCandidate, scans: &[SearchedScan]) -> bool {
    let strengths = candidate.lines().map(|(scan, line)| (cn0_of(&scans[scan].lines[line]), scan));
    strengths.max_by(|(a, _), (b, _)| a.total_cmp(b)).is_some_and(|(_, scan)| scans[scan].slot.is_on)
}

/// Keeps the most significant signals of each outcome, in order of rank.
fn keep_best_for_pictures(judged: &mut Vec<JudgedCandidate>) {
    judged.sort_unstable_by(|a, b| judge::by_rank(&a.verdict, &b.verdict));
    let mut counts = [0; 3];
    judged.retain(|judged| {
        let outcome = judged.verdict.outcome() as usize;
        counts[outcome] += 1;
        counts[outcome] <= PICTURED[outcome]
    });
    judged.shrink_to_fit();
}
