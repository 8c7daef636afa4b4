//! SETI@home's MultiBeam search, for any OpenCL device or CPU.
//!
//! The interface is the command line: see the README. `docs/architecture.md` maps the modules.

mod boinc;
mod cli;
mod engine;
mod format;
#[cfg(fuzzing)]
pub mod fuzz;
mod recording;
mod report;
mod science;
mod screen;
mod system;

pub use cli::main;
