//! A satellite's orbit from its two-line elements (TLE), and its Doppler shift at a site on the Earth.
//!
//! The sgp4 crate gives its position and velocity in a frame that does not turn with the Earth, so the site is turned into
//! that frame by the sidereal time. UTC stands in for UT1, which misplaces a site by less than the elements do a satellite.

use sgp4::{Constants, Elements, MinutesSinceEpoch};
use time::OffsetDateTime;

use crate::model::Site;

const LINE_LEN: usize = 69;

const LIGHT_KM_PER_S: f64 = 299_792.458;
const EARTH_RADIANS_PER_S: f64 = 7.292_115e-5;

/// The WGS 84 ellipsoid.
const EQUATORIAL_RADIUS_KM: f64 = 6378.137;
const ECCENTRICITY_SQUARED: f64 = 6.694_379_990_14e-3;

/// The Unix time of the epoch J2000, and the length of a Julian year.
const J2000_UNIX_S: f64 = 946_728_000.0;
const YEAR_S: f64 = 365.25 * 86_400.0;

/// Refraction and diffraction let a satellite be heard from about this far below the horizon, as a sine.
const LOWEST_ELEVATION_SINE: f64 = -0.03;

pub struct Orbit {
    constants: Constants,
    /// The time from which others are counted, as a Unix time and as seconds after the elements' epoch.
    start_unix_s: f64,
    start_after_epoch_s: f64,
}

pub struct SatelliteView {
    /// The Doppler shift, as a share of the frequency that is sent.
    pub shift_share: f64,
    pub is_up: bool,
}

fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Every set of elements in a text. Lines that belong to none, such as names, are passed over.
fn sets_in(text: &str) -> Result<Vec<Elements>, String> {
    // Web pages make no-break spaces of the spaces that keep the columns.
    let text = text.replace('\u{a0}', " ");
    let lines = Vec::from_iter(text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty()));
    let pairs = lines.windows(2).filter(|pair| pair[0].starts_with("1 ") && pair[1].starts_with("2 "));
    let parse = |pair: &[&str]| {
        if let Some(len) = pair.iter().map(|line| line.chars().count()).find(|&len| len != LINE_LEN) {
            return Err(format!(
                "a line has {len} characters and needs {LINE_LEN}; were spaces lost when it was pasted?"
            ));
        }
        Elements::from_tle(None, pair[0].as_bytes(), pair[1].as_bytes()).map_err(|error| error.to_string())
    };
    pairs.map(parse).collect()
}

impl Orbit {
    /// Of one satellite's sets of elements in a text, takes that whose epoch is nearest to `start`.
    pub fn nearest_in(text: &str, start: OffsetDateTime) -> Result<Self, String> {
        let sets = sets_in(text)?;
        let start_unix_s = start.unix_timestamp_nanos() as f64 / 1e9;
        let after_epoch_s = |set: &Elements| start_unix_s - set.datetime.and_utc().timestamp_micros() as f64 / 1e6;
        let nearest = sets.iter().min_by(|a, b| after_epoch_s(a).abs().total_cmp(&after_epoch_s(b).abs()));
        let nearest = nearest
            .ok_or("it has no two-line elements, which are a line that starts with 1 and one that starts with 2")?;
        if let Some(other) = sets.iter().find(|set| set.norad_id != nearest.norad_id) {
            return Err(format!(
                "it has several satellites, such as {} and {}; keep only one",
                nearest.norad_id, other.norad_id
            ));
        }
        let constants = Constants::from_elements(nearest).map_err(|error| error.to_string())?;
        Ok(Self { constants, start_unix_s, start_after_epoch_s: after_epoch_s(nearest) })
    }

    /// How long after the elements' epoch the start lies.
    pub fn age_days(&self) -> f64 {
        self.start_after_epoch_s / 86_400.0
    }

    pub fn view_from(&self, site: Site, since_start_s: f64) -> Result<SatelliteView, String> {
        let minutes = MinutesSinceEpoch((self.start_after_epoch_s + since_start_s) / 60.0);
        let no_orbit =
            |error| format!("they give no orbit {:.0} days from their epoch: {error}", self.age_days().abs());
        let satellite = self.constants.propagate(minutes).map_err(no_orbit)?;

        let sidereal_time =
            sgp4::iau_epoch_to_sidereal_time((self.start_unix_s - J2000_UNIX_S + since_start_s) / YEAR_S);
        let (latitude_sine, latitude_cosine) = libm::sincos(site.latitude_degrees.to_radians());
        let (angle_sine, angle_cosine) = libm::sincos(sidereal_time + site.longitude_degrees.to_radians());
        let zenith = [latitude_cosine * angle_cosine, latitude_cosine * angle_sine, latitude_sine];
        let normal_km = EQUATORIAL_RADIUS_KM / (1.0 - ECCENTRICITY_SQUARED * latitude_sine * latitude_sine).sqrt();
        let radii_km = [normal_km, normal_km, normal_km * (1.0 - ECCENTRICITY_SQUARED)];
        let position: [f64; 3] = std::array::from_fn(|axis| (radii_km[axis] + site.height_m / 1e3) * zenith[axis]);
        let velocity = [-EARTH_RADIANS_PER_S * position[1], EARTH_RADIANS_PER_S * position[0], 0.0];

        let offset = std::array::from_fn(|axis| satellite.position[axis] - position[axis]);
        let relative_velocity = std::array::from_fn(|axis| satellite.velocity[axis] - velocity[axis]);
        let range_km = dot(offset, offset).sqrt();
        Ok(SatelliteView {
            shift_share: -dot(offset, relative_velocity) / range_km / LIGHT_KM_PER_S,
            is_up: dot(offset, zenith) / range_km > LOWEST_ELEVATION_SINE,
        })
    }
}
