//! Listens to the first seconds of a pipe, to tell whether it is live and when it began.
//!
//! The *lag* is the time since the trial began, less the time that the samples so far stand for. A recorder sends
//! its samples in blocks, and its lag is least just after each. That least lag is steady only if they come at the sample rate.

use std::io;
use std::time::{Duration, Instant, SystemTime};

use super::inlet::{Inlet, InletEvent};
use crate::cancel::CancelToken;

const LONGEST_TRIAL_S: f64 = 4.0;

/// A trial is shorter if its samples would take more memory than this.
const MOST_BYTES: f64 = 128e6;

/// This much may have waited in pipes and buffers before the trial began.
const WAITING_BYTES: f64 = 2e5;

/// A live pipe's rate is within this share of the sample rate.
const RATE_TOLERANCE: f64 = 0.2;

pub struct Trial {
    /// All the samples' bytes that have come.
    pub bytes: Vec<u8>,
    /// When the first sample was taken, if the pipe is live.
    pub live_since: Option<SystemTime>,
}

impl Trial {
    /// `bytes` have come just now. A pipe that `is_said_live` is live whatever its rate, and its trial only sets the time.
    pub fn run(
        inlet: &Inlet,
        mut bytes: Vec<u8>,
        bytes_per_s: f64,
        is_said_live: bool,
        stop: &CancelToken,
    ) -> io::Result<Self> {
        let began = Instant::now();
        let began_by_clock = SystemTime::now();
        let trial_s = LONGEST_TRIAL_S.min(MOST_BYTES / bytes_per_s);
        let too_many_bytes = ((1.0 + RATE_TOLERANCE) * trial_s * bytes_per_s + WAITING_BYTES) as usize;

        let first_lag_s = -(bytes.len() as f64) / bytes_per_s;
        let mut least_lags_s = [first_lag_s, f64::INFINITY];
        while began.elapsed().as_secs_f64() < trial_s && bytes.len() < too_many_bytes && !stop.is_cancelled() {
            inlet.allow((too_many_bytes - bytes.len()) as u64);
            match inlet.receive() {
                Some(InletEvent::Bytes(more, at)) => {
                    bytes.extend(more);
                    let elapsed_s = at.duration_since(began).as_secs_f64();
                    let half = usize::from(elapsed_s >= trial_s / 2.0);
                    least_lags_s[half] = least_lags_s[half].min(elapsed_s - bytes.len() as f64 / bytes_per_s);
                }
                Some(InletEvent::Failure(error)) => return Err(error),
                Some(InletEvent::End) => break,
                Some(InletEvent::Lost(_)) | None => {}
            }
        }
        let [early_lag_s, late_lag_s] = least_lags_s;
        let is_at_sample_rate = (late_lag_s - early_lag_s).abs() <= RATE_TOLERANCE * trial_s / 2.0;
        let lag_s = if is_at_sample_rate { early_lag_s.min(late_lag_s) } else { first_lag_s };
        let live_since = began_by_clock - Duration::from_secs_f64(-lag_s);
        Ok(Self { bytes, live_since: (is_at_sample_rate || is_said_live).then_some(live_since) })
    }
}
