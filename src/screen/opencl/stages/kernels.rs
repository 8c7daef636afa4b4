//! Defines a struct of typed arguments for each kernel.
//!
//! The fields have the names and the order of the kernel's parameters, and a test holds them to its declaration. The
//! kernel's own file says what they mean.

use num_complex::Complex32;

use super::fold_tables::FoldTable;
use super::shared_structs::{
    BlockSearch, FftPass, FramedPieces, LineSums, PackedRun, PairRecord, RateGroups, RawCoarsePeak, RowSkew,
    StoredPoint, StripLayout, StripMeans, SubbandCut, TrackChunk, TreeLevel,
};
use super::sieve::SieveTable;
use crate::screen::gaussian_limits::GaussianLimits;
use crate::screen::opencl::runtime::{Global, Kernel, KernelArguments, KernelParameter, kernel_arguments};
use crate::screen::shared::{Char2, Float2, Float4, Uint2, Uint4};
use crate::screen::{Fault, Stage};

// Each of the search's kernels also takes `first_group` and `tally` before these, which the queue passes.
kernel_arguments! {
    // kernels/transform/spectra.cl
    SpectraArgs = Stage::Spectra.name() => {
        samples: Global<'a, Complex32>,
        chirps: Global<'a, u64>,
        first_slot: u32,
        pairs: u32,
        spectra_per_pair: u32,
        fft_len: u32,
        peaks: Global<'a, Float2>,
        first_peak: u32,
        powers: Global<'a, f32>,
        keeps_powers: u32,
    }

    // kernels/transform/passes.cl
    ColumnsArgs = Stage::Columns.name() => {
        samples: Global<'a, Complex32>,
        chirps: Global<'a, u64>,
        first_slot: u32,
        pairs: u32,
        shifts: u32,
        first_spectrum: u32,
        spectra_per_pair: u32,
        energies: Global<'a, f32>,
        scratch: Global<'a, StoredPoint>,
    }

    RowsArgs = Stage::Rows.name() => {
        first_spectrum: u32,
        spectra_per_pair: u32,
        energies: Global<'a, f32>,
        scratch: Global<'a, StoredPoint>,
        peaks: Global<'a, Float2>,
        first_peak: u32,
        powers: Global<'a, f32>,
        keeps_powers: u32,
    }

    // kernels/transform/autocorr.cl
    RowsToAutocorrArgs = Stage::RowsToAutocorr.name() => {
        first_spectrum: u32,
        spectra_per_pair: u32,
        energies: Global<'a, f32>,
        scratch: Global<'a, StoredPoint>,
        peaks: Global<'a, Float2>,
        first_peak: u32,
        transformed: Global<'a, StoredPoint>,
    }

    AutocorrRowsArgs = Stage::AutocorrRows.name() => {
        transformed: Global<'a, StoredPoint>,
        peaks: Global<'a, Float2>,
        first_peak: u32,
    }

    // kernels/detect/crests.cl
    RowsInPlaceArgs = Stage::RowsInPlace.name() => {
        scratch: Global<'a, StoredPoint>,
    }

    CrestsArgs = Stage::Crests.name() => {
        scratch: Global<'a, StoredPoint>,
        spectra: u32,
        lead_power: f32,
        first_coarse_peak: u32,
        coarse_peaks: Global<'a, RawCoarsePeak>,
    }

    // kernels/transform/envelopes.cl
    RowsToEnvelopesArgs = Stage::RowsToEnvelopes.name() => {
        scratch: Global<'a, StoredPoint>,
        transformed: Global<'a, StoredPoint>,
    }

    EnvelopesArgs = Stage::Envelopes.name() => {
        transformed: Global<'a, StoredPoint>,
        spectra: u32,
        first_coarse_peak: u32,
        coarse_peaks: Global<'a, RawCoarsePeak>,
    }

    // kernels/detect/peaks.cl
    PeaksArgs = Stage::Peaks.name() => {
        part_peaks: Global<'a, Float2>,
        kind: u32,
        first_slot: u32,
        first_spectrum: u32,
        spectra: u32,
        parts: u32,
        fft_len: u32,
        silence: f32,
        slack: f32,
        least_score: f32,
        energies: Global<'a, f32>,
        spot_check_spectrum: u32,
        records: Global<'a, PairRecord>,
    }

    // kernels/detect/gaussians.cl
    RunsArgs = Stage::Runs.name() => {
        powers: Global<'a, f32>,
        pairs: u32,
        fft_len: u32,
        spectra: u32,
        run_len: u32,
        sums: Global<'a, f32>,
    }

    GaussiansArgs = Stage::Gaussians.name() => {
        powers: Global<'a, f32>,
        weights: Global<'a, f32>,
        scores: Global<'a, Float2>,
        limits: GaussianLimits,
        first_slot: u32,
        pairs: u32,
        fft_len: u32,
        rows_per_pair: u32,
        rows_per_point: u32,
        records: Global<'a, PairRecord>,
    }

    // kernels/detect/sieve.cl
    SieveArgs = Stage::Sieve.name() => {
        powers: Global<'a, f32>,
        strips: StripLayout,
        records: Global<'a, PairRecord>,
        sieved: Global<'a, Uint2>,
        table: SieveTable,
    }

    // kernels/detect/segments.cl
    SegmentsArgs = Stage::Segments.name() => {
        powers: Global<'a, f32>,
        strips: StripLayout,
        records: Global<'a, PairRecord>,
        sieved: Global<'a, Uint2>,
        means: Global<'a, StripMeans>,
        fixed_powers: Global<'a, Uint4>,
        slices: u32,
        high_threshold: f32,
    }

    // kernels/detect/pulses.cl
    PulsesArgs = Stage::Pulses.name() => {
        powers: Global<'a, f32>,
        strips: StripLayout,
        records: Global<'a, PairRecord>,
        sieved: Global<'a, Uint2>,
        means: Global<'a, StripMeans>,
        fixed_powers: Global<'a, Uint4>,
        table: FoldTable,
        trees: Global<'a, Uint2>,
        thresholds: Global<'a, f32>,
        least_score: f32,
        work_items: u32,
    }

    // kernels/transform/tone_spectra.cl
    ToneColumnsArgs = Stage::ToneColumns.name() => {
        samples: Global<'a, Char2>,
        samples_len: u32,
        first_chirp: u64,
        chirp_step: u64,
        rates: u32,
        rows: u32,
        polarisations: u32,
        sample_scale: f32,
        scratch: Global<'a, StoredPoint>,
    }

    ToneRowsArgs = Stage::ToneRows.name() => {
        scratch: Global<'a, StoredPoint>,
        spectra: Global<'a, StoredPoint>,
    }

    // kernels/detect/tone_cells.cl
    ToneCellsArgs = Stage::ToneCells.name() => {
        spectra: Global<'a, Uint4>,
        groups: RateGroups,
        skew: RowSkew,
        level: TreeLevel,
        cell_pairs: Global<'a, u32>,
    }

    // kernels/detect/tracks.cl
    TracksArgs = Stage::Tracks.name() => {
        cell_pairs: Global<'a, u32>,
        ratio_table: Global<'a, f32>,
        chunk: TrackChunk,
        all_states: Global<'a, f32>,
        tops: Global<'a, u32>,
    }

    // kernels/detect/second_stage.cl
    ClosePathsArgs = Stage::ClosePaths.name() => {
        parts: Global<'a, u16>,
        below: TreeLevel,
        search: BlockSearch,
        tops: Global<'a, u32>,
        first_zone_top: u32,
        lists: Global<'a, Uint2>,
        first_list: u32,
    }

    SecondStageArgs = Stage::SecondStage.name() => {
        lists: Global<'a, Uint2>,
        skew: RowSkew,
        spectra: Global<'a, u32>,
        tables: Global<'a, u32>,
        search: BlockSearch,
        tops: Global<'a, u32>,
        first_top: u32,
    }

    // kernels/detect/tones.cl
    JoinRowsArgs = Stage::JoinRows.name() => {
        parts: Global<'a, u32>,
        below: TreeLevel,
        joined: Global<'a, u32>,
        above: TreeLevel,
        indices_per_item: u32,
    }

    LastSumsArgs = Stage::LastSums.name() => {
        parts: Global<'a, u32>,
        below: TreeLevel,
        rows: u32,
        part_rows: u32,
        zones: u32,
        slices: u32,
        tops: Global<'a, u32>,
        first_top: u32,
    }

    // kernels/detect/line_sums.cl
    LineGainsArgs = Stage::LineGains.name() => {
        cells: Global<'a, u16>,
        sums: LineSums,
        gains: Global<'a, u32>,
    }

    LineSumsArgs = Stage::LineSums.name() => {
        cells: Global<'a, u16>,
        sums: LineSums,
        gains: Global<'a, u32>,
        plan: Global<'a, u32>,
        tops: Global<'a, u32>,
    }

    // kernels/lib/fixed_fft.cl
    FftPassArgs = Stage::FftPass.name() => {
        inputs: Global<'a, Float2>,
        first_input: u32,
        pitch: u32,
        pass: FftPass,
        tables: Global<'a, u32>,
        out: Global<'a, Float2>,
    }

    // kernels/front_end/unpack.cl
    UnpackArgs = Stage::Unpack.name() => {
        packed: Global<'a, u32>,
        run: PackedRun,
        code_values: Global<'a, f32>,
        samples: Global<'a, Float2>,
        powers: Global<'a, Float2>,
    }

    BlankArgs = Stage::Blank.name() => {
        bursts: Global<'a, Uint2>,
        samples: Global<'a, Float2>,
        len: u32,
    }

    // kernels/front_end/channelise.cl
    CutPiecesArgs = Stage::CutPieces.name() => {
        spectra: Global<'a, Float2>,
        cut: SubbandCut,
        bank: Global<'a, u32>,
        pass: FftPass,
        tables: Global<'a, u32>,
        pieces: Global<'a, u32>,
    }

    // kernels/front_end/noise.cl
    FrameSpectraArgs = Stage::FrameSpectra.name() => {
        pieces: Global<'a, u32>,
        framed: FramedPieces,
        window: Global<'a, f32>,
        pass: FftPass,
        tables: Global<'a, u32>,
        out: Global<'a, Float2>,
    }

    SampledBinsArgs = Stage::SampledBins.name() => {
        spectra: Global<'a, Float2>,
        framed: FramedPieces,
        sampled: Global<'a, u32>,
        count: u32,
        out: Global<'a, Float2>,
    }

    FrameLevelsArgs = Stage::FrameLevels.name() => {
        spectra: Global<'a, Float2>,
        framed: FramedPieces,
        reciprocals: Global<'a, f32>,
        frames: Global<'a, Float2>,
    }

    RunSumsArgs = Stage::RunSums.name() => {
        spectra: Global<'a, Float2>,
        framed: FramedPieces,
        reciprocals: Global<'a, f32>,
        frames: Global<'a, Float2>,
        sums: Global<'a, f32>,
    }

    // kernels/front_end/whiten.cl
    WhitenFramesArgs = Stage::WhitenFrames.name() => {
        spectra: Global<'a, Float2>,
        framed: FramedPieces,
        gains: Global<'a, u32>,
        slots: u32,
        scale: f32,
        out: Global<'a, Float2>,
    }

    JoinFramesArgs = Stage::JoinFrames.name() => {
        pieces: Global<'a, u32>,
        framed: FramedPieces,
        window: Global<'a, f32>,
        gains: Global<'a, u32>,
        slots: Global<'a, Float2>,
        count: u32,
        words: u32,
        out: Global<'a, u32>,
    }

    // kernels/detect/checksum.cl
    ChecksumArgs = Stage::Checksum.name() => {
        words: Global<'a, u32>,
        len: u32,
        words_per_item: u32,
    }
}

// The kernels of kernels/measure.cl take only these.
kernel_arguments! {
    NativePhasorsArgs = "native_phasors" => { values: Global<'a, Complex32>, phase_step: u32 }
    CopyArgs = "copy" => { from: Global<'a, Float4>, to: Global<'a, Float4> }
    ReadLocalArgs = "read_local" => { sums: Global<'a, Uint4>, rounds: u32 }
}
