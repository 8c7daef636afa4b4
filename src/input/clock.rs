//! When a recording starts.

use std::fmt;

use time::format_description::well_known::Rfc3339;
use time::{Date, Duration, OffsetDateTime, Time};

/// The Modified Julian Date of Unix time 0.
pub const UNIX_MJD: f64 = 40_587.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Start {
    Utc(OffsetDateTime),
    /// As a clock of an unknown zone showed it.
    Local(OffsetDateTime),
}

impl Start {
    pub fn utc(self) -> Option<OffsetDateTime> {
        if let Self::Utc(time) = self { Some(time) } else { None }
    }
}

impl fmt::Display for Start {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (Self::Utc(time) | Self::Local(time)) = self;
        let text = time.format(&Rfc3339).unwrap_or_default();
        match self {
            Self::Utc(_) => out.write_str(&text),
            Self::Local(_) => write!(out, "{}, local time", text.trim_end_matches('Z')),
        }
    }
}

/// A time such as `2025-11-15T17:34:32Z`. One without a zone is taken for UTC.
pub fn parse_utc(text: &str) -> Option<OffsetDateTime> {
    OffsetDateTime::parse(text, &Rfc3339).or_else(|_| OffsetDateTime::parse(&format!("{text}Z"), &Rfc3339)).ok()
}

/// None for a year that has no four digits.
pub fn after(time: OffsetDateTime, seconds: f64) -> Option<OffsetDateTime> {
    time.checked_add(Duration::checked_seconds_f64(seconds)?).filter(|time| time.year() >= 1000)
}

/// To the microsecond, which is about all that an `f64` holds of it.
pub fn from_mjd(mjd: f64) -> Option<OffsetDateTime> {
    after(
        after(OffsetDateTime::UNIX_EPOCH, (mjd.floor() - UNIX_MJD) * 86_400.0)?,
        (mjd.fract() * 86_400e6).round() / 1e6,
    )
}

/// From the year, month, day, hour, minute, second and millisecond.
pub fn civil([year, month, day, hour, minute, second, milli]: [u16; 7]) -> Option<OffsetDateTime> {
    let small = |number: u16| u8::try_from(number).ok();
    let date = Date::from_calendar_date(year.into(), small(month)?.try_into().ok()?, small(day)?).ok()?;
    Some(OffsetDateTime::new_utc(date, Time::from_hms_milli(small(hour)?, small(minute)?, small(second)?, milli).ok()?))
}
