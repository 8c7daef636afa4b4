//! What follows a detection: measuring the signal, and working out which hits belong together.
//!
//! - [`measure`] fits a tone that the search has just found, in the subband that is still in memory. It finds the
//!   tone's `rough_track` in the subband's [`waterfall`], and cuts out its [`baseband`].
//! - The [`downconverter`] goes back to the recording for the narrow band around any track, and [`zoom`] draws that
//!   band or searches it for a line. Pictures, cadences and the following of a signal use these.
//! - [`bursts`] turns blanked impulses into hits, and [`groups`] works out which hits have one cause.

pub mod baseband;
pub mod bursts;
pub mod downconverter;
pub mod groups;
pub mod measure;
pub mod rough_track;
pub mod waterfall;
pub mod zoom;

#[cfg(test)]
mod tests;
