//! `multibeam search`.

mod state;
mod tile;

use std::path::Path;
use std::sync::mpsc::sync_channel;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{fs, thread};

use indicatif::HumanDuration;

use super::engine_args::{EngineArgs, start_engine};
use super::progress::Bar;
use super::survey::{Survey, SurveyArgs, Tile};
use super::{Failure, INTERRUPTED, Outcome, cannot_write, say, stop_on_signal};
use crate::engine::{Backend, Engine, Options};
use crate::format::file;
use crate::report::collapse::collapse;
use crate::report::figures::{self, Scene};
use crate::report::page::{self, Page};
use crate::report::{Hit, tables};
use crate::screen::Control;
use crate::screen::opencl::{DeviceChoice, devices};
use state::State;

/// Rough speeds, in operations a second, for the estimate before a search.
const THREAD_SPEED: f64 = 4e10;
const COMPUTE_UNIT_SPEED_PER_MHZ: f64 = 2e7;

/// What an OpenCL driver and its compiler take of the host's memory.
const DRIVER_BYTES: usize = 450 << 20;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    survey: SurveyArgs,
    /// Show what would be searched and its cost, and stop
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    engine: EngineArgs,
}

pub fn main(arguments: &Arguments) -> Outcome {
    arguments.engine.verbosity().apply();
    let (start, options, folder) = (Instant::now(), arguments.engine.options()?, &arguments.survey.output);
    rayon::ThreadPoolBuilder::new().num_threads(options.threads).build_global()?;
    let mut survey = Survey::open(&arguments.survey, tile::SIGNALS_AT_ONCE)?;
    survey.log_facts();
    let (workers, speed) = share_out(options);
    let drivers = workers.iter().filter(|options| matches!(options.backend, Backend::OpenCl { .. })).count();
    let per_sample = 64 + workers.len() * (24 + 24 * rayon::current_num_threads().min(16));
    survey.reserve((40 << 20) + drivers * DRIVER_BYTES + per_sample * survey.longest_tile())?;
    let estimate = Duration::try_from_secs_f64(survey.cost() / speed).unwrap_or(Duration::from_secs(1 << 40));
    log::info!(
        "Estimated cost: {:.1e} operations, roughly {}",
        survey.cost(),
        HumanDuration(estimate.max(Duration::from_secs(1)))
    );
    if arguments.dry_run {
        return Ok(0);
    }

    let control = stop_on_signal();
    fs::create_dir_all(folder).map_err(cannot_write(folder))?;
    let mut state = State::load(folder, &survey)?;
    let mut engines = workers.iter().map(|options| start_engine(options, &control)).collect::<Result<Vec<_>, _>>()?;
    let outcome = search_tiles(&survey, &mut engines, &mut state, &control);
    state.save()?;
    outcome?;
    let hits = write_outputs(&survey, &state, folder, &control)?;
    let Some(hits) = hits else {
        log::info!("Stopped; the same command resumes the search");
        return Ok(INTERRUPTED);
    };
    state.remove();
    hits.iter().take(10).for_each(|hit| say!("{}", page::summary(hit)));
    say!(
        "Hits: {}, in {:.1} s. See {}",
        hits.len(),
        start.elapsed().as_secs_f64(),
        folder.join("report.html").display()
    );
    Ok(0)
}

/// One worker for each GPU, unless a device is named or there is none; and their speed together.
fn share_out(options: Options) -> (Vec<Options>, f64) {
    let cpu_speed = THREAD_SPEED * rayon::current_num_threads() as f64;
    let Backend::OpenCl { choice, required } = &options.backend else { return (vec![options], cpu_speed) };
    let mut gpus = devices::list().unwrap_or_default();
    gpus.retain(|device| {
        device.is_gpu && if let DeviceChoice::Number(number) = choice { device.number == *number } else { true }
    });
    if gpus.is_empty() && *choice == DeviceChoice::BestGpu {
        log::info!("Using the CPU, because OpenCL has no GPU");
        return (vec![Options { backend: Backend::Cpu, ..options }], cpu_speed);
    }
    if gpus.is_empty() {
        return (vec![options], cpu_speed / 8.0);
    }
    let on = |number| Options {
        backend: Backend::OpenCl { choice: DeviceChoice::Number(number), required: *required },
        ..options.clone()
    };
    let speed = gpus.iter().map(|gpu| COMPUTE_UNIT_SPEED_PER_MHZ * (gpu.compute_units * gpu.megahertz) as f64).sum();
    (gpus.iter().map(|gpu| on(gpu.number)).collect(), speed)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// This thread cuts and conditions tiles, while a thread for each engine searches them.
fn search_tiles(
    survey: &Survey,
    engines: &mut [&mut Engine],
    state: &mut State,
    control: &Arc<Control>,
) -> Result<(), Failure> {
    let (all, tiles): (_, Vec<Tile>) =
        (survey.tiles().count(), survey.tiles().filter(|tile| !state.done.contains_key(tile)).collect());
    if tiles.len() < all {
        log::info!("Resuming: {} of {all} tiles are done", all - tiles.len());
    }
    let (bar, state) = (Bar::new(&survey.name()), Mutex::new(state));
    let (sender, receiver) = sync_channel::<(Tile, tile::Prepared)>(0);
    let receiver = Arc::new(Mutex::new(receiver));
    thread::scope(|scope| {
        let (bar, state) = (&bar, &state);
        let spawn = |engine| {
            let (engine, receiver): (&mut &mut Engine, _) = (engine, Arc::clone(&receiver));
            scope.spawn(move || {
                let work = |(tile, prepared)| {
                    let progress = |fraction| bar.set((lock(state).done.len() as f64 + fraction) / all as f64);
                    let found = tile::search(engine, survey, tile, &prepared, progress)?;
                    found.map_or(Ok(()), |found| lock(state).note(tile, found))
                };
                std::iter::from_fn(|| lock(&receiver).recv().ok()).try_for_each(work).inspect_err(|_| control.stop())
            })
        };
        let workers: Vec<_> = engines.iter_mut().map(spawn).collect();
        drop(receiver);
        let cut = survey.cut(&tiles, control, |tile, samples, input_power| {
            match tile::prepare(survey, tile, samples, input_power) {
                Some(prepared) => {
                    sender.send((tile, prepared)).unwrap_or_else(|_| control.stop());
                    Ok(())
                }
                None => lock(state).note(tile, Vec::new()),
            }
        });
        drop(sender);
        let joined = |worker: thread::ScopedJoinHandle<_>| {
            worker.join().unwrap_or_else(|_| Err(Failure("a search thread ended unexpectedly".into())))
        };
        workers.into_iter().map(joined).fold(cut, Result::and)
    })
}

/// Returns the hits, strongest first; None if the search was stopped.
fn write_outputs(
    survey: &Survey,
    state: &State,
    folder: &Path,
    control: &Control,
) -> Result<Option<Vec<Hit>>, Failure> {
    let all = state.done.iter().flat_map(|(&tile, found)| found.iter().map(move |sighted| (tile, sighted)));
    let mut kept = collapse(all.collect(), |(_, sighted)| sighted);
    kept.sort_by(|a, b| b.1.hit.power.total_cmp(&a.1.hit.power));
    let hits: Vec<Hit> = kept.iter().map(|(_, sighted)| sighted.hit.clone()).collect();

    let mut pictures: Vec<(usize, Vec<String>)> =
        page::pictured(&hits).into_iter().map(|index| (index, Vec::new())).collect();
    let tiles: std::collections::BTreeSet<Tile> = pictures.iter().map(|(index, _)| kept[*index].0).collect();
    survey.cut(&Vec::from_iter(tiles), control, |tile, raw, input_power| {
        let Some(prepared) = tile::prepare(survey, tile, raw.clone(), input_power) else { return Ok(()) };
        let (search, tiling) = (&prepared.search, &survey.tilings[tile.stream]);
        for (index, own) in pictures.iter_mut().filter(|(index, _)| kept[*index].0 == tile) {
            let (sighted, mut observation) = (kept[*index].1, search.observation.clone());
            if sighted.hit.frequency_hz > observation.base_hz + observation.sample_rate {
                // The hit is from the top edge of the band, which the lowest subband holds.
                observation.base_hz += tiling.stream.rate;
            }
            let samples = if sighted.removed_hz.is_some() { &raw } else { &search.samples };
            let scene = Scene {
                observation: &observation,
                settings: &search.settings,
                plan: &search.plan,
                samples,
                start_s: tiling.start_s(tile.stretch),
            };
            *own = figures::draw(&scene, &sighted.hit);
        }
        Ok(())
    })?;
    if control.is_stopped() {
        return Ok(None);
    }

    let page = Page { title: &format!("Search of {}", survey.name()), facts: &survey.facts(), hits: &hits, pictures };
    let write = |name: &str, content: &dyn Fn(&mut dyn std::io::Write) -> std::io::Result<()>| {
        file::write_whole(&folder.join(name), content).map_err(cannot_write(&folder.join(name)))
    };
    write("hits.csv", &|out| tables::write_csv(out, &hits))?;
    write("hits.json", &|out| tables::write_json(out, &hits))?;
    write("report.html", &|out| page.write(out))?;
    Ok(Some(hits))
}
