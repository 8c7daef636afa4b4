//! Everything that depends on the operating system, and the rules by which files are written.
//!
//! `unix.rs` and `windows.rs` define the same items. One of them is compiled, and its items are exported from here, so
//! the rest of the program needs no `cfg` switches.

pub mod files;
#[cfg(target_os = "linux")]
mod linux_memory;
mod memory;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod native;
pub mod output;
pub mod output_folder;
mod terms;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use memory::{default_memory, settle_memory};
pub use native::*;
pub use terms::{Ending, ProcessState, SharedBytes, SharedName};

/// Locks a mutex even if it is poisoned. A thread's panic is reported where the thread is joined, so the other threads
/// carry on with the data that it held.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Things that are costly to make, which one thread leaves for the next.
pub struct Spares<T>(Mutex<Vec<T>>);

impl<T> Default for Spares<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Spares<T> {
    pub fn take(&self) -> Option<T> {
        lock(&self.0).pop()
    }

    pub fn put(&self, spare: T) {
        lock(&self.0).push(spare);
    }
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

/// Allocates zeroed memory, in huge pages where the system has them. Those take far less time to touch at first.
pub fn large_zeros(bytes: usize) -> std::io::Result<memmap2::MmapMut> {
    let map = memmap2::MmapMut::map_anon(bytes)?;
    #[cfg(target_os = "linux")]
    let _ = map.advise(memmap2::Advice::HugePage);
    Ok(map)
}

/// Gives freed memory back to the system. Otherwise glibc keeps it for the thread that freed it, and no other thread
/// can use it.
pub fn release_free_memory() {
    // SAFETY: the call touches only memory that is free.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Has glibc keep freed memory for the next allocation, since fresh pages are slow to touch. Each thread then holds the most
/// that it has ever needed, so this is only for a process with memory to spare.
fn keep_free_memory() {
    // SAFETY: the calls only change the allocator's settings.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, i32::MAX);
        libc::mallopt(libc::M_TOP_PAD, 64 << 20);
    }
}
