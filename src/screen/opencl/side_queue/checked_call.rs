//! One call of a side queue: its transfers and launches, and the account that shows whether any buffer was damaged.
//!
//! The device sums up the checksum of each upload after its last use. Kernels seal what they write, as
//! `kernels/lib/seal.cl` explains. So at the end, the tally must hold the checksums of the uploads, less those of the
//! sealed words that the host has read.

use bytemuck::Pod;

use crate::cancel::CancelToken;
use crate::screen::opencl::runtime::{Buffer, Context, GroupsByStage, KernelArguments, Launch, LaunchQueue};
use crate::screen::opencl::stages::{
    BufferWords, ExpectedContents, Recipe, TallyBuffer, download_with_checksum, launch_checksum, upload_with_checksum,
};
use crate::screen::{Fault, Profile, Stage};

pub struct CheckedCall<'a> {
    pub queue: &'a mut LaunchQueue<Recipe>,
    pub tally: &'a TallyBuffer,
    pub recipe: Recipe,
    pub cancel: &'a CancelToken,
    expected_checksum: u32,
    groups_launched: GroupsByStage,
    profile: Profile,
    /// Whether launches may be outstanding, which a transfer must not wait behind.
    pub is_busy: bool,
}

impl<'a> CheckedCall<'a> {
    /// No buffer may grow after this.
    pub fn start(
        queue: &'a mut LaunchQueue<Recipe>,
        tally: &'a TallyBuffer,
        recipe: Recipe,
        cancel: &'a CancelToken,
    ) -> Result<Self, Fault> {
        queue.kernels.forget_arguments();
        tally.clear(&queue.context, 0)?;
        let groups_launched = [0; _];
        Ok(Self {
            queue,
            tally,
            recipe,
            cancel,
            expected_checksum: 0,
            groups_launched,
            profile: Profile::default(),
            is_busy: false,
        })
    }

    /// Fills the start of a buffer with some parts, one after another.
    pub fn upload<'b, T: Pod>(
        &mut self,
        buffer: &'b Buffer<u32>,
        parts: &[&[T]],
    ) -> Result<ExpectedContents<'b>, Fault> {
        if Context::write_blocks(parts.iter().map(|&part| size_of_val(part)).sum()) {
            self.wait()?;
        }
        upload_with_checksum(&self.queue.context, buffer, parts)
    }

    pub fn launch(&mut self, stage: Stage, groups: usize, arguments: &impl KernelArguments) -> Result<(), Fault> {
        self.launch_as(Launch::new(stage, self.recipe, 0, groups), arguments)
    }

    pub fn launch_as(&mut self, launch: Launch<Recipe>, arguments: &impl KernelArguments) -> Result<(), Fault> {
        self.is_busy = true;
        self.queue.run(&launch, &self.tally.global(), arguments, self.cancel)
    }

    /// Call this after the last use of an upload.
    pub fn check_upload(&mut self, upload: ExpectedContents) -> Result<(), Fault> {
        self.expected_checksum = self.expected_checksum.wrapping_add(upload.checksum);
        self.check_sealed(upload.words)
    }

    /// Call this after the last use of words that a kernel has sealed, unless the host reads them.
    pub fn check_sealed(&mut self, words: BufferWords) -> Result<(), Fault> {
        self.is_busy = true;
        launch_checksum(words, self.queue, self.recipe, self.tally, self.cancel)
    }

    /// Reads the start of a buffer, which a kernel has sealed.
    pub fn download<Stored, T: Pod>(&mut self, buffer: &Buffer<Stored>, out: &mut [T]) -> Result<(), Fault> {
        self.wait()?;
        let checksum = download_with_checksum(&self.queue.context, buffer, out)?;
        self.expected_checksum = self.expected_checksum.wrapping_sub(checksum);
        Ok(())
    }

    /// Reads the start of a buffer that no kernel has sealed.
    pub fn download_unsealed(&mut self, buffer: &Buffer<u32>, out: &mut [u32]) -> Result<(), Fault> {
        self.check_sealed(BufferWords::of(buffer, out.len()))?;
        self.wait()?;
        let checksum = download_with_checksum(&self.queue.context, buffer, out)?;
        self.expected_checksum = self.expected_checksum.wrapping_add(checksum);
        Ok(())
    }

    fn wait(&mut self) -> Result<(), Fault> {
        self.cancel.beat();
        if std::mem::take(&mut self.is_busy) {
            let finished = self.queue.finish(self.cancel)?;
            self.profile.merge(finished.profile);
            for (total, groups) in self.groups_launched.iter_mut().zip(finished.groups_launched) {
                *total = total.wrapping_add(groups);
            }
        }
        Ok(())
    }

    /// Checks the account, and returns the times of the kernels.
    pub fn finish(mut self) -> Result<Profile, Fault> {
        self.wait()?;
        let tally = self.tally.read_tally(&self.queue.context)?;
        tally.check_stages(self.groups_launched)?;
        tally.check_buffers([self.expected_checksum])?;
        Ok(self.profile)
    }
}
