//! A blind region is a part of the band and of the time in which a search could not have found a tone at its stated
//! limit. A limit is worth only as much as the list of these.

use std::ops::Range;

#[derive(Clone, Debug, PartialEq)]
pub struct BlindRegion {
    pub hz: Range<f64>,
    pub seconds: Range<f64>,
    pub reason: BlindReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BlindReason {
    /// The user has excluded it.
    Masked,
    /// Nothing was recorded, or too little to be searched.
    Gap,
    /// It was recorded for so much less time than the rest that a tone must be over a decibel stronger.
    Short,
    /// The samples or the powers are zero, constant or not numbers.
    Dead,
    /// It is the middle of a filterbank's coarse channel, which is ignored.
    Dc,
    /// The band is so steep, uneven or quiet that a tone must be over a decibel stronger.
    Uneven,
    /// The noise is far above that of most of the band, as under wide interference.
    Raised,
    /// A stronger signal lies there.
    Covered,
    /// A wideband burst was blanked.
    Burst,
    /// Its shard or its unit has not been searched.
    Missing,
    /// A stream came faster than tones could be searched for.
    Skipped,
    /// A stream left no time for the other kinds. This hides no tone.
    SkippedKinds,
}

impl BlindReason {
    pub const ALL: [Self; 12] = [
        Self::Masked,
        Self::Gap,
        Self::Short,
        Self::Dead,
        Self::Dc,
        Self::Uneven,
        Self::Raised,
        Self::Covered,
        Self::Burst,
        Self::Missing,
        Self::Skipped,
        Self::SkippedKinds,
    ];

    /// The text of the `reason` column.
    pub fn name(self) -> &'static str {
        match self {
            Self::Masked => "masked",
            Self::Gap => "gap",
            Self::Short => "short",
            Self::Dead => "dead",
            Self::Dc => "dc",
            Self::Uneven => "uneven",
            Self::Raised => "raised",
            Self::Covered => "covered",
            Self::Burst => "burst",
            Self::Missing => "missing",
            Self::Skipped => "skipped",
            Self::SkippedKinds => "skipped-kinds",
        }
    }
}

impl BlindRegion {
    /// The part of it that lies within some band and time, if any does.
    pub fn within(self, hz: &Range<f64>, seconds: &Range<f64>) -> Option<Self> {
        let common = |a: Range<f64>, b: &Range<f64>| {
            Some(a.start.max(b.start)..a.end.min(b.end)).filter(|both| !both.is_empty())
        };
        Some(Self { hz: common(self.hz, hz)?, seconds: common(self.seconds, seconds)?, reason: self.reason })
    }
}

/// The strength at which a search finds half of the steady tones that drift at some rate, of either sign.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limit {
    pub drift_hz_per_s: f64,
    pub cn0_db_hz: f64,
}
