//! Looks after the screen that a worker uses: opens it, tests it, submits work to it, and recovers when it fails.
//!
//! The screen is that of an OpenCL device or of the CPU. The last step of recovery replaces the one by the other.

use std::any::Any;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rayon::ThreadPool;

use super::device_thread::{Pending, ScreenThread};
use super::options::WorkerOptions;
use super::probe::Probe;
use super::recovery::{Crashes, MOST_CAUTION, RecoveryLevel, raise_caution};
use super::{Processor, Statistics, selftest};
use crate::cancel::CancelToken;
use crate::error::Error;
use crate::science::tones::Subband;
use crate::screen::coarse_pass::{CoarsePass, CoarseReport};
use crate::screen::cpu::CpuScreen;
use crate::screen::opencl::{DeviceChoice, OpenClScreen, SharedDevice, Tuning, list_devices};
use crate::screen::tones::ToneReport;
use crate::screen::{Fault, ReadySignal, Report, Screen, ScreenRequest, UpcomingWork};

/// How long one driver call may take. Slow compilers need much of it.
pub const DRIVER_CALL_TIMEOUT: Duration = Duration::from_secs(120);

/// How long to wait after an error or a hang, in case the system is resetting the device.
const RESET_TIME: Duration = Duration::from_millis(500);

/// The answer to some requests that were submitted together.
pub struct TimedReports {
    /// A report for each request.
    pub reports: Vec<Report>,
    /// How long the screen took for them all.
    pub time: Duration,
}

impl TimedReports {
    /// The report of the last request, which for a window is the only one.
    pub fn into_last_report(mut self) -> Report {
        self.reports.pop().unwrap_or_default()
    }
}

pub struct Device {
    thread: ScreenThread,
    /// The screen's description, while it is still being opened.
    opening: Option<Pending<String>>,
    /// Why it did not open, until a search has been told.
    opening_fault: Option<Fault>,
    /// Which OpenCL device screens. It is `None` if the CPU does.
    choice: Option<DeviceChoice>,
    /// Whether the CPU is forbidden to take over.
    required: bool,
    tuning: Tuning,
    /// The level that the faults since the last checked progress have led to.
    recovery_level: RecoveryLevel,
    /// The crashes of earlier processes, until a search has counted them.
    uncounted_crashes: Crashes,
    /// Whether the device has ever been open, in this process or in one that crashed.
    has_opened: bool,
    has_fallen_back: bool,
    /// The probes of the self-test, which is also part of later checks.
    self_test: Vec<Probe>,
    /// Whether the present context has passed the self-test.
    is_tested: bool,
    /// When the self-test was last part of a check.
    last_self_test: Instant,
    /// Whether the last search ended with a fault, so that the next needs a new context.
    needs_reopening: bool,
    has_had_faults: bool,
    /// The latest order to compile ahead. Dropping it would cancel it.
    preparation: Option<Pending<()>>,
    pool: Arc<ThreadPool>,
}

impl Device {
    /// Begins to open a screen in the background. The reference back end has none.
    pub fn start(processor: &Processor, options: &WorkerOptions, pool: &Arc<ThreadPool>) -> Option<Self> {
        let WorkerOptions { tuning, crashes, .. } = options;
        let (choice, required) = match processor {
            Processor::Reference => {
                log::info!("Back end: reference");
                return None;
            }
            Processor::Cpu => (None, false),
            Processor::OpenCl { choice, required } => (Some(choice.clone()), *required),
        };
        let (thread, opening) = spawn_screen(choice.clone(), tuning.clone(), pool);
        Some(Self {
            thread,
            opening: Some(opening),
            opening_fault: None,
            choice,
            required,
            tuning: tuning.clone(),
            recovery_level: crashes.level,
            uncounted_crashes: crashes.clone(),
            has_opened: crashes.count() > 0,
            has_fallen_back: crashes.rule_out_opencl(),
            self_test: Vec::new(),
            is_tested: false,
            last_self_test: Instant::now(),
            needs_reopening: false,
            has_had_faults: crashes.count() > 0,
            preparation: None,
            pool: Arc::clone(pool),
        })
    }

    /// The CPU's screen, for use while another device compiles.
    pub fn stand_in(options: &WorkerOptions, pool: &Arc<ThreadPool>) -> Option<Self> {
        let mut device = Self::start(&Processor::Cpu, options, pool)?;
        device.opening.take()?.wait(&CancelToken::new()).ok()?;
        Some(device)
    }

    /// Whether it is an OpenCL device that is open, and has never gone wrong.
    pub fn is_untroubled(&self) -> bool {
        self.needs_checks() && self.opening.is_none() && !self.has_had_faults
    }

    /// What it takes to open another queue on the device, once that is open. There is none if the CPU screens, or if the
    /// device's screen fails the test.
    fn ask_to_share(&self, test: impl Fn(&OpenClScreen) -> bool + Send + 'static) -> Pending<Option<SharedDevice>> {
        self.thread.order(&CancelToken::new(), move |screen, _| {
            Ok((screen as &dyn Any).downcast_ref().filter(|&screen| test(screen)).map(OpenClScreen::shared))
        })
    }

    /// The same for a side queue, which only a device that has never gone wrong gets.
    pub fn ask_for_side_queue(&self) -> Option<Pending<Option<SharedDevice>>> {
        (!self.has_had_faults).then(|| self.ask_to_share(|_| true))
    }

    /// Has the screen begin to compile what some work needs, once it is open. A search needs the self-test first.
    pub fn prepare(&mut self, work: UpcomingWork, threads: usize, ready: ReadySignal) {
        let needs_self_test = !self.is_tested && matches!(work, UpcomingWork::Search(_));
        let self_test = needs_self_test.then(selftest::spec).and_then(Result::ok).map(UpcomingWork::Search);
        let work = Vec::from_iter(self_test.into_iter().chain([work]));
        self.preparation = Some(self.thread.order(&CancelToken::new(), move |screen, _| {
            screen.prepare(&work, threads, ready);
            Ok(())
        }));
    }

    /// Whether it is a GPU that the user has not asked for, and that has never gone wrong.
    pub fn is_optional_gpu(&self) -> bool {
        matches!(self.choice, Some(DeviceChoice::BestGpu | DeviceChoice::Found(_)))
            && !self.required
            && !self.has_had_faults
    }

    /// The device for a partner, whose `number` counts from 1. It uses the same context. It has a queue of its own if
    /// there is room for that, and otherwise takes turns on this one's. After a fault, each recovers by itself.
    pub fn share(&self, number: usize, cancel: &CancelToken) -> Self {
        let own_thread = |device: SharedDevice| {
            let pool = Arc::clone(&self.pool);
            let open =
                move |_: &CancelToken| Ok((Box::new(OpenClScreen::beside(&device, &pool)?) as Box<dyn Screen>, ()));
            let (thread, opening) = ScreenThread::spawn(Some(call_timeout(&self.tuning)), open);
            opening.wait(cancel).ok().map(|()| thread)
        };
        let device = self.ask_to_share(move |screen| screen.has_room_for(1 + number)).wait(cancel).ok().flatten();
        Self {
            thread: device.and_then(own_thread).unwrap_or_else(|| self.thread.share()),
            opening: None,
            opening_fault: None,
            preparation: None,
            choice: self.choice.clone(),
            tuning: self.tuning.clone(),
            uncounted_crashes: Crashes::default(),
            self_test: self.self_test.clone(),
            pool: Arc::clone(&self.pool),
            ..*self
        }
    }

    pub fn submit(&self, requests: Vec<ScreenRequest>, cancel: &CancelToken) -> Pending<TimedReports> {
        self.thread.order(cancel, move |screen, cancel| {
            let start = Instant::now();
            let reports = requests.iter().map(|request| screen.screen(request, cancel)).collect::<Result<_, _>>()?;
            Ok(TimedReports { reports, time: start.elapsed() })
        })
    }

    pub fn submit_coarse_pass(&self, coarse_pass: &CoarsePass, cancel: &CancelToken) -> Pending<CoarseReport> {
        let coarse_pass = coarse_pass.clone();
        self.thread.order(cancel, move |screen, cancel| screen.coarse_pass(&coarse_pass, cancel))
    }

    pub fn submit_tones(&self, subband: &Arc<Subband>, cancel: &CancelToken) -> Pending<ToneReport> {
        let subband = Arc::clone(subband);
        self.thread.order(cancel, move |screen, cancel| screen.screen_tones(&subband, cancel))
    }

    /// Only an OpenCL device is checked. The CPU's screen runs on the processor that decides, so checking it would
    /// prove little.
    pub fn needs_checks(&self) -> bool {
        !self.is_cpu()
    }

    pub fn is_cpu(&self) -> bool {
        self.choice.is_none()
    }

    /// The last context goes without the coarse pass, since a driver that gets only that wrong can still screen
    /// every pair.
    pub fn may_make_coarse_pass(&self) -> bool {
        !self.needs_checks() || self.tuning.caution < MOST_CAUTION
    }

    /// Whether the CPU has taken over from an OpenCL device.
    pub fn has_fallen_back(&self) -> bool {
        self.has_fallen_back
    }

    /// Adds the crashes of earlier processes to a search's statistics, if no search has yet.
    pub fn count_crashes(&mut self, statistics: &mut Statistics) {
        let crashes = std::mem::take(&mut self.uncounted_crashes);
        statistics.faults += crashes.count();
        statistics.finished_on_cpu |= crashes.rule_out_opencl();
    }

    pub fn pool(&self) -> &Arc<ThreadPool> {
        &self.pool
    }

    /// The self-test's probes for a check, or none if they have been part of one within the last `interval`.
    pub fn self_test_if_due(&mut self, interval: Duration) -> &[Probe] {
        if self.last_self_test.elapsed() < interval {
            return &[];
        }
        self.last_self_test = Instant::now();
        &self.self_test
    }

    /// Closes the screen, and begins to open a new one with the present choice and tuning.
    fn reopen(&mut self) {
        self.thread.close();
        // Nothing would give those helpers work before the next search.
        self.tuning.early_helpers = 0;
        let (thread, opening) = spawn_screen(self.choice.clone(), self.tuning.clone(), &self.pool);
        self.thread = thread;
        self.opening = Some(opening);
        self.is_tested = false;
    }

    /// Waits until the screen is open.
    pub fn await_opening(&mut self, cancel: &CancelToken) -> Result<(), Fault> {
        self.opening_fault.take().map_or(Ok(()), Err)?;
        if std::mem::take(&mut self.needs_reopening) {
            self.reopen();
        }
        let Some(opening) = &self.opening else { return Ok(()) };
        let description = opening.wait(cancel)?;
        log::info!("Back end: {description}");
        self.opening = None;
        self.has_opened = true;
        self.tuning.clears_cache = false;
        Ok(())
    }

    /// Waits until the screen is open or has failed to open, and says which. A failure is left for the search to meet.
    pub fn opens(&mut self, cancel: &CancelToken) -> bool {
        self.opening_fault = self.await_opening(cancel).err().filter(|fault| !matches!(fault, Fault::Cancelled));
        self.opening.is_none()
    }

    /// Waits until the screen is open, without a self-test. If the device does not open, it is given up at once.
    pub fn open_untested(&mut self, cancel: &CancelToken) -> Result<(), Error> {
        while let Err(fault) = self.await_opening(cancel) {
            self.give_up(fault)?;
        }
        Ok(())
    }

    /// Makes the self-test's signals, which can be done while the device is still opening.
    pub fn make_self_test(&mut self) {
        if self.needs_checks() && self.self_test.is_empty() {
            self.self_test = self.pool.install(selftest::probes);
        }
    }

    /// Waits until the screen is open and has passed the self-test.
    pub fn make_ready(&mut self, cancel: &CancelToken) -> Result<(), Fault> {
        self.make_self_test();
        self.await_opening(cancel)?;
        if self.needs_checks() && !self.is_tested {
            let requests = self.self_test.iter().map(|probe| probe.request.clone()).collect();
            let TimedReports { reports, time } = self.submit(requests, cancel).wait(cancel)?;
            self.judge_self_test(&reports)?;
            log::debug!("The self-test passed in {:.3} s", time.as_secs_f64());
            self.is_tested = true;
        }
        Ok(())
    }

    /// `reports` has one for each of the self-test's probes, or none at all.
    pub fn judge_self_test(&self, reports: &[Report]) -> Result<(), Fault> {
        self.self_test.iter().zip(reports).try_for_each(|(probe, report)| probe.judge_planted(report))
    }

    /// New work has passed a check, so the recovery from the next fault starts at the mildest level.
    pub fn note_success(&mut self) {
        self.recovery_level = RecoveryLevel::Healthy;
    }

    /// Takes the next step of recovery, after which the unchecked work is to be repeated. An error ends the search.
    pub fn recover(&mut self, fault: Fault, statistics: &mut Statistics) -> Result<(), Error> {
        if self.choice.is_none() {
            return Err(Error::Threads(fault.to_string()));
        }
        // A device that was there and has gone is a fault like any other.
        let was_listed = self.has_opened || matches!(self.choice, Some(DeviceChoice::Found(_)));
        let was_never_there = matches!(fault, Fault::NoDevice(_)) && !was_listed;
        if was_never_there && matches!(self.choice, Some(DeviceChoice::Number(_) | DeviceChoice::Gpu(_))) {
            return Err(self.end_search(&fault));
        }
        if was_never_there || matches!(fault, Fault::LeftOut { .. }) {
            // It does not count as a fallback if the best GPU was only wanted in case there was one.
            statistics.finished_on_cpu |= !self.required && self.choice != Some(DeviceChoice::BestGpu);
            return self.give_up(fault);
        }
        self.escalate(fault, statistics)
    }

    /// Counts a fault, raises the recovery level, and takes that level's step.
    fn escalate(&mut self, fault: Fault, statistics: &mut Statistics) -> Result<(), Error> {
        statistics.faults += 1;
        self.has_had_faults = true;
        self.recovery_level = self.recovery_level.after(&fault, statistics.faults);
        self.recovery_level.announce(&fault);
        match self.recovery_level {
            RecoveryLevel::Healthy | RecoveryLevel::Repeat => {}
            RecoveryLevel::NewContext | RecoveryLevel::LastContext => {
                if matches!(fault, Fault::Call { .. } | Fault::Timeout(_)) {
                    std::thread::sleep(RESET_TIME);
                }
                raise_caution(&mut self.tuning);
                self.reopen();
            }
            RecoveryLevel::GiveUp => {
                statistics.finished_on_cpu = !self.required;
                self.give_up(fault)?;
            }
        }
        Ok(())
    }

    /// Returns the error that ends this search. The engine's next search starts with a new context.
    fn end_search(&mut self, fault: &Fault) -> Error {
        self.needs_reopening = true;
        self.recovery_level = RecoveryLevel::Healthy;
        Error::Device(fault.to_string())
    }

    /// Has the CPU take over from the device, or ends the search if it may not.
    fn give_up(&mut self, fault: Fault) -> Result<(), Error> {
        if self.required || self.choice.is_none() {
            return Err(self.end_search(&fault));
        }
        log::info!("Using the CPU, because {fault}");
        self.choice = None;
        self.has_fallen_back = true;
        self.reopen();
        Ok(())
    }
}

/// Some drivers run their whole queue within one call.
fn call_timeout(tuning: &Tuning) -> Duration {
    DRIVER_CALL_TIMEOUT.max(100 * tuning.longest_launch)
}

/// Starts a thread that opens the screen of an OpenCL device, or the CPU's if there is no choice of one.
fn spawn_screen(
    choice: Option<DeviceChoice>,
    tuning: Tuning,
    pool: &Arc<ThreadPool>,
) -> (ScreenThread, Pending<String>) {
    let pool = Arc::clone(pool);
    let Some(choice) = choice else {
        let threads = pool.current_num_threads();
        let description = format!("cpu, {threads} thread{}", if threads == 1 { "" } else { "s" });
        return ScreenThread::spawn(None, move |_| {
            Ok((Box::new(CpuScreen::new(&pool)) as Box<dyn Screen>, description))
        });
    };
    ScreenThread::spawn(Some(call_timeout(&tuning)), move |cancel| {
        let start = Instant::now();
        let devices = list_devices()?;
        let listing_time = start.elapsed();
        let device = choice.pick(&devices)?;
        let screen = OpenClScreen::open(device, &tuning, &pool, cancel)?;
        log::debug!(
            "Listed the devices in {:.3} s and opened one in {:.3} s",
            listing_time.as_secs_f64(),
            (start.elapsed() - listing_time).as_secs_f64()
        );
        let reason = if choice == DeviceChoice::BestGpu { ", the best GPU found" } else { "" };
        Ok((Box::new(screen) as Box<dyn Screen>, format!("opencl, device {}: {device}{reason}", device.number)))
    })
}
