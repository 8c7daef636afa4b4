//! Converts frequencies from the frame of a receiver on the Earth to that of the solar system's barycentre.
//!
//! The shift is that of Wright & Eastman (2014) for a distant source: the receiver's velocity along the line of
//! sight, its time dilation, and the gravitational redshift of the Sun and the Earth. UTC stands in for UT1, which costs
//! at most 0.03 m/s. The Earth's ephemeris and orientation come from the sofars crate, which is derived from the IAU's
//! SOFA library; `LICENSE-SOFA` has the notice.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use sofars::consts::{CMPS as LIGHT_M_PER_S, DAU as AU_M, DAYSEC as DAY_S};
use sofars::{astro, eph, erst, pnp, ts, vm};

use super::observation::{MJD_ZERO, Observation, RestFrame, Site, SkyPosition};

/// The gravitational parameters, in m³/s².
const SUN_GM: f64 = 1.327_124_4e20;
const EARTH_GM: f64 = 3.986_004e14;

/// The shift is computed at times this far apart. A parabola through three of them is right to a millimetre a second.
const STEP_S: f64 = 300.0;

/// How a received frequency becomes a barycentric one, at one time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct BarycentricShift {
    /// The barycentric frequency over the received one.
    pub factor: f64,
    /// How fast that factor rises.
    pub factor_per_s: f64,
}

impl BarycentricShift {
    pub fn frequency_hz(self, received_hz: f64) -> f64 {
        self.factor * received_hz
    }

    pub fn drift_hz_per_s(self, received_hz: f64, received_hz_per_s: f64) -> f64 {
        self.factor * received_hz_per_s + self.factor_per_s * received_hz
    }
}

/// Gives the shifts of one observation. The ephemeris is slow, so what it has given is kept.
pub struct BarycentricShifts<'a> {
    observation: &'a Observation,
    /// The factors at whole multiples of [`STEP_S`] since the Modified Julian Date 0.
    factors: HashMap<i64, Option<f64>>,
}

impl<'a> BarycentricShifts<'a> {
    pub fn of(observation: &'a Observation) -> Self {
        Self { observation, factors: HashMap::new() }
    }

    /// The shift at a Modified Julian Date in UTC. It needs the site and the pointing, and a date from 1900 to 2100.
    pub fn at(&mut self, mjd: Option<f64>) -> Option<BarycentricShift> {
        match self.observation.frame {
            RestFrame::Receiver => {}
            RestFrame::Barycentre => return Some(BarycentricShift { factor: 1.0, factor_per_s: 0.0 }),
            RestFrame::Other => return None,
        }
        let (site, pointing) = self.observation.site.zip(self.observation.pointing)?;
        let steps = mjd.filter(|mjd| mjd.abs() < 1e6)? * DAY_S / STEP_S;
        let nearest = steps.round() as i64;
        let mut factor_of = |step: i64| {
            *self.factors.entry(step).or_insert_with(|| factor_at(site, pointing, step as f64 * STEP_S / DAY_S))
        };
        let [before, middle, after] = [factor_of(nearest - 1)?, factor_of(nearest)?, factor_of(nearest + 1)?];
        let slope = (after - before) / 2.0;
        let curvature = (after - middle) - (middle - before);
        let offset = steps - nearest as f64;
        Some(BarycentricShift {
            factor: middle + offset * (slope + offset * curvature / 2.0),
            factor_per_s: (slope + offset * curvature) / STEP_S,
        })
    }
}

fn factor_at(site: Site, pointing: SkyPosition, utc_mjd: f64) -> Option<f64> {
    let (tai_start, tai_rest) = ts::utctai(MJD_ZERO, utc_mjd).ok()?;
    let (tt_start, tt_rest) = ts::taitt(tai_start, tai_rest).ok()?;
    let ([from_sun_au, _], [_, earth_au_per_day]) = eph::epv00(tt_start, tt_rest)?;

    // The site's position and velocity are first found about the pole of the date, and then turned to the ICRS.
    let mut of_date = [[0.0; 3]; 2];
    let [latitude, longitude] = [site.latitude_degrees, site.longitude_degrees].map(f64::to_radians);
    astro::pvtob(longitude, latitude, site.height_m, 0.0, 0.0, 0.0, erst::era00(MJD_ZERO, utc_mjd), &mut of_date);
    let [position_m, velocity_of_date] = of_date;
    let mut site_m_per_s = [0.0; 3];
    vm::trxp(&pnp::c2i00b(tt_start, tt_rest), &velocity_of_date, &mut site_m_per_s);

    let velocity_m_per_s = vm::ppp(&vm::sxp(AU_M / DAY_S, &earth_au_per_day), &site_m_per_s);
    let beta = vm::sxp(LIGHT_M_PER_S.recip(), &velocity_m_per_s);
    let lorentz_factor = (1.0 - vm::pdp(&beta, &beta)).sqrt().recip();
    let potential = -SUN_GM / (vm::pm(from_sun_au) * AU_M) - EARTH_GM / vm::pm(position_m);
    Some((1.0 + potential / LIGHT_M_PER_S.powi(2)) / (lorentz_factor * (1.0 + vm::pdp(&beta, &pointing.unit_vector()))))
}

/// Precesses a position from the equinox of some Modified Julian Date to J2000.
pub fn precessed_to_j2000(of_date: SkyPosition, mjd: f64) -> SkyPosition {
    let mut vector = [0.0; 3];
    vm::trxp(&pnp::pmat06(MJD_ZERO, mjd), &of_date.unit_vector(), &mut vector);
    let (ra, dec) = vm::c2s(&vector);
    SkyPosition { ra_hours: vm::anp(ra).to_degrees() / 15.0, dec_degrees: dec.to_degrees() }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `tools/study/barycentre.py` has written the table with astropy.
    #[test]
    fn the_shift_is_astropys_to_a_twentieth_of_a_metre_a_second() {
        let table = include_str!("../../tests/data/barycentric-velocities.csv");
        let mut worst_m_per_s = 0.0f64;
        for row in csv::Reader::from_reader(table.as_bytes()).deserialize::<[f64; 8]>() {
            let [latitude, longitude, height, ra_hours, dec_degrees, mjd, m_per_s, m_per_s2] = row.unwrap();
            let site = Some(Site::at([latitude, longitude, height]));
            let observation =
                Observation { site, pointing: Some(SkyPosition { ra_hours, dec_degrees }), ..Observation::default() };
            let shift = BarycentricShifts::of(&observation).at(Some(mjd)).unwrap();
            worst_m_per_s = worst_m_per_s.max((LIGHT_M_PER_S * (shift.factor.recip() - 1.0) - m_per_s).abs());
            assert!((LIGHT_M_PER_S * shift.factor_per_s / shift.factor.powi(2) + m_per_s2).abs() < 1e-5, "{mjd}");
        }
        assert!(table.lines().count() > 50 && worst_m_per_s < 0.05, "{worst_m_per_s}");
    }

    #[test]
    fn precession_is_undone() {
        // The equinox moves by 46.1″ of right ascension and 20.0″ of declination a year.
        let of_2020 = SkyPosition { ra_hours: 20.0 * 46.12 / 3600.0 / 15.0, dec_degrees: 20.0 * 20.04 / 3600.0 };
        assert!(precessed_to_j2000(of_2020, 58_849.5).degrees_from(SkyPosition::default()) < 1e-4);
    }
}
