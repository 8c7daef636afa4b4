//! Everything that depends on the operating system.

pub mod files;
mod unix;

pub use unix::*;
