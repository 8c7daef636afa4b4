//! `multibeam validate`.

use std::io::ErrorKind;
use std::path::PathBuf;

use super::outcome::{Failure, Outcome};
use super::terminal::say;
use crate::error::Error;
use crate::format::result::ResultFile;
use crate::format::validate::validate;

/// Exit codes: 0 valid, 1 invalid, 3 unreadable (which a BOINC validator tries again).
#[derive(clap::Args)]
pub struct Arguments {
    /// A result file
    result: PathBuf,
}

pub fn main(arguments: &Arguments) -> Outcome {
    let path = &arguments.result;
    let result = match ResultFile::read(path) {
        Err(Error::Read { path, cause }) if cause.kind() != ErrorKind::FileTooLarge => {
            Failure::from(Error::Read { path, cause }).log();
            return Ok(3);
        }
        other => other?,
    };
    let summary = validate(&result).map_err(Error::about(path))?;
    say!("{}: valid, {summary}", path.display());
    Ok(0)
}
