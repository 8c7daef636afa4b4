//! Defines the request and the answer of a coarse pass, which transforms long spectra at a few coarse drift rates. From
//! its peaks the engine bounds the scores at all the rates between.
//!
//! Each spectrum is padded to twice its length, so its *cells* are half a bin apart. Its *crest* is its greatest
//! amplitude at any frequency, which is sought by interpolating around the strong cells, the *leads*.

use std::sync::Arc;

use super::Profile;
use crate::science::spectra::Chirp;
use crate::science::{Length, Search};

/// The amplitudes near a cell are interpolated from this many cells to each side of it.
pub const CELLS_BESIDE: usize = 6;

/// The amplitude is interpolated at this many points within a cell.
pub const POINTS_IN_CELL: usize = 8;

/// A crest is raised by this factor, for the gaps between those points, the error of their values, and rounding.
const CREST_MARGIN: f32 = 1.01;

/// A request to transform all the spectra of one FFT length at some coarse drift rates.
#[derive(Clone)]
pub struct CoarsePass {
    pub search: Arc<Search>,
    /// The index of the FFT length in the plan.
    pub length: usize,
    /// The distance from one coarse rate to the next, in units of 1/T² for spectra of T seconds.
    pub spacing: f64,
    /// The coarse rates, each as a number of spacings.
    pub rates: Vec<i64>,
    /// The chirp that undoes each of those.
    pub chirps: Vec<Chirp>,
}

impl CoarsePass {
    pub fn length(&self) -> &Length {
        &self.search.spec.plan.lengths[self.length]
    }
}

/// What the coarse pass finds in one spectrum at one rate, on a scale where the spectrum's mean power is 1.
#[derive(Clone, Copy, Debug, Default)]
pub struct CoarsePeak {
    /// An upper bound on the amplitude at any frequency, between the bins too.
    pub crest: f32,
    /// An upper bound on the autocorrelation's cosine sum at any delay, however the bins are shifted. In noise such
    /// a sum has a mean square of ½.
    pub envelope: f32,
    /// The variance of those sums, over that of white noise.
    pub spread: f32,
}

impl CoarsePeak {
    /// A peak that rules nothing out.
    pub const UNKNOWN: Self = Self { crest: f32::INFINITY, envelope: f32::INFINITY, spread: 0.0 };

    /// `found` is the greatest amplitude that was found around the leads. Any amplitude may be off by `slack`.
    pub(super) fn new(fft_len: usize, found: f32, envelope: f32, spread: f32, slack: f32) -> Self {
        let crest = if found < least_crest(fft_len) { least_crest(fft_len) } else { found };
        Self { crest: CREST_MARGIN * crest + slack, envelope: envelope + slack, spread }
    }
}

/// A crest below this is not looked for, and is taken to be this. It is a little under what noise usually has.
fn least_crest(fft_len: usize) -> f32 {
    ((fft_len as f32).ln() + 1.5).sqrt()
}

/// The power from which a cell is a lead. The cell that is nearest to a crest has at least half the crest's power.
pub fn lead_power(fft_len: usize) -> f32 {
    0.49 * least_crest(fft_len).powi(2)
}

/// A cell's weight in the value at some distance from it: a sinc under a Gaussian window. `kernels/detect/crests.cl`
/// has the same function.
pub fn share_at(cells: f32) -> f32 {
    let angle = std::f32::consts::PI * cells;
    angle.sin() / angle * (-cells * cells / 8.0).exp()
}

#[derive(Debug, Default)]
pub struct CoarseReport {
    /// The peaks by rate and then by spectrum. It is empty if the screen cannot make the pass at this length.
    pub coarse_peaks: Vec<CoarsePeak>,
    /// What was added to each amplitude, for 16-bit floats.
    pub slack: f32,
    pub profile: Profile,
}
