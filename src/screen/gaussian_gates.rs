//! What a Gaussian must reach to be named.

use bytemuck::{Pod, Zeroable};

use super::Job;
use crate::science::gaussian::Beam;
use crate::science::{Kind, Pair};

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
    /// Below this null χ², a fit can neither be reported nor reach the bar.
    pub least_null: f32,
    pub bar: f32,
    /// The pair's mean power.
    pub level: f32,
}

impl GaussianGates {
    pub fn new(job: &Job, pair: Pair, scores: &ScoreTable) -> Self {
        let (search, settings) = (&job.search, &job.search.settings);
        let (null_to_report, bar) = (settings.gauss_null_chi_sq_thresh as f32, job.bars.score[Kind::Gaussian] as f32);
        Self {
            reach: search.beam.reach as u32,
            first_centre: search.beam.centres.start as u32,
            run: (search.plan.length(pair).spectra / settings.gauss_pot_length) as u32,
            power: settings.gauss_power_thresh as f32,
            height: settings.gauss_peak_power_thresh as f32,
            chisqr: settings.gauss_chi_sq_thresh as f32,
            null_to_report,
            least_null: scores.least_null(bar).min(null_to_report),
            bar,
            level: search.mean_power(pair) as f32,
        }
    }
}

/// Upper bounds on the two terms of a Gaussian's score, over steps of χ² and of null χ².
pub struct ScoreTable(pub Vec<[f32; 2]>);

impl ScoreTable {
    pub const STEPS: usize = 2048;
    pub const STEPS_PER_UNIT: usize = 256;

    pub fn new(beam: &Beam) -> Self {
        const ROUNDING: f64 = 1e-3;
        let at = |step: usize| step as f64 / Self::STEPS_PER_UNIT as f64;
        let bounds = |step: usize| {
            let null_term = if step + 1 < Self::STEPS { beam.null_term(at(step + 1)) } else { f64::INFINITY };
            [beam.fit_term(at(step)), null_term].map(|term| (term + ROUNDING) as f32)
        };
        Self((0..Self::STEPS).map(bounds).collect())
    }

    /// No fit with at least this χ² and at most this null χ² scores more.
    pub fn bound(&self, chisqr: f32, null: f32) -> f32 {
        let row = |value: f32| self.0[((value * Self::STEPS_PER_UNIT as f32) as usize).min(Self::STEPS - 1)];
        row(chisqr)[0] + row(null)[1]
    }

    /// Below this null χ², even a perfect fit scores under `bar`.
    fn least_null(&self, bar: f32) -> f32 {
        self.0.partition_point(|row| self.0[0][0] + row[1] < bar) as f32 / Self::STEPS_PER_UNIT as f32
    }
}
