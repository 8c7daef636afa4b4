//! Where a screen's time went.

use std::collections::BTreeMap;
use std::time::Instant;

/// The device's stages come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Stage {
    Spectra,
    Columns,
    Rows,
    RowsToAutocorr,
    AutocorrRows,
    RowsInPlace,
    /// On the CPU, with their transforms.
    Crests,
    RowsToEnvelopes,
    Envelopes,
    Peaks,
    Runs,
    Gaussians,
    Sieve,
    Segments,
    Pulses,
    ToneColumns,
    ToneRows,
    JoinRows,
    /// On the CPU, the whole tree.
    LastSums,
    Checksum,
    /// On the CPU: dechirp, transform and power.
    Fft,
    Autocorr,
    /// On the host, around the screening of tones.
    Channelise,
    Flatten,
    Probes,
    Decide,
}

impl Stage {
    pub const ON_DEVICE: [Self; 20] = [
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
        Self::JoinRows,
        Self::LastSums,
        Self::Checksum,
    ];

    /// On a device, this is the kernel's name too.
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
            Self::JoinRows => "join_rows",
            Self::LastSums => "last_sums",
            Self::Checksum => "checksum",
            Self::Fft => "fft",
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
    /// By stage and FFT length: the device's time, or the sum over the CPU's threads.
    pub seconds: BTreeMap<(Stage, usize), f64>,
    /// Each device launch but a kernel's first.
    pub launch_seconds: Vec<f32>,
}

impl Profile {
    pub fn add(&mut self, stage: Stage, fft_len: usize, seconds: f64) {
        *self.seconds.entry((stage, fft_len)).or_default() += seconds;
    }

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

    pub fn by_stage(&self) -> BTreeMap<Stage, f64> {
        let mut totals = BTreeMap::new();
        for (&(stage, _), seconds) in &self.seconds {
            *totals.entry(stage).or_default() += seconds;
        }
        totals
    }
}
