//! Tests of the program as its users run it.

mod boinc;
mod commands;
mod faults;
mod outputs;
mod real_units;
mod recordings;
mod reports;
mod restarts;
mod support;
mod worker;
