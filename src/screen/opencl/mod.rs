//! The screen for OpenCL devices. Its kernels are in `kernels/`.

mod api;
mod batch;
pub mod devices;
mod forest;
mod layout;
mod measure;
mod programs;
mod queue;
mod resident;
mod sieve;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytemuck::{Pod, Zeroable};
use rayon::ThreadPool;

use super::cpu::CpuScreen;
use super::sighting::{self, Sighting};
use super::{Candidate, Fault, Gate, Job, Report, Screen, Stage};
use crate::science::{Kind, Pair, PerKind, Search};
use batch::Batch;
pub use devices::{DeviceChoice, DeviceInfo};
use layout::{Layout, Limits};
pub use measure::{Rates, measure_rates};
use programs::Recipe;
use queue::Queue;
use resident::{Buffers, Resident};

/// Buffers shrink no further than this when an allocation fails.
const SMALLEST_BUFFER: usize = 1 << 20;

#[derive(Clone, Debug)]
pub struct Tuning {
    pub longest_launch: Duration,
    pub largest_buffer: usize,
    /// The folder for compiled kernels.
    pub cache: Option<PathBuf>,
    /// For a full profile, at some cost in speed.
    pub time_every_launch: bool,
    /// How many times buffers and work-groups are halved, after faults.
    pub caution: u32,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            longest_launch: Duration::from_millis(30),
            largest_buffer: usize::MAX,
            cache: None,
            time_every_launch: false,
            caution: 0,
        }
    }
}

/// As `Tally` in `kernels/common.cl`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Tally {
    count: u32,
    capacity: u32,
    visits: [u32; 14],
}

pub struct OpenClScreen {
    residents: Vec<Resident>,
    buffers: Buffers,
    queue: Queue,
    limits: Limits,
    /// For the searches that the device cannot hold.
    cpu: CpuScreen,
}

impl OpenClScreen {
    pub fn open(device: &DeviceInfo, tuning: &Tuning, pool: &Arc<ThreadPool>, gate: &Gate) -> Result<Self, Fault> {
        let mut queue = Queue::open(device, tuning)?;
        let mut limits = Limits::new(device, tuning);
        // On a processor the native sine is a library call, and slower than the series.
        limits.native_sine = device.is_gpu && measure::native_sine_is_accurate(&mut queue, limits.group, gate)?;
        log::debug!("Device limits: {}", device.limits());
        log::debug!("In use: {limits:?}");
        Ok(Self {
            residents: Vec::new(),
            buffers: Buffers::new(&queue.context)?,
            queue,
            limits,
            cpu: CpuScreen::new(pool),
        })
    }

    /// Puts a unit on the device unless it is there, and returns its index in `residents`.
    fn load(&mut self, search: &Arc<Search>) -> Result<usize, Fault> {
        self.residents.retain(|resident| resident.search.strong_count() > 0);
        if let Some(index) = self.residents.iter().position(|resident| resident.search.as_ptr() == Arc::as_ptr(search))
        {
            return Ok(index);
        }
        self.residents.push(Resident::upload(&self.queue.context, search, self.limits)?);
        Ok(self.residents.len() - 1)
    }

    fn try_screen(&mut self, job: &Job, gate: &Gate) -> Result<Report, Fault> {
        let index = self.load(&job.search)?;
        let (resident, context) = (&self.residents[index], &self.queue.context);
        let layout = |index: usize| &resident.layouts[usize::from(job.pair(index).length)];
        let mut alike = vec![Vec::new(); 2 * resident.layouts.len()];
        for index in job.pairs.clone().filter(|&index| layout(index).batch > 0) {
            alike[2 * usize::from(job.pair(index).length) + usize::from(job.pair(index).pulses)].push(index);
        }
        alike.retain(|run| !run.is_empty());
        let slots = alike.concat();

        let capacity = job.capacity.min(self.limits.buffer / 2 / size_of::<Sighting>());
        self.buffers.reserve(
            context,
            resident.sizes,
            slots.len(),
            size_of::<Tally>() + capacity * size_of::<Sighting>(),
        )?;
        self.queue.programs.forget_arguments();
        let chirps: Vec<u64> = slots.iter().map(|&index| job.search.chirp(job.pair(index)).0).collect();
        context.write(&self.buffers.chirps, &chirps)?;
        context.write(&self.buffers.counts, &vec![0u32; slots.len()])?;
        context.write(&self.buffers.tally, &[Tally { capacity: capacity as u32, ..Tally::default() }])?;

        let mut first_slot = 0;
        for batch in alike.iter().flat_map(|run| run.chunks(layout(run[0]).batch)) {
            let (buffers, pair) = (&self.buffers, job.pair(batch[0]));
            Batch { buffers, resident, job, gate, pair, first_slot, pairs: batch.len(), is_sieved: false }
                .launch(&mut self.queue)?;
            first_slot += batch.len();
        }
        let holds: Vec<PerKind<bool>> = resident.layouts.iter().map(Layout::holds).collect();
        let slack = alike.iter().map(|run| layout(run[0]).slack(job.kinds)).fold(0.0, f32::max);
        let mut report = Report { slack, ..self.collect(job, &slots, capacity, gate)? };
        self.check_totals(job, &slots, &self.residents[index].layouts)?;
        self.screen_the_rest(job, &holds, &mut report, gate)?;
        Ok(report)
    }

    /// Waits for the device, and checks that all its work was done.
    fn collect(&mut self, job: &Job, slots: &[usize], capacity: usize, gate: &Gate) -> Result<Report, Fault> {
        let (profile, launched) = self.queue.finish(gate)?;
        let context = &self.queue.context;
        let tally: Tally = context.read(&self.buffers.tally, 0, 1)?[0];
        for ((stage, launched), ran) in Stage::ON_DEVICE.into_iter().zip(launched).zip(tally.visits) {
            if ran != launched {
                return Err(Fault::Wrong(format!(
                    "{ran} of {launched} work-groups of the {} kernel ran",
                    stage.name()
                )));
            }
        }
        let sightings: Vec<Sighting> =
            context.read(&self.buffers.tally, size_of::<Tally>(), capacity.min(tally.count as usize))?;
        let candidate =
            |sighting: &Sighting| Candidate::from_sighting(job, slots.get(sighting.slot as usize).copied(), sighting);
        let candidates = sighting::merge(sightings.iter().map(candidate).collect::<Result<_, _>>()?);
        Ok(Report { candidates, full: tally.count as usize > capacity, profile, ..Report::default() })
    }

    /// Parseval's theorem: a pair's powers sum to N · Σ|x|².
    fn check_totals(&self, job: &Job, slots: &[usize], layouts: &[Layout]) -> Result<(), Fault> {
        let totals = self.queue.context.read::<f32>(&self.buffers.totals, 0, slots.len())?;
        for (&index, total) in slots.iter().zip(totals) {
            let uses_halves = layouts[usize::from(job.pair(index).length)].spectra.is_some_and(Recipe::uses_halves);
            let expected = job.search.mean_power(job.pair(index)) * job.search.samples.len() as f64;
            // A 16-bit float may be off by 2⁻¹¹, and its square by twice that.
            let tolerance = 2e-4 + if uses_halves { 1.0 / 1024.0 } else { 0.0 };
            if !(0.0..=tolerance * expected).contains(&(f64::from(total) - expected).abs()) {
                return Err(Fault::Wrong(format!("the powers of a pair sum to {total}, not {expected:.1}")));
            }
        }
        Ok(())
    }

    /// Has the CPU make the searches that the device cannot hold.
    fn screen_the_rest(
        &mut self,
        job: &Job,
        holds: &[PerKind<bool>],
        report: &mut Report,
        gate: &Gate,
    ) -> Result<(), Fault> {
        for (length, holds) in holds.iter().enumerate() {
            let fullest = Pair::representing(&job.search.plan, length);
            let rest = Job { kinds: PerKind::from_fn(|kind| job.wants(fullest, kind) && !holds[kind]), ..job.clone() };
            if !rest.kinds.0.contains(&true) {
                continue;
            }
            let (mut pairs, mut left) = (Vec::new(), PerKind([false; 5]));
            for index in job.pairs.clone().filter(|&index| usize::from(job.pair(index).length) == length) {
                let wanted = PerKind::from_fn(|kind| rest.wants(job.pair(index), kind));
                pairs.extend(wanted.0.contains(&true).then_some(index));
                left = PerKind::from_fn(|kind| left[kind] || wanted[kind]);
            }
            if !pairs.is_empty() {
                let own = self.cpu.screen_pairs(&rest, pairs, gate)?;
                let fft_len = job.search.plan.lengths[length].fft_len;
                report.left_to_cpu.extend(Kind::ALL.into_iter().filter(|&kind| left[kind]).map(|kind| (kind, fft_len)));
                report.candidates = sighting::merge([std::mem::take(&mut report.candidates), own.candidates].concat());
                report.full |= own.full;
                report.profile.merge(own.profile);
            }
        }
        Ok(())
    }
}

impl Screen for OpenClScreen {
    fn screen(&mut self, job: &Job, gate: &Gate) -> Result<Report, Fault> {
        use cl3::error_codes::{CL_INVALID_BUFFER_SIZE, CL_MEM_OBJECT_ALLOCATION_FAILURE};
        loop {
            match self.try_screen(job, gate) {
                Err(fault @ Fault::Call { code: CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_INVALID_BUFFER_SIZE, .. })
                    if self.limits.buffer > SMALLEST_BUFFER =>
                {
                    self.limits.buffer /= 2;
                    log::warn!("{fault}; going on with buffers of up to {} MiB", self.limits.buffer >> 20);
                    self.queue.finish(gate)?;
                    self.residents.clear();
                    self.buffers = Buffers::new(&self.queue.context)?;
                }
                Err(Fault::Withdrawn) => return self.queue.finish(gate).and(Err(Fault::Withdrawn)),
                outcome => return outcome,
            }
        }
    }
}
