//! The search of one recording, from a user's options to the table of hits and the report.
//!
//! ```text
//! options + recording
//!   │ plan           the list of jobs, and how the memory is shared      plan, job, memory
//!   │ resume         the jobs of this shard that are not done yet        folder, shard, progress
//!   │ search tones   in voltages:     blank → channelise → flatten       tones/
//!   │                                 → screen → confirm → measure
//!   │                in a filterbank: flatten → de-Doppler → measure     filterbank/
//!   │ report tones   a first report, since the tiles take much longer    outputs
//!   │ search tiles   blank → channelise → condition → screen → decide    cutter, tile, collector
//!   │ report all     collapse → group → mask → tables and pictures       table, pictures, outputs
//!   ▼
//! hits
//! ```
//!
//! A *job* is one part of the band over one part of the time, with its detectors. Jobs are independent of each other,
//! so a search can be resumed, shared among shards (`shard`), or sent to volunteers' hosts as a `campaign`. `collect`
//! joins what shards and hosts have found. Start reading at `RecordingSearch::run_stages` in `run`.
//!
//! A `stream` is searched by the same stages, a few jobs at a time, with a plan that grows as it comes.
//!
//! Two more things are done with a recording here: `follow` tracks one signal along a curve, and `split` writes the
//! tiles as standard SETI@home work units.

mod additions;
pub mod bench;
mod blind;
pub mod campaign;
mod channelise;
pub mod collect;
mod collector;
mod cutter;
mod estimate;
mod facts;
mod filterbank;
mod fingerprint;
mod finished;
mod finished_jobs;
mod folder;
mod follow;
mod ids;
mod job;
pub mod limits;
mod manifest;
mod masks;
mod memory;
mod options;
mod outputs;
mod overview;
mod pictures;
mod plan;
mod preface;
mod progress;
mod request;
mod run;
pub mod saved;
mod selftest;
mod shard;
mod specify;
pub mod split;
mod stored;
mod stored_noise;
pub mod stream;
mod table;
mod thresholds;
mod tile;
mod tiling;
mod tones;

#[cfg(test)]
mod tests;

pub use additions::{DrawingRequest, add_pictures, draw_hits, link_upwards};
pub use facts::facts;
pub use finished::{FINISHED, has_changed_since, has_known_motion, recording_of};
pub use follow::{FollowOptions, TRACK_PAGE, follow};
pub use ids::{id_prefix, observation_id, search_id, short_hash};
pub use masks::Masks;
pub use options::{SearchBuilder, SearchOptions};
pub use outputs::{OF_SEARCH, TRACKS, unlink_samples};
pub use plan::SearchPlan;
pub use preface::WARNING;
pub use run::{RecordingSearch, search_recording};
pub use selftest::test_tone;
pub use stored::{StoredSearch, stored_options, stored_recording, verified_recording};
pub use stored_noise::StoredNoise;
