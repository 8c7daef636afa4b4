//! Searches a stream as it comes: a pipe, or a file that a recorder is still writing.
//!
//! ```text
//! pipe → inlet → intake → segments ─┐                 ┌ report       the outputs, and the new hits
//!                                   ├ feed → run ─────┤
//!                    growing_file ──┘         growth  └ retention    what is kept of the samples
//! ```
//!
//! The search goes in *rounds*. Each waits for the samples of the next stretch, extends the plan to that *horizon*, and
//! has the same stages search the new jobs as search a file's. It then writes the outputs, which hold all that a later run
//! needs to go on. Samples that no later round needs are *settled*, and may be dropped.
//! Start reading at `StreamSearch::run` in `run`.

mod disk_budget;
mod feed;
mod growing_file;
mod growth;
mod inlet;
mod intake;
mod pace;
mod placement;
mod report;
mod retention;
mod run;
mod segments;
mod spectrogram;
mod trial;

pub use growing_file::open_once_begun;
pub use inlet::{Inlet, InletEvent};
pub use pace::Shortfall;
pub use placement::{PipedStream, unfinished_head};
pub use run::{StreamMonitor, forecast_stream, search_growing_file, search_pipe};
