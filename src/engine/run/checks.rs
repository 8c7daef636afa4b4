//! Known answers that a device must give from time to time, before its work counts.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Run, SOONEST_CHECK, Work};
use crate::engine::Sink;
use crate::engine::device::{Device, Reports};
use crate::engine::probe::Probe;
use crate::engine::screen_thread::Pending;
use crate::science::SearchSpec;
use crate::screen::{Fault, Report};

/// Checks lie so many times their own cost apart, within limits: a pause can fall into one.
const CHECK_SPACING: u32 = 60;
const LATEST_CHECK: Duration = Duration::from_secs(60);

/// New probes are drawn after so many checks.
const CHECKS_PER_DRAW: usize = 20;

/// The probes in use. Those of one tile serve the next ones too.
#[derive(Clone, Default)]
pub struct Probes {
    /// None until they are needed, so that they are drawn while the device works.
    drawn: Option<Vec<Probe>>,
    checks: usize,
}

impl Probes {
    /// Drops them, unless they try the same kernels as a search needs.
    pub fn keep_if_of(&mut self, spec: &Arc<SearchSpec>) {
        self.drawn.take_if(|probes| probes.first().is_none_or(|probe| !Arc::ptr_eq(&probe.job.search.spec, spec)));
    }
}

impl<S: Sink> Run<'_, S> {
    pub(super) fn draw_probes(&mut self) {
        let seed = self.search.sample_power.to_bits() ^ self.sink.pairs_done() as u64;
        let (search, cancel) = (self.search, self.cancel);
        let probes = self.pool.install(|| Probe::draw_all(search, seed, cancel));
        probes.iter().for_each(|probe| probe.raise(&mut self.hints));
        self.experience.probes = Probes { drawn: Some(probes), checks: 0 };
    }

    pub(super) fn check(&mut self, device: &mut Device) -> (Work, Pending<Reports>) {
        if self.experience.probes.drawn.is_none() || self.experience.probes.checks >= CHECKS_PER_DRAW {
            self.draw_probes();
        }
        let probes = self.experience.probes.drawn.clone().unwrap_or_default();
        // A recording's tiles come many to a second, and each ends with a check.
        let pause = if S::WANTS_BESTS || probes.is_empty() { Duration::ZERO } else { SOONEST_CHECK };
        let jobs = probes.iter().chain(device.planted_unless_within(pause)).map(|probe| probe.job.clone()).collect();
        (Work::Check(probes), device.submit(jobs, self.cancel))
    }

    pub(super) fn judge_check(
        &mut self,
        device: &mut Device,
        probes: &[Probe],
        reports: &[Report],
        time: Duration,
    ) -> Result<(), Fault> {
        probes.iter().zip(reports).try_for_each(|(probe, report)| probe.judge(report))?;
        device.judge_planted(&reports[probes.len()..])?;
        self.statistics.checks += 1;
        self.statistics.check_seconds += time.as_secs_f64();
        self.next_check = Instant::now() + (CHECK_SPACING * time).clamp(SOONEST_CHECK, LATEST_CHECK);
        if self.sink.pairs_done() > self.checked.1 {
            device.note_success();
        }
        self.commit();
        self.experience.probes.checks += 1;
        Ok(())
    }
}
