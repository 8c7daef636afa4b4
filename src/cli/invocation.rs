//! How this program was started, and how the supervisor can start it again.
//!
//! Usually it is an executable. In the Python package it is a library, *hosted* by the interpreter, and then the
//! process's executable and arguments are Python's.

use std::ffi::OsString;
use std::io;
use std::process::Command;
use std::sync::OnceLock;

struct HostedInvocation {
    /// The interpreter, and those of its arguments that make it start this program.
    launcher: Vec<OsString>,
    /// This program's arguments, without its name.
    arguments: Vec<OsString>,
}

static HOSTED: OnceLock<HostedInvocation> = OnceLock::new();

pub fn set_host(launcher: Vec<OsString>, arguments: Vec<OsString>) {
    let _ = HOSTED.set(HostedInvocation { launcher, arguments });
}

pub fn is_hosted() -> bool {
    HOSTED.get().is_some()
}

/// The command line, with the program's name first. Wildcards are expanded where the shell leaves them alone.
pub fn words() -> Vec<OsString> {
    match HOSTED.get() {
        Some(hosted) => std::iter::once("multibeam".into()).chain(hosted.arguments.iter().cloned()).collect(),
        None => wild::args_os().collect(),
    }
}

/// The words that start this program, without any arguments. There is at least one.
pub fn launcher() -> io::Result<Vec<OsString>> {
    match HOSTED.get().filter(|hosted| !hosted.launcher.is_empty()) {
        Some(hosted) => Ok(hosted.launcher.clone()),
        None => Ok(vec![std::env::current_exe()?.into()]),
    }
}

/// A command that starts this program again with the same arguments.
pub fn restart_command() -> io::Result<Command> {
    let launcher = launcher()?;
    let mut command = Command::new(&launcher[0]);
    command.args(&launcher[1..]).args(&words()[1..]);
    Ok(command)
}
