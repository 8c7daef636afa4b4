//! The steps of recovery, and how far up them a device's faults have led.

use serde::{Deserialize, Serialize};

use crate::screen::Fault;
use crate::screen::opencl::Tuning;

/// A device that keeps recovering and failing again is given up after so many faults in a unit.
const MOST_FAULTS: usize = 12;

pub const MOST_CAUTION: u32 = 2;

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub enum Rung {
    #[default]
    Foot,
    Repeat,
    /// With smaller sizes, and kernels that are compiled anew.
    NewContext,
    /// With smaller ones again, and no surveys.
    LastContext,
    GiveUp,
}

impl Rung {
    /// `faults` counts this one too.
    pub fn after(self, fault: &Fault, faults: usize) -> Self {
        match self {
            _ if faults >= MOST_FAULTS => Self::GiveUp,
            // After an error, a hang or a crash, nothing in the context can be relied on.
            Self::Foot if matches!(fault, Fault::Wrong(_)) => Self::Repeat,
            Self::Foot | Self::Repeat => Self::NewContext,
            Self::NewContext => Self::LastContext,
            Self::LastContext | Self::GiveUp => Self::GiveUp,
        }
    }

    pub fn announce(self, fault: &Fault) {
        let step = match self {
            Self::Foot | Self::Repeat => "Repeating the unchecked work",
            Self::NewContext | Self::LastContext => {
                "Repeating the unchecked work in a new context, with smaller launches"
            }
            Self::GiveUp => "Giving up on the device",
        };
        log::warn!("Device fault: {fault}. {step}");
    }
}

/// What a new context does differently.
pub fn be_warier(tuning: &mut Tuning) {
    if tuning.caution < MOST_CAUTION {
        tuning.caution += 1;
        tuning.longest_launch /= 2;
    }
    tuning.distrusts_cache = true;
}

/// How a driver has ended earlier processes that did the same work.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Crashes {
    causes: Vec<String>,
    pub(super) rung: Rung,
}

impl Crashes {
    /// Progress starts the ladder anew.
    pub fn note(&mut self, cause: String, had_progress: bool) {
        let from = if had_progress { Rung::Foot } else { self.rung };
        self.rung = from.after(&Fault::Crashed(cause.clone()), self.count() + 1);
        self.causes.push(cause);
    }

    pub fn count(&self) -> usize {
        self.causes.len()
    }

    /// The last one.
    pub fn fault(&self) -> Option<Fault> {
        self.causes.last().cloned().map(Fault::Crashed)
    }

    pub fn rule_out_opencl(&self) -> bool {
        self.rung == Rung::GiveUp
    }
}
