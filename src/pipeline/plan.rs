//! The plan of a recording's search, which is made from the options before any sample is searched.
//!
//! It cuts the recording in two ways: into subbands for the search for tones, and into tiles for the kinds of signal
//! that a work unit is searched for. Each subband and each tile is a job. The plan lists the jobs, and knows what each
//! costs and covers.
//!
//! A search that is stored holds its plan, and is never planned again: [`SearchPlan::restore`] takes the jobs as they
//! were cut, and only sets up the detectors for them.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use num_complex::Complex32;

use super::SearchOptions;
use super::filterbank::FilterbankPlan;
use super::job::{Job, JobExtent, SubbandId, TileId};
use super::specify::specify;
use super::thresholds::{HOUR_S, Thresholds, trials_in_tile};
use super::tiling::Tiling;
use super::tones::{FEWEST_SAMPLES, TonePlan};
use crate::error::{Error, OptionError, OptionName, require};
use crate::format::number::general;
use crate::format::saved::plan_v1::PlanV1;
use crate::frontend::conditioning::filler_noise;
use crate::frontend::stretches::{self, LONGEST_SINGLE};
use crate::input::{Filterbank, Recording};
use crate::model::Origin;
use crate::science::{PerKind, SearchSpec, Settings};

/// A tile's signals are collapsed into hits whenever this many have gathered.
pub const SIGNALS_AT_ONCE: usize = 20_000;

/// How tones are searched for, which depends on what the recording holds.
pub enum ToneSearch {
    Voltages(TonePlan),
    /// A filterbank holds only powers, so its plan has no tiles.
    Filterbank(FilterbankPlan),
}

pub struct SearchPlan {
    pub(super) recording: Recording,
    pub(super) options: SearchOptions,
    /// This is `None` if tones are not wanted, or cannot be searched for.
    pub(super) tones: Option<ToneSearch>,
    /// These tell the user what will not be searched.
    pub(super) warnings: Vec<String>,
    /// There is one for each run of samples that can be searched, and none if only tones are sought.
    pub(super) tilings: Vec<Tiling>,
    /// The specification that the tiles of each tiling are searched with.
    pub(super) specs: Vec<Arc<SearchSpec>>,
    pub(super) filler_noise: OnceLock<Vec<Complex32>>,
    /// Whether it has grown as a stream came. Jobs of such a plan may have been skipped.
    pub(super) is_of_stream: bool,
}

impl SearchPlan {
    /// A tile's search stops, or pauses, when it has found `max_signals` signals.
    pub fn new(recording: &Recording, options: &SearchOptions, max_signals: usize) -> Result<Self, Error> {
        let mut plan = Self::without_jobs(recording, options);
        if let Some(warning) = options.masks.describe_outside(&recording.band()) {
            plan.warn(warning);
        }
        if let Some(source) = recording.filterbank() {
            plan.add_filterbank(source)?;
        } else {
            plan.check_given_rate()?;
            if options.wants_tiles() {
                plan.add_tiles(max_signals)?;
            }
            if options.tones {
                plan.add_voltage_tones()?;
            }
        }
        let has_jobs = plan.jobs().next().is_some();
        require(has_jobs || options.masks.excluded.is_empty(), OptionName::Exclude, || {
            "nothing is left to search".into()
        })?;
        Ok(plan)
    }

    pub(super) fn without_jobs(recording: &Recording, options: &SearchOptions) -> Self {
        Self {
            recording: recording.clone(),
            options: options.clone(),
            tones: None,
            warnings: Vec::new(),
            tilings: Vec::new(),
            specs: Vec::new(),
            filler_noise: OnceLock::new(),
            is_of_stream: false,
        }
    }

    /// Takes up a stored plan, which was made for a recording of the same shape and for the same options.
    pub(super) fn restore(stored: &PlanV1, recording: &Recording, options: &SearchOptions) -> Result<Self, Error> {
        let misfit = || Error::about(&recording.path)("the stored plan of its search does not fit it");
        let mut plan = Self::without_jobs(recording, options);
        if let Some(stored) = &stored.filterbank {
            let source = recording.filterbank().ok_or_else(misfit)?;
            plan.tones = Some(ToneSearch::Filterbank(FilterbankPlan::restore(stored, source, options)?));
        } else if !stored.tones.is_empty() {
            let tones = TonePlan::restore(&stored.tones, recording, options).ok_or_else(misfit)?;
            plan.tones = Some(ToneSearch::Voltages(tones));
        }
        let runs = Vec::from_iter(recording.runs());
        let tilings = stored.tilings.iter().map(|tiling| Tiling::restore(tiling, &runs));
        plan.tilings = tilings.collect::<Option<_>>().ok_or_else(misfit)?;
        plan.is_of_stream = stored.is_of_stream;
        plan.specify_tilings(SIGNALS_AT_ONCE)?;
        Ok(plan)
    }

    /// The band and the time of each job, as they are stored.
    pub(super) fn freeze(&self) -> PlanV1 {
        PlanV1 {
            tones: self.voltage_tones().map_or_else(Vec::new, TonePlan::freeze),
            filterbank: self.filterbank().map(FilterbankPlan::freeze),
            tilings: self.tilings.iter().map(Tiling::freeze).collect(),
            is_of_stream: self.is_of_stream,
        }
    }

    /// A rate too low for one spectrum is far more likely to lack its unit than the coherence time is to be wrong.
    fn check_given_rate(&self) -> Result<(), OptionError> {
        let Some(rate) = self.recording.options.sample_rate.filter(|_| self.options.tones) else { return Ok(()) };
        let coherence_s = self.options.coherence_s.max(SearchOptions::default().coherence_s);
        require(rate * coherence_s >= FEWEST_SAMPLES, OptionName::SampleRate, || {
            format!("{rate} samples a second are too few for spectra of {coherence_s} s; for megahertz, write {rate}M")
        })
    }

    fn add_filterbank(&mut self, source: &Arc<Filterbank>) -> Result<(), Error> {
        const NEEDS_VOLTAGES: &str = "a filterbank can be searched only for tones; the other kinds need voltages";
        if !self.options.tones {
            return Err(Error::about(&self.recording.path)(NEEDS_VOLTAGES));
        }
        self.tones = Some(ToneSearch::Filterbank(FilterbankPlan::new(&self.recording, source, &self.options, false)?));
        if self.options.wants_tiles() {
            self.warn(NEEDS_VOLTAGES.into());
        }
        Ok(())
    }

    fn add_voltage_tones(&mut self) -> Result<(), Error> {
        match TonePlan::new(&self.recording, &self.options) {
            Ok(tones) => {
                self.warn_of_short_parts(&tones.too_short_s, "tones");
                self.tones = Some(ToneSearch::Voltages(tones));
            }
            Err(Error::Option(obstacle)) if !self.options.needs_tones => self.go_without_tones(&obstacle),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    pub(super) fn go_without_tones(&mut self, obstacle: &OptionError) {
        self.warn(format!("tones are not searched for, because of {obstacle}"));
        self.tones = None;
    }

    fn add_tiles(&mut self, max_signals: usize) -> Result<(), Error> {
        let mut tilings = Vec::new();
        let mut obstacles = Vec::new();
        for (run, samples) in self.recording.runs().enumerate() {
            match Tiling::new(run, samples, &self.options) {
                Ok(tiling) => tilings.push(tiling),
                Err(obstacle) => obstacles.push(obstacle),
            }
        }
        let too_short_s = Vec::from_iter(obstacles.iter().filter_map(|obstacle| obstacle.too_short_s));
        // Tones are summed across gaps, so they may be found where no run is long enough for a tile.
        if tilings.is_empty() && (!self.options.tones || too_short_s.len() < 2) {
            return Err(Error::about(&self.recording.path)(&obstacles[0].cause));
        }
        self.warn_of_short_parts(&too_short_s, "the work-unit kinds");
        let Some(first) = tilings.first() else { return Ok(()) };
        warn_of_unfit_crossing(&self.options, first.tile_duration_s());

        for tiling in &mut tilings {
            tiling.drop_masked_subbands(&self.options.masks);
        }
        self.tilings = tilings;
        Ok(self.specify_tilings(max_signals)?)
    }

    /// Makes a specification for each tiling. Unless the user has fixed the thresholds, they follow from the number of
    /// trials in the whole search, or in an hour of a long stream. Those are counted in provisional specifications. Masked tiles
    /// count too, so that a mask does not change what is found elsewhere.
    pub(super) fn specify_tilings(&mut self, max_signals: usize) -> Result<(), OptionError> {
        let Self { tilings, options, .. } = &*self;
        let spike_threshold = options.threshold.unwrap_or(Settings::default().spike_thresh);
        let mut specs = specify_at(Thresholds::for_spike_threshold(spike_threshold), tilings, options, max_signals)?;
        if options.threshold.is_none() {
            let mut counted = Vec::from_iter(tilings.iter().zip(&specs));
            let mut repeats = 1.0;
            if self.is_long_stream() {
                // The longest tiles stand for all, once in each of the recording's streams.
                counted = Vec::from_iter(counted.into_iter().rev().max_by_key(|(tiling, _)| tiling.tile_len));
                let streams: HashSet<_> = tilings.iter().map(|tiling| tiling.samples.stream().id).collect();
                let per_hour = |(tiling, _): &(&Tiling, _)| {
                    (HOUR_S / tiling.step_s()).max(1.0) / tiling.stretch_starts.len() as f64
                };
                repeats = streams.len() as f64 * counted.first().map_or(1.0, per_hour);
            }
            let trials = PerKind::from_fn(|kind| {
                let trials_of = |(tiling, spec): &(&Tiling, &Arc<SearchSpec>)| {
                    tiling.selected_tile_count(options) as f64 * trials_in_tile(&spec.plan, kind)
                };
                repeats * counted.iter().map(trials_of).sum::<f64>()
            });
            specs = specify_at(Thresholds::for_trials(trials), tilings, options, max_signals)?;
        }
        self.specs = specs;
        Ok(())
    }

    /// Whether it is of a stream that has outlasted a single stretch.
    pub(super) fn is_long_stream(&self) -> bool {
        let seconds = self.options.seconds_of(&self.recording);
        self.is_of_stream && seconds.end - seconds.start >= LONGEST_SINGLE * self.options.integration_s - 1e-6
    }

    pub(super) fn outlasts_a_stretch(&self) -> bool {
        self.has_overlapping_stretches() || self.is_long_stream()
    }

    /// Whether its stretches for tones overlap, so that a tone is found in several.
    pub(super) fn has_overlapping_stretches(&self) -> bool {
        match &self.tones {
            Some(ToneSearch::Voltages(tones)) => tones.is_long(),
            Some(ToneSearch::Filterbank(filterbank)) => stretches::overlap(&filterbank.stretches),
            None => false,
        }
    }

    fn warn(&mut self, text: String) {
        log::warn!("warning: {text}");
        self.warnings.push(text);
    }

    fn warn_of_short_parts(&mut self, durations_s: &[f64], kinds: &str) {
        let parts = match durations_s.len() {
            0 => return,
            1 => "one part".into(),
            count => format!("{count} parts"),
        };
        let total_s = general(durations_s.iter().sum(), 3);
        self.warn(format!("{total_s} s, in {parts} between gaps or retunings, are too short to search for {kinds}"));
    }

    pub(super) fn voltage_tones(&self) -> Option<&TonePlan> {
        match &self.tones {
            Some(ToneSearch::Voltages(tones)) => Some(tones),
            _ => None,
        }
    }

    pub(super) fn filterbank(&self) -> Option<&FilterbankPlan> {
        match &self.tones {
            Some(ToneSearch::Filterbank(filterbank)) => Some(filterbank),
            _ => None,
        }
    }

    /// All the jobs of the whole search, in order.
    pub(super) fn jobs(&self) -> impl Iterator<Item = Job> {
        self.subbands().map(Job::Tones).chain(self.tiles().map(Job::Tile))
    }

    pub(super) fn subbands(&self) -> impl Iterator<Item = SubbandId> {
        let of_voltages = self.voltage_tones().into_iter().flat_map(TonePlan::subbands);
        of_voltages.chain(self.filterbank().into_iter().flat_map(FilterbankPlan::pieces))
    }

    pub(super) fn tiles(&self) -> impl Iterator<Item = TileId> {
        self.tilings.iter().enumerate().flat_map(|(index, tiling)| {
            let tiles_of_stretch =
                move |stretch| tiling.subbands.iter().map(move |&subband| TileId { tiling: index, stretch, subband });
            (0..tiling.stretch_starts.len()).flat_map(tiles_of_stretch)
        })
    }

    /// The nominal operations that the whole search takes.
    pub fn cost(&self) -> f64 {
        self.cost_of_tiles() + self.subbands().map(|id| self.cost_of(Job::Tones(id))).sum::<f64>()
    }

    pub(super) fn cost_of_tiles(&self) -> f64 {
        self.tilings.iter().zip(&self.specs).map(|(tiling, spec)| tiling.tile_count() as f64 * spec.cost).sum()
    }

    /// The nominal operations that one job takes.
    pub(super) fn cost_of(&self, job: Job) -> f64 {
        match job {
            Job::Tile(tile) => self.specs[tile.tiling].cost,
            Job::Tones(id) => match self.tone_search() {
                ToneSearch::Voltages(tones) => tones.stretches[id.stretch].subband_cost(),
                ToneSearch::Filterbank(filterbank) => filterbank.cost_of(id),
            },
        }
    }

    pub(super) fn extent_of(&self, job: Job) -> JobExtent {
        match job {
            Job::Tile(tile) => self.tilings[tile.tiling].extent_of(tile),
            Job::Tones(id) => match self.tone_search() {
                ToneSearch::Voltages(tones) => tones.stretches[id.stretch].extent_of(id.subband),
                ToneSearch::Filterbank(filterbank) => filterbank.extent_of(id),
            },
        }
    }

    /// The recording and the stream that a job's hits come from. Tones are summed over several captures, so a job for
    /// tones is given the first capture of its timeline.
    pub(super) fn origin_of(&self, job: Job) -> Origin {
        match job {
            Job::Tile(tile) => {
                let samples = &self.tilings[tile.tiling].samples;
                let name = self.recording.name();
                Origin::Recording { name, stream: samples.stream().id, capture: samples.run().capture }
            }
            Job::Tones(id) => match self.tone_search() {
                ToneSearch::Voltages(tones) => tones.stretches[id.stretch].timeline.origin(&self.recording, 0),
                ToneSearch::Filterbank(_) => FilterbankPlan::origin(&self.recording),
            },
        }
    }

    fn tone_search(&self) -> &ToneSearch {
        self.tones.as_ref().expect("only a plan with a search for tones lists jobs for tones")
    }

    /// The number of samples in the longest tile, or 0 if there are no tiles.
    pub(super) fn longest_tile(&self) -> usize {
        self.tilings.iter().map(|tiling| tiling.tile_len).max().unwrap_or(0)
    }

    /// The noise that conditioning fills a tile in with. It is long enough for any tile.
    pub(super) fn filler_noise(&self) -> &[Complex32] {
        self.filler_noise.get_or_init(|| filler_noise(self.longest_tile()))
    }
}

fn warn_of_unfit_crossing(options: &SearchOptions, tile_s: f64) {
    if let Some(crossing_s) = options.beam_crossing_s
        && !(tile_s / 64.0..=tile_s / 2.0).contains(&crossing_s)
    {
        log::warn!(
            "warning: a crossing of {crossing_s} s is too short or too long to fit a Gaussian to stretches of {tile_s:.1} s"
        );
    }
}

/// Tilings whose tiles have the same length and sample rate share one specification.
fn specify_at(
    thresholds: Thresholds,
    tilings: &[Tiling],
    options: &SearchOptions,
    max_signals: usize,
) -> Result<Vec<Arc<SearchSpec>>, OptionError> {
    let mut by_shape = HashMap::new();
    let mut specs = Vec::new();
    for tiling in tilings {
        let spec = match by_shape.entry((tiling.tile_len, tiling.rate().to_bits())) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert(Arc::new(specify(tiling.tile_len, tiling.rate(), options, thresholds, max_signals)?))
            }
        };
        specs.push(Arc::clone(spec));
    }
    Ok(specs)
}
