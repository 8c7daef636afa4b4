//! Gaussians: power that rises and falls as a source passes through the beam.

use super::numbers::{round, single};
use super::site::Site;
use super::{Shape, Signal, greatest, mean};

/// Sums a series down to `count` points whose mean is 1.
pub fn points(series: &[f64], count: usize) -> Vec<f64> {
    let sums: Vec<f64> = series.chunks_exact(series.len() / count).take(count).map(|run| run.iter().sum()).collect();
    let level = mean(&sums);
    sums.into_iter().map(|sum| sum / level).collect()
}

pub(super) fn detect(site: &Site) -> Vec<Signal> {
    let (beam, settings) = (&site.spec.beam, &site.spec.settings);
    let count = settings.gauss_pot_length;
    let points = points(site.powers, count);
    let (top, height) = (greatest(&points), settings.gauss_peak_power_thresh);
    if beam.centres.is_empty() || top <= settings.gauss_power_thresh {
        return Vec::new();
    }
    let reaches = |(mean, peak): (f64, f64), height: f64| mean > 0.0 && peak >= mean * height;
    if !reaches(beam.mean_and_peak(&points, beam.likely_centre(&points)), height / 6.0) {
        return Vec::new();
    }

    let per_point = (site.powers.len() / count) as f64 / count as f64;
    let fit = |centre: usize| {
        let (mean, peak) = Some(beam.mean_and_peak(&points, centre)).filter(|&fit| reaches(fit, height / 3.0))?;
        let (misfit, null_misfit) = beam.misfits(&points, centre, mean, peak);
        let (chisqr, null_chisqr) = (per_point * misfit, per_point * null_misfit);
        let score = (chisqr <= settings.gauss_chi_sq_thresh).then(|| beam.score(chisqr, null_chisqr))?;
        let is_reported = reaches((mean, peak), height) && null_chisqr >= settings.gauss_null_chi_sq_thresh;
        (is_reported || score >= site.floor).then(|| {
            let shape = Shape::Gaussian {
                sigma: beam.sigma as f32,
                chisqr: chisqr as f32,
                null_chisqr: null_chisqr as f32,
                max_power: top as f32,
                profile: points.iter().map(|point| round(point * 255.0 / top) as u8).collect(),
            };
            let seconds = (centre as f64 + 0.5) / count as f64 * single(site.spec.duration());
            Signal { seconds, score, is_reported, ..site.signal(0.0, peak, mean, shape) }
        })
    };
    beam.centres.clone().filter_map(fit).collect()
}
