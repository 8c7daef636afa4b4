//! The constants that shape both the kernels and their buffers.

/// The number of points that one work-item of an FFT holds. A work-group's points together are a *tile*.
pub const POINTS_PER_ITEM: usize = 16;

/// The number of segments in a *strip*, which the kernels for triplets and pulses work on side by side.
pub const STRIP: usize = 8;

/// How many high positions of a segment the triplet search can list, for each work-item that shares its strip.
pub const HIGHS_PER_SLICE: usize = 2;

/// The fewest work-items, or *slices*, that share a strip.
pub const FEWEST_SLICES: usize = 4;

/// The most series in which a work-group fits Gaussians at once.
pub const SHORTLISTED_AT_ONCE: usize = 16;

/// If a point of the Gaussian search sums at least this many spectra, a kernel of its own makes those sums.
pub const LONG_RUN: usize = 16;

/// The value of 1 in the fixed point in which work-groups add up a pair's mean power.
pub const WHOLE_SHARE: f32 = 16_777_216.0;

/// The number of words, each with two cells, that one work-item sums along a filterbank's lines.
pub const LINE_WORDS_PER_ITEM: usize = 4;
