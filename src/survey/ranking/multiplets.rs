//! Joins the signals that come back from one place in the sky into *multiplets*, as SETI@home's back end did (Anderson et
//! al. 2025), and scores each.
//!
//! Every part of a score is a decimal logarithm, so that a difference of 1 is meant as odds of about ten to one.

use std::collections::HashMap;

use super::signals::{Observations, SurveySignal};

/// Signals further apart than this share of their frequency are never joined. It is the Earth's speed over that of light.
pub const WIDEST_SHARE: f64 = 1e-4;

/// Frequencies agree if they lie within this many times their resolution.
const AGREEING_RESOLUTIONS: f64 = 2.0;

/// Each signal is tried with this many of the next higher ones.
const PARTNERS_TRIED: usize = 16;

/// Interference lasts for hours, so a signal that comes back counts in full only after this long.
const ANOTHER_DAY_S: f64 = 12.0 * 3600.0;

/// A signal that says nothing of its significance is taken to be at the threshold.
const THRESHOLD_SIGMA: f64 = 6.0;

/// A drift rate counts as 0 if it is under half of its resolution, and under this many Hz/s.
const GREATEST_ZERO_DRIFT: f64 = 0.01;

const ZERO_DRIFT_SCORE: f64 = -2.0;
const UNSURE_SCORE: f64 = -3.0;

/// A part of the band in which this share of the frequencies is occupied costs a factor of two.
const CROWDED_OCCUPANCY: f64 = 0.01;

/// A signal that no rule has rejected.
#[derive(Clone, Copy)]
pub struct RemainingSignal {
    pub signal: SurveySignal,
    /// That of the band around it.
    pub occupancy: f64,
}

pub struct Multiplet {
    /// One signal from each of some cadences. The one that stands for them all comes first.
    pub members: Vec<RemainingSignal>,
    repeats_score: f64,
}

/// The parts of a score, in the order of their columns.
pub struct Score {
    pub strength: f64,
    pub repeats: f64,
    pub drift: f64,
    pub crowding: f64,
    pub company: f64,
    pub verdict: f64,
}

pub struct Scorer<'a> {
    pub observations: &'a Observations,
    /// How many signals remain of each cadence, by its number.
    pub remaining_counts: &'a HashMap<i64, usize>,
}

impl Scorer<'_> {
    /// Joins the signals of one place, which must be in order of frequency. The closest pairs are joined first.
    pub fn join(&self, signals: &[RemainingSignal]) -> Vec<Multiplet> {
        let mut pairs = Vec::new();
        for (lower, RemainingSignal { signal, .. }) in signals.iter().enumerate() {
            for (upper, other) in signals.iter().enumerate().skip(lower + 1).take(PARTNERS_TRIED) {
                if self.may_be_one(signal, &other.signal) {
                    pairs.push((other.signal.best_hz() - signal.best_hz(), lower, upper));
                }
            }
        }
        pairs.sort_by(|(a_hz, ..), (b_hz, ..)| a_hz.total_cmp(b_hz));

        let mut multiplet_of = Vec::from_iter(0..signals.len());
        let mut members = Vec::from_iter((0..signals.len()).map(|index| vec![index]));
        let mut repeats_scores = vec![0.0; signals.len()];
        for (_, lower, upper) in pairs {
            // The multiplet that has the closest pair so far keeps its first member in front.
            let rank = |&multiplet: &usize| {
                let SurveySignal { is_event, sigma, .. } = signals[members[multiplet][0]].signal;
                (repeats_scores[multiplet], is_event, sigma)
            };
            let both = [multiplet_of[lower], multiplet_of[upper]];
            let [kept, absorbed] = if rank(&both[0]) >= rank(&both[1]) { both } else { [both[1], both[0]] };
            let fits_all = |&index: &usize| {
                members[kept].iter().all(|&other| self.may_be_one(&signals[index].signal, &signals[other].signal))
            };
            if kept != absorbed && members[absorbed].iter().all(fits_all) {
                repeats_scores[kept] +=
                    repeats_scores[absorbed] + self.repeat_score(&signals[lower].signal, &signals[upper].signal);
                for index in std::mem::take(&mut members[absorbed]) {
                    multiplet_of[index] = kept;
                    members[kept].push(index);
                }
            }
        }
        let multiplet = |(indices, repeats_score): (Vec<usize>, f64)| Multiplet {
            members: indices.into_iter().map(|index| signals[index]).collect(),
            repeats_score,
        };
        members.into_iter().zip(repeats_scores).filter(|(indices, _)| !indices.is_empty()).map(multiplet).collect()
    }

    /// The time between two signals. It is taken to be long if it is unknown.
    fn elapsed_s(&self, a: &SurveySignal, b: &SurveySignal) -> f64 {
        a.time_s(self.observations).zip(b.time_s(self.observations)).map_or(f64::MAX, |(a_s, b_s)| (a_s - b_s).abs())
    }

    /// Whether two signals are of different cadences and times, and close enough to be one transmitter's.
    fn may_be_one(&self, a: &SurveySignal, b: &SurveySignal) -> bool {
        if a.key.cadence == b.key.cadence {
            return false;
        }
        let [of_a, of_b] = [a, b].map(|signal| &self.observations[&signal.key.observation]);
        let elapsed_s = self.elapsed_s(a, b);
        let drifted_hz = (of_a.max_drift.max(of_b.max_drift) * elapsed_s).min(WIDEST_SHARE * a.best_hz().abs());
        elapsed_s > of_a.duration_s.min(of_b.duration_s) / 2.0
            && (a.best_hz() - b.best_hz()).abs() <= drifted_hz.max(agreeing_hz(a, b))
    }

    /// How seldom an unrelated signal within the widest distance would lie as close as these two do.
    fn repeat_score(&self, a: &SurveySignal, b: &SurveySignal) -> f64 {
        let apart_hz = (a.best_hz() - b.best_hz()).abs().max(agreeing_hz(a, b));
        let widest_hz = (WIDEST_SHARE * a.best_hz().abs()).max(apart_hz);
        let rivals_of = |signal: &SurveySignal| {
            let band = &self.observations[&signal.key.observation].band_hz;
            let others = self.remaining_counts[&signal.key.cadence] as f64 - 1.0;
            1.0 + others * (2.0 * widest_hz / (band.end - band.start)).min(1.0)
        };
        let chance = (rivals_of(a).max(rivals_of(b)) * apart_hz / widest_hz).min(1.0);
        // What stays at one frequency of the receiver while the Earth's motion changes is near the telescope.
        let received_apart_hz = (a.line.frequency_hz - b.line.frequency_hz).abs().max(agreeing_hz(a, b));
        let is_local = received_apart_hz < apart_hz / 10.0;
        if is_local { 0.0 } else { -chance.log10() * (self.elapsed_s(a, b) / ANOTHER_DAY_S).min(1.0) }
    }

    pub fn score(&self, multiplet: &Multiplet) -> Score {
        let members = &multiplet.members;
        let mean =
            |part: &dyn Fn(&RemainingSignal) -> f64| members.iter().map(part).sum::<f64>() / members.len() as f64;
        let is_still = |signal: &SurveySignal| {
            // In a recording that is barycentric already, it is the source that does not drift.
            signal.line.drift_hz_per_s.abs() <= (signal.line.drift_resolution() / 2.0).min(GREATEST_ZERO_DRIFT)
                && signal.barycentric_hz != Some(signal.line.frequency_hz)
        };
        Score {
            // Interference is as often strong as faint, so strength only sets a signal apart from the noise.
            strength: mean(&|member| member.signal.sigma.unwrap_or(THRESHOLD_SIGMA).clamp(1.0, 100.0).log10()),
            repeats: multiplet.repeats_score,
            drift: mean(&|member| if is_still(&member.signal) { ZERO_DRIFT_SCORE } else { 0.0 }),
            crowding: mean(&|member| -(1.0 + member.occupancy / CROWDED_OCCUPANCY).log10()),
            company: mean(&|member| -(self.remaining_counts[&member.signal.key.cadence] as f64).log10()),
            verdict: if members.iter().any(|member| member.signal.is_event) { 0.0 } else { UNSURE_SCORE },
        }
    }
}

fn agreeing_hz(a: &SurveySignal, b: &SurveySignal) -> f64 {
    AGREEING_RESOLUTIONS * a.line.resolution_hz.max(b.line.resolution_hz)
}

impl Score {
    /// The parts, rounded as they are shown.
    pub fn parts(&self) -> [f64; 6] {
        let &Self { strength, repeats, drift, crowding, company, verdict } = self;
        // Adding zero turns −0 into 0.
        [strength, repeats, drift, crowding, company, verdict].map(|part| (100.0 * part).round() / 100.0 + 0.0)
    }
}
