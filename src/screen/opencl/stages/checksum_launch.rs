//! Has a device compute a buffer's checksum, which the host later compares with its own.

use super::checksum::BufferWords;
use super::kernels::ChecksumArgs;
use super::recipe::Recipe;
use super::tally::TallyBuffer;
use crate::cancel::CancelToken;
use crate::screen::opencl::runtime::{Launch, LaunchQueue};
use crate::screen::{Fault, Stage};

const WORDS_PER_ITEM: usize = 32;

/// Queues a launch that adds the checksum of `words` to the tally.
///
/// The kernel has no program of its own. `recipe` must be one that includes it.
pub fn launch_checksum(
    words: BufferWords,
    queue: &mut LaunchQueue<Recipe>,
    recipe: Recipe,
    tally: &TallyBuffer,
    cancel: &CancelToken,
) -> Result<(), Fault> {
    let groups = words.len.div_ceil(WORDS_PER_ITEM * recipe.group);
    let launch = Launch::new(Stage::Checksum, recipe, 0, groups);
    let arguments = ChecksumArgs { words: words.buffer, len: words.len as u32, words_per_item: WORDS_PER_ITEM as u32 };
    queue.run(&launch, &tally.global(), &arguments, cancel)
}
