//! Shared memory, locks, signals and processes on Unix. It has run on Linux.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::Path;
use std::sync::atomic::AtomicU8;

/// Memory that another process shares. It stays attached until the process ends.
pub type SharedBytes = &'static [AtomicU8];

pub fn map_file(path: &Path, len: usize) -> io::Result<SharedBytes> {
    let map = memmap2::MmapRaw::map_raw(&OpenOptions::new().read(true).write(true).open(path)?)?;
    if map.len() < len {
        return Err(io::Error::other("the file is too short"));
    }
    // SAFETY: the mapping is leaked and long enough, and atomics allow the other process's writes.
    Ok(unsafe { std::slice::from_raw_parts(Box::leak(Box::new(map)).as_ptr().cast(), len) })
}

/// Attaches an existing System V segment.
pub fn attach_segment(key: i32, len: usize) -> io::Result<SharedBytes> {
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

/// Takes the `fcntl` write lock that BOINC's library takes; `File::try_lock` is another lock.
/// False if another process holds it.
pub fn try_lock(file: &File) -> io::Result<bool> {
    // SAFETY: all zeros is a valid `flock`, meaning the whole file, and the descriptor is open.
    let status = unsafe {
        let lock = libc::flock { l_type: libc::F_WRLCK as _, ..std::mem::zeroed() };
        libc::fcntl(file.as_raw_fd(), libc::F_SETLK, &lock)
    };
    match io::Error::last_os_error() {
        _ if status == 0 => Ok(true),
        error if matches!(error.raw_os_error(), Some(libc::EACCES | libc::EAGAIN)) => Ok(false),
        error => Err(error),
    }
}

pub fn process_exists(pid: i32) -> bool {
    // SAFETY: signal 0 only tests.
    let status = unsafe { libc::kill(pid, 0) };
    status == 0 || io::Error::last_os_error().raw_os_error() != Some(libc::ESRCH)
}

pub fn parent_process() -> i32 {
    std::os::unix::process::parent_id() as i32
}

/// This process's user and system time.
pub fn cpu_seconds() -> f64 {
    // SAFETY: all zeros is a valid `rusage`, which the call fills in.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + 1e-6 * time.tv_usec as f64).sum()
}

pub fn is_stderr(file: &File) -> bool {
    let identity = |file: &File| file.metadata().ok().map(|found| (found.dev(), found.ino()));
    io::stderr().as_fd().try_clone_to_owned().is_ok_and(|stderr| identity(&stderr.into()) == identity(file))
}

/// These two leave the file's own position alone, so threads can share it.
pub fn read_at(file: &File, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
    file.read_exact_at(bytes, offset)
}

pub fn write_at(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}

pub fn make_executable(path: &Path) -> io::Result<()> {
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755))
}

/// Turns a write beyond the file size limit from a fatal signal into an error.
pub fn survive_size_limit() {
    // SAFETY: ignoring a signal installs no handler.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
}

/// NVIDIA's driver opens eight channels to a device unless told otherwise, which takes a tenth of a
/// second. We use one. Call this before any other thread starts.
pub fn ask_for_one_device_channel() {
    const SETTING: &str = "CUDA_DEVICE_MAX_CONNECTIONS";
    if std::env::var_os(SETTING).is_none() {
        // SAFETY: there is no other thread yet.
        unsafe { std::env::set_var(SETTING, "1") };
    }
}

/// Ends the process without running drivers' exit handlers, which can hang or crash while one of
/// their threads is still at work.
pub fn exit(code: i32) -> ! {
    let _ = io::stdout().flush();
    // SAFETY: every file that we write has been closed or is unbuffered.
    unsafe { libc::_exit(code) }
}

/// Zeros, in large pages where there are any. Those take far less time to touch for the first time.
pub fn large_zeros(bytes: usize) -> io::Result<memmap2::MmapMut> {
    let map = memmap2::MmapMut::map_anon(bytes)?;
    #[cfg(target_os = "linux")]
    let _ = map.advise(memmap2::Advice::HugePage);
    Ok(map)
}
