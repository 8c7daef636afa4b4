//! Launching kernels in pieces of a measured length.
//!
//! Some devices' clocks stand still, and some run at the wrong rate. So until a device's clock has agreed
//! with the host's, the host does the timing, of launches that run alone.

use std::collections::{HashMap, HashSet, VecDeque};
use std::time::{Duration, Instant};

use super::api::{Context, Event};
use super::pace::{Pace, vouches_for_clock};
use super::programs::{Compilable, Programs};
use super::waiting::{SHORTEST_NAP, Waiter};
use super::{Arguments, DeviceInfo, Parameter, Tuning};
use crate::cancel::CancelToken;
use crate::screen::{Fault, Profile, Stage};

/// Waking costs CPU time, and an event with a full backlog behind it is worth no hurry.
const LONGEST_BACKLOG_NAP: Duration = Duration::from_millis(8);

/// Launches aim at this share of the longest allowed.
const AIM: f64 = 0.25;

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

struct Timed {
    event: Event,
    stage: Stage,
    class: u32,
    fft_len: usize,
    /// None if the launch is to teach nothing.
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
    trusts_clock: bool,
    waiter: Waiter,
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
            programs: Programs::new(device, tuning),
            timed: VecDeque::new(),
            paces: HashMap::new(),
            launched: Default::default(),
            untimed: 0,
            trusts_clock: false,
            waiter: Waiter::new(tuning.longest_launch),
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
            let (is_large, work) = (4 * groups >= allowed, (groups * launch.weight) as f64);
            let is_trial = !launch.is_sparse
                && if self.trusts_clock { pace.is_new() && groups == allowed } else { is_large && pace.is_due() };
            let is_timed = self.tuning.time_every_launch || is_large || self.untimed + 1 >= SAMPLING;

            let kernel = self.programs.kernel(&self.context, recipe, Own::KERNEL)?;
            (first_group as u32).pass(kernel, 0)?;
            tally.pass(kernel, 1)?;
            arguments.pass(kernel, 2)?;
            if is_trial && !self.trusts_clock {
                self.waiter.wait_closely(&self.context, &self.context.marker()?, cancel)?;
            }
            let start = Instant::now();
            let event = self.context.launch(kernel, groups, recipe.group(), is_timed)?;
            let is_first = self.launched.insert((recipe, stage));
            self.untimed = if is_timed { 0 } else { self.untimed + 1 };
            self.groups[stage as usize] = self.groups[stage as usize].wrapping_add(groups as u32);
            first_group += groups;

            let Some(event) = event else { continue };
            if is_trial {
                self.waiter.wait_closely(&self.context, &event, cancel)?;
            }
            if is_trial && !self.trusts_clock {
                let (by_host, aim) = (start.elapsed().as_secs_f64(), self.aim());
                self.trusts_clock = vouches_for_clock(event.seconds()?, by_host);
                self.paces.entry((stage, class)).or_default().learn(work, by_host, aim);
            }
            let work = (self.trusts_clock && !launch.is_sparse).then_some(work);
            self.timed.push_back(Timed { event, stage, class, fft_len, work, is_first });
            if is_trial { self.retire_down_to(0, SHORTEST_NAP, cancel)? } else { self.limit_backlog(cancel)? }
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
        let start = Instant::now();
        let event = self.context.launch(kernel, groups, recipe.group(), true)?.ok_or(Fault::ThreadEnded)?;
        self.waiter.wait_closely(&self.context, &event, cancel)?;
        let (by_host, by_device) = (start.elapsed().as_secs_f64(), event.seconds()?);
        Ok(if (by_host / 20.0..=by_host).contains(&by_device) { by_device } else { by_host })
    }

    /// Waits for everything launched. Returns its times, and its work-groups by stage.
    pub fn finish(&mut self, cancel: &CancelToken) -> Result<(Profile, [u32; Stage::ON_DEVICE.len()]), Fault> {
        let end = self.context.marker()?;
        self.waiter.wait_closely(&self.context, &end, cancel)?;
        self.retire_down_to(0, SHORTEST_NAP, cancel)?;
        Ok((std::mem::take(&mut self.profile), std::mem::take(&mut self.groups)))
    }

    fn aim(&self) -> f64 {
        AIM * self.tuning.longest_launch.as_secs_f64()
    }

    /// What stays queued must outlast a nap.
    fn limit_backlog(&mut self, cancel: &CancelToken) -> Result<(), Fault> {
        let backlog = match () {
            () if self.tuning.time_every_launch => 8 * BACKLOG,
            () if self.waiter.sleeps_coarsely() => 3 * BACKLOG,
            () => BACKLOG,
        };
        if self.timed.len() <= backlog {
            return Ok(());
        }
        // A quarter of the backlog took this long, so the rest outlasts a nap of half of it.
        let quarter = std::mem::replace(&mut self.last_full, Instant::now()).elapsed();
        self.retire_down_to(backlog * 3 / 4, (quarter / 2).clamp(SHORTEST_NAP, LONGEST_BACKLOG_NAP), cancel)
    }

    fn retire_down_to(&mut self, left: usize, nap: Duration, cancel: &CancelToken) -> Result<(), Fault> {
        let Some(last) = self.timed.len().checked_sub(left + 1) else { return Ok(()) };
        self.waiter.wait(&self.context, &self.timed[last].event, nap, cancel)?;
        let aim = self.aim();
        for timed in self.timed.drain(..=last) {
            let seconds = timed.event.seconds()?;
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
}
