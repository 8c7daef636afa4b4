//! Reads a run of samples with its bursts set to zero. This is done before the band is cut into subbands, because a
//! filter bank would smear them out in time.

use std::borrow::Cow;
use std::io;

use fearless_simd::{Level, dispatch};
use num_complex::Complex32;

use super::bursts::{BlockPower, BurstFinder, BurstSurvey, HeldBlocks};

/// Fills a slice with the samples from a given one on, and returns how many of them were not numbers.
pub type Read<'a> = dyn Fn(u64, &mut [Complex32]) -> io::Result<usize> + Sync + 'a;

/// One pass forward through a run.
pub struct Blanker<'a> {
    read: &'a Read<'a>,
    finder: BurstFinder,
    /// The number of the first sample that is held, which starts a block.
    held_from: u64,
    /// The samples that are held, as they were read, and their blocks. The first may have room for more.
    samples: Vec<Complex32>,
    held_len: usize,
    blocks: Vec<BlockPower>,
    /// The samples before this one have been searched for bursts.
    judged_until: u64,
    pub survey: BurstSurvey,
    /// How many of the samples that were read were not numbers.
    pub bad_samples: usize,
}

impl<'a> Blanker<'a> {
    pub fn new(read: &'a Read<'a>, finder: BurstFinder) -> Self {
        Self {
            read,
            finder,
            held_from: 0,
            samples: Vec::new(),
            held_len: 0,
            blocks: Vec::new(),
            judged_until: 0,
            survey: BurstSurvey::default(),
            bad_samples: 0,
        }
    }

    /// Fills `out` with the samples from `first` on, and with zeros where it reaches before the run or after it. They must
    /// not start before those of the previous call.
    pub fn fill(&mut self, first: i64, out: &mut [Complex32]) -> io::Result<()> {
        let finder = self.finder;
        let wanted = finder.within_run(first..first + out.len() as i64);
        if wanted.is_empty() {
            out.fill(Complex32::ZERO);
            return Ok(());
        }
        let block_len = finder.block_len as u64;
        let unjudged = self.judged_until.max(wanted.start)..wanted.end;
        if !unjudged.is_empty() {
            let needed = finder.needed_for(unjudged.clone());
            self.hold(needed.start.min(wanted.start / block_len * block_len), needed.end)?;
        }
        let Self { held_from, ref samples, .. } = *self;
        let samples_in = |range: std::ops::Range<u64>| {
            Cow::Borrowed(&samples[(range.start - held_from) as usize..(range.end - held_from) as usize])
        };
        let held = HeldBlocks { first_sample: held_from, powers: &self.blocks, samples_in: &samples_in };
        for frame in finder.frames_of(unjudged) {
            finder.judge(&frame, &held, &mut self.survey);
            self.judged_until = frame.end;
        }

        let place_of = |sample: u64| (sample.clamp(wanted.start, wanted.end) as i64 - first) as usize;
        out[..place_of(wanted.start)].fill(Complex32::ZERO);
        out[place_of(wanted.start)..place_of(wanted.end)].copy_from_slice(&samples_in(wanted.clone()));
        out[place_of(wanted.end)..].fill(Complex32::ZERO);
        for burst in self.survey.bursts.iter().rev().take_while(|burst| burst.samples.end > wanted.start) {
            out[place_of(burst.samples.start)..place_of(burst.samples.end)].fill(Complex32::ZERO);
        }
        Ok(())
    }

    /// Forgets the samples before `start`, and reads on to `end`.
    fn hold(&mut self, start: u64, end: u64) -> io::Result<()> {
        let block_len = self.finder.block_len;
        let dropped = self.held_len.min(start.saturating_sub(self.held_from) as usize);
        self.samples.copy_within(dropped..self.held_len, 0);
        self.blocks.drain(..dropped.div_ceil(block_len));
        self.held_from = self.held_from.max(start);

        let kept = self.held_len - dropped;
        self.held_len = kept.max((end - self.held_from) as usize);
        self.samples.resize(self.samples.len().max(self.held_len), Complex32::ZERO);
        let fresh = &mut self.samples[kept..self.held_len];
        self.bad_samples += (self.read)(self.held_from + kept as u64, fresh)?;
        dispatch!(Level::new(), _ => for block in fresh.chunks(block_len) {
            self.blocks.push(BlockPower::of(block, block_len));
        });
        Ok(())
    }
}
