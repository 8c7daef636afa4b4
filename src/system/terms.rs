//! The types in which every operating system's file speaks.

use std::sync::atomic::AtomicU8;

/// Memory that another process shares. It stays attached until the process ends.
pub type SharedBytes = &'static [AtomicU8];

/// How such memory is found. Each system has only some of these ways.
#[derive(Clone, Debug, PartialEq)]
pub enum SharedName {
    File(&'static str),
    /// A System V key.
    Segment(i32),
    /// A file mapping of Windows.
    Mapping(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ProcessState {
    Running,
    /// As by `kill -STOP`. Only Linux tells.
    Stopped,
    Gone,
}

/// How a child process ended.
pub enum Ending {
    Exited(i32),
    /// With the system's name for the cause.
    Crashed(String),
    /// From outside.
    Killed,
}
