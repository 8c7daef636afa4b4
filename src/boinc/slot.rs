//! The files of a slot, which is the current folder: links, the lock, and how a task ends.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::format::tags::Element;
use crate::system;
use crate::system::files::write_whole;

const LOCK_FILE: &str = "boinc_lockfile";
pub const LOCK_WAIT: Duration = Duration::from_secs(35);

/// The file that a logical name stands for.
pub fn resolve(name: &str) -> PathBuf {
    let mut head = Vec::new();
    if fs::symlink_metadata(name).is_ok_and(|found| found.is_file()) {
        let _ = File::open(name).and_then(|file| file.take(4096).read_to_end(&mut head));
    }
    let first_line = Element::parse(String::from_utf8_lossy(&head).lines().next().unwrap_or_default());
    first_line.text_at("soft_link").filter(|target| !target.is_empty()).unwrap_or(name).into()
}

/// Keeps other copies of the application out of the slot.
pub struct Lock {
    _file: File,
}

impl Lock {
    /// None if another copy holds the lock for all of [`LOCK_WAIT`].
    pub fn acquire(on_wait: impl FnOnce()) -> io::Result<Option<Self>> {
        const RETRY: Duration = Duration::from_millis(250);
        let mut on_wait = Some(on_wait);
        for _ in 0..=LOCK_WAIT.as_millis() / RETRY.as_millis() {
            // The holder deletes the file as it leaves, so each try opens it anew.
            let file = File::options().append(true).create(true).open(LOCK_FILE)?;
            if system::try_lock(&file)? {
                return Ok(Some(Self { _file: file }));
            }
            on_wait.take().into_iter().for_each(|tell| tell());
            std::thread::sleep(RETRY);
        }
        Ok(None)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(LOCK_FILE);
    }
}

/// Tells the client that the output is complete. Exit with 0 next.
pub fn mark_finished() -> io::Result<()> {
    write_whole(Path::new("boinc_finish_called"), |out| writeln!(out, "0"))
}

/// Asks the client to start the task again later. Exit with 0 next.
pub fn mark_postponed(delay: Duration, reason: &str) -> io::Result<()> {
    write_whole(Path::new("boinc_temporary_exit"), |out| writeln!(out, "{}\n{reason}", delay.as_secs()))
}
