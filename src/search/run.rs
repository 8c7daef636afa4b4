//! A recording's search from start to end.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::SearchOptions;
use super::collapse::collapse;
use super::cutter::Cutter;
use super::folder::Folder;
use super::outputs::Outputs;
use super::plan::{SearchPlan, Tile};
use super::saved::Finished;
use super::tile::{ReadyTile, SIGNALS_AT_ONCE};
use crate::engine::{Crew, Engine};
use crate::error::Error;
use crate::input::Recording;
use crate::monitor::Monitor;
use crate::report::Hit;

/// What the program takes of memory before it does anything, and what an OpenCL driver and its compiler add.
const PROGRAM_BYTES: usize = 40 << 20;
const DRIVER_BYTES: usize = 450 << 20;

/// Searches a recording, and returns one hit for each emitter, strongest first.
///
/// ```no_run
/// use multibeam::{Engine, Monitor, Recording, SearchOptions};
///
/// let recording = Recording::open("capture.sigmf-meta")?;
/// let options = SearchOptions::builder().max_drift(1.0).folder("out").build()?;
/// let monitor = Monitor::new().on_progress(|done| eprint!("\r{:.0}%", 100.0 * done));
/// for hit in multibeam::search_recording(&mut Engine::new()?, &recording, &options, &monitor)? {
///     println!("{} at {:.2} Hz in {}", hit.kind.name(), hit.frequency_hz, hit.origin);
/// }
/// # Ok::<(), multibeam::Error>(())
/// ```
pub fn search_recording(
    engine: &mut Engine,
    recording: &Recording,
    options: &SearchOptions,
    monitor: &Monitor,
) -> Result<Vec<Hit>, Error> {
    RecordingSearch::new(engine, recording, options)?.run(monitor)
}

/// A search that is planned, and known to fit its memory.
pub struct RecordingSearch<'a> {
    pub plan: SearchPlan,
    engine: &'a mut Engine,
    crew: Crew,
    cutter: Cutter,
}

/// The finished tiles, and where they are saved.
struct State {
    finished: Finished,
    folder: Option<Folder>,
}

impl State {
    fn note(&mut self, tile: Tile, hits: Vec<Hit>) -> Result<(), Error> {
        self.finished.insert(tile, hits);
        self.folder.as_mut().map_or(Ok(()), |folder| folder.save_if_due(&self.finished))
    }
}

impl<'a> RecordingSearch<'a> {
    pub fn new(engine: &'a mut Engine, recording: &Recording, options: &SearchOptions) -> Result<Self, Error> {
        let (plan, crew) = (SearchPlan::new(recording, options, SIGNALS_AT_ONCE)?, engine.crew());
        let per_sample = 64 + crew.size() * (24 + 24 * engine.pool().current_num_threads().min(16));
        let reserved = PROGRAM_BYTES + crew.contexts * DRIVER_BYTES + per_sample * plan.longest_tile();
        Ok(Self { cutter: Cutter::new(&plan, engine.pool(), reserved)?, plan, engine, crew })
    }

    /// Roughly how long it will take.
    pub fn estimate(&self) -> Duration {
        Duration::from_secs_f64((self.plan.cost() / self.crew.speed).min(1e12))
    }

    pub fn run(mut self, monitor: &Monitor) -> Result<Vec<Hit>, Error> {
        let folder = self.plan.options.folder.as_deref().map(|path| Folder::claim(path, &self.plan)).transpose()?;
        let finished = folder.as_ref().map(|folder| folder.resume(&self.plan)).unwrap_or_default();
        let state = Mutex::new(State { finished, folder });
        let outcome = self.search_tiles(&state, monitor);
        let State { finished, mut folder } = state.into_inner().unwrap_or_else(PoisonError::into_inner);
        folder.as_mut().map_or(Ok(()), |folder| folder.save(&finished))?;
        outcome?;

        let all = finished.into_iter().flat_map(|(tile, hits)| hits.into_iter().map(move |hit| (tile, hit)));
        let mut kept = collapse(all.collect(), |(_, hit)| hit);
        kept.sort_by(|a, b| b.1.power.total_cmp(&a.1.power));
        let (tiles, hits): (Vec<Tile>, Vec<Hit>) = kept.into_iter().unzip();
        if let Some(mut folder) = folder {
            folder.write(&Outputs::draw(&self.plan, &self.cutter, &hits, &tiles, &monitor.cancel)?)?;
            folder.remove_state();
        }
        Ok(hits)
    }

    /// This thread has tiles cut and conditioned, while the engine's workers search them.
    fn search_tiles(&mut self, state: &Mutex<State>, monitor: &Monitor) -> Result<(), Error> {
        let Self { plan, engine, crew, cutter } = self;
        let state = || -> MutexGuard<State> { state.lock().unwrap_or_else(PoisonError::into_inner) };
        let (all, cancel) = (plan.tiles().count(), &monitor.cancel.child());
        let tiles: Vec<Tile> = plan.tiles().filter(|tile| !state().finished.contains_key(tile)).collect();
        if tiles.len() < all {
            log::info!("Resuming: {} of {all} tiles are done", all - tiles.len());
        }
        let progress = |fraction: f64| {
            let done = state().finished.len();
            monitor.progress((done as f64 + fraction) / all as f64);
        };
        engine.share_out(
            crew,
            cancel,
            |hand_over| {
                cutter.cut(plan, &tiles, cancel, |raw| {
                    let tile = raw.tile;
                    cutter
                        .pool
                        .install(|| ReadyTile::new(plan, raw))
                        .map_or_else(|| state().note(tile, Vec::new()), hand_over)
                })
            },
            |worker, ready: ReadyTile| {
                let hits = ready.search(worker, plan, cancel, progress)?;
                state().note(ready.tile, hits)
            },
        )
    }
}
