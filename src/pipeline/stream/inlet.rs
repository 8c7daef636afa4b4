//! Reads a pipe on a thread of its own, since a read can wait for ever.
//!
//! It reads only as far as it is allowed to, so the pipe's writer waits, and little is in flight if this process crashes.
//! A live inlet reads all that comes. If its queue is full then, it throws the bytes away and says how many they were.

use std::fs::File;
use std::io::{self, Read};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, unbounded};

use crate::error::Error;
use crate::system::lock;

/// This is as much as a pipe usually holds.
const CHUNK_BYTES: u64 = 1 << 16;

/// A live inlet's queue holds this much, which lasts a dongle 14 s while the disk is busy.
const MOST_QUEUED_BYTES: u64 = 64 << 20;

/// An inlet that is not live reads at most this far ahead.
const READ_AHEAD_BYTES: u64 = 4 << 20;

pub enum InletEvent {
    /// Some bytes, and when they came.
    Bytes(Vec<u8>, Instant),
    /// This many bytes found the queue full.
    Lost(u64),
    End,
    Failure(io::Error),
}

/// Its clones act on the same pipe.
#[derive(Clone)]
pub struct Inlet {
    events: Receiver<InletEvent>,
    flow: Arc<(Mutex<Flow>, Condvar)>,
}

/// These count bytes from the pipe's start.
#[derive(Default)]
struct Flow {
    read: u64,
    allowed: u64,
    /// Those that have been received from the queue, or lost.
    passed: u64,
    is_live: bool,
    is_closing: bool,
}

impl Inlet {
    /// The longest that [`Self::receive`] waits.
    pub(super) const TICK: Duration = Duration::from_millis(50);

    /// `open` is called on the new thread, since a named pipe waits there for its writer.
    pub fn new(open: impl FnOnce() -> io::Result<File> + Send + 'static) -> Result<Self, Error> {
        let (sender, events) = unbounded();
        let flow = Arc::new((Mutex::new(Flow::default()), Condvar::new()));
        let readers_flow = Arc::clone(&flow);
        let read = move || {
            let outcome = open().and_then(|pipe| read_to_end(pipe, &readers_flow, &sender));
            let _ = sender.send(outcome.map_or_else(InletEvent::Failure, |()| InletEvent::End));
        };
        std::thread::Builder::new().spawn(read).map_err(|error| Error::Threads(error.to_string()))?;
        Ok(Self { events, flow })
    }

    fn change(&self, change: impl FnOnce(&mut Flow)) {
        let (flow, has_changed) = &*self.flow;
        let mut flow = lock(flow);
        if !flow.is_closing {
            change(&mut flow);
            has_changed.notify_all();
        }
    }

    /// Lets it read up to this many bytes beyond those that have been received.
    pub fn allow(&self, bytes: u64) {
        self.change(|flow| flow.allowed = flow.allowed.max(flow.passed.saturating_add(bytes.min(READ_AHEAD_BYTES))));
    }

    pub(super) fn go_live(&self) {
        self.change(|flow| (flow.is_live, flow.allowed) = (true, u64::MAX));
    }

    /// Lets it read what the pipe may hold now, and no more.
    pub(super) fn close(&self) {
        self.change(|flow| (flow.is_closing, flow.allowed) = (true, flow.read + CHUNK_BYTES));
    }

    /// Returns `None` if nothing comes in time. After the end, the end comes again.
    pub fn receive(&self) -> Option<InletEvent> {
        let event = match self.events.recv_timeout(Self::TICK) {
            Ok(event) => event,
            Err(error) => return error.is_disconnected().then_some(InletEvent::End),
        };
        if let InletEvent::Bytes(bytes, _) = &event {
            lock(&self.flow.0).passed += bytes.len() as u64;
        }
        Some(event)
    }
}

fn read_to_end(
    mut pipe: File,
    (flow, has_changed): &(Mutex<Flow>, Condvar),
    sender: &Sender<InletEvent>,
) -> io::Result<()> {
    let mut buffer = vec![0; CHUNK_BYTES as usize];
    let mut lost = 0;
    loop {
        let wanted = {
            let flow = has_changed.wait_while(lock(flow), |flow| flow.read >= flow.allowed);
            let flow = flow.unwrap_or_else(PoisonError::into_inner);
            CHUNK_BYTES.min(flow.allowed - flow.read)
        };
        let count = match pipe.read(&mut buffer[..wanted as usize]) {
            Ok(0) => {
                if lost > 0 {
                    let _ = sender.send(InletEvent::Lost(lost));
                }
                return Ok(());
            }
            Ok(count) => count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Err(error) => return Err(error),
        };
        let mut flow = lock(flow);
        // After a loss the queue first drains by half, so that there are a few long gaps and not many short ones.
        let most_queued = if lost > 0 { MOST_QUEUED_BYTES / 2 } else { MOST_QUEUED_BYTES };
        let is_full = flow.is_live && flow.read - flow.passed > most_queued;
        flow.read += count as u64;
        if is_full {
            flow.passed += count as u64;
            lost += count as u64;
            continue;
        }
        let loss = (lost > 0).then_some(InletEvent::Lost(std::mem::take(&mut lost)));
        let mut events = loss.into_iter().chain([InletEvent::Bytes(buffer[..count].to_vec(), Instant::now())]);
        if events.any(|event| sender.send(event).is_err()) {
            return Ok(());
        }
    }
}
