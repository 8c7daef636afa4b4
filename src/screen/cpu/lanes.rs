//! Sixteen bins side by side, in a form that compiles to SIMD.

use std::sync::LazyLock;

use fearless_simd::Level;

/// The processor's SIMD. Some slow their clock for AVX-512, so `MULTIBEAM_NO_AVX512` turns that off.
pub fn level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(|| {
        let skipped = std::env::var_os("MULTIBEAM_NO_AVX512").is_some();
        all_levels().nth(skipped.into()).unwrap_or(Level::new())
    });
    *LEVEL
}

/// The widest first. On x86-64 the next is AVX2 at most.
pub fn all_levels() -> impl Iterator<Item = Level> {
    let levels = [Level::new()].into_iter();
    #[cfg(target_arch = "x86_64")]
    let levels =
        levels.chain(Level::new().as_avx2().map(Level::Avx2)).chain(Level::new().as_sse4_2().map(Level::Sse4_2));
    levels
}

/// Asks for the cache lines of some values, without waiting for them. They need not exist.
#[inline(always)]
pub fn prefetch<T>(_first: *const T, _count: usize) {
    #[cfg(target_arch = "x86_64")]
    for line in 0..(_count * size_of::<T>()).div_ceil(64) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        // SAFETY: every x86-64 processor has this instruction, and it neither changes memory nor faults.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(_first.cast::<i8>().wrapping_add(64 * line)) }
    }
}

pub const LANES: usize = 16;

pub type Floats = [f32; LANES];

/// Floats that start on a cache line.
#[derive(Default)]
pub struct Aligned(Vec<CacheLine>);

#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct CacheLine(Floats);

impl Aligned {
    /// It only ever grows.
    pub fn at_least(&mut self, len: usize) -> &mut [f32] {
        &mut bytemuck::cast_slice_mut(at_least(&mut self.0, len.div_ceil(LANES)))[..len]
    }
}

/// A value for each lane. Unlike `array::from_fn`, this always inlines into its SIMD caller.
#[inline(always)]
pub fn each<T: Copy + Default>(value: impl Fn(usize) -> T) -> [T; LANES] {
    let mut lanes = [T::default(); LANES];
    for (lane, slot) in lanes.iter_mut().enumerate() {
        *slot = value(lane);
    }
    lanes
}

/// Whether the test holds in any lane, without a branch for each.
#[inline(always)]
pub fn any(test: impl Fn(usize) -> bool) -> bool {
    let mut found = false;
    for lane in 0..LANES {
        found |= test(lane);
    }
    found
}

/// One instruction, where `f32::max` needs more to sort out NaN.
#[inline(always)]
pub fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

#[derive(Clone, Copy)]
pub struct Peak {
    pub sum: f32,
    /// Of all values but the first.
    pub greatest: f32,
}

impl Peak {
    #[inline(always)]
    pub fn of(values: &[f32]) -> Self {
        let (body, tail) = values[1..].as_chunks::<LANES>();
        let (mut sums, mut tops) = ([0.0; LANES], [0.0; LANES]);
        for row in body {
            sums = each(|lane| sums[lane] + row[lane]);
            tops = each(|lane| larger(row[lane], tops[lane]));
        }
        Self {
            sum: values[0] + sums.iter().chain(tail).sum::<f32>(),
            greatest: tops.iter().chain(tail).copied().fold(0.0, larger),
        }
    }
}

/// Working space that only ever grows.
pub fn at_least<T: Clone + Default>(buffer: &mut Vec<T>, len: usize) -> &mut [T] {
    if buffer.len() < len {
        buffer.resize(len, T::default());
    }
    &mut buffer[..len]
}
