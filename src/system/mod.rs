//! Everything that depends on the operating system.

pub mod files;
mod unix;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use unix::*;

/// A thread's panic is reported where it is joined, so the others carry on with what it held.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
