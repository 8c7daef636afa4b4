//! Each kernel's arguments. A test holds them to the declarations in `kernels/`.

use num_complex::Complex32;

use super::fold_tables::FoldTable;
use super::sieve::Sieve;
use super::sizes::STRIP;
use crate::screen::gaussian_limits::GaussianLimits;
use crate::screen::opencl::runtime::{Arguments, Global, Kernel, Parameter, kernel_arguments};
use crate::screen::shared::{Char2, Float2, Float4, Shared, Uint2, Uint4, shared_struct};
use crate::screen::{Fault, Stage};

/// A point between a transform's passes: two floats, of 16 bits or 32 as the program has it.
pub enum Stored {}

impl Shared for Stored {
    fn declare(name: &str) -> String {
        format!("Stored {name}")
    }
}

shared_struct! {
    /// The segments of a batch. `kernels/detect/strips.cl` draws them.
    pub struct Strips {
        pub first_slot: u32,
        pub count: u32,
        /// Whether only what came through the sieve is left.
        pub is_sieved: u32,
        pub fft_len: u32,
        /// Of a pair.
        pub spectra: u32,
        /// These four are as in `science::segments::Segments`.
        pub segments: u32,
        pub len: u32,
        pub advance: u32,
        pub last_start: u32,
        /// A pair's mean power.
        pub level: f32,
        /// A segment's mean power in fixed point, or 0 if no pulses are sought.
        pub scale: f32,
    }
}

shared_struct! {
    /// What the kernels note of one pair.
    pub struct Record {
        /// How many stretches of the batch that starts here came through the sieve.
        sieved: u32,
        /// Of all its powers.
        pub total: f32,
        /// For one spectrum: of its spike, and of its autocorrelation.
        pub estimates: [f32; 2],
        /// The mean of the powers that were read for Gaussians, and for triplets and pulses.
        pub in_series: u32,
        pub in_segments: u32,
    }
}

shared_struct! {
    /// What the kernels note of one surveyed spectrum.
    pub struct Sighting {
        /// The bits of two floats, which sort as whole numbers do.
        pub crest: u32,
        pub envelope: u32,
        /// The mean of its powers, and the spread, in fixed point.
        pub total: u32,
        pub spread: u32,
        /// How many parts of the envelope held anything.
        pub parts: u32,
    }
}

shared_struct! {
    /// Of a strip's stretches.
    pub struct Means {
        of: [f32; STRIP],
        seal: u32,
    }
}

shared_struct! {
    /// A series that may hold a Gaussian.
    pub struct Suspect {
        series: u32,
        /// Brings the mean of its points to 1.
        scale: f32,
        /// Their variance then.
        scatter: f32,
        margin: f32,
    }
}

shared_struct! {
    /// One level of the tone search's tree. `kernels/detect/tones.cl` draws it.
    pub struct Level {
        pub blocks: u32,
        pub first_index: u32,
        pub indices: u32,
        /// The positions that are in use.
        pub width: u32,
        pub index_pitch: u32,
        pub block_pitch: u32,
        pub rate_pitch: u32,
    }
}

shared_struct! {
    /// The cell with which a row of the tone search starts, and how that grows.
    pub struct Skew {
        pub first_cell: i32,
        pub per_rate: i32,
        pub per_row: i32,
        pub per_row_and_rate: i32,
    }
}

// These follow `first_group` and `tally`.
kernel_arguments! {
    Spectra = Stage::Spectra.name() => {
        samples: Global<'a, Complex32>, chirps: Global<'a, u64>, first_slot: u32, pairs: u32, spectra_per_pair: u32,
        fft_len: u32, peaks: Global<'a, Float2>, first_peak: u32, powers: Global<'a, f32>, keep: u32,
    }
    Columns = Stage::Columns.name() => {
        samples: Global<'a, Complex32>, chirps: Global<'a, u64>, first_slot: u32, pairs: u32, shifts: u32,
        first_spectrum: u32, spectra_per_pair: u32, energies: Global<'a, f32>, scratch: Global<'a, Stored>,
    }
    Rows = Stage::Rows.name() => {
        first_spectrum: u32, spectra_per_pair: u32, energies: Global<'a, f32>, scratch: Global<'a, Stored>,
        peaks: Global<'a, Float2>, first_peak: u32, powers: Global<'a, f32>, keep: u32,
    }
    RowsToAutocorr = Stage::RowsToAutocorr.name() => {
        first_spectrum: u32, spectra_per_pair: u32, energies: Global<'a, f32>, scratch: Global<'a, Stored>,
        peaks: Global<'a, Float2>, first_peak: u32, transformed: Global<'a, Stored>,
    }
    AutocorrRows = Stage::AutocorrRows.name() => {
        transformed: Global<'a, Stored>, peaks: Global<'a, Float2>, first_peak: u32,
    }
    RowsInPlace = Stage::RowsInPlace.name() => { scratch: Global<'a, Stored> }
    Crests = Stage::Crests.name() => {
        scratch: Global<'a, Stored>, spectra: u32, lead_power: f32, first_sighting: u32, sightings: Global<'a, Sighting>,
    }
    RowsToEnvelopes = Stage::RowsToEnvelopes.name() => { scratch: Global<'a, Stored>, transformed: Global<'a, Stored> }
    Envelopes = Stage::Envelopes.name() => {
        transformed: Global<'a, Stored>, spectra: u32, first_sighting: u32, sightings: Global<'a, Sighting>,
    }
    Peaks = Stage::Peaks.name() => {
        parts_peaks: Global<'a, Float2>, kind: u32, first_slot: u32, first_spectrum: u32, spectra: u32, parts: u32,
        fft_len: u32, silence: f32, slack: f32, least_score: f32, energies: Global<'a, f32>, sampled: u32,
        records: Global<'a, Record>,
    }
    Runs = Stage::Runs.name() => {
        powers: Global<'a, f32>, pairs: u32, fft_len: u32, spectra: u32, run: u32, sums: Global<'a, f32>,
    }
    Gaussians = Stage::Gaussians.name() => {
        powers: Global<'a, f32>, weights: Global<'a, f32>, scores: Global<'a, Float2>, limits: GaussianLimits,
        first_slot: u32, pairs: u32, fft_len: u32, spectra: u32, unsummed: u32, records: Global<'a, Record>,
    }
    Sieving = Stage::Sieve.name() => {
        powers: Global<'a, f32>, strips: Strips, records: Global<'a, Record>, sieved: Global<'a, Uint2>, own: Sieve,
    }
    Segments = Stage::Segments.name() => {
        powers: Global<'a, f32>, strips: Strips, records: Global<'a, Record>, sieved: Global<'a, Uint2>,
        means: Global<'a, Means>, fixed: Global<'a, Uint4>, slices: u32, high: f32,
    }
    Pulses = Stage::Pulses.name() => {
        powers: Global<'a, f32>, strips: Strips, records: Global<'a, Record>, sieved: Global<'a, Uint2>,
        means: Global<'a, Means>, fixed: Global<'a, Uint4>, table: FoldTable, trees: Global<'a, Uint2>,
        thresholds: Global<'a, f32>, least_score: f32, items: u32,
    }
    ToneColumns = Stage::ToneColumns.name() => {
        samples: Global<'a, Char2>, len: u32, first_chirp: u64, chirp_step: u64, rates: u32,
        rows: u32, shrink: f32, scratch: Global<'a, Stored>,
    }
    ToneRows = Stage::ToneRows.name() => {
        scratch: Global<'a, Stored>, gain: f32, skew: Skew, level: Level, cells: Global<'a, u16>,
    }
    JoinRows = Stage::JoinRows.name() => {
        parts: Global<'a, u32>, below: Level, joined: Global<'a, u32>, above: Level, at_once: u32,
    }
    LastSums = Stage::LastSums.name() => {
        parts: Global<'a, u32>, below: Level, rows: u32, part_rows: u32, zones: u32, tops: Global<'a, u32>,
        first_top: u32,
    }
    Checksum = Stage::Checksum.name() => {
        words: Global<'a, u32>, len: u32, at_once: u32,
    }
}

// These measure the device, and follow nothing.
kernel_arguments! {
    NativePhasors = "native_phasors" => { values: Global<'a, Complex32>, step: u32 }
    Copying = "copy" => { from: Global<'a, Float4>, to: Global<'a, Float4> }
    ReadLocal = "read_local" => { sums: Global<'a, Uint4>, rounds: u32 }
}
