//! A host's search of one of a campaign's units, from the unit's file to its result.
//!
//! A host may be stopped at any moment, so the search writes checkpoints and resumes from them. A subband is screened a
//! few drift rates at a time, and a tile's checkpoints are taken as the engine commits its checked work.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::findings::{finding_of, finding_of_best, tile_hit_of};
use super::task::{CampaignTask, UnitContent};
use crate::engine::tones::rate_bests;
use crate::engine::{Engine, Statistics, Watcher};
use crate::error::Error;
use crate::format::campaign::{CampaignResult, Finding};
use crate::format::saved::campaign_v1::HostStateV1;
use crate::format::trace;
use crate::model::Hit;
use crate::monitor::Monitor;
use crate::pipeline::collector::HitCollector;
use crate::science::Search;
use crate::science::tones::Subband;
use crate::system::files;
use crate::unit::checkpoint::CheckpointFile;
use crate::unit::task::Task;

/// A step screens some drift rates at once. The first costs about this much, and steps grow until one takes this long.
const FIRST_STEP_COST: f64 = 1e10;
const STEP_TIME: Duration = Duration::from_secs(2);

/// Searches the task's unit, and writes its result. A search that is cancelled or fails is saved first.
pub fn work(task: &Task, engine: &mut Engine, monitor: &Monitor) -> Result<(), Error> {
    let start = Instant::now();
    // The device opens while the unit is read.
    engine.first_worker();
    let unit = engine.pool().install(|| CampaignTask::open(task.unit))?;
    files::check_writable(task.result).map_err(|cause| Error::Create { path: task.result.into(), cause })?;
    log::info!("Work unit: {}", unit.heading.unit);
    log::info!("Of a campaign: {}", unit.describe());

    let checkpoint = CheckpointFile::new(task.checkpoint_options(), unit.digest);
    let mut state: HostStateV1 = checkpoint.load(|_| true)?.unwrap_or_default();
    let mut host_search = HostSearch { task, monitor, checkpoint };
    let outcome = match &unit.content {
        UnitContent::Tones(subband) => host_search.search_tones(engine, subband, &mut state),
        UnitContent::Tile { search, band, carriers } => {
            host_search.search_tile(engine, search, unit.collector(*band, carriers), carriers, &mut state)
        }
    };
    let result = CampaignResult { heading: unit.heading, findings: state.findings.clone() };
    let write = |statistics| task.write_result(|out| out.write_all(result.to_text()?.as_bytes())).map(|()| statistics);
    let statistics: Statistics = match outcome.and_then(write) {
        Ok(statistics) => statistics,
        Err(Error::Cancelled) => {
            host_search.save(&state)?;
            log::info!("Stopped{}", if task.checkpoint.is_some() { "; the search can be resumed" } else { "" });
            return Err(Error::Cancelled);
        }
        Err(error) => {
            // With luck the checkpoint can be written even so.
            let _ = host_search.save(&state);
            return Err(error);
        }
    };
    log::info!("Findings: {}. Time: {:.2} s", result.findings.len(), start.elapsed().as_secs_f64());
    log::info!("Device faults: {}, fallbacks to the CPU: {}", statistics.faults, statistics.fallbacks());
    Ok(())
}

/// Runs a unit's search, and keeps its checkpoint.
struct HostSearch<'a> {
    task: &'a Task<'a>,
    monitor: &'a Monitor<'a>,
    checkpoint: CheckpointFile<'a, HostStateV1>,
}

fn state_of(collector: &HitCollector) -> HostStateV1 {
    HostStateV1 {
        done: collector.pairs_done as u64,
        findings: collector.kept.iter().map(finding_of).collect(),
        batch_start: collector.batch_start as u64,
        listed: collector.listed as u64,
        pending: collector.pending.iter().map(finding_of).collect(),
    }
}

impl HostSearch<'_> {
    /// Saves now, unless nothing has been done yet.
    fn save(&mut self, state: &HostStateV1) -> Result<(), Error> {
        if state.done > 0 { self.checkpoint.save(state) } else { Ok(()) }
    }

    /// `state.done` counts the drift rates that are screened, through one coherence level after another.
    fn search_tones(
        &mut self,
        engine: &mut Engine,
        subband: &Subband,
        state: &mut HostStateV1,
    ) -> Result<Statistics, Error> {
        let coherence_levels = || subband.detectors.iter().map(|detector| &detector.coherence_level);
        let mut rate_costs = Vec::new();
        for (detector, level) in subband.detectors.iter().zip(coherence_levels()) {
            let rate_cost = detector.cost(subband.polarisations) / level.rate_count() as f64;
            rate_costs.extend(std::iter::repeat_n(rate_cost, level.rate_count()));
        }
        let fraction_done =
            |done: u64| rate_costs.iter().take(done as usize).sum::<f64>() / rate_costs.iter().sum::<f64>();
        if state.done > 0 {
            log::info!("{}", trace::restarted(fraction_done(state.done)));
        }
        let mut statistics = Statistics::default();
        let mut step_cost = FIRST_STEP_COST;
        let mut rates_before = 0;
        for (level_index, coherence_level) in coherence_levels().enumerate() {
            let end = rates_before + coherence_level.rate_count() as u64;
            while state.done < end {
                let count = ((step_cost / rate_costs[state.done as usize]).ceil() as u64).min(end - state.done);
                let first_rate = coherence_level.rates.start + (state.done - rates_before) as i64;
                let step_start = Instant::now();
                let had_fallen_back = statistics.finished_on_cpu;
                let bests = rate_bests(
                    engine,
                    subband,
                    level_index,
                    first_rate..first_rate + count as i64,
                    &mut statistics,
                    &self.monitor.cancel,
                )?;
                state.findings.extend(bests.into_iter().map(finding_of_best));
                state.done += count;
                step_cost *=
                    STEP_TIME.min(self.task.checkpoint_every).div_duration_f64(step_start.elapsed()).clamp(0.5, 16.0);
                step_cost = step_cost.clamp(FIRST_STEP_COST / 16.0, 1e15);
                self.progress(fraction_done(state.done));
                if statistics.finished_on_cpu && !had_fallen_back {
                    self.fell_back();
                }
                self.checkpoint.save_if_due(|| HostStateV1 {
                    done: state.done,
                    findings: state.findings.clone(),
                    ..HostStateV1::default()
                });
            }
            rates_before = end;
        }
        Ok(statistics)
    }

    /// `state.done` counts the pairs of a drift rate and an FFT length that are searched.
    fn search_tile(
        &mut self,
        engine: &mut Engine,
        search: &Arc<Search>,
        mut collector: HitCollector,
        carriers: &[Hit],
        state: &mut HostStateV1,
    ) -> Result<Statistics, Error> {
        let spec = &search.spec;
        let origin = collector.origin.clone();
        if let Some(done) = spec.plan.pairs.get(..state.done as usize).filter(|done| !done.is_empty()) {
            let restore = |findings: &[Finding]| {
                findings
                    .iter()
                    .filter_map(|finding| tile_hit_of(finding, spec.sample_rate, &origin, carriers))
                    .collect()
            };
            collector.kept = restore(&state.findings);
            collector.pending = restore(&state.pending);
            collector.pairs_done = state.done as usize;
            collector.batch_start = state.batch_start as usize;
            collector.listed = state.listed as usize;
            log::info!("{}", trace::restarted(spec.plan.cost_of(done) / spec.cost));
        }
        let cancel = self.monitor.cancel.clone();
        let outcome = collector.run(engine.first_worker(), search, self, &cancel);
        *state = state_of(&collector);
        outcome
    }
}

impl Watcher<HitCollector> for HostSearch<'_> {
    fn progress(&mut self, fraction: f64) {
        self.monitor.progress(fraction);
    }

    fn fell_back(&mut self) {
        (self.task.on_fallback)();
    }

    fn wants_commit(&self) -> bool {
        self.checkpoint.is_due()
    }

    fn commit(&mut self, collector: &HitCollector) {
        if collector.pairs_done > 0 {
            self.checkpoint.save_if_due(|| state_of(collector));
        }
    }
}
