//! Compares a candidate's strength, and the noise that it was measured in, between the scans.
//!
//! Everything is relative to the scan of its seed. Noise is compared in the recordings' own units. A scan with more gain
//! cannot be told from a noisier one, and so counts as noisier. One with less gain gets no credit for that.

use super::candidate::{CadenceCandidate, cn0_of, snr_of};
use super::searched_scan::{Measurement, SearchedScan};
use crate::model::BlindReason;

/// An ON scan has a signal if its −ln p after trials is at least this.
pub const NEEDED_IN_EACH_ON: f64 = 3.5;

/// An OFF scan's signal may be what leaks from the source through a sidelobe if it has at most the first share of the
/// power, which is −10 dB. Up to the second, −20 dB, it is taken to be that.
pub const POSSIBLE_LEAK: f64 = 0.1;
pub const SURE_LEAK: f64 = 0.01;

/// A scan cannot show a signal if more than this share of its track is covered by others, or is dead.
const MOST_LOST_SHARE: f64 = 0.5;

/// A signal that would have this SNR in a scan can be said to be absent from it.
const SHOWING_SNR: f64 = 4.0;

/// A blind search finds what is about this much stronger than a measurement along a known track does.
const SEARCH_TO_MEASUREMENT: f64 = 2.5;

/// Why a scan says nothing of a signal.
#[derive(Clone, Copy, PartialEq)]
pub enum Blindness {
    NoData,
    Covered,
    DeadOrNoisy,
}

pub struct Strengths<'a> {
    candidate: &'a CadenceCandidate,
    scans: &'a [SearchedScan<'a>],
    /// The measurement of the seed's scan, if it was made.
    reference: Option<Measurement>,
    /// The SNR and the C/N0 of the signal's median hit in the ON scans.
    pub on_snr: f64,
    on_cn0: f64,
}

/// Whether none of a candidate's hits in OFF scans is so strong that it decides the verdict.
pub fn may_be_leakage(candidate: &CadenceCandidate, scans: &[SearchedScan]) -> bool {
    let mut in_off = candidate.lines().filter(|&(scan, _)| !scans[scan].slot.is_on);
    in_off.all(|(scan, line)| cn0_of(&scans[scan].lines[line]) <= POSSIBLE_LEAK * cn0_of(&candidate.seed))
}

impl<'a> Strengths<'a> {
    pub fn of(candidate: &'a CadenceCandidate, scans: &'a [SearchedScan<'a>]) -> Self {
        let in_on = candidate.lines().filter(|&(scan, _)| scans[scan].slot.is_on);
        let mut hits = Vec::from_iter(in_on.map(|(scan, line)| &scans[scan].lines[line]));
        hits.sort_by(|a, b| cn0_of(a).total_cmp(&cn0_of(b)));
        let median = hits[(hits.len() - 1) / 2];
        let reference = candidate.sighting(candidate.seed_scan).measurement;
        Self { candidate, scans, reference, on_snr: snr_of(median), on_cn0: cn0_of(median) }
    }

    /// A scan's −ln p after trials. There is none if it has no hit and was not measured.
    pub fn minus_ln_p(&self, scan: usize) -> Option<f64> {
        let sighting = self.candidate.sighting(scan);
        let of_hit = sighting.line.map(|line| self.scans[scan].lines[line].footprint.minus_ln_p);
        let measured = sighting.measurement.filter(|measurement| measurement.dead_share < 1.0);
        of_hit.or(measured.map(|measurement| measurement.line.evidence))
    }

    /// How many times noisier a scan is than the seed's, or 1 if it is not.
    fn noise_ratio(&self, scan: usize) -> f64 {
        let both = self.candidate.sighting(scan).measurement.zip(self.reference);
        let measured = both.map(|(measurement, reference)| measurement.noise_level / reference.noise_level);
        measured.or_else(|| self.stored_noise_ratio(scan)).map_or(1.0, |ratio| ratio.max(1.0))
    }

    fn middle_hz_in(&self, scan: usize) -> f64 {
        let [hz, ..] = self.candidate.at(self.scans[scan].middle_s()).state;
        hz
    }

    fn stored_noise_ratio(&self, scan: usize) -> Option<f64> {
        let level_in = |scan: usize| self.scans[scan].stored_noise.as_ref()?.level_at(self.middle_hz_in(scan));
        Some(level_in(scan)? / level_in(self.candidate.seed_scan)?)
    }

    /// Without its recording, a scan tells only that its search found nothing, and how noisy and how blind it was.
    fn snr_in_search_alone(&self, scan: usize) -> Result<f64, Blindness> {
        let searched = &self.scans[scan];
        let hz = self.middle_hz_in(scan);
        let noise =
            searched.stored_noise.as_ref().filter(|_| searched.band_hz.contains(&hz)).ok_or(Blindness::NoData)?;
        let blind_share = |are_covered: bool| {
            let regions = noise.blind_at(hz).filter(|region| (region.reason == BlindReason::Covered) == are_covered);
            regions.map(|region| region.seconds.end - region.seconds.start).sum::<f64>() / searched.duration_s()
        };
        let [covered, dead] = [true, false].map(blind_share);
        if covered + dead > MOST_LOST_SHARE {
            return Err(if covered > dead { Blindness::Covered } else { Blindness::DeadOrNoisy });
        }
        let share = self.stored_noise_ratio(scan).map_or(0.0, |ratio| (1.0 - covered - dead) / ratio.max(1.0));
        Ok(share * self.on_snr / SEARCH_TO_MEASUREMENT)
    }

    /// The power that a scan has on the track, as a share of that in the ON scans.
    pub fn share_in(&self, scan: usize) -> f64 {
        let sighting = self.candidate.sighting(scan);
        let of_hit = sighting.line.map(|line| cn0_of(&self.scans[scan].lines[line]));
        let measured = sighting.measurement.map(|measurement| measurement.line.cn0 / usable_share(&measurement));
        of_hit.or(measured).unwrap_or(0.0) * self.noise_ratio(scan) / self.on_cn0
    }

    /// The SNR that the signal would have in a scan without a hit, if it were as strong there as in the ON scans.
    pub fn expected_snr(&self, scan: usize) -> Result<f64, Blindness> {
        let sighting = self.candidate.sighting(scan);
        let searched = &self.scans[scan];
        if sighting.is_contested {
            return Err(Blindness::Covered);
        }
        let Some(measurement) = sighting.measurement else {
            return if searched.downconverter.is_none() {
                self.snr_in_search_alone(scan)
            } else {
                Err(Blindness::NoData)
            };
        };
        if 1.0 - usable_share(&measurement) > MOST_LOST_SHARE {
            let is_covered = measurement.line.covered > measurement.dead_share;
            return Err(if is_covered { Blindness::Covered } else { Blindness::DeadOrNoisy });
        }
        let precision = self.reference.map_or(1.0, |reference| reference.cn0_deviation / measurement.cn0_deviation);
        Ok(self.on_snr * usable_share(&measurement) * precision / self.noise_ratio(scan))
    }

    /// Whether a scan has nothing on the track, though it could have shown the signal.
    pub fn is_absent(&self, scan: usize) -> bool {
        self.minus_ln_p(scan).unwrap_or(0.0) < NEEDED_IN_EACH_ON && self.is_able_to_show(scan)
    }

    pub fn is_able_to_show(&self, scan: usize) -> bool {
        self.expected_snr(scan).is_ok_and(|snr| snr >= SHOWING_SNR)
    }

    /// The SNR of the best line that was measured in a scan.
    pub fn measured_snr(&self, scan: usize) -> f64 {
        let measurement = self.candidate.sighting(scan).measurement;
        measurement.map_or(0.0, |Measurement { line, .. }| line.cn0 / line.cn0_deviation)
    }
}

/// The share of a track that is neither covered nor dead.
fn usable_share(measurement: &Measurement) -> f64 {
    (1.0 - measurement.line.covered - measurement.dead_share).max(0.1)
}
