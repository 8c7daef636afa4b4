//! The types that every stage of a search shares: a hit, and the observation and the stream that it was found in.

mod axes;
mod barycentre;
mod blind;
pub mod completeness;
mod hit;
mod observation;
mod stream;

pub use axes::Axes;
pub use barycentre::{BarycentricShift, BarycentricShifts, precessed_to_j2000};
pub use blind::{BlindReason, BlindRegion, Limit};
pub use hit::{Footprint, Hit, HitKind, Note, Origin};
pub use observation::{MJD_ZERO, Observation, RestFrame, Site, SkyPosition, Start, UNIX_MJD, plain_name};
pub use stream::{Polarisation, StreamId};
