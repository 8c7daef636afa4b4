//! The MultiBeam search as plain `f64` mathematics: no I/O, threads or devices.
//!
//! Every number in a result comes from here, and depends only on the work unit and on the
//! [`Place`] that was examined. `docs/science.md` has the definitions.

pub mod autocorr;
pub mod gamma;
pub mod gaussian;
mod ledger;
mod place;
pub mod plan;
pub mod pulse;
mod search;
pub mod segments;
pub mod settings;
mod signal;
pub mod sky;
pub mod smoothing;
pub mod spectra;
pub mod spike;
pub mod triplet;

pub use ledger::{Ledger, Mark};
pub use place::{Kind, PerKind, Place};
pub use plan::{Length, Pair, Plan};
pub use search::{Bars, SILENCE, Search};
pub use settings::{Observation, Settings};
pub use signal::{Finding, Shape, Signal};

/// Rounds half up, as the search defines rounding.
fn round(x: f64) -> f64 {
    (x + 0.5).floor()
}

/// Rounds to single precision, where the stock application's doing so changes what is found.
fn single(x: f64) -> f64 {
    f64::from(x as f32)
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The greatest of some powers, none of which is negative.
pub fn greatest(powers: &[f64]) -> f64 {
    // Separate running maxima let the compiler vectorise this, the reference's hottest loop.
    let larger = |a: f64, b: f64| if b > a { b } else { a };
    let (chunks, rest) = powers.as_chunks::<8>();
    let lanes = chunks.iter().fold([0.0; 8], |lanes, chunk| std::array::from_fn(|i| larger(lanes[i], chunk[i])));
    lanes.iter().chain(rest).copied().fold(0.0, larger)
}
