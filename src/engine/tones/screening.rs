//! Has a screen bound the sums of some subbands, and repeats that until its answers pass the checks.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::ThreadPool;

use super::ToneProbe;
use crate::cancel::CancelToken;
use crate::engine::Statistics;
use crate::engine::device::Device;
use crate::error::Error;
use crate::science::tones::{Detector, Subband, ToneMethod};
use crate::screen::Fault;
use crate::screen::tones::{ToneReport, bound};

/// A place that may hold a tone.
#[derive(Clone, Copy)]
pub struct BoundedPlace {
    /// The number of the place within its coherence level, counted by rate and zone.
    pub place: usize,
    /// Its score is no greater than this.
    pub bound: u64,
}

/// The places whose bounds are over a method's threshold, given a screen's answers for those from `first_place` on.
pub fn places_over_threshold(
    detector: &Detector,
    method: ToneMethod,
    first_place: usize,
    tops: &[u16],
) -> Vec<BoundedPlace> {
    let Some(threshold) = detector.threshold_of(method) else { return Vec::new() };
    // Bounds rise with the answers, so few need to be worked out.
    let is_over = |top: u16| bound(detector, method, top) > threshold;
    let least_top =
        (0..u16::BITS).rev().fold(0, |top: u16, bit| if is_over(top | 1 << bit) { top } else { top | 1 << bit });
    let places = (first_place..).zip(tops).filter(|&(_, &top)| top >= least_top && is_over(top));
    places.map(|(place, &top)| BoundedPlace { place, bound: bound(detector, method, top) }).collect()
}

/// The places of a subband that may hold a tone.
pub enum ToneCandidates {
    /// The subband has not been screened, so any place may.
    Everywhere,
    /// The places that a screen has named, in order, for each coherence level and method that has any.
    Named(BTreeMap<(usize, ToneMethod), Vec<BoundedPlace>>),
}

impl ToneCandidates {
    pub const NONE: Self = Self::Named(BTreeMap::new());

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Named(named) if named.is_empty())
    }

    pub(super) fn is_screened(&self) -> bool {
        matches!(self, Self::Named(_))
    }

    /// The places of one coherence level and one method, in order, if there are any.
    pub(super) fn places(
        &self,
        subband: &Subband,
        level_index: usize,
        method: ToneMethod,
    ) -> Option<Vec<BoundedPlace>> {
        match self {
            Self::Named(named) => named.get(&(level_index, method)).cloned(),
            Self::Everywhere => {
                let detector = &subband.detectors[level_index];
                let count = detector.coherence_level.rate_count() * detector.places_per_rate(method);
                (count > 0).then(|| (0..count).map(|place| BoundedPlace { place, bound: u64::MAX }).collect())
            }
        }
    }

    fn from_report(subband: &Subband, report: &ToneReport) -> Self {
        let mut named = BTreeMap::new();
        for (level_index, (detector, tops)) in subband.detectors.iter().zip(&report.tops).enumerate() {
            let by_method = ToneMethod::ALL
                .map(|method| ((level_index, method), places_over_threshold(detector, method, 0, &tops[method])));
            named.extend(by_method.into_iter().filter(|(_, places)| !places.is_empty()));
        }
        Self::Named(named)
    }
}

/// Returns the candidates of each subband, and recovers from any faults on the way. `probes` are of the last subband.
pub fn screen(
    device: &mut Device,
    subbands: &[Arc<Subband>],
    probes: &[ToneProbe],
    statistics: &mut Statistics,
    cancel: &CancelToken,
) -> Result<Vec<ToneCandidates>, Error> {
    device.count_crashes(statistics);
    loop {
        match try_screen(device, subbands, probes, statistics, cancel) {
            Ok(candidates) => return Ok(candidates),
            Err(Fault::Cancelled) => return Err(Error::Cancelled),
            Err(fault) => device.recover(fault, statistics)?,
        }
    }
}

fn try_screen(
    device: &mut Device,
    subbands: &[Arc<Subband>],
    probes: &[ToneProbe],
    statistics: &mut Statistics,
    cancel: &CancelToken,
) -> Result<Vec<ToneCandidates>, Fault> {
    device.await_opening(cancel)?;
    let answers: Vec<_> = subbands.iter().map(|subband| device.submit_tones(subband, cancel)).collect();
    let mut candidates = Vec::new();
    for (index, (subband, answer)) in subbands.iter().zip(&answers).enumerate() {
        let report = answer.wait(cancel)?;
        if device.needs_checks() {
            check_weakest_rates(subband, &report, device.pool())?;
            if index + 1 == subbands.len() {
                probes.iter().try_for_each(|probe| probe.judge(subband, &report))?;
            }
        }
        candidates.push(ToneCandidates::from_report(subband, &report));
        for &fft_len in &report.left_to_cpu {
            statistics.note_left_to_cpu("tone", fft_len);
        }
        statistics.profile.merge(report.profile);
    }
    statistics.checks += usize::from(device.needs_checks());
    device.note_success();
    Ok(candidates)
}

/// In noise, each method has some place at every rate with a fair score. If a level's weakest rate has none, a probe at
/// that rate finds out whether the samples or the device are to blame.
fn check_weakest_rates(subband: &Subband, report: &ToneReport, pool: &ThreadPool) -> Result<(), Fault> {
    for (level_index, (detector, tops)) in subband.detectors.iter().zip(&report.tops).enumerate() {
        for (method, threshold) in detector.methods() {
            let by_rate = tops[method].chunks(detector.places_per_rate(method));
            let top_by_rate = by_rate.map(|tops| tops.iter().copied().max().unwrap_or(0));
            let Some((rate_index, top)) = top_by_rate.enumerate().min_by_key(|&(_, top)| top) else { continue };
            let fair_score = match method {
                ToneMethod::Tree => (detector.noise_sum * detector.scale) as u64,
                _ => threshold / 4,
            };
            if bound(detector, method, top) < fair_score {
                let mut random = fastrand::Rng::with_seed(1);
                let probe = pool.install(|| ToneProbe::draw(subband, level_index, rate_index, &[method], &mut random));
                probe.judge(subband, report)?;
            }
        }
    }
    Ok(())
}
