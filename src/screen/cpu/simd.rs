//! Chooses the SIMD instructions that the processor has, and wraps its prefetch instruction.

use std::sync::LazyLock;

use fearless_simd::Level;

/// The SIMD level to use. Some processors slow their clock for AVX-512, so `MULTIBEAM_NO_AVX512` turns that off.
pub fn level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(|| {
        let skips_widest = std::env::var_os("MULTIBEAM_NO_AVX512").is_some();
        all_levels().nth(skips_widest.into()).unwrap_or(Level::new())
    });
    *LEVEL
}

/// The levels that the processor has, with the widest first. On x86-64 the second is AVX2 at most.
pub fn all_levels() -> impl Iterator<Item = Level> {
    let levels = [Level::new()].into_iter();
    #[cfg(target_arch = "x86_64")]
    let levels =
        levels.chain(Level::new().as_avx2().map(Level::Avx2)).chain(Level::new().as_sse4_2().map(Level::Sse4_2));
    levels
}

/// Asks for some values to be brought into the second-level cache, without waiting for them. The address need not be valid.
#[inline(always)]
pub fn prefetch<T>(first: *const T, count: usize) {
    prefetch_lines::<T, false>(first, count);
}

/// The same for the first-level cache.
#[inline(always)]
pub fn prefetch_closely<T>(first: *const T, count: usize) {
    prefetch_lines::<T, true>(first, count);
}

#[inline(always)]
fn prefetch_lines<T, const CLOSELY: bool>(_first: *const T, _count: usize) {
    #[cfg(target_arch = "x86_64")]
    for line in 0..(_count * size_of::<T>()).div_ceil(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
        let address = _first.cast::<i8>().wrapping_add(64 * line);
        // SAFETY: every x86-64 processor has this instruction, and it neither changes memory nor faults.
        unsafe { if CLOSELY { _mm_prefetch::<_MM_HINT_T0>(address) } else { _mm_prefetch::<_MM_HINT_T1>(address) } }
    }
}
