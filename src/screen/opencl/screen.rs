//! Screens a request on one OpenCL device: it uploads the samples, launches the kernels, and checks their report.
//!
//! If the device turns out to have less room than it claimed, the work is repeated with lower limits. Any search that
//! the device cannot hold at all is screened on the CPU.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use cl3::error_codes::{CL_INVALID_BUFFER_SIZE, CL_MEM_OBJECT_ALLOCATION_FAILURE};
use rayon::ThreadPool;

use super::autotuner::{Autotuner, CLEAR_WIN, VariantTrial};
use super::runtime::{Compilers, DeviceInfo, FinishedLaunches, LaunchQueue, OpenedDevice, Tuning};
use super::stages::{
    CoarseLaunches, LengthLayout, Limits, Recipe, RequestLaunches, SpecTables, Tally, ToneLaunches, ToneLayout,
    UploadedSearch, WorkingBuffers, native_sine_is_accurate,
};
use crate::cancel::CancelToken;
use crate::science::tones::Subband;
use crate::science::{Kind, Pair, PerKind, Search, SearchSpec};
use crate::screen::candidate;
use crate::screen::coarse_pass::{CoarsePass, CoarseReport};
use crate::screen::cpu::CpuScreen;
use crate::screen::tones::ToneReport;
use crate::screen::{Fault, Profile, ReadySignal, Report, Screen, ScreenRequest, UpcomingWork};

/// Buffers shrink no further than this when an allocation fails.
const SMALLEST_BUFFER_BYTES: usize = 1 << 20;

/// A variant of a program is timed by the quickest of this many runs. The first also compiles and uploads.
const RUNS_PER_VARIANT: usize = 3;

/// Each screen needs room for this many of the largest buffers.
const BUFFERS_PER_SCREEN: usize = 4;

/// What another thread needs to open a queue beside a screen's.
pub struct SharedDevice {
    pub(super) opened: OpenedDevice<Recipe>,
    pub(super) limits: Limits,
}

pub struct OpenClScreen {
    /// The searches whose samples are on the device.
    searches: Vec<UploadedSearch>,
    spec_tables: Vec<Rc<SpecTables>>,
    buffers: WorkingBuffers,
    compilers: Compilers<Recipe>,
    queue: LaunchQueue<Recipe>,
    limits: Limits,
    /// Only a GPU has one.
    autotuner: Option<Autotuner>,
    /// This screens the searches that the device cannot hold.
    cpu: CpuScreen,
}

impl Screen for OpenClScreen {
    fn prepare(&mut self, work: &[UpcomingWork], threads: usize, ready: ReadySignal) {
        // A driver for CPUs compiles one program at a time, and does most of that only at a kernel's first launch.
        if self.queue.device.info.is_gpu {
            let recipes = Vec::from_iter(work.iter().flat_map(|work| self.recipes_for(work)));
            self.compilers.start(&self.queue.device, &recipes, threads, ready);
        }
    }

    fn screen(&mut self, request: &ScreenRequest, cancel: &CancelToken) -> Result<Report, Fault> {
        let start = Instant::now();
        let report = self.within_limits(cancel, |screen| screen.try_screen(request, cancel))?;

        let index = self.upload(&request.search)?;
        let layouts = &self.searches[index].tables.layouts;
        if let Some(autotuner) = &mut self.autotuner
            && let Some(trial) = autotuner.next_trial(request, start.elapsed(), layouts)
        {
            self.keep_quicker_variant(&trial, cancel)?;
        }
        Ok(report)
    }

    fn coarse_pass(&mut self, coarse_pass: &CoarsePass, cancel: &CancelToken) -> Result<CoarseReport, Fault> {
        self.within_limits(cancel, |screen| screen.try_coarse_pass(coarse_pass, cancel))
    }

    fn screen_tones(&mut self, subband: &Subband, cancel: &CancelToken) -> Result<ToneReport, Fault> {
        self.within_limits(cancel, |screen| screen.try_screen_tones(subband, cancel))
    }
}

impl OpenClScreen {
    pub fn open(
        device: &DeviceInfo,
        tuning: &Tuning,
        pool: &Arc<ThreadPool>,
        cancel: &CancelToken,
    ) -> Result<Self, Fault> {
        let compilers = Compilers::with_early_helpers(device, tuning);
        let mut queue = LaunchQueue::open(device, tuning)?;
        let mut limits = Limits::new(device, tuning);
        // On a CPU the native sine is a library call, which is slower than our polynomial.
        limits.native_sine = device.is_gpu && native_sine_is_accurate(&mut queue, limits.group, cancel)?;
        log::debug!("Device limits: {}", device.limits());
        log::debug!("In use: {limits:?}");
        Ok(Self { compilers, autotuner: device.is_gpu.then(Autotuner::default), ..Self::with(queue, limits, pool)? })
    }

    /// Opens another screen, whose kernels run side by side with the first's.
    pub fn beside(device: &SharedDevice, pool: &Arc<ThreadPool>) -> Result<Self, Fault> {
        Self::with(LaunchQueue::on(&device.opened)?, device.limits.clone(), pool)
    }

    fn with(queue: LaunchQueue<Recipe>, limits: Limits, pool: &Arc<ThreadPool>) -> Result<Self, Fault> {
        Ok(Self {
            searches: Vec::new(),
            spec_tables: Vec::new(),
            buffers: WorkingBuffers::new(&queue.context)?,
            compilers: Compilers::default(),
            queue,
            limits,
            autotuner: None,
            cpu: CpuScreen::new(pool),
        })
    }

    pub fn shared(&self) -> SharedDevice {
        SharedDevice { opened: self.queue.device.clone(), limits: self.limits.clone() }
    }

    pub fn has_room_for(&self, screens: usize) -> bool {
        let device = &self.queue.device.info;
        device.is_gpu
            && !device.shares_host_memory
            && device.memory / (screens * BUFFERS_PER_SCREEN) >= self.limits.buffer
    }

    fn recipes_for(&self, work: &UpcomingWork) -> Vec<Recipe> {
        match work {
            UpcomingWork::Search(spec) => {
                let layouts = spec.plan.lengths.iter().map(|length| LengthLayout::new(spec, length, &self.limits));
                layouts.flat_map(|layout| layout.recipes()).collect()
            }
            UpcomingWork::Tones(subband) => {
                let layouts =
                    subband.detectors.iter().filter_map(|detector| ToneLayout::new(subband, detector, &self.limits));
                layouts.flat_map(ToneLayout::recipes).collect()
            }
        }
    }

    /// Does some work, and repeats it with lower limits for as long as it is the limits that make it fail.
    fn within_limits<T>(
        &mut self,
        cancel: &CancelToken,
        work: impl Fn(&mut Self) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        loop {
            match work(self) {
                Err(fault @ Fault::Call { code: CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_INVALID_BUFFER_SIZE, .. })
                    if self.limits.buffer > SMALLEST_BUFFER_BYTES =>
                {
                    self.limits.buffer /= 2;
                    log::warn!("{fault}; going on with buffers of up to {} MiB", self.limits.buffer >> 20);
                }
                Err(fault @ Fault::GroupTooLarge { program, group }) if group > 1 => {
                    log::debug!("{fault}; going on with smaller ones");
                    self.limits.cap_group(program, group / 2);
                }
                Err(fault @ Fault::Spills(program)) => {
                    log::debug!("{fault}; going on with a leaner one");
                    self.limits.set_lean(program, true);
                }
                Err(Fault::Cancelled) => {
                    self.queue.finish(cancel)?;
                    return Err(Fault::Cancelled);
                }
                outcome => return outcome,
            }
            self.start_afresh(cancel)?;
        }
    }

    /// Drops everything that was laid out for the former limits.
    fn start_afresh(&mut self, cancel: &CancelToken) -> Result<(), Fault> {
        self.queue.finish(cancel)?;
        self.searches.clear();
        self.spec_tables.clear();
        self.buffers = WorkingBuffers::new(&self.queue.context)?;
        Ok(())
    }

    /// Puts a search on the device unless it is there already, and returns its index in `searches`.
    fn upload(&mut self, search: &Arc<Search>) -> Result<usize, Fault> {
        if let Some(index) = self.searches.iter().position(|uploaded| uploaded.search.as_ptr() == Arc::as_ptr(search)) {
            return Ok(index);
        }
        let finished = self.searches.extract_if(.., |uploaded| uploaded.search.strong_count() == 0);
        let spare_samples = finished.last().map(|uploaded| uploaded.samples);
        let tables = self.tables_for(&search.spec)?;
        self.searches.push(UploadedSearch::new(&self.queue.context, search, tables, spare_samples)?);
        Ok(self.searches.len() - 1)
    }

    /// Returns a specification's tables, and uploads them if need be. All the tiles of a recording share them, so
    /// unused ones are kept until another specification comes.
    fn tables_for(&mut self, spec: &Arc<SearchSpec>) -> Result<Rc<SpecTables>, Fault> {
        if let Some(tables) = self.spec_tables.iter().find(|tables| tables.spec.as_ptr() == Arc::as_ptr(spec)) {
            return Ok(Rc::clone(tables));
        }
        self.spec_tables.retain(|tables| Rc::strong_count(tables) > 1);
        let tables = Rc::new(SpecTables::upload(&self.queue.context, spec, &self.limits)?);
        self.spec_tables.push(Rc::clone(&tables));
        Ok(tables)
    }

    fn try_screen(&mut self, request: &ScreenRequest, cancel: &CancelToken) -> Result<Report, Fault> {
        let index = self.upload(&request.search)?;
        let uploaded = &self.searches[index];
        let mut launches = RequestLaunches::new(request, uploaded, &self.limits);
        launches.launch(&mut self.queue, &mut self.buffers, cancel)?;
        let (tally, profile) = finish(&mut self.queue, &self.buffers, cancel)?;
        let mut report = Report { profile, ..launches.collect(&self.queue.context, &self.buffers, &tally)? };

        let on_device: Vec<_> = uploaded.tables.layouts.iter().map(LengthLayout::kinds_on_device).collect();
        for (length_index, kinds_on_device) in on_device.iter().enumerate() {
            self.screen_rest_on_cpu(request, length_index, kinds_on_device, &mut report, cancel)?;
        }
        Ok(report)
    }

    /// Has the CPU make the searches of one FFT length that the device cannot hold, and adds them to the report.
    fn screen_rest_on_cpu(
        &mut self,
        request: &ScreenRequest,
        length_index: usize,
        kinds_on_device: &PerKind<bool>,
        report: &mut Report,
        cancel: &CancelToken,
    ) -> Result<(), Fault> {
        let plan = &request.search.spec.plan;
        let pair_with_all_kinds = Pair::representing(plan, length_index);
        let kinds = PerKind::from_fn(|kind| request.wants(pair_with_all_kinds, kind) && !kinds_on_device[kind]);
        if !Kind::ALL.into_iter().any(|kind| kinds[kind]) {
            return Ok(());
        }

        let rest = ScreenRequest { kinds, ..request.clone() };
        let wants = |pair_index: usize, kind: Kind| rest.wants(rest.pair(pair_index), kind);
        let is_left = |pair_index: usize| {
            usize::from(rest.pair(pair_index).length) == length_index
                && Kind::ALL.into_iter().any(|kind| wants(pair_index, kind))
        };
        let pieces: Vec<_> = request.pieces().filter(|&(pair_index, _)| is_left(pair_index)).collect();
        if pieces.is_empty() {
            return Ok(());
        }
        let is_searched = PerKind::from_fn(|kind| pieces.iter().any(|&(pair_index, _)| wants(pair_index, kind)));

        let cpu_report = self.cpu.screen_pieces(&rest, pieces, cancel)?;
        let fft_len = plan.lengths[length_index].fft_len;
        let searched_kinds = Kind::ALL.into_iter().filter(|&kind| is_searched[kind]);
        report.left_to_cpu.extend(searched_kinds.map(|kind| (kind, fft_len)));
        let device_candidates = std::mem::take(&mut report.candidates);
        report.candidates = candidate::merge([device_candidates, cpu_report.candidates].concat());
        report.full |= cpu_report.full;
        report.profile.merge(cpu_report.profile);
        Ok(())
    }

    fn try_coarse_pass(&mut self, coarse_pass: &CoarsePass, cancel: &CancelToken) -> Result<CoarseReport, Fault> {
        let index = self.upload(&coarse_pass.search)?;
        let Some(launches) = CoarseLaunches::new(coarse_pass, &self.searches[index], cancel) else {
            return Ok(CoarseReport::default());
        };
        let upload_checksums = launches.launch(&mut self.queue, &mut self.buffers)?;
        let (tally, profile) = finish(&mut self.queue, &self.buffers, cancel)?;
        let report = launches.collect(&self.queue.context, &self.buffers, &tally, &upload_checksums)?;
        Ok(CoarseReport { profile, ..report })
    }

    fn try_screen_tones(&mut self, subband: &Subband, cancel: &CancelToken) -> Result<ToneReport, Fault> {
        let detectors = subband.detectors.iter();
        let layouts: Vec<_> = detectors.map(|detector| ToneLayout::new(subband, detector, &self.limits)).collect();
        let launches = ToneLaunches { subband, layouts: &layouts, cancel };
        let uploads_checksum = launches.launch(&mut self.queue, &mut self.buffers)?;
        let (tally, profile) = finish(&mut self.queue, &self.buffers, cancel)?;
        let tops = launches.collect(&self.queue.context, &self.buffers, &tally, uploads_checksum)?;

        let not_on_device = subband.detectors.iter().zip(&layouts).filter(|(_, layout)| layout.is_none());
        let left_to_cpu = not_on_device.map(|(detector, _)| detector.coherence_level.fft_len).collect();
        let mut report = ToneReport { tops, left_to_cpu, profile };
        self.cpu.complete_tones(subband, &mut report, cancel)?;
        Ok(report)
    }

    /// Times both variants of a program, and keeps the full one unless the lean one is clearly quicker.
    fn keep_quicker_variant(&mut self, trial: &VariantTrial, cancel: &CancelToken) -> Result<(), Fault> {
        let program = trial.program;
        let lean_seconds = self.time_variant(trial, true, cancel)?;
        let full_seconds = self.time_variant(trial, false, cancel)?;
        log::debug!("The {program} kernel takes {full_seconds:.4} s, and its leaner variant {lean_seconds:.4} s");
        if lean_seconds < CLEAR_WIN * full_seconds {
            self.limits.set_lean(program, true);
            self.start_afresh(cancel)?;
        }
        Ok(())
    }

    /// Switches to one variant of a program, and returns the seconds that it takes for the trial's request.
    fn time_variant(&mut self, trial: &VariantTrial, is_lean: bool, cancel: &CancelToken) -> Result<f64, Fault> {
        self.limits.set_lean(trial.program, is_lean);
        self.start_afresh(cancel)?;
        let mut least_seconds = f64::INFINITY;
        for _ in 0..RUNS_PER_VARIANT {
            let start = Instant::now();
            self.within_limits(cancel, |screen| screen.try_screen(&trial.request, cancel))?;
            least_seconds = start.elapsed().as_secs_f64().min(least_seconds);
        }
        Ok(least_seconds)
    }
}

/// Waits for the device, and checks that every work-group that was launched has run.
fn finish(
    queue: &mut LaunchQueue<Recipe>,
    buffers: &WorkingBuffers,
    cancel: &CancelToken,
) -> Result<(Tally, Profile), Fault> {
    let FinishedLaunches { profile, groups_launched } = queue.finish(cancel)?;
    let tally = buffers.tally.read_tally(&queue.context)?;
    tally.check_stages(groups_launched)?;
    Ok((tally, profile))
}
