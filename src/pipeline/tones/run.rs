//! Runs the stages of the search for tones side by side.
//!
//! One thread channelises stretches, another flattens their subbands in batches, the engine's workers screen those, and
//! a last thread decides the candidates. Each stage does its arithmetic in the engine's thread pool. The queues between
//! them hold nothing, so a stage waits until the next one takes its work, and the memory stays bounded.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{io, thread};

use rayon::ThreadPool;
use rayon::prelude::*;

use super::hits::outcome_of;
use super::ready::{ReadySubband, whiten_on_host};
use super::store::{StoreMaker, SubbandStore};
use super::{ToneBudget, TonePlan};
use crate::cancel::CancelToken;
use crate::engine::tones::{ToneCandidates, ToneProbe};
use crate::engine::{Engine, HandOver, SideQueues, Statistics, Worker, WorkerPool, first_error};
use crate::error::Error;
use crate::frontend::subband_frames::SubbandFrames;
use crate::frontend::whiten::Whitened;
use crate::input::Recording;
use crate::pipeline::SearchOptions;
use crate::pipeline::channelise::SliceCutter;
use crate::pipeline::job::{JobOutcome, SubbandId};
use crate::screen::Stage;
use crate::screen::opencl::SideQueue;
use crate::system::lock;

const FIRST_BATCH_LEN: usize = 16;

/// How often a wait looks for a cancellation.
const TICK: Duration = Duration::from_millis(50);

/// Takes the outcome of each subband as it is finished.
pub type RecordOutcome<'a> = &'a (dyn Fn(SubbandId, JobOutcome) -> Result<(), Error> + Sync);

/// All that the stages work from.
pub struct ToneContext<'a> {
    pub plan: &'a TonePlan,
    pub recording: &'a Recording,
    pub options: &'a SearchOptions,
    pub budget: &'a ToneBudget,
    pub worker_pool: &'a WorkerPool,
    pub side_queues: &'a Arc<SideQueues>,
    pub record: RecordOutcome<'a>,
}

/// Subbands that are screened together.
struct ReadyBatch {
    subbands: Vec<ReadySubband>,
    /// Places in the last subband whose sums are known, and which a sound device must therefore name.
    probes: Vec<ToneProbe>,
}

struct ScreenedSubband {
    ready: ReadySubband,
    candidates: ToneCandidates,
}

struct ToneStages<'a> {
    context: ToneContext<'a>,
    pool: Arc<ThreadPool>,
    /// A stage that fails cancels this, to stop the others.
    cancel: CancelToken,
    statistics: Mutex<Statistics>,
}

/// Searches some subbands, which must be in order.
pub fn search(
    engine: &mut Engine,
    context: ToneContext,
    subbands: &[SubbandId],
    cancel: &CancelToken,
) -> Result<Statistics, Error> {
    let pool = Arc::clone(engine.pool());
    let stages = ToneStages { context, pool, cancel: cancel.child(), statistics: Mutex::default() };
    let (to_flatten, stores) = sync_channel(0);
    let (to_decide, screened) = sync_channel::<Vec<ScreenedSubband>>(0);
    thread::scope(|scope| {
        let stages = &stages;
        let stop_all = |_: &Error| stages.cancel.cancel();
        let channelising = thread::Builder::new()
            .spawn_scoped(scope, move || stages.channelise(subbands, &to_flatten).inspect_err(stop_all));
        let deciding = thread::Builder::new().spawn_scoped(scope, move || {
            screened.into_iter().try_for_each(|batch| stages.decide(batch)).inspect_err(stop_all)
        });
        let screening = engine.share_out(
            stages.context.worker_pool,
            &stages.cancel,
            move |to_screen| stages.flatten(stores, to_screen),
            move |worker, batch| to_decide.send(stages.screen(worker, batch)?).map_err(|_| Error::Cancelled),
        );
        first_error([channelising, deciding], screening)
    })?;
    Ok(stages.statistics.into_inner().unwrap_or_else(PoisonError::into_inner))
}

impl ToneStages<'_> {
    fn channelise(&self, subbands: &[SubbandId], to_flatten: &SyncSender<SubbandStore>) -> Result<(), Error> {
        let ToneContext { plan, recording, budget, side_queues, .. } = self.context;
        let folder = self.scratch_folder();
        let maker = StoreMaker {
            plan,
            recording: &recording.path,
            scratch_folder: budget.uses_scratch_file.then_some(&folder),
            cutter: if budget.cuts_on_device { SliceCutter::new(side_queues) } else { SliceCutter::default() },
            pool: &self.pool,
            cancel: &self.cancel,
        };
        let mut living_stores = VecDeque::new();
        for of_stretch in subbands.chunk_by(|a, b| a.stretch == b.stretch) {
            // The subbands that are being searched keep their store's memory.
            if living_stores.len() == budget.stores {
                self.await_end_of(living_stores.pop_front())?;
            }
            let (store, end) = maker.cut(of_stretch[0].stretch, of_stretch.iter().map(|id| id.subband).collect())?;
            living_stores.push_back(end);
            lock(&self.statistics).profile.add(Stage::Channelise, 0, store.cutting_s);
            if store.has_bad_samples {
                recording.warn_of_bad_samples();
            }
            to_flatten.send(store).map_err(|_| Error::Cancelled)?;
        }
        Ok(())
    }

    /// Waits until a store's memory is free, unless a hung side queue may be what holds it.
    fn await_end_of(&self, store: Option<Receiver<()>>) -> Result<(), Error> {
        let is_alive = |end: &Receiver<()>| end.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout);
        while store.as_ref().is_some_and(is_alive) && !self.context.side_queues.has_lost_one() {
            self.cancel.check()?;
        }
        Ok(())
    }

    fn whiten(&self, frames: &[SubbandFrames], sample_count: usize, padded_len: usize) -> Whitened {
        let shared = frames.to_vec();
        let on_device =
            move |queue: &mut SideQueue, cancel: &CancelToken| queue.whiten(&shared, sample_count, padded_len, cancel);
        let whitened = self.context.side_queues.run(&self.cancel, on_device);
        whitened.unwrap_or_else(|| whiten_on_host(frames, sample_count, padded_len))
    }

    fn flatten(&self, stores: Receiver<SubbandStore>, to_screen: HandOver<ReadyBatch>) -> Result<(), Error> {
        let &ToneBudget { batch_len, batches_at_once, .. } = self.context.budget;
        // The first batches are short, so that the screens start soon.
        let mut most_len = batch_len.min(FIRST_BATCH_LEN);
        for store in stores {
            let slots = Vec::from_iter(0..store.subbands.len());
            let mut left = &slots[..];
            let mut batches = Vec::new();
            while !left.is_empty() {
                // The batches are made even, so that no short one has to pay for probes of its own.
                batches.extend(left.split_off(..left.len().div_ceil(left.len().div_ceil(most_len))));
                most_len = batch_len.min(most_len + most_len.div_ceil(2));
            }
            // If two batches are made at once, each of two threads takes every other one.
            let flatten_from = |first_batch: usize| {
                let mut batches = batches.iter().skip(first_batch).step_by(batches_at_once);
                batches
                    .try_for_each(|slots| to_screen(self.flatten_batch(&store, slots)?))
                    .inspect_err(|_| self.cancel.cancel())
            };
            thread::scope(|scope| {
                let second_thread =
                    thread::Builder::new().spawn_scoped(scope, || (1..batches_at_once).try_for_each(flatten_from));
                first_error([second_thread], flatten_from(0))
            })?;
        }
        Ok(())
    }

    fn flatten_batch(&self, store: &SubbandStore, slots: &[usize]) -> Result<ReadyBatch, Error> {
        self.cancel.check()?;
        let ToneContext { plan, recording, worker_pool, .. } = self.context;
        let flatten = |&slot: &usize| {
            let whiten =
                |frames: &[SubbandFrames], sample_count, padded_len| self.whiten(frames, sample_count, padded_len);
            let ready = self.timed(Stage::Flatten, || ReadySubband::new(plan, recording, store, slot, &whiten))?;
            let seed = (store.stretch as u64) << 32 | slot as u64;
            let is_probed = worker_pool.contexts > 0 && slot == slots[0];
            let probes = if is_probed {
                self.timed(Stage::Probes, || ToneProbe::draw_all(&ready.subband, seed))
            } else {
                Vec::new()
            };
            Ok((ready, probes))
        };
        let flattened =
            self.pool.install(|| slots.par_iter().with_max_len(1).map(flatten).collect::<io::Result<Vec<_>>>());
        let flattened = flattened.map_err(Error::reading(&self.scratch_folder()))?;
        // The probed subband is started first, as it takes longest, but must be screened last.
        let (subbands, probes): (Vec<_>, Vec<_>) = flattened.into_iter().rev().unzip();
        Ok(ReadyBatch { subbands, probes: probes.into_iter().flatten().collect() })
    }

    fn screen(&self, worker: &mut Worker, batch: ReadyBatch) -> Result<Vec<ScreenedSubband>, Error> {
        let subbands = Vec::from_iter(batch.subbands.iter().map(|ready| Arc::clone(&ready.subband)));
        let mut statistics = Statistics::default();
        let candidates = worker.screen_tones(&subbands, &batch.probes, &mut statistics, &self.cancel)?;
        lock(&self.statistics).merge(statistics);
        let screened = batch.subbands.into_iter().zip(candidates);
        Ok(screened.map(|(ready, candidates)| ScreenedSubband { ready, candidates }).collect())
    }

    fn decide(&self, mut batch: Vec<ScreenedSubband>) -> Result<(), Error> {
        let ToneContext { plan, recording, budget, record, .. } = self.context;
        let decide = |ScreenedSubband { ready, candidates }| {
            let id = ready.id;
            record(id, self.timed(Stage::Decide, || outcome_of(plan, recording, ready, &candidates, &self.cancel))?)
        };
        // Most subbands have no candidates, and need neither the pool nor any memory.
        batch.extract_if(.., |subband| subband.candidates.is_empty()).try_for_each(decide)?;
        while !batch.is_empty() {
            let side_by_side = batch.split_off(batch.len().saturating_sub(budget.deciders));
            self.pool.install(|| side_by_side.into_par_iter().with_max_len(1).try_for_each(decide))?;
        }
        Ok(())
    }

    fn timed<T>(&self, stage: Stage, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let outcome = work();
        lock(&self.statistics).profile.add(stage, 0, start.elapsed().as_secs_f64());
        outcome
    }

    fn scratch_folder(&self) -> PathBuf {
        self.context.options.scratch_folder()
    }
}
