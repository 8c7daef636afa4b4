//! How much work one launch may hold.

/// A kernel's first launches are waited for one by one, to learn its speed.
const TRIALS: usize = 3;

/// Without a clock on the device, one large launch in so many is a trial.
const RETRIAL: usize = 32;

#[derive(Default)]
pub struct Pace {
    /// The work that takes the aimed-at time.
    pub work: f64,
    measurements: usize,
    since_measured: usize,
}

impl Pace {
    pub fn learn(&mut self, work: f64, seconds: f64, aim: f64) {
        let fitting = work * aim / seconds.max(1e-6);
        // A small launch leaves the device half idle, so it can only prove more speed. A slow one
        // may have met a rare slow path, so it counts only so far.
        self.work = if seconds < aim { self.work.max(fitting.min(64.0 * work)) } else { fitting.max(self.work / 2.0) };
        (self.measurements, self.since_measured) = (self.measurements + 1, 0);
    }

    pub fn is_new(&self) -> bool {
        self.measurements < TRIALS
    }

    /// Counts a large launch, and says whether the host should time it.
    pub fn is_due(&mut self) -> bool {
        self.since_measured += 1;
        self.measurements <= TRIALS || self.since_measured >= RETRIAL
    }
}

/// Whether a device's clock has shown itself sound, on a launch that the host timed too.
pub fn vouches_for_clock(by_device: f64, by_host: f64) -> bool {
    by_host > 2e-4 && (0.4 * by_host..=1.05 * by_host).contains(&by_device)
}
