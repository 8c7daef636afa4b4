//! How one stretch of voltages is cut into subbands and spectra for the search for tones.
//!
//! The coherence time fixes how long the longest spectra last. A subband's sample rate is then chosen so that such a
//! spectrum has a power of two of samples. Subbands overlap by as much as a tone can drift, so that each track lies
//! wholly within the subband that owns its middle.

use std::ops::{Range, RangeInclusive};

use super::levels::{MOST_ROWS, PlannedLevel, planned_levels};
use crate::error::{OptionError, OptionName, require};
use crate::format::saved::plan_v1::SubbandGridV1;
use crate::frontend::channeliser::{FilterBank, PIECE, USABLE};
use crate::pipeline::SearchOptions;
use crate::science::tones::second_stage::ROWS_PER_SEGMENT;
use crate::science::tones::{CoherenceLevel, ToneMethod, ZONE};

/// The longest spectra are stretched or shrunk by up to this share, so that a whole number of them fills the time.
const LEEWAY: f64 = 0.15;

/// The longest spectra take at least this many of the recording's samples.
pub const FEWEST_SAMPLES: f64 = 64.0;

/// The FFT lengths that the longest spectra may have, as powers of two.
const FFT_LEN_BITS: RangeInclusive<u32> = 8..=20;
const LONGEST_FFT_LEN: usize = 1 << *FFT_LEN_BITS.end();

/// The longest spectra have at least this length, unless one subband holds the whole band with a shorter one.
const USUAL_FFT_LEN: usize = 1 << 15;

/// The most samples of the recording for each sample of a subband. A block of the filter bank is as long as 512 samples
/// of a subband, and must fit in memory.
const MOST_DECIMATION: f64 = 4096.0;

/// A subband is widened until it owns this share of its width. The rest is overlap.
const OWNED_SHARE: f64 = 0.7;

/// The most zones in a subband, over all drift rates of the longest spectra.
const MOST_ZONES: usize = 1 << 26;

/// Spectra that would need more are halved up to this many times. The second stage's are then still as long as was wanted.
const MOST_HALVINGS: u32 = ROWS_PER_SEGMENT.ilog2();

/// About the length of the frames in which the noise is flattened.
const FRAME_S: f64 = 0.5;

/// A subband searches this share of its width beyond the part that it owns, to know the tones that reach into that.
const GUARD_TURNS: f64 = 0.008;

#[derive(Debug)]
pub struct SubbandLayout {
    /// What a stored plan keeps. The rest follows from this and from the options.
    pub grid: SubbandGridV1,
    /// The number of the recording's samples that the filter bank transforms at once.
    pub block_len: usize,
    /// A subband's sample rate, which is also its width in hertz.
    pub rate: f64,
    /// The number of samples in a subband.
    pub samples: usize,
    /// The number of a subband's samples in each frame of flattening.
    pub frame_len: usize,
    /// The level with the longest spectra comes first.
    pub levels: Vec<PlannedLevel>,
    pub subbands: Vec<SubbandPlace>,
}

/// Where a subband lies in its stream's band.
#[derive(Debug)]
pub struct SubbandPlace {
    /// Its lower edge in the bins of the filter bank's block, counted from the stream's centre.
    pub lowest_bin: i64,
    /// The same edge in hertz.
    pub lowest_hz: f64,
    /// It owns the tones whose middles lie here. The unit is turns a sample, so the whole subband runs from 0 to 1.
    pub owned_turns: Range<f64>,
}

impl SubbandPlace {
    /// The frequencies that are searched, in turns a sample.
    pub fn searched(&self) -> Range<f64> {
        self.owned_turns.start - GUARD_TURNS..self.owned_turns.end + GUARD_TURNS
    }
}

/// One possible size for the subbands.
struct SubbandSize {
    /// The length of the longest spectra.
    fft_len: usize,
    block_len: usize,
    rate: f64,
    /// How many subbands of this size the band needs. It is a whole number.
    count: f64,
}

impl SubbandSize {
    /// The samples that are searched for each second of the recording.
    fn total_rate(&self) -> f64 {
        self.count * self.rate
    }
}

impl SubbandLayout {
    /// `band_hz` is the wanted part of the stream, counted from its centre.
    pub fn new(
        input_rate: f64,
        input_samples: u64,
        band_hz: Range<f64>,
        options: &SearchOptions,
    ) -> Result<Self, OptionError> {
        for halvings in 0..=MOST_HALVINGS {
            let coherence_s = options.coherence_s / f64::from(1 << halvings);
            let layout =
                Self::for_coherence(input_rate, input_samples, band_hz.clone(), coherence_s, options.max_drift)?;
            let is_affordable =
                |layout: &Self| layout.longest().rate_count() <= MOST_ZONES / (2 * layout.longest().fft_len / ZONE);
            if let Some(layout) = layout.filter(is_affordable) {
                return Ok(layout);
            }
        }
        let duration_s = input_samples as f64 / input_rate;
        Err(OptionError::wrong(OptionName::MaxDrift, format!("tones cannot be followed so far in {duration_s:.0} s")))
    }

    /// Returns `None` if no subband with such spectra is wide enough for the drift range.
    fn for_coherence(
        input_rate: f64,
        input_samples: u64,
        band_hz: Range<f64>,
        coherence_s: f64,
        max_drift: f64,
    ) -> Result<Option<Self>, OptionError> {
        let duration_s = input_samples as f64 / input_rate;
        let spectrum_s = longest_spectrum_s(duration_s, coherence_s);
        require(spectrum_s * input_rate >= FEWEST_SAMPLES, OptionName::Coherence, || {
            format!("a spectrum needs at least {FEWEST_SAMPLES} samples, at {input_rate} a second")
        })?;

        let half_sweep_hz = max_drift * duration_s / 2.0;
        let Some(size) = choose_size(input_rate, spectrum_s, band_hz.end - band_hz.start, half_sweep_hz) else {
            return Ok(None);
        };
        let SubbandSize { fft_len, block_len, rate, .. } = size;

        // A last spectrum that would be nearly empty is left out.
        let mut samples = (duration_s * rate) as usize;
        if samples > fft_len && samples % fft_len < fft_len / 16 {
            samples -= samples % fft_len;
        }
        let grid = SubbandGridV1 {
            band_hz,
            count: size.count as u64,
            block_len: block_len as u64,
            samples: samples as u64,
            fft_len: fft_len as u64,
        };
        let layout = Self::on_grid(grid, input_rate, max_drift);
        require(!layout.levels.is_empty(), OptionName::Integration, || {
            format!("it may be at most {MOST_ROWS} times the coherence")
        })?;
        Ok(Some(layout))
    }

    /// Sets up the spectra and the frames for subbands whose grid has been chosen, now or by an earlier run.
    pub fn on_grid(grid: SubbandGridV1, input_rate: f64, max_drift_hz_per_s: f64) -> Self {
        let block_len = grid.block_len as usize;
        let samples = grid.samples as usize;
        let rate = input_rate / FilterBank::decimation_of(block_len);
        let size = SubbandSize { fft_len: grid.fft_len as usize, block_len, rate, count: grid.count as f64 };
        let frame_bits = (FRAME_S * rate).log2().round().clamp(6.0, 16.0) as u32;
        Self {
            block_len,
            rate,
            samples,
            frame_len: 1 << frame_bits.min((samples / 8).max(32).ilog2()),
            levels: planned_levels(size.fft_len, samples, rate, max_drift_hz_per_s),
            subbands: place_subbands(&size, input_rate, &grid.band_hz),
            grid,
        }
    }

    /// The coherence level with the longest spectra.
    pub fn longest(&self) -> &CoherenceLevel {
        &self.levels[0].spectra
    }

    /// The number of samples in a subband, with the zeros that fill up its last spectrum.
    pub fn padded_len(&self) -> usize {
        self.samples.next_multiple_of(self.longest().fft_len)
    }

    /// The number of pieces in a subband. Each block of the filter bank yields one piece of every subband.
    pub fn piece_count(&self) -> usize {
        self.samples.div_ceil(PIECE)
    }

    /// The nominal operations that the search of one subband takes.
    pub fn cost(&self, polarisations: usize) -> f64 {
        self.levels.iter().map(|level| level.cost(polarisations)).sum()
    }

    /// The same for the levels that have a tree, and for that method alone.
    pub fn cost_of_trees(&self, polarisations: usize) -> f64 {
        let with_trees = self.levels.iter().filter(|level| level.uses[ToneMethod::Tree]);
        with_trees.map(|level| level.spectra.cost(polarisations, true)).sum()
    }
}

/// A length near the wanted one that divides the duration evenly, or else the wanted one itself.
fn longest_spectrum_s(duration_s: f64, wanted_s: f64) -> f64 {
    let even_s = duration_s / (duration_s / wanted_s).round().max(1.0);
    let is_near = even_s < wanted_s * (1.0 + LEEWAY) && (even_s > wanted_s * (1.0 - LEEWAY) || duration_s < wanted_s);
    if is_near { even_s } else { wanted_s }
}

/// Chooses the narrowest subbands that do not lose too much to overlap. A track moves up to `half_sweep_hz` from its
/// middle. Returns `None` if even the widest subbands are too narrow for that.
fn choose_size(input_rate: f64, spectrum_s: f64, bandwidth_hz: f64, half_sweep_hz: f64) -> Option<SubbandSize> {
    let size_for = |fft_len: usize| {
        let decimation = input_rate * spectrum_s / fft_len as f64;
        let is_widest = fft_len == LONGEST_FFT_LEN;
        if decimation > MOST_DECIMATION && !is_widest {
            return None;
        }
        let block_len = FilterBank::block_len_for(decimation);
        let rate = input_rate / FilterBank::decimation_of(block_len);
        let usable_share = USABLE.end - USABLE.start;
        // Beside the drift and the guard, the filter bank's grid may put a subband a little off.
        let margin_turns = half_sweep_hz / rate + GUARD_TURNS + FilterBank::GRID as f64 / 1024.0;
        // No track leaves the stream's band, so a subband that holds all of that needs no margins.
        let holds_whole_stream = input_rate <= (usable_share - 0.01) * rate;
        let owned_share = if holds_whole_stream { usable_share } else { usable_share - 2.0 * margin_turns };
        let will_do = owned_share * rate >= bandwidth_hz
            || (owned_share >= OWNED_SHARE && fft_len >= USUAL_FFT_LEN)
            || (owned_share > 0.1 && is_widest);
        let count = (bandwidth_hz / (owned_share * rate)).ceil().max(1.0);
        will_do.then_some(SubbandSize { fft_len, block_len, rate, count })
    };
    let mut sizes = FFT_LEN_BITS.filter_map(|bits| size_for(1 << bits));
    let narrowest = sizes.next()?;
    // A band that needs only a few subbands may fill wider ones better.
    let wider = sizes.next().filter(|wider| wider.total_rate() < 0.75 * narrowest.total_rate());
    Some(wider.unwrap_or(narrowest))
}

/// Cuts the band into equal parts, and centres a subband on each as nearly as the filter bank's grid allows.
fn place_subbands(size: &SubbandSize, input_rate: f64, band_hz: &Range<f64>) -> Vec<SubbandPlace> {
    let &SubbandSize { block_len, rate, count, .. } = size;
    let owned_width_hz = (band_hz.end - band_hz.start) / count;
    let bin_hz = input_rate / block_len as f64;
    let place = |index: usize| {
        let owned_from_hz = band_hz.start + index as f64 * owned_width_hz;
        let ideal_lowest_hz = owned_from_hz + (owned_width_hz - rate) / 2.0;
        let lowest_bin = (ideal_lowest_hz / bin_hz / FilterBank::GRID as f64).round() as i64 * FilterBank::GRID as i64;
        let lowest_hz = lowest_bin as f64 * bin_hz;
        let owned_turns = (owned_from_hz - lowest_hz) / rate..(owned_from_hz + owned_width_hz - lowest_hz) / rate;
        SubbandPlace { lowest_bin, lowest_hz, owned_turns }
    };
    (0..count as usize).map(place).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spectra_that_are_too_long_for_the_drift_range_are_left_to_the_second_stage() {
        let options = SearchOptions::builder().coherence(30.0).build().unwrap();
        let layout = SubbandLayout::new(12e3, 3_600_000, -6e3..6e3, &options).unwrap();
        let with_second_stage = layout.levels.iter().filter(|level| level.uses[ToneMethod::SecondStage]);
        let spectra_s = Vec::from_iter(with_second_stage.map(|level| level.spectra.fft_len as f64 / layout.rate));
        let segment_s = spectra_s[0] * ROWS_PER_SEGMENT as f64;
        assert!(spectra_s.len() == 2 && spectra_s[0] < 30.0 && segment_s >= 30.0, "{spectra_s:?}");
    }
}
