//! Names each program that can be compiled for a device.
//!
//! The kernels take their sizes as compile-time constants, so one source file gives many programs. A [`Recipe`] holds
//! everything that tells them apart, and `definitions.rs` turns it into source text.

use super::sizes::POINTS_PER_ITEM;
use crate::screen::margin::HALF_SLACK;

/// A program, and the work-group size that it is compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Recipe {
    pub program: ProgramKind,
    pub group: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ProgramKind {
    /// Measures the device itself.
    Measure,
    /// Makes power spectra in one pass.
    Spectra {
        /// The FFT length. Without one, the kernel is told the length at run time.
        len: Option<usize>,
        /// How many tiles of a spectrum a work-group holds in registers: 1, 2 or 4.
        width: usize,
        /// The most work-groups that share one spectrum: 1 or 2.
        most_parts: usize,
        native_sine: bool,
    },
    /// Makes spectra in two passes.
    Passes {
        /// The FFT length.
        len: usize,
        /// The length of the first pass's transforms.
        first_pass: usize,
        purpose: TransformPurpose,
        native_sine: bool,
    },
    /// Lists the candidates for spikes and autocorrelations.
    Peaks,
    Gaussians {
        /// The number of points that a series is summed down to.
        points: usize,
        /// The half-width of the beam's peak, in points.
        reach: usize,
    },
    /// Sieves segments, searches them for triplets, and prepares them for folding.
    Segments,
    Pulses {
        /// The number of pieces that the first fold adds: 3, 4 or 5.
        terms: usize,
        /// Whether the first fold is tested itself, or only through the second.
        tests_first_fold: bool,
        /// How many work-items share a strip: 1, or 4 in the lean variant.
        shares: usize,
    },
    /// Makes the tone search's cells, and sums its Taylor tree.
    ToneSums {
        /// The number of parts in the last sum.
        parts: usize,
    },
    /// Runs the tone search's tracker.
    Tracks {
        /// The period of the model of tracks.
        period: usize,
        /// The number of cells that a work-item takes: 2, 4 or 8.
        cells: usize,
        /// Whether this is the lean variant, whose work-items hold fewer states. A period of 1 has no other.
        is_lean: bool,
    },
    /// Confirms the candidates of the tone search's second stage.
    SecondStage { native_sine: bool },
    /// Sums a filterbank along straight lines.
    LineSums,
    /// Cuts a recording into subbands, and whitens those.
    FrontEnd,
}

/// What an FFT in two passes is for. All but `Powers` store 16-bit floats between the passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TransformPurpose {
    /// The powers are stored for the searches over time.
    Powers,
    /// Only each spectrum's sum and maximum are kept, for the spikes.
    Peaks,
    /// The same, and the autocorrelation is made too.
    Autocorr,
    /// The tone search's complex spectra are stored.
    Tones,
}

impl TransformPurpose {
    /// How many tiles a work-group of the second pass takes.
    pub fn tiles_per_group(self) -> usize {
        if self == Self::Autocorr { 2 } else { 1 }
    }
}

impl Recipe {
    /// Whether its points pass through 16-bit floats.
    pub fn uses_halves(self) -> bool {
        matches!(self.program, ProgramKind::Passes { purpose, .. } if purpose != TransformPurpose::Powers)
    }

    /// The same recipe for the pulse periods that have another number of terms.
    pub fn with_terms(mut self, new_terms: usize) -> Self {
        if let ProgramKind::Pulses { terms, .. } = &mut self.program {
            *terms = new_terms;
        }
        self
    }

    /// How far the root of a score from this transform may be off, beyond the usual rounding margin.
    pub fn slack(self) -> f32 {
        if self.uses_halves() { HALF_SLACK } else { 0.0 }
    }

    /// How many work-groups of a transform share one spectrum. Each stores the sum and the maximum of its own part.
    pub fn parts(self, fft_len: usize) -> usize {
        let tiles_per_group = match self.program {
            ProgramKind::Spectra { width, .. } => width,
            ProgramKind::Passes { purpose, .. } => purpose.tiles_per_group(),
            _ => 1,
        };
        fft_len.div_ceil(tiles_per_group * POINTS_PER_ITEM * self.group)
    }
}
