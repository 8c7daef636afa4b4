//! Structs that the host and the kernels both use. Each is defined here, and given to the kernels as a `typedef`.

use super::sizes::STRIP;
use crate::screen::shared::{Shared, shared_struct};

/// A complex number between the two passes of an FFT. Its floats have 16 bits or 32, depending on the program, so the
/// host only ever uses it as the type of a buffer.
pub enum StoredPoint {}

impl Shared for StoredPoint {
    fn declare(name: &str) -> String {
        format!("StoredPoint {name}")
    }
}

shared_struct! {
    /// How a batch's powers are divided into segments, and those into strips. `kernels/detect/strips.cl` draws it.
    pub struct StripLayout {
        pub first_slot: u32,
        /// The number of strips, before any sieving.
        pub count: u32,
        /// Whether only the segments that passed the sieve are left.
        pub is_sieved: u32,
        pub fft_len: u32,
        /// The number of spectra in each pair.
        pub spectra: u32,
        pub segments_per_bin: u32,
        /// The number of spectra in a segment.
        pub segment_len: u32,
        /// The number of spectra from one segment's start to the next.
        pub advance: u32,
        /// The spectrum at which a bin's last segment starts.
        pub last_start: u32,
        /// The mean of all of a pair's powers.
        pub mean_power: f32,
        /// The value of a segment's mean power in fixed point, or 0 if no pulses are sought.
        pub fixed_scale: f32,
    }
}

shared_struct! {
    /// What the kernels record about one pair, mostly for the host's checks.
    pub struct PairRecord {
        /// If a batch starts with this pair, the number of the batch's segments that passed the sieve.
        sieved_count: u32,
        /// The sum of all the pair's powers.
        pub total_power: f32,
        /// The spot check's estimates for one spectrum: first of its spike, and then of its autocorrelation.
        pub estimates: [f32; 2],
        /// The mean of the powers that the Gaussian search read, over the pair's mean power, in fixed point.
        pub in_series: u32,
        /// The same for the powers that the searches for triplets and pulses read.
        pub in_segments: u32,
    }
}

shared_struct! {
    /// What the kernels record about one spectrum of a coarse pass. Once checked, it becomes a `CoarsePeak`.
    pub struct RawCoarsePeak {
        /// The greatest amplitude at any frequency, as the bits of a float. Positive floats sort as their bits do, so
        /// an atomic maximum of integers serves.
        pub crest: u32,
        /// The greatest cosine sum at any delay and any shift of the bins, also as the bits of a float.
        pub envelope: u32,
        /// The mean of the scaled powers, in fixed point. It should be 1.
        pub mean_power: u32,
        /// The variance of the cosine sums over that of white noise, in fixed point.
        pub spread: u32,
        /// How many parts of the cosine transform held anything but zeros.
        pub nonzero_parts: u32,
    }
}

shared_struct! {
    /// The mean powers of a strip's segments, which the `segments` kernel hands to the `pulses` kernel.
    pub struct StripMeans {
        of_member: [f32; STRIP],
        /// By this, the `pulses` kernel notices a damaged hand-over.
        hash: u32,
    }
}

shared_struct! {
    /// A series that has passed the cheap bounds of `kernels/detect/gaussians.cl`, and so may hold a Gaussian.
    pub struct ShortlistedSeries {
        /// Its number in the batch, which is pair · FFT length + bin.
        number: u32,
        /// The factor that brings the mean of its points to 1.
        scale: f32,
        /// The variance of the scaled points.
        variance: f32,
        /// The relative rounding error to allow for.
        margin: f32,
    }
}

shared_struct! {
    /// The layout of one level of the tone search's Taylor tree: [rate][block][index][position].
    /// `kernels/detect/tones.cl` draws it. Each pitch is the distance between neighbours, in cells.
    pub struct TreeLevel {
        pub blocks: u32,
        pub first_index: u32,
        pub indices: u32,
        /// The number of positions that are in use.
        pub width: u32,
        pub index_pitch: u32,
        pub block_pitch: u32,
        pub rate_pitch: u32,
    }
}

shared_struct! {
    /// Says at which cell of its spectrum each row of the tone search starts. That cell is
    /// `first_cell + rate · per_rate + row · (per_row + rate · per_row_and_rate)`.
    pub struct RowSkew {
        pub first_cell: i32,
        pub per_rate: i32,
        pub per_row: i32,
        pub per_row_and_rate: i32,
    }
}

shared_struct! {
    /// The spectra from which `kernels/detect/tone_cells.cl` makes the cells of a batch of rates.
    pub struct RateGroups {
        /// The factor from a spectrum's power to its cell.
        pub gain: f32,
        pub rates: u32,
        /// How far into each group the rate that was transformed lies.
        pub middle: u32,
        /// The most points by which the window of another rate lies from that one's, in any row. It is even.
        pub spread: u32,
        pub polarisations: u32,
        pub spectrum_len: u32,
        /// The number of work-groups that share a row.
        pub chunks_per_row: u32,
    }
}

shared_struct! {
    /// Some rows of the tracker's search, at all the drift rates of a batch. `kernels/detect/tracks.cl` draws them.
    pub struct TrackChunk {
        pub first_row: u32,
        /// This is a multiple of the model's period, and so may lie beyond `rows`.
        pub end_row: u32,
        pub rows: u32,
        pub zones: u32,
        /// The cells by which a work-group overlaps each of its neighbours.
        pub halo: u32,
        /// Where the tracker's cells start in a rate's rows, and the distance to those of the next row and the next rate.
        pub first_position: u32,
        pub pitch: u32,
        pub rate_pitch: u32,
        /// The number of a cell's low bits that are ignored.
        pub dropped_bits: u32,
        /// Where the states are read and written.
        pub before: u32,
        pub after: u32,
        pub first_ratio: u32,
        pub first_top: u32,
        pub edge_weight: f32,
        /// The probability of a turn, one over that, and the odds of keeping a slope.
        pub turn: f32,
        pub inverse_turn: f32,
        pub odds: f32,
    }
}

shared_struct! {
    /// The second stage's search of one coherence level. `kernels/detect/second_stage.cl` describes it.
    pub struct BlockSearch {
        /// The sizes of the Taylor tree.
        pub rows: u32,
        pub parts: u32,
        pub part_rows: u32,
        /// The numbers of zones and of blocks at each rate.
        pub zones: u32,
        pub blocks: u32,
        pub polarisations: u32,
        /// The number of cells in a short spectrum, and of short spectra in a sample of the narrow band.
        pub frame_cells: u32,
        pub frames_per_sample: u32,
        pub drifts: u32,
        pub templates: u32,
        /// Where the chirps and the templates' places start in the tables.
        pub first_chirp: u32,
        pub first_place: u32,
        /// These three are the fields of `BlockLimits`.
        pub least_top: u32,
        pub most_top: u32,
        pub rounding: u32,
        /// The factor from a template's sum to its score.
        pub gain: f32,
    }
}

shared_struct! {
    /// One width of a filterbank's cells. `kernels/detect/line_sums.cl` describes the buffers.
    pub struct LineSums {
        /// Where its cells, its tops and its plan start in their buffers.
        pub first_cell: u32,
        pub first_top: u32,
        pub first_of_plan: u32,
        pub rows: u32,
        pub pitch: u32,
        /// The distance between the two cells of a word, and that with the margins at both ends.
        pub half_band: u32,
        pub positions: u32,
        pub shares: u32,
        pub steps: u32,
    }
}

shared_struct! {
    /// Some stages of the fixed FFT. `kernels/lib/fixed_fft.cl` draws them.
    pub struct FftPass {
        /// The number of points in a transform and in a line, and the distance between those of a line.
        pub len: u32,
        pub line_len: u32,
        pub stride: u32,
        /// A tile has two to this power of lines.
        pub line_bits: u32,
        /// Each stage's radix in four bits, with the first stage lowest.
        pub radices: u32,
        pub first_twiddle: u32,
        /// Where the tables have the place of each bin in the last pass's lines, and the place of each such line.
        pub places_in_line: u32,
        pub places_of_lines: u32,
        pub transforms: u32,
        pub is_inverse: u32,
    }
}

shared_struct! {
    /// The samples that `kernels/front_end/unpack.cl` is given.
    pub struct PackedRun {
        pub leading_zeros: u32,
        pub count: u32,
        pub has_codes: u32,
        pub q_sign: f32,
        pub block_len: u32,
        pub blocks: u32,
    }
}

shared_struct! {
    /// One polarisation of a slice, in `kernels/front_end/channelise.cl`.
    pub struct SubbandCut {
        pub block_len: u32,
        pub blocks: u32,
        pub subbands: u32,
        pub skirt_bins: u32,
        pub polarisation: u32,
        pub polarisations: u32,
    }
}

shared_struct! {
    /// One polarisation of a subband, seen as frames.
    pub struct FramedPieces {
        pub piece_count: u32,
        /// The factor that brings the largest sample to about 1.
        pub gain: f32,
        pub bins: u32,
        pub frame_count: u32,
        pub first_usable_bin: u32,
        pub end_of_usable_bins: u32,
        /// What the usable bins of a frame of noise sum to, in the units in which its level is measured.
        pub units_in_noise: f32,
    }
}
