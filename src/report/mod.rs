//! Hits, as tables and as a page with pictures.

pub mod cadence;
mod document;
pub mod figures;
mod hit;
pub mod overview;
pub mod page;
mod plot;
mod shades;
pub mod sketch;
mod summary;
pub mod tables;
pub mod track;
pub mod turbo_seti;
pub mod verdict;

#[cfg(test)]
mod tests;

pub use hit::{Footprint, Hit, HitKind, MJD_ZERO, Note, Origin};
pub use track::TrackPoint;
pub use verdict::{Reason, Rejection, Verdict};
