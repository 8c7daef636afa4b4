//! The screen for OpenCL devices. Its kernels are in `kernels/`.

mod duel;
mod runtime;
mod screen;
mod stages;

pub use runtime::{DeviceChoice, DeviceInfo, Tuning, list_devices};
pub use screen::OpenClScreen;
pub use stages::{Rates, measure_rates};
