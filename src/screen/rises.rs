//! How much more a series can differ from a constant than from the beam, if the beam rises only so far.
//!
//! With each point over its standard deviation, let b be the beam and u what it leaves. The two χ² are then |u|²
//! and |u + b|². The rise is a weighted mean of the points near the centre, which fixes the part of u along one
//! direction c. So u · b is at most a known term, plus |u| times the part of b that lies across c.

use crate::science::beam::Beam;

const STEPS_PER_UNIT: f64 = 16.0;
const STEPS: usize = 256;

/// For rises up to some step: |u + b|² − |u|² is at most `known` + 2 · `across` · |u|.
#[derive(Clone, Copy, Default)]
pub struct Gap {
    known: f64,
    across: f64,
}

impl Gap {
    fn new(beam: &Beam, centre: usize, rise: f64) -> Self {
        let (mut bb, mut bc, mut cc, mut uc) = (0.0, 0.0, 0.0, 0.0);
        for point in 0..beam.weights.len() {
            let weight = beam.weights[point.abs_diff(centre)];
            let (height, variance) = (rise * weight, 1.0 + 2.0 * (rise * weight).sqrt());
            bb += height * height / variance;
            if point.abs_diff(centre) <= beam.reach {
                (bc, cc, uc) = (bc + height * weight, cc + weight * weight * variance, uc + height * (1.0 - weight));
            }
        }
        Self { known: bb + 2.0 * bc * uc / cc, across: (bb - bc * bc / cc).max(0.0).sqrt() }
    }

    fn or(self, other: Self) -> Self {
        Self { known: self.known.max(other.known), across: self.across.max(other.across) }
    }

    /// The greatest null χ² that goes with a χ². Each is `per_point` times its sum of squares.
    pub fn null(self, chisqr: f64, per_point: f64) -> f64 {
        chisqr + per_point * self.known + 2.0 * self.across * (per_point * chisqr).sqrt()
    }
}

/// The gaps of a beam, at any of its centres.
pub struct Rises(Vec<Gap>);

impl Rises {
    pub fn new(beam: &Beam) -> Self {
        // Once the near points are all there, more far ones only widen a gap. The other end mirrors this one.
        let middle = beam.weights.len() / 2;
        let centres = (beam.centres.start..beam.reach.min(middle)).chain([middle]);
        let at = |step: usize| {
            let gaps = centres.clone().map(|centre| Gap::new(beam, centre, step as f64 / STEPS_PER_UNIT));
            gaps.fold(Gap::default(), Gap::or)
        };
        let widest = |widest: &mut Gap, step| {
            *widest = widest.or(at(step));
            Some(*widest)
        };
        Self((1..=STEPS).scan(Gap::default(), widest).collect())
    }

    /// No lower rise has a gap that `matters`. If one gap does, so must a wider one.
    pub fn least(&self, matters: impl Fn(Gap) -> bool) -> f32 {
        // One step is given away, for what the gaps do between two.
        (self.0.partition_point(|&gap| !matters(gap)).saturating_sub(1) as f64 / STEPS_PER_UNIT) as f32
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::science::Settings;

    /// Climbs toward the series whose null χ² is closest to its bound.
    #[test]
    fn the_bound_on_the_null_misfit_holds_and_is_nearly_reached() {
        let mut random = fastrand::Rng::with_seed(15);
        for (sigma, pot_t_offset) in [(0.6, 1.0), (3.1, 1.0), (3.1, 0.0), (6.4, 0.5)] {
            let beam = Beam::new(sigma, &Settings { pot_t_offset, ..Settings::default() });
            let (rises, mut closest) = (Rises::new(&beam), 0.0f64);
            for centre in [beam.centres.start, beam.centres.end - 2, 30] {
                let share = |points: &[f64]| {
                    let (mean, peak) = beam.mean_and_peak(points, centre);
                    let gap = rises.0.get((peak / mean * STEPS_PER_UNIT) as usize).filter(|_| peak > mean)?;
                    let (misfit, null) = beam.misfits(points, centre, mean, peak);
                    (misfit > 10.0).then(|| (null - misfit) / (gap.null(misfit, 1.0) - misfit))
                };
                let start = |i: usize| 2.0 * random.f64() + 4.0 * beam.weights[i.abs_diff(centre)];
                let mut points = Vec::from_iter((0..beam.weights.len()).map(start));
                for _ in 0..10_000 {
                    let (mut other, point) = (points.clone(), random.usize(..points.len()));
                    other[point] = (other[point] + random.f64() - 0.5).abs();
                    if share(&other) > share(&points) {
                        points = other;
                    }
                }
                closest = closest.max(share(&points).unwrap());
            }
            assert!((0.85..=1.0).contains(&closest), "σ {sigma}: {closest}");
        }
    }
}
