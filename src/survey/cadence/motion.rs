//! Predicts where a signal lies in one scan, from where other scans have had it.
//!
//! Each sighting gives a [`Fix`] of the frequency and the drift rate. One Kalman filter runs up to the wanted time from
//! the earlier fixes and one from the later ones. Their process noise is that of a [`MotionModel`].

use crate::model::Hit;
use crate::refine::zoom::FittedLine;
use crate::science::KalmanState;

/// A fix lies on a track if its χ², with two degrees of freedom, is at most this.
pub const MOST_CHI_SQUARED: f64 = 20.0;

/// However narrow a line is within a scan, its frequency is not taken to be steadier than this from one to the next.
const STEADIEST_HZ: f64 = 0.25;

/// A low frequency may be an offset from an unknown one, so bends are those of at least this frequency.
const LEAST_SKY_HZ: f64 = 2e9;

/// A bend changes steadily as a planet turns. That is modelled as a random walk which gets as far in this time.
const BEND_WALK_S: f64 = 3000.0;

/// A line that strays from a straight one by 1 Hz rms in some time changes its frequency by the first figure in each
/// further such time, if it walks at random. If it wanders smoothly, its sweep in that time changes by the second.
const WALK_PER_WANDER: f64 = 4.0;
const SWEEP_PER_WANDER: f64 = 15.0;

/// The straight line that fits such a line in one scan has a sweep that is uncertain by this much.
const FITTED_SWEEP_PER_WANDER: f64 = 4.0;

/// That line is fitted to this many points.
const FITTED_POINTS: usize = 32;

/// A prediction uses this many fixes on each side. Further ones add next to nothing.
const FIXES_EACH_SIDE: usize = 4;

/// How much a transmitter may do that one scan does not show.
#[derive(Clone, Copy)]
pub struct Agility {
    /// The standard deviation of its drift rate's change, in Hz/s² for each hertz of its frequency.
    bend_per_hz: f64,
    /// The angular speed of the motion that causes the bend, in radians a second.
    turning_per_s: f64,
    /// By how much it may wander unnoticed, as a share of the resolution.
    hidden_wander: f64,
}

/// The Earth's rotation bends a track by 0.8e-14 of its frequency in each second squared.
pub const STEADY: Agility = Agility { bend_per_hz: 1e-14, turning_per_s: 7.3e-5, hidden_wander: 0.0 };

/// A planet in an orbit of some hours, or a plain crystal.
pub const AGILE: Agility = Agility { bend_per_hz: 1.25e-13, turning_per_s: 3e-4, hidden_wander: 0.4 };

/// A signal's measured frequency and drift rate at one time.
#[derive(Clone, Copy, Debug)]
pub struct Fix {
    pub time_s: f64,
    pub hz: f64,
    pub drift: f64,
    /// The standard deviations of those two.
    pub deviations: [f64; 2],
}

#[derive(Clone, Copy)]
pub struct MotionModel {
    /// The standard deviation of the drift rate's change, in Hz/s².
    bend: f64,
    /// The variance that the frequency, the drift rate and the bend each gain in a second.
    diffusions: [f64; 3],
}

/// How well a hit's frequency is defined.
pub fn resolution_hz(hit: &Hit) -> f64 {
    hit.bin_width_hz.max(hit.width_hz.unwrap_or(0.0)).max(STEADIEST_HZ)
}

pub fn wander_hz(hit: &Hit) -> f64 {
    hit.wander_hz.map_or(0.0, f64::from)
}

/// The time over which a hit's drift rate was measured.
fn span_s(hit: &Hit) -> f64 {
    hit.footprint.span_s.max(resolution_hz(hit).recip())
}

/// The standard deviations of a line's measured frequency and drift rate, which shrink as it gets more significant.
fn deviations(bin_hz: f64, span_s: f64, minus_ln_p: f64) -> [f64; 2] {
    let uncertainty_bins = 0.15 + minus_ln_p.max(1.0).sqrt().recip();
    [uncertainty_bins * bin_hz, 4.0 * uncertainty_bins * bin_hz / span_s.max(1.0 / bin_hz)]
}

impl Fix {
    /// A curved hit has the drift rate of one moment, which says little of other scans. Its fix is the straight line
    /// that fits its whole track.
    pub fn of_hit(hit: &Hit) -> Self {
        let [hz, drift] = deviations(resolution_hz(hit), span_s(hit), hit.footprint.minus_ln_p);
        let deviations =
            [hz.hypot(wander_hz(hit)), drift.hypot(FITTED_SWEEP_PER_WANDER * wander_hz(hit) / span_s(hit))];
        let Some(track) = hit.footprint.track.as_ref().filter(|track| !track.is_straight()) else {
            return Self { time_s: hit.time_s, hz: hit.frequency_hz, drift: hit.drift_hz_per_s, deviations };
        };
        let (start_s, end_s) = track.span();
        let time_s = (start_s + end_s) / 2.0;
        let offsets_s =
            (0..FITTED_POINTS).map(|point| (end_s - start_s) * ((point as f64 + 0.5) / FITTED_POINTS as f64 - 0.5));
        let points = offsets_s.map(|offset_s| (offset_s, track.frequency_at(time_s + offset_s)));
        let hz = points.clone().map(|(_, hz)| hz).sum::<f64>() / FITTED_POINTS as f64;
        let moment: f64 = points.clone().map(|(offset_s, point_hz)| offset_s * (point_hz - hz)).sum();
        Self { time_s, hz, drift: moment / points.map(|(offset_s, _)| offset_s.powi(2)).sum::<f64>(), deviations }
    }

    pub fn of_line(line: &FittedLine) -> Self {
        let deviations = deviations(line.bin_hz, line.duration_s, line.minus_ln_p);
        Self { time_s: line.time_s, hz: line.hz, drift: line.drift, deviations }
    }

    /// Its χ² against a prediction for about its time.
    pub fn chi_squared(&self, expected: &KalmanState) -> f64 {
        let (_, chi_squared) = expected.observed(self.time_s, [self.hz, self.drift], self.deviations);
        chi_squared
    }
}

impl MotionModel {
    /// The model of the signal that gave a hit, in a scan that lasts `scan_s`. It wanders at least as the hit does.
    pub fn of(hit: &Hit, scan_s: f64, agility: Agility) -> Self {
        let of_wander = |rms_hz: f64, in_s: f64| {
            [WALK_PER_WANDER * rms_hz, SWEEP_PER_WANDER * rms_hz / in_s].map(|change| change.powi(2) / in_s)
        };
        let seen = of_wander(wander_hz(hit), span_s(hit));
        let hidden = of_wander(agility.hidden_wander * resolution_hz(hit), scan_s);
        let bend = agility.bend_per_hz * hit.frequency_hz.abs().max(LEAST_SKY_HZ);
        let of_bend = (bend * agility.turning_per_s).powi(2) * BEND_WALK_S;
        Self { bend, diffusions: [seen[0].max(hidden[0]), seen[1].max(hidden[1]), of_bend] }
    }

    /// What some fixes say of one time. They must be in order of time, and there must be one at least.
    pub fn predict(&self, fixes: &[Fix], time_s: f64) -> KalmanState {
        let (earlier, later) = fixes.split_at(fixes.partition_point(|fix| fix.time_s <= time_s));
        let from_earlier = self.filtered(earlier[earlier.len().saturating_sub(FIXES_EACH_SIDE)..].iter(), time_s);
        let from_later = self.filtered(later.iter().take(FIXES_EACH_SIDE).rev(), time_s);
        // Joining keeps only the first filter's knowledge of the bend, so that is the one with more fixes.
        let both = if earlier.len() >= later.len() { [from_earlier, from_later] } else { [from_later, from_earlier] };
        let joined = both.into_iter().flatten().reduce(|first, second| first.joined(&second));
        joined.unwrap_or(KalmanState::new(time_s, [f64::NAN; 3], [0.0; 3]))
    }

    /// Runs a filter through some fixes, and on to a time.
    fn filtered<'a>(&self, mut fixes: impl Iterator<Item = &'a Fix>, time_s: f64) -> Option<KalmanState> {
        let &Fix { time_s: first_s, hz, drift, deviations: [deviation_hz, drift_deviation] } = fixes.next()?;
        let mut filter = KalmanState::new(first_s, [hz, drift, 0.0], [deviation_hz, drift_deviation, self.bend]);
        for fix in fixes {
            (filter, _) = self.carried(filter, fix.time_s).observed(fix.time_s, [fix.hz, fix.drift], fix.deviations);
        }
        Some(self.carried(filter, time_s))
    }

    /// Moves a filter to another time, and adds the process noise of the time between.
    fn carried(&self, filter: KalmanState, time_s: f64) -> KalmanState {
        let elapsed_s = (time_s - filter.time_s).abs();
        let [of_hz, of_drift, of_bend] = self.diffusions.map(|diffusion| diffusion * elapsed_s);
        let hz_variance = of_hz + of_drift * elapsed_s.powi(2) / 3.0 + of_bend * elapsed_s.powi(4) / 20.0;
        let drift_variance = of_drift + of_bend * elapsed_s.powi(2) / 3.0;
        filter.at(time_s).loosened([hz_variance, drift_variance, of_bend].map(f64::sqrt))
    }
}
