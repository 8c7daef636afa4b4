//! Feeds a stream's search from a file that a recorder is still writing. The file is opened again and again, so any format
//! will do that can be read when it is cut off.

use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::feed::{Feed, FeedKind, Horizon};
use crate::cancel::CancelToken;
use crate::error::Error;
use crate::input::{OpenOptions, Recording};
use crate::system::lock;

const LOOK_INTERVAL: Duration = Duration::from_millis(250);

/// A file that has not grown for this long has ended.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// A file may seem shorter for this long while its recorder rewrites its header.
const LONGEST_REWRITING: Duration = Duration::from_secs(2);

/// A file of less than this may not have its whole header yet.
const BEGUN_BYTES: u64 = 1 << 16;

pub struct GrowingFile {
    state: Mutex<FileState>,
    /// The last time that is wanted.
    end_s: f64,
    stop: CancelToken,
}

struct FileState {
    recording: Recording,
    looked_at: Instant,
    grew_at: Instant,
    has_ended: bool,
    failure: Option<Error>,
}

fn open(path: &Path, options: &OpenOptions) -> Result<Recording, Error> {
    let mut recording = Recording::open_with(path, options)?;
    recording.forget_warnings_of_its_end();
    Ok(recording)
}

/// Opens a file, and waits a while if its recorder has yet to begin it.
pub fn open_once_begun(path: &Path, options: &OpenOptions, stop: &CancelToken) -> Result<Recording, Error> {
    let began = Instant::now();
    let mut has_told = false;
    loop {
        let has_begun = path.metadata().is_ok_and(|metadata| !metadata.is_file() || metadata.len() >= BEGUN_BYTES);
        match open(path, options) {
            Err(Error::Read { .. } | Error::Content { .. }) if !has_begun && began.elapsed() < LONGEST_PAUSE => {}
            outcome => return outcome,
        }
        if !std::mem::replace(&mut has_told, true) {
            log::info!("Waiting up to {} s for samples in {}", LONGEST_PAUSE.as_secs(), path.display());
        }
        std::thread::sleep(LOOK_INTERVAL);
        stop.check()?;
    }
}

impl GrowingFile {
    pub fn new(recording: &Recording, end_s: f64, stop: &CancelToken) -> Self {
        let now = Instant::now();
        let state =
            FileState { recording: recording.clone(), looked_at: now, grew_at: now, has_ended: false, failure: None };
        Self { state: Mutex::new(state), end_s, stop: stop.clone() }
    }
}

impl FileState {
    fn look_again(&mut self) {
        let known_s = self.recording.duration_s();
        // A recorder may be rewriting its header just now, so a failure counts only if it lasts.
        let opened = open(&self.recording.path, &self.recording.options);
        self.looked_at = Instant::now();
        let problem = match opened {
            Ok(recording) if recording.duration_s() < known_s => {
                // It must not be taken for the same file once it has grown again.
                self.has_ended = self.grew_at.elapsed() > LONGEST_REWRITING;
                let error = Error::about(&recording.path)("it has become shorter, so it holds another recording now");
                self.failure = self.has_ended.then_some(error);
                return;
            }
            Ok(recording) => {
                if recording.duration_s() > known_s {
                    self.grew_at = Instant::now();
                }
                self.recording = recording;
                None
            }
            Err(error) => Some(error),
        };
        if self.grew_at.elapsed() > LONGEST_PAUSE {
            log::info!("{} has not grown for {} s, so it has ended", self.recording.name(), LONGEST_PAUSE.as_secs());
            self.has_ended = true;
            self.failure = problem;
        }
    }
}

impl Feed for GrowingFile {
    fn kind(&self) -> FeedKind {
        FeedKind::GrowingFile
    }

    fn ask_for(&self, seconds: RangeInclusive<f64>) -> f64 {
        *seconds.end()
    }

    fn arrival(&self) -> Horizon {
        let mut state = lock(&self.state);
        let is_stopping = self.stop.is_cancelled();
        if !state.has_ended && (is_stopping || state.looked_at.elapsed() >= LOOK_INTERVAL) {
            state.look_again();
            state.has_ended |= is_stopping || state.recording.duration_s() >= self.end_s;
        }
        Horizon { until_s: state.recording.duration_s().min(self.end_s), is_end: state.has_ended }
    }

    fn recording(&self, _until_s: f64) -> Result<Recording, Error> {
        Ok(lock(&self.state).recording.clone())
    }

    fn take_failure(&self) -> Option<Error> {
        lock(&self.state).failure.take()
    }
}
