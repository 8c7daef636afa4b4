//! Lends the devices' side queues to the threads that prepare a recording.
//!
//! The host can do all of their work, with the same outcome. So it does that work while they are still being opened, and
//! whenever one fails. After a few faults none is used any more.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};

use super::Statistics;
use super::device::DRIVER_CALL_TIMEOUT;
use super::device_thread::{DeviceThread, Pending};
use crate::cancel::CancelToken;
use crate::screen::Fault;
use crate::screen::opencl::{SharedDevice, SideQueue, SideWork};
use crate::system::lock;

/// After this many faults in one search, the host does all the rest.
const MOST_FAULTS: usize = 3;

/// How often a thread that waits for a queue looks whether any is left.
const TICK: Duration = Duration::from_millis(50);

type QueueThread = DeviceThread<SideQueue>;

/// The default has no queues.
pub struct SideQueues {
    opening: Mutex<Vec<(QueueThread, Pending<()>)>>,
    idle: (Sender<QueueThread>, Receiver<QueueThread>),
    /// How many are open, whether they are idle or not.
    open_count: AtomicUsize,
    /// Whether the host waits for them to open. It does if the user has asked for the device.
    are_awaited: bool,
    faults: AtomicUsize,
    has_lost_one: AtomicBool,
    statistics: Mutex<Statistics>,
}

impl Default for SideQueues {
    fn default() -> Self {
        Self::open(Vec::new(), SideWork::FrontEnd, false)
    }
}

impl SideQueues {
    /// Begins to open a queue on each of some devices, which may still be opening themselves.
    pub(super) fn open(devices: Vec<Pending<Option<SharedDevice>>>, work: SideWork, are_awaited: bool) -> Self {
        let open_one = |device: Pending<Option<SharedDevice>>| {
            QueueThread::spawn(Some(DRIVER_CALL_TIMEOUT), move |cancel| {
                let device = match device.wait(cancel) {
                    // Voltages go on to the device's screen, which reports this fault itself.
                    Err(_) if work == SideWork::FrontEnd => None,
                    answer => answer?,
                };
                let queue = device.map(|device| SideQueue::open(&device, work)).transpose()?.flatten();
                // A device that is unfit for the work is not at fault, so its opening is only called off.
                Ok((Box::new(queue.ok_or(Fault::Cancelled)?), ()))
            })
        };
        Self {
            opening: Mutex::new(devices.into_iter().map(open_one).collect()),
            idle: crossbeam_channel::unbounded(),
            open_count: AtomicUsize::new(0),
            are_awaited,
            faults: AtomicUsize::new(0),
            has_lost_one: AtomicBool::new(false),
            statistics: Mutex::default(),
        }
    }

    /// Whether any queue is open for work.
    pub fn is_ready(&self, cancel: &CancelToken) -> bool {
        let mut opening = lock(&self.opening);
        for (thread, pending) in std::mem::take(&mut *opening) {
            match if self.are_awaited { Some(pending.wait(cancel)) } else { pending.answer_so_far() } {
                None => opening.push((thread, pending)),
                Some(Ok(())) => {
                    self.open_count.fetch_add(1, Relaxed);
                    let _ = self.idle.0.send(thread);
                }
                Some(Err(fault)) => {
                    self.note(&fault);
                    thread.leave();
                }
            }
        }
        self.open_count.load(Relaxed) > 0 && self.faults.load(Relaxed) < MOST_FAULTS
    }

    /// Whether none is open yet, but some will be.
    pub fn is_opening(&self, cancel: &CancelToken) -> bool {
        !self.is_ready(cancel) && !lock(&self.opening).is_empty()
    }

    /// Whether a queue has been left behind in the middle of a call. It may hold that call's input for ever.
    pub fn has_lost_one(&self) -> bool {
        self.has_lost_one.load(Relaxed)
    }

    /// Waits for an idle queue, and has it do some work. Returns `None` if the caller must do that work itself.
    pub fn run<T: Send + 'static>(
        &self,
        cancel: &CancelToken,
        work: impl FnOnce(&mut SideQueue, &CancelToken) -> Result<Option<T>, Fault> + Send + 'static,
    ) -> Option<T> {
        let thread = loop {
            if !self.is_ready(cancel) || cancel.is_cancelled() {
                return None;
            }
            if let Ok(thread) = self.idle.1.recv_timeout(TICK) {
                break thread;
            }
        };
        let with_profile = |queue: &mut SideQueue, cancel: &CancelToken| {
            let outcome = work(queue, cancel).inspect_err(|fault| queue.forget_after(fault, cancel))?;
            Ok((outcome, std::mem::take(&mut queue.profile)))
        };
        let answer = thread.order(cancel, with_profile).wait(cancel);
        // After an error or a hang, nothing in a queue can be relied on.
        if matches!(answer, Ok(_) | Err(Fault::Wrong(_))) {
            let _ = self.idle.0.send(thread);
        } else {
            self.open_count.fetch_sub(1, Relaxed);
            self.has_lost_one.store(true, Relaxed);
            thread.leave();
        }
        let (outcome, profile) = answer.inspect_err(|fault| self.note(fault)).ok()?;
        let mut statistics = lock(&self.statistics);
        statistics.profile.merge(profile);
        statistics.side_calls += usize::from(outcome.is_some());
        outcome
    }

    fn note(&self, fault: &Fault) {
        if matches!(fault, Fault::Cancelled) {
            return;
        }
        let faults = 1 + self.faults.fetch_add(1, Relaxed);
        if faults <= MOST_FAULTS {
            lock(&self.statistics).faults += 1;
            let how_long = if faults == MOST_FAULTS { " from now on" } else { "" };
            log::warn!("Device fault: {fault}. The CPU does that work{how_long}");
        }
    }

    /// What has been counted since the last call.
    pub fn take_statistics(&self) -> Statistics {
        std::mem::take(&mut lock(&self.statistics))
    }
}

impl Drop for SideQueues {
    /// A search does not wait for a compiler whose kernels it never came to use.
    fn drop(&mut self) {
        lock(&self.opening).drain(..).for_each(|(thread, _)| thread.leave());
    }
}
