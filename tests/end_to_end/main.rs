//! Tests of the program as its users run it.

mod boinc;
mod commands;
mod crashes;
mod devices;
mod faults;
mod filterbanks;
mod interference;
mod outputs;
mod real_units;
mod recorders;
mod recordings;
mod reports;
mod restarts;
mod signals;
mod support;
mod sweep;
mod tones;
mod worker;
