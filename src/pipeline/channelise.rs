//! Cuts slices of a recording, on a device if one is ready for that, and else on the calling thread.

use std::io;
use std::sync::Arc;

use memmap2::MmapMut;
use num_complex::Complex32;
use rayon::prelude::*;

use crate::cancel::CancelToken;
use crate::engine::SideQueues;
use crate::frontend::piece::Piece;
use crate::frontend::slice::{PackedSamples, Slice, SliceReport};
use crate::frontend::timeline::Timeline;
use crate::system::{self, Spares};

/// Any number of threads can share one.
#[derive(Default)]
pub struct SliceCutter {
    pub side_queues: Arc<SideQueues>,
    /// The memory of slices that are no longer needed. Fresh memory is slow to touch.
    pub spare_slices: Arc<Spares<MmapMut>>,
    spare_samples: Spares<Vec<PackedSamples>>,
}

impl SliceCutter {
    pub fn new(side_queues: &Arc<SideQueues>) -> Self {
        Self { side_queues: Arc::clone(side_queues), ..Self::default() }
    }

    /// The slice's run of samples starts at `origin` on the timeline. Its pieces fill the start of the returned memory.
    pub fn cut(
        &self,
        slice: &Slice,
        timeline: &Timeline,
        origin: u64,
        cancel: &CancelToken,
    ) -> io::Result<(MmapMut, SliceReport)> {
        let bytes = slice.len() * size_of::<Piece>();
        if self.side_queues.is_ready(cancel) {
            let mut samples = self.spare_samples.take().unwrap_or_default();
            samples.resize_with(slice.polarisations, PackedSamples::default);
            for (polarisation, packed) in samples.iter_mut().enumerate() {
                packed.read(timeline, polarisation, origin, slice.needed())?;
            }
            let (slice, mut memory) = (slice.clone(), self.memory_for(bytes)?);
            let outcome = self.side_queues.run(cancel, move |queue, cancel| {
                let report = queue.cut(&slice, &samples, bytemuck::cast_slice_mut(&mut memory[..bytes]), cancel)?;
                Ok(Some((memory, report, samples)))
            });
            if let Some((memory, report, samples)) = outcome {
                self.spare_samples.put(samples);
                match report {
                    Some(report) => return Ok((memory, report)),
                    None => self.spare_slices.put(memory),
                }
            }
        }
        let mut memory = self.memory_for(bytes)?;
        let read = |polarisation, first, out: &mut [Complex32]| timeline.read(polarisation, origin + first, out);
        let report = slice.cut(&read, bytemuck::cast_slice_mut(&mut memory[..bytes]))?;
        Ok((memory, report))
    }

    /// Makes the memory of some slices ready, which the threads can do while a device is still being opened. Call it within
    /// a thread pool.
    pub fn prepare_memory(&self, slices: usize, bytes: usize) -> io::Result<()> {
        let ready = (0..slices).into_par_iter().map(|_| self.memory_for(bytes)).collect::<io::Result<Vec<_>>>()?;
        ready.into_iter().for_each(|memory| self.spare_slices.put(memory));
        Ok(())
    }

    fn memory_for(&self, bytes: usize) -> io::Result<MmapMut> {
        if let Some(spare) = self.spare_slices.take().filter(|spare| spare.len() >= bytes) {
            return Ok(spare);
        }
        // Touching the pages here spares a device's queue the wait for them.
        let mut memory = system::large_zeros(bytes)?;
        memory.iter_mut().step_by(4096).for_each(|byte| *byte = std::hint::black_box(0));
        Ok(memory)
    }
}
