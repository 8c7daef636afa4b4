//! The host's side of the checksums that show whether a buffer was damaged, on a device or on its way there or back.
//!
//! `kernels/detect/checksum.cl` computes the same checksum on the device.

use bytemuck::Pod;
use fearless_simd::{Level, dispatch};

use crate::screen::Fault;
use crate::screen::opencl::runtime::{Buffer, Context, Global};

/// A transfer is copied and summed this many bytes at a time, which stay in the cache in between.
const CACHED_BYTES: usize = 1 << 16;

/// Mixes one more word into a hash, as `mix_in` in `kernels/lib/common.cl` does. Any change to the word changes the
/// answer, and zeros do not give zero.
#[inline(always)]
pub fn mix_in(hash: u32, word: u32) -> u32 {
    let mixed = (hash.wrapping_add(1).wrapping_mul(0x9E37_79B9) ^ word).wrapping_mul(0x85EB_CA6B);
    mixed ^ mixed >> 15
}

/// The sum of a hash of each 32-bit word and its position.
pub fn checksum<T: Pod>(values: &[T]) -> u32 {
    checksum_from(0, bytemuck::cast_slice(values))
}

/// The checksum of some bytes that start at an `offset` in their buffer.
fn checksum_from(offset: usize, bytes: &[u8]) -> u32 {
    let (words, _leftover_bytes) = bytes.as_chunks();
    let first = offset / size_of::<u32>();
    dispatch!(Level::new(), _ => {
        let hashes = words.iter().enumerate().map(|(index, &word)| mix_in((first + index) as u32, u32::from_ne_bytes(word)));
        hashes.fold(0, u32::wrapping_add)
    })
}

/// Fills the start of a buffer with some parts, one after another. Together they must fill whole words.
pub fn upload_with_checksum<'a, Stored, T: Pod>(
    context: &Context,
    buffer: &'a Buffer<Stored>,
    parts: &[&[T]],
) -> Result<ExpectedContents<'a>, Fault> {
    let len: usize = parts.iter().map(|&part| size_of_val(part)).sum();
    let mut parts = parts.iter().map(|&part| bytemuck::cast_slice::<T, u8>(part));
    let (mut part, mut checksum) = (&[][..], 0u32);
    context.with_staging(len, |staging| {
        for offset in (0..len).step_by(staging.len()) {
            let staged_len = staging.len().min(len - offset);
            for (offset, staged) in (offset..).step_by(CACHED_BYTES).zip(staging[..staged_len].chunks_mut(CACHED_BYTES))
            {
                fill_from(&mut parts, &mut part, staged);
                checksum = checksum.wrapping_add(checksum_from(offset, staged));
            }
            context.write_at(buffer, offset, &staging[..staged_len])?;
        }
        Ok(ExpectedContents {
            words: BufferWords { buffer: buffer.global_as(), len: len / size_of::<u32>() },
            checksum,
        })
    })
}

/// Fills `room` from what is left of a `part`, and then from the later ones.
fn fill_from<'a>(later_parts: &mut impl Iterator<Item = &'a [u8]>, part: &mut &'a [u8], mut room: &mut [u8]) {
    while !room.is_empty() {
        if part.is_empty() {
            *part = later_parts.next().unwrap_or_default();
        }
        let count = room.len().min(part.len());
        room.split_off_mut(..count).unwrap_or_default().copy_from_slice(part.split_off(..count).unwrap_or_default());
    }
}

/// Fills `out` from the start of a buffer, and returns its checksum.
pub fn download_with_checksum<Stored, T: Pod>(
    context: &Context,
    buffer: &Buffer<Stored>,
    out: &mut [T],
) -> Result<u32, Fault> {
    let out: &mut [u8] = bytemuck::cast_slice_mut(out);
    context.with_staging(out.len(), |staging| {
        let mut checksum = 0u32;
        for (offset, part) in (0..).step_by(staging.len()).zip(out.chunks_mut(staging.len())) {
            let staged = &mut staging[..part.len()];
            context.read_at(buffer, offset, staged)?;
            for ((offset, part), staged) in
                (offset..).step_by(CACHED_BYTES).zip(part.chunks_mut(CACHED_BYTES)).zip(staged.chunks(CACHED_BYTES))
            {
                part.copy_from_slice(staged);
                checksum = checksum.wrapping_add(checksum_from(offset, staged));
            }
        }
        Ok(checksum)
    })
}

/// The first `len` 32-bit words of a buffer on the device.
#[derive(Clone, Copy)]
pub struct BufferWords<'a> {
    pub buffer: Global<'a, u32>,
    pub len: usize,
}

impl<'a> BufferWords<'a> {
    /// The words that make up the first `count` values of a buffer.
    pub fn of<T>(buffer: &'a Buffer<T>, count: usize) -> Self {
        Self { buffer: buffer.global_as(), len: count * size_of::<T>() / size_of::<u32>() }
    }
}

/// Some words on the device, and the checksum that they must have.
#[derive(Clone, Copy)]
pub struct ExpectedContents<'a> {
    pub words: BufferWords<'a>,
    pub checksum: u32,
}

impl<'a> ExpectedContents<'a> {
    /// Expects a buffer to start with `values`.
    pub fn of<T: Pod>(buffer: &'a Buffer<T>, values: &[T]) -> Self {
        Self { words: BufferWords::of(buffer, values.len()), checksum: checksum(values) }
    }
}

/// A buffer that kernels only read, with the checksum of what was put in it.
pub struct Uploaded<T> {
    buffer: Buffer<T>,
    len: usize,
    checksum: u32,
}

impl<T: Pod> Uploaded<T> {
    pub fn new(context: &Context, values: &[T]) -> Result<Self, Fault> {
        Self::reusing(None, context, values)
    }

    /// Uploads into the `spare` buffer if that has the right length, because a driver is slow to free a large buffer
    /// and to make another.
    pub fn reusing(spare: Option<Self>, context: &Context, values: &[T]) -> Result<Self, Fault> {
        let buffer = match spare.filter(|spare| spare.len == values.len()) {
            Some(spare) => spare.buffer,
            None => context.buffer(values.len())?,
        };
        context.write(&buffer, values)?;
        Ok(Self { buffer, len: values.len(), checksum: checksum(values) })
    }

    pub fn global(&self) -> Global<'_, T> {
        self.buffer.global()
    }

    pub fn expected(&self) -> ExpectedContents<'_> {
        ExpectedContents { words: BufferWords::of(&self.buffer, self.len), checksum: self.checksum }
    }
}
