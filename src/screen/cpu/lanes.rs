//! Sixteen bins side by side, in a form that compiles to SIMD.

use fearless_simd::Level;

/// The processor's SIMD, up to AVX2: the vectors here are no wider than that.
pub fn level() -> Level {
    let level = Level::new();
    #[cfg(target_arch = "x86_64")]
    let level = level.as_avx2().map_or(level, Level::Avx2);
    level
}

/// Asks for a value's cache line, without waiting for it.
#[inline(always)]
pub fn prefetch<T>(_value: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has this instruction, and it changes no memory.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(std::ptr::from_ref(_value).cast());
    }
}

pub const LANES: usize = 16;

pub type Floats = [f32; LANES];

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
