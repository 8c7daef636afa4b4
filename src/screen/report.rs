//! Defines the [`Screen`] trait, which the CPU and OpenCL both implement, and the report that a screen answers with.

use std::any::Any;

use super::coarse_pass::{CoarsePass, CoarseReport};
use super::tones::ToneReport;
use super::upcoming::{ReadySignal, UpcomingWork};
use super::{Candidate, Fault, Profile, ScreenRequest};
use crate::cancel::CancelToken;
use crate::science::Kind;
use crate::science::tones::Subband;

pub trait Screen: Any {
    /// Begins to compile what some work needs, on up to this many threads, and returns at once.
    fn prepare(&mut self, _work: &[UpcomingWork], _threads: usize, _ready: ReadySignal) {}

    /// Names every place of a request that may report a signal or reach its floor.
    fn screen(&mut self, request: &ScreenRequest, cancel: &CancelToken) -> Result<Report, Fault>;

    /// Finds the peak of each spectrum at each coarse drift rate.
    fn coarse_pass(&mut self, coarse_pass: &CoarsePass, cancel: &CancelToken) -> Result<CoarseReport, Fault>;

    /// Bounds the sums of the paths in every zone of a subband.
    fn screen_tones(&mut self, subband: &Subband, cancel: &CancelToken) -> Result<ToneReport, Fault>;
}

/// The answer to a [`ScreenRequest`].
#[derive(Debug, Default)]
pub struct Report {
    /// The candidates in search order, with each place once.
    pub candidates: Vec<Candidate>,
    /// Whether there were more than the request had room for, so that some are missing.
    pub full: bool,
    /// The searches, each with its FFT length, that a device could not hold and left to the CPU.
    pub left_to_cpu: Vec<(Kind, usize)>,
    /// The most that was added to the root of a spike's or autocorrelation's score, for 16-bit floats.
    pub slack: f32,
    /// For each of the request's spot checks, the estimates of its spike and of its autocorrelation. An entry is
    /// `None` if no device transformed that spectrum.
    pub spot_check_estimates: Vec<Option<[f32; 2]>>,
    pub profile: Profile,
}
