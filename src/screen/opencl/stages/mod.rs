//! The search's stages on a device: which programs and buffers they need, how they are launched, and how their
//! results are checked.
//!
//! - The contract with the kernels is in `kernels`, `shared_structs`, `sizes`, `recipe` and `definitions`.
//! - What fits a device is worked out in `limits`, `transform_choice`, `layout` and `tone_layout`.
//! - What lies on the device is in `uploaded_search`, `spec_tables`, `fold_tables` and `buffers`.
//! - The launches are made by `request` with `batch` and `sieve`, by `coarse_pass`, by `tones` with `tone_batch`, and by `measure`.
//! - The checks for a faulty device are in `tally`, `checksum`, `checksum_launch` and `parseval`.

mod batch;
mod buffers;
mod checksum;
mod checksum_launch;
mod coarse_pass;
mod definitions;
mod fold_tables;
mod kernels;
mod layout;
mod limits;
mod measure;
mod parseval;
mod recipe;
mod request;
mod shared_structs;
mod sieve;
mod sizes;
mod spec_tables;
mod tally;
#[cfg(test)]
mod tests;
mod tone_batch;
mod tone_layout;
mod tones;
mod track_launches;
mod transform_choice;
mod uploaded_search;

pub use buffers::WorkingBuffers;
pub use checksum::{BufferWords, ExpectedContents, Uploaded, download_with_checksum, upload_with_checksum};
pub use checksum_launch::launch_checksum;
pub use coarse_pass::CoarseLaunches;
pub use kernels::{
    BlankArgs, CutPiecesArgs, FftPassArgs, FrameLevelsArgs, FrameSpectraArgs, JoinFramesArgs, LineGainsArgs,
    LineSumsArgs, RunSumsArgs, SampledBinsArgs, UnpackArgs, WhitenFramesArgs,
};
pub use layout::LengthLayout;
pub use limits::Limits;
pub use measure::{Rates, measure_rates, native_sine_is_accurate};
pub use recipe::{ProgramKind, Recipe};
pub use request::RequestLaunches;
pub use shared_structs::{FftPass, FramedPieces, LineSums, PackedRun, SubbandCut};
pub use sizes::{LINE_WORDS_PER_ITEM, POINTS_PER_ITEM};
pub use spec_tables::SpecTables;
pub use tally::{Tally, TallyBuffer};
pub use tone_layout::ToneLayout;
pub use tones::ToneLaunches;
pub use track_launches::{TrackLaunches, tracks_recipe};
pub use uploaded_search::UploadedSearch;
