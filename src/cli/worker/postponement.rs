//! Puts off a GPU's task that the CPU has taken over and cannot finish within the client's limit.

use std::sync::{Mutex, OnceLock};

use crate::boinc::client::Client;
use crate::boinc::init_data::InitData;
use crate::boinc::time_limit::{self, Forecast};
use crate::cancel::CancelToken;
use crate::system::lock;

/// A forecast may fall short by a tenth.
const SAFE_SHARE: f64 = 0.9;

pub struct Postponement<'a> {
    init: &'a InitData,
    client: Option<&'a Client>,
    cancel: &'a CancelToken,
    /// Set once the CPU has taken over.
    limit: OnceLock<Option<f64>>,
    forecast: Mutex<Forecast>,
    reason: OnceLock<String>,
}

impl<'a> Postponement<'a> {
    pub fn new(init: &'a InitData, client: Option<&'a Client>, cancel: &'a CancelToken) -> Self {
        Self { init, client, cancel, limit: OnceLock::new(), forecast: Mutex::default(), reason: OnceLock::new() }
    }

    /// The CPU has taken over.
    pub fn consider(&self) {
        self.limit.get_or_init(|| self.client.and_then(|_| time_limit::of_gpu_task(self.init)));
    }

    /// Cancels the search once it is clear that it would end too late.
    pub fn follow(&self, done: f64) {
        let (Some(client), Some(&Some(limit))) = (self.client, self.limit.get()) else { return };
        let elapsed = client.elapsed();
        if let Some(end) = lock(&self.forecast).end(elapsed, done).filter(|&end| end > SAFE_SHARE * limit) {
            let [needed, left] = [end, limit].map(|seconds| ((seconds - elapsed).max(0.0) / 60.0).ceil());
            let reason = format!(
                "The GPU cannot be used, and the CPU would need {needed} min where the task has {left} left. Check the graphics driver"
            );
            if self.reason.set(reason.clone()).is_ok() {
                log::warn!("Postponing: {reason}");
            }
            self.cancel.cancel();
        }
    }

    pub fn reason(&self) -> Option<&str> {
        self.reason.get().map(String::as_str)
    }
}
