//! A de-Dopplered spectrogram: powers whose columns count from a track, so that a signal on the track runs straight
//! down the middle. It has the same form whether it was made from voltages or from a filterbank.
//!
//! The units are named as seconds and hertz here, but any others do as well.

use crate::science::tones::{Stamp, Track};

pub struct TrackSpectrogram {
    /// The layout is [row][column], with time along the rows. The noise has a mean of 1.
    pub powers: Vec<Vec<f32>>,
    /// For each row, the share of its time that is no gap.
    pub live_shares: Vec<f64>,
    pub start_s: f64,
    pub row_s: f64,
    /// The distance from one column to the next. It can be less than `bin_hz`, and the bins then overlap.
    pub step_hz: f64,
    pub bin_hz: f64,
    /// The shape parameter of the gamma distribution of a cell's noise.
    pub noise_shape: f64,
    /// How many polarisations each cell is the mean of.
    pub polarisations: f64,
}

impl TrackSpectrogram {
    /// The track's column, which is also the number of columns on each side of it.
    pub fn middle_column(&self) -> usize {
        self.powers[0].len() / 2
    }

    pub fn duration_s(&self) -> f64 {
        self.powers.len() as f64 * self.row_s
    }

    pub fn middle_s(&self) -> f64 {
        self.start_s + self.duration_s() / 2.0
    }

    /// The time at the middle of a row.
    pub fn time_of(&self, row: usize) -> f64 {
        self.start_s + (row as f64 + 0.5) * self.row_s
    }

    /// The number of rows, without what is lost to gaps.
    pub fn live_rows(&self) -> f64 {
        self.live_shares.iter().sum()
    }

    /// Sets the cells near other signals to the noise's mean. `track` is the one that the spectrogram was made along,
    /// and each of `others` has a half-width in hertz. Returns the share of the rows in which the track is covered.
    pub fn blank(&mut self, track: &Track, others: &[(Track, f64)]) -> f64 {
        let middle = self.middle_column() as f64;
        let mut covered_rows = 0;
        for row in 0..self.powers.len() {
            let time_s = self.time_of(row);
            let mut is_covered = false;
            for (other_track, half_width_hz) in others {
                if other_track.near(time_s, self.row_s).is_none() {
                    continue;
                }
                let (hz, drift) = track.at(time_s);
                let (other_hz, other_drift) = other_track.at(time_s);
                let blanked_hz = half_width_hz + self.bin_hz + (other_drift - drift).abs() * self.row_s / 2.0;
                let low_column = middle + (other_hz - hz - blanked_hz) / self.step_hz;
                let high_column = middle + (other_hz - hz + blanked_hz) / self.step_hz;
                let cells =
                    self.powers[row].iter_mut().take((high_column + 1.0) as usize).skip(low_column.ceil() as usize);
                cells.for_each(|power| *power = self.live_shares[row] as f32);
                is_covered |= (low_column..=high_column).contains(&middle);
            }
            covered_rows += usize::from(is_covered);
        }
        covered_rows as f64 / self.powers.len() as f64
    }

    /// A picture of it, with the rows averaged down to at most `most_rows`. A gap becomes NaN.
    pub fn stamp(&self, most_rows: usize) -> Stamp {
        let source_rows = self.powers.len();
        let stamp_rows = most_rows.clamp(1, source_rows);
        let averaged_row = |index: usize| {
            let rows = index * source_rows / stamp_rows..(index + 1) * source_rows / stamp_rows;
            let live_rows = self.live_shares[rows.clone()].iter().sum::<f64>() as f32;
            let mean = |column: usize| self.powers[rows.clone()].iter().map(|row| row[column]).sum::<f32>() / live_rows;
            (0..self.powers[0].len()).map(mean).collect()
        };
        let seconds = (self.start_s, self.start_s + self.duration_s());
        Stamp { powers: (0..stamp_rows).map(averaged_row).collect(), step: self.step_hz, seconds }
    }
}
