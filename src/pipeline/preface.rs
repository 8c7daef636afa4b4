//! What a report says before its hits: the facts, the search's sensitivity, and a coarse spectrogram.
//!
//! A preface is stored in the manifest, so that a report can be written where the recording is not at hand.

use rayon::ThreadPool;

use super::facts::{facts, warnings};
use super::limits::depth;
use super::overview::overview;
use super::plan::SearchPlan;
use crate::cancel::CancelToken;
use crate::error::Error;
use crate::model::Limit;
use crate::refine::downconverter::Downconverter;
use crate::report::overview::Overview;

/// The name of the facts that are warnings.
pub const WARNING: &str = "Warning";

#[derive(Clone)]
pub struct Preface {
    /// Each fact is a name and its text.
    pub facts: Vec<(String, String)>,
    pub overview: Overview,
    pub limits: Vec<Limit>,
}

impl Preface {
    pub fn new(plan: &SearchPlan, pool: &ThreadPool, cancel: &CancelToken) -> Result<Self, Error> {
        let SearchPlan { recording, options, .. } = plan;
        let overview = pool
            .install(|| overview(recording, options.band_of(recording), options.seconds_of(recording)))
            .map_err(Error::reading(&plan.recording.path))?;
        Self::with_overview(plan, overview, pool, cancel)
    }

    pub fn with_overview(
        plan: &SearchPlan,
        overview: Overview,
        pool: &ThreadPool,
        cancel: &CancelToken,
    ) -> Result<Self, Error> {
        let downconverter = Downconverter::new(&plan.recording, pool, plan.options.memory, cancel);
        let limits = depth(plan, &downconverter)?.limits;
        let facts = facts(plan).into_iter().chain(describe_limits(&limits).map(|text| ("Weakest tone", text)));
        Ok(Self { facts: facts.map(|(name, value)| (name.into(), value)).collect(), overview, limits }
            .with_warnings(plan))
    }

    /// Adds the warnings that are new. Some come to light only as the recording is read.
    pub fn with_warnings(mut self, plan: &SearchPlan) -> Self {
        warnings(plan).for_each(|line| self.add(WARNING, line));
        self
    }

    /// Adds a warning, and shows it to the user at once.
    pub fn warn(&mut self, warning: &str) {
        log::warn!("warning: {warning}");
        self.add(WARNING, warning);
    }

    /// Adds a fact, unless it is there already.
    pub fn add(&mut self, name: &str, value: &str) {
        if !self.facts.iter().any(|(known_name, known_value)| known_name == name && known_value == value) {
            self.facts.push((name.into(), value.into()));
        }
    }
}

/// The limit for a steady tone, and for the fastest if that is clearly worse.
fn describe_limits(limits: &[Limit]) -> Option<String> {
    let (slowest, fastest) = (limits.first()?, limits.last()?);
    // Adding 0 turns −0 into 0.
    let tenths = |limit: &Limit| (10.0 * limit.cn0_db_hz).round() / 10.0 + 0.0;
    let mut text = format!("about {:.1} dB-Hz", tenths(slowest));
    if fastest.cn0_db_hz > slowest.cn0_db_hz + 0.2 {
        text += &format!(" without drift and {:.1} at ±{} Hz/s", tenths(fastest), fastest.drift_hz_per_s);
    }
    Some(text + ", at which half of the steady ones that last throughout are found")
}
