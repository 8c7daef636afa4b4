//! Filterbanks, which hold a power for each channel at each time, and no voltages.

mod hdf5;
mod sigproc;
mod spectra;

pub use hdf5::{is_header as is_hdf5, open as open_hdf5};
pub use sigproc::{is_header as is_sigproc, open as open_sigproc};
pub use spectra::{Filterbank, Powers};
