//! The progress bar that a terminal gets.

use std::sync::LazyLock;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use crate::text::printable;

const STEPS: u64 = 1_000_000;

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Lets something else write to the terminal.
pub fn behind_bar<T>(write: impl FnOnce() -> T) -> T {
    BARS.suspend(write)
}

/// Draws nothing unless stderr is a terminal, and leaves nothing behind.
pub struct Bar(ProgressBar);

impl Bar {
    pub fn new(label: &str) -> Self {
        let style = ProgressStyle::with_template("{prefix} {wide_bar} {percent:>3}%  {eta} left")
            .unwrap_or_else(|_| ProgressStyle::default_bar());
        Self(
            BARS.add(
                ProgressBar::new(STEPS)
                    .with_style(style)
                    .with_prefix(printable(label))
                    .with_finish(ProgressFinish::AndClear),
            ),
        )
    }

    pub fn set(&self, fraction: f64) {
        let is_first = self.0.position() == 0;
        self.0.set_position((fraction * STEPS as f64) as u64);
        // Work from before a restart says nothing of the speed.
        if is_first {
            self.0.reset_eta();
        }
    }
}
