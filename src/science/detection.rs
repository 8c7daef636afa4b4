//! A detection is a narrowband signal that has been found and measured: a tone in voltages or in a filterbank, or a
//! carrier that was taken out of a tile.
//!
//! Its times and frequencies are in the units of the data that it was measured in. Those are samples and turns per
//! sample for voltages, and rows and channels for a filterbank.

use super::mean;
use super::tones::{Stamp, Track};
use super::tracking::Parabola;

#[derive(Clone, Debug, Default)]
pub struct Detection {
    /// The middle of the time in which it was measured, and the length of that time.
    pub time: f64,
    pub duration: f64,
    /// Its frequency and its drift rate at `time`.
    pub frequency: f64,
    pub drift: f64,
    /// Its whole track, which may bend. A broad or erratic signal has none.
    pub track: Option<Track>,
    /// The second derivative of its frequency, and the root mean square of its track's distance from a straight line.
    pub curvature: f64,
    pub wander: f64,
    /// The length of the longest spectra in which it stays coherent, if it was measured in voltages.
    pub coherence: Option<f64>,
    /// −ln of the chance that noise gives so strong a signal in one trial.
    pub minus_ln_p: f64,
    /// Its power in the best bins, in standard deviations of their summed noise. Unlike −ln p it is linear in power.
    pub snr: Option<f64>,
    /// The width of the bins in which it is most significant, and its power in one of them over the noise's mean.
    pub bin_width: f64,
    pub power: f64,
    /// Its whole power, over one polarisation's noise in one unit of frequency.
    pub cn0: f64,
    /// Its full width at half maximum, or 0 if it could not be told from a pure tone.
    pub width: f64,
    /// The standard deviation of its power over time, as a share of the mean and without what noise explains.
    pub modulation_index: Option<f64>,
    /// The share of its power that is polarised, if there are voltages of two polarisations.
    pub polarisation_degree: Option<f64>,
    /// The half-width of the band around its track in which nothing else could be found.
    pub hidden_half_width: f64,
    pub stamp: Option<Stamp>,
}

impl Detection {
    /// A detection along all of a track, with the other figures left for the caller to fill in. `last_time` is where
    /// the data end.
    pub fn along(track: Track, last_time: f64) -> Self {
        let (start, end) = track.span();
        let duration = end.min(last_time) - start;
        let time = start + duration / 2.0;
        let (frequency, drift) = track.at(time);
        let fit = (!track.is_straight()).then(|| Parabola::of_track(&track, (start, start + duration)));
        // Rounding errors are no bend.
        let fit = fit.filter(|fit| fit.wander > 1e-11 * frequency.abs().max(1.0));
        let (curvature, wander) = fit.map_or((0.0, 0.0), |fit| (fit.curvature, fit.wander));
        Self { time, duration, frequency, drift, curvature, wander, track: Some(track), ..Self::default() }
    }
}

/// The modulation index of a tone, from its power over the noise's mean in each of several intervals of time. The noise
/// in one interval has a gamma distribution of some `shape`. Returns `None` if there are too few intervals, or if the
/// noise leaves the index uncertain by more than about a third.
pub fn modulation_index(excess_powers: &[f64], shape: f64) -> Option<f64> {
    let count = excess_powers.len() as f64;
    let mean_power = mean(excess_powers);
    // Noise scatters by itself, and through its beat with the tone.
    let of_noise = (1.0 + 2.0 * mean_power) / shape;
    let variance = excess_powers.iter().map(|power| (power - mean_power).powi(2)).sum::<f64>() / (count - 1.0);
    let is_known = count >= 4.0 && mean_power > 0.0 && of_noise * (2.0 / count).sqrt() < (mean_power / 3.0).powi(2);
    is_known.then(|| (variance - of_noise).max(0.0).sqrt() / mean_power)
}
