//! A Kalman filter for a signal's frequency, with a model of constant acceleration: the frequency is a parabola in
//! time.
//!
//! It predicts where a signal lies at another time, how uncertain that is, and whether a measurement fits. Cadences use
//! it to link scans, and a strong line is tracked with it from frame to frame.
//! The units are named as seconds and hertz here, but any others do as well.

use std::array::from_fn;
use std::ops::Range;

use crate::science::tones::Track;

/// A parabola becomes a track of this many straight pieces.
const TRACK_PIECES: usize = 32;

/// The weights that pick one part of the state.
const FREQUENCY: [f64; 3] = [1.0, 0.0, 0.0];
const DRIFT: [f64; 3] = [0.0, 1.0, 0.0];

/// What is known of a signal's frequency at one time.
#[derive(Clone, Copy, Debug)]
pub struct KalmanState {
    pub time_s: f64,
    /// The frequency in Hz, the drift rate in Hz/s, and the drift rate's change in Hz/s².
    pub state: [f64; 3],
    covariance: [[f64; 3]; 3],
}

impl KalmanState {
    /// The three parts of the state start with independent errors, which have the given standard deviations.
    pub fn new(time_s: f64, state: [f64; 3], deviations: [f64; 3]) -> Self {
        Self { time_s, state, covariance: [[0.0; 3]; 3] }.loosened(deviations)
    }

    /// The filter's prediction for another time, which may be earlier. It adds no process noise.
    pub fn at(self, time_s: f64) -> Self {
        let elapsed_s = time_s - self.time_s;
        let transition = [[1.0, elapsed_s, elapsed_s * elapsed_s / 2.0], [0.0, 1.0, elapsed_s], [0.0, 0.0, 1.0]];
        let advance = |vector: [f64; 3]| transition.map(|row| (0..3).map(|k| row[k] * vector[k]).sum::<f64>());
        // With the transition F, the covariance P becomes F P Fᵀ. F is applied to P's rows, and then to the columns.
        let rows_advanced = self.covariance.map(advance);
        let covariance = from_fn(|column| advance(rows_advanced.map(|row| row[column])));
        Self { time_s, state: advance(self.state), covariance }
    }

    /// Adds process noise with the given standard deviations, for whatever may have changed that the model lacks.
    pub fn loosened(mut self, deviations: [f64; 3]) -> Self {
        for (k, deviation) in deviations.into_iter().enumerate() {
            self.covariance[k][k] += deviation.powi(2);
        }
        self
    }

    /// The standard deviations of the frequency and of the drift rate.
    pub fn deviations(&self) -> [f64; 2] {
        from_fn(|k| self.covariance[k][k].max(0.0).sqrt())
    }

    /// The filter's update with a measured frequency and drift rate, whose errors have the given standard deviations.
    /// Returns the new state, and the measurement's χ² against the prediction.
    pub fn observed(self, time_s: f64, measured: [f64; 2], deviations: [f64; 2]) -> (Self, f64) {
        // The two errors are independent, so they can be taken in one after the other, without inverting a matrix.
        let (updated, of_frequency) = self.at(time_s).corrected(FREQUENCY, measured[0], deviations[0]);
        let (updated, of_drift) = updated.corrected(DRIFT, measured[1], deviations[1]);
        (updated, of_frequency + of_drift)
    }

    /// The update with a frequency alone, which was measured at the state's own time.
    pub fn observed_frequency(self, measured: f64, deviation: f64) -> Self {
        let (updated, _chi_squared) = self.corrected(FREQUENCY, measured, deviation);
        updated
    }

    /// Takes in the frequency and the drift rate of another filter, which has reached the same time with other data.
    pub fn joined(self, other: &Self) -> Self {
        // The other's two errors are correlated, but that of the drift rate less this multiple of the frequency is not.
        let ([hz, drift, _], covariance) = (other.state, other.covariance);
        let slope = covariance[0][1] / covariance[0][0];
        let rest_deviation = (covariance[1][1] - slope * covariance[0][1]).max(0.0).sqrt();
        let with_frequency = self.observed_frequency(hz, covariance[0][0].sqrt());
        let (updated, _chi_squared) = with_frequency.corrected([-slope, 1.0, 0.0], drift - slope * hz, rest_deviation);
        updated
    }

    /// The standard deviation that the frequency would have if the drift rate were measured with the given one.
    pub fn frequency_deviation_given_drift(self, drift_deviation: f64) -> f64 {
        let (updated, _chi_squared) = self.corrected(DRIFT, self.state[1], drift_deviation);
        let [deviation_hz, _] = updated.deviations();
        deviation_hz
    }

    /// Takes in a measurement of a weighted sum of the state's parts, and returns its χ² too.
    fn corrected(self, weights: [f64; 3], measured: f64, deviation: f64) -> (Self, f64) {
        let Self { time_s, state, covariance } = self;
        let weighted = |vector: [f64; 3]| (0..3).map(|k| weights[k] * vector[k]).sum::<f64>();
        let innovation = measured - weighted(state);
        let with_measured: [f64; 3] = from_fn(|column| weighted(covariance.map(|row| row[column])));
        let variance = weighted(with_measured) + deviation.powi(2);
        let gain = with_measured.map(|entry| entry / variance);
        let state = from_fn(|row| state[row] + gain[row] * innovation);
        let covariance = from_fn(|row| from_fn(|column| covariance[row][column] - gain[row] * with_measured[column]));
        (Self { time_s, state, covariance }, innovation * innovation / variance)
    }

    /// The frequency that it predicts for some time.
    pub fn frequency_at(&self, time_s: f64) -> f64 {
        self.at(time_s).state[0]
    }

    /// The track that it predicts over some time.
    pub fn track(&self, seconds: &Range<f64>) -> Track {
        let time_of = |point: usize| seconds.start + (seconds.end - seconds.start) * point as f64 / TRACK_PIECES as f64;
        Track((0..=TRACK_PIECES).map(time_of).map(|time_s| (time_s, self.frequency_at(time_s))).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::KalmanState;
    use crate::testing::normals;

    fn assert_close(actual: f64, expected: f64) {
        assert!((actual - expected).abs() < 1e-9, "{actual} is not {expected}");
    }

    #[test]
    fn the_kalman_filter_predicts_a_parabola_and_propagates_its_errors() {
        let predicted = KalmanState::new(10.0, [100.0, 2.0, 0.5], [3.0, 0.2, 0.1]).at(6.0);
        assert_close(predicted.state[0], 100.0 - 2.0 * 4.0 + 0.5 * 8.0);
        assert_close(predicted.state[1], 2.0 - 0.5 * 4.0);
        assert_close(predicted.deviations()[0], f64::hypot(3.0, f64::hypot(0.2 * 4.0, 0.1 * 8.0)));
        assert_close(predicted.deviations()[1], f64::hypot(0.2, 0.1 * 4.0));
    }

    #[test]
    fn the_kalman_filter_weights_a_measurement_by_its_inverse_variance() {
        let prior = KalmanState::new(0.0, [100.0, 1.0, 0.0], [3.0, 1.0, 1.0]);
        let (updated, chi_squared) = prior.observed(0.0, [110.0, 3.0], [4.0, 1.0]);
        assert_close(updated.state[0], (100.0 / 9.0 + 110.0 / 16.0) / (1.0 / 9.0 + 1.0 / 16.0));
        assert_close(updated.state[1], 2.0);
        assert_close(updated.deviations()[0], 3.0 * 4.0 / 5.0);
        assert_close(chi_squared, 100.0 / 25.0 + 4.0 / 2.0);
    }

    #[test]
    fn two_filters_that_meet_know_what_one_with_all_their_data_does() {
        let start = |time_s, hz| KalmanState::new(time_s, [hz, 0.1, 0.0], [2.0, 0.05, 0.0]);
        let joined = start(0.0, 100.0).at(30.0).joined(&start(100.0, 115.0).at(30.0));
        let (with_both, _) = start(0.0, 100.0).observed(100.0, [115.0, 0.1], [2.0, 0.05]);
        for k in 0..2 {
            assert_close(joined.state[k], with_both.at(30.0).state[k]);
            assert_close(joined.deviations()[k], with_both.at(30.0).deviations()[k]);
        }
    }

    #[test]
    fn the_kalman_filter_learns_a_parabola_and_knows_how_well() {
        const STEPS: usize = 500;
        const DEVIATIONS: [f64; 2] = [0.5, 0.1];
        let truth = |time_s: f64| [1000.0 - 3.0 * time_s + 0.01 * time_s * time_s, -3.0 + 0.02 * time_s];
        let mut filter = KalmanState::new(0.0, [990.0, 0.0, 0.0], [20.0, 5.0, 0.1]);
        let mut total_chi_squared = 0.0;
        for (step, errors) in normals(2 * STEPS, 3).chunks(2).enumerate() {
            let time_s = step as f64;
            let measured = [0, 1].map(|k| truth(time_s)[k] + DEVIATIONS[k] * errors[k]);
            let (updated, chi_squared) = filter.observed(time_s, measured, DEVIATIONS);
            filter = updated;
            total_chi_squared += chi_squared;
        }
        let freedom = 2.0 * STEPS as f64;
        assert!((total_chi_squared - freedom).abs() < 4.0 * (2.0 * freedom).sqrt(), "{total_chi_squared}");
        // At the end of n even points, a least-squares parabola has an error of 3 / √n times that of one point.
        let [deviation_hz, _] = filter.deviations();
        assert!((deviation_hz / (3.0 * DEVIATIONS[0] / (STEPS as f64).sqrt()) - 1.0).abs() < 0.02, "{deviation_hz}");
        assert!((filter.state[0] - truth(filter.time_s)[0]).abs() < 4.0 * deviation_hz, "{filter:?}");
    }
}
