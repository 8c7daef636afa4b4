//! Where the trace goes, and how much of it.

use std::fs::File;
use std::io::{self, IsTerminal, Write};

use log::{LevelFilter, Log, Metadata, Record};
use simplelog::{ConfigBuilder, WriteLogger};

use crate::system;
use crate::text::printable;
use crate::unit::task::USUALLY_LISTED;

/// `stderr.txt` grows no further than this, well within a slot's 32 MiB.
const FILE_BYTES: u64 = 8 << 20;

/// A pipe that nobody reads blocks its writer at 64 KiB.
const PIPE_BYTES: u64 = 48 << 10;

/// Writes whole lines to stderr, to a file, or to both, each up to a bound.
pub struct Sink {
    line: Vec<u8>,
    file: Option<(File, &'static str)>,
    file_bytes: u64,
    stderr_room: u64,
}

impl Sink {
    pub fn stderr() -> Self {
        Self { line: Vec::new(), file: None, file_bytes: 0, stderr_room: u64::MAX }
    }

    /// Appends to the file, and echoes to stderr unless that is the same file.
    pub fn file(name: &'static str, has_client: bool) -> Self {
        let open = || File::options().append(true).create(true).open(name);
        let Ok(file) = system::patiently(open) else { return Self::stderr() };
        let stderr_room = match () {
            () if system::joins_stderr(&file, has_client) => 0,
            () if io::stderr().is_terminal() => u64::MAX,
            () => PIPE_BYTES,
        };
        Self {
            line: Vec::new(),
            file_bytes: file.metadata().map_or(0, |found| found.len()),
            file: Some((file, name)),
            stderr_room,
        }
    }
}

/// Errors are dropped: a trace that cannot be written must not end a search.
impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.line.extend(bytes);
        if self.line.ends_with(b"\n") {
            self.flush()?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        let line = std::mem::take(&mut self.line);
        if let Some((file, name)) = &mut self.file {
            // The end of a trace is what BOINC reports, so it is the start that is given up.
            if self.file_bytes > FILE_BYTES && File::create(name).is_ok() {
                let _ = writeln!(file, "(The trace reached {} MiB, and was started again.)", FILE_BYTES >> 20);
                self.file_bytes = 0;
            }
            let _ = file.write_all(&line);
            self.file_bytes += line.len() as u64;
        }
        self.stderr_room = self.stderr_room.saturating_sub(line.len() as u64);
        if self.stderr_room > 0 {
            let _ = super::progress::behind_bar(|| io::stderr().write_all(&line));
        }
        Ok(())
    }
}

/// Makes each message one printable line, whatever file names or headers it quotes.
struct Printable(Box<WriteLogger<Sink>>);

impl Log for Printable {
    fn enabled(&self, metadata: &Metadata) -> bool {
        self.0.enabled(metadata)
    }

    fn log(&self, record: &Record) {
        let line = printable(&record.args().to_string());
        self.0.log(&Record::builder().metadata(record.metadata().clone()).args(format_args!("{line}")).build());
    }

    fn flush(&self) {
        self.0.flush();
    }
}

/// Lines have no prefix, because volunteers' scripts read them.
pub fn start(sink: Sink) {
    let mut config = ConfigBuilder::new();
    let off = LevelFilter::Off;
    config.set_time_level(off).set_max_level(off).set_thread_level(off).set_target_level(off).set_location_level(off);
    let logger = WriteLogger::new(LevelFilter::Trace, config.add_filter_allow_str("multibeam").build(), sink);
    let _ = log::set_boxed_logger(Box::new(Printable(logger)));
    Verbosity::DEFAULT.apply();
}

/// 0: warnings. 1: signals. 2: new bests and device limits. 3: time per stage. 4: OpenCL calls.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Verbosity(pub u32);

impl Verbosity {
    pub const DEFAULT: Self = Self(1);

    pub fn apply(self) {
        log::set_max_level(match self.0 {
            0 => LevelFilter::Warn,
            1 => LevelFilter::Info,
            2 | 3 => LevelFilter::Debug,
            _ => LevelFilter::Trace,
        });
    }

    /// How many of a unit's signals get a line.
    pub fn listed_signals(self) -> usize {
        if self > Self::DEFAULT { usize::MAX } else { USUALLY_LISTED }
    }

    pub fn shows_stages(self) -> bool {
        self.0 >= 3
    }
}
