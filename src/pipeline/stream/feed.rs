//! The [`Feed`] trait, through which a stream's search gets its samples from a pipe or from a growing file.

use std::ops::RangeInclusive;

use rayon::ThreadPool;

use crate::cancel::CancelToken;
use crate::error::Error;
use crate::frontend::stretches::LONGEST_SINGLE;
use crate::input::Recording;
use crate::model::Hit;
use crate::pipeline::SearchOptions;
use crate::pipeline::tones::TonePlan;

/// Making I/Q of real samples looks this many samples before and after.
const CONVERSION_SAMPLES: f64 = 8192.0;

#[derive(Clone, Copy, PartialEq)]
pub enum FeedKind {
    /// Its writer waits for the search.
    WaitingPipe,
    /// Its writer cannot wait, so what is not searched in time is lost.
    LivePipe,
    GrowingFile,
}

/// How far a stream has come, or how far a round searches it.
#[derive(Clone, Copy)]
pub struct Horizon {
    /// The time from the stream's start.
    pub until_s: f64,
    /// Whether nothing more will follow.
    pub is_end: bool,
}

/// The times by which a stream's rounds are laid out.
#[derive(Clone, Copy)]
pub struct StreamTiming {
    pub stretch_s: f64,
    /// The time of one sample or spectrum.
    pub sample_s: f64,
    /// How far beyond a stretch its search reads.
    pub margin_s: f64,
}

impl StreamTiming {
    pub fn new(recording: &Recording, options: &SearchOptions) -> Self {
        if let Some(source) = recording.filterbank() {
            let stretch_s = options.integration_s.max(source.spectrum_s);
            return Self { stretch_s, sample_s: source.spectrum_s, margin_s: 0.0 };
        }
        let rate = recording.runs().map(|samples| samples.stream().rate).fold(f64::INFINITY, f64::min);
        let margin_s = if recording.metadata.is_real { CONVERSION_SAMPLES / rate } else { 0.0 };
        Self { stretch_s: TonePlan::stretch_len(options, rate) / rate, sample_s: rate.recip(), margin_s }
    }

    /// The time from the start of one stretch to that of the next.
    pub fn step_s(self) -> f64 {
        self.stretch_s / 2.0
    }

    /// Nothing can be planned until this much has come, since a shorter stream is a single stretch.
    pub fn first_round_s(self) -> f64 {
        LONGEST_SINGLE * self.stretch_s + 2.0 * self.sample_s
    }

    /// No later round needs the samples that lie this far before a horizon.
    pub fn lookback_s(self) -> f64 {
        self.first_round_s() + self.margin_s
    }
}

/// Tells a feed what the search has finished with.
pub struct SettledSamples<'a> {
    /// The samples before this time have been searched, and the results are saved.
    pub until_s: f64,
    pub recording: &'a Recording,
    pub hits: &'a [Hit],
    pub pool: &'a ThreadPool,
    pub memory_bytes: usize,
    pub cancel: &'a CancelToken,
}

pub trait Feed: Sync {
    fn kind(&self) -> FeedKind;

    /// The search can go on once the first of these times has come, and could use all of them. Returns how far it may
    /// go in one round.
    fn ask_for(&self, seconds: RangeInclusive<f64>) -> f64;

    fn arrival(&self) -> Horizon;

    /// All that has come. What is still there of the time up to `until_s` stays until it is settled.
    fn recording(&self, until_s: f64) -> Result<Recording, Error>;

    fn settle(&self, _samples: &SettledSamples) -> Result<(), Error> {
        Ok(())
    }

    /// What has ended the input early, if anything has.
    fn take_failure(&self) -> Option<Error>;
}
