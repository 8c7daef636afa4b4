//! The options of a recording's search, and the builder that checks them.

use std::ops::{Bound, Range, RangeBounds, RangeInclusive};
use std::path::PathBuf;

use super::masks::Masks;
use crate::error::{Error, OptionError, OptionName, require};
use crate::input::Recording;
use crate::model::HitKind;
use crate::science::{Kind, PerKind};
use crate::system::default_memory;

/// How a recording is searched. [`SearchBuilder`] describes each option.
#[derive(Clone, Debug)]
pub struct SearchOptions {
    pub(crate) max_drift: f64,
    /// Which of the kinds that tiles are searched for are wanted.
    pub(crate) kinds: PerKind<bool>,
    pub(crate) tones: bool,
    /// Whether tones were asked for by name. If not, a search that cannot have them goes on without.
    pub(crate) needs_tones: bool,
    /// Whether the user has listed the kinds, and not left them at the default.
    pub(crate) names_kinds: bool,
    pub(crate) coherence_s: f64,
    pub(crate) integration_s: f64,
    pub(crate) threshold: Option<f64>,
    pub(crate) beam_crossing_s: Option<f64>,
    pub(crate) hz: RangeInclusive<f64>,
    pub(crate) seconds: RangeInclusive<f64>,
    pub(crate) masks: Masks,
    /// The number of the shard, counted from 1, and how many shards there are.
    pub(crate) shard: (usize, usize),
    /// The most memory that the search may take, in bytes.
    pub(crate) memory: usize,
    pub(crate) folder: Option<PathBuf>,
    /// Where a search that has no folder of its own keeps its scratch files.
    pub(crate) scratch: Option<PathBuf>,
}

/// Which of the even shares of a search is meant.
#[derive(Clone, Copy, PartialEq)]
pub struct Shard {
    /// This runs from 1 to `count`.
    pub number: usize,
    pub count: usize,
}

impl Shard {
    /// Whether other shards have the rest of the search.
    pub fn is_partial(self) -> bool {
        self.count > 1
    }
}

impl Default for SearchOptions {
    fn default() -> Self {
        Self {
            max_drift: 4.0,
            kinds: PerKind::from_fn(|kind| kind != Kind::Gaussian),
            tones: true,
            needs_tones: false,
            names_kinds: false,
            coherence_s: 4.0,
            integration_s: 300.0,
            threshold: None,
            beam_crossing_s: None,
            hz: inclusive(..),
            seconds: inclusive(..),
            masks: Masks::default(),
            shard: (1, 1),
            memory: default_memory(),
            folder: None,
            scratch: None,
        }
    }
}

impl SearchOptions {
    /// The thresholds that a user may set. Noise alone would pass a lower one.
    pub(crate) const THRESHOLDS: RangeInclusive<f64> = 10.0..=1e4;

    /// The part of a recording's time that is selected.
    pub(crate) fn seconds_of(&self, recording: &Recording) -> Range<f64> {
        self.seconds.start().max(0.0)..self.seconds.end().min(recording.duration_s())
    }

    /// The part of a recording's band that is searched.
    pub(crate) fn band_of(&self, recording: &Recording) -> Range<f64> {
        let band_hz = recording.band();
        band_hz.start.max(*self.hz.start())..band_hz.end.min(*self.hz.end())
    }

    /// Whether some of a recording's band or time is left out.
    pub(super) fn limits(&self, recording: &Recording) -> bool {
        self.band_of(recording) != recording.band() || self.seconds_of(recording) != (0.0..recording.duration_s())
    }

    /// Whether tones are sought in all of the band and the time, and none is masked.
    pub(crate) fn covers_all_samples(&self) -> bool {
        let whole = Self::default();
        self.tones
            && (&self.hz, &self.seconds, &self.masks, self.shard)
                == (&whole.hz, &whole.seconds, &whole.masks, whole.shard)
    }

    /// The same options, but for tones alone unless they name their kinds.
    pub(crate) fn for_tones_by_default(&self) -> Self {
        if self.names_kinds {
            self.clone()
        } else {
            Self { kinds: PerKind([false; 5]), needs_tones: true, ..self.clone() }
        }
    }

    pub(crate) fn scratch_folder(&self) -> PathBuf {
        self.folder.as_ref().or(self.scratch.as_ref()).cloned().unwrap_or_else(std::env::temp_dir)
    }

    pub(super) fn shard(&self) -> Shard {
        let (number, count) = self.shard;
        Shard { number, count }
    }

    pub(crate) fn wants_tiles(&self) -> bool {
        self.kinds.0.contains(&true)
    }

    /// Fails, and says how much is needed, if the search may not take this much memory.
    pub(super) fn require_memory(&self, least_bytes: usize) -> Result<(), OptionError> {
        require(self.memory >= least_bytes, OptionName::Memory, || {
            format!("this needs at least {}MiB", least_bytes.div_ceil(1 << 20))
        })
    }

    /// The default options, to be changed.
    pub fn builder() -> SearchBuilder {
        SearchBuilder::default()
    }
}

/// Builds and checks [`SearchOptions`].
///
/// ```
/// use multibeam::{Error, OptionName, SearchOptions};
///
/// let hydrogen = SearchOptions::builder().frequencies(1420.3e6..1420.5e6).times(..60.0).folder("out");
/// assert!(hydrogen.clone().build().is_ok());
/// let Err(Error::Option(error)) = hydrogen.max_drift(-1.0).build() else { panic!() };
/// assert_eq!(error.option(), OptionName::MaxDrift);
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct SearchBuilder {
    options: SearchOptions,
    kinds: Option<Vec<HitKind>>,
}

impl SearchBuilder {
    /// Searches drift rates up to this, of either sign. The default is 4 Hz/s, and the cost grows in proportion.
    pub fn max_drift(mut self, hz_per_s: f64) -> Self {
        self.options.max_drift = hz_per_s;
        self
    }

    /// Searches only for these. The default is all, but Gaussians only with [`Self::beam_crossing`].
    pub fn kinds(mut self, kinds: impl IntoIterator<Item = HitKind>) -> Self {
        self.kinds = Some(kinds.into_iter().collect());
        self
    }

    /// How long the longest spectra of the search for tones last, to within a fifth. The default is 4 s.
    /// Twice as long finds steady tones 1 dB fainter, and takes four times the time.
    pub fn coherence(mut self, seconds: f64) -> Self {
        self.options.coherence_s = seconds;
        self
    }

    /// Tones are summed over stretches of about this time. The default is 300 s.
    pub fn integration(mut self, seconds: f64) -> Self {
        self.options.integration_s = seconds;
        self
    }

    /// A fixed threshold for spikes, from 10 to 10,000, from which those of all kinds but tones follow. By default
    /// each is set so that a whole search of pure noise gives about 0.1 hits of its kind.
    pub fn threshold(mut self, power: f64) -> Self {
        self.options.threshold = Some(power);
        self
    }

    /// For a drift scan: how long a source takes to cross the beam.
    pub fn beam_crossing(mut self, seconds: f64) -> Self {
        self.options.beam_crossing_s = Some(seconds);
        self
    }

    /// Searches only this part of the band.
    pub fn frequencies(mut self, hz: impl RangeBounds<f64>) -> Self {
        self.options.hz = inclusive(hz);
        self
    }

    /// Leaves out the hits whose frequency lies here. It may be given many times.
    pub fn exclude(mut self, hz: impl RangeBounds<f64>) -> Self {
        self.options.masks.excluded.push(inclusive(hz));
        self
    }

    /// Leaves out the hits that drift more slowly than this, of either sign.
    pub fn min_drift(mut self, hz_per_s: f64) -> Self {
        self.options.masks.min_drift = hz_per_s;
        self
    }

    /// Searches only this time, counted from the recording's start.
    pub fn times(mut self, seconds: impl RangeBounds<f64>) -> Self {
        self.options.seconds = inclusive(seconds);
        self
    }

    /// Searches only one of `count` even shares, whose `number` counts from 1. `multibeam collect` joins their folders.
    pub fn shard(mut self, number: usize, count: usize) -> Self {
        self.options.shard = (number, count);
        self
    }

    /// Stays under this much memory, with a scratch file for tones, and by reading the recording more often
    /// for the other kinds. The default is half of what is free. A small machine gives 2 GiB, or nine tenths of what is
    /// free if that is less.
    pub fn memory(mut self, bytes: usize) -> Self {
        self.options.memory = bytes;
        self
    }

    /// Writes the tables and the report to this folder, and saves the search there as it goes, so that
    /// the same search resumes after an interruption. Without a folder nothing is written.
    pub fn folder(mut self, path: impl Into<PathBuf>) -> Self {
        self.options.folder = Some(path.into());
        self
    }

    /// Checks the options.
    pub fn build(self) -> Result<SearchOptions, Error> {
        let Self { mut options, kinds } = self;
        check_ranges(&options)?;
        options.masks.tidy();

        let beam_crossing_s = options.beam_crossing_s;
        let by_default = |kind| kind != Kind::Gaussian || beam_crossing_s.is_some();
        options.kinds =
            PerKind::from_fn(|kind| kinds.as_ref().map_or(by_default(kind), |kinds| kinds.contains(&kind.into())));
        options.needs_tones = kinds.as_ref().is_some_and(|kinds| kinds.contains(&HitKind::Tone));
        options.names_kinds = kinds.is_some();
        options.tones = options.needs_tones || kinds.is_none();
        require(options.tones || options.wants_tiles(), OptionName::Kinds, || "expected at least one".into())?;
        if options.kinds[Kind::Gaussian] && beam_crossing_s.is_none() {
            return Err(
                OptionError::missing(OptionName::BeamCrossing, "Gaussians are sought only in a drift scan").into()
            );
        }
        Ok(options)
    }
}

fn check_ranges(options: &SearchOptions) -> Result<(), OptionError> {
    let &SearchOptions { max_drift, threshold, beam_crossing_s, ref hz, ref seconds, .. } = options;
    require((0.0..f64::INFINITY).contains(&max_drift), OptionName::MaxDrift, || "expected 0 or more".into())?;
    require(threshold.is_none_or(|power| SearchOptions::THRESHOLDS.contains(&power)), OptionName::Threshold, || {
        "expected 10 to 10000; noise alone passes less".into()
    })?;
    require(beam_crossing_s.is_none_or(|time| time > 0.0 && time.is_finite()), OptionName::BeamCrossing, || {
        "expected more than 0 seconds".into()
    })?;
    for (time, option) in
        [(options.coherence_s, OptionName::Coherence), (options.integration_s, OptionName::Integration)]
    {
        require(time > 0.0 && time.is_finite(), option, || "expected more than 0 seconds".into())?;
    }
    require(!hz.is_empty(), OptionName::Frequencies, || "the lowest is above the highest".into())?;
    require(!seconds.is_empty(), OptionName::Times, || "the start is after the end".into())?;
    require((0.0..=max_drift).contains(&options.masks.min_drift), OptionName::MinDrift, || {
        format!("expected 0 to {max_drift}, which is the greatest that is searched")
    })?;
    require(!options.masks.excluded.iter().any(RangeInclusive::is_empty), OptionName::Exclude, || {
        "the lowest is above the highest".into()
    })?;
    let shard = options.shard();
    require((1..=shard.count).contains(&shard.number), OptionName::Shard, || {
        "expected K/N, with K from 1 to N".into()
    })?;
    Ok(())
}

/// An end that is not given becomes an infinity.
fn inclusive(range: impl RangeBounds<f64>) -> RangeInclusive<f64> {
    let end_or = |bound: Bound<&f64>, otherwise| match bound {
        Bound::Included(&end) | Bound::Excluded(&end) => end,
        Bound::Unbounded => otherwise,
    };
    end_or(range.start_bound(), f64::NEG_INFINITY)..=end_or(range.end_bound(), f64::INFINITY)
}
