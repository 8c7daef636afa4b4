//! The overlapping stretches of a bin's series in which pulses and triplets are sought.

use std::ops::Range;

use super::numbers::{round, single};
use super::settings::{BadSetting, limits};
use super::{Settings, Transit};

/// All sizes count spectra.
#[derive(Clone, Copy, Debug, Default)]
pub struct Segments {
    pub count: usize,
    pub len: usize,
    pub advance: usize,
    /// The last segment is moved back to end with the series.
    pub last_start: usize,
}

impl Segments {
    /// The length and the advance that follow from the time that a source spends in the beam.
    pub fn shape(spectra: usize, duration: f64, transit: Transit, settings: &Settings) -> (usize, usize) {
        let (duration, beams_per_s) = (single(duration), transit.beams_per_s);
        let per_beam = if beams_per_s * duration < settings.pulse_beams {
            spectra as f64
        } else {
            spectra as f64 / duration / beams_per_s
        };
        let len = (round(per_beam * settings.pulse_beams) as usize).min(spectra);
        (len, len.saturating_sub(round(per_beam * settings.pot_overlap_factor) as usize))
    }

    pub fn new(spectra: usize, len: usize, advance: usize) -> Result<Self, BadSetting> {
        let last_start = spectra - len;
        if last_start > 0 && (advance == 0 || len > advance * limits::SEGMENT_COVER) {
            let cause = format!("segments of {len} spectra would advance by only {advance}");
            return Err(BadSetting::new("pot_overlap_factor", cause));
        }
        Ok(Self { count: last_start.div_ceil(advance.max(1)) + 1, len, advance, last_start })
    }

    pub fn get(&self, index: usize) -> Range<usize> {
        let start = (index * self.advance).min(self.last_start);
        start..start + self.len
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_segment_ends_with_the_series() {
        let starts = |spectra| {
            let segments = Segments::new(spectra, 10, 5).unwrap();
            (0..segments.count).map(|i| segments.get(i).start).collect::<Vec<_>>()
        };
        assert_eq!(starts(10), [0]);
        assert_eq!(starts(20), [0, 5, 10]);
        assert_eq!(starts(22), [0, 5, 10, 12]);
    }
}
