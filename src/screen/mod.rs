//! Screens: fast `f32` passes that name every place that might matter, and decide nothing.
//!
//! `docs/screens.md` argues that they cannot lose a signal.

pub mod cpu;
mod gate;
mod gaussian_gates;
pub mod opencl;
mod profile;
mod quanta;
mod sighting;

use std::ops::Range;
use std::sync::Arc;

pub use gate::{Control, Gate};
pub use profile::{Profile, Stage};
pub use sighting::Candidate;

use crate::science::{Bars, Kind, Pair, PerKind, Search};

/// The relative error that is allowed for in powers and their sums.
const MARGIN: f32 = 1e-3;

/// A transform's rounding errors follow the whole spectrum's amplitude, so a faint series needs
/// this much more for each time that its amplitude goes into the pair's.
const FAINT_MARGIN: f32 = 1e-5;

/// How far the root of a spike's or autocorrelation's score may be off after 16-bit floats.
pub const HALF_SLACK: f32 = 0.05;

/// Below [`crate::science::SILENCE`] by more than rounding can bridge.
const SILENCE: f32 = (crate::science::SILENCE / 4.0) as f32;

/// How many sightings a job may return.
pub const CAPACITY: usize = 1 << 18;

/// How far powers around `mean` may be off, in a pair whose mean power is `level`.
#[inline(always)]
fn margin(mean: f32, level: f32) -> f32 {
    MARGIN + FAINT_MARGIN * (level / mean).sqrt()
}

#[derive(Clone)]
pub struct Job {
    pub search: Arc<Search>,
    /// A run of the plan's pairs.
    pub pairs: Range<usize>,
    pub kinds: PerKind<bool>,
    pub bars: Bars,
    pub capacity: usize,
}

impl Job {
    fn pair(&self, index: usize) -> Pair {
        self.search.plan.pairs[index]
    }

    fn wants(&self, pair: Pair, kind: Kind) -> bool {
        self.kinds[kind] && self.search.plan.searches(pair, kind)
    }

    /// The least score of a spike, autocorrelation or pulse that must be named.
    fn bar(&self, kind: Kind) -> f32 {
        self.bars.score[kind].min(self.search.report_score(kind)).max(0.0) as f32
    }
}

#[derive(Debug, Default)]
pub struct Report {
    /// In search order, each place once.
    pub candidates: Vec<Candidate>,
    /// Whether there were more sightings than the job had room for, so that some are missing.
    pub full: bool,
    /// The searches, each with its FFT length, that a device could not hold and left to the CPU.
    pub left_to_cpu: Vec<(Kind, usize)>,
    /// The most that was added to the root of a spike's or autocorrelation's score, for 16-bit floats.
    pub slack: f32,
    pub profile: Profile,
}

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("{0}")]
    NoDevice(String),
    #[error("{call} failed with {} ({code})", cl3::error_codes::error_text(*code))]
    Call { call: &'static str, code: i32 },
    #[error("the {0} kernel failed to build")]
    Build(&'static str),
    #[error("the device did not answer within {0} s")]
    Timeout(u64),
    #[error("the device computed wrong values: {0}")]
    Wrong(String),
    #[error("the screen's thread ended unexpectedly")]
    Crashed,
    #[error("the job was withdrawn")]
    Withdrawn,
}

pub trait Screen {
    fn screen(&mut self, job: &Job, gate: &Gate) -> Result<Report, Fault>;
}
