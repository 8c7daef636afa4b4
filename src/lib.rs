//! Searches radio samples for signals that drift in frequency, on any OpenCL device or CPU.
//!
//! An [`Engine`] holds the threads and devices. [`search_unit`] searches a SETI@home [`WorkUnit`] with it, and
//! [`search_recording`] searches a [`Recording`], from a file or from memory. A [`Monitor`] follows either, and
//! can cancel it. [`search_cadence`] judges the hits of scans on and off a source, and [`follow`] traces one signal.
//! [`completeness`] plants tones in a recording, to measure what its search could find. [`survey()`] searches whole
//! folders of observations, keeps a catalogue of them, and ranks what is left.
//!
//! ```
//! use multibeam::{Backend, Complex32, Engine, HitKind, Monitor, Recording, SearchOptions};
//!
//! // Two seconds of noise, with a faint tone 1000 Hz above the centre.
//! let mut random = fastrand::Rng::with_seed(1);
//! let sample = |n: usize| {
//!     let tone = Complex32::from_polar(0.03, std::f32::consts::TAU * (n % 8) as f32 / 8.0);
//!     tone + Complex32::new(random.f32() - 0.5, random.f32() - 0.5)
//! };
//! let recording = Recording::from_samples("test", (0..16_384).map(sample).collect(), 8000.0, 1420e6)?;
//!
//! let mut engine = Engine::builder().backend(Backend::Cpu).build()?;
//! let options = SearchOptions::builder().max_drift(1.0).kinds([HitKind::Tone]).build()?;
//! let hits = multibeam::search_recording(&mut engine, &recording, &options, &Monitor::new())?;
//! assert!((hits[0].frequency_hz - 1_420_001_000.0).abs() < 1.0);
//! # Ok::<(), multibeam::Error>(())
//! ```
//!
//! The library prints nothing and keeps no global state. It tells what it does through the `log` crate.

#![warn(missing_docs)]

mod boinc;
mod cancel;
mod cli;
mod engine;
mod error;
mod format;
mod frontend;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
mod input;
mod model;
mod monitor;
mod pipeline;
mod refine;
mod report;
mod science;
mod screen;
mod survey;
mod system;
#[cfg(test)]
mod testing;
mod text;
mod unit;

pub use cancel::CancelToken;
pub use cli::main;
#[doc(hidden)]
pub use cli::main_through;
pub use engine::{Backend, Engine, EngineBuilder};
pub use error::{Error, OptionError, OptionName};
pub use format::unit::WorkUnit;
pub use input::{Format, OpenOptions, Recording};
pub use model::completeness::{Completeness, DriftRange, Injection};
pub use model::{Hit, HitKind, Note, Observation, Origin, Polarisation, Site, SkyPosition, StreamId};
pub use monitor::Monitor;
pub use num_complex::Complex32;
pub use pipeline::{FollowOptions, SearchBuilder, SearchOptions, follow, search_recording};
pub use report::survey::SurveyCandidate;
pub use report::{Outcome, Reason, Rejection, TrackPoint, Verdict};
pub use science::{Kind, Shape, Signal};
pub use survey::{
    CompletenessOptions, Label, ListedScan, Role, SignalLabel, Skipped, Survey, SurveyOptions, completeness,
    search_cadence, survey,
};
pub use unit::{UnitResult, search_unit};
