//! Places a signal in frequency, in time and on the sky.

use super::settings::Pointing;
use super::{Kind, Observation, Signal};

#[derive(Clone, Copy, Debug, Default)]
pub struct Coordinates {
    pub jd: f64,
    pub ra_hours: f64,
    pub dec_degrees: f64,
    /// At the start of the unit.
    pub freq_hz: f64,
    /// At the signal's own time.
    pub detection_hz: f64,
}

impl Observation {
    pub fn locate(&self, signal: &Signal) -> Coordinates {
        let freq_hz = match signal.kind() {
            Kind::Autocorr => self.center_hz,
            _ => self.bin_hz(signal.bin as usize, signal.fft_len as usize),
        };
        let band_start = self.base_hz - self.sample_rate / (2 * self.ifft_len) as f64;
        let drifted = freq_hz + signal.drift_hz_per_s * signal.seconds;
        let wraps = ((drifted - band_start) / self.sample_rate).floor();
        let jd = self.start_jd + signal.seconds / 86_400.0;
        let Pointing { ra_hours, dec_degrees, .. } = self.pointing(jd);
        Coordinates { jd, ra_hours, dec_degrees, freq_hz, detection_hz: drifted - wraps * self.sample_rate }
    }

    fn bin_hz(&self, bin: usize, fft_len: usize) -> f64 {
        let above_base = bin < fft_len - fft_len / (2 * self.ifft_len);
        let offset = if above_base { bin as f64 } else { bin as f64 - fft_len as f64 };
        self.base_hz + self.sample_rate * offset / fft_len as f64
    }

    /// Interpolates along the track, and extrapolates beyond its ends.
    fn pointing(&self, jd: f64) -> Pointing {
        let mut legs = self.track.windows(2).filter(|leg| leg[0].jd != leg[1].jd);
        let Some(&[from, to]) = legs.clone().find(|leg| leg[1].jd >= jd).or_else(|| legs.next_back()) else {
            return self.track.first().copied().unwrap_or(Pointing { jd, ra_hours: 0.0, dec_degrees: 0.0 });
        };
        let share = (jd - from.jd) / (to.jd - from.jd);
        let mut ra_change = to.ra_hours - from.ra_hours;
        if ra_change.abs() > 12.0 {
            ra_change -= 24.0_f64.copysign(ra_change);
        }
        Pointing {
            jd,
            ra_hours: (from.ra_hours + share * ra_change).rem_euclid(24.0),
            dec_degrees: from.dec_degrees + share * (to.dec_degrees - from.dec_degrees),
        }
    }
}
