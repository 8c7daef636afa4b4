//! A *slice* is the channeliser's unit of work: some consecutive pieces of some subbands, in each polarisation.
//!
//! The host and a device cut a slice to the same bits. Its pieces are laid out as [subband][polarisation][piece].

use std::io;
use std::ops::Range;
use std::sync::Arc;

use num_complex::Complex32;

use super::blanking::Blanker;
use super::bursts::{BurstFinder, BurstSurvey};
use super::channeliser::{Channeliser, FilterBank};
use super::piece::Piece;
use super::timeline::Timeline;
use crate::input::CodeValues;

/// A slice's pieces take at most this many bytes, and its blocks hold at most this many samples, unless it has only one.
const MOST_BYTES: usize = 24 << 20;
const MOST_SAMPLES: usize = 5 << 20;

/// Within those limits, a slice has at least this many pieces of each subband, and its blocks this many samples. That repays
/// the start of a blanker, or a device's launches.
const FEWEST_PIECES: usize = 24;
const FEWEST_SAMPLES: usize = 1 << 18;

/// As [`super::blanking::Read`], for the polarisation that is given first.
pub type ReadPolarisation<'a> = dyn Fn(usize, u64, &mut [Complex32]) -> io::Result<usize> + Sync + 'a;

#[derive(Clone)]
pub struct Slice {
    pub bank: Arc<FilterBank>,
    /// Each subband's lower edge, as a bin of the bank's block.
    pub lowest_bins: Arc<[i64]>,
    pub polarisations: usize,
    /// It knows the run of samples that is cut. Samples count from that run's start.
    pub bursts: BurstFinder,
    /// The sample at which piece 0 starts.
    pub first_sample: u64,
    pub pieces: Range<usize>,
}

/// What was seen of a slice's samples, in one polarisation after another.
#[derive(Default)]
pub struct SliceReport {
    pub survey: BurstSurvey,
    /// How many samples were not numbers.
    pub bad_samples: usize,
}

/// One polarisation's samples on their way to a device.
#[derive(Default)]
pub struct PackedSamples {
    /// The samples fill the start of this. Each is two codes of a byte, or else two floats.
    words: Vec<u32>,
    pub range: Range<u64>,
    pub code_values: Option<CodeValues>,
    pub bad_samples: usize,
}

impl Slice {
    /// The number of pieces that each of so many subbands and polarisations should have in a slice.
    pub fn piece_count_for(block_len: usize, series: usize) -> usize {
        let most = (MOST_BYTES / (size_of::<Piece>() * series)).min(MOST_SAMPLES / block_len);
        FEWEST_PIECES.max(FEWEST_SAMPLES / block_len).min(most).max(1)
    }

    /// The number of its pieces in all.
    pub fn len(&self) -> usize {
        self.lowest_bins.len() * self.polarisations * self.pieces.len()
    }

    /// The samples of all its blocks, which may reach beyond the run.
    pub fn inputs(&self) -> Range<i64> {
        let first = self.first_sample as i64;
        first + self.bank.input_of(self.pieces.start).start..first + self.bank.input_of(self.pieces.end - 1).end
    }

    /// The samples that must be read for it.
    pub fn needed(&self) -> Range<u64> {
        self.bursts.needed_for(self.bursts.within_run(self.inputs()))
    }

    /// Fills `out` on the host.
    pub fn cut(&self, read: &ReadPolarisation, out: &mut [Piece]) -> io::Result<SliceReport> {
        let mut report = SliceReport::default();
        for polarisation in 0..self.polarisations {
            let read = |first, out: &mut [Complex32]| read(polarisation, first, out);
            let mut channeliser = Channeliser::new(&self.bank, Blanker::new(&read, self.bursts), self.first_sample);
            for (index, piece) in self.pieces.clone().enumerate() {
                channeliser.load(piece)?;
                let outputs = out[polarisation * self.pieces.len() + index..].iter_mut();
                for (output, &lowest_bin) in
                    outputs.step_by(self.polarisations * self.pieces.len()).zip(&*self.lowest_bins)
                {
                    output.store(channeliser.piece(lowest_bin));
                }
            }
            report.survey.append(channeliser.blanker.survey);
            report.bad_samples += channeliser.blanker.bad_samples;
        }
        Ok(report)
    }
}

impl PackedSamples {
    /// The memory that the samples of a slice take at most, in each polarisation.
    pub fn most_bytes(block_len: usize, pieces: usize, rate_hz: f64) -> usize {
        size_of::<Complex32>() * (block_len * (3 * pieces + 1) / 4 + 2 * BurstFinder::spare_samples(rate_hz))
    }

    /// Replaces them by a `range` of a polarisation's samples, which counts from `origin` on the timeline.
    pub fn read(&mut self, timeline: &Timeline, polarisation: usize, origin: u64, range: Range<u64>) -> io::Result<()> {
        let (first, len) = (origin + range.start, (range.end - range.start) as usize);
        self.range = range;
        self.bad_samples = 0;
        self.words.resize(self.words.len().max(len.div_ceil(2)), 0);
        self.code_values =
            timeline.read_codes(polarisation, first, &mut bytemuck::cast_slice_mut(&mut self.words)[..len])?;
        if self.code_values.is_none() {
            self.words.resize(self.words.len().max(2 * len), 0);
            self.bad_samples =
                timeline.read(polarisation, first, bytemuck::cast_slice_mut(&mut self.words[..2 * len]))?;
        }
        Ok(())
    }

    pub fn words(&self) -> &[u32] {
        let len = (self.range.end - self.range.start) as usize;
        &self.words[..if self.code_values.is_some() { len.div_ceil(2) } else { 2 * len }]
    }

    /// Fills `out` from sample `first` on, as reading the timeline would.
    pub fn unpack(&self, first: u64, out: &mut [Complex32]) {
        let start = (first - self.range.start) as usize;
        match &self.code_values {
            Some(values) => values.decode(&bytemuck::cast_slice(&self.words)[start..], out),
            None => out.copy_from_slice(bytemuck::cast_slice(&self.words[2 * start..][..2 * out.len()])),
        }
    }
}
