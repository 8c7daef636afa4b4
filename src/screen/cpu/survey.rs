//! One spectrum's landmark. `kernels/detect/crests.cl` and `kernels/transform/envelopes.cl` describe the method.

use std::sync::LazyLock;

use fearless_simd::prelude::*;
use num_complex::Complex32;

use super::autocorr::{CosineTransform, Long, Sums};
use super::fft::COLUMNS;
use super::lanes::{Aligned, LANES, any};
use super::long_spectra::LongSpectrum;
use super::vector::Vector;
use crate::screen::survey::{CELLS_BESIDE, Landmark, POINTS_IN_CELL, lead_power, share_at};
use crate::screen::{Profile, Stage};

const TAPS: usize = 2 * CELLS_BESIDE + 1;

/// For each cell near a lead, its share in each point.
static SHARES: LazyLock<[[f32; POINTS_IN_CELL]; TAPS]> = LazyLock::new(|| {
    let offset = |point: usize| (point as f32 + 0.5) / POINTS_IN_CELL as f32 - 0.5;
    std::array::from_fn(|tap| std::array::from_fn(|point| share_at(offset(point) + CELLS_BESIDE as f32 - tap as f32)))
});

pub struct Surveyor<'a, S: Simd> {
    pub spectrum: LongSpectrum<'a, S>,
    pub cosine: Option<&'a CosineTransform<S>>,
    /// Working space.
    pub vectors: &'a mut [Vec<Vector<S>>; 2],
}

impl<S: Simd> Surveyor<'_, S> {
    pub fn landmark(mut self, space: &mut Aligned, profile: &mut Profile) -> Landmark {
        let fft_len = self.spectrum.fft.rows() * COLUMNS;
        let (powers, sums) = space.at_least(2 * fft_len + 3 * fft_len / 2).split_at_mut(2 * fft_len);
        let (mean, crest) = profile.time(Stage::Crests, fft_len, || {
            let shifts = self.vectors.iter_mut().zip(powers.chunks_mut(fft_len)).zip([false, true]);
            let total: f32 = shifts.map(|((bins, powers), shift)| self.spectrum.make(shift, bins, powers).sum).sum();
            let mean = total / powers.len() as f32;
            (mean, if mean.is_normal() { (self.greatest_power(powers, mean) / mean).sqrt() } else { f32::INFINITY })
        });
        let (envelope, spread) = match self.cosine {
            None => (0.0, 0.0),
            Some(CosineTransform::Long(cosine)) if mean.is_normal() => {
                profile.time(Stage::Envelopes, fft_len, || self.envelope_and_spread(cosine, powers, mean, sums))
            }
            Some(_) => return Landmark::UNKNOWN,
        };
        Landmark::new(fft_len, crest, envelope, spread, 0.0)
    }

    /// Among the points around the leads.
    fn greatest_power(&self, powers: &[f32], mean: f32) -> f32 {
        let (fft, fft_len) = (self.spectrum.fft, powers.len() / 2);
        let (lead, mut greatest) = (mean * lead_power(fft_len), 0.0);
        fft.simd.vectorize(
            #[inline(always)]
            || {
                for (row, own) in powers.as_chunks::<LANES>().0.iter().enumerate() {
                    if !any(|lane| own[lane] >= lead) {
                        continue;
                    }
                    for place in (0..LANES).filter(|&lane| own[lane] >= lead).map(|lane| row * LANES + lane) {
                        let cell = 2 * fft.order().bin_at(place % fft_len) + place / fft_len;
                        greatest = self.powers_near(cell, fft_len).into_iter().fold(greatest, f32::max);
                    }
                }
            },
        );
        greatest
    }

    #[inline(always)]
    fn powers_near(&self, cell: usize, fft_len: usize) -> [f32; POINTS_IN_CELL] {
        let mut sums = [Complex32::ZERO; POINTS_IN_CELL];
        for (tap, shares) in SHARES.iter().enumerate() {
            let own = (cell + tap).wrapping_sub(CELLS_BESIDE) & (2 * fft_len - 1);
            let value = self.spectrum.fft.output(&self.vectors[own % 2], own / 2);
            sums.iter_mut().zip(shares).for_each(|(sum, share)| *sum = Complex32::new(-sum.im, sum.re) + value * share);
        }
        sums.map(|sum| sum.norm_sqr())
    }

    /// `kept` takes the first three of each delay's four sums.
    fn envelope_and_spread(&mut self, cosine: &Long<S>, powers: &[f32], mean: f32, kept: &mut [f32]) -> (f32, f32) {
        let (fft, fft_len, width) = (self.spectrum.fft, powers.len() / 2, Vector::<S>::WIDTH);
        let sums = |nth: usize| Sums {
            powers: &powers[nth / 2 * fft_len..][..fft_len],
            order: fft.order(),
            mean,
            are_sines: nth % 2 == 1,
        };
        let scale = 1.0 / (4.0 * mean * (fft_len as f32).sqrt());
        for (nth, kept) in kept.chunks_mut(fft_len / 2).enumerate() {
            cosine.each_sum(
                sums(nth),
                &mut self.vectors[0],
                #[inline(always)]
                |at, twice, _| (twice * scale).store_slice(&mut kept[at * width..][..width]),
            );
        }
        let (mut squares, mut tops) = (S::f32s::splat(fft.simd, 0.0), S::f32s::splat(fft.simd, 0.0));
        cosine.each_sum(
            sums(3),
            &mut self.vectors[0],
            #[inline(always)]
            |at, twice, turn| {
                let [first, second, third] = [0, fft_len / 2, fft_len].map(|from| &kept[from + at * width..][..width]);
                let (re, im) = (S::f32s::from_slice(fft.simd, first), S::f32s::from_slice(fft.simd, second));
                let shifted = Vector { re: S::f32s::from_slice(fft.simd, third), im: twice * scale } * turn;
                let (straight, wrapped) = (Vector { re, im } + shifted, Vector { re, im } - shifted);
                let (straight, wrapped) = (straight.dot(straight), wrapped.dot(wrapped));
                (squares, tops) = (squares + straight + wrapped, tops.max(straight.sqrt() + wrapped.sqrt()));
            },
        );
        (tops.reduce_max(), squares.reduce_sum() / (fft_len / 2) as f32)
    }
}
