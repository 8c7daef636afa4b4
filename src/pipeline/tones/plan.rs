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
use crate::frontend::stretches;
use crate::frontend::timeline::Timeline;
use crate::input::Recording;
use crate::pipeline::SearchOptions;
use crate::pipeline::job::{JobExtent, SubbandId};
use crate::pipeline::masks::Masks;
use crate::pipeline::thresholds::{FALSE_HITS, false_tones_in};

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
    /// The false tones that it may have. Without a number, it shares those of the whole search.
    false_tones: Option<f64>,
    pub thresholds: Arc<ToneThresholds>,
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
    /// The duration of each part of the recording that is too short to search.
    pub too_short_s: Vec<f64>,
}

impl TonePlan {
    pub fn new(recording: &Recording, options: &SearchOptions) -> Result<Self, Error> {
        let (plan, obstacle) = Self::extended(Vec::new(), recording, options, false)?;
        if plan.stretches.is_empty() { Err(Error::about(&recording.path)(obstacle)) } else { Ok(plan) }
    }

    /// Adds the stretches that reach beyond those which are planned. If the selected time `may_grow`, those that depend on
    /// its end are left for later. The text says why the latest timeline that gave no stretch gave none.
    pub fn extended(
        mut stretches: Vec<Stretch>,
        recording: &Recording,
        options: &SearchOptions,
        may_grow: bool,
    ) -> Result<(Self, String), Error> {
        let planned_count = stretches.len();
        let planned_ends: HashMap<usize, u64> =
            stretches.iter().map(|stretch| (stretch.tuning, stretch.samples.end)).collect();
        let mut is_long = may_grow || planned_count > 0;
        let mut recorded_s = 0.0;
        let mut too_short_s = Vec::new();
        // Stretches of the same length, rate and band share one layout.
        let mut layouts = HashMap::new();
        let mut obstacle = String::new();
        for (tuning, timeline) in Timeline::all_of(recording).into_iter().map(Arc::new).enumerate() {
            let Timeline { rate, center_hz, .. } = *timeline;
            let sample_at = |time_s: &f64| ((time_s - timeline.start_s) * rate) as u64;
            let selected = sample_at(options.seconds.start())..sample_at(options.seconds.end());
            let mut ranges = timeline.stretches(selected, Self::stretch_len(options, rate), may_grow);
            is_long |= stretches::overlap(&ranges);
            ranges.retain(|samples| planned_ends.get(&tuning).is_none_or(|&end| samples.end > end));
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
            recorded_s += timeline.recorded(0..u64::MAX).map(|run| (run.end - run.start) as f64 / rate).sum::<f64>();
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
                    false_tones: None,
                    thresholds: Arc::default(),
                };
                stretches.push(stretch.unmasked(&options.masks));
            }
        }
        if is_long {
            let tunings_at_once = (recorded_s / recording.duration_s()).round().max(1.0);
            for stretch in &mut stretches[planned_count..] {
                let step_s = stretch.len() as f64 / stretch.timeline.rate / 2.0;
                stretch.false_tones = Some(false_tones_in(step_s) / tunings_at_once);
            }
        }
        set_thresholds(&mut stretches);
        Ok((Self { stretches, too_short_s }, obstacle))
    }

    /// The number of samples that a stretch should have.
    pub fn stretch_len(options: &SearchOptions, rate: f64) -> f64 {
        (options.integration_s * rate).max(2.0 * SHORTEST_STRETCH as f64)
    }

    /// Whether its stretches overlap, and have a rate of false tones for each hour.
    pub fn is_long(&self) -> bool {
        self.stretches.iter().any(|stretch| stretch.false_tones.is_some())
    }

    /// Takes up the stretches of a stored plan. Returns `None` if the recording has no such tuning.
    pub fn restore(stored: &[ToneStretchV1], recording: &Recording, options: &SearchOptions) -> Option<Self> {
        let timelines = Vec::from_iter(Timeline::all_of(recording).into_iter().map(Arc::new));
        let mut stretches: Vec<Stretch> = Vec::new();
        for ToneStretchV1 { tuning, samples, grid, subbands, false_tones } in stored {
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
            stretches.push(Stretch {
                tuning,
                timeline,
                samples: samples.clone(),
                layout,
                wanted,
                false_tones: *false_tones,
                thresholds: Arc::default(),
            });
        }
        set_thresholds(&mut stretches);
        Some(Self { stretches, too_short_s: Vec::new() })
    }

    pub fn freeze(&self) -> Vec<ToneStretchV1> {
        let freeze = |stretch: &Stretch| ToneStretchV1 {
            tuning: stretch.tuning as u64,
            samples: stretch.samples.clone(),
            grid: stretch.layout.grid.clone(),
            subbands: stretch.wanted.iter().map(|&subband| subband as u64).collect(),
            false_tones: stretch.false_tones,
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

fn set_thresholds(stretches: &mut [Stretch]) {
    let sharing = stretches.iter().filter(|stretch| stretch.false_tones.is_none());
    let shared = Arc::new(ToneThresholds::new(sharing.flat_map(Stretch::levels_with_zones), FALSE_HITS));
    for alike in stretches.chunk_by_mut(|a, b| Arc::ptr_eq(&a.layout, &b.layout) && a.false_tones == b.false_tones) {
        let thresholds = match alike[0].false_tones {
            Some(false_tones) => Arc::new(ToneThresholds::new(alike[0].levels_with_zones(), false_tones)),
            None => Arc::clone(&shared),
        };
        alike.iter_mut().for_each(|stretch| stretch.thresholds = Arc::clone(&thresholds));
    }
}
