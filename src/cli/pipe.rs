//! Takes in a recording that comes through a pipe.
//!
//! Its first bytes are copied to a file in the output folder, the *spool*, and opened there. If they show a format that can
//! be searched as a stream, that search takes the pipe over. Otherwise the rest is copied too, and searched as a file.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use super::supervisor;
use crate::cancel::CancelToken;
use crate::error::Error;
use crate::input::{Format, OpenOptions, Recording};
use crate::pipeline::stream::{Inlet, InletEvent};
use crate::pipeline::unlink_samples;
use crate::system::{self, files};

const STDIN: &str = "-";

/// A format is told from the first of these many bytes, or from the second if its header is long.
const HEAD_BYTES: [u64; 2] = [8 << 10, 1 << 20];

pub fn is_piped(path: &Path) -> bool {
    path == Path::new(STDIN) || files::is_stream(path)
}

/// The file that holds what came through a pipe.
///
/// A pipe cannot be read again, so the file stays unless it is discarded or empty. Dropping this logs where it is.
pub struct Spool {
    /// This is `None` once the file has been given up.
    path: Option<PathBuf>,
    pipe: PathBuf,
    bytes: u64,
    /// There is none if a process that has crashed read the pipe to its end.
    inlet: Option<Inlet>,
}

pub fn inlet_of(pipe: &Path) -> Result<Inlet, Error> {
    if pipe != Path::new(STDIN) {
        let pipe = pipe.to_owned();
        return Inlet::new(move || File::open(pipe));
    }
    if io::stdin().is_terminal() {
        return Err(Error::about(pipe)("standard input is a terminal; pipe the samples in"));
    }
    Inlet::new(system::unbuffered_stdin)
}

/// The inlet for a process that takes over after a crash. The writer of a named pipe has lost its reader by then.
pub fn inlet_after_crash(pipe: &Path) -> Result<Inlet, Error> {
    if pipe == Path::new(STDIN) {
        return inlet_of(pipe);
    }
    Inlet::new(|| Err(io::Error::other("a driver's crash has closed the pipe; the same command adds to the search")))
}

impl Spool {
    /// Makes an empty spool, in a new folder within `output`.
    pub fn new(pipe: &Path, output: &Path) -> Result<Self, Error> {
        let name: String = if pipe == Path::new(STDIN) { "stdin".into() } else { files::name_of(pipe) };
        // Spools are numbered, because in a container an earlier run may have had the same process id.
        let path_of = |number: u32| output.join(format!("piped-{}-{number}", supervisor::process_id())).join(&name);
        let existing_count = (1..).take_while(|&number| path_of(number).exists()).count() as u32;
        if existing_count > 0 && supervisor::history().crashes.count() > 0 {
            return Ok(Self { path: Some(path_of(existing_count)), pipe: pipe.into(), bytes: 0, inlet: None });
        }
        let path = path_of(existing_count + 1);
        let inlet = inlet_of(pipe)?;
        fs::create_dir_all(path.with_file_name(""))
            .and_then(|()| File::create_new(&path))
            .map_err(Error::writing(&path))?;
        Ok(Self { path: Some(path), pipe: pipe.into(), bytes: 0, inlet: Some(inlet) })
    }

    /// Copies the pipe until the spool has this many bytes. Returns whether the pipe may have more.
    fn read_to(&mut self, wanted_bytes: u64, cancel: &CancelToken) -> Result<bool, Error> {
        let (Some(path), Some(inlet)) = (&self.path, &self.inlet) else { return Ok(false) };
        let mut file = File::options().append(true).open(path).map_err(Error::writing(path))?;
        while self.bytes < wanted_bytes {
            cancel.check()?;
            inlet.allow(wanted_bytes - self.bytes);
            match inlet.receive() {
                Some(InletEvent::Bytes(bytes, _)) => {
                    file.write_all(&bytes).map_err(Error::writing(path))?;
                    self.bytes += bytes.len() as u64;
                }
                Some(InletEvent::End) => return Ok(false),
                Some(InletEvent::Failure(error)) => return Err(Error::reading(&self.pipe)(error)),
                Some(InletEvent::Lost(_)) | None => {}
            }
        }
        Ok(true)
    }

    /// Reads the first bytes. If the pipe can be searched as a stream, it returns them as a recording, with the pipe's inlet.
    pub fn read_head(
        &mut self,
        options: &OpenOptions,
        cancel: &CancelToken,
    ) -> Result<Option<(Recording, Inlet)>, Error> {
        let (Some(path), Some(inlet)) = (self.path.clone(), self.inlet.clone()) else { return Ok(None) };
        log::info!("Reading the pipe");
        let mut refusal = None;
        for head_bytes in HEAD_BYTES {
            let has_more = self.read_to(head_bytes, cancel)?;
            if self.bytes == 0 {
                return Err(Error::about(&self.pipe)(
                    "the pipe ended without any samples; did its writer fail to start?",
                ));
            }
            match Recording::open_with(&path, options) {
                Ok(head) => return Ok(head.metadata.plain.is_some().then_some((head, inlet))),
                Err(error) if !has_more || options.format.is_some_and(Format::is_raw) => return Err(error),
                Err(error) => refusal = Some(error),
            }
        }
        // A file of another format may be unreadable until it is whole, but an option would still be wrong then.
        refusal.filter(|error| matches!(error, Error::Option(_))).map_or(Ok(None), Err)
    }

    /// Reads the pipe to its end, and returns the spool's path.
    pub fn fill(&mut self, cancel: &CancelToken) -> Result<PathBuf, Error> {
        let path = self.path.clone().unwrap_or_default();
        log::info!("Reading the pipe to its end, into {}", path.display());
        self.read_to(u64::MAX, cancel).map(|_| path)
    }

    /// Deletes the samples, once a search of them all has found nothing. That search's outputs are in `output`.
    pub fn discard(mut self, output: &Path) {
        if let Some(samples) = &self.path {
            unlink_samples(output, samples);
        }
        self.remove();
        log::info!("What came through the pipe has no hits, and is deleted");
    }

    pub fn remove(&mut self) {
        if let Some(path) = self.path.take() {
            let _ = files::remove(&path);
            let _ = path.parent().map(fs::remove_dir);
        }
    }
}

impl Drop for Spool {
    fn drop(&mut self) {
        match self.path.as_ref().filter(|path| fs::metadata(path).is_ok_and(|metadata| metadata.len() > 0)) {
            Some(path) => {
                log::warn!("What came through the pipe is kept; to search it again, name {} instead", path.display())
            }
            None => self.remove(),
        }
    }
}
