//! Gives the verdict on each of a cadence's candidates: it is an event, it is rejected, or the scans cannot tell.
//!
//! Each scan's significance is −ln p after trials: −ln of the chance that noise gives so much power anywhere that the
//! track may lie. The thresholds on that scale follow from the numbers of scans and of tracks.

use std::cmp::Ordering;
use std::f64::consts::LN_2;

use super::candidate::{CadenceCandidate, on_and_off};
use super::searched_scan::SearchedScan;
use super::strength::{Blindness, POSSIBLE_LEAK, SURE_LEAK, Strengths};
use crate::model::Hit;
use crate::report::{Outcome, Reason, Rejection, Verdict};
use crate::science::gamma::{combined_minus_ln_p, sigma};

/// Noise passes two tests that can speak against a true signal with this chance: the test of each OFF scan alone, and that
/// of a fade in any ON scan.
const CHANCE_OF_EACH_TEST: f64 = 1e-3;

/// Noise in all OFF scans together passes for the signal with this chance, which leaves it unsure. It takes
/// [`CHANCE_OF_EACH_TEST`] to reject it.
const CHANCE_OF_UNSURE: f64 = 3e-3;

/// In a whole cadence, noise in the other ON scans bears out this many lines that only one scan has.
const FALSELY_BORNE_OUT: f64 = 0.01;

/// A cadence with few lines is judged as if it had this many.
const FEWEST_TRACKS: usize = 100;

/// Scans are combined by what each has over this −ln p.
const TRUNCATION: f64 = 2.0;

/// A signal that the OFF scans have together is blamed on the strongest of them, and on any other with this −ln p.
const NAMED_IN_OFF: f64 = 3.0;

/// The OFF scans have shown that a signal is not there if together they would have given it this SNR.
const CLEARING_SNR: f64 = 5.0;

/// A measurement along a track gets at least this share of the SNR that the search gives the same signal.
const MEASURING_EFFICIENCY: f64 = 0.7;

/// A faint event may be lost in the noise in one ON scan of this many.
const SCANS_PER_LAPSE: usize = 10;

/// Puts the events first and the rejected signals last, and within each kind the most significant first.
pub fn by_rank(a: &Verdict, b: &Verdict) -> Ordering {
    let by_significance = b.hit.footprint.minus_ln_p.total_cmp(&a.hit.footprint.minus_ln_p);
    a.outcome().cmp(&b.outcome()).then(by_significance).then(a.hit.frequency_hz.total_cmp(&b.hit.frequency_hz))
}

/// The verdict's hit is the candidate's seed, with the track and the significance that all ON scans give it. The whole
/// cadence has `tracks` lines to be judged.
pub fn verdict(candidate: &CadenceCandidate, scans: &[SearchedScan], tracks: usize) -> Verdict {
    let (on, off) = on_and_off(scans);
    let judge = Judge { candidate, scans, strengths: Strengths::of(candidate, scans), on, off, tracks };
    let minus_ln_p = judge.combined(&judge.on);
    let [frequency_hz, drift_hz_per_s, _] = candidate.at(candidate.seed.time_s).state;
    let mut hit =
        Hit { frequency_hz, drift_hz_per_s, sigma: Some(sigma_or_zero(minus_ln_p)), ..candidate.seed.clone() };
    hit.footprint.minus_ln_p = minus_ln_p;
    let sigmas = (0..scans.len()).map(|scan| judge.strengths.minus_ln_p(scan).map(sigma_or_zero)).collect();
    let seed_line = candidate.sighting(candidate.seed_scan).line.unwrap_or_default();
    let hit_number = scans[candidate.seed_scan].line_numbers[seed_line];
    let rejection = judge.rejection();
    let is_kept = rejection.as_ref().is_none_or(|rejection| rejection.outcome == Outcome::Unsure);
    let other_lines =
        candidate.lines().filter(|&(scan, _)| is_kept && scan != candidate.seed_scan && scans[scan].slot.is_on);
    let other_hits = other_lines.map(|(scan, line)| (scan + 1, scans[scan].line_numbers[line])).collect();
    Verdict { hit, scan: candidate.seed_scan + 1, hit_number, sigmas, rejection, other_hits }
}

/// Converts −ln p to standard deviations. Whatever noise does at least half of the time gets 0.
fn sigma_or_zero(minus_ln_p: f64) -> f64 {
    // `sigma` has its least value at a −ln p of 2, so below that a straight line leads down to 0.
    sigma(minus_ln_p) * ((minus_ln_p - LN_2) / (2.0 - LN_2)).clamp(0.0, 1.0)
}

/// The −ln p that noise reaches in any of some scans with [`CHANCE_OF_EACH_TEST`].
fn threshold_for(scans: usize) -> f64 {
    (scans as f64 / CHANCE_OF_EACH_TEST).ln()
}

struct Judge<'a> {
    candidate: &'a CadenceCandidate,
    scans: &'a [SearchedScan<'a>],
    strengths: Strengths<'a>,
    /// The indices of the ON scans and of the OFF scans.
    on: Vec<usize>,
    off: Vec<usize>,
    tracks: usize,
}

impl Judge<'_> {
    /// The first reason that rejects the candidate, or else the first that leaves it unsure.
    fn rejection(&self) -> Option<Rejection> {
        let missing = self.missing_from_on();
        let objections =
            [self.hit_in_off(missing.is_some()), self.faint_in_off(), missing, self.blind_in_on(), self.blind_in_off()];
        objections.into_iter().flatten().min_by_key(|objection| objection.outcome == Outcome::Unsure)
    }

    fn has_hit(&self, scan: usize) -> bool {
        self.candidate.sighting(scan).line.is_some()
    }

    fn minus_ln_p(&self, scan: usize) -> f64 {
        self.strengths.minus_ln_p(scan).unwrap_or(0.0)
    }

    fn combined(&self, scans: &[usize]) -> f64 {
        combined_minus_ln_p(
            &Vec::from_iter(scans.iter().filter_map(|&scan| self.strengths.minus_ln_p(scan))),
            TRUNCATION,
        )
    }

    fn other_ons(&self) -> Vec<usize> {
        self.on.iter().copied().filter(|&scan| scan != self.candidate.seed_scan).collect()
    }

    /// Whether the other ON scans together bear the seed out, or there are none.
    fn is_supported(&self) -> bool {
        let needed = (self.tracks.max(FEWEST_TRACKS) as f64 / FALSELY_BORNE_OUT).ln();
        self.on.len() == 1 || self.combined(&self.other_ons()) >= needed
    }

    /// What it means that some OFF scans have the signal depends on how strong it is there.
    fn present_in(&self, reason: Reason, scans: Vec<usize>) -> Option<Rejection> {
        let share = scans.iter().map(|&scan| self.strengths.share_in(scan)).reduce(f64::max)?;
        match share {
            ..=SURE_LEAK => None,
            ..=POSSIBLE_LEAK => objection(Outcome::Unsure, Reason::WeakerInOff, scans),
            _ => objection(Outcome::Rejected, reason, scans),
        }
    }

    /// An OFF scan has a hit on the track. For a signal that other ON scans lack, a repetition of it counts too.
    fn hit_in_off(&self, is_missing_from_on: bool) -> Option<Rejection> {
        let is_repeated =
            |scan: usize| is_missing_from_on && !self.has_hit(scan) && self.candidate.is_repeated_in(self.scans, scan);
        if self.off.iter().any(|&scan| is_repeated(scan)) {
            let scans = among(&self.off, |scan| self.has_hit(scan) || is_repeated(scan));
            return objection(Outcome::Rejected, Reason::InOff, scans);
        }
        self.present_in(Reason::InOff, among(&self.off, |scan| self.has_hit(scan)))
    }

    /// Measuring shows the signal in the OFF scans, below the search's threshold.
    fn faint_in_off(&self) -> Option<Rejection> {
        let measured = among(&self.off, |scan| !self.has_hit(scan) && !self.candidate.sighting(scan).is_contested);
        let strongest = measured.iter().map(|&scan| self.minus_ln_p(scan)).fold(0.0, f64::max);
        let together = self.combined(&measured);
        // A track that only one of several ON scans has fixed is too loose to blame anything faint on.
        let is_sure = together >= threshold_for(1) || strongest >= threshold_for(self.off.len());
        if !((is_sure || together >= -CHANCE_OF_UNSURE.ln()) && self.is_supported()) {
            return None;
        }
        let named = among(&measured, |scan| self.minus_ln_p(scan) >= strongest.min(NAMED_IN_OFF));
        let rejection = self.present_in(Reason::FaintInOff, named)?;
        Some(if is_sure { rejection } else { Rejection { outcome: Outcome::Unsure, ..rejection } })
    }

    /// ON scans lack the signal. That rejects it if two of them do, and noise does not explain that.
    fn missing_from_on(&self) -> Option<Rejection> {
        let other_ons = self.other_ons();
        let absent = among(&other_ons, |scan| self.strengths.is_absent(scan));
        let least_shortfall = sigma(threshold_for(self.on.len()));
        let faded = among(&absent, |scan| {
            let expected_snr = MEASURING_EFFICIENCY * self.strengths.expected_snr(scan).unwrap_or(0.0);
            expected_snr - self.strengths.measured_snr(scan) >= least_shortfall
        });
        let is_supported = self.is_supported();
        if self.candidate.is_abandoned || faded.len() >= 2 || absent.len() >= 2 && !is_supported {
            return objection(Outcome::Rejected, Reason::MissingFromOn, absent);
        }
        if !faded.is_empty() || absent.len() * SCANS_PER_LAPSE > self.on.len() {
            return objection(Outcome::Unsure, Reason::MissingFromOn, absent);
        }
        let too_faint_together = among(&other_ons, |scan| !is_supported && self.strengths.is_able_to_show(scan));
        objection(Outcome::Unsure, Reason::MissingFromOn, too_faint_together)
    }

    /// No other ON scan could have borne the seed out.
    fn blind_in_on(&self) -> Option<Rejection> {
        let blind = if self.is_supported() { Vec::new() } else { self.other_ons() };
        let has_no_data = blind.iter().all(|&scan| self.strengths.expected_snr(scan) == Err(Blindness::NoData));
        objection(Outcome::Unsure, if has_no_data { Reason::Unchecked } else { Reason::HiddenInOn }, blind)
    }

    /// The OFF scans could not have shown the signal. It takes half of them, and enough depth in all together.
    fn blind_in_off(&self) -> Option<Rejection> {
        // A hit that has not rejected the signal is far weaker, which settles the matter for its scan.
        let expected_snr = |scan: usize| {
            if self.has_hit(scan) { Ok(self.strengths.on_snr) } else { self.strengths.expected_snr(scan) }
        };
        let snrs = Vec::from_iter(self.off.iter().filter_map(|&scan| expected_snr(scan).ok()));
        let combined_snr = snrs.iter().map(|snr| snr * snr).sum::<f64>().sqrt();
        if 2 * snrs.len() >= self.off.len() && combined_snr >= CLEARING_SNR {
            return None;
        }
        let reason_of = |scan: usize| match expected_snr(scan) {
            Ok(snr) if snr >= CLEARING_SNR => None,
            Ok(_) if self.scans[scan].downconverter.is_none() => Some(Reason::NotMeasured),
            Ok(_) | Err(Blindness::DeadOrNoisy) => Some(Reason::NoisyInOff),
            Err(Blindness::Covered) => Some(Reason::CoveredInOff),
            Err(Blindness::NoData) => Some(Reason::Unchecked),
        };
        let reason = self.off.iter().find_map(|&scan| reason_of(scan))?;
        objection(Outcome::Unsure, reason, among(&self.off, |scan| reason_of(scan) == Some(reason)))
    }
}

fn among(scans: &[usize], holds_for: impl Fn(usize) -> bool) -> Vec<usize> {
    scans.iter().copied().filter(|&scan| holds_for(scan)).collect()
}

/// An objection that names some scans, if there are any. It numbers them from 1.
fn objection(outcome: Outcome, reason: Reason, scans: Vec<usize>) -> Option<Rejection> {
    (!scans.is_empty()).then(|| Rejection { outcome, reason, scans: scans.into_iter().map(|scan| scan + 1).collect() })
}
