//! The plan of a search for tones in voltages: the stretches of time over which tones are summed, the subbands of each
//! stretch, and the thresholds that keep false tones rare.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::sync::Arc;

use super::SubbandLayout;
use super::levels::{PlannedLevel, ToneThresholds};
use crate::error::Error;
use crate::format::saved::plan_v1::ToneStretchV1;
use crate::frontend::timeline::Timeline;
use crate::input::Recording;
use crate::pipeline::SearchOptions;
use crate::pipeline::job::{JobExtent, SubbandId};
use crate::pipeline::masks::Masks;

/// The fewest samples of the recording in a stretch.
const SHORTEST_STRETCH: u64 = 256;

/// A time over which tones are summed.
pub struct Stretch {
    /// The index of its timeline among those of the recording.
    tuning: usize,
    pub timeline: Arc<Timeline>,
    /// Its place in the samples of the timeline.
    pub samples: Range<u64>,
    pub layout: Arc<SubbandLayout>,
    /// The indices of the layout's subbands that no mask covers.
    pub wanted: Vec<usize>,
}

impl Stretch {
    /// Wants the subbands that no mask covers.
    fn unmasked(mut self, masks: &Masks) -> Self {
        let is_wanted = |&subband: &usize| {
            let JobExtent { low_hz, high_hz, .. } = self.extent_of(subband);
            !masks.cover(low_hz..=high_hz)
        };
        self.wanted = (0..self.layout.subbands.len()).filter(is_wanted).collect();
        self
    }

    /// The number of the recording's samples in it.
    pub fn len(&self) -> u64 {
        self.samples.end - self.samples.start
    }

    /// Its start, counted from that of the recording.
    pub fn start_s(&self) -> f64 {
        self.timeline.start_s + self.samples.start as f64 / self.timeline.rate
    }

    pub fn end_s(&self) -> f64 {
        self.start_s() + self.len() as f64 / self.timeline.rate
    }

    /// The parts of its time that are no gaps.
    pub fn recorded_seconds(&self) -> impl Iterator<Item = Range<f64>> {
        let time_of = |sample: u64| self.timeline.start_s + sample as f64 / self.timeline.rate;
        self.timeline.recorded(self.samples.clone()).map(move |part| time_of(part.start)..time_of(part.end))
    }

    /// Its time, and the frequencies that one of its subbands owns.
    pub fn extent_of(&self, subband: usize) -> JobExtent {
        let place = &self.layout.subbands[subband];
        let hz_at = |turns: f64| self.timeline.center_hz + place.lowest_hz + turns * self.layout.rate;
        JobExtent {
            start_s: self.start_s(),
            end_s: self.end_s(),
            low_hz: hz_at(place.owned_turns.start),
            high_hz: hz_at(place.owned_turns.end),
        }
    }

    pub fn subband_cost(&self) -> f64 {
        self.layout.cost(self.timeline.polarisations())
    }

    /// Each level, with the number of its zones in all subbands, masked or not.
    fn levels_with_zones(&self) -> impl Iterator<Item = (&PlannedLevel, usize)> {
        let zones_of = |level: &PlannedLevel| {
            self.layout.subbands.iter().map(|place| level.spectra.zones(&place.owned_turns).len()).sum()
        };
        self.layout.levels.iter().map(move |level| (level, zones_of(level)))
    }
}

pub struct TonePlan {
    pub stretches: Vec<Stretch>,
    pub thresholds: ToneThresholds,
    /// The duration of each part of the recording that is too short to search.
    pub too_short_s: Vec<f64>,
}

impl TonePlan {
    pub fn new(recording: &Recording, options: &SearchOptions) -> Result<Self, Error> {
        let mut stretches = Vec::new();
        let mut too_short_s = Vec::new();
        // Stretches of the same length, rate and band share one layout.
        let mut layouts = HashMap::new();
        // This says why the latest timeline that gave no stretch gave none.
        let mut obstacle = String::new();
        for (tuning, timeline) in Timeline::all_of(recording).into_iter().map(Arc::new).enumerate() {
            let Timeline { rate, center_hz, .. } = *timeline;
            let sample_at = |time_s: &f64| ((time_s - timeline.start_s) * rate) as u64;
            let selected = sample_at(options.seconds.start())..sample_at(options.seconds.end());
            let wanted_len = (options.integration_s * rate).max(2.0 * SHORTEST_STRETCH as f64);
            let mut ranges = timeline.stretches(selected, wanted_len);
            let too_short = ranges.extract_if(.., |samples| samples.end - samples.start < SHORTEST_STRETCH);
            too_short_s.extend(too_short.map(|samples| (samples.end - samples.start) as f64 / rate));

            let band_hz =
                (options.hz.start() - center_hz).max(-rate / 2.0)..(options.hz.end() - center_hz).min(rate / 2.0);
            if band_hz.start > band_hz.end {
                let low_hz = center_hz - rate / 2.0;
                let high_hz = center_hz + rate / 2.0;
                obstacle = format!("the selected frequencies lie outside its band, {low_hz} to {high_hz} Hz");
                continue;
            }
            if ranges.is_empty() {
                obstacle = format!("too few of its samples are selected, and a search needs {SHORTEST_STRETCH}");
            }
            for samples in ranges {
                let len = samples.end - samples.start;
                let layout = match layouts.entry((len, [rate, band_hz.start, band_hz.end].map(f64::to_bits))) {
                    Entry::Occupied(entry) => entry.into_mut(),
                    Entry::Vacant(entry) => {
                        entry.insert(Arc::new(SubbandLayout::new(rate, len, band_hz.clone(), options)?))
                    }
                };
                let stretch = Stretch {
                    tuning,
                    timeline: Arc::clone(&timeline),
                    samples,
                    layout: Arc::clone(layout),
                    wanted: Vec::new(),
                };
                stretches.push(stretch.unmasked(&options.masks));
            }
        }
        if stretches.is_empty() {
            return Err(Error::about(&recording.path)(obstacle));
        }
        let thresholds = ToneThresholds::new(stretches.iter().flat_map(Stretch::levels_with_zones));
        Ok(Self { stretches, thresholds, too_short_s })
    }

    /// Takes up the stretches of a stored plan. Returns `None` if the recording has no such tuning.
    pub fn restore(stored: &[ToneStretchV1], recording: &Recording, options: &SearchOptions) -> Option<Self> {
        let timelines = Vec::from_iter(Timeline::all_of(recording).into_iter().map(Arc::new));
        let mut stretches: Vec<Stretch> = Vec::new();
        for ToneStretchV1 { tuning, samples, grid, subbands } in stored {
            let tuning = *tuning as usize;
            let timeline = Arc::clone(timelines.get(tuning)?);
            let layout = match stretches.last() {
                Some(last) if last.layout.grid == *grid && last.timeline.rate == timeline.rate => {
                    Arc::clone(&last.layout)
                }
                _ => Arc::new(SubbandLayout::on_grid(grid.clone(), timeline.rate, options.max_drift)),
            };
            layout.levels.first()?;
            let wanted = subbands.iter().map(|&subband| subband as usize).collect();
            stretches.push(Stretch { tuning, timeline, samples: samples.clone(), layout, wanted });
        }
        let thresholds = ToneThresholds::new(stretches.iter().flat_map(Stretch::levels_with_zones));
        Some(Self { stretches, thresholds, too_short_s: Vec::new() })
    }

    pub fn freeze(&self) -> Vec<ToneStretchV1> {
        let freeze = |stretch: &Stretch| ToneStretchV1 {
            tuning: stretch.tuning as u64,
            samples: stretch.samples.clone(),
            grid: stretch.layout.grid.clone(),
            subbands: stretch.wanted.iter().map(|&subband| subband as u64).collect(),
        };
        self.stretches.iter().map(freeze).collect()
    }

    pub fn subbands(&self) -> impl Iterator<Item = SubbandId> {
        let of_stretch =
            |stretch: usize| self.stretches[stretch].wanted.iter().map(move |&subband| SubbandId { stretch, subband });
        (0..self.stretches.len()).flat_map(of_stretch)
    }

    /// The nominal operations that all subbands take.
    pub fn cost(&self) -> f64 {
        self.stretches.iter().map(|stretch| stretch.wanted.len() as f64 * stretch.subband_cost()).sum()
    }

    /// The number of samples that are read from the recording, in all polarisations.
    pub fn input_samples(&self) -> f64 {
        self.stretches.iter().map(|stretch| stretch.timeline.polarisations() as f64 * stretch.len() as f64).sum()
    }

    /// The number of samples in all wanted subbands, in all polarisations.
    pub fn subband_samples(&self) -> f64 {
        let of_stretch = |stretch: &Stretch| {
            stretch.timeline.polarisations() as f64 * (stretch.wanted.len() * stretch.layout.samples) as f64
        };
        self.stretches.iter().map(of_stretch).sum()
    }
}
