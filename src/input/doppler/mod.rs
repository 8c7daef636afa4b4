//! Takes a known Doppler curve out of a recording as it is read, so that a signal that follows the curve becomes steady.
//!
//! The curve comes from a table, or from a satellite's `orbit`. It is kept as a `curve` of shifts in hertz, which
//! `shifted` applies to voltages and to filterbanks alike.

mod curve;
mod orbit;
mod shifted;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

use super::opening::Warning;
use super::{Content, Filterbank, Recording};
use crate::error::{Error, OptionError, OptionName, require};
use crate::model::RestFrame;
pub use curve::ShiftCurve;
use orbit::Orbit;
use shifted::{ShiftedPowers, ShiftedVoltages};

/// No real frequency changes by more than this share of itself, so a table that does holds shifts.
const MOST_RELATIVE_CHANGE: f64 = 1e-3;

/// A table may leave this share of the recording uncovered without a warning.
const UNCOVERED_SHARE: f64 = 0.1;

/// A satellite's shift is worked out this often.
const ORBIT_STEP_S: f64 = 2.0;

/// It is worked out at no more times than this, however long the recording is.
const MOST_ORBIT_STEPS: f64 = 1e6;

/// Elements that are older or younger than this predict a pass too poorly to go without a warning.
const FRESH_DAYS: f64 = 14.0;

/// A warning is given if a signal at the band's edge is left moving by more than this.
const NOTABLE_HZ: f64 = 1.0;

impl Recording {
    /// Takes out the changes of a frequency that is known at some times, such as a reference carrier's. The points are
    /// seconds from the start, in rising order, and hertz. A signal that follows them is then steady, at the frequency
    /// that it has in the middle of the recording.
    ///
    /// ```
    /// use multibeam::{Complex32, Recording};
    ///
    /// let recording = Recording::from_samples("warming", vec![Complex32::ONE; 60_000], 1000.0, 0.0)?;
    /// let steadied = recording.steadied_by(&[(0.0, 130.0), (30.0, 110.0), (60.0, 105.0)])?;
    /// assert_eq!(steadied.warnings().count(), 0);
    /// # Ok::<(), multibeam::Error>(())
    /// ```
    pub fn steadied_by(mut self, points: &[(f64, f64)]) -> Result<Self, Error> {
        let wrong = |cause: String| Error::from(OptionError::wrong(OptionName::Doppler, cause));
        let curve = ShiftCurve::through(points.to_vec()).map_err(wrong)?;
        let duration_s = self.duration_s();
        let Range { start: first_s, end: last_s } = curve.seconds();
        let covered_s = last_s.min(duration_s) - first_s.max(0.0);
        if covered_s <= 0.0 {
            return Err(wrong(format!(
                "its times run from {first_s:.0} to {last_s:.0} s, but must count from the start of the recording, which lasts {duration_s:.0} s"
            )));
        }
        let middle_hz = curve.hz_at(duration_s / 2.0);
        let band = self.band();
        let holds_frequencies = points.iter().all(|&(_, hz)| (hz - middle_hz).abs() < MOST_RELATIVE_CHANGE * middle_hz);
        let is_in_band = |unit_hz: f64| holds_frequencies && band.start > 0.0 && band.contains(&(middle_hz * unit_hz));
        if let Some((unit, _)) =
            [("MHz", 1e6), ("kHz", 1e3)].into_iter().find(|&(_, hz)| is_in_band(hz) && !is_in_band(1.0))
        {
            return Err(wrong(format!(
                "its frequencies seem to be in {unit}; give them in hertz, or head their column \"frequency ({unit})\""
            )));
        }
        if covered_s < (1.0 - UNCOVERED_SHARE) * duration_s {
            let covered = format!("{:.1} to {:.1} s", first_s.max(0.0), last_s.min(duration_s));
            self.warn(
                format!("the Doppler table covers only {covered}, so the shift is held steady outside that time"),
                None,
            );
        }
        let shifts = points.iter().map(|&(time_s, hz)| (time_s, hz - middle_hz));
        self.shifted_by(ShiftCurve::through(shifts.collect()).map_err(wrong)?).map_err(wrong)
    }

    /// Takes out the Doppler shift of a satellite, given the text of its two-line elements (TLE). Its signal is then steady,
    /// at the frequency that it was sent on. The recording's start and its site must be known.
    ///
    /// The shift is that of `carrier_hz`, or else of the band's centre.
    pub fn steadied_for_satellite(mut self, elements: &str, carrier_hz: Option<f64>) -> Result<Self, Error> {
        let missing =
            |option, what: &str| OptionError::missing(option, format!("a satellite's Doppler shift depends on {what}"));
        let wrong = |cause: String| Error::from(OptionError::wrong(OptionName::Tle, cause));
        let site = self.observation().site.ok_or_else(|| missing(OptionName::Site, "where the receiver stood"))?;
        let start =
            self.time_at(0.0).ok_or_else(|| missing(OptionName::StartTime, "when the recording starts, in UTC"))?;
        let band = self.band();
        let centre_hz = Some((band.start + band.end) / 2.0).filter(|_| band.start > 0.0);
        require(carrier_hz.is_none_or(|hz| (1e3..1e13).contains(&hz)), OptionName::Carrier, || {
            "expected 1 kHz to 10 THz".into()
        })?;
        let reference_hz = carrier_hz.or(centre_hz).ok_or_else(|| missing(OptionName::Carrier, "its frequency"))?;

        let orbit = Orbit::nearest_in(elements, start).map_err(wrong)?;
        let duration_s = self.duration_s();
        let steps = (duration_s / ORBIT_STEP_S).ceil().clamp(2.0, MOST_ORBIT_STEPS);
        let mut points = Vec::new();
        let mut is_ever_up = false;
        for time_s in (0..=steps as u32).map(|step| duration_s * f64::from(step) / steps) {
            let view = orbit.view_from(site, time_s).map_err(wrong)?;
            is_ever_up |= view.is_up;
            points.push((time_s, reference_hz * view.shift_share));
        }
        let curve = ShiftCurve::through(points).map_err(wrong)?;

        let age_days = orbit.age_days().abs();
        if age_days > FRESH_DAYS {
            self.warn(
                format!("the satellite's elements are {age_days:.0} days from the recording, and may miss its pass"),
                None,
            );
        }
        if !is_ever_up {
            self.warn(
                "the satellite is below the horizon throughout; are the site and the start time right?".into(),
                None,
            );
        }
        if let Some((carrier_hz, centre_hz)) =
            carrier_hz.zip(centre_hz).filter(|(hz, centre_hz)| (hz / centre_hz - 1.0).abs() > 0.1)
        {
            self.warn(format!("the carrier of {carrier_hz:.0} Hz lies far from the band at {centre_hz:.0} Hz"), None);
        }
        let shifts_hz = curve.hull(&(0.0..duration_s));
        let left_hz = (shifts_hz.end - shifts_hz.start) * (band.end - band.start) / 2.0 / reference_hz;
        if carrier_hz.is_none() && left_hz > NOTABLE_HZ {
            let text = format!(
                "the shift of the band's centre is taken out, so a signal at its edge still moves by {left_hz:.0} Hz"
            );
            self.warn(text, Some(OptionName::Carrier));
        }
        self.shifted_by(curve).map_err(wrong)
    }

    fn warn(&mut self, text: String, remedy: Option<OptionName>) {
        self.warnings.push(Warning { text, remedy });
    }

    /// Lowers every frequency by a curve's shift. Fails with the reason if that would take the whole band away.
    pub(crate) fn shifted_by(mut self, curve: ShiftCurve) -> Result<Self, String> {
        let band = self.band();
        let shifts_hz = curve.hull(&(0.0..self.duration_s()));
        let greatest_hz = shifts_hz.end.max(-shifts_hz.start);
        if greatest_hz > band.end - band.start {
            return Err(format!(
                "its shift reaches {greatest_hz:.0} Hz, and the band is only {:.0} Hz wide",
                band.end - band.start
            ));
        }
        let curve = Arc::new(curve);
        self.doppler_curves.push(Arc::clone(&curve));
        self.metadata.observation.frame = RestFrame::Other;
        self.content = match self.content {
            Content::Voltages(source) => Content::Voltages(Arc::new(ShiftedVoltages { source, curve })),
            Content::Powers(source) => {
                let Filterbank { spectra, channels, first_hz, step_hz, spectrum_s, coarse, .. } = *source;
                let axes = [first_hz, step_hz, spectrum_s];
                Content::Powers(Filterbank::of(ShiftedPowers { source, curve }, spectra, channels, axes, coarse).into())
            }
        };
        Ok(self)
    }

    /// The range of the shifts that are taken out during some time. It is 0 to 0 if there are none.
    pub(crate) fn doppler_shifts_hz(&self, seconds: &Range<f64>) -> Range<f64> {
        let hulls = self.doppler_curves.iter().map(|curve| curve.hull(seconds));
        hulls.fold(0.0..0.0, |sum, hull| sum.start + hull.start..sum.end + hull.end)
    }
}
