//! Shared memory, locks, files and processes on Windows. `unix.rs` defines the same items.

use std::fs::{self, File};
use std::io::{self, PipeWriter, Write};
use std::os::windows::fs::{FileExt, OpenOptionsExt};
use std::os::windows::io::{AsRawHandle, FromRawHandle, IntoRawHandle, OwnedHandle};
use std::path::{Component, Path, PathBuf, Prefix};
use std::process::{Child, ExitStatus};
use std::time::{Duration, Instant};

use tempfile::{NamedTempFile, TempPath};
use windows_sys::Win32::Foundation::{
    ERROR_ACCESS_DENIED, ERROR_LOCK_VIOLATION, ERROR_SHARING_VIOLATION, FILETIME, HANDLE, HANDLE_FLAG_INHERIT,
    STATUS_CONTROL_C_EXIT, SetHandleInformation, WAIT_OBJECT_0,
};
use windows_sys::Win32::System::Console::{STD_ERROR_HANDLE, SetStdHandle};
use windows_sys::Win32::System::Diagnostics::Debug::{SEM_FAILCRITICALERRORS, SEM_NOGPFAULTERRORBOX, SetErrorMode};
use windows_sys::Win32::System::Memory::{FILE_MAP_ALL_ACCESS, MapViewOfFile, OpenFileMappingW};
use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX};
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, GetProcessTimes, OpenProcess, PROCESS_SYNCHRONIZE, TerminateProcess, WaitForSingleObject,
};

use super::terms::{Ending, ProcessState, SharedBytes, SharedName};

/// How long a virus scanner or an indexer may hold a file.
const HELD_FOR: Duration = Duration::from_secs(5);

/// The exit code of a process that a debugger ended, or the system as it shut down.
const TERMINATED: i32 = 0x4001_0004;

/// Takes a new handle, or the reason why a call gave none.
fn owned(handle: HANDLE) -> io::Result<OwnedHandle> {
    // SAFETY: the handle is new, and nothing else closes it.
    if handle.is_null() { Err(io::Error::last_os_error()) } else { Ok(unsafe { OwnedHandle::from_raw_handle(handle) }) }
}

fn is_among(error: &io::Error, codes: &[u32]) -> bool {
    error.raw_os_error().is_some_and(|code| codes.contains(&(code as u32)))
}

/// Attaches `len` bytes of the memory that another process shares under `name`. A BOINC client that runs as a service
/// puts its mappings among the global names, so those are tried first.
pub fn attach(name: &SharedName, len: usize) -> io::Result<SharedBytes> {
    let SharedName::Mapping(name) = name else { return Err(io::ErrorKind::Unsupported.into()) };
    let open = |name: &str| {
        let wide: Vec<u16> = name.encode_utf16().chain([0]).collect();
        // SAFETY: the name ends with a NUL.
        owned(unsafe { OpenFileMappingW(FILE_MAP_ALL_ACCESS, 0, wide.as_ptr()) })
    };
    let mapping = open(&format!(r"Global\{name}")).or_else(|_| open(name))?.into_raw_handle();
    // SAFETY: the call fails if the mapping is shorter than `len`, the view is never unmapped, and
    // atomics allow the other process's writes.
    unsafe {
        let view = MapViewOfFile(mapping, FILE_MAP_ALL_ACCESS, 0, 0, len).Value;
        if view.is_null() { Err(io::Error::last_os_error()) } else { Ok(std::slice::from_raw_parts(view.cast(), len)) }
    }
}

/// Takes BOINC's lock, which is to have the file open and unshared. Returns `None` if another process holds it.
pub fn open_locked(path: &Path) -> io::Result<Option<File>> {
    let open = || match File::options().append(true).create(true).share_mode(0).open(path) {
        Err(error) if is_among(&error, &[ERROR_SHARING_VIOLATION]) => Ok(None),
        opened => opened.map(Some),
    };
    patiently(open)
}

pub fn remove_locked(held: File, path: &Path) -> io::Result<()> {
    drop(held);
    fs::remove_file(path)
}

/// Tries again while another program may be holding the file.
pub fn patiently<T>(mut act: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let start = Instant::now();
    let held = [ERROR_SHARING_VIOLATION, ERROR_LOCK_VIOLATION, ERROR_ACCESS_DENIED];
    loop {
        match act() {
            Err(error) if is_among(&error, &held) && start.elapsed() < HELD_FOR => std::thread::sleep(HELD_FOR / 100),
            outcome => return outcome,
        }
    }
}

/// A file that takes the place of another once it is committed.
pub struct Replacement {
    file: File,
    temporary: TempPath,
    target: PathBuf,
}

impl Replacement {
    pub fn open(target: PathBuf) -> io::Result<Self> {
        let folder = std::path::absolute(&target)?.parent().map(Path::to_owned).unwrap_or_default();
        let made = tempfile::Builder::new().make_in(folder, |path| File::create_new(path));
        made.map(NamedTempFile::into_parts).map(|(file, temporary)| Self { file, temporary, target })
    }

    pub fn commit(self) -> io::Result<()> {
        self.file.sync_all()?;
        drop(self.file);
        patiently(|| fs::rename(&self.temporary, &self.target))
    }

    pub fn discard(self) -> io::Result<()> {
        drop(self.file);
        patiently(|| fs::remove_file(&self.temporary))
    }
}

impl Write for Replacement {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// Whether `path` is a device or a pipe, such as `NUL`, which can be written to but not replaced.
pub fn is_stream(path: &Path) -> bool {
    let whole = std::path::absolute(path).unwrap_or_default();
    let Some(Component::Prefix(prefix)) = whole.components().next() else { return false };
    matches!(prefix.kind(), Prefix::DeviceNS(name) if !name.as_encoded_bytes().ends_with(b":"))
}

/// Whether standard error goes to this file. A BOINC client leaves that to its applications, whose
/// panics and drivers' messages would otherwise be lost.
pub fn joins_stderr(file: &File, has_client: bool) -> bool {
    // SAFETY: the handle is open, and is never closed.
    let join = |copy: File| unsafe { SetStdHandle(STD_ERROR_HANDLE, copy.into_raw_handle()) } != 0;
    has_client && file.try_clone().is_ok_and(join)
}

/// Reads at an offset, wherever the file's cursor is, so that threads can share the file.
pub fn read_at(file: &File, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
    in_pieces(bytes.len(), |done| file.seek_read(&mut bytes[done..], offset + done as u64))
}

pub fn write_at(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    in_pieces(bytes.len(), |done| file.seek_write(&bytes[done..], offset + done as u64))
}

/// Repeats a read or a write, which is told how many bytes are done, until all `len` are.
fn in_pieces(len: usize, mut transfer: impl FnMut(usize) -> io::Result<usize>) -> io::Result<()> {
    let mut done = 0;
    while done < len {
        done += Some(transfer(done)?).filter(|&count| count > 0).ok_or(io::ErrorKind::UnexpectedEof)?;
    }
    Ok(())
}

/// Does nothing, since on Windows the extension `.exe` makes a file executable.
pub fn make_executable(_: &Path) -> io::Result<()> {
    Ok(())
}

/// A handle for watching whether another process still runs. It is opened once, because the id may be used again.
pub struct Process {
    id: u32,
    handle: io::Result<OwnedHandle>,
}

impl Process {
    pub fn watch(id: u32) -> Self {
        // SAFETY: a plain system call.
        Self { id, handle: owned(unsafe { OpenProcess(PROCESS_SYNCHRONIZE, 0, id) }) }
    }

    /// Another account's process cannot be opened. It counts as running for as long as access to it is denied.
    pub fn state(&self) -> ProcessState {
        let is_alive = |handle: &io::Result<OwnedHandle>| match handle {
            // SAFETY: the handle is open.
            Ok(handle) => (unsafe { WaitForSingleObject(handle.as_raw_handle(), 0) }) != WAIT_OBJECT_0,
            Err(error) => is_among(error, &[ERROR_ACCESS_DENIED]),
        };
        let is_running = is_alive(&self.handle) && (self.handle.is_ok() || is_alive(&Self::watch(self.id).handle));
        if is_running { ProcessState::Running } else { ProcessState::Gone }
    }
}

/// Lets child processes inherit a pipe, and returns the number by which they know it.
pub fn bequeath(pipe: &PipeWriter) -> usize {
    // SAFETY: the handle is open.
    unsafe { SetHandleInformation(pipe.as_raw_handle(), HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT) };
    pipe.as_raw_handle() as usize
}

/// Takes the pipe that was bequeathed, and keeps it from this process's own children. Call it once.
pub fn inherit(number: usize) -> Option<PipeWriter> {
    let handle = number as HANDLE;
    // SAFETY: the handle is open if the call succeeds, and nothing else here knows of it.
    unsafe { (SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) != 0).then(|| PipeWriter::from_raw_handle(handle)) }
}

/// Does nothing: Ctrl-C has reached the child already, since it shares the console.
pub fn interrupt(_: &Child) {}

pub fn ending(status: ExitStatus) -> Ending {
    match status.code().unwrap_or(TERMINATED) {
        STATUS_CONTROL_C_EXIT | TERMINATED => Ending::Killed,
        code @ ..-0xFFFF => Ending::Crashed(format!("exception {code:#X}")),
        code => Ending::Exited(code),
    }
}

/// Ends this process as one that was killed.
pub fn exit_as_killed(_child: ExitStatus) -> ! {
    exit(STATUS_CONTROL_C_EXIT)
}

/// This process's user and system time.
pub fn cpu_seconds() -> f64 {
    // SAFETY: a plain system call.
    cpu_seconds_of(unsafe { GetCurrentProcess() })
}

/// Waits for a child, and also returns its user and system time.
pub fn wait(child: &mut Child) -> io::Result<(ExitStatus, f64)> {
    Ok((child.wait()?, cpu_seconds_of(child.as_raw_handle())))
}

fn cpu_seconds_of(process: HANDLE) -> f64 {
    let [mut created, mut ended, mut system, mut user] = [FILETIME::default(); 4];
    // SAFETY: the handle is open, and the call fills in the four times.
    unsafe { GetProcessTimes(process, &mut created, &mut ended, &mut system, &mut user) };
    let ticks = |time: FILETIME| u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime);
    1e-7 * (ticks(system) + ticks(user)) as f64
}

/// No dialog box may wait for a click after a crash, or for a missing library.
pub fn prepare_process() {
    // SAFETY: a plain system call.
    unsafe { SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX) };
}

/// Ends the process without running drivers' exit handlers, which can hang or crash while one of
/// their threads is still at work.
pub fn exit(code: i32) -> ! {
    let _ = io::stdout().flush();
    // SAFETY: every file that we write has been closed or is unbuffered.
    unsafe { TerminateProcess(GetCurrentProcess(), code as u32) };
    std::process::exit(code)
}

/// Windows has no signal for a hangup.
pub fn keeping_hangups_ignored<T>(install: impl FnOnce() -> T) -> T {
    install()
}

/// The path whose `as_encoded_bytes` these are, which for any name in valid Unicode are UTF-8.
pub fn path_from_bytes(bytes: &[u8]) -> PathBuf {
    String::from_utf8_lossy(bytes).into_owned().into()
}

/// The bytes of memory that are free or can be freed.
pub(super) fn free_memory() -> Option<u64> {
    let mut status = MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..Default::default() };
    // SAFETY: the call fills in the structure, whose length it has been told.
    (unsafe { GlobalMemoryStatusEx(&mut status) } != 0).then_some(status.ullAvailPhys.min(status.ullAvailVirtual))
}

/// Standard input without its buffer, so that nothing is read ahead.
pub fn unbuffered_stdin() -> io::Result<std::fs::File> {
    Ok(std::os::windows::io::AsHandle::as_handle(&io::stdin()).try_clone_to_owned()?.into())
}
