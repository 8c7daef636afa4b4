//! How this program was started, and how to start it again.

use std::ffi::OsString;
use std::io;
use std::process::Command;
use std::sync::OnceLock;

/// For a program that an interpreter has loaded: the words that start it, and its own arguments.
static HOSTED: OnceLock<(Vec<OsString>, Vec<OsString>)> = OnceLock::new();

pub fn host(launcher: Vec<OsString>, words: Vec<OsString>) {
    let _ = HOSTED.set((launcher, words));
}

pub fn is_hosted() -> bool {
    HOSTED.get().is_some()
}

/// With the program's name first. Where the shell leaves wildcards alone, they are expanded.
pub fn words() -> Vec<OsString> {
    let of_host = |(_, words): &(_, Vec<OsString>)| ["multibeam".into()].into_iter().chain(words.clone()).collect();
    HOSTED.get().map_or_else(|| wild::args_os().collect(), of_host)
}

pub fn again() -> io::Result<Command> {
    let (program, first) = match HOSTED.get().and_then(|own| own.0.split_first()) {
        Some((program, first)) => (program.into(), first),
        None => (std::env::current_exe()?, &[][..]),
    };
    let mut command = Command::new(program);
    command.args(first).args(&words()[1..]);
    Ok(command)
}
