//! Launching kernels in pieces of a measured length, and waiting for them without spinning.

use std::collections::{HashMap, HashSet, VecDeque};
use std::time::{Duration, Instant};

use super::api::{Context, Event};
use super::programs::{Compilable, Programs};
use super::{Arguments, DeviceInfo, Parameter, Tuning};
use crate::cancel::CancelToken;
use crate::screen::{Fault, Profile, Stage};

/// A wait may last this long, plus a hundred launches. Some drivers compile on first launch.
const PATIENCE: Duration = Duration::from_secs(30);

const SHORTEST_NAP: Duration = Duration::from_micros(50);
const LONGEST_NAP: Duration = Duration::from_millis(2);

/// Waking costs CPU time, and an event with a full backlog behind it is worth no hurry.
const LONGEST_BACKLOG_NAP: Duration = Duration::from_millis(8);

/// Launches aim at this share of the longest allowed.
const AIM: f64 = 0.25;

/// A kernel's first launches are waited for one by one, to learn its speed.
const TRIALS: usize = 3;

/// Drivers spin when their own queue fills, so at most so many timed launches wait in ours.
const BACKLOG: usize = 16;

/// Of short launches, one in so many is timed.
const SAMPLING: usize = 16;

pub struct Launch<Recipe> {
    pub stage: Stage,
    pub recipe: Recipe,
    pub fft_len: usize,
    pub groups: usize,
    /// The work of one group, on any scale that holds for the whole class.
    pub weight: usize,
    /// A stage's speed is measured for each class apart.
    pub class: u32,
    /// Whether most groups may find nothing to do, so that the time tells nothing of the speed.
    pub is_sparse: bool,
}

#[derive(Default)]
struct Pace {
    /// The work that takes the aimed-at time.
    work: f64,
    measurements: usize,
}

impl Pace {
    fn learn(&mut self, work: f64, seconds: f64, aim: f64) {
        let fitting = work * aim / seconds;
        // A small launch leaves the device half idle, so it can only prove more speed. A slow one
        // may have met a rare slow path, so it counts only so far.
        self.work = if seconds < aim { self.work.max(fitting.min(64.0 * work)) } else { fitting.max(self.work / 2.0) };
        self.measurements += 1;
    }
}

struct Timed {
    event: Event,
    stage: Stage,
    class: u32,
    fft_len: usize,
    /// None for a sparse launch.
    work: Option<f64>,
    is_first: bool,
}

pub struct Queue<Recipe> {
    pub programs: Programs<Recipe>,
    timed: VecDeque<Timed>,
    pub context: Context,
    paces: HashMap<(Stage, u32), Pace>,
    launched: HashSet<(Recipe, Stage)>,
    untimed: usize,
    /// When the backlog last became full.
    last_full: Instant,
    tuning: Tuning,
    least_groups: usize,
    profile: Profile,
    /// How many work-groups of each stage were launched since [`Self::finish`].
    groups: [u32; Stage::ON_DEVICE.len()],
}

impl<Recipe: Compilable> Queue<Recipe> {
    pub fn open(device: &DeviceInfo, tuning: &Tuning) -> Result<Self, Fault> {
        Ok(Self {
            context: Context::open(device.device)?,
            programs: Programs::new(device, tuning.cache.clone()),
            timed: VecDeque::new(),
            paces: HashMap::new(),
            launched: Default::default(),
            untimed: 0,
            last_full: Instant::now(),
            tuning: tuning.clone(),
            least_groups: device.compute_units.max(1),
            profile: Profile::default(),
            groups: Default::default(),
        })
    }

    /// The kernel takes the number of its first work-group, `tally`, and then its own `arguments`.
    pub fn run<Own: Arguments>(
        &mut self,
        launch: &Launch<Recipe>,
        tally: &impl Parameter,
        arguments: &Own,
        cancel: &CancelToken,
    ) -> Result<(), Fault> {
        let Launch { stage, class, recipe, fft_len, .. } = *launch;
        let mut first_group = 0;
        while first_group < launch.groups {
            cancel.beat();
            cancel.check()?;
            let pace = self.paces.entry((stage, class)).or_default();
            let allowed = ((pace.work / launch.weight as f64) as usize).max(self.least_groups);
            let groups = allowed.min(launch.groups - first_group);
            let is_trial = pace.measurements < TRIALS && groups == allowed && !launch.is_sparse;
            let is_timed =
                self.tuning.time_every_launch || groups * SAMPLING >= allowed * 4 || self.untimed + 1 >= SAMPLING;

            let kernel = self.programs.kernel(&self.context, recipe, Own::KERNEL)?;
            (first_group as u32).pass(kernel, 0)?;
            tally.pass(kernel, 1)?;
            arguments.pass(kernel, 2)?;
            let event = self.context.launch(kernel, groups, recipe.group(), is_timed)?;
            let is_first = self.launched.insert((recipe, stage));
            self.untimed = if is_timed { 0 } else { self.untimed + 1 };
            let work = (!launch.is_sparse).then_some((groups * launch.weight) as f64);
            self.timed.extend(event.map(|event| Timed { event, stage, class, fft_len, work, is_first }));
            self.groups[stage as usize] = self.groups[stage as usize].wrapping_add(groups as u32);
            first_group += groups;

            let backlog = if self.tuning.time_every_launch { 8 * BACKLOG } else { BACKLOG };
            if is_trial {
                self.retire_down_to(0, SHORTEST_NAP, cancel)?;
            } else if self.timed.len() > backlog {
                // A quarter of the backlog took this long, so the rest outlasts a nap of half of it.
                let quarter = std::mem::replace(&mut self.last_full, Instant::now()).elapsed();
                self.retire_down_to(backlog * 3 / 4, (quarter / 2).clamp(SHORTEST_NAP, LONGEST_BACKLOG_NAP), cancel)?;
            }
        }
        Ok(())
    }

    /// Runs a kernel that takes only its own arguments, in one launch, and returns its seconds.
    pub fn time<Own: Arguments>(
        &mut self,
        recipe: Recipe,
        groups: usize,
        arguments: &Own,
        cancel: &CancelToken,
    ) -> Result<f64, Fault> {
        let kernel = self.programs.kernel(&self.context, recipe, Own::KERNEL)?;
        kernel.forget_arguments();
        arguments.pass(kernel, 0)?;
        let event = self.context.launch(kernel, groups, recipe.group(), true)?.ok_or(Fault::ThreadEnded)?;
        self.wait(&event, cancel)?;
        event.seconds()
    }

    /// Waits for everything launched. Returns its times, and its work-groups by stage.
    pub fn finish(&mut self, cancel: &CancelToken) -> Result<(Profile, [u32; Stage::ON_DEVICE.len()]), Fault> {
        let end = self.context.marker()?;
        self.retire_down_to(2, LONGEST_NAP, cancel)?;
        self.wait(&end, cancel)?;
        self.retire_down_to(0, SHORTEST_NAP, cancel)?;
        Ok((std::mem::take(&mut self.profile), std::mem::take(&mut self.groups)))
    }

    fn retire_down_to(&mut self, left: usize, nap: Duration, cancel: &CancelToken) -> Result<(), Fault> {
        let Some(last) = self.timed.len().checked_sub(left + 1) else { return Ok(()) };
        self.wait_napping(&self.timed[last].event, nap, cancel)?;
        let aim = AIM * self.tuning.longest_launch.as_secs_f64();
        for timed in self.timed.drain(..=last) {
            let seconds = timed.event.seconds()?.max(1e-6);
            if let Some(work) = timed.work {
                self.paces.entry((timed.stage, timed.class)).or_default().learn(work, seconds, aim);
            }
            if self.tuning.time_every_launch {
                self.profile.add(timed.stage, timed.fft_len, seconds);
                self.profile.launch_seconds.extend((!timed.is_first).then_some(seconds as f32));
            }
        }
        Ok(())
    }

    fn wait(&self, event: &Event, cancel: &CancelToken) -> Result<(), Fault> {
        self.wait_napping(event, SHORTEST_NAP, cancel)
    }

    /// Counts its own naps rather than reading a clock, so that a sleeping system is no hang.
    fn wait_napping(&self, event: &Event, first_nap: Duration, cancel: &CancelToken) -> Result<(), Fault> {
        let (deadline, mut waited) = (PATIENCE + 100 * self.tuning.longest_launch, Duration::ZERO);
        self.context.flush()?;
        while !event.is_complete()? {
            if waited > deadline {
                self.context.abandon();
                return Err(Fault::Timeout(deadline.as_secs()));
            }
            let nap = (waited / 2).min(LONGEST_NAP).max(first_nap);
            std::thread::sleep(nap);
            waited += nap;
            cancel.beat();
        }
        Ok(())
    }
}
