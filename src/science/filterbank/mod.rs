//! The incoherent de-Doppler search for tones in a filterbank, which holds powers and so cannot be dechirped.
//!
//! A drifting tone smears over the channels that it crosses in one spectrum. So channels are averaged to a ladder of
//! widths (1, 2, 4 and so on), and at each width the spectra are summed along every straight line. The
//! tracker searches the same widths for tones that are not straight. `find.rs` is the top of the search.

mod curves;
mod figures;
mod find;
mod image;
mod limit;
mod measure;
mod noise;
mod paths;
mod quantised;
mod zone_maxima;

pub use find::{ImageScreening, ImageThresholds, ImageTops, find_lines};
pub use image::Image;
pub use limit::weakest_power;
pub use measure::LineLimits;
pub use noise::{Noise, summed_polarisations};
pub use paths::Paths;
pub use zone_maxima::ZONE;
