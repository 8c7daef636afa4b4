//! How running work is paused, stopped and watched.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use super::Fault;

/// What the outside world asks of a search.
#[derive(Debug, Default)]
pub struct Control {
    paused: AtomicBool,
    stopped: AtomicBool,
}

impl Control {
    pub fn set_paused(&self, paused: bool) {
        self.paused.store(paused, Relaxed);
    }

    pub fn is_paused(&self) -> bool {
        self.paused.load(Relaxed)
    }

    pub fn stop(&self) {
        self.stopped.store(true, Relaxed);
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed)
    }
}

/// What a piece of work passes through every few milliseconds.
#[derive(Debug, Default)]
pub struct Gate {
    control: Arc<Control>,
    withdrawn: AtomicBool,
    beats: AtomicU64,
}

impl Gate {
    pub fn new(control: &Arc<Control>) -> Self {
        Self { control: Arc::clone(control), ..Self::default() }
    }

    /// Waits out a pause, and fails once the work is no longer wanted.
    pub fn pass(&self) -> Result<(), Fault> {
        loop {
            if self.control.is_stopped() || self.withdrawn.load(Relaxed) {
                return Err(Fault::Withdrawn);
            }
            if !self.control.is_paused() {
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    pub fn withdraw(&self) {
        self.withdrawn.store(true, Relaxed);
    }

    /// Shows that a driver call has returned.
    pub fn beat(&self) {
        self.beats.fetch_add(1, Relaxed);
    }

    pub fn beats(&self) -> u64 {
        self.beats.load(Relaxed)
    }
}
