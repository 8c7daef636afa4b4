//! Searches an ON-OFF cadence, in which the telescope points at a source and away from it, by turns or with several beams
//! at once. Interference (RFI) comes in through the sidelobes wherever the telescope points, so only a signal that the ON
//! scans alone have is an *event*.
//!
//! 1. [`scans`] checks that the recordings make a cadence, and works out which are ON.
//! 2. Each scan is searched like any recording, and its hits go into a [`store`].
//! 3. One band of frequencies at a time, [`link`] joins the scans' hits into [`candidate`]s, along the tracks that
//!    [`motion`] predicts. [`measure`] looks along each track in the scans that have no hit on it. [`judge`] then
//!    compares each candidate's [`strength`] between the scans, and gives the verdict.
//! 4. [`stacks`] draws the signals, and [`outputs`] writes the tables and the report.

mod candidate;
mod judge;
mod judgement;
mod link;
mod measure;
mod motion;
mod outputs;
mod scans;
mod searched_scan;
mod stacks;
mod store;
mod strength;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::ThreadPool;

use crate::cancel::CancelToken;
use crate::engine::Engine;
use crate::error::{Error, OptionName, require};
use crate::input::Recording;
use crate::model::{Hit, HitKind};
use crate::monitor::Monitor;
use crate::pipeline::{RecordingSearch, SearchOptions, StoredSearch, id_prefix};
use crate::refine::downconverter::Downconverter;
use crate::report::Verdict;
use crate::report::gallery::Gallery;
use crate::system;
use crate::system::output_folder::OutputFolder;
use candidate::{CadenceCandidate, cn0_of};
use judgement::{Judgement, StoredScan};
pub use judgement::{ScanHits, StackChoice};
pub use motion::resolution_hz;
use outputs::CadenceOutputs;
pub use outputs::OUTPUTS;
use scans::ScanSchedule;
pub use scans::{BEAMS_APART_DEGREES, Scan, ScanSlot};
use searched_scan::SearchedScan;
use stacks::StackOutline;
use store::HitStore;

/// The hits of all scans stay in memory while they take less than the memory limit divided by this.
const STORE_MEMORY_DIVISOR: usize = 16;

/// The band that is being judged may take the memory limit divided by this. The margins of each band are searched again with
/// its neighbours, and grow with the cadence's length, so fewer bands are quicker.
const BAND_MEMORY_DIVISOR: usize = 32;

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
    survey_folder: Option<PathBuf>,
}

impl Cadence {
    pub fn new(scans: Vec<Scan>, pattern: Option<&str>, options: &SearchOptions) -> Result<Self, Error> {
        let (_, shard_count) = options.shard;
        require(shard_count == 1, OptionName::Shard, || "a cadence needs whole searches".into())?;
        let schedule = ScanSchedule::new(&scans, pattern)?;
        Ok(Self { scans, schedule, options: options.for_tones_by_default(), survey_folder: None })
    }

    /// Makes its pages link to those of a survey.
    pub fn within_survey(self, folder: &Path) -> Self {
        Self { survey_folder: Some(folder.into()), ..self }
    }

    /// The same cadence, with a recording in each scan's place that differs from it only in its samples.
    pub fn of_other_samples(&self, recordings: Vec<Recording>) -> Self {
        let scans = recordings.into_iter().map(|recording| Scan { recording, searched_in: None }).collect();
        Self { scans, schedule: self.schedule.clone(), options: self.options.clone(), survey_folder: None }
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
        mut hits_of: impl FnMut(usize, &mut Engine) -> Result<ScanHits, Error>,
    ) -> Result<Vec<Verdict>, Error> {
        let inputs = Vec::from_iter(self.scans.iter().flat_map(|scan| scan.recording.paths()));
        let claim = |folder| OutputFolder::claim(folder, &OUTPUTS, &inputs);
        let folder = self.options.folder.as_deref().map(claim).transpose()?;

        let scans = self.store_scans(|index| hits_of(index, engine))?;
        let downconverters = self.downconverters(engine.pool(), &monitor.cancel);
        let choice = if folder.is_some() { StackChoice::First } else { StackChoice::None };
        let mut judgement = self.judge_band_by_band(scans, &downconverters, &choice, &monitor.cancel)?;
        let gallery = self.draw_stacks(&mut judgement, &downconverters, engine.pool())?;

        judgement.verdicts.sort_unstable_by(judge::by_rank);
        for (group, verdict) in (1..).zip(&mut judgement.verdicts) {
            verdict.hit.group = Some(group);
        }
        if let Some(mut folder) = folder {
            let Self { scans, schedule, survey_folder, .. } = self;
            CadenceOutputs {
                scans,
                schedule,
                facts: self.facts(),
                survey_folder: survey_folder.as_deref(),
                judgement: &judgement,
            }
            .write(&mut folder, gallery)?;
        }
        monitor.progress(1.0);
        Ok(judgement.verdicts)
    }

    /// Judges the scans only to draw some of their signals.
    pub fn draw(
        &self,
        choice: &StackChoice,
        pool: &ThreadPool,
        cancel: &CancelToken,
        hits_of: impl FnMut(usize) -> Result<ScanHits, Error>,
    ) -> Result<Gallery, Error> {
        let scans = self.store_scans(hits_of)?;
        let downconverters = self.downconverters(pool, cancel);
        let mut judgement = self.judge_band_by_band(scans, &downconverters, choice, cancel)?;
        self.draw_stacks(&mut judgement, &downconverters, pool)
    }

    fn draw_stacks(
        &self,
        judgement: &mut Judgement,
        downconverters: &[Downconverter],
        pool: &ThreadPool,
    ) -> Result<Gallery, Error> {
        // The pictures need no hits, so the band is empty.
        let scans = self.load_scans(&(0.0..0.0), downconverters, &mut judgement.scans)?;
        pool.install(|| judgement.draw_stacks(&scans, &self.schedule.labels(), &self.options))
    }

    fn downconverters<'a>(&'a self, pool: &'a ThreadPool, cancel: &'a CancelToken) -> Vec<Downconverter<'a>> {
        self.scans.iter().map(|scan| Downconverter::new(&scan.recording, pool, self.options.memory, cancel)).collect()
    }

    /// Searches one scan, unless a folder already holds its finished search.
    fn search_scan(&self, index: usize, engine: &mut Engine, monitor: &Monitor) -> Result<ScanHits, Error> {
        let Scan { recording, searched_in } = &self.scans[index];
        let folder = self.options.folder.as_ref().map(|folder| folder.join(&self.schedule.folders[index]));
        let options = SearchOptions { folder: folder.clone(), ..self.options.clone() };
        let is_of_tones_alone = !options.wants_tiles();
        let search = RecordingSearch::new(engine, recording, &options)?;
        for earlier in searched_in.iter().chain(&folder) {
            if search.is_finished_in(earlier, &monitor.cancel)? {
                log::info!("Reusing the finished search in {}", earlier.display());
                // All its kinds are loaded, so that the hits have the numbers and the ids of its own page.
                let stored = StoredSearch::load(earlier, recording, options.memory, engine.pool(), &monitor.cancel)?;
                return Ok(ScanHits {
                    hits: stored.hits,
                    folder: Some(earlier.clone()),
                    is_of_tones_alone,
                    noise: None,
                });
            }
        }
        let why =
            searched_in.as_ref().map(|earlier| format!(", as {} has other options or samples", earlier.display()));
        let level = if folder.is_some() { log::Level::Info } else { log::Level::Debug };
        log::log!(level, "Searching {}{}", recording.name(), why.unwrap_or_default());
        let progress = |done: f64| monitor.progress(SEARCHING_SHARE * (index as f64 + done) / self.scans.len() as f64);
        let hits = search.run(&Monitor::new().cancelled_by(&monitor.cancel).on_progress(progress))?;
        Ok(ScanHits { hits, folder, is_of_tones_alone, noise: None })
    }

    fn store_scans(&self, mut hits_of: impl FnMut(usize) -> Result<ScanHits, Error>) -> Result<Vec<StoredScan>, Error> {
        let ends_s = self.scans.iter().zip(self.slots()).map(|(scan, slot)| slot.start_s + scan.recording.duration_s());
        let cadence_s = ends_s.fold(0.0, f64::max);
        let memory_bytes = self.options.memory / STORE_MEMORY_DIVISOR / self.scans.len();
        let scratch = self.options.scratch_folder();
        let store_scan = |(index, scan): (usize, &Scan)| {
            let ScanHits { hits, folder, is_of_tones_alone, noise } = hits_of(index)?;
            let noise = noise.filter(|_| self.scans.iter().any(|scan| scan.recording.metadata.is_absent)).map(Arc::new);
            let id_prefix = id_prefix(&scan.recording, &hits);
            let is_wanted = |hit: &Hit| !is_of_tones_alone || hit.kind == HitKind::Tone;
            let store =
                HitStore::new(hits, is_wanted, cadence_s, memory_bytes, &scratch).map_err(Error::writing(&scratch))?;
            system::release_free_memory();
            Ok(StoredScan { store, id_prefix, noise, folder, is_of_tones_alone })
        };
        self.scans.iter().enumerate().map(store_scan).collect()
    }

    /// Every scan, with those of its hits that lie in a band.
    fn load_scans<'a>(
        &self,
        band_hz: &Range<f64>,
        downconverters: &'a [Downconverter],
        stored: &mut [StoredScan],
    ) -> Result<Vec<SearchedScan<'a>>, Error> {
        let load = |(index, StoredScan { store, noise, .. }): (usize, &mut StoredScan)| {
            let hits = store.load(band_hz).map_err(Error::reading(&self.options.scratch_folder()))?;
            let recording = &self.scans[index].recording;
            let downconverter = Some(&downconverters[index]).filter(|_| !recording.metadata.is_absent);
            let seconds = self.options.seconds_of(recording);
            Ok(SearchedScan::new(
                downconverter,
                noise.clone(),
                self.schedule.slots[index],
                recording.band(),
                seconds,
                hits,
            ))
        };
        stored.iter_mut().enumerate().map(load).collect()
    }

    fn judge_band_by_band(
        &self,
        scans: Vec<StoredScan>,
        downconverters: &[Downconverter],
        choice: &StackChoice,
        cancel: &CancelToken,
    ) -> Result<Judgement, Error> {
        let stores = Vec::from_iter(scans.iter().map(|scan| &scan.store));
        // A band's lines can be linked to lines that lie up to one hit's influence outside it, and lines up to twice as
        // far outside compete for those.
        let margin_hz = 2.0 * stores.iter().map(|store| store.influence_hz).fold(0.0, f64::max);
        let tracks = stores.iter().map(|store| store.total_hits).sum();
        let bands = store::bands(&stores, margin_hz, self.options.memory / BAND_MEMORY_DIVISOR);
        // Room that is never used takes no memory, whereas growing would copy the verdicts.
        let mut judgement = Judgement { scans, verdicts: Vec::with_capacity(tracks), outlines: Vec::new() };
        for band in bands {
            let with_margins = band.start - margin_hz..band.end + margin_hz;
            let mut scans = self.load_scans(&with_margins, downconverters, &mut judgement.scans)?;
            for turn in &self.schedule.turns {
                cancel.check()?;
                scans.iter_mut().zip(turn).for_each(|(scan, &is_on)| scan.slot.is_on = is_on);
                let mut candidates = link::candidates(&scans);
                if self.schedule.turns.len() > 1 {
                    candidates.retain(|candidate| is_in_its_strongest_beam(candidate, &scans));
                }
                for candidate in measure::measured(candidates, &scans, &band)? {
                    if !matches!(choice, StackChoice::None) {
                        judgement.outlines.push(StackOutline::new(judgement.verdicts.len(), &candidate, &scans));
                    }
                    judgement.verdicts.push(judge::verdict(&candidate, &scans, tracks));
                }
            }
            judgement.narrow_outlines(choice, self.options.memory);
            system::release_free_memory();
        }
        Ok(judgement)
    }
}

/// A signal that several beams have is judged only in the turn of the one in which it is strongest.
fn is_in_its_strongest_beam(candidate: &CadenceCandidate, scans: &[SearchedScan]) -> bool {
    let strengths = candidate.lines().map(|(scan, line)| (cn0_of(&scans[scan].lines[line]), scan));
    strengths.max_by(|(a, _), (b, _)| a.total_cmp(b)).is_some_and(|(_, scan)| scans[scan].slot.is_on)
}
