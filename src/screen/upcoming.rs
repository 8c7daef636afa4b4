//! Tells a screen what it will be asked to do, so that it can compile the programs for that beforehand.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use crate::cancel::CancelToken;
use crate::science::SearchSpec;
use crate::science::tones::Subband;

#[derive(Clone)]
pub enum UpcomingWork {
    Search(Arc<SearchSpec>),
    Tones(Arc<Subband>),
}

/// Dropping this says that a screen is ready for some work, or that it never will be.
pub struct ReadySignal {
    meanwhile: CancelToken,
    _sender: Sender<()>,
}

impl ReadySignal {
    /// Dropping it cancels what is done `meanwhile`, and disconnects the receiver.
    pub fn new(meanwhile: &CancelToken) -> (Self, Receiver<()>) {
        let (_sender, receiver) = channel();
        (Self { meanwhile: meanwhile.clone(), _sender }, receiver)
    }
}

impl Drop for ReadySignal {
    fn drop(&mut self) {
        self.meanwhile.cancel();
    }
}
