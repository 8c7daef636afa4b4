//! Records where a screen's time went, by stage and FFT length.

use std::collections::BTreeMap;
use std::time::Instant;

/// A part of the work that is timed by itself. The device's stages come first, and each is one of the kernels that
/// `docs/architecture.md` lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(clippy::enum_variant_names, reason = "`SecondStage` has the name of its kernel")]
pub enum Stage {
    Spectra,
    Columns,
    Rows,
    RowsToAutocorr,
    AutocorrRows,
    RowsInPlace,
    /// Finds the coarse pass's peaks. On the CPU, this includes that pass's transforms.
    Crests,
    RowsToEnvelopes,
    Envelopes,
    Peaks,
    /// Sums each bin's powers down to the few points that a Gaussian is fitted to.
    Runs,
    Gaussians,
    /// Lists the short segments that have enough power for a triplet or a pulse.
    Sieve,
    Segments,
    Pulses,
    ToneColumns,
    ToneRows,
    ToneCells,
    JoinRows,
    /// The Taylor tree's last level, with each zone's greatest sum. On the CPU, this is the whole tree.
    LastSums,
    Tracks,
    /// Lists the paths that the second stage confirms.
    ClosePaths,
    /// On the CPU, this includes the one before it, and the short spectra.
    SecondStage,
    /// These two sum a filterbank along straight lines.
    LineGains,
    LineSums,
    /// These are the front end of a recording.
    FftPass,
    Unpack,
    Blank,
    CutPieces,
    FrameSpectra,
    SampledBins,
    FrameLevels,
    RunSums,
    WhitenFrames,
    JoinFrames,
    Checksum,
    /// The CPU's dechirping, transform and powers.
    Fft,
    /// The CPU's powers at the drift rates that share a transform.
    Interpolation,
    /// The CPU's autocorrelation.
    Autocorr,
    /// This and the rest are the host's work around the screening of tones.
    Channelise,
    Flatten,
    /// Works out the exact sums of a few zones, against which a device is checked.
    Probes,
    Decide,
}

impl Stage {
    /// The stages that are kernels, each at the index of its own number.
    pub const ON_DEVICE: [Self; 36] = [
        Self::Spectra,
        Self::Columns,
        Self::Rows,
        Self::RowsToAutocorr,
        Self::AutocorrRows,
        Self::RowsInPlace,
        Self::Crests,
        Self::RowsToEnvelopes,
        Self::Envelopes,
        Self::Peaks,
        Self::Runs,
        Self::Gaussians,
        Self::Sieve,
        Self::Segments,
        Self::Pulses,
        Self::ToneColumns,
        Self::ToneRows,
        Self::ToneCells,
        Self::JoinRows,
        Self::LastSums,
        Self::Tracks,
        Self::ClosePaths,
        Self::SecondStage,
        Self::LineGains,
        Self::LineSums,
        Self::FftPass,
        Self::Unpack,
        Self::Blank,
        Self::CutPieces,
        Self::FrameSpectra,
        Self::SampledBins,
        Self::FrameLevels,
        Self::RunSums,
        Self::WhitenFrames,
        Self::JoinFrames,
        Self::Checksum,
    ];

    pub const OF_FRONT_END: [Self; 10] = [
        Self::FftPass,
        Self::Unpack,
        Self::Blank,
        Self::CutPieces,
        Self::FrameSpectra,
        Self::SampledBins,
        Self::FrameLevels,
        Self::RunSums,
        Self::WhitenFrames,
        Self::JoinFrames,
    ];

    /// The name in a benchmark's report. On a device, it is the kernel's name too.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Spectra => "spectra",
            Self::Columns => "columns",
            Self::Rows => "rows",
            Self::RowsToAutocorr => "rows_to_autocorr",
            Self::AutocorrRows => "autocorr_rows",
            Self::RowsInPlace => "rows_in_place",
            Self::Crests => "crests",
            Self::RowsToEnvelopes => "rows_to_envelopes",
            Self::Envelopes => "envelopes",
            Self::Peaks => "peaks",
            Self::Runs => "runs",
            Self::Gaussians => "gaussians",
            Self::Sieve => "sieve",
            Self::Segments => "segments",
            Self::Pulses => "pulses",
            Self::ToneColumns => "tone_columns",
            Self::ToneRows => "tone_rows",
            Self::ToneCells => "tone_cells",
            Self::JoinRows => "join_rows",
            Self::LastSums => "last_sums",
            Self::Tracks => "tracks",
            Self::ClosePaths => "close_paths",
            Self::SecondStage => "second_stage",
            Self::LineGains => "line_gains",
            Self::LineSums => "line_sums",
            Self::FftPass => "fft_pass",
            Self::Unpack => "unpack",
            Self::Blank => "blank",
            Self::CutPieces => "cut_pieces",
            Self::FrameSpectra => "frame_spectra",
            Self::SampledBins => "sampled_bins",
            Self::FrameLevels => "frame_levels",
            Self::RunSums => "run_sums",
            Self::WhitenFrames => "whiten_frames",
            Self::JoinFrames => "join_frames",
            Self::Checksum => "checksum",
            Self::Fft => "fft",
            Self::Interpolation => "interpolation",
            Self::Autocorr => "autocorr",
            Self::Channelise => "channelise",
            Self::Flatten => "flatten",
            Self::Probes => "probes",
            Self::Decide => "decide",
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// The time by stage and FFT length. It is the device's time, or the sum over the CPU's threads.
    pub seconds: BTreeMap<(Stage, usize), f64>,
    /// The time of each launch on a device, except a kernel's first.
    pub launch_seconds: Vec<f32>,
}

impl Profile {
    pub fn add(&mut self, stage: Stage, fft_len: usize, seconds: f64) {
        *self.seconds.entry((stage, fft_len)).or_default() += seconds;
    }

    /// Does some work, and adds the time that it took.
    pub fn time<T>(&mut self, stage: Stage, fft_len: usize, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let outcome = work();
        self.add(stage, fft_len, start.elapsed().as_secs_f64());
        outcome
    }

    pub fn merge(&mut self, other: Self) {
        for ((stage, fft_len), seconds) in other.seconds {
            self.add(stage, fft_len, seconds);
        }
        self.launch_seconds.extend(other.launch_seconds);
    }

    /// The seconds of each stage, over all FFT lengths.
    pub fn by_stage(&self) -> BTreeMap<Stage, f64> {
        let mut totals = BTreeMap::new();
        for (&(stage, _), seconds) in &self.seconds {
            *totals.entry(stage).or_default() += seconds;
        }
        totals
    }
}
