//! A candidate is one signal's track through a cadence, with what each scan has on that track.

use std::collections::BTreeMap;

use super::motion::{Agility, Fix, MotionModel};
use super::searched_scan::{Measurement, SearchedScan, TrackWindow};
use crate::model::Hit;
use crate::science::KalmanState;
use crate::science::gamma::sigma;
use crate::science::tones::Track;

/// What a scan has on a candidate's track.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sighting {
    /// One of its hits, as an index into [`SearchedScan::lines`].
    pub line: Option<usize>,
    /// Whether a hit lies on the track that fits another signal better.
    pub is_contested: bool,
    /// A scan with a hit is measured only if the level of its noise matters.
    pub measurement: Option<Measurement>,
}

pub struct CadenceCandidate {
    /// The hit that it started from, and that hit's scan.
    pub seed: Hit,
    pub seed_scan: usize,
    pub motion: MotionModel,
    /// What the ON scans say of its track, in order of time.
    pub fixes: Vec<Fix>,
    /// These are by scan. A scan has none while it has not been looked at.
    pub sightings: BTreeMap<usize, Sighting>,
    /// Whether it was missing from so many ON scans in a row that no further scan was measured.
    pub is_abandoned: bool,
}

impl CadenceCandidate {
    /// Starts a candidate from one line of one scan.
    pub fn new(scans: &[SearchedScan], seed_scan: usize, line: usize, agility: Agility) -> Self {
        let seed = scans[seed_scan].lines[line].clone();
        Self {
            motion: MotionModel::of(&seed, scans[seed_scan].duration_s(), agility),
            fixes: vec![Fix::of_hit(&seed)],
            sightings: BTreeMap::from([(seed_scan, Sighting { line: Some(line), ..Sighting::default() })]),
            is_abandoned: false,
            seed,
            seed_scan,
        }
    }

    pub fn sighting(&self, scan: usize) -> Sighting {
        self.sightings.get(&scan).copied().unwrap_or_default()
    }

    pub fn sighting_mut(&mut self, scan: usize) -> &mut Sighting {
        self.sightings.entry(scan).or_default()
    }

    /// Each scan that has a hit on its track, with that hit's index in the scan's lines.
    pub fn lines(&self) -> impl Iterator<Item = (usize, usize)> {
        self.sightings.iter().filter_map(|(&scan, sighting)| Some((scan, sighting.line?)))
    }

    pub fn add_fix(&mut self, fix: Fix) {
        self.fixes.insert(self.fixes.partition_point(|known| known.time_s <= fix.time_s), fix);
    }

    pub fn at(&self, time_s: f64) -> KalmanState {
        self.motion.predict(&self.fixes, time_s)
    }

    /// Its track in one scan, on that scan's clock. A scan at the time of the seed gets the seed's own curve.
    pub fn track_in(&self, scans: &[SearchedScan], scan: usize) -> Track {
        let (wanted, of_seed) = (&scans[scan], &scans[self.seed_scan]);
        match &self.seed.footprint.track {
            Some(track) if !track.is_straight() && wanted.is_simultaneous_with(of_seed) => {
                track.map(|time_s, hz| (time_s - wanted.slot.start_s, hz))
            }
            _ => wanted.track_of(&self.at(wanted.middle_s())),
        }
    }

    pub fn window_in(&self, scans: &[SearchedScan], scan: usize) -> TrackWindow {
        // Where a hit says what the strength is, only the noise is still to be measured.
        let has_hit = self.sighting(scan).line.is_some();
        let deviations = if has_hit { [0.0; 2] } else { self.at(scans[scan].middle_s()).deviations() };
        scans[scan].window_around(self.track_in(scans, scan), deviations, &self.seed)
    }

    /// Whether a scan has a line that does there just what the seed did in its scan, as a sweep would that the
    /// instrument starts anew with each scan.
    pub fn is_repeated_in(&self, scans: &[SearchedScan], scan: usize) -> bool {
        let Fix { time_s, hz, drift, deviations: [deviation_hz, drift_deviation] } = Fix::of_hit(&self.seed);
        let shift_s = scans[scan].slot.start_s - scans[self.seed_scan].slot.start_s;
        let shifted = KalmanState::new(time_s + shift_s, [hz, drift, 0.0], [deviation_hz, drift_deviation, 0.0]);
        scans[scan].line_on(&shifted.at(scans[scan].middle_s()), |_| true).is_some()
    }
}

/// A hit's power over one polarisation's noise in 1 Hz.
pub fn cn0_of(hit: &Hit) -> f64 {
    hit.cn0_db_hz.map_or((hit.power - 1.0) * hit.bin_width_hz, |cn0_db_hz| 10f64.powf(cn0_db_hz / 10.0))
}

/// A hit's power in standard deviations of the noise. Unlike `sigma`, it is proportional to the power.
pub fn snr_of(hit: &Hit) -> f64 {
    sigma(hit.footprint.minus_ln_p).max(hit.footprint.snr.map_or(0.0, f64::from))
}

/// The indices of the ON scans, and those of the OFF scans.
pub fn on_and_off(scans: &[SearchedScan]) -> (Vec<usize>, Vec<usize>) {
    (0..scans.len()).partition(|&scan| scans[scan].slot.is_on)
}
