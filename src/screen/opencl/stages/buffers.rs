//! The working buffers, which all units share.

use super::kernels::{Means, Record, Sighting};
use super::tally::TallyBuffer;
use crate::screen::Fault;
use crate::screen::opencl::runtime::{Buffer, Context};
use crate::screen::shared::{Float2, Uint2};

/// Bytes of the working buffers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sizes {
    /// The powers take one of these two, and scratch space the other.
    pub large: usize,
    pub small: usize,
    pub spike_peaks: usize,
    pub autocorr_peaks: usize,
    pub means: usize,
    pub sieved: usize,
}

/// They only ever grow.
pub struct Buffers {
    pub large: Buffer<u8>,
    pub small: Buffer<u8>,
    pub spike_peaks: Buffer<Float2>,
    pub autocorr_peaks: Buffer<Float2>,
    pub means: Buffer<Means>,
    pub sieved: Buffer<Uint2>,
    /// These two have a value for each slot, which is a pair of the job.
    pub chirps: Buffer<u64>,
    pub records: Buffer<Record>,
    pub sightings: Buffer<Sighting>,
    /// For tones: the samples, and each zone's greatest sum.
    pub subband: Buffer<u8>,
    pub tops: Buffer<u32>,
    pub tally: TallyBuffer,
}

impl Buffers {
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
            sightings: context.buffer(0)?,
            subband: context.buffer(0)?,
            tops: context.buffer(0)?,
            tally: TallyBuffer::new(context)?,
        })
    }

    /// `capacity` counts candidates.
    pub fn reserve(&mut self, context: &Context, sizes: Sizes, slots: usize, capacity: usize) -> Result<(), Fault> {
        fn to_bytes<T>(context: &Context, buffer: &mut Buffer<T>, bytes: usize) -> Result<(), Fault> {
            context.grow(buffer, bytes.div_ceil(size_of::<T>()))
        }
        to_bytes(context, &mut self.large, sizes.large)?;
        to_bytes(context, &mut self.small, sizes.small)?;
        to_bytes(context, &mut self.spike_peaks, sizes.spike_peaks)?;
        to_bytes(context, &mut self.autocorr_peaks, sizes.autocorr_peaks)?;
        to_bytes(context, &mut self.means, sizes.means)?;
        to_bytes(context, &mut self.sieved, sizes.sieved)?;
        let slots = slots.next_power_of_two().max(1 << 13);
        context.grow(&mut self.chirps, slots)?;
        context.grow(&mut self.records, slots)?;
        self.tally.grow(context, capacity)
    }
}
