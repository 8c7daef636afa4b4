//! The compact form in which the channeliser gives a subband: 16-bit samples in block floating point.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{Level, dispatch};
use num_complex::Complex32;

use super::channeliser::PIECE;
use crate::science::statistics::{greatest_of, nearest};

/// The samples of one subband that come from one block of the channeliser. They are conjugated, and the subband's
/// lowest frequency lies at 0.
#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Piece {
    /// The value of one unit of the integers.
    pub scale: f32,
    /// The real and the imaginary part of each sample.
    pub samples: [[i16; 2]; PIECE],
}

impl Piece {
    /// Conjugates and quantises samples of ordinary baseband.
    pub fn store(&mut self, samples: &[Complex32]) {
        dispatch!(Level::new(), _ => {
            self.scale = greatest_of(bytemuck::cast_slice(samples), f32::abs) / f32::from(i16::MAX);
            let gain = if self.scale.is_normal() { self.scale.recip() } else { 0.0 };
            for (out, sample) in self.samples.iter_mut().zip(samples) {
                *out = [nearest(sample.re * gain) as i16, nearest(sample.im * -gain) as i16];
            }
        });
    }

    /// Fills `out` with the first of its samples, conjugated as they are.
    pub fn unpack(&self, out: &mut [Complex32]) {
        let parts: &mut [f32] = bytemuck::cast_slice_mut(out);
        parts
            .iter_mut()
            .zip(self.samples.as_flattened())
            .for_each(|(part, &stored)| *part = f32::from(stored) * self.scale);
    }

    /// The samples as ordinary baseband again.
    pub fn baseband(&self) -> impl Iterator<Item = Complex32> {
        self.samples.iter().map(|&[re, im]| Complex32::new(re.into(), -f32::from(im)) * self.scale)
    }
}
