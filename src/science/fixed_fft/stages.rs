//! The stages of the fixed FFT, their tables, and their SIMD code.
//!
//! The last stage has a radix of 8, so in all the others eight neighbouring butterflies fill a vector. The last takes
//! eight blocks whose bins are neighbours, and so leaves the bins in their natural order.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8};
use num_complex::Complex32;

use super::butterflies::{Eight, butterfly};
use crate::science::spectra::{narrow, turn};

const LANES: usize = 8;

/// Blocks of up to this many vectors fit the first-level cache, and go through each stage side by side.
const CACHED_VECTORS: usize = 256;

/// Eight complex numbers in memory.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct StoredEight {
    re: [f32; LANES],
    im: [f32; LANES],
}

impl StoredEight {
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S) -> Eight<S> {
        Eight { re: f32x8::load_array_ref(simd, &self.re), im: f32x8::load_array_ref(simd, &self.im) }
    }

    #[inline(always)]
    fn store<S: Simd>(&mut self, points: Eight<S>) {
        points.re.store_array(&mut self.re);
        points.im.store_array(&mut self.im);
    }
}

/// The room in which one thread transforms.
#[derive(Default)]
pub struct FftScratch(Vec<StoredEight>);

pub struct Stages {
    pub len: usize,
    pub radices: Vec<usize>,
    /// For each stage but the last, the twiddle factors as [eight butterflies][output but the first].
    twiddles: Vec<Vec<StoredEight>>,
    /// For each of the first eighth of the bins, the block of the last stage that it comes from.
    last_blocks: Vec<u32>,
}

impl Stages {
    pub(super) fn radices_for(len: usize) -> Option<Vec<usize>> {
        let twos = Some(len.trailing_zeros()).filter(|&twos| len > 0 && twos >= LANES.ilog2())?;
        let mut radices = Vec::new();
        let mut rest = len >> twos;
        for prime in [7, 5, 3] {
            while rest.is_multiple_of(prime) {
                radices.push(prime);
                rest /= prime;
            }
        }
        radices.extend(Some(1 << (twos % 3)).filter(|&radix| radix > 1));
        radices.extend(std::iter::repeat_n(8, twos as usize / 3));
        (rest == 1).then_some(radices)
    }

    /// Returns the stages of a length that has any.
    pub(super) fn new(len: usize) -> Self {
        let radices = Self::radices_for(len).unwrap_or_default();
        let early_radices = &radices[..radices.len() - 1];
        let mut block_len = len;
        let twiddles_of = |&radix: &usize| {
            let mut table = vec![StoredEight::default(); block_len / radix / LANES * (radix - 1)];
            for (index, twiddles) in table.iter_mut().enumerate() {
                let (first_butterfly, output) = (index / (radix - 1) * LANES, index % (radix - 1) + 1);
                for lane in 0..LANES {
                    let twiddle = narrow(turn(-(((first_butterfly + lane) * output) as f64) / block_len as f64));
                    (twiddles.re[lane], twiddles.im[lane]) = (twiddle.re, twiddle.im);
                }
            }
            block_len /= radix;
            table
        };
        let twiddles = early_radices.iter().map(twiddles_of).collect();
        Self { len, twiddles, last_blocks: Self::places_after(early_radices), radices }
    }

    /// For each bin of a transform by some stages, the place at which they leave it. That has the bin's digits reversed.
    pub fn places_after(radices: &[usize]) -> Vec<u32> {
        let mut places = vec![0];
        for &radix in radices {
            let with_digit = |digit| places.iter().map(move |place| place * radix as u32 + digit);
            places = (0..radix as u32).flat_map(with_digit).collect();
        }
        places
    }

    /// The twiddle factors of all stages, as [stage][output but the first][butterfly].
    pub fn twiddles(&self) -> impl Iterator<Item = Complex32> {
        let of_output = |table: &'_ [StoredEight], outputs: usize, output: usize| {
            let vectors = table.iter().skip(output).step_by(outputs);
            Vec::from_iter(
                vectors.flat_map(|eight| eight.re.iter().zip(&eight.im).map(|(&re, &im)| Complex32::new(re, im))),
            )
        };
        let stages = self.twiddles.iter().zip(&self.radices);
        stages
            .flat_map(move |(table, &radix)| (0..radix - 1).flat_map(move |output| of_output(table, radix - 1, output)))
    }

    pub(super) fn transform(&self, values: &mut [Complex32], scratch: &mut FftScratch, is_inverse: bool) {
        self.transform_at(Level::new(), values, scratch, is_inverse);
    }

    /// The inverse is the forward transform with the real and the imaginary parts swapped, before and after.
    pub(super) fn transform_at(
        &self,
        level: Level,
        values: &mut [Complex32],
        scratch: &mut FftScratch,
        is_inverse: bool,
    ) {
        let count = self.len / LANES;
        scratch.0.resize(scratch.0.len().max(count), StoredEight::default());
        let points = &mut scratch.0[..count];
        let parts: &mut [f32] = bytemuck::cast_slice_mut(&mut values[..self.len]);
        dispatch!(level, simd => for (stored, parts) in points.iter_mut().zip(parts.as_chunks::<{ 2 * LANES }>().0) {
            let (re, im) = f32x8::from_slice(simd, &parts[..LANES]).deinterleave(f32x8::from_slice(simd, &parts[LANES..]));
            stored.store(if is_inverse { Eight { re: im, im: re } } else { Eight { re, im } });
        });
        self.run_from(level, 0, points);
        dispatch!(level, simd => self.last_stage(simd, points, parts, is_inverse));
    }

    /// Takes one block through the stages from some stage on, but for the last. Large blocks are split depth first.
    fn run_from(&self, level: Level, first_stage: usize, block: &mut [StoredEight]) {
        for (stage, twiddles) in self.twiddles.iter().enumerate().skip(first_stage) {
            let radix = self.radices[stage];
            dispatch!(level, simd => match radix {
                2 => run_stage::<_, 2>(simd, twiddles, block),
                3 => run_stage::<_, 3>(simd, twiddles, block),
                4 => run_stage::<_, 4>(simd, twiddles, block),
                5 => run_stage::<_, 5>(simd, twiddles, block),
                7 => run_stage::<_, 7>(simd, twiddles, block),
                _ => run_stage::<_, 8>(simd, twiddles, block),
            });
            if block.len() > CACHED_VECTORS {
                return block.chunks_mut(block.len() / radix).for_each(|part| self.run_from(level, stage + 1, part));
            }
        }
    }

    #[inline(always)]
    fn last_stage<S: Simd>(&self, simd: S, blocks: &[StoredEight], bins: &mut [f32], is_inverse: bool) {
        let count = blocks.len();
        for first_bin in (0..count).step_by(LANES) {
            let zero = f32x8::splat(simd, 0.0);
            let (mut re, mut im) = ([zero; LANES], [zero; LANES]);
            for lane in 0..LANES {
                let block = blocks[self.last_blocks[(first_bin + lane).min(count - 1)] as usize].load(simd);
                (re[lane], im[lane]) = (block.re, block.im);
            }
            let (re, im) = (transposed(re), transposed(im));
            let mut points = [Eight { re: zero, im: zero }; LANES];
            for (index, point) in points.iter_mut().enumerate() {
                *point = Eight { re: re[index], im: im[index] };
            }
            butterfly(&mut points);
            for (output, Eight { re, im }) in points.into_iter().enumerate() {
                let (low, high) = if is_inverse { im.interleave(re) } else { re.interleave(im) };
                let out = &mut bins[2 * (first_bin + output * count)..];
                if first_bin + LANES <= count {
                    low.store_slice(&mut out[..LANES]);
                    high.store_slice(&mut out[LANES..2 * LANES]);
                } else {
                    let parts: [[f32; LANES]; 2] = [low.into(), high.into()];
                    out[..2 * (count - first_bin)].copy_from_slice(&parts.as_flattened()[..2 * (count - first_bin)]);
                }
            }
        }
    }
}

/// Runs one stage on each of some blocks that lie side by side.
#[inline(always)]
fn run_stage<S: Simd, const RADIX: usize>(simd: S, twiddles: &[StoredEight], blocks: &mut [StoredEight]) {
    let stride = twiddles.len() / (RADIX - 1);
    for block in blocks.chunks_exact_mut(RADIX * stride) {
        let mut parts = block.chunks_exact_mut(stride);
        let parts: [&mut [StoredEight]; RADIX] = std::array::from_fn(|_| parts.next().unwrap_or_default());
        for (index, twiddles) in twiddles.chunks_exact(RADIX - 1).enumerate() {
            let mut points = [parts[0][index].load(simd); RADIX];
            for (point, part) in points.iter_mut().zip(&parts) {
                *point = part[index].load(simd);
            }
            butterfly(&mut points);
            parts[0][index].store(points[0]);
            for output in 1..RADIX {
                parts[output][index].store(points[output] * twiddles[output - 1].load(simd));
            }
        }
    }
}

/// Three perfect shuffles transpose a square of eight.
#[inline(always)]
fn transposed<S: Simd>(rows: [f32x8<S>; LANES]) -> [f32x8<S>; LANES] {
    shuffled(shuffled(shuffled(rows)))
}

#[inline(always)]
fn shuffled<S: Simd>(before: [f32x8<S>; LANES]) -> [f32x8<S>; LANES] {
    let mut rows = before;
    for pair in 0..LANES / 2 {
        (rows[2 * pair], rows[2 * pair + 1]) = before[pair].interleave(before[pair + LANES / 2]);
    }
    rows
}
