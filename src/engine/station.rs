//! A screen on a thread of its own, so that a stuck driver call holds up nothing else.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::screen::{Control, Fault, Gate, Job, Report, Screen};

const TICK: Duration = Duration::from_millis(50);

const CLOSING: Duration = Duration::from_secs(3);

/// An answer that is still to come. Dropping it withdraws the work.
pub struct Pending<T> {
    answer: Receiver<Result<T, Fault>>,
    gate: Arc<Gate>,
    control: Arc<Control>,
    /// How long work that may hang may go without a sign of life.
    patience: Option<Duration>,
}

impl<T> Pending<T> {
    /// Counts ticks rather than reading a clock, so that a sleeping system is no hang.
    pub fn wait(self) -> Result<T, Fault> {
        let (mut beats, mut silence) = (0, Duration::ZERO);
        loop {
            match self.answer.recv_timeout(TICK) {
                Ok(answer) => return answer,
                Err(RecvTimeoutError::Disconnected) => return Err(Fault::Crashed),
                Err(RecvTimeoutError::Timeout) if self.control.is_stopped() => return Err(Fault::Withdrawn),
                Err(RecvTimeoutError::Timeout) => {}
            }
            let is_alive = std::mem::replace(&mut beats, self.gate.beats()) != beats || self.control.is_paused();
            silence = if is_alive { Duration::ZERO } else { silence + TICK };
            if let Some(patience) = self.patience.filter(|&patience| silence > patience) {
                return Err(Fault::Timeout(patience.as_secs()));
            }
        }
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        self.gate.withdraw();
    }
}

/// A report for each job, and the time that they took together.
pub type Reports = (Vec<Report>, Duration);

struct Order {
    jobs: Vec<Job>,
    gate: Arc<Gate>,
    answer: Sender<Result<Reports, Fault>>,
}

pub struct Station {
    orders: Sender<Order>,
    thread: Option<JoinHandle<Option<()>>>,
    control: Arc<Control>,
    patience: Option<Duration>,
}

impl Station {
    /// The answer is the description that `open` gives of its screen.
    pub fn spawn<S: Screen>(
        control: &Arc<Control>,
        patience: Option<Duration>,
        open: impl FnOnce(&Gate) -> Result<(S, String), Fault> + Send + 'static,
    ) -> (Self, Pending<String>) {
        let (orders, inbox) = mpsc::channel::<Order>();
        let mut station = Self { orders, thread: None, control: Arc::clone(control), patience };
        let (opened, pending) = station.pending();
        let gate = Arc::clone(&pending.gate);
        let serve = move || {
            let mut screen = match open(&gate) {
                Ok((screen, description)) => opened.send(Ok(description)).ok().map(|()| screen)?,
                Err(fault) => return opened.send(Err(fault)).ok(),
            };
            for Order { jobs, gate, answer } in inbox {
                let start = Instant::now();
                let reports: Result<_, _> =
                    jobs.iter().map(|job| gate.pass().and_then(|()| screen.screen(job, &gate))).collect();
                drop(jobs);
                let _ = answer.send(reports.map(|reports| (reports, start.elapsed())));
            }
            Some(())
        };
        // If no thread starts, the answer's sender is dropped, and that is reported as a fault.
        station.thread = std::thread::Builder::new().name("screen".into()).stack_size(16 << 20).spawn(serve).ok();
        (station, pending)
    }

    fn pending<T>(&self) -> (Sender<Result<T, Fault>>, Pending<T>) {
        let (sender, answer) = mpsc::channel();
        let gate = Arc::new(Gate::new(&self.control));
        (sender, Pending { answer, gate, control: Arc::clone(&self.control), patience: self.patience })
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
    pub fn submit(&self, jobs: Vec<Job>) -> Pending<Reports> {
        let (answer, pending) = self.pending();
        let _ = self.orders.send(Order { jobs, gate: Arc::clone(&pending.gate), answer });
        pending
    }
}

impl Drop for Station {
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
            let open = move |gate: &Gate| {
                for _ in 0..150 {
                    std::thread::sleep(Duration::from_millis(10));
                    if shows_life {
                        gate.beat();
                    }
                }
                Err::<(CpuScreen, String), _>(Fault::Withdrawn)
            };
            let (_station, opening) = Station::spawn(&Arc::default(), Some(Duration::from_millis(500)), open);
            opening.wait()
        };
        assert!(matches!(outcome(false), Err(Fault::Timeout(_))));
        assert!(matches!(outcome(true), Err(Fault::Withdrawn)));
    }
}
