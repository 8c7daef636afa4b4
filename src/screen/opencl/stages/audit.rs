//! Has a device sum a buffer, for the host to compare.

use super::checksum::Words;
use super::kernels::Checksum;
use super::{Buffers, Recipe};
use crate::cancel::CancelToken;
use crate::screen::opencl::runtime::{Launch, Queue};
use crate::screen::{Fault, Stage};

/// Words that a work-item adds up.
const AT_ONCE: usize = 64;

/// Adds their checksum to the tally. `recipe` is of a program with that kernel.
pub fn audit(
    words: Words,
    queue: &mut Queue<Recipe>,
    recipe: Recipe,
    buffers: &Buffers,
    cancel: &CancelToken,
) -> Result<(), Fault> {
    let (groups, weight) = (words.len.div_ceil(AT_ONCE * recipe.group), recipe.group);
    let launch = Launch { stage: Stage::Checksum, recipe, fft_len: 0, groups, weight, class: 0, is_sparse: false };
    let arguments = Checksum { words: words.start, len: words.len as u32, at_once: AT_ONCE as u32 };
    queue.run(&launch, &buffers.tally.global(), &arguments, cancel)
}
