//! The ways in which a track may move through a spectrogram.
//!
//! Slopes are whole multiples of 1 / `period` cells a row. A track moves by whole cells, so a slope of a half moves it
//! in every other row:
//!
//! ```text
//!   slope    −1   −½    0   +½   +1
//!   row 0     x    x    x    x    x
//!   row 1    x     x    x     x    x
//!   row 2   x     x     x     x     x
//! ```

/// No track moves by more cells than this from one row to the next.
pub const MOST_SHIFT: usize = 3;

/// With fewer rows, a bent track gains nothing over a straight one. With more, the rounding of a screen and any error
/// in the noise's level would add up to false tones.
const TRACKED_ROWS: std::ops::RangeInclusive<usize> = 12..=2048;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TrackModel {
    /// The number of rows in which every slope moves a track by a whole number of cells.
    pub period: usize,
    /// The probability that a track turns to the next steeper slope in one row. It turns the other way just as often.
    pub turn: f32,
}

impl TrackModel {
    /// The model for a blind search of so many rows, or `None` if they are too few or too many.
    ///
    /// The more rows there are, the fainter a tone can be in each, and the less freedom its track can afford. These
    /// figures did best on the simulated tones of `tools/sensitivity`.
    pub fn for_rows(rows: usize) -> Option<Self> {
        let model = match rows {
            ..24 => Self { period: 1, turn: 0.2 },
            24..100 => Self { period: 2, turn: 0.18 },
            100..200 => Self { period: 2, turn: 0.08 },
            200.. => Self { period: 4, turn: 0.07 },
        };
        TRACKED_ROWS.contains(&rows).then_some(model)
    }

    /// The number of slopes. They are numbered from the one that falls fastest.
    pub fn slopes(self) -> usize {
        2 * MOST_SHIFT * self.period + 1
    }

    /// The cells by which a slope has moved a track after some rows.
    #[inline(always)]
    pub fn offset(self, slope: usize, rows: usize) -> i64 {
        let period = self.period as i64;
        let steps_per_row = slope as i64 - MOST_SHIFT as i64 * period;
        (steps_per_row * rows as i64 + period / 2) >> period.trailing_zeros()
    }

    /// The cells by which a slope moves a track from one row to the next.
    #[inline(always)]
    pub fn shift(self, slope: usize, row: usize) -> i64 {
        self.offset(slope, row + 1) - self.offset(slope, row)
    }

    /// How many times likelier a track is to keep its slope than to turn one way.
    pub fn odds_of_keeping_slope(self) -> f32 {
        (1.0 - 2.0 * self.turn) / self.turn
    }
}
