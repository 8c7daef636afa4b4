//! Hits, as tables and as a page with pictures.

pub mod figures;
mod hit;
pub mod page;
mod plot;
pub mod sketch;
pub mod tables;

#[cfg(test)]
mod tests;

pub use hit::{Footprint, Hit, HitKind, MJD_ZERO, Note, Origin};
