//! The transform of a line in each lane, by decimation in frequency.
//!
//! Its last stage is apart, so that it can be fused with a caller's own work.

use fearless_simd::prelude::*;
use num_complex::Complex32;

use super::vector::Vector;
use crate::science::spectra::{narrow, phasor};

/// exp(2πi · `part` / `whole`), where `whole` is a power of two.
pub fn root(part: usize, whole: usize) -> Complex32 {
    narrow(phasor((part as u64).wrapping_mul((1 << 63) / whole as u64).wrapping_mul(2)))
}

/// For each butterfly of a stage, the turns of its outputs but the first.
type Turns = Vec<[Complex32; 3]>;

pub struct Lines {
    /// The first stage's turns, if it must be of radix 2.
    halving: Vec<Complex32>,
    /// For each other stage but the last, by falling span.
    turns: Vec<Turns>,
    /// Where each output ends up: at its index with the bits reversed.
    pub positions: Vec<u32>,
}

impl Lines {
    pub fn new(len: usize) -> Self {
        let (bits, odd) = (len.ilog2(), len.ilog2() % 2);
        let stage = |span: usize| (0..span / 4).map(|i| [1, 2, 3].map(|output| root(i * output, span))).collect();
        Self {
            halving: (0..len / 2 * odd as usize).map(|i| root(i, len)).collect(),
            turns: (2..=bits / 2).rev().map(|number| stage(1 << (2 * number))).collect(),
            positions: (0..len as u32).map(|k| k.reverse_bits() >> (32 - bits)).collect(),
        }
    }

    /// All but the [`last_stage`], in place.
    #[inline(always)]
    pub fn start<S: Simd>(&self, simd: S, line: &mut [Vector<S>]) {
        let (front, back) = line.split_at_mut(self.halving.len());
        for ((a, b), &turn) in front.iter_mut().zip(back).zip(&self.halving) {
            (*a, *b) = (*a + *b, (*a - *b) * Vector::splat(simd, turn));
        }
        for turns in &self.turns {
            // A short stage is unrolled, once the compiler knows its length.
            match turns.len() {
                4 => stage(simd, &turns[..4], line),
                _ => stage(simd, turns, line),
            }
        }
    }
}

/// The outputs of four neighbours in a line, in the order of their positions.
#[inline(always)]
pub fn last_stage<S: Simd>(four: [Vector<S>; 4]) -> [Vector<S>; 4] {
    let out = dft4(four);
    [out[0], out[2], out[1], out[3]]
}

#[inline(always)]
fn stage<S: Simd>(simd: S, turns: &[[Complex32; 3]], line: &mut [Vector<S>]) {
    for block in line.chunks_exact_mut(4 * turns.len()) {
        let (front, back) = block.split_at_mut(2 * turns.len());
        let ((a, b), (c, d)) = (front.split_at_mut(turns.len()), back.split_at_mut(turns.len()));
        for (i, turns) in turns.iter().enumerate() {
            let out = dft4([a[i], b[i], c[i], d[i]]);
            let turned = |output: usize| out[output] * Vector::splat(simd, turns[output - 1]);
            [a[i], b[i], c[i], d[i]] =
                if i == 0 { [out[0], out[2], out[1], out[3]] } else { [out[0], turned(2), turned(1), turned(3)] };
        }
    }
}

#[inline(always)]
fn dft4<S: Simd>([a, b, c, d]: [Vector<S>; 4]) -> [Vector<S>; 4] {
    let (even, odd, near, far) = (a + c, b + d, a - c, b - d);
    let plus_i = Vector { re: near.re - far.im, im: near.im + far.re };
    let minus_i = Vector { re: near.re + far.im, im: near.im - far.re };
    [even + odd, plus_i, even - odd, minus_i]
}
