//! Runs any kernel on any OpenCL device. Nothing here knows what the kernels compute.
//!
//! - `devices` lists the devices, `choice` picks one, and `opened` has what the queues on it share.
//! - `source`, `programs` and `cache` turn source text into kernels, which `compilers` and `helper` do side by side.
//! - `arguments`, `queue`, `pace` and `waiting` launch those in short pieces, and wait for them.
//! - `api` wraps the driver's calls, and `tuning` has the settings.

mod api;
mod arguments;
mod cache;
mod choice;
mod compilers;
mod devices;
mod helper;
mod opened;
mod pace;
mod programs;
mod queue;
mod source;
mod tuning;
mod waiting;

pub use api::{Buffer, Context, Global, Kernel};
pub(super) use arguments::kernel_arguments;
pub use arguments::{KernelArguments, KernelParameter};
pub use choice::DeviceChoice;
pub use compilers::Compilers;
pub use devices::{DeviceInfo, list_devices};
pub use helper::{HelperCommand, serve_compile_orders};
pub use opened::OpenedDevice;
pub use programs::Compilable;
pub use queue::{FinishedLaunches, GroupsByStage, Launch, LaunchQueue};
pub use source::{KernelFile, with_includes};
pub use tuning::Tuning;
