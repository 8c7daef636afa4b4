//! Waiting for a device without spinning, as NVIDIA's blocking calls do.

use std::time::{Duration, Instant};

use super::api::{Context, Event};
use crate::cancel::CancelToken;
use crate::screen::Fault;

/// A wait may last this long, plus a hundred launches. Some drivers compile on first launch.
const PATIENCE: Duration = Duration::from_secs(30);

pub const SHORTEST_NAP: Duration = Duration::from_micros(50);
const LONGEST_NAP: Duration = Duration::from_millis(2);

/// Naps grow with the wait, which they prolong by at most one part in so many.
const NAPS_TO_DOUBLE: u32 = 10;

/// Windows may end a sleep only at the next tick of its clock, and those are about so far apart.
const COARSE_TICK: Duration = Duration::from_millis(16);

pub struct Waiter {
    deadline: Duration,
    /// A bit for each of the last naps, set if it took far longer than was asked.
    overslept: u8,
}

impl Waiter {
    pub fn new(longest_launch: Duration) -> Self {
        Self { deadline: PATIENCE + 100 * longest_launch, overslept: 0 }
    }

    pub fn sleeps_coarsely(&self) -> bool {
        self.overslept.count_ones() >= 5
    }

    /// For an event with nothing behind it. Where a nap would leave the device idle, this stays awake for a while.
    pub fn wait_closely(&mut self, context: &Context, event: &Event, cancel: &CancelToken) -> Result<(), Fault> {
        let start = Instant::now();
        context.flush()?;
        while self.sleeps_coarsely() && start.elapsed() < COARSE_TICK / 2 && !event.is_complete()? {
            std::thread::yield_now();
        }
        self.wait(context, event, SHORTEST_NAP, cancel)
    }

    /// No nap counts for much more than was asked, so that a sleeping system is no hang.
    pub fn wait(
        &mut self,
        context: &Context,
        event: &Event,
        first_nap: Duration,
        cancel: &CancelToken,
    ) -> Result<(), Fault> {
        let mut waited = Duration::ZERO;
        context.flush()?;
        while !event.is_complete()? {
            if waited > self.deadline {
                context.abandon();
                return Err(Fault::Timeout(self.deadline.as_secs()));
            }
            let (nap, asleep) = ((waited / NAPS_TO_DOUBLE).min(LONGEST_NAP).max(first_nap), Instant::now());
            std::thread::sleep(nap);
            let slept = asleep.elapsed().min(nap + COARSE_TICK);
            self.overslept = self.overslept << 1 | u8::from(slept > nap + COARSE_TICK / 4);
            waited += slept;
            cancel.beat();
        }
        Ok(())
    }
}
