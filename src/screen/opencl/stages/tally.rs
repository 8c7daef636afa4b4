//! The buffer in which kernels list candidates, and count their own work-groups.

use crate::screen::candidate::RawCandidate;
use crate::screen::opencl::runtime::{Buffer, Context, Global};
use crate::screen::shared::shared_struct;
use crate::screen::{Fault, Stage};

shared_struct! {
    /// The buffer's start. Room for `capacity` candidates follows it.
    pub struct Tally {
        /// Just above the capacity, if some did not fit.
        pub count: u32,
        capacity: u32,
        /// How many work-groups of each stage have run.
        pub visits: [u32; Stage::ON_DEVICE.len()],
    }
}

pub struct TallyBuffer(Buffer<u8>);

impl TallyBuffer {
    pub fn new(context: &Context) -> Result<Self, Fault> {
        context.buffer(0).map(Self)
    }

    pub fn grow(&mut self, context: &Context, capacity: usize) -> Result<(), Fault> {
        context.grow(&mut self.0, size_of::<Tally>() + capacity * size_of::<RawCandidate>())
    }

    pub fn clear(&self, context: &Context, capacity: usize) -> Result<(), Fault> {
        context.write(&self.0, bytemuck::bytes_of(&Tally { capacity: capacity as u32, ..Tally::default() }))
    }

    pub fn global(&self) -> Global<'_, Tally> {
        self.0.global_as()
    }

    pub fn header(&self, context: &Context) -> Result<Tally, Fault> {
        Ok(bytemuck::pod_read_unaligned(&context.read(&self.0, 0, size_of::<Tally>())?))
    }

    pub fn candidates(&self, context: &Context, count: usize) -> Result<Vec<RawCandidate>, Fault> {
        let bytes = context.read(&self.0, size_of::<Tally>(), count * size_of::<RawCandidate>())?;
        Ok(bytes.chunks(size_of::<RawCandidate>()).map(bytemuck::pod_read_unaligned).collect())
    }
}
