//! A screen on a thread of its own, so that a stuck driver call holds up nothing else.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::cancel::CancelToken;
use crate::screen::{Fault, Screen};

const TICK: Duration = Duration::from_millis(50);

const CLOSING: Duration = Duration::from_secs(3);

/// An answer that is still to come. Dropping it cancels the work.
pub struct Pending<T> {
    answer: Receiver<Result<T, Fault>>,
    /// The work's own.
    token: CancelToken,
    /// How long work that may hang may go without a sign of life.
    patience: Option<Duration>,
}

impl<T> Pending<T> {
    /// Counts ticks rather than reading a clock, so that a sleeping system is no hang. If
    /// `cancel` ends the wait, the answer can still be waited for again.
    pub fn wait(&self, cancel: &CancelToken) -> Result<T, Fault> {
        let (mut beats, mut silence) = (0, Duration::ZERO);
        loop {
            match self.answer.recv_timeout(TICK) {
                Ok(answer) => return answer,
                Err(RecvTimeoutError::Disconnected) => return Err(Fault::ThreadEnded),
                Err(RecvTimeoutError::Timeout) if cancel.is_cancelled() => return Err(Fault::Cancelled),
                Err(RecvTimeoutError::Timeout) => {}
            }
            let is_alive = std::mem::replace(&mut beats, self.token.beats()) != beats || cancel.is_paused();
            silence = if is_alive { Duration::ZERO } else { silence + TICK };
            if let Some(patience) = self.patience.filter(|&patience| silence > patience) {
                return Err(Fault::Timeout(patience.as_secs()));
            }
        }
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        self.token.cancel();
    }
}

type Order = Box<dyn FnOnce(&mut dyn Screen) + Send>;

pub struct ScreenThread {
    orders: Sender<Order>,
    thread: Option<JoinHandle<Option<()>>>,
    patience: Option<Duration>,
}

impl ScreenThread {
    /// The answer is the description that `open` gives of its screen.
    pub fn spawn<S: Screen>(
        patience: Option<Duration>,
        open: impl FnOnce(&CancelToken) -> Result<(S, String), Fault> + Send + 'static,
    ) -> (Self, Pending<String>) {
        let (orders, inbox) = mpsc::channel::<Order>();
        let mut own = Self { orders, thread: None, patience };
        let (opened, pending) = own.pending(CancelToken::new());
        let cancel = pending.token.clone();
        let serve = move || {
            let mut screen = match open(&cancel) {
                Ok((screen, description)) => opened.send(Ok(description)).ok().map(|()| screen)?,
                Err(fault) => return opened.send(Err(fault)).ok(),
            };
            inbox.into_iter().for_each(|order| order(&mut screen));
            Some(())
        };
        // If no thread starts, the answer's sender is dropped, and that is reported as a fault.
        own.thread = std::thread::Builder::new().name("screen".into()).stack_size(16 << 20).spawn(serve).ok();
        (own, pending)
    }

    /// Another way to give orders to the same screen, which stays open for both.
    pub fn share(&self) -> Self {
        Self { orders: self.orders.clone(), thread: None, patience: self.patience }
    }

    fn pending<T>(&self, token: CancelToken) -> (Sender<Result<T, Fault>>, Pending<T>) {
        let (sender, answer) = mpsc::channel();
        (sender, Pending { answer, token, patience: self.patience })
    }

    /// Ends the thread, and gives it a moment to free the device. A stuck thread is left behind.
    pub fn close(&mut self) {
        self.orders = mpsc::channel().0;
        let (thread, start) = (self.thread.take(), Instant::now());
        while thread.as_ref().is_some_and(|thread| !thread.is_finished()) && start.elapsed() < CLOSING {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// Orders are served in turn.
    pub fn order<T: Send + 'static>(
        &self,
        cancel: &CancelToken,
        work: impl FnOnce(&mut dyn Screen, &CancelToken) -> Result<T, Fault> + Send + 'static,
    ) -> Pending<T> {
        let (answer, pending) = self.pending(cancel.child());
        let token = pending.token.clone();
        let _ = self.orders.send(Box::new(move |screen| {
            let _ = answer.send(token.check().map_err(Fault::from).and_then(|()| work(screen, &token)));
        }));
        pending
    }
}

impl Drop for ScreenThread {
    fn drop(&mut self) {
        self.close();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::screen::cpu::CpuScreen;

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
                Err::<(CpuScreen, String), _>(Fault::Cancelled)
            };
            let (_thread, opening) = ScreenThread::spawn(Some(Duration::from_millis(500)), open);
            opening.wait(&CancelToken::new())
        };
        assert!(matches!(outcome(false), Err(Fault::Timeout(_))));
        assert!(matches!(outcome(true), Err(Fault::Cancelled)));
    }
}
