//! The last stage of a search: it presents hits as tables (CSV, JSON and turboSETI's) and as HTML pages with pictures.
//!
//! [`page`], [`cadence`], [`completeness`] and [`track`] each lay out one kind of page. They build it with `document`,
//! from the SVG pictures that [`figures`], [`overview`] and [`stamp`] draw with `plot`.

pub mod cadence;
pub mod completeness;
pub mod depth;
mod document;
pub mod figures;
pub mod overview;
pub mod page;
mod plot;
mod results;
mod shades;
pub mod stamp;
mod summary;
pub mod survey;
pub mod tables;
pub mod track;
pub mod turbo_seti;
pub mod verdict;

#[cfg(test)]
mod tests;

pub use results::{hits_of_result, observation_of_result};
pub use track::TrackPoint;
pub use verdict::{Outcome, Reason, Rejection, Verdict};
