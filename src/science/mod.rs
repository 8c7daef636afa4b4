//! The exact detectors, as plain mathematics without I/O, threads or devices.
//!
//! The files at this level are SETI@home's MultiBeam search, which `docs/work-units.md` defines. A [`SearchSpec`] plans
//! *pairs* of drift rate and FFT length. For each pair the samples are dechirped and cut into power spectra, and five
//! detectors (`spike`, `autocorr`, `gaussian`, `pulse` and `triplet`) examine those. [`tones`] and [`filterbank`] are
//! the de-Doppler searches for tones, in voltages and in powers, and [`tracking`] serves both for tones that are not straight.
//!
//! Every number in a result comes from here, and depends only on the work unit and on the [`Place`] that was
//! examined. Results must have the same bytes everywhere, so the order and precision of each operation matter.

pub mod autocorr;
mod band;
pub mod beam;
mod contest;
mod detection;
mod detector_input;
pub mod elementary;
pub mod filterbank;
pub mod fixed_fft;
pub mod folds;
pub mod gamma;
pub mod gaussian;
mod kalman;
mod ledger;
mod numbers;
mod place;
mod plan;
mod planner;
mod pulse;
mod score_floors;
mod search;
pub mod segments;
pub mod settings;
mod signal;
pub mod sky;
pub mod smoothing;
mod spec;
pub mod spectra;
mod spike;
pub mod statistics;
pub mod synth;
pub mod tones;
pub mod tracking;
mod transit;
mod triplet;

pub use autocorr::scores as autocorr_scores;
pub use band::Band;
pub use contest::Contest;
pub use detection::{Detection, modulation_index};
pub use kalman::KalmanState;
pub use ledger::{Ledger, Mark};
pub use numbers::{greatest, mean, solve};
pub use place::{Kind, PerKind, Place, Position};
pub use plan::{Length, Pair, Plan};
pub use score_floors::ScoreFloors;
pub use search::{SILENCE, Search};
pub use settings::Settings;
pub use signal::{Shape, Signal};
pub use sky::UnitObservation;
pub use spec::SearchSpec;
pub use transit::Transit;
