//! Checksums, by which the host sees that a buffer holds what it sent, or sent what it holds.

use bytemuck::Pod;
use fearless_simd::{Level, dispatch};

use crate::screen::Fault;
use crate::screen::opencl::runtime::{Buffer, Context, Global};

/// As `mix_in` in `kernels/lib/common.cl`. Any change to the word changes the answer, and zeros do not give zero.
#[inline(always)]
pub fn mix(seal: u32, word: u32) -> u32 {
    let mixed = (seal.wrapping_add(1).wrapping_mul(0x9E37_79B9) ^ word).wrapping_mul(0x85EB_CA6B);
    mixed ^ mixed >> 15
}

/// What the `checksum` kernel makes of the same values.
pub fn checksum<T: Pod>(values: &[T]) -> u32 {
    let words = bytemuck::cast_slice(values).as_chunks().0;
    dispatch!(Level::new(), _ => {
        let seals = words.iter().enumerate().map(|(at, &word)| mix(at as u32, u32::from_ne_bytes(word)));
        seals.fold(0, u32::wrapping_add)
    })
}

/// The first words of a buffer.
#[derive(Clone, Copy)]
pub struct Words<'a> {
    pub start: Global<'a, u32>,
    pub len: usize,
}

impl<'a> Words<'a> {
    pub fn of<T>(buffer: &'a Buffer<T>, len: usize) -> Self {
        Self { start: buffer.global_as(), len: len * size_of::<T>() / 4 }
    }
}

/// A buffer that kernels only read, and the checksum of what was put in it.
pub struct Uploaded<T> {
    buffer: Buffer<T>,
    len: usize,
    checksum: u32,
}

impl<T: Pod> Uploaded<T> {
    pub fn new(context: &Context, values: &[T]) -> Result<Self, Fault> {
        Self::replacing(None, context, values)
    }

    /// A driver is slow to free a large buffer and to make another, so an `old` one is used again.
    pub fn replacing(old: Option<Self>, context: &Context, values: &[T]) -> Result<Self, Fault> {
        let old = old.filter(|old| old.len == values.len());
        let buffer = old.map_or_else(|| context.buffer(values.len()), |old| Ok(old.buffer))?;
        context.write(&buffer, values)?;
        Ok(Self { buffer, len: values.len(), checksum: checksum(values) })
    }

    pub fn global(&self) -> Global<'_, T> {
        self.buffer.global()
    }

    pub fn expected(&self) -> (Words<'_>, u32) {
        (Words::of(&self.buffer, self.len), self.checksum)
    }
}
