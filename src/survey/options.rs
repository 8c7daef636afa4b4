//! The options of a survey, apart from those of its searches.

use std::path::PathBuf;
use std::str::FromStr;

use crate::error::{OptionError, OptionName, require};
use crate::input::OpenOptions;

/// How a [`survey`](super::survey) opens, groups and judges its observations.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SurveyOptions {
    /// What the files do not say. It holds for all of them, except that a pointing serves only those that have none.
    pub open: OpenOptions,
    /// The greatest drift rate, in Hz/s for each gigahertz of a recording's highest frequency. It takes the place of the
    /// search's.
    pub max_drift_nhz: Option<f64>,
    /// Leaves out the signals that drift by fewer Hz/s than this for each gigahertz of their frequency.
    pub min_drift_nhz: f64,
    /// The files that are not to be grouped by their headers. The catalogue remembers them.
    pub list: Vec<ListedScan>,
    /// Labels to add to the catalogue.
    pub labels: Vec<SignalLabel>,
    /// Hits of different targets share a frequency if they lie this close together. The default is 1000 Hz.
    pub shared_within_hz: f64,
    /// It takes this many targets to share a frequency. The default is 3.
    pub shared_targets: u32,
}

/// A file's place in a survey, as its user gives it.
#[derive(Clone, Debug, PartialEq)]
pub struct ListedScan {
    /// A recording, a result file or the folder of a finished search.
    pub path: PathBuf,
    /// Any name that the scans of one cadence share.
    pub cadence: String,
    /// With `None`, it is grouped by its headers again.
    pub role: Option<Role>,
}

/// The part that an observation has in its cadence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It points at the cadence's target.
    On,
    /// It points elsewhere.
    Off,
    /// It is one of several simultaneous beams, each of which is judged against the others.
    Beam,
    /// It has nothing to be compared with.
    Single,
    /// It is left out of the survey.
    Skip,
}

/// What a user thinks of a signal or of a candidate.
#[derive(Clone, Debug, PartialEq)]
pub struct SignalLabel {
    /// The `id` of a row of `candidates.csv`, or of the catalogue's `signals`.
    pub id: String,
    /// `None` leaves an earlier label as it is.
    pub label: Option<Label>,
    /// Any text. An empty one leaves an earlier note as it is, and the word `none` takes that away.
    pub note: String,
}

/// A user's own verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label {
    /// It deserves another look.
    Interesting,
    /// It is rejected, and is no candidate any more.
    Interference,
    /// The user cannot tell.
    Unsure,
    /// An earlier label is taken away.
    Withdrawn,
}

impl Default for SurveyOptions {
    fn default() -> Self {
        Self {
            open: OpenOptions::default(),
            max_drift_nhz: None,
            min_drift_nhz: 0.0,
            list: Vec::new(),
            labels: Vec::new(),
            shared_within_hz: 1000.0,
            shared_targets: 3,
        }
    }
}

impl SurveyOptions {
    pub(super) fn check(&self) -> Result<(), OptionError> {
        require(self.open.start.is_none(), OptionName::StartTime, || {
            "each recording has its own; search those that lack one first, and give their folders".into()
        })?;
        let is_drift = |nanohertz: f64| (0.0..f64::INFINITY).contains(&nanohertz);
        require(self.max_drift_nhz.is_none_or(is_drift), OptionName::MaxDrift, || "expected 0 or more".into())?;
        require(is_drift(self.min_drift_nhz), OptionName::MinDrift, || "expected 0 or more".into())?;
        require((10.0..=1e6).contains(&self.shared_within_hz), OptionName::SharedWithin, || {
            "expected 10 Hz to 1 MHz".into()
        })?;
        require(self.shared_targets >= 2, OptionName::SharedTargets, || "expected 2 or more".into())
    }
}

impl Role {
    /// Its name in a list and in the catalogue.
    pub fn name(self) -> &'static str {
        match self {
            Self::On => "on",
            Self::Off => "off",
            Self::Beam => "beam",
            Self::Single => "single",
            Self::Skip => "skip",
        }
    }
}

impl FromStr for Role {
    type Err = OptionError;

    fn from_str(text: &str) -> Result<Self, OptionError> {
        let mut roles = [Self::On, Self::Off, Self::Beam, Self::Single, Self::Skip].into_iter();
        let unknown =
            || format!("the role {:?} is none of on, off, beam, single, skip and auto", format!("{text:.40}"));
        let role = roles.find(|role| role.name().eq_ignore_ascii_case(text.trim()));
        role.ok_or_else(|| OptionError::wrong(OptionName::List, unknown()))
    }
}

impl Label {
    /// Its name in a table and in the catalogue.
    pub fn name(self) -> &'static str {
        match self {
            Self::Interesting => "interesting",
            Self::Interference => "interference",
            Self::Unsure => "unsure",
            Self::Withdrawn => "none",
        }
    }
}

impl FromStr for Label {
    type Err = OptionError;

    fn from_str(text: &str) -> Result<Self, OptionError> {
        let mut labels = [Self::Interesting, Self::Interference, Self::Unsure, Self::Withdrawn].into_iter();
        let unknown =
            || format!("{:?} is no label; use interesting, interference, unsure or none", format!("{text:.40}"));
        let label = labels.find(|label| label.name().eq_ignore_ascii_case(text.trim()));
        label.ok_or_else(|| OptionError::wrong(OptionName::Labels, unknown()))
    }
}
