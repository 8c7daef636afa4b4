//! What all the queues on one device share: its context, and its compiled programs.

use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};

use super::api::SharedContext;
use super::devices::DeviceInfo;
use super::programs::{Compilable, ProgramStore};
use super::tuning::Tuning;
use crate::cancel::CancelToken;
use crate::screen::Fault;

/// How often a queue that waits for its turn looks for a cancellation.
const TICK: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct OpenedDevice<Recipe> {
    pub info: DeviceInfo,
    pub(super) tuning: Tuning,
    pub(super) programs: Arc<ProgramStore<Recipe>>,
    pub(super) context: SharedContext,
    /// The channel has room for one message, which stands for a turn.
    turns: (Sender<()>, Receiver<()>),
}

/// While a queue holds this, no other launches anything. Kernels that run side by side could not be timed.
pub struct Turn(Receiver<()>);

impl Drop for Turn {
    fn drop(&mut self) {
        let _ = self.0.try_recv();
    }
}

impl<Recipe: Compilable> OpenedDevice<Recipe> {
    pub fn new(info: &DeviceInfo, tuning: &Tuning) -> Result<Self, Fault> {
        Ok(Self {
            context: SharedContext::open(info.device)?,
            programs: Arc::new(ProgramStore::new(info, tuning)),
            info: info.clone(),
            tuning: tuning.clone(),
            turns: crossbeam_channel::bounded(1),
        })
    }

    pub(super) fn await_turn(&self, cancel: &CancelToken) -> Result<Turn, Fault> {
        while self.turns.0.send_timeout((), TICK).is_err() {
            cancel.check()?;
        }
        Ok(Turn(self.turns.1.clone()))
    }
}
