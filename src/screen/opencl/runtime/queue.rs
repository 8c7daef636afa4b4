//! Launches kernels in pieces that are short enough to keep a display responsive and a driver's watchdog quiet.
//!
//! The size of each piece follows from the measured times of earlier ones. Some devices' clocks stand still, and some
//! run at the wrong rate. So until a device's clock has agreed with the host's, the host does the timing, with
//! *trials*: launches that run alone and are waited for.

use std::collections::{HashMap, HashSet, VecDeque};
use std::time::{Duration, Instant};

use super::api::{Context, Event};
use super::arguments::{KernelArguments, KernelParameter};
use super::devices::DeviceInfo;
use super::opened::{OpenedDevice, Turn};
use super::pace::{Pace, clocks_agree};
use super::programs::{Compilable, KernelStore};
use super::tuning::Tuning;
use super::waiting::{SHORTEST_SLEEP, Waiter};
use crate::cancel::CancelToken;
use crate::screen::{Fault, Profile, Stage};

/// Launches aim to take this share of the longest time that is allowed.
const TARGET_SHARE: f64 = 0.25;

/// The most timed launches that may be outstanding. Drivers keep a CPU core spinning when their own queue fills.
const BACKLOG: usize = 16;

/// The longest sleep while the backlog is full. Waking costs CPU time, and the device has plenty to do meanwhile.
const LONGEST_BACKLOG_SLEEP: Duration = Duration::from_millis(8);

/// One in this many small launches is timed.
const SMALL_LAUNCHES_PER_TIMING: usize = 16;

/// A number of work-groups for each of `Stage::ON_DEVICE`.
pub type GroupsByStage = [u32; Stage::ON_DEVICE.len()];

/// Work for one kernel, which the queue may divide into several launches.
pub struct Launch<Recipe> {
    pub stage: Stage,
    pub recipe: Recipe,
    /// The FFT length under which the profile lists its time.
    pub fft_len: usize,
    /// The number of work-groups.
    pub groups: usize,
    /// The work of one work-item, on any scale that is the same for the whole speed class.
    pub work_per_item: usize,
    /// A stage's speed is measured separately for each class.
    pub speed_class: u32,
    /// Whether most work-groups may find nothing to do, so that the time says nothing about the speed.
    pub is_sparse: bool,
}

impl<Recipe> Launch<Recipe> {
    /// Describes work-groups whose work-items always take about the same time.
    pub fn new(stage: Stage, recipe: Recipe, fft_len: usize, groups: usize) -> Self {
        Self { stage, recipe, fft_len, groups, work_per_item: 1, speed_class: 0, is_sparse: false }
    }
}

/// What was launched between two calls of [`LaunchQueue::finish`].
pub struct FinishedLaunches {
    pub profile: Profile,
    pub groups_launched: GroupsByStage,
}

/// One piece of a [`Launch`], which is a single call to the driver.
struct LaunchPiece {
    groups: usize,
    work: f64,
    /// Whether it gets an event, which gives its time.
    is_timed: bool,
    /// Whether the host waits for it, to learn the kernel's speed before it goes on.
    is_trial: bool,
}

/// A piece whose time has not been read yet.
struct TimedLaunch {
    event: Event,
    stage: Stage,
    speed_class: u32,
    fft_len: usize,
    /// This is `None` if the time must not be used to learn the kernel's speed.
    work: Option<f64>,
    /// Whether it is the kernel's first launch, during which some drivers compile.
    is_first: bool,
}

pub struct LaunchQueue<Recipe> {
    pub kernels: KernelStore<Recipe>,
    /// The oldest comes first.
    backlog: VecDeque<TimedLaunch>,
    pub context: Context,
    /// The key is the stage and the speed class.
    paces: HashMap<(Stage, u32), Pace>,
    kernels_launched: HashSet<(Recipe, Stage)>,
    launches_since_timed: usize,
    trusts_device_clock: bool,
    waiter: Waiter,
    backlog_last_full: Instant,
    pub device: OpenedDevice<Recipe>,
    /// If every launch is timed, this is held from the first launch until the queue is finished.
    turn: Option<Turn>,
    /// A piece is never cut smaller than this, which is one work-group for each compute unit.
    least_groups: usize,
    /// The times since the last call of [`Self::finish`].
    profile: Profile,
    /// The work-groups since the last call of [`Self::finish`].
    groups_launched: GroupsByStage,
}

impl<Recipe: Compilable> LaunchQueue<Recipe> {
    pub fn open(device: &DeviceInfo, tuning: &Tuning) -> Result<Self, Fault> {
        Self::on(&OpenedDevice::new(device, tuning)?)
    }

    pub fn on(device: &OpenedDevice<Recipe>) -> Result<Self, Fault> {
        Ok(Self {
            context: Context::with_new_queue(&device.context)?,
            kernels: KernelStore::new(&device.programs),
            backlog: VecDeque::new(),
            paces: HashMap::new(),
            kernels_launched: HashSet::new(),
            launches_since_timed: 0,
            trusts_device_clock: false,
            waiter: Waiter::new(device.tuning.longest_launch),
            backlog_last_full: Instant::now(),
            device: device.clone(),
            turn: None,
            least_groups: device.info.compute_units.max(1),
            profile: Profile::default(),
            groups_launched: [0; _],
        })
    }

    /// Queues all the work-groups of a launch, piece by piece. The kernel's parameters must be the number of the
    /// piece's first work-group, then `tally`, and then `arguments`.
    pub fn run<Args: KernelArguments>(
        &mut self,
        launch: &Launch<Recipe>,
        tally: &impl KernelParameter,
        arguments: &Args,
        cancel: &CancelToken,
    ) -> Result<(), Fault> {
        let Launch { stage, recipe, fft_len, speed_class, .. } = *launch;
        if self.device.tuning.time_every_launch && self.turn.is_none() {
            self.turn = Some(self.device.await_turn(cancel)?);
        }
        let mut first_group = 0;
        while first_group < launch.groups {
            cancel.beat();
            cancel.check()?;
            let piece = self.next_piece(launch, launch.groups - first_group);
            let is_timed_by_host = piece.is_trial && !self.trusts_device_clock;

            let kernel = self.kernels.kernel(&self.context, recipe, Args::KERNEL)?;
            (first_group as u32).pass(kernel, 0)?;
            tally.pass(kernel, 1)?;
            arguments.pass(kernel, 2)?;
            if is_timed_by_host {
                // The device must be idle first, or the host would time the earlier launches too.
                self.waiter.wait_closely(&self.context, &self.context.marker()?, cancel)?;
            }
            let start = Instant::now();
            let event = self.context.launch(kernel, piece.groups, recipe.group_size(), piece.is_timed)?;
            let is_first = self.kernels_launched.insert((recipe, stage));
            self.count_piece(stage, &piece);
            first_group += piece.groups;

            let Some(event) = event else { continue };
            if piece.is_trial {
                self.waiter.wait_closely(&self.context, &event, cancel)?;
            }
            if is_timed_by_host {
                let host_seconds = start.elapsed().as_secs_f64();
                self.trusts_device_clock = clocks_agree(event.seconds()?, host_seconds);
                let target_seconds = self.target_seconds();
                self.paces.entry((stage, speed_class)).or_default().learn(piece.work, host_seconds, target_seconds);
            }

            let work = (self.trusts_device_clock && !launch.is_sparse).then_some(piece.work);
            self.backlog.push_back(TimedLaunch { event, stage, speed_class, fft_len, work, is_first });
            if piece.is_trial {
                self.drain_backlog_to(0, SHORTEST_SLEEP, cancel)?;
            } else {
                self.limit_backlog(cancel)?;
            }
        }
        Ok(())
    }

    /// Decides how many of the remaining work-groups to launch next, and how to time them.
    fn next_piece(&mut self, launch: &Launch<Recipe>, groups_left: usize) -> LaunchPiece {
        let pace = self.paces.entry((launch.stage, launch.speed_class)).or_default();
        let work_per_group = launch.work_per_item * launch.recipe.group_size();
        let most_groups = ((pace.work_per_launch / work_per_group as f64) as usize).max(self.least_groups);
        let groups = most_groups.min(groups_left);
        let is_large = 4 * groups >= most_groups;

        let is_trial = if launch.is_sparse {
            false
        } else if self.trusts_device_clock {
            pace.is_new() && groups == most_groups
        } else {
            is_large && pace.count_launch_and_check_due()
        };
        let is_timed = self.device.tuning.time_every_launch
            || is_large
            || self.launches_since_timed + 1 >= SMALL_LAUNCHES_PER_TIMING;
        LaunchPiece { groups, work: (groups * work_per_group) as f64, is_timed, is_trial }
    }

    fn count_piece(&mut self, stage: Stage, piece: &LaunchPiece) {
        self.launches_since_timed = if piece.is_timed { 0 } else { self.launches_since_timed + 1 };
        // This wraps round just as the device's own count does.
        let groups_launched = &mut self.groups_launched[stage as usize];
        *groups_launched = groups_launched.wrapping_add(piece.groups as u32);
    }

    /// Runs a kernel whose only parameters are `arguments`, in a single launch, and returns the seconds that it took.
    pub fn time<Args: KernelArguments>(
        &mut self,
        recipe: Recipe,
        groups: usize,
        arguments: &Args,
        cancel: &CancelToken,
    ) -> Result<f64, Fault> {
        let kernel = self.kernels.kernel(&self.context, recipe, Args::KERNEL)?;
        kernel.forget_arguments();
        arguments.pass(kernel, 0)?;
        let start = Instant::now();
        let event = self.context.launch(kernel, groups, recipe.group_size(), true)?.ok_or(Fault::ThreadEnded)?;
        self.waiter.wait_closely(&self.context, &event, cancel)?;

        // The device's time leaves out the launch's overhead, so it is the better one if it is plausible at all.
        let host_seconds = start.elapsed().as_secs_f64();
        let device_seconds = event.seconds()?;
        let is_plausible = (host_seconds / 20.0..=host_seconds).contains(&device_seconds);
        Ok(if is_plausible { device_seconds } else { host_seconds })
    }

    /// Waits for everything that has been launched.
    pub fn finish(&mut self, cancel: &CancelToken) -> Result<FinishedLaunches, Fault> {
        let _turn = self.turn.take();
        let end = self.context.marker()?;
        self.waiter.wait_closely(&self.context, &end, cancel)?;
        self.drain_backlog_to(0, SHORTEST_SLEEP, cancel)?;
        Ok(FinishedLaunches {
            profile: std::mem::take(&mut self.profile),
            groups_launched: std::mem::replace(&mut self.groups_launched, [0; _]),
        })
    }

    fn target_seconds(&self) -> f64 {
        TARGET_SHARE * self.device.tuning.longest_launch.as_secs_f64()
    }

    /// If the backlog is full, waits until a quarter of it has run.
    fn limit_backlog(&mut self, cancel: &CancelToken) -> Result<(), Fault> {
        // What stays queued must outlast a sleep, so it takes more launches if they are short or the sleeps are long.
        let most_launches = if self.device.tuning.time_every_launch {
            8 * BACKLOG
        } else if self.waiter.sleeps_coarsely() {
            3 * BACKLOG
        } else {
            BACKLOG
        };
        if self.backlog.len() <= most_launches {
            return Ok(());
        }
        // The last quarter of the backlog took this long, so the rest will outlast a sleep of half that time.
        let time_of_quarter = std::mem::replace(&mut self.backlog_last_full, Instant::now()).elapsed();
        let sleep = (time_of_quarter / 2).clamp(SHORTEST_SLEEP, LONGEST_BACKLOG_SLEEP);
        self.drain_backlog_to(most_launches * 3 / 4, sleep, cancel)
    }

    /// Waits until only `launches_left` timed launches are outstanding, and learns from the times of the others.
    fn drain_backlog_to(&mut self, launches_left: usize, sleep: Duration, cancel: &CancelToken) -> Result<(), Fault> {
        let Some(last) = self.backlog.len().checked_sub(launches_left + 1) else { return Ok(()) };
        self.waiter.wait(&self.context, &self.backlog[last].event, sleep, cancel)?;
        let target_seconds = self.target_seconds();
        for launch in self.backlog.drain(..=last) {
            let seconds = launch.event.seconds()?;
            if let Some(work) = launch.work {
                self.paces.entry((launch.stage, launch.speed_class)).or_default().learn(work, seconds, target_seconds);
            }
            if self.device.tuning.time_every_launch {
                self.profile.add(launch.stage, launch.fft_len, seconds);
                if !launch.is_first {
                    self.profile.launch_seconds.push(seconds as f32);
                }
            }
        }
        Ok(())
    }
}
