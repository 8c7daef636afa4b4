//! A *side queue* does a recording's heavy steps on a device, beside the queue that screens.
//!
//! Each call takes its input from the host and brings its output back, so the host can always do the same work instead.
//! A call returns `None` for work that the device cannot hold.
//!
//! - `cutting` cuts a slice into subbands, and `whitening` whitens one of those. Both use `transforms`.
//! - `line_sums` screens a piece of a filterbank.
//! - `checked_call` launches the kernels, and checks that no buffer was damaged.

mod checked_call;
mod cutting;
mod line_sums;
mod transforms;
mod whitening;

use std::sync::Arc;

use super::runtime::{Buffer, Context, DeviceInfo, LaunchQueue};
use super::screen::SharedDevice;
use super::stages::{Limits, POINTS_PER_ITEM, ProgramKind, Recipe, TallyBuffer};
use crate::cancel::CancelToken;
use crate::science::fixed_fft::Stages;
use crate::screen::shared::Float2;
use crate::screen::{Fault, Profile, Stage};
use transforms::DeviceFft;

/// A side queue's buffers may each take this share of a device's memory, and a device has one for each so many bytes.
const BUFFER_SHARE: usize = 16;
const BYTES_PER_QUEUE: usize = 2 << 30;

/// A call spends most of its time on the host, so it takes this many to keep the fastest devices busy.
const MOST_FRONT_END_QUEUES: usize = 12;
const MOST_FILTERBANK_QUEUES: usize = 8;

/// The host repeats a part of the work in one of this many calls, starting with a queue's first.
const CALLS_PER_COSTLY_CHECK: usize = 4;

/// A side queue keeps the tables of this many lengths of transform.
const MOST_KEPT_TRANSFORMS: usize = 4;

/// The kernels need work-groups of at least this size.
const SMALLEST_GROUP_SIZE: usize = 32;

/// What side queues are opened for.
#[derive(Clone, Copy, PartialEq)]
pub enum SideWork {
    FrontEnd,
    Filterbank,
}

impl SideWork {
    /// How many side queues a device should have, when some threads feed them.
    pub fn queues_on(self, device: &DeviceInfo, threads: usize) -> usize {
        let most_queues = match self {
            Self::FrontEnd if !device.has_exact_floats => return 0,
            // Their buffers would come out of the memory that the search is allowed.
            _ if !device.is_gpu || device.shares_host_memory => 1,
            Self::FrontEnd => MOST_FRONT_END_QUEUES,
            Self::Filterbank => MOST_FILTERBANK_QUEUES,
        };
        (device.memory / BYTES_PER_QUEUE).clamp(1, most_queues.min(threads))
    }

    fn program_and_stages(self) -> (ProgramKind, &'static [Stage]) {
        match self {
            Self::FrontEnd => (ProgramKind::FrontEnd, &Stage::OF_FRONT_END),
            Self::Filterbank => (ProgramKind::LineSums, &[Stage::LineGains, Stage::LineSums]),
        }
    }
}

pub struct SideQueue {
    buffers: SideBuffers,
    /// The transforms that were used last.
    transforms: Vec<Arc<DeviceFft>>,
    queue: LaunchQueue<Recipe>,
    limits: Limits,
    recipe: Recipe,
    /// It chooses what the host computes again.
    random: fastrand::Rng,
    calls: usize,
    /// The times of the kernels, if every launch is timed.
    pub profile: Profile,
}

/// They only ever grow.
struct SideBuffers {
    /// The samples, pieces or cells that were uploaded, and what is made of them for the host.
    input: Buffer<u32>,
    output: Buffer<u32>,
    /// Each kernel reads one of these, and writes the other.
    points: [Buffer<Float2>; 2],
    /// A table that lasts for a whole call, and one that serves a single step.
    lasting_table: Buffer<u32>,
    table: Buffer<u32>,
    /// What the host is told between the steps.
    findings: Buffer<Float2>,
    tally: TallyBuffer,
}

impl SideBuffers {
    fn new(context: &Context) -> Result<Self, Fault> {
        let mut tally = TallyBuffer::new(context)?;
        tally.grow(context, 0)?;
        Ok(Self {
            input: context.buffer(0)?,
            output: context.buffer(0)?,
            points: [context.buffer(0)?, context.buffer(0)?],
            lasting_table: context.buffer(0)?,
            table: context.buffer(0)?,
            findings: context.buffer(0)?,
            tally,
        })
    }
}

/// Compiles the kernels of the recipe that `choose` gives, and lowers the limits for as long as they do not fit the device.
fn compile_to_fit(
    queue: &mut LaunchQueue<Recipe>,
    limits: &mut Limits,
    stages: &[Stage],
    choose: impl Fn(&Limits) -> Option<Recipe>,
) -> Result<Option<Recipe>, Fault> {
    while let Some(recipe) = choose(limits) {
        match stages.iter().try_for_each(|stage| queue.kernels.kernel(&queue.context, recipe, stage.name()).map(drop)) {
            Ok(()) => return Ok(Some(recipe)),
            Err(Fault::GroupTooLarge { program, group }) => limits.cap_group(program, group / 2),
            Err(Fault::Spills(program)) => limits.set_lean(program, true),
            Err(fault) => return Err(fault),
        }
    }
    Ok(None)
}

impl SideQueue {
    /// Compiles the program for some work. Returns `None` if no work-group of it fits the device.
    pub fn open(device: &SharedDevice, work: SideWork) -> Result<Option<Self>, Fault> {
        let mut queue = LaunchQueue::on(&device.opened)?;
        let mut limits = device.limits.clone();
        limits.buffer = limits.buffer.min(device.opened.info.memory / BUFFER_SHARE);
        let (program, stages) = work.program_and_stages();
        let choose = |limits: &Limits| {
            limits.largest_fitting(usize::MAX, |group| (group >= SMALLEST_GROUP_SIZE).then_some(program))
        };
        let stages = [stages, &[Stage::Checksum]].concat();
        let Some(recipe) = compile_to_fit(&mut queue, &mut limits, &stages, choose)? else { return Ok(None) };
        Ok(Some(Self {
            buffers: SideBuffers::new(&queue.context)?,
            transforms: Vec::new(),
            queue,
            limits,
            recipe,
            random: fastrand::Rng::with_seed(1),
            calls: 0,
            profile: Profile::default(),
        }))
    }

    /// After wrong values, this lets the launches end, and drops the tables, which may be what was damaged.
    pub fn forget_after(&mut self, fault: &Fault, cancel: &CancelToken) {
        if matches!(fault, Fault::Wrong(_)) {
            let _ = self.queue.finish(cancel);
            self.transforms.clear();
        }
    }

    /// The points of a transform that one work-group holds.
    fn tile_len(&self) -> usize {
        POINTS_PER_ITEM * self.recipe.group
    }

    /// Uploads a transform's tables unless they are there already.
    fn transform_for(&mut self, stages: &Stages) -> Result<Arc<DeviceFft>, Fault> {
        if let Some(known) = self.transforms.iter().find(|fft| fft.len == stages.len) {
            return Ok(Arc::clone(known));
        }
        let fft = Arc::new(DeviceFft::new(&self.queue.context, stages, self.tile_len())?);
        self.transforms.insert(0, Arc::clone(&fft));
        self.transforms.truncate(MOST_KEPT_TRANSFORMS);
        Ok(fft)
    }

    /// Counts a call, and says whether it is one of those that the host checks at some cost.
    fn is_check_due(&mut self) -> bool {
        self.calls += 1;
        self.calls % CALLS_PER_COSTLY_CHECK == 1
    }

    /// Whether a buffer can hold so many values.
    fn holds<T>(&self, len: usize) -> bool {
        len * size_of::<T>() <= self.limits.buffer
    }
}
