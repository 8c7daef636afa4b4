//! The [`Source`] trait, through which the voltages of every format are read.
//!
//! A source has *streams*: one for each polarisation, channel, antenna and tuning. A stream consists of *runs* of
//! consecutive samples. Each run knows its true time, so samples that the recorder lost leave a gap and shift nothing.

use std::io;
use std::sync::Arc;

use fearless_simd::{Level, dispatch};
use num_complex::Complex32;

use super::encoding::CodeValues;
use crate::model::StreamId;

/// The largest value that is taken for a sample; anything beyond would overflow its power.
const LARGEST_VALUE: f32 = 1e15;

pub trait Source: Send + Sync {
    fn streams(&self) -> &[Stream];

    /// Fills `out` with I/Q baseband from sample `first` of a run on, which must have that many.
    fn read(&self, stream: usize, run: usize, first: u64, out: &mut [Complex32]) -> io::Result<()>;

    /// As [`Self::read`], for a search's fingerprint. Stored searches are found by that, so these bits must never change.
    fn read_excerpt(&self, stream: usize, run: usize, first: u64, out: &mut [Complex32]) -> io::Result<()> {
        self.read(stream, run, first, out)
    }

    /// As [`Self::read`], for a source whose samples are two codes of up to a byte. Any other returns `None`.
    fn read_codes(
        &self,
        _stream: usize,
        _run: usize,
        _first: u64,
        _out: &mut [[u8; 2]],
    ) -> io::Result<Option<CodeValues>> {
        Ok(None)
    }
}

/// The samples of one polarisation at one tuning.
#[derive(Clone, Debug, PartialEq)]
pub struct Stream {
    pub id: StreamId,
    /// Samples per second.
    pub rate: f64,
    pub center_hz: f64,
    /// The runs, in order of time. What lies between two of them is a gap.
    pub runs: Vec<Run>,
}

/// Samples that follow each other in time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Run {
    /// The time of the first sample, from the start of the recording.
    pub start_s: f64,
    pub samples: u64,
    /// The SigMF capture that it starts with, unless that is the first.
    pub capture: Option<usize>,
}

impl Run {
    /// The time at which the last sample ends, given the stream's sample rate.
    pub(super) fn end_s(self, rate: f64) -> f64 {
        self.start_s + self.samples as f64 / rate
    }
}

impl Stream {
    pub fn band_hz(&self) -> std::ops::Range<f64> {
        self.center_hz - self.rate / 2.0..self.center_hz + self.rate / 2.0
    }

    /// Makes a stream of one run that starts with the recording.
    pub fn unbroken(id: StreamId, rate: f64, center_hz: f64, samples: u64) -> Self {
        Self { id, rate, center_hz, runs: vec![Run { start_s: 0.0, samples, capture: None }] }
    }
}

/// One run of a source, ready to be read.
#[derive(Clone)]
pub struct Samples {
    source: Arc<dyn Source>,
    stream: usize,
    run: usize,
}

impl Samples {
    /// Every run of every stream of a source.
    pub fn of_each_run(source: &Arc<dyn Source>) -> impl Iterator<Item = Self> {
        source.streams().iter().enumerate().flat_map(move |(stream, Stream { runs, .. })| {
            (0..runs.len()).map(move |run| Self { source: Arc::clone(source), stream, run })
        })
    }

    pub fn stream(&self) -> &Stream {
        &self.source.streams()[self.stream]
    }

    pub fn run(&self) -> Run {
        self.stream().runs[self.run]
    }

    /// Its time, from the start of the recording.
    pub fn seconds(&self) -> std::ops::Range<f64> {
        self.run().start_s..self.run().end_s(self.stream().rate)
    }

    /// A name for messages, such as `channel 3`. It is empty for a recording's only run.
    pub fn label(&self) -> String {
        self.stream().id.label(self.run().capture)
    }

    /// Fills `out` from sample `first` on. Samples that are not finite numbers become 0, and their count is returned.
    pub fn read(&self, first: u64, out: &mut [Complex32]) -> io::Result<usize> {
        self.source.read(self.stream, self.run, first, out)?;
        Ok(zero_bad_samples(out))
    }

    /// See [`Source::read_excerpt`].
    pub fn read_excerpt(&self, first: u64, out: &mut [Complex32]) -> io::Result<usize> {
        self.source.read_excerpt(self.stream, self.run, first, out)?;
        Ok(zero_bad_samples(out))
    }

    /// See [`Source::read_codes`].
    pub fn read_codes(&self, first: u64, out: &mut [[u8; 2]]) -> io::Result<Option<CodeValues>> {
        self.source.read_codes(self.stream, self.run, first, out)
    }
}

/// Sets the samples that are not finite numbers, or are absurdly large, to 0. Returns how many there were.
pub(super) fn zero_bad_samples(samples: &mut [Complex32]) -> usize {
    let is_good = |part: &f32| part.abs() < LARGEST_VALUE;
    // Nearly always every sample is good, which a loop without branches tells quickly.
    let parts: &[f32] = bytemuck::cast_slice(samples);
    if dispatch!(Level::new(), _ => parts.iter().fold(true, |good_so_far, part| good_so_far & is_good(part))) {
        return 0;
    }
    let mut bad_count = 0;
    for sample in samples.iter_mut().filter(|sample| !is_good(&sample.re) || !is_good(&sample.im)) {
        *sample = Complex32::ZERO;
        bad_count += 1;
    }
    bad_count
}
