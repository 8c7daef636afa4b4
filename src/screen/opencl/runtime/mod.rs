//! Running any kernel on any device: finding it, compiling for it, launching and waiting. Nothing
//! here knows what the kernels compute.

mod api;
mod arguments;
mod cache;
mod choice;
mod devices;
mod pace;
mod programs;
mod queue;
mod source;
mod tuning;
mod waiting;

pub use api::{Buffer, Context, Global, Kernel};
pub(super) use arguments::kernel_arguments;
pub use arguments::{Arguments, Parameter};
pub use choice::DeviceChoice;
pub use devices::{DeviceInfo, list_devices};
pub use programs::Compilable;
pub use queue::{Launch, Queue};
pub use source::{Source, with_includes};
pub use tuning::Tuning;
