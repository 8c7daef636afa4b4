//! Autocorrelations: any waveform that is followed by a delayed copy of itself.

use num_complex::Complex64;

use super::site::Site;
use super::spectra::{Transform, phasor};
use super::spike::peaks;
use super::{Shape, Signal};

pub(super) fn detect(site: &Site) -> Vec<Signal> {
    let (settings, sample_rate) = (&site.spec.settings, site.spec.sample_rate);
    let scores = scores(site.powers, site.spec.transform(site.pair));
    let is_reported = |score: f64| score > settings.autocorr_thresh;
    peaks(&scores, settings.autocorr_per_spectrum, is_reported)
        .filter(|&(_, score)| is_reported(score) || score >= site.floor)
        .map(|(delay, score)| Signal {
            is_reported: is_reported(score),
            ..site.signal(0.0, score, 1.0, Shape::Autocorr { delay_s: delay as f64 / sample_rate })
        })
        .collect()
}

/// For each delay below half a spectrum: the squared cosine transform (DCT-II) of the powers,
/// scaled to sum to the spectrum's length.
pub fn scores(powers: &[f64], transform: &Transform) -> Vec<f64> {
    // With even bins rising and then odd bins falling, the cosine transform is a Fourier
    // transform turned by d / 4N turns.
    let len = powers.len();
    let (even, odd) = (powers.iter().step_by(2), powers.iter().rev().step_by(2));
    let mut values: Vec<Complex64> = even.chain(odd).map(|&power| power.into()).collect();
    transform.apply(&mut values);
    let turn = (1 << 62) / len as u64;
    let squares = (0..).zip(&values[..len / 2]).map(|(d, value)| (value * phasor(d * turn)).re).map(|c| c * c);
    let squares: Vec<f64> = squares.collect();
    let level = squares.iter().sum::<f64>() / len as f64;
    squares.into_iter().map(|square| square / level).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_match_the_cosine_sum() {
        let mut random = fastrand::Rng::with_seed(3);
        let powers: Vec<f64> = (0..64).map(|_| random.f64()).collect();
        let square = |d: usize| {
            let angle = |k: usize| std::f64::consts::PI * (k as f64 + 0.5) * d as f64 / 64.0;
            powers.iter().enumerate().map(|(k, power)| power * angle(k).cos()).sum::<f64>().powi(2)
        };
        let level = (0..32).map(square).sum::<f64>() / 64.0;
        for (d, score) in scores(&powers, &Transform::new(64)).into_iter().enumerate() {
            assert!((score - square(d) / level).abs() < 1e-12, "delay {d}");
        }
    }
}
