//! What a Gaussian must reach to be named.

use bytemuck::{Pod, Zeroable};

use super::Job;
use crate::science::{Kind, Pair, Search};

/// As `Gates` in `kernels/gaussians.cl`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct GaussianGates {
    pub reach: u32,
    pub first_centre: u32,
    /// Powers that are summed into one point.
    pub run: u32,
    pub power: f32,
    pub height: f32,
    pub chisqr: f32,
    pub null_to_report: f32,
    pub null_to_contend: f32,
    /// The pair's mean power.
    pub level: f32,
}

impl GaussianGates {
    pub fn new(job: &Job, pair: Pair) -> Self {
        let (search, settings) = (&job.search, &job.search.settings);
        Self {
            reach: search.beam.reach as u32,
            first_centre: search.beam.centres.start as u32,
            run: (search.plan.length(pair).spectra / settings.gauss_pot_length) as u32,
            power: settings.gauss_power_thresh as f32,
            height: settings.gauss_peak_power_thresh as f32,
            chisqr: settings.gauss_chi_sq_thresh as f32,
            null_to_report: settings.gauss_null_chi_sq_thresh as f32,
            null_to_contend: least_null(search, job.bars.score[Kind::Gaussian]) as f32,
            level: search.mean_power(pair) as f32,
        }
    }
}

/// A null χ² below which even a perfect fit scores under `bar`.
fn least_null(search: &Search, bar: f64) -> f64 {
    let (mut too_low, mut enough) = (0.0, 1024.0);
    for _ in 0..20 {
        let middle = (too_low + enough) / 2.0;
        *(if search.beam.score(0.0, middle) < bar { &mut too_low } else { &mut enough }) = middle;
    }
    too_low
}
