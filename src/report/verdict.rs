//! The outcome of a cadence for each signal, and the tables `events.csv`, `unsure.csv` and `rejected.csv` that list the
//! outcomes.
//!
//! A cadence has scans ON and OFF a target. A signal that only the ON scans show is an *event*. One that they disprove
//! is rejected, usually as radio-frequency interference (RFI). Of the rest the scans cannot tell.

use std::fmt;
use std::io::{self, Write};

use serde::Serialize;

use super::summary::summary;
use super::tables::{self, COLUMNS, Field};
use crate::model::Hit;

/// A signal that was found in an ON scan of a cadence, and how it fared in the others.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Verdict {
    /// Its strongest hit, on the track that fits all ON scans. The time counts from the first scan's start, and
    /// `sigma` is that of the ON scans together.
    pub hit: Hit,
    /// The scan that has that hit, counted from 1.
    pub scan: usize,
    /// That hit's row in the scan's own table of hits, counted from 1.
    pub hit_number: usize,
    /// Its significance in each scan. There is none where a scan has no data on its track, or was not needed.
    pub sigmas: Vec<Option<f64>>,
    /// Why it is rejected or unsure, or `None` for an event.
    pub rejection: Option<Rejection>,
    /// The scans and the numbers of its hits in the other ON scans. They are not kept for a rejected signal.
    pub(crate) other_hits: Box<[(usize, usize)]>,
}

/// The three kinds of verdict, in the order in which they are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    /// The ON scans have it, and the OFF scans show that it is absent or far weaker there.
    Event,
    /// The scans cannot tell.
    Unsure,
    /// It is in the OFF scans, or not in the ON scans.
    Rejected,
}

/// Why a signal is no event. It displays as the `reason` column has it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rejection {
    /// What speaks against it.
    pub reason: Reason,
    /// The scans that show this, counted from 1.
    pub scans: Vec<usize>,
    pub(crate) outcome: Outcome,
}

/// What speaks against a signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// An OFF scan has a hit on its track.
    InOff,
    /// OFF scans have power on its track, though too little for a hit.
    FaintInOff,
    /// An ON scan has nothing on its track.
    MissingFromOn,
    /// In an OFF scan, other signals hide most of its track.
    CoveredInOff,
    /// Too few scans hold its frequency.
    Unchecked,
    /// OFF scans have it, but 10 to 20 dB weaker, as either interference or a source in a sidelobe can be.
    WeakerInOff,
    /// The OFF scans are dead on its track, or too noisy to show it.
    NoisyInOff,
    /// The other ON scans are dead, noisy or covered on its track.
    HiddenInOn,
    /// It is too faint for the OFF scans' searches to settle, and their recordings are not at hand.
    NotMeasured,
    /// In a survey, its observation is no part of any cadence.
    NoOffScan,
}

impl Outcome {
    pub(crate) const ALL: [Self; 3] = [Self::Event, Self::Unsure, Self::Rejected];

    /// Its name in the catalogue.
    pub fn name(self) -> &'static str {
        match self {
            Self::Event => "event",
            Self::Unsure => "unsure",
            Self::Rejected => "rejected",
        }
    }

    /// Those of some verdicts that have this outcome. They must be in order of rank.
    pub(crate) fn among(self, verdicts: &[Verdict]) -> &[Verdict] {
        let first = verdicts.partition_point(|verdict| verdict.outcome() < self);
        &verdicts[first..verdicts.partition_point(|verdict| verdict.outcome() <= self)]
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let words = match self.reason {
            Reason::InOff => "present in OFF",
            Reason::FaintInOff => "under the threshold, but present in OFF",
            Reason::MissingFromOn => "missing from ON",
            Reason::CoveredInOff => "covered by other signals in OFF",
            Reason::Unchecked => "outside the band or the time of",
            Reason::WeakerInOff => "weaker, but present in OFF",
            Reason::NoisyInOff => "dead or too noisy in OFF",
            Reason::HiddenInOn => "could not be seen in ON",
            Reason::NotMeasured => "too faint to judge without the recording of",
            Reason::NoOffScan => return out.write_str("no OFF scan or other beam"),
        };
        let scans = Vec::from_iter(self.scans.iter().map(usize::to_string));
        write!(out, "{words} scan{} {}", if scans.len() > 1 { "s" } else { "" }, scans.join(" "))
    }
}

impl Verdict {
    /// Whether it is an event, unsure or rejected.
    pub fn outcome(&self) -> Outcome {
        self.rejection.as_ref().map_or(Outcome::Event, |rejection| rejection.outcome)
    }

    /// Its id is that of its strongest hit. `id_prefixes` has what the ids of each scan's hits start with.
    pub(crate) fn id(&self, id_prefixes: &[&str]) -> String {
        format!("{}{}", id_prefixes[self.scan - 1], self.hit_number)
    }

    /// Describes it in one line.
    pub(crate) fn summary(&self) -> String {
        summary(&self.hit) + &self.rejection.as_ref().map(|rejection| format!("; {rejection}")).unwrap_or_default()
    }

    /// The cells of its row: the hit's, then the significance in each scan, then the reason unless it is an event.
    pub(super) fn fields(&self) -> impl Iterator<Item = Field> {
        let sigmas = self.sigmas.iter().map(|&sigma| Field::rounded(sigma, 1e2));
        let reason = self.rejection.as_ref().map(|rejection| Field::Text(rejection.to_string()));
        tables::fields(&self.hit).into_iter().chain(sigmas).chain(reason)
    }
}

fn columns(scans: usize, has_reason: bool) -> Vec<String> {
    let sigmas = (1..=scans).map(|scan| format!("sigma_{scan}"));
    COLUMNS.map(String::from).into_iter().chain(sigmas).chain(has_reason.then(|| "reason".into())).collect()
}

/// A verdict serialises as a map with the columns of the table that it belongs in.
impl Serialize for Verdict {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(columns(self.sigmas.len(), self.rejection.is_some()).into_iter().zip(self.fields()))
    }
}

pub fn write_csv(out: &mut dyn Write, scans: usize, verdicts: &[Verdict], outcome: Outcome) -> io::Result<()> {
    tables::write_rows(out, &columns(scans, outcome != Outcome::Event), verdicts.iter().map(Verdict::fields))
}
