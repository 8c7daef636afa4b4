//! The outcome of a test of completeness: what became of each planted tone, and the strengths at which tones are found.

use std::f64::consts::PI;
use std::ops::Range;

const METRES_PER_PARSEC: f64 = 3.085_677_581e16;

/// A jansky is this many watts per square metre and hertz.
const JANSKY: f64 = 1e-26;

/// What a test of completeness has found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Completeness {
    /// The planted tones, by rising frequency.
    pub injections: Vec<Injection>,
    /// The outcome for each range of drift rates, the slowest first.
    pub ranges: Vec<DriftRange>,
}

/// A planted tone, and what became of it. It serialises as a row of `injections.csv`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Injection {
    /// Its frequency at `time_s`.
    pub frequency_hz: f64,
    /// The middle of its time, from the start of the first scan.
    pub time_s: f64,
    /// How fast its frequency rises.
    pub drift_hz_per_s: f64,
    /// Its full width at half maximum.
    pub width_hz: f64,
    /// Its power over one polarisation's noise in 1 Hz.
    pub cn0_db_hz: f64,
    /// The strength that the search has given it, if it was found.
    pub measured_db_hz: Option<f64>,
    /// The stage that lost it: `threshold`, a reason of `blind.csv`, or a reason of `rejected.csv`.
    pub lost_at: Option<String>,
    /// In a test through a survey, the place that it would have had among the real candidates.
    pub survey_rank: Option<u64>,
    pub(crate) is_in_survey: bool,
    pub(crate) scale: FluxScale,
}

/// How the tones in one range of drift rates have fared. It serialises as a row of `completeness.csv`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DriftRange {
    /// The drift rates, without their sign.
    pub drift_hz_per_s: Range<f64>,
    /// How many tones were planted.
    pub tones: usize,
    /// How many of them were found.
    pub found: usize,
    pub(crate) curve: RecoveryCurve,
    pub(crate) scale: FluxScale,
}

/// The share of tones that are found at each strength: a logistic curve that rises to a ceiling.
#[derive(Clone, Debug)]
pub struct RecoveryCurve {
    pub middle_db_hz: f64,
    /// Around the middle, the odds of being found grow by a factor of e with each step of this size.
    pub scale_db: f64,
    pub ceiling: f64,
    /// The strengths that were planted, outside which nothing is known.
    pub planted_db_hz: Range<f64>,
}

/// What is needed to give a strength as a flux and as a transmitter's power.
#[derive(Clone, Copy, Debug, Default)]
pub struct FluxScale {
    pub sefd_jy: Option<f64>,
    pub distance_pc: Option<f64>,
}

impl RecoveryCurve {
    pub fn share_found_at(&self, cn0_db_hz: f64) -> f64 {
        self.ceiling / (1.0 + ((self.middle_db_hz - cn0_db_hz) / self.scale_db).exp())
    }

    /// The strength at which some share is found, unless that is never reached among the planted strengths.
    pub fn strength_for(&self, share: f64) -> Option<f64> {
        let cn0_db_hz = self.middle_db_hz - self.scale_db * (self.ceiling / share - 1.0).ln();
        Some(cn0_db_hz).filter(|cn0_db_hz| self.planted_db_hz.contains(cn0_db_hz))
    }
}

impl FluxScale {
    /// The SEFD counts the noise of both polarisations, and C/N0 that of one.
    pub fn flux_jy_hz(self, cn0_db_hz: f64) -> Option<f64> {
        Some(self.sefd_jy? * 10f64.powf(cn0_db_hz / 10.0) / 2.0)
    }

    pub fn eirp_w(self, cn0_db_hz: f64) -> Option<f64> {
        let sphere_m2 = 4.0 * PI * (self.distance_pc? * METRES_PER_PARSEC).powi(2);
        Some(self.flux_jy_hz(cn0_db_hz)? * JANSKY * sphere_m2)
    }
}

impl Injection {
    /// Whether the search has a row for it. In a cadence that row must be an event.
    pub fn is_found(&self) -> bool {
        self.lost_at.is_none()
    }

    pub(crate) fn drifts_within(&self, range: &Range<f64>) -> bool {
        (range.start..=range.end).contains(&self.drift_hz_per_s.abs())
    }
}

impl DriftRange {
    /// The strength at which half of the tones are found, if that is reached.
    pub fn half_db_hz(&self) -> Option<f64> {
        self.curve.strength_for(0.5)
    }

    /// The strength at which nine tenths of the tones are found, if that is reached.
    pub fn ninety_db_hz(&self) -> Option<f64> {
        self.curve.strength_for(0.9)
    }

    /// The share of the tones that are found however strong they are.
    pub fn ceiling(&self) -> f64 {
        if self.found == 0 { 0.0 } else { self.curve.ceiling }
    }
}
