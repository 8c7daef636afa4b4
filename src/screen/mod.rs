//! A screen is a fast, inexact pass over many pairs that names every place that might matter, and decides nothing.
//!
//! There are two, `cpu` and `opencl`, behind the [`Screen`] trait. The files beside this one have what both share: the
//! requests and reports, and the rounding rules. `docs/screens.md` argues that a screen cannot lose a signal.

mod candidate;
pub mod coarse_pass;
pub mod cpu;
mod fault;
mod fixed_point;
mod gaussian_limits;
pub mod margin;
pub mod opencl;
mod profile;
pub mod rate_groups;
mod report;
mod request;
mod rises;
mod shared;
pub mod tones;
mod upcoming;

pub use candidate::Candidate;
pub use fault::Fault;
pub use profile::{Profile, Stage};
pub use report::{Report, Screen};
pub use request::{CAPACITY, ScreenRequest, SpotChecks};
pub use upcoming::{ReadySignal, UpcomingWork};
