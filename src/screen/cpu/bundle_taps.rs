//! Works out the taps that turn a padded spectrum at one drift rate into the spectrum at a nearby rate.
//!
//! Within a spectrum, a small change of drift rate multiplies the samples by a straight line of phase, which shifts the
//! bins, and by a shallow parabola. The shift's whole cells only choose where the taps start. What is left is a slowly
//! turning factor f(t), where the time t runs from −½ to ½. The taps c make
//!
//! ```text
//! taper(t) · Σ cⱼ · exp(iπjt) = f(t)        for j from −3 to 3
//! ```
//!
//! hold at seven Chebyshev nodes, and so nearly hold everywhere. The taper makes the error about thirty times smaller, as
//! in a non-uniform FFT (Dutt and Rokhlin 1993, SIAM J. Sci. Comput. 14, 1368).

use std::f64::consts::PI;

use num_complex::{Complex32, Complex64};

use crate::science::spectra::{Chirp, narrow, turn};

/// The number of cells that a bin is interpolated from.
pub const TAPS: usize = 7;

/// The taps serve while the parabola's phase at a spectrum's ends is at most this many radians.
const DEEPEST_PARABOLA: f64 = 0.3;

/// The number of a [`Chirp`]'s units in one turn.
const UNITS_PER_TURN: f64 = (1u128 << 64) as f64;

/// The factor for sample `n` of a spectrum before it is padded. The constants minimise the taps' greatest error.
pub fn taper(n: f64, fft_len: usize) -> f64 {
    let time = (n + 0.5) / fft_len as f64 - 0.5;
    (3.01 * time.powi(2) + 0.19 * time.powi(4)).exp()
}

/// How far a chirp may lie from that of the padded spectra, in a [`Chirp`]'s units.
pub fn greatest_chirp_offset(fft_len: usize) -> u64 {
    (DEEPEST_PARABOLA / (2.0 * PI) / (fft_len as f64 / 2.0).powi(2) * UNITS_PER_TURN) as u64
}

/// The cell of a spectrum at the `padded` chirp that becomes cell 0 at the `wanted` one. It need not be whole.
pub fn shift_in_cells(padded: Chirp, wanted: Chirp, spectrum: usize, fft_len: usize) -> f64 {
    // This is the slope of the change in phase, at the spectrum's middle.
    let slope = wanted.0.wrapping_sub(padded.0).wrapping_mul(((2 * spectrum + 1) * fft_len - 1) as u64);
    slope as i64 as f64 / UNITS_PER_TURN * (2 * fft_len) as f64
}

/// Bin k of one spectrum is the sum over j of `weights[j]` times cell `first_cell + 2k + j`, but for its phase.
#[derive(Clone, Copy)]
pub struct Taps {
    pub first_cell: usize,
    pub weights: [Complex32; TAPS],
}

/// One of the times at which the taps are exact.
struct Node {
    time: f64,
    /// The taps for a factor that is 1 at this node, and 0 at the others.
    weights: [Complex64; TAPS],
}

/// Makes the taps at one FFT length.
pub struct TapSolver {
    fft_len: usize,
    nodes: [Node; TAPS],
}

impl TapSolver {
    pub fn new(fft_len: usize) -> Self {
        let time_of = |node: usize| 0.5 * (PI * (node as f64 + 0.5) / TAPS as f64).cos();
        let sample_at = |node: usize| (time_of(node) + 0.5) * fft_len as f64 - 0.5;
        // From one cell to the next, a sample turns by this much more. The taps are a polynomial in it.
        let turn_at = |node: usize| turn(sample_at(node) / (2 * fft_len) as f64);
        let node = |node: usize| {
            // Lagrange's polynomial for this node is multiplied out, one root at a time.
            let mut weights = [Complex64::ZERO; TAPS];
            weights[0] = turn_at(node).powi(TAPS as i32 / 2) / taper(sample_at(node), fft_len);
            for root in (0..TAPS).filter(|&other| other != node).map(turn_at) {
                let lower = |power: usize| power.checked_sub(1).map_or(Complex64::ZERO, |power| weights[power]);
                weights = std::array::from_fn(|power| (lower(power) - root * weights[power]) / (turn_at(node) - root));
            }
            Node { time: time_of(node), weights }
        };
        Self { fft_len, nodes: std::array::from_fn(node) }
    }

    /// The taps that lead from the `padded` chirp to the `wanted` one, in some spectrum. The two must be within [`greatest_chirp_offset`].
    pub fn taps(&self, padded: Chirp, wanted: Chirp, spectrum: usize) -> Taps {
        let len = self.fft_len as f64;
        let change = wanted.0.wrapping_sub(padded.0);
        let cells = shift_in_cells(padded, wanted, spectrum, self.fft_len);
        let line_turns = (cells - cells.round()) / 2.0;
        let parabola_turns = change as i64 as f64 / UNITS_PER_TURN * len * len;

        let mut sums = [Complex64::ZERO; TAPS];
        for Node { time, weights } in &self.nodes {
            let factor = turn(time * (line_turns + time * parabola_turns));
            sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += weight * factor);
        }
        let first_cell = (cells.round() as isize - TAPS as isize / 2).rem_euclid(2 * self.fft_len as isize) as usize;
        Taps { first_cell, weights: sums.map(narrow) }
    }
}
