//! Runs a screen, or a side queue, on a thread of its own, so that a driver call that hangs holds up nothing else.
//!
//! The host gives the thread *orders*, which it serves in turn. Each order returns a [`Pending`] answer at once.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, TryRecvError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::cancel::CancelToken;
use crate::screen::{Fault, Screen};

/// How often a wait looks for a cancellation or a hang.
const TICK: Duration = Duration::from_millis(50);

/// How long a thread gets to free its device before it is left behind.
const CLOSING_TIME: Duration = Duration::from_secs(3);

const STACK_BYTES: usize = 16 << 20;

/// An answer that is still to come. Dropping it cancels the work.
pub struct Pending<T> {
    answer: Receiver<Result<T, Fault>>,
    /// The token that the work runs under. The work shows that it is alive by beating it.
    token: CancelToken,
    /// How long the work may go without a beat. It is `None` for work that cannot hang.
    timeout: Option<Duration>,
}

impl<T> Pending<T> {
    /// Waits for the answer. If `cancel` ends the wait, the answer can still be waited for again.
    ///
    /// It counts ticks rather than reading a clock, so that a computer that was asleep does not look like a hang.
    pub fn wait(&self, cancel: &CancelToken) -> Result<T, Fault> {
        let mut beats_seen = 0;
        let mut silence = Duration::ZERO;
        loop {
            match self.answer.recv_timeout(TICK) {
                Ok(answer) => return answer,
                Err(RecvTimeoutError::Disconnected) => return Err(Fault::ThreadEnded),
                Err(RecvTimeoutError::Timeout) if cancel.is_cancelled() => return Err(Fault::Cancelled),
                Err(RecvTimeoutError::Timeout) => {}
            }
            let beats = self.token.beats();
            let is_alive = beats != beats_seen || cancel.is_paused();
            beats_seen = beats;
            silence = if is_alive { Duration::ZERO } else { silence + TICK };
            if let Some(timeout) = self.timeout.filter(|&timeout| silence > timeout) {
                return Err(Fault::Timeout(timeout.as_secs()));
            }
        }
    }

    /// The answer, if it has come.
    pub fn answer_so_far(&self) -> Option<Result<T, Fault>> {
        match self.answer.try_recv() {
            Ok(answer) => Some(answer),
            Err(TryRecvError::Disconnected) => Some(Err(Fault::ThreadEnded)),
            Err(TryRecvError::Empty) => None,
        }
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        self.token.cancel();
    }
}

/// A piece of work for what a thread serves, which sends its own answer.
type Order<Served> = Box<dyn FnOnce(&mut Served) + Send>;

pub type ScreenThread = DeviceThread<dyn Screen>;

/// A handle on a thread. The thread ends when the last handle is closed.
pub struct DeviceThread<Served: ?Sized + 'static> {
    orders: Sender<Order<Served>>,
    /// Only the handle that started the thread has this.
    thread: Option<JoinHandle<()>>,
    timeout: Option<Duration>,
}

impl<Served: ?Sized> DeviceThread<Served> {
    /// Starts a thread that opens what it serves. The answer is the description that `open` gives of that.
    pub fn spawn<Description: Send + 'static>(
        timeout: Option<Duration>,
        open: impl FnOnce(&CancelToken) -> Result<(Box<Served>, Description), Fault> + Send + 'static,
    ) -> (Self, Pending<Description>) {
        let (orders, inbox) = mpsc::channel::<Order<Served>>();
        let mut handle = Self { orders, thread: None, timeout };
        let (answer, pending) = handle.answer_channel(CancelToken::new());
        let cancel = pending.token.clone();
        let serve = move || match open(&cancel) {
            Ok((mut served, description)) => {
                if answer.send(Ok(description)).is_ok() {
                    inbox.into_iter().for_each(|order| order(&mut served));
                }
            }
            Err(fault) => _ = answer.send(Err(fault)),
        };
        // If no thread starts, the answer's sender is dropped, and that is reported as a fault.
        handle.thread = std::thread::Builder::new().name("device".into()).stack_size(STACK_BYTES).spawn(serve).ok();
        (handle, pending)
    }

    /// A second handle on the same screen, which stays open for both.
    pub fn share(&self) -> Self {
        Self { orders: self.orders.clone(), thread: None, timeout: self.timeout }
    }

    fn answer_channel<T>(&self, token: CancelToken) -> (Sender<Result<T, Fault>>, Pending<T>) {
        let (sender, answer) = mpsc::channel();
        (sender, Pending { answer, token, timeout: self.timeout })
    }

    /// Lets the thread end in its own time.
    pub fn leave(mut self) {
        self.thread = None;
    }

    /// Ends the thread, and gives it a moment to free the device. A stuck thread is left behind.
    pub fn close(&mut self) {
        // Replacing the sender drops it, which ends the thread's loop over its orders.
        (self.orders, _) = mpsc::channel();
        let Some(thread) = self.thread.take() else { return };
        let start = Instant::now();
        while !thread.is_finished() && start.elapsed() < CLOSING_TIME {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// Queues some work. It is skipped if it has been cancelled by the time that its turn comes.
    pub fn order<T: Send + 'static>(
        &self,
        cancel: &CancelToken,
        work: impl FnOnce(&mut Served, &CancelToken) -> Result<T, Fault> + Send + 'static,
    ) -> Pending<T> {
        let (answer, pending) = self.answer_channel(cancel.child());
        let token = pending.token.clone();
        // If the thread has ended, the order is dropped, and the wait reports that.
        let _ = self.orders.send(Box::new(move |served| {
            let outcome = token.check().map_err(Fault::from).and_then(|()| work(served, &token));
            let _ = answer.send(outcome);
        }));
        pending
    }
}

impl<Served: ?Sized> Drop for DeviceThread<Served> {
    fn drop(&mut self) {
        self.close();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn silent_work_times_out_and_slow_work_does_not() {
        let outcome = |shows_life: bool| {
            let open = move |cancel: &CancelToken| {
                for _ in 0..150 {
                    std::thread::sleep(Duration::from_millis(10));
                    if shows_life {
                        cancel.beat();
                    }
                }
                Err::<(Box<dyn Screen>, String), _>(Fault::Cancelled)
            };
            let (_thread, opening) = ScreenThread::spawn(Some(Duration::from_millis(500)), open);
            opening.wait(&CancelToken::new())
        };
        assert!(matches!(outcome(false), Err(Fault::Timeout(_))));
        assert!(matches!(outcome(true), Err(Fault::Cancelled)));
    }
}
