//! An observation says where, towards what and when a recording was made. Its reader fills it in, and each of its hits
//! carries it, so that hits from many recordings can be judged together.

use std::fmt;
use std::time::SystemTime;

use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

/// The Modified Julian Date of Unix time 0.
pub const UNIX_MJD: f64 = 40_587.0;

/// The Julian date from which Modified Julian Dates count.
pub const MJD_ZERO: f64 = 2_400_000.5;

/// What a recording says of the circumstances in which it was made. Any of them may be unknown.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Observation {
    /// The name of what the telescope pointed at.
    pub target: Option<String>,
    /// Where it pointed.
    pub pointing: Option<SkyPosition>,
    /// The name of the telescope.
    pub telescope: Option<String>,
    /// Where the receiver stood.
    pub site: Option<Site>,
    /// The number of the beam, for a receiver that has several.
    pub beam: Option<u32>,
    pub(crate) start: Option<Start>,
    pub(crate) frame: RestFrame,
}

/// The frame in which a recording's frequencies are given.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum RestFrame {
    #[default]
    Receiver,
    Barycentre,
    /// Some other motion has been taken out, so the frequencies cannot be made barycentric.
    Other,
}

/// A direction in equatorial coordinates, of the ICRS or of J2000.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SkyPosition {
    /// The right ascension.
    pub ra_hours: f64,
    /// The declination.
    pub dec_degrees: f64,
}

/// A place on the Earth, on the WGS 84 ellipsoid.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Site {
    /// North is positive.
    pub latitude_degrees: f64,
    /// East is positive.
    pub longitude_degrees: f64,
    /// The height above the ellipsoid, or 0 if it is unknown.
    pub height_m: f64,
}

/// The time of a recording's first sample.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Start {
    Utc(OffsetDateTime),
    /// The time as a clock in an unknown zone showed it. Its offset from UTC means nothing.
    Local(OffsetDateTime),
}

impl Observation {
    /// The time of the first sample, if it is known in UTC.
    pub fn start_time(&self) -> Option<SystemTime> {
        self.start?.utc().map(SystemTime::from)
    }

    /// The target's name without what observers type in several ways: `Hip 1` and `HIP_1` are both `HIP1`.
    pub(crate) fn plain_target(&self) -> Option<String> {
        self.target.as_deref().map(plain_name)
    }

    /// Whether the target's name marks an OFF scan, with that word or with the `_R` that Parkes uses.
    pub(crate) fn is_named_off(&self) -> bool {
        let name = self.target.as_deref().unwrap_or_default().to_uppercase();
        name.split(|letter: char| !letter.is_ascii_alphabetic()).any(|word| word == "OFF") || name.ends_with("_R")
    }

    /// Whether anything shows that it looks elsewhere than another: the beam's number, the target's name, or a pointing
    /// that is more than some degrees away.
    pub(crate) fn looks_elsewhere_than(&self, other: &Self, degrees: f64) -> bool {
        self.beam.zip(other.beam).is_some_and(|(beam, other)| beam != other)
            || self.plain_target().zip(other.plain_target()).is_some_and(|(target, other)| target != other)
            || self.pointing.zip(other.pointing).is_some_and(|(pointing, other)| pointing.degrees_from(other) > degrees)
    }

    /// The start, in days since Unix time 0.
    fn start_days(&self) -> Option<f64> {
        Some(self.start?.utc()?.unix_timestamp_nanos() as f64 / 86_400e9)
    }

    /// The Modified Julian Date at some seconds from the start.
    pub(crate) fn mjd_at(&self, time_s: f64) -> Option<f64> {
        Some(UNIX_MJD + self.start_days()? + time_s / 86_400.0)
    }

    /// The Julian date of the start.
    pub(crate) fn start_jd(&self) -> Option<f64> {
        Some(MJD_ZERO + UNIX_MJD + self.start_days()?)
    }
}

/// See [`Observation::plain_target`].
pub fn plain_name(target: &str) -> String {
    target.to_uppercase().replace([' ', '_'], "")
}

impl Site {
    /// Fails with the reason if it lies nowhere near the Earth's surface.
    pub(crate) fn check(self) -> Result<(), String> {
        if !(-90.0..=90.0).contains(&self.latitude_degrees) {
            Err("the latitude comes first, and lies between -90 and 90 degrees".into())
        } else if !(-180.0..=360.0).contains(&self.longitude_degrees) {
            Err("the longitude lies between -180 and 360 degrees, with east positive".into())
        } else if !(-500.0..=50e3).contains(&self.height_m) {
            Err("the height lies between -500 and 50000 metres".into())
        } else {
            Ok(())
        }
    }

    /// The latitude, the longitude and the height.
    pub(crate) fn coordinates(self) -> [f64; 3] {
        [self.latitude_degrees, self.longitude_degrees, self.height_m]
    }

    pub(crate) fn at([latitude_degrees, longitude_degrees, height_m]: [f64; 3]) -> Self {
        Self { latitude_degrees, longitude_degrees, height_m }
    }
}

impl SkyPosition {
    /// The position, if both of its coordinates are known.
    pub(crate) fn of(ra_hours: Option<f64>, dec_degrees: Option<f64>) -> Option<Self> {
        Some(Self { ra_hours: ra_hours?, dec_degrees: dec_degrees? })
    }

    /// Fails with the reason if it is no place in the sky.
    pub(crate) fn check(self) -> Result<(), String> {
        if !(0.0..=24.0).contains(&self.ra_hours) {
            Err("the right ascension comes first, and lies between 0 and 24 hours, or 360 degrees".into())
        } else if !(-90.0..=90.0).contains(&self.dec_degrees) {
            Err("the declination lies between -90 and 90 degrees".into())
        } else {
            Ok(())
        }
    }

    /// Whether a header means it. Writers that know no pointing put zeros.
    pub(crate) fn is_known(self) -> bool {
        self != Self::default() && self.check().is_ok()
    }

    pub(crate) fn ra_degrees(self) -> f64 {
        15.0 * self.ra_hours
    }

    pub(crate) fn unit_vector(self) -> [f64; 3] {
        sofars::vm::s2c(self.ra_degrees().to_radians(), self.dec_degrees.to_radians())
    }

    pub(crate) fn degrees_from(self, other: Self) -> f64 {
        sofars::vm::sepp(&self.unit_vector(), &other.unit_vector()).to_degrees()
    }
}

impl fmt::Display for Site {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:.4}° north, {:.4}° east, {:.0} m", self.latitude_degrees, self.longitude_degrees, self.height_m)
    }
}

impl fmt::Display for SkyPosition {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "RA {:.5} h, declination {:+.4}°", self.ra_hours, self.dec_degrees)
    }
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
