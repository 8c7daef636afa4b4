//! The last stage of a search: it presents hits as tables (CSV, JSON and turboSETI's) and as HTML pages with pictures.
//!
//! [`page`], [`cadence`], [`survey`], [`completeness`] and [`track`] each lay out one kind of page. They build it with
//! `document` and [`list`], from the SVG pictures that [`figures`], [`overview`], [`stack`] and [`stamp`] draw with `plot`.
//! The pictures of single signals wait in a [`gallery`]. What a page does in a browser is in `script/`.

pub mod cadence;
pub mod completeness;
mod controls;
pub mod depth;
mod document;
pub mod figures;
pub mod gallery;
pub mod links;
pub mod list;
pub mod overview;
pub mod page;
mod plot;
mod results;
mod shades;
pub mod stack;
pub mod stamp;
mod summary;
pub mod survey;
pub mod tables;
pub mod track;
pub mod turbo_seti;
pub mod verdict;
pub mod written;

#[cfg(test)]
mod tests;

pub use results::{hits_of_result, observation_of_result};
pub use track::TrackPoint;
pub use verdict::{Outcome, Reason, Rejection, Verdict};
