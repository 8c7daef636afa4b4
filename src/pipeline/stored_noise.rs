//! What a finished search still knows of its noise when its recording is gone: the level across the band, and where the
//! search was blind.

use std::ops::Range;

use super::finished_jobs::Finished;
use super::plan::SearchPlan;
use crate::model::BlindRegion;
use crate::refine::groups::ByFrequency;

pub struct StoredNoise {
    /// The band of each job, with the levels in its equal parts. They are in the recording's own units.
    levels: ByFrequency<(Range<f64>, Vec<f32>)>,
    blind: ByFrequency<BlindRegion>,
}

impl StoredNoise {
    pub(super) fn new(plan: &SearchPlan, finished: &Finished, blind: Vec<BlindRegion>) -> Self {
        let levels = finished.jobs().filter(|(_, outcome)| !outcome.levels.is_empty()).map(|(job, outcome)| {
            let band_hz = plan.extent_of(job).hz();
            (band_hz.clone(), (band_hz, outcome.levels.clone()))
        });
        Self {
            levels: ByFrequency::new(levels),
            blind: ByFrequency::new(blind.into_iter().map(|region| (region.hz.clone(), region))),
        }
    }

    /// The highest level that any stretch has at a frequency. Release 0.2.0 stored none.
    pub fn level_at(&self, hz: f64) -> Option<f64> {
        let level_in = |(band_hz, levels): &(Range<f64>, Vec<f32>)| {
            let part = ((hz - band_hz.start) / (band_hz.end - band_hz.start) * levels.len() as f64) as usize;
            f64::from(levels[part.min(levels.len() - 1)])
        };
        self.levels.touching(hz..hz).map(level_in).filter(|&level| level > 0.0).reduce(f64::max)
    }

    /// The regions that were blind at a frequency.
    pub fn blind_at(&self, hz: f64) -> impl Iterator<Item = &BlindRegion> {
        self.blind.touching(hz..hz)
    }
}
