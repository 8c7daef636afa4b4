//! The buffer in which kernels list candidates, and count their own work-groups.

use super::checksum::mix;
use crate::screen::candidate::RawCandidate;
use crate::screen::opencl::runtime::{Buffer, Context, Global};
use crate::screen::shared::shared_struct;
use crate::screen::{Fault, Stage};

shared_struct! {
    /// The buffer's start. Room for `capacity` candidates follows it.
    pub struct Tally {
        /// Just above the capacity, if some did not fit.
        count: u32,
        capacity: u32,
        /// How many work-groups of each stage have run.
        visits: [u32; Stage::ON_DEVICE.len()],
        /// Unless this agrees, nothing is listed.
        inverted_capacity: u32,
        has_overflowed: u32,
        /// The sum of the listed candidates' seals.
        seals: u32,
        /// The sum of those of the buffers that were checked.
        checksum: u32,
        /// One more than a stage that found its input damaged.
        damaged_before: u32,
    }
}

impl Tally {
    pub fn is_full(&self) -> bool {
        self.has_overflowed != 0
    }

    /// `launched` counts each stage's work-groups.
    pub fn check_stages(&self, launched: [u32; Stage::ON_DEVICE.len()]) -> Result<(), Fault> {
        for ((stage, launched), ran) in Stage::ON_DEVICE.into_iter().zip(launched).zip(self.visits) {
            if ran != launched {
                return Err(Fault::Wrong(format!(
                    "{ran} of {launched} work-groups of the {} kernel ran",
                    stage.name()
                )));
            }
        }
        let Some(stage) = self.damaged_before.checked_sub(1) else { return Ok(()) };
        let name = Stage::ON_DEVICE.get(stage as usize).map_or("unknown", |stage| stage.name());
        Err(Fault::Wrong(format!("the {name} kernel found its input damaged")))
    }

    pub fn check_buffers(&self, checksums: impl IntoIterator<Item = u32>) -> Result<(), Fault> {
        if checksums.into_iter().fold(0, u32::wrapping_add) != self.checksum {
            return Err(Fault::Wrong("a buffer was damaged, on the device or on its way".into()));
        }
        Ok(())
    }
}

/// As `seal_of_candidate` in `kernels/lib/common.cl`.
fn seal(candidate: &RawCandidate) -> u32 {
    bytemuck::cast_slice(bytemuck::bytes_of(candidate)).iter().copied().reduce(mix).unwrap_or_default()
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
        let tally = Tally { capacity: capacity as u32, inverted_capacity: !(capacity as u32), ..Tally::default() };
        context.write(&self.0, bytemuck::bytes_of(&tally))
    }

    pub fn global(&self) -> Global<'_, Tally> {
        self.0.global_as()
    }

    pub fn header(&self, context: &Context) -> Result<Tally, Fault> {
        Ok(bytemuck::pod_read_unaligned(&context.read(&self.0, 0, size_of::<Tally>())?))
    }

    /// Reads the list that `tally` heads, and checks that it is what the kernels wrote.
    pub fn candidates(&self, context: &Context, tally: &Tally, capacity: usize) -> Result<Vec<RawCandidate>, Fault> {
        let count = capacity.min(tally.count as usize);
        let bytes = context.read(&self.0, size_of::<Tally>(), count * size_of::<RawCandidate>())?;
        let list: Vec<_> = bytes.chunks(size_of::<RawCandidate>()).map(bytemuck::pod_read_unaligned).collect();
        let is_whole = list.iter().map(seal).fold(0, u32::wrapping_add) == tally.seals
            && tally.is_full() == (tally.count as usize > capacity);
        if is_whole { Ok(list) } else { Err(Fault::Wrong("its list of candidates was damaged".into())) }
    }
}
