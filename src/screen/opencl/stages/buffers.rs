//! The device's working buffers, which all searches share, and which only ever grow.

use super::shared_structs::{PairRecord, RawCoarsePeak, StripMeans};
use super::tally::TallyBuffer;
use crate::screen::Fault;
use crate::screen::opencl::runtime::{Buffer, Context};
use crate::screen::shared::{Float2, Uint2};

/// The buffers with a value for each slot start this long, so that they seldom need to grow.
const FEWEST_SLOTS: usize = 1 << 13;

/// The bytes that are needed in some of the [`WorkingBuffers`], under the same names.
#[derive(Clone, Copy, Debug, Default)]
pub struct BufferBytes {
    pub large: usize,
    pub small: usize,
    pub spike_peaks: usize,
    pub autocorr_peaks: usize,
    pub means: usize,
    pub sieved: usize,
}

pub struct WorkingBuffers {
    /// One of these two holds the powers and the other is scratch space, according to which needs more room.
    pub large: Buffer<u8>,
    pub small: Buffer<u8>,
    /// The sum and the maximum of each part of each spectrum.
    pub spike_peaks: Buffer<Float2>,
    /// The same for each autocorrelation.
    pub autocorr_peaks: Buffer<Float2>,
    pub means: Buffer<StripMeans>,
    /// The segments that passed the sieve.
    pub sieved: Buffer<Uint2>,
    /// The drift rate of each *slot*, which is a pair's position among those that are being screened.
    pub chirps: Buffer<u64>,
    /// A record for each slot.
    pub records: Buffer<PairRecord>,
    pub coarse_peaks: Buffer<RawCoarsePeak>,
    /// The samples of the tone search.
    pub subband: Buffer<u8>,
    /// The tables of its tracker and its second stage, and the short spectra of that.
    pub tone_tables: Buffer<u32>,
    pub short_spectra: Buffer<u32>,
    /// The paths that the second stage confirms.
    pub close_paths: Buffer<Uint2>,
    /// The answer for each place of the tone search.
    pub tops: Buffer<u32>,
    pub tally: TallyBuffer,
}

impl WorkingBuffers {
    /// Makes them all empty.
    pub fn new(context: &Context) -> Result<Self, Fault> {
        Ok(Self {
            large: context.buffer(0)?,
            small: context.buffer(0)?,
            spike_peaks: context.buffer(0)?,
            autocorr_peaks: context.buffer(0)?,
            means: context.buffer(0)?,
            sieved: context.buffer(0)?,
            chirps: context.buffer(0)?,
            records: context.buffer(0)?,
            coarse_peaks: context.buffer(0)?,
            subband: context.buffer(0)?,
            tone_tables: context.buffer(0)?,
            short_spectra: context.buffer(0)?,
            close_paths: context.buffer(0)?,
            tops: context.buffer(0)?,
            tally: TallyBuffer::new(context)?,
        })
    }

    /// Grows those that are too small. A buffer that grows loses its contents.
    pub fn reserve(
        &mut self,
        context: &Context,
        bytes: BufferBytes,
        slots: usize,
        most_candidates: usize,
    ) -> Result<(), Fault> {
        grow_to_bytes(context, &mut self.large, bytes.large)?;
        grow_to_bytes(context, &mut self.small, bytes.small)?;
        grow_to_bytes(context, &mut self.spike_peaks, bytes.spike_peaks)?;
        grow_to_bytes(context, &mut self.autocorr_peaks, bytes.autocorr_peaks)?;
        grow_to_bytes(context, &mut self.means, bytes.means)?;
        grow_to_bytes(context, &mut self.sieved, bytes.sieved)?;
        let slots = slots.next_power_of_two().max(FEWEST_SLOTS);
        context.grow(&mut self.chirps, slots)?;
        context.grow(&mut self.records, slots)?;
        self.tally.grow(context, most_candidates)
    }
}

fn grow_to_bytes<T>(context: &Context, buffer: &mut Buffer<T>, bytes: usize) -> Result<(), Fault> {
    context.grow(buffer, bytes.div_ceil(size_of::<T>()))
}
