//! Has a screen make the coarse passes that some pairs need, checks a device's answers, and adds them to the coarse
//! bounds.

use std::ops::Range;
use std::sync::Arc;

use rayon::ThreadPool;
use rayon::prelude::*;

use super::Statistics;
use super::coarse_bounds::CoarseBounds;
use super::device::Device;
use super::device_thread::Pending;
use crate::cancel::CancelToken;
use crate::screen::Fault;
use crate::screen::coarse_pass::{CoarsePass, CoarsePeak, CoarseReport};
use crate::screen::cpu::CpuScreen;

/// The relative error that rounding may leave in an amplitude, besides the slack for 16-bit floats.
const AMPLITUDE_TOLERANCE: f32 = 0.005;

/// The coarse passes for a range of pairs, one for each FFT length, while the screen makes them.
pub struct PendingCoarsePasses {
    pairs: Range<usize>,
    passes: Vec<CoarsePass>,
    /// The answer to each pass.
    reports: Vec<Pending<CoarseReport>>,
}

impl PendingCoarsePasses {
    /// Submits the passes that `bounds` lacks for these pairs, and returns at once.
    pub fn submit(device: &Device, bounds: &mut CoarseBounds, pairs: Range<usize>, cancel: &CancelToken) -> Self {
        let passes = bounds.advance_to(pairs.clone());
        let reports = passes.iter().map(|pass| device.submit_coarse_pass(pass, cancel)).collect();
        Self { pairs, passes, reports }
    }

    /// Waits for the answers, checks them, and adds them to `bounds`.
    pub fn finish(
        self,
        device: &Device,
        bounds: &mut CoarseBounds,
        statistics: &mut Statistics,
        cancel: &CancelToken,
    ) -> Result<(), Fault> {
        let Self { pairs, passes, reports } = self;
        let pool = device.pool();
        let needs_checks = device.needs_checks();
        let draw = |pass: &CoarsePass| needs_checks.then(|| PeakSpotCheck::draw(pool, pass, pairs.start));
        let spot_checks: Vec<_> = pool.install(|| passes.par_iter().map(draw).collect());

        for ((pass, pending), spot_check) in passes.iter().zip(reports).zip(spot_checks) {
            let fft_len = pass.length().fft_len;
            let report = pending.wait(cancel)?;
            if let Some(spot_check) = spot_check {
                spot_check.judge(fft_len, &report)?;
            }
            bounds.add(pass, &report.coarse_peaks);
            *statistics.coarse_spectra.entry(fft_len).or_default() += report.coarse_peaks.len();
            statistics.profile.merge(report.profile);
        }
        bounds.covered_pairs = pairs.end;
        Ok(())
    }
}

/// One coarse peak as the CPU finds it, to compare with a device's.
struct PeakSpotCheck {
    /// Where the peak lies in [`CoarseReport::coarse_peaks`].
    index: usize,
    expected: CoarsePeak,
}

impl PeakSpotCheck {
    /// Chooses a peak at random from the later half of a pass's rates, and computes it.
    fn draw(pool: &Arc<ThreadPool>, pass: &CoarsePass, seed: usize) -> Self {
        let spectra = pass.length().spectra;
        let rates = pass.chirps.len();
        let mut random = fastrand::Rng::with_seed(pass.search.sample_power.to_bits() ^ seed as u64);
        let index = random.usize(rates / 2 * spectra..rates * spectra);
        Self { index, expected: CpuScreen::new(pool).coarse_peak(pass, index / spectra, index % spectra) }
    }

    fn judge(self, fft_len: usize, report: &CoarseReport) -> Result<(), Fault> {
        let Self { index, expected } = self;
        let Some(found) = report.coarse_peaks.get(index).filter(|_| expected.crest.is_finite()) else { return Ok(()) };
        let agree = |found: f32, expected: f32| {
            let lowest = (1.0 - AMPLITUDE_TOLERANCE) * expected;
            let highest = (1.0 + AMPLITUDE_TOLERANCE) * expected + 2.0 * report.slack;
            (lowest..=highest).contains(&found)
        };
        // A device gives up on the crest of a spectrum that has too many strong cells. Infinity is a safe bound.
        let is_crest_sound = found.crest == f32::INFINITY || agree(found.crest, expected.crest);
        if is_crest_sound && agree(found.envelope, expected.envelope) {
            return Ok(());
        }
        Err(Fault::Wrong(format!("the survey at FFT length {fft_len} found {found:?} where {expected:?} is right")))
    }
}
