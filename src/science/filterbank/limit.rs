//! Predicts the strength at which the filterbank search finds half of the steady tones that have some drift rate.
//!
//! A tone's power is spread over channels by the FFT and by its drift within a row, and the best path misses its track
//! by a little. Each width of the ladder catches a share of what is spread, and the width that needs least decides.

use std::f64::consts::PI;

use std::sync::Arc;

use super::{Noise, Paths};

/// Several neighbouring paths can each find a tone, and the best of them lies about this many standard deviations of
/// the noise above their mean.
const BEST_OF_PATHS_DEVIATIONS: f64 = 0.15;

/// The whole power of a tone that is found half of the time, over the noise of one channel.
///
/// `channel_shape` is that of one cell's noise, and `drift` is in channels per row.
pub fn weakest_power(ladder: &[Arc<Paths>], channel_shape: f64, minus_ln_p: f64, drift: f64) -> f64 {
    let needed_at = |paths: &Arc<Paths>| {
        let noise = Noise { mean: 1.0, shape: channel_shape * (paths.width * paths.rows) as f64 };
        let excess = noise.exceeded(minus_ln_p) - 1.0 - BEST_OF_PATHS_DEVIATIONS * noise.deviation();
        excess * paths.width as f64 / caught_share(paths, drift)
    };
    ladder.iter().map(needed_at).fold(f64::INFINITY, f64::min)
}

/// The share of a tone's power that a cell of the best path holds, on average.
fn caught_share(paths: &Paths, drift: f64) -> f64 {
    const STEPS: usize = 12;
    let spread = |span: f64| (0..STEPS).map(move |step| span * ((step as f64 + 0.5) / STEPS as f64 - 0.5));
    let sinc_squared =
        |channels: f64| if channels == 0.0 { 1.0 } else { (libm::sin(PI * channels) / (PI * channels)).powi(2) };
    let caught_at =
        |offset: f64| spread_channels(paths.width).map(|channel| sinc_squared(channel - offset)).sum::<f64>();
    // A path lies on a grid of cells in each row, and its slope on a grid too, unless the tone hardly moves.
    let slope_error = (drift * paths.rows as f64).min(paths.width as f64 / 2.0);
    let miss = (paths.step() as f64).hypot(slope_error);
    let shares = spread(drift).flat_map(|within_row| spread(miss).map(move |missed| caught_at(within_row + missed)));
    shares.sum::<f64>() / (STEPS * STEPS) as f64
}

/// The channels of a cell, counted from its middle.
fn spread_channels(width: usize) -> impl Iterator<Item = f64> {
    (0..width).map(move |channel| channel as f64 - (width - 1) as f64 / 2.0)
}
