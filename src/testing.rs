//! Helpers that the unit tests of several modules share: made-up signals and hits, damaged files, and an engine.

use std::sync::{Mutex, MutexGuard};

use bytemuck::Zeroable;
use num_complex::{Complex32, Complex64};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::engine::{Backend, Engine};
use crate::frontend::channeliser::PIECE;
use crate::frontend::piece::Piece;
use crate::frontend::pieces::Pieces;
use crate::frontend::subband_frames::SubbandFrames;
use crate::frontend::whiten::{Filler, Whitener, WhiteningGains};
use crate::model::{Footprint, Hit, HitKind, Origin};
use crate::system::lock;

/// Makes the tests that use OpenCL take turns, because PoCL crashes when contexts of one process compile at the
/// same time.
pub fn one_at_a_time() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    lock(&TURN)
}

/// Settings under which a property test tries the same cases on every run.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Generates copies of a file that have a few stretches near the start replaced, and are sometimes cut short.
pub fn damaged(file: Vec<u8>) -> impl Strategy<Value = Vec<u8>> {
    let words = ["", "<", ">", "</", "<!--", "-", "0", "e99", "e-99", "NaN", "\n", "\u{fffd}", "<data>", "99999999999"];
    let edit = (0..file.len().min(3000), 0..12usize, prop::sample::select(words.to_vec()));
    let edits = prop::collection::vec(edit, 1..4);
    let truncated_len = prop::option::weighted(0.2, 0..file.len());
    (edits, truncated_len).prop_map(move |(edits, truncated_len)| {
        let mut bytes = file.clone();
        for (start, len, word) in edits {
            bytes.splice(start.min(bytes.len())..(start + len).min(bytes.len()), word.bytes());
        }
        bytes.truncate(truncated_len.unwrap_or(usize::MAX));
        bytes
    })
}

/// A spike that was found in a spectrum of one second.
pub fn spike(frequency_hz: f64, drift_hz_per_s: f64, power: f64) -> Hit {
    Hit {
        frequency_hz,
        drift_hz_per_s,
        time_s: 0.5,
        power,
        fft_len: 8192,
        bin_width_hz: 1.0,
        footprint: Footprint { minus_ln_p: power, span_s: 1.0, ..Footprint::default() },
        ..Hit::new(HitKind::Spike, Origin::Unit { name: "test".into() })
    }
}

pub fn cpu_engine() -> Engine {
    Engine::builder().backend(Backend::Cpu).build().unwrap()
}

/// Complex white Gaussian noise with a power of 1, by the Box-Muller method.
pub fn noise(count: usize, seed: u64) -> Vec<Complex32> {
    let mut random = fastrand::Rng::with_seed(seed);
    let sample = |_| {
        let power = -(1.0 - random.f32()).ln();
        let phase = std::f32::consts::TAU * random.f32();
        Complex32::from_polar(power.sqrt(), phase)
    };
    (0..count).map(sample).collect()
}

/// Numbers from the standard normal distribution.
pub fn normals(count: usize, seed: u64) -> Vec<f64> {
    noise(count, seed).iter().map(|sample| std::f64::consts::SQRT_2 * f64::from(sample.re)).collect()
}

/// Adds a tone to [`noise`]. `hz_at` gives its frequency at a time in seconds, or `None` while it is off.
pub fn add_tone(samples: &mut [Complex32], rate_hz: f64, cn0_db_hz: f64, hz_at: impl Fn(f64) -> Option<f64>) {
    /// The frequency is held constant for this many samples.
    const BLOCK_SAMPLES: usize = 64;
    let mut phasor = Complex64::from((10f64.powf(cn0_db_hz / 10.0) / rate_hz).sqrt());
    for (index, block) in samples.chunks_mut(BLOCK_SAMPLES).enumerate() {
        let Some(hz) = hz_at((index as f64 + 0.5) * BLOCK_SAMPLES as f64 / rate_hz) else { continue };
        let rotation = Complex64::cis(std::f64::consts::TAU * hz / rate_hz);
        for sample in block {
            *sample += Complex32::new(phasor.re as f32, phasor.im as f32);
            phasor *= rotation;
        }
    }
}

/// Packs samples as the tone search's filter bank does, with zeros to fill the last piece.
pub fn pieces_of(samples: &[Complex32]) -> Pieces {
    let pack = |samples: &[Complex32]| {
        let mut piece = Piece::zeroed();
        piece.store(samples);
        piece
    };
    Vec::from_iter(samples.chunks(PIECE).map(pack)).into()
}

/// A whitener that takes some samples for a subband, and never adds noise to them.
pub fn whitener_of(samples: &[Complex32], frame_len: usize) -> Whitener {
    let frames = SubbandFrames::new(pieces_of(samples), frame_len);
    let gains = WhiteningGains::of(&frames);
    Whitener::new(frames, gains, samples.len(), Filler { below: 0.0, power: 0.0, seed: 0 })
}
