//! The screen for OpenCL devices, which are usually GPUs. Its kernels are in `kernels/`.
//!
//! - `runtime` finds devices, and compiles, launches and waits for kernels. It knows nothing of the search.
//! - `stages` knows which kernels and buffers each search needs, and checks what they return.
//! - `screen` joins the two behind the `Screen` trait, and makes do with less when a device runs short.
//! - `side_queue` takes a recording's front end off the host, and screens filterbanks.
//! - `autotuner` decides when to time two variants of a kernel against each other.

mod autotuner;
mod runtime;
mod screen;
mod side_queue;
mod stages;

pub use runtime::{DeviceChoice, DeviceInfo, HelperCommand, Tuning, list_devices, serve_compile_orders};
pub use screen::{OpenClScreen, SharedDevice};
pub use side_queue::{SideQueue, SideWork};
pub use stages::{Rates, measure_rates};
