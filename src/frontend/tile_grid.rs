//! Cuts a stream into the even grid of subbands, each of about 10 kHz, that SETI@home's detectors search.
//!
//! Subbands lie 3/4 of their sample rate apart, so that every frequency is in the true middle of at least one. The
//! samples come as a work unit holds them: conjugated, with bin 0 at the lower edge. Bin 0 is never searched, and at
//! the edge nothing is lost by that.

use std::io;
use std::sync::Arc;

use num_complex::Complex32;
use rayon::prelude::*;

use super::blanking::{Blanker, Read};
use super::bursts::{Burst, BurstFinder};
use super::channeliser::{BINS, Channeliser, Filter, FilterBank, PIECE};
use super::piece::Piece;
use super::slice::{PackedSamples, Slice, SliceReport};
use crate::science::fixed_fft::FixedFft;

const SUBBAND_RATE_HZ: f64 = 10_000.0;

/// A short recording gets wider subbands, so that each still has this many samples.
const FEWEST_SUBBAND_SAMPLES: u64 = 2048;

/// The number of subband samples that the filter spans.
const FILTER_SPAN: u64 = 2 * Filter::FULL_WIDTH.half_span as u64;

/// A stream that needs no filter is read this many samples at a time.
const UNFILTERED_SAMPLES: usize = 1 << 14;

/// Fewer threads channelise if together they would take more memory than this, as they do for a very wide band.
const MOST_THREAD_BYTES: usize = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TileGrid {
    /// How many input samples there are for each subband sample. It is 1 for a stream that is narrow enough as it is,
    /// and otherwise a multiple of 3.
    pub decimation: usize,
}

/// Cuts a slice, and shows its pieces to a function.
pub type CutSlice<'a> = dyn Fn(&Slice, &mut dyn FnMut(&[Piece])) -> io::Result<SliceReport> + Sync + 'a;

/// The samples that are to be cut, and how they are read.
pub struct TileInput<'a> {
    pub read: &'a Read<'a>,
    pub cut_slice: &'a CutSlice<'a>,
    pub bursts: BurstFinder,
    pub rate_hz: f64,
    /// The first sample that the filter covers.
    pub first_sample: u64,
}

/// What was seen of the input while it was cut.
#[derive(Default)]
pub struct InputReport {
    /// Roughly the mean power of the samples.
    pub power: f64,
    /// How many samples were not finite numbers.
    pub bad_samples: usize,
    pub bursts: Vec<Burst>,
}

impl TileGrid {
    /// The grid for a stream with a given sample rate and length.
    pub fn new(rate_hz: f64, samples: u64) -> Self {
        let is_narrow = rate_hz < 2.0 * SUBBAND_RATE_HZ;
        let for_rate = if is_narrow { 0 } else { (rate_hz / SUBBAND_RATE_HZ / 3.0).round() as u64 };
        let for_length = samples / (3 * (FEWEST_SUBBAND_SAMPLES + FILTER_SPAN));
        let mut decimations = (1..=for_rate.min(for_length) as usize).rev().map(|thirds| 3 * thirds);
        Self { decimation: decimations.find(|decimation| FixedFft::is_quick(BINS * decimation)).unwrap_or(1) }
    }

    /// The number of subbands across the stream's band.
    pub fn subbands(self) -> usize {
        self.decimation * 4 / 3
    }

    /// By how many input samples a subband sample lies after the first that it is made from.
    pub fn delay(self) -> u64 {
        if self.decimation == 1 { 0 } else { FILTER_SPAN / 2 * self.decimation as u64 }
    }

    /// How many subband samples some input gives, counting only those whose filter lies wholly within it.
    pub fn outputs(self, input_samples: u64) -> u64 {
        let filter_len = (2 * self.delay()).max(1);
        (input_samples + self.decimation as u64).saturating_sub(filter_len) / self.decimation as u64
    }

    /// The pieces of each subband in a slice. That does not depend on how many subbands are cut at once.
    fn pieces_per_slice(self) -> usize {
        Slice::piece_count_for(BINS * self.decimation, self.subbands())
    }

    fn thread_bytes(self, rate_hz: f64) -> usize {
        Channeliser::bytes(BINS * self.decimation, rate_hz)
            + size_of::<Piece>() * self.subbands() * self.pieces_per_slice()
    }

    fn threads(self, available: usize, rate_hz: f64) -> usize {
        (MOST_THREAD_BYTES / self.thread_bytes(rate_hz)).clamp(1, available)
    }

    /// The memory that cutting takes besides its output.
    pub fn working_bytes(self, threads: usize, rate_hz: f64) -> usize {
        self.threads(threads, rate_hz) * self.thread_bytes(rate_hz)
    }

    /// What it takes beside that if a device cuts the slices.
    pub fn packed_bytes(self, threads: usize, rate_hz: f64) -> usize {
        self.threads(threads, rate_hz)
            * PackedSamples::most_bytes(BINS * self.decimation, self.pieces_per_slice(), rate_hz)
    }

    /// Fills each of the `tiles` with one of the `subbands`, which count from the one at the input's centre. Returns
    /// `None` if `goes_on` says no before the work is done. Call it within a thread pool.
    pub fn cut(
        self,
        input: &TileInput,
        subbands: &[i64],
        tiles: &mut [Vec<Complex32>],
        goes_on: &(dyn Fn() -> bool + Sync),
    ) -> io::Result<Option<InputReport>> {
        let len = tiles[0].len();
        let first_sample = input.first_sample + self.delay();
        if self.decimation == 1 {
            return copy_unfiltered(input, &mut tiles[0]).map(Some);
        }
        let whole = Slice {
            bank: Arc::new(FilterBank::new(BINS * self.decimation, Filter::FULL_WIDTH)),
            lowest_bins: subbands.iter().map(|subband| subband * PIECE as i64 - BINS as i64 / 2).collect(),
            polarisations: 1,
            bursts: input.bursts,
            first_sample,
            pieces: 0..len.div_ceil(PIECE),
        };
        let slice_len = self.pieces_per_slice() * PIECE;
        let slice_starts = Vec::from_iter((0..len).step_by(slice_len));
        let mut slices_by_tile = Vec::from_iter(tiles.iter_mut().map(|tile| tile.chunks_mut(slice_len)));

        let cut = |(start, mut outputs): (usize, Vec<&mut [Complex32]>)| {
            let end = len.min(start + slice_len);
            let slice = Slice { pieces: start / PIECE..end.div_ceil(PIECE), ..whole.clone() };
            let mut report = (input.cut_slice)(&slice, &mut |pieces| {
                for (output, pieces) in outputs.iter_mut().zip(pieces.chunks(slice.pieces.len())) {
                    output.chunks_mut(PIECE).zip(pieces).for_each(|(output, piece)| piece.unpack(output));
                }
            })?;
            let [start, end] = [start, end].map(|sample| first_sample + (sample * self.decimation) as u64);
            report.survey.bursts.retain(|burst| (start..end).contains(&burst.samples.start));
            Ok(report)
        };
        let mut total = SliceReport::default();
        for side_by_side in slice_starts.chunks(self.threads(rayon::current_num_threads(), input.rate_hz)) {
            if !goes_on() {
                return Ok(None);
            }
            let take_slice = |&start: &usize| (start, slices_by_tile.iter_mut().filter_map(Iterator::next).collect());
            let slices = Vec::from_iter(side_by_side.iter().map(take_slice));
            for report in slices.into_par_iter().with_max_len(1).map(cut).collect::<io::Result<Vec<_>>>()? {
                total.survey.append(report.survey);
                total.bad_samples += report.bad_samples;
            }
        }
        Ok(Some(InputReport {
            power: total.survey.mean_power(),
            bad_samples: total.bad_samples,
            bursts: total.survey.bursts,
        }))
    }
}

/// A narrow stream needs no filter. Changing every other sign moves its lower edge to frequency 0.
fn copy_unfiltered(input: &TileInput, tile: &mut [Complex32]) -> io::Result<InputReport> {
    let mut blanker = Blanker::new(input.read, input.bursts);
    for (first, out) in
        (input.first_sample as i64..).step_by(UNFILTERED_SAMPLES).zip(tile.chunks_mut(UNFILTERED_SAMPLES))
    {
        blanker.fill(first, out)?;
    }
    for (sample, sign) in tile.iter_mut().zip([1.0, -1.0].into_iter().cycle()) {
        *sample = sample.conj() * sign;
    }
    let inputs = input.first_sample..input.first_sample + tile.len() as u64;
    let Blanker { mut survey, bad_samples, .. } = blanker;
    survey.bursts.retain(|burst| inputs.contains(&burst.samples.start));
    Ok(InputReport { power: survey.mean_power(), bad_samples, bursts: survey.bursts })
}
