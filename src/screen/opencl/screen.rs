//! A job on a device, from its uploads to its checked report.

use std::sync::Arc;

use rayon::ThreadPool;

use super::runtime::{DeviceInfo, Queue, Tuning};
use super::stages::{
    Batch, Buffers, Layout, Limits, Recipe, Resident, Tally, ToneLaunches, ToneLayout, native_sine_is_accurate,
};
use crate::cancel::CancelToken;
use crate::science::tones::Subband;
use crate::science::{Kind, Pair, PerKind, Search};
use crate::screen::candidate::{self, RawCandidate};
use crate::screen::cpu::CpuScreen;
use crate::screen::tones::ToneReport;
use crate::screen::{Candidate, Fault, Job, Profile, Report, Screen, Stage};

/// Buffers shrink no further than this when an allocation fails.
const SMALLEST_BUFFER: usize = 1 << 20;

pub struct OpenClScreen {
    residents: Vec<Resident>,
    buffers: Buffers,
    queue: Queue<Recipe>,
    limits: Limits,
    /// For the searches that the device cannot hold.
    cpu: CpuScreen,
}

impl OpenClScreen {
    pub fn open(
        device: &DeviceInfo,
        tuning: &Tuning,
        pool: &Arc<ThreadPool>,
        cancel: &CancelToken,
    ) -> Result<Self, Fault> {
        let mut queue = Queue::open(device, tuning)?;
        let mut limits = Limits::new(device, tuning);
        // On a processor the native sine is a library call, and slower than the series.
        limits.native_sine = device.is_gpu && native_sine_is_accurate(&mut queue, limits.group, cancel)?;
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

    /// Drops all that was laid out for the former limits.
    fn start_afresh(&mut self, cancel: &CancelToken) -> Result<(), Fault> {
        self.queue.finish(cancel)?;
        self.residents.clear();
        self.buffers = Buffers::new(&self.queue.context)?;
        Ok(())
    }

    /// Puts a unit on the device unless it is there, and returns its index in `residents`.
    fn load(&mut self, search: &Arc<Search>) -> Result<usize, Fault> {
        self.residents.retain(|resident| resident.search.strong_count() > 0);
        if let Some(index) = self.residents.iter().position(|resident| resident.search.as_ptr() == Arc::as_ptr(search))
        {
            return Ok(index);
        }
        self.residents.push(Resident::upload(&self.queue.context, search, &self.limits)?);
        Ok(self.residents.len() - 1)
    }

    fn try_screen(&mut self, job: &Job, cancel: &CancelToken) -> Result<Report, Fault> {
        let index = self.load(&job.search)?;
        let (resident, context) = (&self.residents[index], &self.queue.context);
        let layout = |index: usize| &resident.layouts[usize::from(job.pair(index).length)];
        let mut alike = vec![Vec::new(); 2 * resident.layouts.len()];
        for index in job.pairs.clone().filter(|&index| layout(index).batch > 0) {
            alike[2 * usize::from(job.pair(index).length) + usize::from(job.pair(index).pulses)].push(index);
        }
        alike.retain(|run| !run.is_empty());
        let slots = alike.concat();

        let capacity = job.capacity.min(self.limits.buffer / 2 / size_of::<RawCandidate>());
        self.buffers.reserve(context, resident.sizes, slots.len(), capacity)?;
        self.queue.programs.forget_arguments();
        let chirps: Vec<u64> = slots.iter().map(|&index| job.search.spec.chirp(job.pair(index)).0).collect();
        context.write(&self.buffers.chirps, &chirps)?;
        context.write(&self.buffers.counts, &vec![0u32; slots.len()])?;
        self.buffers.tally.clear(context, capacity)?;

        let mut first_slot = 0;
        for batch in alike.iter().flat_map(|run| run.chunks(layout(run[0]).batch)) {
            let (buffers, pair) = (&self.buffers, job.pair(batch[0]));
            Batch { buffers, resident, job, cancel, pair, first_slot, pairs: batch.len(), is_sieved: false }
                .launch(&mut self.queue)?;
            first_slot += batch.len();
        }
        let holds: Vec<PerKind<bool>> = resident.layouts.iter().map(Layout::holds).collect();
        let slack = alike.iter().map(|run| layout(run[0]).slack(job.kinds)).fold(0.0, f32::max);
        let mut report = Report { slack, ..self.collect(job, &slots, capacity, cancel)? };
        self.check_totals(job, &slots, &self.residents[index].layouts)?;
        self.screen_the_rest(job, &holds, &mut report, cancel)?;
        Ok(report)
    }

    /// Waits for the device, and checks that all its work was done.
    fn finish(&mut self, cancel: &CancelToken) -> Result<(Tally, Profile), Fault> {
        let (profile, launched) = self.queue.finish(cancel)?;
        let tally = self.buffers.tally.header(&self.queue.context)?;
        for ((stage, launched), ran) in Stage::ON_DEVICE.into_iter().zip(launched).zip(tally.visits) {
            if ran != launched {
                return Err(Fault::Wrong(format!(
                    "{ran} of {launched} work-groups of the {} kernel ran",
                    stage.name()
                )));
            }
        }
        Ok((tally, profile))
    }

    fn collect(&mut self, job: &Job, slots: &[usize], capacity: usize, cancel: &CancelToken) -> Result<Report, Fault> {
        let ((tally, profile), context) = (self.finish(cancel)?, &self.queue.context);
        let listed = self.buffers.tally.candidates(context, capacity.min(tally.count as usize))?;
        let checked = listed.iter().map(|raw| Candidate::from_raw(job, slots.get(raw.slot as usize).copied(), raw));
        let candidates = candidate::merge(checked.collect::<Result<_, _>>()?);
        Ok(Report { candidates, full: tally.count as usize > capacity, profile, ..Report::default() })
    }

    /// Parseval's theorem: a pair's powers sum to N · Σ|x|².
    fn check_totals(&self, job: &Job, slots: &[usize], layouts: &[Layout]) -> Result<(), Fault> {
        let totals = self.queue.context.read(&self.buffers.totals, 0, slots.len())?;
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
        cancel: &CancelToken,
    ) -> Result<(), Fault> {
        for (length, holds) in holds.iter().enumerate() {
            let fullest = Pair::representing(&job.search.spec.plan, length);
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
                let own = self.cpu.screen_pairs(&rest, pairs, cancel)?;
                let fft_len = job.search.spec.plan.lengths[length].fft_len;
                report.left_to_cpu.extend(Kind::ALL.into_iter().filter(|&kind| left[kind]).map(|kind| (kind, fft_len)));
                report.candidates = candidate::merge([std::mem::take(&mut report.candidates), own.candidates].concat());
                report.full |= own.full;
                report.profile.merge(own.profile);
            }
        }
        Ok(())
    }

    fn try_screen_tones(&mut self, subband: &Subband, cancel: &CancelToken) -> Result<ToneReport, Fault> {
        let layouts =
            &Vec::from_iter(subband.detectors.iter().map(|detector| ToneLayout::new(subband, detector, &self.limits)));
        self.buffers.tally.grow(&self.queue.context, 0)?;
        self.buffers.tally.clear(&self.queue.context, 0)?;
        let checksum = ToneLaunches { queue: &mut self.queue, subband, layouts, cancel }.launch(&mut self.buffers)?;
        let (_, profile) = self.finish(cancel)?;
        let tops =
            ToneLaunches { queue: &mut self.queue, subband, layouts, cancel }.collect(&self.buffers, checksum)?;
        let left = subband.detectors.iter().zip(layouts).filter(|(_, layout)| layout.is_none());
        let mut report =
            ToneReport { tops, left_to_cpu: left.map(|(detector, _)| detector.rung.fft_len).collect(), profile };
        self.cpu.complete(subband, &mut report, cancel).map(|()| report)
    }

    /// Tries again with lower limits, for as long as it is those that the work fails on.
    fn within_limits<T>(
        &mut self,
        cancel: &CancelToken,
        work: impl Fn(&mut Self) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        use cl3::error_codes::{CL_INVALID_BUFFER_SIZE, CL_MEM_OBJECT_ALLOCATION_FAILURE};
        loop {
            match work(self) {
                Err(fault @ Fault::Call { code: CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_INVALID_BUFFER_SIZE, .. })
                    if self.limits.buffer > SMALLEST_BUFFER =>
                {
                    self.limits.buffer /= 2;
                    log::warn!("{fault}; going on with buffers of up to {} MiB", self.limits.buffer >> 20);
                    self.start_afresh(cancel)?;
                }
                Err(fault @ Fault::GroupTooLarge { program, group }) if group > 1 => {
                    log::debug!("{fault}; going on with smaller ones");
                    self.limits.cap_group(program, group / 2);
                    self.start_afresh(cancel)?;
                }
                Err(Fault::Cancelled) => return self.queue.finish(cancel).and(Err(Fault::Cancelled)),
                outcome => return outcome,
            }
        }
    }
}

impl Screen for OpenClScreen {
    fn screen(&mut self, job: &Job, cancel: &CancelToken) -> Result<Report, Fault> {
        self.within_limits(cancel, |own| own.try_screen(job, cancel))
    }

    fn screen_tones(&mut self, subband: &Subband, cancel: &CancelToken) -> Result<ToneReport, Fault> {
        self.within_limits(cancel, |own| own.try_screen_tones(subband, cancel))
    }
}
