//! The plan of a filterbank's search: how it is cut into stretches and pieces, which lines are tried in them, and how
//! many pieces fit in memory.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use crate::error::{Error, OptionError, OptionName, require};
use crate::format::saved::plan_v1::FilterbankV1;
use crate::frontend::filterbank_rows::rows_for;
use crate::frontend::noise::filterbank::Flaws;
use crate::frontend::stretches;
use crate::input::{Filterbank, Recording};
use crate::model::{Origin, StreamId};
use crate::pipeline::SearchOptions;
use crate::pipeline::job::{JobExtent, SubbandId};
use crate::pipeline::thresholds::{FALSE_HITS, FEWEST_TRIALS, false_tones_in};
use crate::science::filterbank::{ImageThresholds, Paths};
use crate::science::tracking::{TRACKED_ZONE, TrackModel};
use crate::system::lock;

/// The bandpass is estimated in blocks of channels. A coarse channel has about this many, within the limits below.
const BLOCKS_PER_COARSE_CHANNEL: usize = 64;
const SHORTEST_BLOCK: usize = 32;
const LONGEST_BLOCK: usize = 1024;

/// A line that does not drift may still be this many channels wide.
const USUAL_WIDEST_CHANNELS: usize = 8;

/// A piece holds about this many powers.
const PIECE_POWERS: usize = 1 << 19;

/// If the fastest drift crosses fewer channels than this, a line that crosses more has hopped or was put there by
/// noise, and the drift that it seems to have could be any number of times the fastest.
const SMALL_SWEEP_CHANNELS: f64 = 2.0;

/// The share of a search's false tones that the tracker may have.
const TRACKS_SHARE: f64 = 0.25;

/// The limit on the number of drift rates times the number of rows.
const MOST_OFFSETS: f64 = 8e6;

/// The bytes for each power of a piece that is being searched, and of one that is read beside others.
const SEARCHING_BYTES: usize = 24;
const READING_BYTES: usize = 16;

/// The limits on the powers that are read at once, if the memory allows. A compressed file needs more the wider its
/// chunks are, since those at the edges are unpacked twice.
const FEWEST_POWERS_AT_ONCE: usize = 4 << 20;
const MOST_POWERS_AT_ONCE: usize = 40 << 20;

/// Shorter runs of channels than this are slow to read from a disk.
const FEWEST_CHANNELS_READ: usize = 1 << 14;

/// How many pieces are read together, and by how many threads.
#[derive(Clone, Copy, Default)]
pub struct ReadingBudget {
    pub pieces: usize,
    pub readers: usize,
}

pub struct FilterbankPlan {
    pub source: Arc<Filterbank>,
    /// The spectra of each stretch.
    pub stretches: Vec<Range<u64>>,
    /// The spectra of every stretch are averaged into this many rows.
    pub rows: usize,
    /// The channels that are searched.
    pub channels: Range<usize>,
    /// The number of channels in each block of the bandpass.
    pub block_len: usize,
    /// The paths that are tried for lines of each width, the narrowest first.
    pub paths_by_width: Vec<Arc<Paths>>,
    /// −ln of the probability for one path through noise, at which the whole search has its allowance of false tones.
    pub minus_ln_p: f64,
    /// The most channels that a measured line may cross from the first row to the last.
    pub steepest_channels: f64,
    /// The most channels by which a searched path moves from one row to the next.
    pub smear_channels: f64,
    /// The number of channels that a piece owns.
    piece_channels: usize,
    /// The pieces that no mask covers. They lie at fixed places in the file, whatever part of it is selected.
    wanted_pieces: Vec<usize>,
    /// The number of channels that a piece holds beyond those, to each side.
    margin_channels: usize,
    /// What is wrong with the powers. Only the search finds this out.
    pub flaws: Mutex<Flaws>,
}

impl FilterbankPlan {
    /// If the selected time `may_grow`, the stretches that depend on its end are left out. It must then hold at least one other.
    pub fn new(
        recording: &Recording,
        source: &Arc<Filterbank>,
        options: &SearchOptions,
        may_grow: bool,
    ) -> Result<Self, Error> {
        let channels = selected_channels(source, options).map_err(Error::about(&recording.path))?;
        let spectra = selected_spectra(source, options).map_err(Error::about(&recording.path))?;
        let stretches = stretches::cut(spectra, (options.integration_s / source.spectrum_s).max(1.0), may_grow);
        let mut plan = Self::for_stretches(source, stretches, channels, options)?;
        let pieces = plan.channels.start / plan.piece_channels..plan.channels.end.div_ceil(plan.piece_channels);
        let is_wanted = |&subband: &usize| {
            let JobExtent { low_hz, high_hz, .. } = plan.extent_of(SubbandId { stretch: 0, subband });
            !options.masks.cover(low_hz..=high_hz)
        };
        plan.wanted_pieces = pieces.filter(is_wanted).collect();
        Ok(plan)
    }

    /// Takes up the pieces of a stored plan.
    pub fn restore(stored: &FilterbankV1, source: &Arc<Filterbank>, options: &SearchOptions) -> Result<Self, Error> {
        let channels = stored.channels.start as usize..stored.channels.end as usize;
        Ok(Self {
            piece_channels: stored.piece_channels as usize,
            wanted_pieces: stored.pieces.iter().map(|&piece| piece as usize).collect(),
            minus_ln_p: stored.minus_ln_p,
            ..Self::for_stretches(source, stored.stretches.clone(), channels, options)?
        })
    }

    pub fn freeze(&self) -> FilterbankV1 {
        FilterbankV1 {
            stretches: self.stretches.clone(),
            channels: self.channels.start as u64..self.channels.end as u64,
            piece_channels: self.piece_channels as u64,
            pieces: self.wanted_pieces.iter().map(|&piece| piece as u64).collect(),
            minus_ln_p: self.minus_ln_p,
        }
    }

    /// Sets up the lines that are tried in stretches of about one length. No piece is wanted yet.
    fn for_stretches(
        source: &Arc<Filterbank>,
        stretches: Vec<Range<u64>>,
        channels: Range<usize>,
        options: &SearchOptions,
    ) -> Result<Self, Error> {
        let stretch_count = stretches.len() as u64;
        let spectrum_count: u64 = stretches.iter().map(|spectra| spectra.end - spectra.start).sum();
        let rows = rows_for(spectrum_count / stretch_count);
        let row_s = spectrum_count as f64 / stretch_count as f64 / rows as f64 * source.spectrum_s;

        // At the fastest drift, a tone is smeared over some channels within one row, and sweeps over more in all.
        let smear_channels = options.max_drift * row_s / source.step_hz.abs();
        let sweep_channels = (smear_channels * (rows - 1) as f64).min(source.channels as f64);
        require(2.0 * sweep_channels * rows as f64 <= MOST_OFFSETS, OptionName::MaxDrift, || {
            format!("tones cannot be followed so far in {:.0} s", rows as f64 * row_s)
        })?;
        let steepest_channels = if sweep_channels < SMALL_SWEEP_CHANNELS { sweep_channels } else { f64::INFINITY };

        let block_len = bandpass_block_len(source, smear_channels);
        let widest_channels = (1.4 * smear_channels).max(USUAL_WIDEST_CHANNELS as f64).min(block_len as f64 / 4.0);
        let widths = (0..).map(|bits| 1 << bits).take_while(|&width: &usize| width as f64 <= widest_channels);
        let paths_by_width = Vec::from_iter(widths.map(|width| Arc::new(Paths::new(width, rows, sweep_channels))));
        let paths_per_stretch: f64 =
            paths_by_width.iter().map(|paths| (paths.count() * channels.len() / paths.step()) as f64).sum();
        let (trials, false_tones) = match stretches::overlap(&stretches) {
            true => (paths_per_stretch, false_tones_in(rows as f64 * row_s / 2.0)),
            false => (paths_per_stretch * stretch_count as f64, FALSE_HITS),
        };
        let margin_channels = (sweep_channels as usize + block_len / 2).next_multiple_of(block_len);
        Ok(Self {
            source: Arc::clone(source),
            stretches,
            rows,
            channels,
            block_len,
            paths_by_width,
            minus_ln_p: (trials.max(FEWEST_TRIALS) / false_tones).ln(),
            steepest_channels,
            smear_channels,
            piece_channels: (PIECE_POWERS / rows).max(8 * margin_channels).next_multiple_of(block_len),
            wanted_pieces: Vec::new(),
            margin_channels,
            flaws: Mutex::default(),
        })
    }

    /// The tracker takes a share of the false tones, if the stretches have the rows for it.
    pub fn thresholds(&self) -> ImageThresholds {
        let tracks_share = if TrackModel::for_rows(self.rows).is_some() { TRACKS_SHARE } else { 0.0 };
        let cells: usize = self.paths_by_width.iter().map(|paths| self.channels.len() / paths.step()).sum();
        let zones = (cells * self.stretches.len() / TRACKED_ZONE) as f64;
        ImageThresholds {
            of_lines: self.minus_ln_p - (1.0 - tracks_share).ln(),
            of_tracks: (zones.max(FEWEST_TRIALS) / (TRACKS_SHARE * FALSE_HITS)).ln(),
        }
    }

    pub fn pieces(&self) -> impl Iterator<Item = SubbandId> {
        let of_stretch = |stretch| self.wanted_pieces.iter().map(move |&subband| SubbandId { stretch, subband });
        (0..self.stretches.len()).flat_map(of_stretch)
    }

    /// The channels whose tones a piece reports.
    pub fn owned_channels(&self, id: SubbandId) -> Range<usize> {
        id.subband * self.piece_channels..self.source.channels.min((id.subband + 1) * self.piece_channels)
    }

    /// The channels that a piece is searched in: those that it owns, and its margins.
    pub fn held_channels(&self, id: SubbandId) -> Range<usize> {
        let owned = self.owned_channels(id);
        owned.start.saturating_sub(self.margin_channels)..self.source.channels.min(owned.end + self.margin_channels)
    }

    /// The time of a stretch, from the start of the recording.
    pub fn seconds_of(&self, stretch: usize) -> Range<f64> {
        let spectra = &self.stretches[stretch];
        spectra.start as f64 * self.source.spectrum_s..spectra.end as f64 * self.source.spectrum_s
    }

    pub fn extent_of(&self, id: SubbandId) -> JobExtent {
        let Range { start: start_s, end: end_s } = self.seconds_of(id.stretch);
        let owned = self.owned_channels(id);
        // Frequencies may fall from channel to channel.
        let [first_hz, last_hz] = [owned.start, owned.end].map(|edge| self.source.hz_at(edge as f64 - 0.5));
        JobExtent { start_s, end_s, low_hz: first_hz.min(last_hz), high_hz: first_hz.max(last_hz) }
    }

    /// The nominal operations that a piece takes, on the scale of `Plan::cost`.
    pub fn cost_of(&self, id: SubbandId) -> f64 {
        let cost_per_power = |paths: &Arc<Paths>| (40.0 + 0.5 * paths.count() as f64) / paths.step() as f64;
        let powers = self.rows * self.held_channels(id).len();
        powers as f64 * self.paths_by_width.iter().map(cost_per_power).sum::<f64>()
    }

    /// The time that one row lasts.
    pub fn row_s(&self) -> f64 {
        let seconds = self.seconds_of(0);
        (seconds.end - seconds.start) / self.rows as f64
    }

    pub fn origin(recording: &Recording) -> Origin {
        Origin::Recording { name: recording.name(), stream: StreamId::default(), capture: None }
    }

    /// Whether each piece is best read by the thread that searches it. Otherwise neighbours are read together, since
    /// the file stores them together.
    pub fn reads_pieces_singly(&self) -> bool {
        // Reading a piece may unpack this many bytes, which must be no more than a quarter of one of its spectra.
        let (_, reader_bytes) = self.source.grain();
        self.piece_channels >= FEWEST_CHANNELS_READ && 4 * reader_bytes <= size_of::<f32>() * self.piece_channels
    }

    /// Of the memory in the `options`, `reserved_bytes` are taken by other things.
    pub fn reading_budget(
        &self,
        options: &SearchOptions,
        threads: usize,
        reserved_bytes: usize,
    ) -> Result<ReadingBudget, OptionError> {
        let piece_powers = self.rows * self.source.channels.min(self.piece_channels + 2 * self.margin_channels);
        let margin_bytes = self.paths_by_width.iter().map(|paths| paths.margin_bytes()).max().unwrap_or(0);
        let searching_bytes = threads.min(self.pieces().count()) * (SEARCHING_BYTES * piece_powers + margin_bytes);
        let (_, reader_bytes) = self.source.grain();
        let fixed_bytes = reserved_bytes + searching_bytes + reader_bytes;
        let piece_bytes = READING_BYTES * piece_powers;
        options.require_memory(fixed_bytes + piece_bytes)?;
        // Half of what is spare may go to more threads that read.
        let spare_bytes = options.memory - fixed_bytes - piece_bytes;
        let readers = threads.min(1 + spare_bytes / 2 / reader_bytes.max(1));
        let wanted_powers = (self.rows * reader_bytes)
            .max(4 * threads * piece_powers)
            .clamp(FEWEST_POWERS_AT_ONCE, MOST_POWERS_AT_ONCE);
        let pieces = (1 + (spare_bytes - (readers - 1) * reader_bytes) / piece_bytes).min(wanted_powers / piece_powers);
        Ok(ReadingBudget { pieces: pieces.max(1), readers })
    }

    /// Keeps the flaws of one piece, and warns of those that no piece had before.
    pub fn record_flaws(&self, flaws: Flaws) {
        let mut known = lock(&self.flaws);
        for warning in flaw_warnings(flaws) {
            if flaw_warnings(*known).all(|given| given != warning) {
                log::warn!("warning: {warning}");
            }
        }
        known.has_bad_values |= flaws.has_bad_values;
        known.has_dead_parts |= flaws.has_dead_parts;
        known.has_no_level |= flaws.has_no_level;
        known.is_too_steady |= flaws.is_too_steady;
    }
}

/// Fails with the reason if there is nothing to search.
fn selected_channels(source: &Filterbank, options: &SearchOptions) -> Result<Range<usize>, String> {
    if source.channels < SHORTEST_BLOCK {
        return Err(format!("it has {} channels, and a search needs {SHORTEST_BLOCK}", source.channels));
    }
    let at_low_hz = source.channel_at(*options.hz.start());
    let at_high_hz = source.channel_at(*options.hz.end());
    let first = (at_low_hz.min(at_high_hz) + 0.5) as usize;
    let end = ((at_low_hz.max(at_high_hz) + 1.5) as usize).min(source.channels);
    if first >= end {
        let [first_hz, last_hz] = [0, source.channels - 1].map(|channel| source.hz_at(channel as f64));
        let low_hz = first_hz.min(last_hz);
        let high_hz = first_hz.max(last_hz);
        return Err(format!("the selected frequencies lie outside its band, {low_hz} to {high_hz} Hz"));
    }
    Ok(first..end)
}

/// Fails with the reason if there is nothing to search.
fn selected_spectra(source: &Filterbank, options: &SearchOptions) -> Result<Range<u64>, String> {
    let spectrum_at = |time_s: &f64| ((time_s / source.spectrum_s).round() as u64).min(source.spectra);
    let spectra = spectrum_at(options.seconds.start())..spectrum_at(options.seconds.end());
    if spectra.is_empty() {
        return Err(format!("none of its {:.3} s are selected", source.spectra as f64 * source.spectrum_s));
    }
    Ok(spectra)
}

/// A block must be much wider than a smeared tone, or the tone would be taken for a part of the bandpass.
fn bandpass_block_len(source: &Filterbank, smear_channels: f64) -> usize {
    let for_bandpass = (source.coarse.unwrap_or(source.channels) / BLOCKS_PER_COARSE_CHANNEL).next_power_of_two();
    let for_smear = ((8.0 * smear_channels) as usize).min(source.channels / 8);
    for_bandpass.max(for_smear).clamp(SHORTEST_BLOCK, LONGEST_BLOCK)
}

/// One line for each thing that the search has found wrong with the powers.
pub fn flaw_warnings(flaws: Flaws) -> impl Iterator<Item = &'static str> {
    let lines = [
        (flaws.has_bad_values, "some powers are not finite numbers, and count as dead"),
        (flaws.has_dead_parts, "some spectra or channels are dead: zero or constant, so nothing can be found there"),
        (flaws.has_no_level, "some powers are negative, so the noise's level and the tones' C/N0 are unknown"),
        (
            flaws.is_too_steady,
            "the noise is steadier than two polarisations allow; if an offset was added to the powers, every C/N0 reads too low",
        ),
    ];
    lines.into_iter().filter_map(|(holds, line)| holds.then_some(line))
}
