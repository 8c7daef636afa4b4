//! Finds impulsive interference (RFI): impulses, clicks and radar pulses.
//!
//! Power is measured in blocks of about a quarter of a millisecond, and each block is compared with the others of its
//! frame. Blocks and frames lie on a fixed grid, and each frame is judged by itself. So the bursts depend neither on where
//! reading starts, nor on whether the host or a device has measured the blocks.

use std::borrow::Cow;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use num_complex::Complex32;

use crate::science::statistics::{greatest_of, quantile, sum_of};

const BLOCK_S: f64 = 0.000_25;
const SHORTEST_BLOCK_SAMPLES: usize = 16;
const BLOCKS_IN_FRAME: usize = 128;

/// A loud block's mean power lies this many interquartile ranges above the median of its frame. It must also be twice
/// that median.
const LOUD_BLOCK_SPREADS: f32 = 16.0;

/// A loud sample has this many times the mean power, which noise gives once in 10¹³ samples.
const LOUD_SAMPLE_RATIO: f32 = 30.0;

/// A burst extends from a loud sample for as long as its neighbours have this many times the mean power.
const BURST_EDGE_RATIO: f32 = 4.0;

/// Anything this short is wideband for every search, whatever its spectrum.
const ALWAYS_WIDEBAND_S: f64 = 0.002;

/// A longer burst counts as wideband if it is like noise and lasts for at most this many blocks.
const LONGEST_BURST_BLOCKS: usize = 30;

/// A short rise in power across the whole band.
#[derive(Clone, Debug, PartialEq)]
pub struct Burst {
    pub samples: Range<u64>,
    /// Its mean power, over that of the samples around it.
    pub power: f32,
}

/// The sum and the greatest of the powers of a block's samples. `kernels/front_end/unpack.cl` makes the same.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct BlockPower {
    sum: f32,
    greatest: f32,
}

impl BlockPower {
    /// A run's last block may be short, and is scaled up to `block_len` samples.
    #[inline(always)]
    pub fn of(samples: &[Complex32], block_len: usize) -> Self {
        let sum = sum_of(samples, |sample| sample.norm_sqr()) * (block_len as f32 / samples.len() as f32);
        Self { sum, greatest: greatest_of(samples, |sample| sample.norm_sqr()) }
    }
}

/// What has been seen in the frames that were judged.
#[derive(Debug, Default, PartialEq)]
pub struct BurstSurvey {
    /// They are in order.
    pub bursts: Vec<Burst>,
    /// The sum of the mean powers of the blocks that have no burst, and their number.
    power_sum: f64,
    block_count: usize,
}

impl BurstSurvey {
    /// The mean power of a sample outside the bursts.
    pub fn mean_power(&self) -> f64 {
        self.power_sum / self.block_count.max(1) as f64
    }

    pub fn append(&mut self, later: Self) {
        self.bursts.extend(later.bursts);
        self.power_sum += later.power_sum;
        self.block_count += later.block_count;
    }
}

/// Consecutive blocks of a run, and a way to their samples.
pub struct HeldBlocks<'a> {
    /// The number of the first block's first sample.
    pub first_sample: u64,
    pub powers: &'a [BlockPower],
    pub samples_in: &'a dyn Fn(Range<u64>) -> Cow<'a, [Complex32]>,
}

/// The powers that count as ordinary and as loud within one frame.
#[derive(Clone, Copy)]
struct Loudness {
    median: f32,
    loud_block: f32,
    loud_sample: f32,
}

impl Loudness {
    fn of(mut means: Vec<f32>) -> Self {
        let [lower_quartile, median, upper_quartile] = [0.25, 0.5, 0.75].map(|share| quantile(&mut means, share));
        let loud_block = (median + LOUD_BLOCK_SPREADS * (upper_quartile - lower_quartile)).max(2.0 * median);
        let loud_sample = (LOUD_SAMPLE_RATIO * median).max(LOUD_SAMPLE_RATIO / 5.0 * loud_block);
        Self { median, loud_block, loud_sample }
    }
}

/// The blocks and frames of one run of samples.
#[derive(Clone, Copy)]
pub struct BurstFinder {
    pub total_samples: u64,
    pub block_len: usize,
    /// Whether any bursts are found at all.
    is_on: bool,
    always_wideband_samples: usize,
}

impl BurstFinder {
    pub fn new(total_samples: u64, rate_hz: f64) -> Self {
        Self {
            total_samples,
            block_len: ((BLOCK_S * rate_hz) as usize).clamp(1, 1 << 13).next_multiple_of(SHORTEST_BLOCK_SAMPLES),
            is_on: true,
            always_wideband_samples: (ALWAYS_WIDEBAND_S * rate_hz).ceil() as usize,
        }
    }

    /// One that is off only measures the power.
    pub fn switched(self, is_on: bool) -> Self {
        Self { is_on, ..self }
    }

    /// The most samples that judging needs besides those that are wanted, at some sample rate.
    pub fn spare_samples(rate_hz: f64) -> usize {
        Self::new(0, rate_hz).block_len * (3 * BLOCKS_IN_FRAME + 2 * LONGEST_BURST_BLOCKS + 4)
    }

    /// The part of some samples that lies within the run.
    pub fn within_run(&self, samples: Range<i64>) -> Range<u64> {
        let within = |sample: i64| (sample.max(0) as u64).min(self.total_samples);
        within(samples.start)..within(samples.end)
    }

    /// The samples of the frame that holds a given one. The last frame also takes what is left over.
    pub fn frame_at(&self, sample: u64) -> Range<u64> {
        let len = (self.block_len * BLOCKS_IN_FRAME) as u64;
        let start = (sample / len).min((self.total_samples / len).saturating_sub(1)) * len;
        let is_last = start + 2 * len > self.total_samples;
        start..if is_last { self.total_samples } else { start + len }
    }

    /// The frames that hold some samples.
    pub fn frames_of(&self, samples: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let next = move |frame: &Range<u64>| (frame.end < samples.end).then(|| self.frame_at(frame.end));
        std::iter::successors((!samples.is_empty()).then(|| self.frame_at(samples.start)), next)
    }

    /// The samples on which the bursts among some others depend. They start with a block.
    pub fn needed_for(&self, samples: Range<u64>) -> Range<u64> {
        // A burst can reach this far out of the frame that is being judged.
        let margin = ((LONGEST_BURST_BLOCKS + 1) * self.block_len) as u64;
        let end = self.frame_at(samples.end.saturating_sub(1)).end + margin;
        self.frame_at(samples.start).start.saturating_sub(margin)..end.min(self.total_samples)
    }

    /// Adds one frame to a survey. The blocks must cover what [`Self::needed_for`] gives for it.
    pub fn judge(&self, frame: &Range<u64>, held: &HeldBlocks, survey: &mut BurstSurvey) {
        let block_len = self.block_len as u64;
        let block_at = |sample: u64| (sample - held.first_sample).div_ceil(block_len) as usize;
        let samples_of = |blocks: Range<usize>| {
            let [start, end] = [blocks.start, blocks.end].map(|block| held.first_sample + block as u64 * block_len);
            start..end.min(self.total_samples)
        };
        let mean_of = |block: &BlockPower| block.sum / block_len as f32;
        let blocks = block_at(frame.start)..block_at(frame.end);
        let loudness = Loudness::of(held.powers[blocks.clone()].iter().map(mean_of).collect());
        let is_loud = |block: &&BlockPower| mean_of(block) > loudness.loud_block;
        // The count stops when there are too many for a burst.
        let loud_from =
            |block: usize| held.powers[block..].iter().take(LONGEST_BURST_BLOCKS + 1).take_while(is_loud).count();

        let mut index = blocks.start;
        while index < blocks.end {
            let loud_from_here = loud_from(index);
            let end = blocks.end.min(index + loud_from_here.max(1));
            let bursts_before = survey.bursts.len();
            let is_suspect = loud_from_here > 0 || held.powers[index].greatest > loudness.loud_sample;
            if is_suspect && self.is_on && loudness.median > 0.0 {
                let before = held.powers[..index].iter().rev().take(LONGEST_BURST_BLOCKS + 1);
                // The edge of a long signal can lie in a block that is not loud as a whole.
                let event_end =
                    if loud_from_here > 0 { index + loud_from_here } else { index + 1 + loud_from(index + 1) };
                let event = index - before.take_while(is_loud).count()..event_end;
                if event.len() <= LONGEST_BURST_BLOCKS
                    && self.is_wideband(&(held.samples_in)(samples_of(event)), loudness)
                {
                    let samples = samples_of(index..end);
                    list_bursts(samples.start, &(held.samples_in)(samples), loudness, &mut survey.bursts);
                }
            }
            if survey.bursts.len() == bursts_before {
                survey.power_sum += held.powers[index..end].iter().map(|block| f64::from(mean_of(block))).sum::<f64>();
                survey.block_count += end - index;
            }
            index = end;
        }
    }

    /// Whether some samples hold a burst, and not the start or the whole of a narrowband signal.
    fn is_wideband(&self, samples: &[Complex32], loudness: Loudness) -> bool {
        let edge_power = BURST_EDGE_RATIO * loudness.median;
        let is_short = || {
            let raised = samples.iter().filter(|sample| sample.norm_sqr() > edge_power).count();
            raised <= self.always_wideband_samples + samples.len() / 32
        };
        // Neighbouring samples of a narrowband signal are correlated, and those of noise are not.
        let is_like_noise = || {
            let autocorrelation: Complex32 = samples.windows(2).map(|pair| pair[1] * pair[0].conj()).sum();
            autocorrelation.norm_sqr().sqrt() < 0.5 * sum_of(samples, |sample| sample.norm_sqr())
        };
        is_short() || is_like_noise()
    }
}

/// Lists each loud sample with its raised neighbours. If the rest is loud too, all the samples are one burst.
fn list_bursts(mut first: u64, samples: &[Complex32], loudness: Loudness, bursts: &mut Vec<Burst>) {
    let is_raised = |sample: &Complex32| sample.norm_sqr() > BURST_EDGE_RATIO * loudness.median;
    let is_burst = |group: &[Complex32]| group.iter().any(|sample| sample.norm_sqr() > loudness.loud_sample);

    let mut rest_energy = 0.0;
    let mut rest_samples = 0;
    for group in samples.chunk_by(|a, b| is_raised(a) == is_raised(b)).filter(|group| !is_burst(group)) {
        rest_energy += mean_power(group) * group.len() as f32;
        rest_samples += group.len();
    }
    let is_all_loud = rest_energy > (loudness.median + loudness.loud_block) / 2.0 * rest_samples as f32;

    for group in samples.chunk_by(|a, b| is_all_loud || is_raised(a) == is_raised(b)) {
        let end = first + group.len() as u64;
        if is_all_loud || is_burst(group) {
            bursts.push(Burst { samples: first..end, power: mean_power(group) / loudness.median });
        }
        first = end;
    }
}

fn mean_power(samples: &[Complex32]) -> f32 {
    sum_of(samples, |sample| sample.norm_sqr()) / samples.len() as f32
}
