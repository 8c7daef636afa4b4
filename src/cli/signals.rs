//! Ctrl-C and SIGTERM.

use super::outcome::INTERRUPTED;
use crate::cancel::CancelToken;
use crate::system;

/// A token that either cancels. A second signal ends the process at once.
pub fn cancel_on_signal() -> CancelToken {
    let cancel = CancelToken::new();
    let own = cancel.clone();
    let handler = move || if own.is_cancelled() { system::exit(INTERRUPTED) } else { own.cancel() };
    if let Err(error) = ctrlc::set_handler(handler) {
        log::warn!("Ctrl-C will not save a checkpoint: {error}");
    }
    cancel
}
