//! Sizes that shape both the kernels and their buffers.

/// Points that a work-item of a transform holds.
pub const POINTS: usize = 16;

/// Bins in a strip.
pub const STRIP: usize = 8;

/// How many high positions of a bin the triplet search lists, for each work-item on its strip.
pub const HIGHS_PER_SLICE: usize = 2;

/// The fewest work-items that share a strip.
pub const FEWEST_SLICES: usize = 4;

/// The most series whose Gaussians a work-group fits at once.
pub const SUSPECTS_AT_ONCE: usize = 16;

/// Runs of so many spectra or more are summed by a kernel of their own, for the Gaussians.
pub const LONG_RUN: usize = 16;

/// A pair's mean power, in the fixed point of a record's sums.
pub const WHOLE_SHARE: f32 = 16_777_216.0;
