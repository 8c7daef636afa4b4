//! Shared memory, locks, files, signals and processes on Linux and macOS. `windows.rs` defines the same items.
//!
//! System calls go through the `nix` crate where it has a safe wrapper for them.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, PipeWriter, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::os::unix::process::{ExitStatusExt, parent_id};
use std::path::{Path, PathBuf};
use std::process::{Child, ExitStatus};

/// A file that takes the place of another once it is committed.
pub use atomic_write_file::AtomicWriteFile as Replacement;
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::{SigHandler, SigSet, Signal, kill, signal};
use nix::sys::time::TimeVal;
use nix::unistd::Pid;

use super::terms::{Ending, ProcessState, SharedBytes, SharedName};

/// The signals by which a process dies of a fault in itself.
const CRASH_SIGNALS: [Signal; 7] =
    [Signal::SIGSEGV, Signal::SIGBUS, Signal::SIGILL, Signal::SIGFPE, Signal::SIGABRT, Signal::SIGTRAP, Signal::SIGSYS];

/// Attaches `len` bytes of the memory that another process shares under `name`.
pub fn attach(name: &SharedName, len: usize) -> io::Result<SharedBytes> {
    match name {
        SharedName::File(path) => map_file(path, len),
        SharedName::Segment(key) => attach_segment(*key, len),
        SharedName::Mapping(_) => Err(io::ErrorKind::Unsupported.into()),
    }
}

fn map_file(path: &str, len: usize) -> io::Result<SharedBytes> {
    let map = memmap2::MmapRaw::map_raw(&File::options().read(true).write(true).open(path)?)?;
    if map.len() < len {
        return Err(io::Error::other("the file is too short"));
    }
    // SAFETY: the mapping is leaked and long enough, and atomics allow the other process's writes.
    Ok(unsafe { std::slice::from_raw_parts(Box::leak(Box::new(map)).as_ptr().cast(), len) })
}

fn attach_segment(key: i32, len: usize) -> io::Result<SharedBytes> {
    // SAFETY: plain system calls. `shmget` fails if the segment is shorter than `len`, the segment
    // is never detached, and atomics allow the other process's writes.
    unsafe {
        let id = libc::shmget(key, len, 0);
        let address = if id < 0 { usize::MAX as _ } else { libc::shmat(id, std::ptr::null(), 0) };
        if address as usize == usize::MAX {
            Err(io::Error::last_os_error())
        } else {
            Ok(std::slice::from_raw_parts(address.cast(), len))
        }
    }
}

/// Opens a file and takes the `fcntl` write lock that BOINC's library takes; `File::try_lock` is a different lock.
/// Returns `None` if another process holds it.
pub fn open_locked(path: &Path) -> io::Result<Option<File>> {
    let file = File::options().append(true).create(true).open(path)?;
    // SAFETY: all zeros is a valid `flock`, and means the whole file.
    let lock = libc::flock { l_type: libc::F_WRLCK as _, ..unsafe { std::mem::zeroed() } };
    match fcntl(&file, FcntlArg::F_SETLK(&lock)) {
        Ok(_) => Ok(Some(file)),
        Err(Errno::EACCES | Errno::EAGAIN) => Ok(None),
        Err(errno) => Err(errno.into()),
    }
}

/// Removes a file from [`open_locked`], and only then releases its lock.
pub fn remove_locked(_held: File, path: &Path) -> io::Result<()> {
    fs::remove_file(path)
}

/// Runs a file operation once. Only Windows has to retry, since there an open file can block other programs.
pub fn patiently<T>(mut act: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    act()
}

/// Whether `path` is a device or a pipe, which can be written to but not replaced.
pub fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// Whether standard error goes to this file. A BOINC client sees to that itself.
pub fn joins_stderr(file: &File, _has_client: bool) -> bool {
    let identity = |file: &File| file.metadata().ok().map(|found| (found.dev(), found.ino()));
    io::stderr().as_fd().try_clone_to_owned().is_ok_and(|stderr| identity(&stderr.into()) == identity(file))
}

/// Reads at an offset without using the file's cursor, so that threads can share the file.
pub fn read_at(file: &File, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
    file.read_exact_at(bytes, offset)
}

/// Writes at an offset without using the file's cursor.
pub fn write_at(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}

pub fn make_executable(path: &Path) -> io::Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(0o755))
}

/// A handle for watching whether another process still runs.
pub struct Process {
    id: u32,
    was_parent: bool,
}

impl Process {
    pub fn watch(id: u32) -> Self {
        Self { id, was_parent: parent_id() == id }
    }

    /// A dead process can linger as a zombie, which still exists. Linux shows that in `/proc`. On any system, the death
    /// of our parent also shows at once, because another process adopts us.
    pub fn state(&self) -> ProcessState {
        // Without a signal, `kill` only tests that the process exists.
        let is_missing = kill(Pid::from_raw(self.id as i32), None) == Err(Errno::ESRCH);
        if is_missing || self.was_parent && parent_id() != self.id {
            return ProcessState::Gone;
        }
        let status = fs::read_to_string(format!("/proc/{}/stat", self.id)).unwrap_or_default();
        match status.rsplit_once(") ").and_then(|(_, rest)| rest.chars().next()) {
            Some('Z') => ProcessState::Gone,
            Some('T') => ProcessState::Stopped,
            _ => ProcessState::Running,
        }
    }
}

/// Lets child processes inherit a pipe, and returns the number by which they know it.
pub fn bequeath(pipe: &PipeWriter) -> usize {
    let _ = fcntl(pipe, FcntlArg::F_SETFD(FdFlag::empty()));
    pipe.as_raw_fd() as usize
}

/// Takes the pipe that was bequeathed, and keeps it from this process's own children. Call it once.
pub fn inherit(number: usize) -> Option<PipeWriter> {
    // SAFETY: the descriptor is open if the call succeeds, and nothing else here knows of it.
    unsafe {
        (libc::fcntl(number as i32, libc::F_SETFD, libc::FD_CLOEXEC) == 0)
            .then(|| PipeWriter::from_raw_fd(number as i32))
    }
}

/// Passes a request to stop on to a child.
pub fn interrupt(child: &Child) {
    let _ = kill(Pid::from_raw(child.id() as i32), Signal::SIGTERM);
}

pub fn ending(status: ExitStatus) -> Ending {
    match CRASH_SIGNALS.into_iter().find(|&crash| status.signal() == Some(crash as i32)) {
        Some(crash) => Ending::Crashed(crash.as_str().into()),
        None => status.code().map_or(Ending::Killed, Ending::Exited),
    }
}

/// Ends this process by the signal that killed `child`, or by SIGTERM if none did.
pub fn exit_as_killed(child: ExitStatus) -> ! {
    let number = child.signal().filter(|_| matches!(ending(child), Ending::Killed)).unwrap_or(libc::SIGTERM);
    // The signal may be a real-time one, for which `nix` has no name.
    // SAFETY: the default action needs no handler.
    unsafe {
        libc::signal(number, libc::SIG_DFL);
        libc::raise(number);
    }
    exit(128 + number)
}

/// This process's user and system time.
pub fn cpu_seconds() -> f64 {
    cpu_seconds_of(UsageWho::RUSAGE_SELF)
}

/// Waits for a child, and also returns its user and system time.
pub fn wait(child: &mut Child) -> io::Result<(ExitStatus, f64)> {
    let before = cpu_seconds_of(UsageWho::RUSAGE_CHILDREN);
    Ok((child.wait()?, cpu_seconds_of(UsageWho::RUSAGE_CHILDREN) - before))
}

fn cpu_seconds_of(who: UsageWho) -> f64 {
    let seconds = |time: TimeVal| time.tv_sec() as f64 + 1e-6 * time.tv_usec() as f64;
    getrusage(who).map_or(0.0, |usage| seconds(usage.user_time()) + seconds(usage.system_time()))
}

/// Turns a write beyond the file size limit from a fatal signal into an error, and makes sure that
/// children can be waited for. Call it before any other thread starts.
pub fn prepare_process() {
    // SAFETY: neither call installs a handler.
    unsafe {
        let _ = signal(Signal::SIGXFSZ, SigHandler::SigIgn);
        let _ = signal(Signal::SIGCHLD, SigHandler::SigDfl);
    }
    if ignores_hangups() {
        // Every thread inherits the mask, so none takes a hangup while `keeping_hangups_ignored` is at work.
        let _ = SigSet::from(Signal::SIGHUP).thread_block();
    }
}

/// Whether SIGHUP is ignored, as `nohup` leaves it.
fn ignores_hangups() -> bool {
    // SAFETY: all zeros is a valid `sigaction`, which the call only fills in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Runs something that installs signal handlers. If SIGHUP was ignored before, it still is afterwards.
pub fn keeping_hangups_ignored<T>(install: impl FnOnce() -> T) -> T {
    let was_ignored = ignores_hangups();
    let outcome = install();
    if was_ignored {
        // SAFETY: the call installs no handler.
        let _ = unsafe { signal(Signal::SIGHUP, SigHandler::SigIgn) };
    }
    outcome
}

/// The path whose `as_encoded_bytes` these are.
pub fn path_from_bytes(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// Ends the process without running drivers' exit handlers, which can hang or crash while one of
/// their threads is still at work.
pub fn exit(code: i32) -> ! {
    let _ = io::stdout().flush();
    // SAFETY: every file that we write has been closed or is unbuffered.
    unsafe { libc::_exit(code) }
}

/// The bytes of memory that are free or can be freed, within the limits of this process and of its container or job.
#[cfg(target_os = "linux")]
pub(super) fn free_memory() -> Option<u64> {
    use nix::sys::resource::{Resource, getrlimit};
    // Threads and drivers reserve far more addresses than they use.
    let of_process = getrlimit(Resource::RLIMIT_AS).map_or(u64::MAX, |(soft, _)| soft / 2);
    Some(super::linux_memory::free_memory(Path::new("/"))?.min(of_process))
}

/// The system does not say what it can free, so this is half of all the memory.
#[cfg(not(target_os = "linux"))]
pub(super) fn free_memory() -> Option<u64> {
    // SAFETY: the call only returns a number.
    let [pages, page_bytes] = [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    Some(u64::try_from(pages).ok()? * u64::try_from(page_bytes).ok()? / 2)
}

/// Standard input without its buffer, so that nothing is read ahead.
pub fn unbuffered_stdin() -> io::Result<std::fs::File> {
    Ok(std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned()?.into())
}
